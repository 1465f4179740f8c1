//! The replies that a run's results rested on when its pipeline first kept anything, as in a run of 0.1.0.
//!
//! Today's prompts and tools need not lead to the same requests, so these are found by their place.
//! Once a node has made its rows of them, those are kept like any others.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::graph::{Cell, CellRow, Context, QuestionRow};
use crate::journal::{Index, Position, RunFolder, StoredCall};
use crate::model::{Reply, Step};
use crate::table::row;
use crate::{CellKey, Hash, Result, Status};

/// The conversations of a run, by their places.
#[derive(Debug, Default)]
pub struct Heritage(HashMap<Place, Conversation>);

/// A place without the name of its node, which may have changed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Place {
    cell: CellKey,
    role: Arc<str>,
    part: Option<Arc<str>>,
    round: u32,
    run: u32,
}

impl Place {
    fn new(cell: CellKey, Step { role, part, round, run, .. }: Step) -> Self {
        Self { cell, role, part, round, run }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Conversation {
    /// For each attempt, the keys of its turns.
    attempts: Vec<Vec<Hash>>,
    /// Whether the run is known to have gone on from the last reply.
    is_accepted: bool,
    generation: u32,
}

row! {
    struct Call {
        call_key: Hash,
        used: bool,
    }
}

impl Heritage {
    /// It is read from the tables of the run as it was found, once, and then from the journal.
    pub fn of(run: &Context) -> Result<Self> {
        let published = run.found.as_ref().filter(|folder| folder.has("calls"));
        let read = || published.map_or(Ok(Vec::new()), |it| conversations(it, run.journal.index()));
        Ok(Self(run.pinned("heritage", read)?.into_iter().collect()))
    }
}

fn conversations(folder: &RunFolder, index: &Index) -> Result<Vec<(Place, Conversation)>> {
    let cells = folder.table("cells")?.rows::<CellRow>()?.into_iter();
    let statuses: HashMap<_, _> = cells
        .map(|it| {
            (CellKey { item_id: it.item_id, variant: it.variant, repeat: it.repeat }, it.status)
        })
        .collect();
    let in_batch = folder.manifest.arguments["batch"] == true;
    let calls = used_calls(folder, index)?;
    let openings = calls.iter().map(|(_, call)| &call.exchange.intent);
    let last_opening = openings
        .filter(|intent| (intent.step.attempt, intent.step.turn) == (1, 1))
        .map(|intent| (&intent.cell, intent.at))
        .into_grouping_map()
        .max();

    let by_place = calls.iter().into_group_map_by(|(_, StoredCall { position, .. })| {
        Place::new(position.cell.clone(), position.step.clone())
    });
    let first_rounds = by_place.keys().map(|it| ((&it.cell, &it.role, &it.part), it.round));
    let first_rounds = first_rounds.into_grouping_map().min();
    let conversation = |(place, calls): (&Place, &Vec<&(Hash, StoredCall)>)| {
        let turn = |call: &StoredCall| (call.position.step.attempt, call.position.step.turn);
        let calls = calls.iter().sorted_by_key(|(_, call)| turn(call)).collect_vec();
        let StoredCall { position: Position { generation, .. }, exchange, .. } = &calls.last()?.1;
        let replied_at = exchange.reply.as_ref()?.at;
        let is_accepted = match statuses.get(&place.cell)? {
            Status::Done | Status::Stopped => true,
            Status::Waiting if !in_batch => true,
            _ => last_opening.get(&exchange.intent.cell).is_some_and(|at| *at > replied_at),
        };
        let attempts = calls.chunk_by(|a, b| turn(&a.1).0 == turn(&b.1).0);
        let attempts = attempts.map(|turns| turns.iter().map(|(key, _)| *key).collect()).collect();
        // An agent that spoke only after a loop was once given the round in which that ended.
        let is_first = first_rounds[&(&place.cell, &place.role, &place.part)] == place.round;
        let place = Place { round: if is_first { 1 } else { place.round }, ..place.clone() };
        Some((place, Conversation { attempts, is_accepted, generation: *generation }))
    };
    Ok(by_place.iter().filter_map(conversation).collect())
}

/// The calls that the tables rest on, under the keys that they are filed by. Where a person has since
/// changed an answer, what followed from the old one is left out.
fn used_calls(folder: &RunFolder, index: &Index) -> Result<Vec<(Hash, StoredCall)>> {
    let calls = folder.table("calls")?.rows::<Call>()?.into_iter();
    let used: HashSet<_> = calls.filter(|call| call.used).map(|call| call.call_key).collect();
    let questions = folder.table("questions")?.rows::<QuestionRow>()?;
    let changed = |question: &QuestionRow| -> Option<(CellKey, DateTime<Utc>)> {
        let now = &index.answer(question.question_id)?.decision;
        (now != question.decision.as_ref()?).then_some((question.cell(), question.answered_at?))
    };
    let void_from = questions.iter().filter_map(changed).into_grouping_map().min();
    let stored = index.unclaimed_keys().into_iter().map(|key| Ok((key, index.stored(key)?)));
    let holds = |(_, StoredCall { position, exchange, .. }): &(Hash, StoredCall)| {
        let is_early =
            |at: &DateTime<Utc>| exchange.intent.at.timestamp_millis() < at.timestamp_millis();
        used.contains(&exchange.key) && void_from.get(&position.cell).is_none_or(is_early)
    };
    stored.filter_ok(holds).collect()
}

/// A conversation of the heritage.
pub struct Inherited<'a> {
    /// The last reply of each attempt, with its place.
    pub replies: Vec<(Step, Reply)>,
    /// Whether the last one is known to have been accepted.
    pub is_accepted: bool,
    keys: &'a [Vec<Hash>],
}

impl Cell<'_> {
    /// The conversation that was had at this place before the node kept its results.
    pub(crate) fn inherited(&self, step: &Step) -> Result<Option<Inherited<'_>>> {
        let sweep = &self.pass.sweep;
        let find = |cell| sweep.heritage.0.get(&Place::new(cell, step.clone()));
        let found = self.instance.keeps.then(|| sweep.reuse.every_key(self.key()).find_map(find));
        let is_current =
            |it: &&Conversation| it.is_accepted || it.generation == self.caller.generation;
        let Some(found) = found.flatten().filter(is_current) else { return Ok(None) };
        let mut replies = Vec::new();
        for &key in found.attempts.iter().filter_map(|turns| turns.last()) {
            let StoredCall { position, exchange, .. } = self.run().journal.index().stored(key)?;
            replies.extend(exchange.reply.map(|reply| (position.step, reply)));
        }
        Ok(Some(Inherited { replies, is_accepted: found.is_accepted, keys: &found.attempts }))
    }

    /// Lets this row rest on that conversation.
    pub(crate) fn take_over(&self, inherited: &Inherited<'_>) -> Result<()> {
        inherited.keys.iter().flatten().try_for_each(|&key| self.cite(key))
    }
}
