//! One call from start to end: its tries, and what each kind of fault leads to.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use chrono::Utc;
use tokio::sync::OwnedMutexGuard;

use super::budget::Load;
use super::fault::{Class, Fault};
use super::gate::{Blame, Need, Permit, Reach, backoff};
use super::resolved::Backend;
use super::{Amount, Call, Model, Models, Outcome, Provider, Reply, Route, Usage};
use crate::{Halt, Result, Tokens};

/// A server that asks for a longer wait than this has run out of something.
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// Providers cache no shorter prefix.
const CACHED_PREFIX: Tokens = Tokens(1024);
const LONGEST_WARM_UP: Duration = Duration::from_secs(60);

/// Records a call's tries as they happen. An error from either method interrupts the run.
pub trait Trail: Sync {
    /// A try is about to be sent.
    fn intent(&self) -> Result<()>;

    /// The try ended. With no new intent in between, a second reply amends the first.
    fn reply(&self, reply: &Reply) -> Result<()>;
}

/// How one try ended.
enum Tried {
    Settled(Reply),
    /// Rejected by a model that has never answered, and so perhaps not for its own sake.
    Doubted(Reply),
    Again(Fault),
}

impl Models {
    /// Sends `call` until it has a final result, which is returned. Else the cell is pending or waiting.
    pub async fn send(
        &self,
        model: &Model,
        call: &Call<'_>,
        trail: &dyn Trail,
    ) -> Result<Reply, Halt> {
        let sending = Sending { models: self, model, call, trail };
        match model.route {
            Route::StandIn => sending.stand_in().await,
            _ if self.batches.holds(call.key) => Err(super::batch::waiting()),
            Route::Batch => Box::pin(sending.put_in_batch()).await,
            // Boxed, so that the futures of cells on stand-ins and of replayed cells stay small.
            Route::Local | Route::Remote => Box::pin(sending.until_settled()).await,
        }
    }
}

pub(super) struct Sending<'a> {
    pub models: &'a Models,
    pub model: &'a Model,
    pub call: &'a Call<'a>,
    pub trail: &'a dyn Trail,
}

