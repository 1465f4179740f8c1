//! The executor. Running, resuming, planning and merging are all a [`Pass`] over one [`Sweep`].
//!
//! Each item is a partition. Many partitions are in flight at once, as futures that rayon polls, so an
//! operator's computing is spread over the cores while its network waits stay on tokio. Finished
//! partitions reach the [`Sink`] in start order, whatever order they ended in.

mod call;
mod guess;
mod partition;
mod publish;
mod schedule;
mod tables;
mod twins;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use guess::Guess;
pub use partition::CellRun;
pub(super) use partition::{Seat, Trace};
pub use tables::{TableSink, Written};

use schedule::{spawn, yield_now};

use super::{Context, Graph, hide_truth};
use crate::model::Models;
use crate::tokens::BlockCache;
use crate::{Result, VariantName};

/// The variant that shared nodes are billed under.
pub const SHARED: &str = "shared";
/// Partitions in flight for each call slot, so that a slot never waits for work.
const PARTITIONS_PER_SLOT: usize = 2;
/// Cells that may be started while an earlier one has yet to reach the sink. This bounds memory.
const WINDOW_CELLS: usize = 16_384;
/// Cells that go to the sink together.
const CHUNK_CELLS: usize = 512;

/// What a pass does about a call that the journal lacks.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode {
    /// Sends it. Only this mode writes to the journal.
    Live,
    /// Leaves its cell pending.
    Replay,
    /// Notes it, and goes on with a stand-in's reply.
    Plan(Branches),
}

/// Which way a plan goes at a `when` that depends on a reply still to come.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Branches {
    /// As the stand-in's reply says.
    Likely,
    /// Into the branch.
    All,
}

/// Takes the cells of a pass, in start order.
pub trait Sink: Send + 'static {
    /// Takes the next cells. An error ends the pass.
    fn take(&mut self, cells: Vec<CellRun>) -> Result<()>;
}

/// A checked graph, the items to put through it, and the models to call.
pub struct Sweep {
    /// The graph.
    pub graph: Graph,
    /// The arguments and the journal.
    pub run: Context,
    /// The models.
    pub models: Models,
    retry_failed: bool,
    /// The items as cells see them.
    items: RecordBatch,
    /// The rows of `items` that are part of the run, in start order.
    order: Vec<usize>,
    /// The waves of shared nodes, and those of the others.
    waves: [Vec<Vec<usize>>; 2],
    pub(super) blocks: BlockCache,
}

impl Sweep {
    /// `order` gives the rows of the graph's items to run, in the order to start them.
    pub fn new(
        graph: Graph,
        run: Context,
        models: Models,
        order: Vec<usize>,
        retry_failed: bool,
    ) -> Self {
        let no_items = || RecordBatch::new_empty(Schema::empty().into());
        let items = graph.items.as_ref().map_or_else(no_items, |items| hide_truth(items, &run));
        let waves = [true, false].map(|shared| {
            let nodes =
                graph.cell_nodes.iter().enumerate().filter(|(_, node)| node.shared == shared);
            let waves = nodes.map(|(index, node)| (node.wave, index)).into_group_map();
            waves.into_iter().sorted().map(|(_, wave)| wave).collect()
        });
        Self {
            graph,
            run,
            models,
            retry_failed,
            items,
            order,
            waves,
            blocks: BlockCache::default(),
        }
    }

    fn partitions(&self) -> usize {
        if self.graph.has_cells() { self.order.len() } else { 0 }
    }

    fn cells_per_item(&self) -> usize {
        self.run.variants.len() * self.run.repeats as usize
    }

    /// What operators have had to say since this was last asked.
    pub fn take_notices(&self) -> Vec<String> {
        let findings = &mut *self.run.findings.lock();
        let untold = findings.notices.iter().skip(findings.told).cloned().collect();
        findings.told = findings.notices.len();
        untold
    }

    /// Each variant with each of its phases, after `shared` with the phases of the shared nodes.
    pub fn ledger_rows(&self) -> impl Iterator<Item = (VariantName, Arc<str>)> {
        let phases = |shared| {
            let nodes = self.graph.cell_nodes.iter().filter(move |node| node.shared == shared);
            let built = nodes.flat_map(|node| &node.instances).map(|instance| &instance.built);
            built.flat_map(|built| built.declarations.phases.iter().cloned())
        };
        let variants = self.run.variants.iter().map(|variant| variant.name.clone());
        phases(true)
            .map(|phase| (SHARED.into(), phase))
            .chain(variants.cartesian_product(phases(false)))
    }

