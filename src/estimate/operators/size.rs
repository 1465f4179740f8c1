//! `estimate.classify` and `estimate.score`: the two sizing agents. Neither has tools or sees the other.

use std::num::NonZeroU32;

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::{ANSWERS, ATTEMPTS, DEVIATIONS, STAND_INS, as_json, deviations, gravest};
use crate::estimate::job::Job;
use crate::estimate::rules::answer::{Axis, customer_entries};
use crate::estimate::rules::compare::Decision;
use crate::estimate::rules::contract::Contract;
use crate::estimate::rules::documents::document_hash;
use crate::estimate::rules::quote::Quotable;
use crate::estimate::rules::repair::{Plainness, Repair, repairs};
use crate::estimate::rules::scale::Scale;
use crate::estimate::rules::schema;
use crate::estimate::stand_in::sizing::{self, Scorer};
use crate::estimate::tables::{AnswerRow, Deviation, RepairRow};
use crate::graph::{
    Agent, Attempt, Cell, CellOperator, Extracted, Node, ROWS, Template, Variable, extract_json,
};
use crate::model::{Message, OutputSchema, Reply, Speaker, Step};
use crate::table::Row;
use crate::tokens::Block;
use crate::{Error, Halt, Hash, Result};

const REPAIRS: &str = "repairs";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    prompt: String,
    scale: String,
    run: NonZeroU32,
    #[serde(default)]
    repair: Plainness,
}

struct Sizer {
    axis: Axis,
    step: Step,
    prompt: Template,
    schema: OutputSchema,
    scale: Scale,
    /// The scale as the scorer reads it.
    anchors: Block,
    reference_hash: Hash,
    plainness: Plainness,
    stand_in: Scorer,
}

/// An answer that keeps the contract.
struct Accepted {
    customer_text: String,
    json: String,
    decision: Decision,
    repairs: Vec<Repair>,
}

pub fn build_classifier(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    build(node, Axis::Class)
}

pub fn build_scorer(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    build(node, Axis::Score)
}

fn build(node: &Node<'_>, axis: Axis) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    let scale = super::scale(node, &config.scale)?;
    let Plainness { similarity, lead } = config.repair;
    if ![similarity, lead].iter().all(|share| (0.0..=1.0).contains(share)) {
        return Err(Error::new("the similarity and the lead of a repair are from 0 to 1")
            .at(node.place_of("repair")));
    }
    let (phase, role, schema, reference, variables) = match axis {
        Axis::Class => {
            ("classify", "classifier", schema::class(), None, &["request_id", "spec", "impact"][..])
        }
        Axis::Score => (
            "score",
            "scorer",
            schema::score(&scale),
            Some(scale.hash()),
            &["request_id", "spec", "impact", "scale"][..],
        ),
    };
    let prompt = node.template("prompt", variables)?;
    node.expect::<Job>(ROWS)?;
    let mut anchors =
        scale.anchors().iter().map(|a| format!("- {} ({} points): {}", a.id, a.points, a.task));
    Ok(Box::new(Sizer {
        axis,
        step: Step { run: config.run.get(), ..node.step(phase, role, STAND_INS) },
        prompt,
        schema: OutputSchema::new(phase, schema),
        anchors: Block::new("scale", anchors.join("\n")).shared(),
        reference_hash: Hash::of_json(&(&config.prompt, reference)),
        plainness: config.repair,
        stand_in: Scorer::new(scale.clone()),
        scale,
    }))
}

impl CellOperator for Sizer {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![
            (ANSWERS, AnswerRow::schema()),
            (REPAIRS, RepairRow::schema()),
            (DEVIATIONS, Deviation::schema()),
        ]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let rounds = cell.rows::<Job>(ROWS)?;
            let due = rounds.iter().filter(|round| round.ready && round.axes.has(self.axis));
            let sized = join_all(due.map(|round| self.size(cell, round))).await;
            gravest(sized.into_iter().map(|sized| {
                let Said { answers, deviations, repairs } = sized?;
                cell.push(DEVIATIONS, deviations);
                cell.push(ANSWERS, answers);
                repairs.map(|repairs| cell.push(REPAIRS, repairs))
            }))
        }
        .boxed()
    }
}

/// What an agent leaves that has had its say.
struct Said {
    answers: Vec<AnswerRow>,
    deviations: Vec<Deviation>,
    /// The accepted answer's repairs, or why there is no such answer.
    repairs: Result<Vec<RepairRow>, Halt>,
}

