//! `svep board`.

use std::path::PathBuf;

use chrono::TimeDelta;

use crate::Result;
use crate::cli::{Exit, Format, output};
use crate::estimate::board::{Action, Board, Effect, Names, Report};
use crate::table::Row;

/// Post a `price` run's specs and scores to Asana, and read its approvals.
///
/// The token is read from ASANA_ACCESS_TOKEN. Each write is made once, however often a command is run.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep board post-specs runs/offer --dry-run
  svep board pull runs/offer")]
pub struct Args {
    /// What to do for each ticket.
    action: Action,
    /// The folder of a `price` run.
    dir: PathBuf,
    /// Only this ticket. Can be repeated.
    #[arg(long, value_name = "GID")]
    item: Vec<String>,
    /// Show what would be done, and change neither the board nor the run.
    #[arg(long)]
    dry_run: bool,
    /// How long a write that got no answer may take to show on the board before it is sent again.
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    settle: u32,
    #[command(flatten)]
    names: Names,
}

impl Args {
    pub fn run(self, format: Format) -> Result<Exit> {
        let Self { action, dir, .. } = &self;
        let board = Board::open(dir, &self.item, self.dry_run)?;
        let reports = board.apply(*action, &self.names, TimeDelta::seconds(self.settle.into()))?;
        format.print(&Report::to_batch(&reports))?;
        let any = |outcome| reports.iter().any(|report| report.outcome == outcome);
        if *action == Action::Pull && any(Effect::Done) {
            output::notice(format_args!("next: svep resume {}", dir.display()));
        }
        Ok(match (any(Effect::Held), any(Effect::Failed)) {
            (true, _) => Exit::Unfinished,
            (false, true) => Exit::Failed,
            (false, false) => Exit::Success,
        })
    }
}
