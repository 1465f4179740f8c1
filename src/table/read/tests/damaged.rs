//! Damaged parquet files. The tests of the binary compile this file too.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::{WriterProperties, WriterVersion};

/// Copies of a small file, each with one byte changed. Some of them make the library panic.
pub fn parquet_files() -> impl Iterator<Item = Vec<u8>> {
    let prices = Decimal128Array::from(vec![Some(150), None, Some(150)]);
    let batch = RecordBatch::try_from_iter([("price", Arc::new(prices) as ArrayRef)]).unwrap();
    let properties = WriterProperties::builder().set_writer_version(WriterVersion::PARQUET_2_0);
    let mut writer =
        ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    let whole = writer.into_inner().unwrap();
    itertools::iproduct!(5..80, [0, 4, 16]).map(move |(at, byte)| {
        let mut bytes = whole.clone();
        bytes[at] = byte;
        bytes
    })
}
