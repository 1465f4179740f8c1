//! A person's review of validated candidates.

use std::io::Write;
use std::process::Stdio;

use super::*;

const REVIEW: &str = "--set proposal_review=true";
const FEEDBACK: &str = "Use 150 000, not 200 000";

fn revise(tender: &Tender, text: &str) -> Output {
    tender.answer(&format!("school --subject a1/ revise '{text}'"))
}

fn a1(tender: &Tender, table: &str, columns: &str) -> Vec<String> {
    tender.select(table, json!({"approach_id": "a1"}), columns)
}

#[test]
fn a_revision_reaches_exactly_the_next_prompts_of_its_approach() {
    let rules = json!([claim("a1", 1, "21.1", 200_000.0), claim("a1", 2, "21.1", 150_000.0)]);
    let (plain, reviewed) = (Tender::scripted(rules.clone()), Tender::scripted(rules));
    plain.run(SCHOOL, "").exits(0);
    reviewed.run(SCHOOL, REVIEW).exits(3);
    revise(&reviewed, FEEDBACK).exits(3);
    reviewed.answer("school approve --all").exits(0);

    assert_eq!(reviewed.prompts_with(FEEDBACK), ["s generator a1 1.2.1"]);
    let mut prompts = reviewed.prompts();
    prompts.remove("s generator a1 1.2.1");
    assert_eq!(prompts, plain.prompts());
    assert_eq!(a1(&plain, "coverage", "claimed_saving attempts"), ["200000 1"]);
    assert_eq!(a1(&reviewed, "coverage", "claimed_saving attempts"), ["150000 2"]);
    assert_eq!(
        a1(&reviewed, "reviews", "attempt decision feedback honoured p50"),
        [&format!("1 revise {FEEDBACK} true 1076983.35"), "2 approve - - 1076983.35"]
    );
    let other_phases = |tender: &Tender| {
        let mut rows = tender.table("tokens", "phase calls input_tokens output_tokens");
        rows.retain(|row| !row.starts_with("generate"));
        rows
    };
    assert_eq!(other_phases(&reviewed), other_phases(&plain));
}

#[test]
fn approving_everything_sends_what_no_reviewer_would_and_is_no_verdict() {
    let (plain, reviewed) = (Tender::new(), Tender::new());
    plain.run(SCHOOL, "").exits(0);
    reviewed.run(SCHOOL, &format!("{REVIEW} --verdicts v.jsonl")).exits(3);
    assert_eq!(
        reviewed.table("coverage", "cause"),
        ["unfinished", "-", "unfinished", "unfinished"]
    );
    reviewed.answer("school approve --all").exits(0);
    assert_eq!(reviewed.prompts(), plain.prompts());
    assert_eq!(reviewed.rows("out", "candidates"), plain.rows("out", "candidates"));
    assert!(!reviewed.path("v.jsonl").exists());
}

#[test]
fn revisions_and_rejections_share_the_attempts_with_no_falling_back() {
    let long = format!("{{{{ x }}}} {}", "Keep  it whole. ".repeat(500).trim());
    let rules = json!([claim("a1", 2, "21.1", 900_000.0), claim("a1", 3, "21.1", 800_000.0)]);
    let tender = Tender::scripted(rules);
    tender.run(SCHOOL, REVIEW).exits(3);
    revise(&tender, &long).exits(3);
    assert_eq!(tender.prompts_with(&long), ["s generator a1 1.2.1", "s generator a1 1.3.1"]);
    assert_eq!(a1(&tender, "coverage", "outcome claimed_saving"), ["rejected 800000"]);
}

#[test]
fn a_candidate_that_was_sent_back_does_not_return_when_nothing_replaces_it() {
    let tender = Tender::scripted(json!([{"contains": FEEDBACK, "reply": "Sorry."}]));
    tender.run(SCHOOL, REVIEW).exits(3);
    revise(&tender, FEEDBACK).exits(3);
    assert_eq!(a1(&tender, "coverage", "outcome"), ["not_evaluated"]);
}

#[test]
fn with_no_attempt_left_the_candidate_stands() {
    for (limit, shown) in [
        ("max_attempts=1", "Attempts left: 0. A revision"),
        ("max_rounds=1", "Attempts left: 0 (2 for this approach, 0 rounds for the bundle)"),
    ] {
        let tender = Tender::new();
        tender.run(SCHOOL, &format!("{REVIEW} --set {limit}")).exits(3);
        assert!(tender.table("questions", "question")[0].contains(shown));
        revise(&tender, FEEDBACK).exits(0);
        assert_eq!(a1(&tender, "reviews", "decision honoured"), ["revise false"]);
        assert_eq!(a1(&tender, "coverage", "outcome claimed_saving"), ["validated 200000"]);
    }
}

#[test]
fn under_a_shared_limit_nothing_is_spent_past_an_open_review() {
    let tender = Tender::new();
    tender.run(SCHOOL, &format!("{REVIEW} --set max_rounds=3")).exits(3);
    assert_eq!(tender.table("attempts", "approach_id"), ["a1"]);
}

#[test]
fn at_the_terminal_only_approve_approves() {
    let tender = Tender::new();
    tender.run(SCHOOL, REVIEW).exits(3);
    let mut review = tender.command("review out").stdin(Stdio::piped()).spawn().unwrap();
    review.stdin.take().unwrap().write_all(b"approve\nyes\n\n").unwrap();
    let output = Output::from(review.wait_with_output().unwrap()).exits(3);
    output.says("21.1 Sprengning av berg i byggegrop: 1,250 x 850 = 1,062,500");
    assert_eq!(tender.table("reviews", "decision"), ["approve", "-", "-"]);
}
