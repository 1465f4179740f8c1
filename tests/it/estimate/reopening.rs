//! `price`: what stands until a person reopens it, and what `respec`, `correction` and `drop` do.

use super::price::blocked;
use super::*;

const VERSION: &str = "revision iteration state score superseded superseded_with";

/// A ticket that is priced at 2.
pub fn priced(rules: impl IntoIterator<Item = (Value, Value)>) -> Story {
    let story = Story::new(rules);
    story.run("price").exits(3);
    story.answer("approve").exits(0);
    story
}

fn open_questions(story: &Story) -> Vec<String> {
    let listed = story.sandbox.svep("answer run --format json").exits(0).json();
    listed.as_array().unwrap().iter().map(|row| line(row, "kind")).collect()
}

#[test]
fn a_price_outlasts_its_ticket_prompts_scale_thresholds_and_model() {
    let story = priced([]);
    let tables = || ["answers", "documents", "estimates", "tokens"].map(|table| story.rows(table));
    let (before, price) = (tables(), || story.lines("prices", "state score spec approved_at"));
    let agreed = price();
    story.sandbox.write("tickets.csv", "id,title,text\nT1,Refunds,Take card payments too.\n");
    story.sandbox.svep("scale --tickets fixtures/tickets.csv --anchors 4 --out s.toml").exits(0);
    let changes =
        "--set scale=@s.toml --set double_run_score=1 --set 'spec_prompt=Do {{ ticket }}'";
    story
        .run(&format!("price {changes} --yes"))
        .exits(0)
        .says("T1 has been edited")
        .says("0 calls");
    assert_eq!((price(), tables()), (agreed.clone(), before));
    assert_eq!(story.lines("prices", "ticket_edited"), ["true"]);
    story.sandbox.svep("export run").exits(0);
    let request = story.sandbox.read("run/export/T1/a/request.md");
    assert_eq!(request, "Filter\n\nWe need a status filter.\n");

    story.sandbox.write("tickets.csv", "id,title,text\nT2,Logo,Change the logo in the footer.\n");
    let another = "run price --tickets tickets.csv --variant b=builtin:typical --out run --yes";
    story.sandbox.svep(another).exits(3).says("have left the input").says("1 calls sent");
    assert!(price().contains(&agreed[0]));
}

#[test]
fn a_respec_reads_the_new_ticket_and_starts_approval_and_rulings_afresh() {
    let story = blocked([
        (json!({"phase": "spec", "contains": "and by date"}), specs(&["Two filters"])),
        never(json!({"part": "revision-2", "contains": "It is indexed."})),
    ]);
    story.answer("factual It is indexed.").exits(0);
    story.sandbox.write("tickets.csv", "id,title,text\nT1,Filter,By status and by date.\n");
    story.answer("respec The customer wants more.").exits(3);
    assert_eq!(
        story.lines("prices", "state approved_by score ticket_edited"),
        ["spec_draft - - false"]
    );
    story.answer("approve").exits(0);
    assert_eq!(
        story.lines("versions", VERSION),
        ["1 1 priced 2 true respec", "2 2 assessed - false -"]
    );
    assert_eq!(story.lines("rulings", "revision superseded"), ["1 true"]);
    assert_eq!(story.lines("estimates", "spec_title"), ["Two filters"]);
    assert_eq!(open_questions(&story), ["ruling"]);

    story.sandbox.svep("export run").exits(0);
    let read = |name| story.sandbox.read(&format!("run/export/T1/a/{name}"));
    assert_eq!(read("request.md"), "Filter\n\nBy status and by date.\n");
    assert!(read("spec-v1.md").starts_with("# Filter") && read("spec.md").starts_with("# Two"));
    assert!(
        read("revision-1/impact.md").contains("indexed")
            && !read("impact.md").contains("It is indexed")
    );
    let dir = "run/export/T1/a";
    let check = format!(
        "{dir}/revision-1/score-pricing-v2.json {dir}/spec-v1.md {dir}/revision-1/impact.md"
    );
    story.sandbox.svep(&format!("check contract {check}")).exits(0);
}

