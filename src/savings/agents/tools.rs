//! The agents' tools, and the record of every call to them.

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::json;

use super::library::Library;
use super::replies::Hypothesis;
use super::role::{FORM_ATTEMPTS, was_refused};
use crate::documents::{Access, Bundle, FileTools};
use crate::graph::{Agent, Attempt, Cell, Conversation, Toolbox, without_thinking};
use crate::model::{Message, Reply, Step, Tool, ToolCall};
use crate::table::row;
use crate::tokens::Block;
use crate::{Halt, Tokens};

pub const QUICK_VALIDATE: &str = "quick_validate";

row! {
    /// A call that an agent made to a tool.
    pub struct ToolCallRow {
        /// The bundle under debate; in an exploration, the one that the call was about.
        pub bundle_id: Option<String>,
        /// `explore` or `debate`.
        pub phase: String,
        /// Its place in the exploration, or in that bundle's debate, from 1.
        pub position: usize,
        /// The agent that called.
        pub role: String,
        /// The round.
        pub round: u32,
        /// The agent's attempt.
        pub attempt: u32,
        /// The turn within that attempt.
        pub turn: u32,
        /// The tool's name, as the agent wrote it.
        pub tool: String,
        /// The arguments, as the agent wrote them.
        pub arguments: String,
        /// The path that it asked for.
        pub path: Option<String>,
        /// Whether it got what it asked for.
        pub served: bool,
        /// `listed`, `opened`, `guessed`, `out_of_scope` or `malformed`; null for a served `quick_validate`.
        pub access: Option<Access>,
        /// The concept that it opened.
        pub concept_id: Option<String>,
        /// The size of the result.
        pub tokens: Tokens,
    }
}

/// Where the agents of one exploration or one debate do their reading.
pub struct Desk<'a> {
    cell: &'a Cell<'a>,
    library: &'a Library,
    bundles: &'a [Bundle],
    files: FileTools,
    /// The most turns of tool calls in one attempt.
    turns: u32,
    calls: Mutex<Vec<ToolCallRow>>,
}

/// The tools that one agent has at a desk.
pub struct Kit<'a> {
    desk: &'a Desk<'a>,
    tools: Vec<Tool>,
    /// The results that it has been served; `None` once the tools are put away.
    results: Mutex<Option<Vec<Block>>>,
}

impl<'a> Desk<'a> {
    pub fn new(
        cell: &'a Cell<'a>,
        library: &'a Library,
        bundles: &'a [Bundle],
        turns: u32,
    ) -> Self {
        let files = FileTools::of_bundles(bundles, &library.scope);
        Self { cell, library, bundles, files, turns, calls: Mutex::default() }
    }

    pub fn kit(&'a self, navigates: bool, validates: bool) -> Kit<'a> {
        let navigation = self.files.tools().iter().filter(|_| navigates).cloned();
        let tools = navigation.chain(validates.then(quick_validate)).collect();
        Kit { desk: self, tools, results: Mutex::new(Some(Vec::new())) }
    }

    /// Writes the calls to the output `tool_calls`.
    pub fn publish(&self) {
        self.cell.push("tool_calls", self.calls.lock().clone());
    }

    fn validate(&self, arguments: &str) -> Result<String, String> {
        let hypothesis: Hypothesis =
            serde_json::from_str(arguments).map_err(|error| format!("bad arguments: {error}"))?;
        let shelf = self.library.shelf(hypothesis.bundle_id.as_deref())?;
        let candidate = hypothesis.into_approach(String::new(), shelf.bundle.id()).candidate();
        let ruling = self.library.validate(shelf, &candidate);
        let max_claim = ruling.assessment.map(|assessment| assessment.max_claim);
        Ok(json!({"outcome": ruling.outcome, "reason": ruling.reason, "max_claim": max_claim})
            .to_string())
    }
}

impl Kit<'_> {
    /// As an agent takes it: nothing if it is empty.
    pub fn offer(&self) -> Option<(&dyn Toolbox, u32)> {
        (self.turns() > 0).then_some((self, self.desk.turns))
    }

    /// How many turns of tool calls the agent may take.
    pub fn turns(&self) -> u32 {
        if self.tools.is_empty() || self.results.lock().is_none() { 0 } else { self.desk.turns }
    }

