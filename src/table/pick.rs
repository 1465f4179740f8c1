//! Reading a few rows of a large table.

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchReader, UInt64Array};
use arrow::compute::{concat_batches, take_record_batch};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::RowSelection;

use super::{Row, Table, column_names, conform, parquet_reader};
use crate::Result;

impl Table {
    /// The rows at these rising positions, with those of the columns that the table has.
    /// The parts of a file that hold none of them are not unpacked.
    pub fn pick(&self, columns: &[impl AsRef<str>], rows: &[usize]) -> Result<RecordBatch> {
        let schema = self.schema();
        let columns: Vec<usize> =
            columns.iter().filter_map(|name| schema.index_of(name.as_ref()).ok()).collect();
        let file = match self {
            Self::File(path, _) => parquet_reader(path)?,
            Self::Memory(batch) => {
                let rows: UInt64Array = rows.iter().map(|row| *row as u64).collect();
                return Ok(take_record_batch(&batch.project(&columns)?, &rows)?);
            }
        };
        // A selection counts only the rows of the groups that are read.
        let (mut groups, mut ranges, mut start, mut read) = (Vec::new(), Vec::new(), 0, 0);
        let mut rows = rows.iter().peekable();
        for (group, about) in file.metadata().row_groups().iter().enumerate() {
            let (end, before) = (start + about.num_rows() as usize, ranges.len());
            while let Some(row) = rows.next_if(|row| **row < end) {
                ranges.push(read + row - start..read + row - start + 1);
            }
            if ranges.len() > before {
                groups.push(group);
                read += end - start;
            }
            start = end;
        }
        let selection = RowSelection::from_consecutive_ranges(ranges.into_iter(), read);
        let mask = ProjectionMask::roots(file.parquet_schema(), columns);
        let file = file.with_projection(mask).with_row_groups(groups);
        let reader = file.with_row_selection(selection).build()?;
        Ok(concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>()?)?)
    }

    /// As [`Self::rows`], for the rows at these rising positions.
    pub fn pick_rows<R: Row>(&self, rows: &[usize]) -> Result<Vec<R>> {
        let wanted = R::schema();
        R::from_batch(&conform(self.pick(&column_names(&wanted), rows)?, &wanted)?)
    }

    /// The positions of the rows whose texts in these columns are wanted.
    pub fn find<const N: usize>(
        &self,
        columns: [&str; N],
        wanted: impl Fn([Option<&str>; N]) -> bool,
    ) -> Result<Vec<usize>> {
        let (mut found, mut start) = (Vec::new(), 0);
        for batch in self.scan(&columns)? {
            let batch = batch?;
            let texts = columns
                .map(|name| batch.column_by_name(name).and_then(AsArray::as_string_opt::<i32>));
            let holds = |row: &usize| {
                wanted(texts.map(|it| it.filter(|it| it.is_valid(*row)).map(|it| it.value(*row))))
            };
            found.extend((0..batch.num_rows()).filter(holds).map(|row| start + row));
            start += batch.num_rows();
        }
        Ok(found)
    }

    /// About how many bytes it has when it is unpacked.
    pub fn bytes(&self) -> Result<usize> {
        Ok(match self {
            Self::Memory(batch) => batch.get_array_memory_size(),
            Self::File(path, _) => {
                let file = parquet_reader(path)?;
                file.metadata().row_groups().iter().map(|it| it.total_byte_size() as usize).sum()
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Hash;
    use crate::table::{TableWriter, row};

    row! {
        struct Numbered {
            number: usize,
            text: String,
        }
    }

    #[test]
    fn rows_are_picked_across_the_groups_of_a_file() {
        let row = |number: usize| {
            let noise = (0..4_000).map(|part| Hash::of_json(&(number, part)).to_string());
            Numbered { number, text: noise.collect() }
        };
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("rows");
        let mut writer = TableWriter::create(&path, &Numbered::schema()).unwrap();
        (0..120).for_each(|number| writer.write(&Numbered::to_batch(&[row(number)])).unwrap());
        let table = writer.finish().unwrap();
        assert!(parquet_reader(&path).unwrap().metadata().num_row_groups() > 2);

        for wanted in [&[0, 1, 118][..], &[119], &[]] {
            let picked = table.pick_rows::<Numbered>(wanted).unwrap();
            assert_eq!(Vec::from_iter(picked.iter().map(|row| row.number)), wanted);
        }
    }
}
