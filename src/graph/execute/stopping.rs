//! Stopping variants before the items run out.
//!
//! A [`Referee`] sees the finished items in start order, so what it decides does not depend on which
//! reply came first. An item starts only when those well before it have been seen, and without the
//! variants that had ended by then. So the calls that are made do not depend on it either.

use std::sync::Arc;

use arrow::array::RecordBatch;
use foldhash::HashSet;
use itertools::Itertools;
use tokio::sync::watch;

use super::gather::keyed;
use super::publish::stacked;
use super::tables::cell_row;
use super::{CHUNK_CELLS, CellRun, Mode, Sink, Sweep};
use crate::graph::checked::Whole;
use crate::graph::engine_tables::{CallRow, CellRow};
use crate::graph::standard_tables::EngineTable;
use crate::graph::{Context, ITEM_ID, Node};
use crate::table::{Row, Table, rows_where, without_views};
use crate::{Error, Halt, ItemId, Result};

/// An item may start this far ahead of those that have been seen, or a fifth of its place if that is more.
const AHEAD: usize = 48;
/// The referee looks at this many items at a time, or at a sixteenth of those it has seen.
const FEWEST_PER_LOOK: usize = 8;

/// Says when a variant needs no more items.
pub trait Referee: Send {
    /// Takes the next items, as the node that publishes `primary` would see them if they were all.
    /// Gives for each variant the number of items after which it ends, if that has come.
    fn look(&mut self, node: &Node<'_>, items: &[ItemId]) -> Result<Vec<Option<usize>>>;
}

/// Makes a referee who has seen nothing.
pub type NewReferee = fn(&Context) -> Box<dyn Referee>;

#[derive(Clone, Default)]
struct Decided {
    seen: usize,
    ends: Vec<Option<usize>>,
}

/// What a pass's referee has decided so far.
#[derive(Clone)]
pub(super) struct Stops(Option<(NewReferee, watch::Sender<Decided>)>);

impl Stops {
    /// A plan covers every item.
    pub fn new(sweep: &Sweep, mode: Mode) -> Self {
        let referee = sweep.referee.filter(|_| !matches!(mode, Mode::Plan(_)));
        Self(referee.map(|referee| (referee, watch::Sender::default())))
    }

    pub fn are_possible(&self) -> bool {
        self.0.is_some()
    }

    /// Which variants skip the item at this place, once that is known. Empty if none can.
    pub async fn skipping(&self, place: usize) -> Vec<bool> {
        let Some((_, decided)) = &self.0 else { return Vec::new() };
        let horizon = place.saturating_sub(AHEAD.max(place / 5));
        let mut decided = decided.subscribe();
        let decided = decided.wait_for(|it| it.seen >= horizon).await.expect("the sender is held");
        decided.ends.iter().map(|end| end.is_some_and(|end| end <= horizon)).collect()
    }

    /// Lets every item start, when the pass has failed.
    pub fn give_up(&self) {
        self.0.iter().for_each(|(_, decided)| decided.send_modify(|it| it.seen = usize::MAX));
    }
}

/// A sink that shows the cells to the referee first.
pub(super) struct Refereed<S> {
    sink: S,
    sweep: Arc<Sweep>,
    referee: Option<(Box<dyn Referee>, watch::Sender<Decided>)>,
    decided: Decided,
    unseen: Vec<CellRun>,
    seen: Vec<CellRun>,
}

impl<S: Sink> Refereed<S> {
    pub fn new(sink: S, sweep: &Arc<Sweep>, stops: &Stops) -> Self {
        let referee = stops.0.clone().map(|(new, decided)| (new(&sweep.run), decided));
        let (decided, unseen, seen) = Default::default();
        Self { sink, sweep: sweep.clone(), referee, decided, unseen, seen }
    }

    pub fn finish(mut self) -> Result<S> {
        if self.referee.is_some() {
            self.look()?;
            self.sink.take(self.seen)?;
        }
        Ok(self.sink)
    }

