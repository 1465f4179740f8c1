//! The providers' batch APIs.
//!
//! During a pass, requests are put aside in a `spool` per model, and their cells wait. After the pass
//! each spool is submitted, between two [`Note`]s in the journal: one before, and one with the
//! batch's id. Before the next pass, ended batches are collected. A first note with no second means
//! that the batch may or may not exist, and the provider's list (`remote`) is asked which.

mod backlog;
mod collect;
mod origin;
mod remote;
mod results;
mod spool;

use chrono::{DateTime, Utc};
use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use backlog::Backlog;
use origin::Origin;
use remote::Remote;
use spool::Spool;

use super::fault::{Class, Fault};
use super::gate::{Indexes, Need, OPEN_LANE};
use super::sending::Sending;
use super::{Config, Model, Models, Outcome, Reply, Route};
use crate::{Halt, Hash, Result, Tokens, VariantName};

/// The journal, as batches need it.
pub trait BatchLog: Sync {
    /// The notes of earlier passes, oldest first.
    fn notes(&self) -> Vec<Value>;

    /// Appends a note, and syncs it to disk with all that came before.
    fn note(&self, note: Value) -> Result<()>;

    /// Amends the latest try of the call `key`.
    fn reply(&self, key: Hash, reply: &Reply) -> Result<()>;
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Note {
    Submitting(Batch),
    Submitted {
        tag: String,
        id: String,
    },
    Closed {
        tag: String,
    },
    /// The provider takes no more than this in all open batches of the model with this fingerprint.
    Limited {
        model: Hash,
        tokens: Tokens,
    },
}

impl Note {
    fn write(&self, log: &dyn BatchLog) -> Result<()> {
        log.note(json!(self))
    }
}

/// What is known of a batch before it is submitted.
#[derive(Clone, Serialize, Deserialize)]
struct Batch {
    /// Our own random name for it, which is part of each request's `custom_id`.
    tag: String,
    variant: VariantName,
    model: Hash,
    at: DateTime<Utc>,
    bytes: usize,
    /// Format 1 did not record it.
    #[serde(default)]
    origin: Option<Origin>,
    /// Each call's key and counted tokens.
    calls: Vec<(Hash, Tokens)>,
}

#[derive(Default)]
pub(super) struct Batches {
    /// The calls that are in an open batch or in a spool.
    held: RwLock<HashSet<Hash>>,
    /// By model. The last of each is still being filled.
    spools: Mutex<HashMap<usize, Vec<Spool>>>,
    backlog: Mutex<Backlog>,
    /// The run's endpoints and prices, with no variant.
    config: Config,
}

impl Batches {
    pub fn new(of_run: &Config) -> Self {
        let mut config = Config::default();
        (config.endpoints, config.prices) = (of_run.endpoints.clone(), of_run.prices.clone());
        Self { config, ..Self::default() }
    }

    pub fn holds(&self, key: Hash) -> bool {
        self.held.read().contains(&key)
    }

    pub fn notice(&self) -> Option<String> {
        let count = self.held.read().len();
        let requests = if count == 1 { "request is" } else { "requests are" };
        (count > 0).then(|| {
            format!("{count} {requests} in batches that have not ended\n  hint: resume later; a batch can take 24 hours")
        })
    }
}

pub(super) fn waiting() -> Halt {
    Halt::waiting("in a provider's batch")
}

impl Sending<'_> {
    pub async fn put_in_batch(&self) -> Result<Reply, Halt> {
        let Self { models, model, call, trail } = *self;
        if let Some(halt) = models.gate.halt(model.indexes) {
            return Err(halt);
        }
        let indexes = Indexes { lane: OPEN_LANE, ..model.indexes };
        let permit = models.gate.enter(Need { indexes, ..self.need() }).await?;
        if !models.batches.backlog.lock().take(model.fingerprint, call.counted) {
            let full =
                format!("the provider's queue has no room for more requests to `{}`", model.name);
            let notice =
                format!("{full}\n  hint: resume when its batches have ended, to send the next");
            models.gate.notice(&full, notice);
            return Err(Halt::pending(full));
        }
        let mut body = Vec::new();
        Remote::of(model).api().write(model, &call.request, &mut body);

        self.recorded(trail.intent(permit.reserved()))?;
        self.recorded(
            trail.reply(&Reply { route: Route::Batch, ..Reply::bare(Outcome::Queued, Utc::now()) }),
        )?;
        let mut spools = models.batches.spools.lock();
        let added = Spool::add(spools.entry(indexes.model).or_default(), model, call, &body);
        drop(spools);
        self.recorded(added)?;
        permit.queue(call.key);
        models.batches.held.write().insert(call.key);
        Err(waiting())
    }
}

