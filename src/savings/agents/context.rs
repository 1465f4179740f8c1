//! What the agents are shown of each bundle. Cuts are made and admitted here, before any call.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;

use super::library::Library;
use super::project::Config;
use crate::documents::{Admitted, Bundle, Cut, Limits, Rest, Rule, Scope};
use crate::graph::{Cell, ITEM_ID, ITEMS, Node};
use crate::model::Step;
use crate::savings::{ApproachRow, MandateRow};
use crate::table::{Row, column, row, words};
use crate::tokens::{Block, count};
use crate::{Error, Hash, ItemId, Result, Tokens};

words! {
    /// How agents are shown a bundle.
    pub enum Mode {
        /// All of it is in the prompt.
        Whole,
        /// The prompt points to it, and tools open it.
        Navigate,
        /// The prompt has a cut, and the rest is out of reach.
        Cut,
        /// The prompt has a cut, and tools open the rest.
        Seeded,
    }
}

impl Mode {
    pub fn has_tools(self) -> bool {
        matches!(self, Self::Navigate | Self::Seeded)
    }

    /// For the modes that have a cut, whether the rest can be read.
    fn rest(self) -> Option<Rest> {
        match self {
            Self::Cut => Some(Rest::Unreachable),
            Self::Seeded => Some(Rest::Reachable),
            Self::Whole | Self::Navigate => None,
        }
    }

    /// What a prompt's block of this kind is called in the tables.
    fn block_name(self) -> &'static str {
        match self {
            Self::Whole => "bundle",
            Self::Navigate => "pointer",
            Self::Cut | Self::Seeded => "cut",
        }
    }
}

/// What a cell's agents are shown of one bundle.
#[derive(Clone)]
pub struct Briefing {
    /// The bundle's position in the library.
    pub bundle: usize,
    /// Every agent's prompt starts with it, so that a provider's cache serves them all.
    pub block: Block,
    /// The concepts that are in it. `None` stands for them all.
    pub delivered: Vec<Option<String>>,
}

impl Briefing {
    /// Whether the concept is in the prompt.
    pub fn holds(&self, concept_id: &str) -> bool {
        self.delivered.iter().any(|id| id.as_ref().is_none_or(|id| id == concept_id))
    }
}

row! {
    /// The declaration of a cut.
    pub struct CutRow {
        /// The bundle that it was cut from.
        bundle_id: String,
        /// `cut` or `seeded`.
        context: Mode,
        /// What the concepts were picked for.
        question: String,
        /// The hash of the bundle's content.
        r#ref: Hash,
        /// The file that it was read from; null if it was made in the run.
        payload: Option<String>,
        /// How many concepts it delivers.
        delivered: usize,
        /// How many it withholds, under the rules in the next five columns.
        withheld: usize,
        /// Withheld for sharing no term with the question.
        no_match: usize,
        /// Withheld for scoring below the relevance floor.
        below_floor: usize,
        /// Withheld for not fitting in the token budget.
        over_budget: usize,
        /// Withheld for lying outside the dimension's folders.
        out_of_scope: usize,
        /// Withheld for being an expert's verdict.
        verdict: usize,
        /// Its size in a prompt.
        tokens: Tokens,
        /// Whether the agents had tools to read what was withheld.
        rest_reachable: bool,
    }
}

/// The context of each mandate's cells.
pub struct Contexts {
    mode: Mode,
    /// Each bundle's text for the modes without a cut, which is built when a cell first needs it.
    uncut: Vec<OnceLock<Arc<str>>>,
    /// For each mandate, the positions of its bundles, and their cuts.
    mandates: HashMap<ItemId, Vec<(usize, Option<Declared>)>>,
}

/// A cut that has passed the gate.
struct Declared {
    text: Arc<str>,
    delivered: Vec<Option<String>>,
    cut: CutRow,
}

impl Contexts {
    /// Reads the setup table on the port `approaches`.
    pub fn new(node: &Node<'_>, config: &Config, library: &Library) -> Result<Self> {
        let bundles = library.bundles.iter().map(|bundle| bundle.documents.clone()).collect_vec();
        let cutter = Cutter::new(node, config, &bundles, &library.scope)?;
        let approaches = node.setup("approaches")?;
        let owners = column::<ItemId>(&approaches, ITEM_ID)?;
        let approaches =
            owners.into_iter().zip(ApproachRow::from_batch(&approaches)?).into_group_map();

        let mut mandates = HashMap::default();
        for MandateRow { item_id, objective, .. } in MandateRow::from_batch(&node.setup(ITEMS)?)? {
            let approaches = approaches.get(&item_id).map_or(&[][..], Vec::as_slice);
            let mut shown = Vec::new();
            for (position, bundle) in bundles.iter().enumerate() {
                let routed =
                    approaches.iter().filter(|a| a.bundle_id.as_deref() == Some(bundle.id()));
                let mut labels = routed.map(|approach| &*approach.label).peekable();
                if approaches.is_empty() || labels.peek().is_some() {
                    let question = Cut::question(objective.as_deref(), labels);
                    let cut =
                        config.context.rest().map(|rest| cutter.declare(bundle, &question, rest));
                    shown.push((position, cut.transpose()?));
                }
            }
            mandates.insert(item_id, shown);
        }
        let uncut = vec![OnceLock::new(); bundles.len()];
        let contexts = Self { mode: config.context, uncut, mandates };
        contexts.announce(node, &bundles, &library.scope);
        Ok(contexts)
    }

