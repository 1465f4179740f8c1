//! What comparison, arithmetic and lookup mean for each kind of value.

use std::borrow::Cow;
use std::cmp::Ordering;

use minijinja::Value;
use minijinja::value::{Serde, ValueKind};

use super::ValueType;
use crate::graph::extract::extract_json;
use crate::{Error, Result, bail};

/// Fractions that differ by less than this share are equal, so that 110 is not below `1.1 * 100`.
const ROUNDING: f64 = 1e-12;

pub(super) fn is_null(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

/// As in Jinja, but a CSV file's `false` is false too.
pub fn is_true(value: &Value) -> bool {
    value.is_true() && !value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("false"))
}

/// Text as it is, and any other value as JSON.
pub(super) fn text(value: &Value) -> Cow<'_, str> {
    let json = || serde_json::to_string(value).unwrap_or_else(|_| value.to_string());
    value.as_str().map_or_else(|| json().into(), Cow::from)
}

/// A value as a message names it.
pub(super) fn shown(value: &Value) -> String {
    const LONGEST: usize = 40;
    let mut start = text(value).into_owned();
    if let Some((end, _)) = start.char_indices().nth(LONGEST) {
        start.replace_range(end.., "...");
    }
    match value.kind() {
        ValueKind::String => format!("the text {start:?}"),
        ValueKind::Number => format!("the number {start}"),
        ValueKind::Seq | ValueKind::Iterable => format!("the list {start}"),
        ValueKind::Map => format!("the object {start}"),
        _ => start,
    }
}

/// The JSON in a text.
pub(super) fn parsed(text: &str) -> Option<Value> {
    extract_json(text).ok().map(|found| Serde(found.value).into())
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Number {
    Whole(i128),
    Fraction(f64),
}

impl Number {
    /// A number, or text that spells one.
    pub fn of(value: &Value) -> Option<Self> {
        match value.as_str().map(str::trim) {
            Some(text) => text.parse().map(Self::Whole).ok().or_else(|| {
                text.parse().ok().filter(|it: &f64| it.is_finite()).map(Self::Fraction)
            }),
            None if value.is_integer() => value.clone().try_into().ok().map(Self::Whole),
            None if value.is_number() => value.clone().try_into().ok().map(Self::Fraction),
            None => None,
        }
    }

    /// For arithmetic, in which true counts as 1.
    pub fn needed(value: &Value) -> Result<Self> {
        let flag =
            || (value.kind() == ValueKind::Bool).then(|| Self::Whole(value.is_true().into()));
        Self::of(value).or_else(flag).ok_or_else(|| {
            Error::new(format!("{} is not a number", shown(value)))
                .hint("`~` joins texts, and `| extract('[0-9.]+')` takes a number out of one")
        })
    }

    fn order(self, other: Self) -> Option<Ordering> {
        if let (Self::Whole(a), Self::Whole(b)) = (self, other) {
            return Some(a.cmp(&b));
        }
        let (a, b) = (f64::from(self), f64::from(other));
        let is_close = (a - b).is_finite() && (a - b).abs() <= ROUNDING * a.abs().max(b.abs());
        if is_close { Some(Ordering::Equal) } else { a.partial_cmp(&b) }
    }
}

impl From<Number> for f64 {
    fn from(number: Number) -> Self {
        match number {
            Number::Whole(whole) => whole as Self,
            Number::Fraction(fraction) => fraction,
        }
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Whole(whole) => i64::try_from(whole).map_or_else(|_| whole.into(), Self::from),
            Number::Fraction(fraction) => (!fraction.is_nan()).then_some(fraction).into(),
        }
    }
}

/// Null, or text with nothing in it: no number was given.
pub(super) fn is_blank(value: &Value) -> bool {
    is_null(value) || value.as_str().is_some_and(|text| text.trim().is_empty())
}

fn flag(value: &Value) -> Option<bool> {
    match text(value).trim().to_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
}

impl Comparison {
    /// `None` if it cannot be known, since a side is null.
    pub fn apply(self, a: &Value, b: &Value) -> Result<Option<bool>> {
        Ok(match self {
            Self::Equal => Some(equal(a, b)?),
            Self::Unequal => Some(!equal(a, b)?),
            Self::Less => order(a, b)?.map(Ordering::is_lt),
            Self::AtMost => order(a, b)?.map(Ordering::is_le),
            Self::Greater => order(a, b)?.map(Ordering::is_gt),
            Self::AtLeast => order(a, b)?.map(Ordering::is_ge),
            Self::In => contains(b, a)?,
        })
    }
}

fn incomparable(a: &Value, b: &Value) -> Error {
    Error::new(format!("{} cannot be compared with {}", shown(a), shown(b)))
}

