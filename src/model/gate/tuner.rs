//! Finding how many calls an endpoint works on at once, from how long its replies take.
//!
//! Up to its capacity more calls take no longer, and beyond it they queue. So the tuner *holds* a level
//! while it learns how long each step's replies take there, and then runs a *trial* of another level.
//! It goes on up while most replies keep their pace, and on down while most get quicker. Only
//! neighbouring rounds are compared, so a server that changes its pace misleads it once at most.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::model::account::StepId;

/// Replies that take this many times as long as they did with no queue call for a lower level.
const SWOLLEN: f64 = 3.5;
/// No trial goes below this level.
const LOWEST: usize = 4;
/// The answers from which a held level is known well enough.
const SAMPLE: usize = 16;
/// A level is held for this many rounds of calls at most.
const LONGEST_HOLD: usize = 16;
/// A level is tried only if the usual reply would take under this part of its timeout in a full queue.
const OF_TIMEOUT: f64 = 0.4;

/// Where a call stands with the tuner.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Ticket {
    round: u32,
    step: StepId,
    /// Its place among the calls that decide a trial.
    juror: Option<usize>,
}

#[derive(Debug, Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1.0;
    }

    fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

/// The logarithm of a step's latency: where it last seemed to meet no queue, in the round before this
/// one, and in this one.
#[derive(Debug, Default)]
struct Latency {
    unqueued: Mean,
    before: Mean,
    now: Mean,
}

#[derive(Debug)]
struct Juror {
    step: StepId,
    started: Instant,
    latency: Option<Duration>,
    has_ended: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Way {
    Up,
    Down,
}

/// The way of a trial, and the factor between its level and the one before.
#[derive(Debug, Clone, Copy)]
struct Move(Way, usize);

impl Move {
    /// For a level that is likely to be better.
    const BOLD: usize = 3;
    /// For making sure that the present level is still the best.
    const WARY: usize = 2;

    /// The factor on the earlier latency that a reply must beat, and one in how many must do so.
    /// A queue delays every call, so a few quick ones show that there is none.
    fn test(self) -> (f64, usize) {
        match self {
            Self(Way::Up, Self::BOLD) => (1.3, 4),
            Self(Way::Up, _) => (1.15, 3),
            Self(Way::Down, _) => (1.0 / 1.7, 2),
        }
    }
}

#[derive(Debug)]
enum Phase {
    /// For this many answers.
    Hold {
        until: usize,
        then: Move,
    },
    Trial {
        from: usize,
        by: Move,
        jury: Vec<Juror>,
        size: usize,
    },
}

#[derive(Debug)]
pub(super) struct Tuner {
    level: usize,
    most: usize,
    phase: Phase,
    round: u32,
    answers: usize,
    paces: HashMap<StepId, Latency>,
    /// The part of their timeout that this round's replies took.
    strain: Mean,
    /// The logarithm of how much slower the latest replies were than with no queue.
    swelling: f64,
    /// Whether the level has moved since it was last held, and how many trials have failed since it did.
    has_moved: bool,
    failed: u32,
}

impl Tuner {
    pub fn new(first: usize, most: usize) -> Self {
        Self {
            level: first,
            most,
            phase: Phase::Hold { until: first.div_ceil(2), then: Move(Way::Up, Move::BOLD) },
            round: 1,
            answers: 0,
            paces: HashMap::default(),
            strain: Mean::default(),
            swelling: 0.0,
            has_moved: true,
            failed: 0,
        }
    }

    pub fn level(&self) -> usize {
        self.level
    }

    pub fn is_climbing(&self) -> bool {
        self.round == 1 || matches!(self.phase, Phase::Trial { by: Move(Way::Up, _), .. })
    }

    /// `in_flight` includes the call.
    pub fn start(&mut self, step: StepId, in_flight: usize, now: Instant) -> Ticket {
        let mut juror = None;
        // Only a call that meets the level in full can tell, and only if its step's pace is known.
        if let Phase::Trial { jury, size, .. } = &mut self.phase
            && jury.iter().filter(|juror| !juror.is_void()).count() < *size
            && 3 * in_flight > 2 * self.level
            && self.paces.get(&step).is_some_and(|pace| pace.before.count > 0.0)
        {
            juror = Some(jury.len());
            jury.push(Juror { step, started: now, latency: None, has_ended: false });
        }
        Ticket { round: self.round, step, juror }
    }

    fn juror(&mut self, ticket: Ticket) -> Option<&mut Juror> {
        match &mut self.phase {
            Phase::Trial { jury, .. } if ticket.round == self.round => jury.get_mut(ticket.juror?),
            _ => None,
        }
    }

