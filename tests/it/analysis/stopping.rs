use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Sandbox;
use crate::support::server::Server;

const ITEMS: usize = 600;

/// `big` and `twin` are always right, `poor` for every other item, and `fair` for four in five.
fn serve(jitter: u64) -> Server {
    Server::start(move |request| {
        let item: u64 = request.prompt().trim().parse().unwrap();
        std::thread::sleep(Duration::from_millis(item * 7 % (jitter + 1)));
        let wrong_every = match request.json()["model"].as_str() {
            Some("poor") => 2,
            Some("fair") => 5,
            _ => u64::MAX,
        };
        request.completion(if item.is_multiple_of(wrong_every) { "no" } else { "yes" })
    })
}

fn sweep(server: &Server, variants: &[&str]) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rows.csv",
        "id,label\n".to_owned() + &(1..=ITEMS).map(|n| format!("{n},yes\n")).collect::<String>(),
    );
    let variants: Vec<_> = variants.iter().map(|name| server.variant(name)).collect();
    let flags = "--truth label --primary accuracy --margin 0.05 --out out";
    (
        sandbox,
        format!(
            "run ask --tickets rows.csv --set 'prompt={{{{ id }}}}' {flags} {}",
            variants.join(" ")
        ),
    )
}

fn verdicts(sandbox: &Sandbox) -> Value {
    sandbox.rows("out", "primary").iter().map(|it| json!([it["verdict"], it["n_pairs"]])).collect()
}

#[test]
fn each_variant_ends_at_its_verdict_and_the_rest_can_be_run_later() {
    let server = serve(0);
    let (sandbox, run) = sweep(&server, &["big", "poor", "twin"]);
    sandbox
        .svep(&format!("{run} --stop-early"))
        .exits(0)
        .says("Stopped early")
        .says("poor is worse than big");
    let early = verdicts(&sandbox);
    let [poor, twin] = [0, 1].map(|it| early[it][1].as_u64().unwrap() as usize);
    assert_eq!([&early[0][0], &early[1][0]], ["outside", "within"]);
    assert!(poor < 60 && poor < twin && twin < 200, "{early}");

    let cells = sandbox.rows("out", "cells");
    let count = |variant: &str, status: &str| {
        cells.iter().filter(|it| it["variant"] == variant && it["status"] == status).count()
    };
    assert_eq!(
        [count("poor", "done"), count("big", "done"), count("poor", "skipped")],
        [poor, twin, ITEMS - poor]
    );
    assert_eq!(server.requests().len(), poor + 2 * twin + 3 * 48, "48 items are started ahead");
    sandbox.svep("resume out").exits(0).says("0 calls sent").says(&format!(" of {twin} items)"));
    assert_eq!(verdicts(&sandbox), early);

    sandbox.svep(&run).exits(0).says("--stop-early would have decided poor after");
    assert_eq!(server.requests().len(), 3 * ITEMS, "no call is made twice");
    assert_eq!(sandbox.column("out", "primary", "stop_early_at"), [poor, twin]);
}

#[test]
fn the_stop_is_the_same_for_any_concurrency_and_order_and_after_a_kill() {
    let outcome = |jitter, concurrency, is_killed| {
        let server = serve(jitter);
        let (sandbox, run) = sweep(&server, &["big", "fair"]);
        let run = format!("{run} --stop-early --concurrency {concurrency}");
        if is_killed {
            let mut child = sandbox.command(&run).spawn().unwrap();
            server.wait_for(60);
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        sandbox.svep(&run).exits(0);
        let accuracy = sandbox.rows("out", "differences").swap_remove(0);
        (verdicts(&sandbox), accuracy, sandbox.rows("out", "comparison"))
    };
    let first = outcome(0, 1, false);
    assert_eq!(first.0[0][0], "outside");
    assert!(first == outcome(20, 64, false) && first == outcome(10, 4, true));
}

#[test]
fn a_flag_that_cannot_stop_a_run_is_refused() {
    let server = serve(0);
    let (sandbox, run) = sweep(&server, &["big", "poor"]);
    sandbox
        .svep(&format!("{} --stop-early", run.replace("accuracy", "macro_f1")))
        .exits(2)
        .says("a mean over items");
    sandbox.svep(&format!("{run} --stop-early --shard 0/2")).exits(2).says("--shard");
    assert!(server.requests().is_empty());
}
