//! One bundle's run.

use futures::future::join_all;
use itertools::Itertools;

use super::Propose;
use super::debate::Debate;
use super::generate::{Ruled, Worked};
use super::meter::{Meter, Spent};
use crate::Halt;
use crate::graph::Cell;
use crate::savings::agents::briefing::Briefing;
use crate::savings::agents::library::{Shelf, concept_id};
use crate::savings::agents::stand_in::StandIn;
use crate::savings::agents::verdicts::Verdict;
use crate::savings::{Approach, Gate};

/// What the agents at one bundle share.
pub struct Sitting<'a, 's> {
    pub propose: &'a Propose,
    pub cell: &'a Cell<'a>,
    pub shelf: &'a Shelf,
    pub briefing: &'s Briefing,
    pub objective: &'s str,
    /// The last one is the model's own.
    pub agenda: &'s [Approach],
    pub meter: Meter,
}

/// All that came of a bundle's run.
pub struct Minutes<'a> {
    pub shelf: &'a Shelf,
    pub debate: Debate,
    /// One for each approach of the agenda.
    pub worked: Vec<Worked>,
    pub verdicts: Vec<Verdict>,
    pub spent: Spent,
    pub halt: Option<Halt>,
}

impl<'a> Minutes<'a> {
    pub fn unstarted(shelf: &'a Shelf, agenda: &[Approach], halt: Option<Halt>) -> Self {
        let worked =
            agenda.iter().map(|approach| Worked::untried(approach, halt.clone())).collect();
        let (debate, verdicts, spent) = Default::default();
        Self { shelf, debate, worked, verdicts, spent, halt }
    }
}

impl<'a, 's> Sitting<'a, 's> {
    pub fn new(
        propose: &'a Propose,
        cell: &'a Cell<'a>,
        shelf: &'a Shelf,
        briefing: &'s Briefing,
        objective: &'s str,
        agenda: &'s [Approach],
    ) -> Self {
        let meter = Meter::new(propose.config.max_rounds, propose.config.bundle_token_limit);
        Self { propose, cell, shelf, briefing, objective, agenda, meter }
    }

    pub async fn run(self, earlier: &[Minutes<'_>]) -> Minutes<'a> {
        // A verdict that the cell did not wait for came after this debate, and must not change its
        // prompt when the run continues.
        let awaited = earlier.iter().filter(|_| self.propose.config.expert_verdict);
        let debate =
            self.debate(&awaited.flat_map(|minutes| &minutes.verdicts).collect_vec()).await;
        let mut worked = match &debate.halt {
            Some(halt) => {
                self.agenda.iter().map(|a| Worked::untried(a, Some(halt.clone()))).collect()
            }
            None => self.work_out_all(&debate).await,
        };
        for Worked { approach, ruled, .. } in &mut worked {
            *ruled = ruled.take().map(|ruled| self.last_gates(approach, ruled, &debate));
        }
        let (verdicts, unanswered) = self.ask_expert(&worked);
        let halts = worked.iter().filter_map(|worked| worked.halt.clone()).chain(unanswered);
        Minutes {
            shelf: self.shelf,
            halt: Halt::gravest(halts),
            spent: self.meter.spent(),
            debate,
            worked,
            verdicts,
        }
    }

    pub fn is_own(&self, approach: &Approach) -> bool {
        self.agenda.last().is_some_and(|own| own.id == approach.id)
    }

    /// Under a shared limit the approaches go in order, so that what each gets never depends on which
    /// reply comes first.
    async fn work_out_all(&self, debate: &Debate) -> Vec<Worked> {
        if !self.meter.has_limits() {
            return join_all(self.agenda.iter().map(|a| self.work_out(a, debate)).collect_vec())
                .await;
        }
        let mut all = Vec::<Worked>::new();
        for approach in self.agenda {
            let halt = all.last().and_then(|worked| worked.halt.clone());
            all.push(match halt.filter(|halt| !halt.status().is_finished()) {
                Some(halt) => Worked::untried(approach, Some(halt)),
                None => self.work_out(approach, debate).await,
            });
        }
        all
    }

    fn last_gates(&self, approach: &Approach, ruled: Ruled, debate: &Debate) -> Ruled {
        let library = &self.propose.library;
        let binding = debate.requirement(approach).map(concept_id);
        let out_of_reach = binding.filter(|id| {
            self.shelf.bundle.concepts().get(id).is_some() && !library.scope.contains(id)
        });
        let outside = (library.dimension.objection(approach, &ruled.candidate))
            .or(out_of_reach.map(|id| format!("it rests on `{id}`, in none of the folders")));
        let objections = [
            (
                Gate::Checker,
                debate.objection(approach).map(|why| format!("the checker objects: {why}")),
            ),
            (Gate::Dimension, outside.map(|why| format!("it is outside the dimension: {why}"))),
        ];
        let ruling = objections.into_iter().fold(ruled.ruling, |ruling, (gate, why)| match why {
            Some(why) => ruling.reject(gate, why),
            None => ruling,
        });
        Ruled { ruling, ..ruled }
    }

    pub fn stand_in<'n>(&'n self, name: &'n str) -> StandIn<'n> {
        let Self { propose, shelf, briefing, .. } = *self;
        StandIn { name, library: &propose.library, shelf, briefing }
    }
}

/// An approach as a prompt shows it: only what the mandate has said.
pub fn stated(approach: &Approach) -> serde_json::Value {
    let mut fields = serde_json::json!(approach);
    if let Some(fields) = fields.as_object_mut() {
        let is_empty =
            |value: &serde_json::Value| matches!(&*value.to_string(), "null" | "[]" | "{}");
        fields.retain(|name, value| name != "bundle_id" && !is_empty(value));
    }
    fields
}
