//! How each label fares against the truth, and the replies from which none could be read.

use itertools::Itertools;

use super::{headed, left_out};
use crate::analysis::read_column;
use crate::browse::class_of;
use crate::report::document::{Datum, Graphic, PageTable, Part};
use crate::report::figures::{counted, ending, line, number, percent};
use crate::report::run::{Record, RunView, records};
use crate::score::{ClassRow, ConfusionRow};
use crate::table::{array, text_at};
use crate::{Result, Status};

/// A matrix with more labels than this is too wide to read.
const MOST_CLASSES: usize = 12;

pub fn per_class(run: &RunView<'_>) -> Result<Vec<Part>> {
    let (rows, variants) = (run.rows::<ClassRow>("classes")?, run.variants());
    let labels = rows.iter().unique_by(|row| &row.label).collect_vec();
    if labels.len() < 2 || (run.is_brief() && (labels.len() > MOST_CLASSES || variants.len() > 2)) {
        return Ok(Vec::new());
    }
    // With many variants, F1 alone keeps the table narrow.
    let figures = &["precision", "recall", "F1"][if variants.len() > 2 { 2 } else { 0 }..];
    let row = |first: &&ClassRow| {
        let class = class_of(&first.label);
        let of_variant = |variant: &&str| {
            let row = rows.iter().find(|it| *it.variant == **variant && it.label == first.label);
            let all = row.map_or([None; 3], |it| [it.precision, Some(it.recall), Some(it.f1)]);
            // Precision is lost where the label is wrongly given, and recall where it is missed.
            let link = |side| {
                run.items_with(&[("variant", *variant), ("outcome", "wrong"), (side, &class)])
            };
            let all = all.into_iter().zip(["parsed", "truth", "truth"].map(link));
            all.skip(3 - figures.len())
                .map(|(it, link)| Datum::number(it.map(percent).unwrap_or_default()).link(link))
        };
        let items =
            Datum::number(number(first.support as f64)).link(run.items_with(&[("truth", &class)]));
        let lead = [Datum::text(line(&first.label, 40)), items];
        lead.into_iter().chain(variants.iter().flat_map(of_variant)).collect()
    };
    let header =
        variants.iter().cartesian_product(figures).map(|(variant, it)| format!("{variant} {it}"));
    let shown = run.most(MOST_CLASSES, 100);
    let sheet = PageTable::new(
        ["Label", "Items"].map(String::from).into_iter().chain(header),
        labels.iter().take(shown).map(row),
    );
    Ok(headed(
        "By label",
        [Part::Table(sheet)].into_iter().chain(left_out(shown, labels.len(), "classes")),
    ))
}

pub fn confusion(run: &RunView<'_>) -> Result<Vec<Part>> {
    let rows = run.rows::<ConfusionRow>("confusion")?;
    let labels = rows.iter().map(|row| &*row.truth).unique().collect_vec();
    if !(2..=MOST_CLASSES).contains(&labels.len()) {
        return Ok(Vec::new());
    }
    let column = |row: &ConfusionRow| match &row.parsed {
        Some(parsed) => labels.iter().position(|it| it == parsed).unwrap_or(labels.len()),
        None => labels.len() + 1,
    };
    let matrix = |variant: &str| {
        let own = rows.iter().filter(|row| *row.variant == *variant).collect_vec();
        let most = own.iter().map(|row| row.n).max().unwrap_or(1) as f64;
        let row = |(place, truth): (usize, &&str)| {
            let cell = |given: usize| {
                let counts = own.iter().filter(|row| row.truth == **truth && column(row) == given);
                let count = counts.map(|row| row.n as f64).fold(0.0, |sum, n| sum + n);
                let graphic = Some(Graphic::Shade((count / most).min(1.0).sqrt()));
                let (truth, label) = (class_of(truth), labels.get(given).map(|it| class_of(it)));
                let answer = match label.as_deref() {
                    Some(label) => ("parsed", label),
                    None if given > labels.len() => ("parsed", ""),
                    None => ("outcome", "wrong"),
                };
                let link = run.items_with(&[("variant", variant), ("truth", &truth), answer]);
                let link = link.filter(|_| count > 0.0);
                Datum { graphic, link, ..Datum::number(number(count)).marked(given == place) }
            };
            [Datum::text(line(truth, 24))]
                .into_iter()
                .chain((0..labels.len() + 2).map(cell))
                .collect()
        };
        let header =
            ["truth"].iter().chain(&labels).chain(&["other", "none"]).map(|it| line(it, 24));
        let caption = Some(format!("The truth down, {variant} across"));
        Part::Table(PageTable {
            caption,
            ..PageTable::new(header, labels.iter().enumerate().map(row))
        })
    };
    let note = Part::Note(
        "Right answers are on the diagonal. None is a cell that failed, stopped or is unread."
            .to_owned(),
    );
    Ok(headed("What is taken for what", run.variants().into_iter().map(matrix).chain([note])))
}

/// Some of the replies in which no single answer was found.
pub fn unread(run: &RunView<'_>) -> Result<Vec<Part>> {
    let table = run.table("comparison", &["status", "parsed"])?;
    let Some(table) =
        table.filter(|_| run.estimates("unread_rate").iter().any(|it| *it > Some(0.0)))
    else {
        return Ok(Vec::new());
    };
    let schema = table.schema();
    let Some(reply) = read_column(&schema) else { return Ok(Vec::new()) };
    let columns = table.select_long(&["status", "parsed"], |name| name == "parsed")?;
    let (status, parsed) = (array(&columns, "status")?, array(&columns, "parsed")?);
    let is_unread =
        |row: &usize| parsed.is_null(*row) && text_at(status, *row) == Some(Status::Done.as_ref());
    let found = (0..columns.num_rows()).filter(is_unread).collect_vec();
    // Examples from all through the run, not only from its first kind of item.
    let step = found.len().div_ceil(run.most(3, 12)).max(1);
    let chosen = records(
        &table,
        &["item_id", "variant", &reply],
        &found.iter().copied().step_by(step).collect_vec(),
    )?;
    let row = |cell: &Record| {
        let (id, end) = (cell.text("item_id"), ending(&cell.text(&reply), run.most(90, 400)));
        vec![
            Datum::text(&id).link(run.item(&id)),
            Datum::text(cell.text("variant")),
            Datum::text(end),
        ]
    };
    let sheet = PageTable::new(["Item", "Variant", "The end of the reply"], chosen.iter().map(row));
    let advice = "They name no answer, or several, and count as wrong. Ask for a last line such as \"Answer: ...\", or give --set pattern=REGEX.";
    let finished = run.folder.manifest.cells.iter().filter(|(status, _)| status.is_finished());
    let heading = format!(
        "Unread replies ({} of {})",
        number(found.len() as f64),
        counted(finished.map(|(_, cells)| *cells as usize).sum(), "cell")
    );
    Ok(headed(heading, [Part::Table(sheet), Part::Note(advice.to_owned())]))
}
