//! One partition: an item's cells, and the nodes that run once for them all.

use std::sync::OnceLock;

use arrow::array::RecordBatch;
use futures::future::join_all;
use itertools::Itertools;

use super::frame::Frame;
use super::guess::Guess;
use super::halts::RowHalt;
use super::node_run::{NodeRun, Trace};
use super::{Mode, Pass, SHARED, Sweep};
use crate::graph::ITEM_ID;
use crate::graph::checked::Gathered;
use crate::graph::engine_tables::CallRow;
use crate::graph::path::{Path, Piece};
use crate::graph::people::QuestionRow;
use crate::graph::scope::Scope;
use crate::graph::token_tables::Prompt;
use crate::journal::CellState;
use crate::table::{Rows, text_at};
use crate::{CellKey, Halt, ItemId, Result, Status, VariantName};

/// Who runs the nodes: a cell, or all of an item's or a run's cells together.
pub(in crate::graph) struct Caller {
    pub key: CellKey,
    /// The variant whose parameters it uses.
    pub variant: usize,
    /// The variant whose models it uses.
    pub models: VariantName,
    pub generation: u32,
    pub priority: usize,
}

/// A cell that has been through the graph, or the nodes that several cells share.
pub struct CellRun {
    /// Which one.
    pub key: CellKey,
    /// The variant whose models it used.
    pub models: VariantName,
    /// Why it is not done.
    pub halt: Option<Halt>,
    /// What the journal knew of it before this pass.
    pub before: CellState,
    /// Whether it failed at the first try with the model and prompts that it has now.
    pub first_try_failed: bool,
    /// Its calls, node by node.
    pub calls: Vec<CallRow>,
    /// When planning, the calls that it would make.
    pub guesses: Vec<Guess>,
    pub(in crate::graph) scope: Scope,
    pub(in crate::graph) prompts: Vec<Prompt>,
    pub(in crate::graph) questions: Vec<QuestionRow>,
    /// Its rows for the tables that are gathered: that table's index, and the cell that they are
    /// about if it is another.
    pub(in crate::graph) rows: Vec<(usize, Option<CellKey>, Rows)>,
}

impl CellRun {
    fn new(key: CellKey, models: VariantName, scope: Scope, trace: Trace) -> Self {
        let Trace { calls, guesses, prompts, questions, tried_before, .. } = trace;
        let (halt, before, rows) = Default::default();
        let first_try_failed = tried_before;
        Self {
            key,
            models,
            halt,
            before,
            first_try_failed,
            calls,
            guesses,
            scope,
            prompts,
            questions,
            rows,
        }
    }

    /// How it ended.
    pub fn status(&self) -> Status {
        self.halt.as_ref().map_or(Status::Done, Halt::status)
    }

    /// Whether it stands for nodes that several cells share, and so is no cell.
    pub fn is_shared(&self) -> bool {
        self.scope != Scope::Cell
    }

    /// What a plan needs of it, for another cell that would go the same way.
    fn twin(&self, key: CellKey) -> Self {
        let (models, trace) =
            (key.variant.clone(), Trace { guesses: self.guesses.clone(), ..Trace::default() });
        Self { halt: self.halt.clone(), ..Self::new(key, models, Scope::Cell, trace) }
    }
}

/// The nodes of one scope that one caller has run so far.
pub(super) struct Walk {
    pub caller: Caller,
    pub scope: Scope,
    pub path: Path,
    before: CellState,
    /// One for each cell node.
    pub runs: Vec<OnceLock<NodeRun>>,
}

pub(super) struct Partition {
    pub item: Rows,
    /// In the order of their scopes, so the cells come last.
    pub walks: Vec<Walk>,
    /// By variant, whether it skips the item. Empty if none can.
    skipping: Vec<bool>,
}

