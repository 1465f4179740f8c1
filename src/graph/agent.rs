//! The one agent loop: a prompt, any tool turns, a contract, and a retry that lists the errors.

use super::{Cell, Toolbox};
use crate::model::{Message, Outcome, OutputSchema, Reply, Request, Speaker, StandInFn, Step};
use crate::tokens::{Block, Text};
use crate::{Halt, Tokens};

/// What a model is told in place of tool results that it has no turn left to use.
const LAST_TURN: &str = "\n\nThat was the last tool call that is allowed. Give your answer now.";

/// The name of the block that tells a model what was wrong with its answer.
pub const ERRORS: &str = "errors";
/// The name that a toolbox gives a result which only refuses the call, and is not worth showing again.
pub const REFUSAL: &str = "tool_refusal";

/// What a model is shown of its rejected answer, besides the prompt.
#[derive(Debug, Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Retry {
    /// What was wrong with it.
    Errors,
    /// That, and the answer itself.
    Answer,
    /// A server that enforces a schema by a grammar leaves a model no way to call a tool. So the schema
    /// is held back while there are tools, and a retry has the schema, no tools, the answer and all that
    /// was read. With no tools to begin with, it is `Errors`.
    WithoutTools,
}

impl Retry {
    /// What follows the prompt after a rejected answer.
    pub fn notice(errors: &[String]) -> String {
        let errors = errors.join("\n- ");
        format!("\n\nYour previous answer was not accepted:\n- {errors}\nAnswer again, in full.")
    }
}

/// How a model is asked for one answer.
#[derive(Clone, Copy)]
pub struct Agent<'a> {
    /// The shape that the provider is asked to keep to. Checking it is the contract's job.
    pub schema: Option<&'a OutputSchema>,
    /// Its tools, and how many turns of tool calls one attempt may take.
    pub tools: Option<(&'a dyn Toolbox, u32)>,
    /// How many times it may try to meet the contract.
    pub attempts: u32,
    /// What it is told when it must try again.
    pub retry: Retry,
    /// It sends no prompt that would take its calls past this many tokens.
    pub token_limit: Option<Tokens>,
    /// How the `builtin` models answer.
    pub stand_in: StandInFn<'a>,
}

/// The last reply of one attempt, and what was wrong with it.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// The place of that reply's call.
    pub step: Step,
    /// The reply.
    pub reply: Reply,
    /// Empty if it met the contract.
    pub errors: Vec<String>,
    /// False if it was no answer at all, and so never came before the contract.
    pub was_read: bool,
}

/// All that came of asking.
#[derive(Debug)]
pub struct Conversation<T> {
    /// What the contract made of the accepted reply, or why there is none.
    pub answer: Result<T, Halt>,
    /// Every attempt that got as far as an answer, the accepted one last.
    pub attempts: Vec<Attempt>,
    /// The prompts and outputs of all its calls, as svep counts them, so the same whoever bills them.
    /// Only counted under a [`Agent::token_limit`].
    pub tokens: Tokens,
    /// Whether it ended at the token limit.
    pub out_of_tokens: bool,
}

impl Agent<'_> {
    /// Asks until `contract` accepts a reply. A retry gets the original prompt and the latest errors.
    /// Attempts are numbered on from `step.attempt`.
    pub async fn ask<T>(
        &self,
        cell: &Cell<'_>,
        step: Step,
        prompt: Vec<Message>,
        mut contract: impl FnMut(&Reply) -> Result<T, Vec<String>>,
    ) -> Conversation<T> {
        let mut talk = Talk {
            agent: self,
            tools: self.tools,
            read: Vec::new(),
            cell,
            step,
            messages: prompt,
            tokens: Tokens(0),
            out_of_tokens: false,
        };
        let mut attempts = Vec::new();
        let answer = match talk.inherit(&mut attempts, &mut contract).transpose() {
            Some(answer) => answer,
            None => talk.until_accepted(&mut attempts, &mut contract).await,
        };
        Conversation { answer, attempts, tokens: talk.tokens, out_of_tokens: talk.out_of_tokens }
    }
}

