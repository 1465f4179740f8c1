//! `svep board` on the tickets of one run.

use std::path::Path;

use chrono::TimeDelta;
use indexmap::IndexMap;
use itertools::Itertools;

use super::Names;
use super::client::{Client, Fault};
use super::offers::{Offered, tickets};
use super::outbox::{Change, Outbox, Write};
use super::rules::{Due, OnBoard};
use super::task::Task;
use crate::journal::{Journal, Lock, RunFolder};
use crate::table::{row, words};
use crate::{Error, ItemId, Result};

const PRICES: &str = "prices";

/// What can be done for each ticket.
#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Action {
    /// Post each spec as a comment, and set the status that asks for its approval.
    PostSpecs,
    /// Record the board's approvals and rejections in the run. Writes nothing to the board.
    Pull,
    /// Post the reason for each rejection that was made outside the board.
    PostRejections,
    /// Post each price's explanation, write its score, and move the task to review.
    PostScores,
}

words! {
    /// What came of an action for one ticket.
    pub enum Effect {
        /// There was nothing to do.
        Unchanged,
        /// A dry run found something to do.
        Due,
        /// It was done.
        Done,
        /// The task could not be read or written.
        Failed,
        /// The board stands in the way.
        Held,
    }
}

row! {
    /// What `svep board` says of one ticket.
    pub struct Report {
        /// The task's gid.
        pub item_id: ItemId,
        /// The task's status when the command came to it.
        pub board_status: Option<String>,
        /// What came of it.
        pub outcome: Effect,
        /// What was done, or why not.
        pub detail: String,
    }
}

/// A `price` run, and the board that its tickets are on.
pub struct Board {
    client: Client,
    journal: Journal,
    offers: IndexMap<ItemId, Offered>,
    /// A dry run has none, and changes neither the run nor the board.
    lock: Option<Lock>,
}

impl Board {
    /// Opens the run in `dir`, for the tickets in `only`, or for all if it is empty.
    pub fn open(dir: &Path, only: &[String], dry_run: bool) -> Result<Self> {
        // Locking creates the folder, so a mistyped one is refused first.
        RunFolder::open(dir)?;
        let lock = (!dry_run).then(|| Lock::take(dir)).transpose()?;
        let run = RunFolder::open(dir)?;
        if !run.has(PRICES) && run.manifest.published_at.is_some() {
            let error = format!("a run of `{}` has no prices for a board", run.manifest.pipeline);
            return Err(Error::new(error).hint("`svep board` works on a run of `price`"));
        }
        let journal = run.journal()?;
        run.table(PRICES)?;
        let mut offers = tickets(&run, journal.index())?;
        let unknown = only.iter().filter(|id| !offers.contains_key(&ItemId::from(id.as_str())));
        Error::all(unknown.map(|id| Error::unknown("ticket", id, offers.keys())))?;
        offers.retain(|id, _| only.is_empty() || only.iter().any(|wanted| **wanted == **id));
        Ok(Self { client: Client::from_environment()?, journal, offers, lock })
    }

    /// Does `action` for each ticket. A write that got no answer is not sent again until
    /// `settling` has passed.
    pub fn apply(&self, action: Action, names: &Names, settling: TimeDelta) -> Result<Vec<Report>> {
        let outbox = Outbox::new(&self.journal, settling)?;
        let mut reports = Vec::new();
        let mut broken: Option<Error> = None;
        for (id, offer) in &self.offers {
            let mut board_status = None;
            let result = match &broken {
                Some(error) => Err(Fault::Task(error.clone())),
                None => self.ticket(action, names, &outbox, (id, offer), &mut board_status),
            };
            let (outcome, detail) = match result {
                Ok(said) => said,
                Err(Fault::Board(error)) if reports.is_empty() && board_status.is_none() => {
                    return Err(error);
                }
                Err(Fault::Board(error)) => (Effect::Failed, broken.insert(error).to_string()),
                Err(fault) => (Effect::Failed, Error::from(fault).to_string()),
            };
            reports.push(Report { item_id: id.clone(), board_status, outcome, detail });
        }
        Ok(reports)
    }

    fn ticket(
        &self,
        action: Action,
        names: &Names,
        outbox: &Outbox,
        (id, ticket): (&ItemId, &Offered),
        board_status: &mut Option<String>,
    ) -> Result<(Effect, String), Fault> {
        let task = &Task::read(&self.client, id)?;
        let (offer, stories) = (&ticket.offer, &task.stories(&self.client)?);
        let on_board = OnBoard { offer, task, stories, names, outbox };
        *board_status = Some(on_board.status().map_err(Fault::Task)?.chosen().to_owned());
        let due = on_board.check().and_then(|()| match action {
            Action::PostSpecs => on_board.spec_writes(),
            Action::Pull => on_board.news(),
            Action::PostRejections => Ok(on_board.rejection_writes()),
            Action::PostScores => on_board.score_writes(),
        });
        let is_dry = self.lock.is_none();
        let effect = if is_dry { Effect::Due } else { Effect::Done };
        let describe = |write: &Write| match &write.change {
            Change::Comment(text) if is_dry => format!("comment:\n{text}"),
            Change::Comment(_) => "comment".to_owned(),
            Change::Fields(values) => task.describe(values),
        };
        Ok(match due.map_err(Fault::Task)? {
            Due::Nothing(why) => (Effect::Unchanged, why),
            Due::Held(why) => (Effect::Held, why),
            Due::Answer(answer) => {
                if !is_dry {
                    ticket.record(&self.journal, &answer).map_err(Fault::Board)?;
                }
                (effect, format!("{} by {}", answer.decision, answer.by))
            }
            Due::Writes(writes) => {
                if !is_dry {
                    writes.iter().try_for_each(|it| outbox.send(&self.client, &task.gid, it))?;
                }
                (effect, writes.iter().map(describe).join(if is_dry { "\n" } else { ", " }))
            }
        })
    }
}
