//! What people are asked about a candidate: a review while it can still change, and a verdict afterwards.

use itertools::Itertools;

use super::debate::Debate;
use super::generate::{Ruled, Worked};
use super::sitting::Sitting;
use super::tables::ReviewRow;
use crate::graph::Question;
use crate::journal::Answer;
use crate::savings::agents::verdicts::{Codes, Decision, Verdict, verdict_key};
use crate::savings::agents::wording::sum;
use crate::savings::{Approach, Assessment, Outcome};
use crate::{Halt, Hash};

impl Sitting<'_, '_> {
    /// Has a validated candidate reviewed, if that is asked for, and says whether it is to be revised.
    pub fn is_sent_back(&self, worked: &mut Worked, debate: &Debate) -> Result<bool, Halt> {
        let is_due = |ruled: &&Ruled| {
            self.propose.config.proposal_review && ruled.ruling.outcome == Outcome::Validated
        };
        let Some(ruled) = worked.ruled.as_ref().filter(is_due) else { return Ok(false) };
        let (approach, attempt) = (&worked.approach, worked.attempts.len());
        let (own, rounds) = (self.attempts_left(worked), self.meter.rounds_left());
        let attempts_left = own.min(rounds.unwrap_or(own));

        let mut text = self.describe(approach, ruled);
        if let Some(why) = debate.objection(approach) {
            text += &format!("\nThe checker objects, so it will be rejected in the end: {why}\n");
        }
        text += &format!("\nAttempts left: {attempts_left}");
        if let Some(rounds) = rounds {
            text += &format!(" ({own} for this approach, {rounds} rounds for the bundle)");
        }
        if attempts_left == 0 {
            text += ". A revision will be recorded, and this candidate will stand.";
        }
        let answer = self.cell.ask(&Question {
            kind: "review",
            subject: &format!("{}/{attempt}/{}", approach.id, Hash::of_json(&ruled.proposal)),
            text: &text,
            choices: &["approve", "revise TEXT"],
        });

        let revision = answer.filter(|answer| answer.decision == "revise");
        let forecast = ruled.ruling.assessment.as_ref().map(|assessment| &assessment.forecast);
        worked.reviews.push(ReviewRow {
            bundle_id: self.shelf.bundle.id().to_owned(),
            approach_id: approach.id.clone(),
            attempt,
            decision: answer.map(|answer| answer.decision.clone()),
            feedback: revision.map(|answer| answer.text.clone()),
            honoured: revision.map(|_| false),
            claimed_saving: ruled.candidate.claimed_saving,
            p50: forecast.map(|forecast| forecast.percentiles[1].value),
            verdict_key: verdict_key(&ruled.candidate),
            attempts_left,
            reviewed_by: answer.map(|answer| answer.by.clone()),
        });
        if answer.is_none() && !self.cell.is_planning() {
            return Err(Halt::waiting(format!("approach `{}` waits for review", approach.id)));
        }
        Ok(revision.is_some())
    }

    /// Asks for a verdict on each candidate that no gate has stopped. Gives those that there are, and
    /// a halt if the run must wait for more.
    pub fn ask_expert(&self, worked: &[Worked]) -> (Vec<Verdict>, Option<Halt>) {
        let waits = self.propose.config.expert_verdict;
        let (mut verdicts, mut unanswered) = (Vec::new(), Vec::new());
        for Worked { approach, ruled, .. } in
            worked.iter().filter(|_| waits || self.propose.has_store)
        {
            let Some(ruled) = ruled.as_ref().filter(|r| r.ruling.outcome != Outcome::Rejected)
            else {
                continue;
            };
            let question = Question {
                kind: "verdict",
                subject: &format!("{}/{}", approach.id, verdict_key(&ruled.candidate)),
                text: &(self.describe(approach, ruled)
                    + "\nGive your verdict with its rationale, or pass to give none."),
                choices: &["approve TEXT", "reject TEXT", "pass"],
            };
            match self.cell.ask(&question) {
                Some(answer) => verdicts.extend(self.verdict(ruled, answer)),
                None => unanswered.push(format!("`{}`", approach.id)),
            }
        }
        let must_wait = waits && !unanswered.is_empty() && !self.cell.is_planning();
        let halt =
            || Halt::waiting(format!("an expert's verdict is due on {}", unanswered.join(", ")));
        (verdicts, must_wait.then(halt))
    }

    fn verdict(&self, Ruled { candidate, ruling, .. }: &Ruled, answer: &Answer) -> Option<Verdict> {
        let (mount, cell) = (self.shelf.bundle.mount(), self.cell.key());
        Some(Verdict {
            verdict_key: verdict_key(candidate),
            decision: Decision::read(&answer.decision)?,
            rationale: answer.text.clone(),
            measure: Some(candidate.measure.clone()),
            codes: Some(Codes(candidate.lines.iter().map(|line| line.code.clone()).collect())),
            claimed_saving: Some(candidate.claimed_saving),
            outcome: Some(ruling.outcome),
            project_id: Some(mount.project_id.clone()),
            bundle_id: Some(mount.bundle_id.clone()),
            decided_by: Some(answer.by.clone()),
            decided_at: Some(answer.at),
            origin: Some(format!(
                "{}/{}/{}",
                super::run_name(self.cell),
                cell.item_id,
                cell.variant
            )),
        })
    }

    fn describe(&self, approach: &Approach, Ruled { proposal, ruling, .. }: &Ruled) -> String {
        let mut facts = vec![
            ("Project", self.shelf.bundle.mount().project_name.clone()),
            ("Approach", format!("{}: {}", approach.id, approach.label)),
            ("Measure", proposal.measure.clone()),
            ("Why", proposal.rationale.clone()),
        ];
        match &ruling.assessment {
            Some(assessment) => facts.extend(self.figures(assessment)),
            None => facts.push(("Lines", proposal.lines.iter().map(|line| &line.code).join(", "))),
        }
        facts.push(("Claim", format!("{}, {}", sum(proposal.claimed_saving), ruling.outcome)));
        facts.extend(ruling.reason.clone().map(|reason| ("Note", reason)));
        // A model's text could otherwise move the cursor, or pass for another line of the question.
        let one_line = |text: &str| text.replace(char::is_control, " ");
        let stated = facts.iter().filter(|(_, text)| !text.is_empty());
        stated.map(|(name, text)| format!("{name:<9} {}\n", one_line(text))).collect()
    }

    fn figures(&self, assessment: &Assessment) -> Vec<(&'static str, String)> {
        let lines = assessment.lines.iter().map(|line| {
            let about = self.shelf.prices.get(&line.code).map_or("", |price| &price.description);
            let figures = line.figures;
            let [price, total] = [figures.unit_price, figures.total].map(sum);
            ("Line", format!("{} {about}: {} x {price} = {total}", line.code, figures.quantity))
        });
        let [p10, p50, p90] =
            assessment.forecast.percentiles.map(|percentile| sum(percentile.value));
        let feasible = match assessment.forecast.degenerate {
            true => format!("{p50} (no price is uncertain)"),
            false => format!("P10 {p10}, P50 {p50}, P90 {p90}"),
        };
        lines.chain([("Feasible", feasible), ("Limit", sum(assessment.max_claim))]).collect()
    }
}
