//! The columns that the executor gives: the rows of `cells` and `calls`, and those of keys and rounds.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use chrono::{DateTime, Utc};

use crate::journal::{Intent, Tried};
use crate::model::{Outcome, Reply, Step};
use crate::table::{Row, row};
use crate::{Hash, ItemId, Status, Tokens, Usd, VariantName};

row! {
    /// The columns that stand first in every table of a cell node.
    #[derive(Eq, PartialOrd, Ord, Hash)]
    pub struct KeyRow {
        /// The item.
        pub item_id: ItemId,
        /// The variant, or `shared` for a node that runs once for all of them.
        pub variant: VariantName,
        /// The repeat, from 1.
        pub repeat: u32,
    }
}

row! {
    /// The cell that a row is from, for a node that sees those of several.
    pub(super) struct CellName {
        /// The variant.
        pub variant: VariantName,
        /// The repeat, from 1.
        pub repeat: Option<u32>,
    }
}

row! {
    /// What a loop adds to its rows.
    pub(super) struct Round {
        /// The round, from 1. It is 0 for a row that has had none.
        pub round: u32,
    }
}

pub(super) fn key_schema() -> SchemaRef {
    KeyRow::schema()
}

/// The cell's key, then `columns`.
pub(super) fn keyed_schema(columns: &SchemaRef) -> SchemaRef {
    Schema::new([&key_schema().fields()[..], columns.fields()].concat()).into()
}

row! {
    /// A row of `cells`.
    pub struct CellRow {
        /// The item.
        pub item_id: ItemId,
        /// The variant.
        pub variant: VariantName,
        /// The repeat, from 1.
        pub repeat: u32,
        /// `done`, `stopped`, `failed`, `pending` or `waiting`.
        pub status: Status,
        /// Why it is not `done`.
        pub reason: Option<String>,
        /// Whether it failed the first time, whatever `--retry-failed` has made of it since.
        pub first_try_failed: bool,
    }
}

row! {
    /// A row of `calls`.
    pub struct CallRow {
        /// The item.
        pub item_id: ItemId,
        /// The variant, or `shared`.
        pub variant: VariantName,
        /// The repeat, from 1.
        pub repeat: u32,
        /// The node that sent it.
        pub node: Arc<str>,
        /// The label that its tokens are added up under.
        pub phase: Arc<str>,
        /// The agent that spoke.
        pub role: Arc<str>,
        /// The part or approach, where a cell has several.
        pub part: Option<Arc<str>>,
        /// The round of a debate or of reruns, from 1.
        pub round: u32,
        /// 2 in a double run, else 1.
        pub run: u32,
        /// 1, and one more for each retry on a broken contract.
        pub attempt: u32,
        /// 1, and one more after each batch of tool results.
        pub turn: u32,
        /// How many times `--retry-failed` had started the cell over.
        pub generation: u32,
        /// `ok`, `cut_off`, `refused`, `empty`, `rejected`, `error`, `wrong_model`, `queued` or `lost`.
        pub outcome: Outcome,
        /// The provider; `builtin` and `scripted` call no language model.
        pub provider: String,
        /// The model that was asked for.
        pub model_requested: String,
        /// The model that the provider says answered.
        pub model_reported: Option<String>,
        /// Billed prompt tokens that no cache was involved in.
        pub input_tokens: Option<Tokens>,
        /// Billed prompt tokens read from the provider's cache.
        pub cache_read_tokens: Option<Tokens>,
        /// Billed prompt tokens written to the provider's cache.
        pub cache_write_tokens: Option<Tokens>,
        /// Billed output tokens, reasoning included.
        pub output_tokens: Option<Tokens>,
        /// The part of the output that was reasoning.
        pub reasoning_tokens: Option<Tokens>,
        /// svep's exact `o200k_base` count of the prompt, with no framing.
        pub counted_tokens: Tokens,
        /// Null when the price or the usage is unknown.
        pub cost_usd: Option<Usd>,
        /// What it would have cost with no prompt cache.
        pub cost_without_cache_usd: Option<Usd>,
        /// From sending to the whole reply.
        pub latency_ms: Option<f64>,
        /// The reply's text as it came.
        pub reply: Option<String>,
        /// With `logprobs=true`, the probability that the model gave to that text.
        pub confidence: Option<f64>,
        /// How many tools the reply called.
        pub tool_calls: usize,
        /// Why the outcome is not `ok`.
        pub error: Option<String>,
        /// Whether a result rests on it. Unused calls still count in the total spent.
        pub used: bool,
        /// Whether `--reuse` took it from an earlier run. Its cost then counts in the comparison, and not in the total spent.
        pub reused: Option<bool>,
        /// When it ended.
        pub at: Option<DateTime<Utc>>,
        /// The key that it was sent under; the tries of one call share it.
        pub call_key: Hash,
    }
}

impl CallRow {
    /// Its place within its node, which is not the intent's if the call has moved.
    pub(crate) fn step(&self) -> Step {
        let Self { round, run, attempt, turn, .. } = *self;
        let (phase, role, part) = (self.phase.clone(), self.role.clone(), self.part.clone());
        Step { phase, role, part, round, run, attempt, turn }
    }

    /// The rows of a call that a cell has made.
    pub(super) fn of_tries<'a>(
        tries: &'a [Tried],
        counted: Tokens,
        intent: &'a Intent,
    ) -> impl Iterator<Item = Self> + 'a {
        let used = Tried::settled(tries);
        tries.iter().enumerate().map(move |(position, tried)| Self {
            reused: Some(tried.is_reused),
            ..Self::new(tried.key, counted, intent, tried.reply.as_ref(), used == Some(position))
        })
    }

    /// The row of one try; `reply` is `None` for one that was lost.
    pub(crate) fn new(
        key: Hash,
        counted: Tokens,
        intent: &Intent,
        reply: Option<&Reply>,
        used: bool,
    ) -> Self {
        let Intent { cell, node, step, generation, provider, model, .. } = intent;
        let usage = reply.map(|reply| reply.usage).unwrap_or_default();
        Self {
            item_id: cell.item_id.clone(),
            variant: cell.variant.clone(),
            repeat: cell.repeat,
            node: node.clone(),
            phase: step.phase.clone(),
            role: step.role.clone(),
            part: step.part.clone(),
            round: step.round,
            run: step.run,
            attempt: step.attempt,
            turn: step.turn,
            generation: *generation,
            outcome: reply.map_or(Outcome::Lost, |reply| reply.outcome),
            provider: provider.clone(),
            model_requested: model.clone(),
            model_reported: reply.and_then(|reply| reply.model_reported.clone()),
            input_tokens: usage.input,
            cache_read_tokens: usage.cache_read,
            cache_write_tokens: usage.cache_write,
            output_tokens: usage.output,
            reasoning_tokens: usage.reasoning,
            counted_tokens: counted,
            cost_usd: reply.and_then(|reply| reply.cost),
            cost_without_cache_usd: reply.and_then(|reply| reply.cost_without_cache),
            latency_ms: reply.and_then(|reply| reply.latency_ms),
            reply: reply.map(|reply| reply.said.text.clone()).filter(|text| !text.is_empty()),
            confidence: reply.and_then(|reply| reply.said.confidence(0..reply.said.text.len())),
            tool_calls: reply.map_or(0, |reply| reply.said.tool_calls.len()),
            error: reply.and_then(|reply| reply.error.clone()),
            used,
            reused: Some(intent.reused.is_some()),
            at: reply.map(|reply| reply.at),
            call_key: key,
        }
    }
}
