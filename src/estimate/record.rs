//! What a job's rounds have come to: each round's answers are stamped, and one pair stands.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::job::{Axes, Job};
use super::rules::documents::{DONE_WHEN, NOT_INCLUDED, section, title};
use super::rules::{Axis, Comparison, Conclusion, Decision, Scale, Stamp, flag, gate, grounds};
use super::tables::{AnswerRow, Disagreement, Estimate};
use crate::Result;
use crate::table::column_as;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// By axis.
    sides: [Side; 2],
    /// The last round that has ended.
    round: u32,
    quote_repairs: u32,
    broken_contract: bool,
}

column_as!(Record, String, |record| serde_json::json!(record).to_string(), |json| {
    serde_json::from_str(&json).ok()
});

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Side {
    version: u32,
    /// None stands after a failure or a `different`.
    standing: Option<Arc<AnswerRow>>,
    stamp: Option<Stamp>,
}

impl Record {
    /// Adds a round of `job`, names and stamps its answers, and gives the fields in which its runs differ.
    pub fn add(
        &mut self,
        job: &Job,
        answers: &mut [AnswerRow],
        scale: &Scale,
    ) -> Result<Vec<Disagreement>> {
        answers.sort_by_key(|row| (row.axis, row.run, row.attempt));
        let mut disagreements = Vec::new();
        for rows in answers.chunk_by_mut(|a, b| a.axis == b.axis) {
            let (axis, partial_rerun) = (rows[0].axis, job.axes != Axes::Both);
            let version = self.sides[axis as usize].version + 1;
            let partner = self
                .standing(axis.other())
                .filter(|_| partial_rerun)
                .map(|row| row.answer_id.clone());
            for row in &mut *rows {
                (row.answer_id, row.version) = (answer_id(row, version), version);
                (row.partial_rerun, row.pairs_with) = (partial_rerun, partner.clone());
                self.quote_repairs += row.quote_repairs;
                self.broken_contract |= row.contract_errors.is_some();
            }
            let (standing, stamp) =
                match rows.iter().positions(|row| row.outcome.is_some()).collect_vec()[..] {
                    [first, second] => stamp(rows, [first, second], scale, &mut disagreements)?,
                    [only] if !job.twice => (Some(only), None),
                    _ => (None, None),
                };
            self.sides[axis as usize] =
                Side { version, standing: standing.map(|at| rows[at].clone().into()), stamp };
            self.round = rows[0].round;
        }
        Ok(disagreements)
    }

    fn standing(&self, axis: Axis) -> Option<&AnswerRow> {
        self.sides[axis as usize].standing.as_deref()
    }

    /// The job's own result in its latest round. Until that has ended there is no outcome.
    pub fn estimate(&self, job: &Job, round: u32) -> Estimate {
        let text = |heading| section(&job.spec, heading).map(str::to_owned);
        let described = Estimate {
            spec: job.spec_number,
            part: job.part_number,
            round: Some(round),
            quote_repairs: (self.round > 0).then_some(self.quote_repairs),
            broken_contract: (self.round > 0).then_some(self.broken_contract),
            spec_title: job.part.as_deref().or(title(&job.spec)).map(str::to_owned),
            spec_scope: text(DONE_WHEN),
            spec_exclusions: text(NOT_INCLUDED),
            ..Estimate::default()
        };
        let has_result = |side: &Side| side.standing.is_some() || side.stamp.is_some();
        if self.round != round || !self.sides.iter().all(has_result) {
            return described;
        }
        let pair = Axis::BOTH.map(|axis| self.standing(axis));
        let [class_outcome, score_outcome] = pair.map(|row| row?.outcome);
        let (class, scoring) = (class_outcome.and_then(Conclusion::class), pair[1]);
        let score = scoring.and_then(|row| row.score);
        let outcome = gate(class_outcome, score_outcome, job.part.is_some());
        let disagreeing = Axes::of(class_outcome.is_none(), score_outcome.is_none());
        let texts = pair.iter().flatten().filter_map(|row| row.customer_text.as_deref());
        Estimate {
            outcome: Some(outcome),
            class,
            score,
            floor: scoring.and_then(|row| row.floor.clone()),
            ceiling: scoring.and_then(|row| row.ceiling.clone()),
            confidence: scoring.and_then(|row| row.confidence),
            class_double_run: self.sides[0].stamp,
            score_double_run: self.sides[1].stamp,
            flag: class.zip(score).map(|(class, score)| flag(class, score)),
            class_outcome,
            score_outcome,
            split: Some(outcome == Conclusion::Split),
            escalated: Some(outcome == Conclusion::Escalate || disagreeing.is_some()),
            disagreeing,
            customer_text: (outcome == Conclusion::Scored)
                .then(|| texts.flat_map(str::lines).unique().join("\n")),
            ..described
        }
    }
}

/// Stamps the two runs among one axis's rows, and gives the one that stands.
fn stamp(
    rows: &mut [AnswerRow],
    runs: [usize; 2],
    scale: &Scale,
    disagreements: &mut Vec<Disagreement>,
) -> Result<(Option<usize>, Option<Stamp>)> {
    let AnswerRow { job, round, axis, .. } = rows[0];
    let mut comparison = Comparison::SAME;
    if rows[runs[0]].answer != rows[runs[1]].answer {
        let [first, second] = runs.map(|run| serde_json::from_str(&rows[run].answer));
        let (first, second) = (&first?, &second?);
        comparison = Decision::read(axis, first)?.compare(&Decision::read(axis, second)?, scale);
        disagreements.extend(comparison.differences.iter().cloned().map(|difference| {
            let [reasons_1, reasons_2] = [first, second].map(|it| Some(grounds(axis, it, scale)));
            Disagreement { job, round, axis, difference, reasons_1, reasons_2 }
        }));
    }
    let standing = comparison.standing_run().map(|run| runs[run as usize - 1]);
    let stamp = Some(comparison.verdict.into());
    for run in runs {
        rows[run].superseded_by =
            standing.filter(|at| *at != run).map(|at| rows[at].answer_id.clone());
        rows[run].stamp = stamp;
    }
    Ok((standing, stamp))
}

/// The name that `svep export` gives the answer's file.
fn answer_id(row: &AnswerRow, version: u32) -> String {
    let axis = match row.axis {
        Axis::Class => "classification",
        Axis::Score => "score",
    };
    let run = if row.run == 1 { "" } else { "-run2" };
    let rejected = match (row.outcome, row.attempt) {
        (Some(_), _) => String::new(),
        (None, 1) => "-rejected".to_owned(),
        (None, attempt) => format!("-rejected{attempt}"),
    };
    format!("{axis}-pricing-v{version}{run}{rejected}")
}
