//! The debate: a proposer argues for the approaches of a bundle, a few at a time, and a checker answers.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use itertools::Itertools;

use super::carried::{Carried, State};
use super::meter::Spent;
use super::progress::{Agenda, Progress};
use super::replies::{Check, Position, json_line, read_each, schema_each, stated};
use super::verdicts::{self, Verdict};
use crate::graph::{
    Brief, Cell, CellOperator, Checked, Ending, Node, Plugin, ROWS, Rule, Variable, computed,
};
use crate::savings::Approach;
use crate::table::{Row, row, words};
use crate::{Halt, Result};

pub const RULES: &[Plugin<dyn Rule>] = &[
    Plugin::new("savings.positions", |node| Side::Proposer.build(node)),
    Plugin::new("savings.objections", |node| Side::Checker.build(node)),
];

words! {
    /// Who speaks in a debate.
    enum Side { Proposer, Checker }
}

/// As many approaches as one reply can cover.
pub struct Group {
    /// From 1.
    pub number: u32,
    pub approaches: Vec<Approach>,
    /// The earlier verdicts that the proposer is given.
    pub verdicts: Vec<Arc<Verdict>>,
}

impl State for Group {
    const COLUMN: &'static str = "group";
}

impl Group {
    /// What has been said of its own approaches.
    pub fn among<'a, T>(&'a self, said: &'a IndexMap<String, T>) -> IndexMap<&'a String, &'a T> {
        self.approaches.iter().filter_map(|approach| said.get_key_value(&approach.id)).collect()
    }
}

/// Where a bundle's debate stands: the latest word of each side, by approach.
#[derive(Debug, Clone, Default)]
pub struct Debate {
    pub positions: IndexMap<String, Position>,
    checks: IndexMap<String, Check>,
    pub transcript: Vec<DebateRow>,
    verdicts_seen: Vec<Arc<Verdict>>,
}

impl Debate {
    /// The requirement that was declared as binding the approach.
    pub fn requirement(&self, approach: &Approach) -> Option<&str> {
        let declared = self.positions.get(&approach.id)?.requirement.as_deref();
        declared.filter(|path| !path.trim().is_empty())
    }

    pub fn objection(&self, approach: &Approach) -> Option<&str> {
        self.checks.get(&approach.id).filter(|check| check.objects).map(|check| &*check.reason)
    }

    /// How many earlier verdicts the proposer was given.
    pub fn verdicts_folded(&self) -> usize {
        self.verdicts_seen.iter().map(Arc::as_ptr).unique().count()
    }

    fn add(&mut self, speech: &Speech, group: &Group, bundle_id: &str, round: u32) {
        let row = |role, id: &str, text: &str, requirement, objects| {
            let [bundle_id, approach_id, text] = [bundle_id, id, text].map(String::from);
            DebateRow { bundle_id, round, role, approach_id, text, requirement, objects }
        };
        match speech {
            Speech::Positions(positions) => {
                self.transcript.extend(positions.iter().map(|(id, it)| {
                    row(Side::Proposer, id, &it.argument, it.requirement.clone(), None)
                }));
                self.positions.extend(positions.clone());
                self.verdicts_seen.extend(group.verdicts.clone());
            }
            Speech::Checks(checks) => {
                let rows = checks
                    .iter()
                    .map(|(id, it)| row(Side::Checker, id, &it.reason, None, Some(it.objects)));
                self.transcript.extend(rows);
                self.checks.extend(checks.clone());
            }
        }
    }
}

row! {
    /// One side's word on one approach, in one round of a debate.
    pub struct DebateRow {
        /// The bundle.
        bundle_id: String,
        /// The round, from 1.
        round: u32,
        /// `proposer` or `checker`.
        role: Side,
        /// The approach.
        approach_id: String,
        /// The proposer's argument, or the checker's reason.
        text: String,
        /// The document that the proposer declares as binding.
        requirement: Option<String>,
        /// Whether the checker objects.
        objects: Option<bool>,
    }
}

