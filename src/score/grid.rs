//! Gives every cell a position, so that tables in any row order can be joined by index.

use std::ops::Range;

use arrow::array::{AsArray, Float64Array, RecordBatch, StringArray};
use arrow::datatypes::Int64Type;
use foldhash::HashMap;

use crate::graph::SHARED;
use crate::table::{Column, Table, array, column};
use crate::{CellKey, Error, Result, Status, VariantName};

/// The columns that name a cell.
pub const KEY: [&str; 3] = ["item_id", "variant", "repeat"];

/// Cells are numbered by variant, then item, then repeat. A *unit* is one variant's cells for one
/// item. The baseline comes first, and `shared` has positions after the last variant's.
pub struct Grid<'a> {
    pub ids: &'a StringArray,
    pub variants: &'a [VariantName],
    pub items: usize,
    pub repeats: usize,
    pub status: Vec<Status>,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Grid<'a> {
    /// A grid whose cells are all pending.
    pub fn new(ids: &'a StringArray, variants: &'a [VariantName], repeats: usize) -> Self {
        let positions: HashMap<_, _> = ids.iter().flatten().zip(0..).collect();
        let items = ids.iter().len();
        let status = vec![Status::Pending; variants.len() * items * repeats];
        Self { ids, variants, items, repeats, status, positions }
    }

    /// With each cell's status from the table `cells`.
    pub fn with_statuses(self, cells: &Table) -> Result<Self> {
        Ok(Self { status: self.by_cell(cells, "status", Status::Pending)?, ..self })
    }

    /// A column of a table that has a row per cell, in the grid's order.
    pub fn by_cell<T: Column + Clone>(
        &self,
        table: &Table,
        name: &str,
        absent: T,
    ) -> Result<Vec<T>> {
        let mut values = vec![absent; self.cells()];
        for batch in table.scan(&[&KEY[..], &[name]].concat())? {
            let batch = batch?;
            for (cell, value) in self.locate(&batch)?.into_iter().zip(column(&batch, name)?) {
                if let Some(cell) = cell.filter(|cell| *cell < self.cells()) {
                    values[cell] = value;
                }
            }
        }
        Ok(values)
    }

    /// The number of cells, without those of `shared`.
    pub fn cells(&self) -> usize {
        self.status.len()
    }

    /// The position of an item.
    pub fn item(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    /// The cell of each row, where it is one of this run's.
    pub fn locate(&self, batch: &RecordBatch) -> Result<Vec<Option<usize>>> {
        let ids = array(batch, "item_id")?.as_string_opt::<i32>();
        let variants = array(batch, "variant")?.as_string_opt::<i32>();
        let repeats = array(batch, "repeat")?.as_primitive_opt::<Int64Type>();
        let (Some(ids), Some(variants), Some(repeats)) = (ids, variants, repeats) else {
            return Err(Error::new(
                "`item_id` and `variant` must be text, and `repeat` whole numbers",
            ));
        };
        let names: Vec<&str> = self.variants.iter().map(AsRef::as_ref).chain([SHARED]).collect();
        let cell = |(id, variant, repeat): (Option<&str>, Option<&str>, Option<i64>)| {
            let variant = names.iter().position(|name| Some(*name) == variant)?;
            let repeat =
                usize::try_from(repeat? - 1).ok().filter(|repeat| *repeat < self.repeats)?;
            Some((variant * self.items + self.item(id?)?) * self.repeats + repeat)
        };
        Ok(itertools::izip!(ids, variants, repeats).map(cell).collect())
    }

    /// The units of all variants.
    pub fn units(&self) -> Range<usize> {
        0..self.variants.len() * self.items
    }

    /// The units of one variant, in the items' order.
    pub fn units_of(&self, variant: usize) -> Range<usize> {
        variant * self.items..(variant + 1) * self.items
    }

    /// The cells of a unit.
    pub fn cells_of(&self, unit: usize) -> Range<usize> {
        unit * self.repeats..(unit + 1) * self.repeats
    }

    /// The item of a cell.
    pub fn item_of(&self, cell: usize) -> usize {
        cell / self.repeats % self.items
    }

    /// The name of a cell.
    pub fn key(&self, cell: usize) -> CellKey {
        CellKey {
            item_id: self.ids.value(self.item_of(cell)).into(),
            variant: self.variants[self.variant_of(cell)].clone(),
            repeat: (cell % self.repeats) as u32 + 1,
        }
    }

    /// The cell that has a name.
    pub fn cell(&self, CellKey { item_id, variant, repeat }: &CellKey) -> Option<usize> {
        let unit =
            self.variants.iter().position(|it| it == variant)? * self.items + self.item(item_id)?;
        self.cells_of(unit).nth((*repeat as usize).checked_sub(1)?)
    }

    /// The variant of a cell.
    pub fn variant_of(&self, cell: usize) -> usize {
        cell / self.repeats / self.items
    }

    /// The baseline's cell for the same item and repeat.
    pub fn baseline_of(&self, cell: usize) -> usize {
        cell % (self.items * self.repeats)
    }

    /// Whether a cell has an outcome.
    pub fn is_finished(&self, cell: usize) -> bool {
        self.status[cell].is_finished()
    }

    /// For each unit, the share of its finished cells of which something holds.
    pub fn rates(&self, holds: impl Fn(usize) -> bool) -> Float64Array {
        self.means(|cell| Some(holds(cell).into()))
    }

    /// For each unit, the mean of the values that its finished cells have.
    pub fn means(&self, value: impl Fn(usize) -> Option<f64>) -> Float64Array {
        let finished = |unit| self.cells_of(unit).filter(|cell| self.is_finished(*cell));
        self.units().map(|unit| mean(finished(unit).filter_map(&value))).collect()
    }
}

/// The mean, unless there is nothing to take it of.
pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
