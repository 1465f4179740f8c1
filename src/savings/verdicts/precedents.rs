//! Finding the earlier verdicts that bear on some approaches, and putting them in a prompt.

use std::collections::BTreeSet;
use std::iter::empty;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::{Verdict, latest};
use crate::savings::Approach;
use crate::savings::wording::{Topic, overlap};

/// The weights of shared codes, shared words and like size.
const WEIGHTS: [f64; 3] = [0.6, 0.25, 0.15];
/// With no code in common, this much of the wording must be.
const LIKE_WORDING: f64 = 0.2;

/// The verdicts that a run started with.
pub struct Precedents(Vec<(Features, Arc<Verdict>)>);

#[derive(Debug)]
struct Features {
    codes: BTreeSet<String>,
    topic: Topic,
    claim: Option<f64>,
}

impl Features {
    fn new<'a>(codes: impl Iterator<Item = &'a str>, text: &str, claim: Option<f64>) -> Self {
        let codes = codes.map(Into::into).collect();
        Self { codes, topic: Topic::of(text), claim: claim.filter(|claim| *claim > 0.0) }
    }

    /// From 0 to 1. Size only orders the candidates that are alike in something else.
    fn similarity(&self, other: &Self) -> Option<f64> {
        let codes = overlap(&self.codes, &other.codes);
        let wording = self.topic.likeness(&other.topic);
        let size = self.claim.zip(other.claim).map_or(0.0, |(a, b)| a.min(b) / a.max(b));
        let weighted = codes * WEIGHTS[0] + wording * WEIGHTS[1] + size * WEIGHTS[2];
        (codes > 0.0 || wording >= LIKE_WORDING).then_some(weighted)
    }
}

impl Precedents {
    pub fn new(verdicts: Vec<Verdict>) -> Self {
        let features = |it: &Verdict| Features::new(it.codes(), it.measure(), it.claimed_saving);
        Self(latest(verdicts).into_iter().map(|it| (features(&it), it.into())).collect())
    }

    /// The `most` nearest verdicts for each approach and for the objective; the newer where they tie.
    pub fn similar_to<'a>(
        &self,
        objective: &str,
        approaches: impl IntoIterator<Item = &'a Approach>,
        most: usize,
    ) -> Vec<Arc<Verdict>> {
        let wanted =
            approaches.into_iter().map(|a| Features::new(a.codes(), &a.label, a.claimed_saving));
        let nearest = |wanted: Features| {
            let known = self.0.iter().enumerate();
            let scored = known.filter_map(|(at, (it, _))| Some((it.similarity(&wanted)?, at)));
            scored.k_largest_by(most, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
        };
        let found = wanted.chain([Features::new(empty(), objective, None)]).flat_map(nearest);
        found.map(|(_, at)| at).unique().map(|at| self.0[at].1.clone()).collect()
    }
}

/// Verdicts for a prompt, one line of JSON each. Who gave them stays out.
pub fn fold(verdicts: &[Arc<Verdict>]) -> String {
    let line = |Verdict { measure, codes, claimed_saving, decision, rationale, .. }: &Verdict| {
        json!({
            "measure": measure,
            "codes": codes,
            "claimed_saving": claimed_saving,
            "decision": decision,
            "rationale": rationale,
        })
    };
    verdicts.iter().map(AsRef::as_ref).map(line).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_by_codes_then_wording_then_size_are_chosen() {
        let verdict = |(key, code, measure, claim): (&str, &str, &str, f64)| {
            let line = json!({
                "verdict_key": key, "decision": "approved", "rationale": "r",
                "codes": [code], "measure": measure, "claimed_saving": claim,
            });
            serde_json::from_value(line).unwrap()
        };
        let store = [
            ("same size only", "99", "Cheaper paint", 100.0),
            ("code and size", "21.1", "Raise the floor", 100.0),
            ("code", "21.1", "Raise the floor", 9000.0),
            ("wording", "77", "Less blasting", 100.0),
        ];
        let precedents = Precedents::new(store.map(verdict).into());
        let approach = [Approach {
            label: "Less blasting".into(),
            codes: vec!["21.1".into()],
            claimed_saving: Some(100.0),
            ..Approach::default()
        }];
        let keys = |most| {
            precedents.similar_to("", &approach, most).iter().map(|v| &v.verdict_key).join(", ")
        };
        assert_eq!(keys(9), "code and size, code, wording");
        assert_eq!(keys(1), "code and size");
    }
}
