//! A finished run's metrics, read back from its tables.

use arrow::array::{Array, AsArray, Float64Array, RecordBatch, StringArray};
use foldhash::HashMap;
use itertools::Itertools;

use super::stats::Resampler;
use super::{DifferenceRow, Statistics, SummaryRow};
use crate::graph::SHARED;
use crate::journal::RunFolder;
use crate::score::Grid;
use crate::table::{Table, array, text_at, without_columns};
use crate::{Error, Result, VariantName};

#[derive(Debug)]
pub struct Measured {
    pub summary: Vec<SummaryRow>,
    pub differences: Vec<DifferenceRow>,
    /// With `shared` last if it has metrics.
    pub variants: Vec<VariantName>,
    pub ids: StringArray,
    pub seed: u64,
    /// The table `item_metrics`, which has each variant's items in the same order.
    table: RecordBatch,
}

impl Measured {
    pub fn read(run: &RunFolder) -> Result<Self> {
        if run.manifest.published_at.is_some() && !run.has("item_metrics") {
            let error = Error::new(format!("`{}` compares no variants", run.manifest.pipeline));
            return Err(error.at(run.dir.display()));
        }
        let table = run.table("item_metrics")?.load()?;
        let names = array(&table, "variant")?;
        let variants =
            (0..names.len()).filter_map(|row| text_at(names, row)).dedup().map_into().collect_vec();
        let items = table.num_rows().checked_div(variants.len()).unwrap_or(0);
        Ok(Self {
            summary: run.table("summary")?.rows()?,
            differences: run.table("differences")?.rows()?,
            ids: array(&table, "item_id")?.as_string().slice(0, items),
            seed: run.manifest.arguments["seed"].as_u64().unwrap_or(0),
            variants,
            table,
        })
    }

    /// Takes the statistics against another baseline. Each item's `agreement` was with the first.
    pub fn adopt(&mut self, statistics: Statistics) {
        (self.summary, self.differences) = (statistics.summary, statistics.differences);
        self.table = without_columns(&self.table, |name| name == "agreement");
    }

    /// The baseline, if there is a variant to compare with it.
    pub fn baseline(&self) -> Option<&VariantName> {
        self.differences.first().map(|row| &row.baseline)
    }

    /// The variants without `shared`.
    pub fn compared(&self) -> Vec<VariantName> {
        self.variants.iter().filter(|name| ***name != *SHARED).cloned().collect()
    }

    /// The cells of the run's table `comparison`, with the variants in this order.
    pub fn grid<'a>(&'a self, variants: &'a [VariantName], comparison: &Table) -> Result<Grid<'a>> {
        let repeats = comparison.num_rows()?.checked_div(variants.len() * self.ids.len());
        Grid::new(&self.ids, variants, repeats.unwrap_or(1)).with_statuses(comparison)
    }

    pub fn resampler(&self) -> Resampler {
        Resampler::new(self.seed)
    }

    pub fn row(&self, variant: &str, metric: &str) -> Option<&SummaryRow> {
        self.summary.iter().find(|row| *row.variant == *variant && row.metric == metric)
    }

    pub fn metrics(&self) -> impl Iterator<Item = &String> + Clone {
        self.summary.iter().map(|row| &row.metric).unique()
    }

    /// A variant's value of a metric for each item, if the metric is made of such.
    pub fn values(&self, variant: &str, metric: &str) -> Option<Float64Array> {
        let first = self.variants.iter().position(|name| **name == *variant)? * self.ids.len();
        Some(self.table.column_by_name(metric)?.as_primitive_opt()?.slice(first, self.ids.len()))
    }

    /// For each item that both runs have, its position here and in the other.
    pub fn common_items(&self, other: &Self) -> Vec<[usize; 2]> {
        let theirs: HashMap<_, _> = other.ids.iter().zip(0..).collect();
        self.ids
            .iter()
            .enumerate()
            .filter_map(|(item, id)| Some([item, *theirs.get(&id)?]))
            .collect()
    }
}
