//! What the agents are shown of each bundle. Cuts are made and admitted here, before any agent speaks.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use itertools::{Itertools, iproduct};
use serde::Deserialize;

use super::library::{Config, Library, PricedBundle};
use crate::documents::{Admitted, Bundle, Cut, Limits, Rest, Rule, Scope};
use crate::graph::{Cell, ITEMS, Node};
use crate::model::{EMBEDDER, Step};
use crate::savings::operators::{MandateRow, MandatedRow, Site};
use crate::table::{Row, row, words};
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

    fn has_cut(self) -> bool {
        matches!(self, Self::Cut | Self::Seeded)
    }
}

/// What a cell's agents are shown of one bundle.
#[derive(Clone)]
pub struct Briefing {
    /// The bundle's position in the library.
    pub bundle: usize,
    pub site: Arc<Site>,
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
    /// Each bundle's text for the modes without a cut, which is built when a cell first needs it.
    uncut: Vec<OnceLock<Arc<str>>>,
    /// For each mandate, the positions of its bundles, and what is shown of them.
    mandates: HashMap<ItemId, Vec<(usize, Planned)>>,
}

enum Planned {
    Uncut,
    Made(Box<Declared>),
    /// A cut by meaning takes calls, so its cell makes it, for this question.
    Asked(String),
}

/// A cut that has passed the gate.
struct Declared {
    text: Arc<str>,
    delivered: Vec<Option<String>>,
    cut: CutRow,
}

impl Contexts {
    /// Reads the setup table on the port `approaches`.
    pub fn new(node: &Node<'_>, library: &Library) -> Result<Self> {
        let Library { config, bundles, scope, .. } = library;
        let (mode, given) = (config.context, given_cuts(node, library)?);
        // A model is refused now if its window cannot hold what the debate starts with.
        let mut openings = BTreeSet::new();
        let mut plan = |bundle: &Bundle, question: String| -> Result<_> {
            let id = bundle.id().to_owned();
            if !mode.has_cut() {
                return Ok(Planned::Uncut);
            }
            let declared = match given.get(&id) {
                Some((path, admitted)) => Declared::new(admitted, mode, Some(path)),
                None => match Cut::make(bundle, &question, limits(config), scope)? {
                    _ if node.run.has_embedder => return Ok(Planned::Asked(question)),
                    cut => Declared::new(&cut.admit(bundle, scope)?, mode, None),
                },
            };
            openings.insert(("the cut of", id, declared.cut.tokens));
            Ok(Planned::Made(declared.into()))
        };

        let approaches = MandatedRow::from_batch(&node.setup("approaches")?)?;
        let approaches =
            approaches.into_iter().map(|it| (it.item_id, it.approach)).into_group_map();
        let mut mandates = HashMap::<_, Vec<_>>::default();
        for MandateRow { item_id, objective, .. } in MandateRow::from_batch(&node.setup(ITEMS)?)? {
            let approaches = approaches.get(&item_id).map_or(&[][..], Vec::as_slice);
            let shown = mandates.entry(item_id).or_default();
            for (position, bundle) in bundles.iter().enumerate() {
                let routed =
                    approaches.iter().filter(|a| a.bundle_id.as_deref() == Some(bundle.id()));
                let mut labels = routed.map(|approach| &*approach.label).peekable();
                if approaches.is_empty() || labels.peek().is_some() {
                    let question = Cut::question(objective.as_deref(), labels);
                    shown.push((position, plan(&bundle.documents, question)?));
                }
            }
        }
        for PricedBundle { documents: it, .. } in bundles.iter().filter(|_| mode == Mode::Whole) {
            openings.insert(("the whole bundle", it.id().to_owned(), it.whole_tokens(scope)));
        }
        for ((what, id, tokens), role) in iproduct!(&openings, ["proposer", "checker"]) {
            node.will_send(&Step::new("debate", role), format!("{what} `{id}`"), *tokens);
        }
        Ok(Self { uncut: vec![OnceLock::new(); bundles.len()], mandates })
    }

