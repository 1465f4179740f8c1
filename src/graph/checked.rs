//! The checked graph: what compiling a pipeline gives, and the executor runs.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use indexmap::{IndexMap, IndexSet};

use super::Condition;
use super::engine_tables::keyed_schema;
use super::keyed_table::KeyedTable;
use super::list::ListColumn;
use super::node::Declarations;
use super::operator::{CellOperator, Grain};
use super::pipeline::Pipeline;
use super::scope::Scope;
use super::source::Place;
use super::standard_tables::EngineTable;
use crate::table::stack_all;
use crate::{Error, Result, VariantName};

/// A pipeline with its setup nodes run and its cell operators built.
pub struct Graph {
    /// What it was made from.
    pub pipeline: Pipeline,
    /// Every item, in the input's order; `None` for a pipeline that has none.
    pub items: Option<RecordBatch>,
    /// The phases, in the order of their nodes.
    pub phases: IndexSet<Arc<str>>,
    /// Each comes after the nodes that it reads.
    pub(super) cell_nodes: Vec<CellNode>,
    /// The order in which they run.
    pub(super) legs: Vec<Leg>,
    pub(super) setup_tables: Vec<KeyedTable>,
    pub(super) stage_tables: Vec<StageTable>,
    /// The cells' tables that are stacked over all cells.
    pub(super) gathered: Vec<Gathered>,
    /// Each comes after the nodes that it reads.
    pub(super) summary_nodes: Vec<SummaryNode>,
    pub(super) published: IndexMap<String, Whole>,
}

impl Graph {
    /// Whether it has nodes that run per cell.
    pub fn has_cells(&self) -> bool {
        !self.cell_nodes.is_empty()
    }

    /// Whether some node waits for all the items, or runs once for them all.
    pub fn joins_items(&self) -> bool {
        self.legs.iter().any(|leg| leg.stage > 0 || leg.scope == Scope::Run)
    }

    /// The nodes that run once for each row of a table which earlier stages have yet to fill.
    pub fn driven_by_stages(&self) -> impl Iterator<Item = &str> {
        let is_staged = |port: &Port| {
            let mut feeds = port.feeds.iter();
            feeds.any(|(feed, _)| matches!(feed, Feed::Stage(table) if self.stage_tables[*table].stage > 0))
        };
        let is_driven = move |node: &&CellNode| match &node.work {
            Work::Operator(Grain::Row | Grain::FanOut, instances) => {
                is_staged(&instances[0].ports[0])
            }
            Work::Loop(inner) => {
                let LoopInstance { rows, over, .. } = &inner.instances[0];
                is_staged(rows) || matches!(over, Some(Over::Table(port)) if is_staged(port))
            }
            _ => false,
        };
        self.cell_nodes.iter().filter(is_driven).map(|node| &*node.name)
    }

    /// What each node that uses a variant's models says of its calls, with the node's name.
    pub fn declarations(&self, variant: usize) -> impl Iterator<Item = (&str, &Declarations)> {
        let uses_it = move |node: &&CellNode| match &node.scope {
            Scope::Cell => true,
            scope => variant == 0 && scope.own_models().is_none(),
        };
        let nodes = self.cell_nodes.iter().filter(uses_it);
        nodes.filter_map(move |node| Some((&*node.name, node.declarations().nth(variant)?)))
    }

    /// The same for the nodes that have models of their own, with the name that those are under.
    pub fn own_declarations(&self) -> impl Iterator<Item = (&VariantName, &Declarations)> {
        let nodes = self.cell_nodes.iter();
        nodes.filter_map(|node| node.scope.own_models().zip(node.declarations().next()))
    }

    /// The columns that a published table will have.
    pub fn columns_of(&self, table: &str) -> Result<SchemaRef> {
        let unknown = || Error::unknown("table", table, self.published.keys());
        let whole = self.published.get(table).ok_or_else(unknown)?;
        Ok(whole.before_run(&self.gathered, &self.summary_nodes)?.schema())
    }

    /// A published table that a summary node gives, as it is before any cell has run.
    pub fn summary_before_run(&self, table: &str) -> Option<&RecordBatch> {
        match self.published.get(table)? {
            Whole::Summary { node, output } => Some(&self.summary_nodes[*node].before_run[*output]),
            _ => None,
        }
    }
}

/// Nodes of one scope that run together. All of an item's cells end a leg before any starts the next,
/// and all the items end a stage.
pub(super) struct Leg {
    pub stage: usize,
    pub scope: Scope,
    pub waves: Waves,
}

/// The nodes of one wave don't read each other, and run side by side.
pub(super) type Waves = Vec<Vec<usize>>;

pub(super) struct CellNode {
    pub name: Arc<str>,
    pub scope: Scope,
    /// The nodes whose halts hold its rows back. A loop stands here for the nodes inside it.
    pub parents: Vec<usize>,
    /// The stage tables that do so.
    pub stage_tables: Vec<usize>,
    /// The loop that it is directly in.
    pub in_loop: Option<usize>,
    /// The first stage in which it can run.
    pub stage: usize,
    pub outputs: Vec<NodeOutput>,
    pub work: Work,
}

impl CellNode {
    /// What its operator says of its calls, for each variant.
    pub fn declarations(&self) -> impl Iterator<Item = &Declarations> {
        self.instances().iter().map(|instance| &instance.built.declarations)
    }

