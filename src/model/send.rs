//! One call that is sent at once: its tries, and what each kind of fault leads to.

use std::time::{Duration, Instant};

use chrono::Utc;
use tokio::sync::OwnedMutexGuard;

use super::account::Quote;
use super::fault::{Class, Fault, Wording};
use super::gate::{Blame, Downtime, Need, Permit, Reach, backoff};
use super::quota::Quota;
use super::resolved::Backend;
use super::sending::Sending;
use super::{Outcome, Provider, Reply, Route, Usage, lenient};
use crate::{Halt, Tokens};

/// Providers cache no shorter prefix.
const CACHED_PREFIX: Tokens = Tokens(1024);
const LONGEST_WARM_UP: Duration = Duration::from_secs(60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A gateway that gives up sooner than this has not reached the model.
const TOO_QUICK_FOR_WORK_MS: f64 = 1000.0;
/// A wait that a server asks for is worth a word from this length on.
const NOTABLE_WAIT: Duration = Duration::from_secs(5);

/// How one try ended.
enum TryEnd {
    Settled(Reply),
    /// Rejected, and perhaps not for its own sake.
    Doubted(Reply, Fault),
    Again(Fault),
    /// Its model is down, and the gate will say when to try again.
    Awaited(Fault),
}

/// What came back from a provider.
struct Exchanged {
    result: Result<Reply, Fault>,
    latency: Duration,
    quota: Quota,
    /// Our count of all that a reply with no usage holds, its reasoning included.
    seen: Option<Tokens>,
}

impl Sending<'_> {
    pub async fn stand_in(&self) -> Result<Reply, Halt> {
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

        let need = self.need();
        let quote = Quote { output_limit: output, ..need.quote };
        let permit = self.models.gate.enter(Need { quote, bytes: 0, ..need }).await?;
        self.recorded(self.trail.intent(permit.reserved()))?;
        self.record(&permit, &reply)?;
        match reply.outcome.settles() {
            true => Ok(reply),
            false => Err(Halt::pending(reply.error.unwrap_or_default())),
        }
    }

    pub async fn until_settled(&self) -> Result<Reply, Halt> {
        let (gate, mut need) = (&self.models.gate, self.need());
        let (mut tries, mut faults) = (0, 0);
        loop {
            let warming = self.await_warm_prefix().await;
            let permit = gate.enter(need.clone()).await?;
            let serial = permit.serial();
            let tried = self.try_once(permit, &need).await?;
            if let (Some(mut is_warm), TryEnd::Settled(_)) = (warming, &tried) {
                *is_warm = true;
            }
            let (fault, is_awaited) = match tried {
                TryEnd::Settled(reply) => return Ok(reply),
                TryEnd::Doubted(reply, fault) => {
                    return self.settle_doubt(&need, reply, &fault).await;
                }
                TryEnd::Again(fault) => (fault, false),
                TryEnd::Awaited(fault) => (fault, true),
            };
            // One fault is bad luck. After two the others go first.
            need.turn.setbacks += u32::from(faults > 0);
            need.is_fresh &= fault.class != Class::Passing;
            faults += 1;
            if !is_awaited {
                tries += u32::from(!matches!(fault.class, Class::Limited | Class::Crowded));
                if tries >= self.model.tries() || fault.class == Class::Unretried {
                    return Err(self.give_up(&fault, tries));
                }
                // A wait that the server named is kept by the gate.
                if fault.wait.is_none() {
                    gate.pause(need.indexes, backoff(faults - 1, LONGEST_BACKOFF)).await?;
                }
                // A server that has answered later calls was not too busy for this one.
                need.is_fresh &=
                    fault.class != Class::Overload || gate.last_answered(need.indexes) < serial;
            }
        }
    }

    /// Lets one request put a large shared prefix into the provider's cache before the rest follow.
    /// The one that is to do so gets a guard.
    async fn await_warm_prefix(&self) -> Option<OwnedMutexGuard<bool>> {
        let (model, (prefix, size)) = (self.model, self.shared_prefix(CACHED_PREFIX)?);
        let is_cheaper = || {
            model
                .pricing
                .rates(Utc::now(), size, model.terms())
                .is_some_and(|r| r.rewards_caching())
        };
        if !(model.provider == Provider::Anthropic || is_cheaper()) {
            return None;
        }
        let is_warm = model.learned.prefixes.lock().entry(prefix).or_default().clone();
        let guard = tokio::time::timeout(LONGEST_WARM_UP, is_warm.lock_owned()).await;
        guard.ok().filter(|is_warm| !**is_warm)
    }

    async fn try_once(&self, permit: Permit, need: &Need) -> Result<TryEnd, Halt> {
        self.recorded(self.trail.intent(permit.reserved()))?;
        let Some(exchanged) = self.models.gate.unless_abandoned(self.exchange()).await else {
            permit.lose();
            return Err(Halt::pending("interrupted in flight"));
        };
        let Self { models, model, call, .. } = *self;
        let Exchanged { result, latency, quota, seen } = exchanged;
        let latency_ms = Some(latency.as_micros() as f64 / 1000.0);
        let mut reply = match result {
            Ok(mut reply) => {
                model.check_reading(call, &mut reply);
                model.accept(Reply { latency_ms, ..reply }, call.counted, model.route)
            }
            Err(fault) => return self.faulted(&permit, need, fault, quota, latency_ms),
        };
        if reply.usage.total().is_none() {
            let seen = seen
                .unwrap_or_default()
                .max(reply.said.tokens())
                .max(reply.usage.output.unwrap_or_default());
            let assumed =
                models.gate.with_budget(|budget| budget.account.habits.assume(&need.quote, seen));
            reply.notes.assumed = Some(assumed);
        }
        if reply.outcome == Outcome::WrongModel {
            let halt = models.stop_for_mismatch(model, &reply);
            self.record(&permit, &reply)?;
            return Err(halt);
        }
        let is_first = permit.answered(&reply, latency, model.timeout(), quota);
        reply.notes.proves = is_first.then_some(model.fingerprint);
        self.record(&permit, &reply)?;
        Ok(TryEnd::Settled(reply))
    }

    async fn exchange(&self) -> Exchanged {
        let (model, request, started) = (self.model, &self.call.request, Instant::now());
        let result = match &model.backend {
            Backend::Http(http) => {
                let mut body = Vec::with_capacity(request.bytes() * 9 / 8 + 512);
                http.api.write(model, request, &mut body);
                let (body, latency, quota) =
                    http.endpoint.post(http.url.clone(), body, model.timeout()).await;
                let mut seen = None;
                let result = body.and_then(|body| {
                    let reply = lenient::read(&body, |body| http.api.read(body))?;
                    seen = reply.usage.total().is_none().then(|| long_texts(&body));
                    Ok(reply)
                });
                return Exchanged { result, latency, quota, seen };
            }
            Backend::Command(program) => Box::pin(program.run(model, request)).await,
            Backend::Code(code) => Box::pin(code.run(model, request)).await,
            Backend::Custom(provider) => Box::pin(provider.run(model, *request)).await,
            Backend::Scripted(_) | Backend::Builtin => unreachable!("stand-ins are never sent"),
        };
        Exchanged { result, latency: started.elapsed(), quota: Quota::default(), seen: None }
    }

    fn faulted(
        &self,
        permit: &Permit,
        need: &Need,
        mut fault: Fault,
        quota: Quota,
        latency_ms: Option<f64>,
    ) -> Result<TryEnd, Halt> {
        let Self { models, model, call, .. } = *self;
        fault.message = model.clean_error(&fault.message);
        // Both are what a proxy says while the server behind it restarts.
        if fault.is_bare(502) && latency_ms.is_some_and(|ms| ms < TOO_QUICK_FOR_WORK_MS) {
            fault.maybe_billed = false;
        } else if fault.is_bare(404) && models.gate.last_answered(need.indexes) > 0 {
            fault.class = Class::Passing;
        }
        let mut reply = Reply { latency_ms, ..fault.reply(model, model.route, permit.reserved()) };
        // Stopped before the slot is given back, so that no other call takes it.
        let mut stopped = models.stop_for(model, &fault);
        let (mut is_doubted, mut is_awaited) = (false, false);
        if fault.may_be_general(call.counted, model.output_limit) {
            // What is forbidden stays pending whoever is to blame, so only a fresh call has news.
            let is_news = need.is_fresh || fault.class != Class::Forbidden;
            is_doubted = is_news && permit.rejected(Wording::of(&fault.message));
        } else if stopped.is_none() && !reply.outcome.settles() {
            match self.bear(&fault, permit.faulted(&fault, quota)) {
                Ok(waits) => is_awaited = waits,
                Err(halt) => stopped = Some(halt),
            }
        }
        let outcome = reply.outcome;
        if is_doubted {
            reply.outcome = Outcome::Error;
        }
        self.record(permit, &reply)?;
        match stopped {
            Some(halt) => Err(halt),
            None if is_doubted => Ok(TryEnd::Doubted(Reply { outcome, ..reply }, fault)),
            None if outcome.settles() => Ok(TryEnd::Settled(reply)),
            None if fault.class == Class::Forbidden => Err(self.give_up(&fault, 1)),
            None if is_awaited => Ok(TryEnd::Awaited(fault)),
            None => Ok(TryEnd::Again(fault)),
        }
    }

    /// Whether the model is down and is waited for. It is stopped when there is no hope or no patience.
    fn bear(&self, fault: &Fault, downtime: Option<Downtime>) -> Result<bool, Halt> {
        let Self { models, model, .. } = *self;
        let (patience, wait, why) =
            (model.patience(), fault.wait.unwrap_or_default(), &fault.message);
        let stop = |cause: String, hint: &str| Err(models.stop(model, Reach::Model, &cause, hint));
        let longer = || {
            format!(
                "resume when it is back, or wait longer with {}=SECONDS",
                model.flag("patience")
            )
        };
        let announce = || {
            models.gate.announce("outage", || {
                let (place, patience) = (model.place(), indicatif::HumanDuration(patience));
                format!("waiting for {place}, for up to {patience} (`patience`): {why}")
            });
        };
        if wait > patience {
            return stop(format!("it asks for a wait of {} s: {why}", wait.as_secs()), &longer());
        } else if wait >= NOTABLE_WAIT {
            announce();
        }
        let Some(Downtime { lasted, probes, has_answered }) = downtime else { return Ok(false) };
        let says_later = matches!(fault.class, Class::Limited | Class::Crowded | Class::Overload);
        // A program that fails has not gone away.
        let will_return = has_answered && model.http().is_some();
        if !will_return && !says_later {
            return match fault.class {
                Class::Unreachable => stop(why.clone(), "resume when that is put right"),
                _ if probes + 1 >= model.tries() => {
                    stop(format!("it keeps failing: {why}"), "resume when it is back")
                }
                _ => Ok(fault.class != Class::Unretried),
            };
        }
        if lasted + wait >= patience {
            return stop(
                format!("it keeps failing, after {} s of waiting: {why}", lasted.as_secs()),
                &longer(),
            );
        }
        if probes > 0 || fault.class == Class::Unreachable {
            announce();
        }
        Ok(fault.class != Class::Unretried)
    }

    async fn settle_doubt(&self, need: &Need, reply: Reply, fault: &Fault) -> Result<Reply, Halt> {
        let is_general = match self.models.gate.blame(need, Wording::of(&fault.message)).await? {
            Blame::Request => false,
            Blame::Configuration => true,
            Blame::Unproven => fault.is_likely_general(self.call.counted, self.model.output_limit),
        };
        if is_general {
            return Err(self.models.stop_for_rejections(self.model, fault));
        } else if !reply.outcome.settles() {
            return Err(self.give_up(fault, 1));
        }
        self.recorded(self.trail.reply(&reply))?;
        Ok(reply)
    }

    fn give_up(&self, fault: &Fault, tries: u32) -> Halt {
        let (variant, item, why) = (&self.model.variant, &self.call.cell.item_id, &fault.message);
        self.models.gate.notice(
            format!("unanswered {variant}"),
            format!(
                "variant `{variant}` has calls with no answer, such as one of item `{item}`: {why}\n  \
                 hint: resume tries them again, after all others"
            ),
        );
        let tries = if tries == 1 { "1 try".to_owned() } else { format!("{tries} tries") };
        Halt::pending(format!("no answer after {tries}: {why}"))
    }
}

/// Our count of the texts in a reply's body that are longer than a name or an id.
fn long_texts(body: &[u8]) -> Tokens {
    const LONGEST_NAME: usize = 100;
    let body = String::from_utf8_lossy(body);
    body.split('"').filter(|text| text.len() > LONGEST_NAME).map(crate::tokens::count).sum()
}
