//! The `builtin` models `bold` and `cautious`, in each agent's place.
//!
//! Both choose documents by lexical rank, open them through the tools, and propose on the cost line
//! that matches best. `bold` claims high, and when it is rejected comes down unless the claim is the
//! mandate's. `cautious` claims low, and gives up what nothing in the bundle supports. Those choices are in `heuristic`.

mod heuristic;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use self::heuristic::{BOLD, Errand, Heuristic};
use super::debate::{Group, among};
use super::explore::Search;
use super::progress::{Agenda, Progress};
use super::project::Project;
use super::replies::{Hypotheses, Hypothesis, Next, Route};
use super::tools::QUICK_VALIDATE;
use super::work::Work;
use crate::Result;
use crate::graph::{Cell, ERRORS, Node, Plugin, StandIn, State};
use crate::model::{Message, Said, Speaker, ToolCall};

pub const STAND_INS: &[Plugin<dyn StandIn>] = &[
    Plugin::new("savings.planner", |node| build(node, plan)),
    Plugin::new("savings.manager", |node| build(node, route)),
    Plugin::new("savings.navigator", |node| build(node, navigate)),
    Plugin::new("savings.hypothesiser", |node| build(node, hypothesise)),
    Plugin::new("savings.proposer", |node| build(node, argue)),
    Plugin::new("savings.checker", |node| build(node, check)),
    Plugin::new("savings.generator", |node| build(node, propose)),
];

type Say = fn(&Turn<'_>) -> Result<Said>;

/// What it says, and how many turns of tool calls it may take.
struct Player(Say, usize);

fn build(node: &Node<'_>, say: Say) -> Result<Box<dyn StandIn>> {
    Ok(Box::new(Player(say, node.key_or_default("turns")?)))
}

impl StandIn for Player {
    fn names(&self) -> &'static [&'static str] {
        &[BOLD, "cautious"]
    }

    /// On a row that lacks what it needs, it says so, which no rule accepts.
    fn say(&self, cell: &Cell<'_>, name: &str, messages: &[Message]) -> Said {
        let turn = Turn { cell, name, messages, turns: self.1 };
        self.0(&turn).unwrap_or_else(|error| error.to_string().into())
    }
}

/// A conversation in which it is a stand-in's turn to speak.
struct Turn<'a> {
    cell: &'a Cell<'a>,
    name: &'a str,
    messages: &'a [Message],
    turns: usize,
}

impl Turn<'_> {
    /// The tool calls that are next, if any are left. With too few turns for all, the first are left
    /// out. A retry makes none.
    fn next_calls(&self, errands: &[Vec<Errand>]) -> Option<Said> {
        let mut blocks = self.messages.iter().flat_map(|message| &message.text.0);
        let turns = if blocks.any(|block| &**block.name() == ERRORS) { 0 } else { self.turns };
        let taken = self.messages.iter().filter(|it| it.speaker == Speaker::Assistant).count();
        let errands = errands[errands.len().saturating_sub(turns)..].get(taken)?;
        let call = |(number, (name, arguments)): (usize, &Errand)| ToolCall {
            id: format!("call_{taken}_{number}"),
            name: (*name).to_owned(),
            arguments: arguments.to_string(),
        };
        let tool_calls = errands.iter().enumerate().map(call).collect_vec();
        (!tool_calls.is_empty()).then(|| Said { tool_calls, ..Said::default() })
    }

    fn at<'a>(&'a self, agenda: &'a Agenda) -> Heuristic<'a> {
        Heuristic::new(self.name, &agenda.project, &agenda.briefing)
    }

    /// What it finds in each bundle.
    fn finds<'a>(
        &'a self,
        project: &'a Project,
    ) -> impl Iterator<Item = (Heuristic<'a>, Vec<(Option<String>, Hypothesis)>)> {
        let most = (project.library.config.max_approaches.get() / project.briefings.len()).max(1);
        project.briefings.iter().map(move |briefing| {
            let heuristic = Heuristic::new(self.name, project, briefing);
            let found = heuristic.hypotheses(most);
            (heuristic, found)
        })
    }
}

fn say(answer: &impl Serialize) -> Said {
    json!(answer).to_string().into()
}

fn plan(turn: &Turn<'_>) -> Result<Said> {
    let steps = "Open the documents that match the objective best, then name an approach for each.";
    let search = Search::of(turn.cell)?;
    Ok(search.feedback.iter().map(String::as_str).chain([steps]).join("\n").into())
}

fn route(turn: &Turn<'_>) -> Result<Said> {
    let search = Search::of(turn.cell)?;
    let next = match (search.notes.is_empty(), search.approaches.is_empty()) {
        (true, _) => Next::Navigator,
        (false, true) => Next::Hypothesiser,
        (false, false) => Next::Done,
    };
    Ok(say(&Route { next, instruction: "Follow the plan.".to_owned() }))
}

fn navigate(turn: &Turn<'_>) -> Result<Said> {
    let project = Project::of(turn.cell)?;
    let (mut errands, mut read) = (<[Vec<_>; 3]>::default(), Vec::new());
    for (heuristic, found) in turn.finds(&project) {
        let paths = found.into_iter().filter_map(|(path, _)| path).collect_vec();
        let own = heuristic.errands(paths.iter().map(String::as_str));
        errands.iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
        read.extend(paths);
    }
    let report = format!("The best matches: {}", json!(read));
    Ok(turn.next_calls(&errands).unwrap_or(report.into()))
}

fn hypothesise(turn: &Turn<'_>) -> Result<Said> {
    let project = Project::of(turn.cell)?;
    let found = turn.finds(&project).flat_map(|(_, found)| found).map(|(_, found)| found);
    let approaches = found.take(project.library.config.max_approaches.get()).collect_vec();
    let trial = |Hypothesis { bundle_id, codes, .. }: &Hypothesis| {
        (QUICK_VALIDATE, json!({"bundle_id": bundle_id, "codes": codes, "claimed_saving": 1}))
    };
    let trials = turn.next_calls(&[approaches.iter().map(trial).collect()]);
    Ok(trials.unwrap_or_else(|| say(&Hypotheses { approaches })))
}

fn argue(turn: &Turn<'_>) -> Result<Said> {
    let (agenda, group) = (Agenda::of(turn.cell)?, Group::of(turn.cell)?);
    if turn.cell.round() > 1 {
        let debate = &Progress::of(turn.cell)?.debate;
        return Ok(say(&among(&debate.at_issue(&group), &debate.positions)));
    }
    let (heuristic, mut positions) = (turn.at(&agenda), IndexMap::new());
    for approach in &group.approaches {
        let position = match agenda.is_own(approach) {
            true => heuristic.argue_own(positions.values()),
            false => heuristic.argue(approach),
        };
        positions.insert(&approach.id, position);
    }
    let errands = heuristic.errands(positions.values().filter_map(|it| it.requirement.as_deref()));
    Ok(turn.next_calls(&errands).unwrap_or_else(|| say(&positions)))
}

fn check(turn: &Turn<'_>) -> Result<Said> {
    let (agenda, debate) = (Agenda::of(turn.cell)?, &Progress::of(turn.cell)?.debate);
    let positions = among(&debate.at_issue(&*Group::of(turn.cell)?), &debate.positions);
    let checks = positions.into_iter().map(|(id, it)| (id, turn.at(&agenda).check(it)));
    Ok(say(&checks.collect::<IndexMap<_, _>>()))
}

fn propose(turn: &Turn<'_>) -> Result<Said> {
    Ok(say(&turn.at(&*Agenda::of(turn.cell)?).propose(&*Work::of(turn.cell)?)))
}
