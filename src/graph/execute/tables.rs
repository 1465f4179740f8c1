//! The sink that streams cells' rows and the engine's own tables to parquet.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use itertools::Itertools;
use rayon::prelude::*;

use super::gather::Gatherer;
use super::{CellRun, Sink, Sweep};
use crate::graph::engine_tables::{CallRow, CellRow};
use crate::graph::people::QuestionRow;
use crate::graph::standard_tables::EngineTable;
use crate::graph::token_tables::TokenTables;
use crate::journal::{Exchange, Staging};
use crate::table::{Row, Table, TableWriter};
use crate::{CellKey, Result, Status};

/// Unused calls are read from the journal this many at a time.
const UNUSED_CHUNK: usize = 4096;

/// Writes what the cells produce to a staging folder, holding only a row group per table in memory.
pub struct TableSink {
    sweep: Arc<Sweep>,
    staging: Staging,
    gathered: Vec<Gatherer>,
    cells: TableWriter,
    calls: TableWriter,
    questions: TableWriter,
    totals: TokenTables,
    statuses: BTreeMap<Status, u64>,
}

/// The tables of all cells, complete.
pub struct CellTables {
    pub(super) staging: Staging,
    pub(super) gathered: Vec<Table>,
    pub(super) engine: BTreeMap<EngineTable, Table>,
    pub(super) statuses: BTreeMap<Status, u64>,
}

impl TableSink {
    /// Starts every table, so that each has its schema whatever happens to the cells.
    pub fn new(sweep: &Arc<Sweep>, staging: Staging) -> Result<Self> {
        let engine = |table: EngineTable| {
            TableWriter::create(&staging.path(table.as_ref()), &table.schema())
        };
        Ok(Self {
            gathered: Gatherer::all(&sweep.graph, &staging)?,
            cells: engine(EngineTable::Cells)?,
            calls: engine(EngineTable::Calls)?,
            questions: engine(EngineTable::Questions)?,
            totals: TokenTables::new(sweep.billed_phases()),
            statuses: BTreeMap::new(),
            sweep: sweep.clone(),
            staging,
        })
    }

    /// Adds the calls that no result rests on, and completes the files.
    pub fn close(mut self) -> Result<CellTables> {
        let row = |Exchange { key, counted, intent, mut reply }| {
            reply.iter_mut().for_each(|reply| self.sweep.models.reprice(&intent.model, reply));
            CallRow::new(key, counted, &intent, reply.as_ref(), false)
        };
        for chunk in &self.sweep.run.journal.index().unclaimed().map_ok(row).chunks(UNUSED_CHUNK) {
            self.calls.write(&CallRow::to_batch(&chunk.collect::<Result<Vec<_>>>()?))?;
        }
        let (tokens, blocks) = self.totals.finish();
        let write = |table: EngineTable, batch: RecordBatch| {
            Table::from(batch).save(&self.staging.path(table.as_ref())).map(|file| (table, file))
        };
        let engine = [
            (EngineTable::Cells, self.cells.finish()?),
            (EngineTable::Calls, self.calls.finish()?),
            (EngineTable::Questions, self.questions.finish()?),
            write(EngineTable::Tokens, Row::to_batch(&tokens))?,
            write(EngineTable::Blocks, Row::to_batch(&blocks))?,
        ];
        let gathered =
            self.gathered.into_iter().map(|table| table.finish(&self.sweep.graph)).try_collect()?;
        Ok(CellTables {
            staging: self.staging,
            gathered,
            engine: engine.into(),
            statuses: self.statuses,
        })
    }
}

impl Sink for TableSink {
    fn take(&mut self, mut cells: Vec<CellRun>) -> Result<()> {
        let take = |table: &mut Gatherer| table.take(&self.sweep.graph, &cells);
        // Where there are other items, they keep the cores busy, and the sink must not queue behind them.
        match self.sweep.item_count() {
            1 => self.gathered.par_iter_mut().try_for_each(take),
            _ => self.gathered.iter_mut().try_for_each(take),
        }?;
        let mut calls = Vec::with_capacity(cells.iter().map(|cell| cell.calls.len()).sum());
        let (mut rows, mut questions) = (Vec::with_capacity(cells.len()), Vec::new());
        for cell in &mut cells {
            cell.calls.iter().for_each(|call| self.totals.add_call(call));
            cell.prompts
                .iter()
                .for_each(|prompt| self.totals.add_prompt(&cell.key.variant, prompt));
            calls.append(&mut cell.calls);
            questions.append(&mut cell.questions);
            if !cell.is_shared() {
                *self.statuses.entry(cell.status()).or_default() += 1;
                rows.push(cell_row(cell));
            }
        }
        self.cells.write(&CellRow::to_batch(&rows))?;
        self.calls.write(&CallRow::to_batch(&calls))?;
        self.questions.write(&QuestionRow::to_batch(&questions))
    }
}

pub(super) fn cell_row(cell: &CellRun) -> CellRow {
    let CellKey { item_id, variant, repeat } = cell.key.clone();
    let (status, reason) = (cell.status(), cell.halt.as_ref().map(|halt| halt.reason().to_owned()));
    CellRow { item_id, variant, repeat, status, reason, first_try_failed: cell.first_try_failed }
}
