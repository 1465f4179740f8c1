//! Folding a job's answers, round by round, into stamps and the pair that stands.

use itertools::Itertools;

use super::job::{Axes, Job};
use super::rules::answer::{Axis, Outcome};
use super::rules::compare::{Comparison, Decision, Verdict};
use super::rules::documents::{DONE_WHEN, NOT_INCLUDED, section, title};
use super::rules::gate::{Stamp, flag, gate};
use super::rules::scale::Scale;
use super::tables::{AnswerRow, Disagreement, Estimate};
use crate::Result;

/// What a job's ended rounds have come to.
#[derive(Debug, Default)]
pub(super) struct Record {
    pub answers: Vec<AnswerRow>,
    pub disagreements: Vec<Disagreement>,
    /// By axis.
    sides: [Side; 2],
    /// The last round that has ended.
    round: u32,
}

#[derive(Debug, Clone, Copy, Default)]
struct Side {
    version: u32,
    /// An index into the answers. None stands after a failure or a `different`.
    standing: Option<usize>,
    stamp: Option<Stamp>,
}

impl Record {
    /// Records rounds in order, up to the first that has not ended. A round is recorded whole or not at
    /// all, and a later round never changes the rows of an earlier one. The job's rows are taken out of `answers`.
    pub fn of(rounds: &[Job], answers: &mut Vec<AnswerRow>, scale: &Scale) -> Result<Self> {
        let mut record = Self::default();
        for round in rounds {
            let runs = 1..=if round.twice { 2 } else { 1 };
            let belongs = |row: &mut AnswerRow| {
                (row.job(), row.round) == (round.job(), round.round) && runs.contains(&row.run)
            };
            let mut rows = answers.extract_if(.., belongs).collect_vec();
            let mut wanted = round.axes.each().cartesian_product(runs.clone());
            if !wanted.all(|place| rows.iter().any(|row| (row.axis, row.run) == place)) {
                break;
            }
            rows.sort_by_key(|row| (row.axis, row.run, row.attempt));
            for axis in round.axes.each() {
                record.add(round, axis, rows.extract_if(.., |row| row.axis == axis), scale)?;
            }
            record.round = round.round;
        }
        Ok(record)
    }

    fn add(
        &mut self,
        round: &Job,
        axis: Axis,
        rows: impl Iterator<Item = AnswerRow>,
        scale: &Scale,
    ) -> Result<()> {
        let version = self.sides[axis as usize].version + 1;
        let partial_rerun = round.axes != Axes::Both;
        let partner =
            self.standing(axis.other()).filter(|_| partial_rerun).map(|row| row.answer_id.clone());
        let start = self.answers.len();
        for row in rows {
            let (answer_id, pairs_with) = (answer_id(&row, version), partner.clone());
            self.answers.push(AnswerRow { answer_id, version, partial_rerun, pairs_with, ..row });
        }
        let accepted = (start..self.answers.len()).filter(|&at| self.answers[at].outcome.is_some());
        let (standing, stamp) = match accepted.collect_vec()[..] {
            [first, second] => self.stamp([first, second], scale)?,
            [only] if !round.twice => (Some(only), None),
            _ => (None, None),
        };
        self.sides[axis as usize] = Side { version, standing, stamp };
        Ok(())
    }

    /// Stamps both runs, and gives the one that stands.
    fn stamp(&mut self, runs: [usize; 2], scale: &Scale) -> Result<(Option<usize>, Option<Stamp>)> {
        let comparison = compare(&self.answers[runs[0]], &self.answers[runs[1]], scale)?;
        let standing = comparison.standing_run().map(|run| runs[run as usize - 1]);
        let stamp = Some(comparison.verdict.into());
        for run in runs {
            let winner = standing.filter(|standing| *standing != run);
            self.answers[run].superseded_by = winner.map(|at| self.answers[at].answer_id.clone());
            self.answers[run].stamp = stamp;
        }
        let AnswerRow { spec, part, round, axis, .. } = self.answers[runs[0]];
        self.disagreements.extend(comparison.differences.into_iter().map(|difference| {
            Disagreement {
                spec,
                part,
                round,
                axis,
                field: difference.field,
                run_1: difference.run_1,
                run_2: difference.run_2,
                hard: difference.hard,
            }
        }));
        Ok((standing, stamp))
    }

    fn standing(&self, axis: Axis) -> Option<&AnswerRow> {
        self.sides[axis as usize].standing.map(|at| &self.answers[at])
    }

    /// The job's own result. `latest` is its last round, and until that has ended there is no outcome.
    pub fn estimate(&self, latest: &Job) -> Estimate {
        let answers = || (!self.answers.is_empty()).then(|| self.answers.iter());
        let text = |heading| section(&latest.spec_text, heading).map(str::to_owned);
        let described = Estimate {
            spec: latest.spec,
            part: latest.part,
            round: Some(latest.round),
            quote_repairs: answers().map(|rows| rows.map(|row| row.quote_repairs).sum()),
            broken_contract: answers()
                .map(|mut rows| rows.any(|row| row.contract_errors.is_some())),
            spec_title: latest.part_text.as_deref().or(title(&latest.spec_text)).map(str::to_owned),
            spec_scope: text(DONE_WHEN),
            spec_exclusions: text(NOT_INCLUDED),
            ..Estimate::default()
        };
        let has_result = |side: &Side| side.standing.is_some() || side.stamp.is_some();
        if self.round != latest.round || !self.sides.iter().all(has_result) {
            return described;
        }
        let pair = Axis::BOTH.map(|axis| self.standing(axis));
        let [class_outcome, score_outcome] = pair.map(|row| row?.outcome);
        let (class, scoring) = (class_outcome.and_then(Outcome::class), pair[1]);
        let score = scoring.and_then(|row| row.score);
        let outcome = gate(class_outcome, score_outcome, latest.part.is_some());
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
            split: Some(outcome == Outcome::Split),
            escalated: Some(outcome == Outcome::Escalate || disagreeing.is_some()),
            disagreeing,
            customer_text: (outcome == Outcome::Scored)
                .then(|| texts.flat_map(str::lines).unique().join("\n")),
            ..described
        }
    }
}

fn compare(first: &AnswerRow, second: &AnswerRow, scale: &Scale) -> Result<Comparison> {
    if first.answer == second.answer {
        return Ok(Comparison { verdict: Verdict::Same, winner: None, differences: Vec::new() });
    }
    let decision = |row: &AnswerRow| Decision::read(row.axis, &serde_json::from_str(&row.answer)?);
    Ok(decision(first)?.compare(&decision(second)?, scale))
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
