//! `compare` and the guards, on sweeps whose every answer is scripted.

mod checks;
mod diff;
mod grids;
mod guards;
mod judges;
mod metrics;
mod pipeline_keys;
mod reading;
mod stopping;
mod verdicts;

use serde_json::{Value, json};

use crate::support::Sandbox;

/// Two scripted variants of `ask` on the rows that [`sweep`] writes.
pub const RUN: &str = "run ask --tickets rows.csv --set 'prompt=Label: {{ text }}' \
    --variant big=scripted:big.jsonl --variant small=scripted:small.jsonl";

/// Items `t1`, `t2` and so on with these labels, and each variant's answer to each.
/// An answer `!refused` fails its cell and `!error` leaves it pending; `a/b` is one for each repeat.
pub fn sweep(labels: &[&str], big: &[&str], small: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |(n, label)| format!("t{n},Ticket {n},{label}\n");
    sandbox.write(
        "rows.csv",
        "id,text,label\n".to_owned() + &(1..).zip(labels).map(row).collect::<String>(),
    );
    for (file, answers) in [("big.jsonl", big), ("small.jsonl", small)] {
        let rules = (1..).zip(answers).flat_map(|(n, answers)| {
            (1..).zip(answers.split('/')).map(move |(repeat, answer)| {
                let (key, value) =
                    answer.strip_prefix('!').map_or(("reply", answer), |it| ("outcome", it));
                format!("{}\n", json!({"item": format!("t{n}"), "repeat": repeat, key: value}))
            })
        });
        sandbox.write(file, rules.collect::<String>());
    }
    sandbox
}

/// A variant's row for a metric, in `summary` or `differences` of the run in `out`.
#[track_caller]
fn row(sandbox: &Sandbox, table: &str, variant: &str, metric: &str) -> Value {
    let mut rows = sandbox.rows("out", table).into_iter();
    rows.find(|row| row["variant"] == variant && row["metric"] == metric).expect("a row for it")
}

/// The number of items and the estimate.
#[track_caller]
fn summary(sandbox: &Sandbox, variant: &str, metric: &str) -> Value {
    let row = row(sandbox, "summary", variant, metric);
    json!([row["n"], row["estimate"]])
}

/// The pairs, the dropped items and the difference of `small`.
#[track_caller]
fn difference(sandbox: &Sandbox, metric: &str) -> Value {
    let row = row(sandbox, "differences", "small", metric);
    json!([row["n_pairs"], row["n_dropped"], row["difference"]])
}
