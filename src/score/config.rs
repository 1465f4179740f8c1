//! The keys of a `compare` node.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// All are optional, and all but the metrics' names are columns of the port `results`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Only rows where these are null count.
    pub where_null: Vec<String>,
    /// The columns that decide `differs`.
    pub columns: Option<Vec<String>>,
    /// How far apart two numbers may be and still agree.
    pub tolerance: IndexMap<String, f64>,
    /// For a column, another that must be equal on both sides for it to be compared.
    pub comparable_by: IndexMap<String, String>,
    /// Columns that stand side by side and decide nothing.
    pub show: Vec<String>,
    /// Metrics by name: the rate of a yes/no column, or the mean of a number.
    pub metrics: IndexMap<String, String>,
    /// Metrics by name, of numbers from 0 to 1.
    pub shares: IndexMap<String, String>,
    /// A column of ordered classes.
    pub kappa: Option<Classes>,
    /// The columns that `--truth` can judge.
    pub truth: Option<Vec<String>>,
    /// An item is not judged against the truth if this is true for any of its cells.
    pub leave_out: Option<String>,
}

impl Config {
    /// The columns that its keys name, but for those that are only shown.
    pub fn computed_with(&self) -> impl Iterator<Item = &String> {
        itertools::chain!(
            self.columns.iter().flatten(),
            &self.where_null,
            self.comparable_by.iter().flat_map(|(column, by)| [column, by]),
            self.metrics.values(),
            self.shares.values(),
            self.kappa.iter().map(|kappa| &kappa.column),
            self.truth.iter().flatten(),
            &self.leave_out,
        )
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Classes {
    pub column: String,
    pub classes: Vec<String>,
}
