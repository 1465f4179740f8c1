//! Makes each write once, across crashes.
//!
//! Asana has no idempotency keys. So a write is noted in the journal before it is sent and again
//! after, and one whose fate is unknown is looked for on the board before it is sent again.

use std::collections::HashMap;

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::client::{Client, Fault};
use crate::journal::Journal;
use crate::{Error, Hash, Result};

const TOPIC: &str = "board";

/// One request that changes a task.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    /// Equal for writes that must not both happen.
    pub key: Hash,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Comment(String),
    /// Values by their fields' gids.
    Fields(Value),
}

#[derive(Debug, Serialize, Deserialize)]
struct Note {
    key: Hash,
    task: String,
    at: DateTime<Utc>,
    step: Step,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Sending(Change),
    Done,
    NotDone,
}

/// The writes that the journal knows of.
pub struct Outbox<'a> {
    journal: &'a Journal,
    latest: HashMap<Hash, Note>,
    /// How long a write that got no answer may still be on its way.
    settling: TimeDelta,
}

impl<'a> Outbox<'a> {
    pub fn new(journal: &'a Journal, settling: TimeDelta) -> Result<Self> {
        let notes = journal.index().notes(TOPIC).map(Note::deserialize);
        let latest =
            notes.map(|note| note.map(|note| (note.key, note))).collect::<Result<_, _>>()?;
        Ok(Self { journal, latest, settling })
    }

    /// Whether Asana confirmed this write to an earlier command.
    pub fn is_done(&self, key: Hash) -> bool {
        self.latest.get(&key).is_some_and(|note| note.step == Step::Done)
    }

    /// Sends a write that is not on the board.
    pub fn send(&self, client: &Client, task: &str, write: &Write) -> Result<(), Fault> {
        if let Some(Note { step: Step::Sending(_), at, .. }) = self.latest.get(&write.key)
            && let left = (*at + self.settling - Utc::now()).num_seconds()
            && left > 0
        {
            let error = Error::new("an earlier write got no answer, and may still arrive");
            return Err(Fault::Task(error.hint(format!("run this again in {left} s"))));
        }
        let note = |step| {
            let note = Note { key: write.key, task: task.to_owned(), at: Utc::now(), step };
            self.journal.note(TOPIC, json!(note)).map_err(Fault::Board)
        };
        note(Step::Sending(write.change.clone()))?;
        let sent = match &write.change {
            Change::Comment(text) => {
                client.write(Method::POST, &["tasks", task, "stories"], &json!({ "text": text }))
            }
            Change::Fields(values) => {
                client.write(Method::PUT, &["tasks", task], &json!({ "custom_fields": values }))
            }
        };
        match sent {
            Ok(()) => note(Step::Done),
            Err(Fault::Unknown(error)) => Err(Fault::Unknown(
                error.hint("run this again: it looks at the board first, and writes nothing twice"),
            )),
            Err(refusal) => note(Step::NotDone).and(Err(refusal)),
        }
    }
}
