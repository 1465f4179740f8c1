//! One model call: answered by the journal if it can be, and else sent and recorded.

use std::sync::atomic::Ordering::Relaxed;

use chrono::Utc;
use parking_lot::Mutex;

use super::Mode;
use crate::graph::Cell;
use crate::graph::engine_tables::CallRow;
use crate::graph::reuse::call_key;
use crate::graph::token_tables::Prompt;
use crate::journal::{Intent, Journal, Tried, Urgency};
use crate::model::{Call, Model, Outcome, Reply, Request, Reservation, Step, Trail};
use crate::{CellKey, Halt, Result};

const UNAGREED: &str = "a call would replace a reply that is paid for, and was not sent";

impl Cell<'_> {
    /// Makes one model call, and gives its final reply, whose outcome may be other than `ok`.
    /// Most operators want an [`Agent`](crate::graph::Agent) instead.
    pub async fn call(&self, step: &Step, request: Request<'_>) -> Result<Reply, Halt> {
        self.call_for(None, step, request).await
    }

    /// The same for a call that belongs to `owner`, if that is not this cell.
    pub(super) async fn call_for(
        &self,
        owner: Option<&CellKey>,
        step: &Step,
        request: Request<'_>,
    ) -> Result<Reply, Halt> {
        let model = self.model(step);
        let (counted, priority) = (request.counted_tokens(), self.caller.priority);
        // There is nothing to look up, so its key need not be worked out.
        if self.pass.sweep.is_fresh_plan(self.pass.mode) && !self.frame.is_closed() {
            return Ok(self.guess(model, step, request, counted));
        }
        let mut intent = self.intent(model, step, &request);
        if let Some(owner) = owner {
            (intent.cell, intent.node, intent.generation) = (owner.clone(), step.role.clone(), 0);
        }
        let key = call_key(model.fingerprint(), &intent, &request);
        let call =
            Call { key, cell: &intent.cell, node: &intent.node, step, request, counted, priority };

        let mut tries = self.recall(model, &call, &intent).map_err(Halt::pending)?;
        let mut halt = None;
        match (Tried::settled(&tries), self.pass.mode) {
            (Some(position), _) => {
                self.pass.progress.replayed.fetch_add(1, Relaxed);
                tries[position].reply.iter_mut().for_each(|reply| model.price(reply));
            }
            (None, _) if self.frame.is_closed() => return Err(Halt::stopped("it is closed")),
            (None, Mode::Plan(_)) => return Ok(self.guess(model, step, request, counted)),
            (None, _) if self.is_in_batch(&tries) => {
                halt = Some(Halt::waiting("in a provider's batch"));
            }
            (None, Mode::Live) => halt = self.send(model, &call, &intent, &mut tries).await.err(),
            (None, Mode::Replay) => {}
        }

        let used = Tried::settled(&tries);
        if self.pass.mode == Mode::Replay {
            self.pass.sweep.reuse.note_replay(&intent, used.is_some() || halt.is_some());
        }
        let tried_before = self.was_tried_before(model, &call, &intent, &tries);
        let mut trace = self.trace.lock();
        trace.tried_before |= tried_before;
        trace.calls.reserve_exact(tries.len());
        trace.calls.extend(CallRow::of_tries(&tries, counted, &intent));
        trace.keys.extend((self.instance.keeps && owner.is_none()).then_some(key));
        let reply =
            used.and_then(|position| tries.swap_remove(position).reply).ok_or_else(|| {
                halt.unwrap_or_else(|| {
                    let error = tries.last().and_then(|it| it.reply.as_ref()?.error.as_deref());
                    Halt::pending(error.unwrap_or("it needs a call that the journal does not have"))
                })
            })?;
        let mut prompt = Prompt::new(&step.phase, request.messages, counted);
        prompt.owner = owner.map(|owner| owner.variant.clone());
        trace.prompts.push(prompt);
        Ok(reply)
    }

    /// The call's stored tries, oldest first: its own, or those of an equal request that nothing else uses.
    fn recall(&self, model: &Model, call: &Call<'_>, intent: &Intent) -> Result<Vec<Tried>> {
        let (reuse, journal) = (&self.pass.sweep.reuse, &self.run().journal);
        let mut tries = reuse.claim(journal.index(), call.key)?;
        if Tried::settled(&tries).is_none() {
            tries.iter_mut().flat_map(|it| &mut it.reply).for_each(|reply| model.reconsider(reply));
        }
        if Tried::settled(&tries).is_some() || self.is_in_batch(&tries) {
            return Ok(tries);
        }
        if reuse.take(journal.index(), model, call, intent)? {
            tries = reuse.claim(journal.index(), call.key)?;
            if self.is_live() {
                reuse.record_moves(journal)?;
            }
        }
        if let Some((origin, reply)) = reuse.earlier_reply(call.key)? {
            if self.is_live() {
                let copy = Intent { reused: Some(origin), ..intent.clone() };
                journal.intent(call, &copy, &Reservation::default(), Urgency::Soon)?;
                journal.reply(call.key, &reply, Urgency::Soon)?;
            }
            tries.push(Tried { is_reused: true, reply: Some(reply), ..Tried::new(call.key) });
        }
        Ok(tries)
    }

    fn is_in_batch(&self, tries: &[Tried]) -> bool {
        tries.last().is_some_and(|tried| self.pass.sweep.models.is_in_batch(tried.key))
    }

    /// The one place where a run spends money.
    async fn send(
        &self,
        model: &Model,
        call: &Call<'_>,
        intent: &Intent,
        tries: &mut Vec<Tried>,
    ) -> Result<(), Halt> {
        let (sweep, journal) = (&self.pass.sweep, &self.run().journal);
        if !sweep.reuse.permits(journal, call.cell, intent.generation).map_err(Halt::pending)? {
            self.run().notice(format!("{UNAGREED}\n  hint: resume with --yes to pay for it"));
            return Err(Halt::pending(UNAGREED));
        }
        let urgency = if model.is_stand_in() { Urgency::Soon } else { Urgency::Now };
        let (sent, earlier) = (&self.pass.progress.sent, std::mem::take(tries).into());
        let trail = Recorder { journal, call, intent, urgency, sent, tries: earlier };
        let result = sweep.models.send(model, call, &trail).await;
        *tries = trail.tries.into_inner();
        result.map(drop)
    }

    /// Whether the cell's first try, which failed, made this call too.
    fn was_tried_before(
        &self,
        model: &Model,
        call: &Call<'_>,
        intent: &Intent,
        tries: &[Tried],
    ) -> bool {
        let first_key = || {
            call_key(
                model.fingerprint(),
                &Intent { generation: 0, ..intent.clone() },
                &call.request,
            )
        };
        tries.iter().any(|tried| tried.key != call.key && tried.is_second_chance)
            || intent.generation > 0 && self.run().journal.index().has_call(first_key())
    }

    fn intent(&self, model: &Model, step: &Step, request: &Request<'_>) -> Intent {
        Intent {
            cell: self.key().clone(),
            node: self.node.name.clone(),
            step: step.clone(),
            generation: self.caller.generation,
            provider: model.provider().as_ref().to_owned(),
            model: model.name().to_owned(),
            output_limit: model.max_output_tokens(),
            reused: None,
            messages: request.messages.iter().map(Into::into).collect(),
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
    tries: Mutex<Vec<Tried>>,
}

impl Trail for Recorder<'_> {
    fn intent(&self, reserved: &Reservation) -> Result<()> {
        self.journal.intent(self.call, self.intent, reserved, self.urgency)?;
        self.sent.fetch_add(1, Relaxed);
        let mut tries = self.tries.lock();
        // One that was queued for a batch and is made again was never sent.
        tries.pop_if(|tried| {
            tried.reply.as_ref().is_some_and(|reply| reply.outcome == Outcome::Queued)
        });
        // Most calls have one try, and a reply is large.
        tries.reserve_exact(1);
        tries.push(Tried::new(self.call.key));
        Ok(())
    }

    fn reply(&self, reply: &Reply) -> Result<()> {
        if let Some(latest) = self.tries.lock().last_mut() {
            latest.reply = Some(reply.clone());
        }
        self.journal.reply(self.call.key, reply, self.urgency)
    }

    fn has_failed(&self) -> bool {
        self.tries.lock().iter().flat_map(|it| &it.reply).any(|it| it.outcome == Outcome::Error)
    }
}
