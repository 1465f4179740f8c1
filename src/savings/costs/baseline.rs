//! The cost lines that claims are held to, and finding one by its code.

use foldhash::{HashMap, HashMapExt};

use crate::savings::Amount;
use crate::table::row;

row! {
    /// A line of a price schedule.
    #[derive(Default)]
    pub struct CostLine {
        /// The bundle whose baseline this is; null in a run without bundles.
        pub bundle_id: Option<String>,
        /// The line's code, as text. Null where the schedule prices a line without one.
        pub code: Option<String>,
        /// What the line is for.
        pub description: Option<String>,
        /// The unit of the quantity.
        pub unit: Option<String>,
        /// How many units; 1 for a lump sum.
        pub quantity: Option<Amount>,
        /// The price of one unit; null where the line is unpriced.
        pub unit_price: Option<Amount>,
        /// Quantity times unit price, recomputed; null where either is unknown.
        pub total: Option<Amount>,
        /// The file and row that the line was read from.
        pub source: String,
    }
}

/// A project's cost lines, indexed by code.
///
/// Where a code stands on several lines it names none of them, and `CODE#2` names the second.
#[derive(Debug, Clone, Default)]
pub struct Baseline {
    lines: Vec<CostLine>,
    /// Where a code's line is, or that several have it.
    index: HashMap<String, Result<usize, Miss>>,
}

/// The figures of a line that has a price.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Priced {
    /// How many units.
    pub quantity: Amount,
    /// The price of one.
    pub unit_price: Amount,
    /// Their product.
    pub total: Amount,
}

/// Why a code names no priced line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Miss {
    /// No line has it.
    Unknown,
    /// Its line lacks a quantity or a price.
    Unpriced,
    /// So many lines have it.
    Repeated(usize),
}

impl Baseline {
    /// Indexes the lines.
    pub fn new(lines: Vec<CostLine>) -> Self {
        let mut index = HashMap::with_capacity(lines.len());
        for (position, line) in lines.iter().enumerate() {
            let Some(code) = &line.code else { continue };
            let count = match index.insert(code.clone(), Ok(position)) {
                None => continue,
                Some(Err(Miss::Repeated(count))) => count + 1,
                Some(first) => {
                    index.insert(format!("{code}#1"), first);
                    2
                }
            };
            index.insert(format!("{code}#{count}"), Ok(position));
            index.insert(code.clone(), Err(Miss::Repeated(count)));
        }
        Self { lines, index }
    }

    /// Every line, in the schedule's order.
    pub fn lines(&self) -> &[CostLine] {
        &self.lines
    }

    /// The cost of the lines that have a price; unknown if none has.
    pub fn total(&self) -> Option<Amount> {
        self.lines.iter().filter_map(|line| line.total).reduce(|sum, total| sum + total)
    }

    /// The one line that a code names.
    pub fn line(&self, code: &str) -> Result<&CostLine, Miss> {
        self.index.get(code).ok_or(Miss::Unknown)?.map(|position| &self.lines[position])
    }

    /// The figures of the one priced line that a code names.
    pub fn priced(&self, code: &str) -> Result<Priced, Miss> {
        let line = self.line(code)?;
        let figures = line.quantity.zip(line.unit_price).and_then(|(q, p)| Priced::new(q, p));
        figures.ok_or(Miss::Unpriced)
    }

    /// Up to `count` priced codes that share the longest beginning with `code`.
    pub fn codes_near(&self, code: &str, count: usize) -> Vec<&str> {
        let shared =
            |other: &str| other.bytes().zip(code.bytes()).take_while(|(a, b)| a == b).count();
        let priced = self.lines.iter().filter(|line| line.total.is_some());
        let codes = priced.filter_map(|line| line.code.as_deref());
        let ranked = codes.map(|other| (std::cmp::Reverse(shared(other)), other));
        itertools::Itertools::k_smallest(ranked, count).map(|(_, other)| other).collect()
    }
}

impl Priced {
    /// `None` if the cost is past [`Amount::MAX`].
    pub fn new(quantity: Amount, unit_price: Amount) -> Option<Self> {
        Some(Self { quantity, unit_price, total: quantity.at(unit_price)? })
    }
}
