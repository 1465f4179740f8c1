//! The operator `savings.propose`: each bundle in turn, from the debate to the expert's verdicts.
//!
//! It is one operator because it is a loop: the verdicts on one bundle's candidates go into the next
//! bundle's debate. A [`Sitting`] is one turn of that loop. It holds a `debate`, has each approach
//! worked out (`generate`, with a person's `review`), and is bounded by a `meter`.

mod debate;
mod generate;
mod meter;
mod review;
mod sitting;
mod tables;

use std::num::{NonZeroU32, NonZeroUsize};

use arrow::datatypes::SchemaRef;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use serde::Deserialize;

pub use tables::{Cause, CodeRow, Coverage, CoverageRow};

use self::sitting::{Minutes, Sitting};
use super::briefing::Briefing;
use super::dimension::Dimension;
use super::library::{Library, Shelf};
use super::replies::{self, Proposal};
use super::role::{CHECKER, GENERATOR, PROPOSER, Part, Role};
use super::verdicts::{Precedents, Verdict};
use crate::graph::{Cell, CellOperator, ITEMS, Node};
use crate::model::OutputSchema;
use crate::savings::{Approach, ApproachRow, MandateRow, Rules, Settings, Validation};
use crate::table::{Row, column};
use crate::{Error, Halt, Result, Tokens};

/// The id of the model's own proposal. With several bundles, `-` and the bundle's id follow.
const OWN: &str = "own";
/// How many approaches an exploration is reckoned to give, when `samples` is shared out.
const EXPLORED: usize = 10;
const APPROACH_PORTS: [&str; 2] = ["approaches", "explored"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// Without a proposer there is no debate, and without a checker no objection.
    proposer: Option<String>,
    checker: Option<String>,
    #[serde(rename = "generator")]
    _generator: String,
    debate_rounds: u32,
    debate_size: NonZeroUsize,
    max_turns: NonZeroU32,
    max_attempts: NonZeroU32,
    max_rounds: Option<u32>,
    bundle_token_limit: Option<Tokens>,
    #[serde(default)]
    proposal_review: bool,
    #[serde(default)]
    expert_verdict: bool,
    /// The input that may name a verdict store.
    store: Option<String>,
    similar_verdicts: usize,
    cost_lines_shown: usize,
    #[serde(default)]
    dimension: Dimension,
    rules: Rules,
    keep_draws: Option<usize>,
}

struct Propose {
    config: Config,
    library: Library,
    proposer: Option<Part>,
    checker: Option<Part>,
    generator: Part,
    proposal: OutputSchema,
    precedents: Precedents,
    /// Whether verdicts are kept, and so are worth asking for even if the run does not wait for them.
    has_store: bool,
    approach_ports: Vec<&'static str>,
}

/// Reads the setup tables on the ports `approaches`, `verdicts` and `unusable_verdicts`, what `context`
/// gives, and what a validator needs. The port `explored` is optional.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    let given: Vec<String> = column(&node.setup("approaches")?, "approach_id")?;
    let per_mandate = node.setup("mounts")?.num_rows() + EXPLORED;
    let candidates = given.len() + node.setup(ITEMS)?.num_rows() * per_mandate;
    let settings = Settings { rules: config.rules.clone(), keep_draws: config.keep_draws };
    let validation = Validation::build(node, settings, candidates)?;
    let library = Library::new(node, config.dimension.clone(), validation)?;
    Briefing::expect(node)?;
    let approach_ports = APPROACH_PORTS.into_iter().filter(|port| node.has(port)).collect_vec();
    node.expect::<MandateRow>(ITEMS)?;
    approach_ports.iter().try_for_each(|port| node.expect::<ApproachRow>(port))?;
    if let Some(id) =
        library.shelves.iter().map(|s| own_id(&library, s)).find(|id| given.contains(id))
    {
        let error = Error::new(format!("the id `{id}` is kept for the model's own proposal"));
        return Err(error.hint("give that approach another id"));
    }

    let has_store = match &config.store {
        Some(input) => !node.input(input)?.is_empty(),
        None => false,
    };
    if config.expert_verdict && !has_store {
        node.run.notice("without --verdicts FILE, no later run will see this run's verdicts");
    }
    let debater = |role: Role, key, prompt: &Option<String>| {
        prompt.as_ref().map(|_| role.cast(node, key, debate::VARIABLES)).transpose()
    };
    let propose = Propose {
        proposer: debater(PROPOSER, "proposer", &config.proposer)?,
        checker: debater(CHECKER, "checker", &config.checker)?,
        generator: GENERATOR.cast(node, "generator", generate::VARIABLES)?,
        proposal: replies::schema::<Proposal>(),
        precedents: Precedents::on_ports(node)?,
        has_store,
        approach_ports,
        library,
        config,
    };
    node.phase("validate");
    Ok(Box::new(propose))
}

