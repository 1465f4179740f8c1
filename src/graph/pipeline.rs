//! A pipeline as its files declare it: one flat list of nodes, its parts' included.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::keys::Keys;
use super::operator::Operator;
use super::params::{Input, Param};
use super::scope::Scope;
use super::wiring::{Namespace, Reads, When};
use crate::journal::ReportEntry;
use crate::{Error, Hash};

/// The operator that is added to a pipeline that has cells and does not name it.
pub(super) const COMPARE: &str = "compare";

/// A pipeline as its files declare it, before any parameter has a value.
#[derive(Debug, Default)]
pub struct Pipeline {
    /// Its file's name, without the extension.
    pub name: String,
    /// What it does.
    pub description: String,
    /// The `builtin` models that it runs on when no variant is given.
    pub stand_ins: Vec<String>,
    /// The files that it reads, its parts' included.
    pub inputs: IndexMap<String, Input>,
    /// Its parameters, and those of its parts that it does not give a value itself.
    pub params: IndexMap<String, Param>,
    /// What its report shows besides the comparison of the variants, if it says.
    pub report: Option<IndexMap<String, ReportEntry>>,
    /// The hash of every file that it is made of.
    pub files: IndexMap<String, Hash>,
    /// What is wrong with it so far. Compiling reports these together with what it finds.
    pub problems: Vec<Error>,
    pub(super) nodes: Vec<Declared>,
    /// One per use of a file. The first is the pipeline's own.
    pub(super) namespaces: Vec<Namespace>,
}

/// A node that names an operator.
#[derive(Debug)]
pub(super) struct Declared {
    /// With the names of the parts that it is in before it: `first.score`.
    pub name: Arc<str>,
    pub operator: &'static Operator,
    pub namespace: usize,
    /// The operator's own keys.
    pub keys: Keys,
    pub reads: Reads,
    pub when: Option<When>,
    /// Whether the rows that `when` does not pick go around it.
    pub passes_others: bool,
    pub scope: Scope,
    /// Whether it has promised to read nothing that runs per variant.
    pub shared: bool,
    pub always: bool,
    /// Whether its file, or one that uses it, names its operator under `keep`.
    pub keeps: bool,
    pub every_cell: bool,
}

impl Pipeline {
    /// Whether any of its nodes keeps its results.
    pub fn keeps_results(&self) -> bool {
        self.nodes.iter().any(|node| node.keeps)
    }
}

/// What becomes of the rows that `when` does not pick, if they are not to be left out.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Otherwise {
    Pass,
}
