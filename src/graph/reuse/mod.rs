//! Nothing is paid twice unasked.
//!
//! A call finds its reply under its `key`, which holds its place. When a name, an id or the shape of
//! the pipeline changes, so do the keys, and the stored replies become `spares`. A call that the
//! journal lacks takes a spare that answers the very same request, by the rules of `allocation`, and
//! the journal then files that reply under the new key. If there is none, the call is sent. But while
//! its cell has a paid reply that nothing uses, the call would replace that reply, and it is held
//! back until the user has agreed.
//!
//! Only a replay can tell which replies nothing uses, so a run is rehearsed before it goes live.

mod allocation;
mod key;
mod spares;

use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

pub(super) use key::call_key;

use allocation::{Allocation, Want};
use spares::{Journals, Source, Spare, Spares};

use crate::journal::{Index, Intent, Journal, Origin, StoredCall, Tried};
use crate::model::{Call, Model, Models, Reply, Step};
use crate::{CellKey, Hash, Result, Status, VariantName};

/// Which stored replies serve which calls, and which of them may be replaced.
#[derive(Debug, Default)]
pub struct Reuse {
    /// The journals of the runs that `--reuse` names.
    pub earlier: Vec<Index>,
    /// Each name that a variant has had, and the name that it has now.
    pub renamed: HashMap<VariantName, VariantName>,
    /// Unset until a replay has shown which they are, and for good in a new run.
    spares: OnceLock<Spares>,
    state: Mutex<State>,
    is_agreed: AtomicBool,
}

#[derive(Debug, Default)]
struct State {
    allocation: Allocation,
    /// The calls of this pass that a spare of another cell could serve.
    wants: Vec<Want>,
    /// For each conversation in the cells that have spares, whether the last replay had all its replies.
    conversations: HashMap<u64, bool>,
    /// The spares that the user has agreed to replace.
    released: HashSet<usize>,
    /// The cells that the rehearsal found to replace a reply.
    replacing: HashSet<CellKey>,
    /// Whether failed cells start over by now.
    is_retrying: bool,
    /// The cells whose paid replies rest on a cell that starts over.
    dependent: HashSet<CellKey>,
}

/// Names all attempts and turns of one question to a model.
fn conversation(cell: &CellKey, node: &str, step: &Step) -> u64 {
    let Step { role, part, round, run, .. } = step;
    foldhash::quality::FixedState::default().hash_one((cell, node, role, part, round, run))
}

/// What a rehearsal does between its passes.
impl Reuse {
    /// Takes the stored calls that the last pass did not claim as the spares, and says whether there are any.
    /// `cells` are those of the run.
    pub fn find_spares(
        &self,
        own: &Index,
        models: &Models,
        cells: &HashSet<CellKey>,
    ) -> Result<bool> {
        let spares = Spares::read(self.journals(own), models)?;
        let allocation = &mut self.state.lock().allocation;
        for gone in spares.all.iter().map(|spare| &spare.position.cell) {
            let Some(name) = self.renamed.get(&gone.variant) else { continue };
            let heir = CellKey { variant: name.clone(), ..gone.clone() };
            if !cells.contains(gone) && cells.contains(&heir) {
                allocation.bequeath(gone, &heir);
            }
        }
        Ok(!spares.all.is_empty() && self.spares.set(spares).is_ok())
    }

    /// Serves what the last pass lacked from the spares of other cells. If that serves any call, there
    /// must be another pass.
    pub fn deal(&self, cells: &HashSet<CellKey>) -> bool {
        let Some(spares) = self.spares.get() else { return false };
        let State { allocation, wants, conversations, .. } = &mut *self.state.lock();
        let has_served = allocation.deal(&spares.all, std::mem::take(wants), cells);
        if has_served {
            conversations.clear();
        }
        has_served
    }

