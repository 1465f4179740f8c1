//! `estimate.judge`: compares the runs, stamps the answers, and gives each job its result.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::{ANSWERS, DISAGREEMENTS, ESTIMATES, ScaleKey, scale};
use crate::estimate::job::Job;
use crate::estimate::rounds::Record;
use crate::estimate::rules::scale::Scale;
use crate::estimate::tables::{AnswerRow, Disagreement, Estimate};
use crate::graph::{Cell, CellOperator, Node, ROWS};
use crate::table::Row;
use crate::{Halt, Result};

struct Judge(Scale);

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let scale = scale(node, &node.config::<ScaleKey>()?.scale)?;
    node.expect::<Job>(ROWS)?;
    node.expect::<AnswerRow>(ANSWERS)?;
    Ok(Box::new(Judge(scale)))
}

impl CellOperator for Judge {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![
            (ESTIMATES, Estimate::schema()),
            (ANSWERS, AnswerRow::schema()),
            (DISAGREEMENTS, Disagreement::schema()),
        ]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let mut answers = cell.rows(ANSWERS)?;
            for rounds in Job::by_job(&cell.rows(ROWS)?) {
                let record = Record::of(rounds, &mut answers, &self.0)?;
                cell.push(ESTIMATES, [record.estimate(&rounds[rounds.len() - 1])]);
                cell.push(ANSWERS, record.answers);
                cell.push(DISAGREEMENTS, record.disagreements);
            }
            Ok(())
        }
        .boxed()
    }
}
