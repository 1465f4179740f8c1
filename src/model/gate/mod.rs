//! The gate that every call passes. It lets a call in when its endpoint's `window` has a slot, its
//! model is neither at a rate limit (`throttle`) nor down (`health`) nor under suspicion (`doubts`),
//! and the budget has room for it. Earlier items go first.
//!
//! All of that is decided together under one lock (`state`), so no call holds one resource while it
//! waits for another. This file adds the waiting and the waking.

mod doubts;
mod files;
mod health;
mod permit;
mod rate;
#[cfg(test)]
mod simulation;
mod state;
mod throttle;
mod track;
mod tuner;
mod window;

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{oneshot, watch};

pub(super) use doubts::IDENTICAL_REJECTIONS;
pub(super) use permit::{Downtime, Permit};
pub(super) use rate::backoff;
pub(super) use track::{Pace, Turn};
pub(super) use window::Concurrency;

use super::Model;
use super::account::{Budget, Quote};
use super::fault::Wording;
use crate::{Error, Halt, ItemId};
use state::State;
use track::{Lane, Track, Waiter};

/// The lane of the calls that need no slot: stand-ins, and requests put aside for a batch.
pub(super) const OPEN_LANE: usize = 0;

/// A model's indexes at the gate.
#[derive(Debug, Clone, Copy)]
pub(super) struct Indexes {
    pub lane: usize,
    pub variant: usize,
    pub model: usize,
}

/// A call that asks to be let in.
#[derive(Debug, Clone)]
pub(super) struct Need {
    pub indexes: Indexes,
    pub item: ItemId,
    pub turn: Turn,
    pub quote: Quote,
    pub bytes: usize,
    /// Whether it has never failed in a way that may be its own fault.
    pub is_fresh: bool,
}

/// What a fault stops.
#[derive(Debug, Clone, Copy)]
pub(super) enum Reach {
    Variant,
    /// One model of an endpoint, in every variant.
    Model,
    Endpoint,
}

/// What caused a rejection.
#[derive(Debug, PartialEq)]
pub(super) enum Blame {
    Request,
    /// Every request is turned away alike.
    Configuration,
    /// The step has never been answered, and there is too little to send to find out why.
    Unproven,
}

pub(super) struct Gate {
    state: Mutex<State>,
    /// Changes whenever something is stopped.
    stops: watch::Sender<()>,
    abandoned: watch::Sender<bool>,
}

impl Gate {
    /// `paces` has one entry for each lane.
    pub fn new(mut paces: Vec<Pace>, models: &[Model], budget: Budget, shards: u32) -> Arc<Self> {
        let notice = share_files(&mut paces[OPEN_LANE + 1..]);
        let mut names = IndexSet::from([(OPEN_LANE, "")]);
        let track_of =
            models.iter().map(|model| names.insert_full((model.indexes.lane, &*model.name)).0);
        let (track_of, now) = (track_of.collect(), Instant::now());
        let state = State {
            lanes: paces.into_iter().map(|pace| Lane::new(pace, now)).collect(),
            tracks: names.iter().map(|&(lane, _)| Track { lane, ..Track::default() }).collect(),
            track_of,
            stopped_variants: Default::default(),
            interrupted: None,
            budget,
            shards: f64::from(shards.max(1)),
            notices: Default::default(),
            news: [("files", notice)].into(),
            advised: 0,
            arrivals: 0,
            bytes: 0,
            in_flight: 0,
            awaits_budget: false,
            alarm: None,
        };
        let (stops, abandoned) = (watch::Sender::new(()), watch::Sender::new(false));
        Arc::new(Self { state: Mutex::new(state), stops, abandoned })
    }

    /// Waits for the call's turn.
    pub async fn enter(self: &Arc<Self>, need: Need) -> Result<Permit, Halt> {
        let ((verdict, awaited), indexes) = (oneshot::channel(), need.indexes);
        {
            let mut state = self.state.lock();
            if let Some(halt) = state.halt(indexes) {
                return Err(halt.clone());
            }
            state.arrivals += 1;
            let (track, turn) = (state.track(indexes), (need.turn, state.arrivals));
            state.tracks[track].queue.insert(turn, Waiter { need, verdict });
            self.admit(state);
        }
        let permit = awaited.await.expect("every waiter gets a verdict")?;
        // Something may have been stopped between the verdict and this task's turn on a thread.
        self.halt(indexes).map_or(Ok(permit), Err)
    }