/// One side's word on every approach of a group.
enum Speech {
    Positions(IndexMap<String, Position>),
    Checks(IndexMap<String, Check>),
}

impl State for Speech {
    const COLUMN: &'static str = "speech";
}

impl Side {
    fn build(self, node: &Node<'_>) -> Result<Box<dyn Rule>> {
        Group::expect(node)?;
        Ok(Box::new(self))
    }
}

impl Rule for Side {
    fn variables(&self) -> &[&'static str] {
        &[
            "objective",
            "dimension",
            "cost_lines",
            "approaches",
            "ids",
            "verdicts",
            "positions",
            "checks",
        ]
    }

    fn columns(&self) -> Option<SchemaRef> {
        Some(Carried::<Speech>::schema())
    }

    fn brief<'a>(&'a self, cell: &Cell<'_>, brief: &mut Brief<'a>) -> Result<(), Halt> {
        let (agenda, group, progress) = (Agenda::of(cell)?, Group::of(cell)?, Progress::of(cell)?);
        let (project, approaches) = (&agenda.project, &group.approaches);
        (brief.step.part, brief.step.run) = (Some(agenda.bundle().id().into()), group.number);
        brief.token_limit = progress.meter.tokens_left();
        brief.opening.push(agenda.briefing.block.clone());
        brief.schema = Some(Cow::Owned(match self {
            Self::Proposer => schema_each::<Position>(approaches),
            Self::Checker => schema_each::<Check>(approaches),
        }));

        let positions = group.among(&progress.debate.positions);
        let argued = positions.values().flat_map(|position| &position.codes).map(String::as_str);
        let codes = approaches.iter().flat_map(Approach::codes).chain(argued).collect_vec();
        let subject = approaches.iter().map(|it| &it.label).chain([&project.objective]).join(" ");
        brief.variables.extend([
            ("objective", project.objective.as_str().into()),
            ("dimension", Variable::data(project.library.dimension.in_words())),
            ("cost_lines", agenda.cost_lines(&codes, &subject).as_str().into()),
            ("approaches", approaches.iter().map(stated).join("\n").as_str().into()),
            ("ids", Variable::data(approaches.iter().map(|it| &it.id).collect_vec())),
            ("verdicts", verdicts::fold(&group.verdicts).as_str().into()),
            ("positions", json_line(&positions)),
            ("checks", json_line(&group.among(&progress.debate.checks))),
        ]);
        Ok(())
    }

    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked> {
        let group = Group::of(cell)?;
        let speech = match self {
            Self::Proposer => read_each(reply, &group.approaches).map(Speech::Positions),
            Self::Checker => read_each(reply, &group.approaches).map(Speech::Checks),
        };
        Ok(speech.map(Carried::from).into())
    }
}

/// Adds what a side has said and spent to the bundle's `progress`. A side that cannot be read ends the
/// bundle's run as failed, but running out of tokens is a result.
pub fn hear(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Speech::expect(node).and(node.expect::<Ending>(ROWS))?;
    let columns = Carried::<Progress>::schema();
    computed([(ROWS, node.beside(&columns)?), ("progress", columns)], |cell| {
        let (ending, mut progress) = (cell.row::<Ending>()?, Progress::of(cell)?.next());
        progress.meter = progress.meter.after(Spent::on(&ending, 0));
        if ending.error.is_none() {
            let (speech, group, agenda) = (Speech::of(cell)?, Group::of(cell)?, Agenda::of(cell)?);
            progress.debate.add(&speech, &group, agenda.bundle().id(), cell.round());
        }
        let progress = vec![Carried::from(progress)];
        cell.push("progress", progress.clone());
        if let Some(error) = ending.error.filter(|_| !ending.out_of_tokens) {
            return Err(Halt::failed(error));
        }
        cell.push_beside(ROWS, progress);
        Ok(())
    })
}
