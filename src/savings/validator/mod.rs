//! The validator: six gates that decide whether a claimed saving holds.
//!
//! `lines` has the three gates on a candidate's lines. The other three are limits on its claim, and
//! stand here. A [`Validator`] has no state that changes, so one serves any number of threads.

mod lines;
mod rules;
mod ruling;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use rules::Rules;
pub use ruling::{AssessedLine, Assessment, Gate, Ruling, Validity};

use super::simulation::{Simulation, Term};
use super::{Amount, Baseline, Candidate, Priced};
use crate::Result;
use crate::documents::Bundle;

const UNANCHORED: &str =
    "there is no baseline, so nothing confirms that its codes are cost lines or what they cost";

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
        let figures: Vec<_> =
            candidate.lines.iter().map(|line| lines::figures(line, ground)).collect();
        let passed = match ground {
            Ground::Baseline(_) => Ruling::new(Validity::Validated, None),
            Ground::Text(_) => Ruling::new(Validity::Unanchored, Some(UNANCHORED.to_owned())),
        };
        if let Some((gate, faults)) = self.line_faults(candidate, &figures, ground) {
            return passed.reject(gate, faults.join("; "));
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

    fn line_faults(
        &self,
        candidate: &Candidate,
        figures: &[Option<Priced>],
        ground: &Ground,
    ) -> Option<(Gate, Vec<String>)> {
        let failed = |gate, faults: Vec<String>| (!faults.is_empty()).then_some((gate, faults));
        failed(Gate::Shape, lines::shape(candidate, figures)).or_else(|| match ground {
            Ground::Baseline(baseline) => failed(
                Gate::Baseline,
                lines::baseline(&candidate.lines, baseline, self.rules.tolerance),
            ),
            Ground::Text(bundle) => {
                failed(Gate::Grounding, lines::grounding(&candidate.lines, bundle))
            }
        })
    }

    fn assess(
        &self,
        candidate: &Candidate,
        figures: &[Priced],
        claim: Amount,
        keep_draws: usize,
    ) -> (Assessment, Vec<Limit<'_>>) {
        let cap = self.rules.cap;
        let lines: Vec<_> = (candidate.lines.iter().zip(figures))
            .map(|(line, &figures)| AssessedLine {
                code: line.code.clone(),
                figures,
                cap: cap * figures.total,
                band: candidate.assumptions.get(&line.code).copied(),
            })
            .collect();
        let terms: Vec<_> = (lines.iter())
            .map(|line| Term {
                code: &line.code,
                exposure: (cap * line.figures.quantity).to_f64(),
                unit_price: line.figures.unit_price.to_f64(),
                band: line.band,
            })
            .collect();
        let cost: Amount = figures.iter().map(|figures| figures.total).sum();
        let nominal = cap * cost;
        let forecast = self.simulation.forecast(&terms, nominal, claim, keep_draws);

        let [.., p90] = forecast.percentiles;
        let mut limits = vec![
            Limit { gate: Gate::P90, amount: p90.value, cap, method: None },
            Limit { gate: Gate::Nominal, amount: nominal, cap, method: None },
        ];
        limits.extend(self.rules.method_cap_of(candidate).map(|(method, cap)| Limit {
            gate: Gate::MethodCap,
            amount: cap * cost,
            cap,
            method: Some(method),
        }));
        let max_claim = limits.iter().map(|limit| limit.amount).fold(nominal, Amount::min);
        (Assessment { claim, lines, cost, nominal, max_claim, forecast }, limits)
    }
}

/// The highest claim that one gate lets through.
struct Limit<'a> {
    gate: Gate,
    amount: Amount,
    cap: Amount,
    method: Option<&'a str>,
}

impl Limit<'_> {
    /// It ends with the lowest of all the limits, so that the next attempt does not just meet the next gate.
    fn reason(&self, Assessment { claim, cost, max_claim, .. }: &Assessment) -> String {
        let what = match (self.gate, self.method) {
            (_, Some(method)) => format!("the cap for `{method}`"),
            (Gate::P90, _) => "the 90th percentile of the feasible saving".to_owned(),
            _ => "the feasible saving at nominal prices".to_owned(),
        };
        format!(
            "the claim of {claim} is above {}, {what} ({} of lines that cost {cost}): \
             claim at most {max_claim}",
            self.amount,
            self.cap.as_percent()
        )
    }
}
