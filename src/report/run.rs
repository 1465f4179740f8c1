//! A run's tables, read only as far as a report shows them.

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchReader};
use arrow::compute::concat_batches;
use indexmap::IndexMap;
use itertools::Itertools;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::RowSelection;
use serde_json::{Map, Value};

use super::document::Depth;
use super::figures;
use crate::analysis::{DifferenceRow, Findings, PrimaryRow, SliceRow, SummaryRow, rebased};
use crate::graph::{Pipeline, Shipped};
use crate::journal::{ReportEntry, RunFolder};
use crate::table::{Row, Table, json_rows, parquet_reader};
use crate::{Registry, Result};

/// The metric of cost.
pub const COST: &str = "cost_per_item";
/// What a page shows in its place when an item costs less than ten cents.
pub const COST_PER_THOUSAND: &str = "cost_per_1,000_items";

/// A run, with the small tables that several sections need.
pub struct Run<'a> {
    pub folder: &'a RunFolder,
    /// What the page calls it.
    pub name: String,
    pub depth: Depth,
    pub registry: &'a Registry,
    /// What its pipeline wants shown, as far as the run has the tables.
    pub entries: IndexMap<String, ReportEntry>,
    pub items: usize,
    pub repeats: usize,
    pub summary: Vec<SummaryRow>,
    pub differences: Vec<DifferenceRow>,
    pub primary: Vec<PrimaryRow>,
    pub slices: Vec<SliceRow>,
    /// Whether those four are against another baseline than the tables are.
    pub is_rebased: bool,
}

impl<'a> Run<'a> {
    pub fn read(
        folder: &'a RunFolder,
        name: String,
        depth: Depth,
        baseline: Option<&str>,
        registry: &'a Registry,
    ) -> Result<Self> {
        let cells = folder.table("cells")?.num_rows()?;
        let items = if folder.has("items") { folder.table("items")?.num_rows()? } else { 0 };
        let Findings { summary, differences, primary, slices } = match baseline {
            Some(baseline) => rebased(folder, baseline)?,
            None => Findings {
                summary: rows(folder, "summary")?,
                differences: rows(folder, "differences")?,
                primary: rows(folder, "primary")?,
                slices: rows(folder, "slices")?,
            },
        };
        let mut run = Self {
            folder,
            name,
            depth,
            registry,
            entries: entries(folder, registry),
            items,
            repeats: cells.checked_div(items * folder.manifest.variants.len()).unwrap_or(0),
            summary,
            differences,
            primary,
            slices,
            is_rebased: baseline.is_some(),
        };
        if !run.is_brief() {
            run.enlarge_small_costs();
        }
        Ok(run)
    }

    /// Fractions of a cent are hard to read, so they become [`COST_PER_THOUSAND`].
    fn enlarge_small_costs(&mut self) {
        if self.summary.iter().any(|row| row.metric == COST && row.estimate >= Some(0.1)) {
            return;
        }
        let enlarge = |metric: &mut String, values: &mut dyn Iterator<Item = &mut f64>| {
            if metric == COST {
                COST_PER_THOUSAND.clone_into(metric);
                values.for_each(|value| *value *= 1e3);
            }
        };
        for SummaryRow { metric, estimate, ci_low, ci_high, .. } in &mut self.summary {
            enlarge(metric, &mut [estimate, ci_low, ci_high].into_iter().flatten());
        }
        for DifferenceRow { metric, difference, ci_low, ci_high, .. } in &mut self.differences {
            enlarge(metric, &mut [difference, ci_low, ci_high].into_iter().flatten());
        }
        for PrimaryRow { metric, margin, .. } in &mut self.primary {
            enlarge(metric, &mut std::iter::once(margin));
        }
    }

    /// A table, if the run has it with these columns. A user's pipeline may use any name for its own.
    pub fn table(&self, name: &str, columns: &[&str]) -> Result<Option<Table>> {
        table(self.folder, name, columns)
    }

    /// All the rows of a table, or none if the run does not have it.
    pub fn rows<R: Row>(&self, name: &str) -> Result<Vec<R>> {
        rows(self.folder, name)
    }

    pub fn metric(&self, variant: &str, metric: &str) -> Option<&SummaryRow> {
        self.summary.iter().find(|row| &*row.variant == variant && row.metric == metric)
    }

    /// The baseline first.
    pub fn variants(&self) -> Vec<&str> {
        let all = self.folder.manifest.variants.iter().map(|variant| &*variant.name);
        self.differences.first().map(|row| &*row.baseline).into_iter().chain(all).unique().collect()
    }

