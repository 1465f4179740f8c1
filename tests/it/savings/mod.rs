//! The pipeline `savings`, through the real binary, on scripted replies and stand-ins.

mod contexts;
mod debate;
mod explore;
mod generation;
mod judge;
mod review;
mod verdicts;

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use svep::journal::{Intent, Journal};
use svep::model::Step;

use crate::support::server::{Response, Server};
use crate::support::{Output, Sandbox};

const SCHOOL: &str = "--bundle fixtures/tender/bundle --mandate fixtures/savings/school.json";
const OBJECTIVE: &str = "--bundle fixtures/tender/bundle --mandate fixtures/savings/objective.json";
const BOTH: &str = "--bundle fixtures/tender/bundle --bundle fixtures/savings/hall --mandate fixtures/savings/both.json";

/// A sandbox whose run is in `out`.
struct Tender(Sandbox);

impl std::ops::Deref for Tender {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Tender {
    fn new() -> Self {
        Self::scripted(json!([]))
    }

    /// The stand-in `bold` answers wherever no rule does.
    fn scripted(mut rules: Value) -> Self {
        rules.as_array_mut().unwrap().push(json!({"builtin": "bold"}));
        let sandbox = Sandbox::new();
        sandbox.write("script.json", rules.to_string());
        Self(sandbox)
    }

    /// Runs the script as the variant `s`.
    fn run(&self, inputs: &str, more: &str) -> Output {
        self.svep(&format!(
            "run savings {inputs} --variant s=scripted:script.json --set draws=200 --out out {more}"
        ))
    }

    /// Checks that the run is refused with nothing written, and so with no call made.
    #[track_caller]
    fn refuses(&self, inputs: &str, more: &str, message: &str) -> Output {
        let output = self.run(inputs, more).exits(2).says(message);
        assert!(!self.path("out").exists());
        output
    }

    fn answer(&self, words: &str) -> Output {
        self.svep(&format!("answer out {words}"))
    }

    /// A line for each row that has the wanted values, with these columns, and `-` for null.
    fn select(&self, table: &str, wanted: Value, columns: &str) -> Vec<String> {
        let text = |value: &Value| match value {
            Value::Null => "-".to_owned(),
            Value::String(text) => text.clone(),
            Value::Number(number) => number.as_f64().unwrap().to_string(),
            other => other.to_string(),
        };
        let fits = |row: &Value| wanted.as_object().unwrap().iter().all(|(k, v)| row[k] == *v);
        let line = |row: Value| columns.split(' ').map(|c| text(row.get(c).expect(c))).join(" ");
        self.rows("out", table).into_iter().filter(fits).map(line).collect()
    }

    fn table(&self, table: &str, columns: &str) -> Vec<String> {
        self.select(table, json!({}), columns)
    }

    /// Every request in the journal: its variant, role, part, round, attempt and turn, and its text.
    fn prompts(&self) -> BTreeMap<String, String> {
        let journal = Journal::open(&self.path("out")).unwrap();
        let prompt = |Intent { cell, step, messages, .. }| {
            let Step { role, part, round, attempt, turn, .. } = step;
            let part = part.as_deref().unwrap_or("-");
            let blocks = messages.iter().flat_map(|message| &message.blocks);
            let text = blocks.map(|(_, hash)| journal.index().block(*hash).unwrap()).collect();
            (format!("{} {role} {part} {round}.{attempt}.{turn}", cell.variant), text)
        };
        journal.index().unclaimed().map(|exchange| prompt(exchange.unwrap().intent)).collect()
    }

    /// The places of the requests that hold the text.
    fn prompts_with(&self, text: &str) -> Vec<String> {
        let prompts = self.prompts().into_iter();
        prompts.filter(|(_, prompt)| prompt.contains(text)).map(|(place, _)| place).collect()
    }
}

const NONE: [&str; 0] = [];

/// A rule by which the generator claims a saving by leaving out one line.
fn claim(approach: &str, attempt: u32, code: &str, saving: f64) -> Value {
    let reply = json!({"measure": "Do less", "lines": [{"code": code, "quantity_after": 0}], "claimed_saving": saving});
    json!({"role": "generator", "approach": approach, "attempt": attempt, "reply": reply})
}

/// A reply with the same word on every approach of the school.
fn on_each(word: Value) -> Value {
    json!({"a1": word, "a2": word, "a3": word, "own": word})
}
