//! An answer, in a form that can be compared.

use rust_decimal::Decimal;
use rust_decimal::prelude::FromPrimitive;

/// What sort of answer an item's truth is, and so what to look for in a reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// A number.
    Number,
    /// The letter of a choice.
    Letter,
    /// One of a few labels, yes and no among them.
    Label,
    /// A JSON object.
    Object,
    /// Any short text, such as a name.
    Text,
    /// A sentence or more. Other words may say the same, so a reply that differs is unread, not wrong.
    Prose,
}

/// What a reply answers, or what the truth is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Answer {
    key: Box<str>,
    shown: Box<str>,
}

impl Answer {
    pub(super) fn new(key: impl Into<Box<str>>, shown: impl Into<Box<str>>) -> Self {
        Self { key: key.into(), shown: shown.into() }
    }

    pub(super) fn of_number(number: Decimal) -> Self {
        let digits = number.normalize().to_string();
        Self::new(digits.as_str(), digits.as_str())
    }

    /// A number that needs no reading.
    pub fn of_float(number: f64) -> Option<Self> {
        Decimal::from_f64(number).map(Self::of_number)
    }

    /// The same for all answers that mean the same.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// How it is written in a table.
    pub fn shown(&self) -> &str {
        &self.shown
    }

    /// Whether the two mean the same.
    pub fn is(&self, other: &Self) -> bool {
        self.key == other.key
    }

    /// Its value, if it is a number.
    pub fn number(&self) -> Option<f64> {
        let is_plain = self.key.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
        self.key.parse().ok().filter(|number: &f64| is_plain && number.is_finite())
    }
}
