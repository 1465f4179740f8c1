//! The executor. Running, resuming, planning and merging are all a [`Pass`] over one [`Sweep`].
//!
//! Each item is a partition. Many partitions are in flight at once, as futures that rayon polls, so an
//! operator's computing is spread over the cores while its network waits stay on tokio. Finished
//! partitions reach the [`Sink`] in start order, whatever order they ended in.
//!
//! Within a `partition`, each cell runs its nodes in a `frame`, and each round of a loop has a frame of
//! its own (`rounds`). A pipeline with several `stages` keeps all its partitions until the last.

mod call;
mod embed;
mod frame;
mod gather;
mod guess;
mod halts;
mod node_run;
mod partition;
mod publish;
mod rounds;
mod schedule;
mod stages;
mod stopping;
mod tables;
mod tool_use;
mod twins;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use arrow::array::RecordBatch;
use futures::{StreamExt, TryStreamExt};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub use guess::Guess;
pub use partition::CellRun;
pub use stopping::{NewReferee, Referee};
pub use tables::TableSink;
pub(super) use {frame::Frame, node_run::Trace, partition::Caller};

use partition::{Partition, billed_to};
use schedule::{spawn, yield_now};
use stages::Stages;
use stopping::{Refereed, Stops};

use super::scope::Scope;
use super::{Context, Graph, Heritage, Reuse, hide_truth};
use crate::model::Models;
use crate::table::no_columns;
use crate::tokens::BlockCache;
use crate::{Result, VariantName};

