//! `svep guard`: sizing priced tickets again.

use super::reopening::priced;
use super::*;

const MOVE: &str = "part finding class class_now score score_now";

/// What a guard finds with a model of these rules.
fn guard(story: &Story, rules: impl IntoIterator<Item = (Value, Value)>, exit: i32) -> Vec<String> {
    story.sandbox.write("later.jsonl", Story::script(rules));
    let found = story.sandbox.svep("guard run --variant b=scripted:later.jsonl --format json");
    found.exits(exit).json().as_array().unwrap().iter().map(|row| line(row, MOVE)).collect()
}

#[test]
fn a_guard_shows_what_moved_and_leaves_the_run_as_it_is() {
    let story = priced([]);
    let before = (story.sandbox.read("run/run.json"), story.rows("prices"));
    story.sandbox.svep("guard run").exits(0).says("holds").says("2 calls sent");
    let scorer = |points| (json!({"role": "scorer"}), score(points));
    assert_eq!(guard(&story, [scorer(2.5)], 0), ["- holds small small 2 2.5"]);
    assert_eq!(guard(&story, [scorer(3.0)], 1), ["- moved small small 2 3"]);
    let classifier = |outcome| (json!({"role": "classifier"}), class(outcome));
    assert_eq!(guard(&story, [classifier("tiny")], 1), ["- moved small tiny 2 2"]);
    assert_eq!(guard(&story, [classifier("diagnosis")], 1), ["- moved small - 2 2"]);
    assert_eq!(guard(&story, [never(json!({"role": "scorer"}))], 2), ["- unsized small - 2 -"]);
    assert_eq!((story.sandbox.read("run/run.json"), story.rows("prices")), before);
}

#[test]
fn half_a_point_holds_on_any_scale() {
    let scorer = |points| (json!({"role": "scorer"}), score(points));
    let story = Story::new([scorer(0.6)]);
    let anchors = "{id='A4', points=0.6, task='x'}, {id='A13', points=1.1, task='y'}";
    story.sandbox.write("s.toml", format!("scores = [0.6, 1.1]\nanchors = [{anchors}]"));
    story.run("price --set scale=@s.toml").exits(3);
    story.answer("approve").exits(0);
    assert_eq!(guard(&story, [scorer(1.1)], 0), ["- holds small small 0.6 1.1"]);
}

#[test]
fn a_guard_reads_the_documents_of_the_current_revision() {
    let told = || (json!({"role": "scorer", "contains": "There is no index."}), score(3.0));
    let story = priced([told()]);
    story.answer("correction There is no index.").exits(0);
    let rules = [told(), never(json!({"phase": "impact"})), never(json!({"phase": "spec"}))];
    assert_eq!(guard(&story, rules, 0), ["- holds small small 3 3"]);
}

#[test]
fn a_split_job_is_guarded_in_its_parts() {
    let story = sizing::split_story(score(7.0));
    story.run("price").exits(3);
    story.answer("approve").exits(3);
    story.answer("approve").exits(0);
    let found = guard(&story, [], 1);
    assert_eq!(found, ["1 holds small small 2.25 2", "2 moved small small 7 2"]);
}

#[test]
fn a_guard_refuses_another_scale_and_an_edited_ticket() {
    let story = Story::new([]);
    story.run("price").exits(3);
    story.sandbox.svep("guard run").exits(2).says("no ticket is priced");
    story.answer("approve").exits(0);
    story.sandbox.svep("scale --tickets fixtures/tickets.csv --anchors 4 --out s.toml").exits(0);
    story.run("price --set scale=@s.toml").exits(0);
    story.sandbox.svep("guard run").exits(2).says("the scale is not the one");
    story.sandbox.write("tickets.csv", "id,title,text\nT1,Filter,By status and by date.\n");
    story.run("price").exits(0);
    story.sandbox.svep("guard run").exits(2).says("has been edited");
    assert!(!story.sandbox.path("runs").exists());
}
