//! A run as its journal has it so far: how far it has come, what it has cost, and its latest replies.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::catalog::{Catalog, Opened};
use super::routes::Nothing;
use crate::browse::{Item, Output};
use crate::journal::{Event, Events, RunFolder};
use crate::model::{Outcome, Reply};
use crate::report::figures::ending;
use crate::{CellKey, Hash, ItemId, Result, Status, Tokens, Usd, VariantName};

/// How much of the journal one request reads, so that a large run's first answer is prompt too.
const BYTES_AT_ONCE: u64 = 64 << 20;
const LATEST_REPLIES: usize = 40;

pub struct Progress {
    events: Events,
    variants: IndexMap<VariantName, Tally>,
    items: HashMap<ItemId, Trace>,
    /// Who sent each call that has no reply yet.
    in_flight: HashMap<Hash, CellKey>,
    latest: VecDeque<(CellKey, Box<Reply>)>,
}

#[derive(Default, Serialize)]
struct Tally {
    cells: BTreeMap<Status, u64>,
    replies: u64,
    /// Replies that were errors, which are tried again.
    errors: u64,
    tokens: Tokens,
    /// Of the replies whose cost is known.
    cost_usd: Option<Usd>,
    unpriced: u64,
}

/// What an item has been through.
#[derive(Default)]
struct Trace {
    calls: Vec<Hash>,
    /// Each with its variant's position and its repeat.
    cells: Vec<(u16, u32, Status)>,
}

#[derive(Serialize)]
struct Latest<'a> {
    #[serde(flatten)]
    cell: &'a CellKey,
    outcome: Outcome,
    ending: String,
    at: DateTime<Utc>,
}

impl Progress {
    pub fn new(run: &RunFolder) -> Self {
        let variants = run.manifest.variants.iter().map(|it| (it.name.clone(), Tally::default()));
        let (items, in_flight, latest) = Default::default();
        Self { events: Events::new(run), variants: variants.collect(), items, in_flight, latest }
    }

    /// Reads on, and says whether more is there already.
    fn advance(&mut self) -> Result<bool> {
        let (events, is_behind) = self.events.take(BYTES_AT_ONCE)?;
        for event in events {
            match event {
                Event::Sent(key, cell) => {
                    self.items.entry(cell.item_id.clone()).or_default().calls.push(key);
                    self.in_flight.insert(key, cell);
                }
                Event::Reused(key, cell) => {
                    self.items.entry(cell.item_id).or_default().calls.push(key)
                }
                Event::Replied(key, reply) => self.add_reply(key, reply),
                Event::Became(cell, status) => self.set_status(cell, status),
            }
        }
        Ok(is_behind)
    }

    /// A call that waits in a batch stays in flight, and a reply that is recorded twice counts once.
    fn add_reply(&mut self, key: Hash, reply: Box<Reply>) {
        let sender = (reply.outcome != Outcome::Queued).then(|| self.in_flight.remove(&key));
        let Some(cell) = sender.flatten() else { return };
        let tally = self.variants.entry(cell.variant.clone()).or_default();
        tally.replies += 1;
        tally.errors += u64::from(!reply.outcome.is_answer());
        tally.tokens += reply.usage.total().unwrap_or_default();
        match reply.cost {
            Some(cost) => *tally.cost_usd.get_or_insert_default() += cost,
            None => tally.unpriced += u64::from(reply.outcome.is_answer()),
        }
        self.latest.push_front((cell, reply));
        self.latest.truncate(LATEST_REPLIES);
    }

    fn set_status(&mut self, cell: CellKey, status: Option<Status>) {
        let Some((variant, _, tally)) = self.variants.get_full_mut(&cell.variant) else { return };
        let cells = &mut self.items.entry(cell.item_id).or_default().cells;
        let place = (variant as u16, cell.repeat);
        if let Some(known) = cells.iter().position(|it| (it.0, it.1) == place) {
            tally.cells.entry(cells.swap_remove(known).2).and_modify(|count| *count -= 1);
        }
        if let Some(status) = status {
            *tally.cells.entry(status).or_default() += 1;
            cells.push((place.0, place.1, status));
        }
    }

    /// An item with the cells that have ended, and the keys of its calls.
    pub fn item(&mut self, id: &str) -> Result<Option<(Item, Vec<Hash>)>> {
        while self.advance()? {}
        let Some((id, trace)) = self.items.get_key_value(&ItemId::from(id)) else {
            return Ok(None);
        };
        let output = |&(variant, repeat, status): &(u16, u32, Status)| {
            Some(Output::bare(self.variants.get_index(variant.into())?.0.clone(), repeat, status))
        };
        let (input, truth, metrics) = Default::default();
        let cells = trace.cells.iter().sorted().filter_map(output).collect();
        let item = Item { id: id.clone(), input, truth, cells, metrics };
        Ok(Some((item, trace.calls.iter().copied().unique().collect())))
    }
}

pub fn progress(run: &Arc<Opened>, _: &Catalog, _: Nothing) -> Result<Value> {
    let mut progress = run.progress.lock();
    let is_behind = progress.advance()?;
    let latest = progress.latest.iter().map(|(cell, reply)| {
        let tools = reply.said.tool_calls.iter().map(|call| format!("{}(…)", call.name)).join(" ");
        let text = reply.error.clone().unwrap_or_else(|| format!("{} {tools}", reply.said.text));
        Latest { cell, outcome: reply.outcome, ending: ending(&text, 240), at: reply.at }
    });
    Ok(json!({
        "is_running": run.folder.is_running(),
        "is_behind": is_behind,
        "planned_cells": run.folder.manifest.planned_cells,
        "variants": progress.variants,
        "latest": latest.collect_vec(),
    }))
}
