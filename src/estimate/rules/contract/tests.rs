use chrono::NaiveDate;
use serde_json::json;

use super::*;
use crate::estimate::rules::documents::quoted_ruling;

const SPEC: &str = "The order list gets a filter on status. Labels are printed on A4 paper. \
    A smaller A10 card is for diagnostics.";
const IMPACT: &str = "The list query and its page are touched. The refund flow is affected. \
    Files lie in S3.";

fn score() -> Value {
    json!({
        "request_id": "T1", "mode": "pricing", "outcome": "scored", "score": 2, "confidence": "high",
        "bracket": {"floor": {"anchor": "A4", "why": "less"}, "ceiling": {"anchor": "A6", "why": "more"}},
        "drivers": [
            {"claim": "A filter", "quote": "gets a filter on status"},
            {"claim": "Two places", "quote": "The list query and its page"},
        ],
        "conditions": [], "customer_rationale": "One list changes.",
    })
}

fn class(yes: &[&str], base: &str, outcome: &str) -> Value {
    let question = |id| {
        let answer = if yes.contains(&id) { "yes" } else { "no" };
        json!({"id": id, "answer": answer, "confidence": 0.9, "evidence": "The refund flow is affected."})
    };
    let questions = ["S1", "S2", "S3", "B1", "B2", "B3"].map(question);
    json!({
        "request_id": "T1", "mode": "pricing",
        "classification": {"outcome": outcome, "base_class": base, "questions": questions},
        "customer": {"rationale": "One list changes.", "conditions": [], "dependencies": []},
    })
}

fn breaches(answer: &Value) -> String {
    let ruling = "The old warehouse system is closed in May, says the owner.";
    let impact = IMPACT.to_owned() + &quoted_ruling(2, NaiveDate::MIN, ruling);
    let (sources, scale) = (&Quotable::new(SPEC, &impact), &Scale::shipped());
    Contract { id: Some("T1"), sources, scale }.breaches(Axis::of(answer), answer).join("\n")
}

fn with(mut answer: Value, pointer: &str, value: Value) -> Value {
    *answer.pointer_mut(pointer).unwrap() = value;
    answer
}

#[test]
fn each_rule_of_a_score_is_enforced() {
    assert_eq!(breaches(&score()), "");
    for (pointer, value, breach) in [
        ("/request_id", json!("T2"), "must be \"T1\""),
        ("/mode", json!("review"), "`mode` must be"),
        ("/outcome", json!("done"), "unknown variant `done`"),
        ("/outcome", json!("small"), "is a class"),
        ("/outcome", json!("concept"), "`score` must be null"),
        ("/outcome", json!("split"), "`ceiling` must be null"),
        ("/confidence", json!(null), "`confidence` must be"),
        ("/score", json!(null), "needs a `score`"),
        ("/score", json!(1.3), "not legal"),
        ("/score", json!(2.5), "outside its bracket"),
        ("/score", json!(0.75), "outside its bracket"),
        ("/bracket/floor", json!(null), "null only below A1"),
        ("/bracket/floor/anchor", json!("A6"), "must come before"),
        ("/bracket/floor/why", json!(""), "needs a `why`"),
        ("/bracket/ceiling", json!(null), "needs a ceiling"),
        ("/bracket/ceiling/anchor", json!("A99"), "not on the scale"),
        ("/drivers", json!(["\"gets a filter on status\""]), "2 or 3 drivers"),
        ("/drivers/0", json!({"claim": "x"}), "a `claim` and a `quote`"),
        ("/drivers/0", json!("A claim that quotes nothing"), "not verbatim"),
        ("/drivers/0/quote", json!("gets a filter on dates"), "not verbatim"),
        ("/conditions", json!([{"text": "Like A5."}]), "must be text"),
        ("/customer_rationale", json!(" "), "must not be empty"),
    ] {
        let found = breaches(&with(score(), pointer, value));
        assert!(found.contains(breach), "{pointer}: {found}");
    }
}

#[test]
fn the_floor_is_null_below_the_first_anchor() {
    let bracket = json!({"floor": null, "ceiling": {"anchor": "A1", "why": "more"}});
    assert_eq!(breaches(&with(with(score(), "/bracket", bracket), "/score", json!(0.25))), "");
}

#[test]
fn customer_text_has_no_internal_words_but_may_use_the_specs_own() {
    let said = |text: &str| breaches(&with(score(), "/conditions", json!([text])));
    for text in [
        "Like A5.",
        "Worth 2 points.",
        "B2 applies.",
        "Klassen är SMALL.",
        "Inom ett ankare.",
        "Like A1.",
        "Utfall DIAGNOS.",
        "The score is 2.",
        "It is classified as medium.",
    ] {
        assert!(said(text).contains("internal term"), "{text}");
    }
    assert!(said("As the old warehouse system is closed in May, we wait.").contains("ruling"));
    assert_eq!(said("A small change to the A4 labels in S3."), "");
}

#[test]
fn the_class_follows_from_the_answers() {
    for (yes, base, follows) in [
        (&[][..], "small", "small"),
        (&["B3"], "small", "medium"),
        (&["B1", "B2", "B3"], "tiny", "small"),
        (&["B2"], "quote", "quote"),
        (&["S1", "S2"], "small", "back_to_spec"),
        (&["S2", "S3"], "small", "diagnosis"),
        (&["S3", "B1"], "small", "concept"),
    ] {
        assert_eq!(breaches(&class(yes, base, follows)), "");
        assert!(breaches(&class(yes, base, "large")).contains(&format!("give `{follows}`")));
    }
}

#[test]
fn every_question_is_answered_once_with_a_confidence_and_a_yes_with_evidence() {
    for (field, value, breach) in [
        ("id", json!("B1"), "B1 is answered more than once"),
        ("id", json!("B1"), "B2 must be answered"),
        ("answer", json!("maybe"), "not `yes` or `no`"),
        ("confidence", json!(90), "from 0 to 1"),
        ("evidence", json!("It says “it surely touches money”."), "not verbatim"),
        ("evidence", json!(null), "needs its `evidence`"),
    ] {
        let pointer = format!("/classification/questions/4/{field}");
        let found = breaches(&with(class(&["B2"], "small", "medium"), &pointer, value));
        assert!(found.contains(breach), "{field}: {found}");
    }
}

#[test]
fn evidence_outside_quotation_marks_is_the_agents_own_wording() {
    let answer = class(&["B2"], "small", "medium");
    let answer = with(answer, "/classification/questions/4/evidence", json!("Refunds are money."));
    assert_eq!(breaches(&answer), "");
}

#[test]
fn swedish_answers_are_read_and_not_held_to_the_arithmetic() {
    let classification = json!({"utfall": "OFFERT", "basklass": "SMALL", "fragor": [
        {"id": "S1", "svar": "NEJ", "konfidens": 0.9, "belagg": "Inget sådant nämns."},
        {"id": "BASKLASS", "svar": "OVER", "konfidens": 0.7, "belagg": "”gets a filter on status”"},
    ]});
    let answer = with(class(&[], "", ""), "/classification", classification);
    assert_eq!(breaches(&answer), "");
    let invented =
        with(answer, "/classification/fragor/1/belagg", json!("”ett påhittat långt citat”"));
    assert!(breaches(&invented).contains("not verbatim"));

    let drivers = json!([{"pastaende": "Filter", "citat": "gets a filter on status"}, "Två: \"The list query and its page\""]);
    let answer = with(with(score(), "/outcome", json!("POANG")), "/confidence", json!("medel"));
    assert_eq!(breaches(&with(answer, "/drivers", drivers)), "");
}
