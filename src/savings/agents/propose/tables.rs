//! The tables that say what became of every bundle, approach and attempt.

use arrow::datatypes::SchemaRef;
use foldhash::HashSet;
use itertools::Itertools;

use super::Propose;
use super::generate::{Ruled, Tried, Worked};
use super::meter::StopReason;
use super::sitting::Minutes;
use crate::Tokens;
use crate::graph::Cell;
use crate::savings::agents::library::concept_id;
use crate::savings::agents::replies::{Check, Position};
use crate::savings::agents::tools::ToolCallRow;
use crate::savings::agents::verdicts::verdict_key;
use crate::savings::{Amount, Gate, Judged, Outcome};
use crate::table::{Row, row, words};

words! {
    /// What became of an approach.
    pub enum Coverage { Validated, Rejected, Unanchored, NotEvaluated }
}

impl From<Outcome> for Coverage {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Validated => Self::Validated,
            Outcome::Rejected => Self::Rejected,
            Outcome::Unanchored => Self::Unanchored,
        }
    }
}

words! {
    /// Why an approach has no candidate.
    pub enum Cause { Rounds, Tokens, Declined, Failed, Unfinished }
}

row! {
    /// What became of an approach.
    pub struct CoverageRow {
        /// Its bundle.
        pub bundle_id: String,
        /// The approach, which is also the `candidate_id` of its candidate.
        pub approach_id: String,
        /// Its label.
        pub label: String,
        /// True for the model's own proposal.
        pub own: bool,
        /// `validated`, `rejected`, `unanchored` or `not_evaluated`.
        pub outcome: Coverage,
        /// The gate that rejected its candidate.
        pub gate: Option<Gate>,
        /// Why it was not evaluated: `rounds`, `tokens`, `declined`, `failed` or `unfinished`.
        pub cause: Option<Cause>,
        /// Why it is not validated, in words.
        pub reason: Option<String>,
        /// How many attempts were made.
        pub attempts: usize,
        /// How many of their replies could not be read.
        pub unparsable: usize,
        /// The saving that its candidate claims.
        pub claimed_saving: Option<f64>,
        /// Its candidate's measure.
        pub measure: Option<String>,
        /// The model's reasons for it.
        pub rationale: Option<String>,
        /// The concept that the debate declared as binding it.
        pub requirement: Option<String>,
        /// The hash of its candidate's structure, under which a verdict is kept.
        pub verdict_key: Option<String>,
    }
}

row! {
    /// One attempt to generate a candidate.
    struct AttemptRow {
        /// The bundle.
        bundle_id: String,
        /// The approach.
        approach_id: String,
        /// The attempt, from 1.
        attempt: usize,
        /// The validator's outcome, or `declined`, or `unparsable`.
        outcome: String,
        /// The gate that rejected it.
        gate: Option<Gate>,
        /// Why it was not validated.
        reason: Option<String>,
        /// The codes that it named.
        codes: Option<String>,
        /// The saving that it claimed.
        claimed_saving: Option<f64>,
        /// The reply, where it could not be read.
        reply: Option<String>,
    }
}

row! {
    /// A code that some attempt named.
    pub struct CodeRow {
        /// The approach.
        pub approach_id: String,
        /// The code, as the model wrote it.
        pub code: String,
    }
}

row! {
    /// A person's review of a validated candidate.
    pub struct ReviewRow {
        /// The bundle.
        pub bundle_id: String,
        /// The approach.
        pub approach_id: String,
        /// The attempt that gave the candidate.
        pub attempt: usize,
        /// `approve` or `revise`; null while it waits.
        pub decision: Option<String>,
        /// The text of a `revise`, verbatim.
        pub feedback: Option<String>,
        /// For a `revise`, whether the next attempt was really fetched.
        pub honoured: Option<bool>,
        /// The saving that the candidate claims.
        pub claimed_saving: f64,
        /// The median of its feasible saving.
        pub p50: Option<Amount>,
        /// The hash of its structure.
        pub verdict_key: String,
        /// How many attempts were left, under both the attempt and the round limit.
        pub attempts_left: u32,
        /// Who answered.
        pub reviewed_by: Option<String>,
    }
}

