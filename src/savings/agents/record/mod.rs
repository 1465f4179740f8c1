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
use super::meter::{Spent, StopReason};
use super::progress::{Agenda, BundleRun, Progress};
use super::project::Project;
use super::tools::{self, Logged, ToolCallRow};
use super::work::{Ruled, Tried, Work};
use crate::Result;
use crate::graph::{Cell, CellOperator, Node, computed};
use crate::savings::binding::concept_id;
use crate::savings::verdicts::{Verdict, run_name, verdict_key};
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
    project.library.validation.publish(cell, &mut candidates);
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
    let mut coverage = Vec::new();
    for work in worked {
        cell.push("attempts", attempts(bundle_id, work).collect_vec());
        cell.push("reviews", work.reviews.clone());
        let mut ruled = work.ruled.clone();
        if let Some(Ruled { judged, .. }) = &mut ruled {
            let key = verdict_key(&judged.candidate);
            let given = run.verdicts.iter().filter(|verdict| verdict.verdict_key == key);
            judged.decide(given.max_by_key(|verdict| verdict.decided_at));
        }
        coverage.push(self::coverage(run, work, ruled.as_ref()));
        candidates.extend(ruled.map(|ruled| ruled.judged));
    }
    cell.push("citations", cite::citations(&run.agenda, &coverage, calls));
    cell.push("debates", run.progress.debate.transcript.clone());
    cell.push("verdicts", run.verdicts.clone());
    coverage
}

fn coverage(run: &BundleRun, work: &Work, ruled: Option<&Ruled>) -> CoverageRow {
    let Work { approach, attempts, .. } = work;
    let (cause, reason) = match ruled {
        Some(ruled) => (None, ruled.judged.ruling.reason.clone()),
        None => Some(why_not(work, &run.progress)).unzip(),
    };
    CoverageRow {
        bundle_id: run.agenda.bundle().id().to_owned(),
        approach_id: approach.id.clone(),
        label: approach.label.clone(),
        own: run.agenda.is_own(approach),
        outcome: ruled.map_or(Coverage::NotEvaluated, |ruled| ruled.judged.ruling.outcome.into()),
        gate: ruled.and_then(|ruled| ruled.judged.ruling.gate),
        cause,
        reason,
        attempts: attempts.len(),
        unparsable: attempts
            .iter()
            .filter(|tried| matches!(tried, Tried::Unparsable { .. }))
            .count(),
        claimed_saving: ruled.map(|ruled| ruled.judged.candidate.claimed_saving),
        measure: ruled.map(|ruled| ruled.proposal.measure.clone()),
        rationale: ruled.map(|ruled| ruled.proposal.rationale.clone()),
        requirement: run
            .progress
            .debate
            .requirement(approach)
            .map(|path| concept_id(path).to_owned()),
        verdict_key: ruled.map(|ruled| verdict_key(&ruled.judged.candidate)),
    }
}

fn why_not(work: &Work, progress: &Progress) -> (Cause, String) {
    if let Some(why) = progress.debate.withdrawal(&work.approach).filter(|_| work.halt.is_none()) {
        return (Cause::Withdrawn, format!("it was withdrawn in the debate: {why}"));
    }
    match (&work.halt, work.attempts.last(), progress.meter.spent.stop) {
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
            limit: None,
            reply: None,
        };
        match tried {
            Tried::Ruled(ruled) => AttemptRow {
                gate: ruled.judged.ruling.gate,
                limit: ruled.judged.ruling.limit,
                codes: Some(ruled.judged.candidate.lines.iter().map(|line| &line.code).join(", ")),
                claimed_saving: Some(ruled.judged.candidate.claimed_saving),
                ..row(ruled.judged.ruling.outcome.as_ref(), ruled.judged.ruling.reason.clone())
            },
            Tried::Declined(why) => row("declined", Some(why.clone())),
            Tried::Unparsable { reply, error } => {
                AttemptRow { reply: Some(reply.clone()), ..row("unparsable", Some(error.clone())) }
            }
        }
    })
}
