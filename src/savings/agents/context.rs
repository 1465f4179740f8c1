//! The operator `savings.context`: what the agents are shown of each bundle. Cuts are made and admitted here,
//! before any call.

use std::path::PathBuf;
use std::sync::OnceLock;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use itertools::Itertools;
use serde::Deserialize;

use super::dimension::Dimension;
use super::role::{CHECKER, PROPOSER};
use crate::documents::{Admitted, Bundle, Cut, Limits, Rest, Rule, Scope};
use crate::graph::{Cell, CellOperator, ITEM_ID, ITEMS, Node};
use crate::savings::{ApproachRow, MandateRow};
use crate::table::{Row, column, row, words};
use crate::tokens::count;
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
    pub fn block_name(self) -> &'static str {
        match self {
            Self::Whole => "bundle",
            Self::Navigate => "pointer",
            Self::Cut | Self::Seeded => "cut",
        }
    }
}

row! {
    /// What a prompt is given of a bundle.
    pub struct ContextRow {
        /// The bundle.
        bundle_id: String,
        /// The context mode.
        context: Mode,
        /// The text that the prompt starts with.
        text: String,
    }
}

row! {
    /// A concept that is put in the prompt.
    pub struct DeliveredRow {
        /// Its bundle.
        pub bundle_id: String,
        /// The concept; null where the whole bundle is.
        pub concept_id: Option<String>,
    }
}

row! {
    /// The declaration of a cut.
    struct CutRow {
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    context: Mode,
    /// The input that may name payloads of `svep cut`.
    input: String,
    cut_budget: Option<Tokens>,
    cut_floor: Option<f64>,
    #[serde(default)]
    dimension: Dimension,
}

struct Show {
    mode: Mode,
    scope: Scope,
    /// Each with its text for the modes without a cut, which is built when a cell first needs it.
    bundles: Vec<(Bundle, OnceLock<RecordBatch>)>,
    /// For each mandate, the positions of its bundles, and their cuts.
    mandates: HashMap<ItemId, Vec<(usize, Option<Declared>)>>,
}

/// A cut that has passed the gate, as rows.
struct Declared {
    context: RecordBatch,
    delivered: Vec<DeliveredRow>,
    cut: CutRow,
}

/// Reads the setup tables on the ports `approaches`, `mounts` and `documents`.
pub fn build(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let config: Config = node.config()?;
    let (bundles, approaches) = (Bundle::on_ports(node)?, node.setup("approaches")?);
    if bundles.is_empty() {
        return Err(Error::new("the agents need a bundle to read").hint("give --bundle DIR"));
    }
    let scope = Scope::new(&config.dimension.folders, &bundles)?;
    let cutter = Cutter::new(node, &config, &bundles, &scope)?;
    let owners = column::<ItemId>(&approaches, ITEM_ID)?;
    let approaches = owners.into_iter().zip(ApproachRow::from_batch(&approaches)?).into_group_map();

    let mut mandates = HashMap::default();
    for MandateRow { item_id, objective, .. } in MandateRow::from_batch(&node.setup(ITEMS)?)? {
        let approaches = approaches.get(&item_id).map_or(&[][..], Vec::as_slice);
        let mut shown = Vec::new();
        for (position, bundle) in bundles.iter().enumerate() {
            let routed = approaches.iter().filter(|a| a.bundle_id.as_deref() == Some(bundle.id()));
            let mut labels = routed.map(|approach| &*approach.label).peekable();
            if approaches.is_empty() || labels.peek().is_some() {
                let question = Cut::question(objective.as_deref(), labels);
                let cut = config.context.rest().map(|rest| cutter.declare(bundle, &question, rest));
                shown.push((position, cut.transpose()?));
            }
        }
        mandates.insert(item_id, shown);
    }
    let bundles = bundles.iter().map(|bundle| (bundle.clone(), OnceLock::new())).collect();
    let show = Show { mode: config.context, scope: scope.clone(), bundles, mandates };
    show.announce(node);
    Ok(Box::new(show))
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
        let (rules, bundle_id) = (cut.withheld_by_rule(), || cut.bundle_id.clone());
        let under = |rule| rules.get(&rule).copied().unwrap_or_default();
        let delivered = cut.delivered.iter().map(|excerpt| DeliveredRow {
            bundle_id: bundle_id(),
            concept_id: Some(excerpt.concept_id.clone()),
        });
        Self {
            cut: CutRow {
                bundle_id: bundle_id(),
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
            delivered: delivered.collect(),
            context: ContextRow::to_batch(&[ContextRow { bundle_id: bundle_id(), context, text }]),
        }
    }
}

impl Show {
    /// Has a model refused now if its window cannot hold what the debate starts with.
    fn announce(&self, node: &Node<'_>) {
        let declared = self.mandates.values().flatten().filter_map(|(_, cut)| cut.as_ref());
        let cuts = declared.map(|cut| ("the cut of", cut.cut.bundle_id.as_str(), cut.cut.tokens));
        let wholes = (self.bundles.iter().filter(|_| self.mode == Mode::Whole))
            .map(|(bundle, _)| ("the whole bundle", bundle.id(), bundle.whole_tokens(&self.scope)));
        for (what, id, tokens) in cuts.chain(wholes).sorted() {
            for role in [PROPOSER, CHECKER] {
                node.will_send(&role.step(), format!("{what} `{id}`"), tokens);
            }
        }
    }

    fn show_uncut(&self, cell: &Cell<'_>, position: usize) {
        let (bundle, context) = &self.bundles[position];
        let bundle_id = || bundle.id().to_owned();
        let context = context.get_or_init(|| {
            let text = match self.mode {
                Mode::Whole => bundle.whole(&self.scope),
                _ => bundle.pointer(&self.scope),
            };
            ContextRow::to_batch(&[ContextRow { bundle_id: bundle_id(), context: self.mode, text }])
        });
        cell.push_batch("contexts", context.clone());
        if self.mode == Mode::Whole {
            cell.push("delivered", [DeliveredRow { bundle_id: bundle_id(), concept_id: None }]);
        }
    }
}

impl CellOperator for Show {
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        vec![
            ("contexts", ContextRow::schema()),
            ("delivered", DeliveredRow::schema()),
            ("cuts", CutRow::schema()),
        ]
    }

    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
        for (position, declared) in &self.mandates[&cell.key().item_id] {
            match declared {
                Some(Declared { context, delivered, cut }) => {
                    cell.push_batch("contexts", context.clone());
                    cell.push("delivered", delivered.clone());
                    cell.push("cuts", [cut.clone()]);
                }
                None => self.show_uncut(cell, *position),
            }
        }
        std::future::ready(Ok(())).boxed()
    }
}
