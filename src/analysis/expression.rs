//! The conditions of `--fail-if`: two sums or products, and a comparison between them.

use std::cmp::Ordering;

use super::primary::unknown_metric;
use super::values::within;
use crate::{Error, Result};

const EXAMPLE: &str = "a condition reads like 'tokens_per_item > 1.1 * previous'";
const PREVIOUS: &str = "previous";
/// Bounds the depth of the recursion.
const LONGEST: usize = 500;

/// Each comparison with the orderings for which it holds; the longer symbols first.
const COMPARISONS: [(&str, &[Ordering]); 6] = [
    ("<=", &[Ordering::Less, Ordering::Equal]),
    (">=", &[Ordering::Greater, Ordering::Equal]),
    ("==", &[Ordering::Equal]),
    ("!=", &[Ordering::Less, Ordering::Greater]),
    ("<", &[Ordering::Less]),
    (">", &[Ordering::Greater]),
];

type Arithmetic = (&'static str, fn(f64, f64) -> f64);

/// From the loosest binding to the tightest.
const ARITHMETIC: [[Arithmetic; 2]; 2] =
    [[("+", |a, b| a + b), ("-", |a, b| a - b)], [("*", |a, b| a * b), ("/", |a, b| a / b)]];

/// A metric of this run or of the previous one.
#[derive(Debug, Clone, PartialEq)]
pub struct Name {
    pub metric: String,
    pub is_previous: bool,
}

#[derive(Debug)]
enum Term {
    Number(f64),
    /// A position in [`Condition::names`].
    Name(usize),
    Apply(fn(f64, f64) -> f64, Box<[Term; 2]>),
}

impl Term {
    fn value(&self, values: &[Option<f64>]) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Name(index) => values[*index],
            Self::Apply(apply, terms) => {
                Some(apply(terms[0].value(values)?, terms[1].value(values)?))
            }
        }
    }
}

#[derive(Debug)]
pub struct Condition {
    /// What it reads, in the order written. There is at least one.
    pub names: Vec<Name>,
    sides: [Term; 2],
    holds_for: &'static [Ordering],
}

impl Condition {
    /// Parses a condition on these metrics. A bare `previous` is the first metric that it names.
    pub fn parse(text: &str, metrics: &[String]) -> Result<Self> {
        if text.len() > LONGEST {
            return Err(Error::new(format!("a condition can have at most {LONGEST} characters")));
        }
        let mut parser = Parser { rest: text, metrics, names: Vec::new() };
        let left = parser.terms(0)?;
        let comparison = COMPARISONS.iter().find(|(symbol, _)| parser.eat(symbol));
        let (_, holds_for) = comparison.ok_or_else(|| parser.expected("one of < <= > >= == !="))?;
        let right = parser.terms(0)?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("the end"));
        }
        let mut names = parser.names;
        let first = names.iter().map(|name| name.metric.clone()).find(|metric| !metric.is_empty());
        let first = first.ok_or_else(|| Error::new("it names no metric").hint(EXAMPLE))?;
        for name in names.iter_mut().filter(|name| name.metric.is_empty()) {
            name.metric.clone_from(&first);
        }
        Ok(Self { names, sides: [left, right], holds_for })
    }

    /// Its two sides, given a value for each name. A side is null if anything in it is, or if it is 0/0.
    pub fn sides(&self, values: &[Option<f64>]) -> [Option<f64>; 2] {
        self.sides.each_ref().map(|side| side.value(values).filter(|value| !value.is_nan()))
    }

    /// Whether it is true of two sides. 110 is not above 1.1 * 100, whatever binary fractions say.
    pub fn is_true(&self, left: f64, right: f64) -> bool {
        let is_equal = (left - right).is_finite() && within(left, right, 0.0);
        self.holds_for.contains(&if is_equal { Ordering::Equal } else { left.total_cmp(&right) })
    }
}

struct Parser<'a> {
    rest: &'a str,
    metrics: &'a [String],
    names: Vec<Name>,
}

