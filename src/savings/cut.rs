//! `svep cut`.

use std::path::{Path, PathBuf};

use crate::cli::{Exit, Format, output};
use crate::documents::{Bundle, Cut, Limits, Rest, Scope, Survey};
use crate::savings::Mandate;
use crate::table::{Row, read::Columns, row};
use crate::tokens::count;
use crate::{Result, Tokens};

/// Pick the concepts of a bundle that fit a question, and declare what is left out.
///
/// The payload goes to stdout as JSON. With --out, --check or `--format csv`, stdout lists the
/// delivered concepts.
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
#[command(after_help = "Examples:
  svep cut --bundle tender --question 'limits on blasting' --out cut.json
  svep cut --bundle tender --check cut.json")]
pub struct Args {
    /// The bundle's folder.
    #[arg(long, value_name = "DIR")]
    bundle: PathBuf,
    /// What to pick concepts for, in the bundle's language.
    #[arg(long, value_name = "TEXT", group = "subject")]
    question: Option<String>,
    /// Take the question from a mandate: its objective, and the labels of this bundle's approaches.
    #[arg(long, value_name = "FILE", group = "subject")]
    mandate: Option<PathBuf>,
    /// Make no cut, but put this payload through the gate that a run uses.
    #[arg(long, value_name = "FILE", group = "subject", conflicts_with_all = ["budget", "floor", "out"])]
    check: Option<PathBuf>,
    /// The most tokens that the delivered concepts may take.
    #[arg(long, value_name = "TOKENS", default_value_t = Limits::default().budget.0)]
    budget: u64,
    /// The share of the best score that a concept must reach.
    #[arg(long, value_name = "SHARE", default_value_t = Limits::default().floor)]
    floor: f64,
    /// Deliver only from this folder of the bundle. May be repeated.
    #[arg(long = "folder", value_name = "FOLDER")]
    folders: Vec<String>,
    /// Write the payload to this file.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

row! {
    struct Delivered {
        concept_id: String,
        score: f64,
        tokens: Tokens,
    }
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let Survey { bundle, notices, .. } = Survey::read(&self.bundle)?;
        notices.iter().for_each(output::notice);
        let scope = Scope::new(&self.folders, std::slice::from_ref(&bundle))?;
        let admitted = match &self.check {
            Some(path) => Cut::read(path)?.admit(&bundle, &scope).map_err(|e| e.at(path.display())),
            None => self.make(&bundle, &scope)?.admit(&bundle, &scope),
        }?;
        let cut = admitted.cut();
        if let Some(path) = &self.out {
            fs_err::write(path, serde_json::to_string_pretty(cut)? + "\n")?;
        }
        let is_table = matches!(format, Format::Csv | Format::Markdown);
        if is_table || self.out.is_some() || self.check.is_some() {
            let rows = cut.delivered.iter().map(|it| Delivered {
                concept_id: it.concept_id.clone(),
                score: it.score,
                tokens: count(&it.text),
            });
            format.print(&Delivered::to_batch(&Vec::from_iter(rows)))?;
        } else {
            output::print_json(cut)?;
        }
        let tokens = count(&admitted.text(Rest::Unreachable));
        output::notice(format_args!("{}; {tokens} tokens in a prompt", cut.tally()));
        Ok(Exit::Success)
    }

    fn make(&self, bundle: &Bundle, scope: &Scope) -> Result<Cut> {
        let question = match &self.mandate {
            Some(path) => question_of(path, bundle)?,
            None => self.question.clone().unwrap_or_default(),
        };
        let limits = Limits { budget: Tokens(self.budget), floor: self.floor };
        Cut::make(bundle, &question, limits, scope)
    }
}

fn question_of(path: &Path, bundle: &Bundle) -> Result<String> {
    let (mandate, notices) = Mandate::read(path, &Columns::default())?;
    notices.iter().for_each(output::notice);
    let labels = (mandate.approaches.iter())
        .filter(|approach| approach.bundle_id.as_deref().is_none_or(|id| id == bundle.id()))
        .map(|approach| &*approach.label);
    Ok(Cut::question(mandate.objective.as_deref(), labels))
}
