//! What the journal holds, and how a record becomes a line.

use std::borrow::Cow;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Message, Reply, Reservation, Speaker, Step, ToolCall};
use crate::{CellKey, Error, Hash, Result, Status, Tokens};

/// One line of the journal. Its two bulky parts are type parameters, so that an index can skip them.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    clippy::large_enum_variant,
    reason = "replies are the commonest records, and none is kept long"
)]
pub(super) enum Record<'a, Text = String, Detail = Intent> {
    /// A piece of a prompt. It stands before any intent that cites it.
    Block { hash: Hash, text: Text },
    /// A request is about to be sent. Format 1 did not record what it `reserved`.
    Intent { key: Hash, counted: Tokens, reserved: Option<Reservation>, call: Detail },
    /// What came of the latest intent with this key. A second reply to one intent amends the first.
    Reply { key: Hash, reply: Cow<'a, Reply> },
    /// The call that was filed under `from` serves in another place, and is filed under `to` from now on.
    Moved { from: Hash, to: Hash, position: Position },
    /// The user agreed that a new call replaces the one that is filed under this key.
    Released { key: Hash },
    /// A cell came to this status.
    Ended { cell: CellKey, status: Status },
    /// A failed cell starts over, in a new generation.
    Retry { cell: CellKey },
    /// A person answered a question.
    Answer { cell: CellKey, question: Hash, answer: Answer },
    /// A value from outside the inputs, as the run first found it.
    Pin { name: String, value: Value },
    /// Something that was done in the outside world, such as submitting a batch.
    Note { topic: String, value: Value },
}

/// A record that is being written, and borrows its bulk.
pub(super) type Outgoing<'a> = Record<'a, &'a str, &'a Intent>;

/// A request as the journal remembers it: its place, its model and the blocks of its prompt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Intent {
    /// The cell that sent it.
    pub cell: CellKey,
    /// The node that sent it.
    pub node: Arc<str>,
    /// Its place within that node.
    pub step: Step,
    /// How many times the cell had been started over.
    pub generation: u32,
    /// The provider's name.
    pub provider: String,
    /// The model that was asked for.
    pub model: String,
    /// Its `max_output_tokens`, if that was set. Format 1 left it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_limit: Option<Tokens>,
    /// If it was not sent but copied from another run, the request that it is a copy of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reused: Option<Origin>,
    /// The conversation.
    pub messages: Vec<CitedMessage>,
    /// When the call was first queued.
    #[serde(with = "chrono::serde::ts_milliseconds")]
    pub at: DateTime<Utc>,
}

impl Intent {
    /// Where the call was made.
    pub fn position(&self) -> Position {
        let Self { cell, node, step, generation, .. } = self;
        Position {
            cell: cell.clone(),
            node: node.clone(),
            step: step.clone(),
            generation: *generation,
        }
    }
}

/// Names a request that some run has sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The key that it was sent under.
    pub key: Hash,
    /// When it was first queued.
    #[serde(with = "chrono::serde::ts_milliseconds")]
    pub at: DateTime<Utc>,
}

/// Where in a run a call stands.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Position {
    /// Its cell.
    pub cell: CellKey,
    /// Its node.
    pub node: Arc<str>,
    /// Its place within that node.
    pub step: Step,
    /// How many times the cell had been started over.
    pub generation: u32,
}

/// A message whose text is given as the names and hashes of its blocks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CitedMessage {
    /// Who it is from.
    pub speaker: Speaker,
    /// Its blocks, in order.
    pub blocks: Vec<(Arc<str>, Hash)>,
    /// The tools that it calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
}

impl From<&Message> for CitedMessage {
    fn from(message: &Message) -> Self {
        let blocks =
            message.text.0.iter().map(|block| (block.name().clone(), block.hash())).collect();
        Self { speaker: message.speaker, blocks, tool_calls: message.tool_calls.clone() }
    }
}

/// A person's answer to a question.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The word that they chose, such as `approve`.
    pub decision: String,
    /// What they wrote after it, verbatim. Empty if nothing.
    pub text: String,
    /// Their name.
    pub by: String,
    /// How the answer came in: `review`, `answer` or a board's name.
    pub source: String,
    /// When it was given.
    pub at: DateTime<Utc>,
}

const OPENING: &[u8] = br#"{"crc":"00000000","record":"#;
const CHECKSUM: std::ops::Range<usize> = 8..16;

fn checksum(json: &[u8]) -> [u8; 8] {
    let crc = crc32fast::hash(json);
    std::array::from_fn(|i| b"0123456789abcdef"[(crc >> (28 - 4 * i)) as usize & 0xf])
}

/// The record of a line as JSON, if it is undamaged. The line break may be missing.
pub(super) fn checked(line: &[u8]) -> Result<&[u8]> {
    unchecked(line)
        .filter(|json| line[CHECKSUM] == checksum(json))
        .ok_or_else(|| Error::new("the line does not match its checksum"))
}

/// The record of a line as JSON, whether or not it is damaged.
pub(super) fn unchecked(line: &[u8]) -> Option<&[u8]> {
    line.trim_ascii_end().strip_suffix(b"}")?.get(OPENING.len()..)
}

/// The hash of a block, or the key of an intent or a reply, with nothing else of its JSON read.
pub(super) fn filed_under(json: &[u8]) -> Option<Hash> {
    let openings = [r#"{"block":{"hash":""#, r#"{"intent":{"key":""#, r#"{"reply":{"key":""#];
    let rest = openings.iter().find_map(|opening| json.strip_prefix(opening.as_bytes()))?;
    str::from_utf8(rest.get(..Hash::DIGITS)?).ok()?.parse().ok()
}

impl Outgoing<'_> {
    /// Appends the record as a line. The checksum catches damage that leaves the JSON valid.
    pub fn encode(&self, lines: &mut Vec<u8>) {
        let start = lines.len();
        lines.extend_from_slice(OPENING);
        serde_json::to_writer(&mut *lines, self).expect("records have only text keys");
        let checksum = checksum(&lines[start + OPENING.len()..]);
        lines[start..][CHECKSUM].copy_from_slice(&checksum);
        lines.extend_from_slice(b"}\n");
    }
}

impl Record<'static> {
    /// Reads a line.
    pub fn decode(line: &[u8]) -> Result<Self> {
        Ok(serde_json::from_slice(checked(line)?)?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_line_reads_back_and_any_change_to_its_record_is_caught(text in ".*", at: prop::sample::Index, bit in 0..8u8) {
            let mut line = Vec::new();
            Outgoing::Block { hash: Hash::of(&text), text: &text }.encode(&mut line);
            prop_assert!(serde_json::from_slice::<Value>(&line).is_ok());
            let decoded: Record = Record::decode(&line).unwrap();
            let same = matches!(decoded, Record::Block { text: read, .. } if read == text);
            prop_assert!(same);

            let at = OPENING.len() + at.index(line.len() - OPENING.len() - 1);
            prop_assert!(<Record>::decode(&line[..at]).is_err());
            line[at] ^= 1 << bit;
            prop_assert!(<Record>::decode(&line).is_err());
        }
    }
}
