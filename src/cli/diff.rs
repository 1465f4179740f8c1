//! `svep diff`.

use std::path::PathBuf;

use serde_json::json;

use super::{Exit, Format, output};
use crate::analysis::{ChangeRow, Diff, Guards, junit};
use crate::journal::RunFolder;
use crate::table::{Row, json_rows};
use crate::{Result, report};

/// Compare two runs item by item: what was fixed, what broke, and what it costs. Calls nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep diff runs/main runs/branch --format markdown
  svep diff runs/main runs/branch --fail-if 'accuracy.change_high < 0'")]
pub struct Args {
    /// The earlier run's folder.
    old: PathBuf,
    /// The later run's folder.
    new: PathBuf,
    /// Exit with 1 if this is true for a variant of the later run. `previous` is the earlier one.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    fail_if: Vec<String>,
    /// Write the conditions' results to this file, as JUnit XML.
    #[arg(long, value_name = "FILE", requires = "fail_if")]
    junit: Option<PathBuf>,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let runs @ [old, new] = [&RunFolder::open(&self.old)?, &RunFolder::open(&self.new)?];
        let diff = Diff::new(old, new)?;
        let against = (!self.fail_if.is_empty()).then_some(&*self.old);
        let guards = Guards::new(&self.fail_if, against, || new.table("summary"))?;
        let results = guards.paired_as_in_diff().check(new)?;
        let changes = ChangeRow::to_batch(&diff.changes);
        match format {
            Format::Table => output::print(&report::diff_text(&diff, runs)?)?,
            Format::Markdown => output::print(&report::diff_markdown(&diff, runs, &results)?)?,
            Format::Csv => format.print(&changes)?,
            Format::Json => output::print_json(&json!({
                "changes": json_rows(&changes),
                "items": diff.item_changes,
                "cautions": diff.cautions,
                "guards": results,
            }))?,
        }
        results.iter().for_each(output::notice);
        let finished = runs.iter().all(|run| run.manifest.completed);
        self.junit.map(|path| junit(&path, &results, finished)).transpose()?;
        Ok(Exit::of_guards(&results, finished))
    }
}