#[test]
fn a_correction_keeps_the_approved_spec_and_prices_it_anew() {
    let story = priced([(json!({"role": "scorer", "contains": "There is no index."}), score(3.0))]);
    let approval = story.lines("prices", "spec approved_at");
    story.answer("correction There is no index.").exits(0);
    story.answer("correction The list is paged.").exits(0);
    assert_eq!(story.lines("prices", "spec approved_at"), approval);
    assert_eq!(
        story.lines("versions", VERSION),
        ["1 1 priced 2 true correction", "2 1 priced 3 true correction", "3 1 priced 3 false -"]
    );
    assert_eq!((story.calls_of("specifier"), story.calls_of("assessor")), (1, 3));
}

#[test]
fn a_correction_of_a_draft_reaches_the_next_draft_and_its_assessor() {
    let story =
        Story::new([(json!({"phase": "spec", "contains": "no index"}), specs(&["Second"]))]);
    story.run("price").exits(3);
    story.answer("correction There is no index.").exits(3);
    story.answer("approve").exits(0);
    assert_eq!(
        story.lines("versions", VERSION),
        ["1 1 spec_draft - true correction", "1 2 priced 2 false -"]
    );
    let current = story.rows("versions").remove(1);
    assert!(
        line(&current, "spec").starts_with("# Second")
            && line(&current, "analysis").contains("no index")
    );
}

#[test]
fn whatever_held_a_revision_up_ends_with_it() {
    let now = |role| json!({"role": role, "part": "revision-2"});
    let mended = || [(now("classifier"), class("small")), (now("scorer"), score(1.0))];
    let outage = (json!({"role": "scorer", "outcome": "error"}), Value::Null);
    for (obstacle, exit) in [
        (vec![(json!({"role": "classifier"}), class("diagnosis"))], 0),
        (vec![(json!({"role": "scorer"}), json!("no answer"))], 1),
        (vec![outage], 3),
        (
            vec![
                (json!({"role": "scorer", "run": 1}), score(4.0)),
                (json!({"role": "scorer"}), score(9.0)),
            ],
            0,
        ),
    ] {
        let story = Story::new(mended().into_iter().chain(obstacle));
        story.run("price").exits(3);
        story.answer("approve").exits(exit);
        story.answer("respec Say why.").exits(3);
        story.answer("approve").exits(0);
        assert_eq!(story.lines("prices", "state score"), ["priced 1"]);
        assert_eq!(
            (story.lines("cells", "status"), open_questions(&story)),
            (vec!["done".into()], vec![])
        );
        story.sandbox.svep("resume run").exits(0).says("0 calls sent");
    }
}

#[test]
fn a_corrected_split_is_put_to_the_reviewer_again() {
    let story = sizing::split_story(score(7.0));
    story.run("price").exits(3);
    story.answer("approve").exits(3);
    story.answer("correction There is no index.").exits(3);
    assert_eq!(open_questions(&story), ["split"]);
    story.answer("reject Make it an offer.").exits(0);
    story.answer("correction The list is paged.").exits(3);
    assert_eq!(open_questions(&story), ["split"]);
}

#[test]
fn a_failure_stands_until_it_is_retried_and_a_retry_keeps_the_approved_spec() {
    let story = Story::new([(json!({"role": "scorer"}), json!("no answer"))]);
    story.run("price").exits(3);
    story.answer("approve").exits(1);
    let mended = Story::script([(json!({"phase": "spec"}), specs(&["Another"]))]);
    story.sandbox.write("script.jsonl", mended);
    story.run("price").exits(1).says("0 calls sent");
    story.run("price --retry-failed").exits(0).says("1 calls sent");
    assert_eq!(story.lines("estimates", "spec_title score"), ["Filter 2"]);
}

#[test]
fn each_job_of_a_request_has_its_own_row_and_approval() {
    let story = Story::new([
        (
            json!({"phase": "spec", "contains": "Only CSV"}),
            specs(&["Filter", "CSV export", "Print"]),
        ),
        (json!({"phase": "spec"}), specs(&["Filter", "Export", "Print"])),
    ]);
    story.run("price").exits(3);
    story.answer("approve").exits(2).says("3 open questions").says("spec-2, draft 1");
    story.answer("approve --subject spec-1").exits(3);
    story.answer("reject Only CSV. --subject spec-2").exits(3);
    let prices = || story.lines("prices", "job state iteration score");
    assert_eq!(prices(), ["1 priced 1 2", "2 spec_draft 2 -", "3 spec_draft 1 -"]);
    assert!(story.lines("prices", "spec")[1].starts_with("# CSV export"));
    assert_eq!(story.lines("estimates", "spec score")[0], "- -", "the sum is not known yet");

    story.answer("respec Shorter.").exits(2).says("3 open questions");
    story.answer("drop Not wanted. --subject spec-3").exits(3);
    story.answer("approve").exits(0);
    story.answer("correction It is paged. --subject spec-2").exits(0);
    assert_eq!(prices(), ["1 priced 1 2", "2 priced 2 2", "3 dropped 1 -"]);
    assert_eq!(story.lines("prices", "revision"), ["1", "2", "1"]);
    assert_eq!(story.lines("estimates", "spec score"), ["- 4", "1 2", "2 2"]);
}

