//! Finding words in the items and their results, straight from the parquet files.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StringArray};
use arrow::datatypes::DataType;
use itertools::Itertools;
use parking_lot::Mutex;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use rayon::prelude::*;
use regex::bytes::{Regex, RegexBuilder};

use super::Items;
use crate::table::Table;
use crate::{Error, Result, bail};

/// An item has a bit for each word that it holds.
type Held = u16;

/// Few enough rows that their text is still in the processor's cache when it is searched.
const BATCH_ROWS: usize = 256;

/// The last search and which items it found, since each page asks for it again.
#[derive(Default)]
pub(super) struct Search(Mutex<(Vec<String>, Arc<[bool]>)>);

/// A query's words. What stands in double quotes is one.
pub(super) fn words(query: &str) -> Vec<String> {
    regex::regex!(r#""([^"]+)"|([^\s"]+)"#)
        .captures_iter(query)
        .map(|found| found.extract::<1>().1[0].to_owned())
        .collect()
}

impl Search {
    /// Whether each item holds all the words, in any letter case, somewhere in its texts and results.
    pub fn find(&self, items: &Items, words: Vec<String>) -> Result<Arc<[bool]>> {
        if words.len() > Held::BITS as usize {
            bail!("a search can have at most {} words", Held::BITS);
        }
        let mut last = self.0.lock();
        if last.0 != words {
            let pattern = |word: &String| {
                let pattern =
                    RegexBuilder::new(&regex::escape(word)).case_insensitive(true).build();
                pattern.map_err(Error::new)
            };
            let patterns: Vec<Regex> = words.iter().map(pattern).try_collect()?;
            let results = items.results().into_iter().map(|field| field.name().clone());
            let results = results.chain(["truth".to_owned()]).collect_vec();
            let mut held = scan(&items.inputs, |_| true, &patterns)?;
            let cells = scan(&items.comparison, |name| results.contains(name), &patterns)?;
            for (item, cells) in held.iter_mut().zip(cells.chunks(items.width())) {
                *item = cells.iter().fold(*item, |all, cell| all | cell);
            }
            let found = held.iter().map(|it| it.count_ones() as usize == words.len()).collect();
            *last = (words, found);
        }
        Ok(last.1.clone())
    }
}

/// The words that each row holds in the wanted columns of text.
fn scan(table: &Table, is_wanted: impl Fn(&String) -> bool, words: &[Regex]) -> Result<Vec<Held>> {
    let Table::File(path, schema) = table else { bail!("only a run's files are searched") };
    let open = || fs_err::File::open(path).map(fs_err::File::into_file);
    let about = ArrowReaderMetadata::load(&open()?, Default::default())?;
    let fields = schema.fields().iter();
    let columns = fields.positions(|it| *it.data_type() == DataType::Utf8 && is_wanted(it.name()));
    let mask = ProjectionMask::roots(about.parquet_schema(), columns);
    let of_group = |group: usize| -> Result<Vec<Held>> {
        let file = ParquetRecordBatchReaderBuilder::new_with_metadata(open()?, about.clone());
        let file = file.with_projection(mask.clone()).with_row_groups(vec![group]);
        let mut held = Vec::new();
        for batch in file.with_batch_size(BATCH_ROWS).build()? {
            let (batch, start) = (batch?, held.len());
            held.resize(start + batch.num_rows(), 0);
            for (column, (bit, word)) in
                batch.columns().iter().cartesian_product(words.iter().enumerate())
            {
                mark(column.as_string(), word, 1 << bit, &mut held[start..]);
            }
        }
        Ok(held)
    };
    let groups = (0..about.metadata().num_row_groups()).into_par_iter().map(of_group);
    Ok(groups.collect::<Result<Vec<_>>>()?.concat())
}

/// Searches all the texts as the one buffer that they are, which is several times faster than each by itself.
fn mark(texts: &StringArray, word: &Regex, bit: Held, held: &mut [Held]) {
    let (offsets, bytes) = (texts.value_offsets(), texts.value_data());
    let (mut from, end) = (offsets[0] as usize, offsets[texts.len()] as usize);
    while let Some(found) = word.find_at(&bytes[..end], from) {
        let row = offsets.partition_point(|offset| *offset as usize <= found.start()) - 1;
        from = offsets[row + 1] as usize;
        if found.end() <= from {
            held[row] |= bit;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quotes_keep_words_together() {
        assert_eq!(words(r#" T-1  "not a bug" half" "#), ["T-1", "not a bug", "half"]);
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_word_is_found_within_a_text_and_never_across_two(
            texts in prop::collection::vec(prop::option::of("[abå]{0,5}"), 1..8),
            word in "[abå]{1,3}",
        ) {
            let mut held = vec![0; texts.len()];
            mark(&StringArray::from(texts.clone()), &Regex::new(&word).unwrap(), 1, &mut held);
            let holds = |text: &Option<String>| text.as_ref().is_some_and(|it| it.contains(&word));
            prop_assert_eq!(held, texts.iter().map(|it| Held::from(holds(it))).collect_vec());
        }
    }
}
