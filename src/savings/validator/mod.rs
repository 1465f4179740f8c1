//! The validator: the gates that decide whether a claimed saving holds.
//!
//! `lines` has the gates on a candidate's lines, and `limits` those on its claim.
//! A [`Validator`] has no state that changes, so one serves any number of threads.

mod limits;
mod lines;
mod rules;
mod ruling;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use rules::Rules;
pub use ruling::{AssessedLine, Assessment, ClaimGate, Ruling, Validity};

use super::simulation::Simulation;
use super::{Amount, Baseline, Basis, Candidate, Priced};
use crate::Result;
use crate::documents::Bundle;

const UNANCHORED: &str =
    "there is no baseline, so nothing confirms that its codes are cost lines or what they cost";
const NO_FIGURES: &str = "nothing says what its lines cost after the measure: \
    give each line's `quantity_after` and `unit_price_after`";

/// What candidates are held to.
#[derive(Debug, Clone)]
pub enum Ground {
    /// The project's cost lines.
    Baseline(Arc<Baseline>),
    /// A bundle that has no baseline. Nothing is validated on its text.
    Text(Arc<Bundle>),
}

impl Ground {
    /// The cost lines, if there are any.
    pub fn baseline(&self) -> Option<&Baseline> {
        match self {
            Self::Baseline(baseline) => Some(baseline),
            Self::Text(_) => None,
        }
    }
}

/// Judges candidates under one set of rules.
#[derive(Debug, Clone)]
pub struct Validator {
    rules: Rules,
    simulation: Simulation,
}

impl Validator {
    /// Fails if a rule is out of range.
    pub fn new(rules: Rules, seed: u64) -> Result<Self> {
        rules.check()?;
        Ok(Self { simulation: Simulation::new(seed, rules.draws, rules.correlation), rules })
    }

    /// The rules that it judges by.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Runs the gates in order, up to the first that fails. The ruling holds the first `keep_draws` draws.
    pub fn validate(&self, candidate: &Candidate, ground: &Ground, keep_draws: usize) -> Ruling {
        self.rule_on(candidate, ground, keep_draws, self.rules.require_arithmetic)
    }

    /// The same for a first idea, which need not have its figures yet.
    pub fn try_out(&self, candidate: &Candidate, ground: &Ground) -> Ruling {
        self.rule_on(candidate, ground, 0, false)
    }

    fn rule_on(
        &self,
        candidate: &Candidate,
        ground: &Ground,
        keep_draws: usize,
        needs_figures: bool,
    ) -> Ruling {
        let figures = lines::figures(candidate, ground);
        let passed = match ground {
            Ground::Baseline(_) => Ruling::new(Validity::Validated, None),
            Ground::Text(_) => Ruling::new(Validity::Unanchored, Some(UNANCHORED.to_owned())),
        };
        let (affected, tolerance) = (&candidate.lines, self.rules.tolerance);
        let (gate, faults) = match (lines::shape(candidate, &figures), ground) {
            (faults, _) if !faults.is_empty() => (ClaimGate::Shape, faults),
            (_, Ground::Text(bundle)) => (ClaimGate::Grounding, lines::grounding(affected, bundle)),
            (_, Ground::Baseline(it)) => {
                (ClaimGate::Baseline, lines::baseline(affected, it, tolerance))
            }
        };
        if !faults.is_empty() {
            return passed.reject(gate, faults.join("; "));
        }
        if needs_figures && candidate.basis() == Basis::Cap {
            return passed.reject(ClaimGate::Arithmetic, NO_FIGURES.to_owned());
        }
        let figures: Option<Vec<Priced>> = figures.into_iter().collect();
        let (Some(figures), Some(claim)) = (figures, Amount::new(candidate.claimed_saving)) else {
            return passed;
        };

        let (assessment, limits) = self.assess(candidate, &figures, claim, keep_draws);
        let broken = limits.into_iter().find(|limit| claim > limit.amount);
        let limit = Some(broken.as_ref().map_or(assessment.max_claim, |limit| limit.amount));
        let ruling = match broken {
            Some(limit) => passed.reject(limit.gate, limit.reason(&assessment)),
            None => passed,
        };
        Ruling { limit, assessment: Some(assessment), ..ruling }
    }

    /// What a candidate's figures come to, whatever it claims.
    pub fn computed_saving(&self, candidate: &Candidate, ground: &Ground) -> Option<Amount> {
        let figures: Option<Vec<_>> = lines::figures(candidate, ground).into_iter().collect();
        limits::computed(candidate, &self.assessed_lines(candidate, &figures?))
    }
}
