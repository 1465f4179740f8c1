//! What all of a run's agents work with: its settings, the bundles with their prices, and the validator.

use std::num::NonZeroUsize;

use serde::Deserialize;

use super::context::Mode;
use super::dimension::Dimension;
use super::prices::PriceList;
use crate::documents::{Bundle, Scope};
use crate::graph::{ITEMS, Node};
use crate::savings::verdicts::Standing;
use crate::savings::{Ground, Rules, Site, Validation};
use crate::table::column;
use crate::{Error, Result, Tokens};

/// How many approaches an exploration is reckoned to give, when `samples` is shared out.
const EXPLORED: usize = 10;

/// The keys of `savings.project`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub context: Mode,
    /// The input that may name payloads of `svep cut`.
    pub input: String,
    pub cut_budget: Option<Tokens>,
    pub cut_floor: Option<f64>,
    search: bool,
    /// Whether agents must quote what binds a measure, and give its figures.
    pub evidence: bool,
    /// Whether a debate goes on only about what is in dispute, and carries what has been read.
    pub short_debate: bool,
    pub rejections_shown: usize,
    /// Unset, the mandates without approaches are explored.
    pub explore: Option<bool>,
    #[serde(default)]
    pub plan_review: bool,
    pub max_approaches: NonZeroUsize,
    pub cost_lines_shown: usize,
    #[serde(default)]
    pub dimension: Dimension,
    rules: Rules,
    keep_draws: Option<usize>,
}

/// All the bundles of a run, within its dimension.
pub struct Library {
    pub config: Config,
    /// In the order in which they were given.
    pub bundles: Vec<PricedBundle>,
    pub scope: Scope,
    pub validation: Validation,
    /// The verdicts that the run began with.
    pub taught: Standing,
}

pub struct PricedBundle {
    pub documents: Bundle,
    pub ground: Ground,
    pub prices: PriceList,
}

impl PricedBundle {
    pub fn id(&self) -> &str {
        self.documents.id()
    }
}

impl Library {
    /// Reads the setup tables `approaches` and `verdicts`, and what a validator needs.
    pub fn new(node: &Node<'_>, mut config: Config) -> Result<Self> {
        let given: Vec<String> = column(&node.setup("approaches")?, "approach_id")?;
        let per_mandate = node.setup("mounts")?.num_rows() + EXPLORED;
        let candidates = given.len() + node.setup(ITEMS)?.num_rows() * per_mandate;
        config.rules.require_arithmetic |= config.evidence;
        let validation =
            Validation::build(node, config.rules.clone(), config.keep_draws, candidates)?;
        let all: Vec<_> = validation.sites.iter().flat_map(|it| it.documents.clone()).collect();
        if all.is_empty() {
            return Err(Error::new("the agents need a bundle to read").hint("give --bundle DIR"));
        }
        let scope = Scope::new(&config.dimension.folders, &all)?;
        let priced = |(documents, Site { ground, .. }): (Bundle, &Site)| {
            let prices = ground.baseline().map(|lines| PriceList::new(lines, &config.dimension));
            let documents = if config.search { documents } else { documents.without_search() };
            PricedBundle { documents, ground: ground.clone(), prices: prices.unwrap_or_default() }
        };
        let bundles = all.into_iter().zip(&validation.sites).map(priced).collect();
        let taught = Standing::on(node, "verdicts")?;
        let library = Self { config, bundles, scope, validation, taught };
        let taken =
            library.bundles.iter().map(|it| library.own_id(it)).find(|id| given.contains(id));
        let Some(id) = taken else { return Ok(library) };
        let error = Error::new(format!("the id `{id}` is kept for the model's own proposal"));
        Err(error.hint("give that approach another id"))
    }

    pub fn ids(&self) -> Vec<&str> {
        self.bundles.iter().map(PricedBundle::id).collect()
    }

    /// The bundle that a model means. It need not name the only one.
    pub fn bundle(&self, id: Option<&str>) -> Result<&PricedBundle, String> {
        let is_meant = |it: &&PricedBundle| id.map_or(self.bundles.len() == 1, |id| id == it.id());
        let unknown = || format!("`bundle_id` must be one of: {}", self.ids().join(", "));
        self.bundles.iter().find(is_meant).ok_or_else(unknown)
    }

    /// The id of the model's own proposal for a bundle.
    pub fn own_id(&self, bundle: &PricedBundle) -> String {
        if self.bundles.len() == 1 { "own".to_owned() } else { format!("own-{}", bundle.id()) }
    }
}
