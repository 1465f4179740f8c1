//! Amounts as people write them: `1 250`, `42,5`, `1,250.00`, `kr 850,-`.

use std::str::FromStr;

use itertools::Itertools;
use rust_decimal::Decimal;

use crate::Error;

const CURRENCIES: [&str; 28] = [
    "US$", "$", "€", "£", "¥", "₹", "kr.", "kr", "zł", "Kč", "NOK", "SEK", "DKK", "ISK", "EUR",
    "USD", "GBP", "CHF", "CAD", "AUD", "NZD", "JPY", "CNY", "INR", "PLN", "CZK", "ZAR", "BRL",
];
const MINUS: [char; 3] = ['-', '−', '–'];

/// What stands between a number's whole part and its fraction.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DecimalMark {
    /// `1,250.5`
    Point,
    /// `1.250,5`
    Comma,
}

impl FromStr for DecimalMark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_lowercase().as_str() {
            "point" | "dot" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(Error::unknown("decimal mark", text, ["point", "comma"])),
        }
    }
}

/// What a cell in a column of numbers holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    /// Nothing.
    Blank,
    /// A number.
    Value(Decimal),
    /// Something else, such as `Excluded`.
    Text,
}

/// A cell that is one number with a decimal point and another with a decimal comma.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Undecided {
    /// Its position among the cells.
    pub index: usize,
    point: Decimal,
    comma: Decimal,
}

impl Undecided {
    /// The message for the cell, which holds `text`.
    pub fn error(&self, text: &str) -> Error {
        let (point, comma) = (self.point.normalize(), self.comma.normalize());
        Error::new(format!("`{text}` could be {point} or {comma}")).hint(format!(
            "add `--column decimal=point` for {point}, or `--column decimal=comma` for {comma}"
        ))
    }
}

/// Reads the cells of one column. Those that can be read only one way decide how the others are
/// read; where there are none, or they disagree, `mark` does.
pub fn numbers<'a>(
    cells: impl IntoIterator<Item = &'a str>,
    mark: Option<DecimalMark>,
) -> Result<Vec<Number>, Undecided> {
    settle(&cells.into_iter().map(Reading::of).collect_vec(), mark)
}

/// The number in a cell that stands alone, unless it holds none or could be two.
pub fn number(cell: &str, mark: Option<DecimalMark>) -> Option<Decimal> {
    match numbers([cell], mark).ok()?[0] {
        Number::Value(value) => Some(value),
        Number::Blank | Number::Text => None,
    }
}

/// The decimal mark of the cells that can be read only one way, if they agree.
pub fn shown_mark<'a>(cells: impl IntoIterator<Item = &'a str>) -> Option<DecimalMark> {
    agreed_mark(cells.into_iter().map(Reading::of))
}

fn agreed_mark(readings: impl Iterator<Item = Reading>) -> Option<DecimalMark> {
    let mut shown = readings.filter_map(|reading| match reading {
        Reading::Only(mark, _) => Some(mark),
        _ => None,
    });
    shown.all_equal_value().ok()
}

/// What one cell can be, taken alone.
#[derive(Debug, Clone, Copy)]
pub(super) enum Reading {
    Plain(Number),
    Only(DecimalMark, Decimal),
    Either { point: Decimal, comma: Decimal },
}

impl Reading {
    /// A number that its file stores as one.
    pub(super) fn typed(text: &str) -> Self {
        let number = Decimal::from_str(text).or_else(|_| Decimal::from_scientific(text));
        Self::Plain(number.map_or(Number::Text, Number::Value))
    }

    pub(super) fn is_in_doubt(self) -> bool {
        matches!(self, Self::Either { .. })
    }

    pub(super) fn of(text: &str) -> Self {
        if text.trim().is_empty() {
            return Self::Plain(Number::Blank);
        }
        if !text.is_ascii() && text.chars().any(|c| half_width(c) != c) {
            return Self::of(&text.chars().map(half_width).collect::<String>());
        }
        let (negative, digits) = undress(text);
        let read = |mark, group| {
            value(digits, mark, group).map(|n| if negative && !n.is_zero() { -n } else { n })
        };
        match (read('.', ','), read(',', '.')) {
            (None, None) => Self::Plain(Number::Text),
            (Some(point), None) => Self::Only(DecimalMark::Point, point),
            (None, Some(comma)) => Self::Only(DecimalMark::Comma, comma),
            (Some(point), Some(comma)) if point == comma => Self::Plain(Number::Value(point)),
            (Some(point), Some(comma)) => Self::Either { point, comma },
        }
    }
}

