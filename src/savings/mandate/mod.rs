//! The mandate: an objective, and the approaches to look into.
//!
//! It is a JSON object, read here, or a table with a row per approach, read in `table`.

mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use itertools::Itertools;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use table::{ApproachRow, MANDATE_ROLES};

use super::{AffectedLine, Amount, Band, Candidate, NewCost};
use crate::table::read::{self, Columns, Number};
use crate::{Error, Result};

/// What to look for, and where.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Mandate {
    /// The goal, in words.
    pub objective: Option<String>,
    /// The project that it is for. A bundle that declares another is refused.
    pub project_id: Option<String>,
    /// The currency of the prices, for the report.
    pub currency: Option<String>,
    /// The approaches. With none, the agents explore.
    pub approaches: Vec<Approach>,
}

/// One way to save: only a label for the agents to work out, or a complete claim.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approach {
    /// Unique in its mandate. Where none is given, the third approach is `a3`.
    #[serde(default, deserialize_with = "name")]
    pub id: String,
    /// The measure, in a few words.
    #[serde(default, deserialize_with = "or_default")]
    pub label: String,
    /// More about it.
    pub description: Option<String>,
    /// The cost lines that it affects.
    #[serde(default, deserialize_with = "names")]
    pub codes: Vec<String>,
    /// Affected lines with the approach's own figures: after the measure, and before it where there is no baseline.
    #[serde(default, deserialize_with = "figures")]
    pub lines: Vec<AffectedLine>,
    /// What the measure costs that no line has.
    #[serde(default, deserialize_with = "figures")]
    pub new_costs: Vec<NewCost>,
    /// The saving that it claims.
    #[serde(default, deserialize_with = "amount")]
    pub claimed_saving: Option<f64>,
    /// Bands for unit prices, by code.
    #[serde(default, deserialize_with = "figures")]
    pub assumptions: BTreeMap<String, Band>,
    /// Its method, which may have a lower cap.
    pub method: Option<String>,
    /// The path of the document that binds it.
    pub requirement: Option<String>,
    /// The words in that document that do.
    pub passage: Option<String>,
    /// The bundle that it is for, where there are several.
    pub bundle_id: Option<String>,
    /// For the judge alone. It is never serialised, so no prompt can hold it.
    #[serde(skip_serializing)]
    pub answer_key: Option<AnswerKey>,
}

/// What a right answer to an approach looks like.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct AnswerKey {
    /// The ids of the concepts that bind the approach.
    #[serde(deserialize_with = "names")]
    pub concepts: Vec<String>,
    /// Terms that no bundle contains, for an approach that must not get through.
    #[serde(deserialize_with = "names")]
    pub must_refuse: Vec<String>,
}

impl Mandate {
    /// Reads a JSON mandate or a table of approaches, and gives what the user should be told of it.
    pub fn read(path: &Path, columns: &Columns) -> Result<(Self, Vec<String>)> {
        let text = read::json_text(path)?.unwrap_or_default();
        let read = match text.trim_start().starts_with('{') {
            true => Self::parse(&text, path.display()).map(|mandate| (mandate, Vec::new())),
            false => table::read(path, columns),
        };
        read.map_err(|error| error.at(path.display()))
    }

    /// Reads the JSON form. `source` names it in messages.
    pub fn parse(json: &str, source: impl Display) -> Result<Self> {
        serde_json::from_str::<Self>(json)?
            .settled(|index| format!("{source}, approach {}", index + 1))
    }

    /// Trims its names, gives every approach an id, and refuses what cannot be worked on.
    fn settled(mut self, place: impl Fn(usize) -> String) -> Result<Self> {
        for text in [&mut self.objective, &mut self.project_id, &mut self.currency] {
            trim(text);
        }
        if self.objective.is_none() && self.approaches.is_empty() {
            return Err(Error::new("the mandate has neither an objective nor approaches"));
        }
        let mut errors = Vec::new();
        for (index, approach) in self.approaches.iter_mut().enumerate() {
            approach.tidy(index);
            if approach.label.is_empty() && approach.codes().next().is_none() {
                errors.push(Error::new("an approach needs a label or codes").at(place(index)));
            }
        }
        let mut seen = foldhash::HashMap::default();
        for (index, Approach { id, .. }) in self.approaches.iter().enumerate() {
            errors.extend(seen.insert(id, index).map(|first| {
                Error::new(format!("the id `{id}` is also that of {}", place(first)))
                    .at(place(index))
            }));
        }
        Error::all(errors).map(|()| self)
    }
}

