//! `estimate.impact`: each job gets its analysis.

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use itertools::Itertools;

use super::reader::Reader;
use super::{DEVIATIONS, DOCUMENTS, JOBS, STAND_INS, as_json, deviations, gravest, parse, unless};
use crate::estimate::job::Job;
use crate::estimate::rules::documents::Impact;
use crate::estimate::rules::precheck::impact_defects;
use crate::estimate::rules::schema;
use crate::estimate::stand_in;
use crate::estimate::tables::{Deviation, Document, DocumentKind};
use crate::graph::{Cell, CellOperator, Node, ROWS};
use crate::model::{Message, Reply, Step};
use crate::table::Row;
use crate::{Halt, Result};

struct Assessor {
    reader: Reader,
    step: Step,
}

pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let reader = Reader::new(node, "impact", schema::impact(), &["spec", "part", "rulings"])?;
    node.expect::<Job>(ROWS)?;
    Ok(Box::new(Assessor { reader, step: node.step("impact", "assessor", STAND_INS) }))
}

impl CellOperator for Assessor {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![
            (JOBS, Job::schema()),
            (DOCUMENTS, Document::schema()),
            (DEVIATIONS, Deviation::schema()),
        ]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let mut rounds = cell.rows::<Job>(ROWS)?;
            let jobs = rounds.chunk_by_mut(|a, b| a.job() == b.job());
            let assessed = join_all(jobs.map(|rounds| self.assess_rounds(cell, rounds))).await;
            let (reported, ends): (Vec<_>, Vec<_>) = assessed.into_iter().unzip();
            cell.push(DEVIATIONS, reported.concat());
            let changed = rounds.iter().filter(|round| round.ready).dedup_by(|a, b| {
                (a.job(), &a.impact_text, &a.rulings) == (b.job(), &b.impact_text, &b.rulings)
            });
            let document = |round: &Job| {
                self.reader.document(
                    round.job(),
                    DocumentKind::Impact,
                    round.round,
                    round.analysis(),
                )
            };
            cell.push(DOCUMENTS, changed.map(document).collect_vec());
            // A round that got no analysis stays in the table, so that an earlier one never passes for the latest.
            cell.push(JOBS, rounds);
            gravest(ends)
        }
        .boxed()
    }
}

impl Assessor {
    async fn assess_rounds(
        &self,
        cell: &Cell<'_>,
        rounds: &mut [Job],
    ) -> (Vec<Deviation>, Result<(), Halt>) {
        rounds.iter_mut().for_each(|round| round.ready = false);
        let (mut analysis, mut reported) = (String::new(), Vec::new());
        for round in rounds {
            if round.assess {
                analysis = match self.assess(cell, round, &mut reported).await {
                    Ok(analysis) => analysis,
                    Err(halt) => return (reported, Err(halt)),
                };
            }
            (round.impact_text, round.ready) = (analysis.clone(), true);
        }
        (reported, Ok(()))
    }

    async fn assess(
        &self,
        cell: &Cell<'_>,
        job: &Job,
        reported: &mut Vec<Deviation>,
    ) -> Result<String, Halt> {
        let (spec, part) = (job.spec_text.as_str(), job.part_text.as_deref());
        let variables = vec![
            ("spec", spec.into()),
            ("part", part.unwrap_or_default().into()),
            ("rulings", job.rulings.as_str().into()),
        ];
        let stand_in = |_: &str, _: &[Message]| as_json(&stand_in::documents::impact(spec, part));
        let precheck = |reply: &Reply| {
            let analysis = parse::<Impact>(reply)?.markdown(spec, part);
            unless(impact_defects(&analysis, spec), analysis)
        };
        let prompt = self.reader.prompt(cell, variables)?;
        let agent = self.reader.agent(&stand_in);
        let talk = agent.ask(cell, job.step(&self.step), prompt, precheck).await;
        reported.extend(deviations(job.job(), &talk.attempts));
        talk.answer
    }
}
