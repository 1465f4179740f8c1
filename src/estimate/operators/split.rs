//! Splitting: `estimate.split` has the assessor name a job's parts, and `estimate.review_split` waits
//! for a person to accept them.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use itertools::Itertools;
use serde::Deserialize;

use super::{ATTEMPTS, JOBS, NoKeys, STAND_INS, as_json, gravest, parse, unless};
use crate::estimate::job::{Job, JobId};
use crate::estimate::rules::documents::{Part, Parts};
use crate::estimate::rules::precheck::parts_defects;
use crate::estimate::rules::schema;
use crate::estimate::stand_in;
use crate::estimate::tables::Estimate;
use crate::graph::{Agent, Cell, CellOperator, Node, Question, ROWS, Template};
use crate::model::{Message, OutputSchema, Reply, Speaker, Step};
use crate::table::Row;
use crate::{Halt, Hash, Result};

struct Splitter {
    prompt: Template,
    schema: OutputSchema,
    step: Step,
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        #[serde(rename = "prompt")]
        _prompt: String,
    }

    node.config::<Config>()?;
    let prompt = node.template("prompt", &["spec", "impact"])?;
    node.expect::<Estimate>(ROWS)?;
    node.expect::<Job>(JOBS)?;
    let (schema, step) =
        (OutputSchema::new("parts", schema::parts()), node.step("impact", "splitter", STAND_INS));
    Ok(Box::new(Splitter { prompt, schema, step }))
}

impl CellOperator for Splitter {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(JOBS, Job::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let (estimates, rounds) = (cell.rows::<Estimate>(ROWS)?, cell.rows::<Job>(JOBS)?);
            let parents = estimates
                .iter()
                .filter_map(|row| rounds.iter().rfind(|round| round.job() == row.job()));
            let named = join_all(parents.map(|parent| self.split(cell, parent))).await;
            gravest(named.into_iter().map(|parts| parts.map(|parts| cell.push(JOBS, &parts))))
        }
        .boxed()
    }
}

impl Splitter {
    async fn split(&self, cell: &Cell<'_>, parent: &Job) -> Result<Vec<Job>, Halt> {
        let spec = parent.spec_text.as_str();
        let variables = [("spec", spec.into()), ("impact", parent.analysis().as_str().into())];
        let prompt = vec![Message::new(Speaker::User, cell.render(&self.prompt, &variables)?)];
        let stand_in = |_: &str, _: &[Message]| as_json(&stand_in::documents::parts(spec));
        let precheck = |reply: &Reply| {
            let Parts { parts } = parse(reply)?;
            unless(parts_defects(&parts, spec), parts)
        };
        let agent =
            Agent { schema: Some(&self.schema), attempts: ATTEMPTS, ..Agent::new(&stand_in) };
        let parts = agent.ask(cell, parent.step(&self.step), prompt, precheck).await.answer?;
        let job = |(part, number): (&Part, u32)| Job {
            part_text: Some(part.to_string()),
            rulings: parent.rulings.clone(),
            ..Job::new(JobId { spec: parent.spec, part: Some(number) }, spec.to_owned())
        };
        Ok(parts.iter().zip(1..).map(job).collect())
    }
}

struct Review;

pub fn build_review(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Job>(ROWS)?;
    Ok(Box::new(Review))
}

impl CellOperator for Review {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(JOBS, Job::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let parts = cell.rows::<Job>(ROWS)?;
            gravest(parts.chunk_by(|a, b| a.spec == b.spec).map(|parts| review(cell, parts)))
        }
        .boxed()
    }
}

fn review(cell: &Cell<'_>, parts: &[Job]) -> Result<(), Halt> {
    let listed =
        parts.iter().flat_map(|part| &part.part_text).map(|part| format!("- {part}")).join("\n");
    let text =
        &format!("{}\n# It is too large to size whole. The parts:\n\n{listed}", parts[0].spec_text);
    let subject = &format!("{} ({})", JobId { spec: parts[0].spec, part: None }, Hash::of(text));
    match cell.ask(&Question { kind: "split", subject, text, choices: &["approve", "reject TEXT"] })
    {
        None => Err(Halt::waiting("the split waits for a reviewer")),
        Some(answer) if answer.decision == "approve" => {
            cell.push(JOBS, parts);
            Ok(())
        }
        Some(answer) => Err(Halt::stopped(format!("the split was rejected: {}", answer.text))),
    }
}
