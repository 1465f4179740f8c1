//! A page of items, and one item with its calls.

use std::sync::Arc;

use foldhash::HashSet;
use serde::Deserialize;
use serde_json::{Value, json};

use super::catalog::{Catalog, Opened};
use super::routes::Nothing;
use crate::analysis::Diff;
use crate::browse::{Item, Items, Selection, Transcripts};
use crate::report::Choices;
use crate::{Error, Result, bail};

/// Goes before a metric's name, for the items that are `fixed` or `broken` since another run.
const SINCE: &str = "since.";

/// The part of a list that is asked for.
pub struct Window {
    offset: usize,
    limit: usize,
}

impl Window {
    const USUAL: usize = 50;
    const MOST: usize = 500;

    pub fn new(offset: Option<usize>, limit: Option<usize>) -> Result<Self> {
        match limit.unwrap_or(Self::USUAL) {
            limit @ ..=Self::MOST => Ok(Self { offset: offset.unwrap_or(0), limit }),
            _ => bail!("`limit` can be at most {}", Self::MOST),
        }
    }

    pub fn of<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        let rest = all.get(self.offset..).unwrap_or_default();
        &rest[..rest.len().min(self.limit)]
    }
}

pub fn choices(run: &Arc<Opened>, _: &Catalog, _: Nothing) -> Result<Value> {
    Ok(json!(Choices::of(run.items()?)?))
}

pub fn page(run: &Arc<Opened>, catalog: &Catalog, query: Vec<(String, String)>) -> Result<Value> {
    let (mut selection, mut since, mut against) = (Selection::default(), Vec::new(), None);
    let (mut offset, mut limit) = (None, None);
    for (name, value) in query {
        let count = || value.parse::<usize>().map_err(|error| Error::new(error).at(&name));
        match name.as_str() {
            "token" => {}
            "offset" => offset = Some(count()?),
            "limit" => limit = Some(count()?),
            "q" => selection.words = value,
            "sort" => selection.sort = Some(value),
            "against" => against = Some(value),
            _ if name.starts_with(SINCE) => since.push((name[SINCE.len()..].to_owned(), value)),
            _ => selection.values.push((name, value)),
        }
    }
    let items = run.items()?;
    let mut found = items.select(&selection)?;
    for (metric, way) in &since {
        let Some(old) = &against else { bail!("`{SINCE}{metric}` needs `against`, the old run") };
        let diff = run.diff_from(&catalog.open(old)?.folder)?;
        let changed = changed(&diff, selection.variant(), metric, way)?;
        found.retain(|item| changed.contains(items.id(*item)));
    }
    let mut page = items.load(Window::new(offset, limit)?.of(&found))?;
    page.iter_mut().for_each(Item::abridge);
    run.warm();
    Ok(json!({ "total": items.count(), "matches": found.len(), "items": page }))
}

/// The ids of the items that a variant, or any, has fixed or broken.
fn changed<'a>(
    diff: &'a Diff,
    variant: Option<&str>,
    metric: &str,
    way: &str,
) -> Result<HashSet<&'a str>> {
    let mut ids = HashSet::default();
    for change in diff.item_changes.iter().filter(|it| it.metric == metric) {
        let listed = match way {
            "fixed" => &change.fixed,
            "broken" => &change.broken,
            _ => return Err(Error::unknown("change", way, ["fixed", "broken"])),
        };
        if variant.is_none_or(|name| *change.variant == *name) {
            ids.extend(listed.iter().map(String::as_str));
        }
    }
    Ok(ids)
}

#[derive(Deserialize)]
pub struct Named {
    id: String,
}

/// An item that the run is still at work on, or has no tables for, is as the journal has it.
pub fn one(run: &Arc<Opened>, _: &Catalog, Named { id }: Named) -> Result<Value> {
    let unknown = || Error::new(format!("the run has no item `{id}`"));
    let published = || {
        let items = run.items()?;
        Ok::<_, Error>(items.load(&[items.position(&id).ok_or_else(unknown)?])?.remove(0))
    };
    let is_at_rest = |item: &Item| {
        item.cells.iter().all(|it| it.status.is_finished()) || !run.folder.is_running()
    };
    let published = Items::exist_in(&run.folder).then(published).transpose()?;
    let (item, mut transcripts) = match published.filter(is_at_rest) {
        Some(item) => {
            let journal = run.journal()?;
            (item, Transcripts::published(&run.folder, &journal, &[&id])?)
        }
        None => {
            let (item, keys) = run.progress.lock().item(&id)?.ok_or_else(unknown)?;
            let journal = run.journal()?;
            (item, Transcripts::unpublished(&journal, &keys)?)
        }
    };
    let calls = transcripts.calls.swap_remove(&item.id).unwrap_or_default();
    Ok(json!({ "item": item, "calls": calls, "blocks": transcripts.blocks }))
}
