//! `--fail-if` and `--against`: conditions on the metrics, per variant, as an exit code.

use std::fmt;
use std::path::Path;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::SummaryRow;
use super::expression::{Condition, Name};
use super::grid::mean;
use crate::graph::SHARED;
use crate::journal::RunFolder;
use crate::table::{Table, column, text_at};
use crate::{Error, Result, VariantName};

/// The names of the metrics in a `summary` table.
pub fn metric_names(summary: &Table) -> Result<Vec<String>> {
    Ok(column(&summary.select(&["metric"])?, "metric")?.into_iter().unique().collect())
}

/// Checked conditions, and the run that they compare with.
#[derive(Debug)]
pub struct Guards {
    conditions: Vec<(String, Condition)>,
    previous: Option<Measured>,
}

/// What came of one condition for one variant.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Verdict {
    /// The condition as it was written.
    pub condition: String,
    /// The variant.
    pub variant: VariantName,
    /// Whether the condition is true, or has a null in it.
    pub failed: bool,
    /// The value of its left side.
    pub left: Option<f64>,
    /// The value of its right side.
    pub right: Option<f64>,
    /// The number of items that the values are taken over.
    pub items: usize,
    /// Why a side is null.
    pub reason: Option<String>,
}

impl Guards {
    /// Parses the conditions and reads the earlier run, so that any mistake shows before a call.
    pub fn new(expressions: &[String], against: Option<&Path>, metrics: &[String]) -> Result<Self> {
        if against.is_some() && expressions.is_empty() {
            return Err(Error::new("--against is only used by --fail-if")
                .hint("add a condition, such as --fail-if 'tokens_per_item > 1.1 * previous'"));
        }
        let read = |dir| Measured::read(&RunFolder::open(dir)?);
        let previous = against.map(read).transpose().map_err(|error| error.at("--against"))?;
        let parse = |text: &String| {
            let condition =
                Condition::parse(text, metrics).and_then(|it| available(it, previous.as_ref()));
            Ok((text.clone(), condition.map_err(|error| error.at(format!("--fail-if '{text}'")))?))
        };
        let (conditions, errors): (_, Vec<Error>) =
            expressions.iter().map(parse).partition_result();
        Error::all(errors).map(|()| Self { conditions, previous })
    }

    /// A verdict for each condition and each variant that has its metrics.
    pub fn check(&self, run: &RunFolder) -> Result<Vec<Verdict>> {
        if self.conditions.is_empty() {
            return Ok(Vec::new());
        }
        let current = Measured::read(run)?;
        let mut verdicts = Vec::new();
        let shared = SHARED.into();
        for variant in run.manifest.variants.iter().map(|variant| &variant.name).chain([&shared]) {
            let sides = Sides::new(variant, &current, self.previous.as_ref());
            for (text, condition) in &self.conditions {
                if condition.names.iter().all(|name| current.row(variant, &name.metric).is_some()) {
                    verdicts.push(sides.judge(text, condition));
                }
            }
        }
        Ok(verdicts)
    }
}

fn available(condition: Condition, previous: Option<&Measured>) -> Result<Condition> {
    for Name { metric, .. } in condition.names.iter().filter(|name| name.is_previous) {
        let Some(previous) = previous else {
            return Err(Error::new("`previous` needs an earlier run").hint("add --against DIR"));
        };
        let mut known = previous.summary.iter().map(|row| &row.metric).unique();
        if !known.clone().contains(metric) {
            return Err(Error::unknown("metric of the earlier run", metric, &mut known));
        }
    }
    Ok(condition)
}

/// A run's metrics, in all and per item.
#[derive(Debug)]
struct Measured {
    summary: Vec<SummaryRow>,
    items: RecordBatch,
}

impl Measured {
    fn read(run: &RunFolder) -> Result<Self> {
        Ok(Self {
            summary: run.table("summary")?.rows()?,
            items: run.table("item_metrics")?.load()?,
        })
    }