row! {
    /// One side's word on one approach, in one round of a debate.
    #[derive(Default)]
    pub struct DebateRow {
        /// The bundle.
        bundle_id: String,
        /// The round, from 1.
        round: u32,
        /// `proposer` or `checker`.
        role: String,
        /// The approach.
        approach_id: String,
        /// The proposer's argument, or the checker's reason.
        text: String,
        /// The document that the proposer declares as binding.
        requirement: Option<String>,
        /// Whether the checker objects.
        objects: Option<bool>,
    }
}

impl DebateRow {
    pub fn argued(bundle_id: &str, round: u32, (id, position): (&String, &Position)) -> Self {
        let said = Self::new(bundle_id, round, "proposer", id, &position.argument);
        Self { requirement: position.requirement.clone(), ..said }
    }

    pub fn checked(bundle_id: &str, round: u32, (id, check): (&String, &Check)) -> Self {
        Self {
            objects: Some(check.objects),
            ..Self::new(bundle_id, round, "checker", id, &check.reason)
        }
    }

    fn new(bundle_id: &str, round: u32, role: &str, approach_id: &str, text: &str) -> Self {
        let [bundle_id, role, approach_id, text] =
            [bundle_id, role, approach_id, text].map(Into::into);
        Self { bundle_id, round, role, approach_id, text, ..Self::default() }
    }
}

row! {
    /// How one bundle's run went.
    struct BundleRunRow {
        /// The run's name and the bundle's id, as `<run>-<bundle_id>`.
        run_id: String,
        /// The bundle.
        bundle_id: String,
        /// Whether it came to an end, which reaching a limit also is.
        completed: bool,
        /// The limit that it reached: `rounds` or `tokens`; null if none.
        stop_reason: Option<StopReason>,
        /// Why it is not completed, or had nothing to do.
        reason: Option<String>,
        /// How many approaches it had, with the model's own.
        approaches: usize,
        /// How many of them were validated.
        validated: usize,
        /// How many generation attempts it made.
        rounds: u32,
        /// The prompts and replies of its debate and generation, as svep counts them.
        tokens: Tokens,
        /// How many earlier verdicts the proposer was given.
        verdicts_folded: usize,
        /// How many verdicts of the store and the bundles could not be used.
        verdicts_unusable: usize,
        /// How many verdicts were given on its candidates.
        verdicts_given: usize,
        /// How many of its candidates have the `verdict_key` of an earlier one in the cell.
        verdict_key_collisions: usize,
    }
}

pub fn outputs() -> Vec<(&'static str, SchemaRef)> {
    vec![
        ("coverage", CoverageRow::schema()),
        ("bundle_runs", BundleRunRow::schema()),
        ("debates", DebateRow::schema()),
        ("attempts", AttemptRow::schema()),
        ("codes", CodeRow::schema()),
        ("reviews", ReviewRow::schema()),
        ("tool_calls", ToolCallRow::schema()),
    ]
}

pub fn publish(cell: &Cell<'_>, propose: &Propose, all: &[Minutes<'_>]) {
    let (mut keys, mut judged) = (HashSet::default(), Vec::new());
    for minutes in all {
        let (bundle_id, worked) = (minutes.shelf.bundle.id(), || minutes.worked.iter());
        let coverage = worked().enumerate().map(|(at, w)| coverage(minutes, at, w)).collect_vec();
        let own_keys = coverage.iter().filter_map(|row| row.verdict_key.clone());
        let idle = coverage.is_empty().then_some("the mandate has no approach for this bundle");
        let run = BundleRunRow {
            run_id: format!("{}-{bundle_id}", super::run_name(cell)),
            bundle_id: bundle_id.to_owned(),
            completed: minutes.halt.is_none(),
            stop_reason: minutes.spent.stop,
            reason: minutes.halt.as_ref().map(|halt| halt.reason()).or(idle).map(Into::into),
            approaches: coverage.len(),
            validated: coverage.iter().filter(|row| row.outcome == Coverage::Validated).count(),
            rounds: minutes.spent.rounds,
            tokens: minutes.spent.tokens,
            verdicts_folded: minutes.debate.verdicts_folded,
            verdicts_unusable: propose.precedents.unusable,
            verdicts_given: minutes.verdicts.len(),
            verdict_key_collisions: own_keys.filter(|key| !keys.insert(key.clone())).count(),
        };
        cell.push("bundle_runs", [run]);
        cell.push("coverage", coverage);
        cell.push("debates", minutes.debate.transcript.clone());
        cell.push(
            "attempts",
            worked().flat_map(|worked| attempts(bundle_id, worked)).collect_vec(),
        );
        cell.push("codes", worked().flat_map(codes).collect_vec());
        cell.push("reviews", worked().flat_map(|worked| worked.reviews.clone()).collect_vec());
        cell.push("verdicts", minutes.verdicts.clone());
        judged.extend(worked().filter_map(|worked| {
            let Ruled { candidate, ruling, .. } = worked.ruled.clone()?;
            let (candidate_id, bundle_id) =
                (worked.approach.id.as_str().into(), Some(bundle_id.into()));
            Some(Judged { candidate_id, bundle_id, candidate, ruling })
        }));
    }
    propose.library.validation.publish(cell, &judged);
}

