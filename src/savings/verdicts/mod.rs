//! Experts' verdicts: what one is, and how later runs learn from it.
//!
//! They are kept in a `store`, to which a bundle can add `seeds`. The latest on each candidate is
//! `standing`, those on similar ones go into a proposer's prompt (`precedents`), and the `ledger` adds up
//! the approvals. `operators` puts reading and writing into a graph.

mod ledger;
mod operators;
mod precedents;
mod seeds;
mod standing;
mod store;

use chrono::{DateTime, Utc};
use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use precedents::{Precedents, fold};
pub use standing::Standing;

use super::operators::{RuledCandidate, Workings};
use crate::graph::{Cell, Decided, Form, Inbox, Operator};
use crate::savings::wording::plain;
use crate::savings::{Basis, Candidate, Validity};
use crate::table::{column_as, row, words};
use crate::{Hash, Result};

pub const OPERATORS: &[Operator] = &[
    Operator::table("savings.read_verdicts", operators::read),
    Operator::cell("savings.keep_verdicts", operators::keep),
    Operator::table("savings.ledger", ledger::build),
];

/// The `kind` of a question that asks for a verdict.
pub const KIND: &str = "verdict";

words! {
    /// What an expert decided.
    pub enum Decision { Approved, Rejected }
}

impl Decision {
    /// The decision that a word states, as an order or as a fact.
    pub fn read(word: &str) -> Option<Self> {
        match &*plain(word) {
            "approve" | "approved" => Some(Self::Approved),
            "reject" | "rejected" => Some(Self::Rejected),
            _ => None,
        }
    }
}

/// Cost codes. A table holds them as a JSON list.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Codes(pub Vec<String>);

column_as!(Codes, String, |codes| serde_json::json!(codes).to_string(), |text| {
    serde_json::from_str(&text).ok()
});

row! {
    /// An expert's decision on a candidate.
    #[derive(Serialize, Deserialize)]
    pub struct Verdict {
        /// The hash of the candidate's structure: its codes, its measure, and its figures or else its claim.
        pub verdict_key: String,
        /// `approved` or `rejected`.
        pub decision: Decision,
        /// The expert's reasons, verbatim.
        pub rationale: String,
        /// The candidate's measure.
        pub measure: Option<String>,
        /// The codes of its affected lines, as a JSON list.
        pub codes: Option<Codes>,
        /// The saving that it claimed.
        pub claimed_saving: Option<f64>,
        /// What the validator had said: `validated`, or `unanchored` where no baseline confirms the claim.
        pub outcome: Option<Validity>,
        /// The project that it was for.
        pub project_id: Option<String>,
        /// The bundle that it was for.
        pub bundle_id: Option<String>,
        /// The expert.
        pub decided_by: Option<String>,
        /// When it was given.
        pub decided_at: Option<DateTime<Utc>>,
        /// Where it was given: `<run>/<item>/<variant>`, or the concept that states it.
        pub origin: Option<String>,
        /// The candidate's rows of `candidates` and `candidate_lines`, as JSON.
        pub workings: Option<Workings>,
    }
}

/// What a verdict would be about: those of its fields that stand in a form.
#[derive(Serialize, Deserialize)]
pub struct About {
    verdict_key: String,
    measure: String,
    codes: Codes,
    claimed_saving: f64,
    outcome: Validity,
    project_id: Option<String>,
    bundle_id: Option<String>,
}

