//! What a sizing agent replies, and the answer that code completes it to.
//!
//! A reply holds only what takes judgement. The ticket's id, the mode, the questions' ids, the outcome
//! and the text of a cited sentence are added here. The answer is what the contract judges and a run keeps.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Axis, Choice, Class, Classification, Conclusion, MODE, Question, QuestionId};
use super::contract::class_that_follows;
use super::pointers::Numbered;
use super::quote::{MIN_CHARS, Quotable, unwrapped};
use crate::table::words;

/// The questions, and the keys under which a reply answers them.
pub(crate) const QUESTIONS: [(QuestionId, &str); 6] = [
    (QuestionId::S1, "contradicts_system"),
    (QuestionId::S2, "cause_unknown"),
    (QuestionId::S3, "solution_undecided"),
    (QuestionId::B1, "migrates_data"),
    (QuestionId::B2, "touches_sensitive"),
    (QuestionId::B3, "untestable_dependency"),
];

words! {
    /// How an agent shows what a claim rests on.
    #[derive(Default)]
    pub enum Evidence {
        /// By the number of a sentence.
        Pointers,
        /// By copying a sentence.
        #[default]
        Quotes,
    }
}

#[derive(Deserialize)]
struct ClassReply<'a> {
    #[serde(borrow)]
    questions: BTreeMap<&'a str, QuestionReply>,
    base_class: Class,
}

#[derive(Deserialize)]
struct QuestionReply {
    answer: Value,
    confidence: f64,
}

/// What a reply is about.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Asked<'a> {
    pub id: &'a str,
    pub sources: &'a Quotable<'a>,
}

impl Asked<'_> {
    /// The whole answer, or the error to send back. A reply that states its outcome is one already.
    pub fn answer(&self, axis: Axis, reply: &Value) -> Result<Option<Value>, String> {
        if reply.get("outcome").or(reply.get("classification")).is_some() {
            return Ok(None);
        }
        let numbered = &Numbered::new(self.sources);
        let own = match axis {
            Axis::Class => of_class(reply, self.sources, numbered),
            Axis::Score => of_score(reply, numbered),
        }?;
        let about = [("request_id", self.id.into()), ("mode", MODE.into())];
        let deviation = reply.get("deviation").map(|it| ("deviation", it.clone()));
        Ok(Some(itertools::chain!(about, own, deviation).collect()))
    }
}

