//! JSON and JSON Lines: a list of objects, an object that wraps one, or objects one after another.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::grid::{Grid, Kind, Origin};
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
    let mut rows = Rows { grid: Grid::keyed(source), text, read: 0, seen: 0, line: 1 };
    let values = serde_json::Deserializer::from_str(text);
    if text.trim_start().starts_with('[') {
        // Paged output is several lists in a row.
        for list in values.into_iter::<Vec<&RawValue>>() {
            rows.push_all(&list.map_err(invalid)?)?;
        }
    } else {
        let mut objects = values.into_iter::<Object>().peekable();
        while let Some(object) = objects.next() {
            let object = object.map_err(invalid)?;
            let alone = rows.read == 0 && objects.peek().is_none();
            match object.wrapped(alone) {
                Some(list) => {
                    rows.push_all(&list)?;
                    if objects.peek().is_none() && object.has_next_page() {
                        rows.grid.note("this is one page of a longer list (`next_page` is set)");
                    }
                }
                None => rows.push(&object)?,
            }
        }
    }
    Ok(rows.grid)
}

fn invalid(error: serde_json::Error) -> Error {
    Error::new(format!("this is not JSON rows: {error}"))
        .hint("svep reads a list of objects, or one object on each line")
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
    fn push_all(&mut self, list: &[&RawValue]) -> Result<()> {
        for value in list {
            let Ok(object) = serde_json::from_str(value.get()) else {
                let origin = self.origin(value);
                return Err(Error::new("this is not an object").at(self.grid.place(&origin)));
            };
            self.push(&object)?;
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
        let (kind, text) = match json.as_bytes()[0] {
            b'"' if !json.contains('\\') => (Kind::Text, json[1..json.len() - 1].into()),
            b'"' => (Kind::Text, serde_json::from_str::<String>(json)?.into()),
            b'[' | b'{' => (Kind::Text, serde_json::from_str::<Value>(json)?.to_string().into()),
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

impl<'a> Object<'a> {
    /// The rows inside, if this only wraps them. Among other objects, only a page of an API does.
    fn wrapped(&self, alone: bool) -> Option<Vec<&'a RawValue>> {
        let is_page = || self.0.iter().any(|(key, _)| key.0 == "next_page");
        if !alone && !is_page() {
            return None;
        }
        let wrappers =
            self.0.iter().filter(|(key, _)| self.0.len() == 1 || WRAPPERS.contains(&&*key.0));
        let (_, inner) = wrappers.exactly_one().ok()?;
        let list = serde_json::from_str(inner.get()).unwrap_or_else(|_| vec![*inner]);
        list.iter().all(|row| row.get().starts_with('{')).then_some(list)
    }

    fn has_next_page(&self) -> bool {
        self.0.iter().any(|(key, value)| key.0 == "next_page" && value.get() != "null")
    }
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
                std::iter::from_fn(|| map.next_entry().transpose()).try_collect().map(Object)
            }
        }

        deserializer.deserialize_map(Members)
    }
}
