//! The priced cost lines, as agents are shown them.

use foldhash::HashMap;
use itertools::Itertools;
use serde_json::json;

use super::dimension::Dimension;
use crate::savings::wording::Topic;
use crate::savings::{Baseline, Miss, Priced};

const COLUMNS: &str = "[code, description, unit, quantity, unit price]";
const NO_PRICES: &str = "There are no priced cost lines. Use only codes that stand in the \
    documents, with the quantities and prices that they give.\n";

/// The lines of one bundle that a proposal can rest on.
#[derive(Debug, Default)]
pub struct PriceList(Vec<Price>);

#[derive(Debug)]
pub struct Price {
    /// As the validator knows it, so with its number where the schedule repeats it.
    pub code: String,
    pub description: String,
    pub figures: Priced,
    pub topic: Topic,
    unit: Option<String>,
}

impl PriceList {
    pub fn new(baseline: &Baseline, dimension: &Dimension) -> Self {
        let mut repeats = HashMap::<&str, usize>::default();
        let prices = baseline.lines().iter().filter_map(|line| {
            let code = line.code.as_deref().filter(|code| dimension.holds_code(code))?;
            let code = match baseline.line(code) {
                Err(Miss::Repeated(_)) => {
                    format!("{code}#{}", repeats.entry(code).and_modify(|n| *n += 1).or_insert(1))
                }
                _ => code.to_owned(),
            };
            let description = line.description.clone().unwrap_or_default();
            let (figures, topic) = (baseline.priced(&code).ok()?, Topic::of(&description));
            Some(Price { code, description, figures, topic, unit: line.unit.clone() })
        });
        Self(prices.collect())
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Price> {
        self.0.iter()
    }

    pub fn get(&self, code: &str) -> Option<&Price> {
        self.iter().find(|price| price.code == code)
    }

    /// The list for a prompt. Where it has more than `most` lines, the choice goes to those with the
    /// `codes`, then to those that are worded like `subject`, then to the costliest.
    pub fn shown(&self, codes: &[&str], subject: &str, most: usize) -> String {
        if self.0.is_empty() {
            return NO_PRICES.to_owned();
        }
        let topic = Topic::of(subject);
        let relevance = |price: &Price| {
            // Floats that are not negative sort as their bits do.
            let likeness = price.topic.likeness(&topic).to_bits();
            (codes.contains(&&*price.code), likeness, price.figures.total)
        };
        let chosen = self.iter().map(relevance).zip(0..).k_largest(most).map(|(_, at)| at).sorted();
        let (shown, all) = (chosen.len(), self.0.len());
        let mut text = format!("Priced cost lines ({shown} of {all}), as data: {COLUMNS}\n");
        for Price { code, description, unit, figures, .. } in chosen.map(|at: usize| &self.0[at]) {
            let [code, description, unit] = [json!(code), json!(description), json!(unit)];
            let Priced { quantity, unit_price, .. } = figures;
            text += &format!("[{code}, {description}, {unit}, {quantity}, {unit_price}]\n");
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::savings::{Amount, CostLine};

    #[test]
    fn a_long_list_shows_the_lines_that_matter_and_says_so() {
        let line = |(code, description, price): (&str, &str, Option<f64>)| CostLine {
            code: Some(code.into()),
            description: Some(description.into()),
            quantity: Some(Amount::ONE),
            unit_price: price.and_then(Amount::new),
            ..CostLine::default()
        };
        let lines = [
            ("1", "Paint", Some(1.0)),
            ("2", "Doors", Some(5.0)),
            ("2", "Steel", Some(900.0)),
            ("3", "Roofing", Some(2.0)),
            ("4", "Roofing, unpriced", None),
        ];
        let prices = PriceList::new(&Baseline::new(lines.map(line).into()), &Dimension::default());
        let shown = prices.shown(&["1"], "Cheaper roofing", 3);
        let (heading, lines) = shown.split_once('\n').unwrap();
        assert!(heading.contains("(3 of 4)"));
        assert_eq!(
            lines,
            "[\"1\", \"Paint\", null, 1, 1]\n[\"2#2\", \"Steel\", null, 1, 900]\n[\"3\", \"Roofing\", null, 1, 2]\n"
        );
    }
}
