//! What only the real process shows: its environment, its files, its signals and its crashes.

use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Barrier};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::batch_server::BatchServer;
use super::command::program;
use super::harness::assert_says;
use super::keys::{KEY, echoes};
use super::vendor::{always, calm};
use crate::support::server::Server;
use crate::support::{Output, Sandbox};

/// Asks `item N` about each row of `rows.csv`, into the folder `out`.
pub const ASK: &str = "run ask --tickets rows.csv --set 'prompt=item {{ id }}' --out out";

pub fn sandbox(items: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rows.csv",
        format!("id,text\n{}", (0..items).map(|id| format!("{id},x\n")).join("")),
    );
    sandbox
}

fn output(command: &mut Command) -> Output {
    command.output().unwrap().into()
}

fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn a_planted_key_is_in_no_file_or_message_and_reaches_no_other_url() {
    let (sandbox, own) = (sandbox(1), calm());
    let echoing: Vec<Server> = echoes().into_iter().map(always).collect();
    let named = echoing.iter().enumerate().map(|(n, server)| {
        format!("--variant v{n}=openai:m@{} --set v{n}.api_key_env=OPENAI_API_KEY", server.url)
    });
    let leaky = program(&sandbox.path(""), "leaky", "env; echo $OPENAI_API_KEY >&2");
    let arguments = format!(
        "{ASK} --set tries=1 {} {} --variant plain={leaky} --variant given={leaky} \
         --set given.api_key_env=OPENAI_API_KEY",
        own.variant("own"),
        named.format(" "),
    );
    let run = output(sandbox.command(&arguments).env("OPENAI_API_KEY", KEY)).exits(3);

    let mut everything =
        format!("{run:?} {:?} {:?}", own.requests(), sandbox.svep("show out 0").exits(0));
    for path in files(&sandbox.path("out")) {
        everything += &String::from_utf8_lossy(&std::fs::read(&path).unwrap());
        // Parquet is compressed, so its bytes alone prove nothing.
        if path.extension().is_some_and(|extension| extension == "parquet") {
            everything += &json!(sandbox.rows("out", path.file_stem().unwrap().to_str().unwrap()))
                .to_string();
        }
    }
    assert!(!everything.contains("sk-planted"));
    assert!(echoing.iter().all(|server| format!("{:?}", server.requests()).contains(KEY)));
    let calls = sandbox.rows("out", "calls");
    let reply = |variant| {
        calls.iter().find(|call| call["variant"] == variant).unwrap()["reply"].to_string()
    };
    assert_says(&reply("given"), "OPENAI_API_KEY=[redacted]");
    assert!(reply("plain").contains("PATH=") && !reply("plain").contains("OPENAI_API_KEY"));
}

#[test]
fn a_loopback_url_never_goes_through_a_proxy() {
    let (sandbox, server, proxy) = (sandbox(1), calm(), calm());
    let mut command = sandbox.command(&format!("{ASK} {}", server.variant("a")));
    output(command.env("HTTP_PROXY", &proxy.url).env("ALL_PROXY", &proxy.url)).exits(0);
    assert_eq!((server.requests().len(), proxy.requests().len()), (1, 0));
}

#[test]
fn repeats_and_a_changed_temperature_are_never_served_an_old_reply() {
    let (sandbox, server) =
        (sandbox(1), Server::start(|request| request.completion(&request.number.to_string())));
    let ask = format!("{ASK} {} --repeats 3", server.variant("a"));
    let answers =
        || sandbox.column("out", "results", "answer").iter().map(Value::to_string).collect_vec();
    sandbox.svep(&ask).exits(0);
    let before = answers();
    sandbox.svep(&format!("{ask} --set temperature=1")).exits(2);
    sandbox.svep(&format!("{ask} --set temperature=1 --yes")).exits(0);
    assert_eq!(before.into_iter().chain(answers()).unique().count(), 6);
}

