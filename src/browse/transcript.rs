//! The calls behind some items: each prompt as it was sent, and each reply as it came.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::graph::{CallRow, ITEM_ID};
use crate::journal::{CitedMessage, Directory, Exchange, RunFolder};
use crate::model::{Outcome, Said, Step, ToolCall};
use crate::{Hash, ItemId, Result, Tokens, Usd, VariantName};

/// The calls of some items. A block that many prompts hold stands here once.
#[derive(Debug, Default, Serialize)]
pub struct Transcripts {
    /// By item, in the order in which each cell made them.
    pub calls: IndexMap<ItemId, Vec<Call>>,
    /// The text of each block that they cite.
    pub blocks: IndexMap<Hash, String>,
    /// How many more calls they made, which are not in the journal as far as it has been read.
    #[serde(skip)]
    pub missing: usize,
}

/// One request, and what came of it.
#[derive(Debug, Serialize)]
pub struct Call {
    variant: VariantName,
    repeat: u32,
    node: Arc<str>,
    #[serde(flatten)]
    step: Step,
    model: String,
    messages: Vec<CitedMessage>,
    outcome: Outcome,
    error: Option<String>,
    reply: String,
    tool_calls: Vec<ToolCall>,
    /// Whether a result rests on it.
    used: bool,
    /// As billed, or else as svep counts them.
    prompt_tokens: Tokens,
    output_tokens: Option<Tokens>,
    cost_usd: Option<Usd>,
    latency_ms: Option<f64>,
}

impl Call {
    /// The row has the call's present place, and the exchange its texts.
    fn new(row: CallRow, Exchange { intent, reply, .. }: Exchange) -> (ItemId, Self) {
        let billed = reply.as_ref().and_then(|reply| reply.usage.prompt());
        let Said { text, tool_calls, .. } = reply.map(|reply| reply.said).unwrap_or_default();
        let call = Self {
            step: row.step(),
            variant: row.variant,
            repeat: row.repeat,
            node: row.node,
            model: row.model_reported.unwrap_or(row.model_requested),
            messages: intent.messages,
            outcome: row.outcome,
            error: row.error,
            reply: text,
            tool_calls,
            used: row.used,
            prompt_tokens: billed.unwrap_or(row.counted_tokens),
            output_tokens: row.output_tokens,
            cost_usd: row.cost_usd,
            latency_ms: row.latency_ms,
        };
        (row.item_id, call)
    }
}

impl Transcripts {
    /// The calls that the table `calls` has for these items.
    pub fn published(run: &RunFolder, journal: &Directory, ids: &[&str]) -> Result<Self> {
        let (table, ids) = (run.table("calls")?, ids.iter().copied().collect::<HashSet<_>>());
        let found = table.find([ITEM_ID], |[id]| id.is_some_and(|id| ids.contains(id)))?;
        let rows: Vec<CallRow> = table.pick_rows(&found)?;
        let keys = rows.iter().map(|row| row.call_key).unique().collect_vec();
        let mut tries: HashMap<_, _> = keys.iter().copied().zip(tries(journal, &keys)?).collect();
        // The tries of one call share its key, and are told apart by when they ended.
        let call = |row: CallRow| {
            let left = tries.get_mut(&row.call_key)?;
            let own = left.iter().position(|it| it.reply.as_ref().map(|it| it.at) == row.at)?;
            Some(Call::new(row, left.remove(own)))
        };
        let made = rows.len();
        let found = rows.into_iter().filter_map(call).collect_vec();
        Ok(Self { missing: made - found.len(), ..Self::of(found.into_iter(), journal)? })
    }

    /// The calls with these keys, of a run whose tables do not have them yet.
    pub fn unpublished(journal: &Directory, keys: &[Hash]) -> Result<Self> {
        let call = |it: Exchange| {
            Call::new(CallRow::new(it.key, it.counted, &it.intent, it.reply.as_ref(), true), it)
        };
        Self::of(tries(journal, keys)?.into_iter().flatten().map(call), journal)
    }

    fn of(found: impl Iterator<Item = (ItemId, Call)>, journal: &Directory) -> Result<Self> {
        let mut calls = IndexMap::<_, Vec<Call>>::new();
        found.for_each(|(item, call)| calls.entry(item).or_default().push(call));
        let messages = calls.values().flatten().flat_map(|call| &call.messages);
        let cited =
            messages.flat_map(|it| &it.blocks).map(|(_, hash)| *hash).unique().collect_vec();
        let index = journal.part(cited.iter().copied())?;
        let texts: Vec<_> = cited.par_iter().map(|it| index.block(*it)).collect::<Result<_>>()?;
        Ok(Self { calls, blocks: cited.into_iter().zip(texts).collect(), missing: 0 })
    }
}

/// Every try of each of these calls, oldest first.
fn tries(journal: &Directory, keys: &[Hash]) -> Result<Vec<Vec<Exchange>>> {
    let index = journal.part(keys.iter().copied())?;
    keys.par_iter().map(|key| index.exchanges(*key)).collect()
}
