//! The engine's promises, on `ask` and on pipelines of a user's own.

mod any_pipeline;
mod cases;
mod code;
mod consent;
mod continuing;
mod folders;
mod init;
mod journal;
mod nightly;
mod pipelines;
mod plan;
mod refusals;
mod reuse;
mod rows;
mod shards;

use serde_json::Value;

use crate::support::Sandbox;
use crate::support::server::Server;

const ASK: &str = "ask --tickets t.csv --set 'prompt=Classify: {{ text }}'";

/// A sandbox whose `t.csv` has this many tickets, `T1` onwards.
fn with_tickets(count: usize) -> Sandbox {
    let rows: String = (1..=count)
        .map(|n| format!("T{n},Ticket number {n},{}\n", ["odd", "even"][1 - n % 2]))
        .collect();
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", format!("id,text,label\n{rows}"));
    sandbox
}

/// A model whose answer depends on the prompt alone.
fn parrot() -> Server {
    Server::start(|request| request.completion(&request.prompt().to_uppercase()))
}

/// A model that never gives the same answer twice.
fn counter() -> Server {
    Server::start(|request| request.completion(&format!("reply {}", request.number)))
}

/// The tables that hold results, without what depends on the clock.
fn results(sandbox: &Sandbox, dir: &str) -> Vec<Vec<Value>> {
    let timeless = |row: &Value| row["metric"] != "latency_s";
    let tables =
        ["items", "cells", "results", "tokens", "blocks", "comparison", "summary", "differences"];
    tables.map(|table| sandbox.rows(dir, table).into_iter().filter(timeless).collect()).into()
}