#[test]
fn totals_cover_every_attempt_and_an_unknown_price_is_null() {
    let server = Server::start(|request| {
        request.completion(if request.number == 0 { "no JSON" } else { r#"{"a": 1}"# })
    });
    let sandbox = sandbox(1);
    sandbox.svep(&format!("{ASK} {} --set answer_field=a", server.variant("a"))).exits(0);
    let total = &sandbox.rows("out", "tokens")[0];
    let figures =
        ["calls", "output_tokens", "cost_usd", "unpriced_calls"].map(|column| &total[column]);
    assert_eq!(json!(figures), json!([2, 14, null, 2]));
}

#[test]
fn a_spent_quota_ends_the_run_at_once_with_typed_tables() {
    let (sandbox, server) =
        (sandbox(30), always(super::vendor::openai_error(429, "insufficient_quota", "spent")));
    sandbox
        .svep(&format!("{ASK} {} --concurrency 1", server.variant("a")))
        .exits(3)
        .says("insufficient_quota");
    assert_eq!(server.requests().len(), 1);
    assert_eq!(sandbox.column("out", "cells", "status"), vec![json!("pending"); 30]);
    assert!(sandbox.rows("out", "blocks").iter().all(|block| block["times_sent"] == 0));
    for path in
        files(&sandbox.path("out")).iter().filter(|p| p.extension().is_some_and(|e| e == "parquet"))
    {
        let schema = svep::table::Table::open(path).unwrap().load().unwrap().schema();
        assert!(schema.fields().iter().all(|field| !field.data_type().is_null()), "{path:?}");
    }
}

#[test]
fn five_identical_400s_leave_every_cell_pending() {
    let (sandbox, server) =
        (sandbox(40), always(super::vendor::openai_error(400, "unsupported", "no effort")));
    sandbox
        .svep(&format!("{ASK} {} --concurrency 1", server.variant("a")))
        .exits(3)
        .says("no effort");
    assert_eq!(server.requests().len(), 5);
    assert_eq!(sandbox.column("out", "cells", "status"), vec![json!("pending"); 40]);
}

#[test]
fn a_cap_holds_with_64_in_flight_and_resuming_pays_nothing_twice() {
    let (sandbox, server) = (sandbox(300), Server::start(|request| request.completion("fine")));
    let arguments =
        format!("{ASK} {} --concurrency 64 --set max_output_tokens=7", server.variant("a"));
    sandbox.svep(&format!("{arguments} --max-tokens 6000")).exits(3).says("--max-tokens");
    let total = &sandbox.rows("out", "tokens")[0];
    let spent = total["input_tokens"].as_u64().unwrap() + total["output_tokens"].as_u64().unwrap();
    assert!((5900..=6000).contains(&spent), "{spent}");
    sandbox.svep("resume out --max-tokens 99999").exits(0);
    assert_eq!(server.requests().len(), 300);
}

#[test]
fn ctrl_c_loses_nothing_that_was_paid_for() {
    let release = Arc::new(Barrier::new(5));
    let released = release.clone();
    let server = Server::start(move |request| {
        if request.number < 4 {
            released.wait();
        }
        request.completion("fine")
    });
    let sandbox = sandbox(200);
    let child =
        sandbox.command(&format!("{ASK} {} --concurrency 4", server.variant("a"))).spawn().unwrap();
    server.wait_for(4);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    release.wait();
    Output::from(child.wait_with_output().unwrap()).exits(130);
    assert_eq!(
        sandbox.column("out", "calls", "outcome"),
        vec![json!("ok"); server.requests().len()]
    );
    sandbox.svep("resume out").exits(0);
    assert_eq!(server.requests().len(), 200);
}

/// A limit on the size of files fails writes as a full disk does.
#[test]
fn a_full_disk_stops_the_spending_and_loses_nothing_that_was_paid_for() {
    let (sandbox, server) =
        (sandbox(200), Server::start(|request| request.completion(&"fine ".repeat(100))));
    let svep = env!("CARGO_BIN_EXE_svep");
    let script = format!(
        "trap '' XFSZ; ulimit -f 64; exec '{svep}' {ASK} {} --concurrency 8",
        server.variant("a")
    );
    let run = output(Command::new("sh").args(["-c", &script]).current_dir(sandbox.path("")));
    assert_ne!(run.says("cannot be written").code, 0);
    assert!((1..100).contains(&server.requests().len()));
    sandbox.svep("resume out").exits(0);
    assert_eq!(server.requests().len(), 200);
    assert_eq!(sandbox.column("out", "calls", "outcome"), vec![json!("ok"); 200]);
}

pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_kill_between_submitting_a_batch_and_recording_it_never_submits_twice() {
    for provider in ["openai", "anthropic"] {
        let (sandbox, vendor) = (sandbox(5), BatchServer::start());
        vendor.state.lock().stalls_creation = true;
        vendor.state.lock().expiring.push("item 3".into());
        let variant = format!("--variant a={provider}:m@{}/v1", vendor.server.url);
        let child =
            sandbox.command(&format!("{ASK} {variant} --batch --set timeout=3")).spawn().unwrap();
        vendor.server.wait_for(if provider == "openai" { 2 } else { 1 });
        kill(child);

        sandbox.svep("resume out").exits(3).says("5 requests are in batches");
        assert_eq!(sandbox.column("out", "cells", "status"), vec![json!("waiting"); 5]);
        vendor.end_all();
        sandbox.svep("resume out").exits(3);
        vendor.state.lock().expiring.clear();
        vendor.end_all();
        sandbox.svep("resume out").exits(0);
        assert_eq!(vendor.sizes(), [5, 1]);
        for row in sandbox.rows("out", "results") {
            assert_eq!(row["answer"], format!("re: item {}", row["item_id"].as_str().unwrap()));
        }
        assert_eq!(sandbox.rows("out", "calls").len(), 6);
    }
}
