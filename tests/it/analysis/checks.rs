use serde_json::json;

use super::{RUN, row, summary, sweep};
use crate::support::server::Server;

#[test]
fn a_check_is_a_rate_or_a_mean_and_a_failed_cell_passes_none() {
    let sandbox = sweep(&["bug", "task"], &["bug", "a long task"], &["a bug", "!refused"]);
    sandbox.svep(&format!("{RUN} --out out")).exits(1);
    let checks = "--check 'short=answer | length < 6' --check 'words=answer | words' \
        --check 'same=parsed == label' --check 'never=text in answer'";
    let output = sandbox.svep(&format!("{RUN} --truth label {checks} --out out")).exits(1);
    output.says("0 calls sent").says("never").says("2 (of 50.0%)");
    let of = |variant| ["short", "words", "same"].map(|metric| summary(&sandbox, variant, metric));
    assert_eq!(json!(of("big")), json!([[2, 0.5], [2, 2.0], [2, 1.0]]));
    assert_eq!(json!(of("small")), json!([[2, 0.5], [1, 2.0], [2, 0.5]]));
    assert_eq!(row(&sandbox, "summary", "small", "words")["coverage"], 0.5);
    assert_eq!(sandbox.column("out", "comparison", "check_short"), [true, true, false, false]);
}

#[test]
fn a_check_that_breaks_on_a_reply_is_not_passed_and_says_why() {
    let sandbox = sweep(&["a", "a"], &[r#"{"n": 3}"#, "three"], &[r#"{"n": 3}"#; 2]);
    sandbox.svep(&format!("{RUN} --check 'three=(answer | fromjson).n == 3' --out out")).exits(0);
    assert_eq!(summary(&sandbox, "big", "three"), json!([2, 0.5]));
    sandbox
        .svep(&format!("{RUN} --check 'many=answer > 2' --out out"))
        .says("could not be made of 4 cells");
}

#[test]
fn a_mistake_is_refused_with_its_place_before_any_call() {
    let server = Server::start(|request| request.completion("a"));
    let sandbox = sweep(&["a"], &[], &[]);
    let run =
        format!("run ask --tickets rows.csv --set 'prompt={{{{ text }}}}' {}", server.variant("a"));
    for (flags, place, cause) in [
        ("--check 'x=anser | length > 1'", "--check x", "did you mean `answer`?"),
        ("--check 'x=answer >'", "--check x", "syntax"),
        ("--check 'x=answer | matches(\"(\")'", "--check x", "unclosed group"),
        ("--check 'x=answer | upper'", "--check x", "yes or no"),
        ("--check 'answer == 1'", "--check", "NAME=EXPRESSION"),
        ("--check 'done_rate=true'", "done_rate", "two metrics"),
        ("--by lable", "--by", "did you mean `label`?"),
        ("--baseline b", "--baseline", "unknown variant"),
        ("--vary promt=a --vary promt=b", "--vary promt", "did you mean `prompt`?"),
        ("--fail-if 'b.done_rate < 1'", "--fail-if", "done_rate"),
    ] {
        sandbox.svep(&format!("{run} {flags}")).exits(2).says(place).says(cause);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_check_on_a_pipeline_that_names_no_results_says_how_to() {
    let sandbox = sweep(&["a"], &["a"], &["a"]);
    let items = "inputs.tickets = {}\nnodes.items = { op = 'read_table', input = 'tickets' }";
    let run = "run own.toml --tickets rows.csv --check 'short=answer | length < 9'";
    sandbox.write(
        "own.toml",
        format!("{items}\nnodes.ask = {{ op = 'model', prompt = '{{{{ id }}}}' }}"),
    );
    sandbox.svep(&format!("{run} --variant a=builtin:echo")).exits(2).says("add [nodes.compare]");
    sandbox.write(
        "own.toml",
        format!("{items}\nnodes.ask = {{ op = 'derive', columns.answer = 'text' }}"),
    );
    sandbox.svep(run).exits(2).says("give it a `compare` node");
}

#[test]
fn each_cell_on_which_a_check_breaks_keeps_the_reason() {
    let sandbox = sweep(&["a"; 2], &["[1]", "prose"], &["[1]", "!refused"]);
    sandbox
        .svep(&format!("{RUN} --check 'listed=answer | fromjson | length > 0' --out out"))
        .exits(1);
    let error = "the text \"prose\" holds no JSON";
    assert_eq!(
        sandbox.rows("out", "check_errors"),
        [
            json!({"item_id": "t2", "variant": "big", "repeat": 1, "metric": "listed", "error": error})
        ]
    );
}
