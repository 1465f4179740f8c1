//! What holds for a whole run, as operators see it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::findings::Findings;
use super::inbox::Inbox;
use super::params::Values;
use super::scoring::Scoring;
use crate::journal::{Journal, RunFolder};
use crate::mcp::Servers;
use crate::table::read::Columns;
use crate::{Hash, Registry, Result, VariantName};

/// A variant's name and its parameters.
#[derive(Debug, Clone)]
pub struct Variant {
    /// Its name.
    pub name: VariantName,
    /// The value of every parameter.
    pub params: Values,
}

/// The resolved arguments of a run, its journal, and what operators report while the graph is built.
#[derive(Debug)]
pub struct Context {
    /// The name of the run's folder, from when it has one.
    pub name: OnceLock<String>,
    /// The variants; the first is the baseline.
    pub variants: Vec<Variant>,
    /// `--repeats`.
    pub repeats: u32,
    /// `--seed`.
    pub seed: u64,
    /// What is asked of the results.
    pub(crate) scoring: Scoring,
    /// The paths given for each input. A required input that is missing has no entry.
    pub(crate) inputs: IndexMap<String, Vec<PathBuf>>,
    /// `--column`.
    pub(crate) columns: Columns,
    /// The run's journal, which is empty for a new run.
    pub journal: Journal,
    /// The run as it was found, if it is being continued.
    pub(crate) found: Option<RunFolder>,
    /// The forms of `--inbox`.
    pub inbox: Option<Inbox>,
    /// All that the pipeline can name.
    pub(crate) registry: Registry,
    /// The servers of `--mcp-config`, from when the graph is built.
    pub(crate) mcp: Option<Servers>,
    /// Whether any model is asked for `logprobs`.
    pub(crate) has_logprobs: bool,
    /// Whether any variant has a model for embeddings.
    pub has_embedder: bool,
    /// What operators have reported.
    pub(crate) findings: Findings,
}

impl Context {
    /// Gives the run its folder: its name, and where its journal is appended to.
    pub(crate) fn settle_in(&self, dir: &Path) -> Result<()> {
        let dir = fs_err::canonicalize(dir)?;
        self.name
            .get_or_init(|| dir.file_name().unwrap_or_default().to_string_lossy().into_owned());
        self.journal.write_in(&dir);
        Ok(())
    }

    /// The folder of `--tickets`, or else of the first input: the only one whose files a prompt may attach.
    pub(crate) fn input_folder(&self) -> Option<PathBuf> {
        let path = self.inputs.get("tickets").or(self.inputs.values().next())?.first()?;
        let folder = if path.is_dir() {
            path.clone()
        } else {
            path.is_file().then(|| path.with_file_name("."))?
        };
        folder.canonicalize().ok()
    }

    /// Tells the user something, once, on stderr.
    pub fn notice(&self, text: impl Into<String>) {
        self.findings.add_notice(text.into());
    }

    /// Records the hash of something that a folder holds, so that `run.json` shows when it changes.
    pub fn record_hash(&self, label: impl Into<String>, hash: Hash) {
        self.findings.add_hash(label.into(), hash);
    }

    /// The user's `--column` choices, for a reader that knows these roles.
    pub fn columns_for(&self, roles: &[&'static str]) -> &Columns {
        self.findings.add_roles(roles);
        &self.columns
    }

    /// A value from outside the inputs, as the run first found it: `fetch` is called only if the
    /// journal has none of this name.
    pub fn pinned<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        fetch: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let known = self.journal.index().pin(name).cloned().or_else(|| self.findings.pin(name));
        if let Some(value) = known {
            return Ok(serde_json::from_value(value)?);
        }
        let value = fetch()?;
        self.findings.add_pin(name, serde_json::to_value(&value)?);
        Ok(value)
    }
}
