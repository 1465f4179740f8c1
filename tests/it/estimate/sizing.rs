//! From two agents' answers to a cell's result: contract, repair, retry, double run, gate and split.

use super::*;

const RESULT: &str = "outcome class score class_double_run score_double_run";
const STAMPS: &str = "answer_id stamp superseded_by";

fn scorer(run: u32) -> Value {
    json!({"role": "scorer", "run": run})
}

#[test]
fn a_small_job_is_sized_once_by_agents_that_see_only_their_own_material() {
    let story = Story::new([
        never(json!({"phase": "impact", "contains": "REVIEWER-ONLY"})),
        never(json!({"role": "classifier", "contains": "REVIEWER-ONLY"})),
        never(json!({"role": "scorer", "contains": "REVIEWER-ONLY"})),
        never(json!({"role": "classifier", "contains": "A17"})),
        never(json!({"role": "scorer", "contains": "base class"})),
    ]);
    story.run("estimate").exits(0);
    assert_eq!(story.lines("estimates", RESULT), ["scored small 2 - -"]);
    assert_eq!(story.lines("estimates", "spec part floor ceiling flag"), ["- - A4 A13 false"]);
    assert_eq!(story.lines("calls", "phase"), ["spec", "impact", "classify", "score"]);
    let documents = story.lines("documents", "hash");
    let inputs = format!("{} {}", documents[0], documents[2]);
    assert_eq!(story.lines("answers", "spec_hash impact_hash"), [inputs.clone(), inputs]);
}

#[test]
fn a_repair_comes_before_any_retry_and_both_texts_are_kept() {
    let wrong = "The orders list get a filter on status";
    let story = Story::new([(scorer(1), with(score(2.0), "/drivers/1/quote", wrong))]);
    story.run("estimate").exits(0).says(wrong).says(SOLUTION);
    assert_eq!(story.calls_of("scorer"), 1);
    assert_eq!(story.lines("repairs", "original repaired"), [format!("{wrong} {SOLUTION}")]);
    assert_eq!(story.lines("estimates", "quote_repairs broken_contract"), ["1 false"]);
    assert_eq!(story.lines("answers", "answer")[1], score(2.0).to_string());
}

#[test]
fn a_broken_answer_gets_one_retry_with_its_errors() {
    let story = Story::new([
        (
            json!({"role": "scorer", "contains": "1.3 is not legal"}),
            json!(format!("{}\nAVVIKELSE: gissade", score(1.25))),
        ),
        (scorer(1), score(1.3)),
    ]);
    story.run("estimate").exits(0).says("gissade");
    assert_eq!(story.calls_of("classifier"), 1);
    assert_eq!(story.lines("estimates", "score broken_contract"), ["1.25 true"]);
    assert_eq!(
        story.lines("answers", "answer_id deviation")[1..],
        ["score-pricing-v1-rejected -", "score-pricing-v1 gissade"]
    );
}

#[test]
fn an_answer_that_stays_broken_fails_the_cell_and_is_kept() {
    let story = Story::new([
        (scorer(1), with(score(2.0), "/request_id", "T2")),
        (json!({"role": "classifier"}), class("large")),
    ]);
    story.run("estimate").exits(1);
    assert_eq!(story.lines("cells", "status"), ["failed"]);
    assert_eq!((story.calls_of("classifier"), story.calls_of("scorer")), (1, 2));
    assert_eq!(story.lines("estimates", RESULT), ["- - - - -"]);
    let last = story.lines("answers", "contract_errors answer").pop().unwrap();
    assert!(last.contains("must be \"T1\"") && last.contains("\"request_id\":\"T2\""), "{last}");
}

#[test]
fn a_rounds_axes_are_recorded_together_or_not_at_all() {
    let story = Story::new([
        (json!({"role": "scorer", "run": 2, "outcome": "error"}), Value::Null),
        (scorer(1), score(4.0)),
    ]);
    story.run("estimate").exits(3);
    assert_eq!((story.calls_of("classifier"), story.rows("answers").len()), (2, 0));
    assert_eq!(story.lines("estimates", RESULT), ["- - - - -"]);
}

#[test]
fn either_axis_triggers_a_double_run_of_both_and_the_thresholds_are_parameters() {
    for (reply, settings, runs) in [
        ((scorer(1), score(3.0)), "", 1),
        ((json!({"role": "scorer"}), score(4.0)), "", 2),
        ((json!({"role": "classifier"}), class("medium")), "", 2),
        ((json!({"role": "classifier"}), class("medium")), "--set double_run_class=large", 1),
        ((scorer(1), score(2.0)), "--set double_run_score=2", 2),
    ] {
        let story = Story::new([reply]);
        story.run(&format!("estimate {settings}")).exits(0);
        assert_eq!(
            [story.calls_of("classifier"), story.calls_of("scorer")],
            [runs; 2],
            "{settings}"
        );
    }
}

