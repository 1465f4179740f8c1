//! The operator `savings.explore`: from a bare objective to a mandate.
//!
//! A manager writes a plan, which a person may have to approve. Round by round it then gives the word
//! to a navigator, who reads, or to a hypothesiser, who names approaches.

use std::num::NonZeroU32;

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::briefing::Briefing;
use super::context::Mode;
use super::dimension::Dimension;
use super::library::Library;
use super::replies::{self, Hypotheses, Hypothesis, Next, Route};
use super::role::{FORM_ATTEMPTS, HYPOTHESISER, MANAGER, NAVIGATOR, Part, json_line};
use super::stand_in::{StandIn, next_calls, say};
use super::tools::{Desk, QUICK_VALIDATE, ToolCallRow};
use crate::documents::Bundle;
use crate::graph::without_thinking;
use crate::graph::{Agent, Cell, CellOperator, ITEM_ID, ITEMS, Node, Question, Variable};
use crate::model::{Message, OutputSchema, Reply, Said, Step};
use crate::savings::{Approach, ApproachRow, MandateRow, Rules, Settings, Validation};
use crate::table::{Row, column};
use crate::{Error, Halt, Hash, ItemId, Result};

const VARIABLES: &[&str] = &[
    "objective",
    "bundles",
    "dimension",
    "max_approaches",
    "plan",
    "feedback",
    "notes",
    "approaches",
    "instruction",
    "cost_lines",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Unset, the mandates without approaches are explored.
    explore: Option<bool>,
    context: Mode,
    #[serde(default)]
    plan_review: bool,
    rounds: u32,
    max_turns: NonZeroU32,
    max_approaches: NonZeroU32,
    cost_lines_shown: usize,
    #[serde(default)]
    dimension: Dimension,
    rules: Rules,
    #[serde(rename = "planner")]
    _planner: String,
    #[serde(rename = "manager")]
    _manager: String,
    #[serde(rename = "navigator")]
    _navigator: String,
    #[serde(rename = "hypothesiser")]
    _hypothesiser: String,
}

struct Explore {
    config: Config,
    /// The mandates to explore.
    items: Vec<ItemId>,
    library: Library,
    bundles: Vec<Bundle>,
    planner: Part,
    manager: Part,
    navigator: Part,
    hypothesiser: Part,
    route: OutputSchema,
    hypotheses: OutputSchema,
}

/// Reads the setup table on the port `approaches`, what `context` gives, and what a validator needs.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    let items = to_explore(node, &config)?;
    let settings = Settings { rules: config.rules.clone(), keep_draws: Some(0) };
    let library =
        Library::new(node, config.dimension.clone(), Validation::build(node, settings, 0)?)?;
    Briefing::expect(node).and(node.expect::<MandateRow>(ITEMS))?;
    let bundle_ids = library.shelves.iter().map(|shelf| shelf.bundle.id()).collect_vec();
    let explore = Explore {
        planner: MANAGER.cast(node, "planner", VARIABLES)?,
        manager: MANAGER.cast(node, "manager", VARIABLES)?,
        navigator: NAVIGATOR.cast(node, "navigator", VARIABLES)?,
        hypothesiser: HYPOTHESISER.cast(node, "hypothesiser", VARIABLES)?,
        route: replies::schema::<Route>(),
        hypotheses: replies::hypotheses_schema(&bundle_ids, config.max_approaches.get()),
        bundles: library.shelves.iter().map(|shelf| shelf.bundle.clone()).collect(),
        library,
        items,
        config,
    };
    if explore.config.context == Mode::Whole && !explore.items.is_empty() {
        let sizes =
            explore.bundles.iter().map(|bundle| bundle.whole_tokens(&explore.library.scope));
        node.will_send(&explore.navigator.step, "all that the navigator is shown", sizes.sum());
    }
    Ok(Box::new(explore))
}

fn to_explore(node: &Node<'_>, config: &Config) -> Result<Vec<ItemId>> {
    let with_approaches: Vec<ItemId> = column(&node.setup("approaches")?, ITEM_ID)?;
    let mut items: Vec<ItemId> = column(&node.setup(ITEMS)?, ITEM_ID)?;
    items.retain(|item| config.explore != Some(false) && !with_approaches.contains(item));
    let refusal = match (with_approaches.first(), items.first()) {
        (Some(item), _) if config.explore == Some(true) => {
            Error::new(format!("the mandate `{item}` has approaches, so it cannot be explored"))
                .at(node.place_of("explore"))
                .hint("leave `explore` unset, or give only an objective")
        }
        (_, Some(item)) if config.context == Mode::Cut => {
            Error::new(format!("exploring the mandate `{item}` would read around the cut"))
                .at(node.place_of("context"))
                .hint("give it approaches, or set context=seeded, or explore=false")
        }
        (_, None) if config.plan_review => {
            Error::new("no mandate is explored, so there is no plan to review")
                .at(node.place_of("plan_review"))
                .hint("give a mandate that has only an objective")
        }
        _ => return Ok(items),
    };
    Err(refusal)
}