    /// The columns that name a row's cell, as far as the run has more than one of each.
    pub fn key_columns(&self) -> Vec<&'static str> {
        let counts =
            [("item_id", self.items), ("variant", self.variants().len()), ("repeat", self.repeats)];
        counts.into_iter().filter(|(_, count)| *count > 1).map(|(name, _)| name).collect()
    }

    pub fn calls_models(&self) -> bool {
        !self.folder.manifest.phases.is_empty()
    }

    /// Whether there is anything to compare: models, or several sets of parameters.
    pub fn is_sweep(&self) -> bool {
        self.calls_models() || self.variants().len() > 1
    }

    pub fn is_brief(&self) -> bool {
        self.depth == Depth::Brief
    }

    /// How many rows of a list are shown.
    pub fn most(&self, brief: usize, full: usize) -> usize {
        match self.depth {
            Depth::Brief => brief,
            Depth::Full { runs } => (full / runs).max(brief),
        }
    }
}

fn table(folder: &RunFolder, name: &str, columns: &[&str]) -> Result<Option<Table>> {
    let table = folder.has(name).then(|| folder.table(name)).transpose()?;
    Ok(table.filter(|table| columns.iter().all(|name| table.schema().index_of(name).is_ok())))
}

fn rows<R: Row>(folder: &RunFolder, name: &str) -> Result<Vec<R>> {
    table(folder, name, R::required().as_slice())?.map_or(Ok(Vec::new()), |table| table.rows())
}

/// A pipeline that says nothing of its report has its tables shown as the shipped pipelines show theirs.
fn entries(folder: &RunFolder, registry: &Registry) -> IndexMap<String, ReportEntry> {
    let mut entries = folder.manifest.report.clone().unwrap_or_else(|| {
        let own = |shipped: &Shipped| Pipeline::load(shipped.name, registry).ok()?.report;
        registry.all().filter_map(own).flatten().unique_by(|(name, _)| name.clone()).collect()
    });
    entries.retain(|name, entry| folder.has(entry.table.get_or_insert_with(|| name.clone())));
    entries
}

/// A row of a table whose columns the report does not know beforehand.
pub struct Record(Map<String, Value>);

impl Record {
    /// A value; null if there is no such column.
    pub fn get(&self, column: &str) -> &Value {
        self.0.get(column).unwrap_or(&Value::Null)
    }

    pub fn has(&self, column: &str) -> bool {
        self.0.contains_key(column)
    }

    pub fn text(&self, column: &str) -> String {
        figures::value(self.get(column))
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.get(column).as_f64()
    }
}

/// The rows at these rising positions, with those of the columns that the table has.
/// The pages of a file that hold none of them are not unpacked.
pub fn records(table: &Table, columns: &[impl AsRef<str>], rows: &[usize]) -> Result<Vec<Record>> {
    let schema = table.schema();
    let columns: Vec<usize> =
        columns.iter().filter_map(|name| schema.index_of(name.as_ref()).ok()).collect();
    let batches: Vec<RecordBatch> = match table {
        Table::Memory(batch) => rows
            .iter()
            .map(|row| batch.slice(*row, 1).project(&columns))
            .collect::<Result<_, _>>()?,
        Table::File(path, _) => {
            let file = parquet_reader(path)?;
            let end = rows.last().map_or(0, |last| last + 1);
            let selection =
                RowSelection::from_consecutive_ranges(rows.iter().map(|row| *row..row + 1), end);
            let mask = ProjectionMask::roots(file.parquet_schema(), columns);
            let reader = file.with_projection(mask).with_row_selection(selection).build()?;
            vec![concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>()?)?]
        }
    };
    Ok(batches.iter().flat_map(json_rows).map(Record).collect())
}

/// The first rows of a table, and how many it has in all.
pub fn head(
    table: &Table,
    columns: &[impl AsRef<str>],
    most: usize,
) -> Result<(Vec<Record>, usize)> {
    let total = table.num_rows()?;
    Ok((records(table, columns, &(0..total.min(most)).collect::<Vec<_>>())?, total))
}

/// The positions of the rows whose texts in these columns are wanted.
pub fn find<const N: usize>(
    table: &Table,
    columns: [&str; N],
    wanted: impl Fn([Option<&str>; N]) -> bool,
) -> Result<Vec<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for batch in table.scan(&columns)? {
        let batch = batch?;
        let texts =
            columns.map(|name| batch.column_by_name(name).and_then(AsArray::as_string_opt::<i32>));
        let holds = |row: &usize| {
            wanted(texts.map(|texts| texts.filter(|it| it.is_valid(*row)).map(|it| it.value(*row))))
        };
        found.extend((0..batch.num_rows()).filter(holds).map(|row| start + row));
        start += batch.num_rows();
    }
    Ok(found)
}
