//! What the validator says of a candidate.

use crate::savings::{Amount, Band, Forecast, Priced};
use crate::table::words;

words! {
    /// What became of a candidate, from worst to best.
    #[derive(Default)]
    pub enum Validity {
        /// A gate stopped it.
        #[default]
        Rejected,
        /// No gate stopped it, but there is no baseline to hold it to.
        Unanchored,
        /// It passed every gate against a baseline.
        Validated,
    }
}

words! {
    /// A check that can reject a candidate, in the order in which they run.
    pub enum ClaimGate {
        /// The candidate makes sense on its own.
        Shape,
        /// Its lines are priced lines of the baseline, with the same figures.
        Baseline,
        /// Without a baseline, its codes stand in the bundle.
        Grounding,
        /// The claim is within the saving that its own figures come to.
        Arithmetic,
        /// The claim is within the 90th percentile of the feasible saving.
        P90,
        /// The claim is within the feasible saving at nominal prices.
        Nominal,
        /// The claim is within the cap of its method.
        MethodCap,
        /// The passage that binds it stands in a document that was read.
        Requirement,
        /// The checking agent has no objection.
        Checker,
        /// It lies within the run's scope.
        Dimension,
        /// No expert has rejected it.
        Expert,
    }
}

/// The validator's answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Ruling {
    /// What became of the candidate.
    pub outcome: Validity,
    /// The gate that rejected it.
    pub gate: Option<ClaimGate>,
    /// Why it is not validated, and what would help.
    pub reason: Option<String>,
    /// The limit that the claim broke, or the lowest one if it broke none.
    pub limit: Option<Amount>,
    /// The figures, if the candidate came as far as the limits.
    pub assessment: Option<Assessment>,
}

/// What a candidate's lines can save.
#[derive(Debug, Clone, PartialEq)]
pub struct Assessment {
    /// The claimed saving.
    pub claim: Amount,
    /// The lines, in the candidate's order.
    pub lines: Vec<AssessedLine>,
    /// The cost of those that the measure changes.
    pub cost: Amount,
    /// What their figures come to, less the new costs; `None` if the candidate gives none.
    pub computed: Option<Amount>,
    /// The most that the cap allows at nominal prices.
    pub nominal: Amount,
    /// The highest claim that passes every gate.
    pub max_claim: Amount,
    /// The distribution of the computed saving, or else of what the cap allows.
    pub forecast: Forecast,
}

/// An affected line, with the figures that the limits use.
#[derive(Debug, Clone, PartialEq)]
pub struct AssessedLine {
    /// Its code.
    pub code: String,
    /// The baseline's figures, or the candidate's own where there is no baseline.
    pub figures: Priced,
    /// Its figures after the measure, in a candidate that gives any.
    pub after: Option<Priced>,
    /// The most that the line can give.
    pub cap: Amount,
    /// The band of its unit price.
    pub band: Option<Band>,
}

impl AssessedLine {
    /// How much less it costs after the measure.
    pub fn saving(&self) -> Option<Amount> {
        self.after.map(|after| self.figures.total - after.total)
    }
}

impl Ruling {
    pub(super) fn new(outcome: Validity, reason: Option<String>) -> Self {
        Self { outcome, gate: None, reason, limit: None, assessment: None }
    }

    /// Rejects at `gate`, keeping the figures. An earlier rejection stands.
    #[must_use]
    pub fn reject(self, gate: ClaimGate, reason: String) -> Self {
        match self.outcome {
            Validity::Rejected => self,
            _ => {
                Self { outcome: Validity::Rejected, gate: Some(gate), reason: Some(reason), ..self }
            }
        }
    }
}
