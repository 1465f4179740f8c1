//! The contract of the classifier and the scorer, and the repair that comes before its verdict.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::estimate::job::Job;
use crate::estimate::operators::ScaleKey;
use crate::estimate::rules::answer::{Axis, Conclusion, Confidence, customer_entries};
use crate::estimate::rules::compare::Decision;
use crate::estimate::rules::contract::Contract;
use crate::estimate::rules::quote::Quotable;
use crate::estimate::rules::repair::{Plainness, Repair, repairs};
use crate::estimate::rules::scale::Scale;
use crate::estimate::rules::schema;
use crate::estimate::tables::RepairRow;
use crate::graph::{Brief, Cell, Checked, Extracted, Node, ROWS, Rule, Variable, extract_json};
use crate::model::OutputSchema;
use crate::table::{Row, row};
use crate::tokens::Block;
use crate::{Error, Halt, Result};

const REPAIRS: &str = "repairs";
const REQUEST_ID: &str = "request_id";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    axis: Axis,
    scale: String,
    run: u32,
    #[serde(default)]
    repair: Plainness,
}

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
    config: Config,
    scale: Scale,
    schema: OutputSchema,
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn Rule>> {
    let config: Config = node.config()?;
    let scale = ScaleKey { scale: config.scale.clone() }.read(node)?;
    let Plainness { similarity, lead } = config.repair;
    if ![similarity, lead].iter().all(|share| (0.0..=1.0).contains(share)) {
        return Err(Error::new("the similarity and the lead of a repair are from 0 to 1")
            .at(node.place_of("repair")));
    }
    node.expect::<Job>(ROWS)?;
    let schema = match config.axis {
        Axis::Class => OutputSchema::new("classify", schema::class()),
        Axis::Score => {
            let mut anchors = scale
                .anchors()
                .iter()
                .map(|a| format!("- {} ({} points): {}", a.id, a.points, a.task));
            node.offer("scale", Block::new("scale", anchors.join("\n")).shared());
            OutputSchema::new("score", schema::score(&scale))
        }
    };
    Ok(Box::new(Sizer { config, scale, schema }))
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
        brief
            .variables
            .push((REQUEST_ID, Variable::data(Value::from(&*cell.key().item_id).to_string())));
        brief.schema = Some(Cow::Borrowed(&self.schema));
        Ok(cell.row::<Job>().map(drop)?)
    }

    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked> {
        Ok(self.accept(cell, &cell.row()?, reply).into())
    }
}

impl Sizer {
    fn accept(&self, cell: &Cell<'_>, job: &Job, reply: &str) -> Result<Sizing, Vec<String>> {
        let Config { axis, run, repair, .. } = self.config;
        let Extracted { mut value, json, .. } = extract_json(reply).map_err(|error| vec![error])?;
        let sources = &Quotable::new(&job.spec, &job.impact);
        let contract = Contract { id: Some(&cell.key().item_id), sources, scale: &self.scale };
        let (mut breaches, mut made) = (contract.breaches(axis, &value), Vec::new());
        if !breaches.is_empty() {
            made = repairs(&value, sources, repair).unwrap_or_default();
            Repair::apply(&made, &mut value);
            breaches = contract.breaches(axis, &value);
        }
        if !breaches.is_empty() {
            return Err(breaches);
        }
        let decision = Decision::read(axis, &value).map_err(|error| vec![error.to_string()])?;
        let scoring = decision.scoring();
        let sizing = Sizing {
            outcome: Some(decision.outcome()),
            score: scoring.and_then(|scoring| scoring.score),
            floor: scoring.and_then(|scoring| scoring.floor()).map(str::to_owned),
            ceiling: scoring.and_then(|scoring| scoring.ceiling()).map(str::to_owned),
            confidence: scoring.and_then(|scoring| scoring.confidence),
            quote_repairs: Some(made.len() as u32),
            customer_text: Some(customer_entries(&value).filter_map(Value::as_str).join("\n")),
            answer: Some(if made.is_empty() { json.to_owned() } else { value.to_string() }),
        };
        let (spec, part, round) = (job.spec_number, job.part_number, cell.round());
        let row = |Repair { field, original, repaired, similarity, .. }| RepairRow {
            spec,
            part,
            axis,
            round,
            run,
            field,
            original,
            repaired,
            similarity,
        };
        cell.push(REPAIRS, made.into_iter().map(row).collect_vec());
        Ok(sizing)
    }
}
