//! `model`: one prompt per row.

use std::borrow::Cow;
use std::num::NonZeroU32;

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::answer::Shape;
use super::checks::Checks;
use super::lookup::{self, Lookups};
use super::prompt::{self, Prompt};
use super::tools::Offer;
use crate::graph::{
    Agent, Attempt, AttemptRow, Brief, Cell, CellOperator, Checked, Ending, Node, Operator, Retry,
    StandIn, Toolbox, Tries,
};
use crate::model::{Message, Reply, Said, Speaker, Step};
use crate::table::{Row, Rows, assemble, with_columns};
use crate::{Error, Halt, Result, Status, Tokens};

pub const OPERATOR: Operator = Operator::row("model", build).with_side_outputs();

const ANSWERS: &str = "answers";
const ATTEMPTS: &str = "attempts";
/// `example` gives the plainest answer that fits the schema, and `echo` gives the prompt back.
const STAND_INS: &[&str] = &["example", "echo"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    prompt: Option<Value>,
    messages: Option<String>,
    system: Option<String>,
    schema: Option<Value>,
    answer_field: Option<String>,
    output: Option<String>,
    phase: Option<String>,
    role: Option<String>,
    run: Option<NonZeroU32>,
    attempts: Option<NonZeroU32>,
    retry: Option<Retry>,
    required: Option<bool>,
    #[serde(default)]
    tools: IndexMap<String, lookup::Config>,
    max_turns: Option<u32>,
    mcp: Option<bool>,
    #[serde(rename = "checks")]
    _checks: Option<IgnoredAny>,
    #[serde(rename = "toolboxes")]
    _toolboxes: Option<IgnoredAny>,
    #[serde(rename = "stand_in")]
    _stand_in: Option<IgnoredAny>,
}

struct Ask {
    step: Step,
    prompt: Prompt,
    checks: Checks,
    attempts: u32,
    retry: Retry,
    lookups: Lookups,
    toolboxes: Vec<Box<dyn Toolbox>>,
    max_turns: u32,
    takes_mcp: bool,
    stand_in: Option<Box<dyn StandIn>>,
    is_required: bool,
    /// The answer's columns where there is none, which hide those of an earlier answer.
    no_answer: Rows,
    outputs: Vec<(&'static str, SchemaRef)>,
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    let stand_in = node
        .nested("stand_in", "stand_in")?
        .pop()
        .map(|it| it.plugin::<dyn StandIn>("stand_in"))
        .transpose();
    let toolboxes = node
        .nested("toolboxes", "toolbox")?
        .into_iter()
        .map(|it| it.plugin::<dyn Toolbox>("toolbox"));
    let toolboxes: Result<Vec<_>> = toolboxes.collect();
    let lookups =
        Lookups::new(node, config.tools).map_err(|error| error.at(node.place_of("tools")));
    let output = config.output.as_deref().unwrap_or("answer");
    let shape = Shape::new(
        output,
        config.schema,
        config.answer_field,
        &["item_id", "variant", "repeat", "status"],
    );
    let shape = shape.map_err(|error| error.at(node.place_of("schema")));
    let checks = shape.and_then(|shape| Checks::new(node, shape, config.output.is_some()));
    let rules = checks.iter().flat_map(|checks| &checks.rules);
    let given = rules.flat_map(|rule| rule.variables()).copied().collect();
    let keys =
        prompt::Keys { system: config.system, messages: config.messages, prompt: config.prompt };
    // The variables of a rule or a toolbox that has an error would be reported as unknown.
    let lacks_variables = toolboxes.is_err() || (checks.is_err() && config._checks.is_some());
    let prompt = if lacks_variables {
        Err(Error::already_reported())
    } else {
        Prompt::new(node, keys, given)
    };
    let errors = [
        prompt.as_ref().err(),
        checks.as_ref().err(),
        lookups.as_ref().err(),
        toolboxes.as_ref().err(),
        stand_in.as_ref().err(),
    ];
    Error::all(errors.into_iter().flatten().cloned())?;
    let (checks, toolboxes, stand_in) = (checks?, toolboxes?, stand_in?);

    let [phase, role] =
        [&config.phase, &config.role].map(|name| name.as_deref().unwrap_or(node.own_name()));
    let step = node.step(phase, role, stand_in.as_ref().map_or(STAND_INS, |it| it.names()));
    let is_required = config.required.unwrap_or(true);
    let notes = [checks.count_attempts().then(Tries::schema), (!is_required).then(Ending::schema)];
    let answers =
        notes.iter().flatten().fold(checks.columns.clone(), |all, more| with_columns(&all, more));
    let attempts = with_columns(&checks.columns, &AttemptRow::schema());
    let mut outputs = vec![(ANSWERS, node.beside(&answers)?), (ATTEMPTS, node.beside(&attempts)?)];
    outputs.extend(checks.rules.iter().flat_map(|rule| rule.outputs()));
    outputs.extend(toolboxes.iter().flat_map(|toolbox| toolbox.outputs()));
    let can_be_wrong = checks.shape.wants_json() || checks.has_any();
    Ok(Box::new(Ask {
        step: Step { run: config.run.map_or(1, Into::into), ..step },
        prompt: prompt?,
        attempts: config.attempts.map_or(if can_be_wrong { 2 } else { 1 }, Into::into),
        retry: config.retry.unwrap_or(if checks.has_any() { Retry::Answer } else { Retry::Errors }),
        lookups: lookups?,
        max_turns: config.max_turns.unwrap_or(8),
        takes_mcp: config.mcp != Some(false) && config.max_turns != Some(0),
        no_answer: assemble(&checks.columns, 1, |_| None)?.into(),
        checks,
        toolboxes,
        stand_in,
        is_required,
        outputs,
    }))
}

impl CellOperator for Ask {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        self.outputs.clone()
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        self.answer(cell).boxed()
    }
}

