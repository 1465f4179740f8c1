//! `estimate.split`: the assessor names the parts of a job that has no ceiling.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use serde::Deserialize;

use super::{ATTEMPTS, DEVIATIONS, JOBS, STAND_INS, as_json, deviations, gravest, parse, unless};
use crate::estimate::job::{Job, JobId};
use crate::estimate::rules::documents::{Part, Parts};
use crate::estimate::rules::precheck::parts_defects;
use crate::estimate::rules::schema;
use crate::estimate::stand_in;
use crate::estimate::tables::{Deviation, Estimate};
use crate::graph::{Agent, Cell, CellOperator, Node, ROWS, Template};
use crate::model::{Message, OutputSchema, Reply, Speaker, Step};
use crate::table::Row;
use crate::{Halt, Result};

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
        vec![(JOBS, Job::schema()), (DEVIATIONS, Deviation::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let (estimates, rounds) = (cell.rows::<Estimate>(ROWS)?, cell.rows::<Job>(JOBS)?);
            let parents = estimates
                .iter()
                .filter_map(|row| rounds.iter().rfind(|round| round.job() == row.job()));
            let named = join_all(parents.map(|parent| self.split(cell, parent))).await;
            gravest(named.into_iter().map(|named| {
                let (reported, parts) = named?;
                cell.push(DEVIATIONS, reported);
                parts.map(|parts| cell.push(JOBS, parts))
            }))
        }
        .boxed()
    }
}

/// What the agent reported, and the parts or why there are none.
type Named = (Vec<Deviation>, Result<Vec<Job>, Halt>);

impl Splitter {
    async fn split(&self, cell: &Cell<'_>, parent: &Job) -> Result<Named, Halt> {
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
        let talk = agent.ask(cell, parent.step(&self.step), prompt, precheck).await;
        let job = |(part, number): (&Part, u32)| Job {
            part_text: Some(part.to_string()),
            rulings: parent.rulings.clone(),
            ..Job::new(JobId { spec: parent.spec, part: Some(number) }, spec.to_owned())
        };
        let parts = talk.answer.map(|parts| parts.iter().zip(1..).map(job).collect());
        Ok((deviations(parent.job(), &talk.attempts), parts))
    }
}
