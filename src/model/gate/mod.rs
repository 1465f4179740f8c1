//! The gate that every call passes. It lets a call in when its endpoint has a slot and is neither
//! cooling down nor at a rate limit, and the budget has room for it; earlier items go first.
//!
//! All of that is decided together under one lock (`state`), so no call holds one resource while it
//! waits for another. This file adds the waiting and the waking.

mod pace;
mod state;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{oneshot, watch};

pub(super) use pace::{Pace, backoff};
pub(super) use state::IDENTICAL_REJECTIONS;
use state::{Lane, Standing, State, Waiter};

use super::Reply;
use super::budget::{Budget, Load};
use super::fault::Fault;
use crate::{Error, Halt, Tokens};

/// The lane of the calls that need no slot: stand-ins, and requests put aside for a batch.
pub(super) const OPEN_LANE: usize = 0;

/// A model's indexes at the gate.
#[derive(Debug, Clone, Copy)]
pub(super) struct Seat {
    pub lane: usize,
    pub variant: usize,
    pub model: usize,
}

/// What a call takes up while it is in flight.
#[derive(Debug, Clone, Copy)]
pub(super) struct Need {
    pub seat: Seat,
    pub priority: usize,
    pub claim: Load,
    pub counted: Tokens,
    pub bytes: usize,
}

/// What a fault stops.
#[derive(Debug, Clone, Copy)]
pub(super) enum Reach {
    Variant,
    Endpoint,
}

pub(super) struct Gate {
    state: Mutex<State>,
    /// Changes whenever something is stopped.
    stops: watch::Sender<()>,
    abandoned: watch::Sender<bool>,
}

impl Gate {
    /// `proven` says of each model whether it has answered in an earlier pass.
    pub fn new(paces: Vec<Pace>, proven: Vec<bool>, budget: Budget) -> Arc<Self> {
        let lane = |pace| Lane { pace, queue: Default::default(), stopped: None };
        let state = State {
            lanes: paces.into_iter().map(lane).collect(),
            models: proven.into_iter().map(Standing::new).collect(),
            stopped_variants: Default::default(),
            interrupted: None,
            budget,
            notices: Vec::new(),
            arrivals: 0,
            bytes: 0,
            in_flight: 0,
            alarm: None,
        };
        let (stops, abandoned) = (watch::Sender::new(()), watch::Sender::new(false));
        Arc::new(Self { state: Mutex::new(state), stops, abandoned })
    }

