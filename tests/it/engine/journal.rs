//! Nothing that was paid for is lost, whatever happens to the process, the disk or the server.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use super::{ASK, parrot, results, with_tickets};
use crate::support::server::{Response, Server};
use crate::support::{Output, Sandbox};

/// A parrot that answers requests up to a number, and holds the later ones.
fn gated(open_until: usize) -> (Server, Arc<AtomicUsize>) {
    let gate = Arc::new(AtomicUsize::new(open_until));
    let open = gate.clone();
    let server = Server::start(move |request| {
        while request.number >= open.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(2));
        }
        request.completion(&request.prompt().to_uppercase())
    });
    (server, gate)
}

fn journal_file(sandbox: &Sandbox) -> String {
    let names = std::fs::read_dir(sandbox.path("out/journal"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name());
    format!("out/journal/{}", names.exactly_one().unwrap().display())
}

#[test]
fn after_two_kills_only_the_calls_in_flight_are_paid_again() {
    let (sandbox, (server, gate)) = (with_tickets(40), gated(0));
    let run = format!("run {ASK} {} {} --concurrency 4", server.variant("a"), server.variant("b"));
    for answered in [20, 50] {
        gate.store(answered, SeqCst);
        let mut child = sandbox.command(&format!("{run} --out out")).spawn().unwrap();
        server.wait_for(answered + 4);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    gate.store(usize::MAX, SeqCst);
    sandbox.svep("resume out").exits(0).says("34 calls sent, 46 replayed");

    assert_eq!(server.requests().len(), 80 + 2 * 4);
    let calls = sandbox.rows("out", "calls");
    let lost: Vec<_> = calls.iter().filter(|call| call["outcome"] == "lost").collect();
    assert_eq!((calls.len(), lost.len()), (88, 8));
    assert!(lost.iter().all(|call| call["cost_usd"].is_null() && call["used"] == false));
    sandbox.svep(&format!("{run} --out calm")).exits(0);
    assert_eq!(results(&sandbox, "out"), results(&sandbox, "calm"));
}

#[test]
fn results_do_not_depend_on_threads_or_reply_order() {
    let sandbox = with_tickets(300);
    for (threads, salt) in [("1", 7), ("2", 13)] {
        let server = Server::start(move |request| {
            std::thread::sleep(Duration::from_millis((request.number * salt % 17) as u64));
            request.completion(&format!(
                "{}",
                request.body.bytes().map(usize::from).sum::<usize>() % 3
            ))
        });
        let run = format!(
            "run {ASK} {} {} --concurrency 32 --out t{threads}",
            server.variant("a"),
            server.variant("b")
        );
        Output::from(sandbox.command(&run).env("RAYON_NUM_THREADS", threads).output().unwrap())
            .exits(0);
    }
    assert_eq!(results(&sandbox, "t1"), results(&sandbox, "t2"));
    assert_eq!(
        sandbox.column("t1", "calls", "call_key"),
        sandbox.column("t2", "calls", "call_key")
    );
}

#[test]
fn a_slow_call_holds_up_only_its_own_item() {
    let (sandbox, others) = (with_tickets(200), Arc::new(AtomicUsize::new(0)));
    let server = Server::start(move |request| {
        while request.number == 0 && others.load(SeqCst) < 199 {
            std::thread::sleep(Duration::from_millis(2));
        }
        others.fetch_add(1, SeqCst);
        request.completion("fine")
    });
    sandbox
        .svep(&format!(
            "run {ASK} {} --concurrency 2 --set timeout=60 --out out",
            server.variant("a")
        ))
        .exits(0)
        .says("200 calls sent");
}

#[test]
fn a_torn_last_line_costs_that_line_and_damage_is_reported() {
    let (sandbox, server) = (with_tickets(3), parrot());
    sandbox.svep(&format!("run {ASK} {} --concurrency 1 --out out", server.variant("a"))).exits(0);
    let (file, journal) = (journal_file(&sandbox), sandbox.read(&journal_file(&sandbox)));

    sandbox.write(&file, journal.replacen("CLASSIFY", "CLASSIFX", 1));
    sandbox.svep("resume out").exits(2).says("the journal is damaged").says(".jsonl:");
    // A reply whose key is damaged must not pass for lost.
    sandbox.write(&file, journal.replacen(r#""reply":{"key":""#, r#""reply":{"key":"0"#, 1));
    let item = sandbox.column("out", "calls", "item_id").remove(0);
    let show = format!("show out {} 1", item.as_str().unwrap());
    sandbox.svep(&show).exits(2).says("the journal is damaged");
    sandbox.write(&file, &journal[..journal.rfind("CLASSIFY").unwrap()]);
    sandbox.svep("resume out").exits(0).says("1 calls sent, 2 replayed");
}

#[test]
fn a_block_is_stored_once_and_before_it_is_cited() {
    let (sandbox, server) = (with_tickets(3), parrot());
    sandbox
        .svep(&format!("run {ASK} {} {} --out out", server.variant("a"), server.variant("b")))
        .exits(0);
    let mut stored = HashSet::new();
    for line in sandbox.read(&journal_file(&sandbox)).lines() {
        let record = serde_json::from_str::<serde_json::Value>(line).unwrap()["record"].take();
        assert!(record["block"].is_null() || stored.insert(record["block"]["hash"].clone()));
        let mut cited =
            record["intent"]["call"]["messages"][0]["blocks"].as_array().into_iter().flatten();
        assert!(cited.all(|block| stored.contains(&block[1])));
    }
    assert_eq!(stored.len(), 1 + 3);
}

#[test]
fn an_interrupt_keeps_the_replies_in_flight_and_leaves_every_table() {
    let (sandbox, (server, gate)) = (with_tickets(20), gated(5));
    let mut child = sandbox
        .command(&format!("run {ASK} {} --concurrency 2 --out out", server.variant("a")))
        .spawn()
        .unwrap();
    server.wait_for(7);
    sandbox.svep("resume out").exits(2).says("another process holds it");

    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    )
    .unwrap();
    let mut notices =
        std::io::BufRead::lines(std::io::BufReader::new(child.stderr.take().unwrap()));
    assert!(notices.any(|line| line.unwrap().contains("stopping")));
    gate.store(usize::MAX, SeqCst);
    assert_eq!(child.wait().unwrap().code(), Some(130));

    let statuses = sandbox.column("out", "cells", "status").into_iter().counts();
    assert_eq!((statuses[&json!("done")], statuses[&json!("pending")]), (7, 13));
    assert_eq!(sandbox.rows("out", "results").len(), 20);
    sandbox.svep("resume out").exits(0).says("13 calls sent, 7 replayed");
}

#[test]
fn a_full_disk_stops_the_run_and_loses_no_reply() {
    let (sandbox, server) = (with_tickets(400), parrot());
    let svep =
        sandbox.command(&format!("run {ASK} {} --concurrency 8 --out out", server.variant("a")));
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", "ulimit -f 200 && exec \"$@\"", "sh"])
        .arg(svep.get_program())
        .args(svep.get_args());
    Output::from(limited.current_dir(sandbox.path("")).output().unwrap())
        .exits(3)
        .says("the journal cannot be written");
    assert!(server.requests().len() < 400);

    sandbox.svep("resume out").exits(0);
    assert_eq!((server.requests().len(), sandbox.rows("out", "calls").len()), (400, 400));
}

#[test]
fn an_endpoint_that_stops_leaves_its_cells_pending_and_the_other_goes_on() {
    let sandbox = with_tickets(3);
    let locked = Server::start(|_| Response::json(401, &json!({"error": {"message": "bad key"}})));
    sandbox
        .svep(&format!("run {ASK} {} {} --out out", parrot().variant("a"), locked.variant("b")))
        .exits(3)
        .says("svep resume out");
    let statuses = sandbox
        .rows("out", "cells")
        .into_iter()
        .counts_by(|cell| format!("{} {}", cell["variant"], cell["status"]));
    assert_eq!(
        statuses,
        [(r#""a" "done""#.to_owned(), 3), (r#""b" "pending""#.to_owned(), 3)].into()
    );
}

#[test]
fn a_missing_journal_file_or_intent_is_reported() {
    let (sandbox, server) = (with_tickets(2), parrot());
    sandbox.svep(&format!("run {ASK} {} --out out", server.variant("a"))).exits(0);
    let file = journal_file(&sandbox);
    sandbox.write(
        &file,
        sandbox.read(&file).lines().filter(|line| !line.contains(r#"{"intent""#)).join("\n"),
    );
    sandbox.svep("resume out").exits(2).says("no intent before it");
    std::fs::remove_file(sandbox.path(&file)).unwrap();
    sandbox.svep("resume out").exits(2).says("has lost its file");
}

#[test]
fn rejections_that_differ_only_in_their_ids_blame_the_configuration() {
    let server = Server::start(|request| {
        let message = format!("Unsupported parameter (request id: 9f3c2a{:04})", request.number);
        Response::json(400, &json!({"error": {"message": message}}))
    });
    with_tickets(30)
        .svep(&format!("run {ASK} {}", server.variant("a")))
        .exits(3)
        .says("30 pending");
}
