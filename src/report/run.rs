//! A run's tables, read only as far as a report shows them.

use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Map, Value};

use super::document::Depth;
use super::figures;
use crate::analysis::{DifferenceRow, PrimaryRow, SliceRow, Statistics, SummaryRow, rebased};
use crate::browse::Items;
use crate::graph::{Pipeline, Shipped};
use crate::journal::{ReportEntry, RunFolder};
use crate::table::{Row, Table, json_rows};
use crate::{Registry, Result};

/// The metric of cost.
pub const COST: &str = "cost_per_item";
/// What a page shows in its place when an item costs less than ten cents.
pub const COST_PER_THOUSAND: &str = "cost_per_1,000_items";

/// A run, with the small tables that several sections need.
pub struct RunView<'a> {
    pub folder: &'a RunFolder,
    /// What the page calls it.
    pub name: String,
    pub depth: Depth,
    pub registry: &'a Registry,
    /// What its pipeline wants shown, as far as the run has the tables.
    pub entries: IndexMap<String, ReportEntry>,
    /// The columns of `comparison`, if the run has items to go through.
    pub compared: Option<SchemaRef>,
    pub items: usize,
    pub repeats: usize,
    pub summary: Vec<SummaryRow>,
    pub differences: Vec<DifferenceRow>,
    pub primary: Vec<PrimaryRow>,
    pub slices: Vec<SliceRow>,
    /// Whether those four are against another baseline than the tables are.
    pub is_rebased: bool,
}

impl<'a> RunView<'a> {
    pub fn read(
        folder: &'a RunFolder,
        name: String,
        depth: Depth,
        baseline: Option<&str>,
        registry: &'a Registry,
    ) -> Result<Self> {
        let cells = folder.table("cells")?.num_rows()?;
        let items = if folder.has("items") { folder.table("items")?.num_rows()? } else { 0 };
        let Statistics { summary, differences, primary, slices } = match baseline {
            Some(baseline) => rebased(folder, baseline)?,
            None => Statistics {
                summary: folder.rows("summary")?,
                differences: folder.rows("differences")?,
                primary: folder.rows("primary")?,
                slices: folder.rows("slices")?,
            },
        };
        let compared = Items::exist_in(folder).then(|| folder.table("comparison")).transpose()?;
        let mut run = Self {
            folder,
            name,
            depth,
            registry,
            entries: entries(folder, registry),
            compared: compared.map(|table| table.schema()),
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
        self.folder.table_with(name, columns)
    }

    /// All the rows of a table, or none if the run does not have it.
    pub fn rows<R: Row>(&self, name: &str) -> Result<Vec<R>> {
        self.folder.rows(name)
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

    pub fn text(&self, column: &str) -> String {
        figures::value(self.get(column))
    }

    pub fn number(&self, column: &str) -> Option<f64> {
        self.get(column).as_f64()
    }
}

/// The rows at these rising positions, with those of the columns that the table has.
pub fn records(table: &Table, columns: &[impl AsRef<str>], rows: &[usize]) -> Result<Vec<Record>> {
    Ok(json_rows(&table.pick(columns, rows)?).into_iter().map(Record).collect())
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
