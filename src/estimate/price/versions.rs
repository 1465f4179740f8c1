//! What each version of a job has come to, which of them is current, and how the next begins.

use itertools::Itertools;

use super::case::{
    APPROVE, CORRECTION, Case, DROP, Proposal, REOPENING, Reopening, Source, Word, descends,
};
use super::tables::{Price, PriceState, Standing, Version};
use crate::Result;
use crate::estimate::agents::Draft;
use crate::estimate::job::Job;
use crate::estimate::operators::{DOCUMENTS, ESTIMATES, JOBS};
use crate::estimate::rules::documents::document_hash;
use crate::estimate::tables::{Document, DocumentKind, Estimate};
use crate::estimate::totals::{latest, with_totals};
use crate::graph::{Cell, CellOperator, Decided, Node, ROWS, computed, question_id};
use crate::table::{Row, with_columns};

const VERSIONS: &str = "versions";
const PRICES: &str = "prices";
/// The tables of an assessment that are handed on with their [`Standing`], besides `documents`.
const RECORDS: [&str; 4] = ["answers", "repairs", "disagreements", "rulings"];

/// `estimate.reopen`: a person's word gives a job its next revision.
pub fn reopen(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<(Case, Proposal, Decided, Reopening)>(ROWS).and(node.expect::<Job>(JOBS))?;
    computed([(ROWS, node.beside(&<(Case, Decided)>::schema())?)], |cell| {
        let Some(Word { decision, text, at, .. }) = Word::of_revision(cell.row()?) else {
            return Ok(());
        };
        let (case, Proposal { spec, .. }, mut decided): (Case, _, Decided) = cell.row()?;
        let is_approved = decided.decision.as_deref() == Some(APPROVE);
        // The facts of earlier rulings are facts still.
        let rulings = cell.rows::<Job>(JOBS)?.pop().map(|job| job.rulings);
        let case = Case { rulings: rulings.unwrap_or(case.rulings), ..case }.reopened();
        let next = match &*decision {
            DROP => {
                decided.decision = Some(decision);
                case
            }
            CORRECTION if is_approved => case.corrected(&text, at),
            CORRECTION => case.corrected(&text, at).turned_down(&spec, &text),
            _ => Case { rulings: String::new(), ..case }.turned_down(&spec, &text),
        };
        cell.push_beside(ROWS, vec![(next, decided)]);
        Ok(())
    })
}

/// `estimate.price`: a version of a job, with its price once nothing stands in the way. With no further
/// ports, its rows are drafts that have not been approved.
pub fn price(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<(Case, Proposal, Decided, (Draft, Source))>(ROWS)?;
    node.despite_halts();
    let (is_settled, mut records) = (node.has(ESTIMATES), Vec::new());
    if is_settled {
        node.expect::<Estimate>(ESTIMATES).and(node.expect::<Document>(DOCUMENTS))?;
        for name in RECORDS {
            records.push((name, with_columns(&*node.schema(name)?, &Standing::schema())));
        }
    }
    let outputs = [
        (VERSIONS, Version::schema()),
        (ESTIMATES, Estimate::schema()),
        (DOCUMENTS, <(Document, Standing)>::schema()),
    ];
    computed(outputs.into_iter().chain(records.clone()), move |cell| {
        let (case, Proposal { spec, reviewer, .. }, draft): (Case, _, Draft) = cell.row()?;
        let (end, estimates, analyses) = match is_settled {
            true => (Word::of_revision(cell.row()?), cell.rows(ESTIMATES)?, cell.rows(DOCUMENTS)?),
            false => (Word::of_draft(cell.row()?), Vec::new(), Vec::<Document>::new()),
        };
        let standing = Standing { revision: Some(case.revision), superseded: Some(end.is_some()) };
        let analysis = analyses.iter().rfind(|it| it.job.part.is_none()).map(|it| it.text.clone());
        let version = Version {
            price: price_of(cell, &case, &estimates, analysis.is_some())?,
            request: cell.row::<Source>()?.request_text,
            analysis,
            superseded: end.is_some(),
            superseded_with: end.as_ref().map(|word| word.decision.clone()),
            superseded_because: end.as_ref().map(|word| word.text.clone()),
            superseded_by: end.as_ref().map(|word| word.by.clone()),
            superseded_at: end.map(|word| word.at),
        };
        cell.push(ESTIMATES, if version.superseded { Vec::new() } else { estimates });
        cell.push(VERSIONS, [version]);

        let write =
            |kind, text| Document::new(case.id(), kind, case.iteration, draft.manifest_hash, text);
        let written = [write(DocumentKind::Spec, &spec), write(DocumentKind::Reviewer, &reviewer)];
        let documents = written.into_iter().chain(analyses).map(|it| (it, standing));
        cell.push(DOCUMENTS, documents.collect_vec());
        for (name, columns) in &records {
            for rows in cell.pieces(name) {
                let marked = rows.clone().beside(vec![standing; rows.len()]);
                cell.push_batch(name, marked.to_batch(columns)?);
            }
        }
        Ok(())
    })
}

