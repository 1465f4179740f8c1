use serde_json::json;

use super::{RUN, sweep};
use crate::support::Sandbox;

/// From `old` to `new`, `small` fixes one item and breaks ten.
fn two_runs() -> Sandbox {
    let truths = ["a", "b"].repeat(10);
    let (mut before, mut after) = (truths.clone(), truths.clone());
    before[0] = "b";
    after[10..].fill("c");
    let sandbox = sweep(&truths, &truths, &before);
    sandbox.svep(&format!("{RUN} --truth label --out old")).exits(0);
    sandbox.write("small.jsonl", sweep(&truths, &truths, &after).read("small.jsonl"));
    sandbox.svep(&format!("{RUN} --truth label --out new")).exits(0);
    sandbox
}

#[test]
fn a_diff_says_what_was_fixed_and_what_broke() {
    let sandbox = two_runs();
    sandbox
        .svep("diff old new")
        .exits(0)
        .says("accuracy got worse.")
        .says("1 fixed, 10 broken")
        .says("Ticket 11");
    sandbox
        .svep("diff old new --format markdown")
        .exits(0)
        .says("| accuracy | 95.0% | 50.0% | -45.0 pts |");
    let found = sandbox.svep("diff old new --format json").json();
    let small = &found["items"][1];
    assert_eq!(
        json!([small["variant"], small["fixed"], small["broken"][0]]),
        json!(["small", ["t1"], "t11"])
    );
    sandbox.write("rows.csv", "id,text\nother,x\n").svep(&format!("{RUN} --out apart"));
    sandbox.svep("diff old apart").exits(2).says("no item in common");
}

#[test]
fn a_condition_can_name_a_variant_the_baseline_and_an_intervals_ends() {
    let sandbox = two_runs();
    let outcomes = |command: &str, condition: &str| {
        let found =
            sandbox.svep(&format!("{command} --fail-if '{condition}' --format json")).json();
        let results = found["guards"].as_array().unwrap().iter();
        results
            .map(|it| format!("{} {}", it["variant"].as_str().unwrap(), it["failed"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(outcomes("report new", "small.accuracy < 0.6"), ["small true"]);
    assert_eq!(outcomes("report new", "accuracy < baseline - 0.6"), ["small false"]);
    assert_eq!(outcomes("report new", "accuracy.ci_low < 0.4"), ["big false", "small true"]);
    assert_eq!(
        outcomes("report new", "accuracy.difference_high < 0 and big.unread_rate == 0"),
        ["small true"]
    );
    assert_eq!(outcomes("diff old new", "accuracy.change_high < 0"), ["big false", "small true"]);
    assert_eq!(outcomes("diff old new", "big.accuracy < previous"), ["big false"]);

    sandbox.svep("diff old new --fail-if 'accuracy < previous' --junit ci/guards.xml").exits(1);
    let xml = sandbox.read("ci/guards.xml");
    assert!(xml.contains(r#"tests="2" failures="1""#), "{xml}");
    assert!(
        xml.contains(
            r#"classname="small" name="accuracy &lt; previous"><failure message="0.5 against 0.95"#
        ),
        "{xml}"
    );
}

#[test]
fn a_query_takes_several_runs() {
    let sandbox = two_runs();
    let sql = "select run, estimate from summary where metric = 'accuracy' and variant = 'small'";
    assert_eq!(
        sandbox.svep(&format!("query old new \"{sql}\" --format csv")).stdout,
        "run,estimate\nold,0.95\nnew,0.5\n"
    );
    let sql = "select run, max(calls_run) as most from calls group by run";
    assert_eq!(
        sandbox.svep(&format!("query old new '{sql}' --format csv")).stdout,
        "run,most\nnew,1\nold,1\n"
    );
}

#[test]
fn a_collapse_is_not_called_no_change() {
    let sandbox = two_runs();
    let truths = ["a", "b"].repeat(10);
    let refusing = sweep(&truths, &truths, &["Sorry, I cannot help with that."; 20]);
    sandbox.write("small.jsonl", refusing.read("small.jsonl"));
    sandbox.svep(&format!("{RUN} --truth label --out refusing")).exits(0);
    sandbox.svep("diff old refusing").exits(0).says("No verdict on accuracy");
}

#[test]
fn a_changed_truth_is_pointed_out() {
    let (before, after) = (["a", "b", "a"], ["b", "b", "b"]);
    let (old, new) = (sweep(&before, &before, &before), sweep(&after, &before, &before));
    for sandbox in [&old, &new] {
        sandbox.svep(&format!("{RUN} --truth label --out out")).exits(0);
    }
    old.svep(&format!("diff out {}", new.path("out").display()))
        .exits(0)
        .says("has changed for 2 of");
}

#[test]
fn a_script_keeps_its_price_when_it_is_named_from_another_folder() {
    let sandbox = Sandbox::new();
    sandbox.svep("init").exits(0);
    sandbox
        .svep(
            "run ask --tickets fixtures/triage/tickets.csv --config fixtures/triage/sweep.toml \
             --variant small=scripted:fixtures/triage/large.jsonl --out run",
        )
        .exits(0);
    let differ = "small.cost_per_item == 0 or small.cost_per_item != large.cost_per_item";
    sandbox.svep(&format!("report run --fail-if '{differ}'")).exits(0);
}

#[test]
fn no_condition_passes_on_an_unfinished_run() {
    let sandbox = Sandbox::of_format(1);
    for command in ["report ask-unfinished", "diff ask-unfinished ask-unfinished"] {
        sandbox.svep(command).exits(0);
        sandbox.svep(&format!("{command} --fail-if 'failed_rate > 1'")).exits(3);
    }
}