    /// Has a model refused now if its window cannot hold what the debate starts with.
    fn announce(&self, node: &Node<'_>, bundles: &[Bundle], scope: &Scope) {
        let declared = self.mandates.values().flatten().filter_map(|(_, cut)| cut.as_ref());
        let cuts = declared.map(|cut| ("the cut of", cut.cut.bundle_id.as_str(), cut.cut.tokens));
        let wholes = (bundles.iter().filter(|_| self.mode == Mode::Whole))
            .map(|bundle| ("the whole bundle", bundle.id(), bundle.whole_tokens(scope)));
        for (what, id, tokens) in cuts.chain(wholes).sorted() {
            for role in ["proposer", "checker"] {
                node.will_send(&Step::new("debate", role), format!("{what} `{id}`"), tokens);
            }
        }
    }

    /// One for each bundle that the cell's mandate is for. Any cuts are declared in the output `cuts`.
    pub fn brief(
        &self,
        cell: &Cell<'_>,
        Library { bundles, scope, .. }: &Library,
    ) -> Vec<Briefing> {
        let briefing = |(bundle, declared): &(usize, Option<Declared>)| {
            let (documents, uncut) = (&bundles[*bundle].documents, &self.uncut[*bundle]);
            let (text, delivered) = match (declared, self.mode) {
                (Some(Declared { text, delivered, cut }), _) => {
                    cell.push("cuts", [cut.clone()]);
                    (text, delivered.clone())
                }
                (_, Mode::Whole) => {
                    (uncut.get_or_init(|| documents.whole(scope).into()), vec![None])
                }
                _ => (uncut.get_or_init(|| documents.pointer(scope).into()), Vec::new()),
            };
            let block = cell.block(self.mode.block_name(), text.clone()).shared();
            Briefing { bundle: *bundle, block, delivered }
        };
        self.mandates[&cell.key().item_id].iter().map(briefing).collect()
    }
}

/// Finds or makes each cut, and puts it through the gate.
struct Cutter<'a> {
    mode: Mode,
    limits: Limits,
    scope: &'a Scope,
    given: HashMap<String, (&'a PathBuf, Admitted)>,
}

impl<'a> Cutter<'a> {
    fn new(
        node: &'a Node<'_>,
        config: &Config,
        bundles: &[Bundle],
        scope: &'a Scope,
    ) -> Result<Self> {
        let Limits { budget, floor } = Limits::default();
        let limits = Limits {
            budget: config.cut_budget.unwrap_or(budget),
            floor: config.cut_floor.unwrap_or(floor),
        };
        let mut cutter = Self { mode: config.context, limits, scope, given: HashMap::default() };
        for path in node.input(&config.input)? {
            let taken = match config.context.rest() {
                Some(_) => cutter.take(path, bundles),
                None if some_variant_cuts(node) => Ok(()),
                None => Err(Error::new("no variant would be shown this cut")
                    .hint("add --set context=cut, or --set context=seeded")),
            };
            taken.map_err(|error| error.at(path.display()))?;
        }
        let makes_none = match config.context.rest() {
            Some(_) => cutter.given.len() == bundles.len(),
            None => !some_variant_cuts(node),
        };
        if makes_none && (config.cut_budget.is_some() || config.cut_floor.is_some()) {
            node.run.notice("`cut_budget` and `cut_floor` have no effect, as the run makes no cut");
        }
        Ok(cutter)
    }

    fn take(&mut self, path: &'a PathBuf, bundles: &[Bundle]) -> Result<()> {
        let cut = Cut::read(path)?;
        let bundle = bundles.iter().find(|b| b.id() == cut.bundle_id).unwrap_or(&bundles[0]);
        match self.given.insert(bundle.id().to_owned(), (path, cut.admit(bundle, self.scope)?)) {
            Some((other, _)) => {
                let message = format!("{} is a cut of `{}` too", other.display(), bundle.id());
                Err(Error::new(message).hint("give one cut per bundle"))
            }
            None => Ok(()),
        }
    }

    fn declare(&self, bundle: &Bundle, question: &str, rest: Rest) -> Result<Declared> {
        if let Some((path, admitted)) = self.given.get(bundle.id()) {
            return Ok(Declared::new(admitted, self.mode, rest, Some(path)));
        }
        let cut = Cut::make(bundle, question, self.limits, self.scope)?;
        Ok(Declared::new(&cut.admit(bundle, self.scope)?, self.mode, rest, None))
    }
}

fn some_variant_cuts(node: &Node<'_>) -> bool {
    let modes = node.run.variants.iter().filter_map(|variant| variant.params.get("context"));
    modes.filter_map(|mode| Mode::deserialize(&mode.value).ok()).any(|mode| mode.rest().is_some())
}

impl Declared {
    fn new(admitted: &Admitted, context: Mode, rest: Rest, payload: Option<&PathBuf>) -> Self {
        let (cut, text) = (admitted.cut(), admitted.text(rest));
        let rules = cut.withheld_by_rule();
        let under = |rule| rules.get(&rule).copied().unwrap_or_default();
        Self {
            cut: CutRow {
                bundle_id: cut.bundle_id.clone(),
                context,
                question: cut.question.clone(),
                r#ref: cut.r#ref,
                payload: payload.map(|path| path.display().to_string()),
                delivered: cut.delivered.len(),
                withheld: cut.withheld.len(),
                no_match: under(Rule::NoMatch),
                below_floor: under(Rule::BelowFloor),
                over_budget: under(Rule::OverBudget),
                out_of_scope: under(Rule::OutOfScope),
                verdict: under(Rule::Verdict),
                tokens: count(&text),
                rest_reachable: rest == Rest::Reachable,
            },
            delivered: cut.delivered.iter().map(|it| Some(it.concept_id.clone())).collect(),
            text: text.into(),
        }
    }
}
