//! What a job's round is to do: the first round, the double run, and the round after a ruling.

use std::sync::Arc;

use itertools::Itertools;

use super::rounds::Dispute;
use super::{ANSWERS, JOBS};
use crate::estimate::agents::Sizing;
use crate::estimate::job::{Axes, Job, JobId};
use crate::estimate::rules::Trigger;
use crate::estimate::rules::documents::quoted_ruling;
use crate::estimate::tables::{Ruling, RulingKind};
use crate::graph::{CellOperator, Decided, Node, ROWS, computed};
use crate::table::{Row, row};
use crate::{Hash, Result};

const RULINGS: &str = "rulings";

row! {
    /// A member of a draft's specs.
    struct Spec {
        spec: Arc<str>,
        spec_number: Option<u32>,
        manifest_hash: Hash,
    }
}

row! {
    /// How many specs the draft had, or else the member of a job's parts.
    struct Origin {
        spec_count: Option<u32>,
        part: Option<Arc<str>>,
        part_number: Option<u32>,
        rulings: Option<String>,
        read: Option<Arc<str>>,
    }
}

/// `estimate.job`: a spec, or a part of one, becomes a job.
pub fn first_round(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<Spec>(ROWS)?;
    computed([(JOBS, Job::schema())], |cell| {
        let Spec { spec, spec_number, manifest_hash } = cell.row()?;
        let Origin { spec_count, part, part_number, rulings, read } = cell.row()?;
        let id = JobId { spec: spec_number.filter(|_| spec_count != Some(1)), part: part_number };
        let rulings = rulings.unwrap_or_default();
        cell.push(JOBS, [Job { rulings, read, ..Job::new(id, spec, part, manifest_hash) }]);
        Ok(())
    })
}

/// `estimate.trigger`: sets `twice` on a job whose first run calls for a second.
pub fn trigger(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let trigger: Trigger = node.config()?;
    node.expect::<Job>(ROWS).and(node.expect::<Sizing>(ANSWERS))?;
    node.despite_halts();
    computed([(JOBS, Job::schema())], move |cell| {
        let (job, answers) = (cell.row::<Job>()?, cell.rows::<Sizing>(ANSWERS)?);
        let accepted =
            answers.iter().filter_map(|answer| Some((answer.outcome?, answer.score))).collect_vec();
        let wanted =
            job.twice || accepted.iter().any(|(outcome, score)| trigger.fires(*outcome, *score));
        // A second run is not paid for while the first lacks an axis.
        let twice = wanted && accepted.len() == job.axes.each().count();
        cell.push(JOBS, [Job { twice, ..job }]);
        Ok(())
    })
}

/// `estimate.ruling`: a person's answer to a dispute gives the job another round.
pub fn ruling(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<(Job, Dispute, Decided)>(ROWS)?;
    computed([(JOBS, Job::schema()), (RULINGS, Ruling::schema())], |cell| {
        let Decided { decision, decision_text, decision_by, decision_at, .. } = cell.row()?;
        let Some((decision, date)) = decision.zip(decision_at) else { return Ok(()) };
        let (job, kind) = (cell.row::<Job>()?, decision.parse().unwrap_or(RulingKind::Factual));
        let is_weighting = kind == RulingKind::Weighting;
        let ruling = Ruling {
            job: job.id(),
            round: cell.round() + 1,
            kind,
            changes_fact: decision == "correction",
            axes: if is_weighting { cell.row::<Dispute>()?.disagreeing } else { Axes::Both },
            text: decision_text.unwrap_or_default(),
            ruled_by: decision_by.unwrap_or_default(),
            date,
        };
        let mut next =
            Job { axes: ruling.axes, twice: is_weighting, assess: ruling.changes_fact, ..job };
        if !is_weighting {
            let quoted = quoted_ruling(ruling.round, date.date_naive(), &ruling.text);
            next.impact = format!("{}{quoted}", next.impact).into();
            next.rulings += &quoted;
        }
        cell.push(JOBS, [next]);
        cell.push(RULINGS, [ruling]);
        Ok(())
    })
}