impl Parser<'_> {
    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn expected(&self, what: &str) -> Error {
        let message = match self.rest.trim() {
            "" => format!("it ends where {what} should come"),
            rest => format!("`{rest}` stands where {what} should come"),
        };
        Error::new(message).hint(EXAMPLE)
    }

    fn terms(&mut self, level: usize) -> Result<Term> {
        let Some(operators) = ARITHMETIC.get(level) else { return self.single() };
        let mut left = self.terms(level + 1)?;
        while let Some((_, apply)) = operators.iter().find(|(symbol, _)| self.eat(symbol)) {
            left = Term::Apply(*apply, Box::new([left, self.terms(level + 1)?]));
        }
        Ok(left)
    }

    fn single(&mut self) -> Result<Term> {
        if self.eat("(") {
            let inner = self.terms(0)?;
            return if self.eat(")") { Ok(inner) } else { Err(self.expected("`)`")) };
        }
        if self.eat("-") {
            return Ok(Term::Apply(|a, b| a - b, Box::new([Term::Number(0.0), self.single()?])));
        }
        self.rest = self.rest.trim_start();
        match self.rest.chars().next() {
            Some('0'..='9' | '.') => self.number(),
            Some(first) if in_word(first) => self.name(),
            _ => Err(self.expected("a number or a metric")),
        }
    }

    fn number(&mut self) -> Result<Term> {
        let parsed = |end: usize| Some((self.rest.get(..end)?.parse().ok()?, end));
        let longest = (1..=self.rest.len()).rev().find_map(parsed);
        let (number, end) = longest.ok_or_else(|| self.expected("a number"))?;
        self.rest = &self.rest[end..];
        Ok(Term::Number(number))
    }

    fn name(&mut self) -> Result<Term> {
        let name = if self.word() == PREVIOUS {
            self.eat(PREVIOUS);
            Name { metric: String::new(), is_previous: true }
        } else {
            let is_previous = self.eat("previous.");
            Name { metric: self.metric()?, is_previous }
        };
        self.names.push(name);
        Ok(Term::Name(self.names.len() - 1))
    }

    fn word(&self) -> &str {
        self.rest.split(|c| !in_word(c)).next().unwrap_or_default()
    }

    /// The longest known name that stands here, since a phase's name may hold a hyphen.
    fn metric(&mut self) -> Result<String> {
        let stands_here = |metric: &&String| {
            self.rest.strip_prefix(*metric).is_some_and(|rest| !rest.starts_with(in_word))
        };
        let Some(metric) =
            self.metrics.iter().filter(stands_here).max_by_key(|metric| metric.len())
        else {
            return Err(unknown_metric(
                self.word(),
                self.metrics.iter().chain([&PREVIOUS.to_owned()]),
            ));
        };
        self.rest = &self.rest[metric.len()..];
        Ok(metric.clone())
    }
}

fn in_word(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | '.')
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn parse(text: &str) -> Result<Condition> {
        Condition::parse(text, &["tokens", "tokens.first-pass", "cost"].map(String::from))
    }

    #[test]
    fn arithmetic_binds_as_usual() {
        let condition = parse("cost-2*-(1+2)/4 - 1 >= 1e-1").unwrap();
        assert_eq!(condition.sides(&[Some(10.0)]), [Some(10.5), Some(0.1)]);
        assert_eq!(condition.sides(&[None]), [None, Some(0.1)]);
    }

    #[test]
    fn previous_is_the_first_metric_unless_it_names_another() {
        let names = parse("previous < tokens.first-pass-previous.cost").unwrap().names;
        let names: Vec<_> = names.iter().map(|name| (&*name.metric, name.is_previous)).collect();
        assert_eq!(
            names,
            [("tokens.first-pass", true), ("tokens.first-pass", false), ("cost", true)]
        );
    }

    #[test]
    fn a_value_on_the_limit_is_not_beyond_it() {
        assert!(!parse("cost < 1").unwrap().is_true(110.0, 1.1 * 100.0));
        assert!(parse("cost > 1").unwrap().is_true(f64::INFINITY, 1.1));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("tokens.frist-pass > 1", "unknown metric `tokens.frist`"),
            ("cost > prevous", "did you mean `previous`?"),
            ("cost", "it ends where one of < <= > >= == != should come"),
            ("cost > 5%", "`%` stands where the end should come"),
            ("previous > 1", "it names no metric"),
            ("accuracy < 0.9", "it needs --truth"),
        ] {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_text_is_refused_or_can_be_evaluated(text in r"(cost|previous|[-+*/()<>=. 0-9eå]){0,12}") {
            if let Ok(condition) = parse(&text) {
                let sides = condition.sides(&vec![None; condition.names.len()]);
                prop_assert!(sides.contains(&None));
            }
        }
    }
}
