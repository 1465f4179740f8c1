//! Taking in the results of a batch that has ended. A result that is read again is passed over.

use foldhash::HashMap;
use itertools::Itertools;

use super::Note;
use super::collect::{Collector, Standing, Trouble};
use super::remote::Listed;
use crate::model::account::Try;
use crate::model::fault::{Class, Fault, Wording};
use crate::model::gate::IDENTICAL_REJECTIONS;
use crate::model::{Outcome, Reply, Route};
use crate::{Hash, Result, Tokens};

impl Collector<'_> {
    /// Records the results of `listed` and closes the batch, unless they turn out to be another's.
    pub async fn take_in(&self, listed: &Listed, is_ours: bool) -> Result<Standing, Trouble> {
        let mut missing: HashMap<Hash, Tokens> = self.batch.calls.iter().copied().collect();
        let (mut faults, mut recorded, mut is_whole) = (Vec::new(), Ok(()), true);
        for url in &listed.results {
            let each = |id: &str, result: Result<Reply, Fault>| {
                let key =
                    id.strip_prefix(&self.batch.tag).and_then(|key| key.get(1..)?.parse().ok());
                let Some(key) = key.filter(|key: &Hash| missing.remove(key).is_some()) else {
                    return;
                };
                match result {
                    Ok(reply) if recorded.is_ok() => recorded = self.answered(key, reply),
                    Ok(_) => {}
                    Err(fault) => faults.push((key, fault)),
                }
            };
            is_whole &= self.remote.read_results(url, each).await?;
        }
        recorded?;
        if !is_ours && missing.len() == self.batch.calls.len() {
            return Ok(Standing::Open);
        }
        let has_answers = missing.len() + faults.len() < self.batch.calls.len();
        self.record_faults(&faults, has_answers)?;
        // A result that could not be read has been paid for.
        let mut ending =
            Fault { maybe_billed: !is_whole, ..Fault::new(Class::Passing, &listed.ending) };
        if listed.is_too_large {
            let (model, tokens) = (self.batch.model, self.batch.limit_after(&listed.ending));
            if self.batch.can_never_fit(&listed.ending) {
                ending.class = Class::TooLong;
            }
            self.models.batches.backlog.lock().limit(model, tokens);
            Note::Limited { model, tokens }.write(self.log)?;
        }
        if !missing.is_empty() {
            let notice = format!(
                "variant `{}`: {}",
                self.batch.variant,
                self.model.clean_error(&listed.ending)
            );
            self.models.gate.notice(&notice, notice.clone());
        }
        Ok(self.close(missing.into_keys().sorted(), &ending)?)
    }

    fn answered(&self, key: Hash, reply: Reply) -> Result<()> {
        self.settle(key, |sent| {
            let mut reply = self.model.accept(reply, sent.counted, Route::Batch);
            if reply.outcome == Outcome::WrongModel && self.is_current {
                self.models.stop_for_mismatch(self.model, &reply);
            }
            let step = sent.reserved.step;
            let is_proven =
                self.models.gate.with_budget(|budget| budget.account.habits.is_proven(step));
            reply.notes.proves = (!is_proven).then_some(self.batch.model);
            let unknown = reply.usage.total().is_none().then_some(sent.reserved);
            reply.notes.assumed = unknown.or(reply.notes.assumed);
            reply
        })
    }

    /// Many rejections in the same words are not their requests' fault, unless answers show that they are.
    fn record_faults(&self, faults: &[(Hash, Fault)], has_answers: bool) -> Result<()> {
        let counts = faults.iter().counts_by(|(_, fault)| Wording::of(&fault.message));
        faults.iter().try_for_each(|(key, fault)| {
            self.settle(*key, |sent| {
                let mut reply = fault.reply(self.model, Route::Batch, &sent.reserved);
                let (step, wording) = (sent.reserved.step, Wording::of(&fault.message));
                let is_own = self.models.gate.with_budget(|budget| {
                    let habits = &budget.account.habits;
                    has_answers && habits.is_proven(step) || habits.is_acquitted(step, wording)
                });
                let is_general = !is_own
                    && counts[&wording] >= IDENTICAL_REJECTIONS
                    && fault.may_be_general(sent.counted, self.model.output_limit);
                if is_general {
                    reply.outcome = Outcome::Error;
                }
                if is_general && self.is_current {
                    self.models.stop_for_rejections(self.model, fault);
                } else if self.is_current {
                    self.models.stop_for(self.model, fault);
                }
                reply
            })
        })
    }

    /// Counts and records the result of a call, unless an earlier pass has done so.
    fn settle(&self, key: Hash, result: impl FnOnce(&Try) -> Reply) -> Result<()> {
        let gate = &self.models.gate;
        let Some(sent) = gate.with_budget(|budget| budget.account.unqueue(key)) else {
            return Ok(());
        };
        let reply = result(&sent);
        gate.with_budget(|budget| budget.account.record(&sent, &reply));
        self.log.reply(key, &reply)
    }

    /// Ends the calls that have no result in `fault`, and closes the batch.
    pub fn close(
        &self,
        mut unanswered: impl Iterator<Item = Hash>,
        fault: &Fault,
    ) -> Result<Standing> {
        unanswered.try_for_each(|key| {
            self.settle(key, |sent| fault.reply(self.model, Route::Batch, &sent.reserved))
        })?;
        Note::Closed { tag: self.batch.tag.clone() }.write(self.log)?;
        Ok(Standing::Closed)
    }
}
