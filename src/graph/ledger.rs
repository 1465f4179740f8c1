//! The tables that every run has: its cells, its calls, and where the tokens went.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use chrono::{DateTime, Utc};
use foldhash::HashSet;
use indexmap::IndexMap;
use strum::VariantArray;

use super::people::QuestionRow;
use super::template::INSTRUCTIONS;
use crate::journal::Intent;
use crate::model::{Message, Outcome, Reply};
use crate::table::{Row, row, words};
use crate::tokens::count;
use crate::{Hash, ItemId, Status, Tokens, Usd, VariantName};

words! {
    /// A table that the executor writes itself.
    pub enum EngineTable {
        /// Rows of [`CellRow`].
        Cells,
        /// Rows of [`CallRow`].
        Calls,
        /// Rows of [`TokensRow`].
        Tokens,
        /// Rows of [`BlockRow`].
        Blocks,
        /// Rows of [`QuestionRow`].
        Questions,
    }
}

impl EngineTable {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
        Self::VARIANTS.iter().map(Self::as_ref)
    }

    pub(super) fn schema(self) -> SchemaRef {
        match self {
            Self::Cells => CellRow::schema(),
            Self::Calls => CallRow::schema(),
            Self::Tokens => TokensRow::schema(),
            Self::Blocks => BlockRow::schema(),
            Self::Questions => QuestionRow::schema(),
        }
    }
}

row! {
    /// The columns that stand first in every table of a cell node.
    pub(super) struct KeyRow {
        /// The item.
        pub item_id: ItemId,
        /// The variant, or `shared` for a node that runs once for all of them.
        pub variant: VariantName,
        /// The repeat, from 1.
        pub repeat: u32,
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
        /// How many tools the reply called.
        pub tool_calls: usize,
        /// Why the outcome is not `ok`.
        pub error: Option<String>,
        /// Whether a result rests on it. Unused calls still count in the total spent.
        pub used: bool,
        /// When it ended.
        pub at: Option<DateTime<Utc>>,
        /// The key that the journal files it under; the tries of one call share it.
        pub call_key: Hash,
    }
}

impl CallRow {
    /// The row of one try; `reply` is `None` for one that was lost.
    pub(super) fn new(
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
            tool_calls: reply.map_or(0, |reply| reply.said.tool_calls.len()),
            error: reply.and_then(|reply| reply.error.clone()),
            used,
            at: reply.map(|reply| reply.at),
            call_key: key,
        }
    }
}

row! {
    /// A row of `tokens`. It adds up the used calls.
    pub struct TokensRow {
        /// The variant, or `shared`.
        pub variant: VariantName,
        /// The phase.
        pub phase: Arc<str>,
        /// How many calls a result rests on.
        pub calls: u64,
        /// Uncached prompt tokens; null if any reply left them out.
        pub input_tokens: Option<Tokens>,
        /// Prompt tokens read from a cache; null if no reply reported any figure.
        pub cache_read_tokens: Option<Tokens>,
        /// Prompt tokens written to a cache; null if no reply reported any figure.
        pub cache_write_tokens: Option<Tokens>,
        /// Output tokens, reasoning included; null if any reply left them out.
        pub output_tokens: Option<Tokens>,
        /// The part of the output that was reasoning; null if no reply reported any figure.
        pub reasoning_tokens: Option<Tokens>,
        /// svep's own count of the prompts.
        pub counted_tokens: Tokens,
        /// All billed tokens: prompt, cached or not, and output.
        pub total_tokens: Option<Tokens>,
        /// This phase's part of the variant's `total_tokens`.
        pub share: Option<f64>,
        /// Null if any call is unpriced.
        pub cost_usd: Option<Usd>,
        /// What the same calls would have cost with no prompt cache.
        pub cost_without_cache_usd: Option<Usd>,
        /// How many calls have no known cost.
        pub unpriced_calls: u64,
    }
}

impl TokensRow {
    fn new(variant: VariantName, phase: Arc<str>) -> Self {
        let (none, free) = (Some(Tokens(0)), Some(Usd(0.0)));
        Self {
            variant,
            phase,
            calls: 0,
            input_tokens: none,
            cache_read_tokens: None,
            cache_write_tokens: None,
            output_tokens: none,
            reasoning_tokens: None,
            counted_tokens: Tokens(0),
            total_tokens: none,
            share: None,
            cost_usd: free,
            cost_without_cache_usd: free,
            unpriced_calls: 0,
        }
    }

    fn add(&mut self, call: &CallRow) {
        fn all<T: std::ops::Add<Output = T>>(sum: &mut Option<T>, part: Option<T>) {
            *sum = sum.take().zip(part).map(|(sum, part)| sum + part);
        }
        fn any(sum: &mut Option<Tokens>, part: Option<Tokens>) {
            *sum = part.map(|part| sum.unwrap_or_default() + part).or(*sum);
        }

        self.calls += 1;
        self.counted_tokens += call.counted_tokens;
        if call.outcome == Outcome::Rejected && call.input_tokens.is_none() {
            return; // The provider turned it down unread, and billed nothing.
        }
        all(&mut self.input_tokens, call.input_tokens);
        all(&mut self.output_tokens, call.output_tokens);
        any(&mut self.cache_read_tokens, call.cache_read_tokens);
        any(&mut self.cache_write_tokens, call.cache_write_tokens);
        any(&mut self.reasoning_tokens, call.reasoning_tokens);
        all(&mut self.cost_usd, call.cost_usd);
        all(&mut self.cost_without_cache_usd, call.cost_without_cache_usd);
        self.unpriced_calls += u64::from(call.cost_usd.is_none());
        let cached = self.cache_read_tokens.unwrap_or_default()
            + self.cache_write_tokens.unwrap_or_default();
        self.total_tokens = self
            .input_tokens
            .zip(self.output_tokens)
            .map(|(input, output)| input + cached + output);
    }
}

