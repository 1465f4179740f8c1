//! The answer that is read from each cell's reply.

use arrow::datatypes::Field;
use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;
use regex::Regex;
use serde_json::Value;

use super::grades::Grades;
use super::grid::Grid;
use super::metric::{Metric, Unit};
use super::read::{Answer, Kind, Labels, Method, Reader};
use super::results::{Results, no_results};
use super::truth::Truth;
use super::values::{Values, same_label};
use crate::graph::Scoring;
use crate::table::SCHEMA;
use crate::{Error, Result, Status, VariantName};

/// Cells are read this many at a time, since most answers are alike and are kept once.
const CHUNK: usize = 1 << 15;

/// What came of reading a cell.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading<A> {
    /// It stopped, failed or is unfinished, or the pipeline gave it no value.
    NoReply,
    /// Its reply has no answer, or several.
    Unread,
    Read(A),
}

impl<A> Reading<A> {
    pub fn answer(self) -> Option<A> {
        if let Self::Read(answer) = self { Some(answer) } else { None }
    }

    fn map<B>(self, change: impl FnOnce(A) -> B) -> Reading<B> {
        match self {
            Self::NoReply => Reading::NoReply,
            Self::Unread => Reading::Unread,
            Self::Read(answer) => Reading::Read(change(answer)),
        }
    }
}

pub struct Readings {
    /// The column of the results that holds the replies.
    pub column: String,
    answers: IndexSet<Answer>,
    cells: Vec<Reading<u32>>,
}

impl Readings {
    /// Reads the replies, if there is a truth or the user has said how.
    pub(super) fn new(
        results: &Results<'_>,
        truth: Option<&Truth>,
        labels: Option<Labels>,
        scoring: &Scoring,
    ) -> Result<Option<Self>> {
        if truth.is_none() && scoring.reading.is_empty() {
            return Ok(None);
        }
        let grid = results.grid;
        let methods: Vec<_> = grid.variants.iter().map(|it| method(scoring, it)).try_collect()?;
        let column = replies(results, truth).map_err(|error| error.at("--truth"))?;
        let field = match truth {
            Some(truth) => answer_field(results.schema().field_with_name(&column)?, truth)?,
            None => None,
        };
        let name = field.as_deref().or(truth.and_then(|truth| truth.name.as_deref()));
        let reader = Reader::new(labels.unwrap_or_default(), name);
        let values = results.values(&column)?;
        let read = |cell: usize, row: usize| {
            let kind = truth.map_or(Kind::Text, |truth| truth.kind_of(grid.item_of(cell)));
            match values {
                Values::Numbers(_) => Answer::of_float(values.number(row)?),
                _ => reader.read(&values.label(row)?, kind, &methods[grid.variant_of(cell)]),
            }
        };
        Self::by(results, column, read).map(Some)
    }

    /// The readings that a table of results has in its column `parsed`.
    pub fn stored(results: &Results<'_>, column: String) -> Result<Self> {
        let parsed = Values::new(results.column("parsed")?.column(0))?;
        Self::by(results, column, |_, row| Some(Labels::answer_as_shown(&parsed.label(row)?)))
    }

    fn by(
        results: &Results<'_>,
        column: String,
        read: impl Fn(usize, usize) -> Option<Answer> + Sync,
    ) -> Result<Self> {
        let (grid, values) = (results.grid, results.values(&column)?);
        let of_cell = |cell: usize| match results.rows[cell] {
            Some(row) if grid.status[cell] == Status::Done && values.label(row).is_some() => {
                read(cell, row).map_or(Reading::Unread, Reading::Read)
            }
            _ => Reading::NoReply,
        };
        let (mut answers, mut cells) = (IndexSet::new(), Vec::with_capacity(grid.cells()));
        for first in (0..grid.cells()).step_by(CHUNK) {
            let chunk = (first..grid.cells().min(first + CHUNK)).into_par_iter().map(of_cell);
            let kept = |read: Reading<_>| read.map(|answer| answers.insert_full(answer).0 as u32);
            cells.extend(chunk.collect::<Vec<_>>().into_iter().map(kept));
        }
        Ok(Self { column, answers, cells })
    }

