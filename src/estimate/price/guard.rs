//! A later check of a price: its job is sized again, on the documents and the scale that it was priced on.

use std::path::Path;

use arrow::array::RecordBatch;
use itertools::Itertools;
use serde::Deserialize;

use super::tables::{Price, PriceState};
use crate::estimate::export::{Mark, by_cell, of};
use crate::estimate::job::{Job, JobId};
use crate::estimate::operators::{ESTIMATES, JOBS, NoKeys, ScaleKey};
use crate::estimate::rules::answer::{Class, Conclusion};
use crate::estimate::rules::compare::TOLERANCE;
use crate::estimate::rules::documents::{document_hash, split_rulings};
use crate::estimate::tables::{Document, DocumentKind, Estimate};
use crate::graph::{CellOperator, ITEMS, Node, ROWS, Tables, computed};
use crate::journal::RunFolder;
use crate::table::{Row, Rows, row, with_columns, words};
use crate::{Error, Hash, ItemId, Result};

const MOVES: &str = "moves";

row! {
    struct Ticket {
        item_id: ItemId,
        title: String,
        text: String,
    }
}

row! {
    /// What a job, or a part of one, was priced at.
    struct Then {
        item_id: ItemId,
        class_then: Option<Class>,
        score_then: Option<f64>,
        bracket_then: Option<String>,
        /// Why it cannot be sized again.
        refusal: Option<String>,
        /// False. It is here for the specifier's nodes.
        escalated: bool,
    }
}

row! {
    struct Earlier {
        class_then: Option<Class>,
        score_then: Option<f64>,
        bracket_then: Option<String>,
        refusal: Option<String>,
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
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        input: String,
        scale: String,
    }

    let Config { input, scale } = node.config()?;
    let scale = ScaleKey { scale }.read(node)?.hash();
    let [dir] = node.input(&input)? else { crate::bail!("`{input}` must be given once") };
    let (jobs, then): (Vec<_>, Vec<_>) = jobs_of(dir, scale)?.into_iter().unzip();
    if then.iter().all(|it| it.refusal.is_some()) {
        let reasons = then.iter().filter_map(|it| it.refusal.as_deref()).unique().join("; ");
        return Err(match then.is_empty() {
            true => Error::new("no ticket is priced").at(dir.display()),
            false => Error::new(format!("no price can be checked: {reasons}")),
        });
    }
    let mut tickets = RunFolder::open(dir)?.table(ITEMS)?.rows::<Ticket>()?;
    let priced: foldhash::HashSet<_> = then.iter().map(|it| &it.item_id).collect();
    tickets.retain(|ticket| priced.contains(&ticket.item_id));
    let columns = with_columns(&Then::schema(), &Job::schema());
    let jobs: RecordBatch = Rows::from(then).beside(jobs).to_batch(&columns)?;
    Ok(vec![(JOBS, jobs), (ITEMS, Ticket::to_batch(&tickets))])
}

fn jobs_of(dir: &Path, scale: Hash) -> Result<Vec<(Job, Then)>> {
    let run = RunFolder::open(dir)?;
    let (estimates, marks) =
        (by_cell::<Estimate>(&run, ESTIMATES)?, by_cell::<Mark>(&run, "documents")?);
    let documents = by_cell::<Document>(&run, "documents")?;
    let mut jobs = Vec::new();
    for (cell, prices) in
        by_cell::<Price>(&run, "prices")?.into_iter().sorted_by(|a, b| a.0.cmp(&b.0))
    {
        let current = || {
            let all = of(&documents, &cell).iter().zip(of(&marks, &cell));
            all.filter(|(_, mark)| mark.past().is_none()).map(|(document, _)| document)
        };
        let last = |kind, job: JobId| current().rfind(|it| (it.kind, it.job()) == (kind, job));
        for price in prices.iter().filter(|price| price.state == PriceState::Priced) {
            let of_job = |it: &&Estimate| price.job.is_none_or(|job| it.spec == Some(job));
            let sized = of(&estimates, &cell).iter().filter(of_job);
            for estimate in
                sized.filter(|it| it.class.is_some() && it.outcome == Some(Conclusion::Scored))
            {
                let id = estimate.job();
                let spec = last(DocumentKind::Spec, JobId { part: None, ..id });
                let Some((spec, impact)) = spec.zip(last(DocumentKind::Impact, id)) else {
                    crate::bail!("the documents of {} are missing", cell.item_id)
                };
                let refusal = match () {
                    () if estimate.scale_hash != Some(scale) => {
                        Some("the scale is not the one that it was priced on")
                    }
                    () if price.ticket_edited == Some(true) => {
                        Some("the ticket has been edited since its spec was written")
                    }
                    () if [spec, impact].iter().any(|it| document_hash(&it.text) != it.hash) => {
                        Some("its documents are not those that it was priced on")
                    }
                    () => None,
                };
                let part = estimate.spec_title.as_deref().filter(|_| id.part.is_some());
                let job = Job {
                    impact: impact.text.as_str().into(),
                    rulings: split_rulings(&impact.text).1.to_owned(),
                    assess: false,
                    ..Job::new(
                        id,
                        spec.text.as_str().into(),
                        part.map(Into::into),
                        impact.manifest_hash,
                    )
                };
                let then = Then {
                    item_id: cell.item_id.clone(),
                    class_then: estimate.class,
                    score_then: estimate.score,
                    bracket_then: estimate.bracket(),
                    refusal: refusal.map(Into::into),
                    escalated: false,
                };
                jobs.push((job, then));
            }
        }
    }
    Ok(jobs)
}

/// `estimate.moves`: what each job was priced at, beside what it gets now.
pub fn moves(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Job>(ROWS)
        .and(node.expect::<Earlier>(ROWS))
        .and(node.expect::<Estimate>(ESTIMATES))?;
    node.despite_halts();
    computed([(MOVES, Move::schema())], |cell| {
        let (id, then) = (cell.row::<Job>()?.id(), cell.row::<Earlier>()?);
        let now = cell.rows::<Estimate>(ESTIMATES)?.into_iter().find(|it| it.job() == id);
        let now = now.unwrap_or_default();
        let is_near =
            then.score_then.zip(now.score).is_some_and(|(a, b)| (a - b).abs() <= TOLERANCE);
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
                let holds = is_near && then.class_then == now.class;
                (
                    if holds { Finding::Holds } else { Finding::Moved },
                    brackets.map(|(was, is)| format!("the bracket was {was}, and is now {is}")),
                )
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