    /// Waits for the call's turn.
    pub async fn enter(self: &Arc<Self>, need: Need) -> Result<Permit, Halt> {
        let (verdict, awaited) = oneshot::channel();
        {
            let mut state = self.state.lock();
            if let Some(halt) = state.halt(&need) {
                return Err(halt.clone());
            }
            state.arrivals += 1;
            let turn = (need.priority, state.arrivals);
            state.lanes[need.seat.lane].queue.insert(turn, Waiter { need, verdict });
            self.admit(state);
        }
        let permit = awaited.await.expect("every waiter gets a verdict")?;
        // Something may have been stopped between the verdict and this task's turn on a thread.
        self.halt(&need).map_or(Ok(permit), Err)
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
            let permit = |()| Permit { gate: self.clone(), need, started: now };
            _ = verdict.send(decision.map(permit));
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

    /// Why a call may not be sent at all.
    pub fn halt(&self, need: &Need) -> Option<Halt> {
        self.state.lock().halt(need).cloned()
    }

    /// Ends when the call is halted, and says why.
    pub async fn halted(&self, need: &Need) -> Halt {
        let mut stops = self.stops.subscribe();
        loop {
            if let Some(halt) = self.halt(need) {
                return halt;
            }
            _ = stops.changed().await;
        }
    }

    /// Stops a variant or an endpoint for the rest of the process. The first cause is the one told.
    pub fn stop(self: &Arc<Self>, seat: Seat, reach: Reach, reason: &str, hint: &str) -> Halt {
        let mut state = self.state.lock();
        let halt = Halt::pending(reason);
        let is_first = match reach {
            Reach::Endpoint => state.lanes[seat.lane].stopped.is_none(),
            Reach::Variant => !state.stopped_variants.contains_key(&seat.variant),
        };
        if is_first {
            match reach {
                Reach::Endpoint => state.lanes[seat.lane].stopped = Some(halt.clone()),
                Reach::Variant => drop(state.stopped_variants.insert(seat.variant, halt.clone())),
            }
            state.notice(Error::new(reason).hint(hint).to_string());
            self.evict(state);
        }
        halt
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

    pub fn is_proven(&self, seat: Seat) -> bool {
        self.state.lock().models[seat.model].proven
    }

    pub fn is_down(&self, seat: Seat) -> bool {
        self.state.lock().lanes[seat.lane].pace.is_down()
    }

    /// After a rejection by a model that has never answered: waits to see whose fault it was. That
    /// is the request's if another is answered, or if the run has nothing else to send.
    pub async fn blame(&self, need: &Need) -> Result<Blame, Halt> {
        const LOOK_EVERY: Duration = Duration::from_millis(20);
        const QUIET_LOOKS: u32 = 25;
        let (mut quiet, mut arrivals) = (0, 0);
        while quiet < QUIET_LOOKS {
            {
                let state = self.state.lock();
                let standing = &state.models[need.seat.model];
                if standing.proven {
                    break;
                }
                if let Some(halt) = state.halt(need) {
                    return Err(halt.clone());
                }
                if let (Some(message), 0) = (&standing.suspicion, standing.in_flight) {
                    return Ok(Blame::Configuration(message.clone()));
                }
                quiet = if state.is_idle() && state.arrivals == arrivals { quiet + 1 } else { 0 };
                arrivals = state.arrivals;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        Ok(Blame::Request)
    }

    pub fn with_budget<T>(&self, work: impl FnOnce(&mut Budget) -> T) -> T {
        work(&mut self.state.lock().budget)
    }

    pub fn notice(&self, notice: String) {
        self.state.lock().notice(notice);
    }

    pub fn notices(&self) -> Vec<String> {
        let state = self.state.lock();
        state.notices.iter().cloned().chain(state.budget.notices()).collect()
    }
}

/// What caused a rejection.
pub(super) enum Blame {
    Request,
    /// With the message that every request gets.
    Configuration(String),
}

/// A slot and a reservation, which are given back when this is dropped.
pub(super) struct Permit {
    gate: Arc<Gate>,
    need: Need,
    started: Instant,
}

impl Permit {
    /// Counts what the call spent.
    pub fn spend(&self, reply: &Reply) {
        self.gate.state.lock().budget.spent.add(reply);
    }

    /// The model answered, so its endpoint is well and its settings work. Says whether that is news.
    pub fn answered(&self, reply: &Reply) -> bool {
        let further = reply.usage.total().unwrap_or_default().saturating_sub(self.need.counted);
        let mut state = self.gate.state.lock();
        state.lanes[self.need.seat.lane].pace.answered(further, Instant::now());
        !std::mem::replace(&mut state.models[self.need.seat.model].proven, true)
    }

    /// The endpoint had a fault that may pass.
    pub fn faulted(&self, fault: &Fault) {
        let mut state = self.gate.state.lock();
        state.lanes[self.need.seat.lane].pace.faulted(fault, self.started, Instant::now());
    }

    /// A model that has never answered rejected the request.
    pub fn rejected(&self, message: &str) {
        self.gate.state.lock().models[self.need.seat.model].rejected(message);
    }

    /// The request went into a batch, and its reservation with it.
    pub fn keep_reserved(&self) {
        self.gate.state.lock().budget.in_batches.add(self.need.claim);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.gate.state.lock();
        state.end(&self.need);
        self.gate.admit(state);
    }
}
