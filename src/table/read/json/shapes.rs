//! Where a JSON object keeps its rows.

use itertools::Itertools;
use serde_json::value::RawValue;

use super::raw::{List, Object};

/// The keys under which APIs and exports keep their rows.
const USUAL: &str = "data items rows records results result tickets issues tasks cards values value \
    lines cost_lines examples nodes edges hits";
/// The keys of lists that describe one row.
const PARTS_OF_A_ROW: &str = "labels tags comments assignees attachments messages choices options";
const ID_KEYS: [&str; 4] = ["id", "gid", "key", "number"];
const WORDS_KEYS: [&str; 6] = ["title", "summary", "subject", "text", "notes", "fields"];
/// How many objects deep a list is looked for.
const DEEPEST: usize = 6;
/// The name of the table that has the object itself as its one row.
const ITSELF: &str = ".";

/// Something in an object that can be read as rows.
pub struct Table<'a> {
    /// The keys that lead to it, with dots between them.
    pub path: String,
    pub rows: Rows<'a>,
    /// Whether it is read only when the user names it.
    pub is_spare: bool,
}

pub enum Rows<'a> {
    /// Objects that are not parsed yet.
    Listed(List<'a>),
    /// Rows that were put together, each with the key that it stood under, if any.
    Built(Vec<(Option<String>, Object<'a>)>),
}

/// The tables in a file's one object. At least one is not spare.
pub fn tables(mut object: Object<'_>) -> Vec<Table<'_>> {
    let mut prefix = String::new();
    for _ in 0..DEEPEST {
        if let Some(rows) = laid_out(&object) {
            return vec![Table { path: ITSELF.into(), rows: Rows::Built(rows), is_spare: false }];
        }
        let [(key, inner)] = &object.0[..] else { break };
        let Some(inner) = Object::of(inner) else { break };
        prefix = format!("{prefix}{}.", key.0);
        object = inner;
    }
    let mut lists = Vec::new();
    lists_in(&object, &prefix, DEEPEST, &mut lists);
    let has = |keys: &[&str]| keys.iter().any(|key| object.get(key).is_some());
    let is_record = has(&ID_KEYS) && has(&WORDS_KEYS);
    // A record's own lists lie deeper, as Jira's `fields.worklog.values` would.
    let is_usual = |path: &str| {
        is_among(USUAL, last_key(path)) && !(is_record && path[prefix.len()..].contains('.'))
    };
    let any_usual = lists.iter().any(|(path, _)| is_usual(path));
    let table = |(path, list): (String, _)| Table {
        is_spare: match any_usual {
            true => !is_usual(&path),
            false => is_record || (object.0.len() > 1 && is_among(PARTS_OF_A_ROW, last_key(&path))),
        },
        path,
        rows: Rows::Listed(list),
    };
    let mut tables = lists.into_iter().map(table).collect_vec();
    let is_spare = tables.iter().any(|table| !table.is_spare);
    tables.push(Table { path: ITSELF.into(), rows: Rows::Built(vec![(None, object)]), is_spare });
    tables
}

/// The rows on one of several pages that follow each other.
pub fn page<'a>(object: &Object<'a>) -> Option<List<'a>> {
    ["next_page", "nextPageToken", "startAt", "isLast"].iter().find_map(|key| object.get(key))?;
    let usual = object.0.iter().filter(|(key, _)| is_among(USUAL, &key.0));
    List::of(usual.exactly_one().ok()?.1)
}

/// Whether an API says that a page with so many rows is not the last.
pub fn has_next_page(object: &Object<'_>, rows: usize) -> bool {
    let is_set = |key: &&str| object.get(key).is_some_and(|value| value != "null");
    let total = object.get("startAt").and(object.get("total")).and_then(|it| it.parse().ok());
    ["next_page", "nextPageToken"].iter().any(is_set) || total > Some(rows)
}

fn is_among(keys: &str, key: &str) -> bool {
    keys.split(' ').contains(&key)
}

fn last_key(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

fn lists_in<'a>(
    object: &Object<'a>,
    prefix: &str,
    depth: usize,
    lists: &mut Vec<(String, List<'a>)>,
) {
    for (key, value) in &object.0 {
        let path = || format!("{prefix}{}", key.0);
        if let Some(list) = List::of(value) {
            let is_usual = is_among(USUAL, &key.0);
            let holds_rows = list.0.first().map_or(is_usual, |row| row.get().starts_with('{'));
            lists.extend(holds_rows.then(|| (path(), list)));
        } else if let Some(inner) = Object::of(value).filter(|_| depth > 0) {
            lists_in(&inner, &(path() + "."), depth - 1, lists);
        }
    }
}

/// The rows of an object that is a table as a whole, in the ways that pandas and Python write one:
/// `columns` with `data`, a list or an object for each column, or an object for each row.
fn laid_out<'a>(object: &Object<'a>) -> Option<Vec<(Option<String>, Object<'a>)>> {
    let values = || object.0.iter().map(|&(_, value)| value);
    let by_columns = |columns: Vec<Vec<&'a RawValue>>| {
        let rows = columns.iter().map(Vec::len).all_equal_value().ok()?;
        let keys = || object.0.iter().map(|(key, _)| key.clone());
        let row = |at: usize| Object(keys().zip(columns.iter().map(|cells| cells[at])).collect());
        Some((0..rows).map(|at| (None, row(at))).collect())
    };
    if let Some(rows) = split(object) {
        return Some(rows);
    }
    if let Some(lists) = values().map(List::of).collect::<Option<Vec<_>>>() {
        let is_cell = |value: &&RawValue| !value.get().starts_with('{');
        let are_cells = lists.iter().any(|list| list.0.first().is_some_and(is_cell))
            && !object.0.iter().any(|(key, _)| is_among(USUAL, &key.0));
        return are_cells.then(|| by_columns(lists.into_iter().map(|list| list.0).collect()))?;
    }
    let inner: Vec<Object> = values().map(Object::of).collect::<Option<_>>()?;
    let first = inner.first()?;
    let is_number = |key: &str| key.parse::<u64>().is_ok();
    if !first.0.is_empty()
        && first.keys().all(is_number)
        && inner.iter().all(|column| column.keys().eq(first.keys()))
    {
        return by_columns(inner.iter().map(|it| it.0.iter().map(|it| it.1).collect()).collect());
    }
    let is_plain = |value: &RawValue| !value.get().starts_with(['{', '[']);
    let is_alike =
        |row: &Object| row.0.iter().any(|it| is_plain(it.1) && first.get(&it.0.0).is_some());
    let keys = object.keys().map(|key| Some(key.to_owned()));
    (inner.len() > 1 && inner.iter().all(is_alike)).then(|| keys.zip(inner).collect())
}

fn split<'a>(object: &Object<'a>) -> Option<Vec<(Option<String>, Object<'a>)>> {
    let names: Vec<_> = serde_json::from_str(object.get("columns")?).ok()?;
    let rows: List = serde_json::from_str(object.get("data")?).ok()?;
    let row = |row: &&'a RawValue| {
        let cells = List::of(row).filter(|cells| cells.0.len() == names.len())?;
        Some((None, Object(names.iter().cloned().zip(cells.0).collect())))
    };
    rows.0.iter().map(row).collect()
}
