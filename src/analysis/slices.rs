//! `--by COLUMN`: the metrics for each of a column's values.

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::Value;

use super::SliceRow;
use super::stats::{Interval, Resampler, Sample, holm};
use crate::graph::Scoring;
use crate::score::{Grid, Metric, is_mean};
use crate::table::{Table, column_names, value_at};
use crate::{Error, Result};

/// With more values than this a column names items, not groups of them.
const MOST_VALUES: usize = 500;

/// The items that have each value.
type Slices = IndexMap<Option<String>, Vec<usize>>;

/// The rows for all the `--by` columns. The grid has the first of the `items`, or all of them.
pub fn rows(
    asked: &Scoring,
    metrics: &[Metric],
    grid: &Grid<'_>,
    items: &Table,
    resampler: Resampler,
) -> Result<Vec<SliceRow>> {
    let has_values =
        |metric: &&Metric| is_mean(&metric.name) && metric.values.iter().any(|it| it.is_some());
    let metrics = metrics.iter().filter(has_values).collect_vec();
    let mut rows = Vec::new();
    for column in asked.by.iter().unique() {
        let schema = items.schema();
        let known = column_names(&schema);
        let name = known.iter().find(|name| name.to_lowercase() == column.to_lowercase());
        let name = name.ok_or_else(|| Error::unknown("column", column, &known))?;
        let slices = slices(items, name)?;
        let of_metric = |metric: &&Metric| of_metric(name, &slices, metric, grid, resampler);
        rows.par_extend(metrics.par_iter().flat_map_iter(of_metric));
    }
    Ok(rows)
}

/// An item whose value is a list is in the slice of each member.
fn slices(items: &Table, name: &str) -> Result<Slices> {
    let column = items.select(&[name])?;
    let mut slices = Slices::new();
    for item in 0..column.num_rows() {
        let members = match value_at(column.schema_ref().field(0), column.column(0), item) {
            Value::Array(members) if !members.is_empty() => members,
            Value::Array(_) => vec![Value::Null],
            single => vec![single],
        };
        let text = |value: Value| match value {
            Value::Null => None,
            Value::String(text) => Some(text.trim().to_owned()).filter(|it| !it.is_empty()),
            other => Some(other.to_string()),
        };
        for value in members.into_iter().map(text).unique() {
            slices.entry(value).or_default().push(item);
        }
        if slices.len() > MOST_VALUES {
            let error = Error::new(format!("`{name}` has over {MOST_VALUES} different values"));
            return Err(error.hint("slice by a column that puts the items in a few groups"));
        }
    }
    let place = |value: &Option<String>| {
        value.as_ref().and_then(|it| it.parse().ok()).unwrap_or(f64::INFINITY)
    };
    slices.sort_by(|a, _, b, _| {
        place(a).total_cmp(&place(b)).then((a.is_none(), a).cmp(&(b.is_none(), b)))
    });
    Ok(slices)
}

fn of_metric(
    column: &str,
    slices: &Slices,
    metric: &Metric,
    grid: &Grid<'_>,
    resampler: Resampler,
) -> Vec<SliceRow> {
    let row = |((value, items), variant): ((&Option<String>, &Vec<usize>), usize)| {
        let values =
            items.iter().filter_map(|item| metric.at(variant * grid.items + item)).collect_vec();
        let gaps = metric.gaps(grid, variant, items.iter().copied().filter(|_| variant > 0));
        let (own, gap) = (
            Sample::of(&metric.name, metric.unit, &values),
            Sample::of_gaps(&metric.name, metric.unit, &gaps),
        );
        let (ci_low, ci_high) = Interval::ends(own.interval_among(slices.len(), resampler));
        let (difference_low, difference_high) =
            Interval::ends(gap.interval_among(slices.len(), resampler));
        SliceRow {
            column: column.to_owned(),
            value: value.clone(),
            variant: grid.variants[variant].clone(),
            metric: metric.name.clone(),
            n: values.len(),
            estimate: own.mean(),
            ci_low,
            ci_high,
            difference: gap.mean(),
            difference_low,
            difference_high,
            p_value: metric.is_tested().then(|| gap.p_value(resampler)).flatten(),
            p_adjusted: None,
            unit: metric.unit,
        }
    };
    let variants = usize::from(metric.is_relative())..grid.variants.len();
    let rows = slices.iter().cartesian_product(variants).map(row).collect_vec();
    let adjusted = holm(&rows.iter().map(|row| row.p_value).collect_vec());
    rows.into_iter().zip(adjusted).map(|(row, p_adjusted)| SliceRow { p_adjusted, ..row }).collect()
}
