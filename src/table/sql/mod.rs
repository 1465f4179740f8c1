//! SQL over a set of tables, and over nothing else.
//!
//! `statement` checks a query and finds what it reads; polars runs it, with svep's `functions` and a
//! corrected `plan`. polars has Arrow types of its
//! own, so tables cross over, both ways, as parquet.

mod functions;
mod nested;
mod plan;
mod statement;

use std::io::Cursor;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchReader, StringArray};
use arrow::compute::{self, CastOptions, SortColumn};
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use indexmap::IndexSet;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use polars::io::HiveOptions;
use polars::prelude::{
    DataFrame, IntoLazy, LazyFrame, ParquetCompression, ParquetReader, ParquetWriter, PlRefPath,
    PolarsError, ScanArgsParquet, SerReader,
};
use polars::sql::SQLContext;
use serde_json::Value;

use self::statement::{Outline, outline};
use super::{Table, column_names, is_nested, read};
use crate::{Error, Result, bail};

/// A result's columns may hold this much text each.
const MOST_BYTES: usize = i32::MAX as usize;

/// The tables that a query reads, without those that its `WITH` defines.
pub fn tables_named(sql: &str) -> Result<Vec<String>> {
    on_deep_stack(|| Ok(outline(sql)?.tables.into_iter().collect()))
}

/// Runs one `SELECT`. The result has only text, `Int64`, `Float64`, boolean and timestamp columns.
/// Its rows come in the same order every time, and sorted if they are grouped or joined with no `ORDER BY`.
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
    let mut context = SQLContext::new().with_function_registry(Arc::new(functions::Functions));
    for (name, table) in tables {
        context.register(name, frame(table, outline).map_err(|error| error.at(name))?);
    }
    let mut query = outline.query.clone();
    let sql = if nested::read_as_json(&mut query) { &query.to_string() } else { sql };
    let result = context.execute(sql).and_then(plan::corrected).and_then(LazyFrame::collect);
    let fields = tables.iter().flat_map(|(_, table)| table.schema().fields().to_vec());
    let columns = fields.filter(|field| is_nested(field)).map(|field| field.name().clone());
    batch(
        result.map_err(|error| explained(&error, tables))?,
        &nested::names(&query, columns.collect()),
    )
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

/// The columns with `nested` names hold JSON.
fn batch(mut frame: DataFrame, nested: &IndexSet<String>) -> Result<RecordBatch> {
    for column in frame.columns() {
        if column
            .str()
            .is_ok_and(|texts| texts.iter().flatten().map(str::len).sum::<usize>() > MOST_BYTES)
        {
            bail!("the result's column `{}` is past the limit of 2 GiB", column.name());
        }
    }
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
    let column = |(name, array): (&str, &ArrayRef)| {
        // A join puts the table's name after a column's.
        let holds_json =
            nested.contains(name.split(':').next().unwrap_or(name)) || nested.contains(name);
        let values = plain(array, holds_json)?;
        let field = Field::new(name, values.data_type().clone(), true);
        let is_nested =
            array.data_type().is_nested() || holds_json && *values.data_type() == DataType::Utf8;
        Ok((if is_nested { super::nested(field) } else { field }, values))
    };
    let columns = column_names(&schema).into_iter().zip(batch.columns()).map(column);
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
}

/// A list of JSON texts as a list of what they stand for.
fn with_members_read(mut list: Value) -> Value {
    for member in list.as_array_mut().into_iter().flatten() {
        let json = member.as_str().filter(|text| text.starts_with(['[', '{']));
        if let Some(read) = json.and_then(|json| serde_json::from_str(json).ok()) {
            *member = read;
        }
    }
    list
}

fn plain(array: &ArrayRef, holds_json: bool) -> Result<ArrayRef> {
    let target = match array.data_type() {
        DataType::Boolean => DataType::Boolean,
        DataType::Timestamp(unit, zone) => DataType::Timestamp(*unit, zone.clone()),
        DataType::Date32 => DataType::Timestamp(TimeUnit::Millisecond, None),
        integer if integer.is_integer() => DataType::Int64,
        number if number.is_numeric() => DataType::Float64,
        nested if nested.is_nested() => {
            let read = if holds_json { with_members_read } else { std::convert::identity };
            let json = |row| {
                array
                    .is_valid(row)
                    .then(|| read(super::values::nested_json(array, row)).to_string())
            };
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
    let known: IndexSet<_> = schemas.iter().flat_map(column_names).collect();
    match missing {
        Some(name) if !known.contains(name) => Error::unknown("column", name, known),
        _ => Error::new(message),
    }
}

#[cfg(test)]
mod tests;
