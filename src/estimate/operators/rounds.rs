//! `estimate.stamp`: records a job's round, compares its runs, and gives the job its result.

use itertools::Itertools;
use serde::Deserialize;

use super::{ANSWERS, DOCUMENTS, ESTIMATES, JOBS, ScaleKey};
use crate::estimate::agents::Sizing;
use crate::estimate::job::{Axes, Job, JobId};
use crate::estimate::rules::answer::Axis;
use crate::estimate::rules::documents::document_hash;
use crate::estimate::rules::scale::Scale;
use crate::estimate::rules::written::deviation;
use crate::estimate::tables::{AnswerRow, Disagreement, Document, DocumentKind, Estimate};
use crate::graph::{AttemptRow, Cell, CellOperator, Node, ROWS, computed};
use crate::table::{Row, Rows, row, with_columns};
use crate::{Halt, Hash, Result};

/// The job once it has its analysis.
const ASSESSED: &str = "assessed";
const DISAGREEMENTS: &str = "disagreements";
const DISPUTES: &str = "disputes";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    scale: String,
    /// The role whose answers are classes. All others are scores.
    classifier: String,
    classify_prompt: String,
    score_prompt: String,
}

row! {
    /// A double run that differs.
    pub struct Dispute {
        /// The axes on which it does.
        pub disagreeing: Axes,
        /// The fields, a line each, and then what each run rests on.
        pub differences: String,
        /// What a ruling is about. Its hash is the spec's, so a new spec has no rulings.
        pub subject: String,
    }
}

struct Stamper {
    scale: Scale,
    classifier: String,
    /// By axis.
    reference_hashes: [Hash; 2],
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let Config { scale, classifier, classify_prompt, score_prompt } = node.config()?;
    let scale = ScaleKey { scale }.read(node)?;
    node.expect::<Job>(ROWS).and(node.expect::<Job>(ASSESSED))?;
    node.expect::<AttemptRow>(ANSWERS).and(node.expect::<Sizing>(ANSWERS))?;
    node.despite_halts();
    let reference_hashes =
        [(classify_prompt, None), (score_prompt, Some(scale.hash()))].map(|it| Hash::of_json(&it));
    let stamper = Stamper { scale, classifier, reference_hashes };
    let outputs = [
        (JOBS, Job::schema()),
        (ESTIMATES, Estimate::schema()),
        (ANSWERS, AnswerRow::schema()),
        (DOCUMENTS, Document::schema()),
        (DISAGREEMENTS, Disagreement::schema()),
        (DISPUTES, node.beside(&with_columns(&Job::schema(), &Dispute::schema()))?),
    ];
    computed(outputs, move |cell| stamper.record(cell))
}

impl Stamper {
    fn record(&self, cell: &Cell<'_>) -> Result<(), Halt> {
        let (start, round) = (cell.row::<Job>()?, cell.round());
        let Some(job) = cell.rows::<Job>(ASSESSED)?.pop() else {
            cell.push(ESTIMATES, [start.record.estimate(&start, round)]);
            return Ok(());
        };
        let (JobId { spec, part }, hashes) =
            (job.id(), [&job.spec, &job.impact].map(|text| document_hash(text)));
        // Only a weighting ruling starts a round with `twice`, and it leaves the analysis as it was.
        if !start.twice {
            let (kind, text, manifest_hash) =
                (DocumentKind::Impact, job.impact.to_string(), job.manifest_hash);
            cell.push(
                DOCUMENTS,
                [Document {
                    spec,
                    part,
                    kind,
                    version: round,
                    hash: hashes[1],
                    manifest_hash,
                    text,
                }],
            );
        }

        let runs = 1..=if job.twice { 2 } else { 1 };
        let said = cell.rows::<AttemptRow>(ANSWERS)?.into_iter().zip(cell.rows::<Sizing>(ANSWERS)?);
        let said = said.filter(|(attempt, _)| runs.contains(&attempt.run));
        let mut answers = said
            .map(|(attempt, sizing)| self.answer(job.id(), hashes, attempt, sizing))
            .collect_vec();
        answers.retain(|answer| job.axes.each().contains(&answer.axis));
        // A round is recorded whole or not at all.
        let has_ended = cell.halted_upstream().is_none_or(|halt| halt.status().is_finished())
            && (job.axes.each().cartesian_product(runs))
                .all(|place| answers.iter().any(|row| (row.axis, row.run) == place));
        answers.retain(|_| has_ended);
        let mut record = job.record.clone();
        let disagreements = record.add(&job, &mut answers, &self.scale)?;
        let estimate =
            Estimate { scale_hash: Some(self.scale.hash()), ..record.estimate(&job, round) };
        let job = Job { record, split: estimate.split == Some(true), ..job };

        if let Some(disagreeing) = estimate.disagreeing {
            let differences = in_words(&disagreements);
            let hash = Hash::of([&*job.spec, job.part.as_deref().unwrap_or_default()].concat());
            let place = cell.label().unwrap_or_else(|| job.id().to_string());
            let subject = format!("{place}, round {round}: {disagreeing} ({hash})");
            cell.push_beside(
                DISPUTES,
                Rows::from(vec![job.clone()]).beside(vec![Dispute {
                    disagreeing,
                    differences,
                    subject,
                }]),
            );
        }
        cell.push(JOBS, [job]);
        cell.push(ESTIMATES, [estimate]);
        cell.push(ANSWERS, answers);
        cell.push(DISAGREEMENTS, disagreements);
        Ok(())
    }

    /// The columns that depend on the other run or on earlier rounds are left to the job's record.
    fn answer(
        &self,
        job: JobId,
        hashes: [Hash; 2],
        attempt: AttemptRow,
        sizing: Sizing,
    ) -> AnswerRow {
        let axis = if *attempt.role == self.classifier { Axis::Class } else { Axis::Score };
        AnswerRow {
            spec: job.spec,
            part: job.part,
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
            spec_hash: hashes[0],
            impact_hash: hashes[1],
            reference_hash: self.reference_hashes[axis as usize],
            customer_text: sizing.customer_text,
            answer: sizing.answer.unwrap_or(attempt.reply),
        }
    }
}

fn in_words(disagreements: &[Disagreement]) -> String {
    let fields = disagreements.iter().map(|row| format!("- {} {}", row.axis, row.difference()));
    let runs = disagreements.iter().unique_by(|row| row.axis).flat_map(|row| {
        let runs = (1..).zip([&row.reasons_1, &row.reasons_2]);
        runs.filter_map(|(run, it)| {
            Some(format!("\n## The {} in run {run}: {}", row.axis, it.as_ref()?))
        })
    });
    fields.chain(runs).join("\n")
}