#[test]
fn within_tolerance_the_higher_score_stands_and_no_mean_is_taken() {
    let story =
        Story::new([(json!({"role": "classifier"}), class("medium")), (scorer(2), score(2.5))]);
    story.run("estimate").exits(0);
    assert_eq!(story.lines("estimates", RESULT), ["scored medium 2.5 confirmed tolerance"]);
    assert_eq!(
        story.lines("answers", STAMPS),
        [
            "classification-pricing-v1 confirmed -",
            "classification-pricing-v1-run2 confirmed classification-pricing-v1",
            "score-pricing-v1 tolerance score-pricing-v1-run2",
            "score-pricing-v1-run2 tolerance -",
        ]
    );
}

#[test]
fn a_difference_stops_the_cell_and_nulls_that_axis_alone() {
    let story = Story::new([(scorer(1), score(4.0)), (scorer(2), score(7.0))]);
    story.run("estimate").exits(0);
    assert_eq!(story.lines("cells", "status"), ["stopped"]);
    assert_eq!(story.lines("estimates", RESULT), ["escalate small - confirmed different"]);
    assert_eq!(story.lines("estimates", "customer_text escalated"), ["- true"]);
    assert_eq!(
        story.lines("answers", "score stamp superseded_by")[2..],
        ["4 different -", "7 different -"]
    );
    assert_eq!(story.lines("disagreements", "axis field run_1 run_2"), ["score score 4 7"]);
    assert!(story.lines("questions", "question")[0].contains("4 in run 1, 7 in run 2"));
}

#[test]
fn the_classs_stop_is_reported_and_goes_before_a_split() {
    for other in ["concept", "split"] {
        let story = Story::new([
            (json!({"role": "classifier"}), class("diagnosis")),
            (scorer(1), unscored(other)),
        ]);
        story.run("estimate").exits(0);
        assert_eq!(story.lines("cells", "status reason"), ["stopped diagnosis"]);
        assert_eq!(
            story.lines("estimates", "outcome score_outcome"),
            [format!("diagnosis {other}")]
        );
    }
}

#[test]
fn a_flag_stops_nothing() {
    let story = Story::new([(json!({"role": "scorer"}), score(7.0))]);
    story.run("estimate").exits(0);
    assert_eq!(story.lines("estimates", "outcome flag"), ["scored true"]);
    assert_eq!(story.lines("cells", "status"), ["done"]);
}

pub(super) fn split_story(second_part: Value) -> Story {
    let parts = json!({"parts": [{"title": "List", "scope": "The list."}, {"title": "Link", "scope": "The address."}]});
    Story::new([
        (json!({"role": "splitter"}), parts),
        (json!({"role": "scorer", "part": "part-1", "contains": "List: The list."}), score(2.25)),
        (json!({"role": "scorer", "part": "part-2", "contains": SOLUTION}), second_part),
        (json!({"role": "scorer"}), unscored("split")),
    ])
}

#[test]
fn a_split_is_assessed_in_parts_whose_sum_the_parent_carries() {
    let story = split_story(score(7.0));
    story.run("estimate").exits(0);
    assert_eq!(story.lines("cells", "status"), ["done"]);
    assert_eq!(
        story.lines("estimates", "part outcome score score_double_run"),
        ["- split 9.25 -", "1 scored 2.25 -", "2 scored 7 confirmed"]
    );
    assert_eq!((story.calls_of("specifier"), story.calls_of("assessor")), (1, 3));
}

#[test]
fn splitting_goes_one_level_deep() {
    let story = split_story(unscored("split"));
    story.run("estimate").exits(0);
    assert_eq!(story.lines("cells", "status reason"), ["stopped part-2: over_scale"]);
    assert_eq!(
        story.lines("estimates", "outcome score"),
        ["split -", "scored 2.25", "over_scale -"]
    );
    assert_eq!(story.calls_of("splitter"), 1);
}

#[test]
fn a_key_that_an_operator_does_not_ask_for_is_refused() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.svep("init estimate").exits(0);
    let (file, run) = (
        "pipelines/estimate/estimate.toml",
        "run pipelines/estimate/estimate.toml --tickets t.csv",
    );
    sandbox.write("t.csv", "id,title\n1,Add a filter\n");
    let shipped = sandbox.read(file);
    for (written, changed, error) in [
        ("op = \"estimate.job\"", "op = \"estimate.job\"\nmax = 2", "unknown key `max`"),
        (
            "scale = \"$scale\"",
            "scales = \"$scale\"",
            "add `scale = ...`, unless `scales` is meant",
        ),
        ("scale = \"$scale\"", "", "the key `scale` is missing"),
    ] {
        sandbox.write(file, shipped.replace(written, changed));
        sandbox.svep(run).exits(2).says(error);
    }
}
