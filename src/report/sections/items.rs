//! The items, disagreements first, with the variants' results side by side.

use arrow::array::{Array, AsArray};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::headed;
use crate::analysis::{BASELINE_PREFIX, DECIDES};
use crate::report::document::{Cell, Item, Part, Sheet};
use crate::report::figures::{clip, counted, ending, line, number, words};
use crate::report::run::{Record, Run, find, records};
use crate::table::{Table, array, column_names, text_at};
use crate::{Result, Status};

/// The most items, and the most cells, that a page shows.
const MOST_ITEMS: usize = 300;
const MOST_CELLS: usize = 1_200;
const LONGEST_TEXT: usize = 2_000;
const NEEDED: [&str; 6] = ["item_id", "variant", "repeat", "status", "differs", "differing_fields"];

/// Why an item is worth a look; the most pressing reason comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Interest {
    Differs,
    NotDone,
    Wrong,
    Plain,
}

/// The table `comparison`, in which each item has the same number of rows, one after the other.
struct Comparison {
    table: Table,
    items: Table,
    cells_per_item: usize,
    /// By item.
    interest: Vec<Interest>,
}

impl Comparison {
    fn read(run: &Run<'_>) -> Result<Option<Self>> {
        let (Some(table), Some(items)) =
            (run.table("comparison", &NEEDED)?, run.table("items", &["item_id"])?)
        else {
            return Ok(None);
        };
        let cells_per_item = table.num_rows()?.checked_div(run.items).unwrap_or(0);
        if cells_per_item == 0 || !run.is_sweep() {
            return Ok(None);
        }
        let has_truth = table.schema().index_of("matches_truth").is_ok();
        let flags =
            table.select(&["status", "differs", "matches_truth"][..2 + usize::from(has_truth)])?;
        let (status, differs) = (array(&flags, "status")?, array(&flags, "differs")?.as_boolean());
        let marks = flags.column_by_name("matches_truth").map(AsArray::as_boolean);
        let of_cell = |row| match row {
            _ if differs.is_valid(row) && differs.value(row) => Interest::Differs,
            _ if text_at(status, row) == Some(Status::Skipped.as_ref()) => Interest::Plain,
            _ if text_at(status, row) != Some(Status::Done.as_ref()) => Interest::NotDone,
            _ if marks.is_some_and(|marks| marks.is_valid(row) && !marks.value(row)) => {
                Interest::Wrong
            }
            _ => Interest::Plain,
        };
        let cells = (0..flags.num_rows()).map(of_cell).collect_vec();
        let interest =
            cells.chunks_exact(cells_per_item).filter_map(|it| it.iter().min().copied()).collect();
        Ok(Some(Self { table, items, cells_per_item, interest }))
    }

    fn with(&self, interest: Interest) -> impl Iterator<Item = usize> + '_ {
        self.interest.iter().positions(move |it| *it == interest)
    }

    /// The items to show, in rising order. A part of the room is kept for those that are not done.
    fn choose(&self, most: usize) -> Vec<usize> {
        let kept = self.with(Interest::NotDone).take(most / 4);
        let by_interest = (0..self.interest.len()).sorted_by_key(|item| self.interest[*item]);
        kept.chain(by_interest).unique().take(most).sorted().collect()
    }

    fn cells(&self, items: &[usize]) -> Result<Vec<Record>> {
        let rows = items
            .iter()
            .flat_map(|item| item * self.cells_per_item..(item + 1) * self.cells_per_item);
        let schema = self.table.schema();
        let own = column_names(&schema)
            .into_iter()
            .filter(|name| !self.is_baseline_copy(name))
            .collect_vec();
        records(&self.table, &own, &rows.collect_vec())
    }

    fn is_baseline_copy(&self, column: &str) -> bool {
        column
            .strip_prefix(BASELINE_PREFIX)
            .is_some_and(|own| self.table.schema().index_of(own).is_ok())
    }

    /// The columns that stand beside the baseline's, `status` first, each with whether it decides.
    fn fields(&self) -> Vec<(String, bool)> {
        let schema = self.table.schema();
        let paired = schema
            .fields()
            .iter()
            .filter(|it| schema.index_of(&format!("{BASELINE_PREFIX}{}", it.name())).is_ok());
        paired.map(|field| (field.name().clone(), field.metadata().contains_key(DECIDES))).collect()
    }

    fn tally(&self) -> String {
        let labels = [
            (Interest::Differs, "with a disagreement"),
            (Interest::NotDone, "with a cell that is not done"),
            (Interest::Wrong, "with a wrong answer"),
        ];
        let counts = labels.map(|(interest, label)| (self.with(interest).count(), label));
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, label)| format!("{} {label}", number(*count as f64)));
        let (items, counts) =
            (counted(self.interest.len(), "item"), counts.collect_vec().join(", then "));
        if counts.is_empty() {
            format!("{items}.")
        } else {
            format!("{items}. First come the {counts}.")
        }
    }
}

