//! A candidate with all that has been said of it, and how a reviewer or an expert is shown that.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::{CandidateLineRow, CandidateRow, Site};
use crate::savings::verdicts::Verdict;
use crate::savings::wording::{exactly, sum};
use crate::savings::{Amount, AssessedLine, Candidate, Forecast, Ruling};

/// A candidate, and what became of it.
#[derive(Debug, Clone)]
pub struct RuledCandidate {
    pub site: Arc<Site>,
    pub candidate: Candidate,
    /// The validator's ruling, to which the later gates and the experts add.
    pub row: CandidateRow,
    pub lines: Vec<CandidateLineRow>,
    pub forecast: Option<Forecast>,
    /// An expert's on this very candidate. The outcome follows it only once it is [decided](Self::decide).
    pub verdict: Option<Arc<Verdict>>,
    /// Every verdict that it has had, in the store's order.
    pub history: Vec<Verdict>,
}

impl RuledCandidate {
    /// The `id` is unique within its cell.
    pub fn new(id: &str, site: Arc<Site>, candidate: Candidate, ruling: Ruling) -> Self {
        let Candidate { new_costs, claimed_saving, .. } = &candidate;
        let mut row = CandidateRow {
            candidate_id: id.into(),
            bundle_id: site.bundle_id.clone(),
            label: candidate.measure.clone(),
            method: candidate.method.clone(),
            codes: candidate.codes().join(", "),
            outcome: ruling.outcome,
            gate: ruling.gate,
            reason: ruling.reason,
            claimed_saving: claimed_saving.is_finite().then_some(*claimed_saving),
            basis: Some(candidate.basis()),
            new_costs: (!new_costs.is_empty()).then(|| json!(new_costs).to_string()),
            limit: ruling.limit,
            project: site.name.clone(),
            currency: site.currency.clone(),
            baseline_total: site.baseline_total,
            ..CandidateRow::default()
        };
        let mut lines = Vec::new();
        let forecast = ruling.assessment.map(|assessment| {
            let forecast = assessment.forecast;
            row.computed_saving = assessment.computed;
            row.max_claim = Some(assessment.max_claim);
            row.affected_cost = Some(assessment.cost);
            row.nominal_saving = Some(assessment.nominal);
            [row.p10, row.p50, row.p90] = forecast.percentiles.map(|it| Some(it.value));
            [row.p10_se, row.p50_se, row.p90_se] =
                forecast.percentiles.map(|it| Some(it.standard_error));
            (row.chance, row.degenerate) = (Some(forecast.chance), Some(forecast.degenerate));
            row.draws = Some(forecast.histogram.iter().map(|bar| bar.draws as usize).sum());
            row.draws_kept = Some(forecast.samples.len());
            let mut shares = forecast.variance_shares.iter().copied();
            let line = |line| line_row(&row, &site, line, shares.next());
            lines.extend(assessment.lines.into_iter().map(line));
            forecast
        });
        Self { site, candidate, row, lines, forecast, verdict: None, history: Vec::new() }
    }

    /// Gives the last word to the later of two verdicts: the one that it has, and one `given` in this run.
    pub fn decide(&mut self, given: Option<&Verdict>) {
        let both = self.verdict.take().into_iter().chain(given.cloned().map(Arc::new));
        self.verdict = both.max_by_key(|verdict| verdict.decided_at);
        self.verdict.iter().for_each(|verdict| self.row.decide(verdict));
    }

    /// All that a person needs in order to judge it.
    pub fn facts(&self, approach: &str) -> String {
        let (row, mut facts) = (&self.row, String::new());
        let mut say = |name: &str, text: Option<&str>| {
            if let Some(text) = text.filter(|text| !text.is_empty()) {
                // A model's text could otherwise move the cursor, or pass for another line of the question.
                facts += &format!("{name:<9} {}\n", text.replace(char::is_control, " "));
            }
        };
        say("Project", row.project.as_deref());
        say("Approach", Some(&format!("{}: {approach}", row.candidate_id)));
        say("Measure", (row.label != approach).then_some(&row.label));
        say("Why", row.rationale.as_deref());
        if let (Some(document), Some(passage)) = (&row.document, &row.passage) {
            say("Bound by", Some(&format!("{document}: “{passage}”")));
        }
        let figures = self.figures().unwrap_or_else(|| vec![("Lines", row.codes.clone())]);
        figures.iter().for_each(|(name, text)| say(name, Some(text)));
        let claim = sum(self.candidate.claimed_saving);
        let currency = row.currency.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        say("Claim", Some(&format!("{claim}{currency}, {}", row.outcome)));
        say("Note", row.reason.as_deref());
        say("Verdict", row.verdict_text.as_deref());
        say("Warning", row.warning.as_deref());
        facts
    }

    /// Its arithmetic, if it came as far as the limits.
    fn figures(&self) -> Option<Vec<(&'static str, String)>> {
        let (row, mut facts) = (&self.row, Vec::new());
        let product = |[quantity, price, total]: [Amount; 3]| {
            format!("{} x {} = {}", exactly(quantity), exactly(price), sum(total))
        };
        for line in &self.lines {
            facts.push(("Line", format!("{}: {}", line.name(), product(line.before()))));
            facts.extend(line.after().map(|after| ("  after", product(after))));
        }
        for cost in &self.candidate.new_costs {
            facts.push(("New cost", format!("{} {}", sum(cost.amount), cost.description)));
        }
        let [p10, p50, p90, cap] = [row.p10?, row.p50?, row.p90?, row.nominal_saving?].map(sum);
        let range = match row.degenerate? {
            true => "no price is uncertain".to_owned(),
            false => format!("P10 {p10}, P50 {p50}, P90 {p90}"),
        };
        facts.push(match row.computed_saving {
            Some(saving) => ("Computed", format!("{} ({range})", sum(saving))),
            None => ("Cap", format!("{cap} ({range}). No figures show what it saves")),
        });
        facts.push(("Limit", sum(row.max_claim?)));
        Some(facts)
    }
}

fn line_row(
    of: &CandidateRow,
    site: &Site,
    line: AssessedLine,
    share: Option<f64>,
) -> CandidateLineRow {
    let known = site.ground.baseline().and_then(|baseline| baseline.line(&line.code).ok());
    CandidateLineRow {
        candidate_id: of.candidate_id.clone(),
        bundle_id: of.bundle_id.clone(),
        description: known.and_then(|it| it.description.clone()),
        unit: known.and_then(|it| it.unit.clone()),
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
        variance_share: share,
        code: line.code,
    }
}
