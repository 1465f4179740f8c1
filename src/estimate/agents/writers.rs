//! The contracts of those who write: the specifier, the assessor and the splitter. Each answers in
//! JSON, which becomes a document that must pass the precheck.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::estimate::board::unreadable;
use crate::estimate::job::{Job, JobId};
use crate::estimate::operators::{DOCUMENTS, protocol};
use crate::estimate::rules::documents::{
    Impact, Spec, SpecReply, Specs, SplitParts, document_hash,
};
use crate::estimate::rules::{Protocol, impact_defects, parts_defects, schema, spec_defects};
use crate::estimate::tables::{Document, DocumentKind};
use crate::estimate::tickets::{Ticket, request, ticket};
use crate::graph::{Brief, Cell, Checked, ITEMS, Node, ROWS, Rule, Variable, extract_json};
use crate::model::OutputSchema;
use crate::table::{Row, row};
use crate::{Halt, Hash, Result};

row! {
    /// What else the specifier is told, where its row has it.
    struct Concerns {
        escalated: Option<bool>,
        risks: Option<String>,
        rejections: Option<String>,
    }
}

row! {
    /// One iteration of a ticket's specs, which are approved or rejected together.
    pub struct Draft {
        /// The list of the specs.
        pub specs: String,
        /// The hash of them all as one text.
        pub draft_hash: Hash,
        /// The specs with the blocks that only the reviewer reads.
        pub for_reviewer: String,
        /// The hash of the sources that the specifier could read.
        pub manifest_hash: Hash,
    }
}

row! {
    struct Split {
        /// The list of what each part covers.
        parts: String,
    }
}

/// A reply's JSON as a `T`, or the error to send back.
fn shaped<T: DeserializeOwned>(reply: Value) -> Result<T, Vec<String>> {
    serde_json::from_value(reply)
        .map_err(|it| vec![format!("the answer has the wrong shape: {it}")])
}

fn json_in(reply: &str) -> Result<Value, Vec<String>> {
    Ok(extract_json(reply).map_err(|error| vec![error])?.value)
}

fn unless<T>(defects: Vec<String>, value: T) -> Result<T, Vec<String>> {
    if defects.is_empty() { Ok(value) } else { Err(defects) }
}

struct Specifier {
    schema: OutputSchema,
    protocol: Protocol,
    manifest_hash: Hash,
}

pub fn spec(node: &Node<'_>) -> Result<Box<dyn Rule>> {
    let protocol = protocol(node)?;
    node.expect::<Ticket>(ITEMS)?;
    let manifest_hash = super::tools::repository(node)?.hash();
    let schema = OutputSchema::new("specs", schema::specs(protocol));
    Ok(Box::new(Specifier { schema, protocol, manifest_hash }))
}

impl Rule for Specifier {
    fn variables(&self) -> &[&'static str] {
        &["ticket", "escalated", "risks", "rejections"]
    }

    fn columns(&self) -> Option<SchemaRef> {
        Some(Draft::schema())
    }

    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(DOCUMENTS, Document::schema())]
    }

    fn brief<'a>(&'a self, cell: &Cell<'_>, brief: &mut Brief<'a>) -> Result<(), Halt> {
        if let Some(reason) = unreadable(cell.item()) {
            return Err(Halt::failed(reason));
        }
        let Concerns { escalated, risks, rejections } = cell.row()?;
        let risks = (escalated == Some(true))
            .then(|| risks.as_deref().unwrap_or("a risk").replace('_', " "));
        brief.variables.extend([
            ("ticket", request(ticket(cell)).as_str().into()),
            ("escalated", Variable::data(risks.is_some())),
            ("risks", Variable::data(risks)),
            ("rejections", rejections.unwrap_or_default().as_str().into()),
        ]);
        brief.schema = Some(Cow::Borrowed(&self.schema));
        Ok(())
    }

    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked> {
        Ok(self.draft(cell, reply).into())
    }
}

