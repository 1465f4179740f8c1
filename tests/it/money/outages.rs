//! A run finishes although its endpoint goes away, and items that fail do not block the others.

use std::io::copy;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, OnceLock};
use std::time::{Duration, Instant};

use serde_json::json;

use super::till::{Delivery, Fate, Till, answer, refusal};
use super::{ask, ask_at, with_rows};
use crate::support::Output;
use crate::support::server::Server;

/// Passes `listener`'s connections on to the till, until that has had so many orders. Then breaks them.
fn relay(listener: TcpListener, till: &Till, orders: usize, has_ended: &dyn Fn() -> bool) {
    listener.set_nonblocking(true).unwrap();
    let mut clients = Vec::new();
    while till.orders() < orders && !has_ended() {
        std::thread::sleep(Duration::from_millis(2));
        let Ok((client, _)) = listener.accept() else { continue };
        let server = TcpStream::connect(&till.server.url["http://".len()..]).unwrap();
        for (from, to) in [(&client, &server), (&server, &client)] {
            let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
            std::thread::spawn(move || copy(&mut from, &mut to));
        }
        clients.push(client);
    }
    drop(listener);
    clients.iter().for_each(|client| _ = client.shutdown(Shutdown::Both));
}

#[test]
fn a_server_that_restarts_is_waited_for() {
    let till = Till::start(|_| Fate::Billed(5, Delivery::After(Duration::from_millis(50))));
    // Bound throughout, so that no other test gets the port.
    let port = tokio::net::TcpSocket::new_v4().unwrap();
    port.set_reuseaddr(true).and_then(|()| port.bind("127.0.0.1:0".parse().unwrap())).unwrap();
    let (address, sandbox) = (port.local_addr().unwrap(), with_rows(200));
    let first = TcpListener::bind(address).unwrap();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| sandbox.svep(&ask_at(&format!("http://{address}"))));
        relay(first, &till, 10, &|| run.is_finished());
        let is_refused = || {
            let files = std::fs::read_dir(sandbox.path("out/journal")).unwrap();
            let mut texts = files.map(|file| std::fs::read(file.unwrap().path()).unwrap());
            texts.any(|text| String::from_utf8_lossy(&text).contains("nothing is listening"))
        };
        while !is_refused() && !run.is_finished() {
            std::thread::sleep(Duration::from_millis(200));
        }
        relay(TcpListener::bind(address).unwrap(), &till, usize::MAX, &|| run.is_finished());
        let run = run.join().unwrap().exits(0).says("for up to 30 minutes (`patience`)");
        run.accounts_for(&till);
    });
}

#[test]
fn a_storm_of_429s_or_5xx_is_sat_out_with_few_requests_and_uses_up_no_tries() {
    let storm = |status| {
        let began = OnceLock::new();
        let till = Till::start(move |order| {
            let is_stormy = || began.get_or_init(Instant::now).elapsed() < Duration::from_secs(3);
            if order.number >= 10 && is_stormy() {
                refusal(status, "", "not now")
            } else {
                answer(5)
            }
        });
        with_rows(60).svep(&format!("{} --set tries=2 --concurrency 8", ask(&till))).exits(0);
        assert!(till.orders() < 100, "{} requests under {status}", till.orders());
    };
    std::thread::scope(|scope| {
        [404, 429, 500, 502, 503].map(|status| _ = scope.spawn(move || storm(status)))
    });
}

#[test]
fn a_429_uses_up_no_try() {
    let till =
        Till::start(|order| if order.number < 3 { refusal(429, "", "slow") } else { answer(5) });
    with_rows(1).svep(&format!("{} --set tries=1", ask(&till))).exits(0);
}

