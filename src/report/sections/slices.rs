//! `--by`: the main metric for each value of a column.

use itertools::Itertools;

use super::metrics::name_cell;
use super::{headed, left_out};
use crate::Result;
use crate::analysis::{ALPHA, DifferenceRow, SliceRow};
use crate::report::document::{Datum, PageTable, Part};
use crate::report::figures::{amount, change, line, number, span};
use crate::report::run::RunView;

pub fn slices(run: &RunView<'_>) -> Result<Vec<Part>> {
    let has_slices = |metric: &&str| run.slices.iter().any(|row| row.metric == *metric);
    let metrics =
        run.quality().into_iter().chain(["accuracy", "agreement", "tokens_per_item", "done_rate"]);
    let Some(metric) = metrics.into_iter().find(has_slices) else { return Ok(Vec::new()) };
    let rows = run.slices.iter().filter(|row| row.metric == metric).collect_vec();
    let of_column = |rows: &[&SliceRow]| {
        let values = rows.chunk_by(|a, b| a.value == b.value).collect_vec();
        let shown = run.most(25, 200);
        let note = "A difference in bold or with * is beyond chance. Tests and intervals allow for the number of slices.";
        let note =
            rows.iter().any(|row| row.difference.is_some()).then(|| Part::Note(note.to_owned()));
        let parts = [Part::Table(sheet(run, &values[..values.len().min(shown)]))].into_iter();
        let heading = format!("{} by {}", name_cell(run, metric).text, rows[0].column);
        headed(heading, parts.chain(left_out(shown, values.len(), "slices")).chain(note))
    };
    Ok(rows.chunk_by(|a, b| a.column == b.column).flat_map(of_column).collect())
}

fn sheet(run: &RunView<'_>, values: &[&[&SliceRow]]) -> PageTable {
    let with_intervals = run.variants().len() == 2;
    let of_variant = |row: &&SliceRow| {
        let interval = span(row.ci_low, row.ci_high, |it| amount(it, row.unit));
        let estimate =
            Datum::number(row.estimate.map(|it| amount(it, row.unit)).unwrap_or_default());
        let is_clear = row.p_adjusted.is_some_and(|p| p < ALPHA);
        let star = if is_clear && run.is_brief() { "*" } else { "" };
        let gap = row.difference.map(|it| format!("{star}{}", change(it, row.unit)));
        let range = span(row.difference_low, row.difference_high, |it| change(it, row.unit));
        let (beside, under) = if with_intervals { (range, None) } else { (None, range) };
        let facet = format!("item.{}", row.column);
        let among = [(facet.as_str(), row.value.as_deref().unwrap_or_default())];
        let behind_gap = run.difference(&row.variant, &row.metric).and_then(|whole| {
            run.behind_difference(
                &DifferenceRow { difference: row.difference, ..whole.clone() },
                &among,
            )
        });
        [
            estimate.detail(interval).link(run.behind(&row.variant, &row.metric, &among)),
            Datum::number(gap.unwrap_or_default()).detail(under).marked(is_clear).link(behind_gap),
            Datum::number(beside.unwrap_or_default()),
        ]
    };
    let row = |rows: &&[&SliceRow]| {
        let value = Datum::text(line(rows[0].value.as_deref().unwrap_or("(none)"), 60));
        let items = Datum::number(number(rows.iter().map(|row| row.n).max().unwrap_or(0) as f64));
        let slice = rows[0].value.as_deref().unwrap_or_default();
        let link = run.items_with(&[(&format!("item.{}", rows[0].column), slice)]);
        [value, items.link(link)].into_iter().chain(rows.iter().flat_map(of_variant)).collect()
    };
    let variants = values[0].iter().flat_map(|row| [&*row.variant, "Difference", "Interval"]);
    PageTable::new(
        [&*values[0][0].column, "Items"].into_iter().chain(variants),
        values.iter().map(row),
    )
    .without_blank_columns()
}
