//! `estimate.double_run`: sets `twice` on the rounds whose first run calls for a second.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::{ANSWERS, JOBS};
use crate::estimate::job::{Job, of_a_job};
use crate::estimate::rules::answer::Outcome;
use crate::estimate::rules::gate::Trigger;
use crate::graph::{Cell, CellOperator, Node, ROWS};
use crate::table::{Row, row};
use crate::{Halt, Result};

row! {
    /// What the trigger reads of an answer.
    struct FirstRun {
        spec: Option<u32>,
        part: Option<u32>,
        round: u32,
        outcome: Option<Outcome>,
        score: Option<f64>,
    }
}

of_a_job!(FirstRun);

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let trigger: Trigger = node.config()?;
    node.expect::<Job>(ROWS)?;
    node.expect::<FirstRun>(ANSWERS)?;
    Ok(Box::new(trigger))
}

impl CellOperator for Trigger {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(JOBS, Job::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let (mut rounds, answers) = (cell.rows::<Job>(ROWS)?, cell.rows::<FirstRun>(ANSWERS)?);
            for round in &mut rounds {
                let own = answers
                    .iter()
                    .filter(|answer| (answer.job(), answer.round) == (round.job(), round.round));
                let accepted =
                    own.filter_map(|answer| Some((answer.outcome?, answer.score))).collect_vec();
                let wanted = round.twice
                    || accepted.iter().any(|(outcome, score)| self.fires(*outcome, *score));
                // A second run is not paid for while the first lacks an axis.
                round.twice = wanted && accepted.len() == round.axes.each().count();
            }
            cell.push(JOBS, rounds);
            Ok(())
        }
        .boxed()
    }
}