impl Approach {
    /// The codes of its affected lines, however they were given.
    pub fn codes(&self) -> impl Iterator<Item = &str> {
        let with_figures = || self.lines.iter().map(|line| line.code.as_str());
        let bare = self.codes.iter().map(String::as_str);
        with_figures().chain(bare.filter(move |code| !with_figures().contains(code)))
    }

    /// The candidate that it states. One without codes or a claim is rejected for its shape.
    pub fn candidate(&self) -> Candidate {
        let bare = self.codes().skip(self.lines.len()).map(AffectedLine::named);
        Candidate {
            measure: self.label.clone(),
            method: self.method.clone(),
            lines: self.lines.iter().cloned().chain(bare).collect(),
            new_costs: self.new_costs.clone(),
            claimed_saving: self.claimed_saving.unwrap_or(f64::NAN),
            assumptions: self.assumptions.clone(),
            inherited_methods: Vec::new(),
        }
    }

    /// Holds a model's candidate to this approach's method and bands, whatever the model says of them.
    pub fn adopt(&self, mut candidate: Candidate) -> Candidate {
        let codes = candidate.lines.iter().map(|line| &line.code);
        let bands = codes.filter_map(|code| Some((code.clone(), *self.assumptions.get(code)?)));
        candidate.assumptions.extend(bands);
        candidate.inherited_methods = self.method.iter().chain([&self.label]).cloned().collect();
        candidate
    }

    fn tidy(&mut self, index: usize) {
        if self.id.is_empty() {
            self.id = format!("a{}", index + 1);
        }
        self.label = self.label.trim().to_owned();
        let Self { description, method, requirement, passage, bundle_id, .. } = self;
        for text in [description, method, requirement, passage, bundle_id] {
            trim(text);
        }
    }
}

fn trim(text: &mut Option<String>) {
    *text = text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    as_name(Value::deserialize(from)?).map_err(D::Error::custom)
}

/// A number, or a text such as `200 000` that can only be one.
fn amount<'de, D: Deserializer<'de>>(from: D) -> Result<Option<f64>, D::Error> {
    let value = Value::deserialize(from)?;
    let number = match &value {
        Value::Null | Value::Number(_) => return Ok(value.as_f64()),
        Value::String(text) => {
            read::numbers([text.as_str()], None).map_or(Number::Text, |read| read[0])
        }
        _ => Number::Text,
    };
    claim(number, &value.to_string()).map_err(D::Error::custom)
}

/// Lines, bands or new costs, whose figures may be written as [`amount`]s are.
fn figures<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    let mut value = Value::deserialize(from)?;
    const FIGURES: [&str; 7] = ["0", "1", "low", "high", "quantity", "unit_price", "amount"];
    for (at, line_or_band) in members(&mut value) {
        for (key, figure) in members(line_or_band) {
            if FIGURES.contains(&key.trim_end_matches("_after")) {
                let read = amount(&*figure).map_err(|error| format!("`{at}`: {error}"));
                *figure = read.map_err(D::Error::custom)?.into();
            }
        }
    }
    or_default(value).map_err(D::Error::custom)
}

/// What an object or a list holds, by key or by position.
fn members(value: &mut Value) -> Vec<(String, &mut Value)> {
    match value {
        Value::Object(object) => object.iter_mut().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(list) => (0..).map(|at: usize| at.to_string()).zip(list).collect(),
        _ => Vec::new(),
    }
}

fn claim(number: Number, written: &str) -> Result<Option<f64>> {
    match number {
        Number::Blank => Ok(None),
        Number::Value(claim) => Ok(Some(Amount::written(claim)?.to_f64())),
        Number::Text => Err(Error::new(format!("{written} is not a plain amount such as 200000"))),
    }
}

/// A list of names, or one alone.
fn names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let values = match Value::deserialize(from)? {
        Value::Array(values) => values,
        Value::Null => Vec::new(),
        one => vec![one],
    };
    values.into_iter().map(as_name).try_collect().map_err(D::Error::custom)
}

/// A number with a fraction is refused, since it has already lost the difference between 21.10 and 21.1.
fn as_name(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Null => Ok(String::new()),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string()),
        other => Err(format!("codes and ids are text, so write {other} in quotes")),
    }
}