    fn look(&mut self) -> Result<()> {
        let Some((referee, told)) = &mut self.referee else { return Ok(()) };
        let mut cells = std::mem::take(&mut self.unseen);
        let items = cells.iter().map(|cell| cell.key.item_id.clone()).dedup().collect_vec();
        let Decided { seen, ends } = &mut self.decided;
        if !items.is_empty() && (ends.is_empty() || ends.contains(&None)) {
            let preview = Preview { sweep: &self.sweep, cells: &cells, items: &items };
            *ends = preview.with_node(|node| referee.look(node, &items))?;
        }
        let variants = &self.sweep.run.variants;
        for item in cells.chunk_by_mut(|a, b| a.key.item_id == b.key.item_id) {
            let ended =
                variants.iter().zip(&*ends).filter(|(_, end)| end.is_some_and(|it| it <= *seen));
            let ended = ended.map(|(variant, _)| &variant.name).collect_vec();
            for cell in item.iter_mut().filter(|_| !ended.is_empty()) {
                cell.rows.retain(|(_, about, _)| {
                    about.as_ref().is_none_or(|it| !ended.contains(&&it.variant))
                });
                if ended.len() == variants.len() || ended.contains(&&cell.key.variant) {
                    cell.skip();
                }
            }
            *seen += 1;
        }
        told.send_modify(|told| *told = Decided { seen: told.seen.max(*seen), ends: ends.clone() });
        self.seen.append(&mut cells);
        Ok(())
    }
}

impl<S: Sink> Sink for Refereed<S> {
    fn take(&mut self, mut cells: Vec<CellRun>) -> Result<()> {
        if self.referee.is_none() {
            return self.sink.take(cells);
        }
        self.unseen.append(&mut cells);
        let per_item = self.sweep.cells_per_item() + self.sweep.item_scopes.len();
        if self.unseen.len() / per_item >= FEWEST_PER_LOOK.max(self.decided.seen / 16) {
            self.look()?;
        }
        if self.seen.len() >= CHUNK_CELLS {
            self.sink.take(std::mem::take(&mut self.seen))
        } else {
            Ok(())
        }
    }
}

impl CellRun {
    /// Takes it out of the results. If it was started all the same, its calls count as unused.
    pub(super) fn skip(&mut self) {
        self.halt = Some(Halt::skipped("the verdict on its variant was known by then"));
        self.first_try_failed = false;
        (self.rows, self.prompts, self.questions) = Default::default();
        self.calls.iter_mut().for_each(|call| call.used = false);
    }
}

/// The run's tables as they would be if it had only some items.
struct Preview<'a> {
    sweep: &'a Sweep,
    cells: &'a [CellRun],
    items: &'a [ItemId],
}

impl Preview<'_> {
    fn with_node<T>(&self, work: impl FnOnce(&Node<'_>) -> Result<T>) -> Result<T> {
        let graph = &self.sweep.graph;
        let Some(Whole::Summary { node, .. }) = graph.published.get("primary") else {
            return Err(Error::new("the pipeline publishes no table `primary` to stop by"));
        };
        self.sweep.with_summary_node(&graph.summary_nodes[*node], |it| self.table(it), work)
    }

    fn table(&self, whole: &Whole) -> Result<Table> {
        let (graph, cells) = (&self.sweep.graph, self.cells.iter());
        let batch = match *whole {
            Whole::Setup(ref batch) => {
                let wanted: HashSet<&str> = self.items.iter().map(|id| &**id).collect();
                rows_where(batch, ITEM_ID, |id| wanted.contains(id))?
            }
            Whole::Gathered(index) => {
                let rows = cells.flat_map(|cell| {
                    let own = cell.rows.iter().filter(move |(table, ..)| *table == index);
                    own.map(|(_, key, rows)| {
                        (key.as_ref().unwrap_or(&cell.key).clone(), rows.clone())
                    })
                });
                keyed(&graph.gathered[index], rows.collect())?
            }
            Whole::Engine(EngineTable::Cells) => {
                CellRow::to_batch(&cells.filter(|it| !it.is_shared()).map(cell_row).collect_vec())
            }
            Whole::Engine(EngineTable::Calls) => {
                CallRow::gather(&cells.flat_map(|it| &it.calls).collect_vec())
            }
            Whole::Engine(other) => RecordBatch::new_empty(other.schema()),
            Whole::Summary { node, output } => {
                let outputs =
                    self.sweep.summarise(&graph.summary_nodes[node], |it| self.table(it))?;
                without_views(&outputs[output])?
            }
            Whole::Stack(ref parts) => return stacked(parts.iter().map(|part| self.table(part))),
        };
        Ok(batch.into())
    }
}
