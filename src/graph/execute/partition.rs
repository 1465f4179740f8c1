//! Running one partition: an item's shared nodes, then all its cells side by side.

use futures::future::join_all;

use super::guess::{Doubt, Guess};
use super::{Branches, Mode, Pass, SHARED};
use crate::graph::checked::{CellNode, Feed, Port};
use crate::graph::engine_tables::CallRow;
use crate::graph::ledger::Prompt;
use crate::graph::people::QuestionRow;
use crate::graph::{Cell, Condition, ITEM_ID, ROWS};
use crate::journal::CellState;
use crate::table::{Rows, text_at};
use crate::{CellKey, Halt, ItemId, Result, Status};

/// Who runs the nodes: a cell, or all of an item's cells together for its shared nodes.
pub(in crate::graph) struct Seat {
    pub key: CellKey,
    /// The variant whose parameters and models it uses.
    pub variant: usize,
    pub generation: u32,
    pub priority: usize,
}

/// What a node leaves behind besides its outputs.
#[derive(Default)]
pub(in crate::graph) struct Trace {
    pub calls: Vec<CallRow>,
    pub prompts: Vec<Prompt>,
    pub questions: Vec<QuestionRow>,
    pub guesses: Vec<Guess>,
    pub doubt: Doubt,
    /// See [`CellRun::needs_call`].
    pub needs_call: bool,
    /// Whether the cell's first try, which failed, made one of the same calls.
    pub tried_before: bool,
}

/// How one node went for one cell.
#[derive(Default)]
struct NodeRun {
    /// The rows that it pushed, each with the index of its output.
    outputs: Vec<(usize, Rows)>,
    /// The gravest halt of this node and those before it.
    halt: Option<Halt>,
    trace: Trace,
}

impl NodeRun {
    fn output(&self, index: usize) -> impl Iterator<Item = &Rows> {
        self.outputs.iter().filter(move |(output, _)| *output == index).map(|(_, rows)| rows)
    }
}

/// A cell that has been through the graph, or an item's shared nodes.
pub struct CellRun {
    /// Which one.
    pub key: CellKey,
    /// The index of the variant whose models it used.
    pub variant: usize,
    /// Why it is not done.
    pub halt: Option<Halt>,
    /// What the journal knew of it before this pass.
    pub before: CellState,
    /// In a replay: whether it met a call that the journal does not have.
    pub needs_call: bool,
    /// Whether it failed at the first try with the model and prompts that it has now.
    pub first_try_failed: bool,
    /// Its calls, node by node.
    pub calls: Vec<CallRow>,
    /// When planning, the calls that it would make.
    pub guesses: Vec<Guess>,
    pub(in crate::graph) prompts: Vec<Prompt>,
    pub(in crate::graph) questions: Vec<QuestionRow>,
    /// Its rows for the tables that are gathered, each with that table's index.
    pub(in crate::graph) rows: Vec<(usize, Rows)>,
}

impl CellRun {
    fn new(key: CellKey, variant: usize) -> Self {
        let (halt, before, needs_call, first_try_failed) = Default::default();
        let (calls, guesses, prompts, questions, rows) = Default::default();
        Self {
            key,
            variant,
            halt,
            before,
            needs_call,
            first_try_failed,
            calls,
            guesses,
            prompts,
            questions,
            rows,
        }
    }

    /// How it ended.
    pub fn status(&self) -> Status {
        self.halt.as_ref().map_or(Status::Done, Halt::status)
    }

    /// Whether it stands for an item's shared nodes, and so is no cell.
    pub fn is_shared(&self) -> bool {
        &*self.key.variant == SHARED
    }

    /// What a plan needs of it, for another cell that would go the same way.
    fn twin(&self, key: CellKey, variant: usize) -> Self {
        Self { halt: self.halt.clone(), guesses: self.guesses.clone(), ..Self::new(key, variant) }
    }
}

/// The nodes that one seat has run so far, on top of those that its item shares.
struct Walk<'a> {
    pass: &'a Pass,
    item: &'a Rows,
    seat: Seat,
    before: CellState,
    shared: Option<&'a [NodeRun]>,
    runs: Vec<NodeRun>,
}

