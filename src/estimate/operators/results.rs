//! What a whole ticket has come to, however far its jobs have come.

use itertools::Itertools;

use super::{ESTIMATES, scale};
use crate::estimate::job::{Axes, JobId};
use crate::estimate::rules::deviation;
use crate::estimate::tables::{Deviation, Estimate};
use crate::estimate::totals::{latest, with_totals};
use crate::graph::{AttemptRow, CellOperator, Node, ROWS, computed};
use crate::table::{Row, row};
use crate::{Halt, Result};

const DEVIATIONS: &str = "deviations";

row! {
    /// The job that an attempt was about, if any.
    struct Numbers {
        spec_number: Option<u32>,
        part_number: Option<u32>,
    }
}

/// `estimate.deviations`: what agents reported in their attempts, the rejected ones too.
pub fn deviations(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<AttemptRow>(ROWS)?;
    node.despite_halts();
    computed([(DEVIATIONS, Deviation::schema())], |cell| {
        for said in cell.pieces(ROWS).iter().flat_map(|rows| rows.one_by_one()) {
            let attempts = said.view::<AttemptRow>()?;
            let AttemptRow { ref role, round, run, attempt, ref reply, .. } = attempts[0];
            let Some(deviation) = deviation(reply) else { continue };
            let Numbers { spec_number: spec, part_number: part } = said.to_vec()?.remove(0);
            let (job, role) = (JobId { spec, part }, role.to_string());
            cell.push(DEVIATIONS, [Deviation { job, role, round, run, attempt, deviation }]);
        }
        Ok(())
    })
}

/// `estimate.gate`: each job's latest result goes into the ticket's, and any stop outcome stops the cell.
pub fn gate(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let scale = scale(node)?;
    node.expect::<Estimate>(ROWS)?;
    node.despite_halts();
    let anchors = scale.anchors().iter().filter_map(|anchor| anchor.ticket.clone()).collect_vec();
    let scale_hash = Some(scale.hash());
    computed([(ESTIMATES, Estimate::schema())], move |cell| {
        let jobs = latest(cell.rows::<Estimate>(ROWS)?);
        let stops = jobs.iter().filter_map(stop_reason).join("; ");
        if !jobs.iter().filter(|job| job.score.is_some()).map(|job| job.scale_hash).all_equal() {
            let id = &cell.key().item_id;
            cell.run().notice(format!(
                "the ticket {id} has scores on different scales, and so no sum\n  \
                 hint: `svep answer DIR {id} correction TEXT --subject spec-N` sizes a job again, on today's scale"
            ));
        }
        let anchor = anchors.contains(&cell.key().item_id);
        let noted =
            |row: Estimate| Estimate { scale_hash: row.scale_hash.or(scale_hash), anchor, ..row };
        cell.push(ESTIMATES, with_totals(jobs).into_iter().map(noted).collect_vec());
        if stops.is_empty() { Ok(()) } else { Err(Halt::stopped(stops)) }
    })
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