#[test]
fn a_wait_that_is_given_only_in_the_body_is_kept() {
    let began = OnceLock::new();
    let till = Till::start(move |_| {
        let details =
            json!([{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3s"}]);
        match began.get_or_init(Instant::now).elapsed() < Duration::from_secs(3) {
            true => Fate::Refused(429, json!([{"error": {"code": 429, "details": details}}])),
            false => answer(5),
        }
    });
    let run = with_rows(20).svep(&format!("{} --concurrency 1", ask(&till))).exits(0);
    assert_eq!((run.cells("done"), till.orders()), (20, 21));
}

#[test]
fn patience_runs_out() {
    let till =
        Till::start(|order| if order.number < 5 { answer(5) } else { refusal(500, "", "oops") });
    let run = with_rows(60).svep(&format!("{} --set patience=1", ask(&till))).exits(3);
    let run = run.says("it keeps failing").says("--set a.patience=SECONDS");
    assert_eq!((run.cells("done"), run.cells("pending")), (5, 55));
}

#[test]
fn items_that_always_fail_go_last_and_never_stop_the_endpoint() {
    let case = |fault: fn() -> Fate| {
        let till = Till::start(move |order| if order.item % 20 == 3 { fault() } else { answer(5) });
        let sandbox = with_rows(200);
        let command = format!(
            "{} --set patience=5 --set tries=2 --set timeout=2 --concurrency 8",
            ask(&till)
        );
        // The second pass meets the first one's bad items before anything else.
        sandbox.svep(&format!("{command} --limit 160")).exits(3);
        let run = sandbox.svep(&command).exits(3).says("calls with no answer");
        assert_eq!((run.cells("done"), run.cells("pending")), (190, 10));
        assert!(!run.stderr.contains("was stopped"), "{}", run.stderr);
    };
    let faults: [fn() -> Fate; 4] = [
        || refusal(503, "", "busy"),
        || refusal(500, "", "oops"),
        || Fate::Billed(5, Delivery::After(Duration::from_secs(30))),
        || Fate::Refused(403, "<html>Blocked by the firewall</html>".into()),
    ];
    std::thread::scope(|scope| faults.map(|fault| _ = scope.spawn(move || case(fault))));
}

#[test]
fn a_403_for_one_model_stops_its_variant_alone() {
    for code in ["permission_error", "forbidden"] {
        let till = Till::start(move |order| match order.body["model"] == "m" {
            true => answer(5),
            false => refusal(403, code, "not for you"),
        });
        let run = with_rows(40).svep(&format!("{} {}", ask(&till), till.server.variant("b")));
        let run = run.exits(3).says("variant `b` was stopped");
        assert_eq!((run.cells("done"), run.cells("pending")), (40, 40));
    }
}

#[track_caller]
fn is_pending_for_one_cause(run: Output, cause: &str, cells: u64) {
    let run = run.exits(3);
    assert_eq!((run.cells("pending"), run.cells("failed")), (cells, 0), "{}", run.stderr);
    assert_eq!(run.stderr.matches(cause).count(), 1, "{}", run.stderr);
}

#[test]
fn an_output_limit_too_large_for_the_window_or_the_quota_leaves_the_cells_pending() {
    for (status, words) in
        [(400, "The maximum context length is 4000; you asked for"), (429, "Request too large:")]
    {
        let till = Till::start(move |order| match order.limit() {
            ..4000 => answer(5),
            limit => refusal(status, "", &format!("{words} {}", limit + order.item as u64)),
        });
        let sandbox = with_rows(100);
        is_pending_for_one_cause(
            sandbox.svep(&ask(&till)).says("a.max_output_tokens=N"),
            words,
            100,
        );
        assert!(till.orders() <= 12);
        sandbox.svep(&format!("{} --set max_output_tokens=100", ask(&till))).exits(0);
    }
}

#[test]
fn rows_that_are_too_long_for_the_window_fail_alone() {
    let till = Till::start(|order| match order.item % 4 {
        0 => refusal(400, "context_length_exceeded", "too long"),
        _ => answer(5),
    });
    let run = with_rows(40).svep(&format!("{} --concurrency 2", ask(&till))).exits(1);
    assert_eq!((run.cells("done"), run.cells("failed")), (30, 10));
}

#[test]
fn a_schema_that_is_refused_after_a_plain_step_worked_leaves_the_cells_pending() {
    let till = Till::start(|order| match order.body["response_format"].is_null() {
        true => answer(5),
        false => refusal(400, "", "no such response format"),
    });
    let sandbox = with_rows(300);
    sandbox.write("two.toml", TWO_STEPS);
    let variant = till.server.variant("m");
    let run = format!(
        "run two.toml --tickets rows.csv --out out --format json --concurrency 1 {variant}"
    );
    let output = sandbox.command(&run).env("RAYON_NUM_THREADS", "2").output().unwrap();
    is_pending_for_one_cause(output.into(), "no such response format", 300);
    // Five refusals stop the variant. Until then no item ends, and 16 are under way at one slot, each of
    // which may take its plain step. With no `--concurrency` all 300 are, and timing decides how many do.
    assert!(till.orders() <= 5 + 16, "{} requests", till.orders());
}

const TWO_STEPS: &str = r#"
[inputs.tickets]
[nodes.items]
op = "read_table"
input = "tickets"
[nodes.gist]
op = "model"
prompt = "item {{ id }}"
output = "gist"
[nodes.label]
op = "model"
reads = "gist"
prompt = "{{ gist }}"
schema = { type = "object", properties = { label = { type = "string" } } }
"#;

#[test]
fn an_account_that_is_put_on_hold_leaves_the_cells_pending_until_it_is_released() {
    let is_released = Arc::new(AtomicBool::new(false));
    let released = is_released.clone();
    let till = Till::start(move |order| match order.number < 30 || released.load(SeqCst) {
        true => answer(5),
        false => refusal(400, "", "This organization is on hold"),
    });
    let (sandbox, command) = (with_rows(100), format!("{} --concurrency 1", ask(&till)));
    for orders in [35, 45] {
        is_pending_for_one_cause(sandbox.svep(&command), "is on hold", 70);
        assert!(till.orders() <= orders + 5, "{} requests", till.orders());
    }
    is_released.store(true, SeqCst);
    sandbox.svep(&command).exits(0);
}

#[test]
fn the_soft_limit_on_open_files_is_raised_and_the_hard_one_is_kept_to() {
    let run = |server: &Server, limits: &str| {
        let (sandbox, svep) = (with_rows(200), env!("CARGO_BIN_EXE_svep"));
        let flags = "--concurrency 200 --set tries=1 --set timeout=60 --max-cost 1000";
        let script = format!("{limits}; exec '{svep}' {} {flags}", ask_at(&server.url));
        let mut shell = Command::new("sh");
        Output::from(shell.args(["-c", &script]).current_dir(sandbox.path("")).output().unwrap())
            .exits(0)
    };
    let together = Barrier::new(200);
    let server = Server::start(move |request| {
        together.wait();
        request.completion("fine")
    });
    run(&server, "ulimit -Sn 100");

    let server = Server::start(|request| {
        std::thread::sleep(Duration::from_millis(200));
        request.completion("fine")
    });
    run(&server, "ulimit -n 100").says("the limit on open files allows 50 calls");
    assert_eq!(server.requests().len(), 200);
}
