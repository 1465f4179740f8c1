//! `run.json`: what a run was asked to do, and how far it has come.

use std::collections::BTreeMap;
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Hash, Status, VariantName};

/// The version of the run folder's format that this release writes.
pub const FORMAT: u32 = 2;

/// The contents of `run.json`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The version of the run folder's format.
    pub format_version: u32,
    /// The release that last ran it.
    pub svep_version: String,
    /// The pipeline's name.
    pub pipeline: String,
    /// The arguments as they were typed.
    pub arguments: Value,
    /// The folder that the paths in the arguments are relative to.
    pub working_dir: PathBuf,
    /// The variants; the first is the baseline.
    pub variants: Vec<VariantRecord>,
    /// The model that grades them, if one does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub judge: Option<VariantRecord>,
    /// The pipeline's phases, in order.
    pub phases: Vec<String>,
    /// The nodes that run per cell, each after those that it reads.
    #[serde(default)]
    pub nodes: Vec<NodeRecord>,
    /// How many cells it has in all.
    #[serde(default)]
    pub planned_cells: Option<u64>,
    /// The `[report]` of the pipeline's file, if it has one.
    #[serde(default)]
    pub report: Option<IndexMap<String, ReportEntry>>,
    /// The hash of each input, pipeline file and prompt, by a label such as `input tickets`.
    /// It is null for a source that cannot be hashed as a whole.
    pub hashes: IndexMap<String, Option<Hash>>,
    /// When the run first started.
    pub started_at: DateTime<Utc>,
    /// When its tables were last published.
    pub published_at: Option<DateTime<Utc>>,
    /// The tables of that publication, the pipeline's own first.
    pub tables: Vec<String>,
    /// The journal's files at that publication, so that a missing one is noticed.
    pub journal_files: Vec<String>,
    /// How many cells have each status.
    pub cells: BTreeMap<Status, u64>,
    /// Whether the tables are published and no cell is pending or waiting.
    pub completed: bool,
}

impl Manifest {
    /// The variants, and then the judge.
    pub fn models(&self) -> impl Iterator<Item = &VariantRecord> {
        self.variants.iter().chain(&self.judge)
    }
}

/// A variant as it was resolved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct VariantRecord {
    /// Its name.
    pub name: VariantName,
    /// The names that it has had before in this run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_names: Vec<VariantName>,
    /// Its provider.
    pub provider: String,
    /// Its model; in phases that have different ones, each of them.
    pub model: String,
    /// Where the model is served, unless by its vendor.
    pub url: Option<String>,
    /// Whether it is scripted or rule-based, so that no language model was called.
    pub stand_in: bool,
    /// The hash of its models and their settings.
    pub fingerprint: Hash,
    /// The parameters that were set for it, or for all variants.
    pub params: IndexMap<String, Value>,
}

impl VariantRecord {
    /// Whether this is its name, or once was.
    pub fn was(&self, name: &VariantName) -> bool {
        self.name == *name || self.former_names.contains(name)
    }
}

/// A node of the pipeline's graph.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeRecord {
    /// Its name, with those of the parts that it is in before it.
    pub name: String,
    /// Its operator.
    pub op: Option<String>,
    /// The nodes that it reads.
    pub reads: Vec<String>,
    /// For the end of a loop, the node that starts its next round.
    pub repeats: Option<String>,
}

/// One thing that a pipeline's report shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ReportEntry {
    /// The table that it is about. By default the one with the entry's name.
    pub table: Option<String>,
    /// Where it is shown.
    pub place: ReportPlace,
    /// A registered section that shows the table, in place of a listing of its rows.
    pub section: Option<String>,
    /// A listing's heading. By default the entry's name.
    pub heading: Option<String>,
    /// The columns that it has after the cell's key. By default all.
    pub columns: Vec<String>,
    /// The texts that a row must have in these columns to be listed.
    pub only: IndexMap<String, String>,
}

/// Where in a report an entry is shown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportPlace {
    /// Before the metrics, and in the terminal.
    Headline,
    /// After the metrics, and in the terminal.
    Result,
    /// After the results, on the HTML page alone.
    Chart,
    /// After those, and not in the terminal.
    #[default]
    Detail,
    /// Beside the items, and in the terminal.
    Remark,
    /// On a page of its own, `NAME.html`, for a reader who has no use for the rest of the report.
    Page,
}
