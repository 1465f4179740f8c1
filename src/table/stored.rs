//! Whole tables, in memory or in parquet files.

use std::path::{Path, PathBuf};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use rayon::prelude::*;

use super::views::{plain_schema, with_views};
use super::{Row, conform};
use crate::{Error, Result};

/// A file is read this many rows at a time, or about this many bytes.
const BATCH_ROWS: usize = 16_384;
const BATCH_BYTES: usize = 16 << 20;
/// A row group is held in memory until it is this large.
const ROW_GROUP_BYTES: usize = 4 << 20;

/// A whole table. One in a file is read only as far as it is asked for.
#[derive(Debug, Clone)]
pub enum Table {
    /// All its rows are at hand.
    Memory(RecordBatch),
    /// It is a parquet file with this schema.
    File(PathBuf, SchemaRef),
}

impl Table {
    /// Opens a parquet file that svep wrote.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self::File(path.to_owned(), parquet_reader(path)?.schema().clone()))
    }

    /// The table's columns.
    pub fn schema(&self) -> SchemaRef {
        match self {
            Self::Memory(batch) => batch.schema(),
            Self::File(_, schema) => schema.clone(),
        }
    }

    /// How many rows it has.
    pub fn num_rows(&self) -> Result<usize> {
        Ok(match self {
            Self::Memory(batch) => batch.num_rows(),
            Self::File(path, _) => {
                parquet_reader(path)?.metadata().file_metadata().num_rows() as usize
            }
        })
    }

    /// Streams the named columns, which come in the table's own order.
    pub fn scan(
        &self,
        columns: &[impl AsRef<str>],
    ) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + Send>> {
        let schema = self.schema();
        let known = || schema.fields().iter().map(|field| field.name());
        let index =
            |name: &str| schema.index_of(name).map_err(|_| Error::unknown("column", name, known()));
        let mut indices =
            columns.iter().map(|name| index(name.as_ref())).collect::<Result<Vec<_>>>()?;
        indices.sort_unstable();
        indices.dedup();
        match self {
            Self::Memory(batch) => Ok(Box::new(std::iter::once(Ok(batch.project(&indices)?)))),
            Self::File(path, _) => {
                let builder = parquet_reader(path)?;
                let mask = ProjectionMask::roots(builder.parquet_schema(), indices);
                let rows = batch_rows(builder.metadata());
                let batches = builder.with_projection(mask).with_batch_size(rows).build()?;
                let empty = RecordBatch::new_empty(batches.schema());
                let mut batches = batches.map(|batch| Ok(batch?)).peekable();
                let none = batches.peek().is_none().then_some(Ok(empty));
                Ok(Box::new(batches.chain(none)))
            }
        }
    }

    /// The named columns as one batch, in the table's own order.
    pub fn select(&self, columns: &[impl AsRef<str>]) -> Result<RecordBatch> {
        self.select_long(columns, |_| false)
    }

    /// As [`Self::select`], with the texts in columns that `are_long` as views, which can hold
    /// over 2 GB and share their text with the rows that are picked from them.
    pub fn select_long(
        &self,
        columns: &[impl AsRef<str>],
        are_long: impl Fn(&str) -> bool,
    ) -> Result<RecordBatch> {
        let batches = self.scan(columns)?.map(|batch| with_views(&batch?, &are_long));
        let batches = batches.collect::<Result<Vec<_>>>()?;
        Ok(concat_batches(batches[0].schema_ref(), &batches)?)
    }

    /// Writes it to a parquet file, a batch at a time.
    pub fn save(&self, path: &Path) -> Result<Self> {
        let schema = self.schema();
        let mut writer = TableWriter::create(path, &schema)?;
        self.scan(&column_names(&schema))?.try_for_each(|batch| writer.write(&batch?))?;
        writer.finish()
    }

    /// Every column as one batch.
    pub fn load(&self) -> Result<RecordBatch> {
        self.select(&column_names(&self.schema()))
    }

    /// Every row, reading only the columns that `R` has. An optional one that is missing is null.
    pub fn rows<R: Row>(&self) -> Result<Vec<R>> {
        let (wanted, own, mut rows) = (R::schema(), self.schema(), Vec::new());
        let present = column_names(&wanted).into_iter().filter(|name| own.index_of(name).is_ok());
        for batch in self.scan(&present.chain(R::required()).collect::<Vec<_>>())? {
            rows.append(&mut R::from_batch(&conform(batch?, &wanted)?)?);
        }
        Ok(rows)
    }

    /// Visits the rows side by side, with one batch of them in memory at a time.
    pub fn each_row<R: Row>(&self, visit: impl Fn(R) -> Result<()> + Sync) -> Result<()> {
        let rows = |batch: Result<RecordBatch>| R::from_batch(&conform(batch?, &R::schema())?);
        let mut batches = self.scan(&column_names(&self.schema()))?;
        batches.try_for_each(|batch| rows(batch)?.into_par_iter().try_for_each(&visit))
    }
}

