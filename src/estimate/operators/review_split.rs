//! `estimate.review_split`: a job's parts go on only once a person has accepted them.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::{JOBS, NoKeys, gravest};
use crate::estimate::job::{Job, JobId};
use crate::graph::{Cell, CellOperator, Node, Question, ROWS};
use crate::table::Row;
use crate::{Halt, Hash, Result};

struct Review;

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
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
