//! A condition of `--fail-if`: an expression whose variables are figures of a run.

use indexmap::IndexMap;
use itertools::{Itertools, iproduct};
use minijinja::Value;
use regex::Regex;

use super::primary::{NEED_TRUTH, unknown_metric};
use crate::graph::{Expression, Place, Placed, ValueType, no_params};
use crate::{Error, Result, VariantName};

const EXAMPLE: &str = "a condition reads like 'tokens_per_item > 1.1 * previous'";

/// Whose figure a name means.
#[derive(Debug, Clone, PartialEq)]
pub enum Whose {
    /// That of each variant in turn.
    Each,
    Variant(VariantName),
    Baseline,
    /// The same variant's, in the earlier run.
    Previous,
}

/// What of a metric a name means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Measure {
    Mean,
    /// Less the baseline's.
    Difference,
    /// Less the earlier run's.
    Change,
}

/// An end of an interval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum End {
    Low,
    High,
}

const SUFFIXES: [(&str, Measure, Option<End>); 9] = [
    ("", Measure::Mean, None),
    (".ci_low", Measure::Mean, Some(End::Low)),
    (".ci_high", Measure::Mean, Some(End::High)),
    (".difference", Measure::Difference, None),
    (".difference_low", Measure::Difference, Some(End::Low)),
    (".difference_high", Measure::Difference, Some(End::High)),
    (".change", Measure::Change, None),
    (".change_low", Measure::Change, Some(End::Low)),
    (".change_high", Measure::Change, Some(End::High)),
];

/// One number that a condition reads.
#[derive(Debug, Clone, PartialEq)]
pub struct Figure {
    pub whose: Whose,
    pub metric: String,
    pub measure: Measure,
    pub end: Option<End>,
}

#[derive(Debug)]
pub struct FailIf {
    /// As it was written.
    pub text: String,
    /// What it reads, by name and in the order written. There is at least one.
    pub figures: IndexMap<String, Figure>,
    whole: Expression,
    /// If it is one comparison, what is compared.
    sides: Option<[Expression; 2]>,
}

impl FailIf {
    /// Checks a condition on these metrics. A bare `previous` or `baseline` is of the first that it names.
    pub fn new(text: &str, metrics: &[String], variants: &[VariantName]) -> Result<Self> {
        let mut figures = figures(metrics, variants);
        let known = figures.keys().map(|name| (name.clone(), ValueType::Number)).collect_vec();
        let names = metrics.iter().map(String::as_str).chain(variants.iter().map(AsRef::as_ref));
        let spelt = with_identifiers(text, names);
        let compile = |part: &str| {
            let place = Place::named(format_args!("--fail-if '{text}'"));
            Expression::compile(&Placed { value: part.to_owned(), place }, &known, no_params)
        };
        let whole = compile(&spelt).map_err(|error| {
            let is_missing =
                |name: &&&str| text.contains(**name) && !metrics.iter().any(|it| it == **name);
            NEED_TRUTH
                .iter()
                .find(is_missing)
                .map_or(error, |it| unknown_metric(it, metrics.iter()))
        })?;
        if whole.value_type() != ValueType::Bool {
            return Err(Error::new("it compares nothing").hint(EXAMPLE));
        }
        let mut figures: IndexMap<_, _> =
            whole.variables().filter_map(|it| figures.swap_remove_entry(it)).collect();
        let first = figures.values().map(|it| it.metric.clone()).find(|it| !it.is_empty());
        let first = first.ok_or_else(|| Error::new("it names no metric").hint(EXAMPLE))?;
        for bare in figures.values_mut().filter(|it| it.metric.is_empty()) {
            bare.metric.clone_from(&first);
        }
        let number =
            |side: &str| compile(side).ok().filter(|it| it.value_type() != ValueType::Bool);
        let sides =
            spelt.split(['<', '>', '=', '!']).filter(|side| !side.is_empty()).collect_array();
        let sides = sides.and_then(|[left, right]| Some([number(left)?, number(right)?]));
        Ok(Self { text: text.to_owned(), figures, whole, sides })
    }

    /// Whether it is true, given a value for each figure. `None` if a null or 0/0 leaves that open.
    pub fn is_true(&self, values: &[Option<f64>]) -> Result<Option<bool>> {
        let value = self.evaluate(&self.whole, values)?;
        Ok((!value.is_none() && values.iter().all(Option::is_some)).then(|| value.is_true()))
    }

    /// The two numbers that it compares, if it is one comparison.
    pub fn sides(&self, values: &[Option<f64>]) -> [Option<f64>; 2] {
        [0, 1].map(|side| self.evaluate(&self.sides.as_ref()?[side], values).ok()?.try_into().ok())
    }

    fn evaluate(&self, expression: &Expression, values: &[Option<f64>]) -> Result<Value> {
        expression.evaluate(|name| self.figures.get_index_of(name).and_then(|at| values[at]).into())
    }
}

