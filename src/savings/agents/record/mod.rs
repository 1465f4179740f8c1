//! The operator `savings.record`: a cell's tables, however far its bundles have come.

mod cite;
mod tables;

use foldhash::HashSet;
use itertools::Itertools;

pub use cite::CitationRow;
pub use tables::{Cause, Coverage, CoverageRow, ReviewRow};

use self::tables::{AttemptRow, BundleRunRow};
use super::carried::{Carried, State};
use super::debate::DebateRow;
use super::generate::{Ruled, Tried, Work};
use super::library::concept_id;
use super::meter::{Spent, StopReason};
use super::progress::{Agenda, BundleRun, Progress};
use super::project::Project;
use super::tools::{self, Logged, ToolCallRow};
use super::verdicts::{Verdict, run_name, verdict_key};
use crate::Result;
use crate::graph::{Cell, CellOperator, Node, computed};
use crate::savings::{RuledCandidate, Validation};
use crate::table::Row;

/// Reads the project, the ports `agendas`, `runs` and `tool_calls`, and the setup table `unusable_verdicts`.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Project::expect(node)?;
    node.expect::<Carried<Agenda>>("agendas")?;
    node.expect::<Carried<BundleRun>>("runs")?;
    node.expect::<Carried<Logged>>("tool_calls")?;
    let unusable = node.setup("unusable_verdicts")?.num_rows();
    node.despite_halts();
    let outputs = [
        ("coverage", CoverageRow::schema()),
        ("bundle_runs", BundleRunRow::schema()),
        ("debates", DebateRow::schema()),
        ("attempts", AttemptRow::schema()),
        ("reviews", ReviewRow::schema()),
        ("verdicts", Verdict::schema()),
        ("citations", CitationRow::schema()),
        ("tool_calls", ToolCallRow::schema()),
    ];
    computed(outputs.into_iter().chain(Validation::outputs()), move |cell| {
        Ok(record(cell, unusable)?)
    })
}

fn record(cell: &Cell<'_>, verdicts_unusable: usize) -> Result<()> {
    let (project, mut runs) = (Project::of(cell)?, BundleRun::all(cell, "runs")?);
    let unstarted = |agenda| BundleRun::new(agenda, Progress::default(), cell.halted_upstream());
    let agendas = Agenda::all(cell, "agendas")?.into_iter().skip(runs.len());
    runs.extend(agendas.map(unstarted).map(Carried::from));
    let calls = tools::in_order(&Logged::all(cell, "tool_calls")?);

    let (mut keys, mut candidates) = (HashSet::default(), Vec::new());
    for bundle_id in project.library.ids() {
        let run = runs.iter().find(|run| run.agenda.bundle().id() == bundle_id);
        let coverage =
            run.map(|run| publish(cell, run, &calls, &mut candidates)).unwrap_or_default();
        let Spent { rounds, tokens, stop } =
            run.map(|it| it.progress.meter.spent).unwrap_or_default();
        let halt = run.and_then(|run| run.halt.as_ref());
        let idle = run.is_none().then_some("the mandate has no approach for this bundle");
        let own_keys = coverage.iter().filter_map(|row| row.verdict_key.clone());
        let row = BundleRunRow {
            run_id: format!("{}-{bundle_id}", run_name(cell)),
            bundle_id: bundle_id.to_owned(),
            completed: halt.is_none(),
            stop_reason: stop,
            reason: halt.map(|halt| halt.reason()).or(idle).map(Into::into),
            approaches: coverage.len(),
            validated: coverage.iter().filter(|row| row.outcome == Coverage::Validated).count(),
            rounds,
            tokens,
            verdicts_folded: run.map_or(0, |run| run.progress.debate.verdicts_folded()),
            verdicts_unusable,
            verdicts_given: run.map_or(0, |run| run.verdicts.len()),
            verdict_key_collisions: own_keys.filter(|key| !keys.insert(key.clone())).count(),
        };
        cell.push("bundle_runs", [row]);
        cell.push("coverage", coverage);
    }
    cell.push("tool_calls", calls);
    project.library.validation.publish(cell, &candidates);
    Ok(())
}

/// Writes the details of one bundle's run, adds its candidates to the cell's, and gives its coverage.
fn publish(
    cell: &Cell<'_>,
    run: &BundleRun,
    calls: &[ToolCallRow],
    candidates: &mut Vec<RuledCandidate>,
) -> Vec<CoverageRow> {
    let (bundle_id, worked) = (run.agenda.bundle().id(), &run.progress.worked);
    for work in worked {
        cell.push("attempts", attempts(bundle_id, work).collect_vec());
        cell.push("reviews", work.reviews.clone());
        if let Some(Ruled { candidate, ruling, .. }) = work.ruled.clone() {
            let (candidate_id, bundle_id) =
                (work.approach.id.as_str().into(), Some(bundle_id.into()));
            candidates.push(RuledCandidate { candidate_id, bundle_id, candidate, ruling });
        }
    }
    let coverage = worked.iter().map(|work| coverage(run, work)).collect_vec();
    cell.push("citations", cite::citations(&run.agenda, &coverage, calls));
    cell.push("debates", run.progress.debate.transcript.clone());
    cell.push("verdicts", run.verdicts.clone());
    coverage
}

fn coverage(run: &BundleRun, work: &Work) -> CoverageRow {
    let Work { approach, attempts, ruled, .. } = work;
    let ruled = ruled.as_ref();
    let (cause, reason) = match ruled {
        Some(ruled) => (None, ruled.ruling.reason.clone()),
        None => Some(why_not(work, run.progress.meter.spent.stop)).unzip(),
    };
    CoverageRow {
        bundle_id: run.agenda.bundle().id().to_owned(),
        approach_id: approach.id.clone(),
        label: approach.label.clone(),
        own: run.agenda.is_own(approach),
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
        requirement: run
            .progress
            .debate
            .requirement(approach)
            .map(|path| concept_id(path).to_owned()),
        verdict_key: ruled.map(|ruled| verdict_key(&ruled.candidate)),
    }
}

fn why_not(work: &Work, stop: Option<StopReason>) -> (Cause, String) {
    match (&work.halt, work.attempts.last(), stop) {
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

fn attempts(bundle_id: &str, work: &Work) -> impl Iterator<Item = AttemptRow> {
    (1..).zip(&work.attempts).map(move |(attempt, tried)| {
        let row = |outcome: &str, reason| AttemptRow {
            bundle_id: bundle_id.to_owned(),
            approach_id: work.approach.id.clone(),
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
            Tried::Unparsable { reply, error } => {
                AttemptRow { reply: Some(reply.clone()), ..row("unparsable", Some(error.clone())) }
            }
        }
    })
}
