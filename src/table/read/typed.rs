//! Columns of cells as Arrow arrays.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray, UInt64Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Field;
use serde_json::{Value, json};

use super::grid::{Cells, Kind};
use crate::Result;
use crate::table::{SCHEMA, bare, nested, with_metadata};

/// More digits than this make an id, and a spreadsheet or a float would round them.
const MOST_DIGITS: usize = 15;

/// A column that has yet to get its name.
pub type Unnamed = (Field, ArrayRef);

/// A column of which no more is known than its values.
pub fn plain(array: ArrayRef) -> Unnamed {
    (Field::new("", array.data_type().clone(), array.null_count() > 0), array)
}

/// The given rows as lists, numbers or booleans where that loses nothing, and otherwise as text.
pub fn column(cells: Cells, rows: &[usize]) -> Result<Unnamed> {
    let boolean = |kind, text: &str| (kind == Kind::Boolean).then(|| text == "true");
    if cells.are_nested() {
        lists(cells, rows)
    } else if let Some(values) = every(&cells, rows, integer) {
        Ok(plain(Arc::new(Int64Array::from(values))))
    } else if let Some(values) = every(&cells, rows, float) {
        let is_bare = rows.iter().all(|&row| !has_idle_point(cells.get(row).1));
        let (field, array) = plain(Arc::new(Float64Array::from(values)));
        Ok((if is_bare { bare(field) } else { field }, array))
    } else if let Some(values) = every(&cells, rows, boolean) {
        Ok(plain(Arc::new(BooleanArray::from(values))))
    } else {
        text(cells, rows, true).map(plain)
    }
}

/// Lists and objects as their JSON. Lists of numbers or of booleans say so, for those who take them apart.
fn lists(cells: Cells, rows: &[usize]) -> Result<Unnamed> {
    let of_list = |_, text: &str| {
        let members: Vec<Option<Value>> = serde_json::from_str(text).ok()?;
        Some(members.iter().flatten().map(Members::of).reduce(Members::and))
    };
    let each = every(&cells, rows, of_list).into_iter().flatten().flatten().flatten();
    let members = each.reduce(Members::and).unwrap_or_default();
    let member = members.json_type();
    let is_bare = member.is_some() && members.are_bare;
    let (field, array) = plain(text(cells, rows, true)?);
    let field = nested(if is_bare { bare(field) } else { field });
    let Some(member) = member else { return Ok((field, array)) };
    let stated = json!({"type": "array", "items": {"type": member}});
    Ok((with_metadata(field, SCHEMA, stated.to_string()), array))
}

/// What holds for all the members of some lists.
#[derive(Default)]
struct Members {
    are_integers: bool,
    are_numbers: bool,
    are_booleans: bool,
    are_bare: bool,
}

impl Members {
    fn of(member: &Value) -> Self {
        let number = member.as_number().map(ToString::to_string).unwrap_or_default();
        Self {
            are_integers: member.is_i64(),
            are_numbers: float(Kind::Number, &number).is_some(),
            are_booleans: member.is_boolean(),
            are_bare: !has_idle_point(&number),
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            are_integers: self.are_integers && other.are_integers,
            are_numbers: self.are_numbers && other.are_numbers,
            are_booleans: self.are_booleans && other.are_booleans,
            are_bare: self.are_bare && other.are_bare,
        }
    }

    fn json_type(&self) -> Option<&'static str> {
        (self.are_integers.then_some("integer"))
            .or(self.are_numbers.then_some("number"))
            .or(self.are_booleans.then_some("boolean"))
    }
}

/// The given rows as text, where a missing value is null or else empty.
pub fn text(mut cells: Cells, rows: &[usize], nullable: bool) -> Result<ArrayRef> {
    let (first, end) = (rows.first().map_or(0, |&row| row), rows.last().map_or(0, |row| row + 1));
    cells.resize(end);
    let nulls = nullable.then(|| cells.kinds.iter().map(|&kind| kind != Kind::Missing));
    let all = StringArray::try_new(
        OffsetBuffer::new(cells.offsets.into()),
        cells.text.into_bytes().into(),
        nulls.map(NullBuffer::from_iter),
    )?;
    if end - first == rows.len() {
        return Ok(Arc::new(all.slice(first, rows.len())));
    }
    let indices: UInt64Array = rows.iter().map(|&row| row as u64).collect();
    Ok(arrow::compute::take(&all, &indices, None)?)
}

/// Every value, if there are any and `parse` takes them all.
fn every<T>(
    cells: &Cells,
    rows: &[usize],
    parse: impl Fn(Kind, &str) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    let value = |&row: &usize| match cells.get(row) {
        (_, text) if text.trim().is_empty() => Some(None),
        (kind, text) => parse(kind, text.trim()).map(Some),
    };
    let values: Vec<_> = rows.iter().map(value).collect::<Option<_>>()?;
    values.iter().any(Option::is_some).then_some(values)
}

fn integer(kind: Kind, text: &str) -> Option<i64> {
    let number: i64 = text.parse().ok()?;
    let is_lossless = || kind == Kind::Untyped && is_short(text) && number.to_string() == text;
    (kind == Kind::Number || is_lossless()).then_some(number)
}

fn float(kind: Kind, text: &str) -> Option<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite())?;
    let is_lossless = match kind {
        Kind::Number | Kind::Untyped if !text.contains(['.', 'e', 'E']) => {
            is_short(text) && integer(kind, text).is_some()
        }
        Kind::Number => true,
        Kind::Untyped => number.to_string() == text || format!("{number:?}") == text,
        _ => false,
    };
    is_lossless.then_some(number)
}

/// Whether it is a whole number that is written as a fraction, such as `3.0`.
fn has_idle_point(text: &str) -> bool {
    text.contains(['.', 'e', 'E']) && text.trim().parse().is_ok_and(|it: f64| it.fract() == 0.0)
}

fn is_short(integer: &str) -> bool {
    integer.trim_start_matches('-').len() <= MOST_DIGITS
}
