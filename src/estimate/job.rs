//! The row that travels through the graph: one spec or part, as it stands in one round.

use std::fmt;
use std::sync::Arc;

use super::record::Record;
use super::rules::Axis;
use crate::Hash;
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

    pub(super) fn each(self) -> impl Iterator<Item = Axis> + Clone {
        let left_out = [(Self::Score, Axis::Class), (Self::Class, Axis::Score)];
        Axis::BOTH.into_iter().filter(move |axis| !left_out.contains(&(self, *axis)))
    }
}

row! {
    /// Tells a cell's jobs apart. A ticket that is one job has neither number.
    #[derive(Copy, Default, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
    pub struct JobId {
        /// The number of the spec, where a request gave several.
        pub spec: Option<u32>,
        /// The number of the part of a split.
        pub part: Option<u32>,
    }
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

row! {
    /// A job in one round.
    pub(super) struct Job {
        /// The number of its spec, if the request gave several.
        pub spec_number: Option<u32>,
        /// The number of its part, if it comes from a split.
        pub part_number: Option<u32>,
        /// The spec.
        pub spec: Arc<str>,
        /// What the part covers.
        pub part: Option<Arc<str>>,
        /// The assessor's analysis, with the rulings after it.
        pub impact: Arc<str>,
        /// The factual rulings so far.
        pub rulings: String,
        /// The hash of the sources that its agents can read.
        pub manifest_hash: Hash,
        /// The files that the specifier read, a line each.
        pub read: Option<Arc<str>>,
        /// The axes that this round sizes.
        pub axes: Axes,
        /// Whether this round is a double run.
        pub twice: bool,
        /// Whether the assessor runs in this round. If not, the analysis of the round before holds.
        pub assess: bool,
        /// Whether it has turned out too large to size whole.
        pub split: bool,
        /// What its rounds have come to.
        pub record: Record,
    }
}

impl Job {
    /// A job before its first round.
    pub fn new(id: JobId, spec: Arc<str>, part: Option<Arc<str>>, manifest_hash: Hash) -> Self {
        Self {
            spec_number: id.spec,
            part_number: id.part,
            spec,
            part,
            impact: "".into(),
            rulings: String::new(),
            manifest_hash,
            read: None,
            axes: Axes::Both,
            twice: false,
            assess: true,
            split: false,
            record: Record::default(),
        }
    }

    pub fn id(&self) -> JobId {
        JobId { spec: self.spec_number, part: self.part_number }
    }
}
