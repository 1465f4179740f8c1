//! A candidate's rows, from which totals are made and reports written.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::RuledCandidate;
use super::tables::{CandidateLineRow, CandidateRow, forecast};
use crate::savings::verdicts::{Decision, Verdict};
use crate::savings::{Amount, Basis, Claim, Gate, Validity, counted};
use crate::table::column_as;

/// A candidate and its lines. Verdict stores keep them, so their columns must keep their meanings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Workings {
    pub candidate: CandidateRow,
    pub lines: Vec<CandidateLineRow>,
}

column_as!(Workings, String, |it| json!(it).to_string(), |text| serde_json::from_str(&text).ok());

impl Workings {
    pub fn of(ruled: &RuledCandidate) -> Self {
        Self { candidate: candidate(ruled), lines: lines(ruled).collect() }
    }

    /// Fills in the `counted_saving` of one project's candidates, and gives their total.
    pub fn count(project: &mut [Self]) -> Amount {
        let (places, claims): (Vec<_>, Vec<_>) =
            project.iter().enumerate().filter_map(|(at, it)| Some((at, it.claim()?))).unzip();
        let counted = counted(&claims);
        for (at, &amount) in places.into_iter().zip(&counted) {
            project[at].candidate.counted_saving = Some(amount);
        }
        counted.into_iter().sum()
    }

    fn claim(&self) -> Option<Claim<'_>> {
        let CandidateRow { outcome, claimed_saving, basis, codes, .. } = &self.candidate;
        let amount = Amount::new(claimed_saving.filter(|_| *outcome == Validity::Validated)?)?;
        let lines = self.lines.iter().map(|line| (&*line.code, line.saving.unwrap_or(line.cap)));
        Some(match *basis {
            Some(basis) => Claim { amount, basis, lines: lines.collect() },
            // A verdict that was stored without its figures may rest wholly on any of its lines.
            None => {
                let codes = codes.split(", ").filter(|code| !code.is_empty());
                Claim {
                    amount,
                    basis: Basis::Computed,
                    lines: codes.map(|code| (code, amount)).collect(),
                }
            }
        })
    }

    pub fn into_rows(all: Vec<Self>) -> (Vec<CandidateRow>, Vec<CandidateLineRow>) {
        let (candidates, lines): (_, Vec<_>) =
            all.into_iter().map(|it| (it.candidate, it.lines)).unzip();
        (candidates, lines.into_iter().flatten().collect())
    }
}

impl CandidateRow {
    /// Puts a verdict in force on the row as the expert saw it.
    pub fn decide(&mut self, verdict: &Verdict) {
        (self.verdict, self.verdict_text) = (Some(verdict.decision), Some(verdict.in_words()));
        if verdict.decision == Decision::Rejected {
            (self.outcome, self.gate) = (Validity::Rejected, Some(Gate::Expert));
            self.reason.clone_from(&self.verdict_text);
        }
    }
}

fn candidate(ruled: &RuledCandidate) -> CandidateRow {
    let RuledCandidate { candidate, ruling, site, verdict, .. } = ruled;
    let (assessment, forecast) = (ruling.assessment.as_ref(), forecast(ruled));
    let percentiles = [0, 1, 2].map(|which| forecast.map(|forecast| forecast.percentiles[which]));
    let [p10, p50, p90] = percentiles.map(|percentile| Some(percentile?.value));
    let [p10_se, p50_se, p90_se] = percentiles.map(|percentile| Some(percentile?.standard_error));
    CandidateRow {
        candidate_id: ruled.candidate_id.clone(),
        bundle_id: ruled.site.bundle_id.clone(),
        label: candidate.measure.clone(),
        method: candidate.method.clone(),
        codes: candidate.lines.iter().map(|line| &line.code).join(", "),
        outcome: ruling.outcome,
        gate: ruling.gate,
        reason: ruling.reason.clone(),
        claimed_saving: Some(candidate.claimed_saving).filter(|claim| claim.is_finite()),
        limit: ruling.limit,
        max_claim: assessment.map(|assessment| assessment.max_claim),
        affected_cost: assessment.map(|assessment| assessment.cost),
        nominal_saving: assessment.map(|assessment| assessment.nominal),
        p10,
        p50,
        p90,
        p10_se,
        p50_se,
        p90_se,
        chance: forecast.map(|forecast| forecast.chance),
        degenerate: forecast.map(|forecast| forecast.degenerate),
        draws: forecast.map(|_| site.draws),
        draws_kept: forecast.map(|forecast| forecast.samples.len()),
        basis: Some(candidate.basis()),
        computed_saving: assessment.and_then(|assessment| assessment.computed),
        counted_saving: None,
        new_costs: (!candidate.new_costs.is_empty())
            .then(|| json!(candidate.new_costs).to_string()),
        rationale: ruled.rationale.clone(),
        document: ruled.binding.as_ref().map(|binding| binding.document.clone()),
        passage: ruled.binding.as_ref().map(|binding| binding.passage.clone()),
        verdict: verdict.as_ref().map(|verdict| verdict.decision),
        verdict_text: verdict.as_ref().map(|verdict| verdict.in_words()),
        warning: ruled.warning_in_words(),
        project: site.name.clone(),
        currency: site.currency.clone(),
        baseline_total: site.baseline_total,
    }
}

fn lines(ruled: &RuledCandidate) -> impl Iterator<Item = CandidateLineRow> {
    ruled.ruling.assessment.iter().flat_map(|assessment| {
        assessment.lines.iter().enumerate().map(|(position, line)| CandidateLineRow {
            candidate_id: ruled.candidate_id.clone(),
            bundle_id: ruled.site.bundle_id.clone(),
            code: line.code.clone(),
            description: ruled.site.line(&line.code).and_then(|it| it.description.clone()),
            unit: ruled.site.line(&line.code).and_then(|it| it.unit.clone()),
            quantity: line.figures.quantity,
            unit_price: line.figures.unit_price,
            total: line.figures.total,
            quantity_after: line.after.map(|after| after.quantity),
            unit_price_after: line.after.map(|after| after.unit_price),
            saving: line.saving(),
            cap: line.cap,
            distribution: line.band.map(|band| band.distribution),
            low: line.band.map(|band| band.low),
            high: line.band.map(|band| band.high),
            variance_share: assessment.forecast.variance_shares.get(position).copied(),
        })
    })
}
