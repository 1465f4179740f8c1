//! The filters and tests that expressions and templates share.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::value::Object;
use minijinja::{Environment, ErrorKind, State, Value};
use regex::Regex;

use super::operators::{Comparison, Number, is_blank, is_null, parsed, shown, text};
use super::ordering;
use crate::{Error, Result};

/// The filters that have something to say of a null.
const NULL_FILTERS: &[&str] = &["default", "d", "tojson", "bool"];

/// How much work one template or filter may do: a step is an instruction, or 64 bytes of text.
const MOST_STEPS: u64 = 10_000_000;

/// One [`environment`], for all that needs no other settings.
pub static SHARED: LazyLock<Environment<'static>> = LazyLock::new(environment);

pub(super) type Applied<T = Value> = Result<T, minijinja::Error>;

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
    environment.add_test("startingwith", |value: &Value, start: Cow<'_, str>| {
        !is_null(value) && value.to_string().starts_with(&*start)
    });
    environment.add_test("endingwith", |value: &Value, end: Cow<'_, str>| {
        !is_null(value) && value.to_string().ends_with(&*end)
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
        (Comparison::In, &["in"]),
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

pub(super) fn compiled_pattern(pattern: &Value) -> Applied {
    Ok(Value::from_object(Pattern(regex(pattern)?.into_owned())))
}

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

/// Applies a filter to the first of its arguments. A null goes through, and text that spells a number
/// serves as one.
pub fn filtered(state: &mut State, name: &str, mut arguments: Vec<Value>) -> Applied {
    let Some((subject, rest)) = arguments.split_first_mut() else {
        return state.apply_filter(name, &[]);
    };
    let members = |list: &Value| minijinja::filters::list(state, list.clone())?.try_iter();
    match (name, rest) {
        ("default" | "d", _) if is_null(subject) => *subject = Value::UNDEFINED,
        _ if NULL_FILTERS.contains(&name) => {}
        // They have been told what to make of anything else.
        ("int" | "float", [_, ..]) if is_blank(subject) => *subject = "".into(),
        ("int" | "float", [_, ..]) => {}
        _ if is_null(subject) => return Ok(().into()),
        ("abs" | "round" | "int" | "float", _) if is_blank(subject) => return Ok(().into()),
        ("abs" | "round" | "int" | "float", _) => {
            *subject = Number::needed(subject).map_err(invalid)?.into();
        }
        ("sum", _) => *subject = numbers(subject).unwrap_or(subject.clone()),
        ("join", _) => *subject = members(subject)?.map(|member| or_empty(&member)).collect(),
        ("replace", [old, ..]) if old.is_none() => return Ok(subject.clone()),
        ("format", texts) | ("replace", texts @ [_, _]) => {
            texts.iter_mut().for_each(|text| *text = or_empty(text));
        }
        ("map", [inner, rest @ ..]) if let Some(inner) = inner.as_str() => {
            let each = members(subject)?.map(|member| [&[member], &*rest].concat());
            return each.map(|arguments| filtered(state, inner, arguments)).collect();
        }
        _ => {}
    }
    state.apply_filter(name, &arguments)
}

/// A text or a list, and the start, stop and step of a slice of it. That of a null is null.
pub fn sliced(arguments: &[Value]) -> Applied {
    static SLICE: LazyLock<minijinja::Expression<'static, 'static>> = LazyLock::new(|| {
        SHARED.compile_expression("it[0][it[1]:it[2]:it[3]]").expect("the syntax is right")
    });
    if arguments.first().is_none_or(is_null) {
        return Ok(().into());
    }
    SLICE.eval(Value::from_pairs([("it", Value::from(arguments))]))
}

/// Among words, a null is no text.
pub fn or_empty(value: &Value) -> Value {
    if value.is_none() { "".into() } else { value.clone() }
}

/// A number, or the one that a text spells.
pub fn number(value: &Value) -> Option<Value> {
    Number::of(value).map(Value::from)
}

/// The list without its blanks, if all the rest are numbers or spell one.
pub(super) fn numbers(list: &Value) -> Option<Value> {
    let members = list.try_iter().ok().filter(|_| list.as_str().is_none())?;
    members.filter(|member| !is_blank(member)).map(|member| Number::needed(&member).ok()).collect()
}
