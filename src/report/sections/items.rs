//! The items, disagreements first, with the variants' results side by side.

use itertools::Itertools;

use super::headed;
use crate::analysis::DECIDES;
use crate::browse::{self, Interest, Items, Output};
use crate::report::document::{Datum, Item, PageTable, Part};
use crate::report::figures::{self, counted, ending, line, number, words};
use crate::report::packed::Pack;
use crate::report::run::RunView;
use crate::{Result, Status};

/// The most items, and the most cells, that a Markdown file lists.
const MOST_ITEMS: usize = 300;
const MOST_CELLS: usize = 1_200;
const LONGEST_TEXT: usize = 2_000;

fn open(run: &RunView<'_>) -> Result<Option<Items>> {
    Items::open(run.folder, run.variants().first().copied())
}

fn with(items: &Items, interest: Interest) -> impl Iterator<Item = usize> {
    items.interest().iter().positions(move |it| *it == interest)
}

/// For a page: the items to filter and open.
pub fn browser(run: &RunView<'_>) -> Result<Vec<Part>> {
    let Some(items) = open(run)? else { return Ok(Vec::new()) };
    let Pack { data, drawn, failed, transcribed } = Pack::of(run, &items)?;
    let [all, some] = [items.count(), drawn].map(|count| number(count as f64));
    let limits = [
        (drawn < items.count())
            .then(|| format!("This page holds {some} of the {all} items, drawn at random.")),
        (failed > 0).then(|| format!("With them stand {failed} more that have a failed cell.")),
        (transcribed < drawn + failed)
            .then(|| format!("The first {} have their prompts here.", number(transcribed as f64))),
    ];
    let limits = limits.iter().flatten().join(" ");
    let note =
        (!limits.is_empty()).then(|| Part::Note(format!("{limits} svep view shows everything.")));
    let preview = glance(run, &items)?.1;
    Ok(headed(
        "Items",
        note.into_iter().chain([Part::Browser { run: run.name.clone(), data, preview }]),
    ))
}

/// For a Markdown file. A part of the room is kept for the items that are not done.
pub fn side_by_side(run: &RunView<'_>) -> Result<Vec<Part>> {
    let Some(items) = open(run)? else { return Ok(Vec::new()) };
    let most = run.most(5, MOST_ITEMS.min(MOST_CELLS / items.width()));
    let interest = |item: &usize| items.interest()[*item];
    let kept = with(&items, Interest::NotDone).take(most / 4);
    let chosen = kept.chain((0..items.count()).sorted_by_key(interest)).unique().take(most);
    let chosen = chosen.sorted_by_key(|item| (interest(item), *item)).collect_vec();
    let fields = items.results().iter().map(|field| field.name().clone()).collect_vec();
    let item = |(position, item): (&usize, browse::Item)| Item {
        id: item.id.to_string(),
        title: line(&item.caption(), 140),
        flag: flag(interest(position), &item.cells),
        results: results(&item, &fields),
    };
    let listed = chosen.iter().zip(items.load(&chosen)?).map(item).collect();
    let mut note = tally(&items);
    if chosen.len() < items.count() {
        note += &format!(" {} are shown here, and all are in comparison.parquet.", chosen.len());
    }
    Ok(headed("Items", [Part::Note(note), Part::Items(listed)]))
}

fn tally(items: &Items) -> String {
    let labels = [
        (Interest::Differs, "with a disagreement"),
        (Interest::NotDone, "with a cell that is not done"),
        (Interest::Wrong, "with a wrong answer"),
    ];
    let counts = labels.map(|(interest, label)| (with(items, interest).count(), label));
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts = counts.map(|(count, label)| format!("{} {label}", number(*count as f64)));
    match (counted(items.count(), "item"), counts.collect_vec().join(", then ")) {
        (items, counts) if counts.is_empty() => format!("{items}."),
        (items, counts) => format!("{items}. First come the {counts}."),
    }
}

fn trouble(cell: &Output) -> Option<String> {
    (cell.status != Status::Done).then(|| cell.status.to_string())
}

fn flag(interest: Interest, cells: &[Output]) -> Option<String> {
    match interest {
        Interest::Differs => Some(format!(
            "differs in {}",
            cells.iter().flat_map(|it| &it.differing).unique().join(", ")
        )),
        Interest::NotDone => Some(cells.iter().filter_map(trouble).unique().join(", ")),
        Interest::Wrong => Some("wrong".to_owned()),
        Interest::Plain => None,
    }
}

/// The end of one of a cell's results, since a reply's answer comes last.
fn result(cell: &Output, field: &str, most: usize) -> Option<String> {
    Some(ending(&figures::value(cell.results.get(field)?), most))
}

