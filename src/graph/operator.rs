//! What an operator is.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;

use super::{Cell, Node};
use crate::{Halt, Result, entry};

/// A table operator's outputs, by name. The first is the one that the node's bare name means.
pub type Tables = Vec<(&'static str, RecordBatch)>;

/// Something that a node's `op` can name.
#[derive(Debug)]
pub struct Operator {
    /// Its name in pipeline files.
    pub name: &'static str,
    pub(super) build: Build,
    pub(super) implied_reads: fn(&Node<'_>) -> Result<Vec<String>>,
}

entry!(Operator, "operator");

/// An operator that an earlier release had. A file that names it is told what to do instead.
#[derive(Debug)]
pub struct Removed {
    /// The name that it had.
    pub name: &'static str,
    /// The upgrade step.
    pub upgrade: &'static str,
}
entry!(Removed, "removed operator");

#[derive(Debug, Clone, Copy)]
pub(super) enum Build {
    Table(fn(&Node<'_>) -> Result<Tables>),
    Cell(fn(&Node<'_>) -> Result<Box<dyn CellOperator>>),
}

impl Operator {
    /// An operator that maps whole tables to whole tables and calls no model.
    ///
    /// If it reads only setup tables it is a *setup* node, and runs once while the graph is checked.
    /// Otherwise it is a *summary* node, and runs twice: before any call with no rows in the cells'
    /// tables, which checks it and gives its schemas, and again when all cells have ended.
    pub const fn table(name: &'static str, run: fn(&Node<'_>) -> Result<Tables>) -> Self {
        Self { name, build: Build::Table(run), implied_reads: |_| Ok(Vec::new()) }
    }

    /// An operator that runs per cell. `build` is called before any model is, once for each distinct
    /// set of the parameters that it uses, and is the place for indexes and refusals.
    pub const fn cell(
        name: &'static str,
        build: fn(&Node<'_>) -> Result<Box<dyn CellOperator>>,
    ) -> Self {
        Self { name, build: Build::Cell(build), implied_reads: |_| Ok(Vec::new()) }
    }

    /// Lets the operator name tables that it reads even if `reads` does not list them. Each becomes a
    /// port of its own name. The node that `tables` is given has its keys, and no ports yet.
    #[must_use]
    pub const fn reading(self, tables: fn(&Node<'_>) -> Result<Vec<String>>) -> Self {
        Self { implied_reads: tables, ..self }
    }
}

/// Maps one cell's record batches to record batches.
///
/// It is skipped when its port `rows` has none, or when a node before it has halted, unless its node
/// says `always`. It must be a function of its inputs and of what the [`Cell`] gives it, since it is
/// run again whenever the run is continued. It is polled on rayon, so it may compute freely.
pub trait CellOperator: Send + Sync {
    /// Its outputs, by name. The executor adds `item_id`, `variant` and `repeat` to each.
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)>;

    /// Reads the cell's ports and pushes rows to its outputs. Rows pushed before a halt are kept.
    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>>;
}
