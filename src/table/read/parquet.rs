//! Parquet files from any writer.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};

use super::grid::{Grid, Kind, Origin};
use super::limits;
use crate::table::values::nested_json;
use crate::{Result, bail};

/// Reads every row. Dates come as ISO text, and nested values as JSON text.
pub fn read(source: &str, bytes: Bytes) -> Result<Grid> {
    // Without the writer's own schema, dictionaries and views come as their plain types.
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(bytes, options)?;
    let size = |claimed: i64| usize::try_from(claimed).unwrap_or(usize::MAX);
    let groups = builder.metadata().row_groups().iter().map(|group| size(group.total_byte_size()));
    limits::FILE.check(groups.fold(0, usize::saturating_add))?;
    let rows = size(builder.metadata().file_metadata().num_rows());
    limits::ROWS.check(rows)?;
    limits::CELLS.check(rows.saturating_mul(builder.schema().fields().len()))?;

    let mut grid = Grid::keyed(source);
    for (index, field) in builder.schema().fields().iter().enumerate() {
        if grid.key(field.name())? != index {
            bail!("two columns are named `{}`", field.name());
        }
    }
    let mut read = 0;
    // Small batches, since a dictionary can unpack to far more than the file claims.
    for batch in builder.with_batch_size(64).build()? {
        let batch = batch?;
        for row in 0..batch.num_rows() {
            read += 1;
            for (column, array) in batch.columns().iter().enumerate() {
                set(&mut grid, &Origin::row(read), column, array, row)?;
            }
            grid.end_row(Origin::row(read))?;
        }
    }
    Ok(grid)
}

fn set(grid: &mut Grid, at: &Origin, column: usize, array: &dyn Array, row: usize) -> Result<()> {
    let kind = match array.data_type() {
        DataType::Null => return Ok(()),
        _ if array.is_null(row) => return Ok(()),
        DataType::Utf8 => {
            return grid.set(at, column, Kind::Text, array.as_string::<i32>().value(row));
        }
        nested if nested.is_nested() => {
            return grid.set(at, column, Kind::Nested, &nested_json(array, row).to_string());
        }
        // Some writers leave their strings unmarked.
        DataType::Binary => {
            let text = String::from_utf8_lossy(array.as_binary::<i32>().value(row));
            return grid.set(at, column, Kind::Text, &text);
        }
        DataType::Boolean => Kind::Boolean,
        number if number.is_numeric() => Kind::Number,
        _ => Kind::Text,
    };
    match ArrayFormatter::try_new(array, &FormatOptions::new())?.value(row).try_to_string()? {
        // This is how pandas writes a missing number.
        text if text == "NaN" => Ok(()),
        text => grid.set(at, column, kind, &text),
    }
}
