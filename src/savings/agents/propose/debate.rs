//! The debate: a proposer argues for the approaches of a bundle, a few at a time, and a checker answers.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Propose;
use super::sitting::{Sitting, stated};
use super::tables::DebateRow;
use crate::Halt;
use crate::graph::{Agent, Variable};
use crate::model::{self, Message, Step};
use crate::savings::Approach;
use crate::savings::agents::replies::{Check, Position, read_each, schema_each};
use crate::savings::agents::role::{Part, json_line};
use crate::savings::agents::stand_in::{next_calls, say};
use crate::savings::agents::tools::{Desk, Kit};
use crate::savings::agents::verdicts::{self, Verdict};

pub const VARIABLES: &[&str] = &[
    "objective",
    "dimension",
    "cost_lines",
    "approaches",
    "ids",
    "verdicts",
    "round",
    "positions",
    "checks",
];

/// Where a debate stands: the latest word of each side, by approach.
#[derive(Debug, Default)]
pub struct Debate {
    pub positions: IndexMap<String, Position>,
    checks: IndexMap<String, Check>,
    pub transcript: Vec<DebateRow>,
    /// How many earlier verdicts the proposer was given.
    pub verdicts_folded: usize,
    pub halt: Option<Halt>,
}

impl Debate {
    /// The requirement that was declared as binding the approach.
    pub fn requirement(&self, approach: &Approach) -> Option<&str> {
        self.positions
            .get(&approach.id)?
            .requirement
            .as_deref()
            .filter(|path| !path.trim().is_empty())
    }

    pub fn objection(&self, approach: &Approach) -> Option<&str> {
        self.checks.get(&approach.id).filter(|check| check.objects).map(|check| &*check.reason)
    }
}

/// The debate on as many approaches as one reply can cover.
struct Floor<'f> {
    sitting: &'f Sitting<'f, 'f>,
    desk: &'f Desk<'f>,
    /// Which of the bundle's floors it is, from 1.
    number: u32,
    agenda: &'f [Approach],
    precedents: Vec<&'f Verdict>,
    debate: Debate,
}

impl Sitting<'_, '_> {
    /// `earlier` are the verdicts that this cell has waited for on earlier bundles.
    pub async fn debate(&self, earlier: &[&Verdict]) -> Debate {
        let Propose { library, config, precedents, .. } = self.propose;
        // Only this bundle is within reach, so that each bundle's trace stays its own.
        let bundles = std::slice::from_ref(&self.shelf.bundle);
        let desk = Desk::new(self.cell, library, bundles, config.max_turns.get());
        let (mut whole, mut folded) = (Debate::default(), Vec::new());
        for (number, agenda) in (1..).zip(floors(self.agenda, config.debate_size)) {
            let given = agenda.iter().filter(|approach| !self.is_own(approach));
            let mut precedents =
                precedents.similar_to(self.objective, given, config.similar_verdicts);
            precedents.extend(earlier);
            let debate = Debate::default();
            let mut floor =
                Floor { sitting: self, desk: &desk, number, agenda, precedents, debate };
            let halt = floor.hold().await.err();
            folded.extend(
                floor.precedents.iter().filter(|_| !floor.debate.positions.is_empty()).copied(),
            );
            whole.positions.extend(floor.debate.positions);
            whole.checks.extend(floor.debate.checks);
            whole.transcript.extend(floor.debate.transcript);
            if halt.is_some() {
                // Running out of tokens is a result, which the meter has recorded.
                whole.halt = halt.filter(|_| self.meter.spent().stop.is_none());
                break;
            }
        }
        desk.publish();
        let verdicts_folded = folded.into_iter().map(std::ptr::from_ref).unique().count();
        Debate { verdicts_folded, ..whole }
    }
}

/// The agenda in runs of `size`. The model's own proposal, which is last, never has a floor to itself
/// unless it is all there is.
fn floors(agenda: &[Approach], size: NonZeroUsize) -> Vec<&[Approach]> {
    let last_start = agenda.len().saturating_sub(2) / size * size.get();
    let (full, last) = agenda.split_at(last_start);
    full.chunks(size.get()).chain([last]).collect()
}

