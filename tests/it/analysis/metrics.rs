use serde_json::{Value, json};

use super::{RUN, difference, row, summary, sweep};
use crate::support::Sandbox;
use crate::support::server::{Response, Server};

#[test]
fn a_failure_is_a_wrong_answer_and_a_pending_cell_is_missing() {
    let sandbox = sweep(
        &["bug", "bug", "bug", "task", "task"],
        &["bug", "bug", "bug", "task", "task"],
        &[" BUG\n", "task", "!refused", "task", "!error"],
    );
    sandbox.svep(&format!("{RUN} --truth label --out out")).exits(3).says("Partial run.");

    assert_eq!(summary(&sandbox, "big", "accuracy"), json!([5, 1.0]));
    assert_eq!(summary(&sandbox, "big", "accuracy_of_commonest"), json!([5, 0.6]));
    assert_eq!(summary(&sandbox, "small", "accuracy"), json!([4, 0.5]));
    assert_eq!(summary(&sandbox, "small", "failed_rate"), json!([4, 0.25]));
    assert_eq!(summary(&sandbox, "small", "agreement"), json!([4, 0.5]));
    assert_eq!(summary(&sandbox, "small", "self_agreement"), json!([0, null]));
    assert_eq!(difference(&sandbox, "accuracy"), json!([4, 1, -0.5]));
    assert_eq!(row(&sandbox, "differences", "small", "accuracy")["p_value"], 0.5);
    assert_eq!(row(&sandbox, "differences", "small", "tokens_per_item")["ci_low"], Value::Null);

    let small =
        sandbox.rows("out", "comparison").into_iter().filter(|row| row["variant"] == "small");
    let found =
        small.map(|row| json!([row["baseline_answer"], row["differs"], row["differing_fields"]]));
    assert_eq!(
        found.collect::<Value>(),
        json!([
            ["bug", false, ""],
            ["bug", true, "answer"],
            ["bug", true, "status, answer"],
            ["task", false, ""],
            ["task", null, null],
        ])
    );
}

#[test]
fn an_error_stands_beside_its_coverage_and_the_median_guess() {
    let sandbox = sweep(
        &["1", "\"2,5\"", "3", "13", "?"],
        &["1", "2.5", "5", "7", "1"],
        &["2", "2.50", "many", "!refused", "1"],
    );
    sandbox.svep(&format!("{RUN} --truth label --out out")).exits(1);
    assert_eq!(summary(&sandbox, "big", "mae"), json!([4, 2.0]));
    assert_eq!(summary(&sandbox, "big", "mae_of_median"), json!([4, 3.125]));
    assert_eq!(summary(&sandbox, "small", "mae"), json!([2, 0.5]));
    assert_eq!(summary(&sandbox, "small", "coverage"), json!([4, 0.5]));
    assert_eq!(difference(&sandbox, "mae"), json!([2, 2, 0.5]));
}

#[test]
fn repeats_are_combined_within_an_item_and_give_the_noise_floor() {
    let sandbox = sweep(&["a", "a"], &["a/a", "a/b"], &["a/b", "b/a"]);
    sandbox.svep(&format!("{RUN} --repeats 2 --truth label --out out")).exits(0);
    assert_eq!(summary(&sandbox, "big", "accuracy"), json!([2, 0.75]));
    assert_eq!(summary(&sandbox, "big", "self_agreement"), json!([2, 0.5]));
    assert_eq!(summary(&sandbox, "small", "self_agreement"), json!([2, 0.0]));
    assert_eq!(summary(&sandbox, "small", "agreement"), json!([2, 0.25]));
    assert_eq!(difference(&sandbox, "agreement"), json!([2, 0, -0.25]));
}

#[test]
fn truth_from_a_file_can_be_added_later_at_no_cost() {
    let sandbox = sweep(&["", "", ""], &["a", "b", "c"], &["a", "a", "a"]);
    sandbox.svep(&format!("{RUN} --out out")).exits(0);
    sandbox.write("gold.csv", "id,gold\nt2,B\nt1,A\nother,C\n");
    sandbox.svep(&format!("{RUN} --truth gold.csv --out out")).exits(0);
    assert_eq!(sandbox.rows("out", "calls").len(), 6);
    assert_eq!(difference(&sandbox, "accuracy"), json!([2, 0, -0.5]));

    sandbox.write("gold.csv", "id,gold\nt1,A\nt1,B\n");
    sandbox.svep(&format!("{RUN} --truth gold.csv --out new")).exits(2).says("labelled both");
    sandbox.svep(&format!("{RUN} --truth label --out new")).exits(2).says("none of the items");
}

