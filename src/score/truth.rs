//! `--truth`: the right answers, from a column of the items or from a file.

use std::path::Path;

use arrow::array::AsArray;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;
use itertools::Itertools;
use rayon::prelude::*;
use rust_decimal::prelude::FromPrimitive;
use serde_json::Value;

use super::grid::Grid;
use super::read::{Answer, Kind, Labels, Notation, bare, worked_result};
use super::values::same_label;
use crate::graph::{Context, ITEM_ID};
use crate::table::read::{self, Columns, DecimalMark, Role, Sheet};
use crate::table::{Table, column_names, json_at};
use crate::{Error, Result};

const ID: Role = Role { name: "id", headers: &["item_id", "id", "issue key", "key"] };
const LABEL: Role = Role { name: "label", headers: &["truth", "label", "expected", "answer"] };
/// Numbers are classes or grades if there are no more different ones than this.
const FEW_NUMBERS: usize = 11;

/// An item's truth.
pub struct Expected {
    /// As the user wrote it.
    pub written: String,
    pub kind: Kind,
    /// Each answer that is right.
    pub answers: Vec<Answer>,
}

/// The right answers. What is said of them all holds for the items that were not selected too, so
/// that `--limit` does not change how a reply is read.
pub struct Truth {
    /// What the answer is called, if the truth is a column.
    pub name: Option<String>,
    /// By item of the grid.
    pub items: Vec<Option<Expected>>,
    /// The commonest kind. Trackers hold an occasional `?` among the points.
    pub kind: Kind,
    /// The kinds whose answers are a few classes.
    pub class_kinds: Vec<Kind>,
    /// The fields of those that are objects.
    pub fields: IndexSet<String>,
    /// The keys of all that are labels.
    pub labels: HashSet<String>,
}

impl Truth {
    /// Reads `source`, which is a column of `all` the items or a file of ids and labels.
    pub fn read(
        source: &str,
        all: &Table,
        grid: &Grid<'_>,
        run: &Context,
    ) -> Result<(Self, Labels)> {
        let (schema, ids) = (all.schema(), all.select(&[ITEM_ID])?);
        let (columns, ids) = (column_names(&schema), ids.column(0).as_string::<i32>());
        let name = columns.iter().find(|name| same_label(name, source.trim()));
        let written = match name {
            Some(name) => {
                let column = all.select(&[name])?;
                (0..column.num_rows()).map(|row| json_at(column.column(0), row)).collect()
            }
            None if Path::new(source).exists() => {
                from_file(source.as_ref(), &Grid::new(ids, &[], 0), run)?
            }
            None => return Err(Error::unknown("column or file", source, columns)),
        };
        let members: Vec<_> = written.par_iter().map(members).collect();
        if members.iter().all(Vec::is_empty) && !members.is_empty() {
            return Err(Error::new(format!("`{source}` has a label for none of the items")));
        }
        let notation = notation(members.iter().flatten(), run.columns.decimal())?;
        let labels = Labels::new(members.iter().flatten(), notation);
        let mut expected: Vec<_> = written
            .par_iter()
            .zip(&members)
            .map(|(written, it)| expected(written, it, &labels))
            .collect();

        let mut truth = Self::of(expected.iter().flatten(), name.map(ToString::to_string));
        truth.items.resize_with(grid.items, || None);
        for (id, expected) in ids.iter().zip(&mut expected) {
            if let Some(item) = id.and_then(|id| grid.item(id)) {
                truth.items[item] = expected.take();
            }
        }
        Ok((truth, labels))
    }

    fn of<'a>(all: impl Iterator<Item = &'a Expected>, name: Option<String>) -> Self {
        let by_kind = all.into_group_map_by(|expected| expected.kind);
        let answers = |kind| by_kind.get(&kind).into_iter().flatten().flat_map(|it| &it.answers);
        let are_few = |kind: &Kind| {
            let distinct = answers(*kind).map(Answer::key).unique().count();
            *kind != Kind::Number
                || (distinct <= FEW_NUMBERS && 2 * distinct <= by_kind[kind].len())
        };
        let class_kinds = [Kind::Label, Kind::Letter, Kind::Number];
        let shown = answers(Kind::Object).filter_map(|it| serde_json::from_str(it.shown()).ok());
        Self {
            name,
            items: Vec::new(),
            kind: by_kind
                .keys()
                .copied()
                .max_by_key(|kind| (by_kind[kind].len(), *kind))
                .unwrap_or(Kind::Text),
            class_kinds: class_kinds
                .into_iter()
                .filter(|it| by_kind.contains_key(it))
                .filter(are_few)
                .collect(),
            fields: shown
                .flat_map(|it: serde_json::Map<_, _>| it.into_iter().map(|(name, _)| name))
                .collect(),
            labels: class_kinds
                .into_iter()
                .flat_map(answers)
                .map(|it| it.key().to_owned())
                .collect(),
        }
    }

    /// The kind of answer to look for in an item's replies.
    pub fn kind_of(&self, item: usize) -> Kind {
        self.items[item].as_ref().map_or(self.kind, |expected| expected.kind)
    }
}

