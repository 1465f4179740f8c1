//! How fast one endpoint is called: its concurrency, its rate limits and its cool-down.

use std::time::{Duration, Instant};

use crate::Tokens;
use crate::model::fault::{Class, Fault};

/// Faults in a row from which an endpoint counts as overloaded, whatever it says.
const STRAINED: u32 = 5;
/// Faults in a row from which an endpoint counts as down.
const DOWN: u32 = 12;

/// Exponential backoff with jitter, for the `nth` fault from 0.
pub(in crate::model) fn backoff(first: Duration, nth: u32, longest: Duration) -> Duration {
    first.saturating_mul(1 << nth.min(16)).min(longest).mul_f64(rand::random_range(0.5..1.0))
}

/// Spreads a per-minute limit evenly, as providers also enforce theirs over shorter spans.
#[derive(Debug)]
struct Rate {
    per_minute: f64,
    free_at: Instant,
}

impl Rate {
    /// Timers fire late, and the time lost to that can be made up.
    const SLACK: Duration = Duration::from_millis(20);

    fn charge(&mut self, units: u64, now: Instant) {
        let start = self.free_at.max(now.checked_sub(Self::SLACK).unwrap_or(now));
        self.free_at = start + Duration::from_secs_f64(60.0 * units as f64 / self.per_minute);
    }
}

#[derive(Debug)]
pub(in crate::model) struct Pace {
    most: usize,
    /// Halved on overload, and grown by one for each round of answers.
    allowed: f64,
    in_flight: usize,
    requests: Option<Rate>,
    tokens: Option<Rate>,
    cool_until: Instant,
    last_cut: Option<Instant>,
    cuts_in_a_row: u32,
    faults_in_a_row: u32,
}

impl Pace {
    pub fn new(most: usize, requests: Option<f64>, tokens: Option<f64>, now: Instant) -> Self {
        let rate = |per_minute| Rate { per_minute, free_at: now };
        Self {
            most,
            allowed: most as f64,
            in_flight: 0,
            requests: requests.map(rate),
            tokens: tokens.map(rate),
            cool_until: now,
            last_cut: None,
            cuts_in_a_row: 0,
            faults_in_a_row: 0,
        }
    }

    /// When the next call may start, or `None` while every slot is taken.
    pub fn opens_at(&self) -> Option<Instant> {
        let rates = self.requests.iter().chain(&self.tokens).map(|rate| rate.free_at);
        (self.in_flight < self.allowed as usize).then(|| rates.fold(self.cool_until, Instant::max))
    }

    pub fn start(&mut self, prompt: Tokens, now: Instant) {
        self.in_flight += 1;
        self.requests.iter_mut().for_each(|rate| rate.charge(1, now));
        self.tokens.iter_mut().for_each(|rate| rate.charge(prompt.0, now));
    }

    pub fn end(&mut self) {
        self.in_flight -= 1;
    }

    /// `further` is what the call used beyond the prompt that it was charged at its start.
    pub fn answered(&mut self, further: Tokens, now: Instant) {
        self.tokens.iter_mut().for_each(|rate| rate.charge(further.0, now));
        (self.faults_in_a_row, self.cuts_in_a_row) = (0, 0);
        self.allowed = (self.allowed + 1.0 / self.allowed).min(self.most as f64);
    }

    pub fn faulted(&mut self, fault: &Fault, started: Instant, now: Instant) {
        self.faults_in_a_row += 1;
        let overloaded = fault.class == Class::Overload || self.faults_in_a_row >= STRAINED;
        let mut wait = fault.wait;
        // Calls that were already in flight at the last cut tell nothing new.
        if overloaded && self.last_cut.is_none_or(|cut| started >= cut) {
            self.allowed = (self.allowed.min(self.in_flight as f64) / 2.0).max(1.0);
            self.last_cut = Some(now);
            let (first, longest) = (Duration::from_millis(250), Duration::from_secs(4));
            wait = wait.or_else(|| Some(backoff(first, self.cuts_in_a_row, longest)));
            self.cuts_in_a_row += 1;
        }
        self.cool_until = self.cool_until.max(now + wait.unwrap_or_default());
    }

    pub fn is_down(&self) -> bool {
        self.faults_in_a_row >= DOWN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// Fills the free slots, and says how many there were.
    fn fill(pace: &mut Pace, now: Instant) -> usize {
        std::iter::from_fn(|| pace.opens_at().map(|_| pace.start(Tokens(0), now))).count()
    }

    #[test]
    fn a_burst_of_429s_halves_concurrency_once_and_answers_restore_it() {
        let start = Instant::now();
        let mut pace = Pace::new(8, None, None, start);
        let overload = Fault { wait: Some(3 * SECOND), ..Fault::new(Class::Overload, "") };
        for _ in 0..fill(&mut pace, start) {
            pace.faulted(&overload, start, start + SECOND);
            pace.end();
        }
        assert_eq!(pace.opens_at(), Some(start + 4 * SECOND));
        assert_eq!(fill(&mut pace, start), 4);
        (0..100).for_each(|_| pace.answered(Tokens(0), start));
        assert_eq!(fill(&mut pace, start), 4);
    }

    #[test]
    fn a_lone_server_error_slows_nothing_else() {
        let start = Instant::now();
        let mut pace = Pace::new(8, None, None, start);
        pace.faulted(&Fault::new(Class::Passing, ""), start, start);
        assert_eq!((pace.opens_at(), fill(&mut pace, start)), (Some(start), 8));
    }

    #[test]
    fn the_stricter_rate_limit_decides_and_output_counts_too() {
        let start = Instant::now();
        let mut pace = Pace::new(8, Some(60.0), Some(6000.0), start);
        pace.start(Tokens(50), start);
        assert_eq!(pace.opens_at(), Some(start + SECOND));
        pace.answered(Tokens(250), start);
        assert_eq!(pace.opens_at(), Some(start + 3 * SECOND));
    }
}
