//! The pipelines `estimate` and `price`, and the commands around them.

mod check;
mod documents;
mod experiment;
mod guard;
mod month;
mod price;
mod reopening;
mod replies;
mod scale;
mod sizing;

use serde_json::{Value, json};

use crate::support::{Output, Sandbox};

const PROBLEM: &str = "Staff cannot find the orders that are on hold.";
const SOLUTION: &str = "The order list gets a filter on status.";

/// One ticket, `T1`, and a scripted model that sizes it `small` and 2 unless a rule says otherwise.
struct Story {
    sandbox: Sandbox,
}

impl Story {
    fn new(rules: impl IntoIterator<Item = (Value, Value)>) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("script.jsonl", Self::script(rules));
        sandbox.write("tickets.csv", "id,title,text\nT1,Filter,We need a status filter.\n");
        Self { sandbox }
    }

    /// Each rule is the keys that it matches on, and the reply.
    fn script(rules: impl IntoIterator<Item = (Value, Value)>) -> String {
        let defaults = [
            (json!({"phase": "spec"}), specs(&["Filter"])),
            (json!({"role": "classifier"}), class("small")),
            (json!({"role": "scorer"}), score(2.0)),
        ];
        let line = |(mut rule, reply): (Value, Value)| {
            if !reply.is_null() {
                rule["reply"] = reply;
            }
            format!("{rule}\n")
        };
        let script: String = rules.into_iter().chain(defaults).map(line).collect();
        script + r#"{"builtin": "nearest"}"#
    }

    /// Runs a pipeline, with any further arguments, into the folder `run`.
    fn run(&self, pipeline: &str) -> Output {
        let rest = "--tickets tickets.csv --variant a=scripted:script.jsonl --out run";
        self.sandbox.svep(&format!("run {pipeline} {rest}"))
    }

    fn answer(&self, answer: &str) -> Output {
        self.sandbox.svep(&format!("answer run T1 {answer} --by reviewer"))
    }

    fn rows(&self, table: &str) -> Vec<Value> {
        self.sandbox.rows("run", table)
    }

    /// A line per row of a table, with the values of the named columns. A null is `-`.
    fn lines(&self, table: &str, columns: &str) -> Vec<String> {
        self.rows(table).iter().map(|row| line(row, columns)).collect()
    }

    fn calls_of(&self, role: &str) -> usize {
        self.lines("calls", "role").iter().filter(|line| *line == role).count()
    }
}

fn line(row: &Value, columns: &str) -> String {
    let shown = |column| match row.get(column).unwrap_or_else(|| panic!("no `{column}` in {row}")) {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string().trim_end_matches(".0").to_owned(),
    };
    columns.split(' ').map(shown).collect::<Vec<_>>().join(" ")
}

/// A rule that fails any call that it matches.
fn never(mut keys: Value) -> (Value, Value) {
    keys["outcome"] = json!("rejected");
    (keys, Value::Null)
}

fn with(mut value: Value, pointer: &str, new: impl Into<Value>) -> Value {
    *value.pointer_mut(pointer).unwrap() = new.into();
    value
}

fn specs(titles: &[&str]) -> Value {
    let spec = |title| {
        json!({
            "title": title, "problem": PROBLEM, "solution": SOLUTION,
            "done_when": ["The list can be filtered.", "The filter stays."], "not_included": ["Sorting."],
            "assumptions": ["REVIEWER-ONLY"], "open_choices": [],
        })
    };
    json!({"specs": titles.iter().map(spec).collect::<Vec<_>>()})
}

/// A class answer with no yes but the one that a stop outcome needs.
fn class(outcome: &str) -> Value {
    let question = |id| {
        let answer = if (id, outcome) == ("S2", "diagnosis") { "yes" } else { "no" };
        json!({"id": id, "answer": answer, "confidence": 0.9, "evidence": PROBLEM})
    };
    let base = if outcome == "diagnosis" { "small" } else { outcome };
    let questions = ["S1", "S2", "S3", "B1", "B2", "B3"].map(question);
    json!({
        "request_id": "T1", "mode": "pricing",
        "classification": {"outcome": outcome, "base_class": base, "questions": questions},
        "customer": {"rationale": "One list changes.", "conditions": [], "dependencies": []},
    })
}

fn score(score: f64) -> Value {
    json!({
        "request_id": "T1", "mode": "pricing", "outcome": "scored", "score": score, "confidence": "high",
        "bracket": {"floor": {"anchor": "A4", "why": "less"}, "ceiling": {"anchor": "A13", "why": "more"}},
        "drivers": [{"claim": "A need", "quote": PROBLEM}, {"claim": "A filter", "quote": SOLUTION}],
        "conditions": [], "customer_rationale": "A filter is added.",
    })
}

fn unscored(outcome: &str) -> Value {
    let answer = with(with(score(2.0), "/score", Value::Null), "/bracket", Value::Null);
    with(answer, "/outcome", outcome)
}