impl CellOperator for Explore {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![("approaches", ApproachRow::schema()), ("tool_calls", ToolCallRow::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            if !self.items.contains(&cell.key().item_id) {
                return Ok(());
            }
            let desk = Desk::new(cell, &self.library, &self.bundles, self.config.max_turns.get());
            let objective = cell.rows::<MandateRow>(ITEMS)?.remove(0).objective;
            let expedition = Expedition {
                explore: self,
                cell,
                desk: &desk,
                briefings: Briefing::all(cell)?,
                objective: objective.unwrap_or_default(),
                plan: String::new(),
                feedback: Vec::new(),
                notes: Vec::new(),
                approaches: Vec::new(),
            };
            let approaches = expedition.run().await;
            desk.publish();
            cell.push("approaches", approaches?.iter().map(ApproachRow::from).collect_vec());
            Ok(())
        }
        .boxed()
    }
}

/// One cell's exploration, so far.
struct Expedition<'a> {
    explore: &'a Explore,
    cell: &'a Cell<'a>,
    desk: &'a Desk<'a>,
    briefings: Vec<Briefing>,
    objective: String,
    plan: String,
    /// What the reviewer has asked of the plan.
    feedback: Vec<String>,
    /// The navigator's reports.
    notes: Vec<String>,
    /// The hypothesiser's latest list.
    approaches: Vec<Approach>,
}

