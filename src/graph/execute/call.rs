//! One model call: answered by the journal if it can be, and else sent and recorded.

use std::sync::atomic::Ordering::Relaxed;

use chrono::Utc;
use parking_lot::Mutex;
use serde::Serialize;

use super::Mode;
use crate::graph::Cell;
use crate::graph::engine_tables::CallRow;
use crate::graph::ledger::Prompt;
use crate::journal::{Intent, Journal, Urgency};
use crate::model::{Call, Message, Model, Outcome, Reply, Request, Reservation, Step, Trail};
use crate::{Halt, Hash, Result};

impl Cell<'_> {
    /// Makes one model call, and gives its final reply, whose outcome may be other than `ok`.
    /// Most operators want an [`Agent`](crate::graph::Agent) instead.
    pub async fn call(&self, step: &Step, request: Request<'_>) -> Result<Reply, Halt> {
        let (model, journal) = (self.model(step), &self.run().journal);
        let key = self.call_key(self.seat.generation, model, step, &request);
        if self.seat.generation > 0
            && journal.index().has_call(self.call_key(0, model, step, &request))
        {
            self.trace.lock().tried_before = true;
        }
        let (counted, priority) = (request.counted_tokens(), self.seat.priority);
        let call =
            Call { key, cell: self.key(), node: &self.node.name, step, request, counted, priority };
        let intent = self.intent(model, &call);

        let mut tries = journal.index().claim(key).map_err(Halt::pending)?;
        let settled = |tries: &[Option<Reply>]| {
            tries
                .iter()
                .position(|reply| reply.as_ref().is_some_and(|reply| reply.outcome.settles()))
        };
        if settled(&tries).is_none() {
            tries.iter_mut().flatten().for_each(|reply| model.reconsider(reply));
        }
        let mut halt = None;
        match (settled(&tries), self.pass.mode) {
            (Some(position), _) => {
                self.pass.progress.replayed.fetch_add(1, Relaxed);
                tries[position].iter_mut().for_each(|reply| model.price(reply));
            }
            (None, Mode::Live) => {
                let urgency = if model.is_stand_in() { Urgency::Soon } else { Urgency::Now };
                let sent = &self.pass.progress.sent;
                let trail = Recorder {
                    journal,
                    call: &call,
                    intent: &intent,
                    urgency,
                    sent,
                    tries: tries.into(),
                };
                halt = self.pass.sweep.models.send(model, &call, &trail).await.err();
                tries = trail.tries.into_inner();
            }
            (None, Mode::Plan(_)) => return Ok(self.guess(model, &call)),
            (None, Mode::Replay) => self.trace.lock().needs_call = true,
        }

        let used = settled(&tries);
        let row = |(position, reply): (usize, &Option<Reply>)| {
            CallRow::new(key, counted, &intent, reply.as_ref(), used == Some(position))
        };
        let mut trace = self.trace.lock();
        trace.calls.reserve_exact(tries.len());
        trace.calls.extend(tries.iter().enumerate().map(row));
        let reply = used.and_then(|position| tries.swap_remove(position)).ok_or_else(|| {
            halt.unwrap_or_else(|| Halt::pending("it needs a call that the journal does not have"))
        })?;
        trace.prompts.push(Prompt::new(&step.phase, request.messages, counted));
        Ok(reply)
    }

    /// The whole request, the model's settings and the call's place. The phase is only a label.
    /// Blocks stand in for their texts, so the cost does not grow with the prompt.
    fn call_key(&self, generation: u32, model: &Model, step: &Step, request: &Request<'_>) -> Hash {
        fn parts(message: &Message) -> impl Serialize {
            let blocks: Vec<_> = message.text.0.iter().map(|block| block.hash()).collect();
            (message.speaker, blocks, &message.tool_calls, &message.tool_call_id, &message.native)
        }

        let Step { phase: _, role, part, round, run, attempt, turn } = step;
        let place =
            (self.key(), generation, &self.node.name, role, part, round, run, attempt, turn);
        let messages: Vec<_> = request.messages.iter().map(parts).collect();
        Hash::of_json(&(
            model.fingerprint(),
            place,
            messages,
            request.schema.map(|schema| schema.hash()),
            request.tools,
        ))
    }

    fn intent(&self, model: &Model, call: &Call<'_>) -> Intent {
        Intent {
            cell: self.key().clone(),
            node: self.node.name.clone(),
            step: call.step.clone(),
            generation: self.seat.generation,
            provider: model.provider().as_ref().to_owned(),
            model: model.name().to_owned(),
            messages: call.request.messages.iter().map(Into::into).collect(),
            at: Utc::now(),
        }
    }
}

/// Writes each try to the journal, and keeps it for the table `calls`.
struct Recorder<'a> {
    journal: &'a Journal,
    call: &'a Call<'a>,
    intent: &'a Intent,
    urgency: Urgency,
    sent: &'a std::sync::atomic::AtomicU64,
    tries: Mutex<Vec<Option<Reply>>>,
}

impl Trail for Recorder<'_> {
    fn intent(&self, reserved: &Reservation) -> Result<()> {
        self.journal.intent(self.call, self.intent, reserved, self.urgency)?;
        self.sent.fetch_add(1, Relaxed);
        let mut tries = self.tries.lock();
        // One that was queued for a batch and is made again was never sent.
        tries.pop_if(|reply| reply.as_ref().is_some_and(|reply| reply.outcome == Outcome::Queued));
        // Most calls have one try, and a reply is large.
        tries.reserve_exact(1);
        tries.push(None);
        Ok(())
    }

    fn reply(&self, reply: &Reply) -> Result<()> {
        if let Some(latest) = self.tries.lock().last_mut() {
            *latest = Some(reply.clone());
        }
        self.journal.reply(self.call.key, reply, self.urgency)
    }

    fn has_failed(&self) -> bool {
        self.tries.lock().iter().flatten().any(|reply| reply.outcome == Outcome::Error)
    }
}
