//! A run as readable files: a folder per ticket and variant, with one inside it for each spec and part.

use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pulldown_cmark::{Event, Parser};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::job::JobId;
use super::price::{Price, Version};
use super::tables::{AnswerRow, Document, DocumentKind, Estimate, Ruling};
use super::tickets::request;
use crate::graph::CellRow;
use crate::journal::RunFolder;
use crate::table::{Row, Rows, Table, column, column_names, row};
use crate::{CellKey, Error, Hash, ItemId, Result, VariantName};

row! {
    struct Ticket {
        item_id: ItemId,
        title: String,
        text: String,
    }
}

row! {
    /// What tells a document's versions apart.
    struct Edition {
        spec: Option<u32>,
        part: Option<u32>,
        kind: DocumentKind,
        version: u32,
        revision: Option<u32>,
        superseded: Option<bool>,
    }
}

row! {
    /// How a row stands in `price`.
    #[derive(Copy)]
    pub(super) struct Mark {
        revision: Option<u32>,
        superseded: Option<bool>,
    }
}

impl Mark {
    /// The revision, if it is not the current one.
    pub fn past(self) -> Option<u32> {
        self.revision.filter(|_| self.superseded == Some(true))
    }
}

/// Writes the folders of a run of `estimate` or `price` under `out`, and says how many cells it has.
pub fn export(run: &RunFolder, out: &Path) -> Result<usize> {
    if !run.has("estimates") {
        let error =
            Error::new(format!("a run of `{}` has no tickets to export", run.manifest.pipeline));
        return Err(error
            .hint("`svep export` reads runs of `estimate` and `price`; `svep query` reads any"));
    }
    let tickets = run.table("items")?.rows::<Ticket>()?;
    let folders = Folders {
        items: folder_names(tickets.iter().map(|ticket| &ticket.item_id)),
        variants: folder_names(run.manifest.variants.iter().map(|variant| &variant.name)),
        out,
    };
    let requests = tickets.into_iter().map(|t| (t.item_id, request(&t.title, &t.text))).collect();
    write_documents(run, &requests, &folders)?;
    each_row(&run.table("answers")?, |cell, answer: AnswerRow, mark| {
        let pretty =
            serde_json::from_str::<Value>(&answer.answer).map(|json| format!("{json:#}\n"));
        let name = format!("{}.json", answer.answer_id);
        folders.write(
            &cell,
            (answer.job(), mark.past()),
            &name,
            pretty.as_ref().unwrap_or(&answer.answer),
        )
    })?;
    write_states(run, &folders)
}

