//! All that has come of one approach: its attempts, its reviews, and the candidate that stands.

use itertools::Itertools;

use super::carried::State;
use super::meter::{Meter, Spent};
use super::progress::{Agenda, Progress};
use super::record::ReviewRow;
use super::replies::Proposal;
use crate::savings::verdicts::{About, verdict_key};
use crate::savings::{Approach, Gate, RuledCandidate, Validity};
use crate::table::{Rows, row};
use crate::{Halt, Hash};

/// A proposal, and the last word on it.
#[derive(Debug, Clone)]
pub struct Ruled {
    pub proposal: Proposal,
    pub judged: RuledCandidate,
}

/// What one attempt came to.
#[derive(Debug, Clone)]
pub enum Tried {
    Ruled(Box<Ruled>),
    Declined(String),
    Unparsable { reply: String, error: String },
}

/// All that has come of one approach.
#[derive(Debug, Clone, Default)]
pub struct Work {
    pub approach: Approach,
    pub attempts: Vec<Tried>,
    pub reviews: Vec<ReviewRow>,
    /// The candidate that stands.
    pub ruled: Option<Ruled>,
    /// The one that a reviewer last sent back.
    pub sent_back: Option<Proposal>,
    pub spent: Spent,
    pub halt: Option<Halt>,
}

impl State for Work {
    const COLUMN: &'static str = "work";
}

impl Work {
    pub fn on(approach: &Approach, halt: Option<Halt>) -> Self {
        Self { approach: approach.clone(), halt, ..Self::default() }
    }

    /// What reviewers have asked for, oldest first.
    pub fn feedback(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.reviews.iter().filter_map(|review| review.feedback.as_deref())
    }

    /// The codes that its attempts have named, each once.
    pub fn codes(&self) -> impl Iterator<Item = &str> {
        let lines = self.attempts.iter().flat_map(|tried| match tried {
            Tried::Ruled(ruled) => &ruled.judged.candidate.lines[..],
            _ => &[],
        });
        lines.map(|line| line.code.as_str()).unique()
    }

    /// What was wrong with the latest attempt, if it must be made again.
    pub fn fault(&self) -> Option<String> {
        match self.attempts.last()? {
            Tried::Unparsable { error, .. } => Some(error.clone()),
            Tried::Ruled(ruled) if ruled.judged.ruling.outcome == Validity::Rejected => {
                Some(format!(
                    "the validator rejected your claim of {} on the lines {:?}: {}",
                    ruled.judged.candidate.claimed_saving,
                    ruled.judged.candidate.lines.iter().map(|line| &line.code).collect_vec(),
                    ruled.judged.ruling.reason.as_deref().unwrap_or_default()
                ))
            }
            _ => None,
        }
    }

    pub fn record(&mut self, tried: Tried) {
        // A candidate that a reviewer has sent back is gone once the next attempt is in.
        if let Some(review) = self.reviews.last_mut().filter(|it| it.honoured == Some(false)) {
            (review.honoured, self.ruled) = (Some(true), None);
        }
        if let Tried::Ruled(ruled) = &tried {
            self.ruled = Some(Ruled::clone(ruled));
        }
        self.attempts.push(tried);
    }

    /// The bundle's meter, with what this approach has spent.
    pub fn meter(&self, progress: &Progress) -> Meter {
        progress.meter.after(self.spent)
    }

    /// What the debate has against the approach, with the gate at which that rejects it.
    pub fn objections(
        &self,
        agenda: &Agenda,
        Progress { debate, .. }: &Progress,
    ) -> impl Iterator<Item = (Gate, String)> + use<> {
        let unbound = debate.binding(agenda, &self.approach).and_then(Result::err);
        let objection =
            debate.objection(&self.approach).map(|why| format!("the checker objects: {why}"));
        [(Gate::Requirement, unbound), (Gate::Checker, objection)]
            .into_iter()
            .filter_map(|(gate, why)| Some((gate, why?)))
    }

    /// With the columns that people are asked by. Those on a candidate are about `ruled`.
    pub fn shown(&self, ruled: Option<&Ruled>, agenda: &Agenda, progress: &Progress) -> Rows {
        let own_attempts_left = progress.max_attempts.saturating_sub(self.spent.rounds);
        let rounds_left = self.meter(progress).rounds_left();
        self.clone().into_row_with(Shown {
            approach_id: self.approach.id.clone(),
            attempt: self.attempts.len(),
            outcome: ruled.map(|ruled| ruled.judged.ruling.outcome),
            facts: ruled.map(|ruled| ruled.judged.facts(&self.approach.label)),
            proposal_hash: ruled.map(|ruled| Hash::of_json(&ruled.proposal)),
            verdict_key: ruled.map(|ruled| verdict_key(&ruled.judged.candidate)),
            about: ruled.map(|ruled| About::of(&ruled.judged).to_json()),
            objection: self.objections(agenda, progress).next().map(|(_, why)| why),
            attempts_left: own_attempts_left.min(rounds_left.unwrap_or(u32::MAX)),
            own_attempts_left,
            rounds_left,
        })
    }
}

row! {
    pub struct Shown {
        /// The approach.
        approach_id: String,
        /// How many attempts it has had.
        attempt: usize,
        /// `validated`, `unanchored` or `rejected`; null with no candidate.
        outcome: Option<Validity>,
        /// The candidate, for a person to read.
        facts: Option<String>,
        /// The hash of all that the model proposed.
        proposal_hash: Option<Hash>,
        /// The hash of the candidate's structure.
        verdict_key: Option<String>,
        /// The candidate as a form for a verdict records it.
        about: Option<String>,
        /// Why the debate's outcome will reject it.
        objection: Option<String>,
        /// How many attempts are left, under both of the next two.
        pub attempts_left: u32,
        /// How many `max_attempts` leaves.
        own_attempts_left: u32,
        /// How many `max_rounds` leaves.
        rounds_left: Option<u32>,
    }
}
