//! `svep run`, `svep resume` and `svep merge`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::closing::close;
use super::output::{notice, prompt, report_error};
use super::progress::Bar;
use super::{Exit, Format};
use crate::journal::RunFolder;
use crate::run::{self, Arguments, Caps, Run};
use crate::{Error, Registry, Result};

/// Run a pipeline over items and variants, or continue such a run.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep run my-pipeline.toml --tickets tickets.csv --config variants.toml
  svep run ask --tickets tickets.csv --set prompt='Classify: {{ text }}' \\
      --variant big=openai:gpt-6.2-sol --variant small=openai:llama3:8b@http://127.0.0.1:11434/v1")]
pub struct Args {
    #[command(flatten)]
    pub(super) arguments: Arguments,
    /// The run's folder. If it holds a run, that run continues [default: a dated folder under runs/].
    #[arg(long, value_name = "DIR")]
    pub(super) out: Option<PathBuf>,
    #[command(flatten)]
    pub(super) again: Again,
}

/// What may be paid for a second time.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub(super) struct Again {
    /// Start failed cells over. The summary keeps the first try's failure rate.
    #[arg(long, help_heading = "Spending")]
    pub retry_failed: bool,
    /// Agree to pay for calls that replace paid ones, or to another baseline.
    #[arg(long, short, help_heading = "Spending")]
    yes: bool,
}

impl Args {
    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        execute(&self.arguments, self.out.as_deref(), self.again, format, registry)
    }
}

/// Continue a run with the arguments that it stored.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  svep resume runs/first --max-cost 50")]
pub struct Resume {
    /// The run's folder.
    dir: PathBuf,
    /// A folder of forms for people's answers, in place of the one that the run has.
    #[arg(long, value_name = "DIR")]
    inbox: Option<PathBuf>,
    #[command(flatten)]
    caps: Caps,
    #[command(flatten)]
    again: Again,
}

impl Resume {
    pub(super) fn of(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), inbox: None, caps: Caps::default(), again: Again::default() }
    }

    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        let folder = RunFolder::open(&self.dir)?;
        let stored = Arguments::stored_in(&folder)?;
        let mut paths = enter_working_dir(&folder, [&self.dir].into_iter().chain(&self.inbox))?;
        let (dir, inbox) = (paths.remove(0), paths.pop().or(stored.inbox));
        execute(
            &Arguments { caps: self.caps.or(stored.caps), inbox, ..stored },
            Some(&dir),
            self.again,
            format,
            registry,
        )
    }
}

/// Merge shards into the tables that one run would have left. Calls nothing.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  svep merge shards/* --out runs/whole")]
pub struct Merge {
    /// The shards' folders.
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The merged run's folder.
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Merge {
    pub fn run(self, format: Format, registry: &Registry) -> Result<Exit> {
        let first = RunFolder::open(&self.shards[0])?;
        let dirs = enter_working_dir(&first, [&self.out].into_iter().chain(&self.shards))?;
        let shards: Vec<_> = dirs[1..].iter().map(|dir| RunFolder::open(dir)).try_collect()?;
        close(run::merge(&shards, &dirs[0], registry)?, format, registry)
    }
}

/// Goes to the folder that a run's stored paths are relative to, if it is still there, and gives
/// `paths` as they must be written from there.
pub(crate) fn enter_working_dir<'a>(
    run: &RunFolder,
    paths: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<Vec<PathBuf>> {
    let stored = &run.manifest.working_dir;
    if !stored.is_dir() || *stored == std::env::current_dir()? {
        return Ok(paths.into_iter().cloned().collect());
    }
    let paths = paths.into_iter().map(std::path::absolute).try_collect()?;
    std::env::set_current_dir(stored)?;
    notice(format_args!(
        "note: the run's inputs are read from {}, where it was started",
        stored.display()
    ));
    Ok(paths)
}

fn execute(
    arguments: &Arguments,
    out: Option<&Path>,
    again: Again,
    format: Format,
    registry: &Registry,
) -> Result<Exit> {
    let run = Run::open_with(arguments, out, again.retry_failed, registry)?;
    run.take_notices().into_iter().for_each(|text| notice(format_args!("note: {text}")));
    if let Some(dir) = run.continues().filter(|_| out.is_none()) {
        notice(format_args!("note: continuing the unfinished run in {}", dir.display()));
    }
    match run.needs_consent() {
        _ if again.yes => run.consent(),
        Some(concern) => ask_consent(&concern).map(|()| run.consent())?,
        None => {}
    }
    let started = run.start()?;
    let dir = started.folder.dir.clone();
    let finished = started.execute(&Bar::new());
    finished.and_then(|finished| close(finished, format, registry)).or_else(|error| {
        report_error(error);
        if RunFolder::open(&dir).is_ok_and(|run| run.manifest.completed) {
            return Ok(Exit::Failed);
        }
        notice(format_args!(
            "What was paid for is in the journal. To go on: svep resume {}",
            dir.display()
        ));
        Ok(Exit::Unfinished)
    })
}

fn ask_consent(concern: &str) -> Result<()> {
    let at_terminal = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
    if at_terminal
        && prompt(&format!("{concern}. Go on? [y/N] "))?
            .is_some_and(|typed| ["y", "yes"].contains(&&*typed.to_lowercase()))
    {
        return Ok(());
    }
    Err(Error::new(concern)
        .hint("add --yes to go on, or give --out a new folder to keep this run as it is"))
}
