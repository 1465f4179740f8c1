//! JSON and JSON Lines: a list of objects, objects one after another, or an object that holds the rows.

mod lenient;
mod raw;
mod shapes;

use std::borrow::Cow;

use itertools::Itertools;
use serde_json::Value;
use serde_json::value::RawValue;

use super::grid::{Grid, Kind, Origin};
use super::limits;
use crate::{Error, Result, bail};
use raw::{Borrowed, List, Object};
use shapes::Table;

/// Whether text opens as JSON rows do, and no CSV header does.
pub fn opens(text: &str) -> bool {
    let mut marks = text.chars().filter(|mark| !mark.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), Some('"')) | (Some('['), Some('{' | ']')))
}

/// Reads JSON text, with a grid for each place where it keeps rows. `source` names it in messages.
pub fn read(source: &str, text: &str) -> Result<Vec<Grid>> {
    leniently(source, text, true)
}

/// Reads JSON Lines, where even a lone object is a row and holds none.
pub fn read_lines(source: &str, text: &str) -> Result<Vec<Grid>> {
    leniently(source, text, false)
}

/// The first value in a text, read as leniently as rows are.
pub fn first_value(text: &str) -> Option<Value> {
    let strict = serde_json::Deserializer::from_str(text).into_iter().next()?;
    strict.ok().or_else(|| lenient::value(text))
}

enum Fault {
    Syntax(serde_json::Error),
    Content(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Content(error)
    }
}

/// The lenient parser is many times slower, so it gets only what the strict one refuses.
fn leniently(source: &str, text: &str, may_wrap: bool) -> Result<Vec<Grid>> {
    let read = |text: &str| grids(source, text, may_wrap);
    let read = read(text).or_else(|fault| {
        let Fault::Syntax(_) = fault else { return Err(fault) };
        let whole = || lenient::value(text).map(|value| value.to_string());
        read(&lenient::lines(text).or_else(whole).ok_or(fault)?)
    });
    read.map_err(|fault| match fault {
        Fault::Content(error) => error,
        Fault::Syntax(error) => Error::new(format!("this is not JSON rows: {error}"))
            .hint("svep reads a list of objects, one on each line, or an object that holds them"),
    })
}

fn grids(source: &str, text: &str, may_wrap: bool) -> Result<Vec<Grid>, Fault> {
    let mut rows = Filling::new(source, text);
    rows.grid.expected_bytes = Some(text.len());
    let values = serde_json::Deserializer::from_str(text);
    if text.trim_start().starts_with('[') {
        // Paged output is several lists in a row.
        for list in values.into_iter::<List>() {
            rows.push_all(&list.map_err(Fault::Syntax)?)?;
        }
        return Ok(vec![rows.grid]);
    }
    let mut objects = values.into_iter::<Object>().peekable();
    while let Some(object) = objects.next() {
        let (object, is_last) = (object.map_err(Fault::Syntax)?, objects.peek().is_none());
        if let Some(page) = shapes::page(&object) {
            rows.push_all(&page)?;
            if is_last && shapes::has_next_page(&object, rows.read) {
                rows.grid.note("this is one page of a longer list");
            }
        } else if may_wrap && rows.read == 0 && is_last {
            return Ok(tables(source, text, object)?);
        } else {
            rows.push(None, &object)?;
        }
    }
    Ok(vec![rows.grid])
}

fn tables(source: &str, text: &str, object: Object<'_>) -> Result<Vec<Grid>> {
    let has_words = ["title", "text"].iter().any(|own| object.get(own).is_some());
    let grid = |Table { path, rows: found, is_spare }| {
        let mut rows = Filling::new(source, text);
        let filled = match found {
            shapes::Rows::Listed(list) => {
                if has_words {
                    let beside = "and the keys beside it were not";
                    rows.grid.note(format!("the rows were read from `{path}`, {beside}"));
                }
                rows.push_all(&list)
            }
            shapes::Rows::Built(built) => {
                built.iter().try_for_each(|(key, row)| rows.push(key.as_deref(), row))
            }
        };
        (rows.grid.sheet, rows.grid.is_spare) = (Some(path), is_spare);
        // What is wrong with a spare table must not keep the rows from being read.
        (filled.is_ok() || !is_spare).then(|| filled.map(|()| rows.grid))
    };
    shapes::tables(object).into_iter().filter_map(grid).try_collect()
}

struct Filling<'a> {
    grid: Grid,
    text: &'a str,
    read: usize,
    /// How far lines have been counted, and the line there.
    seen: usize,
    line: usize,
}

impl<'a> Filling<'a> {
    fn new(source: &str, text: &'a str) -> Self {
        Self { grid: Grid::keyed(source), text, read: 0, seen: 0, line: 1 }
    }

    fn push_all(&mut self, List(list): &List) -> Result<()> {
        for value in list {
            match serde_json::from_str(value.get()) {
                Ok(object) => self.push(None, &object)?,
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

    /// The `key` that a row stands under is its id, unless it has one.
    fn push(&mut self, key: Option<&str>, object @ Object(members): &Object) -> Result<()> {
        let Some((_, first)) = members.first() else { return Ok(()) };
        let origin = self.origin(first);
        if let Some(key) = key.filter(|_| object.get("id").is_none()) {
            let column = self.grid.key("id")?;
            self.grid.set(&origin, column, Kind::Text, key)?;
        }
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
