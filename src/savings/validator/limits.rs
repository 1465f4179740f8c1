//! The gates that limit a claim: `arithmetic`, `p90`, `nominal` and `method_cap`.

use super::{AssessedLine, Assessment, ClaimGate, Validator, lines};
use crate::savings::simulation::Term;
use crate::savings::{AffectedLine, Amount, Basis, Candidate, Priced};

/// The highest claim that one gate lets through.
pub struct Limit<'a> {
    pub gate: ClaimGate,
    pub amount: Amount,
    cap: Amount,
    method: Option<&'a str>,
}

impl Validator {
    /// The figures of a candidate whose lines are sound, and its limits in the order of the gates.
    pub(super) fn assess(
        &self,
        candidate: &Candidate,
        figures: &[Priced],
        claim: Amount,
        keep_draws: usize,
    ) -> (Assessment, Vec<Limit<'_>>) {
        let (cap, lines) = (self.rules.cap, self.assessed_lines(candidate, figures));
        let allowed_by = |cap| lines.iter().map(|line| allowance(line, cap)).sum::<Amount>();
        let (computed, nominal) = (computed(candidate, &lines), allowed_by(cap));
        let unit_price = new_costs(candidate).to_f64();
        let new_costs = Term { code: "", exposure: -1.0, unit_price, band: None };
        let terms: Vec<_> = lines.iter().map(|line| term(line, cap)).chain([new_costs]).collect();
        let forecast =
            self.simulation.forecast(&terms, computed.unwrap_or(nominal), claim, keep_draws);

        let [.., p90] = forecast.percentiles;
        let limit = |gate, amount| Limit { gate, amount, cap, method: None };
        let by_method = self.rules.method_cap_of(candidate).map(|(method, cap)| Limit {
            gate: ClaimGate::MethodCap,
            amount: allowed_by(cap),
            cap,
            method: Some(method),
        });
        let limits: Vec<_> =
            (computed.map(|saving| limit(ClaimGate::Arithmetic, saving)).into_iter())
                .chain([limit(ClaimGate::P90, p90.value), limit(ClaimGate::Nominal, nominal)])
                .chain(by_method)
                .collect();
        let max_claim = limits.iter().map(|limit| limit.amount).fold(nominal, Amount::min);
        let cheaper = lines.iter().filter(|line| line.saving().is_none_or(|it| it > Amount::ZERO));
        let cost = cheaper.map(|line| line.figures.total).sum();
        (Assessment { claim, lines, cost, computed, nominal, max_claim, forecast }, limits)
    }

    pub(super) fn assessed_lines(
        &self,
        candidate: &Candidate,
        figures: &[Priced],
    ) -> Vec<AssessedLine> {
        let is_computed = candidate.basis() == Basis::Computed;
        let assessed = |(line, &figures): (&AffectedLine, &Priced)| AssessedLine {
            code: line.code.clone(),
            figures,
            after: is_computed.then(|| lines::after(line, figures).unwrap_or(figures)),
            cap: self.rules.cap * figures.total,
            band: candidate.assumptions.get(&line.code).copied(),
        };
        candidate.lines.iter().zip(figures).map(assessed).collect()
    }
}

/// What a line adds to a cap: no more than it saves, so that no line makes room for a claim on another.
fn allowance(line: &AssessedLine, cap: Amount) -> Amount {
    let share = cap * line.figures.total;
    line.saving().map_or(share, |saving| saving.min(share).max(Amount::ZERO))
}

pub fn computed(candidate: &Candidate, lines: &[AssessedLine]) -> Option<Amount> {
    let on_lines = lines.iter().filter_map(AssessedLine::saving).reduce(|sum, saving| sum + saving);
    Some(on_lines? - new_costs(candidate))
}

fn new_costs(candidate: &Candidate) -> Amount {
    candidate.new_costs.iter().filter_map(|cost| Amount::new(cost.amount)).sum()
}

/// A line's price after the measure rises and falls in proportion to its price before.
fn term(line: &AssessedLine, cap: Amount) -> Term<'_> {
    let Priced { quantity, unit_price, total } = line.figures;
    let exposure = match line.after {
        None => (cap * quantity).to_f64(),
        Some(after) if unit_price == Amount::ZERO => (quantity - after.quantity).to_f64(),
        Some(after) => (total - after.total).to_f64() / unit_price.to_f64(),
    };
    Term { code: &line.code, exposure, unit_price: unit_price.to_f64(), band: line.band }
}

impl Limit<'_> {
    /// It ends with the lowest of all the limits, so that the next attempt does not just meet the next gate.
    pub fn reason(&self, assessment: &Assessment) -> String {
        let Assessment { claim, cost, computed, max_claim, .. } = assessment;
        let share = format!("({} of lines that cost {cost})", self.cap.as_percent());
        let what = match (self.gate, self.method, computed) {
            (ClaimGate::Arithmetic, ..) => "which is what its own figures save".to_owned(),
            (_, Some(method), None) => format!("the cap for `{method}` {share}"),
            (ClaimGate::P90, _, None) => {
                format!("the 90th percentile of the feasible saving {share}")
            }
            (_, _, None) => format!("the feasible saving at nominal prices {share}"),
            (ClaimGate::P90, ..) => "the 90th percentile of its computed saving".to_owned(),
            (_, method, _) => format!(
                "the cap{} (what each line saves, up to {} of its cost)",
                method.map(|method| format!(" for `{method}`")).unwrap_or_default(),
                self.cap.as_percent()
            ),
        };
        let advice = match *max_claim > Amount::ZERO {
            true => format!("claim at most {max_claim}"),
            false => "nothing can be claimed".to_owned(),
        };
        format!("the claim of {claim} is above {}, {what}: {advice}", self.amount)
    }
}