    /// One for each bundle that the cell's mandate is for. Any cuts are declared in the output `cuts`.
    pub async fn brief(&self, cell: &Cell<'_>, library: &Library) -> Result<Vec<Briefing>, Halt> {
        let Library { config, bundles, scope, validation, .. } = library;
        let (mode, sites, mut briefings) = (config.context, validation.sites_in(cell), Vec::new());
        for &(bundle, ref planned) in &self.mandates[&cell.key().item_id] {
            let documents = &bundles[bundle].documents;
            let uncut = |text: fn(&Bundle, &Scope) -> String| {
                self.uncut[bundle].get_or_init(|| text(documents, scope).into()).clone()
            };
            let show = |Declared { text, delivered, cut }: &Declared| {
                cell.push("cuts", [cut.clone()]);
                ("cut", text.clone(), delivered.clone())
            };
            let (name, text, delivered) = match planned {
                Planned::Uncut if mode == Mode::Whole => {
                    ("bundle", uncut(Bundle::whole), vec![None])
                }
                Planned::Uncut => ("pointer", uncut(Bundle::pointer), Vec::new()),
                Planned::Made(declared) => show(declared),
                Planned::Asked(question) => {
                    let step = Step { run: bundle as u32 + 1, ..Step::new("search", EMBEDDER) };
                    let query = documents.concepts().query_in(cell, &step, question).await?;
                    let cut = Cut::by(&query, documents, question, limits(config), scope)?;
                    show(&Declared::new(&cut.admit(documents, scope)?, mode, None))
                }
            };
            let (site, block) = (sites[bundle].clone(), cell.block(name, text).shared());
            briefings.push(Briefing { bundle, site, block, delivered });
        }
        Ok(briefings)
    }
}

fn limits(config: &Config) -> Limits {
    let Limits { budget, floor } = Limits::default();
    Limits { budget: config.cut_budget.unwrap_or(budget), floor: config.cut_floor.unwrap_or(floor) }
}

/// The payloads that the user gave, by their bundles, once they have passed the gate.
fn given_cuts<'a>(
    node: &Node<'a>,
    library: &Library,
) -> Result<HashMap<String, (&'a Path, Admitted)>> {
    let Library { config, bundles, scope, .. } = library;
    let modes = node.run.variants.iter().filter_map(|variant| variant.params.get("context"));
    let is_used = modes.filter_map(|mode| Mode::deserialize(&mode.value).ok()).any(Mode::has_cut);
    let (has_cut, mut given) = (config.context.has_cut(), HashMap::default());
    let mut take = |path: &'a Path| {
        let cut = Cut::read(path)?;
        let bundle = &library.bundle(Some(&cut.bundle_id)).unwrap_or(&bundles[0]).documents;
        let other = given.insert(bundle.id().to_owned(), (path, cut.admit(bundle, scope)?));
        let Some((other, _)) = other else { return Ok(()) };
        let message = format!("{} is a cut of `{}` too", other.display(), bundle.id());
        Err(Error::new(message).hint("give one cut per bundle"))
    };
    for path in node.input(&config.input)? {
        if has_cut {
            take(path).map_err(|error| error.at(path.display()))?;
        } else if !is_used {
            let error = Error::new("no variant would be shown this cut").at(path.display());
            return Err(error.hint("add --set context=cut, or --set context=seeded"));
        }
    }
    let makes_none = if has_cut { given.len() == bundles.len() } else { !is_used };
    if makes_none && (config.cut_budget.is_some() || config.cut_floor.is_some()) {
        node.run.notice("`cut_budget` and `cut_floor` have no effect, as the run makes no cut");
    }
    Ok(given)
}

impl Declared {
    fn new(admitted: &Admitted, context: Mode, payload: Option<&Path>) -> Self {
        let rest = if context.has_tools() { Rest::Reachable } else { Rest::Unreachable };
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
                rest_reachable: context.has_tools(),
            },
            delivered: cut.delivered.iter().map(|it| Some(it.concept_id.clone())).collect(),
            text: text.into(),
        }
    }
}
