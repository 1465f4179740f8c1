//! The two levels at which calls are held back: a [`Lane`] for each endpoint, and on it a [`Track`]
//! for each model, since providers set their rate limits by model and one model can be down alone.

use std::collections::BTreeMap;
use std::time::Instant;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::doubts::Doubts;
use super::health::Health;
use super::rate::{Rate, Rates};
use super::throttle::Throttle;
use super::window::{Concurrency, Window};
use super::{Need, Permit};
use crate::Halt;
use crate::model::account::StepId;

/// How fast the configuration lets one endpoint be called.
#[derive(Debug, Clone, Copy)]
pub(in crate::model) struct Pace {
    pub concurrency: Concurrency,
    pub requests_per_minute: Option<f64>,
    pub tokens_per_minute: Option<f64>,
}

impl Pace {
    pub const UNLIMITED: Self = Self {
        concurrency: Concurrency::Fixed(usize::MAX),
        requests_per_minute: None,
        tokens_per_minute: None,
    };
}

pub(super) struct Lane {
    pub window: Window,
    pub rates: Rates,
    /// Whether any of its models has answered this process.
    pub has_answered: bool,
    pub stopped: Option<Halt>,
}

impl Lane {
    pub fn new(pace: Pace, now: Instant) -> Self {
        let rate = |per_minute: f64| Rate { per_second: per_minute / 60.0, free_at: now };
        let (requests, tokens) =
            (pace.requests_per_minute.map(rate), pace.tokens_per_minute.map(rate));
        let (window, rates) = (Window::new(pace.concurrency), Rates { requests, tokens });
        Self { window, rates, has_answered: false, stopped: None }
    }
}

/// A call's place in the queue. The lowest goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::model) struct Turn {
    /// Calls that keep failing go last.
    pub setbacks: u32,
    /// Items go in order, singly or in groups.
    pub group: usize,
    /// Within a group, the calls with one prefix go together.
    pub prefix: u64,
    pub item: usize,
}

pub(super) struct Waiter {
    pub need: Need,
    pub verdict: oneshot::Sender<Result<Permit, Halt>>,
}

#[derive(Default)]
pub(super) struct Track {
    pub lane: usize,
    /// By turn and then by arrival.
    pub queue: BTreeMap<(Turn, u64), Waiter>,
    pub throttle: Throttle,
    pub health: Health,
    pub doubts: HashMap<StepId, Doubts>,
    pub in_flight: usize,
    /// How many calls have started, which numbers them.
    pub starts: u64,
    pub stopped: Option<Halt>,
}

impl Track {
    /// When its first waiter may start, or `None` if there is none or a call in flight must end first.
    pub fn opens_at(&self, lane: &Lane, now: Instant) -> Option<Instant> {
        let (_, first) = self.queue.first_key_value()?;
        if lane.window.in_flight >= lane.window.size()
            || self.doubts.get(&first.need.quote.step).is_some_and(Doubts::is_held)
        {
            return None;
        }
        Some(self.health.opens_at(now)?).max(lane.rates.free_at()).max(self.throttle.free_at())
    }
}
