//! `estimate.gate`: the jobs' results become the ticket's, and any stop outcome stops the cell.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::{ESTIMATES, ScaleKey, scale};
use crate::estimate::job::Axes;
use crate::estimate::tables::Estimate;
use crate::estimate::totals::with_totals;
use crate::graph::{Cell, CellOperator, Node, ROWS};
use crate::table::Row;
use crate::{Halt, Hash, ItemId, Result};

struct Gate {
    scale_hash: Hash,
    anchor_tickets: Vec<ItemId>,
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let scale = scale(node, &node.config::<ScaleKey>()?.scale)?;
    node.expect::<Estimate>(ROWS)?;
    let anchor_tickets =
        scale.anchors().iter().filter_map(|anchor| anchor.ticket.clone()).collect();
    Ok(Box::new(Gate { scale_hash: scale.hash(), anchor_tickets }))
}

impl CellOperator for Gate {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(ESTIMATES, Estimate::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let jobs = cell.rows::<Estimate>(ROWS)?;
            let stops = jobs.iter().filter_map(stop_reason).join("; ");
            let anchor = self.anchor_tickets.contains(&cell.key().item_id);
            let on_scale = |row| Estimate { scale_hash: Some(self.scale_hash), anchor, ..row };
            cell.push(ESTIMATES, with_totals(jobs).into_iter().map(on_scale).collect_vec());
            if stops.is_empty() { Ok(()) } else { Err(Halt::stopped(stops)) }
        }
        .boxed()
    }
}

fn stop_reason(job: &Estimate) -> Option<String> {
    let outcome = job.outcome.filter(|outcome| outcome.stops())?;
    let place = job.job().label().map(|label| format!("{label}: ")).unwrap_or_default();
    let differing = match job.disagreeing {
        None => String::new(),
        Some(Axes::Both) => " (the two runs differ on class and score)".to_owned(),
        Some(axis) => format!(" (the two runs differ on the {axis})"),
    };
    Some(format!("{place}{outcome}{differing}"))
}