/// The variant that shared nodes are billed under.
pub const SHARED: &str = "shared";
/// Partitions in flight for each call slot, so that a slot never waits for work.
const PARTITIONS_PER_SLOT: usize = 2;
/// Cells that may be started while an earlier one has yet to reach the sink. This bounds memory.
const WINDOW_CELLS: usize = 16_384;
/// Partitions that may be in flight however many cells each has.
const FEWEST_PARTITIONS: usize = 32;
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
    /// Which stored replies serve which calls.
    pub reuse: Reuse,
    /// The replies from before the pipeline kept its results.
    pub heritage: Heritage,
    /// Whether failed cells start over.
    pub retry_failed: bool,
    /// Who ends variants early, if anybody does.
    pub referee: Option<NewReferee>,
    /// The items as cells see them.
    items: RecordBatch,
    /// The rows of `items` that are part of the run, in start order.
    order: Vec<usize>,
    /// The scopes in which nodes run once per item, in order.
    item_scopes: Vec<Scope>,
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
        let items = graph.items.as_ref().map_or_else(no_columns, |items| hide_truth(items, &run));
        let scopes = graph.legs.iter().map(|leg| leg.scope.clone());
        let item_scopes =
            scopes.filter(|scope| matches!(scope, Scope::Item(_))).sorted().dedup().collect();
        Self {
            graph,
            run,
            models,
            reuse: Reuse::default(),
            heritage: Heritage::default(),
            referee: None,
            retry_failed,
            items,
            order,
            item_scopes,
            blocks: BlockCache::default(),
        }
    }

    fn partitions(&self) -> usize {
        if self.graph.has_cells() { self.order.len() } else { 0 }
    }

    /// How many items are part of the run.
    pub fn item_count(&self) -> usize {
        self.order.len()
    }

    fn cells_per_item(&self) -> usize {
        self.run.variants.len() * self.run.repeats as usize
    }

    /// What operators have had to say since this was last asked.
    pub fn take_notices(&self) -> Vec<String> {
        self.run.findings.take_notices()
    }

    /// Each variant with each of its phases, after those that shared nodes are billed to.
    pub fn billed_phases(&self) -> impl Iterator<Item = (VariantName, Arc<str>)> {
        let phases = self.graph.cell_nodes.iter().flat_map(|node| {
            let phases = node.declarations().flat_map(|declared| &declared.phases);
            phases.map(|phase| (&node.scope, phase.clone()))
        });
        let (own, shared): (Vec<_>, Vec<_>) = phases.partition(|(scope, _)| **scope == Scope::Cell);
        let variants = self.run.variants.iter().map(|variant| variant.name.clone());
        let own = variants.cartesian_product(own.into_iter().map(|(_, phase)| phase));
        shared.into_iter().map(|(scope, phase)| (billed_to(scope), phase)).chain(own)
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
    stages: Stages,
    vectors: embed::SharedVectors,
    /// Whether an operator has asked if the pass is live.
    pub(super) has_effects: AtomicBool,
    stops: Stops,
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
            stages: Stages::new(sweep),
            vectors: Default::default(),
            has_effects: false.into(),
            stops: Stops::new(sweep, mode),
            progress: Progress::default(),
        })
    }

    /// Whether an operator may have left something undone because the pass is not live.
    pub fn held_back_effects(&self) -> bool {
        self.mode != Mode::Live && self.has_effects.load(Relaxed)
    }

    /// Runs every cell and gives the sink back. Call it inside a tokio runtime.
    pub async fn run<S: Sink>(self: &Arc<Self>, mut sink: S) -> Result<S> {
        let most = (WINDOW_CELLS / self.sweep.cells_per_item()).max(FEWEST_PARTITIONS);
        let in_flight = self
            .sweep
            .models
            .slots()
            .saturating_mul(PARTITIONS_PER_SLOT)
            .min(most)
            .max(2 * rayon::current_num_threads());
        let last = self.sweep.graph.legs.last().map_or(0, |leg| leg.stage);
        let mut begun = self.begin_stage(0, Vec::new()).await?;
        for stage in 0..last {
            begun = self
                .begin_stage(stage + 1, self.run_early_stage(stage, begun, in_flight).await?)
                .await?;
        }
        sink.take(self.stages.whole_run().finish(self))?;

        let chunk = match self.stops.are_possible() {
            true => 1,
            false => CHUNK_CELLS.div_ceil(self.sweep.cells_per_item()),
        };
        let window = (WINDOW_CELLS / self.sweep.cells_per_item()).max(in_flight) + chunk;
        let queue = Arc::new(Queue {
            stage: last,
            begun: begun.into_iter().map(|partition| Some(partition).into()).collect(),
            next: AtomicUsize::new(0),
            window: Semaphore::new(window),
            ended: Mutex::default(),
            chunk,
            sink: Mutex::new(Refereed::new(sink, &self.sweep, &self.stops)),
        });
        let workers = (0..in_flight.min(self.sweep.partitions()))
            .map(|_| spawn(self.clone().work(queue.clone())));
        futures::future::join_all(workers).await.into_iter().collect::<Result<()>>()?;

        let mut queue = Arc::into_inner(queue).expect("the workers have ended");
        queue.sink.get_mut().take(queue.ended.get_mut().take_ready())?;
        queue.sink.into_inner().finish()
    }

    /// Takes every item through a stage that is not the last. The first stage has none `begun`.
    async fn run_early_stage(
        self: &Arc<Self>,
        stage: usize,
        begun: Vec<Partition>,
        in_flight: usize,
    ) -> Result<Vec<Partition>> {
        let mut begun = begun.into_iter();
        let each = (0..self.sweep.partitions()).map(|place| {
            let (pass, begun) = (self.clone(), begun.next());
            spawn(async move {
                pass.advance(place, begun, stage).await.map(|partition| (place, partition))
            })
        });
        let mut ended: Vec<_> =
            futures::stream::iter(each).buffer_unordered(in_flight).try_collect().await?;
        ended.sort_by_key(|(place, _)| *place);
        Ok(ended.into_iter().map(|(_, partition)| partition).collect())
    }

    async fn advance(
        &self,
        place: usize,
        begun: Option<Partition>,
        stage: usize,
    ) -> Result<Partition> {
        let skipping = self.stops.skipping(place).await;
        let partition = begun.map_or_else(|| self.partition(place, skipping), Ok)?;
        partition.run_stage(self, stage).await;
        Ok(partition)
    }

    async fn work<S: Sink>(self: Arc<Self>, queue: Arc<Queue<S>>) -> Result<()> {
        while let Ok(permit) = queue.window.acquire().await {
            let partition = queue.next.fetch_add(1, Relaxed);
            if partition >= self.sweep.partitions() {
                break;
            }
            permit.forget();
            let begun = queue.begun.get(partition).and_then(|begun| begun.lock().take());
            let ended = self.advance(partition, begun, queue.stage).await;
            let cells = ended.map(|partition| partition.finish(&self));
            self.progress.cells.fetch_add(self.sweep.cells_per_item() as u64, Relaxed);
            cells.and_then(|cells| queue.deliver(partition, cells)).inspect_err(|error| {
                self.sweep.models.interrupt(&error.to_string());
                queue.window.close();
                self.stops.give_up();
            })?;
            // With replies at hand nothing else suspends a worker, and others may be waiting for the thread.
            yield_now().await;
        }
        Ok(())
    }
}

/// Hands out partitions, and puts the finished ones back in order.
struct Queue<S> {
    /// The last stage.
    stage: usize,
    /// The partitions as earlier stages have left them.
    begun: Vec<Mutex<Option<Partition>>>,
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
