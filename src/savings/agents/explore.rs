//! From a bare objective to approaches: the rules for the manager, the navigator and the hypothesiser.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use itertools::Itertools;

use super::library::Library;
use super::project::Project;
use super::replies::{self, Hypotheses, Hypothesis, Next, Route, json_line};
use crate::graph::{
    Brief, Cell, CellOperator, Checked, Decided, Node, Plugin, ROWS, Rule, State, Variable,
    computed, without_thinking,
};
use crate::savings::Approach;
use crate::table::{Rows, array, row, text_at};
use crate::{Halt, Hash, Result};

pub const RULES: &[Plugin<dyn Rule>] = &[
    Plugin::new("savings.plan", |node| Contract::build(node, Task::Plan)),
    Plugin::new("savings.route", |node| Contract::build(node, Task::Route)),
    Plugin::new("savings.notes", |node| Contract::build(node, Task::Read)),
    Plugin::new("savings.hypotheses", |node| Contract::build(node, Task::Hypothesise)),
];

/// An exploration, so far.
#[derive(Clone, Default)]
pub struct Search {
    plan: String,
    /// What the reviewer has asked of the plan.
    pub feedback: Vec<String>,
    route: Option<Route>,
    /// The navigator's reports.
    pub notes: Vec<String>,
    /// The hypothesiser's latest list.
    pub approaches: Vec<Approach>,
}
impl State for Search {
    const COLUMN: &'static str = "search";
}

row! {
    struct Shown {
        /// The manager's plan.
        plan: String,
        /// Its hash.
        plan_hash: Hash,
        /// Who the manager wants next: `navigator`, `hypothesiser` or `done`.
        next: Option<Next>,
        /// How many approaches there are.
        found: usize,
    }
}

impl Search {
    pub fn columns() -> SchemaRef {
        Self::columns_with::<Shown>()
    }

    pub fn shown(self) -> Rows {
        let shown = Shown {
            plan: self.plan.clone(),
            plan_hash: Hash::of(&self.plan),
            next: self.route.as_ref().map(|route| route.next),
            found: self.approaches.len(),
        };
        self.into_row_with(shown)
    }

    /// Takes in a reply, or says what the model must mend.
    fn hear(&mut self, task: &Task, reply: &str, library: &Library) -> Result<(), Vec<String>> {
        match task {
            Task::Plan => self.plan = without_thinking(reply).to_owned(),
            Task::Route => self.route = Some(replies::read(reply)?),
            Task::Read => self.notes.push(without_thinking(reply).to_owned()),
            Task::Hypothesise => self.approaches = routed(library, replies::read(reply)?)?,
        }
        Ok(())
    }
}

/// Gives a plan that was sent back its next round, with the reviewer's text. Any other is `agreed`.
pub fn revise_plan(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    Search::expect(node).and(node.expect::<Decided>(ROWS))?;
    let columns = node.beside(&Search::columns())?;
    computed([(ROWS, columns.clone()), ("agreed", columns)], |cell| {
        let (row, mut search) = (cell.batch(ROWS), Search::copy(cell)?);
        let text = |column| array(row, column).map(|texts| text_at(texts, 0));
        if text("decision")? == Some("revise") {
            search.feedback.extend(text("decision_text")?.map(String::from));
            cell.push_beside(ROWS, search.shown());
        } else {
            cell.pass_on("agreed");
        }
        Ok(())
    })
}

enum Task {
    Plan,
    Route,
    Read,
    Hypothesise,
}

struct Contract {
    task: Task,
    /// For an agent that speaks when the manager's rounds are over, how many those could be.
    after_rounds: Option<u32>,
}

impl Contract {
    fn build(node: &Node<'_>, task: Task) -> Result<Box<dyn Rule>> {
        Search::expect(node)?;
        Ok(Box::new(Self { task, after_rounds: node.key("after_rounds")? }))
    }
}

impl Rule for Contract {
    fn variables(&self) -> &[&'static str] {
        &[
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
        ]
    }

    fn columns(&self) -> Option<SchemaRef> {
        Some(Search::columns())
    }

    fn brief<'a>(&'a self, cell: &Cell<'_>, brief: &mut Brief<'a>) -> Result<(), Halt> {
        let (project, search) = (Project::of(cell)?, Search::of(cell)?);
        let Project { library, objective, briefings } = &*project;
        let max_approaches = library.config.max_approaches.get();
        match self.task {
            Task::Plan => brief.step.part = Some("plan".into()),
            Task::Route => brief.schema = Some(Cow::Owned(replies::schema::<Route>())),
            Task::Read => brief.opening.extend(briefings.iter().map(|it| it.block.clone())),
            Task::Hypothesise => {
                let schema = replies::hypotheses_schema(&library.ids(), max_approaches);
                brief.schema = Some(Cow::Owned(schema));
            }
        }
        project.tell(cell, brief, briefings, &[]);
        let mut instruction = search.route.as_ref().map_or("", |route| &route.instruction);
        if let Some(rounds) = self.after_rounds {
            (brief.step.round, instruction) = (rounds + 1, "");
        }

        let notes = search.notes.join("\n\n");
        let subject = format!("{objective} {notes}");
        let prices = library.bundles.iter().map(|bundle| {
            let prices = bundle.prices.shown(&[], &subject, library.config.cost_lines_shown);
            format!("Bundle `{}`. {prices}", bundle.id())
        });
        let labels = search.approaches.iter().map(|approach| &approach.label).collect_vec();
        brief.variables.extend([
            ("bundles", Variable::data(library.ids())),
            ("max_approaches", Variable::data(max_approaches)),
            ("plan", search.plan.as_str().into()),
            ("feedback", search.feedback.join("\n\n").as_str().into()),
            ("notes", notes.as_str().into()),
            ("approaches", json_line(&labels)),
            ("instruction", Variable::data(instruction)),
            ("cost_lines", prices.collect::<String>().as_str().into()),
        ]);
        Ok(())
    }

    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked> {
        let (project, mut search) = (Project::of(cell)?, Search::copy(cell)?);
        Ok(match search.hear(&self.task, reply, &project.library) {
            Ok(()) => Checked { row: Some(search.shown()), errors: Vec::new() },
            Err(errors) => Checked::reject(errors),
        })
    }
}

/// The hypotheses as approaches, each with an id and a mounted bundle.
fn routed(library: &Library, found: Hypotheses) -> Result<Vec<Approach>, Vec<String>> {
    let most = library.config.max_approaches.get();
    if !(1..=most).contains(&found.approaches.len()) {
        return Err(vec![format!("give from 1 to {most} approaches")]);
    }
    let route = |(number, it): (usize, Hypothesis)| match library.bundle(it.bundle_id.as_deref()) {
        Ok(_) if it.label.trim().is_empty() => Err(format!("approach {number}: it has no `label`")),
        Ok(bundle) => Ok(it.into_approach(format!("a{number}"), bundle.id())),
        Err(error) => Err(format!("approach {number}: {error}")),
    };
    let (routed, errors): (_, Vec<_>) = (1..).zip(found.approaches).map(route).partition_result();
    if errors.is_empty() { Ok(routed) } else { Err(errors) }
}
