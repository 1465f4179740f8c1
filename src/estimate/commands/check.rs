//! `svep check`: the protocol's checks, on files.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::cli::{Exit, Format, output};
use crate::estimate::export::read_document;
use crate::estimate::{
    Agreement, Axis, Comparison, Contract, Decision, Plainness, Protocol, Quotable, Scale, Written,
    deviation, impact_defects, repairs, spec_defects,
};
use crate::table::{Row, read, row};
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
    struct RepairRow {
        field: String,
        original: String,
        repaired: String,
    }
}

row! {
    struct DifferenceRow {
        verdict: String,
        winner: Option<u32>,
        field: Option<String>,
        run_1: Option<String>,
        run_2: Option<String>,
        hard: Option<bool>,
    }
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let scale = &self.scale.as_deref().map_or_else(|| Ok(Scale::shipped()), Scale::read)?;
        let holds = match &self.check {
            Check::Precheck { dir } => print_errors(precheck(dir)?, format),
            Check::Contract { answer, spec, impact, expect_id } => {
                let (spec, impact) = (read_document(spec)?, read_document(impact)?);
                let sources = &Quotable::new(&spec, &impact);
                let contract = Contract { id: expect_id.as_deref(), sources, scale };
                let answer = read_answer(answer)?;
                print_errors(contract.breaches(Axis::of(&answer), &answer), format)
            }
            Check::Repair { answer, spec, impact } => {
                let impact = impact.as_deref().map(read_document).transpose()?.unwrap_or_default();
                repair(answer, &Quotable::new(&read_document(spec)?, &impact), format)
            }
            Check::CompareClasses(pair) => {
                self.print_comparison(&pair.compare(Axis::Class, scale)?, format)
            }
            Check::CompareScores(pair) => {
                self.print_comparison(&pair.compare(Axis::Score, scale)?, format)
            }
        };
        Ok(if holds? { Exit::Success } else { Exit::Failed })
    }

    fn print_comparison(&self, comparison: &Comparison, format: Format) -> Result<bool> {
        let Comparison { verdict, winner, differences } = comparison;
        let word = match self.lang {
            Language::En => verdict.as_ref(),
            Language::Sv => verdict.in_swedish(),
        };
        let whole = json!({"verdict": word, "winner": winner, "differences": differences});
        match format {
            Format::Json => output::print_json(&whole)?,
            Format::Csv | Format::Markdown => {
                let listed =
                    differences.iter().map(Some).chain(differences.is_empty().then_some(None));
                let rows = listed.map(|difference| DifferenceRow {
                    verdict: word.to_owned(),
                    winner: *winner,
                    field: difference.map(|d| d.field.clone()),
                    run_1: difference.and_then(|d| d.run_1.clone()),
                    run_2: difference.and_then(|d| d.run_2.clone()),
                    hard: difference.map(|d| d.hard),
                });
                format.print(&DifferenceRow::to_batch(&rows.collect::<Vec<_>>()))?;
            }
            Format::Table => {
                output::print(word)?;
                for difference in differences {
                    output::print(&format!("  {difference}"))?;
                }
                if let Some(run) = winner {
                    output::print(&format!("run {run} stands"))?;
                }
            }
        }
        Ok(*verdict != Agreement::Different)
    }
}

impl Pair {
    fn compare(&self, axis: Axis, scale: &Scale) -> Result<Comparison> {
        let decision = |path: &Path| {
            Decision::read(axis, &read_answer(path)?).map_err(|e| e.at(path.display()))
        };
        Ok(decision(&self.a)?.compare(&decision(&self.b)?, scale))
    }
}

fn read_answer(path: &Path) -> Result<serde_json::Value> {
    Ok(parse_answer(&read::text(path)?, path)?.value)
}

fn parse_answer<'a>(text: &'a str, path: &Path) -> Result<Written<'a>> {
    let written = Written::parse(text).map_err(|error| error.at(path.display()))?;
    if !written.value.is_object() {
        return Err(Error::new("the answer is no JSON object").at(path.display()));
    }
    if let Some(deviation) = deviation(text) {
        output::notice(format_args!(
            "{}: the agent reports a deviation: {deviation}",
            path.display()
        ));
    }
    Ok(written)
}

fn precheck(dir: &Path) -> Result<Vec<String>> {
    let (spec, impact) =
        (read_document(&dir.join("spec.md"))?, read_document(&dir.join("impact.md"))?);
    let request = dir.join("request.md");
    let request = if request.exists() { read_document(&request)? } else { String::new() };
    let protocol = Protocol::Current;
    Ok([spec_defects(&spec, &request, protocol), impact_defects(&impact, &spec, protocol)].concat())
}

fn repair(path: &Path, sources: &Quotable, format: Format) -> Result<bool> {
    // The file is written back, so it is read as it is: decoding would change bytes outside the quotes.
    let text = fs_err::read_to_string(path)?;
    let written = parse_answer(&text, path)?;
    let repairs = match repairs(&written.value, sources, Plainness::default()) {
        Ok(repairs) => repairs,
        Err(refusal) => return print_errors(vec![refusal], format),
    };
    if !repairs.is_empty() {
        replace(path, &written.repaired(&repairs)?)?;
    }
    let rows = repairs.iter().cloned().map(|r| RepairRow {
        field: r.field,
        original: r.original,
        repaired: r.repaired,
    });
    match format {
        Format::Json => output::print_json(&json!({"holds": true, "repairs": repairs}))?,
        Format::Csv | Format::Markdown => {
            format.print(&RepairRow::to_batch(&rows.collect::<Vec<_>>()))?
        }
        Format::Table if repairs.is_empty() => output::print("every quote is verbatim")?,
        Format::Table => {
            for RepairRow { field, original, repaired } in rows {
                output::print(&format!("{field}\n  was: {original}\n  now: {repaired}"))?;
            }
        }
    }
    Ok(true)
}

/// Replaces a file in one step, so that a failure leaves the old text.
fn replace(path: &Path, text: &str) -> Result<()> {
    let path = fs_err::canonicalize(path)?;
    let new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    fs_err::write(&new, text)?;
    fs_err::set_permissions(&new, fs_err::metadata(&path)?.permissions())?;
    new.persist(&path).map(drop).map_err(|error| Error::new(error).at(path.display()))
}

fn print_errors(errors: Vec<String>, format: Format) -> Result<bool> {
    let holds = errors.is_empty();
    match format {
        Format::Json => output::print_json(&json!({"holds": holds, "errors": errors}))?,
        Format::Csv | Format::Markdown => {
            let rows: Vec<_> = errors.into_iter().map(|error| ErrorRow { error }).collect();
            format.print(&ErrorRow::to_batch(&rows))?;
        }
        Format::Table if holds => output::print("holds")?,
        Format::Table => output::print(&errors.join("\n"))?,
    }
    Ok(holds)
}
