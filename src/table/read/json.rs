//! JSON and JSON Lines: a list of objects, an object that wraps one, or objects one after another.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::grid::{Grid, Kind, Origin};
use super::limits::{self, Limit};
use crate::{Error, Result, bail};

/// The keys under which APIs and exports wrap their list.
const WRAPPERS: &[&str] = &[
    "data",
    "items",
    "rows",
    "records",
    "results",
    "tickets",
    "issues",
    "tasks",
    "values",
    "value",
    "lines",
    "cost_lines",
];

/// Whether text opens as JSON rows do, and no CSV header does.
pub fn opens(text: &str) -> bool {
    let mut marks = text.chars().filter(|mark| !mark.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), Some('"')) | (Some('['), Some('{' | ']')))
}

/// Reads JSON text, with every object as a row. `source` names it in messages.
pub fn read(source: &str, text: &str) -> Result<Grid> {
    rows(source, text, true)
}

/// Reads JSON Lines, where even a lone object is a row and wraps nothing.
pub fn read_lines(source: &str, text: &str) -> Result<Grid> {
    rows(source, text, false)
}

fn rows(source: &str, text: &str, may_wrap: bool) -> Result<Grid> {
    let mut rows = Rows { grid: Grid::keyed(source), text, read: 0, seen: 0, line: 1 };
    rows.grid.expected_bytes = Some(text.len());
    let values = serde_json::Deserializer::from_str(text);
    if text.trim_start().starts_with('[') {
        // Paged output is several lists in a row.
        for list in values.into_iter::<List>() {
            rows.push_all(&list.map_err(invalid)?)?;
        }
        return Ok(rows.grid);
    }
    let mut objects = values.into_iter::<Object>().peekable();
    while let Some(object) = objects.next() {
        let (object, is_last) = (object.map_err(invalid)?, objects.peek().is_none());
        let next_page = object.get("next_page");
        let wraps = next_page.is_some() || (may_wrap && rows.read == 0 && is_last);
        let Some((key, list)) = wraps.then(|| object.wrapped()).flatten() else {
            rows.push(&object)?;
            continue;
        };
        rows.push_all(&list)?;
        if is_last && next_page.is_some_and(|page| page != "null") {
            rows.grid.note("this is one page of a longer list (`next_page` is set)");
        } else if ["title", "text"].iter().any(|own| object.get(own).is_some()) {
            rows.grid
                .note(format!("the rows were read from `{key}`, and the keys beside it were not"));
        }
    }
    Ok(rows.grid)
}

fn invalid(error: serde_json::Error) -> Error {
    Error::new(format!("this is not JSON rows: {error}"))
        .hint("svep reads a list of objects, or one on each line; JSON has no NaN, comments or trailing commas")
}

struct Rows<'a> {
    grid: Grid,
    text: &'a str,
    read: usize,
    /// How far lines have been counted, and the line there.
    seen: usize,
    line: usize,
}

impl Rows<'_> {
    fn push_all(&mut self, List(list): &List) -> Result<()> {
        for value in list {
            match serde_json::from_str(value.get()) {
                Ok(object) => self.push(&object)?,
                Err(error) => {
                    let origin = self.origin(value);
                    let error = match value.get().starts_with('{') {
                        true => Error::new(error),
                        false => Error::new("this is not an object"),
                    };
                    return Err(error.at(self.grid.place(&origin)));
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, Object(members): &Object) -> Result<()> {
        let Some((_, first)) = members.first() else { return Ok(()) };
        let origin = self.origin(first);
        for (Borrowed(key), value) in members {
            self.set(&origin, key, value.get())
                .map_err(|error| error.at(format!("{}, `{key}`", self.grid.place(&origin))))?;
        }
        self.grid.end_row(origin).map(drop)
    }

    fn set(&mut self, origin: &Origin, key: &str, json: &str) -> Result<()> {
        let column = self.grid.key(key)?;
        if self.grid.is_set(column) {
            bail!("the object has this key twice");
        }
        limits::ROW.check(json.len())?;
        let (kind, text) = match json.as_bytes()[0] {
            b'"' if !json.contains('\\') => (Kind::Text, json[1..json.len() - 1].into()),
            b'"' => (Kind::Text, serde_json::from_str::<String>(json)?.into()),
            b'[' | b'{' => (Kind::Nested, serde_json::from_str::<Value>(json)?.to_string().into()),
            b'n' => (Kind::Missing, Cow::Borrowed("")),
            b't' | b'f' => (Kind::Boolean, json.into()),
            _ => (Kind::Number, json.into()),
        };
        self.grid.set(origin, column, kind, &text)
    }

    /// Numbers the next row, which holds `value`.
    fn origin(&mut self, value: &RawValue) -> Origin {
        let at = value.get().as_ptr().addr() - self.text.as_ptr().addr();
        self.line += memchr::memchr_iter(b'\n', &self.text.as_bytes()[self.seen..at]).count();
        self.seen = at;
        self.read += 1;
        Origin::Row { row: self.read, line: self.line }
    }
}

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, with their values unparsed.
struct Object<'a>(Vec<(Borrowed<'a>, &'a RawValue)>);

/// A list's values, unparsed.
struct List<'a>(Vec<&'a RawValue>);

impl<'a> Object<'a> {
    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| key.0 == name).map(|(_, value)| value.get())
    }

    /// The rows inside and their key, if this only wraps them.
    fn wrapped(&self) -> Option<(&str, List<'a>)> {
        let is_sole = self.0.len() == 1;
        let wrappers = self.0.iter().filter(|(key, _)| is_sole || WRAPPERS.contains(&&*key.0));
        let (Borrowed(key), inner) = wrappers.exactly_one().ok()?;
        let list = match inner.get().starts_with('{') && is_sole {
            true => List(vec![*inner]),
            false => serde_json::from_str(inner.get()).ok()?,
        };
        list.0.iter().all(|row| row.get().starts_with('{')).then_some((key, list))
    }
}

/// Collects what `next` gives, and stops at the limit.
fn at_most<T, E: de::Error>(
    limit: Limit,
    mut next: impl FnMut() -> Result<Option<T>, E>,
) -> Result<Vec<T>, E> {
    let all: Vec<T> =
        std::iter::from_fn(|| next().transpose()).take(limit.most + 1).try_collect()?;
    if all.len() > limit.most { Err(E::custom(limit)) } else { Ok(all) }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                at_most(limits::COLUMNS, || map.next_entry()).map(Object)
            }
        }

        deserializer.deserialize_map(Members)
    }
}

impl<'de> Deserialize<'de> for List<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Values;

        impl<'de> Visitor<'de> for Values {
            type Value = List<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
                at_most(limits::ROWS, || list.next_element()).map(List)
            }
        }

        deserializer.deserialize_seq(Values)
    }
}
