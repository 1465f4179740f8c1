//! Which folder a run uses, what it leaves there, and `svep show`.

use serde_json::{Value, json};

use super::{ASK, parrot, with_tickets};
use crate::support::Output;

#[test]
fn without_out_only_an_unfinished_run_is_continued() {
    let (sandbox, server) = (with_tickets(4), parrot());
    let run = |more: &str| {
        sandbox.svep(&format!(
            "run {ASK} {} --set max_output_tokens=10 --format json {more}",
            server.variant("a")
        ))
    };
    let stopped = run("--max-tokens 100 --concurrency 1").exits(3).json();
    let continued = run("--max-tokens 10000").exits(0).json();
    let tonight = run("").exits(0).json();

    assert_eq!(continued["dir"], stopped["dir"]);
    assert_eq!(continued["calls_replayed"], stopped["calls_sent"]);
    assert_ne!(tonight["dir"], stopped["dir"]);
    assert_eq!((&tonight["calls_sent"], server.requests().len()), (&json!(4), 8));
}

#[test]
fn a_folder_that_holds_something_else_is_refused() {
    let sandbox = with_tickets(1);
    sandbox.write("mine/notes.txt", "keep");
    let run = format!("run {ASK} --variant a=builtin:echo");
    sandbox.svep(&format!("{run} --out mine")).exits(2).says("not a run folder");
    assert_eq!(std::fs::read_dir(sandbox.path("mine")).unwrap().count(), 1);

    sandbox.svep(&format!("{run} --out out")).exits(0).says("no language model was called");
    sandbox
        .write("mine.toml", include_str!("../../../pipelines/ask/ask.toml"))
        .svep("run mine.toml --tickets t.csv --set prompt=x --variant a=builtin:echo --out out")
        .exits(2)
        .says("holds a run of the pipeline `ask`");
    sandbox.write(
        "out/run.json",
        sandbox.read("out/run.json").replace(r#""format_version": 2"#, r#""format_version": 99"#),
    );
    sandbox.svep("resume out").exits(2).says("upgrade svep");
}

#[test]
fn the_folder_describes_itself_and_resumes_from_anywhere() {
    let (sandbox, server) = (with_tickets(2), parrot());
    sandbox.svep(&format!("run {ASK} {} --out out", server.variant("a"))).exits(0);
    let manifest: Value = serde_json::from_str(&sandbox.read("out/run.json")).unwrap();
    assert_eq!((&manifest["format_version"], &manifest["completed"]), (&json!(2), &json!(true)));
    assert_eq!(
        manifest["hashes"]["input tickets"],
        svep::Hash::of(sandbox.read("t.csv")).to_string()
    );
    assert_eq!(sandbox.read("out/.gitignore"), "*\n");
    assert!(sandbox.read("out/report.html").contains("<html"));

    let elsewhere =
        sandbox.command("resume ../out").current_dir(sandbox.path("fixtures")).output().unwrap();
    Output::from(elsewhere).exits(0).says("0 calls sent, 2 replayed");
}

#[test]
fn tokens_are_billed_as_reported_and_counted_exactly() {
    let (sandbox, server) = (with_tickets(3), parrot());
    sandbox.svep(&format!("run {ASK} {} --out out", server.variant("a"))).exits(0);
    let reference = tiktoken_rs::o200k_base_singleton();
    let counted: usize = server
        .requests()
        .iter()
        .map(|request| reference.encode_ordinary(&request.prompt()).len())
        .sum();
    let billed: usize = server.requests().iter().map(|request| request.body.len() / 4).sum();

    let tokens = &sandbox.rows("out", "tokens")[0];
    let figures = ["counted_tokens", "input_tokens", "output_tokens", "cost_usd", "unpriced_calls"]
        .map(|column| &tokens[column]);
    assert_eq!(json!(figures), json!([counted, billed, 21, null, 3]));
    let blocks = sandbox.rows("out", "blocks");
    assert_eq!(
        blocks.iter().map(|block| block["tokens"].as_u64().unwrap()).sum::<u64>(),
        counted as u64
    );
    let shown = blocks
        .iter()
        .map(|block| json!([block["block"], block["times_sent"], block["resent_tokens"] != 0]));
    assert_eq!(Value::from_iter(shown), json!([["instructions", 3, true], ["text", 3, false]]));
}

#[test]
fn a_ticket_stays_text_from_the_prompt_to_the_terminal() {
    let (sandbox, server) = (with_tickets(0), parrot());
    let text = "{{ 7 * 7 }} {% if x %} <|endoftext|> \u{1b}[2J";
    sandbox.write("t.csv", format!("id,text\n../x,{text}\n"));
    sandbox.svep(&format!("run {ASK} {} --out out", server.variant("a"))).exits(0);
    assert_eq!(
        server.requests()[0].json()["messages"],
        json!([{"role": "user", "content": format!("Classify: {text}")}])
    );

    sandbox.svep("show out").exits(0).says("../x").says("results");
    sandbox.svep("show out ../x").exits(0).says("done");
    let step = sandbox
        .svep("show out ../x ask")
        .exits(0)
        .says("Classify: {{ 7 * 7 }}")
        .says("CLASSIFY: {{ 7 * 7 }}");
    assert!(!step.stdout.contains('\u{1b}'));
    assert_eq!(
        sandbox.svep("show out ../x 1 --format json").json()[0]["messages"][0]["text"],
        format!("Classify: {text}")
    );
    sandbox.svep("show out ../y").exits(2).says("unknown item");
    sandbox.svep("show out ../x aks").exits(2).says("`ask`");
}
