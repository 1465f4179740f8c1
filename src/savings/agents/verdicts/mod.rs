//! Experts' verdicts: what one is, and how later runs learn from it.
//!
//! They are kept in a `store`, to which a bundle can add `seeds`. Those on similar candidates are
//! folded into a proposer's prompt (`precedents`). `operators` puts reading and writing into a graph.

mod operators;
mod precedents;
mod seeds;
mod store;

use chrono::{DateTime, Utc};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use operators::{keep, ledger, read};
pub use precedents::{Precedents, fold};

use super::generate::Ruled;
use super::library::PricedBundle;
use super::wording::plain;
use crate::Hash;
use crate::graph::{Cell, Decided};
use crate::savings::{Candidate, Validity};
use crate::table::{column_as, row, words};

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
        /// The hash of the candidate's structure: its codes, its measure and its claim.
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
    }
}

impl Verdict {
    fn codes(&self) -> &[String] {
        self.codes.as_ref().map_or(&[], |codes| &codes.0)
    }
}

/// The verdict in an expert's answer. `pass` and silence are none.
pub fn given(
    cell: &Cell<'_>,
    bundle: &PricedBundle,
    ruled: &Ruled,
    answer: Decided,
) -> Option<Verdict> {
    let (Ruled { candidate, ruling, .. }, mount) = (ruled, bundle.documents.mount());
    Some(Verdict {
        verdict_key: verdict_key(candidate),
        decision: Decision::read(&answer.decision?)?,
        rationale: answer.decision_text?,
        measure: Some(candidate.measure.clone()),
        codes: Some(Codes(candidate.lines.iter().map(|line| line.code.clone()).collect())),
        claimed_saving: Some(candidate.claimed_saving),
        outcome: Some(ruling.outcome),
        project_id: Some(mount.project_id.clone()),
        bundle_id: Some(mount.bundle_id.clone()),
        decided_by: answer.decision_by,
        decided_at: answer.decision_at,
        origin: Some(format!("{}/{}/{}", run_name(cell), cell.key().item_id, cell.key().variant)),
    })
}

/// A plan has no folder, and so no name.
pub fn run_name<'a>(cell: &'a Cell<'_>) -> &'a str {
    cell.run().name.get().map_or("plan", String::as_str)
}

/// The key of a candidate's verdict. Stores outlive releases, so what goes into it must never change.
pub fn verdict_key(candidate: &Candidate) -> String {
    let codes = candidate.lines.iter().map(|line| &line.code);
    key_of(codes, &candidate.measure, Some(candidate.claimed_saving))
}

fn key_of<'a>(
    codes: impl Iterator<Item = &'a String>,
    measure: &str,
    claim: Option<f64>,
) -> String {
    let measure = measure.to_lowercase().split_whitespace().join(" ");
    let claim = claim.map(|claim| format!("{claim:.2}"));
    Hash::of_json(&(codes.sorted().collect_vec(), measure, claim)).to_string()
}

/// The last word on each candidate of each project, oldest first. Two projects can share a key.
fn latest(mut verdicts: Vec<Verdict>) -> Vec<Verdict> {
    verdicts.sort_by_key(|verdict| verdict.decided_at);
    let newest_first = verdicts.into_iter().rev();
    let mut latest =
        newest_first.unique_by(|v| (v.verdict_key.clone(), v.project_id.clone())).collect_vec();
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
}
