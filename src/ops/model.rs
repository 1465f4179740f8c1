//! `model`: one prompt per row.

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::answer::Shape;
use super::lookup::{self, Lookups};
use super::prompt::{self, Prompt};
use crate::graph::{Agent, Cell, CellOperator, ITEMS, Node, Operator, ROWS, Toolbox};
use crate::model::{Message, Said, Speaker, Step};
use crate::{Error, Halt, Result};

pub const OPERATOR: Operator = Operator::cell("model", build);

const OUTPUT: &str = "answers";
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
    attempts: Option<std::num::NonZeroU32>,
    #[serde(default)]
    tools: IndexMap<String, lookup::Config>,
    max_turns: Option<u32>,
}

struct Ask {
    step: Step,
    prompt: Prompt,
    shape: Shape,
    attempts: u32,
    tools: Lookups,
    max_turns: u32,
    /// The columns of the rows that the output keeps.
    kept: Vec<usize>,
    schema: SchemaRef,
}

fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    let name = node.name().rsplit('.').next().unwrap_or_default();
    let step = node.step(config.phase.as_deref().unwrap_or(name), name, STAND_INS);
    let (rows, items) = (node.schema(ROWS)?, node.schema(ITEMS)?);
    let keys =
        prompt::Keys { system: config.system, messages: config.messages, prompt: config.prompt };
    let prompt = Prompt::new(node, keys);
    let output = config.output.as_deref().unwrap_or("answer");
    let shape = Shape::new(
        output,
        config.schema,
        config.answer_field,
        &["item_id", "variant", "repeat", "status"],
    );
    let shape = shape.map_err(|error| error.at(node.place_of("schema")));
    let tools = Lookups::new(node, config.tools).map_err(|error| error.at(node.place_of("tools")));
    Error::all(
        [prompt.as_ref().err(), shape.as_ref().err(), tools.as_ref().err()]
            .into_iter()
            .flatten()
            .cloned(),
    )?;
    let (prompt, shape, tools) = (prompt?, shape?, tools?);

    // A chain of nodes hands its columns on. The item's own are always at hand, and are not repeated.
    let replaced = |name: &str| shape.fields().any(|field| field.name().eq_ignore_ascii_case(name));
    let is_kept = |field: &arrow::datatypes::FieldRef| {
        !items.fields().iter().any(|own| own == field)
            && field.name() != "item_id"
            && !replaced(field.name())
    };
    let kept: Vec<_> = itertools::Itertools::positions(rows.fields().iter(), is_kept).collect();
    let fields = kept.iter().map(|&column| rows.field(column)).chain(shape.fields());
    let schema = Schema::new(fields.cloned().collect::<Vec<_>>()).into();
    let attempts = config.attempts.map_or(if shape.wants_json() { 2 } else { 1 }, Into::into);
    let max_turns = config.max_turns.unwrap_or(8);
    Ok(Box::new(Ask { step, prompt, shape, attempts, tools, max_turns, kept, schema }))
}

impl CellOperator for Ask {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(OUTPUT, self.schema.clone())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let answers =
                join_all((0..cell.batch(ROWS).num_rows()).map(|row| self.answer(cell, row))).await;
            let halts = answers
                .into_iter()
                .filter_map(|answer| answer.map(|batch| cell.push_batch(OUTPUT, batch)).err());
            Halt::gravest(halts).map_or(Ok(()), Err)
        }
        .boxed()
    }
}

impl Ask {
    /// What a plan takes a real model to do: one turn of tool calls, and then an answer.
    fn likely_reply(&self, last: &Message) -> Said {
        let tool_calls = self.tools.likely_calls();
        if tool_calls.is_empty() || self.max_turns == 0 || last.speaker == Speaker::Tool {
            return self.shape.likely().into();
        }
        Said { tool_calls, ..Said::default() }
    }

    async fn answer(&self, cell: &Cell<'_>, row: usize) -> Result<RecordBatch, Halt> {
        let rows = cell.batch(ROWS);
        let prompt = self.prompt.render(cell, row)?;

        let is_guess = cell.is_planning() && cell.model(&self.step).builtin().is_none();
        let stand_in = |name: &str, messages: &[Message]| match (name, messages.last()) {
            (_, Some(last)) if is_guess => self.likely_reply(last),
            ("echo", Some(last)) => Said::from(last.text.to_string()),
            _ => Said::from(self.shape.example()),
        };
        let tools = (!self.tools.tools().is_empty())
            .then_some((&self.tools as &dyn Toolbox, self.max_turns));
        let agent = Agent {
            schema: self.shape.schema(),
            tools,
            attempts: self.attempts,
            ..Agent::new(&stand_in)
        };
        let part = (rows.num_rows() > 1).then(|| (row + 1).to_string().into());
        let asked = agent.ask(cell, Step { part, ..self.step.clone() }, prompt, |reply| {
            self.shape.read(&reply.said.text)
        });
        let answer = asked.await.answer?;

        let kept = self.kept.iter().map(|&column| rows.column(column).slice(row, 1));
        let columns = kept.chain(self.shape.arrays(&answer)).collect();
        Ok(RecordBatch::try_new(self.schema.clone(), columns).map_err(Error::from)?)
    }
}
