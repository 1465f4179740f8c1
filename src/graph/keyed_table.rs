//! A whole table as cells see it: each gets the rows that are about it.

use arrow::array::{ArrayRef, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use foldhash::HashMap;
use itertools::Itertools;

use super::path::{Path, Piece};
use super::{ITEM_ID, Variant};
use crate::table::{json_at, text_at};
use crate::{ItemId, Result};

pub(super) enum KeyedTable {
    /// It has no `item_id`, and is the same for every item.
    Common(Vec<Piece>),
    ByItem {
        batch: RecordBatch,
        rows: HashMap<ItemId, Vec<(Path, u32)>>,
    },
}

impl KeyedTable {
    /// A row belongs to the item that it names. Given `variants`, it also belongs to the variant and
    /// the repeat that it names.
    pub fn new(batch: RecordBatch, variants: &[Variant]) -> Result<Self> {
        let column = |name| batch.column_by_name(name).filter(|_| !variants.is_empty());
        let (names, repeats) = (column("variant"), column("repeat"));
        let path = |row| {
            let name = names.and_then(|names| text_at(names, row));
            let variant = variants.iter().position(|variant| Some(&*variant.name) == name);
            // The rows of a shared node have the repeat 1, and are about every repeat.
            let repeat = |repeats: &ArrayRef| json_at(repeats, row).as_u64()?.try_into().ok();
            Path::new(
                variant,
                repeats.filter(|_| names.is_none() || variant.is_some()).and_then(repeat),
            )
        };
        let keyed = (0..batch.num_rows()).map(|row| (path(row), row as u32));
        let Some(ids) = batch.column_by_name(ITEM_ID) else {
            return pieces(&batch, &keyed.collect_vec()).map(Self::Common);
        };
        let mut rows = HashMap::<ItemId, Vec<_>>::default();
        for (path, row) in keyed {
            if let Some(id) = text_at(ids, row as usize) {
                rows.entry(id.into()).or_default().push((path, row));
            }
        }
        Ok(Self::ByItem { batch, rows })
    }

    /// The rows of one item, or with `None` those of all.
    pub fn rows_of(&self, item: Option<&ItemId>) -> Result<Vec<Piece>> {
        match (self, item) {
            (Self::Common(pieces), _) => Ok(pieces.clone()),
            (Self::ByItem { batch, rows }, Some(item)) => {
                pieces(batch, rows.get(item).map_or(&[], Vec::as_slice))
            }
            (Self::ByItem { batch, rows }, None) => {
                let all = rows.values().flatten().cloned().sorted_by_key(|(_, row)| *row);
                pieces(batch, &all.collect_vec())
            }
        }
    }
}

fn pieces(batch: &RecordBatch, rows: &[(Path, u32)]) -> Result<Vec<Piece>> {
    let piece = |alike: &[(Path, u32)]| {
        let taken = match alike.is_sorted_by(|a, b| a.1 + 1 == b.1) {
            true => batch.slice(alike[0].1 as usize, alike.len()),
            false => take_record_batch(
                batch,
                &UInt32Array::from_iter_values(alike.iter().map(|it| it.1)),
            )?,
        };
        Ok(Piece { path: alike[0].0.clone(), rows: taken.into() })
    };
    rows.chunk_by(|a, b| a.0 == b.0).map(piece).collect()
}
