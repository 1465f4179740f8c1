//! Comparing the two runs of a double run. Only decisions count, never wording.

use std::fmt::Display;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::{Axis, Classification, Conclusion, MODE, Scoring};
use super::scale::Scale;
use crate::table::{row, words};
use crate::{Error, Result, bail};

/// A confidence from here up is sure.
const SURE: f64 = 0.8;

words! {
    /// How far two answers on one axis agree, from the best down.
    pub enum Agreement {
        /// Every compared field is equal.
        Same,
        /// The scores differ only softly.
        WithinTolerance,
        /// Neither answer can stand.
        Different,
    }
}

impl Agreement {
    /// The word for it in the Swedish protocol.
    pub fn in_swedish(self) -> &'static str {
        match self {
            Self::Same => "LIKA",
            Self::WithinTolerance => "LIKA_TOLERANS",
            Self::Different => "OLIKA",
        }
    }
}

row! {
    /// A field in which the runs differ.
    #[derive(Serialize)]
    pub struct Difference {
        /// The field.
        pub field: String,
        /// Its value in run 1.
        pub run_1: Option<String>,
        /// Its value in run 2.
        pub run_2: Option<String>,
        /// Whether it alone makes the runs `different`.
        pub hard: bool,
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [first, second] =
            [&self.run_1, &self.run_2].map(|run| run.as_deref().unwrap_or("null"));
        let soft = if self.hard { "" } else { " (soft)" };
        write!(f, "{}: {first} in run 1, {second} in run 2{soft}", self.field)
    }
}

/// The result of comparing two runs.
#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    /// How far they agree.
    pub verdict: Agreement,
    /// For `within_tolerance` only: the run with the higher score, or run 1 on a tie.
    pub winner: Option<u32>,
    /// Soft and hard differences.
    pub differences: Vec<Difference>,
}

impl Comparison {
    pub const SAME: Self = Self { verdict: Agreement::Same, winner: None, differences: Vec::new() };

    /// The run whose answer stands.
    pub fn standing_run(&self) -> Option<u32> {
        (self.verdict != Agreement::Different).then(|| self.winner.unwrap_or(1))
    }
}

/// The fields of an answer that a comparison reads.
#[derive(Debug)]
pub enum Decision {
    Class(Classification),
    Score(Scoring),
}

impl Decision {
    /// Reads an answer on `axis`. One that cannot be compared is an error, so that it is never `same`.
    pub fn read(axis: Axis, answer: &Value) -> Result<Self> {
        if answer["mode"] != MODE {
            bail!("the answer's `mode` is {}, not \"{MODE}\"", answer["mode"]);
        }
        let unreadable = |error| Error::new(format!("this is no usable {axis} answer: {error}"));
        let decision = match axis {
            Axis::Class => Classification::deserialize(&answer["classification"]).map(Self::Class),
            Axis::Score => Scoring::deserialize(answer).map(Self::Score),
        };
        let decision = decision.map_err(unreadable)?;
        match &decision {
            _ if !decision.outcome().is_on(axis) => {
                bail!("`{}` is not the outcome of a {axis}", decision.outcome())
            }
            Self::Score(Scoring { outcome: Conclusion::Scored, score: None, .. }) => {
                bail!("the answer is `scored` but has no score")
            }
            Self::Class(class) if !class.questions.iter().map(|q| q.id).all_unique() => {
                bail!("the answer has a question twice")
            }
            _ => Ok(decision),
        }
    }

    pub(crate) fn outcome(&self) -> Conclusion {
        match self {
            Self::Class(class) => class.outcome,
            Self::Score(scoring) => scoring.outcome,
        }
    }

    pub(crate) fn scoring(&self) -> Option<&Scoring> {
        match self {
            Self::Class(_) => None,
            Self::Score(scoring) => Some(scoring),
        }
    }

    /// Compares this, the first run, with the second.
    pub fn compare(&self, second: &Self, scale: &Scale) -> Comparison {
        let mut found = Differences::default();
        found.note("outcome", [self, second].map(|it| Some(it.outcome())), true);
        match (self, second) {
            (Self::Class(a), Self::Class(b)) => found.between_classes([a, b]),
            (Self::Score(a), Self::Score(b)) => found.between_scores([a, b], scale),
            _ => found.note("axis", [Some("one"), Some("another")], true),
        }
        let verdict = match found.0.iter().map(|difference| difference.hard).max() {
            None => Agreement::Same,
            Some(false) => Agreement::WithinTolerance,
            Some(true) => Agreement::Different,
        };
        let score = |decision: &Self| decision.scoring()?.score;
        let higher = if score(second) > score(self) { 2 } else { 1 };
        let winner = (verdict == Agreement::WithinTolerance).then_some(higher);
        Comparison { verdict, winner, differences: found.0 }
    }
}

#[derive(Default)]
struct Differences(Vec<Difference>);

impl Differences {
    fn note(&mut self, field: &str, runs: [Option<impl PartialEq + Display>; 2], hard: bool) {
        if runs[0] != runs[1] {
            let [run_1, run_2] = runs.map(|value| value.map(|value| value.to_string()));
            self.0.push(Difference { field: field.to_owned(), run_1, run_2, hard });
        }
    }

