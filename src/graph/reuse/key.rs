//! The hashes by which a call is found again. Journals hold its key, so that one is part of the format.

use serde::Serialize;

use crate::Hash;
use crate::journal::Intent;
use crate::model::{Request, Speaker, Step};

/// The hash of a model's settings, a call's place and its whole request. The phase is only a label.
///
/// The place and the blocks are the intent's, and all else is the request's. So a stored intent has
/// its key again exactly if `request` differs from what was sent in nothing but those two.
/// Blocks stand in for their texts, so the cost does not grow with the prompt.
pub(in crate::graph) fn call_key(model: Hash, intent: &Intent, request: &Request<'_>) -> Hash {
    let Intent { cell, generation, node, step, messages, .. } = intent;
    let Step { phase: _, role, part, round, run, attempt, turn } = step;
    let place = (cell, generation, node, role, part, round, run, attempt, turn);
    let blocks = messages.iter().map(|cited| cited.blocks.iter().map(|(_, hash)| *hash).collect());
    hash(model, place, blocks, request)
}

/// The hash of a request with this [`TextHash`], wherever it is made and however it is cut into blocks.
pub(super) fn request_hash(model: Hash, text: Hash, request: &Request<'_>) -> Hash {
    hash(model, text, std::iter::repeat(Vec::new()), request)
}

fn hash(
    model: Hash,
    place: impl Serialize,
    blocks: impl Iterator<Item = Vec<Hash>>,
    request: &Request<'_>,
) -> Hash {
    let messages = request.messages.iter().zip(blocks).map(|(message, blocks)| {
        (message.speaker, blocks, &message.tool_calls, &message.tool_call_id, &message.native)
    });
    let (messages, schema) = (Vec::from_iter(messages), request.schema.map(|schema| schema.hash()));
    Hash::of_json(&(model, place, messages, schema, request.tools))
}

/// Hashes the texts of a conversation, with no trace of where their blocks meet.
#[derive(Default)]
pub(super) struct TextHash(blake3::Hasher);

impl TextHash {
    pub fn of(request: &Request<'_>) -> Hash {
        let mut hash = Self::default();
        for message in request.messages {
            hash.begin_message(message.speaker);
            message.text.0.iter().for_each(|block| hash.add(block.text()));
        }
        hash.finish()
    }

    pub fn begin_message(&mut self, speaker: Speaker) {
        // No UTF-8 text holds the first of these bytes.
        self.0.update(&[0xff, speaker as u8]);
    }

    pub fn add(&mut self, text: &str) {
        self.0.update(text.as_bytes());
    }

    pub fn finish(&self) -> Hash {
        self.0.finalize().into()
    }
}
