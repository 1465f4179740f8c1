//! A run as readable files: a folder per ticket and variant, with one inside it for each spec and part.

use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pulldown_cmark::{Event, Parser};
use serde_json::{Value, json};

use super::job::JobId;
use super::price::{Price, Standing, Version};
use super::tables::{AnswerRow, Document, DocumentKind, Estimate, Ruling};
use super::tickets::{Ticket, request};
use crate::graph::{ByCell, CellRow, KeyRow};
use crate::journal::RunFolder;
use crate::table::row;
use crate::{Error, Hash, ItemId, Result, VariantName};

row! {
    /// What tells a document's versions apart.
    struct Edition {
        job: JobId,
        kind: DocumentKind,
        version: u32,
        standing: Standing,
    }
}

/// Writes the folders of a run of `estimate` or `price` under `out`, and says how many cells it has.
pub fn export(run: &RunFolder, out: &Path) -> Result<usize> {
    if !run.has("estimates") {
        let error = format!("a run of `{}` has no tickets to export", run.manifest.pipeline);
        return Err(Error::new(error)
            .hint("`svep export` reads runs of `estimate` and `price`; `svep query` reads any"));
    }
    let tickets = run.table("items")?.rows::<Ticket>()?;
    let folders = Folders {
        items: folder_names(tickets.iter().map(|ticket| &ticket.item_id)),
        variants: folder_names(run.manifest.variants.iter().map(|variant| &variant.name)),
        out,
    };
    let requests = tickets.into_iter().map(|t| (t.item_id, request([&t.title, &t.text]))).collect();
    let versions = ByCell::read(run, "versions")?;
    write_documents(run, &requests, &versions, &folders)?;
    run.table("answers")?.each_row(|(cell, row, standing): (KeyRow, AnswerRow, Standing)| {
        let pretty = serde_json::from_str::<Value>(&row.answer).map(|json| format!("{json:#}\n"));
        let name = format!("{}.json", row.answer_id);
        folders.write(&cell, (row.job, standing.past()), &name, &pretty.unwrap_or(row.answer))
    })?;
    write_states(run, &versions, &folders)
}

/// The latest version of a document has the plain name, and earlier ones a number. The analyses of a
/// revision that is superseded are in its own folder.
fn write_documents(
    run: &RunFolder,
    requests: &HashMap<ItemId, String>,
    versions: &ByCell<Version>,
    folders: &Folders,
) -> Result<()> {
    // Where specs are redrafted together, their number can change from one version to the next.
    let series = |it: &Edition| match it.kind {
        DocumentKind::Impact => (it.kind, Some(it.job), it.standing.past()),
        _ => (it.kind, it.standing.revision.and(Some(it.job)), None),
    };
    let editions = ByCell::<Edition>::read(run, "documents")?;
    run.table("documents")?.each_row(|(cell, own, Document { text, .. }): (KeyRow, Edition, _)| {
        let (Edition { job, kind, version, standing }, (.., past)) = (&own, series(&own));
        let write =
            |name: &str, text: &str| folders.write(&cell, (*job, past), name, &without_html(text));
        let is_later = |it: &Edition| series(it) == series(&own) && it.version > *version;
        if editions.of(&cell).iter().any(is_later) || past != standing.past() {
            return write(&format!("{kind}-v{version}.md"), &text);
        }
        write(&format!("{kind}.md"), &text)?;
        if *kind != DocumentKind::Spec {
            return Ok(());
        }
        // In `price` the ticket may have been edited since.
        let is_own = |it: &&Version| (it.price.job, it.price.iteration) == (job.spec, *version);
        let then = versions.of(&cell).iter().find(is_own).and_then(|it| it.request.as_ref());
        write("request.md", &format!("{}\n", then.unwrap_or(&requests[&cell.item_id])))
    })
}

/// Markdown whose tags show as text, so that no viewer runs or hides what a model or a customer wrote.
fn without_html(markdown: &str) -> String {
    let mut escaped = markdown.to_owned();
    // What was inside a block of HTML is Markdown afterwards, and can change what follows.
    loop {
        let events = Parser::new(&escaped).into_offset_iter();
        let html =
            events.filter(|(event, _)| matches!(event, Event::Html(_) | Event::InlineHtml(_)));
        let tags = Vec::from_iter(
            html.flat_map(|(_, at)| at).filter(|&at| escaped.as_bytes()[at] == b'<'),
        );
        if tags.is_empty() {
            return escaped;
        }
        tags.into_iter().rev().for_each(|at| escaped.insert(at, '\\'));
    }
}

