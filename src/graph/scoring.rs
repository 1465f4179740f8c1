//! What the user asks to know of a run's results.

use std::path::PathBuf;
use std::sync::OnceLock;

use crate::table::Table;
use crate::{Hash, VariantName};

/// The variant that a judge's calls stand under.
pub const JUDGE: &str = "judge";

/// An item's place in the seeded order in which a run starts its items. It does not depend on the others.
pub fn start_rank(seed: u64, item: &str) -> u64 {
    Hash::of_json(&(seed, item)).to_u64()
}

/// The flags that `compare` reads.
#[derive(Debug, Default)]
pub struct Scoring {
    /// `--truth`: a column of the items, which no cell sees, or a file.
    pub truth: Option<String>,
    /// `--set read=...` and `--set pattern=...`.
    pub reading: Vec<ReadingOption>,
    /// `--check`: each metric's name and what makes it.
    pub checks: Vec<(String, String)>,
    /// Those of them that are Python functions, by name.
    pub functions: indexmap::IndexMap<String, super::PythonCheck>,
    /// `--judge`: each metric's name and its question.
    pub judged: Vec<(String, String)>,
    /// `--prefer`, likewise.
    pub preferred: Vec<(String, String)>,
    /// `--labels`.
    pub labels: Option<PathBuf>,
    /// `--stop-early`.
    pub stop_early: bool,
    /// `--by`.
    pub by: Vec<String>,
    /// `--baseline`.
    pub baseline: Option<String>,
    /// `--primary`.
    pub primary: Option<String>,
    /// `--margin`.
    pub margin: Option<f64>,
    /// The items before `--where`, `--limit` and `--shard`, kept from when the graph was checked.
    pub all_items: OnceLock<Table>,
}

/// A setting that says how replies are read.
#[derive(Debug, Clone)]
pub struct ReadingOption {
    /// The variant, unless it is for all.
    pub variant: Option<VariantName>,
    /// One of [`Self::KEYS`].
    pub key: String,
    /// Its value.
    pub value: String,
}

impl ReadingOption {
    /// What `--set` calls them.
    pub const KEYS: [&str; 2] = ["read", "pattern"];
}