impl Pass {
    /// The item that is at this place in the start order.
    pub(super) fn partition(&self, priority: usize, skipping: Vec<bool>) -> Result<Partition> {
        let Sweep { items, order, run, .. } = &*self.sweep;
        let item = items.slice(order[priority], 1);
        let item_id: ItemId =
            item.column_by_name(ITEM_ID).and_then(|ids| text_at(ids, 0)).unwrap_or_default().into();
        let is_wanted = skipping.is_empty() || skipping.contains(&false);
        let shared = self
            .sweep
            .item_scopes
            .iter()
            .filter(|_| is_wanted)
            .map(|scope| self.shared_walk(&item_id, scope, priority));
        let cells = itertools::iproduct!(0..run.variants.len(), 1..=run.repeats);
        let cells = cells
            .filter(|&cell| self.original(cell) == cell && skipping.get(cell.0) != Some(&true))
            .map(|(variant, repeat)| {
                let name = &run.variants[variant].name;
                let key = CellKey { item_id: item_id.clone(), variant: name.clone(), repeat };
                let caller = Caller { key, variant, models: name.clone(), generation: 0, priority };
                self.walk(caller, Scope::Cell, Path::new(Some(variant), Some(repeat)))
            });
        let walks = shared.chain(cells).try_collect()?;
        Ok(Partition { walks, item: item.into(), skipping })
    }

    /// The run as a whole, whose item has no name and no columns.
    pub(super) fn whole_run_partition(&self) -> Result<Partition> {
        let is_needed = self.sweep.graph.legs.iter().any(|leg| leg.scope == Scope::Run);
        let walks = is_needed
            .then(|| self.shared_walk(&"".into(), &Scope::Run, 0))
            .into_iter()
            .try_collect()?;
        Ok(Partition { item: Rows::blank(), walks, skipping: Vec::new() })
    }

    fn shared_walk(&self, item_id: &ItemId, scope: &Scope, priority: usize) -> Result<Walk> {
        let models = scope.own_models().unwrap_or(&self.sweep.run.variants[0].name).clone();
        let key = CellKey { item_id: item_id.clone(), variant: billed_to(scope), repeat: 1 };
        self.walk(
            Caller { key, variant: 0, models, generation: 0, priority },
            scope.clone(),
            Path::default(),
        )
    }

    fn walk(&self, caller: Caller, scope: Scope, path: Path) -> Result<Walk> {
        let key = &caller.key;
        let mut before = self.sweep.run.journal.index().cell(key);
        if before.status == Some(Status::Failed) && self.sweep.reuse.starts_over(key) {
            if self.mode == Mode::Live {
                self.sweep.run.journal.retry(key)?;
            }
            before = CellState { generation: before.generation + 1, status: None };
        }
        let runs = self.sweep.graph.cell_nodes.iter().map(|_| OnceLock::new()).collect();
        Ok(Walk {
            caller: Caller { generation: before.generation, ..caller },
            scope,
            path,
            before,
            runs,
        })
    }

    /// The cell that goes through the graph in place of this one.
    fn original(&self, cell: (usize, u32)) -> (usize, u32) {
        self.twins.as_ref().map_or(cell, |twins| (twins[cell.0], 1))
    }
}

/// The variant that the calls of an item's or a run's own nodes stand under.
pub(super) fn billed_to(scope: &Scope) -> VariantName {
    scope.own_models().cloned().unwrap_or_else(|| SHARED.into())
}

impl Partition {
    pub fn item(&self) -> &RecordBatch {
        self.item.as_batch().expect("an item is a row of columns")
    }

    fn skipped(&self, variant: &VariantName, repeat: u32) -> CellRun {
        let item_id = self.item().column_by_name(ITEM_ID).and_then(|ids| text_at(ids, 0));
        let key = CellKey {
            item_id: item_id.unwrap_or_default().into(),
            variant: variant.clone(),
            repeat,
        };
        let mut cell = CellRun::new(key, variant.clone(), Scope::Cell, Trace::default());
        cell.skip();
        cell
    }

    pub fn walks_of(&self, scope: &Scope) -> &[Walk] {
        let start = self.walks.partition_point(|walk| walk.scope < *scope);
        &self.walks[start..self.walks.partition_point(|walk| walk.scope <= *scope)]
    }

    pub async fn run_stage(&self, pass: &Pass, stage: usize) {
        for leg in pass.sweep.graph.legs.iter().filter(|leg| leg.stage == stage) {
            let run = async |walk: &Walk| Frame::new(pass, self, walk).run(&leg.waves).await;
            match self.walks_of(&leg.scope) {
                [only] => run(only).await,
                walks => drop(join_all(walks.iter().map(run)).await),
            }
        }
    }