struct Talk<'a> {
    agent: &'a Agent<'a>,
    /// The agent's, until they are withdrawn.
    tools: Option<(&'a dyn Toolbox, u32)>,
    /// What the tools have served.
    read: Vec<Block>,
    cell: &'a Cell<'a>,
    step: Step,
    messages: Vec<Message>,
    tokens: Tokens,
    out_of_tokens: bool,
}

impl Talk<'_> {
    /// Ends as the conversation did that the run's [heritage](super::Heritage) has for this place.
    /// `None` if there is none, or if it had yet to end.
    fn inherit<T>(
        &self,
        attempts: &mut Vec<Attempt>,
        contract: &mut impl FnMut(&Reply) -> Result<T, Vec<String>>,
    ) -> Result<Option<T>, Halt> {
        let Some(inherited) = self.cell.inherited(&self.step).map_err(Halt::pending)? else {
            return Ok(None);
        };
        let (mut answer, mut made) = (None, Vec::new());
        for (number, (step, mut reply)) in (1..).zip(inherited.replies.clone()) {
            let is_last = number == inherited.replies.len();
            if let Some(schema) = self.agent.schema {
                self.cell.model(&step).respell(schema, &mut reply);
            }
            let flaw = flaw(&reply);
            let was_read = flaw.is_none();
            let read = || flaw.map_or_else(|| contract(&reply), |flaw| Err(vec![flaw]));
            let stands = |verdict: &Result<_, _>| is_last && verdict.is_ok();
            let errors = match self.cell.reread(is_last && inherited.is_accepted, read, stands) {
                Ok(_) if !is_last => vec!["it broke the contract of its day".to_owned()],
                Ok(read) => {
                    answer = Some(read);
                    Vec::new()
                }
                Err(errors) => errors,
            };
            made.push(Attempt { step, reply, errors, was_read });
        }
        let is_spent = made.len() >= self.agent.attempts as usize
            && made.last().is_some_and(|last| last.reply.said.tool_calls.is_empty());
        if answer.is_none() && !is_spent && !inherited.is_accepted {
            return Ok(None);
        }
        self.cell.take_over(&inherited).map_err(Halt::pending)?;
        let errors = made.last().map(|last| last.errors.join("; ")).unwrap_or_default();
        attempts.append(&mut made);
        answer.map(Some).ok_or_else(|| Halt::failed(format!("{}: {errors}", self.step.role)))
    }

    async fn until_accepted<T>(
        &mut self,
        attempts: &mut Vec<Attempt>,
        contract: &mut impl FnMut(&Reply) -> Result<T, Vec<String>>,
    ) -> Result<T, Halt> {
        let (prompt_messages, prompt_blocks) =
            (self.messages.len(), self.messages.last().map_or(0, |last| last.text.0.len()));
        let mut attempts_left = self.agent.attempts.max(1);
        loop {
            attempts_left -= 1;
            let reply = self.attempt().await?;
            let calls = self.tools.map_or(0, |(_, turns)| turns) + 1;
            let calls_per_retry = if self.withdraws_tools() { 1 } else { calls };
            self.cell
                .could_go_on(&self.step, calls - self.step.turn + attempts_left * calls_per_retry);
            let flaw = flaw(&reply);
            let was_read = flaw.is_none();
            let verdict = flaw.map_or_else(|| contract(&reply), |flaw| Err(vec![flaw]));
            let hopeless = matches!(reply.outcome, Outcome::Refused | Outcome::Rejected);
            let errors = verdict.as_ref().err().cloned().unwrap_or_default();
            attempts.push(Attempt { step: self.step.clone(), reply, errors, was_read });
            let errors = match verdict {
                Ok(answer) => return Ok(answer),
                Err(errors) if hopeless || attempts_left == 0 => {
                    return Err(Halt::failed(format!("{}: {}", self.step.role, errors.join("; "))));
                }
                Err(errors) => errors,
            };

            let said =
                attempts.last().map_or("", |it| super::without_thinking(&it.reply.said.text));
            let added = self.after_rejection(said, &errors);
            self.messages.truncate(prompt_messages);
            if let Some(last) = self.messages.last_mut() {
                last.text.0.truncate(prompt_blocks);
                last.text.0.extend(added);
            }
            self.tools = self.tools.filter(|_| !self.withdraws_tools());
            self.step.attempt += 1;
        }
    }

    fn withdraws_tools(&self) -> bool {
        self.agent.retry == Retry::WithoutTools && self.agent.tools.is_some()
    }

    /// What a retry has after the prompt.
    fn after_rejection(&self, said: &str, errors: &[String]) -> Vec<Block> {
        if self.withdraws_tools() {
            let draft = format!(
                "\nYour draft:\n{said}\n\nIt was not accepted: {}. Answer in the form that was asked for.",
                errors.join("; ")
            );
            return self.read.iter().cloned().chain([self.cell.block(ERRORS, draft)]).collect();
        }
        let shows_answer = self.agent.retry == Retry::Answer && !said.is_empty();
        let answer =
            shows_answer.then(|| self.cell.block("reply", format!("\n\nYou answered:\n{said}")));
        answer.into_iter().chain([self.cell.block(ERRORS, Retry::notice(errors))]).collect()
    }

    /// Calls the model, and again with each batch of tool results, until it answers.
    async fn attempt(&mut self) -> Result<Reply, Halt> {
        self.step.turn = 1;
        loop {
            let mut reply = self.call().await?;
            if let Some(schema) = self.agent.schema {
                self.cell.model(&self.step).respell(schema, &mut reply);
            }
            let wants_tools = reply.outcome == Outcome::Ok && !reply.said.tool_calls.is_empty();
            let Some((toolbox, turns)) =
                self.tools.filter(|&(_, turns)| wants_tools && self.step.turn <= turns)
            else {
                return Ok(reply);
            };
            let said = reply.said;
            let mut results = Vec::with_capacity(said.tool_calls.len());
            for call in &said.tool_calls {
                let result = toolbox.call(self.cell, &self.step, call).await?;
                if self.withdraws_tools() && &**result.name() != REFUSAL {
                    self.read.push(result.clone());
                }
                let tool_call_id = Some(call.id.clone());
                results.push(Message { tool_call_id, ..Message::new(Speaker::Tool, result) });
            }
            if let Some(last) = results.last_mut().filter(|_| self.step.turn == turns) {
                last.text.0.push(self.cell.block(super::INSTRUCTIONS, LAST_TURN));
            }
            let text = Text(
                (!said.text.is_empty())
                    .then(|| self.cell.block("reply", said.text))
                    .into_iter()
                    .collect(),
            );
            self.messages.push(Message {
                tool_calls: said.tool_calls,
                native: said.native,
                ..Message::new(Speaker::Assistant, text)
            });
            self.messages.append(&mut results);
            self.step.turn += 1;
        }
    }

    async fn call(&mut self) -> Result<Reply, Halt> {
        let Agent { schema, token_limit, stand_in, .. } = *self.agent;
        let schema = schema.filter(|_| !(self.withdraws_tools() && self.tools.is_some()));
        let tools = self.tools.map_or(&[][..], |(toolbox, _)| toolbox.tools(self.cell));
        let request = Request { messages: &self.messages, schema, tools, stand_in };
        let Some(limit) = token_limit else { return self.cell.call(&self.step, request).await };
        let prompt = request.counted_tokens();
        if self.tokens + prompt > limit {
            self.out_of_tokens = true;
            return Err(Halt::failed(format!("{}: the token limit was reached", self.step.role)));
        }
        let reply = self.cell.call(&self.step, request).await?;
        self.tokens += prompt + reply.said.tokens();
        Ok(reply)
    }
}

/// Why a reply is no answer at all.
fn flaw(reply: &Reply) -> Option<String> {
    let cause = || reply.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
    Some(match reply.outcome {
        Outcome::Ok if !reply.said.tool_calls.is_empty() => {
            "the reply called a tool, when an answer was due".to_owned()
        }
        Outcome::Ok if !super::without_thinking(&reply.said.text).is_empty() => return None,
        Outcome::Ok | Outcome::Empty => "the reply was empty".to_owned(),
        Outcome::CutOff => {
            reply.odd_ending().unwrap_or("the reply was cut off at the output limit").to_owned()
        }
        Outcome::Refused => format!("the model refused{}", cause()),
        _ => format!("the request was rejected{}", cause()),
    })
}
