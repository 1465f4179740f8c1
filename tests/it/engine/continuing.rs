//! What a run pays for when it is continued with other arguments.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use itertools::Itertools;
use serde_json::json;

use super::{ASK, parrot, with_tickets};
use crate::support::server::{Response, Server};

#[test]
fn a_rerun_is_free_and_an_addition_pays_only_for_itself() {
    let (sandbox, server) = (with_tickets(6), parrot());
    let run = |more: &str| {
        sandbox.svep(&format!("run {ASK} {} {more} --out out", server.variant("a"))).exits(0)
    };
    run("--limit 4").says("4 calls sent, 0 replayed");
    run("").says("2 calls sent, 4 replayed");
    run("--truth label --concurrency 2 --set timeout=99").says("0 calls sent, 6 replayed");
    // The same model under another name shares no reply, and neither does a repeat.
    let twin = format!("--variant twin=openai:a@{}/v1", server.url);
    run(&twin).says("6 calls sent, 6 replayed");
    run(&format!("{twin} --repeats 2")).says("12 calls sent, 12 replayed");
    assert_eq!(server.requests().len(), 24);

    run("").says("0 calls sent, 6 replayed");
    let used = sandbox.column("out", "calls", "used").into_iter().counts();
    assert_eq!((used[&json!(true)], used[&json!(false)]), (6, 18));
    assert_eq!(sandbox.column("out", "tokens", "calls"), [6]);
}

#[test]
fn paying_again_for_finished_cells_needs_a_yes() {
    let (sandbox, server) = (with_tickets(5), parrot());
    let (a, b) = (server.variant("a"), server.variant("b"));
    let run = |arguments: &str| sandbox.svep(&format!("run {ASK} {arguments} --out out"));
    run(&format!("{a} {b}")).exits(0);
    let manifest = sandbox.read("out/run.json");

    run(&format!("{a} {b} --set b.temperature=0.5"))
        .exits(2)
        .says("5 finished cells")
        .says("settings of `b` changed");
    run(&format!("{a} {b} --set 'prompt=Sort {{{{ text }}}}'"))
        .exits(2)
        .says("10 finished cells")
        .says("`prompt`");
    run(&format!("{b} {a}")).exits(2).says("the baseline would change from `a` to `b`");
    sandbox.write("t.csv", sandbox.read("t.csv").replace("number 3", "three") + "T6,New,even\n");
    run(&format!("{a} {b}"))
        .exits(2)
        .says("2 finished cells")
        .says("input tickets changed")
        .says("--yes");
    assert_eq!((server.requests().len(), sandbox.read("out/run.json")), (10, manifest));

    run(&format!("{a} {b} --yes")).exits(0).says("4 calls sent, 8 replayed");
    assert_eq!(sandbox.rows("out", "calls").len(), 14);
}

#[test]
fn a_changed_url_is_mentioned_and_repays_nothing() {
    let sandbox = with_tickets(3);
    sandbox.svep(&format!("run {ASK} {} --out out", parrot().variant("a"))).exits(0);
    let moved = sandbox.svep(&format!("run {ASK} {} --out out", parrot().variant("a")));
    moved.exits(0).says("the URL of `a` changed").says("0 calls sent");
}

#[test]
fn failed_cells_stay_failed_until_they_are_retried() {
    let (sandbox, behaves) = (with_tickets(4), Arc::new(AtomicBool::new(false)));
    let reformed = behaves.clone();
    let server = Server::start(move |request| {
        let fine = reformed.load(SeqCst) || !request.prompt().contains("number 2");
        request.completion(if fine { r#"{"kind": "bug"}"# } else { "no idea" })
    });
    let run = format!("run {ASK} --set answer_field=kind {} --out out", server.variant("a"));
    sandbox.svep(&run).exits(1).says("5 calls sent").says("the reply holds no JSON");
    let retry = server
        .requests()
        .into_iter()
        .map(|request| request.prompt())
        .find(|prompt| prompt.contains("not accepted"));
    assert!(retry.unwrap().starts_with("Classify: Ticket number 2\n"));
    assert_eq!(
        sandbox.column("out", "results", "answer").iter().filter(|answer| answer.is_null()).count(),
        1
    );

    behaves.store(true, SeqCst);
    sandbox.svep("resume out").exits(1).says("0 calls sent");
    sandbox.svep("resume out --retry-failed").exits(0).says("1 calls sent, 3 replayed");
    sandbox.svep("resume out").exits(0).says("0 calls sent");
    let failed_first =
        sandbox.rows("out", "cells").into_iter().filter(|cell| cell["first_try_failed"] == true);
    assert_eq!(failed_first.map(|cell| cell["item_id"].clone()).collect_vec(), ["T2"]);
}

#[test]
fn replies_under_another_name_count_once_the_alias_is_declared() {
    let sandbox = with_tickets(1);
    let server = Server::start(|_| {
        let choice = json!({"finish_reason": "stop", "message": {"content": "fine"}});
        Response::json(200, &json!({"model": "real", "choices": [choice]}))
    });
    let run = format!("run {ASK} {} --out out", server.variant("a"));
    sandbox.svep(&run).exits(3).says("tokens unknown");
    sandbox.svep(&format!("{run} --set stands_for=real")).exits(0).says("0 calls sent, 1 replayed");
}

#[test]
fn a_price_that_is_added_later_counts_what_was_already_spent() {
    let (sandbox, server) = (with_tickets(5), parrot());
    let run = format!("run {ASK} {} --set max_output_tokens=10 --out out", server.variant("a"));
    sandbox.svep(&format!("{run} --limit 4")).exits(0).says("cost unknown");
    // A dollar per output token: the four replies cost $28, and the fifth could cost $10.
    sandbox.write("prices.toml", "[prices.a]\ninput = 0\noutput = 1e6\n");
    sandbox
        .svep(&format!("{run} --config prices.toml --max-cost 30"))
        .exits(3)
        .says("$28.00 spent");
    assert_eq!(server.requests().len(), 4);

    sandbox.write("prices.toml", "[prices.a]\ninput = 0\noutput = 1e3\n");
    sandbox.svep(&format!("{run} --config prices.toml")).exits(0);
    sandbox.write("prices.toml", "[prices.a]\ninput = 0\noutput = 2e6\n");
    sandbox.svep(&format!("{run} --config prices.toml --limit 1")).exits(0).says("$70.00");
    assert_eq!(sandbox.column("out", "calls", "cost_usd"), [14.0; 5]);
}

#[test]
fn widening_a_run_after_a_change_needs_a_yes_too() {
    let (sandbox, server) = (with_tickets(5), parrot());
    let arguments = format!("{ASK} {} --out out", server.variant("a"));
    sandbox.svep(&format!("run {arguments}")).exits(0);
    sandbox.svep(&format!("run {arguments} --set system=New --limit 1 --yes")).exits(0);
    sandbox.svep(&format!("plan {arguments} --set system=New")).exits(0).says("4 finished cells");
    sandbox.svep(&format!("run {arguments} --set system=New")).exits(2).says("4 finished cells");
}

#[test]
fn a_first_try_under_other_settings_is_not_held_against_a_model() {
    let sandbox = with_tickets(1);
    let server = Server::start(|request| request.completion(["", "fine"][request.number]));
    let run = format!("run {ASK} {} --out out", server.variant("gpt-4.1"));
    sandbox.svep(&run).exits(1);
    sandbox.svep(&format!("{run} --set gpt-4.1.temperature=0 --retry-failed")).exits(0);
    assert_eq!(sandbox.column("out", "cells", "first_try_failed"), [false]);
}
