//! Spacing calls out in time.

use std::time::{Duration, Instant};

/// Exponential backoff with jitter, for the `nth` fault from 0.
pub(in crate::model) fn backoff(nth: u32, longest: Duration) -> Duration {
    const FIRST: Duration = Duration::from_millis(250);
    FIRST.saturating_mul(1 << nth.min(16)).min(longest).mul_f64(rand::random_range(0.5..1.0))
}

/// Spreads a limit evenly, as providers also enforce theirs over spans shorter than a minute.
#[derive(Debug, Clone, Copy)]
pub(super) struct Rate {
    pub per_second: f64,
    pub free_at: Instant,
}

impl Rate {
    /// Timers fire late, and the time lost to that can be made up.
    const SLACK: Duration = Duration::from_millis(20);

    pub fn charge(&mut self, units: u64, now: Instant) {
        let start = self.free_at.max(now.checked_sub(Self::SLACK).unwrap_or(now));
        self.free_at = start + Duration::from_secs_f64(units as f64 / self.per_second);
    }
}

/// A limit on requests and one on tokens.
#[derive(Debug, Default)]
pub(super) struct Rates {
    pub requests: Option<Rate>,
    pub tokens: Option<Rate>,
}

impl Rates {
    pub fn free_at(&self) -> Option<Instant> {
        self.requests.iter().chain(&self.tokens).map(|rate| rate.free_at).max()
    }

    pub fn charge(&mut self, requests: u64, tokens: u64, now: Instant) {
        self.requests.iter_mut().for_each(|rate| rate.charge(requests, now));
        self.tokens.iter_mut().for_each(|rate| rate.charge(tokens, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stricter_rate_limit_decides_and_output_counts_too() {
        let (start, second) = (Instant::now(), Duration::from_secs(1));
        let rate = |per_second| Some(Rate { per_second, free_at: start });
        let mut rates = Rates { requests: rate(1.0), tokens: rate(100.0) };
        rates.charge(1, 50, start);
        assert_eq!(rates.free_at(), Some(start + second));
        rates.charge(0, 250, start);
        assert_eq!(rates.free_at(), Some(start + 3 * second));
    }
}
