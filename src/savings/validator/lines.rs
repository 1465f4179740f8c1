//! The gates that look at a candidate's lines: `shape`, `baseline` and `grounding`.
//!
//! Each gives all that is wrong at once, since every rejection costs a model an attempt.

use itertools::Itertools;

use super::Ground;
use crate::documents::Bundle;
use crate::savings::{
    AffectedLine, Amount, Band, Baseline, Candidate, Distribution, Miss, NewCost, Priced,
};

/// A wider lognormal band has a tail that no number of draws would describe.
const MAX_LOGNORMAL_RATIO: f64 = 1e6;

/// For each line, the figures that the limits use, if there are any.
pub fn figures(candidate: &Candidate, ground: &Ground) -> Vec<Option<Priced>> {
    let figures = |line: &AffectedLine| match ground.baseline() {
        Some(baseline) => baseline.priced(&line.code).ok(),
        None => Priced::new(Amount::new(line.quantity?)?, Amount::new(line.unit_price?)?),
    };
    candidate.lines.iter().map(figures).collect()
}

/// A line's figures after the measure. One that is not given, or only repeats the candidate's own figure
/// before the measure, is unchanged: rounding a figure of the baseline saves nothing.
pub fn after(line: &AffectedLine, before: Priced) -> Option<Priced> {
    let figure = |after: Option<f64>, own, unchanged| {
        after.filter(|_| after != own).map_or(Some(unchanged), Amount::new)
    };
    let quantity = figure(line.quantity_after, line.quantity, before.quantity)?;
    Priced::new(quantity, figure(line.unit_price_after, line.unit_price, before.unit_price)?)
}

/// What is wrong with the candidate as it stands. `figures` has an entry for each of its lines.
pub fn shape(candidate: &Candidate, figures: &[Option<Priced>]) -> Vec<String> {
    let Candidate { lines, claimed_saving, assumptions, .. } = candidate;
    let codes = || candidate.codes();
    let mut faults = Vec::new();
    if lines.is_empty() {
        faults.push("it names no cost line: give the code of each line that it affects".to_owned());
    }
    faults.extend(codes().duplicates().map(|code| format!("`{code}` is repeated: name it once")));
    if claimed_saving.is_nan() {
        faults.push("it claims no saving: give a positive, finite amount".to_owned());
    } else if Amount::new(*claimed_saving).is_none_or(|claim| claim <= Amount::ZERO) {
        faults.push(format!(
            "the claimed saving is {claimed_saving:?}: it must be a positive, finite amount"
        ));
    }
    for NewCost { description, amount } in &candidate.new_costs {
        if Amount::new(*amount).is_none_or(|it| it < Amount::ZERO) {
            let rule = "it must be finite, and not negative";
            faults.push(format!("the new cost `{description}` is {amount:?}: {rule}"));
        }
    }
    let mut banded = 0;
    for (line, figures) in lines.iter().zip(figures) {
        let band = assumptions.get(&line.code);
        banded += usize::from(band.is_some());
        faults.extend(own_figures_fault(line).or_else(|| after_fault(line, (*figures)?)));
        faults.extend(band.and_then(|&band| band_fault(&line.code, band, *figures)));
    }
    if banded < assumptions.len() {
        let fault = "has a band but is not an affected line: add the line or drop the band";
        let strays = assumptions.keys().filter(|code| !codes().contains(code.as_str()));
        faults.extend(strays.map(|code| format!("`{code}` {fault}")));
    }
    faults
}

fn own_figures_fault(line: &AffectedLine) -> Option<String> {
    let [quantity, price] =
        [line.quantity, line.unit_price].map(|own| own.map_or(Some(Amount::ONE), Amount::new));
    let cost = quantity.zip(price).and_then(|(quantity, price)| quantity.at(price));
    cost.is_none().then(|| format!("the figures of `{}` are too large or not finite", line.code))
}

fn after_fault(line: &AffectedLine, before: Priced) -> Option<String> {
    line.quantity_after.or(line.unit_price_after)?;
    let sinks = |before: Amount, after: Amount| after < before.min(Amount::ZERO);
    let fault = match after(line, before) {
        None => "are too large or not finite",
        Some(it)
            if sinks(before.quantity, it.quantity) || sinks(before.unit_price, it.unit_price) =>
        {
            "go below zero"
        }
        Some(_) => return None,
    };
    Some(format!("the figures of `{}` after the measure {fault}", line.code))
}

fn band_fault(code: &str, band: Band, figures: Option<Priced>) -> Option<String> {
    let Band { low, high, distribution } = band;
    let quantity = figures.map_or(Amount::ONE, |figures| figures.quantity);
    let price = figures.map(|figures| figures.unit_price);
    let fault = match (Amount::new(low), Amount::new(high)) {
        _ if low > high => "runs backwards: put the low price first".to_owned(),
        _ if low < 0.0 => "goes below zero, which a price never does".to_owned(),
        (Some(lowest), Some(highest)) if quantity.at(highest).is_some() => match price {
            Some(price) if !(lowest..=highest).contains(&price) => {
                format!("does not hold its unit price, {price}: widen or move the band")
            }
            _ if distribution == Distribution::Lognormal && high > low * MAX_LOGNORMAL_RATIO => {
                "starts too near zero to be lognormal: raise the low price".to_owned()
            }
            _ => return None,
        },
        _ => "is too large or not finite".to_owned(),
    };
    Some(format!("the band [{low:?}, {high:?}] of `{code}` {fault}"))
}

/// Where the lines depart from the baseline.
pub fn baseline(lines: &[AffectedLine], baseline: &Baseline, tolerance: Amount) -> Vec<String> {
    let mut faults = Vec::new();
    for AffectedLine { code, quantity, unit_price, .. } in lines {
        let priced = match baseline.priced(code) {
            Ok(priced) => priced,
            Err(miss) => {
                faults.push(miss_fault(code, miss, baseline, faults.is_empty()));
                continue;
            }
        };
        let pairs = [
            ("quantity", quantity, priced.quantity),
            ("unit price", unit_price, priced.unit_price),
        ];
        for (name, own, expected) in pairs {
            if let Some(own) = own.and_then(Amount::new)
                && (own - expected).abs() > tolerance * expected.abs()
            {
                faults.push(format!(
                    "the {name} {own} of `{code}` is more than {} from the baseline's: \
                     use {expected}",
                    tolerance.as_percent()
                ));
            }
        }
    }
    faults
}

fn miss_fault(code: &str, miss: Miss, baseline: &Baseline, suggest: bool) -> String {
    match miss {
        Miss::Unpriced => format!("`{code}` has no price in the baseline: leave it out"),
        Miss::Repeated(count) => format!(
            "`{code}` stands on {count} lines of the baseline: \
             name those meant as `{code}#1` to `{code}#{count}`"
        ),
        Miss::Unknown => {
            let near = if suggest { baseline.codes_near(code, 5) } else { Vec::new() };
            let fault = format!("`{code}` is not a line of the baseline");
            match near.is_empty() {
                true => fault,
                false => format!("{fault}: use one of its codes, such as `{}`", near.join("`, `")),
            }
        }
    }
}

/// The codes that stand nowhere in the bundle.
pub fn grounding(lines: &[AffectedLine], bundle: &Bundle) -> Vec<String> {
    let fault = "does not stand in the bundle as a whole identifier: use a code that does";
    let strays = lines.iter().filter(|line| !bundle.mentions(&line.code));
    strays.map(|line| format!("`{}` {fault}", line.code)).collect()
}
