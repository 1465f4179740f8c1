//! A run's arguments as they are typed, and as `run.json` stores them.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::graph::{ReadingOption, Scoring};
use crate::model::Limits;
use crate::table::read;
use crate::{Error, Result, Tokens, Usd};

/// What to run.
#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(default)]
pub struct Arguments {
    /// A pipeline file, or the name of a shipped one, such as `ask`. `svep describe` lists them.
    pub pipeline: String,
    /// Whether the run was begun in format 1, so that parameters keep the defaults that they had then.
    #[arg(skip)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub began_in_format_1: bool,

    /// The items: CSV, TSV, xlsx, JSON, JSON Lines, parquet, or a folder of Markdown.
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    pub tickets: Option<PathBuf>,
    /// A knowledge bundle. Can be repeated.
    #[arg(long, value_name = "DIR", help_heading = "Inputs")]
    pub bundle: Vec<PathBuf>,
    /// A mandate. Several make a portfolio.
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    pub mandate: Vec<PathBuf>,
    /// A price schedule.
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    pub costs: Option<PathBuf>,
    /// Source code that agents may read.
    #[arg(long, value_name = "DIR", help_heading = "Inputs")]
    pub repo: Option<PathBuf>,
    /// The store of experts' verdicts.
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    pub verdicts: Option<PathBuf>,
    /// A folder that gets a form for each question to a person, and gives the answers that are filled in.
    #[arg(long, value_name = "DIR", help_heading = "Inputs")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inbox: Option<PathBuf>,
    /// Any input of the pipeline, or a parameter whose value is a file.
    #[arg(long, value_name = "NAME=PATH", help_heading = "Inputs")]
    pub input: Vec<String>,
    /// The column that plays a role, such as text=Body.
    #[arg(long, value_name = "ROLE=HEADER", help_heading = "Inputs")]
    pub column: Vec<String>,

    /// A model to try. The first is the baseline.
    #[arg(long, value_name = "NAME=PROVIDER:MODEL[@URL]", help_heading = "Variants")]
    pub variant: Vec<String>,
    /// A TOML file of variants, endpoints, prices and settings.
    #[arg(long, value_name = "FILE", help_heading = "Variants")]
    pub config: Option<PathBuf>,
    /// A JSON file of MCP servers, whose tools the models may call.
    #[arg(long, value_name = "FILE", help_heading = "Variants")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mcp_config: Option<PathBuf>,
    /// A parameter or a model setting, for all variants or for one. @FILE reads the value from a file.
    #[arg(long, value_name = "[VARIANT.]PARAM=VALUE", help_heading = "Variants")]
    pub set: Vec<String>,
    /// A value to try. Each variant runs with each value of a parameter, and with each mix of several.
    #[arg(long, value_name = "PARAM=VALUE", help_heading = "Variants")]
    pub vary: Vec<String>,
    /// How many times each item goes through each variant [default: 1].
    #[arg(long, value_name = "N", help_heading = "Variants")]
    pub repeats: Option<NonZeroU32>,

    /// Only the items for which this holds, such as 'split_mark == "test"'.
    #[arg(long, value_name = "CONDITION", help_heading = "Items")]
    pub r#where: Option<String>,
    /// Only this many items: a fair sample, which a higher limit extends.
    #[arg(long, value_name = "N", help_heading = "Items")]
    pub limit: Option<NonZeroUsize>,
    /// Only share I of N, counted from 0.
    #[arg(long, value_name = "I/N", help_heading = "Items")]
    pub shard: Option<Shard>,
    /// Seeds the order of the items, the simulations and the intervals.
    #[arg(long, value_name = "N", default_value_t, help_heading = "Items")]
    pub seed: u64,