    /// Lets in whoever can go now, and sets a timer for those who wait on the clock.
    fn admit(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let now = Instant::now();
        let decided: Vec<_> = std::iter::from_fn(|| state.next(now)).collect();
        let opening = state.next_opening(now).filter(|at| state.alarm.is_none_or(|set| *at < set));
        state.alarm = opening.or(state.alarm);
        // A permit that nobody awaits any more is dropped here, and that takes the lock.
        drop(state);
        for (Waiter { need, verdict }, decision) in decided {
            _ = verdict.send(decision.map(|place| Permit { gate: self.clone(), need, place }));
        }
        if let Some(at) = opening {
            let gate = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep_until(at.into()).await;
                let mut state = gate.state.lock();
                state.alarm.take_if(|set| *set == at);
                gate.admit(state);
            });
        }
    }

    /// Why a model's calls may not be sent at all.
    pub fn halt(&self, indexes: Indexes) -> Option<Halt> {
        self.state.lock().halt(indexes).cloned()
    }

    /// The number of the model's latest call that was answered, or 0.
    pub fn last_answered(&self, indexes: Indexes) -> u64 {
        let state = self.state.lock();
        state.tracks[state.track(indexes)].health.last_answered
    }

    /// Sleeps, unless the model's calls are halted first.
    pub async fn pause(&self, indexes: Indexes, time: Duration) -> Result<(), Halt> {
        let mut stops = self.stops.subscribe();
        let halted = async {
            loop {
                if let Some(halt) = self.halt(indexes) {
                    return halt;
                }
                _ = stops.changed().await;
            }
        };
        tokio::time::timeout(time, halted).await.map_or(Ok(()), Err)
    }

    /// Stops calls for the rest of the process. The first cause is the one told.
    pub fn stop(
        self: &Arc<Self>,
        indexes: Indexes,
        reach: Reach,
        reason: &str,
        hint: &str,
    ) -> Halt {
        let mut state = self.state.lock();
        let (halt, track) = (Halt::pending(reason), state.track(indexes));
        let first = match reach {
            Reach::Endpoint => state.lanes[indexes.lane].stopped.get_or_insert(halt),
            Reach::Model => state.tracks[track].stopped.get_or_insert(halt),
            Reach::Variant => state.stopped_variants.entry(indexes.variant).or_insert(halt),
        };
        let first = first.clone();
        let notice = || Error::new(reason).hint(hint).to_string();
        if let indexmap::map::Entry::Vacant(topic) = state.notices.entry(first.reason().to_owned())
        {
            topic.insert(notice());
        }
        self.evict(state);
        first
    }

    pub fn interrupt(self: &Arc<Self>, reason: &str) -> Halt {
        let mut state = self.state.lock();
        let halt = state.interrupted.get_or_insert_with(|| Halt::pending(reason)).clone();
        self.evict(state);
        halt
    }

    pub fn is_interrupted(&self) -> bool {
        self.state.lock().interrupted.is_some()
    }

    fn evict(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        for (waiter, halt) in state.evict() {
            _ = waiter.verdict.send(Err(halt));
        }
        self.admit(state);
        self.stops.send_replace(());
    }

    pub fn abandon(&self) {
        self.abandoned.send_replace(true);
    }

    /// Runs `work`, unless calls in flight are abandoned first.
    pub async fn unless_abandoned<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut abandoned = self.abandoned.subscribe();
        tokio::select! {
            biased;
            result = work => Some(result),
            _ = abandoned.wait_for(|abandoned| *abandoned) => None,
        }
    }

    /// After a rejection that is in doubt: waits to see whose fault it was, at most until the run has
    /// nothing else to send.
    pub async fn blame(&self, need: &Need, wording: Wording) -> Result<Blame, Halt> {
        const LOOK_EVERY: Duration = Duration::from_millis(20);
        const QUIET_LOOKS: u32 = 25;
        let (mut quiet, mut arrivals, step) = (0, 0, need.quote.step);
        loop {
            {
                let state = self.state.lock();
                let habits = &state.budget.account.habits;
                let doubts = &state.tracks[state.track(need.indexes)].doubts[&step];
                if habits.is_acquitted(step, wording) && !doubts.has(wording) {
                    return Ok(Blame::Request);
                }
                if let Some(halt) = state.halt(need.indexes) {
                    return Err(halt.clone());
                }
                quiet = if state.is_idle() && state.arrivals == arrivals { quiet + 1 } else { 0 };
                arrivals = state.arrivals;
                let is_quiet = quiet >= QUIET_LOOKS;
                if doubts.is_convicted(wording) || is_quiet && doubts.is_common(wording) {
                    return Ok(Blame::Configuration);
                } else if is_quiet {
                    return Ok(if habits.is_proven(step) {
                        Blame::Request
                    } else {
                        Blame::Unproven
                    });
                }
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    pub fn with_budget<T>(&self, work: impl FnOnce(&mut Budget) -> T) -> T {
        work(&mut self.state.lock().budget)
    }

    /// Tells the user when the pass has ended, unless something on this topic is told already.
    pub fn notice(&self, topic: impl Into<String>, notice: String) {
        self.state.lock().notices.entry(topic.into()).or_insert(notice);
    }

    /// Tells the user now, unless something on this topic has been told.
    pub fn announce(&self, topic: &'static str, news: impl FnOnce() -> String) {
        self.state.lock().news.entry(topic).or_insert_with(|| Some(news()));
    }

    pub fn take_news(&self) -> Vec<String> {
        self.state.lock().news.values_mut().filter_map(Option::take).collect()
    }

    pub fn notices(&self) -> Vec<String> {
        let state = self.state.lock();
        let told = state.news.values().flatten().chain(state.notices.values());
        told.cloned().chain(state.budget.notices()).collect()
    }

    /// How many calls are in flight, and what keeps more from starting.
    pub fn traffic(&self) -> (usize, Option<&'static str>) {
        let state = self.state.lock();
        (state.in_flight, state.holdup(Instant::now()))
    }
}

/// Keeps the lanes' calls within the limit on open files. Says so if that is less than was asked for.
fn share_files(paces: &mut [Pace]) -> Option<String> {
    let wanted = paces.iter().map(|pace| pace.concurrency.most()).fold(0, usize::saturating_add);
    let room = files::make_room(wanted);
    let each = (room / paces.len().max(1)).max(1);
    let mut is_cut = false;
    for pace in paces.iter_mut().filter(|_| wanted > room) {
        is_cut |= matches!(pace.concurrency, Concurrency::Fixed(most) if most > each);
        pace.concurrency = pace.concurrency.at_most(each);
    }
    is_cut.then(|| {
        format!("the limit on open files allows {each} calls in flight per endpoint\n  hint: raise `ulimit -Hn`")
    })
}