    pub fn of(&self, cell: usize) -> Reading<&Answer> {
        self.cells[cell].map(|index| &self.answers[index as usize])
    }

    /// With a truth, over the items that have one.
    pub(super) fn unread_rate(&self, grid: &Grid<'_>, grades: Option<&Grades<'_>>) -> Metric {
        let is_unread = |cell: usize| self.cells[cell] == Reading::Unread;
        match grades {
            Some(grades) => grades.rate("unread_rate", |cell, _| Some(is_unread(cell))),
            None => Metric::new("unread_rate", Unit::Rate, grid.rates(is_unread)),
        }
    }
}

/// How `--set read=...` and `--set pattern=...` have a variant's replies read. Its own goes first.
fn method(scoring: &Scoring, variant: &VariantName) -> Result<Method> {
    let given = |to| scoring.reading.iter().rfind(|given| given.variant.as_ref() == to);
    let Some(given) = given(Some(variant)).or(given(None)) else { return Ok(Method::Natural) };
    let method = match (&*given.key, &*given.value) {
        ("pattern", pattern) => Regex::new(pattern).map(Method::Pattern).map_err(Error::new),
        (_, "exact") => Ok(Method::Exact),
        (_, "natural") => Ok(Method::Natural),
        (_, other) => Err(Error::unknown("way to read", other, ["natural", "exact"])),
    };
    method.map_err(|error| error.at(format_args!("--set {}", given.key)))
}

/// The first result column that is of the same kind as the truth, or else the first.
fn replies(results: &Results<'_>, truth: Option<&Truth>) -> Result<String> {
    let compared = results.compared.iter().map(|column| &column.name).collect_vec();
    let names = results.config.truth.as_ref().map_or(compared, |it| it.iter().collect());
    let is_numeric = truth.is_some_and(|truth| truth.kind == Kind::Number);
    let schema = results.schema();
    let fits = |name: &&String| {
        schema.field_with_name(name).is_ok_and(|it| it.data_type().is_numeric() == is_numeric)
    };
    names.into_iter().find_or_first(fits).cloned().ok_or_else(no_results)
}

/// Which field holds a plain answer, in replies that follow a schema.
fn answer_field(replies: &Field, truth: &Truth) -> Result<Option<String>> {
    let schema = replies.metadata().get(SCHEMA).filter(|_| truth.kind != Kind::Object);
    let schema: Value = match schema {
        Some(schema) => serde_json::from_str(schema)?,
        None => return Ok(None),
    };
    let Some(properties) = schema["properties"].as_object() else { return Ok(None) };
    let is_named = |field: &&String| truth.name.as_ref().is_some_and(|it| same_label(it, field));
    let fit = |schema: &Value| {
        let choices = match &schema["type"] {
            kind if kind == "boolean" => vec![true.into(), false.into()],
            _ => schema["enum"].as_array().cloned().unwrap_or_default(),
        };
        let keys = choices.iter().map(|choice| Labels::default().truth(choice).0).collect_vec();
        let is_number = schema["type"] == "integer" || schema["type"] == "number";
        match () {
            () if keys.iter().any(|it| truth.labels.contains(it.key())) => 2,
            () if !keys.is_empty() => 0,
            () if truth.kind == Kind::Number => u8::from(is_number),
            () => u8::from(schema["type"] == "string"),
        }
    };
    let fitting = properties.iter().max_set_by_key(|(_, schema)| fit(schema));
    match (properties.keys().find(is_named), &fitting[..]) {
        (Some(field), _) | (None, &[(field, _)]) => Ok(Some(field.clone())),
        (None, []) => Ok(None),
        (None, several) => {
            let names = several.iter().map(|(name, _)| format!("`{name}`")).join(" or ");
            let error = Error::new(format!("the answer could be the schema's field {names}"));
            Err(error.at("--truth").hint("name it with --set answer_field=FIELD"))
        }
    }
}