    pub fn end(&mut self, ticket: Ticket) {
        self.juror(ticket).into_iter().for_each(|juror| juror.has_ended = true);
    }

    pub fn answered(&mut self, ticket: Ticket, latency: Duration, timeout: Duration, now: Instant) {
        self.juror(ticket).into_iter().for_each(|juror| juror.latency = Some(latency));
        let (pace, taken) = (self.paces.entry(ticket.step).or_default(), logarithm(latency));
        if ticket.round == self.round {
            pace.now.add(taken);
            if let Some(unqueued) = pace.unqueued.get() {
                self.swelling += (taken - unqueued - self.swelling) / SAMPLE as f64;
            }
            self.strain.add(latency.div_duration_f64(timeout));
            self.answers += 1;
        } else if ticket.round + 1 == self.round {
            pace.before.add(taken);
        }
        let is_swollen = self.swelling > SWOLLEN.ln() && self.answers >= SAMPLE;
        match self.phase {
            Phase::Hold { until, then } if self.answers >= until => self.try_level(then),
            // A trial must be held against the new pace alone.
            Phase::Hold { .. } if is_swollen && self.level > 2 * LOWEST => {
                let then = Move(Way::Down, Move::BOLD);
                self.begin(self.level, Phase::Hold { until: SAMPLE, then });
            }
            Phase::Hold { .. } => {}
            Phase::Trial { .. } => self.judge(now),
        }
    }

    fn judge(&mut self, now: Instant) {
        let Phase::Trial { from, by, ref jury, size } = self.phase else { return };
        let (factor, one_in) = by.test();
        let (mut in_time, mut late, needed) = (0, 0, size.div_ceil(one_in));
        for juror in jury.iter().filter(|juror| !juror.is_void()) {
            let due = self.paces[&juror.step].before.get().unwrap_or_default() + factor.ln();
            match logarithm(juror.latency.unwrap_or(now - juror.started)) > due {
                true => late += 1,
                false => in_time += usize::from(juror.latency.is_some()),
            }
        }
        let has_passed = in_time >= needed;
        if !has_passed && late <= size - needed {
            return;
        }
        if has_passed == (by.0 == Way::Up) || self.round == 2 {
            self.paces.values_mut().for_each(|pace| pace.unqueued = pace.before);
        }
        if has_passed {
            (self.has_moved, self.failed) = (true, 0);
            return self.try_level(Move(by.0, Move::BOLD));
        }
        let level = if self.has_moved { with_margin(from) } else { from };
        // Now and then it looks down, in case the level was reached by luck.
        let way = if by.0 == Way::Up && self.failed % 3 == 1 { Way::Down } else { Way::Up };
        self.hold(level.min(self.most), 1 << self.failed.min(8), way);
        self.failed += 1;
    }

    fn try_level(&mut self, by: Move) {
        let (from, strain) = (self.level, self.strain.get().unwrap_or_default());
        let level = match by {
            Move(Way::Up, factor) => from * factor.min((OF_TIMEOUT / strain) as usize).max(1),
            Move(Way::Down, factor) => (from / factor).max(LOWEST.min(from)),
        };
        let level = level.min(self.most);
        if level == from {
            return match by.0 {
                Way::Up => self.hold(level, LONGEST_HOLD, Way::Up),
                Way::Down => self.hold(with_margin(level).min(self.most), 1, Way::Up),
            };
        }
        let size = if by.1 == Move::BOLD { (level / 2).clamp(11, 31) } else { level.clamp(15, 31) };
        self.begin(level, Phase::Trial { from, by, jury: Vec::new(), size });
    }

    fn hold(&mut self, level: usize, rounds: usize, way: Way) {
        let until = (rounds.min(LONGEST_HOLD) * level).max(SAMPLE);
        self.has_moved = false;
        self.begin(level, Phase::Hold { until, then: Move(way, Move::WARY) });
    }

    fn begin(&mut self, level: usize, phase: Phase) {
        self.paces.values_mut().for_each(|pace| pace.before = std::mem::take(&mut pace.now));
        (self.level, self.phase, self.round) = (level, phase, self.round + 1);
        (self.answers, self.strain, self.swelling) = (0, Mean::default(), 0.0);
    }
}

impl Juror {
    /// Whether it ended in a fault, which says nothing of the pace.
    fn is_void(&self) -> bool {
        self.has_ended && self.latency.is_none()
    }
}

/// The capacity lies near a level that has just been reached, and a little more keeps it used.
fn with_margin(level: usize) -> usize {
    (3 * level).div_ceil(2)
}

fn logarithm(latency: Duration) -> f64 {
    latency.as_secs_f64().max(1e-6).ln()
}
