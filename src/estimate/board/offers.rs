//! A run's jobs as a board sees them. A task has one status, so its jobs are offered together.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::rules::{Offer, SOURCE};
use crate::estimate::price::{APPROVAL, APPROVE, CORRECTION, Price, PriceState, REJECT, RESPEC};
use crate::estimate::tables::Estimate;
use crate::estimate::tickets::Ticket;
use crate::estimate::totals;
use crate::graph::{ByCell, ITEMS, KeyRow, QuestionRow};
use crate::journal::{Answer, Index, Journal, RunFolder};
use crate::{CellKey, Hash, ItemId, Result};

/// A ticket of the run.
pub struct Offered {
    pub offer: Offer,
    cell: CellKey,
    jobs: Vec<Price>,
}

/// Answers come from the journal, which may be ahead of the tables.
pub fn tickets(run: &RunFolder, index: &Index) -> Result<IndexMap<ItemId, Offered>> {
    let items = run.table(ITEMS)?.rows::<Ticket>()?.into_iter();
    let mut items: HashMap<_, _> = items.map(|item| (item.item_id.clone(), item)).collect();
    let (mut tickets, estimates) = (IndexMap::new(), ByCell::<Estimate>::read(run, "estimates")?);
    for (cell, mut jobs) in ByCell::<Price>::read(run, "prices")?.in_order() {
        let Some(Ticket { title, text, .. }) = items.remove(&cell.item_id) else { continue };
        jobs.retain(|job| job.state != PriceState::Dropped);
        let mut offer = Offer { title, text, ..offer(&jobs, index) };
        // Jobs that are priced on different scales have no sum.
        let is_unsummed = |it: &Estimate| it.job().label().is_none() && it.score.is_none();
        offer.price.take_if(|_| estimates.of(&cell).iter().any(is_unsummed));
        let KeyRow { item_id, variant, repeat } = cell;
        let cell = CellKey { item_id, variant, repeat };
        tickets.insert(cell.item_id.clone(), Offered { offer, cell, jobs });
    }
    for question in run.table("questions")?.rows::<QuestionRow>()? {
        if let Some(answer) = index.answer(question.question_id)
            && (&*question.kind, &*answer.decision) == (APPROVAL, REJECT)
            && answer.source != SOURCE
            && let Some(ticket) = tickets.get_mut(&question.item_id)
        {
            ticket.offer.rejections.push((question.question_id, answer.text.clone()));
        }
    }
    Ok(tickets)
}

/// No text of a run but the specs and the explanations can reach the board.
fn offer(jobs: &[Price], index: &Index) -> Offer {
    let subject = match jobs.iter().map(|job| job.approval_question).unique().collect_vec()[..] {
        [] => return Offer::default(),
        [only] => only,
        ref several => Hash::of_json(&several),
    };
    let answers = jobs.iter().map(|job| answer(job, index)).collect_vec();
    let against = answers.iter().flatten().find(|answer| answer.decision != APPROVE);
    // An approval is whole when the last job has it.
    let last = answers.iter().flatten().max_by_key(|it| it.at).filter(|_| !answers.contains(&None));
    let prices = jobs.iter().map(|job| {
        job.score.zip(job.customer_text.as_deref()).filter(|_| reopening(job, index).is_none())
    });
    let total = |prices: Vec<(f64, &str)>| {
        let text = prices.iter().flat_map(|(_, text)| text.lines()).unique().join("\n");
        (totals::sum(prices.iter().map(|(score, _)| *score)), text)
    };
    Offer {
        spec: Some((subject, jobs.iter().map(|job| &job.spec).join("\n"))),
        answer: against.or(last).cloned(),
        price: prices.collect::<Option<_>>().map(total),
        ..Offer::default()
    }
}

fn reopening<'a>(job: &Price, index: &'a Index) -> Option<&'a Answer> {
    index.answer(job.reopening_question?)
}

/// A job's answer in the board's words, where whatever asks for a new spec is a rejection.
fn answer(job: &Price, index: &Index) -> Option<Answer> {
    let respec = reopening(job, index).filter(|answer| answer.decision == RESPEC);
    let answer = respec.or(index.answer(job.approval_question))?.clone();
    let is_rejection = [RESPEC, CORRECTION].contains(&&*answer.decision);
    Some(if is_rejection { Answer { decision: REJECT.into(), ..answer } } else { answer })
}

impl Offered {
    /// Gives the board's answer to each job that has another.
    pub fn record(&self, journal: &Journal, said: &Answer) -> Result<()> {
        let (index, mut records) = (journal.index(), IndexMap::new());
        for job in &self.jobs {
            if answer(job, index).is_some_and(|known| known.decision == said.decision) {
                continue;
            }
            let approval =
                index.answers(job.approval_question).iter().rfind(|it| it.decision == APPROVE);
            match approval.zip(job.reopening_question).filter(|_| said.decision == REJECT) {
                // What was made on that approval stays, as a superseded revision.
                Some((approval, reopening)) => {
                    records.insert(reopening, Answer { decision: RESPEC.into(), ..said.clone() });
                    records.insert(job.approval_question, approval.clone());
                }
                None if reopening(job, index).is_some_and(|it| it.decision == RESPEC) => {}
                None => drop(records.insert(job.approval_question, said.clone())),
            }
        }
        records.into_iter().try_for_each(|(id, answer)| journal.answer(&self.cell, id, answer))
    }
}
