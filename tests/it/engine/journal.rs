//! Nothing is paid twice, and nothing that was paid for is lost.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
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
}
