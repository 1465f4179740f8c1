//! `svep check`: the protocol's checks, on files.

use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::cli::{Exit, Format, output};
use crate::estimate::export::read_document;
use crate::estimate::rules::{
    Agreement, Axis, Comparison, Contract, Decision, Difference, Plainness, Protocol, Quotable,
    Repair, Scale, deviation, impact_defects, repair, rewritten, spec_defects,
};
use crate::graph::{Extracted, extract_json};
use crate::table::{Row, Rows, read, row, without_columns};
use crate::{Error, Result};

/// Check documents and answers of the estimating protocol.
///
/// Exit code 0: the check holds. 1: it does not. 2: it cannot be judged.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep check contract score.json spec.md impact.md --expect-id SHOP-115
  svep check compare-scores run1.json run2.json --format json")]
pub struct Args {
    #[command(subcommand)]
    check: Check,
    /// The scale file that scores are on. The default is the one that svep ships.
    #[arg(long, global = true, value_name = "FILE")]
    scale: Option<PathBuf>,
    /// The language of a comparison's verdict.
    #[arg(long, global = true, value_enum, default_value_t)]
    lang: Language,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum Language {
    /// same, within_tolerance, different
    #[default]
    En,
    /// LIKA, LIKA_TOLERANS, OLIKA
    Sv,
}

#[derive(Debug, clap::Subcommand)]
enum Check {
    /// Check the form of spec.md and impact.md in a folder.
    Precheck {
        /// The folder. Amounts in its request.md, if it has one, are the customer's own.
        dir: PathBuf,
    },
    /// Check a class or score answer against the contract.
    Contract {
        /// The answer.
        answer: PathBuf,
        /// The spec that it sized.
        spec: PathBuf,
        /// The impact analysis.
        impact: PathBuf,
        /// The ticket's id, which the answer must carry.
        #[arg(long, value_name = "ID")]
        expect_id: Option<String>,
    },
    /// Replace slightly wrong quotes with the sentences that they meant, in place: all of them or none.
    Repair {
        /// The answer, which is rewritten.
        answer: PathBuf,
        /// The spec that it sized.
        spec: PathBuf,
        /// The impact analysis.
        impact: Option<PathBuf>,
    },
    /// Compare two class answers.
    CompareClasses(Pair),
    /// Compare two score answers.
    CompareScores(Pair),
}

#[derive(Debug, clap::Args)]
struct Pair {
    /// The answer of run 1.
    a: PathBuf,
    /// The answer of run 2.
    b: PathBuf,
}

row! {
    struct ErrorRow {
        error: String,
    }
}

row! {
    struct VerdictRow {
        verdict: String,
        winner: Option<u32>,
    }
}

/// What a check has found, in each form that it can be printed in.
struct Findings {
    holds: bool,
    json: Value,
    rows: RecordBatch,
    text: String,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let scale = &self.scale.as_deref().map_or_else(|| Ok(Scale::shipped()), Scale::read)?;
        let findings = match &self.check {
            Check::Precheck { dir } => listed(precheck(dir)?),
            Check::Contract { answer: path, spec, impact, expect_id } => {
                let (spec, impact) = (read_document(spec)?, read_document(impact)?);
                let sources = &Quotable::new(&spec, &impact);
                let contract = Contract { id: expect_id.as_deref(), sources, scale };
                let answer = parse_answer(&read::text(path)?, path)?.value;
                listed(contract.breaches(Axis::of(&answer), &answer))
            }
            Check::Repair { answer, spec, impact } => {
                let impact = impact.as_deref().map(read_document).transpose()?.unwrap_or_default();
                repair_file(answer, &Quotable::new(&read_document(spec)?, &impact))?
            }
            Check::CompareClasses(pair) => self.compare(pair, Axis::Class, scale)?,
            Check::CompareScores(pair) => self.compare(pair, Axis::Score, scale)?,
        };
        match format {
            Format::Json => output::print_json(&findings.json),
            Format::Csv | Format::Markdown => format.print(&findings.rows),
            Format::Table => output::print(&findings.text),
        }?;
        Ok(if findings.holds { Exit::Success } else { Exit::Failed })
    }

