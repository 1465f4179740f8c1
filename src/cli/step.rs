//! One request and its reply, as `svep show` prints them.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use crate::graph::CallRow;
use crate::journal::{CitedMessage, Exchange, Index, Intent, RunFolder};
use crate::model::{self, Reply, Speaker, ToolCall};
use crate::{CellKey, Error, Result};

/// As the journal has them.
#[derive(Serialize)]
pub(super) struct Step {
    step: usize,
    cell: CellKey,
    node: Arc<str>,
    place: model::Step,
    provider: String,
    model: String,
    messages: Vec<Message>,
    reply: Option<Reply>,
}

#[derive(Serialize)]
struct Message {
    role: Speaker,
    text: String,
    tool_calls: Vec<ToolCall>,
}

impl Step {
    /// Reads the steps with these numbers among an item's `calls`.
    pub fn read(
        folder: &RunFolder,
        calls: &[CallRow],
        numbers: impl Iterator<Item = usize>,
    ) -> Result<Vec<Self>> {
        let index = folder.journal_part(calls.iter().map(|call| call.call_key))?;
        let exchange = |number: usize| {
            let CallRow { call_key, at, .. } = calls[number - 1];
            let is_alike = |other: &&CallRow| (other.call_key, other.at) == (call_key, at);
            let earlier_tries = calls[..number - 1].iter().filter(is_alike).count();
            let tries = index.exchanges(call_key)?.into_iter();
            let exchange =
                tries.filter(|it| it.reply.as_ref().map(|it| it.at) == at).nth(earlier_tries);
            Ok((
                number,
                exchange.ok_or_else(|| Error::new(format!("the journal lacks step {number}")))?,
            ))
        };
        let exchanges = numbers.map(exchange).collect::<Result<Vec<_>>>()?;
        let messages = exchanges.iter().flat_map(|(_, exchange)| &exchange.intent.messages);
        let cited = messages.flat_map(|message| &message.blocks).map(|(_, hash)| *hash);
        let blocks = folder.journal_part(cited)?;
        exchanges
            .into_iter()
            .map(|(number, exchange)| Self::new(number, &calls[number - 1], exchange, &blocks))
            .collect()
    }

    fn new(number: usize, row: &CallRow, exchange: Exchange, index: &Index) -> Result<Self> {
        let Exchange { intent: Intent { provider, model, messages, .. }, reply, .. } = exchange;
        let CallRow { item_id, variant, repeat, node, .. } = row.clone();

        let (cell, place) = (CellKey { item_id, variant, repeat }, row.step());
        let message = |CitedMessage { speaker, blocks, tool_calls }| {
            let shown = |(name, hash): &(std::sync::Arc<str>, crate::Hash)| {
                let is_file = name.starts_with("image/") || &**name == "application/pdf";
                if is_file { Ok(format!("[{name} {hash}]")) } else { index.block(*hash) }
            };
            let text: Result<_> = blocks.iter().map(shown).collect();
            text.map(|text| Message { role: speaker, text, tool_calls })
        };
        let messages = messages.into_iter().map(message).try_collect()?;
        Ok(Self { step: number, cell, node, place, provider, model, messages, reply })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn section(
            f: &mut fmt::Formatter<'_>,
            title: impl fmt::Display,
            text: &str,
            calls: &[ToolCall],
        ) -> fmt::Result {
            writeln!(f, "--- {title} ---\n{text}")?;
            calls.iter().try_for_each(|call| writeln!(f, "{}({})", call.name, call.arguments))
        }

        let Self { step, cell, node, provider, model, .. } = self;
        let model::Step { run, attempt, turn, .. } = self.place;
        write!(f, "=== step {step}: {} ({provider}:{model}), {node}, ", cell.variant)?;
        writeln!(f, "run {run}, attempt {attempt}, turn {turn} ===")?;
        for Message { role, text, tool_calls } in &self.messages {
            section(f, role, text, tool_calls)?;
        }
        let Some(Reply { outcome, said, error, .. }) = &self.reply else {
            return writeln!(f, "--- reply: lost ---");
        };
        section(f, format_args!("reply: {outcome}"), &said.text, &said.tool_calls)?;
        error.iter().try_for_each(|error| writeln!(f, "({error})"))
    }
}