    /// How a cell last ended under the name or id that it had before.
    pub fn former_status(&self, own: &Index, cell: &CellKey) -> Option<Status> {
        self.state.lock().allocation.forebears(cell).iter().find_map(|gone| own.cell(gone).status)
    }

    /// How many calls have got a reply of an earlier run.
    pub fn taken_from_earlier(&self) -> usize {
        let is_earlier =
            |spare: usize| self.spares.get().is_some_and(|it| it.all[spare].source != Source::Own);
        self.state.lock().allocation.moves.iter().filter(|(spare, ..)| is_earlier(*spare)).count()
    }

    /// Notes that a cell needs a call which the journal lacks, and says whether that replaces a reply.
    pub fn note_lack(&self, cell: &CellKey, generation: u32) -> bool {
        let state = &mut *self.state.lock();
        !self.at_stake(state, cell, generation).is_empty() && state.replacing.insert(cell.clone())
    }

    /// From now on failed cells start over, but for those that replace a reply: their requests have
    /// changed, so they go on from the change and their other replies stand.
    pub fn retry_failed(&self) {
        self.state.lock().is_retrying = true;
    }

    /// The cells whose replies served until failed cells started over, as the last pass shows them.
    pub fn find_dependent(&self, own: &Index) -> Result<Vec<CellKey>> {
        let is_spare = |key: &Hash| self.spares.get().is_some_and(|it| it.by_key.contains_key(key));
        let dependent = &mut self.state.lock().dependent;
        for key in own.unclaimed_keys().into_iter().filter(|key| !is_spare(key)) {
            let StoredCall { position, exchange, .. } = own.stored(key)?;
            let state = own.cell(&position.cell);
            let is_paid = exchange.reply.is_some_and(|reply| reply.outcome.is_answer());
            if is_paid
                && state.generation == position.generation
                && state.status != Some(Status::Failed)
            {
                dependent.insert(position.cell);
            }
        }
        Ok(dependent.iter().cloned().collect())
    }

    /// The user agrees that paid replies are replaced.
    pub fn agree(&self) {
        self.is_agreed.store(true, Relaxed);
    }

    /// Whether the user has.
    pub fn is_agreed(&self) -> bool {
        self.is_agreed.load(Relaxed)
    }

    /// Gives up the paid replies that a cell has left unused, for good: no later pass asks about them.
    pub fn release(&self, journal: &Journal, cell: &CellKey, generation: u32) -> Result<()> {
        let Some(spares) = self.spares.get() else { return Ok(()) };
        let state = &mut *self.state.lock();
        for spare in self.at_stake(state, cell, generation) {
            journal.release(spares.all[spare].key)?;
            state.released.insert(spare);
        }
        Ok(())
    }

    /// Has the journal file the spares that were given under their new keys.
    pub fn record_moves(&self, journal: &Journal) -> Result<()> {
        let Some(spares) = self.spares.get() else { return Ok(()) };
        for (spare, key, position) in self.state.lock().allocation.moves.drain(..) {
            let spare = &spares.all[spare];
            if spare.source == Source::Own {
                journal.moved(spare.key, key, position)?;
            }
        }
        Ok(())
    }
}

/// What a call does.
impl Reuse {
    /// The stored tries of the call with this key, oldest first. They count as claimed from now on.
    pub(super) fn claim(&self, own: &Index, key: Hash) -> Result<Vec<Tried>> {
        let Some(spares) = self.spares.get() else { return own.claim(key) };
        let (is_kept, given) = {
            let allocation = &mut self.state.lock().allocation;
            let is_kept = spares.by_key.get(&key).is_none_or(|&spare| allocation.keep(spare));
            (is_kept, allocation.given_to(key).map(|spare| &spares.all[spare]))
        };
        let mut tries = if is_kept { own.claim(key)? } else { Vec::new() };
        if let Some(spare) = given.filter(|spare| spare.source == Source::Own) {
            tries.extend(own.claim(spare.key)?);
        }
        Ok(tries)
    }

