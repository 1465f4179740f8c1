//! The calls of an [`Index`]: which tries stand under which key, and which of them a pass has claimed.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::{HashMap, HashSet};

use super::index::{Index, Location};
use super::record::{Intent, Origin, Position, Record};
use crate::model::{Outcome, Reply};
use crate::{Hash, Result, Tokens, bail};

/// One request that was sent. The tries of a call are chained, latest first.
#[derive(Debug)]
struct Try {
    key: Hash,
    intent: Location,
    reply: Option<Location>,
    earlier: Option<u32>,
    is_second_chance: bool,
    is_reused: bool,
    is_queued: bool,
    is_claimed: AtomicBool,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    tries: Vec<Try>,
    /// The last try that was sent under each key. A reply belongs to that one, wherever it has moved.
    last_sent: HashMap<Hash, u32>,
    /// The keys that a call has moved to, with its latest try and the record of the move, and those it has left.
    moves: HashMap<Hash, Option<(u32, Location)>>,
    released: HashSet<Hash>,
    reused: HashSet<Origin>,
}

impl Calls {
    pub fn add_try(
        &mut self,
        key: Hash,
        intent: Location,
        generation: u32,
        reused: Option<Origin>,
    ) {
        let mut earlier = self.latest(key);
        // A try that was queued for a batch and then made again was never sent.
        if let Some(unsent) = self.chain(earlier).next().filter(|sent| sent.is_queued) {
            earlier = unsent.earlier;
        }
        self.last_sent.insert(key, self.tries.len() as u32);
        self.moves.remove(&key);
        self.released.remove(&key);
        self.reused.extend(reused);
        self.tries.push(Try {
            key,
            intent,
            reply: None,
            earlier,
            is_second_chance: generation > 0,
            is_reused: reused.is_some(),
            is_queued: false,
            is_claimed: false.into(),
        });
    }

    /// Says whether the try is a copy of another run's.
    pub fn add_reply(&mut self, key: Hash, reply: Location, outcome: Outcome) -> Result<bool> {
        let Some(&last) = self.last_sent.get(&key) else {
            bail!("this reply has no intent before it")
        };
        let sent = &mut self.tries[last as usize];
        (sent.reply, sent.is_queued) = (Some(reply), outcome == Outcome::Queued);
        Ok(sent.is_reused)
    }

    /// Files a call's tries under another key, after any that came to nothing there.
    pub fn add_move(&mut self, from: Hash, to: Hash, record: Location) {
        // Two merged journals can record one move twice.
        let Some(latest) = self.latest(from) else { return };
        self.moves.insert(from, None);
        let earlier = |&at: &u32| self.tries[at as usize].earlier;
        let first = std::iter::successors(Some(latest), earlier).last().unwrap_or(latest);
        self.tries[first as usize].earlier = self.latest(to);
        self.moves.insert(to, Some((latest, record)));
        self.released.remove(&to);
    }

    pub fn add_release(&mut self, key: Hash) {
        self.released.insert(key);
    }

    pub fn is_empty(&self) -> bool {
        self.tries.is_empty()
    }

    /// The latest try of the call that is filed under `key`.
    fn latest(&self, key: Hash) -> Option<u32> {
        match self.moves.get(&key) {
            Some(moved) => moved.map(|(latest, _)| latest),
            None => self.last_sent.get(&key).copied(),
        }
    }

    /// A try and those before it, latest first.
    fn chain(&self, latest: Option<u32>) -> impl Iterator<Item = &Try> {
        let at = |position: Option<u32>| position.map(|position| &self.tries[position as usize]);
        std::iter::successors(at(latest), move |sent| at(sent.earlier))
    }

    /// The key and the latest try of each call that is not claimed, in the order of their sending.
    fn unclaimed(&self) -> Vec<(u32, Hash)> {
        let unmoved = self.last_sent.keys().filter(|key| !self.moves.contains_key(key));
        let calls =
            unmoved.chain(self.moves.keys()).filter_map(|&key| Some((self.latest(key)?, key)));
        let mut calls: Vec<_> =
            calls.filter(|&(at, _)| !self.tries[at as usize].is_claimed.load(Relaxed)).collect();
        calls.sort_unstable();
        calls
    }
}

/// What came of one try of a call.
#[derive(Debug)]
pub struct Tried {
    /// The key that it was sent under, which is not the call's if it has moved.
    pub key: Hash,
    /// Whether the cell that sent it had been started over.
    pub is_second_chance: bool,
    /// Whether it is a copy of another run's.
    pub is_reused: bool,
    /// What came back, or `None` if it was lost.
    pub reply: Option<Reply>,
}

impl Tried {
    /// One that is about to be sent.
    pub fn new(key: Hash) -> Self {
        Self { key, is_second_chance: false, is_reused: false, reply: None }
    }

    /// The position of the try that has its call's final reply.
    pub fn settled(tries: &[Self]) -> Option<usize> {
        tries.iter().position(|tried| tried.reply.as_ref().is_some_and(|it| it.outcome.settles()))
    }
}