row! {
    /// A row of `blocks`. It adds up the prompts of the used calls.
    pub struct BlockRow {
        /// The variant, or `shared`.
        pub variant: VariantName,
        /// The phase.
        pub phase: Arc<str>,
        /// The block's name, such as `instructions` or `bundle`.
        pub block: Arc<str>,
        /// Tokens sent under this name, every time counted. A phase's rows add up to its `counted_tokens`.
        pub tokens: Tokens,
        /// How many calls held a block of this name.
        pub times_sent: u64,
        /// The part of `tokens` that repeated a text already sent in this variant and phase.
        pub resent_tokens: Tokens,
        /// The size of the largest single block of this name.
        pub largest_tokens: Tokens,
        /// This row's part of all the prompt tokens of the variant.
        pub share: Option<f64>,
    }
}

/// The blocks of one prompt, without their texts.
#[derive(Debug)]
pub(super) struct Prompt {
    pub phase: Arc<str>,
    blocks: Vec<(Arc<str>, Hash, Tokens)>,
    counted: Tokens,
}

impl Prompt {
    pub fn new(phase: &Arc<str>, messages: &[Message], counted: Tokens) -> Self {
        let blocks = messages.iter().flat_map(|message| &message.text.0);
        let mut blocks: Vec<_> =
            blocks.map(|block| (block.name().clone(), block.hash(), block.tokens())).collect();
        for call in messages.iter().flat_map(|message| &message.tool_calls) {
            blocks.push((
                "tool_call".into(),
                Hash::of_json(call),
                count(&call.name) + count(&call.arguments),
            ));
        }
        Self { phase: phase.clone(), blocks, counted }
    }
}

#[derive(Default)]
struct BlockTally {
    /// Tokens can merge where blocks meet. That small difference is booked on the instructions.
    seams: i64,
    sent: Tokens,
    times_sent: u64,
    resent: Tokens,
    largest: Tokens,
    seen: HashSet<u64>,
}

/// Adds calls up into `tokens` and `blocks`.
pub(super) struct Ledger(
    IndexMap<(VariantName, Arc<str>), (TokensRow, IndexMap<Arc<str>, BlockTally>)>,
);

impl Ledger {
    /// Starts with a row for each of these, so that a phase with no calls shows.
    pub fn new(rows: impl Iterator<Item = (VariantName, Arc<str>)>) -> Self {
        Self(
            rows.map(|key| (key.clone(), (TokensRow::new(key.0, key.1), IndexMap::new())))
                .collect(),
        )
    }

    fn entry(
        &mut self,
        variant: &VariantName,
        phase: &Arc<str>,
    ) -> &mut (TokensRow, IndexMap<Arc<str>, BlockTally>) {
        let entry = self.0.entry((variant.clone(), phase.clone()));
        entry.or_insert_with(|| (TokensRow::new(variant.clone(), phase.clone()), IndexMap::new()))
    }

    pub fn add_call(&mut self, call: &CallRow) {
        if call.used {
            self.entry(&call.variant, &call.phase).0.add(call);
        }
    }

    pub fn add_prompt(
        &mut self,
        variant: &VariantName,
        Prompt { phase, blocks, counted }: &Prompt,
    ) {
        let tallies = &mut self.entry(variant, phase).1;
        for (position, (name, hash, tokens)) in blocks.iter().enumerate() {
            let tally = tallies.entry(name.clone()).or_default();
            tally.sent += *tokens;
            tally.largest = tally.largest.max(*tokens);
            tally.times_sent +=
                u64::from(!blocks[..position].iter().rev().any(|(earlier, ..)| earlier == name));
            if !tally.seen.insert(hash.to_u64()) {
                tally.resent += *tokens;
            }
        }
        if let Some((name, ..)) =
            blocks.iter().find(|(name, ..)| &**name == INSTRUCTIONS).or(blocks.first())
        {
            tallies[name].seams +=
                counted.0 as i64 - blocks.iter().map(|(.., tokens)| tokens.0 as i64).sum::<i64>();
        }
    }

    pub fn finish(self) -> (Vec<TokensRow>, Vec<BlockRow>) {
        let share =
            |part: Tokens, whole: Tokens| (whole.0 > 0).then(|| part.0 as f64 / whole.0 as f64);
        let (mut phases, mut blocks) = (Vec::new(), Vec::new());
        for (row, tallies) in self.0.values() {
            let siblings = || {
                self.0.values().map(|(other, _)| other).filter(|other| other.variant == row.variant)
            };
            let total: Option<Tokens> = siblings().map(|other| other.total_tokens).sum();
            let counted = siblings().map(|other| other.counted_tokens).sum();
            let part = row.total_tokens.zip(total).and_then(|(part, total)| share(part, total));
            phases.push(TokensRow { share: part, ..row.clone() });
            blocks.extend(tallies.iter().map(|(name, tally)| {
                let tokens = Tokens(tally.sent.0.saturating_add_signed(tally.seams));
                BlockRow {
                    variant: row.variant.clone(),
                    phase: row.phase.clone(),
                    block: name.clone(),
                    tokens,
                    times_sent: tally.times_sent,
                    resent_tokens: tally.resent.min(tokens),
                    largest_tokens: tally.largest,
                    share: share(tokens, counted),
                }
            }));
        }
        (phases, blocks)
    }
}