impl About {
    pub fn of(RuledCandidate { candidate, row, site, .. }: &RuledCandidate) -> Self {
        Self {
            verdict_key: verdict_key(candidate),
            measure: candidate.measure.clone(),
            codes: Codes(candidate.codes().map(Into::into).collect()),
            claimed_saving: candidate.claimed_saving,
            outcome: row.outcome,
            project_id: site.project_id.clone(),
            bundle_id: site.bundle_id.as_deref().map(Into::into),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The verdict in an expert's answer. `pass` and silence are none.
    fn decided(self, answer: Decided, origin: String) -> Option<Verdict> {
        Some(Verdict {
            verdict_key: self.verdict_key,
            decision: Decision::read(&answer.decision?)?,
            rationale: answer.decision_text?,
            measure: Some(self.measure),
            codes: Some(self.codes),
            claimed_saving: Some(self.claimed_saving),
            outcome: Some(self.outcome),
            project_id: self.project_id,
            bundle_id: self.bundle_id,
            decided_by: answer.decision_by,
            decided_at: answer.decision_at,
            origin: Some(origin),
            workings: None,
        })
    }
}

impl Verdict {
    /// The verdict in an answer to one of the cell's questions, if it is one.
    pub fn given(cell: &Cell<'_>, ruled: &RuledCandidate, answer: Decided) -> Option<Self> {
        let origin = format!("{}/{}/{}", run_name(cell), cell.key().item_id, cell.key().variant);
        let is_form = answer.decision_source.as_deref() == Some(Inbox::SOURCE);
        let verdict = About::of(ruled).decided(answer, origin)?;
        // A form is dated by its file, and copying a file is no new decision.
        let first = ruled.history.iter().find(|old| is_form && verdict.repeats(old));
        Some(Self {
            decided_at: first.unwrap_or(&verdict).decided_at,
            workings: Some(Workings { candidate: ruled.row.clone(), lines: ruled.lines.clone() }),
            ..verdict
        })
    }

    /// Whether the same expert says the same of the same candidate.
    fn repeats(&self, old: &Self) -> bool {
        (self.subject(), self.decision, &self.rationale, &self.decided_by)
            == (old.subject(), old.decision, &old.rationale, &old.decided_by)
    }

    /// Which candidate it is on. Two projects can share a key.
    fn subject(&self) -> (&str, Option<&str>) {
        (&self.verdict_key, self.project_id.as_deref())
    }

    /// The verdict in a form, whichever run asked for it.
    fn filed(form: &Form) -> Result<Option<Self>> {
        let Some(about) = &form.about else { return Ok(None) };
        let answer = Decided::new(Hash::of(about), form.answer.as_ref());
        Ok(serde_json::from_str::<About>(about)?.decided(answer, form.path.display().to_string()))
    }

    fn codes(&self) -> impl Iterator<Item = &str> {
        self.codes.iter().flat_map(|codes| &codes.0).map(String::as_str)
    }

    fn measure(&self) -> &str {
        self.measure.as_deref().unwrap_or_default()
    }

    /// Such as `rejected by cost-engineer on 2026-09-14: The lift pit is in the way.`
    pub fn in_words(&self) -> String {
        let by = self.decided_by.as_deref().unwrap_or("an expert");
        let on = self.decided_at.map(|at| format!(" on {}", at.date_naive())).unwrap_or_default();
        format!("{} by {by}{on}: {}", self.decision, self.rationale)
    }
}

/// A plan has no folder, and so no name.
pub fn run_name<'a>(cell: &'a Cell<'_>) -> &'a str {
    cell.run().name.get().map_or("plan", String::as_str)
}

/// The key of a candidate's verdict. Stores outlive releases, so what goes into it must never change.
pub fn verdict_key(candidate: &Candidate) -> String {
    if candidate.basis() == Basis::Cap {
        return claim_key(candidate);
    }
    let lines = candidate.lines.iter().sorted_by_key(|line| &line.code);
    let after = lines.map(|line| (line.quantity_after, line.unit_price_after)).collect_vec();
    let new_costs = candidate.new_costs.iter().fold(0.0, |sum, cost| sum + cost.amount);
    let measure = key_of(candidate.codes(), &candidate.measure, None);
    Hash::of_json(&(measure, after, format!("{new_costs:.2}"))).to_string()
}

/// The key by which a verdict that knows no figures names a candidate.
fn claim_key(candidate: &Candidate) -> String {
    key_of(candidate.codes(), &candidate.measure, Some(candidate.claimed_saving))
}

fn key_of<'a>(codes: impl Iterator<Item = &'a str>, measure: &str, claim: Option<f64>) -> String {
    let measure = measure.to_lowercase().split_whitespace().join(" ");
    let claim = claim.map(|claim| format!("{claim:.2}"));
    Hash::of_json(&(codes.sorted().collect_vec(), measure, claim)).to_string()
}

/// The last word on each candidate of each project, oldest first.
fn latest(mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
    // The store has more to say than a form does of the same act.
    verdicts.sort_by_key(|verdict| (verdict.decided_at, verdict.workings.is_some()));
    let (mut keys, mut claims) = (HashSet::default(), HashSet::default());
    let is_last = |it: &Verdict| {
        let subject = (it.verdict_key.clone(), it.project_id.clone());
        // One with no figures also gives way to a later one on the same claim.
        let gives_way = it.workings.is_none() && claims.contains(&subject);
        claims.insert((key_of(it.codes(), it.measure(), it.claimed_saving), subject.1.clone()));
        keys.insert(subject) && !gives_way
    };
    let mut latest = verdicts.into_iter().rev().filter(is_last).collect_vec();
    latest.reverse();
    latest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::savings::AffectedLine;

    fn key(codes: [&str; 2], measure: &str, claimed_saving: f64) -> String {
        let (lines, measure) = (codes.map(AffectedLine::named).into(), measure.to_owned());
        verdict_key(&Candidate { measure, lines, claimed_saving, ..Candidate::default() })
    }

    #[test]
    fn the_key_is_of_the_structure_and_never_changes() {
        let known = key(["21.1", "24.2"], "Raise the basement", 500_000.0);
        assert_eq!(
            known,
            Hash::of(r#"[["21.1","24.2"],"raise the basement","500000.00"]"#).to_string()
        );
        assert_eq!(key(["24.2", "21.1"], " RAISE the\nbasement", 500_000.0), known);
        assert_ne!(key(["21.10", "24.2"], "Raise the basement", 500_000.0), known);
        assert_ne!(key(["21.1", "24.2"], "Raise the basement", 400_000.0), known);
    }

    #[test]
    fn figures_take_the_place_of_the_claim_in_the_key() {
        let line = AffectedLine { quantity_after: Some(9.5), ..AffectedLine::named("1") };
        let candidate = Candidate { lines: vec![line], claimed_saving: 7.0, ..Default::default() };
        let measure = Hash::of(r#"[["1"],"",null]"#);
        let known = Hash::of(format!(r#"["{measure}",[[9.5,null]],"0.00"]"#));
        assert_eq!(verdict_key(&candidate), known.to_string());
    }

    #[test]
    fn a_verdict_with_no_figures_gives_way_to_a_later_one_on_its_claim() {
        let verdict = |key: &str, decision| {
            let line = serde_json::json!({
                "verdict_key": key, "decision": decision, "rationale": "r",
                "codes": ["1", "2"], "measure": "m", "claimed_saving": 5,
            });
            serde_json::from_value::<Verdict>(line).unwrap()
        };
        let (old, new) =
            (verdict(&key(["1", "2"], "m", 5.0), "approved"), verdict("k", "rejected"));
        assert_eq!(latest(vec![old, new.clone()]), [new]);
    }
}