/// A request that was sent, and what came of it.
#[derive(Debug)]
pub struct Exchange {
    /// The key that it was sent under.
    pub key: Hash,
    /// Our count of its prompt.
    pub counted: Tokens,
    /// What was sent.
    pub intent: Intent,
    /// What came back, or `None` if it was lost.
    pub reply: Option<Reply>,
}

impl Exchange {
    /// Names it, and every copy of it in another run.
    pub fn origin(&self) -> Origin {
        self.intent.reused.unwrap_or(Origin { key: self.key, at: self.intent.at })
    }
}

/// A call as it stands in the journal.
#[derive(Debug)]
pub struct StoredCall {
    /// Where it served last.
    pub position: Position,
    /// The try that settled it, or else its latest.
    pub exchange: Exchange,
    /// Whether the user has agreed that another call takes its place.
    pub is_released: bool,
}

impl Index {
    /// Each try of the call that is filed under `key`, oldest first. They count as claimed from now on.
    pub fn claim(&self, key: Hash) -> Result<Vec<Tried>> {
        let claim = |sent: &Try| {
            sent.is_claimed.store(true, Relaxed);
            let Try { key, is_second_chance, is_reused, .. } = *sent;
            Ok(Tried { key, is_second_chance, is_reused, reply: self.reply(sent)? })
        };
        let tries = self.calls.chain(self.calls.latest(key));
        let mut tries = tries.map(claim).collect::<Result<Vec<_>>>()?;
        tries.reverse();
        Ok(tries)
    }

    /// Forgets which tries have been claimed.
    pub fn release_claims(&self) {
        self.calls.tries.iter().for_each(|sent| sent.is_claimed.store(false, Relaxed));
    }

    /// Whether a call is filed under `key`.
    pub fn has_call(&self, key: Hash) -> bool {
        self.calls.latest(key).is_some()
    }

    /// The keys of the calls that no cell has claimed, in the order in which they were sent.
    pub fn unclaimed_keys(&self) -> Vec<Hash> {
        self.calls.unclaimed().into_iter().map(|(_, key)| key).collect()
    }

    /// The tries of those calls, in the order in which they were sent.
    pub fn unclaimed(&self) -> impl Iterator<Item = Result<Exchange>> {
        let calls = self.calls.unclaimed().into_iter();
        let mut tries: Vec<_> =
            calls.flat_map(|(latest, _)| self.calls.chain(Some(latest))).collect();
        tries.sort_unstable_by_key(|sent| sent.intent);
        tries.into_iter().map(|sent| self.exchange(sent))
    }

    /// Every try that was sent under `key`, oldest first.
    pub fn exchanges(&self, key: Hash) -> Result<Vec<Exchange>> {
        let tries: Vec<_> = self.calls.chain(self.calls.last_sent.get(&key).copied()).collect();
        // An exchange is large, and most calls have one try.
        let mut exchanges = Vec::with_capacity(tries.len());
        for sent in tries.into_iter().rev() {
            exchanges.push(self.exchange(sent)?);
        }
        Ok(exchanges)
    }

    /// Whether this request was sent by this run, or copied into it.
    pub fn holds(&self, origin: Origin) -> Result<bool> {
        Ok(self.calls.reused.contains(&origin)
            || self.exchanges(origin.key)?.iter().any(|exchange| exchange.origin() == origin))
    }

    /// The call that is filed under `key`.
    pub fn stored(&self, key: Hash) -> Result<StoredCall> {
        let mut deciding = None;
        for sent in self.calls.chain(self.calls.latest(key)) {
            let exchange = self.exchange(sent)?;
            if deciding.is_none() || exchange.reply.as_ref().is_some_and(|it| it.outcome.settles())
            {
                deciding = Some(exchange);
            }
        }
        let Some(exchange) = deciding else { bail!("the journal has no call {key}") };
        let moved = self.calls.moves.get(&key).copied().flatten();
        let position = match moved.map(|(_, record)| self.record(record)).transpose()? {
            Some(Record::Moved { position, .. }) => position,
            Some(_) => bail!("the journal changed while it was being read"),
            None => exchange.intent.position(),
        };
        Ok(StoredCall { position, exchange, is_released: self.calls.released.contains(&key) })
    }

    fn exchange(&self, sent: &Try) -> Result<Exchange> {
        let Record::Intent { key, counted, call, .. } = self.record(sent.intent)? else {
            bail!("the journal changed while it was being read");
        };
        Ok(Exchange { key, counted, intent: call, reply: self.reply(sent)? })
    }

    fn reply(&self, sent: &Try) -> Result<Option<Reply>> {
        match sent.reply.map(|location| self.record(location)).transpose()? {
            Some(Record::Reply { reply, .. }) => Ok(Some(reply.into_owned())),
            Some(_) => bail!("the journal changed while it was being read"),
            None => Ok(None),
        }
    }
}
