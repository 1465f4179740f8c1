//! A column of any type, read as labels or as numbers.

use std::borrow::Cow;

use arrow::array::{Array, AsArray, BooleanArray, Float64Array, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use rust_decimal::prelude::ToPrimitive;

use super::read::bare;
use crate::Result;
use crate::table::read;

pub enum Values {
    Flags(BooleanArray),
    Numbers(Float64Array),
    Texts(StringViewArray),
}

impl Values {
    pub fn new(array: &dyn Array) -> Result<Self> {
        Ok(match array.data_type() {
            DataType::Boolean => Self::Flags(array.as_boolean().clone()),
            other if other.is_numeric() => {
                Self::Numbers(cast(array, &DataType::Float64)?.as_primitive().clone())
            }
            _ => Self::Texts(cast(array, &DataType::Utf8View)?.as_string_view().clone()),
        })
    }

    /// The value as trimmed text.
    pub fn label(&self, row: usize) -> Option<Cow<'_, str>> {
        match self {
            Self::Flags(flags) => flags.is_valid(row).then(|| flags.value(row).to_string().into()),
            Self::Numbers(_) => self.number(row).map(|number| number.to_string().into()),
            Self::Texts(texts) => texts.is_valid(row).then(|| texts.value(row).trim().into()),
        }
    }

    /// The value as a finite number, if it is one or is text that holds just one. Yes is 1.
    pub fn number(&self, row: usize) -> Option<f64> {
        let number = match self {
            Self::Flags(flags) => flags.is_valid(row).then(|| flags.value(row).into()),
            Self::Numbers(numbers) => numbers.is_valid(row).then(|| numbers.value(row)),
            Self::Texts(_) => self.label(row).and_then(|text| written_number(&text)),
        };
        number.filter(|number| number.is_finite())
    }

    /// Whether two rows hold the same. No row is like a null, and two nulls are the same.
    pub fn same(&self, rows: [Option<usize>; 2], tolerance: Option<f64>) -> bool {
        let as_numbers = tolerance.is_some() || !matches!(self, Self::Texts(_));
        if as_numbers && let [Some(a), Some(b)] = rows.map(|row| self.number(row?)) {
            return within(a, b, tolerance.unwrap_or(0.0));
        }
        match rows.map(|row| self.label(row?)) {
            [Some(a), Some(b)] => same_label(bare(&a), bare(&b)),
            [a, b] => a == b,
        }
    }
}

fn written_number(text: &str) -> Option<f64> {
    let text = bare(text);
    text.parse().ok().or_else(|| read::number(text, None)?.to_f64())
}

/// Whether two numbers are at most `tolerance` apart, as they would be in decimal arithmetic.
fn within(a: f64, b: f64, tolerance: f64) -> bool {
    (a - b).abs() <= tolerance + 4.0 * f64::EPSILON * a.abs().max(b.abs())
}

/// Whether two trimmed labels are equal in some letter case.
pub fn same_label(a: &str, b: &str) -> bool {
    a == b || a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_agree_in_any_case_and_numbers_within_their_tolerance() {
        let texts = [Some(" Blåbær\n"), Some("BLÅBÆR"), Some("0.8"), Some("1,1"), None];
        let values = Values::Texts(texts.into_iter().collect());
        let same = |a, b, tolerance| values.same([Some(a), Some(b)], tolerance);
        assert!(same(0, 1, None) && same(0, 1, Some(0.5)));
        assert!(same(2, 3, Some(0.3)) && !same(2, 3, Some(0.29)) && !same(2, 3, None));
        assert!(!same(0, 4, None) && values.same([Some(4), None], None));
    }
}
