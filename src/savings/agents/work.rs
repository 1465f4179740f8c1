//! All that has come of one approach: its attempts, its reviews, and the candidate that stands.

use indexmap::IndexSet;
use itertools::Itertools;

use super::debate::Case;
use super::meter::{Meter, Spent};
use super::progress::{Agenda, Progress};
use super::record::{ReviewRow, TryRow};
use super::replies::{Offer, Proposal};
use crate::graph::{Decided, State};
use crate::savings::verdicts::{About, verdict_key};
use crate::savings::{Approach, RuledCandidate, Validity};
use crate::table::{Rows, row};
use crate::{Halt, Hash};

/// The outcomes of an attempt that gives no candidate.
pub const DECLINED: &str = "declined";
pub const UNPARSABLE: &str = "unparsable";

/// All that has come of one approach.
#[derive(Clone, Default)]
pub struct Work {
    pub approach: Approach,
    pub case: Case,
    pub attempts: Vec<TryRow>,
    /// The codes that they have named.
    pub codes: IndexSet<String>,
    /// What was wrong with the latest, if it must be made again.
    pub fault: Option<String>,
    pub reviews: Vec<ReviewRow>,
    /// The latest that the validator has ruled on.
    pub proposal: Proposal,
    /// Its candidate, while that stands.
    pub ruled: Option<RuledCandidate>,
    /// The one that a reviewer last sent back.
    pub sent_back: Option<Proposal>,
    pub spent: Spent,
    /// The bundle's, with what this approach has spent.
    pub meter: Meter,
    pub halt: Option<Halt>,
}
impl State for Work {
    const COLUMN: &'static str = "work";
}

impl Work {
    pub fn on(approach: &Approach, agenda: &Agenda, progress: &Progress) -> Self {
        let case = progress.debate.case(agenda, approach);
        Self { approach: approach.clone(), case, meter: progress.meter, ..Self::default() }
    }

    pub fn spend(&mut self, more: Spent) {
        self.spent.add(more);
        self.meter.spent.add(more);
    }

    /// What reviewers have asked for, oldest first.
    pub fn feedback(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.reviews.iter().filter_map(|review| review.feedback.as_deref())
    }

    /// Adds an attempt, and puts any proposal in it before the validator.
    pub fn attempt(&mut self, offer: Offer, agenda: &Agenda) {
        // A candidate that a reviewer has sent back is gone once the next attempt is in.
        if let Some(review) = self.reviews.last_mut().filter(|it| it.honoured == Some(false)) {
            (review.honoured, self.ruled) = (Some(true), None);
        }
        let mut tried = TryRow {
            bundle_id: agenda.bundle().id().to_owned(),
            approach_id: self.approach.id.clone(),
            attempt: self.attempts.len() + 1,
            ..TryRow::default()
        };
        self.fault = None;
        match offer {
            Offer::Made(proposal) => {
                let row = &self.rule_on(proposal, agenda).row;
                (tried.outcome, tried.reason) = (row.outcome.to_string(), row.reason.clone());
                (tried.gate, tried.limit) = (row.gate, row.limit);
                (tried.codes, tried.claimed_saving) = (Some(row.codes.clone()), row.claimed_saving);
            }
            Offer::Declined(why) => (tried.outcome, tried.reason) = (DECLINED.into(), Some(why)),
            Offer::Unreadable { reply, error } => {
                (tried.outcome, tried.reply) = (UNPARSABLE.into(), Some(reply));
                (tried.reason, self.fault) = (Some(error.clone()), Some(error));
            }
        }
        self.attempts.push(tried);
    }

    fn rule_on(&mut self, proposal: Proposal, agenda: &Agenda) -> &RuledCandidate {
        let (validation, site) = (&agenda.library().validation, agenda.briefing.site.clone());
        let candidate = self.approach.adopt(proposal.candidate());
        let ruling = validation.validate(&candidate, &site.ground);
        self.codes.extend(candidate.codes().map(String::from));
        self.fault = ruling.gate.and(ruling.reason.as_ref()).map(|reason| {
            let (claim, codes) = (candidate.claimed_saving, candidate.codes().collect_vec());
            format!("the validator rejected your claim of {claim} on the lines {codes:?}: {reason}")
        });
        let mut ruled = RuledCandidate::new(&self.approach.id, site, candidate, ruling);
        ruled.row.rationale = Some(proposal.rationale.clone()).filter(|it| !it.trim().is_empty());
        if let Some(Ok(binding)) = self.case.binding.clone() {
            (ruled.row.document, ruled.row.passage) =
                (Some(binding.document), Some(binding.passage));
        }
        validation.standing.recall(&mut ruled);
        self.proposal = proposal;
        self.ruled.insert(ruled)
    }

    /// Adds a person's word on the candidate, and says whether it is sent back.
    pub fn review(
        &mut self,
        Decided { decision, decision_text, decision_by, .. }: Decided,
    ) -> bool {
        let (Some(ruled), Some(tried)) = (&self.ruled, self.attempts.last()) else { return false };
        let feedback = decision_text.filter(|_| decision.as_deref() == Some("revise"));
        self.sent_back = feedback.as_ref().map(|_| self.proposal.clone());
        self.reviews.push(ReviewRow {
            bundle_id: tried.bundle_id.clone(),
            approach_id: tried.approach_id.clone(),
            attempt: tried.attempt,
            decision,
            honoured: feedback.as_ref().map(|_| false),
            feedback,
            claimed_saving: ruled.candidate.claimed_saving,
            p50: ruled.row.p50,
            verdict_key: verdict_key(&ruled.candidate),
            attempts_left: self.attempts_left(),
            reviewed_by: decision_by,
        });
        self.sent_back.is_some()
    }

    pub fn own_attempts_left(&self) -> u32 {
        self.meter.max_attempts.saturating_sub(self.spent.rounds)
    }

    fn attempts_left(&self) -> u32 {
        self.own_attempts_left().min(self.meter.rounds_left().unwrap_or(u32::MAX))
    }

    /// With the columns that people are asked by. Those on the candidate are null unless it `is_asked_about`.
    pub fn shown(self, is_asked_about: bool) -> Rows {
        let ruled = self.ruled.as_ref().filter(|_| is_asked_about);
        let shown = Shown {
            approach_id: self.approach.id.clone(),
            attempt: self.attempts.len(),
            outcome: ruled.map(|ruled| ruled.row.outcome),
            facts: ruled.map(|ruled| ruled.facts(&self.approach.label)),
            proposal_hash: ruled.map(|_| Hash::of_json(&self.proposal)),
            verdict_key: ruled.map(|ruled| verdict_key(&ruled.candidate)),
            about: ruled.map(|ruled| About::of(ruled).to_json()),
            objection: self.case.objections().next().map(|(_, why)| why),
            attempts_left: self.attempts_left(),
            own_attempts_left: self.own_attempts_left(),
            rounds_left: self.meter.rounds_left(),
        };
        self.into_row_with(shown)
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
        attempts_left: u32,
        /// How many `max_attempts` leaves.
        own_attempts_left: u32,
        /// How many `max_rounds` leaves.
        rounds_left: Option<u32>,
    }
}
