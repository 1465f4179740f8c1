//! `estimate.spec`: a ticket becomes one spec for each job in it. A rejected draft is written anew.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;

use super::approval::Draft;
use super::reader::Reader;
use super::{DEVIATIONS, DOCUMENTS, JOBS, STAND_INS, as_json, deviations, parse, unless};
use crate::estimate::job::{Job, JobId};
use crate::estimate::rules::documents::Specs;
use crate::estimate::rules::precheck::spec_defects;
use crate::estimate::rules::schema;
use crate::estimate::stand_in;
use crate::estimate::tables::{Deviation, Document, DocumentKind, Escalation};
use crate::estimate::tickets::request;
use crate::graph::{Cell, CellOperator, Node, ROWS, Variable};
use crate::model::{Message, Reply, Step};
use crate::table::{Row, row, text_at};
use crate::{Halt, Result};

const ESCALATIONS: &str = "escalations";

row! {
    struct Ticket {
        title: String,
        text: String,
    }
}

struct Specifier {
    reader: Reader,
    ordinary: Step,
    /// `None` if the pipeline escalates nothing.
    escalated: Option<Step>,
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let variables = ["ticket", "escalated", "risks", "rejections"];
    let reader = Reader::new(node, "specs", schema::specs(), &variables)?;
    node.expect::<Ticket>(ROWS)?;
    let ordinary = node.step("spec", "specifier", STAND_INS);
    let escalates =
        node.has(ESCALATIONS).then(|| node.expect::<Escalation>(ESCALATIONS)).transpose()?;
    let escalated = escalates.map(|()| node.step("spec", "spec_escalated", STAND_INS));
    Ok(Box::new(Specifier { reader, ordinary, escalated }))
}

impl CellOperator for Specifier {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![
            (JOBS, Job::schema()),
            (DOCUMENTS, Document::schema()),
            (DEVIATIONS, Deviation::schema()),
        ]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let (mut iteration, mut rejections) = (1, String::new());
            let documents = loop {
                let documents = self.write(cell, iteration, &rejections).await?;
                cell.push(DOCUMENTS, documents.clone());
                let draft = Draft::of(&documents);
                let Some(reason) = draft.rejection(cell) else { break documents };
                rejections +=
                    &format!("<draft>\n{}</draft>\n<reason>\n{reason}\n</reason>\n", draft.text);
                iteration += 1;
            };
            let specs =
                documents.into_iter().filter(|document| document.kind == DocumentKind::Spec);
            cell.push(JOBS, specs.map(|spec| Job::new(spec.job(), spec.text)).collect_vec());
            Ok(())
        }
        .boxed()
    }
}

impl Specifier {
    async fn write(
        &self,
        cell: &Cell<'_>,
        iteration: u32,
        rejections: &str,
    ) -> Result<Vec<Document>, Halt> {
        let field =
            |name| cell.batch(ROWS).column_by_name(name).and_then(|array| text_at(array, 0));
        // A board gives a row, with the reason, for a task that it could not read.
        if let Some(reason) = field("unreadable") {
            return Err(Halt::failed(reason));
        }
        let (title, text) = (field("title").unwrap_or_default(), field("text").unwrap_or_default());
        let request = request(title, text);
        let (step, risks) = self.escalation(cell)?;
        let variables = vec![
            ("ticket", request.as_str().into()),
            ("escalated", Variable::data(risks.is_some())),
            ("risks", Variable::data(risks)),
            ("rejections", rejections.into()),
        ];
        let stand_in =
            |_: &str, _: &[Message]| as_json(&stand_in::documents::specs(title, text, &request));
        let precheck = |reply: &Reply| {
            let documents = self.documents(parse(reply)?, iteration);
            let specs = documents.iter().filter(|document| document.kind == DocumentKind::Spec);
            let mut defects =
                specs.flat_map(|spec| spec_defects(&spec.text, &request)).collect_vec();
            defects.extend(documents.is_empty().then(|| "there is no spec".to_owned()));
            unless(defects, documents)
        };
        let (step, prompt) =
            (Step { round: iteration, ..step.clone() }, self.reader.prompt(cell, variables)?);
        let talk = self.reader.agent(&stand_in).ask(cell, step, prompt, precheck).await;
        cell.push(DEVIATIONS, deviations(JobId::default(), &talk.attempts));
        talk.answer
    }

    /// Who writes this ticket's spec, and why it is escalated if it is.
    fn escalation(&self, cell: &Cell<'_>) -> Result<(&Step, Option<String>)> {
        let Some(escalated) = &self.escalated else { return Ok((&self.ordinary, None)) };
        Ok(match cell.rows::<Escalation>(ESCALATIONS)?.pop().filter(|row| row.escalated) {
            Some(row) => {
                (escalated, Some(row.risks.as_deref().unwrap_or("a risk").replace('_', " ")))
            }
            None => (&self.ordinary, None),
        })
    }

    fn documents(&self, Specs { specs }: Specs, iteration: u32) -> Vec<Document> {
        let both = specs.iter().zip(1..).flat_map(|(spec, number)| {
            let job = JobId { spec: (specs.len() > 1).then_some(number), part: None };
            [
                (DocumentKind::Spec, spec.markdown()),
                (DocumentKind::Reviewer, spec.reviewer_markdown()),
            ]
            .map(|(kind, text)| self.reader.document(job, kind, iteration, text))
        });
        both.collect()
    }
}
