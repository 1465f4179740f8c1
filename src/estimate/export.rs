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
use super::tables::{AnswerRow, Document, DocumentKind, Estimate, Price, Ruling};
use super::tickets::request;
use crate::graph::CellRow;
use crate::journal::RunFolder;
use crate::table::{Row, Table, column, column_names, row};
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
    let requests =
        tickets.into_iter().map(|t| (t.item_id, request(&t.title, &t.text) + "\n")).collect();
    write_documents(run, &requests, &folders)?;
    each_row(&run.table("answers")?, |cell, answer: AnswerRow| {
        let pretty =
            serde_json::from_str::<Value>(&answer.answer).map(|json| format!("{json:#}\n"));
        let name = format!("{}.json", answer.answer_id);
        folders.write(&cell, answer.job(), &name, pretty.as_ref().unwrap_or(&answer.answer))
    })?;
    write_states(run, &folders)
}

/// The latest version of a document has the plain name, and earlier ones a number.
fn write_documents(
    run: &RunFolder,
    requests: &HashMap<ItemId, String>,
    folders: &Folders,
) -> Result<()> {
    // A ticket's specs are redrafted together, so their number can change from one version to the next.
    let series = |kind, job| (kind == DocumentKind::Impact).then_some(job);
    let mut latest = HashMap::default();
    for (cell, editions) in by_cell::<Edition>(run, "documents")? {
        for Edition { spec, part, kind, version } in editions {
            latest.insert((cell.clone(), series(kind, JobId { spec, part })), version);
        }
    }
    each_row(&run.table("documents")?, |cell, document: Document| {
        let (job, Document { kind, version, text, .. }) = (document.job(), &document);
        if latest[&(cell.clone(), series(*kind, job))] != *version {
            return folders.write(
                &cell,
                job,
                &format!("{kind}-v{version}.md"),
                &without_html(text),
            );
        }
        if *kind == DocumentKind::Spec {
            folders.write(&cell, job, "request.md", &without_html(&requests[&cell.item_id]))?;
        }
        folders.write(&cell, job, &format!("{kind}.md"), &without_html(text))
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
    let cells = run.table("cells")?.rows::<CellRow>()?;
    cells.par_iter().try_for_each(
        |CellRow { item_id, variant, repeat, status, reason, .. }| {
            let cell =
                CellKey { item_id: item_id.clone(), variant: variant.clone(), repeat: *repeat };
            let price = prices.get(&cell).and_then(|prices| prices.first());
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
                "estimates": estimates.get(&cell).map_or(&[][..], Vec::as_slice),
                "rulings": rulings.get(&cell).map_or(&[][..], Vec::as_slice),
            });
            folders.write(&cell, JobId::default(), "state.json", &format!("{state:#}\n"))
        },
    )?;
    Ok(cells.len())
}

/// The rows of a cells' table with their cells, a batch at a time.
fn keyed<R: Row>(
    table: &Table,
) -> Result<impl Iterator<Item = Result<Vec<(CellKey, R)>>> + use<R>> {
    let read = |batch: RecordBatch| {
        let keys = itertools::izip!(
            column(&batch, "item_id")?,
            column(&batch, "variant")?,
            column(&batch, "repeat")?
        );
        let keys = keys.map(|(item_id, variant, repeat)| CellKey { item_id, variant, repeat });
        Ok(keys.zip(R::from_batch(&batch)?).collect())
    };
    let columns = [column_names(&R::schema()), vec!["item_id", "variant", "repeat"]]
        .concat()
        .into_iter()
        .map(String::from)
        .collect_vec();
    Ok(table.scan(&columns)?.map(move |batch| read(batch?)))
}

fn each_row<R: Row + Send>(
    table: &Table,
    visit: impl Fn(CellKey, R) -> Result<()> + Sync,
) -> Result<()> {
    keyed(table)?
        .try_for_each(|rows| rows?.into_par_iter().try_for_each(|(cell, row)| visit(cell, row)))
}

/// A table that the run does not have has no rows.
fn by_cell<R: Row>(
    run: &RunFolder,
    name: &str,
) -> Result<std::collections::HashMap<CellKey, Vec<R>>> {
    if !run.has(name) {
        return Ok(Default::default());
    }
    keyed(&run.table(name)?)?.flatten_ok().process_results(|rows| rows.into_group_map())
}

struct Folders<'a> {
    out: &'a Path,
    items: HashMap<ItemId, String>,
    variants: HashMap<VariantName, String>,
}

impl Folders<'_> {
    fn write(&self, cell: &CellKey, job: JobId, name: &str, text: &str) -> Result<()> {
        let mut path: PathBuf =
            self.out.join(&self.items[&cell.item_id]).join(&self.variants[&cell.variant]);
        path.extend((cell.repeat > 1).then(|| format!("repeat-{}", cell.repeat)));
        path.extend(job.names());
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