    /// The reply of an earlier run that the call with this key has got.
    pub(super) fn earlier_reply(&self, key: Hash) -> Result<Option<(Origin, Reply)>> {
        let Some(spares) = self.spares.get() else { return Ok(None) };
        let given = self.state.lock().allocation.given_to(key).map(|spare| &spares.all[spare]);
        let Some(&Spare { source: Source::Earlier(run), key, .. }) = given else {
            return Ok(None);
        };
        let exchange = self.earlier[run].stored(key)?.exchange;
        Ok(Some(exchange.origin()).zip(exchange.reply))
    }

    /// Serves a call that the journal lacks from the spares of its cell, and says whether it could.
    /// If not, the next [deal](Self::deal) may.
    pub(super) fn take(
        &self,
        own: &Index,
        model: &Model,
        &Call { key, ref request, .. }: &Call<'_>,
        intent: &Intent,
    ) -> Result<bool> {
        let Some(spares) = self.spares.get() else { return Ok(false) };
        if self.state.lock().allocation.given_to(key).is_some() {
            return Ok(false);
        }
        let Some((request, matches)) = spares.answering(self.journals(own), model, request)? else {
            return Ok(false);
        };
        let want = Want { key, position: intent.position(), request, matches };
        let state = &mut *self.state.lock();
        let is_served = state.allocation.take(&spares.all, &want);
        state.wants.extend((!is_served && !want.matches.is_empty()).then_some(want));
        Ok(is_served)
    }

    /// Notes whether a replay had a call's reply. What is left over from a conversation that has all
    /// its replies is left from earlier changes, and nothing replaces it now.
    pub(super) fn note_replay(&self, intent: &Intent, is_answered: bool) {
        if self.spares.get().is_some_and(|spares| !spares.protected.is_empty()) {
            let conversation = conversation(&intent.cell, &intent.node, &intent.step);
            *self.state.lock().conversations.entry(conversation).or_insert(true) &= is_answered;
        }
    }

    /// Whether a call of this cell may be sent. Every call that is sent passes here first.
    pub(super) fn permits(
        &self,
        journal: &Journal,
        cell: &CellKey,
        generation: u32,
    ) -> Result<bool> {
        if self.is_agreed() {
            return self.release(journal, cell, generation).map(|()| true);
        }
        let state = self.state.lock();
        Ok(!state.dependent.contains(cell) && self.at_stake(&state, cell, generation).is_empty())
    }

    /// Whether a cell that has failed starts over.
    pub(super) fn starts_over(&self, cell: &CellKey) -> bool {
        let state = self.state.lock();
        state.is_retrying && !state.replacing.contains(cell)
    }

    /// A cell's key, and then those that it had under the former names of its variant.
    pub(super) fn every_key<'a>(&'a self, cell: &'a CellKey) -> impl Iterator<Item = CellKey> + 'a {
        let former = self.renamed.iter().filter(|(_, now)| **now == cell.variant);
        let names = [&cell.variant].into_iter().chain(former.map(|(former, _)| former));
        names.map(|name| CellKey { variant: name.clone(), ..cell.clone() })
    }

    fn journals<'a>(&'a self, own: &'a Index) -> Journals<'a> {
        Journals { own, earlier: &self.earlier }
    }

    /// The paid replies of a cell that nothing uses, and that a new call of it would therefore replace.
    fn at_stake(&self, state: &State, cell: &CellKey, generation: u32) -> Vec<usize> {
        let Some(spares) = self.spares.get() else { return Vec::new() };
        let is_outdated = |spare: usize| {
            let position = &spares.all[spare].position;
            state.conversations.get(&conversation(cell, &position.node, &position.step))
                == Some(&true)
        };
        let unused = state
            .allocation
            .belonging(&spares.all, cell, generation, |of| spares.protected.get(of));
        unused.filter(|spare| !state.released.contains(spare) && !is_outdated(*spare)).collect()
    }
}