impl Sending<'_> {
    pub fn need(&self, claim: Amount) -> Need {
        Need {
            seat: self.model.seat,
            priority: self.call.priority,
            claim: Load::of(claim, self.model.route),
            counted: self.call.counted,
            bytes: self.call.request.bytes(),
        }
    }

    /// Nothing may be spent that cannot be recorded.
    pub fn recorded(&self, result: Result<()>) -> Result<(), Halt> {
        result.map_err(|error| {
            let reason = format!("the run stopped, as it cannot record its calls: {error}");
            self.models.gate.notice(reason.clone());
            self.models.gate.interrupt(&reason)
        })
    }

    async fn stand_in(&self) -> Result<Reply, Halt> {
        let Self { model, call, .. } = *self;
        let mut reply = match &model.backend {
            Backend::Scripted(script) => script.answer(call),
            _ => Reply::saying(
                Outcome::Ok,
                (call.request.stand_in)(&model.name, call.request.messages),
            ),
        };
        let output = reply.said.tokens();
        reply.usage = Usage { input: Some(call.counted), output: Some(output), ..Usage::default() };
        reply.route = Route::StandIn;
        model.price(&mut reply);

        let exact = Amount { tokens: call.counted + output, cost: reply.cost };
        let permit = self.models.gate.enter(Need { bytes: 0, ..self.need(exact) }).await?;
        self.recorded(self.trail.intent())?;
        self.record(&permit, &reply)?;
        match reply.outcome.settles() {
            true => Ok(reply),
            false => Err(Halt::pending(reply.error.unwrap_or_default())),
        }
    }

    async fn until_settled(&self) -> Result<Reply, Halt> {
        let gate = &self.models.gate;
        let mut tries = 0;
        loop {
            let warming = self.await_warm_prefix().await;
            let need = self.need(self.model.claim(self.call));
            let tried = self.try_once(gate.enter(need).await?).await?;
            if let (Some(mut is_warm), Tried::Settled(_)) = (warming, &tried) {
                *is_warm = true;
            }
            let fault = match tried {
                Tried::Settled(reply) => return Ok(reply),
                Tried::Doubted(reply) => return self.settle_rejection(&need, reply).await,
                Tried::Again(fault) => fault,
            };
            tries += 1;
            if tries >= self.model.tries() || fault.class == Class::Unretried {
                return Err(self.give_up(&fault, tries));
            }
            // A wait that the server named is kept by the endpoint's cool-down.
            if fault.wait.is_none() {
                let first =
                    Duration::from_millis(if fault.class == Class::Overload { 1000 } else { 250 });
                tokio::select! {
                    () = tokio::time::sleep(backoff(first, tries - 1, Duration::from_secs(60))) => {}
                    halt = gate.halted(&need) => return Err(halt),
                }
            }
        }
    }

    /// Lets one request put a large shared prefix into the provider's cache before the rest follow.
    /// The one that is to do so gets a guard.
    async fn await_warm_prefix(&self) -> Option<OwnedMutexGuard<bool>> {
        let Self { model, call, .. } = *self;
        if call.counted < CACHED_PREFIX {
            return None;
        }
        let size: Tokens = call.request.shared_prefix().map(|block| block.tokens()).sum();
        let is_cheaper =
            || model.pricing.rates(Utc::now(), size).is_some_and(|r| r.rewards_caching());
        if size < CACHED_PREFIX || !(model.provider == Provider::Anthropic || is_cheaper()) {
            return None;
        }
        let blocks: Vec<_> = call.request.shared_prefix().map(|block| block.hash()).collect();
        let prefix = foldhash::fast::FixedState::default().hash_one(blocks);
        let is_warm = model.learned.prefixes.lock().entry(prefix).or_default().clone();
        let guard = tokio::time::timeout(LONGEST_WARM_UP, is_warm.lock_owned()).await;
        guard.ok().filter(|is_warm| !**is_warm)
    }

    async fn try_once(&self, permit: Permit) -> Result<Tried, Halt> {
        self.recorded(self.trail.intent())?;
        let exchanged = self.models.gate.unless_abandoned(self.exchange()).await;
        let (result, latency) = exchanged.ok_or_else(|| Halt::pending("interrupted in flight"))?;
        let latency_ms = Some(latency.as_micros() as f64 / 1000.0);
        match result {
            Ok(reply) => self.answered(&permit, Reply { latency_ms, ..reply }),
            Err(fault) => self.faulted(&permit, fault, latency_ms),
        }
    }

    async fn exchange(&self) -> (Result<Reply, Fault>, Duration) {
        let (model, request) = (self.model, &self.call.request);
        match &model.backend {
            Backend::Http(http) => {
                let mut body = Vec::with_capacity(request.bytes() * 9 / 8 + 512);
                http.api.write(model, request, &mut body);
                let (body, latency) =
                    http.endpoint.post(http.url.clone(), body, model.timeout()).await;
                (body.and_then(|body| http.api.read(&body)), latency)
            }
            Backend::Command(program) => {
                let started = Instant::now();
                (Box::pin(program.run(model, request)).await, started.elapsed())
            }
            Backend::Custom(provider) => {
                let started = Instant::now();
                (Box::pin(provider.run(model, *request)).await, started.elapsed())
            }
            Backend::Scripted(_) | Backend::Builtin => unreachable!("stand-ins are never sent"),
        }
    }

    fn record(&self, permit: &Permit, reply: &Reply) -> Result<(), Halt> {
        permit.spend(reply);
        self.recorded(self.trail.reply(reply))
    }

    fn answered(&self, permit: &Permit, reply: Reply) -> Result<Tried, Halt> {
        let Self { models, model, call, .. } = *self;
        let mut reply = model.accept(reply, call.counted, model.route);
        reply.usage.prompt().inspect(|billed| model.learn(call, *billed));
        if reply.outcome == Outcome::WrongModel {
            let halt = models.stop_for_mismatch(model, &reply);
            self.record(permit, &reply)?;
            return Err(halt);
        }
        reply.proves = permit.answered(&reply).then_some(model.fingerprint);
        self.record(permit, &reply)?;
        Ok(Tried::Settled(reply))
    }

    fn faulted(
        &self,
        permit: &Permit,
        mut fault: Fault,
        latency_ms: Option<f64>,
    ) -> Result<Tried, Halt> {
        let Self { models, model, call, .. } = *self;
        if let Some(wait) = fault.wait.filter(|wait| *wait > LONGEST_WAIT) {
            fault.message =
                format!("it asks for a wait of {} s: {}", wait.as_secs(), fault.message);
            fault.class = Class::Endpoint;
        }
        fault.message = model.clean_error(&fault.message);
        let mut reply = Reply { latency_ms, ..fault.reply(model, call.counted, model.route) };
        // Stopped before the slot is given back, so that no other call takes it.
        let stopped = models.stop_for(model, &fault);
        let is_doubted = fault.class == Class::Invalid && !models.gate.is_proven(model.seat);
        if is_doubted {
            reply.outcome = Outcome::Error;
            permit.rejected(&fault.message);
        }
        self.record(permit, &reply)?;
        match stopped {
            Some(halt) => Err(halt),
            None if is_doubted => Ok(Tried::Doubted(reply)),
            None if reply.outcome.settles() => Ok(Tried::Settled(reply)),
            None => {
                permit.faulted(&fault);
                Ok(Tried::Again(fault))
            }
        }
    }

    async fn settle_rejection(&self, need: &Need, reply: Reply) -> Result<Reply, Halt> {
        match self.models.gate.blame(need).await? {
            Blame::Request => {
                let reply = Reply { outcome: Outcome::Rejected, ..reply };
                self.recorded(self.trail.reply(&reply))?;
                Ok(reply)
            }
            Blame::Configuration(message) => {
                Err(self.models.stop_for_rejections(self.model, &message))
            }
        }
    }

    fn give_up(&self, fault: &Fault, tries: u32) -> Halt {
        if self.models.gate.is_down(self.model.seat) {
            let cause = format!("it keeps failing: {}", fault.message);
            return self.models.stop(self.model, Reach::Endpoint, &cause, "resume when it is back");
        }
        let tries = if tries == 1 { "1 try".to_owned() } else { format!("{tries} tries") };
        Halt::pending(format!("no answer after {tries}: {}", fault.message))
    }
}

