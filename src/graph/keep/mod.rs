//! Results that stand, whatever changes around them.
//!
//! A stored reply serves only the very request that it answered, so a changed file or prompt has the
//! work done anew. Where people have acted on a result, that must not happen. A pipeline names such
//! operators under `keep`. The first whole result of each of their nodes, at each place in a cell, is
//! appended to the journal as `rows`, and from then on the journal gives it in the operator's place.
//! Only another round of a loop, which is another place, has the work done again.
//!
//! A run that was begun before its pipeline kept anything has only replies. Those are its `heritage`.

mod heritage;
mod rows;

use std::sync::atomic::Ordering::Relaxed;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use heritage::Heritage;

use super::Cell;
use super::engine_tables::CallRow;
use super::path::Piece;
use super::token_tables::Prompt;
use crate::journal::{CitedMessage, Exchange, Intent};
use crate::model::Message;
use crate::tokens::Text;
use crate::{CellKey, Halt, Hash, Result, Status};

/// What a node made of one row.
#[derive(Serialize, Deserialize)]
struct Kept {
    /// The rows that it pushed, each after its output's name.
    outputs: Vec<(String, rows::Stored)>,
    /// The keys of the calls that they rest on.
    calls: Vec<Hash>,
    /// Why the row failed, if it did.
    failure: Option<String>,
}

impl Cell<'_> {
    /// Runs the node's operator, unless it has a result that stands.
    pub(super) async fn run_or_recall(&self) -> Result<(), Halt> {
        if let Some(kept) = self.kept().map_err(Halt::pending)? {
            self.restore(&kept).map_err(Halt::pending)?;
            return kept.failure.map_or(Ok(()), |reason| Err(Halt::failed(reason)));
        }
        let end = self.instance.built.operator.run(self).await;
        if self.is_final(end.as_ref().err()) && self.is_live() {
            self.store(end.as_ref().err()).map_err(Halt::pending)?;
        }
        end
    }

    /// A failure that was paid for stands too, or every change to what its agent read would pay for it again.
    fn is_final(&self, halt: Option<&Halt>) -> bool {
        let trace = self.trace.lock();
        let is_paid_failure =
            |halt: &Halt| halt.status() == Status::Failed && !trace.keys.is_empty();
        self.upstream.is_none() && trace.questions.is_empty() && halt.is_none_or(is_paid_failure)
    }

    /// A failure is filed under its generation, so that `--retry-failed` leaves only failures behind.
    fn kept_name(&self, cell: &CellKey, has_failed: bool) -> String {
        let generation = has_failed.then_some(self.caller.generation);
        let place = (cell, &self.node.name, self.label(), self.round(), generation);
        format!("kept {}", Hash::of_json(&place))
    }

    fn kept(&self) -> Result<Option<Kept>> {
        let cells = self.pass.sweep.reuse.every_key(self.key());
        let mut names = cells.flat_map(|cell| [false, true].map(|it| self.kept_name(&cell, it)));
        let found = names.find_map(|name| self.run().journal.index().pin(&name));
        Ok(found.map(Kept::deserialize).transpose()?)
    }

    fn store(&self, halt: Option<&Halt>) -> Result<()> {
        let mut texts = Vec::new();
        let output = |(position, piece): &(usize, Piece)| -> Result<_> {
            let output = &self.node.outputs[*position];
            let rows = rows::store(&piece.rows.to_batch(&output.columns)?, &mut texts)?;
            Ok((output.name.to_owned(), rows))
        };
        let kept = Kept {
            outputs: self.outputs.lock().iter().map(output).try_collect()?,
            calls: self.trace.lock().keys.clone(),
            failure: halt.map(|halt| halt.reason().to_owned()),
        };
        let name = self.kept_name(self.key(), halt.is_some());
        self.run().journal.pin_citing(&name, serde_json::to_value(kept)?, &texts)
    }

    fn restore(&self, kept: &Kept) -> Result<()> {
        for (name, stored) in &kept.outputs {
            if let Some(output) = self.node.outputs.iter().find(|output| output.name == name) {
                let batch = rows::restore(stored, &output.columns, self.run().journal.index())?;
                self.push_batch(name, batch);
            }
        }
        kept.calls.iter().try_for_each(|&key| self.cite(key))
    }

    /// Lists a stored call as one that this row rests on.
    fn cite(&self, key: Hash) -> Result<()> {
        let (sweep, index) = (&self.pass.sweep, self.run().journal.index());
        let Exchange { counted, intent, .. } = index.stored(key)?.exchange;
        let intent = Intent { cell: self.key().clone(), node: self.node.name.clone(), ..intent };
        let mut tries = sweep.reuse.claim(index, key)?;
        for reply in tries.iter_mut().flat_map(|tried| &mut tried.reply) {
            sweep.models.reprice(&intent.model, reply);
        }
        let messages: Vec<_> = intent.messages.iter().map(|it| self.message(it)).try_collect()?;
        sweep.reuse.note_replay(&intent, true);
        self.pass.progress.replayed.fetch_add(1, Relaxed);

        let mut trace = self.trace.lock();
        trace.keys.push(key);
        trace.tried_before |= intent.generation > 0;
        trace.calls.extend(CallRow::of_tries(&tries, counted, &intent));
        trace.prompts.push(Prompt::new(&intent.step.phase, &messages, counted));
        Ok(())
    }

    fn message(&self, cited: &CitedMessage) -> Result<Message> {
        let index = self.run().journal.index();
        let blocks = cited.blocks.iter().map(|(name, it)| Ok(self.block(name, index.block(*it)?)));
        let text = Text(blocks.collect::<Result<_>>()?);
        Ok(Message { tool_calls: cited.tool_calls.clone(), ..Message::new(cited.speaker, text) })
    }
}
