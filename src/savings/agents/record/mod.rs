//! The operator `savings.record`: a cell's tables, however far its bundles have come.

mod cite;
mod tables;

use foldhash::HashSet;
use itertools::chain;

pub use cite::CitationRow;
pub use tables::{Cause, Coverage, CoverageRow, ReviewRow, TryRow};

use self::tables::BundleRunRow;
use super::debate::DebateRow;
use super::meter::StopReason;
use super::progress::{Agenda, Progress};
use super::project::Project;
use super::tools::{self, Logged, ToolCallRow};
use super::work::{DECLINED, UNPARSABLE, Work};
use crate::Result;
use crate::graph::{Carried, Cell, CellOperator, Node, State, computed};
use crate::savings::verdicts::{Verdict, run_name, verdict_key};
use crate::savings::{RuledCandidate, Validation};
use crate::table::Row;

/// Reads the project, the ports `agendas`, `runs` and `tool_calls`, and the setup table `unusable_verdicts`.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Project::expect(node)?;
    node.expect::<Carried<Agenda>>("agendas")?;
    node.expect::<Carried<Progress>>("runs")?;
    node.expect::<Carried<Logged>>("tool_calls")?;
    let unusable = node.setup("unusable_verdicts")?.num_rows();
    node.despite_halts();
    let outputs = [
        ("coverage", CoverageRow::schema()),
        ("bundle_runs", BundleRunRow::schema()),
        ("debates", DebateRow::schema()),
        ("attempts", TryRow::schema()),
        ("reviews", ReviewRow::schema()),
        ("verdicts", Verdict::schema()),
        ("citations", CitationRow::schema()),
        ("tool_calls", ToolCallRow::schema()),
    ];
    computed(chain(outputs, Validation::outputs()), move |cell| Ok(record(cell, unusable)?))
}

fn record(cell: &Cell<'_>, verdicts_unusable: usize) -> Result<()> {
    let (project, agendas) = (Project::of(cell)?, Agenda::all(cell, "agendas")?);
    let mut runs = Progress::all(cell, "runs")?;
    for unstarted in &agendas[runs.len()..] {
        runs.push(Progress::default().closed(unstarted, cell.halted_upstream()).into());
    }
    let calls = tools::in_order(&Logged::all(cell, "tool_calls")?);

    let (mut keys, mut candidates, idle) = (HashSet::default(), Vec::new(), Progress::default());
    for bundle_id in project.library.ids() {
        let found = agendas.iter().zip(&runs).find(|(it, _)| it.bundle().id() == bundle_id);
        let published = found.map(|(it, run)| publish(cell, it, run, &calls, &mut candidates));
        let (run, coverage) = (found.map_or(&idle, |(_, run)| run), published.unwrap_or_default());
        let why_idle = found.is_none().then_some("the mandate has no approach for this bundle");
        let own_keys = coverage.iter().filter_map(|row| row.verdict_key.clone());
        let row = BundleRunRow {
            run_id: format!("{}-{bundle_id}", run_name(cell)),
            bundle_id: bundle_id.to_owned(),
            completed: run.halt.is_none(),
            stop_reason: run.meter.spent.stop,
            reason: run.halt.as_ref().map(|halt| halt.reason()).or(why_idle).map(Into::into),
            approaches: coverage.len(),
            validated: coverage.iter().filter(|row| row.outcome == Coverage::Validated).count(),
            rounds: run.meter.spent.rounds,
            tokens: run.meter.spent.tokens,
            verdicts_folded: run.debate.verdicts_folded(),
            verdicts_unusable,
            verdicts_given: run.verdicts.len(),
            verdict_key_collisions: own_keys.filter(|key| !keys.insert(key.clone())).count(),
        };
        cell.push("bundle_runs", [row]);
        cell.push("coverage", coverage);
    }
    cell.push("tool_calls", calls);
    project.library.validation.publish(cell, candidates);
    Ok(())
}

/// Writes the details of one bundle's run, adds its candidates to the cell's, and gives its coverage.
fn publish(
    cell: &Cell<'_>,
    agenda: &Agenda,
    run: &Progress,
    calls: &[ToolCallRow],
    candidates: &mut Vec<RuledCandidate>,
) -> Vec<CoverageRow> {
    let mut coverage = Vec::new();
    for work in &run.worked {
        cell.push("attempts", work.attempts.clone());
        cell.push("reviews", work.reviews.clone());
        let mut ruled = work.ruled.clone();
        let key = ruled.as_ref().map(|ruled| verdict_key(&ruled.candidate));
        let given = run.verdicts.iter().filter(|it| Some(&it.verdict_key) == key.as_ref());
        if let Some(ruled) = &mut ruled {
            ruled.decide(given.max_by_key(|verdict| verdict.decided_at));
        }
        let row = ruled.as_ref().map(|ruled| &ruled.row);
        let (cause, why) = row.is_none().then(|| why_not(work, run)).unzip();
        coverage.push(CoverageRow {
            bundle_id: agenda.bundle().id().to_owned(),
            approach_id: work.approach.id.clone(),
            label: work.approach.label.clone(),
            own: agenda.is_own(&work.approach),
            outcome: row.map_or(Coverage::NotEvaluated, |row| row.outcome.into()),
            gate: row.and_then(|row| row.gate),
            cause,
            reason: row.map_or(why, |row| row.reason.clone()),
            attempts: work.attempts.len(),
            unparsable: work.attempts.iter().filter(|it| it.outcome == UNPARSABLE).count(),
            claimed_saving: row.and_then(|row| row.claimed_saving),
            measure: row.map(|row| row.label.clone()),
            rationale: row.map(|_| work.proposal.rationale.clone()),
            requirement: work.case.requirement().map(Into::into),
            verdict_key: key,
        });
        candidates.extend(ruled);
    }
    cell.push("citations", cite::citations(agenda, &coverage, calls));
    cell.push("debates", run.debate.transcript.clone());
    cell.push("verdicts", run.verdicts.clone());
    coverage
}

fn why_not(work: &Work, run: &Progress) -> (Cause, String) {
    let declined = work.attempts.last().filter(|it| it.outcome == DECLINED);
    match (&work.halt, work.case.withdrawal(), declined.and_then(|it| it.reason.as_ref())) {
        (Some(halt), ..) if halt.status().is_finished() => (Cause::Failed, halt.reason().into()),
        (Some(halt), ..) => (Cause::Unfinished, halt.reason().into()),
        (_, Some(why), _) => (Cause::Withdrawn, format!("it was withdrawn in the debate: {why}")),
        (.., Some(why)) => (Cause::Declined, format!("the model declined: {why}")),
        _ => match run.meter.spent.stop {
            Some(StopReason::Tokens) => (Cause::Tokens, "`bundle_token_limit` was reached".into()),
            _ => (Cause::Rounds, "`max_rounds` was reached".into()),
        },
    }
}