fn differing_fields(cell: &Record) -> impl Iterator<Item = &str> {
    cell.get("differing_fields")
        .as_str()
        .unwrap_or_default()
        .split(", ")
        .filter(|name| !name.is_empty())
}

pub fn side_by_side(run: &Run<'_>) -> Result<Vec<Part>> {
    let Some(comparison) = Comparison::read(run)? else { return Ok(Vec::new()) };
    let chosen =
        comparison.choose(run.most(5, MOST_ITEMS.min(MOST_CELLS / comparison.cells_per_item)));
    let (cells, fields) = (comparison.cells(&chosen)?, comparison.fields());
    let shown = shown_columns(&comparison.items);
    let reasons = reasons(run, &cells)?;
    let inputs = records(&comparison.items, &shown, &chosen)?;
    let item = |(index, input, cells): (&usize, &Record, &[Record])| {
        let (interest, text) = (comparison.interest[*index], input_text(input, &shown));
        let title = Some(input.text("title")).filter(|title| !title.is_empty());
        let item = Item {
            id: cells[0].text("item_id"),
            title: line(title.as_ref().unwrap_or(&text), 140),
            flag: flag(interest, cells),
            text: clip(&text, LONGEST_TEXT),
            results: results(cells, &fields, &reasons),
        };
        (interest, item)
    };
    let items =
        itertools::izip!(&chosen, &inputs, cells.chunks(comparison.cells_per_item)).map(item);
    let items = items.sorted_by_key(|(interest, _)| *interest).map(|(_, item)| item).collect();
    let mut note = comparison.tally();
    if chosen.len() < comparison.interest.len() {
        note += &format!(" {} are shown here, and all are in comparison.parquet.", chosen.len());
    }
    Ok(headed("Items", [Part::Note(note), Part::Items(items)]))
}

/// A ticket's title and text, or else every column of a plain row.
fn shown_columns(items: &Table) -> Vec<String> {
    let schema = items.schema();
    let has_text = schema.index_of("text").is_ok();
    let is_shown =
        |name: &&str| if has_text { matches!(*name, "item_id" | "title" | "text") } else { true };
    column_names(&schema).into_iter().filter(is_shown).map(str::to_owned).collect()
}

fn input_text(input: &Record, columns: &[String]) -> String {
    if columns.iter().any(|name| name == "text") {
        return input.text("text");
    }
    let values = columns.iter().filter(|name| *name != "item_id" && !input.get(name).is_null());
    values.map(|name| format!("{name}: {}", input.text(name))).join("\n")
}

fn flag(interest: Interest, cells: &[Record]) -> Option<String> {
    let statuses =
        cells.iter().map(|cell| cell.text("status")).filter(|it| it != Status::Done.as_ref());
    match interest {
        Interest::Differs => Some(format!(
            "differs in {}",
            cells.iter().flat_map(differing_fields).unique().join(", ")
        )),
        Interest::NotDone => Some(statuses.unique().join(", ")),
        Interest::Wrong => Some("wrong".to_owned()),
        Interest::Plain => None,
    }
}

type Reasons = HashMap<[String; 3], String>;

fn key(cell: &Record) -> [String; 3] {
    ["item_id", "variant", "repeat"].map(|column| cell.text(column))
}

/// Why those of these cells that are not done are not.
fn reasons(run: &Run<'_>, cells: &[Record]) -> Result<Reasons> {
    let not_done = cells.iter().filter(|cell| cell.text("status") != Status::Done.as_ref());
    let items: HashSet<String> = not_done.map(|cell| cell.text("item_id")).collect();
    if items.is_empty() {
        return Ok(Reasons::default());
    }
    let table = run.folder.table("cells")?;
    let rows = find(&table, ["item_id"], |[id]| id.is_some_and(|id| items.contains(id)))?;
    let rows = records(&table, &["item_id", "variant", "repeat", "reason"], &rows)?;
    Ok(rows
        .iter()
        .filter(|row| !row.get("reason").is_null())
        .map(|row| (key(row), row.text("reason")))
        .collect())
}

