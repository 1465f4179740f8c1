//! SQL over a set of tables, and over nothing else.
//!
//! `statement` checks a query and finds what it reads; polars runs it. polars has Arrow types of its
//! own, so tables cross over, both ways, as parquet.

mod statement;

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchReader, StringArray};
use arrow::compute::{self, CastOptions, SortColumn};
use arrow::datatypes::{DataType, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use polars::io::HiveOptions;
use polars::prelude::{
    DataFrame, IntoLazy, LazyFrame, ParquetCompression, ParquetReader, ParquetWriter, PlRefPath,
    PolarsError, ScanArgsParquet, SerReader,
};
use polars::sql::SQLContext;

use self::statement::{Outline, outline};
use super::{Table, column_names, read};
use crate::{Error, Result};

/// The tables that a query reads, without those that its `WITH` defines.
pub fn tables_named(sql: &str) -> Result<Vec<String>> {
    on_deep_stack(|| Ok(outline(sql)?.tables.into_iter().collect()))
}

/// Runs one `SELECT`. The result has only text, `Int64`, `Float64`, boolean and timestamp columns.
/// Grouped or joined rows with no `ORDER BY` come sorted, so that they are the same every time.
pub fn query(sql: &str, tables: &[(String, Table)]) -> Result<RecordBatch> {
    on_deep_stack(|| answer(sql, tables))
}

/// The parser and polars recurse with large frames, and the caller may be on a small stack.
fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(64 << 20);
        let work = || read::caught("the SQL engine cannot run this query", work);
        thread.spawn_scoped(scope, work)?.join().expect("panics are caught")
    })
}

fn answer(sql: &str, tables: &[(String, Table)]) -> Result<RecordBatch> {
    let outline = outline(sql)?;
    let named = |name: &String| {
        let known = || tables.iter().map(|(name, _)| name);
        let table = tables.iter().find(|(known, _)| known == name);
        table.ok_or_else(|| Error::unknown("table", name, known()))
    };
    let tables = outline.tables.iter().map(named).collect::<Result<Vec<_>>>()?;
    let batch = run(sql, &outline, &tables)?;
    if outline.is_unordered { sorted(&batch) } else { Ok(batch) }
}

fn run(sql: &str, outline: &Outline, tables: &[&(String, Table)]) -> Result<RecordBatch> {
    let mut context = SQLContext::new();
    for (name, table) in tables {
        context.register(name, frame(table, outline).map_err(|error| error.at(name))?);
    }
    let result = context.execute(sql).and_then(LazyFrame::collect);
    batch(result.map_err(|error| explained(&error, tables))?)
}

fn frame(table: &Table, outline: &Outline) -> Result<LazyFrame> {
    let frame = match table {
        Table::File(path, _) => {
            let hive_options = HiveOptions::new_disabled();
            let plain = ScanArgsParquet { glob: false, hive_options, ..Default::default() };
            PlRefPath::try_from_path(&std::path::absolute(path)?)
                .and_then(|path| LazyFrame::scan_parquet(path, plain))
        }
        Table::Memory(batch) => {
            let names = column_names(batch.schema_ref());
            // The first column always crosses, as `count(*)` needs one.
            let is_used = |&at: &usize| {
                at == 0 || outline.columns.as_ref().is_none_or(|used| used.contains(names[at]))
            };
            let batch = batch.project(&(0..names.len()).filter(is_used).collect::<Vec<_>>())?;
            let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None)?;
            writer.write(&batch)?;
            ParquetReader::new(Cursor::new(writer.into_inner()?)).finish().map(IntoLazy::lazy)
        }
    };
    frame.map_err(Error::new)
}

fn batch(mut frame: DataFrame) -> Result<RecordBatch> {
    let mut bytes = Vec::new();
    let writer = ParquetWriter::new(&mut bytes).with_compression(ParquetCompression::Uncompressed);
    writer.finish(&mut frame).map_err(Error::new)?;
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let reader =
        ParquetRecordBatchReaderBuilder::try_new_with_options(bytes::Bytes::from(bytes), options)?
            .with_batch_size(frame.height().max(1))
            .build()?;
    let schema = reader.schema();
    let batch = compute::concat_batches(&schema, &reader.collect::<Result<Vec<_>, _>>()?)?;
    let columns = column_names(&schema).into_iter().zip(batch.columns());
    let columns = columns.map(|(name, array)| Ok((name, plain(array)?, true)));
    Ok(RecordBatch::try_from_iter_with_nullable(columns.collect::<Result<Vec<_>>>()?)?)
}

fn plain(array: &ArrayRef) -> Result<ArrayRef> {
    let target = match array.data_type() {
        DataType::Boolean => DataType::Boolean,
        DataType::Timestamp(unit, zone) => DataType::Timestamp(*unit, zone.clone()),
        DataType::Date32 => DataType::Timestamp(TimeUnit::Millisecond, None),
        integer if integer.is_integer() => DataType::Int64,
        number if number.is_numeric() => DataType::Float64,
        nested if nested.is_nested() => {
            let json = |row| array.is_valid(row).then(|| read::nested_json(array, row).to_string());
            return Ok(Arc::new((0..array.len()).map(json).collect::<StringArray>()));
        }
        _ => DataType::Utf8,
    };
    let exactly = CastOptions { safe: false, ..CastOptions::default() };
    Ok(compute::cast_with_options(array, &target, &exactly)?)
}

fn sorted(batch: &RecordBatch) -> Result<RecordBatch> {
    let by = |values: &ArrayRef| SortColumn { values: values.clone(), options: None };
    let order =
        compute::lexsort_to_indices(&batch.columns().iter().map(by).collect::<Vec<_>>(), None)?;
    Ok(compute::take_record_batch(batch, &order)?)
}

/// polars' message without its query plan, or for an unknown column svep's own.
fn explained(error: &PolarsError, tables: &[&(String, Table)]) -> Error {
    let message = error.to_string();
    let message = message.split("\n\n").next().unwrap_or_default();
    let openings = ["unable to find column \"", "no column named '", "not found: \""];
    let missing = openings.iter().find_map(|opening| {
        message.split_once(opening)?.1.split(&opening[opening.len() - 1..]).next()
    });
    let schemas: Vec<_> = tables.iter().map(|(_, table)| table.schema()).collect();
    let known: indexmap::IndexSet<_> = schemas.iter().flat_map(column_names).collect();
    match missing {
        Some(name) if !known.contains(name) => Error::unknown("column", name, known),
        _ => Error::new(message),
    }
}

#[cfg(test)]
mod tests;
