//! Who goes next: the gate's rules, on plain data and a given time.

use std::time::Instant;

use foldhash::HashMap;
use indexmap::IndexMap;

use super::track::{Lane, Track, Turn, Waiter};
use super::tuner::Ticket;
use super::{Indexes, Need};
use crate::Halt;
use crate::model::Reservation;
use crate::model::account::{Budget, Room};

/// The most prompt text in flight. One request may be larger, and then goes alone.
const BYTES_IN_FLIGHT: usize = 128 << 20;

/// What a call holds once it is let in.
#[derive(Debug, Clone, Copy)]
pub(super) struct Place {
    pub reserved: Reservation,
    /// Its number among the starts of its track.
    pub serial: u64,
    pub ticket: Ticket,
}

pub(super) struct State {
    pub lanes: Vec<Lane>,
    pub tracks: Vec<Track>,
    /// Each model's track.
    pub track_of: Vec<usize>,
    pub stopped_variants: HashMap<usize, Halt>,
    pub interrupted: Option<Halt>,
    pub budget: Budget,
    /// How many processes share each rate limit.
    pub shards: f64,
    /// What is told when the pass has ended, and what cannot wait for that. Each is by its topic.
    pub notices: IndexMap<String, String>,
    pub news: IndexMap<&'static str, Option<String>>,
    /// For how many calls at once the news about the cap would make room.
    pub advised: usize,
    pub arrivals: u64,
    pub bytes: usize,
    pub in_flight: usize,
    /// Whether the first call that could otherwise go waits for room under a cap.
    pub awaits_budget: bool,
    /// When a timer will next look at the queues.
    pub alarm: Option<Instant>,
}

impl State {
    pub fn track(&self, indexes: Indexes) -> usize {
        if indexes.lane == super::OPEN_LANE { 0 } else { self.track_of[indexes.model] }
    }

    /// Why a call may not be sent at all.
    pub fn halt(&self, indexes: Indexes) -> Option<&Halt> {
        let stopped = [
            &self.interrupted,
            &self.lanes[indexes.lane].stopped,
            &self.tracks[self.track(indexes)].stopped,
        ];
        stopped.into_iter().flatten().next().or_else(|| self.stopped_variants.get(&indexes.variant))
    }

    /// Takes out every waiter that has been halted.
    pub fn evict(&mut self) -> Vec<(Waiter, Halt)> {
        let mut evicted = Vec::new();
        for track in 0..self.tracks.len() {
            for (turn, waiter) in std::mem::take(&mut self.tracks[track].queue) {
                match self.halt(waiter.need.indexes).cloned() {
                    Some(halt) => evicted.push((waiter, halt)),
                    None => drop(self.tracks[track].queue.insert(turn, waiter)),
                }
            }
        }
        evicted
    }

    /// Takes out the earliest waiter that can be let in or must be turned away.
    pub fn next(&mut self, now: Instant) -> Option<(Waiter, Result<Place, Halt>)> {
        let mut after = None;
        self.awaits_budget = false;
        loop {
            let (turn, index) = self.heads(now).filter(|(turn, _)| Some(*turn) > after).min()?;
            after = Some(turn);
            let track = &self.tracks[index];
            let Need { item, quote, bytes, .. } = &track.queue[&turn].need;
            let reserved = self.budget.account.habits.reserve(quote);
            // Once a call waits for budget, later ones must not take it from under it.
            if self.awaits_budget && self.budget.limits(&reserved) {
                continue;
            }
            let refusal = match self.budget.room(item, quote, &reserved, track.in_flight) {
                Room::Never(reason) => Some(Halt::pending(reason)),
                Room::Later => {
                    self.awaits_budget = true;
                    self.advise(index);
                    continue;
                }
                Room::Now if self.bytes > 0 && self.bytes + bytes > BYTES_IN_FLIGHT => return None,
                Room::Now => None,
            };
            let waiter = self.tracks[index].queue.remove(&turn)?;
            let verdict = refusal.map_or_else(|| Ok(self.start(&waiter.need, reserved, now)), Err);
            return Some((waiter, verdict));
        }
    }

    /// The first turn of each track that is open.
    fn heads(&self, now: Instant) -> impl Iterator<Item = ((Turn, u64), usize)> {
        self.tracks.iter().enumerate().filter_map(move |(index, track)| {
            track.opens_at(&self.lanes[track.lane], now).filter(|at| *at <= now)?;
            Some((*track.queue.first_key_value()?.0, index))
        })
    }

    /// Says once that a typed cap keeps calls waiting which the endpoint would take. Until that has
    /// been told, it is brought up to date as more calls arrive.
    fn advise(&mut self, track: usize) {
        let track = &self.tracks[track];
        let wanted =
            self.lanes[track.lane].window.wanted().min(track.in_flight + track.queue.len());
        if wanted > self.advised
            && self.news.get("cap").is_none_or(Option::is_some)
            && let Some((_, first)) = track.queue.first_key_value()
            && let Some(advice) = self.budget.advice(&first.need.quote, wanted)
        {
            self.advised = wanted;
            self.news.insert("cap", Some(advice));
        }
    }

    /// When the first track opens that has waiters and is held up by time alone.
    pub fn next_opening(&self, now: Instant) -> Option<Instant> {
        let openings =
            self.tracks.iter().filter_map(|track| track.opens_at(&self.lanes[track.lane], now));
        openings.filter(|at| *at > now).min()
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0 && self.tracks.iter().all(|track| track.queue.is_empty())
    }

    /// What keeps the earliest waiter from starting.
    pub fn holdup(&self, now: Instant) -> Option<&'static str> {
        if self.tracks.iter().any(|track| track.health.outage.is_some() && track.stopped.is_none())
        {
            return Some("waiting for the endpoint");
        }
        let waiting =
            self.tracks.iter().filter_map(|track| Some((track.queue.first_key_value()?.0, track)));
        let (_, track) = waiting.min_by_key(|(turn, _)| **turn)?;
        let lane = &self.lanes[track.lane];
        Some(match track.opens_at(lane, now) {
            _ if self.awaits_budget => "the cap has no room for more",
            None => lane.window.bound(),
            Some(_) if lane.rates.free_at().or(track.throttle.free_at()).is_some() => {
                "at the rate limit"
            }
            Some(_) => "the prompts fill the memory for requests",
        })
    }

    fn start(&mut self, need: &Need, reserved: Reservation, now: Instant) -> Place {
        let index = self.track(need.indexes);
        let (lane, track) = (&mut self.lanes[need.indexes.lane], &mut self.tracks[index]);
        track.starts += 1;
        track.in_flight += 1;
        track.doubts.entry(need.quote.step).or_default().in_flight += 1;
        track.health.start(track.starts);
        track.throttle.start(track.starts, need.quote.counted, now);
        lane.rates.charge(1, need.quote.counted.0, now);
        self.budget.reserve(&reserved);
        self.bytes += need.bytes;
        self.in_flight += 1;
        Place { reserved, serial: track.starts, ticket: lane.window.start(need.quote.step, now) }
    }

    pub fn end(&mut self, need: &Need, place: &Place) {
        let index = self.track(need.indexes);
        let track = &mut self.tracks[index];
        track.in_flight -= 1;
        track.doubts.entry(need.quote.step).or_default().in_flight -= 1;
        track.health.end(place.serial);
        self.lanes[need.indexes.lane].window.end(place.ticket);
        self.budget.release(&place.reserved);
        self.bytes -= need.bytes;
        self.in_flight -= 1;
    }
}
