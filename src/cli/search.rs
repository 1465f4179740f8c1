//! `svep search`.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::{Exit, Format, output};
use crate::documents::{Documents, Found, Hit, Inventory, Repository, Source, Survey};
use crate::table::{Row, read, row};
use crate::{Error, Result};

/// Search a bundle, a folder of documents or a repository, as the agents do.
///
/// A word is found in its inflections and inside compounds. The best hits come first.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("files").required(true))]
#[command(group = clap::ArgGroup::new("asked").required(true))]
#[command(after_help = "Examples:
  svep search --bundle tender limits on blasting
  svep search --repo shop cartTotal --limit 50 --format csv")]
pub struct Args {
    /// What to look for, in the language of the files.
    #[arg(value_name = "WORD", group = "asked")]
    words: Vec<String>,
    /// A bundle, or a folder of documents.
    #[arg(long, value_name = "DIR", group = "files")]
    bundle: Option<PathBuf>,
    /// A folder of source code. Hidden and ignored files are left out.
    #[arg(long, value_name = "DIR", group = "files")]
    repo: Option<PathBuf>,
    /// Search for each line of this file.
    #[arg(long, value_name = "FILE", group = "asked")]
    questions: Option<PathBuf>,
    /// The most hits to show for a question.
    #[arg(long, value_name = "N", default_value_t = 10)]
    limit: usize,
}

row! {
    struct HitRow {
        question: String,
        matches: usize,
        rank: usize,
        path: String,
        source: Option<String>,
        title: Option<String>,
        score: f64,
        line: Option<usize>,
        text: Option<String>,
    }
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let questions = match &self.questions {
            Some(path) => read::text(path)?.lines().map(String::from).collect(),
            None => vec![self.words.join(" ")],
        };
        let (files, noun) = match (&self.bundle, &self.repo) {
            (Some(root), _) => (concepts(root)?, "concepts"),
            (_, root) => (repository(root.as_ref().expect("the parser requires one"))?, "files"),
        };
        let found: Vec<_> = questions.par_iter().map(|it| self.search(&files, it)).collect();
        let total = found.first().map_or(0, |(total, _)| *total);
        let rows = found.into_iter().flat_map(|(_, rows)| rows).collect_vec();
        match format {
            Format::Table if rows.is_empty() => {}
            Format::Table => output::print(&rows.iter().map(|row| self.shown(row)).join("\n"))?,
            format => format.print(&HitRow::to_batch(&rows))?,
        }
        if self.questions.is_none() {
            let more = if total > rows.len() { "; `--limit` shows more" } else { "" };
            output::notice(format_args!("{total} of {} {noun} match{more}", files.len()));
        }
        Ok(Exit::Success)
    }

    fn search(&self, files: &Documents, question: &str) -> (usize, Vec<HitRow>) {
        let query = files.query(question);
        let Found { total, hits } = query.best(self.limit, |_| true);
        let row = |(Hit { document, score }, rank)| {
            let (line, text) = query.lines(document).into_iter().next().unzip();
            HitRow {
                question: question.to_owned(),
                matches: total,
                rank,
                path: document.path().trim_start_matches("./").to_owned(),
                source: document.origin().map(|origin| origin.to_string()),
                title: document.title.map(Into::into),
                score,
                line,
                text,
            }
        };
        (total, hits.into_iter().zip(1..).map(row).collect())
    }

    /// A hit for a person: where it is, and under that its best line.
    fn shown(&self, row: &HitRow) -> String {
        let is_first = self.questions.is_some() && row.rank == 1;
        let question = is_first.then(|| format!("{} ({} match)\n", row.question, row.matches));
        let line = row.line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = row.source.clone().unwrap_or_else(|| row.path.clone() + &line);
        let head = [&place].into_iter().chain(&row.title).join("  ");
        question.unwrap_or_default() + &[&head].into_iter().chain(&row.text).join("\n    ")
    }
}

fn concepts(root: &Path) -> Result<Documents> {
    let Survey { bundle, notices, .. } = Survey::read(root)?;
    notices.iter().for_each(output::notice);
    Ok(bundle.concepts().clone())
}

fn repository(root: &Path) -> Result<Documents> {
    let inventory = Inventory::read(&[(".".to_owned(), root)])?;
    if inventory.sources.is_empty() {
        return Err(Error::new("the folder holds no text").at(root.display()));
    }
    Ok(Repository::new(&Source::to_batch(&inventory.sources))?.files().clone())
}