pub(super) fn settle(
    readings: &[Reading],
    given: Option<DecimalMark>,
) -> Result<Vec<Number>, Undecided> {
    let mark = agreed_mark(readings.iter().copied()).or(given);
    let number = |(index, reading): (usize, &Reading)| match (*reading, mark) {
        (Reading::Plain(number), _) => Ok(number),
        (Reading::Only(_, value), _)
        | (Reading::Either { point: value, .. }, Some(DecimalMark::Point))
        | (Reading::Either { comma: value, .. }, Some(DecimalMark::Comma)) => {
            Ok(Number::Value(value))
        }
        (Reading::Either { point, comma }, None) => Err(Undecided { index, point, comma }),
    };
    readings.iter().enumerate().map(number).collect()
}

/// `１` as `1`. Unicode's wider folding would also read `10²` as 102.
fn half_width(c: char) -> char {
    match c {
        '！'..='～' => char::from((u32::from(c) - 0xfee0) as u8),
        _ => c,
    }
}

/// Takes off the currency and the sign, and says whether the amount is negative.
fn undress(text: &str) -> (bool, &str) {
    let text = without_currency(text);
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    // In `850,-` and `850:-` the dash stands for no fraction, and is no sign.
    let trailing = text.strip_suffix(MINUS).filter(|rest| !rest.ends_with([',', '.', ':']));
    match bracketed.or(text.strip_prefix(MINUS)).or(trailing) {
        Some(rest) => (true, without_currency(rest)),
        None => (false, without_currency(text.strip_prefix('+').unwrap_or(text))),
    }
}

fn without_currency(text: &str) -> &str {
    let text = text.trim();
    let is_digit = |c: char| c.is_ascii_digit();
    if text.starts_with(is_digit) && text.ends_with(is_digit) {
        return text;
    }
    let without = |name: &&str| {
        let is_name = |part: &str| part.eq_ignore_ascii_case(name);
        let before = text.split_at_checked(name.len()).filter(|(head, _)| is_name(head));
        let after = text.split_at_checked(text.len().checked_sub(name.len())?);
        let after = after.filter(|(_, tail)| is_name(tail));
        before.map(|(_, rest)| rest).or(after.map(|(rest, _)| rest))
    };
    CURRENCIES.iter().find_map(without).unwrap_or(text).trim()
}

/// The number, if the text is one with this decimal mark and this mark between groups of digits.
fn value(text: &str, mark: char, group: char) -> Option<Decimal> {
    let (text, exponent) = text.split_once(['e', 'E']).map_or((text, None), |(a, b)| (a, Some(b)));
    let (whole, fraction) = match text.strip_suffix(MINUS) {
        Some(rest) => (rest.strip_suffix([mark, ':'])?, None),
        None => text.split_once(mark).map_or((text, None), |(a, b)| (a, Some(b))),
    };
    let whole = match whole {
        "" if fraction.is_some() => "0".to_owned(),
        _ if is_digits(whole) => whole.to_owned(),
        _ if exponent.is_some() => return None,
        _ => ungrouped(whole, group)?,
    };
    let plain = match fraction {
        Some(fraction) => is_digits(fraction).then(|| format!("{whole}.{fraction}"))?,
        None => whole,
    };
    let number = Decimal::from_str_exact(&plain).ok()?;
    match exponent.map(str::parse::<i8>) {
        Some(exponent) => Decimal::from_scientific(&format!("{number}e{}", exponent.ok()?)).ok(),
        None => Some(number),
    }
}

/// The digits of `1 250 000`, `1'250` or the Indian `12,50,000`.
fn ungrouped(text: &str, group: char) -> Option<String> {
    let groups = if text.contains(group) {
        text.split(group).collect_vec()
    } else {
        text.split([' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’']).collect()
    };
    let [first, middle @ .., last] = &groups[..] else { return None };
    let all_of = |digits| middle.iter().all(|group| group.len() == digits);
    let fits = (first.len() <= 3 && all_of(3)) || (first.len() <= 2 && all_of(2));
    (fits && last.len() == 3 && !first.starts_with('0') && groups.iter().all(|g| is_digits(g)))
        .then(|| groups.concat())
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
