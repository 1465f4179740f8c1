//! `svep board` on the tickets of one run.

use std::collections::HashMap;
use std::path::Path;

use chrono::TimeDelta;
use indexmap::IndexMap;
use itertools::Itertools;

use super::Names;
use super::client::{Client, Fault};
use super::outbox::{Change, Outbox, Write};
use super::rules::{Due, Offer, REJECT, SOURCE, Standing};
use super::task::Task;
use crate::graph::{ITEMS, QuestionRow};
use crate::journal::{Answer, Journal, Lock, RunFolder};
use crate::table::{row, words};
use crate::{CellKey, Error, Hash, ItemId, Result};

const PRICES: &str = "prices";
const APPROVAL: &str = "approval";

/// What can be done for each ticket.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// Record the board's approvals and rejections in the run.
    Pull,
    /// Post the current spec, and ask for its approval.
    PostSpecs,
    /// Post the reasons for rejections that were made outside the board.
    PostRejections,
    /// Post the price's explanation, write the score, and move the task on.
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

row! {
    /// What is read of `items`.
    struct Item {
        /// The task's gid.
        item_id: ItemId,
        /// Its name.
        title: String,
        /// Its description.
        text: String,
    }
}

row! {
    /// What is read of `prices`. No other text of a run can reach the board.
    struct Price {
        /// The task's gid.
        item_id: ItemId,
        /// The spec as the customer sees it.
        spec: Option<String>,
        /// The question that approves it.
        approval_question: Option<Hash>,
        /// The score.
        score: Option<f64>,
        /// The explanation for the customer; null unless the ticket is priced.
        customer_text: Option<String>,
    }
}

/// A `price` run, and the board that its tickets are on.
pub struct Board {
    client: Client,
    journal: Journal,
    offers: IndexMap<ItemId, Offer>,
    cells: HashMap<Hash, CellKey>,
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
        let mut questions: Vec<QuestionRow> = run.table("questions")?.rows()?;
        questions.retain(|question| question.kind == APPROVAL);
        let mut offers = offers(&run, &journal, &questions)?;
        let unknown = only.iter().filter(|id| !offers.contains_key(&ItemId::from(id.as_str())));
        Error::all(unknown.map(|id| Error::unknown("ticket", id, offers.keys())))?;
        offers.retain(|id, _| only.is_empty() || only.iter().any(|wanted| **wanted == **id));
        let cells = questions.iter().map(|row| (row.question_id, row.cell())).collect();
        Ok(Self { client: Client::from_environment()?, journal, offers, cells, lock })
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
        (id, offer): (&ItemId, &Offer),
        board_status: &mut Option<String>,
    ) -> Result<(Effect, String), Fault> {
        let task = &Task::read(&self.client, id)?;
        let stories = &task.stories(&self.client)?;
        let standing =
            Standing { offer, task, stories, names, is_done: &|key| outbox.is_done(key) };
        *board_status = Some(standing.status().map_err(Fault::Task)?.chosen().to_owned());
        standing.check().map_err(Fault::Task)?;
        let writes = match action {
            Action::Pull => {
                let news = standing.news().map_err(Fault::Task)?;
                return settle(news, |(question, answer)| self.record(question, answer));
            }
            Action::PostSpecs => standing.spec_writes(),
            Action::PostRejections => Ok(standing.rejection_writes()),
            Action::PostScores => standing.score_writes(),
        };
        settle(writes.map_err(Fault::Task)?, |writes| self.send(outbox, task, &writes))
    }

    fn record(&self, question: Hash, answer: Answer) -> Result<(Effect, String), Fault> {
        let detail = format!("{} by {}", answer.decision, answer.by);
        if self.lock.is_none() {
            return Ok((Effect::Due, detail));
        }
        let unasked = || Fault::Task(Error::new("the run has not asked for this spec's approval"));
        let cell = self.cells.get(&question).ok_or_else(unasked)?;
        self.journal.answer(cell, question, answer).map_err(Fault::Board)?;
        Ok((Effect::Done, detail))
    }

    fn send(
        &self,
        outbox: &Outbox,
        task: &Task,
        writes: &[Write],
    ) -> Result<(Effect, String), Fault> {
        let is_dry = self.lock.is_none();
        let describe = |write: &Write| match &write.change {
            Change::Comment(text) if is_dry => format!("comment:\n{text}"),
            Change::Comment(_) => "comment".to_owned(),
            Change::Fields(values) => task.describe(values),
        };
        let detail = writes.iter().map(describe).join(if is_dry { "\n" } else { ", " });
        if is_dry {
            return Ok((Effect::Due, detail));
        }
        writes.iter().try_for_each(|write| outbox.send(&self.client, &task.gid, write))?;
        Ok((Effect::Done, detail))
    }
}

fn settle<T>(
    due: Due<T>,
    act: impl FnOnce(T) -> Result<(Effect, String), Fault>,
) -> Result<(Effect, String), Fault> {
    match due {
        Due::Now(work) => act(work),
        Due::Nothing(why) => Ok((Effect::Unchanged, why)),
        Due::Held(why) => Ok((Effect::Held, why)),
    }
}

/// Answers come from the journal, which may be ahead of the tables.
fn offers(
    run: &RunFolder,
    journal: &Journal,
    approvals: &[QuestionRow],
) -> Result<IndexMap<ItemId, Offer>> {
    let items: Vec<Item> = run.table(ITEMS)?.rows()?;
    let mut items: HashMap<_, _> =
        items.into_iter().map(|item| (item.item_id.clone(), item)).collect();
    let mut offers = IndexMap::new();
    for price in run.table(PRICES)?.rows::<Price>()? {
        let Some(Item { title, text, .. }) = items.remove(&price.item_id) else {
            crate::bail!(
                "`{PRICES}` must have one row for each ticket, and `{}` has more",
                price.item_id
            );
        };
        let offer = Offer {
            title,
            text,
            answer: price.approval_question.and_then(|id| journal.index().answer(id)).cloned(),
            spec: price.approval_question.zip(price.spec),
            rejections: Vec::new(),
            price: price.score.zip(price.customer_text),
        };
        offers.insert(price.item_id, offer);
    }
    for question in approvals {
        if let Some(answer) = journal.index().answer(question.question_id)
            && answer.decision == REJECT
            && answer.source != SOURCE
            && let Some(offer) = offers.get_mut(&question.item_id)
        {
            offer.rejections.push((question.question_id, answer.text.clone()));
        }
    }
    offers.sort_keys();
    Ok(offers)
}
