//! Whole tables, in memory or in parquet files.

use std::path::{Path, PathBuf};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};

use super::{Row, slices};
use crate::{Error, Result};

const BATCH_ROWS: usize = 16_384;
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
        Ok(Self::File(path.to_owned(), reader(path)?.schema().clone()))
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
            Self::File(path, _) => reader(path)?.metadata().file_metadata().num_rows() as usize,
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
                let builder = reader(path)?;
                let mask = ProjectionMask::roots(builder.parquet_schema(), indices);
                let batches = builder.with_projection(mask).with_batch_size(BATCH_ROWS).build()?;
                let empty = RecordBatch::new_empty(batches.schema());
                let mut batches = batches.map(|batch| Ok(batch?)).peekable();
                let none = batches.peek().is_none().then_some(Ok(empty));
                Ok(Box::new(batches.chain(none)))
            }
        }
    }

    /// The named columns as one batch, in the table's own order.
    pub fn select(&self, columns: &[impl AsRef<str>]) -> Result<RecordBatch> {
        let batches = self.scan(columns)?.collect::<Result<Vec<_>>>()?;
        Ok(concat_batches(batches[0].schema_ref(), &batches)?)
    }

    /// Every column as one batch.
    pub fn load(&self) -> Result<RecordBatch> {
        self.select(&column_names(&self.schema()))
    }

    /// Every row, reading only the columns that `R` has.
    pub fn rows<R: Row>(&self) -> Result<Vec<R>> {
        let mut rows = Vec::new();
        for batch in self.scan(&column_names(&R::schema()))? {
            rows.append(&mut R::from_batch(&batch?)?);
        }
        Ok(rows)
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

fn reader(path: &Path) -> Result<ParquetRecordBatchReaderBuilder<std::fs::File>> {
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
    /// Starts the file. It has this schema even if no rows follow.
    pub fn create(path: &Path, schema: SchemaRef) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_dictionary_page_size_limit(64 << 10)
            .build();
        let writer =
            ArrowWriter::try_new(fs_err::File::create(path)?, schema.clone(), Some(properties))?;
        Ok(Self { path: path.to_owned(), schema, writer })
    }

    /// Appends rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        // Slices of half its size keep a row group near that size, however long the texts are.
        let bytes = batch.columns().iter().map(|array| array.to_data().get_slice_memory_size());
        let pieces = 2 * bytes.sum::<Result<usize, _>>()? / ROW_GROUP_BYTES + 1;
        for slice in slices(batch, batch.num_rows() / pieces + 1) {
            self.writer.write(&slice)?;
            if self.writer.in_progress_size() > ROW_GROUP_BYTES {
                self.writer.flush()?;
            }
        }
        Ok(())
    }

    /// Completes the file.
    pub fn finish(self) -> Result<Table> {
        self.writer.close()?;
        Ok(Table::File(self.path, self.schema))
    }
}

/// Writes one batch as a parquet file.
pub fn write_parquet(path: &Path, batch: &RecordBatch) -> Result<Table> {
    let mut writer = TableWriter::create(path, batch.schema())?;
    writer.write(batch)?;
    writer.finish()
}