impl Ask {
    async fn answer(&self, cell: &Cell<'_>) -> Result<(), Halt> {
        let brief = self.brief(cell)?;
        let prompt = self.prompt.render(cell, &brief)?;
        let stand_in = |name: &str, messages: &[Message]| self.stand_in(cell, name, messages);
        let toolboxes =
            self.toolboxes.iter().map(AsRef::as_ref).chain([&self.lookups as &dyn Toolbox]);
        let servers = cell.run().mcp.as_ref().filter(|_| self.takes_mcp);
        let offer = Offer::of(toolboxes, servers, cell)?.filter(|_| self.max_turns > 0);
        let agent = Agent {
            schema: brief.schema.as_deref(),
            tools: offer.as_ref().map(|offer| (offer as &dyn Toolbox, self.max_turns)),
            attempts: brief.attempts,
            retry: self.retry,
            // An agent counts its tokens only under a limit.
            token_limit: brief.token_limit.or((!self.is_required).then_some(Tokens(u64::MAX))),
            stand_in: &stand_in,
        };
        let mut read = Vec::new();
        let contract = |reply: &Reply| match self.checks.read(cell, &reply.said) {
            Ok(Checked { row, errors }) => {
                read.extend(cell.wants(ATTEMPTS).then(|| row.clone()));
                if errors.is_empty() { Ok(Ok(row)) } else { Err(errors) }
            }
            Err(fault) => Ok(Err(fault)),
        };
        let talk = agent.ask(cell, brief.step.clone(), prompt, contract).await;
        let answer = talk
            .answer
            .map(|answer| answer.map(|row| row.unwrap_or_else(|| self.no_answer.clone())));
        if let Ok(Err(fault)) = answer {
            return Err(fault.into());
        }
        let tries =
            self.checks.count_attempts().then(|| vec![Tries { attempts: talk.attempts.len() }]);
        self.record(cell, talk.attempts, read);

        let ending = |error| {
            vec![Ending { error, tokens_used: talk.tokens, out_of_tokens: talk.out_of_tokens }]
        };
        let added = match answer {
            Ok(row) if self.is_required => row?,
            Ok(row) => row?.beside(ending(None)),
            Err(halt) if self.is_required || halt.status() != Status::Failed => return Err(halt),
            Err(halt) => self.no_answer.clone().beside(ending(Some(halt.reason().to_owned()))),
        };
        cell.push_beside(ANSWERS, tries.into_iter().fold(added, Rows::beside));
        Ok(())
    }

    fn brief(&self, cell: &Cell<'_>) -> Result<Brief<'_>, Halt> {
        let mut brief = Brief {
            step: cell.place(&self.step),
            variables: Vec::new(),
            opening: Vec::new(),
            schema: self.checks.shape.schema().map(Cow::Borrowed),
            attempts: self.attempts,
            token_limit: None,
        };
        self.checks.rules.iter().try_for_each(|rule| rule.brief(cell, &mut brief))?;
        Ok(brief)
    }

    fn stand_in(&self, cell: &Cell<'_>, name: &str, messages: &[Message]) -> Said {
        let is_guess = || cell.is_planning() && cell.model(&self.step).builtin().is_none();
        match (&self.stand_in, name, messages.last()) {
            (Some(own), ..) => own.say(cell, name, messages),
            (_, _, Some(last)) if is_guess() => self.likely_reply(last),
            (_, "echo", Some(last)) => last.text.to_string().into(),
            _ => self.checks.shape.example().into(),
        }
    }

    /// What a plan takes a real model to do: one turn of tool calls, and then an answer.
    fn likely_reply(&self, last: &Message) -> Said {
        let tool_calls = self.lookups.likely_calls();
        if tool_calls.is_empty() || self.max_turns == 0 || last.speaker == Speaker::Tool {
            return self.checks.shape.likely().into();
        }
        Said { tool_calls, ..Said::default() }
    }

    /// `read` is what the checks made of each attempt that came before them.
    fn record(&self, cell: &Cell<'_>, attempts: Vec<Attempt>, read: Vec<Option<Rows>>) {
        let mut read = read.into_iter();
        for attempt in attempts.into_iter().filter(|_| cell.wants(ATTEMPTS)) {
            let row = if attempt.was_read { read.next().flatten() } else { None };
            let about = vec![AttemptRow::new(cell.model(&attempt.step), attempt)];
            cell.push_beside(ATTEMPTS, row.unwrap_or_else(|| self.no_answer.clone()).beside(about));
        }
    }
}