    fn compare(&self, Pair { a, b }: &Pair, axis: Axis, scale: &Scale) -> Result<Findings> {
        let decision = |path: &Path| {
            let answer = parse_answer(&read::text(path)?, path)?.value;
            Decision::read(axis, &answer).map_err(|error| error.at(path.display()))
        };
        let Comparison { verdict, winner, differences } =
            decision(a)?.compare(&decision(b)?, scale);
        let word = match self.lang {
            Language::En => verdict.as_ref(),
            Language::Sv => verdict.in_swedish(),
        };
        let lines = differences.iter().map(|difference| format!("\n  {difference}"));
        let mut lines = lines.chain(winner.map(|run| format!("\nrun {run} stands")));
        let alone = VerdictRow { verdict: word.to_owned(), winner };
        let rows = differences.iter().map(|it| (alone.clone(), it.clone())).collect_vec();
        let rows = if rows.is_empty() { Rows::from(vec![alone]) } else { rows.into() };
        Ok(Findings {
            holds: verdict != Agreement::Different,
            json: json!({"verdict": word, "winner": winner, "differences": differences}),
            rows: rows.to_batch(&<(VerdictRow, Difference)>::schema())?,
            text: format!("{word}{}", lines.join("")),
        })
    }
}

fn parse_answer<'a>(text: &'a str, path: &Path) -> Result<Extracted<'a>> {
    let answer = extract_json(text).map_err(|error| Error::new(error).at(path.display()))?;
    if !answer.value.is_object() {
        return Err(Error::new("the answer is no JSON object").at(path.display()));
    }
    if let Some(said) = deviation(text) {
        output::notice(format_args!("{}: the agent reports a deviation: {said}", path.display()));
    }
    Ok(answer)
}

fn precheck(dir: &Path) -> Result<Vec<String>> {
    let (spec, impact) =
        (read_document(&dir.join("spec.md"))?, read_document(&dir.join("impact.md"))?);
    let request = dir.join("request.md");
    let request = if request.exists() { read_document(&request)? } else { String::new() };
    let protocol = Protocol::Current;
    Ok([spec_defects(&spec, &request, protocol), impact_defects(&impact, &spec, protocol)].concat())
}

fn repair_file(path: &Path, sources: &Quotable) -> Result<Findings> {
    // The file is written back, so it is read as it is: decoding would change bytes outside the quotes.
    let text = fs_err::read_to_string(path)?;
    let mut answer = parse_answer(&text, path)?;
    let repairs = match repair(&mut answer.value, sources, Plainness::default()) {
        Ok(repairs) => repairs,
        Err(refusal) => return Ok(listed(vec![refusal])),
    };
    if !repairs.is_empty() {
        replace(path, &rewritten(&text, &answer, &repairs)?)?;
    }
    let told =
        |it: &Repair| format!("{}\n  was: {}\n  now: {}", it.field, it.original, it.repaired);
    let told = repairs.iter().map(told).join("\n");
    Ok(Findings {
        holds: true,
        json: json!({"holds": true, "repairs": repairs}),
        rows: without_columns(&Repair::to_batch(&repairs), |name| name == "similarity"),
        text: if repairs.is_empty() { "every quote is verbatim".into() } else { told },
    })
}

/// Replaces a file in one step, so that a failure leaves the old text.
fn replace(path: &Path, text: &str) -> Result<()> {
    let path = fs_err::canonicalize(path)?;
    let new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    fs_err::write(&new, text)?;
    fs_err::set_permissions(&new, fs_err::metadata(&path)?.permissions())?;
    new.persist(&path).map(drop).map_err(|error| Error::new(error).at(path.display()))
}

fn listed(errors: Vec<String>) -> Findings {
    let holds = errors.is_empty();
    Findings {
        holds,
        json: json!({"holds": holds, "errors": errors}),
        text: if holds { "holds".into() } else { errors.join("\n") },
        rows: ErrorRow::to_batch(&errors.into_iter().map(|error| ErrorRow { error }).collect_vec()),
    }
}
