//! What changed from one run to another.

use foldhash::HashMap;
use itertools::Itertools;

use super::document::{Datum, PageTable, Part, Tone};
use super::figures::{amount, change, counted, line, number, p_value, relative, span};
use super::links::address;
use super::run::{COST, records};
use super::sections::headed;
use crate::analysis::{ChangeRow, Diff, ItemChange};
use crate::journal::RunFolder;
use crate::score::{Better, Unit};
use crate::table::column_names;
use crate::{Result, VariantName};

/// The most items that are listed as fixed, and as broken.
const MOST_ITEMS: usize = 10;

/// With the `names` that the viewer has for the runs, the items are behind links and not listed.
pub fn parts(
    diff: &Diff,
    [old, new]: [&RunFolder; 2],
    names: Option<[&str; 2]>,
) -> Result<Vec<Part>> {
    let [common, only_old, only_new] = diff.items;
    let dirs = [old, new].map(|run| run.dir.to_string_lossy());
    let [before, after] = names.unwrap_or([&dirs[0], &dirs[1]]);
    let mut facts = format!("{after} against {before}, over {}.", counted(common, "item"));
    if only_old + only_new > 0 {
        facts += &format!(
            " Left out: {only_old} that only the old run has, and {only_new} that only the new has."
        );
    }
    let caution = |text: &String| Part::Callout {
        tone: Tone::Caution,
        lead: "Take care:".to_owned(),
        text: format!("{text}."),
    };
    let mut parts = vec![Part::Note(facts)];
    parts.extend(diff.cautions.iter().map(caution));
    for [before, variant] in &diff.variants {
        let changes = diff.changes.iter().filter(|row| row.variant == *variant).collect_vec();
        let items = diff.item_changes.iter().filter(|it| it.variant == *variant).collect_vec();
        let mut own = items.iter().filter_map(|it| headline(it, &changes)).collect_vec();
        own.extend(names.and_then(|names| linked(&items, names)));
        own.push(Part::Table(metrics(&changes)));
        for items in items.iter().filter(|_| names.is_none()) {
            own.extend(listed(items, new)?);
        }
        parts.extend(headed(heading(before, variant), own));
    }
    Ok(parts)
}

fn heading(before: &VariantName, variant: &VariantName) -> String {
    if before == variant { variant.to_string() } else { format!("{variant}, in place of {before}") }
}

fn headline(items: &ItemChange, changes: &[&ChangeRow]) -> Option<Part> {
    let row = changes.iter().find(|row| row.metric == items.metric)?;
    let lead = match (row.direction, &row.reason) {
        (Some(direction), _) => format!("{} got {direction}.", row.metric),
        (None, Some(reason)) => format!("No verdict on {}: {reason}.", row.metric),
        (None, None) => format!("No clear change in {}.", row.metric),
    };
    let [fixed, broken] = [&items.fixed, &items.broken].map(|ids| number(ids.len() as f64));
    let text = format!(
        "From {} to {}: {fixed} fixed, {broken} broken.",
        amount(row.old, row.unit),
        amount(row.new, row.unit)
    );
    Some(Part::Callout { tone: Tone::Finding, lead, text })
}

fn metrics(changes: &[&ChangeRow]) -> PageTable {
    let says_something = |row: &&&ChangeRow| {
        let is_routine = Better::of(&row.metric).is_some() || row.metric == "stopped_rate";
        let is_still = row.change == 0.0 && (row.old == 0.0 || row.metric == "done_rate");
        let repeats = |other: &&ChangeRow| {
            other.metric == "tokens_per_item" && (other.old, other.new) == (row.old, row.new)
        };
        let is_only_phase =
            row.metric.starts_with("tokens_per_item.") && changes.iter().any(repeats);
        matches!(&*row.metric, "accuracy" | COST) || !(is_only_phase || (is_routine && is_still))
    };
    let row = |row: &&ChangeRow| {
        let share =
            relative(row.change, row.old).filter(|_| row.unit != Unit::Rate && row.change != 0.0);
        let figures = [
            amount(row.old, row.unit),
            amount(row.new, row.unit),
            change(row.change, row.unit) + &share.map(|it| format!(" ({it})")).unwrap_or_default(),
            span(row.ci_low, row.ci_high, |it| change(it, row.unit)).unwrap_or_default(),
            row.p_value.map(p_value).unwrap_or_default(),
        ];
        let verdict =
            Datum::text(row.direction.map(|it| it.to_string()).unwrap_or_default()).marked(true);
        [Datum::text(&row.metric)]
            .into_iter()
            .chain(figures.map(Datum::number))
            .chain([verdict])
            .collect()
    };
    let header = ["Metric", "Old", "New", "Change", "95% interval", "p", "Verdict"];
    PageTable::new(header, changes.iter().filter(says_something).map(row)).without_blank_columns()
}

/// How many items broke and how many were fixed, each count leading to them.
fn linked(changes: &[&ItemChange], [old, new]: [&str; 2]) -> Option<Part> {
    let row = |change: &&ItemChange| {
        let count = |(way, ids): (&str, &Vec<String>)| {
            let since = format!("since.{}", change.metric);
            let query = [("variant", &*change.variant), ("against", old), (since.as_str(), way)];
            Datum::number(number(ids.len() as f64)).link(Some(address(new, "items", &query)))
        };
        let counts = [("broken", &change.broken), ("fixed", &change.fixed)].map(count);
        [Datum::text(&change.metric)].into_iter().chain(counts).collect()
    };
    let sheet = PageTable::new(["Metric", "Items broken", "Items fixed"], changes.iter().map(row));
    (!changes.is_empty()).then_some(Part::Table(sheet))
}

/// The first items that broke, and the first that were fixed, with the start of their text.
fn listed(change: &ItemChange, run: &RunFolder) -> Result<Vec<Part>> {
    let kinds = [("broken", &change.broken), ("fixed", &change.fixed)];
    let shown = kinds
        .iter()
        .flat_map(|(kind, ids)| ids.iter().take(MOST_ITEMS).map(move |id| (*kind, id)))
        .collect_vec();
    if shown.is_empty() {
        return Ok(Vec::new());
    }
    let (items, schema) = (run.table("items")?, run.table("items")?.schema());
    let columns = column_names(&schema);
    let text = ["title", "text"]
        .into_iter()
        .find(|it| columns.contains(it))
        .or(columns.get(1).copied())
        .unwrap_or_default();
    let rows =
        items.find(["item_id"], |[id]| shown.iter().any(|(_, it)| Some(it.as_str()) == id))?;
    let texts = records(&items, &["item_id", text], &rows)?;
    let texts: HashMap<_, _> =
        texts.iter().map(|it| (it.text("item_id"), line(&it.text(text), 80))).collect();
    let row = |(kind, id): &(&str, &String)| {
        [*kind, id.as_str(), texts.get(*id).map_or("", |it| it)].map(Datum::text).into()
    };
    let total = change.broken.len() + change.fixed.len();
    let rest = (shown.len() < total)
        .then(|| Part::Note(format!("{} of {total}. --format json lists them all.", shown.len())));
    Ok([Part::Table(PageTable::new([&change.metric, "Item", "Text"], shown.iter().map(row)))]
        .into_iter()
        .chain(rest)
        .collect())
}