    /// The right answers: a column of the items, or a file of id and label. No prompt sees them.
    #[arg(long, value_name = "COLUMN", help_heading = "Analysis")]
    pub truth: Option<String>,
    /// A metric of your own, such as 'short=answer | length < 400'. Can be repeated.
    #[arg(long, value_name = "NAME=EXPR", help_heading = "Analysis")]
    pub check: Vec<String>,
    /// A question that a model answers of each output, such as 'polite=Is the reply polite?'.
    #[arg(long, value_name = "NAME=QUESTION", requires = "judge_model", help_heading = "Judges")]
    pub judge: Vec<String>,
    /// A question by which a model holds each output against the baseline's, in both orders.
    #[arg(long, value_name = "NAME=QUESTION", requires = "judge_model", help_heading = "Judges")]
    pub prefer: Vec<String>,
    /// That model. Its settings are its own: --set judge.KEY=VALUE.
    #[arg(long, value_name = "PROVIDER:MODEL[@URL]", help_heading = "Judges")]
    pub judge_model: Option<String>,
    /// People's grades of a sample that `svep sample` drew, to correct a judge or a check by.
    #[arg(long, value_name = "FILE", help_heading = "Judges")]
    pub labels: Option<PathBuf>,
    /// Also give the metrics for each value of this column of the items. Can be repeated.
    #[arg(long, value_name = "COLUMN", help_heading = "Analysis")]
    pub by: Vec<String>,
    /// The variant that the others are compared with [default: the first].
    #[arg(long, value_name = "NAME", help_heading = "Analysis")]
    pub baseline: Option<String>,
    /// The metric that decides whether a variant can stand in for the baseline.
    #[arg(long, value_name = "METRIC", requires = "margin", help_heading = "Analysis")]
    pub primary: Option<String>,
    /// How far from the baseline the primary metric may be.
    #[arg(long, value_name = "X", requires = "primary", value_parser = positive, help_heading = "Analysis")]
    pub margin: Option<f64>,
    /// End each variant once its verdict is known, and skip the rest of its items.
    #[arg(long, requires = "primary", conflicts_with_all = ["batch", "shard"], help_heading = "Analysis")]
    pub stop_early: bool,
    /// Exit 1 if this holds for any variant, such as 'tokens_per_item.spec > 1.1 * previous'.
    #[arg(long, value_name = "EXPR", help_heading = "Analysis")]
    pub fail_if: Vec<String>,
    /// The run that `previous` means in --fail-if.
    #[arg(long, value_name = "DIR", requires = "fail_if", help_heading = "Analysis")]
    pub against: Option<PathBuf>,
    /// Write the results of --fail-if to this file, as JUnit XML.
    #[arg(long, value_name = "FILE", requires = "fail_if", help_heading = "Analysis")]
    pub junit: Option<PathBuf>,

    /// Use the provider's batch API: half the price, and the run waits for it.
    #[arg(long, help_heading = "Spending")]
    pub batch: bool,
    /// Take the replies to identical requests from this earlier run, at no new cost. Can be repeated.
    #[arg(long, value_name = "DIR", help_heading = "Spending")]
    pub reuse: Vec<PathBuf>,
    /// The caps and the concurrency.
    #[command(flatten)]
    #[serde(flatten)]
    pub caps: Caps,
}

/// The arguments that can change when a run is continued, since no result depends on them.
#[derive(Debug, Clone, Copy, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(default)]
pub struct Caps {
    /// The most calls in flight per endpoint [default: found by trial].
    #[arg(long, value_name = "N", help_heading = "Spending")]
    pub concurrency: Option<NonZeroUsize>,
    /// The most that the run may cost, over all its continuations [default: 20].
    #[arg(long, value_name = "USD", value_parser = positive, help_heading = "Spending")]
    pub max_cost: Option<f64>,
    /// The most tokens that the run may use, over all its continuations.
    #[arg(long, value_name = "N", help_heading = "Spending")]
    pub max_tokens: Option<NonZeroU64>,
}

impl Caps {
    /// These caps, and `stored` where none is given.
    #[must_use]
    pub fn or(self, stored: Self) -> Self {
        Self {
            concurrency: self.concurrency.or(stored.concurrency),
            max_cost: self.max_cost.or(stored.max_cost),
            max_tokens: self.max_tokens.or(stored.max_tokens),
        }
    }
}

impl Arguments {
    /// The arguments of a run on disk.
    pub fn stored_in(folder: &crate::journal::RunFolder) -> Result<Self> {
        let mut stored = Self::deserialize(&folder.manifest.arguments)
            .map_err(|error| Error::new(error).at(folder.dir.join("run.json").display()))?;
        stored.began_in_format_1 |= folder.manifest.format_version == 1;
        Ok(stored)
    }

    /// Whether the two ask for the same cells in the same way, whatever their caps and their analysis.
    pub(super) fn same_sweep(&self, other: &Self) -> bool {
        let sweep = |arguments: &Self| Self {
            caps: Caps::default(),
            began_in_format_1: false,
            inbox: None,
            batch: false,
            check: Vec::new(),
            by: Vec::new(),
            judge: Vec::new(),
            prefer: Vec::new(),
            judge_model: None,
            labels: None,
            stop_early: false,
            baseline: None,
            junit: None,
            primary: None,
            margin: None,
            fail_if: Vec::new(),
            against: None,
            ..arguments.clone()
        };
        sweep(self) == sweep(other)
    }

