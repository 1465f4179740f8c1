//! What issue trackers call a ticket's id, title and text, and what is peculiar to each one's export.

use itertools::Itertools;
use serde_json::Value;

use super::grid::Kind;
use super::{Columns, Grid, ItemKind, Role, Sheet};
use crate::Result;

#[rustfmt::skip]
const TICKETS: [Role; 3] = [
    Role { name: "id", headers: &[
        "item_id", "issue key", "work item key", "task id", "gid", "id", "ticket id", "issue id", "key",
        "number", "card id", "clé de ticket", "clé du ticket", "vorgangsschlüssel", "clave de incidencia",
        "ärendenyckel",
    ] },
    Role { name: "title", headers: &[
        "title", "summary", "name", "subject", "short description", "title 1", "card name", "task name",
        "résumé", "zusammenfassung", "resumen", "sammanfattning", "sammendrag", "titre", "titel", "título",
        "tittel",
    ] },
    Role { name: "text", headers: &[
        "text", "description", "body", "notes", "desc", "card description", "repro steps", "beschreibung",
        "descripción", "beskrivning", "beskrivelse",
    ] },
];

/// In a file of plain rows, the later headers are likelier to be data.
const ROWS: [Role; 3] = [first(TICKETS[0], 6), first(TICKETS[1], 4), first(TICKETS[2], 4)];

const fn first(role: Role, headers: usize) -> Role {
    Role { name: role.name, headers: role.headers.split_at(headers).0 }
}

/// How many issues `gh issue list` gives unless it is told otherwise.
const GH_DEFAULT_LIMIT: usize = 30;

/// Finds the table of items, with its titles and texts as a person sees them in the tracker.
pub fn sheet(grids: Vec<Grid>, kind: ItemKind, columns: &Columns) -> Result<Sheet> {
    let has_keys = |wanted: [&str; 2]| {
        let mut keys = grids.iter().filter(|it| !it.is_spare).filter_map(|it| it.keys.as_ref());
        keys.any(|keys| wanted.iter().all(|key| keys.contains(*key)))
    };
    let ([mut id, title, text], needs): (_, &[&[&str]]) = match kind {
        ItemKind::Tickets => (TICKETS, &[&["title", "text"]]),
        ItemKind::Rows => (ROWS, &[]),
    };
    // GitHub's and Jira's JSON have an opaque `id` beside the one that people know.
    let is_github = has_keys(["number", "title"]);
    if is_github {
        id.headers = &["item_id", "number"];
    } else if has_keys(["key", "fields"]) {
        id.headers = &["item_id", "key"];
    }
    let mut sheet = Sheet::find(grids, &[id, title, text], needs, columns)?;
    if is_github {
        github(&mut sheet, kind);
    }
    if sheet.has(&["team", "title", "cycle number"]) {
        linear(&mut sheet);
    }
    if sheet.has(&["fields.summary"]) {
        jira(&mut sheet);
    }
    sheet.note_rivals(&title, columns);
    match azure_devops_title(&sheet) {
        Some(title) => azure_devops(&mut sheet, title, columns),
        None => sheet.note_rivals(&text, columns),
    }
    if kind == ItemKind::Tickets {
        note_what_is_missing(&mut sheet, columns);
    }
    Ok(sheet)
}

fn note_what_is_missing(sheet: &mut Sheet, columns: &Columns) {
    let found = TICKETS.iter().filter_map(|role| sheet.column(role.name)).count();
    let has_others = sheet.headers.len() > found;
    for (role, is_worth_a_word, notice) in [
        (
            "id",
            has_others,
            "no ids were found, so they come from the content; `--column id=HEADER` names them",
        ),
        ("title", has_others, "no titles were found; `--column title=HEADER` names them"),
        ("text", true, "only titles were found; `--column text=HEADER` names the descriptions"),
    ] {
        if is_worth_a_word && sheet.column(role).is_none() && columns.chosen(role).is_none() {
            sheet.grid.note(notice);
        }
    }
}

/// Its API lists pull requests among the issues.
fn github(sheet: &mut Sheet, kind: ItemKind) {
    if sheet.rows().len() == GH_DEFAULT_LIMIT {
        sheet.grid.note("it has 30 issues, which is where `gh issue list` stops without `--limit`");
    }
    let Some(mark) = sheet.named("pull_request").filter(|_| kind == ItemKind::Tickets) else {
        return;
    };
    let issues = sheet.rows().filter(|&row| sheet.cell(row, mark).0 != Kind::Nested);
    let issues = issues.map(|row| sheet.rows[row]).collect_vec();
    if (1..sheet.rows.len()).contains(&issues.len()) {
        let left_out = sheet.rows.len() - issues.len();
        sheet.grid.note(format!("pull requests were left out: {left_out}"));
        sheet.rows = issues;
    }
}