/// A column per variant, and a row per field and repeat.
fn results(cells: &[Record], fields: &[(String, bool)], reasons: &Reasons) -> Sheet {
    let variants = cells.chunk_by(|a, b| a.get("variant") == b.get("variant")).collect_vec();
    let repeats = variants[0].len();
    let value = |cell: &Record, field: &str| {
        let reason =
            reasons.get(&key(cell)).filter(|_| field == "status").map(|it| clip(it, LONGEST_TEXT));
        // With a truth, what is wrong stands out, and not what differs from a baseline that may be wrong.
        let is_wrong =
            cell.get("matches_truth").as_bool().map(|is_right| !is_right && field != "status");
        let stands_out = is_wrong.unwrap_or_else(|| differing_fields(cell).contains(&field));
        Cell::text(clip(&cell.text(field), LONGEST_TEXT)).detail(reason).marked(stands_out)
    };
    let mut rows = Vec::new();
    for (repeat, (field, _)) in itertools::iproduct!(0..repeats, fields) {
        let values = variants.iter().map(|cells| value(&cells[repeat], field)).collect_vec();
        let says_nothing = |cell: &Cell| {
            cell.text.is_empty()
                || (field == "status" && fields.len() > 1 && cell.text == Status::Done.as_ref())
        };
        if !values.iter().all(says_nothing) {
            let name = Cell::text(words(field))
                .detail((repeats > 1).then(|| format!("repeat {}", repeat + 1)));
            rows.push([name].into_iter().chain(values).collect());
        }
    }
    for repeat in 0..repeats {
        let read = variants
            .iter()
            .filter_map(|cells| reading(&cells[repeat]))
            .map(Cell::text)
            .collect_vec();
        if read.len() == variants.len() {
            let name = Cell::text("Read as")
                .detail((repeats > 1).then(|| format!("repeat {}", repeat + 1)));
            rows.push([name].into_iter().chain(read).collect());
        }
    }
    let caption = cells[0]
        .get("matches_truth")
        .as_bool()
        .map(|_| format!("Truth: {}", line(&cells[0].text("truth"), 200)));
    let header =
        [String::new()].into_iter().chain(variants.iter().map(|cells| cells[0].text("variant")));
    Sheet { caption, ..Sheet::new(header, rows) }
}

/// The answer that was read from a cell and whether it is right, if it was graded.
fn reading(cell: &Record) -> Option<String> {
    let mark = if cell.get("matches_truth").as_bool()? { "✓" } else { "✗" };
    let answer = match (cell.get("parsed").as_str(), cell.text("status")) {
        (Some(parsed), _) => line(parsed, 40),
        (None, status) if status != Status::Done.as_ref() => status,
        (None, _) if cell.has("parsed") => "unread".to_owned(),
        (None, _) => return None,
    };
    Some(format!("{mark} {answer}"))
}

/// A few lines for the terminal: the first disagreements, or a single variant's first results.
pub fn first_disagreements(run: &Run<'_>) -> Result<Vec<Part>> {
    const SHOWN: usize = 5;
    let Some(comparison) = Comparison::read(run)? else { return Ok(Vec::new()) };
    let (variants, is_alone) = (run.variants(), run.variants().len() == 1);
    let differing = comparison.with(Interest::Differs).collect_vec();
    let chosen = if is_alone {
        (0..comparison.interest.len()).take(SHOWN).collect()
    } else {
        differing[..differing.len().min(SHOWN)].to_vec()
    };
    let (cells, fields) = (comparison.cells(&chosen)?, comparison.fields());
    let deciding =
        fields.iter().filter(|(_, decides)| *decides).map(|(name, _)| name.as_str()).collect_vec();
    let columns = shown_columns(&comparison.items);
    let inputs = records(&comparison.items, &columns, &chosen)?;
    let row = |(cells, input): (&[Record], &Record)| {
        let shown =
            cells.iter().find(|cell| differing_fields(cell).next().is_some()).unwrap_or(&cells[0]);
        let same_repeat =
            cells.iter().filter(|cell| cell.get("repeat") == shown.get("repeat")).collect_vec();
        let differs = |field: &&str| {
            is_alone || same_repeat.iter().any(|cell| differing_fields(cell).contains(field))
        };
        let fields = deciding.iter().copied().filter(differs).collect_vec();
        let outcomes =
            same_repeat.iter().map(|cell| Cell::text(outcome(cell, &fields, deciding.len() > 1)));
        let title = Some(input.text("title")).filter(|title| !title.is_empty());
        let text = line(&title.unwrap_or_else(|| input_text(input, &columns)), 40);
        [Cell::text(line(&shown.text("item_id"), 24)), Cell::text(text)]
            .into_iter()
            .chain(outcomes)
            .chain([Cell::text(ending(&shown.text("truth"), 24))])
            .collect()
    };
    let header = ["Item", "Text"].into_iter().chain(variants).chain(["Truth"]);
    let sheet = Sheet::new(header, cells.chunks(comparison.cells_per_item).zip(&inputs).map(row))
        .without_blank_columns();
    let total = counted(comparison.interest.len(), "item");
    let heading = if is_alone {
        format!("Results ({} of {total})", chosen.len())
    } else {
        format!("Disagreements ({} of {total})", number(differing.len() as f64))
    };
    Ok(headed(heading, (!chosen.is_empty() && !deciding.is_empty()).then_some(Part::Table(sheet))))
}

/// A cell in a few words: its status unless it is done, and these fields.
fn outcome(cell: &Record, fields: &[&str], named: bool) -> String {
    if let Some(reading) = reading(cell).filter(|_| !named) {
        return reading;
    }
    let status = Some(cell.text("status")).filter(|status| status != Status::Done.as_ref());
    let value = |field: &&str| match ending(&cell.text(field), 48) {
        value if named => format!("{field} {value}"),
        value => value,
    };
    status
        .into_iter()
        .chain(fields.iter().filter(|field| !cell.get(field).is_null()).map(value))
        .join(", ")
}