/// Every name that a condition can use, the plainest first.
fn figures(metrics: &[String], variants: &[VariantName]) -> IndexMap<String, Figure> {
    let others = [("baseline", Whose::Baseline), ("previous", Whose::Previous)];
    let named = variants.iter().map(|name| (identifier(name) + ".", Whose::Variant(name.clone())));
    let prefixes = [(String::new(), Whose::Each)].into_iter().chain(named);
    let prefixes =
        prefixes.chain(others.iter().map(|(name, whose)| (format!("{name}."), whose.clone())));
    let mut figures = IndexMap::new();
    for ((suffix, measure, end), (prefix, whose), metric) in
        iproduct!(SUFFIXES, prefixes.collect_vec(), metrics)
    {
        if measure == Measure::Mean || !matches!(whose, Whose::Baseline | Whose::Previous) {
            let figure = Figure { whose, metric: metric.clone(), measure, end };
            figures.entry(format!("{prefix}{}{suffix}", identifier(metric))).or_insert(figure);
        }
    }
    let bare = |whose| Figure { whose, metric: String::new(), measure: Measure::Mean, end: None };
    figures.extend(others.map(|(name, whose)| (name.to_owned(), bare(whose))));
    figures
}

/// A variant's or a phase's name may hold `-` or `4.1`, which the language would take for arithmetic.
fn identifier(name: &str) -> String {
    let part = |part: &str| {
        let lead = if part.starts_with(char::is_numeric) { "_" } else { "" };
        lead.to_owned() + &part.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    };
    name.split('.').map(part).join(".")
}

/// The text with these names as identifiers, and `.5` as `0.5`.
fn with_identifiers<'a>(text: &str, names: impl Iterator<Item = &'a str>) -> String {
    let odd = names.filter(|name| identifier(name) != *name).sorted_by_key(|name| !name.len());
    let pattern = odd
        .map(|name| format!(r"\b{}\b", regex::escape(name)))
        .chain([r"\B\.\d".to_owned()])
        .join("|");
    let replace = |found: &regex::Captures<'_>| match &found[0] {
        fraction if fraction.starts_with('.') => format!("0{fraction}"),
        name => identifier(name),
    };
    Regex::new(&pattern).map_or_else(|_| text.to_owned(), |it| it.replace_all(text, replace).into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<FailIf> {
        let metrics = ["tokens", "tokens.first-pass", "cost"].map(String::from);
        FailIf::new(text, &metrics, &["gpt-4.1".into(), "6b".into()])
    }

    #[test]
    fn arithmetic_binds_as_usual() {
        let condition = parse("cost-2*-(1+2)/4 - 1 >= .1").unwrap();
        assert_eq!(condition.sides(&[Some(10.0)]), [Some(10.5), Some(0.1)]);
        assert_eq!(condition.sides(&[None]), [None, Some(0.1)]);
    }

    #[test]
    fn a_name_says_whose_figure_it_is() {
        let condition =
            parse("previous < tokens.first-pass-previous.cost + gpt-4.1.cost.ci_low - 6b.cost")
                .unwrap();
        let figures = condition.figures.values().map(|it| (it.whose.clone(), &*it.metric, it.end));
        assert_eq!(
            figures.collect_vec(),
            [
                (Whose::Previous, "tokens.first-pass", None),
                (Whose::Each, "tokens.first-pass", None),
                (Whose::Previous, "cost", None),
                (Whose::Variant("gpt-4.1".into()), "cost", Some(End::Low)),
                (Whose::Variant("6b".into()), "cost", None),
            ]
        );
    }

    #[test]
    fn a_value_on_the_limit_is_not_beyond_it() {
        assert_eq!(parse("cost < 1.1 * 100").unwrap().is_true(&[Some(110.0)]), Ok(Some(false)));
        assert_eq!(parse("cost / 0 > 1").unwrap().is_true(&[Some(1.0)]), Ok(Some(true)));
        assert_eq!(parse("cost / 0 > 1").unwrap().is_true(&[Some(0.0)]), Ok(None));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("tokens.frist > 1", "tokens.frist"),
            ("cost > prevous", "did you mean `previous`?"),
            ("cost", "it compares nothing"),
            ("cost > 5%", "--fail-if 'cost > 5%'"),
            ("previous > 1", "it names no metric"),
            ("accuracy < 0.9", "it needs --truth"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn any_text_is_refused_or_fails_on_a_null(text in r"(cost|previous|[-+*/()<>=. 0-9eå]){0,12}") {
            if let Ok(condition) = parse(&text) {
                let found = condition.is_true(&vec![None; condition.figures.len()]);
                prop_assert!(!matches!(found, Ok(Some(_))));
            }
        }
    }
}
