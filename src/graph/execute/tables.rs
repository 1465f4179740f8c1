//! The sink that streams cells' rows and the engine's own tables to parquet.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use itertools::Itertools;

use super::{CellRun, Sink, Sweep};
use crate::graph::checked::Gathered;
use crate::graph::engine_tables::{CallRow, CellRow, EngineTable, keyed_schema};
use crate::graph::ledger::Ledger;
use crate::graph::people::QuestionRow;
use crate::graph::wiring::Scope;
use crate::journal::{Exchange, Staging};
use crate::table::{Column, Row, Rows, Table, TableWriter, assemble};
use crate::{CellKey, Result, Status};

/// Unused calls are read from the journal this many at a time.
const UNUSED_CHUNK: usize = 4096;

/// Rows get their keys this many at a time, since one cell can have millions.
const KEYED_CHUNK: usize = 16_384;

/// Writes what the cells produce to a staging folder, holding only a row group per table in memory.
pub struct TableSink {
    sweep: Arc<Sweep>,
    staging: Staging,
    gathered: Vec<TableWriter>,
    cells: TableWriter,
    calls: TableWriter,
    questions: TableWriter,
    ledger: Ledger,
    statuses: BTreeMap<Status, u64>,
}

/// The tables of all cells, complete.
pub struct Written {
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
        let gathered = |table: &Gathered| {
            TableWriter::create(&staging.path(&table.name), &keyed_schema(&table.columns))
        };
        Ok(Self {
            gathered: sweep.graph.gathered.iter().map(gathered).try_collect()?,
            cells: engine(EngineTable::Cells)?,
            calls: engine(EngineTable::Calls)?,
            questions: engine(EngineTable::Questions)?,
            ledger: Ledger::new(sweep.ledger_rows()),
            statuses: BTreeMap::new(),
            sweep: sweep.clone(),
            staging,
        })
    }

    /// Adds the calls that no result rests on, and completes the files.
    pub fn close(mut self) -> Result<Written> {
        let row = |Exchange { key, counted, intent, mut reply }| {
            reply.iter_mut().for_each(|reply| self.sweep.models.reprice(&intent.model, reply));
            CallRow::new(key, counted, &intent, reply.as_ref(), false)
        };
        for chunk in &self.sweep.run.journal.index().unclaimed().map_ok(row).chunks(UNUSED_CHUNK) {
            self.calls.write(&CallRow::to_batch(&chunk.collect::<Result<Vec<_>>>()?))?;
        }
        let (tokens, blocks) = self.ledger.finish();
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
        let gathered = self.gathered.into_iter().map(TableWriter::finish).try_collect()?;
        Ok(Written {
            staging: self.staging,
            gathered,
            engine: engine.into(),
            statuses: self.statuses,
        })
    }
}

impl Sink for TableSink {
    fn take(&mut self, mut cells: Vec<CellRun>) -> Result<()> {
        for (index, (table, writer)) in
            self.sweep.graph.gathered.iter().zip(&mut self.gathered).enumerate()
        {
            let scopes =
                table.outputs.iter().map(|&(node, _)| &self.sweep.graph.cell_nodes[node].scope);
            gather(table, index, scopes.max(), &cells, writer)?;
        }
        let mut calls = Vec::with_capacity(cells.iter().map(|cell| cell.calls.len()).sum());
        let (mut rows, mut questions) = (Vec::with_capacity(cells.len()), Vec::new());
        for cell in &mut cells {
            cell.calls.iter().for_each(|call| self.ledger.add_call(call));
            cell.prompts
                .iter()
                .for_each(|prompt| self.ledger.add_prompt(&cell.key.variant, prompt));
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

fn cell_row(cell: &CellRun) -> CellRow {
    let CellKey { item_id, variant, repeat } = cell.key.clone();
    let (status, reason) = (cell.status(), cell.halt.as_ref().map(|halt| halt.reason().to_owned()));
    CellRow { item_id, variant, repeat, status, reason, first_try_failed: cell.first_try_failed }
}

/// Writes the cells' rows of one table, each behind its cell's key.
fn gather(
    table: &Gathered,
    index: usize,
    scope: Option<&Scope>,
    cells: &[CellRun],
    writer: &mut TableWriter,
) -> Result<()> {
    let null_row = || assemble(&table.columns, 1, |_| None).map(Rows::from);
    let null_row = table.every_cell.then(null_row).transpose()?;
    let (mut pending, mut rows) = (Vec::new(), 0);
    for cell in cells {
        let own = cell.rows.iter().filter(|(of, ..)| *of == index);
        let mut own =
            own.map(|(_, key, rows)| (key.as_ref().unwrap_or(&cell.key), rows)).peekable();
        let padding =
            null_row.as_ref().filter(|_| own.peek().is_none() && Some(&cell.scope) == scope);
        let all = own.chain(padding.map(|row| (&cell.key, row)));
        for (key, slice) in
            all.flat_map(|(key, rows)| rows.slices(KEYED_CHUNK).map(move |slice| (key, slice)))
        {
            rows += slice.len();
            pending.push((key, slice));
            if rows >= KEYED_CHUNK {
                writer.write(&keyed(table, std::mem::take(&mut pending))?)?;
                rows = 0;
            }
        }
    }
    writer.write(&keyed(table, pending)?)
}

pub(super) fn keyed(table: &Gathered, pieces: Vec<(&CellKey, Rows)>) -> Result<RecordBatch> {
    let keys: Vec<&CellKey> =
        pieces.iter().flat_map(|(key, rows)| std::iter::repeat_n(*key, rows.len())).collect();
    let mut columns = vec![
        Column::to_array(keys.iter().map(|key| Some(&key.item_id))),
        Column::to_array(keys.iter().map(|key| Some(&key.variant))),
        Column::to_array(keys.iter().map(|key| Some(&key.repeat))),
    ];
    let pieces = pieces.into_iter().map(|(_, rows)| rows).collect_vec();
    columns.extend_from_slice(Rows::stack(&pieces, &table.columns)?.columns());
    Ok(RecordBatch::try_new(keyed_schema(&table.columns), columns)?)
}
