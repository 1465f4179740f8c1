//! Which columns are the quantity, the unit price and the total, where a schedule has several of each.
//!
//! A header such as `Estimated Quantity` may be the contract's or this month's. The totals know.

use itertools::{Itertools, iproduct};

use super::COST_ROLES;
use crate::table::read::{Columns, Number, Role, Sheet};
use crate::{Error, Result};

/// Gives the three roles to the columns that multiply out, and refuses to guess a quantity where none do.
pub(super) fn settle(sheet: &mut Sheet, columns: &Columns) -> Result<()> {
    let [code, _, _, roles @ ..] = &COST_ROLES;
    sheet.note_rivals(code, columns);
    let [quantities, prices, totals] =
        roles.each_ref().map(|role| candidates(sheet, role, columns));
    if quantities.len() * prices.len() <= 1
        && (totals.is_empty() || sheet.column("total").is_some())
    {
        return Ok(());
    }
    // In a tie the usual headers win, as they come first.
    let best = iproduct!(&quantities, &prices, &totals)
        .filter(|(q, p, t)| [q.column, p.column, t.column].iter().all_unique())
        .map(|(q, p, t)| (agreeing_rows(q, p, t), [q.column, p.column, t.column]))
        .filter(|(rows, _)| *rows > 0)
        .min_by_key(|(rows, _)| std::cmp::Reverse(*rows));
    match (best, &quantities[..]) {
        (Some((_, best)), _) => {
            roles.iter().zip(best).for_each(|(role, at)| sheet.assign(role, at))
        }
        (None, [first, _, ..]) if is_qualified(&sheet.headers()[first.column]) => {
            let flags = quantities.iter().map(|it| sheet.flag(&roles[0], it.column)).join(" or ");
            let error = Error::new(format!("{} columns could be `quantity`", quantities.len()));
            return Err(error.hint(format!("choose {flags}")));
        }
        (None, _) => {}
    }
    for (role, all) in roles.iter().zip([quantities, prices]) {
        let has_role = |at| roles.iter().any(|role| sheet.column(role.name) == Some(at));
        let others = all.iter().map(|it| it.column).filter(|&at| !has_role(at)).collect_vec();
        sheet.note_choice(role, &others);
    }
    Ok(())
}

struct Figures {
    column: usize,
    rows: Vec<Option<f64>>,
}

/// The column that has a role, and then those with figures under a header like its own.
fn candidates(sheet: &Sheet, role: &Role, columns: &Columns) -> Vec<Figures> {
    let figures = |column| {
        let figure = |number| match number {
            Number::Value(value) => f64::try_from(value).ok(),
            Number::Blank | Number::Text => None,
        };
        Figures { column, rows: sheet.numbers(column).into_iter().flatten().map(figure).collect() }
    };
    let is_open = !columns.roles().contains(&role.name);
    // Where a header stands once for each bidder, the user has chosen the bidder.
    let is_single = |&at: &usize| {
        sheet.headers().iter().filter(|other| **other == sheet.headers()[at]).count() == 1
    };
    let alike = sheet.alike(role).into_iter().filter(|at| is_open && is_single(at)).map(figures);
    let alike = alike.filter(|it| it.rows.iter().any(Option::is_some));
    sheet.column(role.name).map(figures).into_iter().chain(alike).collect()
}

/// How many rows have a total that is their quantity times their price, or none unless most have.
fn agreeing_rows(quantity: &Figures, price: &Figures, total: &Figures) -> usize {
    let rows = itertools::izip!(&quantity.rows, &price.rows, &total.rows);
    let agrees = rows.filter_map(|(&quantity, &price, &total)| {
        let total = total.filter(|total| *total != 0.0)?;
        Some((quantity.unwrap_or(0.0) * price? - total).abs() <= (total.abs() * 0.001).max(0.5))
    });
    let (agreeing, all) =
        agrees.fold((0, 0), |(yes, all), agrees| (yes + usize::from(agrees), all + 1));
    if agreeing * 2 > all { agreeing } else { 0 }
}

/// Whether a header says which quantity it is, and so that it is not simply the quantity.
fn is_qualified(header: &str) -> bool {
    header.split(['(', '[']).next().is_some_and(|name| name.split_whitespace().count() > 1)
}