impl Specifier {
    fn draft(&self, cell: &Cell<'_>, reply: &str) -> Result<Draft, Vec<String>> {
        let (reply, &Self { protocol, manifest_hash, .. }) = (json_in(reply)?, self);
        let specs = match (protocol, reply.get("specs")) {
            (Protocol::Current, None) => shaped::<SpecReply>(reply)?.specs(),
            _ => shaped::<Specs>(reply)?.specs,
        };
        let (request, texts) =
            (request(ticket(cell)), specs.iter().map(Spec::markdown).collect_vec());
        let mut defects =
            texts.iter().flat_map(|spec| spec_defects(spec, &request, protocol)).collect_vec();
        defects.extend(specs.is_empty().then(|| "there is no spec".to_owned()));
        if protocol == Protocol::Current && !texts.iter().all_unique() {
            defects.push("two specs are the same, so one job would be priced twice".to_owned());
        }
        if !defects.is_empty() && !cell.is_reading_accepted() {
            return Err(defects);
        }

        let documents = specs.iter().zip(&texts).zip(1..).flat_map(|((spec, text), number)| {
            let job = JobId { spec: (specs.len() > 1).then_some(number), part: None };
            [(DocumentKind::Spec, text), (DocumentKind::Reviewer, &spec.reviewer_markdown())]
                .map(|(kind, text)| Document::new(job, kind, cell.round(), manifest_hash, text))
        });
        let (documents, draft_hash) = (documents.collect_vec(), document_hash(&texts.join("\n")));
        let for_reviewer = documents.iter().map(|document| &document.text).join("\n");
        cell.push(DOCUMENTS, documents);
        Ok(Draft { specs: json!(texts).to_string(), draft_hash, for_reviewer, manifest_hash })
    }
}

/// One who writes about a job: the shape of the answer, and the row that is made of it.
struct Writer<R> {
    schema: OutputSchema,
    protocol: Protocol,
    read: Read<R>,
}

type Read<R> = fn(Job, &str, Protocol) -> Result<R, Vec<String>>;

impl<R: Row> Writer<R> {
    fn build(
        node: &Node<'_>,
        name: &str,
        schema: fn(Protocol) -> Value,
        read: Read<R>,
    ) -> Result<Box<dyn Rule>> {
        let protocol = protocol(node)?;
        node.expect::<Job>(ROWS)?;
        Ok(Box::new(Self { schema: OutputSchema::new(name, schema(protocol)), protocol, read }))
    }
}

impl<R: Row> Rule for Writer<R> {
    fn columns(&self) -> Option<SchemaRef> {
        Some(R::schema())
    }

    fn brief<'a>(&'a self, cell: &Cell<'_>, brief: &mut Brief<'a>) -> Result<(), Halt> {
        brief.schema = Some(Cow::Borrowed(&self.schema));
        Ok(cell.row::<Job>().map(drop)?)
    }

    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked> {
        Ok((self.read)(cell.row()?, reply, self.protocol).into())
    }
}

pub fn impact(node: &Node<'_>) -> Result<Box<dyn Rule>> {
    let read = |job: Job, reply: &str, protocol| {
        let analysis = shaped::<Impact>(json_in(reply)?)?.markdown(&job.spec, job.part.as_deref());
        let defects = impact_defects(&analysis, &job.spec, protocol);
        unless(defects, Job { impact: (analysis + &job.rulings).into(), ..job })
    };
    Writer::build(node, "impact", schema::impact, read)
}

pub fn parts(node: &Node<'_>) -> Result<Box<dyn Rule>> {
    let read = |job: Job, reply: &str, protocol| {
        let SplitParts { parts } = shaped(json_in(reply)?)?;
        let scopes = json!(parts.iter().map(ToString::to_string).collect_vec());
        unless(parts_defects(&parts, &job.spec, protocol), Split { parts: scopes.to_string() })
    };
    Writer::build(node, "parts", schema::parts, read)
}
