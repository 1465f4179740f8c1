//! Rulings on double runs that differ.
//!
//! `estimate.ask_ruling` puts the question after a round. On the next pass `estimate.rulings` finds the
//! answer in the journal and adds a round to the job, so the graph needs no loop.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use strum::VariantArray;

use super::{DISAGREEMENTS, JOBS, NoKeys};
use crate::estimate::job::{Axes, Job};
use crate::estimate::rules::documents::quoted_ruling;
use crate::estimate::tables::{Disagreement, Estimate, Ruling, RulingKind};
use crate::graph::{Cell, CellOperator, Node, Question, ROWS};
use crate::table::Row;
use crate::{Halt, Hash, Result};

const KIND: &str = "ruling";
const RULINGS: &str = "rulings";
const CHOICES: &[&str] = &["weighting TEXT", "factual TEXT", "correction TEXT"];
const EXPLANATION: &str = "\
weighting: your text changes no fact and reaches no agent. What differed runs again, twice.
factual: your text is added to the analysis, and both axes run again.
correction: as factual, but your text changes a fact, so the analysis is first written anew.";

/// What a ruling after this round is about. The hash ties it to the spec, so a new spec has no rulings.
fn subject(round: &Job, differing: Axes) -> String {
    let hash =
        Hash::of([&round.spec_text, round.part_text.as_deref().unwrap_or_default()].concat());
    format!("{}, round {}: {differing} ({hash})", round.job(), round.round)
}

struct Rulings;

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Job>(ROWS)?;
    Ok(Box::new(Rulings))
}

impl CellOperator for Rulings {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![(JOBS, Job::schema()), (RULINGS, Ruling::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let (mut rounds, mut rulings) = (Vec::new(), Vec::new());
            for mut round in cell.rows::<Job>(ROWS)? {
                while let Some(ruling) = ruling_after(cell, &round) {
                    let next = round_after(&round, &ruling);
                    rounds.push(std::mem::replace(&mut round, next));
                    rulings.push(ruling);
                }
                rounds.push(round);
            }
            cell.push(JOBS, rounds);
            cell.push(RULINGS, rulings);
            Ok(())
        }
        .boxed()
    }
}

fn ruling_after(cell: &Cell<'_>, round: &Job) -> Option<Ruling> {
    let recorded = |&differing| Some((differing, cell.answer(KIND, &subject(round, differing))?));
    let (differing, answer) =
        Axes::VARIANTS.iter().filter_map(recorded).min_by_key(|(_, answer)| answer.at)?;
    let kind = answer.decision.parse().unwrap_or(RulingKind::Factual);
    Some(Ruling {
        spec: round.spec,
        part: round.part,
        round: round.round + 1,
        kind,
        changes_fact: answer.decision == "correction",
        axes: if kind == RulingKind::Weighting { differing } else { Axes::Both },
        text: answer.text.clone(),
        ruled_by: answer.by.clone(),
        date: answer.at,
    })
}

fn round_after(round: &Job, ruling: &Ruling) -> Job {
    let mut next = Job {
        round: ruling.round,
        axes: ruling.axes,
        twice: ruling.kind == RulingKind::Weighting,
        assess: ruling.changes_fact,
        ..round.clone()
    };
    if ruling.kind == RulingKind::Factual {
        next.rulings += &quoted_ruling(ruling.round, ruling.date.date_naive(), &ruling.text);
    }
    next
}

struct AskRuling;

pub fn build_question(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    node.config::<NoKeys>()?;
    node.expect::<Estimate>(ROWS)?;
    node.expect::<Job>(JOBS)?;
    node.expect::<Disagreement>(DISAGREEMENTS)?;
    Ok(Box::new(AskRuling))
}

impl CellOperator for AskRuling {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        Vec::new()
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let (rounds, disagreements) = (cell.rows::<Job>(JOBS)?, cell.rows(DISAGREEMENTS)?);
            for estimate in cell.rows::<Estimate>(ROWS)? {
                let latest = rounds.iter().rfind(|round| round.job() == estimate.job());
                if let Some((round, differing)) = latest.zip(estimate.disagreeing) {
                    let (subject, text) =
                        (&subject(round, differing), &question(round, &disagreements));
                    cell.ask(&Question { kind: KIND, subject, text, choices: CHOICES });
                }
            }
            Ok(())
        }
        .boxed()
    }
}

fn question(round: &Job, disagreements: &[Disagreement]) -> String {
    let is_of_round = |row: &&Disagreement| {
        (row.spec, row.part, row.round) == (round.spec, round.part, round.round)
    };
    let line = |row: &Disagreement| format!("- {} {}", row.axis, row.difference());
    let differences = disagreements.iter().filter(is_of_round).map(line).join("\n");
    format!(
        "{}\n{}\n# The two runs differ\n\n{differences}\n\n{EXPLANATION}",
        round.spec_text,
        round.analysis()
    )
}
