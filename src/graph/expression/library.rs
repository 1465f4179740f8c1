//! The filters and tests that expressions and templates share, and how an expression applies them.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::value::Object;
use minijinja::{Environment, ErrorKind, Value};
use regex::Regex;

use super::operators::{Comparison, Number, is_blank, is_null, parsed, shown, text};
use super::{ValueType, ordering};
use crate::{Error, Result};

/// The filters whose first argument is a regular expression.
const PATTERN_FILTERS: &[&str] = &["matches", "extract", "extract_all"];
/// The filters that have something to say of a null.
const NULL_FILTERS: &[&str] = &["default", "d", "tojson", "bool"];

/// How much work one template or filter may do: a step is an instruction, or 64 bytes of text.
const MOST_STEPS: u64 = 10_000_000;

static SHARED: LazyLock<Environment<'static>> = LazyLock::new(environment);

type Applied<T = Value> = Result<T, minijinja::Error>;

/// minijinja's filters and tests, and svep's own.
pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_fuel(Some(MOST_STEPS));
    environment.add_filter("matches", matches);
    environment.add_test("matches", matches);
    environment.add_filter("extract", |value: &Value, pattern: &Value| -> Applied {
        Ok(found(&*regex(pattern)?, &text(value)).next().into())
    });
    environment.add_filter("extract_all", |value: &Value, pattern: &Value| -> Applied {
        Ok(found(&*regex(pattern)?, &text(value)).collect())
    });
    environment.add_filter("fromjson", from_json);
    environment.add_test("json", |value: &Value| {
        !is_null(value) && serde_json::from_str::<serde::de::IgnoredAny>(&text(value)).is_ok()
    });
    environment.add_filter("words", |value: &Value| crate::tokens::words(&text(value)));
    environment.add_filter("tokens", |value: &Value| crate::tokens::count(&text(value)).0);
    ordering::add_filters(&mut environment);

    // `select` and its like compare through these.
    for (comparison, names) in [
        (Comparison::Equal, &["==", "eq", "equalto"][..]),
        (Comparison::Unequal, &["!=", "ne"]),
        (Comparison::Less, &["<", "lt", "lessthan"]),
        (Comparison::AtMost, &["<=", "le"]),
        (Comparison::Greater, &[">", "gt", "greaterthan"]),
        (Comparison::AtLeast, &[">=", "ge"]),
    ] {
        for name in names {
            environment.add_test(*name, move |a: &Value, b: &Value| -> Applied<bool> {
                Ok(comparison.apply(a, b).map_err(invalid)? == Some(true))
            });
        }
    }
    environment
}

/// minijinja's error, without its place.
pub fn describe(error: &minijinja::Error) -> Error {
    Error::new(match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            format!("it takes over {MOST_STEPS} steps, which is the limit; are loops nested?")
        }
        (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    })
}

fn invalid(cause: impl ToString) -> minijinja::Error {
    minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string())
}

/// A regular expression that was compiled along with its expression.
#[derive(Debug)]
struct Pattern(Regex);

impl Object for Pattern {}

fn regex(pattern: &Value) -> Applied<Cow<'_, Regex>> {
    if let Some(Pattern(regex)) = pattern.downcast_object_ref() {
        return Ok(Cow::Borrowed(regex));
    }
    // Jinja has made a backspace of the edge of a word.
    let pattern = text(pattern).replace('\u{8}', r"\b");
    Regex::new(&pattern).map(Cow::Owned).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit("error: ").next().unwrap_or_default();
        invalid(format!("`{pattern}` is not a regular expression: {cause}"))
    })
}

fn matches(value: &Value, pattern: &Value) -> Applied<bool> {
    Ok(!is_null(value) && regex(pattern)?.is_match(&text(value)))
}

/// Each match, or its first group if it has one.
fn found<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = &'a str> {
    regex.captures_iter(text).filter_map(|groups| Some(groups.get(1).or(groups.get(0))?.as_str()))
}

fn from_json(value: &Value) -> Applied {
    let Some(text) = value.as_str() else { return Ok(value.clone()) };
    parsed(text).ok_or_else(|| invalid(format!("{} holds no JSON", shown(value))))
}

/// Something that an expression calls by name.
#[derive(Debug)]
pub(super) enum Function {
    Filter(String),
    Test(String),
    Global(Value),
    /// `[start:stop:step]`.
    Slice,
}

