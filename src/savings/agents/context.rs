//! What the agents are shown of each bundle. Cuts are made and admitted here, before any agent speaks.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use itertools::Itertools;
use serde::Deserialize;

use super::library::Library;
use super::project::Config;
use crate::documents::{Admitted, Bundle, Cut, Limits, Rest, Rule, Scope};
use crate::graph::{Cell, ITEM_ID, ITEMS, Node};
use crate::model::{EMBEDDER, Step};
use crate::savings::{ApproachRow, MandateRow};
use crate::table::{Row, column, row, words};
use crate::tokens::{Block, count};
use crate::{Error, Halt, Hash, ItemId, Result, Tokens};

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
    mandates: HashMap<ItemId, Vec<(usize, Option<Planned>)>>,
    limits: Limits,
}

enum Planned {
    Made(Box<Declared>),
    /// A cut by meaning takes calls, so its cell makes it, for this question.
    Asked(String, Rest),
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
        let contexts = Self { mode: config.context, uncut, mandates, limits: cutter.limits };
        contexts.announce(node, &bundles, &library.scope);
        Ok(contexts)
    }

    /// Has a model refused now if its window cannot hold what the debate starts with.
    fn announce(&self, node: &Node<'_>, bundles: &[Bundle], scope: &Scope) {
        let declared = self.mandates.values().flatten().filter_map(|(_, cut)| match cut {
            Some(Planned::Made(declared)) => Some(declared),
            _ => None,
        });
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
    pub async fn brief(
        &self,
        cell: &Cell<'_>,
        Library { bundles, scope, .. }: &Library,
    ) -> Result<Vec<Briefing>, Halt> {
        let mut briefings = Vec::new();
        for (bundle, planned) in &self.mandates[&cell.key().item_id] {
            let (documents, uncut) = (&bundles[*bundle].documents, &self.uncut[*bundle]);
            let show = |Declared { text, delivered, cut }: &Declared| {
                cell.push("cuts", [cut.clone()]);
                (text.clone(), delivered.clone())
            };
            let (text, delivered) = match (planned, self.mode) {
                (Some(Planned::Made(declared)), _) => show(declared),
                (Some(Planned::Asked(question, rest)), _) => {
                    let step = Step { run: *bundle as u32 + 1, ..Step::new("search", EMBEDDER) };
                    let query = documents.concepts().query_in(cell, &step, question).await?;
                    let cut = Cut::by(&query, documents, question, self.limits, scope)?;
                    show(&Declared::new(&cut.admit(documents, scope)?, self.mode, *rest, None))
                }
                (None, Mode::Whole) => {
                    (uncut.get_or_init(|| documents.whole(scope).into()).clone(), vec![None])
                }
                _ => (uncut.get_or_init(|| documents.pointer(scope).into()).clone(), Vec::new()),
            };
            let block = cell.block(self.mode.block_name(), text).shared();
            briefings.push(Briefing { bundle: *bundle, block, delivered });
        }
        Ok(briefings)
    }
}

/// Finds or makes each cut, and puts it through the gate.
struct Cutter<'a> {
    mode: Mode,
    limits: Limits,
    scope: &'a Scope,
    is_hybrid: bool,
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
        let (mode, is_hybrid) = (config.context, node.run.has_embedder);
        let mut cutter = Self { mode, limits, scope, is_hybrid, given: HashMap::default() };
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

    fn declare(&self, bundle: &Bundle, question: &str, rest: Rest) -> Result<Planned> {
        let made = |admitted: &Admitted, payload| {
            Ok(Planned::Made(Declared::new(admitted, self.mode, rest, payload).into()))
        };
        if let Some((path, admitted)) = self.given.get(bundle.id()) {
            return made(admitted, Some(*path));
        }
        let cut = Cut::make(bundle, question, self.limits, self.scope)?;
        match self.is_hybrid {
            true => Ok(Planned::Asked(question.to_owned(), rest)),
            false => made(&cut.admit(bundle, self.scope)?, None),
        }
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