impl Pass {
    pub(super) async fn run_partition(&self, priority: usize) -> Result<Vec<CellRun>> {
        let item = self.sweep.items.slice(self.sweep.order[priority], 1);
        let item_id: ItemId =
            item.column_by_name(ITEM_ID).and_then(|ids| text_at(ids, 0)).unwrap_or_default().into();
        let item = Rows::from(item);
        let key = |variant, repeat| CellKey { item_id: item_id.clone(), variant, repeat };

        let mut shared = None;
        if self.sweep.graph.cell_nodes.iter().any(|node| node.shared) {
            shared = Some(self.walk(&item, key(SHARED.into(), 1), 0, priority, None).await?);
        }
        let shared_runs = Some(shared.as_ref().map_or(&[][..], |walk| &walk.runs));
        let (variants, repeats) = (&self.sweep.run.variants, self.sweep.run.repeats);
        let seats = || itertools::iproduct!(0..variants.len(), 1..=repeats);
        let key = |(variant, repeat): (usize, u32)| key(variants[variant].name.clone(), repeat);
        let original =
            |seat: (usize, u32)| self.twins.as_ref().map_or(seat, |twins| (twins[seat.0], 1));
        let cell = async |seat: (usize, u32)| {
            self.walk(&item, key(seat), seat.0, priority, shared_runs).await?.finish()
        };
        let mut walked =
            join_all(seats().filter(|&seat| original(seat) == seat).map(cell)).await.into_iter();

        let mut cells = Vec::with_capacity(1 + self.sweep.cells_per_item());
        cells.extend(shared.map(Walk::finish).transpose()?);
        let first = cells.len();
        for seat in seats() {
            cells.push(match original(seat) {
                own if own == seat => walked.next().expect("each original has been walked")?,
                (twin, _) => cells[first + twin * repeats as usize].twin(key(seat), seat.0),
            });
        }
        Ok(cells)
    }

    /// Runs the shared nodes if `shared` is `None`, and else the others.
    async fn walk<'a>(
        &'a self,
        item: &'a Rows,
        key: CellKey,
        variant: usize,
        priority: usize,
        shared: Option<&'a [NodeRun]>,
    ) -> Result<Walk<'a>> {
        let mut before = self.sweep.run.journal.index().cell(&key);
        if self.sweep.retry_failed && before.status == Some(Status::Failed) {
            if self.mode == Mode::Live {
                self.sweep.run.journal.retry(&key)?;
            }
            before = CellState { generation: before.generation + 1, status: None };
        }
        let seat = Seat { key, variant, generation: before.generation, priority };
        let runs = self.sweep.graph.cell_nodes.iter().map(|_| NodeRun::default()).collect();
        let mut walk = Walk { pass: self, item, seat, before, shared, runs };
        for wave in &self.sweep.waves[usize::from(shared.is_some())] {
            let runs = join_all(
                wave.iter().map(|&index| walk.run_node(&self.sweep.graph.cell_nodes[index])),
            )
            .await;
            for (&index, run) in wave.iter().zip(runs) {
                walk.runs[index] = run;
            }
        }
        Ok(walk)
    }
}

