//! Before a pass: finding the run's open batches, and taking in the results of those that ended.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::remote::{Listed, Remote};
use super::{Batch, BatchLog, Note, unanswered};
use crate::model::budget::Load;
use crate::model::fault::without_ids;
use crate::model::fault::{Class, Fault};
use crate::model::gate::IDENTICAL_REJECTIONS;
use crate::model::{Model, Models, Outcome, Reply, Route};
use crate::{Error, Hash, Result, Tokens};

/// Neither provider keeps results for longer.
const KEPT_FOR: TimeDelta = TimeDelta::days(31);

/// Whether a batch's calls still wait for it.
#[derive(PartialEq)]
enum Standing {
    Open,
    Closed,
}

/// Why a batch could not be collected now.
enum Trouble {
    Provider(Fault),
    Journal(Error),
}

impl From<Fault> for Trouble {
    fn from(fault: Fault) -> Self {
        Self::Provider(fault)
    }
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Journal(error)
    }
}

/// The batches that have no closing note, each with its id if that was recorded.
fn open_batches(log: &dyn BatchLog) -> Result<Vec<(Batch, Option<String>)>> {
    let mut batches = IndexMap::new();
    for note in log.notes() {
        match serde_json::from_value(note)? {
            Note::Submitting(batch) => drop(batches.insert(batch.tag.clone(), (batch, None))),
            Note::Submitted { tag, id } => {
                drop(batches.entry(tag).and_modify(|open| open.1 = Some(id)))
            }
            Note::Closed { tag } => drop(batches.shift_remove(&tag)),
        }
    }
    Ok(batches.into_values().collect())
}

impl Models {
    /// Records the results of the batches that have ended. The calls of the others go on waiting.
    pub async fn collect_batches(&self, log: &dyn BatchLog) -> Result<()> {
        let mut open = Vec::new();
        for (batch, id) in open_batches(log)? {
            let fitting =
                self.models.iter().filter(|m| m.fingerprint == batch.model && m.http().is_some());
            let Some(model) = fitting.max_by_key(|model| model.variant == batch.variant) else {
                self.gate.notice(format!(
                    "a batch of variant `{}` is open, and is not collected while its model is changed",
                    batch.variant));
                open.push(batch);
                continue;
            };
            let collector =
                Collector { models: self, model, remote: Remote::of(model), batch: &batch, log };
            match self.gate.unless_abandoned(collector.collect(id)).await {
                Some(Err(Trouble::Journal(error))) => return Err(error),
                Some(Err(Trouble::Provider(fault))) => {
                    self.tell(model, "a batch could not be read", &fault)
                }
                Some(Ok(Standing::Closed)) => continue,
                Some(Ok(Standing::Open)) | None => {}
            }
            open.push(batch);
        }
        self.hold(&open);
        Ok(())
    }

    /// Makes the calls of open batches wait, and asks no provider. Collecting does this too.
    pub fn hold_batches(&self, log: &dyn BatchLog) -> Result<()> {
        self.hold(&open_batches(log)?.into_iter().map(|(batch, _)| batch).collect_vec());
        Ok(())
    }

    fn hold(&self, open: &[Batch]) {
        let mut reserved = Load::default();
        open.iter().for_each(|batch| reserved.add(batch.reserved));
        self.gate.with_budget(|budget| budget.reopen(reserved));
        let calls = open.iter().flat_map(|batch| &batch.calls);
        *self.batches.held.write() = calls.map(|(key, _)| *key).collect();
    }
}

struct Collector<'a> {
    models: &'a Models,
    model: &'a Model,
    remote: Remote<'a>,
    batch: &'a Batch,
    log: &'a dyn BatchLog,
}