fn price_of(cell: &Cell<'_>, case: &Case, rounds: &[Estimate], is_assessed: bool) -> Result<Price> {
    let (Proposal { spec, ticket_edited, .. }, decided) = (cell.row()?, cell.row::<Decided>()?);
    let whole = with_totals(latest(rounds.to_vec())).into_iter().find(|it| it.job() == case.id());
    let outcome = whole.as_ref().and_then(|whole| whole.outcome);
    // There is no text for the customer while anything stops the job or one of its parts.
    let priced = whole.filter(|whole| whole.score.is_some() && whole.customer_text.is_some());
    let state = match decided.decision.as_deref() {
        Some(APPROVE) if priced.is_some() => PriceState::Priced,
        Some(APPROVE) if is_assessed => PriceState::Assessed,
        Some(APPROVE) => PriceState::SpecSynced,
        Some(DROP) => PriceState::Dropped,
        _ => PriceState::SpecDraft,
    };
    let approval = Some(&decided).filter(|it| it.decision.as_deref() == Some(APPROVE));
    let Estimate { class, score, customer_text, .. } = priced.unwrap_or_default();
    Ok(Price {
        job: case.job_number,
        state,
        revision: Some(case.revision),
        iteration: case.iteration,
        spec_hash: document_hash(&spec),
        spec,
        ticket_edited: Some(ticket_edited),
        approval_question: decided.decision_id,
        reopening_question: Some(question_id(cell.key(), REOPENING, &case.reopening_subject)),
        approved_by: approval.and_then(|it| it.decision_by.clone()),
        approval_source: approval.and_then(|it| it.decision_source.clone()),
        approved_at: approval.and_then(|it| it.decision_at),
        rejection: case.rejection.clone(),
        outcome,
        class,
        score,
        customer_text,
    })
}

/// `estimate.current`: the last version of each job. One that is not yet sized also gets an empty row of
/// `estimates`, so that the ticket's sum is unknown and not too low.
pub fn current(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<Version>(ROWS)?;
    node.despite_halts();
    computed([(PRICES, Price::schema()), (ESTIMATES, Estimate::schema())], |cell| {
        let all = cell.rows::<Version>(ROWS)?;
        let age = |it: &Price| (it.revision, it.iteration);
        let follows = |new: &Price, old: &Price| age(new) > age(old) && descends(new.job, old.job);
        let is_last =
            |it: &&Version| !it.superseded || !all.iter().any(|new| follows(&new.price, &it.price));
        let prices = all.iter().filter(is_last).cloned().map(latest_price);
        let prices = prices.sorted_by_key(|it| it.job.map(|job| job.to_string())).collect_vec();
        if prices.iter().any(|it| it.ticket_edited == Some(true) && it.state != PriceState::Dropped)
        {
            let id = &cell.key().item_id;
            cell.run().notice(format!(
                "the ticket {id} has been edited since its spec was written, and nothing is changed for that\n  \
                 hint: `svep answer DIR {id} respec TEXT` writes a spec from its new text"
            ));
        }
        let drafts =
            prices.iter().filter(|it| it.state == PriceState::SpecDraft && it.job.is_some());
        let unsized_job = |price: &Price| Estimate { spec: price.job, ..Estimate::default() };
        cell.push(ESTIMATES, drafts.map(unsized_job).collect_vec());
        cell.push(PRICES, prices);
        Ok(())
    })
}

/// Where a job stands by its last version. If that is superseded, its next draft has yet to come.
fn latest_price(last: Version) -> Price {
    if !last.superseded {
        return last.price;
    }
    Price {
        state: PriceState::SpecDraft,
        rejection: last.superseded_because,
        approved_by: None,
        approval_source: None,
        approved_at: None,
        outcome: None,
        class: None,
        score: None,
        customer_text: None,
        ..last.price
    }
}
