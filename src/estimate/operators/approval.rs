//! `estimate.approval`: jobs go on only once a person or the board has approved their specs.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::{DOCUMENTS, JOBS, NoKeys};
use crate::estimate::job::Job;
use crate::estimate::rules::documents::document_hash;
use crate::estimate::tables::{Document, DocumentKind, Price, PriceState};
use crate::graph::{Cell, CellOperator, Node, Question, ROWS, question_id};
use crate::table::Row;
use crate::{Halt, Hash, Result};

const KIND: &str = "approval";
const APPROVE: &str = "approve";
const REJECT: &str = "reject";
const STATE: &str = "state";

/// One iteration of a ticket's specs, which are approved or rejected together.
pub struct Draft {
    pub text: String,
    iteration: u32,
    hash: Hash,
}

impl Draft {
    /// `documents` are those of one iteration.
    pub fn of(documents: &[Document]) -> Self {
        let specs = documents.iter().filter(|document| document.kind == DocumentKind::Spec);
        let text = specs.map(|spec| &spec.text).join("\n");
        Self {
            iteration: documents.first().map_or(1, |first| first.version),
            hash: document_hash(&text),
            text,
        }
    }

    /// It holds the hash, so that an approval never carries over to a new spec.
    fn subject(&self) -> String {
        format!("draft {} ({})", self.iteration, self.hash)
    }

    /// The reason, if this draft has been rejected.
    pub fn rejection<'c>(&self, cell: &'c Cell<'_>) -> Option<&'c str> {
        let answer = cell.answer(KIND, &self.subject())?;
        (answer.decision == REJECT).then_some(&answer.text)
    }
}

struct Approval;

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Job>(ROWS)?;
    node.expect::<Document>(DOCUMENTS)?;
    Ok(Box::new(Approval))
}

impl CellOperator for Approval {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(JOBS, Job::schema()), (STATE, Price::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let Some(state) = ask(cell, &cell.rows(DOCUMENTS)?) else { return Ok(()) };
            let approved = state.state == PriceState::SpecSynced;
            cell.push(STATE, [state]);
            if !approved {
                return Err(Halt::waiting("the spec waits for approval"));
            }
            cell.push(JOBS, cell.rows::<Job>(ROWS)?);
            Ok(())
        }
        .boxed()
    }
}

/// Asks about every draft, so that `questions` keeps the rejections, and gives the state of the last.
fn ask(cell: &Cell<'_>, documents: &[Document]) -> Option<Price> {
    let (mut state, mut rejection) = (None, None);
    for iteration in documents.chunk_by(|a, b| a.version == b.version) {
        let draft = Draft::of(iteration);
        let (subject, text) =
            (&draft.subject(), &iteration.iter().map(|document| &document.text).join("\n"));
        let answer =
            cell.ask(&Question { kind: KIND, subject, text, choices: &[APPROVE, "reject TEXT"] });
        let approval = answer.filter(|answer| answer.decision == APPROVE);
        rejection = draft.rejection(cell).or(rejection);
        state = Some(Price {
            state: if approval.is_some() { PriceState::SpecSynced } else { PriceState::SpecDraft },
            iteration: draft.iteration,
            spec: draft.text,
            spec_hash: draft.hash,
            approval_question: question_id(cell.key(), KIND, subject),
            approved_by: approval.map(|approval| approval.by.clone()),
            approval_source: approval.map(|approval| approval.source.clone()),
            approved_at: approval.map(|approval| approval.at),
            rejection: rejection.map(str::to_owned),
            class: None,
            score: None,
            customer_text: None,
        });
    }
    state
}
