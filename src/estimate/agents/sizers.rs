//! The contract of the classifier and the scorer: a reply is completed, repaired if need be, and judged.

use std::borrow::Cow;
use std::sync::OnceLock;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use serde_json::Value;

use crate::estimate::job::Job;
use crate::estimate::operators::{protocol, scale};
use crate::estimate::rules::{
    Asked, Axis, Conclusion, Confidence, Contract, Decision, Evidence, Numbered, Plainness,
    Protocol, Quotable, Scale, customer_entries, first_class_schema, first_score_schema, repair,
    schema,
};
use crate::estimate::tables::RepairRow;
use crate::graph::{Brief, Cell, Checked, Extracted, Node, ROWS, Rule, Variable, extract_json};
use crate::model::OutputSchema;
use crate::table::{Row, row};
use crate::tokens::Block;
use crate::{Error, Halt, Result};

const REPAIRS: &str = "repairs";
const REQUEST_ID: &str = "request_id";

row! {
    /// What an accepted answer says, as the columns of `answers` do. Of a rejected one all is null.
    pub struct Sizing {
        pub outcome: Option<Conclusion>,
        pub score: Option<f64>,
        pub floor: Option<String>,
        pub ceiling: Option<String>,
        pub confidence: Option<Confidence>,
        pub quote_repairs: Option<u32>,
        pub customer_text: Option<String>,
        pub answer: Option<String>,
    }
}

struct Sizer {
    axis: Axis,
    run: u32,
    repair: Plainness,
    evidence: Evidence,
    protocol: Protocol,
    scale: Scale,
    /// By the number of sentences to point to, which is 0 with quotes. Most jobs find theirs here.
    schemas: [OnceLock<OutputSchema>; 64],
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn Rule>> {
    let (axis, run, protocol) = (node.key("axis")?, node.key("run")?, protocol(node)?);
    let (scale, evidence) = (protocol.scale(scale(node)?), node.key_or_default("evidence")?);
    let repair @ Plainness { similarity, lead } = node.key_or_default("repair")?;
    if ![similarity, lead].iter().all(|share| (0.0..=1.0).contains(share)) {
        return Err(Error::new("the similarity and the lead of a repair are from 0 to 1")
            .at(node.place_of("repair")));
    }
    if (protocol, evidence) == (Protocol::First, Evidence::Pointers) {
        return Err(Error::new("protocol 1, which a run of 0.1.0 keeps, has no pointers")
            .at(node.place_of("evidence"))
            .hint("leave `evidence` as it is, or start a new run"));
    }
    node.expect::<Job>(ROWS)?;
    if axis == Axis::Score {
        let mut anchors =
            scale.anchors().iter().map(|a| format!("- {} ({} points): {}", a.id, a.points, a.task));
        node.offer("scale", Block::new("scale", anchors.join("\n")).shared());
        node.offer("scores", Block::new("scale", scale.legal_scores()).shared());
    }
    let schemas = [const { OnceLock::new() }; _];
    Ok(Box::new(Sizer { axis, run, repair, evidence, protocol, scale, schemas }))
}

impl Rule for Sizer {
    fn variables(&self) -> &[&'static str] {
        &[REQUEST_ID]
    }

    fn columns(&self) -> Option<SchemaRef> {
        Some(Sizing::schema())
    }

    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(REPAIRS, RepairRow::schema())]
    }

    fn brief<'a>(&'a self, cell: &Cell<'_>, brief: &mut Brief<'a>) -> Result<(), Halt> {
        let id = Value::from(&*cell.key().item_id).to_string();
        brief.variables.push((REQUEST_ID, Variable::data(id)));
        let (job, mut sentences) = (cell.row::<Job>()?, 0);
        if self.evidence == Evidence::Pointers {
            let sources = Quotable::new(&job.spec, &job.impact);
            let numbered = Numbered::new(&sources);
            let documents = numbered.documents().map(|text| Variable::Text(text.into()));
            brief.variables.extend(["spec", "impact"].into_iter().zip(documents));
            sentences = numbered.sentences().count();
        }
        brief.schema = Some(match self.schemas.get(sentences) {
            Some(kept) => Cow::Borrowed(kept.get_or_init(|| self.schema(sentences))),
            None => Cow::Owned(self.schema(sentences)),
        });
        Ok(())
    }

    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked> {
        Ok(self.accept(cell, &cell.row()?, reply).into())
    }
}

impl Sizer {
    fn schema(&self, sentences: usize) -> OutputSchema {
        let &Self { axis, evidence, protocol, .. } = self;
        let evidence = match evidence {
            Evidence::Pointers => schema::pointer(sentences),
            Evidence::Quotes => schema::quote(),
        };
        let (name, schema) = match (axis, protocol) {
            (Axis::Class, Protocol::Current) => ("classify", schema::class(evidence)),
            (Axis::Score, Protocol::Current) => ("score", schema::score(&self.scale, evidence)),
            (Axis::Class, Protocol::First) => ("classify", first_class_schema()),
            (Axis::Score, Protocol::First) => ("score", first_score_schema(&self.scale)),
        };
        OutputSchema::new(name, schema)
    }

    fn accept(&self, cell: &Cell<'_>, job: &Job, reply: &str) -> Result<Sizing, Vec<String>> {
        let &Self { axis, run, protocol, .. } = self;
        let Extracted { value, json, .. } = extract_json(reply).map_err(|error| vec![error])?;
        let (id, sources) = (&*cell.key().item_id, &Quotable::new(&job.spec, &job.impact));
        let completed = match protocol {
            Protocol::First => None,
            Protocol::Current => Asked { id, sources }.answer(axis, &value).map_err(|e| vec![e])?,
        };
        let (is_as_written, mut value) = (completed.is_none(), completed.unwrap_or(value));
        let contract = Contract { id: Some(id), sources, scale: &self.scale };
        let (mut breaches, mut made) = (contract.breaches(axis, &value), Vec::new());
        if !breaches.is_empty() {
            made = repair(&mut value, sources, self.repair).unwrap_or_default();
            breaches = contract.breaches(axis, &value);
        }
        if !breaches.is_empty() && !cell.is_reading_accepted() {
            return Err(breaches);
        }
        let decision = Decision::read(axis, &value).map_err(|error| vec![error.to_string()])?;
        let (scoring, is_untouched) = (decision.scoring(), is_as_written && made.is_empty());
        let sizing = Sizing {
            outcome: Some(decision.outcome()),
            score: scoring.and_then(|scoring| scoring.score),
            floor: scoring.and_then(|scoring| scoring.floor()).map(str::to_owned),
            ceiling: scoring.and_then(|scoring| scoring.ceiling()).map(str::to_owned),
            confidence: scoring.and_then(|scoring| scoring.confidence),
            quote_repairs: Some(made.len() as u32),
            customer_text: Some(customer_entries(&value).filter_map(Value::as_str).join("\n")),
            answer: Some(if is_untouched {
                json.to_owned()
            } else {
                serde_json::to_string(&value).expect("it was read from JSON")
            }),
        };
        let row = |repair| RepairRow { job: job.id(), axis, round: cell.round(), run, repair };
        cell.push(REPAIRS, made.into_iter().map(row).collect_vec());
        Ok(sizing)
    }
}
