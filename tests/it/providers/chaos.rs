//! Every fault at once, from a seed: the run must end as a calm one does.

use std::time::Duration;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::vendor::{anthropic_error, completion, http, message, prompt, stall};
use super::whole_runs::{ASK, kill, sandbox};
use crate::support::Sandbox;
use crate::support::server::{Request, Response, Server};

const ITEMS: usize = 100;
const KILLS: usize = 5;
const CONCURRENCY: usize = 6;

fn answer(request: &Request) -> Response {
    let body = request.json();
    let reply = if request.path.ends_with("/messages") { message } else { completion };
    http(200, reply(&body["model"], &format!("{} on {}", body["model"], prompt(&body))))
}

fn misbehave(seed: u64, request: &Request) -> Response {
    let mut dice = StdRng::seed_from_u64(seed << 32 | request.number as u64);
    std::thread::sleep(Duration::from_millis(dice.random_range(0..8)));
    match dice.random_range(0..36) {
        0 => http(429, "slow down").with_header("retry-after-ms", "5"),
        1 => http(500, "<html>oops"),
        2 => anthropic_error(529, "overloaded_error", "busy").with_header("retry-after", "0"),
        3 => Response::Broken(Vec::new()),
        4 => Response::Broken("HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{".into()),
        5 => http(200, json!({"error": {"code": 502, "message": "upstream"}})),
        6 => http(200, "\u{0}garbage"),
        7 => stall(),
        _ => answer(request),
    }
}

fn arguments(server: &Server) -> String {
    let variants = format!("{} --variant b=anthropic:b@{}", server.variant("a"), server.url);
    format!("{ASK} {variants} --concurrency {CONCURRENCY} --set timeout=0.5 --set tries=12")
}

/// Cuts the newest journal file at some byte near its end, and says how many records that broke.
fn cut_journal(sandbox: &Sandbox, dice: &mut StdRng) -> usize {
    let files =
        std::fs::read_dir(sandbox.path("out/journal")).unwrap().map(|entry| entry.unwrap().path());
    let newest = files.filter(|path| path.extension().is_some_and(|e| e == "jsonl")).max().unwrap();
    let bytes = std::fs::read(&newest).unwrap();
    let (kept, lost) = bytes.split_at(bytes.len().saturating_sub(dice.random_range(1..1500)));
    std::fs::write(newest, kept).unwrap();
    lost.iter().filter(|byte| **byte == b'\n').count()
}

fn results(sandbox: &Sandbox) -> Vec<Vec<String>> {
    let rows = |table| sandbox.rows("out", table).iter().map(Value::to_string).sorted().collect();
    ["results", "cells", "comparison"].map(rows).into()
}

fn survives(seed: u64, cuts_journal: bool) {
    let (calm, calm_server) = (sandbox(ITEMS), Server::start(answer));
    calm.svep(&arguments(&calm_server).replace("timeout=0.5", "timeout=60")).exits(0);

    let (stormy, server) = (sandbox(ITEMS), Server::start(move |request| misbehave(seed, request)));
    let (mut dice, mut cut_records) = (StdRng::seed_from_u64(seed), 0);
    for _ in 0..KILLS {
        let goal = server.requests().len() + dice.random_range(1..20);
        let child = stormy.command(&arguments(&server)).spawn().unwrap();
        server.wait_for(goal);
        kill(child);
        if cuts_journal {
            cut_records += cut_journal(&stormy, &mut dice);
        }
    }
    assert!((0..5).any(|_| stormy.svep(&arguments(&server)).code == 0));
    assert_eq!(results(&stormy), results(&calm));

    let calls = stormy.rows("out", "calls");
    let place = |model: &Value, item: &str| (model.to_string(), item.to_owned());
    let recorded = calls
        .iter()
        .counts_by(|call| place(&call["model_requested"], call["item_id"].as_str().unwrap()));
    let bodies = server.requests().iter().map(Request::json).collect_vec();
    let seen =
        bodies.iter().counts_by(|body| place(&body["model"], &prompt(body)["item ".len()..]));
    let unrecorded: usize =
        seen.iter().map(|(place, count)| count.saturating_sub(recorded[place])).sum();
    assert!(unrecorded <= cut_records, "{unrecorded} requests have no row");

    let outcomes = calls.iter().counts_by(|call| call["outcome"].as_str().unwrap());
    assert_eq!(outcomes["ok"], 2 * ITEMS);
    assert!(outcomes["error"] > 10);
    assert!(
        (1..=KILLS * 2 * CONCURRENCY + cut_records).contains(&outcomes["lost"]),
        "{outcomes:?}"
    );
}

#[test]
fn faults_and_kills_change_no_result_and_every_request_has_a_row() {
    survives(1, false);
}

#[test]
fn a_journal_cut_at_any_byte_costs_only_what_was_cut() {
    survives(2, true);
}