impl Floor<'_> {
    async fn hold(&mut self) -> Result<(), Halt> {
        let Sitting { propose, shelf, .. } = *self.sitting;
        let Some(proposer) = &propose.proposer else { return Ok(()) };
        let bundle_id = shelf.bundle.id();
        for round in 1..=propose.config.debate_rounds {
            self.debate.positions = self.argue(proposer, round).await?;
            let said = self.debate.positions.iter();
            let rows = said.map(|said| DebateRow::argued(bundle_id, round, said));
            self.debate.transcript.extend(rows);
            if let Some(checker) = &propose.checker {
                self.debate.checks = self.check(checker, round).await?;
                let said = self.debate.checks.iter();
                let rows = said.map(|said| DebateRow::checked(bundle_id, round, said));
                self.debate.transcript.extend(rows);
            }
        }
        Ok(())
    }

    async fn argue(&self, proposer: &Part, round: u32) -> Result<IndexMap<String, Position>, Halt> {
        let kit = self.kit();
        let stand_in = |name: &str, messages: &[Message]| {
            if round > 1 {
                return say(&self.debate.positions);
            }
            let (stand_in, mut positions) = (self.sitting.stand_in(name), IndexMap::new());
            for approach in self.agenda {
                let position = match self.sitting.is_own(approach) {
                    true => stand_in
                        .argue_own(self.sitting.objective, &positions.values().collect_vec()),
                    false => stand_in.argue(approach),
                };
                positions.insert(&approach.id, position);
            }
            let errands =
                stand_in.errands(positions.values().filter_map(|p| p.requirement.as_deref()));
            next_calls(&errands, kit.turns(), messages).unwrap_or_else(|| say(&positions))
        };
        self.hear(proposer, &kit, round, &stand_in).await
    }

    async fn check(&self, checker: &Part, round: u32) -> Result<IndexMap<String, Check>, Halt> {
        let stand_in = |name: &str, _: &[Message]| {
            let check = |(id, position)| (id, self.sitting.stand_in(name).check(position));
            say(&self.debate.positions.iter().map(check).collect::<IndexMap<_, _>>())
        };
        self.hear(checker, &self.kit(), round, &stand_in).await
    }

    fn kit(&self) -> Kit<'_> {
        self.desk.kit(self.sitting.briefing.mode.has_tools(), false)
    }

    /// One side's word on every approach.
    async fn hear<T: DeserializeOwned + JsonSchema>(
        &self,
        side: &Part,
        kit: &Kit<'_>,
        round: u32,
        stand_in: model::StandIn<'_>,
    ) -> Result<IndexMap<String, T>, Halt> {
        let (Sitting { cell, briefing, meter, .. }, agenda) = (self.sitting, self.agenda);
        let (schema, token_limit) = (schema_each::<T>(agenda), Some(meter.tokens_left()));
        let agent = Agent { schema: Some(&schema), token_limit, ..Agent::new(stand_in) };
        let prompt = side.prompt(cell, std::slice::from_ref(briefing), &self.variables(round))?;
        let part = Some(briefing.bundle_id.as_str().into());
        let step = Step { part, round, run: self.number, ..side.step.clone() };
        let conversation = kit.ask(agent, step, prompt, |reply| read_each(reply, agenda)).await;
        meter.spend(&conversation, 0);
        conversation.answer
    }

    fn variables(&self, round: u32) -> [(&'static str, Variable); 9] {
        let (Sitting { propose, shelf, objective, .. }, agenda) = (self.sitting, self.agenda);
        let Debate { positions, checks, .. } = &self.debate;
        let argued = positions.values().flat_map(|position| &position.codes).map(String::as_str);
        let codes = agenda.iter().flat_map(Approach::codes).chain(argued).collect_vec();
        let subject = agenda.iter().map(|approach| &*approach.label).chain([*objective]).join(" ");
        let prices = shelf.prices.shown(&codes, &subject, propose.config.cost_lines_shown);
        [
            ("objective", (*objective).into()),
            ("dimension", Variable::data(propose.library.dimension.in_words())),
            ("cost_lines", prices.as_str().into()),
            ("approaches", agenda.iter().map(stated).join("\n").as_str().into()),
            ("ids", Variable::data(agenda.iter().map(|approach| &approach.id).collect_vec())),
            ("verdicts", verdicts::fold(&self.precedents).as_str().into()),
            ("round", Variable::data(round)),
            ("positions", json_line(positions)),
            ("checks", json_line(checks)),
        ]
    }
}