/// Some of an answer's keys, with their values. These are moved into it, where `json!` would copy them.
type Fields = Vec<(&'static str, Value)>;

fn of_class(reply: &Value, sources: &Quotable, numbered: &Numbered) -> Result<Fields, String> {
    let ClassReply { questions: replies, base_class } = ClassReply::deserialize(reply)
        .map_err(|error| format!("the answer has the wrong shape: {error}"))?;
    // Evidence is free text to the contract, unless it stands in quotation marks.
    let marked = |quote: &str| match sources.flaw(quote) {
        Some(_) => format!("“{quote}”"),
        None => quote.to_owned(),
    };
    let (mut questions, mut written) = (Vec::new(), Vec::new());
    for (id, key) in QUESTIONS {
        let QuestionReply { answer, confidence } =
            replies.get(key).ok_or_else(|| format!("the question `{key}` is not answered"))?;
        if !(0.0..=1.0).contains(confidence) {
            return Err(format!("the confidence of `{key}` must be a number from 0.5 to 1"));
        }
        let (choice, evidence) = match answer.get("yes") {
            Some(evidence) => (Choice::Yes, Some(marked(cited(evidence, numbered)?))),
            None if answer == "no" => (Choice::No, None),
            None => {
                return Err(format!(
                    r#"`{key}` is answered "no", or {{"yes": ...}} with evidence"#
                ));
            }
        };
        questions.push(Question { id, answer: Some(choice), confidence: Some(*confidence) });
        written.push(Value::from_iter([
            ("id", json!(id)),
            ("answer", choice.to_string().into()),
            ("confidence", json!(confidence)),
            ("evidence", evidence.into()),
        ]));
    }
    let said =
        Classification { outcome: base_class.into(), base_class: Some(base_class), questions };
    let outcome = stop(reply)?.map_or_else(|| class_that_follows(&said), Ok)?;
    let classification = [
        ("outcome", json!(outcome)),
        ("base_class", json!(base_class)),
        ("questions", written.into()),
    ];
    Ok(vec![
        ("classification", Value::from_iter(classification)),
        ("customer", reply["customer"].clone()),
    ])
}

fn of_score(reply: &Value, numbered: &Numbered) -> Result<Fields, String> {
    // Only an anchor that is said to be null is none. One that is left out must not split the job.
    let bound = |side| match reply["bracket"].get(side) {
        Some(bound) if bound.is_null() || bound.get("anchor") == Some(&Value::Null) => Ok(None),
        Some(bound) => Ok(Some(bound)),
        None => Err("the `bracket` needs a `floor` and a `ceiling`".to_owned()),
    };
    let (outcome, [floor, ceiling]) = match (stop(reply)?, ["floor", "ceiling"].map(bound)) {
        (Some(stop), bounds) => (stop, bounds.map(|bound| bound.ok().flatten())),
        (None, [floor, Ok(None)]) => (Conclusion::Split, [floor?, None]),
        (None, [floor, ceiling]) => (Conclusion::Scored, [floor?, ceiling?]),
    };
    let driver = |driver: &Value| {
        Ok(json!({"claim": driver["claim"], "quote": cited(&driver["evidence"], numbered)?}))
    };
    let drivers = reply["drivers"].as_array().into_iter().flatten().map(driver);
    let derived = [
        ("outcome", json!(outcome)),
        ("score", json!(Some(&reply["score"]).filter(|_| outcome == Conclusion::Scored))),
        ("drivers", drivers.collect::<Result<_, String>>()?),
        ("bracket", json!({"floor": floor, "ceiling": ceiling})),
    ];
    let kept = ["confidence", "conditions", "customer_rationale"];
    Ok(derived.into_iter().chain(kept.map(|key| (key, reply[key].clone()))).collect())
}

fn stop(reply: &Value) -> Result<Option<Conclusion>, String> {
    let stop = &reply["stop"];
    match Option::<Conclusion>::deserialize(stop) {
        Ok(outcome) if outcome.is_none_or(Conclusion::stops) => Ok(outcome),
        _ => Err(format!("`stop` cannot be {stop}; for a job that can be sized it is null")),
    }
}

/// The quote that evidence gives or points to. With no schema enforced, a number may come as `"[3]"`.
fn cited<'a>(evidence: &'a Value, numbered: &Numbered<'a>) -> Result<&'a str, String> {
    let spelt = || evidence.as_str()?.trim_matches(['[', ']']).parse().ok();
    match (evidence.as_u64().or_else(spelt), evidence.as_str().map(unwrapped)) {
        (Some(number), _) => numbered.sentence(number as usize),
        (None, Some(quote)) if quote.chars().count() >= MIN_CHARS => Ok(quote),
        _ => Err(format!("the evidence {evidence} is no sentence of the spec or the analysis")),
    }
}

#[cfg(test)]
mod tests {
    use super::super::contract::Contract;
    use super::super::scale::Scale;
    use super::*;

    const SPEC: &str = "The list gets a filter. The \"Refund the whole order\" button is moved.";

    /// The answer, once it has met the contract.
    fn answer(axis: Axis, reply: &Value) -> Result<Value, String> {
        let (sources, scale) = (&Quotable::new(SPEC, ""), &Scale::shipped());
        let answer = Asked { id: "T1", sources }.answer(axis, reply)?.unwrap();
        let breaches = Contract { id: Some("T1"), sources, scale }.breaches(axis, &answer);
        if breaches.is_empty() { Ok(answer) } else { Err(breaches.join("; ")) }
    }

    fn class(key: &str, said: Value, stop: Option<&str>) -> Result<Value, String> {
        let mut reply =
            json!({"base_class": "small", "stop": stop, "customer": {"rationale": "x"}});
        for (_, question) in QUESTIONS {
            let said = if question == key { said.clone() } else { "no".into() };
            reply["questions"][question] = json!({"answer": said, "confidence": 0.9});
        }
        answer(Axis::Class, &reply).map(|answer| answer["classification"].clone())
    }

    fn score(pointer: &str, value: Value) -> Result<Value, String> {
        let mut reply = json!({
            "drivers": [{"claim": "a", "evidence": 1}, {"claim": "b", "evidence": "[2]"}],
            "bracket": {"floor": {"anchor": "A4", "why": "a"}, "ceiling": {"anchor": "A6", "why": "b"}},
            "score": 2, "confidence": "high", "stop": null, "customer_rationale": "A filter.",
        });
        *reply.pointer_mut(pointer).unwrap() = value;
        answer(Axis::Score, &reply)
    }

    #[test]
    fn the_class_is_derived_from_the_questions() {
        for (key, stop, outcome) in [
            ("", None, "small"),
            ("", Some("input_missing"), "input_missing"),
            ("contradicts_system", None, "back_to_spec"),
            ("cause_unknown", None, "diagnosis"),
            ("solution_undecided", None, "concept"),
            ("migrates_data", None, "medium"),
            ("touches_sensitive", None, "medium"),
            ("untestable_dependency", None, "medium"),
        ] {
            assert_eq!(class(key, json!({"yes": 2}), stop).unwrap()["outcome"], outcome, "{key}");
        }
    }

    #[test]
    fn a_yes_needs_a_sentence_of_the_documents() {
        let said = |said| class("migrates_data", said, None);
        for evidence in [json!(1), json!("The list gets a filter.")] {
            let found = said(json!({"yes": evidence})).unwrap();
            assert_eq!(found["questions"][3]["evidence"], "The list gets a filter.");
        }
        for (wrong, error) in [
            (json!("yes"), "with evidence"),
            (json!({"yes": 3}), "no sentence has the number 3"),
            (json!({"yes": "It does."}), "is no sentence"),
            (json!({"yes": "All the data is migrated."}), "not verbatim"),
        ] {
            assert!(said(wrong).unwrap_err().contains(error), "{error}");
        }
    }

    #[test]
    fn a_scores_outcome_is_derived_and_only_a_scored_job_keeps_its_score() {
        let result = |pointer, value| {
            score(pointer, value).map(|answer| format!("{} {}", answer["outcome"], answer["score"]))
        };
        assert_eq!(result("/stop", json!(null)).unwrap(), r#""scored" 2"#);
        assert_eq!(result("/stop", json!("concept")).unwrap(), r#""concept" null"#);
        assert_eq!(result("/bracket/ceiling", json!(null)).unwrap(), r#""split" null"#);
        assert_eq!(result("/bracket/ceiling/anchor", json!(null)).unwrap(), r#""split" null"#);
        assert!(result("/bracket", json!(null)).unwrap_err().contains("needs a `floor`"));
        assert!(result("/stop", json!("split")).unwrap_err().contains("`stop` cannot be"));
        assert!(result("/score", json!(3)).unwrap_err().contains("outside its bracket"));
    }

    #[test]
    fn a_pointer_becomes_its_sentence() {
        let drivers = score("/score", json!(2)).unwrap()["drivers"].clone();
        assert_eq!(drivers[1]["quote"], "The \"Refund the whole order\" button is moved.");
        assert!(score("/drivers/0/evidence", json!(0)).unwrap_err().contains("the last is 2"));
    }
}