/// A column per variant, and a row per field and repeat.
fn results(item: &browse::Item, fields: &[String]) -> PageTable {
    let variants = item.cells.chunk_by(|a, b| a.variant == b.variant).collect_vec();
    let (repeats, mut rows) = (variants[0].len(), Vec::new());
    for repeat in 0..repeats {
        let mut add = |name: &str, show: &dyn Fn(&Output) -> Option<Datum>| {
            let values = variants.iter().map(|cells| show(&cells[repeat])).collect_vec();
            if values.iter().any(Option::is_some) {
                let name = Datum::text(name)
                    .detail((repeats > 1).then(|| format!("repeat {}", repeat + 1)));
                rows.push(
                    [name]
                        .into_iter()
                        .chain(values.into_iter().map(Option::unwrap_or_default))
                        .collect(),
                );
            }
        };
        add("Status", &|cell| Some(Datum::text(trouble(cell)?).detail(cell.reason.clone())));
        for field in fields {
            // With a truth, what is wrong stands out, and not what differs from a baseline that may be wrong.
            let stands_out =
                |cell: &Output| cell.correct.map_or(cell.differing.contains(field), |it| !it);
            add(&words(field), &|cell| {
                Some(Datum::text(result(cell, field, LONGEST_TEXT)?).marked(stands_out(cell)))
            });
        }
        add("Read as", &|cell| reading(cell).map(Datum::text));
    }
    let caption = item.truth.as_ref().map(|truth| format!("Truth: {}", ending(truth, 200)));
    let header = [""].into_iter().chain(variants.iter().map(|cells| &*cells[0].variant));
    PageTable { caption, ..PageTable::new(header, rows) }
}

/// The answer that was read from a cell and whether it is right, if it was graded.
fn reading(cell: &Output) -> Option<String> {
    let mark = if cell.correct? { "✓" } else { "✗" };
    let parsed = cell.parsed.as_ref().map(|parsed| line(parsed, 40));
    let answer = parsed.or(trouble(cell)).or(cell.unread.then(|| "unread".to_owned()))?;
    Some(format!("{mark} {answer}"))
}

/// A few lines for the terminal.
pub fn first_disagreements(run: &RunView<'_>) -> Result<Vec<Part>> {
    let Some(items) = open(run)? else { return Ok(Vec::new()) };
    let (heading, sheet) = glance(run, &items)?;
    Ok(headed(heading, sheet.map(Part::Table)))
}

/// The first disagreements, or a single variant's first results, and a heading for them.
fn glance(run: &RunView<'_>, items: &Items) -> Result<(String, Option<PageTable>)> {
    const SHOWN: usize = 5;
    let is_alone = run.variants().len() == 1;
    let chosen = match is_alone {
        true => (0..items.count()).take(SHOWN).collect_vec(),
        false => with(items, Interest::Differs).take(SHOWN).collect(),
    };
    let fields = items.results();
    let deciding = fields.iter().filter(|field| field.metadata().contains_key(DECIDES));
    let deciding = deciding.map(|field| field.name()).collect_vec();
    let row = |item: &browse::Item| {
        let shown = item.cells.iter().find(|cell| !cell.differing.is_empty());
        let repeat = shown.map_or(1, |cell| cell.repeat);
        let cells = item.cells.iter().filter(|cell| cell.repeat == repeat).collect_vec();
        let differs =
            |field: &&String| is_alone || cells.iter().any(|it| it.differing.contains(field));
        let fields = deciding.iter().copied().filter(differs).collect_vec();
        let of_variant = |variant: &&str| {
            let cell = cells.iter().find(|cell| *cell.variant == **variant);
            cell.map(|cell| outcome(cell, &fields, deciding.len() > 1)).unwrap_or_default()
        };
        let truth = ending(item.truth.as_deref().unwrap_or_default(), 24);
        let lead = [line(&item.id, 24), line(&item.caption(), 40)];
        let outcomes = run.variants().iter().map(of_variant).collect_vec();
        lead.into_iter().chain(outcomes).chain([truth]).map(Datum::text).collect()
    };
    let header = ["Item", "Text"].into_iter().chain(run.variants()).chain(["Truth"]);
    let sheet =
        PageTable::new(header, items.load(&chosen)?.iter().map(row)).without_blank_columns();
    let total = counted(if is_alone { items.count() } else { items.compared() }, "item");
    let heading = match is_alone {
        true => format!("Results ({} of {total})", chosen.len()),
        false => format!(
            "Disagreements ({} of {total})",
            number(with(items, Interest::Differs).count() as f64)
        ),
    };
    Ok((heading, (!chosen.is_empty() && !deciding.is_empty()).then_some(sheet)))
}

/// A cell in a few words: its status unless it is done, and these fields.
fn outcome(cell: &Output, fields: &[&String], named: bool) -> String {
    if let Some(reading) = reading(cell).filter(|_| !named) {
        return reading;
    }
    let value = |field: &&String| {
        let value = result(cell, field, 48)?;
        Some(if named { format!("{field} {value}") } else { value })
    };
    trouble(cell).into_iter().chain(fields.iter().filter_map(value)).join(", ")
}
