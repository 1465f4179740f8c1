//! Markdown files, one ticket in each.

use std::path::Path;

use serde_json::{Map, Value};

use super::file;
use super::grid::{Grid, Origin, cell_of};
use crate::table::text_of;
use crate::{Error, Result, bail};

/// Reads the Markdown files in a folder and below it, in the order of their paths.
pub fn folder(root: &Path) -> Result<Grid> {
    let mut grid = Grid::keyed(root.display());
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).hidden(true).follow_links(true).sort_by_file_path(Path::cmp);
    let mut others = 0;
    for entry in walk.build() {
        let path = entry.map_err(Error::new)?.into_path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_file() && (extension == "md" || extension == "markdown") {
            let name = path.strip_prefix(root).unwrap_or(&path);
            push(&mut grid, name, &file::text(&path)?).map_err(|error| error.at(path.display()))?;
        } else {
            others += usize::from(!path.is_dir());
        }
    }
    if grid.len() == 0 {
        bail!("this folder has no Markdown files");
    }
    if others > 0 {
        grid.note(format!("files that are not Markdown were left out: {others}"));
    }
    Ok(grid)
}

/// Reads one file as a table of one row.
pub fn single(path: &Path, text: &str) -> Result<Grid> {
    let mut grid = Grid::keyed(path.display());
    push(&mut grid, path.file_name().unwrap_or_default().as_ref(), text)?;
    Ok(grid)
}

/// The front matter gives columns. Where it has no id or title, the path and the heading do.
fn push(grid: &mut Grid, name: &Path, text: &str) -> Result<()> {
    let (mut front, body) = front_matter(text)?;
    let mut take = |role: &str| {
        let key = front.keys().find(|key| key.eq_ignore_ascii_case(role))?.clone();
        front.shift_remove(&key).filter(|value| !value.is_null())
    };
    let id = take("id").unwrap_or_else(|| name.with_extension("").to_string_lossy().into());
    let (title, body) = match (take("title"), heading(body)) {
        (Some(title), _) => (title, body),
        (None, Some((title, rest))) => (title.into(), rest),
        (None, None) => (Value::Null, body),
    };
    let body = [&*take("text").as_ref().map(text_of).unwrap_or_default(), body].join("\n\n");
    let body = body.trim_start_matches('\n').trim_end();
    let origin = Origin::File(name.to_string_lossy().into());
    let own = [("id", id), ("title", title), ("text", body.into())];
    for (key, value) in own.map(|(key, value)| (key.to_owned(), value)).into_iter().chain(front) {
        let (column, (kind, text)) = (grid.key(&key)?, cell_of(&value));
        grid.set(&origin, column, kind, &text)?;
    }
    grid.end_row(origin).map(drop)
}

fn front_matter(text: &str) -> Result<(Map<String, Value>, &str)> {
    let Some((yaml, body)) = fenced(text) else { return Ok((Map::new(), text)) };
    let invalid = |error| {
        Error::new(format!("the front matter is not YAML keys and values: {error}"))
            .hint("put a value in quotes if it holds `: `")
    };
    let front: Option<Map<String, Value>> = serde_saphyr::from_str(yaml).map_err(invalid)?;
    let Some(mut front) = front else { return Ok((Map::new(), body)) };
    let Verbatim { id, title } = serde_saphyr::from_str(yaml).map_err(invalid)?;
    for (key, value) in &mut front {
        match key.as_str() {
            "id" | "Id" | "ID" => *value = id.clone().into(),
            "title" | "Title" => *value = title.clone().into(),
            _ => {}
        }
    }
    Ok((front, body))
}

/// What stands between an opening line of `---` and the next, and the rest.
fn fenced(text: &str) -> Option<(&str, &str)> {
    let mut lines = text.trim_start().split_inclusive('\n');
    let opening = lines.next().filter(|line| line.trim_end() == "---")?;
    let yaml: usize = lines.take_while(|line| line.trim_end() != "---").map(str::len).sum();
    let (yaml, rest) = text.trim_start()[opening.len()..].split_at(yaml);
    Some((yaml, rest.strip_prefix("---")?.trim_start_matches([' ', '\t'])))
}

/// The values that are text even where YAML sees a number, as in `id: 007`.
#[derive(serde::Deserialize)]
struct Verbatim {
    #[serde(alias = "Id", alias = "ID")]
    id: Option<String>,
    #[serde(alias = "Title")]
    title: Option<String>,
}

/// The heading that opens a text, and the rest.
fn heading(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
    Some((line.strip_prefix("# ")?.trim(), rest))
}
