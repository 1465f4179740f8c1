//! `Models` over a journal in memory.

use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::Value;
use svep::model::{
    BatchLog, Call, Config, Limits, Message, Model, Models, Outcome, OutputSchema, Reply, Request,
    Reservation, Said, Speaker, Step, Tally, Tool, Trail,
};
use svep::tokens::Block;
use svep::{CellKey, Error, Halt, Hash, Result, Status};

pub type Sent = Result<Reply, Halt>;

#[derive(Default)]
pub struct Journal {
    tries: Mutex<Vec<(Hash, Option<Reply>)>>,
    notes: Mutex<Vec<Value>>,
    pub tally: Mutex<Tally>,
    /// The kind of record that cannot be written: `intent`, `reply`, or a note's event.
    pub fails_on: Mutex<Option<&'static str>>,
}

impl Journal {
    /// Each try's outcome, in the order of the intents.
    pub fn outcomes(&self) -> Vec<Outcome> {
        let tries = self.tries.lock();
        tries.iter().map(|(_, reply)| reply.as_ref().map_or(Outcome::Lost, |r| r.outcome)).collect()
    }

    pub fn replies(&self) -> Vec<Reply> {
        self.tries.lock().iter().filter_map(|(_, reply)| reply.clone()).collect()
    }

    fn check(&self, kind: &str) -> Result<()> {
        if *self.fails_on.lock() == Some(kind) { Err(Error::new("no space left")) } else { Ok(()) }
    }

    fn settled(&self, key: Hash) -> Option<Reply> {
        let tries = self.tries.lock();
        tries.iter().rfind(|(k, _)| *k == key)?.1.clone().filter(|reply| reply.outcome.settles())
    }
}

impl BatchLog for Journal {
    fn notes(&self) -> Vec<Value> {
        self.notes.lock().clone()
    }

    fn note(&self, note: Value) -> Result<()> {
        self.check(note["event"].as_str().unwrap())?;
        self.notes.lock().push(note);
        Ok(())
    }

    fn reply(&self, key: Hash, reply: &Reply) -> Result<()> {
        self.check("reply")?;
        let stored = serde_json::from_str(&serde_json::to_string(reply)?)?;
        self.tally.lock().reply(key, &stored);
        self.tries.lock().iter_mut().rfind(|(k, _)| *k == key).unwrap().1 = Some(stored);
        Ok(())
    }
}

struct CallTrail<'a>(&'a Journal, &'a Model, &'a Call<'a>);

impl Trail for CallTrail<'_> {
    fn intent(&self, reserved: &Reservation) -> Result<()> {
        let Self(journal, model, call) = self;
        journal.check("intent")?;
        journal.tries.lock().push((call.key, None));
        journal.tally.lock().intent(call.key, model.name(), call.counted, Some(*reserved));
        Ok(())
    }

    fn reply(&self, reply: &Reply) -> Result<()> {
        self.0.reply(self.2.key, reply)
    }

    fn has_failed(&self) -> bool {
        let is_error = |reply: &Reply| reply.outcome == Outcome::Error;
        let tries = self.0.tries.lock();
        tries.iter().any(|(key, reply)| *key == self.2.key && reply.as_ref().is_some_and(is_error))
    }
}

/// What a user gives a run.
#[derive(Default, Clone)]
pub struct Setup {
    config: Config,
    limits: Limits,
    env: Vec<(&'static str, String)>,
}

impl Setup {
    /// With the one variant `a`.
    pub fn of(model: &str) -> Self {
        Self::default().variant("a", model)
    }

    pub fn at(provider: &str, server: &crate::support::server::Server) -> Self {
        Self::of(&format!("{provider}:m@{}", server.url))
    }

    pub fn file(text: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        std::fs::write(folder.path().join("svep.toml"), text)?;
        Self::read(&folder.path().join("svep.toml"))
    }

    pub fn read(path: &std::path::Path) -> Result<Self> {
        Ok(Self { config: Config::read(path)?, ..Self::default() })
    }

    pub fn variant(mut self, name: &str, model: &str) -> Self {
        self.config.add_variant(format!("{name}={model}").parse().unwrap()).unwrap();
        self
    }

    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.config.set(None, key, value).unwrap();
        self
    }

    pub fn set_for(mut self, variant: &str, key: &str, value: &str) -> Self {
        self.config.set(Some(&variant.into()), key, value).unwrap();
        self
    }

    pub fn env(mut self, name: &'static str, value: &str) -> Self {
        self.env.push((name, value.to_owned()));
        self
    }

    pub fn limit(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        change(&mut self.limits);
        self
    }

    pub fn concurrency(self, most: usize) -> Self {
        self.limit(|limits| limits.concurrency = Some(most))
    }

    fn resolve(&self, journal: Arc<Journal>) -> Result<Run> {
        let tally = journal.tally.lock().clone();
        let env = |name: &str| self.env.iter().find(|(k, _)| *k == name).map(|(_, v)| v.clone());
        let slots = ["ask", "score", "judge", "embedder"];
        Ok(Run {
            models: Models::resolve_in(&env, &self.config, &self.limits, &slots, tally)?,
            journal,
        })
    }

