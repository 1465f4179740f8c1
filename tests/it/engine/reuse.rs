//! A stored reply serves the very same request, whatever has become of its place.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{ASK, counter, with_tickets};
use crate::support::Sandbox;
use crate::support::server::{Response, Server};

/// A pipeline file with these nodes after its items.
pub(super) fn pipeline(nodes: &[(&str, &str)]) -> String {
    let nodes = nodes.iter().map(|(name, keys)| format!("[nodes.{name}]\nop = 'model'\n{keys}\n"));
    format!(
        "[inputs.tickets]\n[nodes.items]\nop = 'read_table'\ninput = 'tickets'\n{}",
        nodes.format("")
    )
}

/// Three calls in a row, by nodes with these names.
fn chain([a, b, c]: [&str; 3]) -> String {
    pipeline(&[
        (a, "prompt = 'Sum up: {{ text }}'\noutput = 'gist'"),
        (b, &format!("reads = '{a}'\nprompt = 'Criticise: {{{{ gist }}}}'\noutput = 'flaws'")),
        (c, &format!("reads = '{b}'\nprompt = 'Mend: {{{{ gist }}}} {{{{ flaws }}}}'")),
    ])
}

/// The answer of each item, variant and repeat in a table.
fn answers(sandbox: &Sandbox, dir: &str, table: &str) -> BTreeMap<String, Value> {
    let entry = |row: Value| {
        let [item, variant] = ["item_id", "variant"].map(|column| row[column].as_str().unwrap());
        (format!("{item} {variant} {}", row["repeat"]), row["answer"].clone())
    };
    sandbox.rows(dir, table).into_iter().map(entry).collect()
}

fn variant(name: &str, server: &Server) -> String {
    format!("--variant {name}=openai:m@{}/v1", server.url)
}

#[test]
fn renaming_nodes_and_variants_costs_nothing() {
    let (sandbox, server) = (with_tickets(5), counter());
    let run = |names: [&str; 2]| {
        let variants = names.map(|name| variant(name, &server)).join(" ");
        sandbox
            .svep(&format!("run p.toml --tickets t.csv {variants} --repeats 2 --out out"))
            .exits(0)
    };
    sandbox.write("p.toml", chain(["a", "b", "c"]));
    run(["big", "small"]).says("60 calls sent");
    let before = answers(&sandbox, "out", "c");

    sandbox.write("p.toml", chain(["c", "x", "a"]));
    run(["big", "small"]).says("0 calls sent, 60 replayed");
    assert_eq!(answers(&sandbox, "out", "a"), before);

    run(["large", "little"]).says("0 calls sent, 60 replayed");
    let renamed = |key: &String| key.replace("big", "large").replace("small", "little");
    let before: BTreeMap<_, _> =
        before.iter().map(|(key, it)| (renamed(key), it.clone())).collect();
    assert_eq!(answers(&sandbox, "out", "a"), before);

    sandbox.svep("resume out").exits(0).says("0 calls sent, 60 replayed");
    assert_eq!(answers(&sandbox, "out", "a"), before);
    assert_eq!(sandbox.column("out", "calls", "used"), [true; 60]);
    sandbox.svep("show out T1 x --variant little").exits(0).says("little (openai:m), x,");
}

#[test]
fn ids_can_be_added_or_shifted_and_equal_rows_keep_a_reply_each() {
    let (sandbox, server) = (Sandbox::new(), counter());
    let run = |rows: &str| {
        sandbox.write("t.csv", rows).write("p.toml", chain(["a", "b", "c"]));
        sandbox.svep(&format!("run p.toml --tickets t.csv {} --out out", variant("v", &server)))
    };
    let all =
        || sandbox.column("out", "c", "answer").iter().map(Value::to_string).sorted().join(" ");
    run("text\nsame\nsame\nother\n").exits(0).says("9 calls sent");
    let before = all();
    run("id,text\n1,same\n2,same\n3,other\n").exits(0).says("0 calls sent, 9 replayed");
    assert_eq!(all(), before);

    let other = answers(&sandbox, "out", "c")["3 v 1"].clone();
    run("id,text\n1,new\n2,same\n3,same\n4,other\n").exits(0).says("3 calls sent, 9 replayed");
    assert_eq!(answers(&sandbox, "out", "c")["4 v 1"], other);
    // The key under which the first row was sent is free again, and gets a reply of its own.
    run("text\nsame\nsame\nother\nnew\nsame\n").exits(0).says("3 calls sent, 12 replayed");
    sandbox.svep("resume out").exits(0).says("0 calls sent, 15 replayed");
    assert!(sandbox.column("out", "calls", "reply").iter().all_unique());
}

