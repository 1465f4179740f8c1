//! What a whole ticket has come to, however far its jobs have come.

use itertools::Itertools;

use super::{DOCUMENTS, ESTIMATES, NoKeys, ScaleKey};
use crate::estimate::agents::Draft;
use crate::estimate::job::Axes;
use crate::estimate::rules::written::deviation;
use crate::estimate::tables::{Deviation, Document, Estimate, Price, PriceState};
use crate::estimate::totals::with_totals;
use crate::graph::{AttemptRow, CellOperator, Decided, Node, ROWS, computed};
use crate::table::{Row, row};
use crate::{Error, Halt, Result};

const DEVIATIONS: &str = "deviations";
const PRICES: &str = "prices";

row! {
    /// The job that an attempt was about, if any.
    struct Numbers {
        spec_number: Option<u32>,
        part_number: Option<u32>,
    }
}

/// `estimate.deviations`: what agents reported in their attempts, the rejected ones too.
pub fn deviations(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<AttemptRow>(ROWS)?;
    node.despite_halts();
    computed([(DEVIATIONS, Deviation::schema())], |cell| {
        for said in cell.pieces(ROWS).iter().flat_map(|rows| rows.one_by_one()) {
            let attempts = said.view::<AttemptRow>()?;
            let AttemptRow { ref role, round, run, attempt, ref reply, .. } = attempts[0];
            let Some(deviation) = deviation(reply) else { continue };
            let Numbers { spec_number: spec, part_number: part } = said.to_vec()?.remove(0);
            cell.push(
                DEVIATIONS,
                [Deviation { spec, part, role: role.to_string(), round, run, attempt, deviation }],
            );
        }
        Ok(())
    })
}

/// `estimate.gate`: each job's latest result goes into the ticket's, and any stop outcome stops the cell.
pub fn gate(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let scale = node.config::<ScaleKey>()?.read(node)?;
    node.expect::<Estimate>(ROWS)?;
    node.despite_halts();
    let anchors = scale.anchors().iter().filter_map(|anchor| anchor.ticket.clone()).collect_vec();
    let scale_hash = Some(scale.hash());
    computed([(ESTIMATES, Estimate::schema())], move |cell| {
        // Of each job's rounds, the last stands.
        let mut jobs = cell.rows::<Estimate>(ROWS)?;
        jobs.reverse();
        jobs.dedup_by(|a, b| a.job() == b.job());
        jobs.reverse();
        let stops = jobs.iter().filter_map(stop_reason).join("; ");
        let anchor = anchors.contains(&cell.key().item_id);
        cell.push(
            ESTIMATES,
            with_totals(jobs)
                .into_iter()
                .map(|row| Estimate { scale_hash, anchor, ..row })
                .collect_vec(),
        );
        if stops.is_empty() { Ok(()) } else { Err(Halt::stopped(stops)) }
    })
}

fn stop_reason(job: &Estimate) -> Option<String> {
    let outcome = job.outcome.filter(|outcome| outcome.stops())?;
    let place = job.job().label().map(|label| format!("{label}: ")).unwrap_or_default();
    let differing = match job.disagreeing {
        None => String::new(),
        Some(Axes::Both) => " (the two runs differ on class and score)".to_owned(),
        Some(axis) => format!(" (the two runs differ on the {axis})"),
    };
    Some(format!("{place}{outcome}{differing}"))
}

/// `estimate.price`: from the drafts that a person was asked about to the ticket's state, and its
/// price once nothing stands in the way.
pub fn price(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Draft>(ROWS).and(node.expect::<Decided>(ROWS))?;
    node.expect::<Estimate>(ESTIMATES).and(node.expect::<Document>(DOCUMENTS))?;
    node.despite_halts();
    if node.run.variants.len() > 1 || node.run.repeats > 1 {
        return Err(Error::new("a ticket has one price, so this takes one variant and no repeats")
            .hint("`svep run estimate` compares variants"));
    }
    computed([(PRICES, Price::schema())], |cell| {
        let Some(draft) = cell.rows::<Draft>(ROWS)?.pop() else { return Ok(()) };
        let answers = cell.rows::<Decided>(ROWS)?;
        let is = |answer: &Decided, word| answer.decision.as_deref() == Some(word);
        let last = &answers[answers.len() - 1];
        let approval = Some(last).filter(|answer| is(answer, "approve"));
        // Every pass derives the estimate from the current spec, analysis and scale, so none is stale.
        let whole = cell.rows::<Estimate>(ESTIMATES)?.into_iter().next();
        let whole = whole.filter(|whole| whole.score.is_some() && cell.halted_upstream().is_none());
        let state = match (&whole, approval) {
            (Some(_), _) => PriceState::Priced,
            _ if !cell.pieces(DOCUMENTS).is_empty() => PriceState::Assessed,
            (_, Some(_)) => PriceState::SpecSynced,
            (_, None) => PriceState::SpecDraft,
        };
        let Estimate { class, score, customer_text, .. } = whole.unwrap_or_default();
        let price = Price {
            state,
            iteration: answers.len() as u32,
            spec: draft.draft,
            spec_hash: draft.draft_hash,
            approval_question: last.decision_id,
            approved_by: approval.and_then(|it| it.decision_by.clone()),
            approval_source: approval.and_then(|it| it.decision_source.clone()),
            approved_at: approval.and_then(|it| it.decision_at),
            rejection: answers
                .iter()
                .rfind(|it| is(it, "reject"))
                .and_then(|it| it.decision_text.clone()),
            class,
            score,
            customer_text,
        };
        cell.push(PRICES, [price]);
        Ok(())
    })
}