    /// Whether the run is judged against conditions or an earlier run.
    pub(super) fn is_guarded(&self) -> bool {
        !self.fail_if.is_empty() || self.against.is_some()
    }

    /// These arguments, with the caps of the run that they continue wherever no flag changes those.
    pub(super) fn continuing(&self, run: Option<&crate::journal::RunFolder>) -> Result<Self> {
        let Self { caps: stored, began_in_format_1, .. } =
            run.map(Self::stored_in).transpose()?.unwrap_or_default();
        Ok(Self {
            caps: self.caps.or(Caps { concurrency: None, ..stored }),
            began_in_format_1,
            ..self.clone()
        })
    }

    /// The inputs that have a flag of their own name, and what each flag was given.
    pub(super) fn input_flags(&self) -> [(&'static str, &[PathBuf]); 6] {
        [
            ("tickets", self.tickets.as_slice()),
            ("bundle", &self.bundle),
            ("mandate", &self.mandate),
            ("costs", self.costs.as_slice()),
            ("repo", self.repo.as_slice()),
            ("verdicts", self.verdicts.as_slice()),
        ]
    }

    /// Every path that a flag gives: the flag, the name of the input, and the path.
    pub(super) fn paths(&self) -> Result<Vec<(String, &str, PathBuf)>> {
        let flags = self.input_flags().into_iter().flat_map(|(name, paths)| {
            paths.iter().map(move |path| Ok((format!("--{name}"), name, path.clone())))
        });
        let named = self.input.iter().map(|input| {
            let (name, path) = assignment(input, "--input", "NAME=PATH")?;
            Ok((format!("--input {name}"), name, path.into()))
        });
        flags.chain(named).collect()
    }

    /// What is asked of the results.
    pub(super) fn scoring(&self, reading: Vec<ReadingOption>) -> Result<Scoring> {
        let named = |flag, form, texts: &[String]| -> Result<Vec<_>> {
            texts.iter().map(|text| metric(text, flag, form)).collect()
        };
        let questions = |flag, texts| -> Result<Vec<_>> {
            let read = |(name, question): (String, String)| match question.strip_prefix('@') {
                Some(path) => {
                    Ok((name, read::text(path.as_ref()).map_err(|error| error.at(flag))?))
                }
                None => Ok((name, question)),
            };
            named(flag, "NAME=QUESTION", texts)?.into_iter().map(read).collect()
        };
        Ok(Scoring {
            truth: self.truth.clone(),
            reading,
            checks: named("--check", "NAME=EXPRESSION", &self.check)?,
            judged: questions("--judge", &self.judge)?,
            preferred: questions("--prefer", &self.prefer)?,
            labels: self.labels.clone(),
            stop_early: self.stop_early,
            by: self.by.clone(),
            baseline: self.baseline.clone(),
            primary: self.primary.clone(),
            margin: self.margin,
            functions: Default::default(),
            all_items: Default::default(),
        })
    }

    pub(super) fn limits(&self) -> Limits {
        Limits {
            concurrency: self.caps.concurrency.map(Into::into),
            max_cost: self.caps.max_cost.map(Usd),
            max_tokens: self.caps.max_tokens.map(|tokens| Tokens(tokens.into())),
            batch: self.batch,
            shards: self.shard.map_or(1, |shard| shard.count),
        }
    }
}

/// Splits `NAME=VALUE`.
pub(super) fn assignment<'a>(text: &'a str, flag: &str, form: &str) -> Result<(&'a str, &'a str)> {
    let (name, value) = text
        .split_once('=')
        .ok_or_else(|| Error::new(format!("`{text}` is not of the form {form}")).at(flag))?;
    Ok((name.trim(), value))
}

/// Splits a metric's name from what makes it.
fn metric(text: &str, flag: &str, form: &str) -> Result<(String, String)> {
    let (name, what) = assignment(text, flag, form)?;
    let is_name = name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if !is_name || what.starts_with('=') || what.trim().is_empty() {
        let error = Error::new(format!("`{text}` is not of the form {form}")).at(flag);
        return Err(error.hint("a name has letters, digits, `_` and `-`"));
    }
    Ok((name.to_owned(), what.to_owned()))
}

fn positive(text: &str) -> Result<f64, &'static str> {
    text.trim_start_matches('$')
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number > 0.0)
        .ok_or("expected a number above 0")
}

/// One of several stable shares of the items.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// Which share, from 0.
    pub index: u32,
    /// How many there are.
    pub count: u32,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard
            .filter(|shard| shard.index < shard.count)
            .ok_or("expected I/N with I from 0 to N-1, such as 0/4")
    }
}
