//! Which folder a run uses when `--out` names none.

use std::path::{Path, PathBuf};

use chrono::{TimeDelta, Utc};

use super::Arguments;
use crate::journal::{Index, RunFolder};
use crate::{Result, Status};

const RUNS: &str = "runs";
/// For how long after its last call a run counts as still under way.
const FRESH_FOR: TimeDelta = TimeDelta::hours(6);

/// The folder that a run's arguments mean.
pub(super) struct Found {
    /// `None` for a new run that gets a dated folder.
    pub dir: Option<PathBuf>,
    /// The run that is in it.
    pub run: Option<RunFolder>,
    /// Names the unfinished run that is passed over, if one is.
    pub notice: Option<String>,
}

impl Found {
    pub fn locate(arguments: &Arguments, out: Option<&Path>) -> Result<Self> {
        if let Some(dir) = out {
            return Ok(Self {
                dir: Some(dir.to_owned()),
                run: RunFolder::find(dir)?,
                notice: None,
            });
        }
        let new = |notice| Self { dir: None, run: None, notice };
        let Some(run) = unfinished_run(arguments) else { return Ok(new(None)) };
        let Some(reason) = reason_to_start_afresh(&run, arguments)? else {
            return Ok(Self { dir: Some(run.dir.clone()), run: Some(run), notice: None });
        };
        let dir = run.dir.display();
        Ok(new(Some(format!(
            "a new run starts, and the unfinished one in {dir} is left as it is: {reason}\n  \
             hint: `svep resume {dir}` continues that one"
        ))))
    }
}

/// The latest run with these arguments, if it is unfinished.
fn unfinished_run(arguments: &Arguments) -> Option<RunFolder> {
    let runs =
        std::fs::read_dir(RUNS).ok()?.filter_map(|entry| RunFolder::open(&entry.ok()?.path()).ok());
    let same = runs
        .filter(|run| Arguments::stored_in(run).is_ok_and(|stored| stored.same_sweep(arguments)));
    same.max_by_key(|run| run.manifest.started_at).filter(|run| !run.manifest.completed)
}

/// A job that runs every night must not be given yesterday's answers.
fn reason_to_start_afresh(run: &RunFolder, arguments: &Arguments) -> Result<Option<&'static str>> {
    if arguments.is_guarded() {
        return Ok(Some("--fail-if and --against judge new answers"));
    }
    // The calls of a batch are under way until it is collected, which can take a day.
    let has_open_batch =
        Arguments::stored_in(run)?.batch && run.manifest.cells.contains_key(&Status::Waiting);
    let is_stale = !has_open_batch && Utc::now() - run.last_call()? > FRESH_FOR;
    Ok(is_stale.then_some("its last call was over six hours ago"))
}

/// Says so if the user has named a folder whose conditions would be judged on an earlier day's answers.
pub(super) fn old_answers(arguments: &Arguments, journal: &Index) -> Option<String> {
    let last = journal.last_reply().filter(|last| Utc::now() - *last > FRESH_FOR)?;
    arguments.is_guarded().then(|| {
        format!(
            "the conditions are judged on this folder's stored answers, of which the last is from {}\n  \
             hint: leave out --out to get new ones",
            last.format("%F %R UTC")
        )
    })
}

/// Creates a dated folder that no other run has.
pub(super) fn create_dated(pipeline: &str) -> Result<PathBuf> {
    fs_err::create_dir_all(RUNS)?;
    let name = format!("{}-{pipeline}", chrono::Local::now().format("%Y-%m-%d-%H%M%S"));
    let mut dir = Path::new(RUNS).join(&name);
    for number in 2.. {
        match fs_err::create_dir(&dir) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                dir.set_file_name(format!("{name}-{number}"))
            }
            created => {
                created?;
                break;
            }
        }
    }
    Ok(dir)
}