impl Function {
    /// What `name(...)` calls: a function such as `range`, or else the filter.
    pub fn named(name: &str) -> Self {
        let global = SHARED.globals().find(|(global, _)| *global == name);
        global.map_or_else(|| Self::Filter(name.to_owned()), |(_, global)| Self::Global(global))
    }

    /// A constant argument, made ready for use on every row.
    pub fn prepare(&self, position: usize, constant: Value) -> Result<Value> {
        match self {
            Self::Filter(name) | Self::Test(name)
                if position == 1 && PATTERN_FILTERS.contains(&&**name) =>
            {
                let regex = regex(&constant).map_err(|error| describe(&error))?;
                Ok(Value::from_object(Pattern(regex.into_owned())))
            }
            _ => Ok(constant),
        }
    }

    /// Calls it on samples, to find a wrong name or a wrong number of arguments.
    pub fn rehearse(&self, samples: &[Value]) -> Result<()> {
        use ErrorKind::{MissingArgument, TooManyArguments, UnknownFilter, UnknownTest};
        let (Self::Filter(name) | Self::Test(name)) = self else { return Ok(()) };
        let Err(error) = self.call(samples) else { return Ok(()) };
        let hint =
            "there are Jinja's own, and matches, extract, extract_all, fromjson, words and tokens";
        match error.kind() {
            UnknownFilter | UnknownTest if error.detail().is_none() => {
                Err(Error::new(format!("{} `{name}`", error.kind())).hint(hint))
            }
            UnknownFilter | UnknownTest | MissingArgument | TooManyArguments => {
                Err(Error::new(format!("`{name}`: {}", describe(&error))))
            }
            _ => Ok(()),
        }
    }

    /// What it gives for arguments of these types.
    pub fn value_type(&self, arguments: &[ValueType]) -> ValueType {
        use ValueType::{Any, Bool, Integer, List, Number, Text};
        let name = match self {
            Self::Filter(name) => name.as_str(),
            Self::Test(_) => return Bool,
            Self::Slice => return arguments[0],
            Self::Global(_) => return Any,
        };
        match (name, arguments) {
            ("matches" | "bool", _) => Bool,
            ("length" | "count" | "words" | "tokens" | "int", _) => Integer,
            ("abs" | "round", [Integer, ..]) => Integer,
            ("abs" | "round" | "float" | "sum", _) => Number,
            ("lower" | "upper" | "title" | "capitalize" | "trim" | "replace" | "indent", _) => Text,
            ("string" | "join" | "format" | "tojson" | "extract", _) => Text,
            ("extract_all" | "split" | "lines" | "list" | "sort" | "unique" | "map", _) => List,
            ("select" | "reject" | "selectattr" | "rejectattr", _) => List,
            ("default" | "d", [given, fallback, ..]) => given.or(*fallback),
            _ => Any,
        }
    }

    pub fn apply(&self, mut arguments: Vec<Value>) -> Result<Value> {
        let name = if let Self::Filter(name) = self { name.as_str() } else { "" };
        if let Some(subject) = arguments.first_mut() {
            match name {
                "default" | "d" if is_null(subject) => *subject = Value::UNDEFINED,
                _ if matches!(self, Self::Test(_)) || NULL_FILTERS.contains(&name) => {}
                _ if is_null(subject) => return Ok(().into()),
                "abs" | "round" | "int" | "float" if is_blank(subject) => return Ok(().into()),
                "abs" | "round" | "int" | "float" => *subject = Number::needed(subject)?.into(),
                "sum" | "min" | "max" => *subject = numbers(subject).unwrap_or(subject.clone()),
                _ => {}
            }
        }
        self.call(&arguments).map_err(|error| describe(&error))
    }

    fn call(&self, arguments: &[Value]) -> Applied {
        static SLICE: LazyLock<minijinja::Expression<'static, 'static>> = LazyLock::new(|| {
            SHARED.compile_expression("it[0][it[1]:it[2]:it[3]]").expect("the syntax is right")
        });
        let state = &mut SHARED.empty_state();
        match self {
            Self::Filter(name) => state.apply_filter(name, arguments),
            Self::Test(name) => state.perform_test(name, arguments).map(Value::from),
            Self::Global(function) => function.call(state, arguments),
            Self::Slice => SLICE.eval(Value::from_pairs([("it", Value::from(arguments))])),
        }
    }
}

/// The list without its blanks, if all the rest are numbers or spell one.
fn numbers(list: &Value) -> Option<Value> {
    let members = list.try_iter().ok().filter(|_| list.as_str().is_none())?;
    members.filter(|member| !is_blank(member)).map(|member| Number::needed(&member).ok()).collect()
}
