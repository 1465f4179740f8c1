//! The one expression language: Jinja's syntax and filters, with operators that mind types.
//!
//! minijinja parses an expression and supplies the filters. It does not evaluate it, since it ranks all
//! text above all numbers. `compile` checks the parsed tree and types it, and `operators` says what
//! comparison and arithmetic mean.

mod compile;
mod function;
mod library;
mod operators;
mod ordering;
mod types;

use indexmap::IndexSet;
use minijinja::Value;
use minijinja::value::Kwargs;

use self::operators::{Arithmetic, Comparison, is_null};
use super::keys::Placed;
use crate::{Error, Result};

pub(super) use library::{SHARED, describe, environment, filtered, number, or_empty, sliced};
pub(super) use operators::is_true;
pub use types::ValueType;

/// The variable that holds the parameters.
pub(super) const PARAMS: &str = "params";
/// The variable that holds every column, for names that are not identifiers: `row["Story Points"]`.
pub(super) const WHOLE_ROW: &str = "row";

/// For an expression that stands where there are no parameters.
pub fn no_params(_: &str) -> Result<Placed> {
    Err(Error::new("parameters are not available here"))
}

/// A checked expression.
///
/// Null goes through arithmetic, ordering and filters, and a condition that is null does not hold.
#[derive(Debug)]
pub struct Expression {
    source: Placed<String>,
    root: Term,
    variables: IndexSet<String>,
    value_type: ValueType,
}

#[derive(Debug)]
enum Term {
    Constant(Value),
    /// A position in [`Expression::variables`].
    Variable(usize),
    List(Vec<Term>),
    Object(Vec<[Term; 2]>),
    /// A list or an object, and an index or a key.
    Member(Box<[Term; 2]>),
    Not(Box<Term>),
    And(Box<[Term; 2]>),
    Or(Box<[Term; 2]>),
    /// A condition, the value if it holds, and the value if not.
    If(Box<[Term; 3]>),
    Compare(Comparison, Box<[Term; 2]>),
    Calculate(Arithmetic, Box<[Term; 2]>),
    Apply(function::Function, Vec<Term>),
    /// The named arguments of a function.
    Keywords(Vec<(String, Term)>),
}

impl Expression {
    /// Checks the syntax, the types, and that every name is `known`, a parameter or a filter. A known
    /// name may hold dots, as `previous.cost` does.
    pub fn compile(
        source: &Placed<String>,
        known: &[(impl AsRef<str>, ValueType)],
        mut param: impl FnMut(&str) -> Result<Placed>,
    ) -> Result<Self> {
        let known: Vec<_> = known.iter().map(|(name, it)| (name.as_ref(), *it)).collect();
        compile::expression(source, &known, &mut param).map_err(|error| error.at(&source.place))
    }

    /// Its text.
    pub fn source(&self) -> &str {
        &self.source.value
    }

    /// The known names that it uses, in the order written.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(String::as_str)
    }

    /// What it gives, as far as that is known beforehand.
    pub fn value_type(&self) -> ValueType {
        self.value_type
    }

    /// Its value, given that of each of its variables.
    pub fn evaluate(&self, variable: impl Fn(&str) -> Value) -> Result<Value> {
        match self.root.value(&|position| variable(&self.variables[position])) {
            Ok(value) if value.is_undefined() => Ok(().into()),
            Ok(value) => Ok(value),
            Err(error) => Err(error.at(self.place())),
        }
    }

    pub(super) fn place(&self) -> String {
        format!("{}: in `{}`", self.source.place, self.source.value.trim())
    }
}

impl Term {
    fn value(&self, variable: &dyn Fn(usize) -> Value) -> Result<Value> {
        let of = |term: &Self| term.value(variable);
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Variable(position) => variable(*position),
            Self::List(members) => members.iter().map(of).collect::<Result<_>>()?,
            Self::Object(pairs) => {
                let pairs = pairs.iter().map(|[key, value]| Ok((of(key)?, of(value)?)));
                Value::from_pairs(pairs.collect::<Result<Vec<_>>>()?)
            }
            Self::Member(terms) => operators::member(&of(&terms[0])?, &of(&terms[1])?)?,
            Self::Not(term) => match of(term)? {
                // Of a comparison, null means unknown. Of a column, it means empty.
                unknown if is_null(&unknown) && term.is_condition() => unknown,
                value => (!is_true(&value)).into(),
            },
            Self::And(terms) => match of(&terms[0])? {
                first if is_true(&first) => of(&terms[1])?,
                first if is_null(&first) && terms[0].is_condition() => match of(&terms[1])? {
                    second if is_true(&second) => first,
                    second => second,
                },
                first if is_null(&first) => false.into(),
                first => first,
            },
            Self::Or(terms) => match of(&terms[0])? {
                first if is_true(&first) => first,
                first => match of(&terms[1])? {
                    second if is_null(&first) && terms[0].is_condition() && !is_true(&second) => {
                        first
                    }
                    second => second,
                },
            },
            Self::If(terms) => of(&terms[if is_true(&of(&terms[0])?) { 1 } else { 2 }])?,
            Self::Compare(how, terms) => how.apply(&of(&terms[0])?, &of(&terms[1])?)?.into(),
            Self::Calculate(how, terms) => how.apply(&of(&terms[0])?, &of(&terms[1])?)?,
            Self::Apply(function, terms) => {
                function.apply(terms.iter().map(of).collect::<Result<_>>()?)?
            }
            Self::Keywords(pairs) => {
                let pairs = pairs.iter().map(|(name, term)| Ok((name.clone(), of(term)?)));
                pairs.collect::<Result<Kwargs>>()?.into()
            }
        })
    }

    fn is_condition(&self) -> bool {
        match self {
            Self::Compare(..) | Self::Not(_) => true,
            Self::And(terms) | Self::Or(terms) => terms.iter().any(Self::is_condition),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests;
