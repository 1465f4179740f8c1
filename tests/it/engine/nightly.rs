//! A job that runs every night is never given yesterday's answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{ASK, with_tickets};
use crate::support::Sandbox;
use crate::support::server::{Response, Server};

/// Moves the replies of a run into the past.
fn age(sandbox: &Sandbox, dir: &Value, hours: i64) {
    let aged = |line: &str| {
        let mut record = serde_json::from_str::<Value>(line).unwrap()["record"].take();
        if let Some(at) = record.pointer_mut("/reply/reply/at") {
            *at = json!(at.as_i64().unwrap() - hours * 3_600_000);
        }
        let crc = crc32fast::hash(record.to_string().as_bytes());
        format!("{{\"crc\":\"{crc:08x}\",\"record\":{record}}}\n")
    };
    for file in std::fs::read_dir(sandbox.path(dir.as_str().unwrap()).join("journal")).unwrap() {
        let path = file.unwrap().path();
        let lines: String = std::fs::read_to_string(&path).unwrap().lines().map(aged).collect();
        std::fs::write(path, lines).unwrap();
    }
}

/// A server that fails on `T3` while the first switch is on, and bills five times as much while the second is.
fn moody() -> (Server, Arc<[AtomicBool; 2]>) {
    let switches = Arc::<[AtomicBool; 2]>::default();
    let read = switches.clone();
    let server = Server::start(move |request| {
        if read[0].load(SeqCst) && request.prompt().ends_with("number 3") {
            return Response::text(500, "no").with_header("x-should-retry", "false");
        }
        let tokens = if read[1].load(SeqCst) { 500 } else { 100 };
        let usage = json!({"prompt_tokens": tokens, "completion_tokens": 1});
        let choice = json!({"finish_reason": "stop", "message": {"content": "bug"}});
        Response::json(200, &json!({"model": "a", "choices": [choice], "usage": usage}))
    });
    (server, switches)
}

const GUARD: &str = "--against reference --fail-if 'tokens_per_item > 2 * previous'";

#[test]
fn a_guard_does_not_pass_on_the_answers_of_an_unfinished_night() {
    let (sandbox, (server, switches)) = (with_tickets(20), moody());
    let run = |more: &str| {
        sandbox.svep(&format!("run {ASK} {} --format json {more}", server.variant("a")))
    };
    run("--out reference").exits(0);
    switches[0].store(true, SeqCst);
    let first = run(GUARD).exits(3).json()["dir"].take();

    switches[0].store(false, SeqCst);
    switches[1].store(true, SeqCst);
    let second =
        run(GUARD).exits(1).says(&format!("svep resume {}", first.as_str().unwrap())).json();
    assert_ne!(second["dir"], first);
    assert_eq!((&second["calls_sent"], &second["calls_replayed"]), (&json!(20), &json!(0)));
}

#[test]
fn a_run_is_continued_unasked_only_within_six_hours_of_its_last_call() {
    let (sandbox, (server, switches)) = (with_tickets(4), moody());
    let run = || sandbox.svep(&format!("run {ASK} {} --format json", server.variant("a"))).exits(3);
    switches[0].store(true, SeqCst);
    let first = run().json()["dir"].take();
    age(&sandbox, &first, 5);
    assert_eq!(run().says("continuing the unfinished run").json()["dir"], first);
    // That pass made a call, so the hours count from there.
    age(&sandbox, &first, 5);
    assert_eq!(run().json()["dir"], first);

    age(&sandbox, &first, 7);
    let next = run().says("over six hours ago").says(first.as_str().unwrap()).json();
    assert_ne!(next["dir"], first);
    assert_eq!(next["calls_replayed"], 0);
}

#[test]
fn a_guard_on_a_named_folder_says_when_its_answers_are_old() {
    let (sandbox, (server, _)) = (with_tickets(4), moody());
    let run =
        |more: &str| sandbox.svep(&format!("run {ASK} {} {more}", server.variant("a"))).exits(0);
    run("--out reference");
    run(&format!("{GUARD} --out night"));
    assert!(!run(&format!("{GUARD} --out night")).stderr.contains("stored answers"));
    age(&sandbox, &json!("night"), 24);
    run(&format!("{GUARD} --out night")).says("judged on this folder's stored answers");
}
