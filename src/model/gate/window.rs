//! How many calls one endpoint may have in flight.

use std::time::{Duration, Instant};

use super::tuner::{Ticket, Tuner};
use crate::model::account::StepId;

/// An endpoint's concurrency, as the configuration gives it.
#[derive(Debug, Clone, Copy)]
pub(in crate::model) enum Concurrency {
    Fixed(usize),
    /// Found by trial, from the first number up to the second.
    Tuned(usize, usize),
}

impl Concurrency {
    pub fn most(self) -> usize {
        let (Self::Fixed(most) | Self::Tuned(_, most)) = self;
        most
    }

    pub fn at_most(self, limit: usize) -> Self {
        match self {
            Self::Fixed(most) => Self::Fixed(most.min(limit)),
            Self::Tuned(first, most) => Self::Tuned(first.min(limit), most.min(limit)),
        }
    }
}

#[derive(Debug)]
pub(super) struct Window {
    most: usize,
    tuner: Option<Tuner>,
    pub in_flight: usize,
    /// What the endpoint takes without saying that it is overloaded, and the answers since it last did.
    tolerated: Option<(f64, u32)>,
}

impl Window {
    pub fn new(concurrency: Concurrency) -> Self {
        let tuner = match concurrency {
            Concurrency::Fixed(_) => None,
            Concurrency::Tuned(first, most) => Some(Tuner::new(first, most)),
        };
        Self { most: concurrency.most(), tuner, in_flight: 0, tolerated: None }
    }

    fn level(&self) -> usize {
        self.tuner.as_ref().map_or(self.most, Tuner::level)
    }

    pub fn size(&self) -> usize {
        self.tolerated.map_or(self.level(), |(calls, _)| self.level().min(calls as usize))
    }

    /// The size that it has, or would like to try.
    pub fn wanted(&self) -> usize {
        const USEFUL: usize = 64;
        if self.tuner.is_some() { self.size().max(USEFUL.min(self.most)) } else { self.most }
    }

    /// What keeps it from being larger.
    pub fn bound(&self) -> &'static str {
        match &self.tuner {
            _ if self.size() < self.level() => "the server is overloaded",
            None => "the most that `concurrency` allows",
            Some(tuner) if tuner.is_climbing() => "trying more",
            Some(_) if self.level() == self.most => "the most without --concurrency",
            Some(_) => "more would only queue at the server",
        }
    }

    pub fn start(&mut self, step: StepId, now: Instant) -> Ticket {
        self.in_flight += 1;
        let ticket = self.tuner.as_mut().map(|tuner| tuner.start(step, self.in_flight, now));
        ticket.unwrap_or_default()
    }

    pub fn end(&mut self, ticket: Ticket) {
        self.in_flight -= 1;
        self.tuner.iter_mut().for_each(|tuner| tuner.end(ticket));
    }

    pub fn answered(&mut self, ticket: Ticket, latency: Duration, timeout: Duration, now: Instant) {
        self.tuner.iter_mut().for_each(|tuner| tuner.answered(ticket, latency, timeout, now));
        if let Some((calls, calm)) = &mut self.tolerated {
            *calm += 1;
            *calls += (0.03 * (1.0 + f64::from(*calm) / 50.0).powi(2)).max(1.0 / *calls).min(1.0);
        }
        self.tolerated.take_if(|(calls, _)| *calls >= self.most as f64);
    }

    /// A call that is still counted as in flight was one too many.
    pub fn overloaded(&mut self) {
        let calls = self.tolerated.map_or(f64::MAX, |(calls, _)| calls).min(self.in_flight as f64);
        self.tolerated = Some(((calls - 1.0).max(1.0), 0));
    }

    /// An endpoint that took not even one call was down, and has said nothing of its capacity.
    pub fn forget_overload(&mut self) {
        self.tolerated = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_shrinks_to_what_an_overloaded_server_took_and_answers_restore_it() {
        let (now, second) = (Instant::now(), Duration::from_secs(1));
        let mut window = Window::new(Concurrency::Fixed(8));
        let tickets: Vec<_> = (0..8).map(|_| window.start(StepId::default(), now)).collect();
        for ticket in &tickets[3..] {
            window.overloaded();
            window.end(*ticket);
        }
        assert_eq!(window.size(), 3);
        (0..100).for_each(|_| window.answered(tickets[0], second, second, now));
        assert_eq!(window.size(), 8);
    }
}