fn own_id(library: &Library, shelf: &Shelf) -> String {
    match library.shelves.len() {
        1 => OWN.to_owned(),
        _ => format!("{OWN}-{}", shelf.bundle.id()),
    }
}

impl CellOperator for Propose {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        let mut outputs = tables::outputs();
        outputs.push(("verdicts", Verdict::schema()));
        outputs.extend(Validation::outputs());
        outputs
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        async move {
            let all = self.sit(cell).await?;
            tables::publish(cell, self, &all);
            Halt::gravest(all.into_iter().filter_map(|minutes| minutes.halt)).map_or(Ok(()), Err)
        }
        .boxed()
    }
}

impl Propose {
    /// Takes the bundles in order. Each gets its minutes, whatever happens to the others.
    async fn sit<'a>(&'a self, cell: &'a Cell<'a>) -> Result<Vec<Minutes<'a>>> {
        let objective = cell.rows::<MandateRow>(ITEMS)?.remove(0).objective.unwrap_or_default();
        let (approaches, briefings) = (self.approaches(cell)?, Briefing::all(cell)?);
        let (mut all, mut hold) = (Vec::<Minutes>::new(), cell.halted_upstream().cloned());
        for shelf in &self.library.shelves {
            let agenda = self.agenda(shelf, &approaches);
            let briefing = briefings.iter().find(|shown| shown.bundle_id == shelf.bundle.id());
            let minutes = match (briefing.filter(|_| !agenda.is_empty()), &hold) {
                (Some(briefing), None) => {
                    let sitting = Sitting::new(self, cell, shelf, briefing, &objective, &agenda);
                    sitting.run(&all).await
                }
                (Some(_), Some(hold)) => Minutes::unstarted(shelf, &agenda, Some(hold.clone())),
                (None, _) => Minutes::unstarted(shelf, &[], None),
            };
            // The next debate must see every verdict on this bundle, so it cannot start before the last.
            let is_open = |halt: &&Halt| self.config.expert_verdict && !halt.status().is_finished();
            hold = hold.or_else(|| minutes.halt.as_ref().filter(is_open).cloned());
            all.push(minutes);
        }
        Ok(all)
    }

    /// The cell's approaches, given or explored.
    fn approaches(&self, cell: &Cell<'_>) -> Result<Vec<Approach>> {
        let rows = self.approach_ports.iter().map(|port| cell.rows::<ApproachRow>(port));
        rows.flatten_ok().map(|row| row?.try_into()).collect()
    }

    /// The approaches for a bundle, and last the model's own. None if the mandate is for other bundles.
    fn agenda(&self, shelf: &Shelf, approaches: &[Approach]) -> Vec<Approach> {
        let bundle_id = Some(shelf.bundle.id().to_owned());
        let mut agenda =
            approaches.iter().filter(|a| a.bundle_id == bundle_id).cloned().collect_vec();
        if !agenda.is_empty() || approaches.is_empty() {
            let (id, label) = (own_id(&self.library, shelf), "Another saving".to_owned());
            let description =
                Some("A proposal of your own, unlike the other approaches.".to_owned());
            agenda.push(Approach { id, label, description, bundle_id, ..Approach::default() });
        }
        agenda
    }
}

/// A plan has no folder, and so no name.
fn run_name<'a>(cell: &'a Cell<'_>) -> &'a str {
    cell.run().name.get().map_or("plan", String::as_str)
}
