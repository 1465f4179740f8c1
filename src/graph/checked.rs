//! The checked graph: what compiling a pipeline gives, and the executor runs.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::SchemaRef;
use foldhash::HashMap;
use indexmap::{IndexMap, IndexSet};

use super::Condition;
use super::ITEM_ID;
use super::engine_tables::EngineTable;
use super::node::Declarations;
use super::operator::CellOperator;
use super::pipeline::Pipeline;
use super::source::Place;
use crate::table::text_at;
use crate::{ItemId, Result};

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
    pub(super) setup_tables: Vec<SetupTable>,
    /// The cells' tables that are written to parquet.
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

    /// What each node says of its model calls for a variant, with the node's name.
    pub fn declarations(&self, variant: usize) -> impl Iterator<Item = (&str, &Declarations)> {
        let nodes = self.cell_nodes.iter().filter(move |node| variant == 0 || !node.shared);
        nodes.map(move |node| (&*node.name, &node.instances[variant].built.declarations))
    }

    /// A published table that a summary node gives, as it is before any cell has run.
    pub fn summary_before_run(&self, table: &str) -> Option<&RecordBatch> {
        match self.published.get(table)? {
            Whole::Summary { node, output } => Some(&self.summary_nodes[*node].before_run[*output]),
            _ => None,
        }
    }
}

pub(super) struct CellNode {
    pub name: Arc<str>,
    pub shared: bool,
    pub always: bool,
    /// The cell nodes that it reads.
    pub parents: Vec<usize>,
    /// Nodes of one wave don't read each other, and run side by side.
    pub wave: usize,
    pub outputs: Vec<(&'static str, SchemaRef)>,
    /// One per variant.
    pub instances: Vec<Instance>,
}

/// A cell node with one variant's parameters.
pub(super) struct Instance {
    pub built: Arc<Built>,
    pub ports: Vec<Port>,
}

/// An operator, which the variants that give it the same parameters share.
pub(super) struct Built {
    pub operator: Box<dyn CellOperator>,
    pub declarations: Declarations,
    /// The parameters that it was built from.
    pub params: Vec<String>,
}

/// The tables that a cell stacks on one port.
pub(super) struct Port {
    pub name: String,
    pub feeds: Vec<(Feed, Vec<Condition>)>,
    /// The columns of all its feeds.
    pub columns: SchemaRef,
}

/// Where a cell finds a table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Feed {
    /// Its own item.
    Item,
    /// An index into the setup tables.
    Setup(usize),
    Cell {
        node: usize,
        output: usize,
    },
}

/// A setup table as cells see it: their item's rows if it has an `item_id`, else all of it.
pub(super) struct SetupTable {
    batch: RecordBatch,
    rows_by_item: Option<HashMap<ItemId, Vec<u32>>>,
}

impl SetupTable {
    pub fn new(batch: RecordBatch) -> Self {
        let rows_by_item = batch.column_by_name(ITEM_ID).map(|ids| {
            let mut rows_by_item = HashMap::<ItemId, Vec<u32>>::default();
            for (row, id) in (0..ids.len()).filter_map(|row| Some((row, text_at(ids, row)?))) {
                rows_by_item.entry(id.into()).or_default().push(row as u32);
            }
            rows_by_item
        });
        Self { batch, rows_by_item }
    }

    pub fn rows_of(&self, item: &ItemId) -> Result<Option<RecordBatch>> {
        let Some(rows_by_item) = &self.rows_by_item else { return Ok(Some(self.batch.clone())) };
        let take =
            |rows: &Vec<u32>| take_record_batch(&self.batch, &UInt32Array::from(rows.clone()));
        Ok(rows_by_item.get(item).map(take).transpose()?)
    }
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

pub(super) struct SummaryNode {
    /// An index into the pipeline's nodes.
    pub declared: usize,
    pub ports: IndexMap<String, (Whole, Place)>,
    /// Its outputs when no cell has run.
    pub before_run: Vec<RecordBatch>,
}
