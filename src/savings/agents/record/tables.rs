//! The rows that say what became of every bundle, approach and attempt.

use crate::Tokens;
use crate::savings::agents::meter::StopReason;
use crate::savings::{Amount, ClaimGate, Validity};
use crate::table::{row, words};

words! {
    /// What became of an approach.
    pub enum Coverage { Validated, Rejected, Unanchored, NotEvaluated }
}

impl From<Validity> for Coverage {
    fn from(outcome: Validity) -> Self {
        match outcome {
            Validity::Validated => Self::Validated,
            Validity::Rejected => Self::Rejected,
            Validity::Unanchored => Self::Unanchored,
        }
    }
}

words! {
    /// Why an approach has no candidate.
    pub enum Cause { Rounds, Tokens, Withdrawn, Declined, Failed, Unfinished }
}

row! {
    /// What became of an approach.
    pub struct CoverageRow {
        /// Its bundle.
        pub bundle_id: String,
        /// The approach, which is also the `candidate_id` of its candidate.
        pub approach_id: String,
        /// Its label.
        pub label: String,
        /// True for the model's own proposal.
        pub own: bool,
        /// `validated`, `rejected`, `unanchored` or `not_evaluated`.
        pub outcome: Coverage,
        /// The gate that rejected its candidate.
        pub gate: Option<ClaimGate>,
        /// Why it was not evaluated: `rounds`, `tokens`, `withdrawn`, `declined`, `failed` or `unfinished`.
        pub cause: Option<Cause>,
        /// Why it is not validated, in words.
        pub reason: Option<String>,
        /// How many attempts were made.
        pub attempts: usize,
        /// How many of their replies could not be read.
        pub unparsable: usize,
        /// The saving that its candidate claims.
        pub claimed_saving: Option<f64>,
        /// Its candidate's measure.
        pub measure: Option<String>,
        /// The model's reasons for it.
        pub rationale: Option<String>,
        /// The concept that the debate declared as binding it.
        pub requirement: Option<String>,
        /// The hash of its candidate's structure, under which a verdict is kept.
        pub verdict_key: Option<String>,
    }
}

row! {
    /// One attempt to generate a candidate.
    #[derive(Default)]
    pub struct TryRow {
        /// The bundle.
        pub bundle_id: String,
        /// The approach.
        pub approach_id: String,
        /// The attempt, from 1.
        pub attempt: usize,
        /// The validator's outcome, or `declined`, or `unparsable`.
        pub outcome: String,
        /// The gate that rejected it.
        pub gate: Option<ClaimGate>,
        /// Why it was not validated.
        pub reason: Option<String>,
        /// The codes that it named.
        pub codes: Option<String>,
        /// The saving that it claimed.
        pub claimed_saving: Option<f64>,
        /// The limit that the claim broke, else the lowest.
        pub limit: Option<Amount>,
        /// The reply, where it could not be read.
        pub reply: Option<String>,
    }
}

row! {
    /// A person's review of a validated candidate.
    pub struct ReviewRow {
        /// The bundle.
        pub bundle_id: String,
        /// The approach.
        pub approach_id: String,
        /// The attempt that gave the candidate.
        pub attempt: usize,
        /// `approve` or `revise`; null while it waits.
        pub decision: Option<String>,
        /// The text of a `revise`, verbatim.
        pub feedback: Option<String>,
        /// For a `revise`, whether the next attempt was really fetched.
        pub honoured: Option<bool>,
        /// The saving that the candidate claims.
        pub claimed_saving: f64,
        /// The median of its feasible saving.
        pub p50: Option<Amount>,
        /// The hash of its structure.
        pub verdict_key: String,
        /// How many attempts were left, under both the attempt and the round limit.
        pub attempts_left: u32,
        /// Who answered.
        pub reviewed_by: Option<String>,
    }
}

row! {
    /// How one bundle's run went.
    pub struct BundleRunRow {
        /// The run's name and the bundle's id, as `<run>-<bundle_id>`.
        pub run_id: String,
        /// The bundle.
        pub bundle_id: String,
        /// Whether it came to an end, which reaching a limit also is.
        pub completed: bool,
        /// The limit that it reached: `rounds` or `tokens`; null if none.
        pub stop_reason: Option<StopReason>,
        /// Why it is not completed, or had nothing to do.
        pub reason: Option<String>,
        /// How many approaches it had, with the model's own.
        pub approaches: usize,
        /// How many of them were validated.
        pub validated: usize,
        /// How many generation attempts it made.
        pub rounds: u32,
        /// The prompts and replies of its debate and generation, as svep counts them.
        pub tokens: Tokens,
        /// How many earlier verdicts the proposer was given.
        pub verdicts_folded: usize,
        /// How many verdicts of the store and the bundles could not be used.
        pub verdicts_unusable: usize,
        /// How many verdicts were given on its candidates.
        pub verdicts_given: usize,
        /// How many of its candidates have the `verdict_key` of an earlier one in the cell.
        pub verdict_key_collisions: usize,
    }
}
