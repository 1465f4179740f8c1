//! Fields inside objects as columns, with names such as `fields.summary`.

use itertools::Itertools;
use serde_json::Value;

use super::Columns;
use super::grid::{Grid, Kind, cell_of};
use super::limits;
use crate::Result;

/// The keys under which Jira, Azure DevOps, Airtable, GraphQL and Elasticsearch keep a row's own fields.
const ENVELOPES: [&str; 3] = ["fields", "node", "_source"];

/// The name that a field has in its envelope: `Title` for `fields.System.Title`.
pub fn inside_envelope(header: &str) -> &str {
    match header.split_once('.') {
        Some((outer, inner)) if ENVELOPES.contains(&outer) => {
            inner.rsplit('.').next().unwrap_or(inner)
        }
        _ => header,
    }
}

/// Adds a column for each field in an envelope, and for each nested field that the user has chosen.
pub fn lift(grid: &mut Grid, columns: &Columns) -> Result<()> {
    let keys = grid.keys.iter().flatten().cloned().collect_vec();
    for (column, key) in keys.iter().enumerate() {
        let inside = |choice: &str| Some(choice.strip_prefix(key)?.strip_prefix('.')?.to_owned());
        let chosen = columns.choices().filter_map(inside).collect_vec();
        let is_envelope = ENVELOPES.contains(&key.as_str());
        for row in (0..grid.len()).filter(|_| is_envelope || !chosen.is_empty()) {
            let (Kind::Nested, json) = grid.columns[column].get(row) else { continue };
            let value: Value = serde_json::from_str(json)?;
            let members = value.as_object().filter(|_| is_envelope).into_iter().flatten();
            let named = chosen.iter().filter_map(|path| Some((path, follow(&value, path)?)));
            for (path, field) in members.chain(named).filter(|(_, field)| !field.is_null()) {
                let name = format!("{key}.{path}");
                if !keys.contains(&name) {
                    let lifted = grid.key(&name)?;
                    let (kind, text) = cell_of(field);
                    grid.columns[lifted].resize(row);
                    grid.columns[lifted].push(kind, &text);
                    grid.bytes += text.len();
                    limits::FILE.check(grid.bytes)?;
                }
            }
        }
    }
    Ok(())
}

/// The value at a path of keys and positions. A key may have dots of its own.
fn follow<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |key: &str| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?));
    let mut dots = path.match_indices('.').map(|(at, _)| at);
    step(path).or_else(|| dots.find_map(|at| follow(step(&path[..at])?, &path[at + 1..])))
}
