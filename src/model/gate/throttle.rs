//! Keeping to one model's rate limit: the one that its headers state, and the one that its refusals show.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::rate::{Rate, Rates};
use crate::Tokens;
use crate::model::quota::{Allowance, Quota};

/// The rate at which calls were taken is measured over this many starts, and over no longer than this.
const MEASURED_STARTS: usize = 64;
const MEASURED_SPAN: Duration = Duration::from_secs(30);
/// The parts of a stated and of a measured limit that are used.
const OF_STATED: f64 = 0.98;
const OF_MEASURED: f64 = 0.95;
/// Fewer refusals than this among those starts may be chance, and cost too little to slow down for.
const SEVERAL: usize = 3;
/// This many starts with no refusal end a spell of refusals.
const CALM: u64 = 40;
/// Refusals are not about the rate if they go on for this many starts, and at this part of the rate
/// to which they first brought it.
const LONG_SPELL: u64 = 200;
const FUTILE: f64 = 0.7;
/// For this many starts after a long spell, its share of refusals is taken as chance.
const CHANCE_LASTS: u64 = 2000;

#[derive(Debug)]
struct Start {
    serial: u64,
    at: Instant,
    is_refused: bool,
}

/// Refusals with no calm between them.
#[derive(Debug, Default)]
struct Spell {
    from: u64,
    refusals: u64,
    first_rate: Option<f64>,
}

#[derive(Debug, Default)]
pub(super) struct Throttle {
    stated: Rates,
    learned: Option<Rate>,
    cool_until: Option<Instant>,
    recent: VecDeque<Start>,
    /// The latest start at the last refusal, at the last slowing down, and when a limit was first stated.
    last_refused: u64,
    last_cut: u64,
    uninformed: u64,
    spell: Spell,
    /// The share of refusals that slowing down did not cure, and the start until which that holds.
    chance: (f64, u64),
}

impl Throttle {
    /// When the next call may start, if it must wait at all.
    pub fn free_at(&self) -> Option<Instant> {
        self.stated.free_at().max(self.learned.map(|rate| rate.free_at)).max(self.cool_until)
    }

    pub fn start(&mut self, serial: u64, prompt: Tokens, now: Instant) {
        if self.recent.len() == MEASURED_STARTS {
            self.recent.pop_front();
        }
        self.recent.push_back(Start { serial, at: now, is_refused: false });
        self.stated.charge(1, prompt.0, now);
        if let Some(rate) = &mut self.learned {
            rate.charge(1, now);
            // It lingers near the rate that was refused, and then looks ever faster for a higher one.
            let calm = (serial - self.last_cut) as f64;
            rate.per_second *= 1.0 + (0.01 * (calm / 160.0).powi(3)).min(0.05);
        }
        self.learned.take_if(|rate| rate.per_second > 1e6);
    }

    /// `further` is what the call used beyond the prompt that it was charged at its start.
    pub fn answered(&mut self, further: Tokens, now: Instant) {
        self.stated.charge(0, further.0, now);
    }

    /// A stated limit is kept to while under half of it is left. Until then its reserve can be spent,
    /// and it need not be known whether the limit is per minute.
    pub fn told(&mut self, quota: Quota, shards: f64, now: Instant) {
        let was_free = self.stated.free_at().is_none();
        let Rates { requests, tokens } = &mut self.stated;
        for (rate, allowance) in [(requests, quota.requests), (tokens, quota.tokens)] {
            let Some(Allowance { limit, remaining }) = allowance else { continue };
            let free_at = rate.map_or(now, |rate| rate.free_at);
            let per_second = OF_STATED * limit / 60.0 / shards;
            *rate = (remaining < limit / 2.0).then_some(Rate { per_second, free_at });
        }
        if was_free && self.stated.free_at().is_some() && self.uninformed == 0 {
            self.uninformed = self.recent.back().map_or(0, |start| start.serial);
        }
    }

    pub fn cool_down(&mut self, until: Instant) {
        self.cool_until = self.cool_until.max(Some(until));
    }

    /// Slows down to the rate at which calls have lately been taken.
    pub fn refused(&mut self, serial: u64, now: Instant) {
        self.recent.retain(|start| now - start.at < MEASURED_SPAN);
        let start = self.recent.iter_mut().find(|start| start.serial == serial);
        start.into_iter().for_each(|start| start.is_refused = true);
        let Some((first, last)) = self.recent.front().zip(self.recent.back()) else { return };
        if serial <= self.uninformed {
            return;
        }
        if last.serial > self.last_refused + CALM {
            self.spell = Spell { from: last.serial, ..Spell::default() };
        }
        self.spell.refusals += 1;
        self.last_refused = last.serial;

        let length = last.serial - self.spell.from;
        let rates = self.learned.zip(self.spell.first_rate);
        if length > LONG_SPELL && rates.is_some_and(|(now, first)| now.per_second < FUTILE * first)
        {
            self.chance = (self.spell.refusals as f64 / length as f64, last.serial + CHANCE_LASTS);
            (self.learned, self.spell) = (None, Spell { from: last.serial, ..Spell::default() });
        }
        let refused = self.recent.iter().filter(|start| start.is_refused).count();
        let (taken, share) =
            (self.recent.len() - refused, refused as f64 / self.recent.len() as f64);
        let is_chance = last.serial < self.chance.1 && share < 1.5 * self.chance.0 + 0.1;
        if taken > 0 && refused >= SEVERAL && !is_chance {
            let measured = OF_MEASURED * taken as f64 / (now - first.at).as_secs_f64().max(1e-6);
            let rate = self.learned.get_or_insert(Rate { per_second: measured, free_at: now });
            rate.per_second = rate.per_second.min(measured);
            self.spell.first_rate.get_or_insert(measured);
            (self.last_cut, self.chance) = (last.serial, (0.0, 0));
        }
    }
}
