//! The two tables whose columns depend on the pipeline: `comparison` and `item_metrics`.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringBuilder, StringViewArray,
    UInt64Array,
};
use arrow::compute::{cast, concat, take};
use arrow::datatypes::{DataType, Field, Schema};
use itertools::Itertools;

use crate::graph::SHARED;
use crate::score::{Config, Grid, Metric, Results, Scored, Scores};
use crate::table::{DESCRIPTION, text_array};
use crate::{Error, Result};

/// Goes before a result column's name, for the baseline's value.
pub const BASELINE_PREFIX: &str = "baseline_";
/// The metadata key that marks a column of `comparison` as one that decides `differs`.
pub const DECIDES: &str = "decides";
/// The metadata key under which a column of ordered classes lists them, one to a line.
pub const CLASSES: &str = "classes";
/// Goes before a check's name, for its value in a cell.
pub const CHECK_PREFIX: &str = "check_";
/// The metadata key under which the column `differs` has the keys that decided it, as JSON.
const RULE: &str = "rule";

/// The keys that decided `differs` in a table `comparison`. One of format 1 does not have them.
pub(super) fn rule(comparison: &Schema) -> Option<Config> {
    serde_json::from_str(comparison.field_with_name("differs").ok()?.metadata().get(RULE)?).ok()
}

/// The column of a table `comparison` that `parsed` was read from.
pub fn read_column(comparison: &Schema) -> Option<String> {
    rule(comparison)?.truth?.pop()
}

#[derive(Default)]
struct Columns {
    fields: Vec<Field>,
    arrays: Vec<ArrayRef>,
}

impl Columns {
    fn push(&mut self, name: &str, description: &str, array: ArrayRef) {
        self.fields.push(Field::new(name, array.data_type().clone(), true));
        self.arrays.push(array);
        self.mark(DESCRIPTION, description);
    }

    /// As [`Self::push`], unless the pipeline has a column of this name.
    fn offer(&mut self, name: &str, description: &str, array: ArrayRef) {
        if !self.fields.iter().any(|field| field.name().eq_ignore_ascii_case(name)) {
            self.push(name, description, array);
        }
    }

    fn mark(&mut self, key: &str, value: &str) {
        if let Some(field) = self.fields.last_mut() {
            field.metadata_mut().insert(key.to_owned(), value.to_owned());
        }
    }

    fn finish(self, table: &str) -> Result<RecordBatch> {
        if let Some(name) =
            self.fields.iter().map(Field::name).duplicates_by(|name| name.to_lowercase()).next()
        {
            let error = Error::new(format!("`{table}` would have two columns called `{name}`"));
            return Err(error.hint("rename the pipeline's own, or the check"));
        }
        Ok(RecordBatch::try_new(Arc::new(Schema::new(self.fields)), self.arrays)?)
    }
}

/// A row per item, variant and repeat, in that order, with the baseline's result beside each.
pub fn comparison(Scores { results, grades, checks, .. }: &Scores<'_>) -> Result<RecordBatch> {
    let grid = results.grid;
    let units = itertools::iproduct!(0..grid.items, 0..grid.variants.len())
        .map(|(item, variant)| variant * grid.items + item);
    let cells: Vec<usize> = units.flat_map(|unit| grid.cells_of(unit)).collect();
    let baselines: Vec<usize> = cells.iter().map(|cell| grid.baseline_of(*cell)).collect();
    let items: UInt64Array = cells.iter().map(|cell| grid.item_of(*cell) as u64).collect();
    let variants = cells.iter().map(|cell| Some(&*grid.variants[grid.variant_of(*cell)]));
    let repeats = cells.iter().map(|cell| (cell % grid.repeats) as i64 + 1);
    let statuses =
        |cells: &[usize]| text_array(cells.iter().map(|cell| Some(grid.status[*cell].as_ref())));

    let mut columns = Columns::default();
    columns.push("item_id", "The item.", take(grid.ids, &items, None)?);
    columns.push("variant", "The variant; the baseline has rows too.", text_array(variants));
    columns.push(
        "repeat",
        "The repeat, counted from 1.",
        Arc::new(Int64Array::from_iter_values(repeats)),
    );
    columns.push("status", "How the cell ended.", statuses(&cells));
    columns.push(
        "baseline_status",
        "How the baseline's cell for this item and repeat ended.",
        statuses(&baselines),
    );
    push_results(&mut columns, results, [&cells, &baselines])?;
    if results.readings.is_some() {
        let parsed = cells.iter().map(|cell| Some(results.answer(*cell)?.shown()));
        let about = "The answer that was read from the reply; null if it has none, or several.";
        columns.offer("parsed", about, Arc::new(parsed.collect::<StringViewArray>()));
    }
    if let Some(grades) = grades {
        let truths: StringViewArray = (0..grid.items).map(|item| grades.written(item)).collect();
        columns.push("truth", "The right answer, from `--truth`.", take(&truths, &items, None)?);
        let marks = cells.iter().map(|cell| grades.is_right(results, *cell));
        let marks: ArrayRef = Arc::new(marks.collect::<BooleanArray>());
        let about =
            "Whether the cell is right; null if it is unfinished or its item is not graded.";
        columns.offer("correct", about, marks.clone());
        columns.push("matches_truth", "The same as `correct`.", marks);
    }
    for Scored { name, is_rate, values, .. } in checks {
        let values: Float64Array = cells.iter().map(|cell| values[*cell]).collect();
        let values = cast(&values, if *is_rate { &DataType::Boolean } else { &DataType::Float64 })?;
        columns.push(
            &format!("{CHECK_PREFIX}{name}"),
            "What the check or the judge gave for the cell.",
            values,
        );
    }
    let (differs, fields) = differences(results, &cells);
    columns.push(
        "differs",
        "Whether the status or a compared column differs; null if a side is unfinished.",
        differs,
    );
    columns.mark(RULE, &serde_json::to_string(&results.rule())?);
    columns.push("differing_fields", "The names of those that do, separated by commas.", fields);
    columns.finish("comparison")
}

