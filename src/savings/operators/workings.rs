//! A candidate's rows, from which totals are made and reports written.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CandidateLineRow, CandidateRow};
use crate::savings::verdicts::{Decision, Verdict};
use crate::savings::{Amount, Basis, Claim, ClaimGate, Validity, counted};
use crate::table::column_as;

/// A candidate and its lines. Verdict stores keep them, so their columns must keep their meanings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Workings {
    pub candidate: CandidateRow,
    pub lines: Vec<CandidateLineRow>,
}

column_as!(Workings, String, |it| json!(it).to_string(), |text| serde_json::from_str(&text).ok());

impl Workings {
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
        let lines = match basis {
            Some(_) => {
                self.lines.iter().map(|it| (&*it.code, it.saving.unwrap_or(it.cap))).collect()
            }
            // A verdict that was stored without its figures may rest wholly on any of its lines.
            None => codes.split(", ").filter(|it| !it.is_empty()).map(|it| (it, amount)).collect(),
        };
        Some(Claim { amount, basis: basis.unwrap_or(Basis::Computed), lines })
    }

    pub fn into_rows(all: Vec<Self>) -> (Vec<CandidateRow>, Vec<CandidateLineRow>) {
        let (candidates, lines): (_, Vec<_>) =
            all.into_iter().map(|it| (it.candidate, it.lines)).unzip();
        (candidates, lines.into_iter().flatten().collect())
    }
}

impl CandidateRow {
    /// Rejects it at `gate`, unless an earlier gate has.
    pub fn reject(&mut self, gate: ClaimGate, reason: String) {
        if self.gate.is_none() {
            (self.outcome, self.gate, self.reason) = (Validity::Rejected, Some(gate), Some(reason));
        }
    }

    /// Tells of a verdict, which does not yet change the outcome.
    pub fn mention(&mut self, verdict: &Verdict) {
        (self.verdict, self.verdict_text) = (Some(verdict.decision), Some(verdict.in_words()));
    }

    /// Puts a verdict in force.
    pub fn decide(&mut self, verdict: &Verdict) {
        self.mention(verdict);
        if verdict.decision == Decision::Rejected {
            self.reject(ClaimGate::Expert, verdict.in_words());
        }
    }
}

impl CandidateLineRow {
    pub fn name(&self) -> String {
        format!("{} {}", self.code, self.description.as_deref().unwrap_or_default())
    }

    /// Its quantity, unit price and cost before the measure.
    pub fn before(&self) -> [Amount; 3] {
        [self.quantity, self.unit_price, self.total]
    }

    /// The same after it.
    pub fn after(&self) -> Option<[Amount; 3]> {
        Some([self.quantity_after?, self.unit_price_after?, self.total - self.saving?])
    }
}