    fn between_classes(&mut self, runs: [&Classification; 2]) {
        self.note("base_class", runs.map(|it| it.base_class), true);
        for id in runs.iter().flat_map(|it| &it.questions).map(|it| it.id).sorted().dedup() {
            self.note(&format!("{id}.answer"), runs.map(|it| it.question(id)?.answer), true);
            let confidences = runs.map(|it| it.question(id)?.confidence);
            if !confidences.iter().map(|it| it.map(|value| value >= SURE)).all_equal() {
                self.note(&format!("{id}.confidence"), confidences, true);
            }
        }
    }

    fn between_scores(&mut self, runs @ [a, b]: [&Scoring; 2], scale: &Scale) {
        self.note("confidence", runs.map(|it| it.confidence), true);
        if runs.map(|it| it.outcome) != [Conclusion::Scored; 2] {
            return;
        }
        let close = are_close(a.score, b.score);
        self.note("score", runs.map(|it| it.score), !close);
        let soft = close && bands_are_near(a, b, scale);
        self.note("floor", runs.map(Scoring::floor), !soft);
        self.note("ceiling", runs.map(Scoring::ceiling), !soft);
    }
}

/// Scores that are half a point apart, or less, still agree, though subtracting them may round up.
pub fn are_close(a: Option<f64>, b: Option<f64>) -> bool {
    a.zip(b).is_some_and(|(a, b)| (a - b).abs() <= 0.5 + 1e-9)
}

fn bands_are_near(a: &Scoring, b: &Scoring, scale: &Scale) -> bool {
    let band = |scoring: &Scoring| {
        let floor = scoring.floor().map_or(Some(0), |id| scale.position(id))?;
        Some((floor, scale.position(scoring.ceiling()?)?))
    };
    band(a).zip(band(b)).is_some_and(|(a, b)| a.0 <= b.1 + 1 && b.0 <= a.1 + 1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compare(a: &Value, b: &Value, scale: &Scale) -> Comparison {
        let [a, b] = [a, b].map(|answer| Decision::read(Axis::of(answer), answer).unwrap());
        a.compare(&b, scale)
    }

    fn score(score: f64, floor: &str, ceiling: &str) -> Value {
        json!({"mode": "pricing", "outcome": "scored", "score": score, "confidence": "high",
            "bracket": {"floor": {"anchor": floor}, "ceiling": {"anchor": ceiling}}})
    }

    fn class(answer: &str, confidence: f64, evidence: &str) -> Value {
        json!({"mode": "pricing", "classification": {"outcome": "small", "base_class": "small",
            "questions": [{"id": "B1", "answer": answer, "confidence": confidence, "evidence": evidence}]}})
    }

    #[test]
    fn every_recorded_pair_gets_its_verdict_and_winner() {
        let (pairs, scale) =
            (include_str!("../../../fixtures/score_pairs.jsonl"), Scale::shipped());
        assert_eq!(pairs.lines().count(), 252);
        for line in pairs.lines() {
            let pair: Value = serde_json::from_str(line).unwrap();
            let Comparison { verdict, winner, .. } = compare(&pair["a"], &pair["b"], &scale);
            assert_eq!(
                json!([verdict.in_swedish(), winner]),
                json!([pair["verdict"], pair["winner"]]),
                "{line}"
            );
        }
    }

    #[test]
    fn position_orders_anchors_and_not_their_digits() {
        let anchors =
            ["A9", "A1", "A5", "A20"].map(|id| format!("{{id='{id}', points=2, task='x'}}"));
        let scale = Scale::parse(&format!("anchors = [{}]", anchors.join(","))).unwrap();
        let comparison = compare(&score(2.0, "A9", "A1"), &score(2.0, "A1", "A5"), &scale);
        assert_eq!(comparison.verdict, Agreement::WithinTolerance);
    }

    #[test]
    fn soft_differences_are_listed_beside_a_hard_one() {
        let mut second = score(2.25, "A5", "A6");
        second["confidence"] = json!("low");
        let comparison = compare(&score(2.0, "A5", "A6"), &second, &Scale::shipped());
        let listed =
            comparison.differences.iter().map(|d| (d.field.as_str(), d.hard)).collect_vec();
        assert_eq!(listed, [("confidence", true), ("score", false)]);
        assert_eq!(comparison.standing_run(), None);
    }

    #[test]
    fn classes_differ_by_answer_or_by_side_of_sure_and_never_by_wording() {
        let fields = |other: Value| {
            let comparison = compare(&class("no", 0.8, "a"), &other, &Scale::shipped());
            comparison.differences.into_iter().map(|difference| difference.field).join(" ")
        };
        assert_eq!(fields(class("NEJ", 1.0, "b")), "");
        assert_eq!(fields(class("no", 0.79, "a")), "B1.confidence");
        assert_eq!(fields(class("yes", 0.8, "a")), "B1.answer");
        let other =
            json!({"mode": "pricing", "classification": {"utfall": "LARGE", "basklass": "OVER"}});
        assert_eq!(fields(other), "outcome base_class B1.answer B1.confidence");
    }

    #[test]
    fn what_cannot_be_compared_is_an_error() {
        for answer in [
            json!({"mode": "review", "outcome": "split"}),
            json!({"mode": "pricing"}),
            json!({"mode": "pricing", "outcome": "small"}),
            json!({"mode": "pricing", "classification": {"outcome": "scored"}}),
            json!({"mode": "pricing", "outcome": "scored"}),
            json!({"mode": "pricing", "classification": {}}),
        ] {
            assert!(Decision::read(Axis::of(&answer), &answer).is_err(), "{answer}");
        }
    }
}