fn push_results(columns: &mut Columns, results: &Results<'_>, sides: [&[usize]; 2]) -> Result<()> {
    let rows = |cells: &[usize]| {
        cells.iter().map(|cell| results.rows[*cell].map(|row| row as u64)).collect()
    };
    let [own, baseline]: [UInt64Array; 2] = sides.map(rows);
    let compared = results.compared.iter().map(|column| &column.name);
    for (position, name) in compared.chain(&results.config.show).unique().enumerate() {
        let column = results.column(name)?;
        let values = column.column(0);
        let described = column.schema_ref().field(0).metadata().get(DESCRIPTION);
        columns.push(
            name,
            described.map_or("The cell's result.", String::as_str),
            take(values, &own, None)?,
        );
        if position < results.compared.len() {
            columns.mark(DECIDES, "true");
        }
        if let Some(kappa) = results.config.kappa.as_ref().filter(|kappa| kappa.column == *name) {
            columns.mark(CLASSES, &kappa.classes.join("\n"));
        }
        let description = format!("The baseline's `{name}`.");
        columns.push(
            &format!("{BASELINE_PREFIX}{name}"),
            &description,
            take(values, &baseline, None)?,
        );
    }
    for name in results.rule().computed_with() {
        let about = "A result that says whether two cells can be compared.";
        columns.offer(name, about, take(results.column(name)?.column(0), &own, None)?);
    }
    Ok(())
}

fn differences(results: &Results<'_>, cells: &[usize]) -> (ArrayRef, ArrayRef) {
    let mut names = StringBuilder::with_capacity(cells.len(), 0);
    let differs = |cell: &usize| {
        let fields = results
            .differing([results.grid.baseline_of(*cell), *cell])
            .map(|mut fields| fields.join(", "));
        names.append_option(fields.as_ref());
        fields.map(|fields| !fields.is_empty())
    };
    let differs: BooleanArray = cells.iter().map(differs).collect();
    (Arc::new(differs), Arc::new(names.finish()))
}

/// A row per variant and item, with a column per metric.
pub fn item_metrics(grid: &Grid<'_>, metrics: &[Metric]) -> Result<RecordBatch> {
    let has_shared = metrics.iter().any(|metric| metric.shared.is_some());
    let variants: Vec<&str> =
        grid.variants.iter().map(AsRef::as_ref).chain(has_shared.then_some(SHARED)).collect();
    let names = variants.iter().flat_map(|name| std::iter::repeat_n(Some(*name), grid.items));

    let mut columns = Columns::default();
    columns.push("item_id", "The item.", text_array(variants.iter().flat_map(|_| grid.ids)));
    columns.push("variant", "The variant.", text_array(names));
    for Metric { name, values, shared, .. } in metrics {
        let values = match shared {
            Some(shared) => concat(&[values, shared])?,
            None if has_shared => concat(&[values, &Float64Array::new_null(grid.items)])?,
            None => Arc::new(values.clone()),
        };
        columns.push(name, "The item's value of this metric, its repeats combined.", values);
    }
    columns.finish("item_metrics")
}