    fn row(&self, variant: &VariantName, metric: &str) -> Option<&SummaryRow> {
        self.summary.iter().find(|row| row.variant == *variant && row.metric == metric)
    }

    /// The id and the row of each of a variant's items.
    fn rows<'a>(&'a self, variant: &'a str) -> impl Iterator<Item = (&'a str, usize)> {
        let [ids, variants] = [0, 1].map(|column| self.items.column(column));
        let rows =
            (0..self.items.num_rows()).filter(move |row| text_at(variants, *row) == Some(variant));
        rows.filter_map(|row| Some((text_at(ids, row)?, row)))
    }

    fn per_item(&self, metric: &str) -> Option<&Float64Array> {
        self.items.column_by_name(metric)?.as_primitive_opt()
    }
}

/// One variant in this run and in the previous one. With no previous run, both are this one.
struct Sides<'a> {
    variant: &'a VariantName,
    runs: [&'a Measured; 2],
    /// For each item that both have, its row in each.
    shared: Vec<[usize; 2]>,
    have_the_same_items: bool,
}

impl<'a> Sides<'a> {
    fn new(
        variant: &'a VariantName,
        current: &'a Measured,
        previous: Option<&'a Measured>,
    ) -> Self {
        let runs = [current, previous.unwrap_or(current)];
        let earlier: HashMap<_, _> = runs[1].rows(variant).collect();
        let shared: Vec<_> =
            current.rows(variant).filter_map(|(id, row)| Some([row, *earlier.get(id)?])).collect();
        let have_the_same_items = runs.iter().all(|run| run.rows(variant).count() == shared.len());
        Self { variant, runs, shared, have_the_same_items }
    }

    fn judge(&self, text: &str, condition: &Condition) -> Verdict {
        let side = |name: &Name| usize::from(name.is_previous);
        let per_item = |name: &Name| self.runs[side(name)].per_item(&name.metric);
        let is_complete = |rows: &&[usize; 2]| {
            condition
                .names
                .iter()
                .all(|name| per_item(name).is_none_or(|it| it.is_valid(rows[side(name)])))
        };
        let items: Vec<_> = self.shared.iter().filter(is_complete).collect();
        let value = |name: &Name| match per_item(name) {
            Some(values) => mean(items.iter().map(|rows| values.value(rows[side(name)]))),
            // Kappa is no mean over items, so it cannot be taken over some of them.
            None if !self.have_the_same_items => None,
            None => self.runs[side(name)].row(self.variant, &name.metric)?.estimate,
        };
        let [left, right] = condition.sides(&condition.names.iter().map(value).collect_vec());
        let is_true = left.zip(right).map(|(left, right)| condition.is_true(left, right));
        Verdict {
            condition: text.to_owned(),
            variant: self.variant.clone(),
            failed: is_true.unwrap_or(true),
            left,
            right,
            items: items.len(),
            reason: is_true.is_none().then(|| self.why_null(items.len()).to_owned()),
        }
    }

    fn why_null(&self, items: usize) -> &'static str {
        match items {
            _ if self.runs[1].rows(self.variant).next().is_none() => {
                "the earlier run has no variant of this name"
            }
            _ if self.shared.is_empty() => "the two runs have no item in common",
            0 => "no item has a value for it",
            _ => "it is undefined on these items",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { condition, variant, items, .. } = self;
        write!(
            f,
            "{} --fail-if '{condition}' for {variant}: ",
            if self.failed { "FAILED" } else { "passed" }
        )?;
        match (self.left, self.right) {
            (Some(left), Some(right)) => {
                // Single precision drops the digits that are only rounding.
                let (left, right) = (left as f32, right as f32);
                let plural = if *items == 1 { "" } else { "s" };
                write!(f, "{left} against {right}, over {items} item{plural}")
            }
            _ => write!(f, "a side is null, since {}", self.reason.as_deref().unwrap_or_default()),
        }
    }
}
