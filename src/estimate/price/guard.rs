//! A later check of a price: its job is sized again, on the documents and the scale that it was priced on.

use itertools::Itertools;

use super::tables::{Price, PriceState, Standing};
use crate::estimate::job::{Job, JobId};
use crate::estimate::operators::{DOCUMENTS, ESTIMATES, JOBS, scale};
use crate::estimate::rules::documents::{document_hash, split_rulings};
use crate::estimate::rules::{Class, Conclusion, are_close};
use crate::estimate::tables::{Document, DocumentKind, Estimate};
use crate::estimate::tickets::Ticket;
use crate::graph::{ByCell, CellOperator, ITEMS, Node, ROWS, Tables, computed};
use crate::journal::RunFolder;
use crate::table::{Row, row, words};
use crate::{Error, Hash, ItemId, Result, bail};

const MOVES: &str = "moves";

row! {
    /// What a job, or a part of one, was priced at.
    struct Then {
        class_then: Option<Class>,
        score_then: Option<f64>,
        bracket_then: Option<String>,
        /// Why it cannot be sized again.
        refusal: Option<String>,
    }
}

row! {
    struct Priced {
        item_id: ItemId,
        then: Then,
        /// False. It is here for the specifier's nodes.
        escalated: bool,
        job: Job,
    }
}

words! {
    /// What a guard finds, from the best down.
    pub enum Finding {
        /// The class is the same, and the score is within the tolerance of a double run.
        Holds,
        /// Sizing failed or has not ended.
        Unsized,
        /// The documents or the scale are not those of the price.
        Refused,
        /// The outcome or the class is another, or the score is further off.
        Moved,
    }
}

row! {
    /// A row of `moves`: a priced job or part, then and now.
    pub struct Move {
        /// The job's number, where a request has several.
        pub job: Option<u32>,
        /// The number of the part of a split.
        pub part: Option<u32>,
        /// `holds`, `moved`, `refused` or `unsized`.
        pub finding: Finding,
        /// The class that is priced.
        pub class: Option<Class>,
        /// The class that it gets now.
        pub class_now: Option<Class>,
        /// The score that is priced.
        pub score: Option<f64>,
        /// The score that it gets now.
        pub score_now: Option<f64>,
        /// What else has moved, or why it was not sized.
        pub detail: Option<String>,
    }
}

/// `estimate.priced`: the priced jobs of a run, each ready to be sized. A split job comes as its parts.
pub fn priced(node: &Node<'_>) -> Result<Tables> {
    let (input, scale) = (&node.key::<String>("input")?, scale(node)?.hash());
    let [dir] = node.input(input)? else { bail!("`{input}` must be given once") };
    let run = RunFolder::open(dir)?;
    let jobs = jobs_of(&run, scale)?;
    if jobs.is_empty() {
        return Err(Error::new("no ticket is priced").at(dir.display()));
    }
    if let Some(all) = jobs.iter().map(|it| it.then.refusal.as_ref()).collect::<Option<Vec<_>>>() {
        bail!("no price can be checked: {}", all.into_iter().unique().join("; "));
    }
    let mut tickets = run.table(ITEMS)?.rows::<Ticket>()?;
    let priced: foldhash::HashSet<_> = jobs.iter().map(|it| &it.item_id).collect();
    tickets.retain(|ticket| priced.contains(&ticket.item_id));
    Ok(vec![(JOBS, Priced::to_batch(&jobs)), (ITEMS, Ticket::to_batch(&tickets))])
}

fn jobs_of(run: &RunFolder, scale: Hash) -> Result<Vec<Priced>> {
    let estimates = ByCell::<Estimate>::read(run, ESTIMATES)?;
    let documents = ByCell::<(Document, Standing)>::read(run, DOCUMENTS)?;
    let mut jobs = Vec::new();
    for (cell, prices) in ByCell::<Price>::read(run, "prices")?.in_order() {
        let last = |kind, job| {
            let current = documents.of(&cell).iter().filter(|(_, it)| it.past().is_none());
            current.map(|(it, _)| it).rfind(|it| (it.kind, it.job) == (kind, job))
        };
        let priced = prices.iter().filter(|price| price.state == PriceState::Priced);
        for (price, estimate) in priced.cartesian_product(estimates.of(&cell)) {
            let is_sized = estimate.class.is_some() && estimate.outcome == Some(Conclusion::Scored);
            if !is_sized || price.job.is_some_and(|job| estimate.spec != Some(job)) {
                continue;
            }
            let id = estimate.job();
            let spec = last(DocumentKind::Spec, JobId { part: None, ..id });
            let Some((spec, impact)) = spec.zip(last(DocumentKind::Impact, id)) else {
                bail!("the documents of {} are missing", cell.item_id)
            };
            let refusal = if estimate.scale_hash != Some(scale) {
                Some("the scale is not the one that it was priced on")
            } else if price.ticket_edited == Some(true) {
                Some("the ticket has been edited since its spec was written")
            } else {
                let differs = [spec, impact].iter().any(|it| document_hash(&it.text) != it.hash);
                differs.then_some("its documents are not those that it was priced on")
            };
            let part = id.part.and(estimate.spec_title.as_deref()).map(Into::into);
            let job = Job {
                impact: impact.text.as_str().into(),
                rulings: split_rulings(&impact.text).1.to_owned(),
                assess: false,
                ..Job::new(id, spec.text.as_str().into(), part, impact.manifest_hash)
            };
            let then = Then {
                class_then: estimate.class,
                score_then: estimate.score,
                bracket_then: estimate.bracket(),
                refusal: refusal.map(Into::into),
            };
            jobs.push(Priced { item_id: cell.item_id.clone(), then, escalated: false, job });
        }
    }
    Ok(jobs)
}

/// `estimate.moves`: what each job was priced at, beside what it gets now.
pub fn moves(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<(Job, Then)>(ROWS).and(node.expect::<Estimate>(ESTIMATES))?;
    node.despite_halts();
    computed([(MOVES, Move::schema())], |cell| {
        let (id, then) = (cell.row::<Job>()?.id(), cell.row::<Then>()?);
        let now = cell.rows::<Estimate>(ESTIMATES)?.into_iter().find(|it| it.job() == id);
        let now = now.unwrap_or_default();
        let (finding, detail) = match (then.refusal, now.outcome) {
            (Some(refusal), _) => (Finding::Refused, Some(refusal)),
            (_, None) => {
                (Finding::Unsized, cell.halted_upstream().map(|it| it.reason().to_owned()))
            }
            _ if now.disagreeing.is_some() => {
                (Finding::Moved, Some("its two runs now differ".to_owned()))
            }
            (_, Some(Conclusion::Scored)) => {
                let brackets = then.bracket_then.zip(now.bracket()).filter(|(was, is)| was != is);
                let holds = are_close(then.score_then, now.score) && then.class_then == now.class;
                let detail =
                    brackets.map(|(was, is)| format!("the bracket was {was}, and is now {is}"));
                (if holds { Finding::Holds } else { Finding::Moved }, detail)
            }
            (_, Some(outcome)) => (Finding::Moved, Some(format!("the outcome is now `{outcome}`"))),
        };
        let row = Move {
            job: id.spec,
            part: id.part,
            finding,
            class: then.class_then,
            class_now: now.class,
            score: then.score_then,
            score_now: now.score,
            detail,
        };
        cell.push(MOVES, [row]);
        Ok(())
    })
}
