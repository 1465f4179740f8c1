//! The row that travels through the graph: one spec or part, in one round.

use std::fmt;

use super::rules::answer::Axis;
use crate::model::Step;
use crate::table::{row, words};

words! {
    /// The axes that a round sizes, or on which two runs differ.
    pub enum Axes {
        /// The class alone.
        Class,
        /// The score alone.
        Score,
        /// Class and score.
        Both,
    }
}

impl Axes {
    pub(super) fn of(class: bool, score: bool) -> Option<Self> {
        match (class, score) {
            (true, true) => Some(Self::Both),
            (true, false) => Some(Self::Class),
            (false, true) => Some(Self::Score),
            (false, false) => None,
        }
    }

    pub(super) fn has(self, axis: Axis) -> bool {
        matches!(
            (self, axis),
            (Self::Both, _) | (Self::Class, Axis::Class) | (Self::Score, Axis::Score)
        )
    }

    pub(super) fn each(self) -> impl Iterator<Item = Axis> {
        Axis::BOTH.into_iter().filter(move |axis| self.has(*axis))
    }
}

/// Tells a cell's jobs apart. A ticket that is one job has neither number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct JobId {
    pub spec: Option<u32>,
    pub part: Option<u32>,
}

impl JobId {
    /// Such as `spec-2` and `part-1`.
    pub fn names(self) -> impl Iterator<Item = String> {
        let numbers = [("spec", self.spec), ("part", self.part)];
        numbers.into_iter().filter_map(|(name, number)| Some(format!("{name}-{}", number?)))
    }

    /// Such as `spec-2/part-1`, or `None` for the whole ticket.
    pub fn label(self) -> Option<String> {
        self.names().reduce(|spec, part| format!("{spec}/{part}"))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.label().as_deref().unwrap_or("ticket"))
    }
}

/// Gives rows that have the columns `spec` and `part` a method `job`.
macro_rules! of_a_job {
    ($($row:ty),*) => {$(
        impl $row {
            pub(in crate::estimate) fn job(&self) -> $crate::estimate::job::JobId {
                $crate::estimate::job::JobId { spec: self.spec, part: self.part }
            }
        }
    )*};
}
pub(super) use of_a_job;

row! {
    /// A job in one round. A job's rounds follow each other in its table.
    pub(super) struct Job {
        /// The number of its spec, if the request gave several.
        pub spec: Option<u32>,
        /// The number of its part, if it comes from a split.
        pub part: Option<u32>,
        /// 1, and one more for each ruling.
        pub round: u32,
        /// The axes that this round sizes.
        pub axes: Axes,
        /// Whether this round is a double run.
        pub twice: bool,
        /// Whether the assessor runs in this round. If not, the analysis of the round before holds.
        pub assess: bool,
        /// Whether it can be sized: false where the assessor has not got to an analysis.
        pub ready: bool,
        /// The spec.
        pub spec_text: String,
        /// What the part covers.
        pub part_text: Option<String>,
        /// The assessor's analysis.
        pub impact_text: String,
        /// The factual rulings so far, as they are appended to the analysis.
        pub rulings: String,
    }
}

of_a_job!(Job);

impl Job {
    /// The first round of a job.
    pub fn new(JobId { spec, part }: JobId, spec_text: String) -> Self {
        Self {
            spec,
            part,
            round: 1,
            axes: Axes::Both,
            twice: false,
            assess: true,
            ready: true,
            spec_text,
            part_text: None,
            impact_text: String::new(),
            rulings: String::new(),
        }
    }

    /// The analysis as the sizing agents read it.
    pub fn analysis(&self) -> String {
        [&*self.impact_text, &self.rulings].concat()
    }

    /// The place of an agent's call for this job and round.
    pub fn step(&self, agent: &Step) -> Step {
        Step { part: self.job().label().map(Into::into), round: self.round, ..agent.clone() }
    }

    /// Each job's rounds.
    pub fn by_job(rounds: &[Self]) -> impl Iterator<Item = &[Self]> {
        rounds.chunk_by(|a, b| a.job() == b.job())
    }
}