fn equal(a: &Value, b: &Value) -> Result<bool> {
    use ValueType::{Bool, Integer, List, Number as Fraction, Object, Text};
    Ok(match (ValueType::of_value(a), ValueType::of_value(b)) {
        _ if is_null(a) || is_null(b) => {
            [a, b].into_iter().all(|it| is_null(it) || it.as_str() == Some(""))
        }
        (Text, Text) | (List, List) | (Object, Object) => a == b,
        (Text, List | Object) => {
            let json = a.as_str().and_then(parsed);
            return json
                .map(|json| json == *b)
                .ok_or_else(|| incomparable(a, b).hint("`in` tests whether a list has a member"));
        }
        (List | Object, Text) => return equal(b, a),
        (List | Object, _) | (_, List | Object) => return Err(incomparable(a, b)),
        (Bool, _) | (_, Bool) => flag(a) == flag(b),
        (Integer | Fraction, _) | (_, Integer | Fraction) => {
            Number::of(a).zip(Number::of(b)).and_then(|(a, b)| a.order(b)) == Some(Ordering::Equal)
        }
        _ => a == b,
    })
}

fn order(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    match ((Number::of(a), Number::of(b)), (a.as_str(), b.as_str())) {
        _ if is_blank(a) || is_blank(b) => Ok(None),
        ((Some(a), Some(b)), _) => Ok(a.order(b)),
        ((None, None), (Some(a), Some(b))) => Ok(Some(a.cmp(b))),
        _ => Err(incomparable(a, b).hint(
            "both sides must be numbers, or neither; `| extract('[0-9.]+')` takes a number out of a text",
        )),
    }
}

fn contains(whole: &Value, part: &Value) -> Result<Option<bool>> {
    let is_part = |member: Value| equal(&member, part).unwrap_or(false);
    match (ValueType::of_value(whole), ValueType::of_value(part)) {
        _ if is_null(whole) => Ok(None),
        (ValueType::List | ValueType::Object, _) => {
            Ok(Some(whole.try_iter().into_iter().flatten().any(is_part)))
        }
        (ValueType::Text, _) if is_null(part) => Ok(None),
        (ValueType::Text, ValueType::Text | ValueType::Integer | ValueType::Number) => {
            Ok(Some(text(whole).contains(&*text(part))))
        }
        _ => bail!("{} cannot be looked for in {}", shown(part), shown(whole)),
    }
}

/// A list's member or an object's field, which is undefined if there is none. Text that holds JSON has
/// the fields of that JSON.
pub(super) fn member(whole: &Value, key: &Value) -> Result<Value> {
    let json;
    let whole = match (whole.as_str(), ValueType::of_value(whole)) {
        _ if is_null(whole) || is_null(key) => return Ok(Value::UNDEFINED),
        (Some(text), _) if key.as_str().is_some() => {
            json = parsed(text).filter(|json| json.kind() == ValueKind::Map);
            json.as_ref()
        }
        (_, ValueType::Text | ValueType::List) => Some(whole).filter(|_| key.is_integer()),
        (_, ValueType::Object) => Some(whole),
        _ => None,
    }
    .ok_or_else(|| Error::new(format!("{} has no field `{key}`", shown(whole))))?;
    whole.get_item(key).map_err(|error| super::describe(&error))
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    /// `~`, which joins texts.
    Join,
}

impl Arithmetic {
    pub fn apply(self, a: &Value, b: &Value) -> Result<Value> {
        let is_list = |value| ValueType::of_value(value) == ValueType::List;
        let words = |value| if is_null(value) { "".into() } else { text(value) };
        Ok(match self {
            Self::Join => (words(a).into_owned() + &words(b)).into(),
            _ if is_blank(a) || is_blank(b) => ().into(),
            Self::Add if is_list(a) && is_list(b) => {
                [a, b].into_iter().flat_map(Value::try_iter).flatten().collect()
            }
            _ => self.on_numbers(Number::needed(a)?, Number::needed(b)?)?.into(),
        })
    }

    fn on_numbers(self, a: Number, b: Number) -> Result<Number> {
        let (x, y) = (f64::from(a), f64::from(b));
        type OnWhole = fn(i128, i128) -> Option<i128>;
        let (on_whole, on_fractions): (OnWhole, f64) = match self {
            Self::Divide => return Ok(Number::Fraction(x / y)),
            Self::Power => return Ok(Number::Fraction(x.powf(y))),
            Self::FloorDivide | Self::Remainder if y == 0.0 => bail!("it divides by zero"),
            Self::FloorDivide => (i128::checked_div_euclid, x.div_euclid(y)),
            Self::Remainder => (i128::checked_rem_euclid, x.rem_euclid(y)),
            Self::Subtract => (i128::checked_sub, x - y),
            Self::Multiply => (i128::checked_mul, x * y),
            Self::Add | Self::Join => (i128::checked_add, x + y),
        };
        let whole = match (a, b) {
            (Number::Whole(a), Number::Whole(b)) => on_whole(a, b),
            _ => None,
        };
        Ok(whole.map_or(Number::Fraction(on_fractions), Number::Whole))
    }
}