#[test]
fn a_truth_file_loses_no_label_to_its_layout() {
    let sandbox = sweep(&["", ""], &["a", "b"], &["c", "b"]);
    for file in ["t1,a\nt2,b\n", "label,ticket\na,t1\nb,t2\n", "gold;id\na;t1\nb;t2\n"] {
        sandbox.write("gold.csv", file).svep(&format!("{RUN} --truth gold.csv --out out")).exits(0);
        assert_eq!(summary(&sandbox, "small", "accuracy"), json!([2, 0.5]), "{file}");
    }
    sandbox.write("gold.csv", "label\na\nb\n");
    sandbox.svep(&format!("{RUN} --truth gold.csv --out out")).exits(2).says("two columns");
}

#[test]
fn a_numbered_class_is_the_same_however_it_is_written() {
    let answers = ["1", "1", "1", "(2)", "2"];
    let sandbox = sweep(&["1", "1.0", "1.00", "2", "(2)"], &answers, &answers);
    sandbox.svep(&format!("{RUN} --truth label --out out")).exits(0);
    assert_eq!(summary(&sandbox, "big", "accuracy"), json!([5, 1.0]));
    assert_eq!(summary(&sandbox, "big", "accuracy_of_commonest"), json!([5, 0.6]));
    assert_eq!(summary(&sandbox, "big", "mae"), json!([5, 0.0]));

    let sandbox = sweep(&["\"1,250\""], &["1,250"], &["1250"]);
    sandbox.svep(&format!("{RUN} --truth label --column decimal=point --out out")).exits(0);
    assert_eq!(summary(&sandbox, "big", "accuracy"), json!([1, 1.0]));
    assert_eq!(summary(&sandbox, "small", "accuracy"), json!([1, 1.0]));
}

#[test]
fn the_primary_metric_is_within_its_margin_outside_it_or_undecided() {
    let sandbox = sweep(&["a"; 40], &["a"; 40], &["a"; 40]);
    let verdict = |margin| {
        sandbox
            .svep(&format!("{RUN} --truth label --primary accuracy --margin {margin} --out out"))
            .exits(0);
        let row = &sandbox.rows("out", "primary")[0];
        json!([row["verdict"], row["items_needed"]])
    };
    assert_eq!(verdict(0.1), json!(["within", null]));
    assert_eq!(verdict(0.05), json!(["undecided", 73]));

    let sandbox = sweep(&["a"; 40], &["a"; 40], &["b"; 40]);
    sandbox
        .svep(&format!("{RUN} --primary agreement --margin 0.1"))
        .exits(0)
        .says("Outside the margin");
}

#[test]
fn a_wrong_name_is_refused_before_any_call() {
    let server = Server::start(|request| request.completion("a"));
    let sandbox = sweep(&["a"], &[], &[]);
    let run = format!(
        "run ask --tickets rows.csv --set prompt=Hi {} {}",
        server.variant("a"),
        server.variant("b")
    );
    for (flags, message) in [
        ("--truth lable", "did you mean `label`?"),
        ("--truth label --primary acuracy --margin 0.1", "did you mean `accuracy`?"),
        ("--truth label --primary accuracy --margin 5", "--margin 0.05"),
        ("--primary accuracy --margin 0.1", "it needs --truth"),
        ("--fail-if 'tokens_per_itme > 1'", "did you mean `tokens_per_item`?"),
        ("--fail-if 'tokens_per_item > previous'", "--against"),
    ] {
        sandbox.svep(&format!("{run} {flags}")).exits(2).says(message);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn tokens_ignore_the_cache_and_what_is_unknown_is_null() {
    let serve = |usage: Value| {
        let message = json!({"role": "assistant", "content": "a"});
        let body =
            json!({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage});
        Server::start(move |_| Response::json(200, &body))
    };
    let cached = json!({"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 64}});
    let (cached, silent) = (serve(cached), serve(Value::Null));
    let sandbox = sweep(&["a", "b"], &[], &[]);
    let variants = format!("{} {}", cached.variant("big"), silent.variant("small"));
    sandbox
        .svep(&format!("run ask --tickets rows.csv --set prompt=Hi {variants} --out out"))
        .exits(0);
    assert_eq!(summary(&sandbox, "big", "tokens_per_item"), json!([2, 105.0]));
    assert_eq!(summary(&sandbox, "small", "tokens_per_item"), json!([0, null]));
    assert_eq!(summary(&sandbox, "small", "cost_per_item"), json!([0, null]));
}

#[test]
#[cfg(feature = "estimate")]
fn the_figures_are_the_same_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    let run = |threads: &str| {
        let arguments =
            format!("run estimate --tickets fixtures/tickets.csv --repeats 2 --out {threads}");
        sandbox.command(&arguments).env("RAYON_NUM_THREADS", threads).output().unwrap();
        let mut rows = ["summary", "differences", "comparison"]
            .map(|name| sandbox.rows(threads, name))
            .concat();
        rows.retain(|row| row["metric"] != "latency_s");
        rows
    };
    assert_eq!(run("1"), run("3"));
}
