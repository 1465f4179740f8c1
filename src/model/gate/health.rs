//! Telling an outage from items that fail, and sitting the outage out.
//!
//! Calls are numbered as they start. A model is down when several that started one after another have
//! failed, and none that started later has been answered. One call at a time then tries it again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::backoff;

/// The evidence that makes an outage.
pub(super) const DOWN: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// How many failures on either side of a new one are looked at.
const NEIGHBOURS: u64 = 32;

#[derive(Debug)]
pub(super) struct Outage {
    pub since: Instant,
    /// How many probes have failed.
    pub probes: u32,
    next_probe: Instant,
    /// The probe that is in flight.
    probe: Option<u64>,
}

#[derive(Debug, Default)]
pub(super) struct Health {
    pub last_answered: u64,
    /// The failures since then, each with its weight as evidence.
    failed: BTreeMap<u64, u32>,
    pub outage: Option<Outage>,
}

impl Health {
    /// When the next call may start, or `None` while a probe is in flight.
    pub fn opens_at(&self, now: Instant) -> Option<Instant> {
        let of_outage = |outage: &Outage| outage.probe.is_none().then_some(outage.next_probe);
        self.outage.as_ref().map_or(Some(now), of_outage)
    }

    pub fn start(&mut self, serial: u64) {
        self.outage.iter_mut().for_each(|outage| outage.probe = Some(serial));
    }

    pub fn is_probe(&self, serial: u64) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.probe == Some(serial))
    }

    pub fn end(&mut self, serial: u64) {
        self.outage
            .iter_mut()
            .for_each(|outage| _ = outage.probe.take_if(|probe| *probe == serial));
    }

    /// The server read the call, and answered or rejected it.
    pub fn answered(&mut self, serial: u64) {
        self.last_answered = self.last_answered.max(serial);
        if self.outage.take().is_some() {
            self.failed.clear();
        }
        while self.failed.first_key_value().is_some_and(|(first, _)| *first < serial) {
            self.failed.pop_first();
        }
    }

    pub fn faulted(&mut self, serial: u64, weight: u32, now: Instant) {
        if let Some(outage) = &mut self.outage {
            if outage.probe == Some(serial) {
                outage.probes += 1;
                outage.next_probe = now + backoff(outage.probes, LONGEST_PAUSE);
            }
        } else if serial > self.last_answered && weight + self.evidence_around(serial) >= DOWN {
            let next_probe = now + backoff(0, LONGEST_PAUSE);
            self.outage = Some(Outage { since: now, probes: 0, next_probe, probe: None });
        } else if serial > self.last_answered {
            self.failed.insert(serial, weight);
        }
    }

    fn evidence_around(&self, serial: u64) -> u32 {
        let before = (1..=NEIGHBOURS).map_while(|by| self.failed.get(&serial.checked_sub(by)?));
        let after = (1..=NEIGHBOURS).map_while(|by| self.failed.get(&(serial + by)));
        before.chain(after).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_down_after(answered: u64, failed: &[(u64, u32)]) -> bool {
        let mut health = Health::default();
        health.answered(answered);
        failed.iter().for_each(|(serial, weight)| health.faulted(*serial, *weight, Instant::now()));
        health.outage.is_some()
    }

    #[test]
    fn only_an_unbroken_run_of_fresh_failures_after_the_last_answer_is_an_outage() {
        assert!(is_down_after(1, &[(5, 1), (2, 1), (6, 1), (4, 0), (3, 1)]));
        assert!(is_down_after(1, &[(2, DOWN)]));
        // Quick failures among slow answers, slow failures after quick answers, and known bad items.
        assert!(!is_down_after(1, &[(3, 1), (5, 1), (7, 1), (9, 1), (11, 1)]));
        assert!(!is_down_after(9, &[(2, 1), (3, 1), (4, 1), (5, 1), (6, 1)]));
        assert!(!is_down_after(1, &[(2, 0), (3, 0), (4, 0), (5, 0), (6, 1)]));
    }
}
