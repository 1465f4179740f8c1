//! A candidate with all that has been said of it, and how a reviewer or an expert is shown that.

use std::sync::Arc;

use itertools::Itertools;

use crate::documents::Bundle;
use crate::savings::binding::Binding;
use crate::savings::verdicts::{Decision, Verdict};
use crate::savings::wording::{exactly, sum};
use crate::savings::{Amount, Assessment, Candidate, CostLine, Gate, Ground, Priced, Ruling};

/// The project that candidates are for: a bundle, or in a run without any the price schedule.
#[derive(Debug, Clone)]
pub struct Site {
    pub bundle_id: Option<Arc<str>>,
    pub documents: Option<Bundle>,
    pub project_id: Option<String>,
    pub name: Option<Arc<str>>,
    pub currency: Option<Arc<str>>,
    pub ground: Ground,
    pub baseline_total: Option<Amount>,
    /// How many draws each simulation has.
    pub draws: usize,
}

impl Site {
    pub fn line(&self, code: &str) -> Option<&CostLine> {
        self.ground.baseline()?.line(code).ok()
    }
}

/// A candidate, and what became of it.
#[derive(Debug, Clone)]
pub struct RuledCandidate {
    /// Unique within its cell.
    pub candidate_id: Arc<str>,
    pub site: Arc<Site>,
    pub candidate: Candidate,
    /// The case for it, in words.
    pub rationale: Option<String>,
    pub binding: Option<Binding>,
    pub ruling: Ruling,
    /// An expert's on this very candidate. The `ruling` follows it only once it is [decided](Self::decide).
    pub verdict: Option<Arc<Verdict>>,
    /// Every verdict that it has had, in the store's order.
    pub history: Vec<Verdict>,
    /// An expert's rejection of one like it.
    pub warning: Option<Arc<Verdict>>,
}

impl RuledCandidate {
    pub fn new(id: &str, site: Arc<Site>, candidate: Candidate, ruling: Ruling) -> Self {
        let candidate_id = id.into();
        Self {
            candidate_id,
            site,
            candidate,
            ruling,
            rationale: None,
            binding: None,
            verdict: None,
            history: Vec::new(),
            warning: None,
        }
    }

    /// Rejects it at `gate`, unless an earlier gate has.
    pub fn reject(&mut self, gate: Gate, reason: String) {
        self.ruling = self.ruling.clone().reject(gate, reason);
    }

    /// Gives the last word to the later of two verdicts: the one that it has, and one `given` in this run.
    pub fn decide(&mut self, given: Option<&Verdict>) {
        let both = self.verdict.take().into_iter().chain(given.cloned().map(Arc::new));
        self.verdict = both.max_by_key(|verdict| verdict.decided_at);
        if let Some(verdict) = self.verdict.clone().filter(|it| it.decision == Decision::Rejected) {
            self.reject(Gate::Expert, verdict.in_words());
        }
    }

    pub fn warning_in_words(&self) -> Option<String> {
        let like = self.warning.as_ref()?;
        Some(format!("“{}” was {}", like.measure.as_deref().unwrap_or_default(), like.in_words()))
    }

    /// All that a person needs in order to judge it.
    pub fn facts(&self, approach: &str) -> String {
        let Self { candidate, ruling, site, .. } = self;
        let mut facts = vec![
            ("Project", site.name.as_deref().unwrap_or_default().to_owned()),
            ("Approach", format!("{}: {approach}", self.candidate_id)),
            (
                "Measure",
                Some(&*candidate.measure)
                    .filter(|it| *it != approach)
                    .unwrap_or_default()
                    .to_owned(),
            ),
            ("Why", self.rationale.clone().unwrap_or_default()),
        ];
        facts.extend(
            self.binding
                .iter()
                .map(|it| ("Bound by", format!("{}: “{}”", it.document, it.passage))),
        );
        match &ruling.assessment {
            Some(assessment) => facts.extend(self.figures(assessment)),
            None => facts.push(("Lines", candidate.lines.iter().map(|line| &line.code).join(", "))),
        }
        let currency = site.currency.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        facts.push((
            "Claim",
            format!("{}{currency}, {}", sum(candidate.claimed_saving), ruling.outcome),
        ));
        facts.extend(ruling.reason.clone().map(|reason| ("Note", reason)));
        facts.extend(self.verdict.iter().map(|verdict| ("Verdict", verdict.in_words())));
        facts.extend(self.warning_in_words().map(|warning| ("Warning", warning)));
        // A model's text could otherwise move the cursor, or pass for another line of the question.
        let one_line = |text: &str| text.replace(char::is_control, " ");
        let stated = facts.iter().filter(|(_, text)| !text.is_empty());
        stated.map(|(name, text)| format!("{name:<9} {}\n", one_line(text))).collect()
    }

    fn figures(&self, assessment: &Assessment) -> Vec<(&'static str, String)> {
        let product = |it: Priced| {
            format!("{} x {} = {}", exactly(it.quantity), exactly(it.unit_price), sum(it.total))
        };
        let mut facts = Vec::new();
        for line in &assessment.lines {
            let about = self.site.line(&line.code).and_then(|it| it.description.as_deref());
            facts.push((
                "Line",
                format!("{} {}: {}", line.code, about.unwrap_or_default(), product(line.figures)),
            ));
            facts.extend(line.after.map(|after| ("  after", product(after))));
        }
        let new_costs = self.candidate.new_costs.iter();
        facts.extend(
            new_costs.map(|it| ("New cost", format!("{} {}", sum(it.amount), it.description))),
        );
        let [p10, p50, p90] =
            assessment.forecast.percentiles.map(|percentile| sum(percentile.value));
        let range = match assessment.forecast.degenerate {
            true => "no price is uncertain".to_owned(),
            false => format!("P10 {p10}, P50 {p50}, P90 {p90}"),
        };
        facts.push(match assessment.computed {
            Some(saving) => ("Computed", format!("{} ({range})", sum(saving))),
            None => (
                "Cap",
                format!("{} ({range}). No figures show what it saves", sum(assessment.nominal)),
            ),
        });
        facts.push(("Limit", sum(assessment.max_claim)));
        facts
    }
}