    /// How many cells it has.
    pub fn cells(&self) -> u64 {
        (self.partitions() * self.cells_per_item()) as u64
    }
}

/// How far a pass has come.
#[derive(Debug, Default)]
pub struct Progress {
    /// Cells that have ended, however they did.
    pub cells: AtomicU64,
    /// Requests sent.
    pub sent: AtomicU64,
    /// Calls that the journal answered.
    pub replayed: AtomicU64,
}

/// One trip of every cell through the graph.
pub struct Pass {
    pub(super) sweep: Arc<Sweep>,
    pub(super) mode: Mode,
    /// See [`Sweep::twins`].
    twins: Option<Vec<usize>>,
    /// How far it has come.
    pub progress: Progress,
}

impl Pass {
    /// A pass that has yet to run.
    pub fn new(sweep: &Arc<Sweep>, mode: Mode) -> Arc<Self> {
        sweep.run.journal.index().release_claims();
        Arc::new(Self {
            sweep: sweep.clone(),
            mode,
            twins: sweep.twins(mode),
            progress: Progress::default(),
        })
    }

    /// Runs every cell and gives the sink back. Call it inside a tokio runtime.
    pub async fn run<S: Sink>(self: &Arc<Self>, sink: S) -> Result<S> {
        let in_flight = (self.sweep.models.slots().min(WINDOW_CELLS) * PARTITIONS_PER_SLOT)
            .max(2 * rayon::current_num_threads());
        let chunk = CHUNK_CELLS.div_ceil(self.sweep.cells_per_item());
        let window = (WINDOW_CELLS / self.sweep.cells_per_item()).max(in_flight) + chunk;
        let queue = Arc::new(Queue {
            next: AtomicUsize::new(0),
            window: Semaphore::new(window),
            ended: Mutex::default(),
            chunk,
            sink: Mutex::new(sink),
        });
        let workers = (0..in_flight.min(self.sweep.partitions()))
            .map(|_| spawn(self.clone().work(queue.clone())));
        futures::future::join_all(workers).await.into_iter().collect::<Result<()>>()?;

        let mut queue = Arc::into_inner(queue).expect("the workers have ended");
        queue.sink.get_mut().take(queue.ended.get_mut().take_ready())?;
        Ok(queue.sink.into_inner())
    }

    async fn work<S: Sink>(self: Arc<Self>, queue: Arc<Queue<S>>) -> Result<()> {
        while let Ok(permit) = queue.window.acquire().await {
            let partition = queue.next.fetch_add(1, Relaxed);
            if partition >= self.sweep.partitions() {
                break;
            }
            permit.forget();
            let cells = self.run_partition(partition).await;
            self.progress.cells.fetch_add(self.sweep.cells_per_item() as u64, Relaxed);
            cells.and_then(|cells| queue.deliver(partition, cells)).inspect_err(|error| {
                self.sweep.models.interrupt(&error.to_string());
                queue.window.close();
            })?;
            // With replies at hand nothing else suspends a worker, and others may be waiting for the thread.
            yield_now().await;
        }
        Ok(())
    }
}

/// Hands out partitions, and puts the finished ones back in order.
struct Queue<S> {
    next: AtomicUsize,
    window: Semaphore,
    ended: Mutex<Ended>,
    chunk: usize,
    sink: Mutex<S>,
}

#[derive(Default)]
struct Ended {
    /// Partitions that ended before an earlier one.
    early: BTreeMap<usize, Vec<CellRun>>,
    /// The next partitions for the sink.
    ready: Vec<Vec<CellRun>>,
    in_order: usize,
}

impl Ended {
    fn take_ready(&mut self) -> Vec<CellRun> {
        let mut cells = Vec::with_capacity(self.ready.iter().map(Vec::len).sum());
        cells.extend(self.ready.drain(..).flatten());
        cells
    }
}

impl<S: Sink> Queue<S> {
    fn deliver(&self, partition: usize, cells: Vec<CellRun>) -> Result<()> {
        let mut ended = self.ended.lock();
        ended.early.insert(partition, cells);
        while let Some(cells) = {
            let next = ended.in_order;
            ended.early.remove(&next)
        } {
            ended.ready.push(cells);
            ended.in_order += 1;
        }
        // Whoever finds the sink busy goes on computing: its holder looks again before letting go.
        while ended.ready.len() >= self.chunk
            && let Some(mut sink) = self.sink.try_lock()
        {
            let (partitions, cells) = (ended.ready.len(), ended.take_ready());
            parking_lot::MutexGuard::unlocked(&mut ended, || sink.take(cells))?;
            self.window.add_permits(partitions);
        }
        Ok(())
    }
}
