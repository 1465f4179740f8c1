//! The window, the throttle and the health of one model together, against simulated servers on a
//! simulated clock.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::health::Health;
use super::throttle::Throttle;
use super::tuner::Ticket;
use super::window::{Concurrency, Window};
use crate::Tokens;
use crate::model::account::StepId;
use crate::model::quota::{Allowance, Quota};

#[derive(Clone, Copy)]
struct Server {
    /// The median of a log-normal latency.
    seconds: f64,
    slots: usize,
    per_second: f64,
    states_limit: bool,
    /// The share of calls that are refused whatever the rate.
    flakiness: f64,
}

const FREE: Server = Server {
    seconds: 2.0,
    slots: usize::MAX,
    per_second: 1e9,
    states_limit: false,
    flakiness: 0.0,
};

/// How a sweep went. The lists have an entry for each call that was taken.
#[derive(Default)]
struct Sweep {
    seconds: f64,
    work: f64,
    started: Vec<f64>,
    in_flight: Vec<usize>,
    refused_before: Vec<usize>,
}

impl Sweep {
    /// The rate at which the last half of the calls were taken, and the share that was refused meanwhile.
    fn when_warm(&self) -> (f64, f64) {
        let (half, last) = (self.started.len() / 2, self.started.len() - 1);
        let refused = (self.refused_before[last] - self.refused_before[half]) as f64;
        (half as f64 / (self.started[last] - self.started[half]), refused / (refused + half as f64))
    }
}

/// `server` says how the server is once it has taken so many calls.
fn sweep(seed: u64, calls: usize, server: impl Fn(usize) -> Server) -> Sweep {
    let (mut dice, zero, mut sweep) =
        (StdRng::seed_from_u64(seed), Instant::now(), Sweep::default());
    let mut window = Window::new(Concurrency::Tuned(4, 1024));
    let (mut throttle, mut health) = (Throttle::default(), Health::default());
    let mut queued = VecDeque::<(u64, Ticket, Instant)>::new();
    let mut served = BTreeMap::new();
    let (mut now, mut filled, mut bucket, mut serial, mut refused) = (zero, zero, f64::MAX, 0, 0);
    while sweep.started.len() < calls || window.in_flight > 0 {
        let server = server(sweep.started.len());
        bucket = server.per_second.min(bucket + (now - filled).as_secs_f64() * server.per_second);
        filled = now;
        let allowance = Allowance { limit: 60.0 * server.per_second, remaining: bucket };
        let quota = Quota { requests: server.states_limit.then_some(allowance), tokens: None };
        while let Some(call) = queued.pop_front_if(|_| served.len() < server.slots) {
            let seconds =
                server.seconds * (0.5 * dice.sample::<f64, _>(rand_distr::StandardNormal)).exp();
            sweep.work += seconds;
            served.insert((now + Duration::from_secs_f64(seconds), call.0), call);
        }
        let has_room = sweep.started.len() < calls && window.in_flight < window.size();
        let opens = health
            .opens_at(now)
            .filter(|_| has_room)
            .map(|at| throttle.free_at().unwrap_or(at).max(at));
        let answers = served.keys().next().map(|(at, _)| *at);
        now = opens.into_iter().chain(answers).min().expect("something happens next").max(now);
        if answers == Some(now) {
            let (_, (serial, ticket, sent)) = served.pop_first().unwrap();
            window.answered(ticket, now - sent, Duration::from_secs(600), now);
            throttle.told(quota, 1.0, now);
            health.answered(serial);
            window.end(ticket);
        } else if now == filled {
            serial += 1;
            let ticket = window.start(StepId::default(), now);
            health.start(serial);
            throttle.start(serial, Tokens(0), now);
            if bucket >= 1.0 && !dice.random_bool(server.flakiness) {
                bucket -= 1.0;
                queued.push_back((serial, ticket, now));
                sweep.started.push((now - zero).as_secs_f64());
                sweep.in_flight.push(window.in_flight);
                sweep.refused_before.push(refused);
                continue;
            }
            refused += 1;
            throttle.told(quota, 1.0, now);
            if !health.is_probe(serial) {
                throttle.refused(serial, now);
            }
            health.faulted(serial, 1, now);
            health.end(serial);
            window.end(ticket);
        }
    }
    Sweep { seconds: (now - zero).as_secs_f64(), ..sweep }
}

/// Checks that at least 17 of 20 seeds give what is wanted. The gate decides from small samples.
#[track_caller]
fn mostly<T: std::fmt::Debug>(figures: impl Fn(u64) -> T, is_good: impl Fn(&T) -> bool) {
    let bad: Vec<T> = (0..20).map(figures).filter(|figures| !is_good(figures)).collect();
    assert!(bad.len() <= 3, "{bad:?}");
}

#[test]
fn a_server_with_no_limit_is_soon_given_all_that_there_is() {
    // At 16 in flight this takes 290 s.
    mostly(|seed| sweep(seed, 2000, |_| FREE).seconds, |seconds| *seconds < 27.0);
}

#[test]
fn a_server_that_queues_is_kept_busy_and_not_flooded() {
    for slots in [4, 12, 40] {
        let figures = |seed| {
            let sweep = sweep(seed, 100 * slots, |_| Server { slots, ..FREE });
            (sweep.work / slots as f64 / sweep.seconds, sweep.in_flight.into_iter().max().unwrap())
        };
        mostly(figures, |(busy, most)| *busy > 0.85 && *most <= 4 * slots);
    }
}

#[test]
fn a_capacity_that_changes_is_followed() {
    for (before, after) in [(64, 4), (4, 32)] {
        let server = |calls| Server { slots: if calls < 1000 { before } else { after }, ..FREE };
        let late = |seed| sweep(seed, 4000, server).in_flight[3000..].iter().sum::<usize>() / 1000;
        mostly(late, |mean| (after..4 * after).contains(mean));
    }
}

#[test]
fn a_rate_limit_is_filled_with_few_refusals_even_when_it_changes() {
    for states_limit in [true, false] {
        for (before, after) in
            [(2.0, 2.0), (30.0, 30.0), (200.0, 200.0), (40.0, 10.0), (10.0, 40.0)]
        {
            let server = |calls| Server {
                per_second: if calls < 500 { before } else { after },
                states_limit,
                ..FREE
            };
            let figures = |seed| (before, sweep(seed, 3000, server).when_warm());
            mostly(figures, |(_, (rate, refused))| *rate > 0.9 * after && *refused < 0.05);
        }
    }
}

#[test]
fn refusals_that_have_nothing_to_do_with_the_rate_do_not_bring_it_down() {
    for flakiness in [0.01, 0.02, 0.04, 0.1, 0.3] {
        let rate =
            |seed| (flakiness, sweep(seed, 4000, |_| Server { flakiness, ..FREE }).when_warm().0);
        mostly(rate, |(_, rate)| *rate > 30.0);
    }
}