fn coverage(minutes: &Minutes<'_>, position: usize, worked: &Worked) -> CoverageRow {
    let Worked { approach, attempts, ruled, .. } = worked;
    let ruled = ruled.as_ref();
    let (cause, reason) = match ruled {
        Some(ruled) => (None, ruled.ruling.reason.clone()),
        None => Some(why_not(worked, minutes.spent.stop)).unzip(),
    };
    CoverageRow {
        bundle_id: minutes.shelf.bundle.id().to_owned(),
        approach_id: approach.id.clone(),
        label: approach.label.clone(),
        own: position + 1 == minutes.worked.len(),
        outcome: ruled.map_or(Coverage::NotEvaluated, |ruled| ruled.ruling.outcome.into()),
        gate: ruled.and_then(|ruled| ruled.ruling.gate),
        cause,
        reason,
        attempts: attempts.len(),
        unparsable: attempts
            .iter()
            .filter(|tried| matches!(tried, Tried::Unparsable { .. }))
            .count(),
        claimed_saving: ruled.map(|ruled| ruled.candidate.claimed_saving),
        measure: ruled.map(|ruled| ruled.proposal.measure.clone()),
        rationale: ruled.map(|ruled| ruled.proposal.rationale.clone()),
        requirement: minutes.debate.requirement(approach).map(|path| concept_id(path).to_owned()),
        verdict_key: ruled.map(|ruled| verdict_key(&ruled.candidate)),
    }
}

fn why_not(worked: &Worked, stop: Option<StopReason>) -> (Cause, String) {
    match (&worked.halt, worked.attempts.last(), stop) {
        (Some(halt), ..) if halt.status().is_finished() => (Cause::Failed, halt.reason().into()),
        (Some(halt), ..) => (Cause::Unfinished, halt.reason().into()),
        (_, Some(Tried::Declined(why)), _) => {
            (Cause::Declined, format!("the model declined: {why}"))
        }
        (.., Some(StopReason::Tokens)) => {
            (Cause::Tokens, "`bundle_token_limit` was reached".into())
        }
        _ => (Cause::Rounds, "`max_rounds` was reached".into()),
    }
}

fn attempts(bundle_id: &str, worked: &Worked) -> impl Iterator<Item = AttemptRow> {
    (1..).zip(&worked.attempts).map(move |(attempt, tried)| {
        let row = |outcome: &str, reason| AttemptRow {
            bundle_id: bundle_id.to_owned(),
            approach_id: worked.approach.id.clone(),
            attempt,
            outcome: outcome.to_owned(),
            gate: None,
            reason,
            codes: None,
            claimed_saving: None,
            reply: None,
        };
        match tried {
            Tried::Ruled(ruled) => AttemptRow {
                gate: ruled.ruling.gate,
                codes: Some(ruled.candidate.lines.iter().map(|line| &line.code).join(", ")),
                claimed_saving: Some(ruled.candidate.claimed_saving),
                ..row(ruled.ruling.outcome.as_ref(), ruled.ruling.reason.clone())
            },
            Tried::Declined(why) => row("declined", Some(why.clone())),
            Tried::Unparsable { reply, errors } => AttemptRow {
                reply: Some(reply.clone()),
                ..row("unparsable", Some(errors.join("; ")))
            },
        }
    })
}

fn codes(worked: &Worked) -> impl Iterator<Item = CodeRow> {
    let lines = worked.attempts.iter().flat_map(|tried| match tried {
        Tried::Ruled(ruled) => &ruled.candidate.lines[..],
        _ => &[],
    });
    let row =
        |code: &String| CodeRow { approach_id: worked.approach.id.clone(), code: code.clone() };
    lines.map(|line| &line.code).unique().map(row)
}
