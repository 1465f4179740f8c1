//! `estimate.stamp`: records a job's round, compares its runs, and gives the job its result.

use itertools::Itertools;

use super::{ANSWERS, DOCUMENTS, ESTIMATES, JOBS};
use crate::estimate::agents::Sizing;
use crate::estimate::job::{Axes, Job};
use crate::estimate::rules::documents::document_hash;
use crate::estimate::rules::{Axis, deviation};
use crate::estimate::tables::{AnswerRow, Disagreement, Document, DocumentKind, Estimate};
use crate::graph::{AttemptRow, CellOperator, Node, ROWS, computed};
use crate::table::{Row, row};
use crate::{Hash, Result};

/// The job once it has its analysis.
const ASSESSED: &str = "assessed";
const DISAGREEMENTS: &str = "disagreements";
const DISPUTES: &str = "disputes";

row! {
    /// A double run that differs.
    pub struct Dispute {
        /// The axes on which it does.
        pub disagreeing: Axes,
        /// What a ruling is about. Its hash is the spec's, so a new spec has no rulings.
        pub subject: String,
    }
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    // The role whose answers are classes. All others are scores.
    let (classifier, scale) = (node.key::<String>("classifier")?, super::scale(node)?);
    node.expect::<Job>(ROWS).and(node.expect::<Job>(ASSESSED))?;
    node.expect::<(AttemptRow, Sizing)>(ANSWERS)?;
    node.despite_halts();
    let scale_hash = Some(scale.hash());
    let reference = |key, scale| node.key::<String>(key).map(|it| Hash::of_json(&(it, scale)));
    let references = [reference("classify_prompt", None)?, reference("score_prompt", scale_hash)?];
    let outputs = [
        (JOBS, Job::schema()),
        (ESTIMATES, Estimate::schema()),
        (ANSWERS, AnswerRow::schema()),
        (DOCUMENTS, Document::schema()),
        (DISAGREEMENTS, Disagreement::schema()),
        (DISPUTES, node.beside(&<(Job, Dispute)>::schema())?),
    ];
    computed(outputs, move |cell| {
        let (start, round) = (cell.row::<Job>()?, cell.round());
        let Some(job) = cell.rows::<Job>(ASSESSED)?.pop() else {
            cell.push(ESTIMATES, [start.record.estimate(&start, round)]);
            return Ok(());
        };
        let analysis =
            Document::new(job.id(), DocumentKind::Impact, round, job.manifest_hash, &job.impact);
        let (spec_hash, impact_hash) = (document_hash(&job.spec), analysis.hash);
        // Only a weighting ruling starts a round with `twice`, and it leaves the analysis as it was.
        if !start.twice {
            cell.push(DOCUMENTS, [analysis]);
        }

        // The columns that depend on the other run or on earlier rounds are left to the job's record.
        let answer = |(attempt, sizing): (AttemptRow, Sizing)| {
            let axis = if *attempt.role == classifier { Axis::Class } else { Axis::Score };
            AnswerRow {
                job: job.id(),
                answer_id: String::new(),
                axis,
                version: attempt.round,
                round: attempt.round,
                run: attempt.run,
                attempt: attempt.attempt,
                outcome: sizing.outcome.filter(|_| attempt.accepted),
                score: sizing.score,
                floor: sizing.floor,
                ceiling: sizing.ceiling,
                confidence: sizing.confidence,
                stamp: None,
                superseded_by: None,
                partial_rerun: false,
                pairs_with: None,
                contract_errors: attempt.errors,
                quote_repairs: sizing.quote_repairs.unwrap_or(0),
                deviation: deviation(&attempt.reply),
                model: attempt.model,
                effort: attempt.effort,
                date: attempt.replied_at,
                spec_hash,
                impact_hash,
                reference_hash: references[axis as usize],
                customer_text: sizing.customer_text,
                answer: sizing.answer.unwrap_or(attempt.reply),
            }
        };
        let said = cell.rows(ANSWERS)?.into_iter().zip(cell.rows(ANSWERS)?).map(answer);
        let due = job.axes.each().cartesian_product(1..=1 + u32::from(job.twice)).collect_vec();
        let mut answers = said.filter(|row| due.contains(&(row.axis, row.run))).collect_vec();
        // A round is recorded whole or not at all.
        let has_ended = cell.halted_upstream().is_none_or(|halt| halt.status().is_finished())
            && due.iter().all(|place| answers.iter().any(|row| (row.axis, row.run) == *place));
        answers.retain(|_| has_ended);
        let mut record = job.record.clone();
        cell.push(DISAGREEMENTS, record.add(&job, &mut answers, &scale)?);
        let estimate = Estimate { scale_hash, ..record.estimate(&job, round) };
        let job = Job { record, split: estimate.split == Some(true), ..job };

        if let Some(disagreeing) = estimate.disagreeing {
            let hash = Hash::of([&*job.spec, job.part.as_deref().unwrap_or_default()].concat());
            let place = cell.label().unwrap_or_else(|| job.id().to_string());
            let subject = format!("{place}, round {round}: {disagreeing} ({hash})");
            cell.push_beside(DISPUTES, vec![(job.clone(), Dispute { disagreeing, subject })]);
        }
        cell.push(JOBS, [job]);
        cell.push(ESTIMATES, [estimate]);
        cell.push(ANSWERS, answers);
        Ok(())
    })
}
