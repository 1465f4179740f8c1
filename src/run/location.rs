//! Which folder a run uses when `--out` names none.

use std::path::{Path, PathBuf};

use super::Arguments;
use crate::Result;
use crate::journal::RunFolder;

const RUNS: &str = "runs";

/// The latest unfinished run with these arguments. A finished one is never continued unasked, since a
/// job that runs every night must not be given yesterday's answers.
pub(super) fn unfinished_run(arguments: &Arguments) -> Option<PathBuf> {
    let runs =
        std::fs::read_dir(RUNS).ok()?.filter_map(|entry| RunFolder::open(&entry.ok()?.path()).ok());
    let same = runs
        .filter(|run| Arguments::stored_in(run).is_ok_and(|stored| stored.same_sweep(arguments)));
    same.max_by_key(|run| run.manifest.started_at)
        .filter(|run| !run.manifest.completed)
        .map(|run| run.dir)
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
