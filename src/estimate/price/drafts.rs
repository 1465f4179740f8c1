//! From a request to a job whose spec is approved.

use itertools::Itertools;
use serde_json::json;

use super::case::{
    APPROVAL, APPROVE, CORRECTION, Case, Proposal, REJECT, Source, Word, request_hash,
};
use crate::estimate::agents::Draft;
use crate::estimate::board::inherited;
use crate::estimate::operators::DOCUMENTS;
use crate::estimate::rules::documents::{document_hash, title};
use crate::estimate::tables::{Document, DocumentKind};
use crate::estimate::tickets::{self, ticket};
use crate::graph::{Cell, CellOperator, Decided, Node, Question, ROWS, computed, question_id};
use crate::model::Step;
use crate::table::{Row, row};
use crate::{Error, Result};

const ESCALATIONS: &str = "escalations";
/// The roles that write a draft.
const SPECIFIERS: [&str; 2] = ["specifier", "spec_escalated"];
/// A draft that was rejected whole: its row for the next round, and itself with that answer.
const AGAIN: &str = "again";
const REJECTED: &str = "rejected";

row! {
    /// What the specifier is told of the ticket's escalation.
    #[derive(Default)]
    struct Concerns {
        escalated: bool,
        risks: Option<String>,
    }
}

row! {
    /// The jobs of a draft.
    struct Drafted {
        /// The list of their specs.
        specs: String,
        /// The list of their reviewer blocks.
        reviewer_blocks: String,
    }
}

row! {
    /// Which of them a row is.
    struct Position {
        spec_number: u32,
    }
}

/// `estimate.open`: a ticket starts as one job with no draft.
pub fn open(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.schema(ROWS)?;
    if node.run.variants.len() > 1 || node.run.repeats > 1 {
        return Err(Error::new("a ticket has one price, so this takes one variant and no repeats")
            .hint("`svep run estimate` compares variants"));
    }
    computed([(ROWS, Case::schema())], |cell| {
        cell.push(ROWS, [Case { drafting: true, ..Case::default() }.reopened()]);
        Ok(())
    })
}

/// `estimate.request`: notes how the ticket stands as a draft is begun. It is kept, and so outlasts edits.
pub fn request(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<Case>(ROWS).and(node.expect::<Concerns>(ESCALATIONS))?;
    let inherited = inherited(node.run)?;
    computed([(ROWS, <(Case, Concerns, Source)>::schema())], move |cell| {
        let (case, mut text) = (cell.row::<Case>()?, tickets::request(ticket(cell)));
        // A draft from before the run kept anything was written from the ticket of that day.
        for role in SPECIFIERS {
            if let Some(then) = inherited.get(&cell.key().item_id)
                && cell.inherited(&cell.place(&Step::new("spec", role)))?.is_some()
            {
                text = tickets::request([&then.title, &then.text]);
            }
        }
        let case = Case { iteration: case.iteration + 1, ..case };
        let source = Source { request_hash: request_hash(&text), request_text: Some(text) };
        let concerns = cell.rows::<Concerns>(ESCALATIONS)?.pop().unwrap_or_default();
        cell.push(ROWS, [(case, concerns, source)]);
        Ok(())
    })
}