impl Sizer {
    async fn size(&self, cell: &Cell<'_>, job: &Job) -> Result<Said, Halt> {
        let (id, spec, impact) = (&*cell.key().item_id, job.spec_text.as_str(), &job.analysis());
        let variables = [
            ("request_id", Variable::data(Value::from(id).to_string())),
            ("spec", spec.into()),
            ("impact", impact.as_str().into()),
            ("scale", self.anchors.clone().into()),
        ];
        let prompt = vec![Message::new(Speaker::User, cell.render(&self.prompt, &variables)?)];
        let stand_in = |model: &str, _: &[Message]| {
            let job = sizing::Job { id, spec, impact, part: job.part_text.as_deref() };
            as_json(&match self.axis {
                Axis::Class => sizing::class(model, job),
                Axis::Score => self.stand_in.score(model, job),
            })
        };
        let sources = &Quotable::new(spec, impact);
        let contract = Contract { id: Some(id), sources, scale: &self.scale };
        let agent =
            Agent { schema: Some(&self.schema), attempts: ATTEMPTS, ..Agent::new(&stand_in) };
        let talk = agent
            .ask(cell, job.step(&self.step), prompt, |reply| self.accept(reply, contract))
            .await;
        let accepted = match talk.answer {
            Err(halt) if !halt.status().is_finished() => return Err(halt),
            ended => ended,
        };
        let hashes = [spec, impact].map(document_hash);
        let deviations = deviations(job.job(), &talk.attempts);
        let row = |attempt: Attempt| {
            let accepted = accepted.as_ref().ok().filter(|_| attempt.errors.is_empty());
            let reported = deviations.iter().find(|it| it.attempt == attempt.step.attempt);
            self.answer_row(cell, job, hashes, attempt, accepted, reported)
        };
        let answers = talk.attempts.into_iter().map(row).collect();
        let repairs = accepted.map(|accepted| accepted.repairs.into_iter());
        let repairs = repairs.map(|made| made.map(|r| self.repair_row(job, r)).collect());
        Ok(Said { answers, deviations, repairs })
    }

    /// Repair comes before the verdict, and so before any retry.
    fn accept(&self, reply: &Reply, contract: Contract<'_>) -> Result<Accepted, Vec<String>> {
        let Extracted { mut value, json, .. } =
            extract_json(&reply.said.text).map_err(|error| vec![error])?;
        let (mut breaches, mut made) = (contract.breaches(self.axis, &value), Vec::new());
        if !breaches.is_empty() {
            made = repairs(&value, contract.sources, self.plainness).unwrap_or_default();
            Repair::apply(&made, &mut value);
            breaches = contract.breaches(self.axis, &value);
        }
        super::unless(breaches, ())?;
        let decision =
            Decision::read(self.axis, &value).map_err(|error| vec![error.to_string()])?;
        let json = if made.is_empty() { json.to_owned() } else { value.to_string() };
        let customer_text = customer_entries(&value).filter_map(Value::as_str).join("\n");
        Ok(Accepted { customer_text, json, decision, repairs: made })
    }

    /// The columns that depend on the other run or on earlier rounds are filled in by the judge.
    fn answer_row(
        &self,
        cell: &Cell<'_>,
        job: &Job,
        hashes: [Hash; 2],
        attempt: Attempt,
        accepted: Option<&Accepted>,
        reported: Option<&Deviation>,
    ) -> AnswerRow {
        let Attempt { step, reply, errors } = attempt;
        let (model, said) = (cell.model(&step), &reply.said.text);
        let scoring = accepted.and_then(|accepted| accepted.decision.scoring());
        AnswerRow {
            spec: job.spec,
            part: job.part,
            answer_id: String::new(),
            axis: self.axis,
            version: job.round,
            round: job.round,
            run: step.run,
            attempt: step.attempt,
            outcome: accepted.map(|accepted| accepted.decision.outcome()),
            score: scoring.and_then(|scoring| scoring.score),
            floor: scoring.and_then(|scoring| scoring.floor()).map(str::to_owned),
            ceiling: scoring.and_then(|scoring| scoring.ceiling()).map(str::to_owned),
            confidence: scoring.and_then(|scoring| scoring.confidence),
            stamp: None,
            superseded_by: None,
            partial_rerun: false,
            pairs_with: None,
            contract_errors: (!errors.is_empty()).then(|| errors.join("\n")),
            quote_repairs: accepted.map_or(0, |accepted| accepted.repairs.len() as u32),
            deviation: reported.map(|it| it.deviation.clone()),
            model: reply.model_reported.unwrap_or_else(|| model.name().to_owned()),
            effort: model.effort().map(str::to_owned),
            date: reply.at,
            spec_hash: hashes[0],
            impact_hash: hashes[1],
            reference_hash: self.reference_hash,
            customer_text: accepted.map(|accepted| accepted.customer_text.clone()),
            answer: accepted.map_or(said, |accepted| &accepted.json).clone(),
        }
    }

    fn repair_row(
        &self,
        job: &Job,
        Repair { field, original, repaired, similarity, .. }: Repair,
    ) -> RepairRow {
        let Job { spec, part, round, .. } = *job;
        RepairRow {
            spec,
            part,
            axis: self.axis,
            round,
            run: self.step.run,
            field,
            original,
            repaired,
            similarity,
        }
    }
}
