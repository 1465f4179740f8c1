//! The stored replies that no call found under its own key, and which requests they answer.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::key::{TextHash, call_key, request_hash};
use crate::journal::{Exchange, Index, Intent, Position, StoredCall};
use crate::model::{Model, Models, Outcome, Reply, Request};
use crate::{CellKey, Hash, Result, Tokens};

/// Stored calls are read this many to a job, which reads each block that they share once.
const CALLS_PER_JOB: usize = 256;

/// Which journal a stored call is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    Own,
    /// A position among the runs of `--reuse`.
    Earlier(usize),
}

/// A stored call that has a final reply, or waits for one in a batch.
#[derive(Debug)]
pub(super) struct Spare {
    pub source: Source,
    /// What its journal files it under.
    pub key: Hash,
    /// Where it served last.
    pub position: Position,
    /// Whether the run paid for it or submitted it, and the user has not agreed to replace it.
    pub is_protected: bool,
}

/// The spares that answer one request, by the cell that they served, in the order of their sending.
pub(super) type Matches = BTreeMap<CellKey, Vec<usize>>;

/// The run's own journal, and those that `--reuse` names.
#[derive(Clone, Copy)]
pub(super) struct Journals<'a> {
    pub own: &'a Index,
    pub earlier: &'a [Index],
}