    /// What came of its shared nodes, and then of each of its cells.
    pub fn finish(&self, pass: &Pass) -> Vec<CellRun> {
        let (shared, cells) =
            self.walks.split_at(self.walks.len() - self.walks_of(&Scope::Cell).len());
        let mut ended = shared.iter().map(|walk| walk.finish(pass, &[])).collect_vec();
        let around = pass.stages.whole_run().walks.iter().chain(shared).collect_vec();
        let first = ended.len();
        let (variants, repeats) = (&pass.sweep.run.variants, pass.sweep.run.repeats);
        let mut walks = cells.iter();
        for cell in itertools::iproduct!(0..variants.len(), 1..=repeats)
            .filter(|_| !cells.is_empty() || !self.skipping.is_empty())
        {
            ended.push(match pass.original(cell) {
                _ if self.skipping.get(cell.0) == Some(&true) => {
                    self.skipped(&variants[cell.0].name, cell.1)
                }
                own if own == cell => {
                    walks.next().expect("each original has been walked").finish(pass, &around)
                }
                (original, _) => {
                    let original = &ended[first + original * repeats as usize];
                    let (variant, item_id) =
                        (variants[cell.0].name.clone(), original.key.item_id.clone());
                    original.twin(CellKey { item_id, variant, repeat: cell.1 })
                }
            });
        }
        ended
    }
}

impl Walk {
    fn runs(&self) -> impl Iterator<Item = &NodeRun> {
        self.runs.iter().filter_map(OnceLock::get)
    }

    /// The halts that count against it. Those of the cells before a shared node are the cells' own.
    fn halts(&self) -> impl Iterator<Item = &RowHalt> {
        let counts = |halt: &&RowHalt| {
            self.scope == Scope::Cell || halt.raised_in.as_ref() == Some(&self.scope)
        };
        self.runs()
            .flat_map(|run| run.halts.iter().chain(&run.left_out))
            .map(AsRef::as_ref)
            .filter(counts)
    }

    /// Its rows of a gathered table, each with the cell that it is about if that is another.
    pub fn rows_of(
        &self,
        sweep: &Sweep,
        table: &Gathered,
    ) -> impl Iterator<Item = (Option<CellKey>, Rows)> {
        let outputs = table
            .outputs
            .iter()
            .filter_map(|&(node, output)| Some(self.runs[node].get()?.output(output)));
        outputs.flatten().map(|Piece { path, rows }| {
            let key = path.variant.filter(|_| self.scope != Scope::Cell).map(|variant| CellKey {
                item_id: self.caller.key.item_id.clone(),
                variant: sweep.run.variants[variant].name.clone(),
                repeat: path.repeat.unwrap_or(1),
            });
            (key, rows.clone())
        })
    }

    /// `around` are the walks whose nodes this one shares, and whose fate too.
    fn finish(&self, pass: &Pass, around: &[&Self]) -> CellRun {
        let shared = around
            .iter()
            .flat_map(|walk| walk.halts())
            .filter(|halt| !halt.path.is_apart(&self.path));
        let halt = Halt::gravest(shared.chain(self.halts()).map(|halt| &halt.halt)).cloned();
        let status = halt.as_ref().map_or(Status::Done, Halt::status);
        let news = self.before.status.map_or(status.is_finished(), |before| before != status);
        if news && pass.mode == Mode::Live {
            // If the disk is full, the next intent stops the run, and the next pass records this.
            let _ = pass.sweep.run.journal.ended(&self.caller.key, status);
        }

        let mut trace = Trace::default();
        self.runs().for_each(|run| trace.append(run.trace.lock().take()));
        around
            .iter()
            .flat_map(|walk| walk.runs())
            .for_each(|run| trace.append(run.trace.lock().flags()));
        trace.tried_before |= status == Status::Failed;
        let tables = pass.sweep.graph.gathered.iter().enumerate();
        let rows = tables.flat_map(|(index, table)| {
            self.rows_of(&pass.sweep, table).map(move |(key, rows)| (index, key, rows))
        });
        let Caller { key, models, .. } = &self.caller;
        CellRun {
            halt,
            before: self.before,
            rows: rows.collect(),
            ..CellRun::new(key.clone(), models.clone(), self.scope.clone(), trace)
        }
    }
}
