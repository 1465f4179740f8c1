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
    /// Whether a file that lists no tables publishes only its first output.
    pub(super) has_side_outputs: bool,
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

pub(super) type RunOnTables = fn(&Node<'_>) -> Result<Tables>;
pub(super) type BuildForCells = fn(&Node<'_>) -> Result<Box<dyn CellOperator>>;

#[derive(Debug, Clone, Copy)]
pub(super) enum Build {
    Table(RunOnTables),
    Cell(Grain, BuildForCells),
    /// On the whole table at once where that gives the same, and else row by row.
    Either(RunOnTables, BuildForCells),
}

/// What a cell operator is run once for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Grain {
    /// The cell, with all its rows.
    Cell,
    /// Each row.
    Row,
    /// Each row, of which it makes several. Its second output hands the row itself on.
    FanOut,
    /// Each row that the nearest fan-out was given, with what came of it on the port `members`.
    Parent,
}

impl Operator {
    /// An operator that maps whole tables to whole tables and calls no model.
    ///
    /// If it reads only setup tables it is a *setup* node, and runs once while the graph is checked.
    /// Otherwise it is a *summary* node, and runs twice: before any call with no rows in the cells'
    /// tables, which checks it and gives its schemas, and again when all cells have ended.
    pub const fn table(name: &'static str, run: RunOnTables) -> Self {
        Self::new(name, Build::Table(run))
    }

    /// An operator that runs once per cell, on all its rows. In a loop it runs once per round.
    ///
    /// `build` is called before any model is, once for each distinct set of the parameters that it
    /// uses, and is the place for indexes and refusals.
    pub const fn cell(name: &'static str, build: BuildForCells) -> Self {
        Self::of_grain(name, Grain::Cell, build)
    }

    /// An operator that runs once for each row of its port `rows`, all of them side by side. Its other
    /// ports hold what that row came from and what has come of it, and nothing of its siblings.
    pub const fn row(name: &'static str, build: BuildForCells) -> Self {
        Self::of_grain(name, Grain::Row, build)
    }

    /// A row operator that can also take a setup or summary table whole.
    pub const fn row_or_table(name: &'static str, build: BuildForCells, run: RunOnTables) -> Self {
        Self::new(name, Build::Either(run, build))
    }

    pub(crate) const fn of_grain(name: &'static str, grain: Grain, build: BuildForCells) -> Self {
        Self::new(name, Build::Cell(grain, build))
    }

    const fn new(name: &'static str, build: Build) -> Self {
        Self { name, build, has_side_outputs: false, implied_reads: |_| Ok(Vec::new()) }
    }

    /// Says that its outputs after the first are published only where a file names them.
    #[must_use]
    pub const fn with_side_outputs(self) -> Self {
        Self { has_side_outputs: true, ..self }
    }

    /// Lets the operator name tables that it reads even if `reads` does not list them. Each becomes a
    /// port of its own name. The node that `tables` is given has its keys, and no ports yet.
    #[must_use]
    pub const fn reading(self, tables: fn(&Node<'_>) -> Result<Vec<String>>) -> Self {
        Self { implied_reads: tables, ..self }
    }
}

/// Maps the rows of one cell, or one of those rows, to new rows.
///
/// It is skipped when its port `rows` has none, or when what it would read has halted, unless it was
/// built [`despite_halts`](Node::despite_halts). It must be a function of its inputs and of what the
/// [`Cell`] gives it, since it is run again whenever the run is continued. Which calls it leads to must
/// not depend on the variant's name or the repeat, since a plan takes one such cell for all.
///
/// It is polled on rayon, so it may compute freely. But it must not hold a lock, or be inside a
/// `OnceLock`, while it waits for rayon: the waiting thread runs other cells, which may want that lock.
pub trait CellOperator: Send + Sync {
    /// Its outputs, by name. The executor adds `item_id`, `variant` and `repeat` to each.
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)>;

    /// Reads the cell's ports and pushes rows to its outputs. Rows pushed before a halt are kept.
    fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>>;
}

/// A cell operator that only computes: its outputs, and a function that pushes to them.
pub fn computed(
    outputs: impl IntoIterator<Item = (&'static str, SchemaRef)>,
    run: impl Fn(&Cell<'_>) -> Result<(), Halt> + Send + Sync + 'static,
) -> Result<Box<dyn CellOperator>> {
    struct Computed<F>(Vec<(&'static str, SchemaRef)>, F);

    impl<F: Fn(&Cell<'_>) -> Result<(), Halt> + Send + Sync> CellOperator for Computed<F> {
        fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
            self.0.clone()
        }

        fn run<'a>(&'a self, cell: &'a Cell<'a>) -> BoxFuture<'a, Result<(), Halt>> {
            Box::pin(std::future::ready(self.1(cell)))
        }
    }

    Ok(Box::new(Computed(outputs.into_iter().collect(), run)))
}
