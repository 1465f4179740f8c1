//! Before a pass: finding the run's open batches, and asking which of them have ended.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use indexmap::IndexMap;
use itertools::Itertools;

use super::remote::Remote;
use super::{Batch, BatchLog, Note};
use crate::model::fault::{Class, Fault};
use crate::model::{Model, Models};
use crate::{Error, Result};

/// Neither provider keeps results for longer.
const KEPT_FOR: TimeDelta = TimeDelta::days(31);

/// Whether a batch's calls still wait for it.
#[derive(PartialEq)]
pub(super) enum Standing {
    Open,
    Closed,
}

/// Why a batch could not be collected now.
pub(super) enum Trouble {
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

impl Models {
    /// Records the results of the batches that have ended. The calls of the others go on waiting.
    pub async fn collect_batches(&self, log: &dyn BatchLog) -> Result<()> {
        let mut open = Vec::new();
        for (batch, id) in self.open_batches(log)? {
            let fitting =
                self.models.iter().filter(|m| m.fingerprint == batch.model && m.http().is_some());
            let current = fitting.max_by_key(|model| model.variant == batch.variant);
            let origin = batch.origin.as_ref().filter(|_| current.is_none());
            let former =
                origin.and_then(|origin| origin.resolve(&batch.variant, &self.batches.config).ok());
            let successor =
                || self.models.iter().find(|m| m.variant == batch.variant && m.http().is_some());
            let Some(model) = current.or(former.as_ref()).or_else(successor) else {
                let notice = format!(
                    "a batch of variant `{}` is open, and cannot be collected without that variant",
                    batch.variant
                );
                self.gate.notice(&batch.tag, notice);
                open.push(batch);
                continue;
            };
            let (remote, is_current) = (Remote::of(model), current.is_some());
            let collector =
                Collector { models: self, model, is_current, remote, batch: &batch, log };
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
        self.hold(&self.open_batches(log)?.into_iter().map(|(batch, _)| batch).collect_vec());
        Ok(())
    }

    /// The batches that have no closing note, each with its id if that was recorded.
    fn open_batches(&self, log: &dyn BatchLog) -> Result<Vec<(Batch, Option<String>)>> {
        let mut batches = IndexMap::new();
        for note in log.notes() {
            match serde_json::from_value(note)? {
                Note::Submitting(batch) => drop(batches.insert(batch.tag.clone(), (batch, None))),
                Note::Submitted { tag, id } => {
                    drop(batches.entry(tag).and_modify(|open| open.1 = Some(id)))
                }
                Note::Closed { tag } => drop(batches.shift_remove(&tag)),
                Note::Limited { model, tokens } => self.batches.backlog.lock().limit(model, tokens),
            }
        }
        Ok(batches.into_values().collect())
    }

    fn hold(&self, open: &[Batch]) {
        let calls = open.iter().flat_map(|batch| &batch.calls);
        *self.batches.held.write() = calls.map(|(key, _)| *key).collect();
        self.batches.backlog.lock().hold(open);
        self.gate.with_budget(|budget| {
            budget.account.keep_queued(|key| self.batches.holds(key));
            budget.reopen();
        });
    }
}

pub(super) struct Collector<'a> {
    pub models: &'a Models,
    pub model: &'a Model,
    /// Whether `model` is still one of the run's.
    pub is_current: bool,
    pub remote: Remote<'a>,
    pub batch: &'a Batch,
    pub log: &'a dyn BatchLog,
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
                let lost = Fault::unanswered("the provider no longer has the batch's results");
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
}
