//! The operator `savings.project`: all that a cell's agents start from.

use std::num::NonZeroU32;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;
use serde::Deserialize;

use super::carried::State;
use super::context::{Briefing, Contexts, CutRow, Mode};
use super::dimension::Dimension;
use super::explore::Search;
use super::library::Library;
use crate::graph::{Cell, CellOperator, ITEM_ID, ITEMS, Node, ROWS};
use crate::model::Step;
use crate::savings::{MandateRow, Rules, Settings, Validation};
use crate::table::{Row, column, row, with_columns};
use crate::{Error, Halt, ItemId, Result, Tokens};

/// How many approaches an exploration is reckoned to give, when `samples` is shared out.
const EXPLORED: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub context: Mode,
    /// The input that may name payloads of `svep cut`.
    pub input: String,
    pub cut_budget: Option<Tokens>,
    pub cut_floor: Option<f64>,
    search: bool,
    /// Unset, the mandates without approaches are explored.
    explore: Option<bool>,
    #[serde(default)]
    plan_review: bool,
    max_approaches: NonZeroU32,
    cost_lines_shown: usize,
    #[serde(default)]
    dimension: Dimension,
    rules: Rules,
    keep_draws: Option<usize>,
}

/// One mandate's objective, and the bundles that it is for.
pub struct Project {
    pub library: Arc<Library>,
    pub objective: String,
    pub mode: Mode,
    pub briefings: Vec<Briefing>,
    pub max_approaches: usize,
}

impl State for Project {
    const COLUMN: &'static str = "project";
}

row! {
    struct Start {
        /// Whether agents must find the approaches.
        explores: bool,
    }
}

/// Reads the setup table `approaches`, and what a validator needs.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    node.expect::<MandateRow>(ITEMS)?;
    let given: Vec<String> = column(&node.setup("approaches")?, "approach_id")?;
    let per_mandate = node.setup("mounts")?.num_rows() + EXPLORED;
    let candidates = given.len() + node.setup(ITEMS)?.num_rows() * per_mandate;
    let settings = Settings { rules: config.rules.clone(), keep_draws: config.keep_draws };
    let validation = Validation::build(node, settings, candidates)?;
    let library = Library::new(
        node,
        config.dimension.clone(),
        validation,
        config.cost_lines_shown,
        config.search,
    )?;
    node.embeds();
    if let Some(id) =
        library.bundles.iter().map(|it| library.own_id(it)).find(|id| given.contains(id))
    {
        let error = Error::new(format!("the id `{id}` is kept for the model's own proposal"));
        return Err(error.hint("give that approach another id"));
    }
    let explored = to_explore(node, &config)?;
    let (contexts, library) = (Contexts::new(node, &config, &library)?, Arc::new(library));
    if config.context == Mode::Whole && !explored.is_empty() {
        let sizes = library.bundles.iter().map(|it| it.documents.whole_tokens(&library.scope));
        let navigator = Step::new("explore", "navigator");
        node.will_send(&navigator, "all that the navigator is shown", sizes.sum());
    }

    Ok(Box::new(Starter { config, library, contexts, explored }))
}

struct Starter {
    config: Config,
    library: Arc<Library>,
    contexts: Contexts,
    /// The mandates that have no approaches yet.
    explored: Vec<ItemId>,
}

impl CellOperator for Starter {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        let columns = with_columns(&Project::columns_with::<Start>(), &Search::columns());
        vec![(ROWS, columns), ("cuts", CutRow::schema())]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        Box::pin(async move {
            let briefings = self.contexts.brief(cell, &self.library).await?;
            let project = Project {
                objective: cell.rows::<MandateRow>(ITEMS)?.remove(0).objective.unwrap_or_default(),
                mode: self.config.context,
                briefings,
                max_approaches: self.config.max_approaches.get() as usize,
                library: self.library.clone(),
            };
            let start = Start { explores: self.explored.contains(&cell.key().item_id) };
            cell.push_beside(ROWS, project.into_row_with(start).beside(Search::default().shown()));
            Ok(())
        })
    }
}

/// The mandates that agents must find approaches for.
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