    pub fn start(&self) -> Run {
        self.resolve(Arc::default()).unwrap()
    }

    /// A new process on the journal of `earlier`.
    pub fn resume(&self, earlier: &Run) -> Run {
        *earlier.journal.fails_on.lock() = None;
        self.resolve(earlier.journal.clone()).unwrap()
    }

    pub fn refusal(&self) -> String {
        let checked = self.resolve(Arc::default()).and_then(|run| run.models.check_keys());
        checked.unwrap_err().to_string()
    }
}

/// One call.
pub struct Ask {
    pub variant: &'static str,
    pub item: usize,
    pub step: Step,
    pub messages: Vec<Message>,
    pub schema: Option<OutputSchema>,
    pub tools: Vec<Tool>,
}

impl Ask {
    pub fn new(messages: Vec<Message>) -> Self {
        let step = Step::new("ask", "ask");
        Self { variant: "a", item: 0, step, messages, schema: None, tools: Vec::new() }
    }

    pub fn text(text: &str) -> Self {
        Self::new(vec![says(Speaker::User, text)])
    }

    /// Its prompt is `item N`.
    pub fn item(item: usize) -> Self {
        Self { item, ..Self::text(&format!("item {item}")) }
    }

    pub fn with_schema(self) -> Self {
        let properties =
            serde_json::json!({"why": {"type": "string"}, "n": {"type": "integer", "minimum": 1}});
        let schema = serde_json::json!({"type": "object", "properties": properties});
        Self { schema: Some(OutputSchema::new("answer", schema)), ..self }
    }

    pub fn with_tool(self) -> Self {
        let parameters = serde_json::json!({"type": "object"});
        Self {
            tools: vec![Tool { name: "read".into(), description: "Reads.".into(), parameters }],
            ..self
        }
    }
}

pub fn says(speaker: Speaker, text: &str) -> Message {
    Message::new(speaker, Block::new("text", text))
}

/// The conversation after `said`, with each of its tool calls answered.
pub fn after_tools(said: &Said) -> Ask {
    let Said { text, tool_calls, native, .. } = said.clone();
    let reply = Message { tool_calls, native, ..says(Speaker::Assistant, &text) };
    let results = said.tool_calls.iter().map(|call| Message {
        tool_call_id: Some(call.id.clone()),
        ..says(Speaker::Tool, &format!("result of {}", call.id))
    });
    let messages = [says(Speaker::User, "hello"), reply].into_iter().chain(results).collect();
    Ask { item: 1, ..Ask::new(messages) }.with_tool()
}

pub struct Run {
    pub models: Models,
    pub journal: Arc<Journal>,
}

impl Run {
    pub fn model(&self, variant: &str, phase: &str, role: &str) -> &Model {
        self.models.model(&variant.into(), &Step::new(phase, role))
    }

    /// Replays `ask` from the journal, or else sends it.
    pub async fn send(&self, ask: Ask) -> Sent {
        let cell = CellKey {
            item_id: ask.item.to_string().as_str().into(),
            variant: ask.variant.into(),
            repeat: 1,
        };
        let key = Hash::of_json(&(&cell, &ask.step));
        if let Some(reply) = self.journal.settled(key) {
            return Ok(reply);
        }
        let stand_in = |name: &str, _: &[Message]| Said::from(format!("from {name}"));
        let request = Request {
            messages: &ask.messages,
            schema: ask.schema.as_ref(),
            tools: &ask.tools,
            stand_in: &stand_in,
        };
        let counted = request.counted_tokens();
        let call = Call {
            key,
            cell: &cell,
            node: "node",
            step: &ask.step,
            request,
            counted,
            priority: ask.item,
        };
        let model = self.models.model(&cell.variant, &ask.step);
        self.models.send(model, &call, &CallTrail(&self.journal, model, &call)).await
    }

    pub async fn hello(&self) -> Sent {
        self.send(Ask::text("hello")).await
    }

    /// Offers all at once.
    pub async fn send_all(&self, asks: impl IntoIterator<Item = Ask>) -> Vec<Sent> {
        join_all(asks.into_iter().map(|ask| self.send(ask))).await
    }

    pub async fn items(&self, count: usize) -> Vec<Sent> {
        self.send_all((0..count).map(Ask::item)).await
    }

    pub fn notices(&self) -> String {
        self.models.notices().join("\n")
    }
}

/// The status that each call gives its cell.
pub fn statuses(sent: &[Sent]) -> Vec<Status> {
    let status = |sent: &Sent| match sent {
        Ok(reply) if reply.outcome == Outcome::Ok => Status::Done,
        Ok(_) => Status::Failed,
        Err(halt) => halt.status(),
    };
    sent.iter().map(status).collect()
}

/// Input, cache read, cache write, output and reasoning.
pub fn counts(reply: &Reply) -> [Option<u64>; 5] {
    let usage = reply.usage;
    [usage.input, usage.cache_read, usage.cache_write, usage.output, usage.reasoning]
        .map(|n| n.map(|n| n.0))
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no `{words}` in: {text}");
}

/// Polls until `condition` holds. It gives up only so that a broken test ends.
pub async fn until(condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    }
    panic!("it never happened");
}