/// `estimate.drafted`: the specs of a draft that are this job's.
pub fn drafted(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<(Case, Draft)>(ROWS).and(node.expect::<Document>(DOCUMENTS))?;
    let outputs = [
        (ROWS, node.beside(&Drafted::schema())?),
        (AGAIN, Case::schema()),
        (REJECTED, node.beside(&<(Proposal, Decided)>::schema())?),
    ];
    computed(outputs, |cell| {
        let (case, documents) = (cell.row::<Case>()?, cell.rows::<Document>(DOCUMENTS)?);
        let texts = |kind| documents.iter().filter(move |it| it.kind == kind).map(|it| &*it.text);
        let written = texts(DocumentKind::Spec).collect_vec();
        // A specifier that is asked for one job again may well write the others too.
        let others = case.others_among(&written);
        let left_out = others.iter().filter_map(|&at| title(written[at]));
        let left_out = left_out
            .map(|it| format!("\nLeft out, as another job of this request: {it}\n"))
            .join("");
        let all = written.iter().zip(texts(DocumentKind::Reviewer)).enumerate();
        let (specs, blocks): (Vec<_>, Vec<_>) = all
            .filter(|(at, _)| !others.contains(at))
            .map(|(_, (spec, block))| ((*spec).to_owned(), format!("{block}{left_out}")))
            .unzip();

        let subject = whole_draft(cell, &case)?;
        let rejection = cell.answer(APPROVAL, &subject).filter(|it| it.decision == REJECT);
        let Some(rejection) = rejection.filter(|_| specs.len() > 1) else {
            let [specs, reviewer_blocks] = [specs, blocks].map(|list| json!(list).to_string());
            cell.push_beside(ROWS, vec![Drafted { specs, reviewer_blocks }]);
            return Ok(());
        };
        let (kind, subject, text) = (APPROVAL, &*subject, &cell.row::<Draft>()?.for_reviewer);
        let choices = &[APPROVE, "reject TEXT"];
        cell.ask(&Question { kind, subject, text, choices, default: None });
        let decided = Decided::new(question_id(cell.key(), kind, subject), Some(rejection));
        let whole = propose(cell, &[specs.join("\n")], &[blocks.join("\n")], 1)?;
        cell.push_beside(REJECTED, vec![(whole, decided)]);
        cell.push(AGAIN, [case.turned_down(&specs.join("\n"), &rejection.text)]);
        Ok(())
    })
}

/// The subject of a question about all the specs of a draft. For one spec that is its approval. About
/// several, only 0.1.0 asked it, and its answers hold.
fn whole_draft(cell: &Cell<'_>, case: &Case) -> Result<String> {
    Ok(format!("draft {} ({})", case.iteration, cell.row::<Draft>()?.draft_hash))
}

/// `estimate.proposal`: one job of a draft, as it is put to a person.
pub fn proposal(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<(Case, Source, Drafted, Position)>(ROWS)?;
    computed([(ROWS, node.beside(&Proposal::schema())?)], |cell| {
        let (Drafted { specs, reviewer_blocks }, Position { spec_number }) = cell.row()?;
        let list = |json: &str| serde_json::from_str::<Vec<String>>(json).map_err(Error::from);
        let (specs, blocks) = (list(&specs)?, list(&reviewer_blocks)?);
        cell.push_beside(ROWS, vec![propose(cell, &specs, &blocks, spec_number)?]);
        Ok(())
    })
}

/// The job at `position` of a draft, from 1.
fn propose(
    cell: &Cell<'_>,
    specs: &[String],
    blocks: &[String],
    position: u32,
) -> Result<(Case, Proposal)> {
    let (parent, at) = (cell.row::<Case>()?, position as usize - 1);
    let (whole, spec) = (whole_draft(cell, &parent)?, specs[at].clone());
    let was_one = parent.job_number.is_none();
    let mut case = parent.member(position, specs.len() as u32);
    let others = specs.iter().enumerate().filter(|(other, _)| *other != at);
    others.for_each(|(_, spec)| case.add_other(spec));
    let is_whole = was_one && (specs.len() == 1 || cell.answer(APPROVAL, &whole).is_some());
    let own = || format!("{}, draft {} ({})", case.id(), case.iteration, document_hash(&spec));
    let today = request_hash(&tickets::request(ticket(cell)));
    let proposal = Proposal {
        approval_subject: if is_whole { whole } else { own() },
        reviewer: blocks[at].clone(),
        spec_number: case.job_number,
        spec_count: None,
        ticket_edited: cell.row::<Source>()?.request_hash != today,
        spec,
    };
    Ok((case, proposal))
}

/// `estimate.answered`: what a person's answer to a draft leads to.
pub fn answered(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.expect::<(Case, Proposal, Decided)>(ROWS)?;
    computed([(ROWS, node.beside(&Case::schema())?)], |cell| {
        let (case, Proposal { spec, .. }, decided): (Case, _, _) = cell.row()?;
        let next = match Word::of_draft(decided) {
            None => Case { drafting: false, ..case },
            Some(Word { decision, text, at, .. }) if decision == CORRECTION => {
                case.corrected(&text, at).turned_down(&spec, &text)
            }
            Some(Word { text, .. }) => case.turned_down(&spec, &text),
        };
        cell.push_beside(ROWS, vec![next]);
        Ok(())
    })
}
