//! The operator `savings.ledger`: what experts have approved, project by project.

use std::iter::zip;
use std::sync::Arc;

use itertools::Itertools;

use super::{Decision, Verdict, latest};
use crate::graph::{Node, ROWS, Tables};
use crate::savings::operators::{CandidateLineRow, CandidateRow, Workings};
use crate::savings::{Amount, Validity};
use crate::table::{Row, row};
use crate::{Error, Result};

row! {
    /// An approval.
    struct LedgerRow {
        verdict: Verdict,
        /// What it adds to its project's total; null if no baseline confirms it.
        counted_saving: Option<Amount>,
    }
}

row! {
    /// What a project's verdicts come to.
    struct TotalRow {
        /// The project.
        project_id: Option<String>,
        /// The currency of its prices.
        currency: Option<Arc<str>>,
        /// How many of its candidates are approved.
        approved: usize,
        /// How many are rejected.
        rejected: usize,
        /// What the approved ones save together, with nothing counted twice.
        joint_total: Amount,
    }
}

/// Takes the latest verdict on each candidate among its `rows`. It gives the approvals as `ledger`, each
/// project's `totals`, and all as the `candidates` and `candidate_lines` that a validator gives.
/// The key `project` picks one project by its id.
pub fn build(node: &Node<'_>) -> Result<Tables> {
    let project: Option<String> = node.key("project")?;
    node.expect::<Verdict>(ROWS)?;
    let mut verdicts = latest(node.table(ROWS)?.rows()?);
    if let Some(project) = &project {
        let known = verdicts.iter().filter_map(|it| it.project_id.as_ref()).unique().collect_vec();
        if !known.contains(&project) {
            return Err(Error::unknown("project", project, known).at(node.place_of("project")));
        }
        verdicts.retain(|verdict| verdict.project_id.as_ref() == Some(project));
    }
    verdicts.sort_by(|a, b| a.project_id.cmp(&b.project_id));
    let (mut all, mut totals) = (Vec::new(), Vec::new());
    for project in verdicts.chunk_by(|a, b| a.project_id == b.project_id) {
        let mut each = (1..).zip(project).map(workings).collect_vec();
        let approved = each.iter().filter(|it| it.candidate.verdict == Some(Decision::Approved));
        let currencies =
            approved.filter_map(|it| it.candidate.currency.clone()).unique().collect_vec();
        if let [one, other, ..] = &currencies[..] {
            let id = project[0].project_id.as_deref().unwrap_or_default();
            let message = format!("the project `{id}` has approvals in {one} and in {other}");
            let hint = "correct the `currency` or the `project_id` of those lines of the store";
            return Err(Error::new(message).hint(hint));
        }
        let any_currency = each.iter().rev().find_map(|it| it.candidate.currency.clone());
        let with = |decision| project.iter().filter(|it| it.decision == decision).count();
        totals.push(TotalRow {
            project_id: project[0].project_id.clone(),
            joint_total: Workings::count(&mut each),
            currency: currencies.into_iter().next().or(any_currency),
            approved: with(Decision::Approved),
            rejected: with(Decision::Rejected),
        });
        all.extend(each);
    }
    let (candidates, lines) = Workings::into_rows(all);
    let approved = zip(verdicts, &candidates).filter(|(it, _)| it.decision == Decision::Approved);
    let ledger =
        approved.map(|(verdict, it)| LedgerRow { verdict, counted_saving: it.counted_saving });
    Ok(vec![
        ("ledger", LedgerRow::to_batch(&ledger.collect_vec())),
        ("totals", TotalRow::to_batch(&totals)),
        ("candidates", CandidateRow::to_batch(&candidates)),
        ("candidate_lines", CandidateLineRow::to_batch(&lines)),
    ])
}

/// A project's candidates come from many runs, so they are numbered anew, with the project for a bundle.
fn workings((number, verdict): (usize, &Verdict)) -> Workings {
    let without_figures = CandidateRow {
        label: verdict.measure().to_owned(),
        codes: verdict.codes().join(", "),
        outcome: verdict.outcome.unwrap_or(Validity::Validated),
        claimed_saving: verdict.claimed_saving,
        ..CandidateRow::default()
    };
    let Workings { mut candidate, mut lines } =
        verdict.workings.clone().unwrap_or(Workings { candidate: without_figures, lines: vec![] });
    candidate.candidate_id = number.to_string().into();
    candidate.bundle_id = verdict.project_id.as_deref().map(Into::into);
    candidate.decide(verdict);
    for line in &mut lines {
        (line.candidate_id, line.bundle_id) =
            (candidate.candidate_id.clone(), candidate.bundle_id.clone());
    }
    Workings { candidate, lines }
}