impl Models {
    /// Submits the requests that this pass put aside, and says how many of them were not sent after
    /// all. A provider's fault is a notice, not an error.
    pub async fn submit_batches(&self, log: &dyn BatchLog) -> Result<u64> {
        let mut spools: Vec<_> = self.batches.spools.lock().drain().collect();
        spools.sort_by_key(|(model, _)| *model);
        let mut unsent = 0;
        for (model, spools) in spools {
            for spool in spools {
                let submitted = self.submit(&self.models[model], spool, log);
                unsent += self.gate.unless_abandoned(submitted).await.transpose()?.unwrap_or(0);
            }
        }
        Ok(unsent)
    }

    async fn submit(&self, model: &Model, spool: Spool, log: &dyn BatchLog) -> Result<u64> {
        let (mut batch, requests) = spool.finish()?;
        if self.gate.is_interrupted() {
            return self.take_back(&batch, "the run was interrupted", log);
        }
        let refused = |batch: &Batch, fault: Fault| {
            self.tell(model, "a batch was not submitted", &fault);
            self.take_back(batch, &model.clean_error(&fault.message), log)
        };
        let remote = Remote::of(model);
        let creation = match remote.prepare(&batch, requests).await {
            Ok(creation) => creation,
            Err(fault) => return refused(&batch, fault),
        };
        batch.at = Utc::now();
        Note::Submitting(batch.clone()).write(log)?;
        match remote.create(creation).await {
            Ok(id) => Note::Submitted { tag: batch.tag, id }.write(log).map(|()| 0),
            // Only a clear refusal proves that there is no batch.
            Err(fault)
                if matches!(fault.class, Class::Passing | Class::Overload | Class::Unretried) =>
            {
                self.tell(model, "a batch may not have been submitted", &fault);
                Ok(0)
            }
            Err(fault) => {
                let unsent = refused(&batch, fault)?;
                Note::Closed { tag: batch.tag }.write(log).map(|()| unsent)
            }
        }
    }

    /// Frees the calls of a batch that was not sent, and says how many they are.
    fn take_back(&self, batch: &Batch, why: &str, log: &dyn BatchLog) -> Result<u64> {
        let reply = unanswered(Outcome::Error, &format!("not sent: {why}"));
        for (key, _) in &batch.calls {
            self.batches.held.write().remove(key);
            self.gate.with_budget(|budget| budget.account.unqueue(*key));
            log.reply(*key, &reply)?;
        }
        Ok(batch.calls.len() as u64)
    }

    fn tell(&self, model: &Model, what: &str, fault: &Fault) {
        let (variant, why) = (&model.variant, model.clean_error(&fault.message));
        let hint = match fault.class {
            Class::Model => "this endpoint may have no batch API; if so, run without --batch",
            _ => "resume to go on; nothing is submitted twice",
        };
        let topic = format!("variant `{variant}`: {what}");
        self.gate.notice(&topic, format!("{topic}: {why}\n  hint: {hint}"));
    }
}

fn unanswered(outcome: Outcome, why: &str) -> Reply {
    Reply { route: Route::Batch, ..Reply::failure(outcome, why) }
}
