//! The debate: a proposer argues for the approaches of a bundle, a few at a time, and a checker answers.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::carried::State;
use super::progress::Agenda;
use super::replies::{Check, Position};
use crate::savings::Approach;
use crate::savings::binding::Binding;
use crate::savings::verdicts::Verdict;
use crate::table::{row, words};
use crate::tokens::Block;

words! {
    /// Who speaks in a debate.
    pub enum Side { Proposer, Checker }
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

/// What has been said of some approaches.
pub fn among<'a, T>(
    approaches: &[Approach],
    said: &'a IndexMap<String, T>,
) -> IndexMap<&'a String, &'a T> {
    approaches.iter().filter_map(|approach| said.get_key_value(&approach.id)).collect()
}

/// Where a bundle's debate stands: the latest word of each side, by approach.
#[derive(Debug, Clone, Default)]
pub struct Debate {
    pub positions: IndexMap<String, Position>,
    pub checks: IndexMap<String, Check>,
    pub transcript: Vec<DebateRow>,
    verdicts_seen: Vec<Arc<Verdict>>,
    /// The approaches that the two sides are done with.
    settled: Vec<String>,
    read: Vec<Page>,
}

/// What a tool has served of a concept.
#[derive(Debug, Clone)]
struct Page {
    group: u32,
    concept_id: String,
    text: Block,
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

    /// Why the proposer has withdrawn the approach, if it has.
    pub fn withdrawal(&self, approach: &Approach) -> Option<&str> {
        self.positions.get(&approach.id).filter(|it| it.withdrawn).map(|it| &*it.argument)
    }

    /// The requirement that binds the approach, or why the declared one does not hold. `None` if it has
    /// not been debated, or if the run asks for no evidence.
    pub fn binding(&self, agenda: &Agenda, approach: &Approach) -> Option<Result<Binding, String>> {
        let position = self.positions.get(&approach.id).filter(|_| agenda.project.evidence)?;
        let was_read =
            |id: &str| agenda.briefing.holds(id) || self.read.iter().any(|it| it.concept_id == id);
        let (path, passage) = (self.requirement(approach), position.passage.as_deref());
        Some(Binding::check(&agenda.bundle().documents, path, passage, was_read))
    }

    /// The approaches that the next word is about. A plan goes on past agreement, and then has them all.
    pub fn at_issue(&self, group: &Group) -> Vec<Approach> {
        let is_open = |it: &&Approach| self.is_agreed(group) || !self.settled.contains(&it.id);
        group.approaches.iter().filter(is_open).cloned().collect()
    }

    pub fn is_agreed(&self, group: &Group) -> bool {
        group.approaches.iter().all(|approach| self.settled.contains(&approach.id))
    }

    /// What has been opened in the debate on a group, each page once.
    pub fn pages(&self, group: &Group) -> Vec<Block> {
        let pages = self.read.iter().filter(|page| page.group == group.number);
        pages.map(|page| page.text.clone()).unique_by(Block::hash).collect()
    }

    pub fn note_read(&mut self, group: &Group, concept_id: &str, text: &Block) {
        self.read.push(Page {
            group: group.number,
            concept_id: concept_id.to_owned(),
            text: text.clone(),
        });
    }

    /// How many earlier verdicts the proposer was given.
    pub fn verdicts_folded(&self) -> usize {
        self.verdicts_seen.iter().map(Arc::as_ptr).unique().count()
    }

    pub fn add(&mut self, speech: &Speech, group: &Group, agenda: &Agenda, round: u32) {
        let bundle_id = agenda.bundle().id();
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
                let is_settled = |it: &&Approach| {
                    let holds = self.binding(agenda, it).is_none_or(|binding| binding.is_ok());
                    self.withdrawal(it).is_some() || (holds && self.objection(it).is_none())
                };
                if agenda.project.short_debate {
                    let settled =
                        group.approaches.iter().filter(is_settled).map(|it| it.id.clone());
                    self.settled = settled.collect();
                }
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
pub enum Speech {
    Positions(IndexMap<String, Position>),
    Checks(IndexMap<String, Check>),
}

impl State for Speech {
    const COLUMN: &'static str = "speech";
}
