//! `price`: approval, rejection, rulings, and what it takes to be priced.

use super::*;

const PRICE: &str = "state class score customer_text";
const PRICED: &str = "One list changes.\nA filter is added.";

/// A ticket whose approved spec got the scores 4 and 7.
pub fn blocked(rules: impl IntoIterator<Item = (Value, Value)>) -> Story {
    let first_round = |run| json!({"role": "scorer", "round": 1, "run": run});
    let story = Story::new(
        rules.into_iter().chain([(first_round(1), score(4.0)), (first_round(2), score(7.0))]),
    );
    story.run("price").exits(3);
    story.answer("approve").exits(0);
    assert_eq!(story.lines("cells", "status"), ["stopped"]);
    assert_eq!(story.lines("prices", PRICE), ["assessed - - -"]);
    story
}

#[test]
fn a_spec_waits_until_a_named_person_approves_it() {
    let story = Story::new([]);
    story.run("price").exits(3);
    assert_eq!(story.lines("calls", "phase"), ["spec"]);
    assert_eq!(story.lines("prices", "state approved_by score"), ["spec_draft - -"]);
    assert!(story.lines("questions", "question")[0].contains("REVIEWER-ONLY"));
    assert!(!story.lines("prices", "spec")[0].contains("REVIEWER-ONLY"));

    story.answer("approve").exits(0);
    assert_eq!(story.lines("prices", PRICE), [format!("priced small 2 {PRICED}")]);
    assert_eq!(story.lines("prices", "approved_by approval_source"), ["reviewer answer"]);
    assert!(story.rows("prices")[0]["approved_at"].is_string());
}

#[test]
fn an_approved_spec_with_no_analysis_yet_is_synced() {
    let story = Story::new([(json!({"role": "assessor", "outcome": "error"}), Value::Null)]);
    story.run("price").exits(3);
    story.answer("approve").exits(3);
    assert_eq!(story.lines("prices", PRICE), ["spec_synced - - -"]);
}

#[test]
fn a_rejection_records_its_reason_and_gets_a_new_draft() {
    let story = Story::new([(
        json!({"phase": "spec", "contains": "Name the statuses"}),
        specs(&["Second"]),
    )]);
    story.run("price").exits(3);
    story.answer("reject Name the statuses").exits(3);
    assert_eq!(
        story.lines("prices", "state iteration rejection"),
        ["spec_draft 2 Name the statuses"]
    );
    story.answer("approve").exits(0);
    assert_eq!(story.lines("questions", "decision"), ["reject", "approve", "stands"]);
    assert_eq!(story.lines("estimates", "spec_title"), ["Second"]);
}

#[test]
fn a_stop_outcome_is_never_priced() {
    let story = Story::new([(json!({"role": "classifier"}), class("diagnosis"))]);
    story.run("price").exits(3);
    story.answer("approve").exits(0);
    assert_eq!(story.lines("prices", PRICE), ["assessed - - -"]);
}

#[test]
fn price_takes_one_variant() {
    Story::new([]).run("price --variant b=builtin:typical").exits(2).says("one variant");
}

#[test]
fn a_weighting_ruling_reruns_the_one_axis_twice_and_reaches_no_prompt() {
    let story = blocked([never(json!({"contains": "WEIGH-IT-LOW"}))]);
    let (answers, documents) = (story.rows("answers"), story.rows("documents"));
    story.answer("weighting WEIGH-IT-LOW").exits(0);

    assert_eq!(story.lines("prices", PRICE), [format!("priced small 2 {PRICED}")]);
    assert_eq!(["assessor", "classifier", "scorer"].map(|role| story.calls_of(role)), [1, 2, 4]);
    assert_eq!((&story.rows("answers")[..4], story.rows("documents")), (&answers[..], documents));
    assert_eq!(
        story.lines("answers", "answer_id stamp partial_rerun pairs_with")[4..],
        [
            "score-pricing-v2 confirmed true classification-pricing-v1",
            "score-pricing-v2-run2 confirmed true classification-pricing-v1",
        ]
    );
    assert_eq!(
        story.lines("rulings", "round kind axes text ruled_by"),
        ["2 weighting score WEIGH-IT-LOW reviewer"]
    );
}

#[test]
fn a_rerun_that_differs_again_needs_another_ruling_and_versions_count_per_axis() {
    let story = blocked([(json!({"role": "scorer", "round": 2, "run": 2}), score(9.0))]);
    story.answer("weighting Lower.").exits(0);
    assert_eq!(story.lines("prices", PRICE), ["assessed - - -"]);
    story.answer("factual The list is already indexed.").exits(0);
    assert_eq!(
        story.lines("answers", "answer_id")[6..],
        ["classification-pricing-v2", "score-pricing-v3"]
    );
    assert_eq!(story.lines("prices", "state"), ["priced"]);
}

#[test]
fn both_axes_rerun_when_both_differed() {
    let story = blocked([(json!({"role": "classifier", "round": 1, "run": 2}), class("tiny"))]);
    story.answer("weighting Lower.").exits(0);
    assert_eq!(story.lines("answers", "version partial_rerun pairs_with")[4..], ["2 false -"; 4]);
}