/// A document as it was before it was exported, which is how answers quote it.
pub fn read_document(path: &Path) -> Result<String> {
    let text = crate::table::read::text(path)?;
    let with_html = text.replace("\\<", "<");
    Ok(if without_html(&with_html) == text { with_html } else { text })
}

fn write_states(run: &RunFolder, versions: &ByCell<Version>, folders: &Folders) -> Result<usize> {
    let estimates = ByCell::<Estimate>::read(run, "estimates")?;
    let rulings = ByCell::<(Ruling, Standing)>::read(run, "rulings")?;
    let prices = ByCell::<Price>::read(run, "prices")?;
    run.table("cells")?.each_row(|(cell, CellRow { status, reason, .. }): (KeyRow, _)| {
        // A request has come as far as the last of its jobs.
        let price = prices.of(&cell).iter().min_by_key(|price| price.state);
        let rulings = rulings.of(&cell).iter().filter(|(_, standing)| standing.past().is_none());
        let approval = price.filter(|price| price.approved_at.is_some()).map(|price| {
            json!({"source": price.approval_source, "by": price.approved_by, "date": price.approved_at})
        });
        let known = run.manifest.variants.iter().find(|known| known.name == cell.variant);
        let state = json!({
            "request_id": cell.item_id,
            "variant": cell.variant,
            "repeat": cell.repeat,
            "experiment": !run.has("prices"),
            "stand_in": known.is_some_and(|known| known.stand_in),
            "status": status,
            "reason": reason,
            "state": price.map(|price| price.state),
            "iteration": price.map(|price| price.iteration),
            "approval": approval,
            "rejection": price.map(|price| &price.rejection),
            "estimates": estimates.of(&cell),
            "rulings": rulings.map(|(ruling, _)| ruling).collect_vec(),
            "versions": versions.of(&cell),
        });
        folders.write(&cell, Default::default(), "state.json", &format!("{state:#}\n"))
    })?;
    run.table("cells")?.num_rows()
}

struct Folders<'a> {
    out: &'a Path,
    items: HashMap<ItemId, String>,
    variants: HashMap<VariantName, String>,
}

impl Folders<'_> {
    /// `past` is the revision, if it is superseded.
    fn write(
        &self,
        cell: &KeyRow,
        (job, past): (JobId, Option<u32>),
        name: &str,
        text: &str,
    ) -> Result<()> {
        let mut path: PathBuf =
            self.out.join(&self.items[&cell.item_id]).join(&self.variants[&cell.variant]);
        path.extend((cell.repeat > 1).then(|| format!("repeat-{}", cell.repeat)));
        path.extend(JobId { part: None, ..job }.names());
        path.extend(past.map(|revision| format!("revision-{revision}")));
        path.extend(JobId { spec: None, ..job }.names());
        // Most files find their folder made.
        let write = || fs_err::write(path.join(name), text);
        Ok(write().or_else(|_| fs_err::create_dir_all(&path).and_then(|()| write()))?)
    }
}

/// A folder name for each id. No id can leave its folder or meet another, even where letter case is ignored.
fn folder_names<'a, Id>(ids: impl Iterator<Item = &'a Id>) -> HashMap<Id, String>
where
    Id: AsRef<str> + Clone + Eq + std::hash::Hash + 'a,
{
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    const LONGEST: usize = 100;
    let mut taken = HashSet::default();
    let mut name = |id: &str| {
        let plain = utf8_percent_encode(id, ESCAPED).to_string();
        let is_free = plain.len() <= LONGEST && taken.insert(plain.to_lowercase());
        if is_free { plain } else { format!("{plain:.LONGEST$}~{}", Hash::of(id)) }
    };
    ids.map(|id| (id.clone(), name(id.as_ref()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn html_is_exported_as_text_and_read_back_as_it_was() {
        let text = "<script>x()</script>\n\nA <img src=x> `List<T>` and 1 < 2";
        let exported = without_html(text);
        assert_eq!(exported, "\\<script>x()\\</script>\n\nA \\<img src=x> `List<T>` and 1 < 2");
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), exported).unwrap();
        assert_eq!(read_document(file.path()).unwrap(), text);
    }

    #[test]
    fn an_id_never_leaves_its_folder_or_meets_another() {
        let ids = ["SHOP-1", "shop-1", "../x", &"å".repeat(200)].map(ItemId::from);
        let names = folder_names(ids.iter());
        assert_eq!([&names[&ids[0]], &names[&ids[2]]], ["SHOP-1", "%2E%2E%2Fx"]);
        assert!(names[&ids[1]].starts_with("shop-1~") && names[&ids[3]].len() < 255);
    }
}