impl Collector<'_> {
    async fn collect(&self, id: Option<String>) -> Result<Standing, Trouble> {
        let Some(id) = id else { return self.recover().await };
        let result = match self.remote.look_up(&id).await {
            Ok(listed) if listed.has_ended => self.take_in(&listed, true).await,
            Ok(_) => Ok(Standing::Open),
            Err(fault) => Err(fault.into()),
        };
        match result {
            Err(Trouble::Provider(fault))
                if fault.class == Class::Model && Utc::now() - self.batch.at > KEPT_FOR =>
            {
                let lost =
                    unanswered(Outcome::Error, "the provider no longer has the batch's results");
                Ok(self.close(self.batch.calls.iter().map(|(key, _)| *key), &lost)?)
            }
            result => result,
        }
    }

    /// Finds out what became of a batch whose id was never recorded.
    async fn recover(&self) -> Result<Standing, Trouble> {
        let mut candidates = self.remote.candidates(self.batch).await?;
        // The provider may still be reading the request that was to create it.
        let reading = Duration::from_secs(10 + self.batch.bytes as u64 / 1_000_000);
        let age = (Utc::now() - self.batch.at).to_std().unwrap_or_default();
        let is_known = self.remote.keeps_tags() && !candidates.is_empty();
        if let Some(rest) = reading.min(self.model.timeout()).checked_sub(age).filter(|_| !is_known)
        {
            tokio::time::sleep(rest).await;
            candidates = self.remote.candidates(self.batch).await?;
        }
        for listed in &candidates {
            if self.remote.keeps_tags() {
                Note::Submitted { tag: self.batch.tag.clone(), id: listed.id.clone() }
                    .write(self.log)?;
            }
            if listed.has_ended
                && self.take_in(listed, self.remote.keeps_tags()).await? == Standing::Closed
            {
                return Ok(Standing::Closed);
            }
        }
        if candidates.iter().any(|listed| !listed.has_ended) {
            return Ok(Standing::Open);
        }
        // Its calls stay queued, which the journal takes as never sent.
        Note::Closed { tag: self.batch.tag.clone() }.write(self.log)?;
        Ok(Standing::Closed)
    }

    /// Records the results of `listed` and closes the batch, unless they turn out to be another's.
    async fn take_in(&self, listed: &Listed, is_ours: bool) -> Result<Standing, Trouble> {
        let mut missing: HashMap<Hash, Tokens> = self.batch.calls.iter().copied().collect();
        let (mut faults, mut recorded, mut has_answer) = (Vec::new(), Ok(()), false);
        for url in &listed.results {
            let each = |id: &str, result: Result<Reply, Fault>| {
                let key =
                    id.strip_prefix(&self.batch.tag).and_then(|key| key.get(1..)?.parse().ok());
                let Some((key, counted)) = key.and_then(|key| missing.remove_entry(&key)) else {
                    return;
                };
                match result {
                    Ok(reply) if recorded.is_ok() => {
                        recorded = self.answered(key, counted, reply, !has_answer);
                        has_answer = true;
                    }
                    Ok(_) => {}
                    Err(fault) => faults.push((key, counted, fault)),
                }
            };
            self.remote.read_results(url, each).await?;
        }
        recorded?;
        if !is_ours && missing.len() == self.batch.calls.len() {
            return Ok(Standing::Open);
        }
        self.record_faults(&faults)?;
        let ending = self.model.clean_error(&listed.ending);
        if !missing.is_empty() {
            self.models.gate.notice(format!("variant `{}`: {ending}", self.batch.variant));
        }
        Ok(self.close(missing.into_keys().sorted(), &unanswered(Outcome::Error, &ending))?)
    }

    fn answered(&self, key: Hash, counted: Tokens, reply: Reply, is_first: bool) -> Result<()> {
        let mut reply = self.model.accept(reply, counted, Route::Batch);
        if reply.outcome == Outcome::WrongModel {
            self.models.stop_for_mismatch(self.model, &reply);
        }
        reply.proves = is_first.then_some(self.model.fingerprint);
        self.record(key, &reply)
    }

    fn record_faults(&self, faults: &[(Hash, Tokens, Fault)]) -> Result<()> {
        let is_proven =
            self.models.gate.with_budget(|budget| budget.spent.proves(self.model.fingerprint));
        let rejections = faults.iter().filter(|(.., fault)| fault.class == Class::Invalid);
        let counts = rejections.counts_by(|(.., fault)| without_ids(&fault.message));
        for (key, counted, fault) in faults {
            let mut reply = fault.reply(self.model, *counted, Route::Batch);
            if !is_proven
                && counts
                    .get(&without_ids(&fault.message))
                    .is_some_and(|n| *n >= IDENTICAL_REJECTIONS)
            {
                reply.outcome = Outcome::Error;
                self.models
                    .stop_for_rejections(self.model, &self.model.clean_error(&fault.message));
            }
            self.models.stop_for(self.model, fault);
            self.record(*key, &reply)?;
        }
        Ok(())
    }

    fn record(&self, key: Hash, reply: &Reply) -> Result<()> {
        self.models.gate.with_budget(|budget| budget.spent.add(reply));
        self.log.reply(key, reply)
    }

    fn close(&self, mut unanswered: impl Iterator<Item = Hash>, reply: &Reply) -> Result<Standing> {
        unanswered.try_for_each(|key| self.log.reply(key, reply))?;
        Note::Closed { tag: self.batch.tag.clone() }.write(self.log)?;
        Ok(Standing::Closed)
    }
}