/// The latest version of a document has the plain name, and earlier ones a number. The analyses of a
/// revision that is superseded are in its own folder.
fn write_documents(
    run: &RunFolder,
    requests: &HashMap<ItemId, String>,
    folders: &Folders,
) -> Result<()> {
    // Where specs are redrafted together, their number can change from one version to the next.
    let series = |kind, job, mark: Mark| match kind == DocumentKind::Impact {
        true => (kind, Some(job), mark.past()),
        false => (kind, mark.revision.and(Some(job)), None),
    };
    let (prices, versions) =
        (by_cell::<Price>(run, "versions")?, by_cell::<Version>(run, "versions")?);
    let mut latest = HashMap::default();
    for (cell, editions) in by_cell::<Edition>(run, "documents")? {
        for Edition { spec, part, kind, version, revision, superseded } in editions {
            let series = series(kind, JobId { spec, part }, Mark { revision, superseded });
            let last = latest.entry((cell.clone(), series)).or_insert(version);
            *last = version.max(*last);
        }
    }
    each_row(&run.table("documents")?, |cell, document: Document, mark| {
        let (job, Document { kind, version, text, .. }) = (document.job(), &document);
        let series = series(*kind, job, mark);
        let write = |name: &str, text: &str| {
            folders.write(&cell, (job, series.2), name, &without_html(text))
        };
        if latest[&(cell.clone(), series)] != *version || series.2 != mark.past() {
            return write(&format!("{kind}-v{version}.md"), text);
        }
        if *kind == DocumentKind::Spec {
            // In `price` the ticket may have been edited since.
            let mut all = of(&prices, &cell).iter().zip(of(&versions, &cell));
            let own = all.find(|(price, _)| (price.job, price.iteration) == (job.spec, *version));
            let then = own.and_then(|(_, version)| version.request.as_ref());
            write("request.md", &format!("{}\n", then.unwrap_or(&requests[&cell.item_id])))?;
        }
        write(&format!("{kind}.md"), text)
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

fn write_states(run: &RunFolder, folders: &Folders) -> Result<usize> {
    let estimates = by_cell::<Estimate>(run, "estimates")?;
    let (rulings, prices) = (by_cell::<Ruling>(run, "rulings")?, by_cell::<Price>(run, "prices")?);
    let (versions, ends) =
        (by_cell::<Price>(run, "versions")?, by_cell::<Version>(run, "versions")?);
    let marks = by_cell::<Mark>(run, "rulings")?;
    let cells = run.table("cells")?.rows::<CellRow>()?;
    cells.par_iter().try_for_each(
        |CellRow { item_id, variant, repeat, status, reason, .. }| {
            let cell =
                CellKey { item_id: item_id.clone(), variant: variant.clone(), repeat: *repeat };
            // A request has come as far as the last of its jobs.
            let price = of(&prices, &cell).iter().min_by_key(|price| price.state);
            let versions = of(&versions, &cell).iter().zip(of(&ends, &cell)).map(|(price, end)| {
                let [price, end] = [json!(price), json!(end)].map(|it| it.as_object().cloned());
                Value::Object(price.into_iter().chain(end).flatten().collect())
            });
            let rulings = of(&rulings, &cell).iter().zip(of(&marks, &cell));
            let rulings = rulings.filter(|(_, mark)| mark.past().is_none()).map(|(it, _)| it);
            let approval = price.filter(|price| price.approved_at.is_some()).map(|price| {
                let Price { approval_source, approved_by, approved_at, .. } = price;
                json!({"source": approval_source, "by": approved_by, "date": approved_at})
            });
            let known = run.manifest.variants.iter().find(|known| known.name == *variant);
            let state = json!({
                "request_id": item_id,
                "variant": variant,
                "repeat": repeat,
                "experiment": !run.has("prices"),
                "stand_in": known.is_some_and(|known| known.stand_in),
                "status": status,
                "reason": reason,
                "state": price.map(|price| price.state),
                "iteration": price.map(|price| price.iteration),
                "approval": approval,
                "rejection": price.map(|price| &price.rejection),
                "estimates": of(&estimates, &cell),
                "rulings": rulings.collect_vec(),
                "versions": versions.collect_vec(),
            });
            folders.write(&cell, Default::default(), "state.json", &format!("{state:#}\n"))
        },
    )?;
    Ok(cells.len())
}

type ByCell<R> = std::collections::HashMap<CellKey, Vec<R>>;

/// A cell's rows.
pub(super) fn of<'a, R>(table: &'a ByCell<R>, cell: &CellKey) -> &'a [R] {
    table.get(cell).map_or(&[], Vec::as_slice)
}

/// The rows of a cells' table with their cells and marks, a batch at a time.
fn keyed<R: Row>(
    table: &Table,
) -> Result<impl Iterator<Item = Result<Vec<(CellKey, R, Mark)>>> + use<R>> {
    let read = |batch: RecordBatch| {
        let keys = itertools::izip!(
            column(&batch, "item_id")?,
            column(&batch, "variant")?,
            column(&batch, "repeat")?
        );
        let keys = keys.map(|(item_id, variant, repeat)| CellKey { item_id, variant, repeat });
        let rows = Rows::from(batch);
        Ok(itertools::izip!(keys, rows.to_vec()?, rows.to_vec()?).collect())
    };
    let (own, marks, stored) = (R::schema(), Mark::schema(), table.schema());
    let columns = [column_names(&own), column_names(&marks), vec!["item_id", "variant", "repeat"]];
    // Columns that the table lacks are null.
    let columns = columns.concat().into_iter().unique().filter(|it| stored.index_of(it).is_ok());
    Ok(table.scan(&columns.map(String::from).collect_vec())?.map(move |batch| read(batch?)))
}

fn each_row<R: Row + Send>(
    table: &Table,
    visit: impl Fn(CellKey, R, Mark) -> Result<()> + Sync,
) -> Result<()> {
    keyed(table)?.try_for_each(|rows| {
        rows?.into_par_iter().try_for_each(|(cell, row, mark)| visit(cell, row, mark))
    })
}

/// A table that the run does not have has no rows.
pub(super) fn by_cell<R: Row>(run: &RunFolder, name: &str) -> Result<ByCell<R>> {
    if !run.has(name) {
        return Ok(Default::default());
    }
    let rows = keyed(&run.table(name)?)?.flatten_ok().map_ok(|(cell, row, _)| (cell, row));
    rows.process_results(|rows| rows.into_group_map())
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
        cell: &CellKey,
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
