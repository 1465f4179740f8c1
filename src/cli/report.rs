//! `svep report`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::{Exit, Format, output};
use crate::analysis::{GuardResult, Guards, junit};
use crate::journal::RunFolder;
use crate::report::Report;
use crate::table::{Row, row};
use crate::{Registry, Result};

/// Write report.html, comparison.md and summary.md for one run or several. Calls nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep report runs/monday runs/tuesday --out week
  svep report runs/tuesday --against runs/monday --fail-if 'tokens_per_item > 1.1 * previous'")]
pub struct Args {
    /// Run folders.
    #[arg(required = true, value_name = "DIR")]
    runs: Vec<PathBuf>,
    /// Where to write [default: the run's folder; for several runs, the current folder].
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Compare with this variant, in place of the run's baseline. The run's tables stay as they are.
    #[arg(long, value_name = "NAME")]
    baseline: Option<String>,
    /// Exit with 1 if this is true for a variant, as in 'tokens_per_item.spec > 1.1 * previous'.
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    fail_if: Vec<String>,
    /// The earlier run that `previous` means.
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    /// Write the conditions' results to this file, as JUnit XML.
    #[arg(long, value_name = "FILE", requires = "fail_if")]
    junit: Option<PathBuf>,
}

row! {
    struct ReportFile {
        file: String,
    }
}

impl Args {
    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        let runs: Vec<_> =
            self.runs.iter().map(|dir| RunFolder::open(dir)).collect::<Result<_>>()?;
        let verdicts: Vec<_> = runs.iter().map(|run| self.guard(run)).collect::<Result<_>>()?;
        let beside = if let [only] = &self.runs[..] { only } else { Path::new(".") };
        let report = Report { runs: &runs, baseline: self.baseline.as_deref(), registry };
        let files = write(&report, self.out.as_deref().unwrap_or(beside))?;
        let finished = runs.iter().all(|run| run.manifest.completed);
        let all = verdicts.concat();
        self.junit.as_ref().map(|path| junit(path, &all, finished)).transpose()?;
        match format {
            Format::Table => output::print(&files.join("\n"))?,
            Format::Markdown => output::print(&report.summary_markdown()?)?,
            Format::Csv => format.print(&ReportFile::to_batch(
                &files.into_iter().map(|file| ReportFile { file }).collect::<Vec<_>>(),
            ))?,
            Format::Json => output::print_json(&json!({ "files": files, "guards": all }))?,
        }
        for (run, verdicts) in runs.iter().zip(&verdicts) {
            let place =
                if runs.len() > 1 { format!("{}: ", run.dir.display()) } else { String::new() };
            verdicts.iter().for_each(|verdict| output::notice(format_args!("{place}{verdict}")));
        }
        Ok(Exit::of_guards(&all, finished))
    }

    fn guard(&self, run: &RunFolder) -> Result<Vec<GuardResult>> {
        let guards = Guards::new(&self.fail_if, self.against.as_deref(), || run.table("summary"))?;
        guards.with_baseline(self.baseline.clone()).check(run)
    }
}

fn write(report: &Report<'_>, dir: &Path) -> Result<Vec<String>> {
    let paths @ [page, comparison, summary] =
        &["report.html", "comparison.md", "summary.md"].map(|name| dir.join(name));
    fs_err::create_dir_all(dir)?;
    report.write_html(page)?;
    fs_err::write(comparison, report.comparison_markdown()?)?;
    fs_err::write(summary, report.summary_markdown()?)?;
    let pages = report.write_pages(dir)?;
    Ok(paths.iter().chain(&pages).map(|path| path.display().to_string()).collect())
}