impl Walk<'_> {
    fn run_of(&self, node: usize) -> &NodeRun {
        match self.shared {
            Some(shared) if self.pass.sweep.graph.cell_nodes[node].shared => &shared[node],
            _ => &self.runs[node],
        }
    }

    async fn run_node(&self, node: &CellNode) -> NodeRun {
        let parents = || node.parents.iter().map(|&parent| self.run_of(parent));
        let upstream = Halt::gravest(parents().flat_map(|parent| &parent.halt));
        let doubt = Doubt::of_parents(parents().map(|parent| &parent.trace.doubt));
        let mut run = NodeRun {
            outputs: Vec::new(),
            halt: upstream.cloned(),
            trace: Trace { doubt, ..Trace::default() },
        };
        if upstream.is_none() || node.always {
            let halt = self.run_operator(node, upstream, &mut run).await.err();
            run.halt = Halt::gravest(run.halt.take().into_iter().chain(halt));
        }
        run
    }

    async fn run_operator(
        &self,
        node: &CellNode,
        upstream: Option<&Halt>,
        run: &mut NodeRun,
    ) -> Result<(), Halt> {
        let instance = &node.instances[self.seat.variant];
        let mut inputs = Vec::with_capacity(instance.ports.len());
        for port in &instance.ports {
            let pieces = self.read(port)?;
            if pieces.is_empty() && port.name == ROWS && !node.always {
                return Ok(());
            }
            inputs.push(pieces.into());
        }
        let (pass, seat, trace) = (self.pass, &self.seat, std::mem::take(&mut run.trace).into());
        let cell = Cell {
            pass,
            seat,
            node,
            instance,
            inputs,
            upstream,
            outputs: Default::default(),
            trace,
        };
        let outcome = instance.built.operator.run(&cell).await;

        run.trace = cell.trace.into_inner();
        // Calls that ran side by side were recorded as they ended. Those that follow each other keep their order.
        let phases = &instance.built.declarations.phases;
        run.trace.calls.sort_by_key(|call| {
            (phases.get_index_of(&call.phase), call.part.clone(), call.round, call.run)
        });
        run.outputs = cell.outputs.into_inner();
        outcome
    }

    /// This cell's rows on a port, in pieces of which none is empty.
    fn read(&self, port: &Port) -> Result<Vec<Rows>> {
        let mut pieces = Vec::new();
        for (feed, conditions) in &port.feeds {
            let mut conditions = conditions.as_slice();
            let mut add = |rows: Rows, conditions: &[Condition]| {
                let mut rows = Some(rows).filter(|rows| !rows.is_empty());
                for condition in conditions {
                    rows = rows.map_or(Ok(None), |rows| condition.filter(rows, self.item))?;
                }
                pieces.extend(rows);
                Result::<()>::Ok(())
            };
            match *feed {
                Feed::Item => add(self.item.clone(), conditions)?,
                Feed::Setup(table) => {
                    let table = &self.pass.sweep.graph.setup_tables[table];
                    if let Some(rows) = table.rows_of(&self.seat.key.item_id)? {
                        add(rows.into(), conditions)?;
                    }
                }
                Feed::Cell { node, output } => {
                    let run = self.run_of(node);
                    if self.pass.mode == Mode::Plan(Branches::All) && !run.trace.doubt.is_none() {
                        conditions = &[];
                    }
                    run.output(output).try_for_each(|rows| add(rows.clone(), conditions))?;
                }
            }
        }
        Ok(pieces)
    }

    fn finish(mut self) -> Result<CellRun> {
        let runs = || self.shared.unwrap_or_default().iter().chain(&self.runs);
        let halt = Halt::gravest(runs().flat_map(|run| &run.halt)).cloned();
        let status = halt.as_ref().map_or(Status::Done, Halt::status);
        let needs_call = runs().any(|run| run.trace.needs_call);
        let first_try_failed = status == Status::Failed || runs().any(|run| run.trace.tried_before);
        let news = self.before.status.map_or(status.is_finished(), |before| before != status);
        if news && self.pass.mode == Mode::Live {
            // If the disk is full, the next intent stops the run, and the next pass records this.
            let _ = self.pass.sweep.run.journal.ended(&self.seat.key, status);
        }

        let mut rows = Vec::new();
        for (table, gathered) in self.pass.sweep.graph.gathered.iter().enumerate() {
            let own =
                gathered.outputs.iter().flat_map(|&(node, output)| self.runs[node].output(output));
            rows.extend(own.map(|own| (table, own.clone())));
        }
        let Seat { key, variant, .. } = self.seat;
        let mut cell = CellRun {
            halt,
            before: self.before,
            needs_call,
            first_try_failed,
            rows,
            ..CellRun::new(key, variant)
        };
        for trace in self.runs.iter_mut().map(|run| &mut run.trace) {
            cell.calls.reserve_exact(trace.calls.len());
            cell.calls.append(&mut trace.calls);
            cell.guesses.append(&mut trace.guesses);
            cell.prompts.append(&mut trace.prompts);
            cell.questions.append(&mut trace.questions);
        }
        Ok(cell)
    }
}
