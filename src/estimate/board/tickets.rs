//! `read_tickets`: tickets from a file or from a board.

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, FieldRef, Schema};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::client::{Client, Fault};
use super::names::same;
use super::task::{TASK_FIELDS, Task, is_gid};
use crate::estimate::tickets::Ticket;
use crate::graph::{Context, ITEMS, Node, Operator, Tables};
use crate::table::read::{self, ItemKind};
use crate::table::{Row, stack, text_at, with_metadata};
use crate::{Error, ItemId, Result, bail};

pub const OPERATOR: Operator = Operator::table("read_tickets", run);

const SCHEME: &str = "asana:";
/// The column that says why a ticket could not be read.
const UNREADABLE: &str = "unreadable";

fn run(node: &Node<'_>) -> Result<Tables> {
    let input: String = node.key("input")?;
    let [path] = node.input(&input).map_err(|error| error.at(node.place_of("input")))? else {
        bail!("tickets come from one source, so the input `{input}` must be given once");
    };
    let columns = node.run.columns_for(read::ITEM_ROLES);
    let tickets = match path.to_str().filter(|path| path.starts_with(SCHEME)) {
        Some(address) => {
            let rows = node.run.pinned(address, || fetch(address)).map_err(|it| it.at(address))?;
            read::tickets_in(address, &rows, columns).and_then(|mut tickets| {
                tickets.batch = marked(&tickets.batch)?;
                Ok(tickets)
            })
        }
        None => read::items(path, ItemKind::Tickets, columns),
    };
    let tickets = tickets.map_err(|error| error.at(format_args!("input `{input}`")))?;
    tickets.notices.into_iter().for_each(|notice| node.run.notice(notice));
    let rows = if node.keeps() { with_gone(node.run, tickets.batch)? } else { tickets.batch };
    Ok(vec![("rows", rows)])
}

/// The tickets that a run had before its pipeline kept anything, as in a run of 0.1.0.
pub fn inherited(run: &Context) -> Result<IndexMap<ItemId, Ticket>> {
    let published = run.found.as_ref().filter(|found| found.manifest.published_at.is_some());
    let stored = || published.map_or(Ok(Vec::new()), |found| found.rows::<Ticket>(ITEMS));
    let tickets = run.pinned("inherited tickets", stored)?;
    Ok(tickets.into_iter().map(|ticket| (ticket.item_id.clone(), ticket)).collect())
}

/// Adds the tickets that people have answered about and that the input no longer has, as they were first read.
fn with_gone(run: &Context, tickets: RecordBatch) -> Result<RecordBatch> {
    let name = |id: &ItemId| format!("ticket {id}");
    let mut present = foldhash::HashSet::default();
    for ticket in Ticket::from_batch(&tickets)? {
        present.insert(ticket.item_id.clone());
        run.pinned(&name(&ticket.item_id), || Ok(ticket))?;
    }
    let index = run.journal.index();
    let gone = index.answered_items().filter(|id| !present.contains(*id)).sorted();
    let inherited = inherited(run)?;
    let first_read = |id: &ItemId| {
        inherited.get(id).cloned().map(Ok).or_else(|| index.pin(&name(id)).map(Ticket::deserialize))
    };
    let gone: Vec<_> = gone.filter_map(first_read).try_collect()?;
    if gone.is_empty() {
        return Ok(tickets);
    }
    let ids = gone.iter().map(|ticket| &ticket.item_id).join(", ");
    run.notice(format!(
        "these tickets have left the input, and stay in the run as they were: {ids}"
    ));
    let fields =
        tickets.schema_ref().fields().iter().map(|it| Field::clone(it).with_nullable(true));
    let columns = Schema::new(fields.collect_vec()).into();
    stack([tickets, Ticket::to_batch(&gone)], &columns)
}

/// Marks the board's own column, since a column of a user's file may have any name.
fn marked(tickets: &RecordBatch) -> Result<RecordBatch> {
    let mark = |field: &FieldRef| match field.name() == UNREADABLE {
        true => with_metadata(Field::clone(field), UNREADABLE, SCHEME.to_owned()),
        false => Field::clone(field),
    };
    let schema = Schema::new(tickets.schema_ref().fields().iter().map(mark).collect_vec());
    Ok(RecordBatch::try_new(schema.into(), tickets.columns().to_vec())?)
}

/// Why a board could not read this ticket.
pub fn unreadable(ticket: &RecordBatch) -> Option<&str> {
    let mut fields = ticket.schema_ref().fields().iter();
    text_at(ticket.column(fields.position(|field| field.metadata().contains_key(UNREADABLE))?), 0)
}

/// Only Asana's refusal of one task fails that ticket. A passing fault must not be pinned.
fn fetch(address: &str) -> Result<Vec<Value>> {
    match address[SCHEME.len()..].split('/').collect_vec()[..] {
        ["task", gids] if gids.split(',').all(|gid| !gid.trim().is_empty()) => {
            let client = Client::from_environment()?;
            let read = |gid| match Task::read(&client, gid) {
                Ok(task) => Ok(row(task)),
                Err(Fault::Task(error)) => Ok(unread(gid, &error.to_string())),
                Err(fault) => Err(fault.into()),
            };
            gids.split(',').map(str::trim).unique().map(read).collect()
        }
        [of @ ("project" | "section"), gid, ref rest @ ..]
            if is_gid(gid) && matches!(rest, [] | ["open"]) =>
        {
            let mut query = vec![("opt_fields", TASK_FIELDS)];
            query.extend((rest == ["open"]).then_some(("completed_since", "now")));
            let path = [&format!("{of}s"), gid, "tasks"];
            let tasks: Vec<Task> = Client::from_environment()?.list(&path, &query)?;
            // A task that is moved meanwhile can be on two pages.
            Ok(tasks.into_iter().unique_by(|task| task.gid.clone()).map(row).collect())
        }
        _ => Err(Error::new("this names nothing in Asana").hint(
            "write asana:project/GID or asana:section/GID, with /open to leave out completed \
             tasks, or asana:task/GID,GID",
        )),
    }
}

fn row(task: Task) -> Value {
    if task.name.trim().is_empty() && task.notes.trim().is_empty() {
        return unread(&task.gid, "the task has neither a name nor a description");
    }
    let mut row = Map::from_iter([
        ("item_id".into(), task.gid.into()),
        ("title".into(), task.name.into()),
        ("text".into(), task.notes.into()),
        ("completed".into(), task.completed.into()),
        ("url".into(), task.permalink_url.into()),
    ]);
    for field in task.custom_fields {
        let is_taken =
            same(UNREADABLE, &field.name) || row.keys().any(|key| same(key, &field.name));
        let name = if is_taken { format!("{} ({})", field.name, field.gid) } else { field.name };
        row.insert(name, field.number_value.map_or(field.display_value.into(), Value::Number));
    }
    row.into()
}

fn unread(gid: &str, reason: &str) -> Value {
    json!({"item_id": gid, "title": format!("Asana task {gid}"), "text": "", UNREADABLE: reason})
}