impl<'a> Journals<'a> {
    pub fn of(&self, source: Source) -> &'a Index {
        match source {
            Source::Own => self.own,
            Source::Earlier(run) => &self.earlier[run],
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Spares {
    pub all: Vec<Spare>,
    /// The run's own, by their keys.
    pub by_key: HashMap<Hash, usize>,
    /// The protected ones, by their cells.
    pub protected: HashMap<CellKey, Vec<usize>>,
    by_text: HashMap<Hash, Vec<usize>>,
    /// By [`request_hash`], so that many equal requests do not each go through many equal spares.
    matches: Mutex<HashMap<Hash, Arc<Matches>>>,
    /// See [`Self::unrecorded_limits`].
    limits: Mutex<HashMap<Hash, Vec<Tokens>>>,
}

impl Spares {
    /// Reads the calls that no cell has claimed.
    pub fn read(journals: Journals<'_>, models: &Models) -> Result<Self> {
        let mut spares = Self::default();
        let mut origins = HashSet::default();
        let earlier = (0..journals.earlier.len()).map(Source::Earlier);
        for source in [Source::Own].into_iter().chain(earlier) {
            let index = journals.of(source);
            let read = |keys: &[Hash]| {
                let mut texts = HashMap::default();
                let mut found = Vec::new();
                for &key in keys {
                    let call = index.stored(key)?;
                    if is_on_offer(&call, source, journals.own, models)? {
                        let text = text_hash(&call.exchange.intent, index, &mut texts)?;
                        let is_protected = source == Source::Own && is_protected(&call);
                        let (origin, position) = (call.exchange.origin(), call.position);
                        found.push((Spare { source, key, position, is_protected }, text, origin));
                    }
                }
                Ok(found)
            };
            let keys = index.unclaimed_keys();
            let found: Vec<_> = keys.par_chunks(CALLS_PER_JOB).map(read).collect::<Result<_>>()?;
            for (spare, text, origin) in found.into_iter().flatten() {
                // Earlier runs may hold copies of one reply, which is still one reply.
                if origins.insert(origin) || source == Source::Own {
                    spares.add(spare, text);
                }
            }
        }
        Ok(spares)
    }

    fn add(&mut self, spare: Spare, text: Hash) {
        let number = self.all.len();
        self.by_text.entry(text).or_default().push(number);
        if spare.source == Source::Own {
            self.by_key.insert(spare.key, number);
        }
        if spare.is_protected {
            self.protected.entry(spare.position.cell.clone()).or_default().push(number);
        }
        self.all.push(spare);
    }

    /// The spares that answer this very request, if any do, with the request's hash.
    pub fn answering(
        &self,
        journals: Journals<'_>,
        model: &Model,
        request: &Request<'_>,
    ) -> Result<Option<(Hash, Arc<Matches>)>> {
        let text = TextHash::of(request);
        let Some(alike) = self.by_text.get(&text) else { return Ok(None) };
        let hash = request_hash(model.fingerprint(), text, request);
        if let Some(known) = self.matches.lock().get(&hash) {
            return Ok(Some((hash, known.clone())));
        }
        let mut matches = Matches::new();
        for &number in alike {
            let Spare { source, key, position, .. } = &self.all[number];
            let index = journals.of(*source);
            if self.answers(&index.stored(*key)?.exchange, journals, model, request) {
                matches.entry(position.cell.clone()).or_default().push(number);
            }
        }
        Ok(Some((hash, self.matches.lock().entry(hash).or_insert(matches.into()).clone())))
    }

    /// Whether a stored call, whose text is that of `request`, is like it in all else.
    fn answers(
        &self,
        Exchange { key, intent, reply, .. }: &Exchange,
        journals: Journals<'_>,
        model: &Model,
        request: &Request<'_>,
    ) -> bool {
        let was_sent_to = |fingerprint| call_key(fingerprint, intent, request) == *key;
        let was_under = |limit| was_sent_to(model.fingerprint_under(limit));
        was_sent_to(model.fingerprint())
            || reply.as_ref().is_some_and(|reply| ended_within(reply, model.output_limit()))
                && (was_under(intent.output_limit)
                    || intent.output_limit.is_none()
                        && self
                            .unrecorded_limits(journals, model)
                            .into_iter()
                            .map(Some)
                            .any(was_under))
    }

    /// The output limits under which this model has answered. Format 1 recorded only the hash of all
    /// settings, so the limits that people type are tried against that.
    fn unrecorded_limits(&self, journals: Journals<'_>, model: &Model) -> Vec<Tokens> {
        let find = || {
            let has_answered = |&limit: &Tokens| {
                let fingerprint = model.fingerprint_under(Some(limit));
                let mut all = journals.earlier.iter().chain([journals.own]);
                all.any(|index| index.has_answer_from(fingerprint))
            };
            let is_usual = |limit: &u64| {
                *limit <= 1024 || limit.is_multiple_of(100) || limit.is_multiple_of(256)
            };
            (1..=256_000).filter(is_usual).map(Tokens).filter(has_answered).collect()
        };
        self.limits.lock().entry(model.fingerprint()).or_insert_with(find).clone()
    }
}

/// A cell that was started over has left its earlier tries behind. Of another run only the first tries
/// are taken, since its second chances would flatter a model here.
fn is_on_offer(call: &StoredCall, source: Source, own: &Index, models: &Models) -> Result<bool> {
    let (StoredCall { position, exchange, .. }, outcome) = (call, outcome(call));
    Ok(match source {
        Source::Own => {
            position.generation == own.cell(&position.cell).generation
                && (outcome.settles() || models.is_in_batch(exchange.key))
        }
        Source::Earlier(_) => {
            exchange.intent.generation == 0
                && outcome.is_answer()
                && !own.holds(exchange.origin())?
        }
    })
}

/// A rejection is final, but it cost nothing.
fn is_protected(call: &StoredCall) -> bool {
    !call.is_released && outcome(call) != Outcome::Rejected
}

fn outcome(call: &StoredCall) -> Outcome {
    call.exchange.reply.as_ref().map_or(Outcome::Lost, |reply| reply.outcome)
}

/// Whether the reply ended by itself, so that it would have been the same under `limit`.
fn ended_within(reply: &Reply, limit: Tokens) -> bool {
    reply.outcome.is_answer()
        && reply.outcome != Outcome::CutOff
        && reply.usage.output.unwrap_or_else(|| reply.said.tokens()) <= limit
}

fn text_hash(intent: &Intent, index: &Index, texts: &mut HashMap<Hash, String>) -> Result<Hash> {
    let mut hash = TextHash::default();
    for message in &intent.messages {
        hash.begin_message(message.speaker);
        for &(_, block) in &message.blocks {
            hash.add(match texts.entry(block) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unread) => unread.insert(index.block(block)?),
            });
        }
    }
    Ok(hash.finish())
}