/// The answers that a truth accepts: itself, the members of a list, or a worked solution's result.
fn members(truth: &Value) -> Vec<Value> {
    match truth {
        Value::Null => Vec::new(),
        Value::Array(list) => list.iter().flat_map(members).collect(),
        Value::String(text) => match serde_json::from_str(text) {
            Ok(Value::Array(list)) if !list.is_empty() => members(&list.into()),
            Ok(Value::Object(fields)) if !fields.is_empty() => vec![fields.into()],
            _ if text.trim().is_empty() => Vec::new(),
            _ => vec![worked_result(text).unwrap_or(text).trim().into()],
        },
        other => vec![other.clone()],
    }
}

fn expected(written: &Value, members: &[Value], labels: &Labels) -> Option<Expected> {
    let (answers, kinds): (_, Vec<_>) = members.iter().map(|it| labels.truth(it)).unzip();
    let kind = if kinds.iter().all_equal() { *kinds.first()? } else { Kind::Text };
    let written = match written {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(_) => members.first()?.to_string().trim_end_matches(".0").to_owned(),
        other => other.to_string(),
    };
    Some(Expected { written, kind, answers })
}

/// How the truth writes its numbers. One that could be two is refused, unless the user has said which.
fn notation<'a>(
    members: impl Iterator<Item = &'a Value> + Clone,
    given: Option<DecimalMark>,
) -> Result<Notation> {
    let texts = members.clone().filter_map(Value::as_str).map(bare).unique().collect_vec();
    read::numbers(texts.iter().copied(), given).map_err(|it| it.error(texts[it.index]))?;
    let grade = |member: &Value| {
        let number = member.as_f64().or_else(|| member.as_str()?.parse().ok())?;
        (number.fract() == 0.0 && (0.0..FEW_NUMBERS as f64).contains(&number)).then_some(number)
    };
    let top = members.map(grade).try_fold(0.0, |top: f64, grade| Some(top.max(grade?)));
    let top_grade = top.and_then(FromPrimitive::from_f64);
    Ok(Notation { given, usual: read::shown_mark(texts), top_grade })
}

fn from_file(path: &Path, all: &Grid<'_>, run: &Context) -> Result<Vec<Value>> {
    let sheet = Sheet::read(path, &[ID, LABEL], &[], &Columns::default())?;
    let id = sheet.column("id").unwrap_or(usize::from(sheet.column("label") == Some(0)));
    let headers = sheet.headers();
    let only_other = (headers.len() == 2).then(|| 1 - id);
    let Some(label) = only_other.or(sheet.column("label")).filter(|_| headers.len() > 1) else {
        return Err(Error::new("it is not clear which column holds the labels")
            .at(sheet.name())
            .hint("give the file two columns, an id and a label, or call them `id` and `label`"));
    };
    let mut labels = HashMap::default();
    // In a file with no header, what was taken for one is the first label.
    if all.item(&headers[id]).is_some() && sheet.column("id").is_none() {
        labels.insert(headers[id].as_str(), headers[label].as_str());
    }
    for row in sheet.rows() {
        let (id, label) = (sheet.text(row, id), sheet.text(row, label));
        if let Some(earlier) = labels.insert(id, label).filter(|it| !same_label(it, label)) {
            let message = format!("`{id}` is labelled both `{earlier}` and `{label}`");
            return Err(Error::new(message).at(sheet.row_place(row)));
        }
    }
    let strays = labels.keys().filter(|id| all.item(id).is_none()).sorted().collect_vec();
    if let Some(first) = strays.first() {
        let (count, total, file) = (strays.len(), labels.len(), sheet.name());
        let found =
            format!("{count} of the {total} ids in {file} match no item, such as `{first}`");
        if 2 * count > total {
            let example = all.ids.iter().flatten().next().unwrap_or_default();
            return Err(Error::new(found).hint(format!(
                "the items have ids such as `{example}`; to run some of them, use --where or --limit"
            )));
        }
        run.notice(format!("--truth: {found}"));
    }
    Ok(all.ids.iter().map(|id| id.and_then(|id| labels.get(id).copied()).into()).collect())
}