    /// Asks for an answer in the agent's schema, with these tools.
    ///
    /// A server that enforces a schema by a grammar leaves a model no way to call a tool. So the schema
    /// is held back while there are tools, and a reply that misses the form is asked for again with the
    /// schema, no tools, and all that was read. No context mode then fails more often on form alone.
    pub async fn ask<T>(
        &self,
        agent: Agent<'_>,
        step: Step,
        mut prompt: Vec<Message>,
        mut contract: impl FnMut(&Reply) -> Result<T, Vec<String>>,
    ) -> Conversation<T> {
        let cell = self.desk.cell;
        let Some(tools) = self.offer() else {
            return Agent { attempts: FORM_ATTEMPTS, ..agent }
                .ask(cell, step, prompt, contract)
                .await;
        };
        let reading = Agent { schema: None, tools: Some(tools), ..agent };
        let first = reading.ask(cell, step.clone(), prompt.clone(), &mut contract).await;
        if let Some(last) = first.attempts.last() {
            // The turns that are left, and the retry with the schema.
            cell.could_go_on(&last.step, tools.1 + 2 - last.step.turn);
        }
        let missed =
            first.attempts.last().filter(|last| !last.errors.is_empty() && !was_refused(last));
        let (Some(Attempt { reply, errors, .. }), Some(task)) = (missed, prompt.last_mut()) else {
            return first;
        };
        let read = self.results.lock().take().unwrap_or_default();
        let draft = format!(
            "\nYour draft:\n{}\n\nIt was not accepted: {}. Answer in the form that was asked for.",
            without_thinking(&reply.said.text),
            errors.join("; ")
        );
        task.text.0.extend(read.into_iter().chain([cell.block("errors", draft)]));
        let token_limit = agent.token_limit.map(|limit| limit.saturating_sub(first.tokens));
        let step = Step { attempt: step.attempt + 1, ..step };
        let second = Agent { token_limit, ..agent }.ask(cell, step, prompt, contract).await;
        Conversation { tokens: first.tokens + second.tokens, ..second }
    }
}

impl Toolbox for Kit<'_> {
    fn tools(&self, _: &Cell<'_>) -> &[Tool] {
        &self.tools
    }

    fn call<'a>(
        &'a self,
        _: &'a Cell<'a>,
        step: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>> {
        Box::pin(std::future::ready(Ok(self.serve(step, call))))
    }
}

impl Kit<'_> {
    fn serve(&self, step: &Step, call: &ToolCall) -> Block {
        let Desk { cell, bundles, files, calls, .. } = self.desk;
        let is_offered = self.tools.iter().any(|tool| tool.name == call.name);
        let navigated = is_offered.then(|| files.call(&call.name, &call.arguments)).flatten();
        let result = match &navigated {
            Some(navigated) => Ok(navigated.text.clone()),
            None if is_offered => self.desk.validate(&call.arguments),
            None => {
                let names = itertools::join(self.tools.iter().map(|tool| &tool.name), ", ");
                Err(format!("there is no tool `{}`. There are: {names}", call.name))
            }
        };
        let refused = result.is_err().then_some(Access::Malformed);
        let access = navigated.as_ref().map(|navigated| navigated.access).or(refused);
        let block =
            cell.block("tool_result", result.unwrap_or_else(|why| format!("Refused: {why}")));

        let (about, path, concept_id) =
            navigated.map(|found| (found.bundle_id, found.path, found.opened)).unwrap_or_default();
        let served = access.is_none_or(Access::is_served);
        self.results.lock().iter_mut().filter(|_| served).for_each(|read| read.push(block.clone()));
        let mut calls = calls.lock();
        let position = calls.len() + 1;
        calls.push(ToolCallRow {
            bundle_id: if let [only] = bundles { Some(only.id().to_owned()) } else { about },
            phase: step.phase.to_string(),
            position,
            role: step.role.to_string(),
            round: step.round,
            attempt: step.attempt,
            turn: step.turn,
            tool: call.name.clone(),
            arguments: call.arguments.clone(),
            path,
            served,
            access,
            concept_id,
            tokens: block.tokens(),
        });
        block
    }
}

fn quick_validate() -> Tool {
    let when_needed = "Needed only when there are several bundles.";
    Tool {
        name: QUICK_VALIDATE.to_owned(),
        description: "Holds a claimed saving to the price schedule, and gives the highest claim \
            that would pass."
            .to_owned(),
        parameters: json!({
            "type": "object",
            "properties": {
                "bundle_id": {"type": "string", "description": when_needed},
                "codes": {"type": "array", "items": {"type": "string"}},
                "claimed_saving": {"type": "number"},
            },
            "required": ["codes", "claimed_saving"],
        }),
    }
}