impl From<RecordBatch> for Table {
    fn from(batch: RecordBatch) -> Self {
        Self::Memory(batch)
    }
}

/// The names of a schema's columns.
pub fn column_names(schema: &SchemaRef) -> Vec<&str> {
    schema.fields().iter().map(|field| field.name().as_str()).collect()
}

fn batch_rows(file: &ParquetMetaData) -> usize {
    let groups = file.row_groups().iter();
    let widest = groups.map(|group| group.total_byte_size() / group.num_rows().max(1)).max();
    (BATCH_BYTES / widest.unwrap_or(0).max(1) as usize).clamp(1, BATCH_ROWS)
}

/// Opens a parquet file, naming it in any error.
pub(crate) fn parquet_reader(
    path: &Path,
) -> Result<ParquetRecordBatchReaderBuilder<std::fs::File>> {
    let file = fs_err::File::open(path)?.into_file();
    ParquetRecordBatchReaderBuilder::try_new(file)
        .map_err(|error| Error::new(error).at(path.display()))
}

/// Writes a table to a parquet file, a batch at a time.
pub struct TableWriter {
    path: PathBuf,
    schema: SchemaRef,
    writer: ArrowWriter<fs_err::File>,
}

impl TableWriter {
    /// Starts the file. It has this schema even if no rows follow, with plain text in place of views.
    pub fn create(path: &Path, schema: &SchemaRef) -> Result<Self> {
        let schema = plain_schema(schema);
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            // Pages that fit the processor's cache are encoded faster, and in less memory.
            .set_data_page_size_limit(128 << 10)
            .set_data_page_row_count_limit(4096)
            .set_dictionary_page_size_limit(64 << 10)
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .build();
        let writer =
            ArrowWriter::try_new(fs_err::File::create(path)?, schema.clone(), Some(properties))?;
        Ok(Self { path: path.to_owned(), schema, writer })
    }

    /// Appends rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.writer.write(batch)?)
    }

    /// Writes out the rows so far, and frees the memory that each column takes meanwhile.
    pub fn end_row_group(&mut self) -> Result<()> {
        Ok(self.writer.flush()?)
    }

    /// Completes the file.
    pub fn finish(self) -> Result<Table> {
        self.writer.close()?;
        Ok(Table::File(self.path, self.schema))
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::DataType;

    use super::*;
    use crate::table::row;

    row! {
        struct Answer {
            id: String,
            text: String,
        }
    }

    #[test]
    fn long_texts_are_read_a_few_at_a_time_and_as_views_but_stored_plain() {
        let answer = |n: u8| Answer { id: n.to_string(), text: format!("{n:>9}").repeat(100_000) };
        let (answers, dir) = (Vec::from_iter((0..24).map(answer)), tempfile::tempdir().unwrap());
        let table = Table::from(Answer::to_batch(&answers)).save(&dir.path().join("a")).unwrap();
        assert!(table.scan(&["text"]).unwrap().count() > 1);

        let viewed = table.select_long(&["id", "text"], |name| name == "text").unwrap();
        let types = Vec::from_iter(viewed.columns().iter().map(|column| column.data_type()));
        assert_eq!(types, [&DataType::Utf8, &DataType::Utf8View]);
        Table::from(viewed).save(&dir.path().join("b")).unwrap();
        let stored = Table::open(&dir.path().join("b")).unwrap();
        assert_eq!(stored.schema(), Answer::schema());
        assert!(stored.rows::<Answer>().unwrap() == answers);
    }
}