#[test]
fn a_factual_ruling_is_quoted_in_the_analysis_and_kept_from_the_customer() {
    const FACT: &str = "The list already has an index on status.";
    let told = |role, attempt| json!({"role": role, "attempt": attempt, "contains": format!("{FACT}\n</ruling>")});
    let story = blocked([
        (told("scorer", 1), with(score(1.0), "/customer_rationale", FACT)),
        (told("scorer", 2), score(1.0)),
        (told("classifier", 1), class("tiny")),
    ]);
    let answers = story.rows("answers");
    story.answer(&format!("factual {FACT}")).exits(0);

    assert_eq!(story.lines("prices", PRICE), [format!("priced tiny 1 {PRICED}")]);
    assert_eq!((story.calls_of("assessor"), &story.rows("answers")[..4]), (1, &answers[..]));
    let analyses = &story.lines("documents", "text")[2..];
    let date = &story.lines("rulings", "date")[0][..10];
    assert!(analyses[1].strip_prefix(&analyses[0]).unwrap().contains(&format!("round 2, {date}")));
}

#[test]
fn a_ruling_that_changes_a_fact_has_the_assessor_run_again() {
    let rerun = json!({"role": "assessor", "round": 2});
    let story = blocked([
        (json!({"role": "assessor", "contains": "no index", "builtin": "nearest"}), Value::Null),
        never(rerun),
    ]);
    story.answer("correction There is no index.").exits(0);
    assert_eq!(story.calls_of("assessor"), 2);
    assert_eq!(story.lines("rulings", "kind changes_fact axes"), ["factual true both"]);
    assert_eq!(story.lines("prices", "state"), ["priced"]);
}

#[test]
fn a_failed_rerun_leaves_the_old_rows_and_no_price() {
    let story = blocked([never(json!({"role": "assessor", "round": 2}))]);
    let answers = story.rows("answers");
    story.answer("correction There is no index.").exits(1);
    assert_eq!(story.rows("answers"), answers);
    assert_eq!(story.lines("prices", PRICE), ["assessed - - -"]);
}

#[test]
fn a_disagreement_shows_both_brackets_with_their_drivers_and_reasons() {
    let second = with(score(7.0), "/bracket/floor", json!({"anchor": "A9", "why": "two lists"}));
    let second = with(second, "/drivers/0/claim", "An index is needed");
    let story = blocked([(json!({"role": "scorer", "run": 2}), second)]);
    let questions = story.rows("questions");
    let asked = questions.iter().find(|row| row["kind"] == "ruling").unwrap();
    let runs =
        asked["question"].as_str().unwrap().split("## The score in run ").collect::<Vec<_>>();
    for (run, expected) in [
        (runs[1], ["1: 4, with high", "more than A4 (1 points", "): less\n", "driver: A need"]),
        (
            runs[2],
            ["2: 7, with high", "more than A9 (4 points", "): two lists\n", "An index is needed"],
        ),
    ] {
        for text in expected.into_iter().chain(["less than A13", PROBLEM]) {
            assert!(run.contains(text), "no `{text}` in {run}");
        }
    }
    assert!(story.lines("disagreements", "reasons_2")[0].contains("two lists"));
}

#[test]
fn a_split_waits_for_a_reviewer() {
    for (answer, state) in [("approve", "priced 9.25"), ("reject Make it an offer.", "assessed -")]
    {
        let story = sizing::split_story(score(7.0));
        story.run("price").exits(3);
        story.answer("approve").exits(3);
        assert_eq!(
            (story.calls_of("assessor"), story.lines("prices", "state")),
            (1, vec!["assessed".to_owned()])
        );
        story.answer(answer).exits(0);
        assert_eq!(story.lines("prices", "state score"), [state]);
    }
}

#[test]
fn an_export_has_every_version_and_passes_the_checks() {
    let story = blocked([(json!({"role": "scorer", "round": 2, "attempt": 1}), score(1.3))]);
    story.answer("factual The list is indexed.").exits(0);
    let svep = |arguments: &str| story.sandbox.svep(&arguments.replace("DIR", "run/export/T1/a"));
    svep("export run").exits(0);
    svep("check precheck DIR").exits(0);
    svep("check contract DIR/score-pricing-v2.json DIR/spec.md DIR/impact.md --expect-id T1")
        .exits(0);
    svep("check contract DIR/score-pricing-v2-rejected.json DIR/spec.md DIR/impact.md").exits(1);
    svep("check compare-scores DIR/score-pricing-v1.json DIR/score-pricing-v1-run2.json").exits(1);
    svep("check compare-classes DIR/classification-pricing-v1.json DIR/classification-pricing-v1-run2.json").exits(0);
    let read = |name| story.sandbox.read(&format!("run/export/T1/a/{name}"));
    assert!(
        read("reviewer.md").contains("REVIEWER-ONLY")
            && read("impact.md").starts_with(&read("impact-v1.md"))
    );
    let state: Value = serde_json::from_str(&read("state.json")).unwrap();
    assert_eq!(
        (line(&state, "experiment state"), &state["approval"]["by"]),
        ("false priced".to_owned(), &json!("reviewer"))
    );

    svep("export run").exits(2).says("--replace");
    svep("export run --replace").exits(0);
    svep("export run --out fixtures --replace").exits(2).says("is no export");
}