    pub fn instances(&self) -> &[Instance] {
        match &self.work {
            Work::Operator(_, instances) => instances,
            _ => &[],
        }
    }
}

pub(super) struct NodeOutput {
    pub name: &'static str,
    pub columns: SchemaRef,
    /// Whether anything reads or publishes it.
    pub wanted: bool,
}

pub(super) enum Work {
    /// With an instance per variant.
    Operator(Grain, Vec<Instance>),
    /// Gives the row that a round of a loop starts from.
    RoundStart,
    Loop(Box<Loop>),
}

/// A cell node with one variant's parameters.
pub(super) struct Instance {
    pub built: Arc<Built>,
    /// The first is `rows`.
    pub ports: Vec<Port>,
    /// Whether it runs whatever has halted before it.
    pub always: bool,
    /// Whether its results [stand](super::keep).
    pub keeps: bool,
    /// With `otherwise = "pass"`, the node's `when`.
    pub bypass: Option<Bypass>,
}

/// Takes the rows that a node does not pick around it.
pub(super) struct Bypass {
    pub picks: Condition,
    /// The item's columns that the node replaces, and that such a row keeps.
    pub from_item: SchemaRef,
}

/// An operator, which the variants that give it the same parameters share.
pub(super) struct Built {
    pub operator: Box<dyn CellOperator>,
    pub declarations: Declarations,
    /// The parameters that it was built from.
    pub params: Vec<String>,
}

/// A part that each row goes through round after round.
pub(super) struct Loop {
    /// The nodes inside it. The first is its [`Work::RoundStart`].
    pub body: Range<usize>,
    pub waves: Waves,
    /// The item's columns that the rounds replace, and that the first one starts from.
    pub from_item: SchemaRef,
    /// The columns that come in as whole numbers, and that the rounds make fractions of.
    pub widened: SchemaRef,
    /// One per variant.
    pub instances: Vec<LoopInstance>,
}

pub(super) struct LoopInstance {
    pub rows: Port,
    /// With `otherwise = "pass"`, its `when`.
    pub picks: Option<Condition>,
    /// What a round gives.
    pub next: Port,
    pub until: Option<Condition>,
    /// Picks the rows whose rounds are only replayed.
    pub closed: Option<Condition>,
    pub max: Option<usize>,
    pub over: Option<Over>,
}

/// What a fold takes its members from.
pub(super) enum Over {
    List(Box<ListColumn>),
    Table(Port),
}

/// The tables that a cell stacks on one port.
pub(super) struct Port {
    pub name: String,
    pub feeds: Vec<(Feed, Vec<Condition>)>,
    /// The columns of all its feeds.
    pub columns: SchemaRef,
    /// Whether rows get the columns `variant` and `repeat`, since they come from several cells.
    pub names_cells: bool,
}

impl Port {
    /// Whether it is the item itself, whose columns are always at hand and so are not handed on.
    pub fn is_item(&self) -> bool {
        self.feeds.iter().all(|(feed, _)| *feed == Feed::Item)
    }
}

/// Where a cell finds a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Feed {
    /// Its own item.
    Item,
    /// An index into the setup tables.
    Setup(usize),
    /// An index into the stage tables.
    Stage(usize),
    Cell {
        node: usize,
        output: usize,
    },
}

/// A table that is made from all the cells of earlier stages, and read by a later one.
pub(super) struct StageTable {
    pub table: Whole,
    /// The cell nodes that it is made from.
    pub sources: Vec<usize>,
    /// The first stage that can read it.
    pub stage: usize,
}

/// Outputs of cell nodes, stacked over all cells under each cell's key.
pub(super) struct Gathered {
    /// The name that it is staged under: its published one, if it has one.
    pub name: String,
    /// Cell nodes and their outputs.
    pub outputs: Vec<(usize, usize)>,
    /// The outputs' own columns.
    pub columns: SchemaRef,
    /// Whether a cell that gave no rows gets one of nulls.
    pub every_cell: bool,
}

/// A whole table, as summary nodes and the run folder get it.
#[derive(Clone)]
pub(super) enum Whole {
    Setup(RecordBatch),
    Gathered(usize),
    Engine(EngineTable),
    Summary { node: usize, output: usize },
    Stack(Vec<Whole>),
}

impl Whole {
    /// The table as it is when no cell has run.
    pub fn before_run(
        &self,
        gathered: &[Gathered],
        summaries: &[SummaryNode],
    ) -> Result<RecordBatch> {
        Ok(match self {
            Self::Setup(batch) => batch.clone(),
            Self::Gathered(index) => {
                RecordBatch::new_empty(keyed_schema(&gathered[*index].columns))
            }
            Self::Engine(table) => RecordBatch::new_empty(table.schema()),
            Self::Summary { node, output } => summaries[*node].before_run[*output].clone(),
            Self::Stack(parts) => stack_all(
                parts
                    .iter()
                    .map(|part| part.before_run(gathered, summaries))
                    .collect::<Result<_>>()?,
            )?,
        })
    }
}

pub(super) struct SummaryNode {
    /// An index into the pipeline's nodes.
    pub declared: usize,
    pub ports: IndexMap<String, (Whole, Place)>,
    /// Its outputs when no cell has run.
    pub before_run: Vec<RecordBatch>,
    /// The cell nodes that it is made from; `None` if it needs a table that only the run's end gives.
    pub sources: Option<Vec<usize>>,
}
