//! What comes between two stages: tables over all the cells so far, and the nodes that run once per run.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use itertools::Itertools;

use super::gather::keyed;
use super::halts::RowHalt;
use super::node_run::NodeRun;
use super::partition::Partition;
use super::{Pass, Sweep};
use crate::graph::checked::{StageTable, Whole};
use crate::graph::hide_truth;
use crate::graph::keyed_table::KeyedTable;
use crate::graph::path::Path;
use crate::table::Table;
use crate::{Halt, Result};

/// What every item can read of the stages so far.
pub(super) struct Stages {
    tables: Vec<OnceLock<Made>>,
    /// Where the nodes run whose scope is the run.
    whole_run: OnceLock<Partition>,
}

/// A [`StageTable`] with its rows.
pub(super) struct Made {
    pub rows: KeyedTable,
    /// Its doubt, and the halt of all that would read it.
    pub left: NodeRun,
}

impl Stages {
    pub fn new(sweep: &Sweep) -> Self {
        Self {
            tables: sweep.graph.stage_tables.iter().map(|_| OnceLock::new()).collect(),
            whole_run: OnceLock::new(),
        }
    }

    pub fn table(&self, index: usize) -> &Made {
        self.tables[index].get().expect("it is made before its stage")
    }

    pub fn whole_run(&self) -> &Partition {
        self.whole_run.get().expect("it starts before the first stage")
    }
}

impl Pass {
    /// Makes all that a stage reads from the `items` as they are after the stage before, and gives them back.
    pub(super) async fn begin_stage(
        self: &Arc<Self>,
        stage: usize,
        mut items: Vec<Partition>,
    ) -> Result<Vec<Partition>> {
        if stage == 0 {
            let whole_run = self.whole_run_partition()?;
            self.stages.whole_run.get_or_init(|| whole_run);
        }
        if self.sweep.graph.stage_tables.iter().any(|table| table.stage == stage) {
            let pass = self.clone();
            let making = tokio::task::spawn_blocking(move || {
                pass.make_tables(stage, &items).map(|()| items)
            });
            items = making
                .await
                .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?;
        }
        self.stages.whole_run().run_stage(self, stage).await;
        Ok(items)
    }

    fn make_tables(&self, stage: usize, items: &[Partition]) -> Result<()> {
        let Sweep { graph, run, .. } = &*self.sweep;
        let partitions = [self.stages.whole_run()].into_iter().chain(items).collect();
        let mut so_far = SoFar { sweep: &self.sweep, partitions, summaries: HashMap::default() };
        for (table, slot) in graph
            .stage_tables
            .iter()
            .zip(&self.stages.tables)
            .filter(|(table, _)| table.stage == stage)
        {
            let mut left = NodeRun {
                doubt: so_far.runs(table).filter_map(|run| run.doubt).sum1(),
                ..NodeRun::default()
            };
            let rows = match so_far.unfinished(table) {
                Some(halt) => Err(halt),
                None => {
                    so_far.table(&table.table).and_then(|table| table.load()).map_err(Halt::from)
                }
            };
            let rows = match rows {
                Ok(rows) => KeyedTable::new(hide_truth(&rows, run), &run.variants)?,
                Err(halt) => {
                    left.halts
                        .push(RowHalt { path: Path::default(), halt, raised_in: None }.into());
                    KeyedTable::Common(Vec::new())
                }
            };
            slot.get_or_init(|| Made { rows, left });
        }
        Ok(())
    }
}

/// The whole tables of the stages that have ended.
struct SoFar<'a> {
    sweep: &'a Sweep,
    partitions: Vec<&'a Partition>,
    summaries: HashMap<usize, Vec<Table>>,
}

impl SoFar<'_> {
    fn runs(&self, table: &StageTable) -> impl Iterator<Item = &NodeRun> {
        let walks = self.partitions.iter().flat_map(|partition| &partition.walks);
        walks.flat_map(|walk| table.sources.iter().filter_map(|&node| walk.runs[node].get()))
    }

    /// A table that lacks rows which are still to come would have every call after it paid for twice.
    fn unfinished(&self, table: &StageTable) -> Option<Halt> {
        let halts = self.runs(table).flat_map(|run| &run.halts).map(|it| &it.halt);
        let halt = Halt::gravest(halts).filter(|halt| !halt.status().is_finished())?;
        Some(halt.clone().of("it needs all the cells of an earlier stage, and one has not ended"))
    }

    fn table(&mut self, whole: &Whole) -> Result<Table> {
        let sweep = self.sweep;
        Ok(match *whole {
            Whole::Setup(ref batch) => sweep.of_selected_items(batch)?.into(),
            Whole::Gathered(index) => {
                let table = &sweep.graph.gathered[index];
                let walks = self.partitions.iter().flat_map(|partition| &partition.walks);
                let rows = walks
                    .flat_map(|walk| {
                        walk.rows_of(sweep, table)
                            .map(move |(key, rows)| (key.unwrap_or(walk.caller.key.clone()), rows))
                    })
                    .collect_vec();
                keyed(table, rows)?.into()
            }
            Whole::Summary { node, output } => {
                if !self.summaries.contains_key(&node) {
                    let outputs = sweep
                        .summarise(&sweep.graph.summary_nodes[node], |whole| self.table(whole))?;
                    let outputs = outputs
                        .iter()
                        .map(|batch| crate::table::without_views(batch).map(Table::from));
                    self.summaries.insert(node, outputs.try_collect()?);
                }
                self.summaries[&node][output].clone()
            }
            Whole::Stack(ref parts) => {
                super::publish::stacked(parts.iter().map(|part| self.table(part)))?
            }
            Whole::Engine(_) => unreachable!("no stage may read it"),
        })
    }
}
