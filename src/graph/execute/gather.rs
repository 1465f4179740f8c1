//! Stacking the rows that cell nodes give, over all cells, each behind its cell's key.

use std::path::PathBuf;

use arrow::array::RecordBatch;
use itertools::Itertools;

use super::CellRun;
use crate::graph::Graph;
use crate::graph::checked::Gathered;
use crate::graph::engine_tables::keyed_schema;
use crate::graph::scope::Scope;
use crate::journal::Staging;
use crate::table::{Column, Rows, Table, TableWriter, assemble};
use crate::{CellKey, Result};

/// Rows get their keys this many at a time, since one cell can have millions.
const KEYED_CHUNK: usize = 16_384;
/// A parquet file that is being written takes memory for each column, and the tables of a long chain
/// have as many in all as the square of its length. Past this many, they are written one at a time.
const OPEN_COLUMNS: usize = 4096;
/// Until then each holds back this many rows, which share their values with the tables before it.
const HELD_ROWS: usize = 1024;

/// Writes one gathered table.
pub(super) struct Gatherer {
    index: usize,
    path: PathBuf,
    /// Made when there is something to write.
    writer: Option<TableWriter>,
    takes_turns: bool,
    /// The row for a cell that has none, and the scope of the cells that should have one.
    padding: Option<(Rows, Scope)>,
    pending: Vec<(CellKey, Rows)>,
    pending_rows: usize,
}

impl Gatherer {
    pub fn all(graph: &Graph, staging: &Staging) -> Result<Vec<Self>> {
        let columns: usize = graph.gathered.iter().map(|table| table.columns.fields().len()).sum();
        let gatherer = |(index, table): (usize, &Gathered)| {
            let scope =
                table.outputs.iter().map(|&(node, _)| graph.cell_nodes[node].scope.clone()).max();
            let nulls =
                table.every_cell.then(|| assemble(&table.columns, 1, |_| None)).transpose()?;
            let (path, padding) = (staging.path(&table.name), nulls.map(Rows::from).zip(scope));
            let takes_turns = columns > OPEN_COLUMNS;
            Ok(Self {
                index,
                path,
                writer: None,
                takes_turns,
                padding,
                pending: Vec::new(),
                pending_rows: 0,
            })
        };
        graph.gathered.iter().enumerate().map(gatherer).collect()
    }

    pub fn take(&mut self, graph: &Graph, cells: &[CellRun]) -> Result<()> {
        let (index, padding) = (self.index, self.padding.clone());
        for cell in cells {
            let own = cell.rows[cell.rows.partition_point(|(of, ..)| *of < index)..].iter();
            let own = own.take_while(|(of, ..)| *of == index);
            let mut own =
                own.map(|(_, key, rows)| (key.as_ref().unwrap_or(&cell.key), rows)).peekable();
            let padding =
                padding.as_ref().filter(|(_, scope)| own.peek().is_none() && cell.scope == *scope);
            for (key, rows) in own.chain(padding.map(|(nulls, _)| (&cell.key, nulls))) {
                for slice in rows.slices(KEYED_CHUNK) {
                    self.pending_rows += slice.len();
                    self.pending.push((key.clone(), slice));
                    if self.pending_rows >= KEYED_CHUNK {
                        self.write(graph)?;
                    }
                }
            }
        }
        let least = if self.takes_turns { HELD_ROWS } else { 1 };
        if self.pending_rows >= least { self.write(graph) } else { Ok(()) }
    }

    fn write(&mut self, graph: &Graph) -> Result<()> {
        let batch = keyed(&graph.gathered[self.index], std::mem::take(&mut self.pending))?;
        self.pending_rows = 0;
        let writer = self
            .writer
            .take()
            .map_or_else(|| TableWriter::create(&self.path, &batch.schema()), Ok)?;
        let writer = self.writer.insert(writer);
        writer.write(&batch)?;
        if self.takes_turns { writer.end_row_group() } else { Ok(()) }
    }

    pub fn finish(mut self, graph: &Graph) -> Result<Table> {
        self.write(graph)?;
        self.writer.expect("writing has made it").finish()
    }
}

/// The pieces as one table.
pub(super) fn keyed(table: &Gathered, pieces: Vec<(CellKey, Rows)>) -> Result<RecordBatch> {
    let keys =
        pieces.iter().flat_map(|(key, rows)| std::iter::repeat_n(key, rows.len())).collect_vec();
    let mut columns = vec![
        Column::to_array(keys.iter().map(|key| Some(&key.item_id))),
        Column::to_array(keys.iter().map(|key| Some(&key.variant))),
        Column::to_array(keys.iter().map(|key| Some(&key.repeat))),
    ];
    let pieces = pieces.into_iter().map(|(_, rows)| rows).collect_vec();
    columns.extend_from_slice(Rows::stack(&pieces, &table.columns)?.columns());
    Ok(RecordBatch::try_new(keyed_schema(&table.columns), columns)?)
}
