use serde_json::json;

use super::{RUN, summary, sweep};

const GUARD: &str = "--fail-if 'tokens_per_item > 1.1 * previous' --against before";

#[test]
fn a_longer_prompt_fails_the_run_and_the_report() {
    let sandbox = sweep(&["a"; 3], &["a"; 3], &["a"; 3]);
    sandbox.svep(&format!("{RUN} --out before")).exits(0);
    sandbox.svep(&format!("{RUN} {GUARD} --out same")).exits(0);
    let longer = "--set 'small.prompt=Think with care, and then give a label: {{ text }}'";
    let failure = "FAILED --fail-if 'tokens_per_item > 1.1 * previous' for small";
    sandbox.svep(&format!("{RUN} {longer} {GUARD} --out after")).exits(1).says(failure);

    let guards =
        &sandbox.svep(&format!("report after {GUARD} --format json")).exits(1).json()["guards"];
    assert_eq!(
        json!([guards[0]["failed"], guards[1]["failed"], guards[1]["items"]]),
        json!([false, true, 3])
    );
}

#[test]
fn only_the_items_that_both_runs_have_count() {
    let long = "word ".repeat(200);
    let sandbox = sweep(&["a"; 3], &["a", "a", &long], &["a", "a", &long]);
    sandbox.svep(&format!("{RUN} --out after")).exits(0);
    sandbox.write("rows.csv", "id,text\nt2,Ticket 2\nt1,Ticket 1\n");
    sandbox.svep(&format!("{RUN} --out before")).exits(0);
    sandbox.svep(&format!("report after {GUARD}")).exits(0).says("over 2 items");
}

#[test]
fn a_null_fails() {
    let sandbox = sweep(&["a"], &["a"], &["a"]);
    sandbox.svep(&format!("{RUN} --out before")).exits(0);
    sandbox.svep("report before --fail-if 'self_agreement < 0.9'").exits(1).says("a side is null");
    sandbox.svep("report before --fail-if 'agreement < 0.9'").exits(0);
    let renamed = RUN.replace("small=", "other=");
    sandbox.svep(&format!("{renamed} {GUARD}")).exits(1).says("no variant of this name");
    sandbox.svep("report before --against before").exits(2).says("--fail-if");
}

#[test]
fn what_is_paid_once_for_the_whole_run_is_shared_among_the_items() {
    let sandbox = sweep(&["a"; 4], &["a"; 4], &["a"; 4]);
    let pipeline = r#"
        inputs.tickets = {}
        nodes.items = { op = "read_table", input = "tickets" }
        nodes.intro = { op = "model", scope = "run", prompt = "Say a word to all the tickets." }
        nodes.label = { op = "model", reads = "intro", prompt = "{{ answer }} {{ text }}" }
    "#;
    sandbox.write("once.toml", pipeline);
    sandbox.write("prices.toml", "prices.echo = { input = 1e6, output = 1e6 }");
    let run = "run once.toml --tickets rows.csv --config prices.toml --variant a=builtin:echo";

    sandbox
        .svep(&format!("{run} --repeats 2 --fail-if 'cost_per_item > 1' --out out"))
        .exits(1)
        .says("FAILED --fail-if 'cost_per_item > 1' for shared");

    let phases = sandbox.rows("out", "tokens");
    let once = phases.iter().find(|row| row["variant"] == "shared").unwrap();
    let part = json!([4, once["total_tokens"].as_f64().unwrap() / 4.0]);
    for metric in ["tokens_per_item", "tokens_per_item.intro", "cost_per_item"] {
        assert_eq!(summary(&sandbox, "shared", metric), part, "{metric}");
    }
}