/// It puts an apostrophe before whatever a spreadsheet could take for a formula.
fn linear(sheet: &mut Sheet) {
    for column in 0..sheet.headers.len() {
        sheet.rewrite(column, |sheet, row| {
            let text = sheet.cell(row, column).1.strip_prefix('\'')?;
            text.starts_with(['-', '+', '=', '@', '<', '>']).then(|| text.to_owned())
        });
    }
}

/// Version 3 of its API gives a description as a tree of paragraphs.
fn jira(sheet: &mut Sheet) {
    fn words(node: &Value) -> String {
        let inside = || node["content"].as_array().into_iter().flatten().map(words);
        let attribute = ["text", "url"].iter().find_map(|key| node["attrs"][key].as_str());
        match (node["type"].as_str().unwrap_or_default(), node["text"].as_str().or(attribute)) {
            (_, Some(text)) => text.to_owned(),
            ("hardBreak", _) => "\n".to_owned(),
            ("paragraph" | "heading" | "codeBlock" | "taskItem", _) => inside().join(""),
            ("listItem", _) => format!("- {}", inside().join("\n")),
            ("tableRow", _) => inside().join(" | "),
            _ => inside().join("\n"),
        }
    }
    let Some(column) = sheet.column("text") else { return };
    sheet.rewrite(column, |sheet, row| {
        let (Kind::Nested, json) = sheet.cell(row, column) else { return None };
        let tree: Value = serde_json::from_str(json).ok()?;
        (tree["type"] == "doc").then(|| words(&tree))
    });
}

/// The column of titles, in an export of Azure DevOps. Jira has a `Work item type` too, and no `Title`.
fn azure_devops_title(sheet: &Sheet) -> Option<usize> {
    let has_types = sheet.has(&["work item type"]) || sheet.has(&["fields.System.WorkItemType"]);
    let is_title = |&column: &usize| sheet.headers[column].to_lowercase().contains("title");
    sheet.column("title").filter(|column| has_types && is_title(column))
}

/// A tree has a column of titles for each level, a bug has steps in place of a description, and long
/// texts are HTML or Markdown.
fn azure_devops(sheet: &mut Sheet, title: usize, columns: &Columns) {
    let levels = (2..).map_while(|level| sheet.named(&format!("title {level}"))).collect_vec();
    sheet.rewrite(title, |sheet, row| {
        let titles = [title].into_iter().chain(levels.clone()).map(|at| sheet.text(row, at));
        titles.filter(|title| !title.is_empty()).map(String::from).next()
    });
    let Some(text) = sheet.column("text") else { return };
    let more = [
        ("Repro Steps", "fields.Microsoft.VSTS.TCM.ReproSteps"),
        ("Acceptance Criteria", "fields.Microsoft.VSTS.Common.AcceptanceCriteria"),
    ];
    let more = more.map(|(name, field)| Some((name, sheet.named(name).or(sheet.named(field))?)));
    let is_added = |&(_, at): &(&str, usize)| at != text && columns.chosen("text").is_none();
    let more = more.into_iter().flatten().filter(is_added).collect_vec();
    sheet.rewrite(text, |sheet, row| {
        let mut whole = plain_text(sheet.text(row, text));
        for &(name, column) in &more {
            whole = match plain_text(sheet.text(row, column)) {
                part if part.is_empty() => whole,
                part if whole.is_empty() => part,
                part => format!("{whole}\n\n{name}:\n{part}"),
            };
        }
        Some(whole)
    });
}

/// The text of a field. It is HTML if it has the editor's own tags outside Markdown's code.
fn plain_text(field: &str) -> String {
    let tag = regex::regex!(r"(?i)<br\s*/?>|</(div|p|li|span|h[1-6]|td|pre|b|i|a|strong|em)>");
    let is_html = (field.starts_with('<') && tag.is_match(field))
        || field.split('`').step_by(2).any(|prose| tag.is_match(prose));
    match is_html {
        true => nanohtml2text::html2text(field).replace("\r\n", "\n").trim().to_owned(),
        false => field.to_owned(),
    }
}