/// A request whose two jobs are priced at 2 each. A new draft has both again, under other titles.
fn two_priced() -> Story {
    let story = Story::new([
        (json!({"phase": "spec", "contains": "Shorter"}), specs(&["A mobile field", "Send mail"])),
        (json!({"phase": "spec"}), specs(&["A phone field", "Send an email"])),
    ]);
    story.run("price").exits(3);
    story.answer("approve --all").exits(0);
    story
}

#[test]
fn a_job_that_is_written_again_beside_another_is_not_priced_twice() {
    let story = two_priced();
    story.answer("respec Shorter. --subject spec-2").exits(3);
    story.sandbox.svep("answer run --format json").exits(0).says("this request: A mobile field");
    story.answer("approve --all").exits(0);
    assert_eq!(story.lines("estimates", "spec score"), ["- 4", "1 2", "2 2"]);
    assert_eq!(story.lines("estimates", "spec_title")[1..], ["A phone field", "Send mail"]);
}

#[test]
fn jobs_on_two_scales_have_no_sum_until_both_are_on_one() {
    let story = two_priced();
    story.sandbox.svep("init estimate").exits(0);
    let scale = story.sandbox.read("pipelines/estimate/scale.toml");
    story.sandbox.write("s.toml", scale.replacen("task = \"", "task = \"Now: ", 1));
    story.run("price --set scale=@s.toml").exits(0);
    story.answer("correction It is paged. --subject spec-2").exits(0).says("different scales");
    assert_eq!(story.lines("estimates", "spec score"), ["- -", "1 2", "2 2"]);
    story.answer("correction It is paged. --all").exits(0);
    assert_eq!(story.lines("estimates", "spec score")[0], "- 4");
}

#[test]
fn a_priced_or_stopped_job_can_be_dropped_and_a_correction_brings_it_back_with_its_fact() {
    for rules in [vec![], vec![(json!({"role": "classifier"}), class("diagnosis"))]] {
        let story = priced(rules);
        story.answer("approve").exits(2).says("correction TEXT | drop TEXT");
        story.answer("drop Not wanted.").exits(0).says("0 calls sent");
        assert_eq!(story.lines("prices", "state score approved_by"), ["dropped - -"]);
        assert_eq!(story.lines("estimates", "score"), ["-"]);
        assert_eq!(story.lines("versions", "superseded_with"), ["drop", "-"]);
        story.answer("correction There is no index.").exits(3);
        story.answer("approve").exits(0);
        assert!(story.lines("versions", "analysis")[2].contains("no index"));
    }
    let story = two_priced();
    story.answer("drop Not wanted. --subject spec-1").exits(0);
    assert_eq!(story.lines("estimates", "spec score"), ["- 2", "2 2"]);
}

#[test]
fn an_answer_about_a_failed_draft_says_what_to_do() {
    let story = Story::new([(json!({"phase": "spec"}), json!("no answer"))]);
    story.run("price").exits(1);
    story.answer("respec Again.").exits(2).says("`svep resume run --retry-failed`");
}

#[test]
fn an_edited_form_does_not_undo_the_approval_that_a_price_rests_on() {
    let story = Story::new([]);
    story.run("price --inbox forms").exits(3);
    let forms = || story.sandbox.path("forms").read_dir().unwrap().map(|it| it.unwrap().path());
    let form = forms().next().unwrap();
    let blank = std::fs::read_to_string(&form).unwrap();
    for answer in ["approve", "reject Too dear."] {
        let filled = blank.replacen("answer: \nby: ", &format!("answer: {answer}\nby: me"), 1);
        std::fs::write(&form, filled).unwrap();
        let output = story.run("price --inbox forms").exits(0);
        assert_eq!(output.stderr.contains("is not taken"), answer != "approve");
        assert_eq!(story.lines("prices", "state score"), ["priced 2"]);
    }
    assert_eq!(forms().count(), 1);
}
