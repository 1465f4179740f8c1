//! The debate: a proposer argues for the approaches of a bundle, a few at a time, and a checker answers.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::progress::Agenda;
use super::replies::{Check, Position};
use super::tools::Logged;
use crate::graph::{Carried, State};
use crate::savings::binding::{Binding, concept_id};
use crate::savings::verdicts::Verdict;
use crate::savings::{Approach, ClaimGate};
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

/// Where the debate stands on one approach.
#[derive(Clone, Default)]
pub struct Case {
    pub position: Option<Position>,
    /// The checker's.
    pub objection: Option<String>,
    /// The requirement that binds it, or why the declared one does not hold. `None` if it has not been
    /// debated, or if the run asks for no evidence.
    pub binding: Option<Result<Binding, String>>,
}

impl Case {
    /// Why the proposer has withdrawn it, if it has.
    pub fn withdrawal(&self) -> Option<&str> {
        self.position.as_ref().filter(|it| it.withdrawn).map(|it| &*it.argument)
    }

    /// The concept that was declared as binding it.
    pub fn requirement(&self) -> Option<&str> {
        self.position.as_ref()?.declared().map(concept_id)
    }

    /// What the debate has against it, with the gate at which that rejects it.
    pub fn objections(&self) -> impl Iterator<Item = (ClaimGate, String)> {
        let unbound =
            self.binding.clone().and_then(Result::err).map(|why| (ClaimGate::Requirement, why));
        let objection = self.objection.as_ref().map(|why| format!("the checker objects: {why}"));
        unbound.into_iter().chain(objection.map(|why| (ClaimGate::Checker, why)))
    }

    fn is_settled(&self) -> bool {
        self.withdrawal().is_some() || self.objections().next().is_none()
    }
}

/// Where a bundle's debate stands: the latest word of each side, by approach.
#[derive(Clone, Default)]
pub struct Debate {
    pub positions: IndexMap<String, Position>,
    pub checks: IndexMap<String, Check>,
    pub transcript: Vec<DebateRow>,
    pub tool_calls: Vec<Carried<Logged>>,
    verdicts_seen: Vec<Arc<Verdict>>,
    /// The approaches that the two sides are done with.
    settled: Vec<String>,
}

impl Debate {
    pub fn case(&self, agenda: &Agenda, approach: &Approach) -> Case {
        let position = self.positions.get(&approach.id);
        let opened = || self.tool_calls.iter().filter_map(|it| it.call.concept_id.as_deref());
        let was_read = |id: &str| agenda.briefing.holds(id) || opened().contains(id);
        let binding = position.filter(|_| agenda.config().evidence).map(|it| {
            Binding::check(
                &agenda.bundle().documents,
                it.declared(),
                it.passage.as_deref(),
                was_read,
            )
        });
        let check = self.checks.get(&approach.id).filter(|check| check.objects);
        Case { position: position.cloned(), objection: check.map(|it| it.reason.clone()), binding }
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
        let calls = self.tool_calls.iter().filter(|it| it.debate.unzip().1 == Some(group.number));
        let opened = calls.filter(|it| it.call.concept_id.is_some());
        opened.map(|it| it.result.clone()).unique_by(Block::hash).collect()
    }

    /// How many earlier verdicts the proposer was given.
    pub fn verdicts_folded(&self) -> usize {
        self.verdicts_seen.iter().map(Arc::as_ptr).unique().count()
    }

    pub fn add(&mut self, speech: &Speech, group: &Group, agenda: &Agenda, round: u32) {
        let mut note = |role, id: &str, text: &str, requirement, objects| {
            let [bundle_id, approach_id, text] = [agenda.bundle().id(), id, text].map(String::from);
            let row = DebateRow { bundle_id, round, role, approach_id, text, requirement, objects };
            self.transcript.push(row);
        };
        match speech {
            Speech::Positions(positions) => {
                for (id, it) in positions {
                    note(Side::Proposer, id, &it.argument, it.requirement.clone(), None);
                }
                self.positions.extend(positions.clone());
                self.verdicts_seen.extend(group.verdicts.clone());
            }
            Speech::Checks(checks) => {
                for (id, it) in checks {
                    note(Side::Checker, id, &it.reason, None, Some(it.objects));
                }
                self.checks.extend(checks.clone());
                let settled = group.approaches.iter().filter(|it| {
                    agenda.config().short_debate && self.case(agenda, it).is_settled()
                });
                self.settled = settled.map(|it| it.id.clone()).collect();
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
