//! Where the tokens went: the tables `tokens` and `blocks`, added up from the used calls.

use std::sync::Arc;

use foldhash::{HashSet, fast::RandomState};
use indexmap::IndexMap;

use super::INSTRUCTIONS;
use super::engine_tables::CallRow;
use crate::model::{Message, Outcome};
use crate::table::row;
use crate::{Hash, Tokens, Usd, VariantName};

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
    /// Whom it is booked on, if not the variant of the cell that sent it.
    pub owner: Option<VariantName>,
    blocks: Vec<(Arc<str>, Hash, Tokens)>,
    counted: Tokens,
}

impl Prompt {
    pub fn new(phase: &Arc<str>, messages: &[Message], counted: Tokens) -> Self {
        let blocks = messages.iter().flat_map(|message| &message.text.0);
        let mut blocks: Vec<_> =
            blocks.map(|block| (block.name().clone(), block.hash(), block.tokens())).collect();
        for call in messages.iter().flat_map(|message| &message.tool_calls) {
            blocks.push(("tool_call".into(), Hash::of_json(call), call.tokens()));
        }
        Self { phase: phase.clone(), owner: None, blocks, counted }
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
pub(super) struct TokenTables(IndexMap<(VariantName, Arc<str>), Account, RandomState>);

/// One variant's phase.
struct Account {
    row: TokensRow,
    blocks: IndexMap<Arc<str>, BlockTally, RandomState>,
}

impl TokenTables {
    /// Starts with a row for each of these, so that a phase with no calls shows.
    pub fn new(rows: impl Iterator<Item = (VariantName, Arc<str>)>) -> Self {
        let mut totals = Self(IndexMap::default());
        for (variant, phase) in rows {
            totals.account(&variant, &phase);
        }
        totals
    }

    fn account(&mut self, variant: &VariantName, phase: &Arc<str>) -> &mut Account {
        let row = || TokensRow::new(variant.clone(), phase.clone());
        let entry = self.0.entry((variant.clone(), phase.clone()));
        entry.or_insert_with(|| Account { row: row(), blocks: IndexMap::default() })
    }

    pub fn add_call(&mut self, call: &CallRow) {
        if call.used {
            self.account(&call.variant, &call.phase).row.add(call);
        }
    }

    pub fn add_prompt(
        &mut self,
        variant: &VariantName,
        Prompt { phase, owner, blocks, counted }: &Prompt,
    ) {
        let tallies = &mut self.account(owner.as_ref().unwrap_or(variant), phase).blocks;
        for (position, (name, hash, tokens)) in blocks.iter().enumerate() {
            let tally = match tallies.get_index_of(name) {
                Some(known) => &mut tallies[known],
                None => tallies.entry(name.clone()).or_default(),
            };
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
        for Account { row, blocks: tallies } in self.0.values() {
            let siblings = || {
                self.0.values().map(|other| &other.row).filter(|other| other.variant == row.variant)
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