#[test]
fn how_a_template_is_cut_into_blocks_is_of_no_account() {
    let (sandbox, server) = (with_tickets(3), counter());
    let run = |prompt: &str| {
        let rest = format!("--tickets t.csv {} --out out", server.variant("a"));
        sandbox.svep(&format!("run ask --set 'prompt={prompt}' {rest}")).exits(0)
    };
    run("Classify: {{ text }}").says("3 calls sent");
    run(r#"{{ "Classify: " ~ text }}"#).says("0 calls sent, 3 replayed");
}

#[test]
fn unrolled_steps_can_become_a_loop_and_twins_a_fan_out() {
    let (sandbox, server) = (with_tickets(3), counter());
    let run = format!("run p.toml --tickets t.csv {} --out out", server.variant("a"));
    let revise = "prompt = 'Improve: {{ answer }}'";
    let unrolled = pipeline(&[
        ("draft", "prompt = 'Draft: {{ text }}'"),
        ("second", &format!("reads = 'draft'\n{revise}")),
        ("third", &format!("reads = 'second'\n{revise}")),
        ("vote", "prompt = 'Vote: {{ text }}'"),
        ("vote_again", "prompt = 'Vote: {{ text }}'"),
    ]);
    sandbox.write("p.toml", unrolled).svep(&run).exits(0).says("15 calls sent");
    let before = answers(&sandbox, "out", "third");

    let rolled = pipeline(&[
        ("draft", "prompt = 'Draft: {{ text }}'"),
        ("ballot", "reads = 'voter'\nprompt = 'Vote: {{ text }}'"),
    ]) + "[nodes.revised]\nuse = 'round.toml'\nreads = 'draft'\nuntil = 'false'\nmax = 2\n\
          [nodes.voters]\nop = 'derive'\ncolumns = { voters = '[1, 2]' }\n\
          [nodes.voter]\nop = 'explode'\nreads = 'voters'\ncolumn = 'voters'\nas = 'voter'\n";
    let round = format!("ports = ['rows']\n[nodes.revise]\nop = 'model'\nreads = 'rows'\n{revise}");
    sandbox.write("p.toml", rolled).write("round.toml", round);
    sandbox.svep(&run).exits(0).says("0 calls sent, 15 replayed");
    assert_eq!(answers(&sandbox, "out", "revised"), before);
    assert!(sandbox.column("out", "ballot", "answer").iter().all_unique());
}

#[test]
fn the_same_text_is_not_enough() {
    let (sandbox, server) = (with_tickets(2), counter());
    let run = |more: &str| sandbox.svep(&format!("run {ASK} {more} --yes --out out"));
    run(&variant("a", &server)).says("2 calls sent");
    run(&format!("{} --set temperature=0", variant("b", &server))).says("2 calls sent");
    run(&server.variant("other")).says("2 calls sent");
    let schema = r#"--set attempts=1 --set 'schema={"type": "object"}'"#;
    run(&format!("{} {schema}", variant("c", &server))).says("2 calls sent");
}

#[test]
fn a_new_twin_of_a_node_pays_for_itself_and_leaves_the_old_one_its_replies() {
    let (sandbox, server) = (with_tickets(4), counter());
    let run = format!("run p.toml --tickets t.csv {} --out out", server.variant("a"));
    let prompt = "prompt = '{{ text }}'";
    sandbox.write("p.toml", pipeline(&[("old", prompt)])).svep(&run).exits(0);
    let before = answers(&sandbox, "out", "old");
    sandbox.write("p.toml", pipeline(&[("new", prompt), ("old", prompt)]));
    sandbox.svep(&run).exits(0).says("4 calls sent, 4 replayed");
    assert_eq!(answers(&sandbox, "out", "old"), before);
}

#[test]
fn which_cell_gets_which_reply_does_not_depend_on_threads() {
    let (sandbox, server) = (Sandbox::new(), counter());
    let rows = |prefix: &str, count: usize| {
        format!("id,text\n{}", (0..count).map(|n| format!("{prefix}{n},row {}\n", n % 3)).join(""))
    };
    let run = |out: &str| format!("run {ASK} {} --max-tokens 1 --out {out}", server.variant("a"));
    sandbox.write("t.csv", rows("old", 90));
    sandbox.svep(&format!("run {ASK} {} --out t1", server.variant("a"))).exits(0);
    sandbox.copy("t1", "t4");
    sandbox.write("t.csv", rows("new", 120));
    for threads in ["1", "4"] {
        let mut command = sandbox.command(&run(&format!("t{threads}")));
        let output = command.env("RAYON_NUM_THREADS", threads).output().unwrap();
        crate::support::Output::from(output).exits(3).says("0 calls sent, 90 replayed");
    }
    assert_eq!(answers(&sandbox, "t1", "results"), answers(&sandbox, "t4", "results"));
}

/// Cuts off the prompts that hold `number 2`, unless the limit is 1000 or more. A reply has 100 tokens.
fn long_winded() -> Server {
    Server::start(|request| {
        let body = request.json();
        let limit = body["max_tokens"].as_u64().or(body["max_completion_tokens"].as_u64());
        let is_cut = request.prompt().contains("Mend: Ticket number 2") && limit.unwrap() < 1000;
        let message = json!({"content": request.prompt().replace("Sum up: ", "")});
        let choice =
            json!({"finish_reason": if is_cut { "length" } else { "stop" }, "message": message});
        let usage = json!({"prompt_tokens": 20, "completion_tokens": 100});
        Response::json(200, &json!({"model": "a", "choices": [choice], "usage": usage}))
    })
}

#[test]
fn raising_the_output_limit_pays_only_for_what_was_cut_off() {
    for agreed in ["--yes", "--retry-failed", "--retry-failed --yes"] {
        let (sandbox, server) = (with_tickets(4), long_winded());
        sandbox.write("p.toml", chain(["a", "b", "c"]));
        let run = |limit: u32, more: &str| {
            let model = format!("{} --set max_output_tokens={limit}", server.variant("a"));
            sandbox.svep(&format!("run p.toml --tickets t.csv {model} {more} --out out"))
        };
        run(777, "").exits(1).says("12 calls sent");
        run(2345, "").exits(2).says("1 finished cell would be paid for again");
        run(2345, agreed).exits(0).says("1 calls sent, 11 replayed");
        run(3000, "").exits(0).says("0 calls sent, 12 replayed");
        run(100, "").exits(0).says("0 calls sent, 12 replayed");
        run(99, "").exits(2).says("4 finished cells");
    }
}

#[test]
fn a_renamed_variant_keeps_its_second_chances_on_record() {
    let sandbox = with_tickets(1);
    let server = Server::start(|request| request.completion(["", "fine"][request.number]));
    let run = |name, more| {
        sandbox.svep(&format!("run {ASK} {} {more} --out out", variant(name, &server)))
    };
    run("a", "").exits(1);
    run("a", "--retry-failed").exits(0);
    for _ in 0..2 {
        run("b", "").exits(0).says("0 calls sent");
        assert_eq!(sandbox.column("out", "cells", "first_try_failed"), [true]);
    }
    // Another run gets the first try.
    let other = format!("run {ASK} {} --reuse out --out other", variant("a", &server));
    sandbox.svep(&other).exits(1).says("0 calls sent");
}

#[test]
fn a_plan_leaves_out_what_would_be_reused_and_writes_nothing() {
    let (sandbox, server) = (with_tickets(3), counter());
    sandbox.svep(&format!("run {ASK} {} --limit 2 --out out", variant("a", &server))).exits(0);
    for place in ["--out out", "--reuse out"] {
        let plan =
            sandbox.svep(&format!("plan {ASK} {} {place} --format json", variant("b", &server)));
        assert_eq!(plan.exits(0).json()[0]["calls"], 1);
    }
    assert_eq!(std::fs::read_dir(sandbox.path("out/journal")).unwrap().count(), 1);
}

#[test]
fn an_earlier_runs_replies_are_marked_cost_nothing_new_and_count_in_the_comparison() {
    let (sandbox, server) = (with_tickets(4), counter());
    // A dollar per reply.
    sandbox.write("prices.toml", "[prices.m]\ninput = 0\noutput = 142857.142857142857\n");
    let run = |more: &str| {
        let rest = "--config prices.toml --set max_output_tokens=7 --format json";
        sandbox.svep(&format!("run {ASK} {rest} {more}"))
    };
    run(&format!("{} --out base", variant("a", &server))).exits(0);
    let base = answers(&sandbox, "base", "results");

    let experiment = format!(
        "{} {} --set b.system=Hi --reuse base --max-cost 4.5 --out next",
        variant("a", &server),
        variant("b", &server)
    );
    let closing = run(&experiment).exits(0).json();
    assert_eq!(closing["calls_sent"], 4);
    assert!((closing["spent_usd"].as_f64().unwrap() - 4.0).abs() < 1e-6);
    assert!(
        base.iter().all(|(cell, answer)| answers(&sandbox, "next", "results")[cell] == *answer)
    );

    // The run holds copies, and so outlives the one that it took them from.
    std::fs::rename(sandbox.path("base"), sandbox.path("moved")).unwrap();
    let closing = sandbox.svep("resume next --format json").exits(0).json();
    assert!((closing["spent_usd"].as_f64().unwrap() - 4.0).abs() < 1e-6);
    for call in sandbox.rows("next", "calls") {
        assert_eq!(call["reused"], call["variant"] == "a");
    }
    for tokens in sandbox.rows("next", "tokens") {
        assert!((tokens["cost_usd"].as_f64().unwrap() - 4.0).abs() < 1e-6);
    }
    run(&format!("{experiment} --repeats 2")).exits(2).says("--reuse").says("not a run folder");
}

#[test]
fn it_is_said_how_much_is_reused_and_if_that_came_from_another_server() {
    let (sandbox, here, there) = (with_tickets(3), counter(), counter());
    let run =
        |variant: String, more: &str| sandbox.svep(&format!("run {ASK} {variant} {more}")).exits(0);
    run(variant("a", &here), "--out one");
    run(here.variant("other"), "--reuse one --out two").says("--reuse answers 0 of");
    let elsewhere =
        run(variant("b", &there), "--reuse one --out three").says("--reuse answers 3 of");
    elsewhere.says(&format!("reuses from one came from {}", here.url));
    run(variant("b", &there), "--out one").says("the URL of `b` changed");
}

#[test]
fn an_earlier_runs_reply_serves_once_however_often_it_is_offered() {
    let (sandbox, server) = (with_tickets(3), counter());
    let run = |name: &str, more: &str| {
        sandbox.svep(&format!("run {ASK} {} {more}", variant(name, &server))).exits(0)
    };
    run("a", "--out one");
    run("b", "--reuse one --out two").says("0 calls sent, 3 replayed");
    run("c", "--reuse one --reuse two --repeats 2 --out three").says("3 calls sent, 3 replayed");
    run("c", "--reuse one --reuse three --repeats 3 --out three").says("3 calls sent, 6 replayed");
    run("a", "--reuse two --repeats 2 --out one").says("3 calls sent, 3 replayed");
    assert!(sandbox.column("three", "calls", "reply").iter().all_unique());
}
