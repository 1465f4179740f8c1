//! A call that has been let in, and what the gate learns from how it ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::health::DOWN;
use super::state::{Place, State};
use super::{Gate, Need};
use crate::Hash;
use crate::model::account::Try;
use crate::model::fault::{Class, Fault, Wording};
use crate::model::quota::Quota;
use crate::model::{Reply, Reservation};

/// A slot and a reservation, which are given back when this is dropped.
pub(in crate::model) struct Permit {
    pub(super) gate: Arc<Gate>,
    pub(super) need: Need,
    pub(super) place: Place,
}

/// How it stands with a model that is down.
pub(in crate::model) struct Downtime {
    pub lasted: Duration,
    /// How many calls have tried it since.
    pub probes: u32,
    /// Whether its endpoint has answered before.
    pub has_answered: bool,
}

impl Permit {
    pub fn reserved(&self) -> &Reservation {
        &self.place.reserved
    }

    /// Its number among its model's calls.
    pub fn serial(&self) -> u64 {
        self.place.serial
    }

    fn sent(&self) -> Try {
        let quote = &self.need.quote;
        Try { model: quote.model, counted: quote.counted, reserved: self.place.reserved }
    }

    /// Counts what the call spent.
    pub fn spend(&self, reply: &Reply) {
        self.gate.state.lock().budget.account.record(&self.sent(), reply);
    }

    /// The call was given up in flight.
    pub fn lose(&self) {
        self.gate.state.lock().budget.account.lose(&self.sent());
    }

    /// The request went into a batch, and its reservation with it.
    pub fn queue(&self, key: Hash) {
        self.gate.state.lock().budget.account.queue(key, self.sent());
    }

    /// The model answered, so its endpoint is well and the step's settings work. Says whether that is
    /// the step's first answer.
    pub fn answered(
        &self,
        reply: &Reply,
        latency: Duration,
        timeout: Duration,
        quota: Quota,
    ) -> bool {
        let (Need { indexes, quote, .. }, Place { serial, ticket, .. }) = (&self.need, self.place);
        let further = reply.usage.total().unwrap_or_default().saturating_sub(quote.counted);
        let (mut state, now) = (self.gate.state.lock(), Instant::now());
        let index = state.track(*indexes);
        let State { lanes, tracks, budget, shards, .. } = &mut *state;
        let (lane, track, habits) =
            (&mut lanes[indexes.lane], &mut tracks[index], &mut budget.account.habits);
        lane.has_answered = true;
        lane.rates.charge(0, further.0, now);
        lane.window.answered(ticket, latency, timeout, now);
        track.throttle.told(quota, *shards, now);
        track.throttle.answered(further, now);
        track.health.answered(serial);
        let is_first = !habits.is_proven(quote.step);
        let doubts = track.doubts.entry(quote.step).or_default();
        let cleared = doubts.answered(if is_first { u64::MAX } else { serial });
        cleared.for_each(|wording| habits.acquit(quote.step, wording));
        is_first
    }

    /// The request was turned away in these words. Says whether it is in doubt whose fault that is.
    pub fn rejected(&self, wording: Wording) -> bool {
        let (Need { indexes, quote, is_fresh, .. }, serial) = (&self.need, self.place.serial);
        let mut state = self.gate.state.lock();
        let is_doubted = !state.budget.account.habits.is_acquitted(quote.step, wording);
        let index = state.track(*indexes);
        let track = &mut state.tracks[index];
        track.health.answered(serial);
        if is_doubted {
            track.doubts.entry(quote.step).or_default().rejected(wording, serial, *is_fresh);
        }
        is_doubted
    }

    /// The call met a fault that may pass. Says whether its model is down.
    pub fn faulted(&self, fault: &Fault, quota: Quota) -> Option<Downtime> {
        let (Need { indexes, is_fresh, .. }, serial) = (&self.need, self.place.serial);
        let (mut state, now) = (self.gate.state.lock(), Instant::now());
        let (index, shards) = (state.track(*indexes), state.shards);
        let State { lanes, tracks, .. } = &mut *state;
        let (lane, track) = (&mut lanes[indexes.lane], &mut tracks[index]);
        track.throttle.told(quota, shards, now);
        fault.wait.inspect(|wait| track.throttle.cool_down(now + *wait));
        match fault.class {
            _ if track.health.is_probe(serial) => lane.window.forget_overload(),
            Class::Limited => track.throttle.refused(serial, now),
            Class::Overload | Class::Crowded => lane.window.overloaded(),
            _ => {}
        }
        let weight = match fault.class {
            Class::Unreachable => DOWN,
            Class::Limited | Class::Crowded => 1,
            _ => u32::from(*is_fresh),
        };
        track.health.faulted(serial, weight, now);
        track.health.outage.as_ref().map(|outage| Downtime {
            lasted: now - outage.since,
            probes: outage.probes,
            has_answered: lane.has_answered,
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut state = self.gate.state.lock();
        state.end(&self.need, &self.place);
        self.gate.admit(state);
    }
}
