//! Who goes next: the gate's rules, on plain data and a given time.

use std::collections::BTreeMap;
use std::time::Instant;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::{Need, Pace, Permit};
use crate::Halt;
use crate::model::budget::{Budget, Room};
use crate::model::fault::without_ids;

/// The most prompt text in flight. One request may be larger, and then goes alone.
const BYTES_IN_FLIGHT: usize = 128 << 20;
/// This many identical rejections, with no answer before them, blame the configuration.
pub(in crate::model) const IDENTICAL_REJECTIONS: usize = 5;

pub(super) struct Waiter {
    pub need: Need,
    pub verdict: oneshot::Sender<Result<Permit, Halt>>,
}

/// One endpoint's queue, by item and then by arrival.
pub(super) struct Lane {
    pub pace: Pace,
    pub queue: BTreeMap<(usize, u64), Waiter>,
    pub stopped: Option<Halt>,
}

/// Whether one model's settings are known to work.
#[derive(Default)]
pub(super) struct Standing {
    pub proven: bool,
    pub in_flight: usize,
    rejections: HashMap<String, usize>,
    /// The rejection that came too often. Nothing more is sent until the calls in flight are back.
    pub suspicion: Option<String>,
}

impl Standing {
    pub fn new(proven: bool) -> Self {
        Self { proven, ..Self::default() }
    }

    pub fn rejected(&mut self, message: &str) {
        let count = self.rejections.entry(without_ids(message)).or_default();
        *count += 1;
        if *count >= IDENTICAL_REJECTIONS {
            self.suspicion = Some(message.to_owned());
        }
    }

    fn is_held(&self) -> bool {
        !self.proven && self.suspicion.is_some()
    }
}

pub(super) struct State {
    pub lanes: Vec<Lane>,
    pub models: Vec<Standing>,
    pub stopped_variants: HashMap<usize, Halt>,
    pub interrupted: Option<Halt>,
    pub budget: Budget,
    pub notices: Vec<String>,
    pub arrivals: u64,
    pub bytes: usize,
    pub in_flight: usize,
    /// When a timer will next look at the queues.
    pub alarm: Option<Instant>,
}

impl State {
    /// Why a call may not be sent at all.
    pub fn halt(&self, need: &Need) -> Option<&Halt> {
        let variant = || self.stopped_variants.get(&need.seat.variant);
        self.interrupted.as_ref().or(self.lanes[need.seat.lane].stopped.as_ref()).or_else(variant)
    }

    /// Takes out every waiter that has been halted.
    pub fn evict(&mut self) -> Vec<(Waiter, Halt)> {
        let mut evicted = Vec::new();
        for lane in 0..self.lanes.len() {
            for (turn, waiter) in std::mem::take(&mut self.lanes[lane].queue) {
                match self.halt(&waiter.need).cloned() {
                    Some(halt) => evicted.push((waiter, halt)),
                    None => drop(self.lanes[lane].queue.insert(turn, waiter)),
                }
            }
        }
        evicted
    }

    /// Takes out the earliest waiter that can be let in or must be turned away.
    pub fn next(&mut self, now: Instant) -> Option<(Waiter, Result<(), Halt>)> {
        let mut after = None;
        // Once a call waits for budget, later ones must not take it from under it.
        let mut budget_is_awaited = false;
        loop {
            let (turn, need) = self
                .heads(now)
                .filter(|(turn, _)| Some(*turn) > after)
                .min_by_key(|(turn, _)| *turn)?;
            after = Some(turn);
            if budget_is_awaited && self.budget.limits(need.claim) {
                continue;
            }
            let verdict = match self.budget.room(need.claim) {
                Room::Never(reason) => Err(Halt::pending(reason)),
                Room::Later => {
                    budget_is_awaited = true;
                    continue;
                }
                Room::Now if self.bytes > 0 && self.bytes + need.bytes > BYTES_IN_FLIGHT => {
                    return None;
                }
                Room::Now => {
                    self.start(&need, now);
                    Ok(())
                }
            };
            return Some((self.lanes[need.seat.lane].queue.remove(&turn)?, verdict));
        }
    }

    /// The first waiter of each lane that is open.
    fn heads(&self, now: Instant) -> impl Iterator<Item = ((usize, u64), Need)> {
        let open = self.lanes.iter().filter(move |l| l.pace.opens_at().is_some_and(|at| at <= now));
        open.filter_map(|lane| lane.queue.first_key_value())
            .filter(|(_, waiter)| !self.models[waiter.need.seat.model].is_held())
            .map(|(turn, waiter)| (*turn, waiter.need))
    }

    /// When the first lane opens that has waiters and is held up by time alone.
    pub fn next_opening(&self, now: Instant) -> Option<Instant> {
        let waiting = self.lanes.iter().filter(|lane| !lane.queue.is_empty());
        waiting.filter_map(|lane| lane.pace.opens_at()).filter(|at| *at > now).min()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0 && self.lanes.iter().all(|lane| lane.queue.is_empty())
    }

    fn start(&mut self, need: &Need, now: Instant) {
        self.lanes[need.seat.lane].pace.start(need.counted, now);
        self.models[need.seat.model].in_flight += 1;
        self.budget.reserve(need.claim);
        self.bytes += need.bytes;
        self.in_flight += 1;
    }

    pub fn end(&mut self, need: &Need) {
        self.lanes[need.seat.lane].pace.end();
        self.models[need.seat.model].in_flight -= 1;
        self.budget.release(need.claim);
        self.bytes -= need.bytes;
        self.in_flight -= 1;
    }

    pub fn notice(&mut self, notice: String) {
        if !self.notices.contains(&notice) {
            self.notices.push(notice);
        }
    }
}
