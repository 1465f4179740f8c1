//! After the cells: the summary nodes, and the run folder's tables.

use arrow::array::RecordBatch;
use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;

use super::Sweep;
use super::tables::CellTables;
use crate::Result;
use crate::graph::ITEM_ID;
use crate::graph::checked::{SummaryNode, Whole};
use crate::graph::node::{Node, PortView};
use crate::graph::operator::Build;
use crate::journal::{Lock, RunFolder};
use crate::table::{Table, rows_where, stack_all, text_at};

impl Sweep {
    /// Runs the summary nodes and publishes the run's tables as one set. A summary node that fails
    /// costs only its own tables, which are left empty; the errors of such nodes are returned.
    pub fn publish(
        &self,
        written: CellTables,
        folder: &mut RunFolder,
        lock: &Lock,
    ) -> Result<Vec<crate::Error>> {
        let mut tables = Finished { sweep: self, written, summaries: Vec::new() };
        let mut failures = Vec::new();
        for node in &self.graph.summary_nodes {
            let outputs =
                self.summarise(node, |whole| tables.table(whole)).unwrap_or_else(|error| {
                    failures.push(error);
                    node.before_run.iter().map(|batch| batch.slice(0, 0)).collect()
                });
            tables.add_summary(outputs)?;
        }
        let published: Vec<_> = self.graph.published.iter().collect();
        published.into_par_iter().try_for_each(|(name, whole)| tables.stage(name, whole))?;

        folder.manifest.cells = std::mem::take(&mut tables.written.statuses);
        folder.publish(
            lock,
            &tables.written.staging,
            self.graph.published.keys().cloned().collect(),
        )?;
        Ok(failures)
    }

    /// Runs a summary node on the tables that `table` finds.
    pub(super) fn summarise(
        &self,
        summary: &SummaryNode,
        table: impl FnMut(&Whole) -> Result<Table>,
    ) -> Result<Vec<RecordBatch>> {
        let build = self.graph.pipeline.nodes[summary.declared].operator.build;
        let (Build::Table(operator) | Build::Either(operator, _)) = build else {
            unreachable!("only a table operator becomes a summary node")
        };
        let outputs = self.with_summary_node(summary, table, operator)?;
        Ok(outputs.into_iter().map(|(_, batch)| batch).collect())
    }

    /// Gives `work` a summary node whose ports have the tables that `table` finds.
    pub(super) fn with_summary_node<T>(
        &self,
        summary: &SummaryNode,
        mut table: impl FnMut(&Whole) -> Result<Table>,
        work: impl FnOnce(&Node<'_>) -> Result<T>,
    ) -> Result<T> {
        let Self { graph, run, .. } = self;
        let ports = summary.ports.iter().map(|(name, (whole, place))| {
            let (is_setup, place) = (matches!(whole, Whole::Setup(_)), place.clone());
            Ok((
                name.clone(),
                PortView {
                    table: Some(table(whole)?),
                    is_setup,
                    is_item: false,
                    members_of: None,
                    place,
                },
            ))
        });
        let phases: Vec<_> = graph.phases.iter().cloned().collect();
        let node = Node::new(&graph.pipeline, summary.declared, run, &run.variants[0].params)?;
        let done = ports.collect::<Result<_>>().and_then(|it| work(&node.with_ports(it, &phases)));
        done.map_err(|error| error.at(&graph.pipeline.nodes[summary.declared].keys.place))
    }

    /// A setup table without the rows of items that `--where`, `--limit` or `--shard` left out.
    pub(super) fn of_selected_items(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let all = self.items.column_by_name(ITEM_ID).filter(|all| self.order.len() < all.len());
        let Some(all) = all.filter(|_| batch.column_by_name(ITEM_ID).is_some()) else {
            return Ok(batch.clone());
        };
        let selected: HashSet<_> = self.order.iter().filter_map(|&row| text_at(all, row)).collect();
        rows_where(batch, ITEM_ID, |id| selected.contains(id))
    }
}

/// The tables, one below the other.
pub(super) fn stacked(tables: impl Iterator<Item = Result<Table>>) -> Result<Table> {
    Ok(stack_all(tables.map(|table| table?.load()).try_collect()?)?.into())
}

/// Every whole table, once the cells have ended.
struct Finished<'a> {
    sweep: &'a Sweep,
    written: CellTables,
    summaries: Vec<Vec<Table>>,
}

impl Finished<'_> {
    fn table(&self, whole: &Whole) -> Result<Table> {
        Ok(match whole {
            Whole::Setup(batch) => self.sweep.of_selected_items(batch)?.into(),
            Whole::Gathered(index) => self.written.gathered[*index].clone(),
            Whole::Engine(table) => self.written.engine[table].clone(),
            Whole::Summary { node, output } => self.summaries[*node][*output].clone(),
            Whole::Stack(parts) => stacked(parts.iter().map(|part| self.table(part)))?,
        })
    }

    /// Takes the next summary node's outputs. They go to the disk at once, under a name they are published by.
    fn add_summary(&mut self, outputs: Vec<RecordBatch>) -> Result<()> {
        let (node, published) = (self.summaries.len(), &self.sweep.graph.published);
        let save = |(output, batch): (usize, RecordBatch)| {
            let name = published.iter().find_map(|(name, whole)| match *whole {
                Whole::Summary { node: n, output: o } if (n, o) == (node, output) => {
                    Some(name.clone())
                }
                _ => None,
            });
            let name = name.unwrap_or_else(|| format!(".summary-{node}-{output}"));
            Table::from(batch).save(&self.written.staging.path(&name))
        };
        let saved = outputs.into_par_iter().enumerate().map(save).collect::<Result<_>>()?;
        self.summaries.push(saved);
        Ok(())
    }

    fn stage(&self, name: &str, whole: &Whole) -> Result<()> {
        let path = self.written.staging.path(name);
        match self.table(whole)? {
            Table::File(written, _) if written == path => Ok(()),
            table => table.save(&path).map(drop),
        }
    }
}