impl Expedition<'_> {
    async fn run(mut self) -> Result<Vec<Approach>, Halt> {
        self.agree_on_plan().await?;
        let rounds = self.explore.config.rounds;
        for round in 1..=rounds {
            let Route { next, instruction } = self.route(round).await?;
            match next {
                Next::Navigator => self.notes.push(self.navigate(round, &instruction).await?),
                Next::Hypothesiser => {
                    self.approaches = self.hypothesise(round, &instruction).await?
                }
                Next::Done => break,
            }
        }
        match self.approaches.is_empty() {
            true => self.hypothesise(rounds + 1, "").await,
            false => Ok(self.approaches),
        }
    }

    async fn agree_on_plan(&mut self) -> Result<(), Halt> {
        for round in 1.. {
            self.plan = self.write_plan(round).await?;
            if !self.explore.config.plan_review {
                break;
            }
            let question = Question {
                kind: "plan",
                subject: &format!("{round}/{}", Hash::of(&self.plan)),
                text: &format!("Objective: {}\n\nPlan:\n{}", self.objective, self.plan),
                choices: &["approve", "revise TEXT"],
            };
            match self.cell.ask(&question) {
                Some(answer) if answer.decision == "revise" => {
                    self.feedback.push(answer.text.clone())
                }
                None if !self.cell.is_planning() => {
                    return Err(Halt::waiting("the exploration plan waits for review"));
                }
                _ => break,
            }
        }
        Ok(())
    }

    async fn write_plan(&self, round: u32) -> Result<String, Halt> {
        let stand_in = |_: &str, _: &[Message]| {
            let steps =
                "Open the documents that match the objective best, then name an approach for each.";
            Said::from(self.feedback.iter().map(String::as_str).chain([steps]).join("\n"))
        };
        let planner = &self.explore.planner;
        let step = Step { part: Some("plan".into()), round, ..planner.step.clone() };
        self.ask(Agent::new(&stand_in), step, self.prompt(planner, &[], "")?, prose).await
    }

    async fn route(&self, round: u32) -> Result<Route, Halt> {
        let stand_in = |_: &str, _: &[Message]| {
            let next = match (self.notes.is_empty(), self.approaches.is_empty()) {
                (true, _) => Next::Navigator,
                (false, true) => Next::Hypothesiser,
                (false, false) => Next::Done,
            };
            say(&Route { next, instruction: "Follow the plan.".to_owned() })
        };
        let agent = Agent { schema: Some(&self.explore.route), ..Agent::new(&stand_in) };
        let manager = &self.explore.manager;
        let step = Step { round, ..manager.step.clone() };
        self.ask(agent, step, self.prompt(manager, &[], "")?, replies::read).await
    }

    async fn navigate(&self, round: u32, instruction: &str) -> Result<String, Halt> {
        let kit = self.desk.kit(self.explore.config.context.has_tools(), false);
        let stand_in = |name: &str, messages: &[Message]| {
            let (mut errands, mut read) = (<[Vec<_>; 3]>::default(), Vec::new());
            for (stand_in, found) in self.stand_ins(name) {
                let paths = found.into_iter().filter_map(|(path, _)| path).collect_vec();
                let own = stand_in.errands(paths.iter().map(String::as_str));
                errands.iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
                read.extend(paths);
            }
            next_calls(&errands, kit.turns(), messages)
                .unwrap_or_else(|| format!("The best matches: {}", json!(read)).into())
        };
        let agent = Agent { tools: kit.offer(), ..Agent::new(&stand_in) };
        let navigator = &self.explore.navigator;
        let prompt = self.prompt(navigator, &self.briefings, instruction)?;
        self.ask(agent, Step { round, ..navigator.step.clone() }, prompt, prose).await
    }

    async fn hypothesise(&self, round: u32, instruction: &str) -> Result<Vec<Approach>, Halt> {
        let kit = self.desk.kit(false, true);
        let stand_in = |name: &str, messages: &[Message]| {
            let found = self.stand_ins(name).flat_map(|(_, found)| found).map(|(_, found)| found);
            let approaches = found.take(self.most()).collect_vec();
            let trial = |Hypothesis { bundle_id, codes, .. }: &Hypothesis| {
                (
                    QUICK_VALIDATE,
                    json!({"bundle_id": bundle_id, "codes": codes, "claimed_saving": 1}),
                )
            };
            next_calls(&[approaches.iter().map(trial).collect()], kit.turns(), messages)
                .unwrap_or_else(|| say(&Hypotheses { approaches }))
        };
        let agent = Agent { schema: Some(&self.explore.hypotheses), ..Agent::new(&stand_in) };
        let hypothesiser = &self.explore.hypothesiser;
        let prompt = self.prompt(hypothesiser, &[], instruction)?;
        let step = Step { round, ..hypothesiser.step.clone() };
        kit.ask(agent, step, prompt, |reply| self.routed(replies::read(reply)?)).await.answer
    }

    fn most(&self) -> usize {
        self.explore.config.max_approaches.get() as usize
    }

    /// The hypotheses as approaches, each with an id and a mounted bundle.
    fn routed(&self, Hypotheses { approaches }: Hypotheses) -> Result<Vec<Approach>, Vec<String>> {
        if !(1..=self.most()).contains(&approaches.len()) {
            return Err(vec![format!("give from 1 to {} approaches", self.most())]);
        }
        let route = |(number, hypothesis): (usize, Hypothesis)| {
            match self.explore.library.shelf(hypothesis.bundle_id.as_deref()) {
                Ok(_) if hypothesis.label.trim().is_empty() => Err("it has no `label`".to_owned()),
                Ok(shelf) => Ok(hypothesis.into_approach(format!("a{number}"), shelf.bundle.id())),
                Err(error) => Err(error),
            }
            .map_err(|error| format!("approach {number}: {error}"))
        };
        let (routed, errors): (_, Vec<_>) = (1..).zip(approaches).map(route).partition_result();
        if errors.is_empty() { Ok(routed) } else { Err(errors) }
    }

    /// The stand-in at each bundle, and what it finds there.
    fn stand_ins<'s>(
        &'s self,
        name: &'s str,
    ) -> impl Iterator<Item = (StandIn<'s>, Vec<(Option<String>, Hypothesis)>)> {
        let library = &self.explore.library;
        library.shelves.iter().zip(&self.briefings).map(move |(shelf, briefing)| {
            let stand_in = StandIn { name, library, shelf, briefing };
            let found =
                stand_in.hypotheses(&self.objective, (self.most() / self.briefings.len()).max(1));
            (stand_in, found)
        })
    }

    fn prompt(&self, part: &Part, shown: &[Briefing], instruction: &str) -> Result<Vec<Message>> {
        let Explore { library, config, bundles, .. } = self.explore;
        let notes = self.notes.join("\n\n");
        let subject = format!("{} {notes}", self.objective);
        let prices = library.shelves.iter().map(|shelf| {
            let prices = shelf.prices.shown(&[], &subject, config.cost_lines_shown);
            format!("Bundle `{}`. {prices}", shelf.bundle.id())
        });
        let approaches = self.approaches.iter().map(|approach| &approach.label).collect_vec();
        let variables = [
            ("objective", self.objective.as_str().into()),
            ("bundles", Variable::data(bundles.iter().map(Bundle::id).collect_vec())),
            ("dimension", Variable::data(library.dimension.in_words())),
            ("max_approaches", Variable::data(self.most())),
            ("plan", self.plan.as_str().into()),
            ("feedback", self.feedback.join("\n\n").as_str().into()),
            ("notes", notes.as_str().into()),
            ("approaches", json_line(&approaches)),
            ("instruction", Variable::data(instruction)),
            ("cost_lines", prices.collect::<String>().as_str().into()),
        ];
        part.prompt(self.cell, shown, &variables)
    }

    async fn ask<T>(
        &self,
        agent: Agent<'_>,
        step: Step,
        prompt: Vec<Message>,
        contract: impl FnMut(&Reply) -> Result<T, Vec<String>>,
    ) -> Result<T, Halt> {
        Agent { attempts: FORM_ATTEMPTS, ..agent }
            .ask(self.cell, step, prompt, contract)
            .await
            .answer
    }
}

fn prose(reply: &Reply) -> Result<String, Vec<String>> {
    Ok(without_thinking(&reply.said.text).to_owned())
}
