//! What each version of a job has come to, which of them is current, and how the next begins.

use itertools::Itertools;

use super::case::{
    APPROVE, CORRECTION, Case, DROP, Proposal, REOPENING, Reopening, Word, descends,
};
use super::tables::{Price, PriceState, Standing, Version};
use crate::estimate::job::Job;
use crate::estimate::operators::{DOCUMENTS, ESTIMATES, JOBS, NoKeys};
use crate::estimate::rules::documents::document_hash;
use crate::estimate::tables::{Document, DocumentKind, Estimate};
use crate::estimate::totals::{latest, with_totals};
use crate::graph::{Cell, CellOperator, Decided, Node, ROWS, computed, question_id};
use crate::table::{Row, Rows, row, with_columns};
use crate::{Hash, Result};

const VERSIONS: &str = "versions";
const PRICES: &str = "prices";
/// The tables of an assessment that are handed on with their [`Standing`], besides `documents`.
const RECORDS: [&str; 4] = ["answers", "repairs", "disagreements", "rulings"];

row! {
    struct Read {
        manifest_hash: Hash,
        request_text: Option<String>,
    }
}

/// `estimate.reopen`: a person's word gives a job its next revision.
pub fn reopen(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Case>(ROWS).and(node.expect::<Reopening>(ROWS)).and(node.expect::<Job>(JOBS))?;
    computed([(ROWS, node.beside(&with_columns(&Case::schema(), &Decided::schema()))?)], |cell| {
        let Some(Word { decision, text, at, .. }) = Word::of_revision(cell.row()?) else {
            return Ok(());
        };
        let (case, Proposal { spec, .. }) = (cell.row::<Case>()?.reopened(), cell.row()?);
        let mut decided = cell.row::<Decided>()?;
        let is_approved = decided.decision.as_deref() == Some(APPROVE);
        // The facts of earlier rulings are facts still.
        let rulings = cell.rows::<Job>(JOBS)?.pop().map(|job| job.rulings);
        let case = Case { rulings: rulings.unwrap_or(case.rulings), ..case };
        let next = match &*decision {
            DROP => {
                decided.decision = Some(decision);
                case
            }
            CORRECTION if is_approved => case.corrected(&text, at),
            CORRECTION => case.corrected(&text, at).turned_down(&spec, &text),
            _ => Case { rulings: String::new(), ..case }.turned_down(&spec, &text),
        };
        cell.push_beside(ROWS, Rows::from(vec![next]).beside(vec![decided]));
        Ok(())
    })
}

/// `estimate.price`: a version of a job, with its price once nothing stands in the way. With no further
/// ports, its rows are drafts that have not been approved.
pub fn price(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Case>(ROWS)
        .and(node.expect::<Proposal>(ROWS))
        .and(node.expect::<Decided>(ROWS))?;
    node.despite_halts();
    let is_settled = node.has(ESTIMATES);
    if is_settled {
        node.expect::<Estimate>(ESTIMATES).and(node.expect::<Document>(DOCUMENTS))?;
    }
    let mut outputs = vec![
        (VERSIONS, with_columns(&Price::schema(), &Version::schema())),
        (ESTIMATES, Estimate::schema()),
        (DOCUMENTS, with_columns(&Document::schema(), &Standing::schema())),
    ];
    for name in RECORDS.into_iter().filter(|_| is_settled) {
        outputs.push((name, with_columns(&*node.schema(name)?, &Standing::schema())));
    }
    computed(outputs.clone(), move |cell| {
        let case = cell.row::<Case>()?;
        let (end, estimates, analyses) = match is_settled {
            true => (Word::of_revision(cell.row()?), cell.rows(ESTIMATES)?, cell.rows(DOCUMENTS)?),
            false => (Word::of_draft(cell.row()?), Vec::new(), Vec::<Document>::new()),
        };
        let standing = Standing { revision: case.revision, superseded: end.is_some() };
        let analysis = analyses.iter().rfind(|it| it.part.is_none()).map(|it| it.text.clone());
        let price = price_of(cell, &case, &estimates, analysis.is_some())?;
        let version = Version {
            request: cell.row::<Read>()?.request_text,
            analysis,
            superseded: standing.superseded,
            superseded_with: end.as_ref().map(|word| word.decision.clone()),
            superseded_because: end.as_ref().map(|word| word.text.clone()),
            superseded_by: end.as_ref().map(|word| word.by.clone()),
            superseded_at: end.map(|word| word.at),
        };
        let version = Rows::from(vec![price]).beside(vec![version]);
        cell.push_batch(VERSIONS, version.to_batch(&outputs[0].1)?);
        cell.push(ESTIMATES, if standing.superseded { Vec::new() } else { estimates });

        let documents = [Rows::from([written(cell, &case)?, analyses].concat())];
        for (name, columns) in &outputs[2..] {
            for rows in if *name == DOCUMENTS { &documents } else { cell.pieces(name) } {
                let marked = rows.clone().beside(vec![standing.clone(); rows.len()]);
                cell.push_batch(name, marked.to_batch(columns)?);
            }
        }
        Ok(())
    })
}

/// The spec and the reviewer's block of the row.
fn written(cell: &Cell<'_>, case: &Case) -> Result<Vec<Document>> {
    let (Proposal { spec, reviewer, .. }, Read { manifest_hash, .. }) = (cell.row()?, cell.row()?);
    let document = |(kind, text): (DocumentKind, String)| {
        let (spec, version, hash) = (case.job_number, case.iteration, document_hash(&text));
        Document { spec, part: None, kind, version, hash, manifest_hash, text }
    };
    Ok([(DocumentKind::Spec, spec), (DocumentKind::Reviewer, reviewer)].map(document).into())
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
    node.config::<NoKeys>()?;
    node.expect::<Price>(ROWS).and(node.expect::<Version>(ROWS))?;
    node.despite_halts();
    computed([(PRICES, Price::schema()), (ESTIMATES, Estimate::schema())], |cell| {
        let (all, versions) = (cell.rows::<Price>(ROWS)?, cell.rows::<Version>(ROWS)?);
        let age = |it: &Price| (it.revision, it.iteration);
        let is_followed =
            |old: &Price| all.iter().any(|new| age(new) > age(old) && descends(new.job, old.job));
        let last =
            all.iter().zip(versions).filter(|(price, it)| !it.superseded || !is_followed(price));
        let prices = last.map(|(price, version)| match version.superseded {
            true => awaiting_draft(price.clone(), version),
            false => price.clone(),
        });
        let prices =
            prices.sorted_by_key(|price| price.job.map(|job| job.to_string())).collect_vec();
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

/// A job whose last version is superseded, and whose next draft has not come.
fn awaiting_draft(last: Price, version: Version) -> Price {
    let (approved_by, approval_source, approved_at) = Default::default();
    let (outcome, class, score, customer_text) = Default::default();
    Price {
        state: PriceState::SpecDraft,
        rejection: version.superseded_because,
        approved_by,
        approval_source,
        approved_at,
        outcome,
        class,
        score,
        customer_text,
        ..last
    }
}
