//! With no `--concurrency`, a run finds out how much its endpoint takes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;

use super::{ask_at, with_rows};
use crate::support::server::{Request, Server};

/// The most calls that were in flight at a server that does `work` for each.
fn most_in_flight(items: usize, flags: &str, work: impl Fn() + Send + Sync + 'static) -> usize {
    let (now, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    let server = Server::start(move |request| {
        peak.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        work();
        now.fetch_sub(1, SeqCst);
        request.completion("fine")
    });
    with_rows(items).svep(&format!("{} {flags}", ask_at(&server.url))).exits(0);
    most.load(SeqCst)
}

#[test]
fn it_grows_while_replies_keep_their_pace_but_not_past_what_is_typed() {
    let work = || std::thread::sleep(Duration::from_secs(1));
    assert!(most_in_flight(200, "", work) > 16);
    assert!(most_in_flight(40, "--concurrency 10", work) <= 10);
}

#[test]
fn a_limit_in_the_headers_holds_for_its_own_model_alone() {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let noted = arrivals.clone();
    let server = Server::start(move |request| {
        let is_limited = request.json()["model"] == "m";
        noted.lock().push((is_limited, Instant::now()));
        let remaining = if is_limited { "0" } else { "120" };
        let response = request.completion("fine").with_header("x-ratelimit-limit-requests", "120");
        response.with_header("x-ratelimit-remaining-requests", remaining)
    });
    let flags = format!("{} --concurrency 1", server.variant("b"));
    with_rows(8).svep(&format!("{} {flags}", ask_at(&server.url))).exits(0);
    let arrivals = arrivals.lock();
    let limited = arrivals.iter().filter(|(is_limited, _)| *is_limited).collect_vec();
    assert!(limited[7].1 - limited[0].1 > Duration::from_millis(2800));
    assert!(arrivals[15].0, "the other model was held back too");
}

#[test]
fn calls_with_one_long_prefix_go_together_to_a_server_of_ones_own() {
    let server = Server::start(|request| {
        // All cells are queued by the time that the first call ends.
        std::thread::sleep(Duration::from_secs(u64::from(request.number == 0)));
        request.completion("fine")
    });
    let prefixes =
        ["a", "b"].map(|name| format!("--set '{name}.system={}'", format!("{name} ").repeat(300)));
    let flags = format!("{} {} --concurrency 1", server.variant("b"), prefixes.join(" "));
    with_rows(16).svep(&format!("{} {flags}", ask_at(&server.url))).exits(0);
    let system = |request: &Request| request.json()["messages"][0]["content"].clone();
    assert!(server.requests().iter().map(system).dedup().count() <= 3);
}