impl Fault {
    /// The record of a try that ended in this fault.
    pub(super) fn reply(&self, model: &Model, counted: Tokens, route: Route) -> Reply {
        let outcome = match self.class {
            Class::Invalid | Class::TooLong => Outcome::Rejected,
            Class::Filtered => Outcome::Refused,
            _ => Outcome::Error,
        };
        let mut reply =
            Reply { route, ..Reply::failure(outcome, model.clean_error(&self.message)) };
        if let Some(billed) = &self.billed {
            (reply.usage, reply.cost_reported) = (billed.usage, billed.cost_reported);
            reply.raw_usage.clone_from(&billed.raw_usage);
            model.clean_reply(&mut reply);
            model.price(&mut reply);
        }
        reply.assumed = self.maybe_billed.then(|| model.at_most(counted, Tokens(0), route));
        reply
    }
}

impl Models {
    /// Stops the variant or the endpoint, if the fault is theirs.
    pub(super) fn stop_for(&self, model: &Model, fault: &Fault) -> Option<Halt> {
        let address = model.http().map(|http| &http.endpoint.address);
        let (reach, hint) = match (fault.class, address.map(|a| a.key_variable.as_deref())) {
            (Class::Model, _) => (
                Reach::Variant,
                "check the model's name, and the URL, which for most servers ends in /v1"
                    .to_owned(),
            ),
            (Class::Access, Some(None)) => (
                Reach::Endpoint,
                format!(
                    "a URL of your own gets a key only if you name its variable: {}=NAME",
                    model.flag("api_key_env")
                ),
            ),
            (Class::Access, Some(Some(variable))) => {
                (Reach::Endpoint, format!("check the key in {variable}, then resume"))
            }
            (Class::Access | Class::Endpoint, _) => {
                (Reach::Endpoint, "resume when that is put right".to_owned())
            }
            _ => return None,
        };
        Some(self.stop(model, reach, &model.clean_error(&fault.message), &hint))
    }

    pub(super) fn stop_for_mismatch(&self, model: &Model, reply: &Reply) -> Halt {
        let reported = model.clean_error(reply.model_reported.as_deref().unwrap_or_default());
        let hint =
            format!("if that is the model you mean: {}={reported}", model.flag("stands_for"));
        self.stop(model, Reach::Variant, reply.error.as_deref().unwrap_or_default(), &hint)
    }

    pub(super) fn stop_for_rejections(&self, model: &Model, message: &str) -> Halt {
        let hint = "check its settings, such as `max_output_tokens`, `temperature`, `effort` and \
                    `structured_output`";
        self.stop(
            model,
            Reach::Variant,
            &format!("every request is rejected alike: {message}"),
            hint,
        )
    }

    fn stop(&self, model: &Model, reach: Reach, cause: &str, hint: &str) -> Halt {
        let subject = match (reach, model.url()) {
            (Reach::Variant, _) => format!("variant `{}`", model.variant),
            (Reach::Endpoint, Some(url)) => format!("endpoint {url}"),
            (Reach::Endpoint, None) => format!("command `{}`", model.name),
        };
        self.gate.stop(model.seat, reach, &format!("{subject} was stopped: {cause}"), hint)
    }
}
