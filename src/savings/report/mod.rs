//! The sections of a report on claimed savings: what held, and the simulation behind each ruling.
//! The `client` gets a page of their own, with an entry for each `measure`.

mod client;
mod measure;

use foldhash::HashSet;
use itertools::{Itertools, chain};

use crate::Result;
use crate::report::document::{Datum, Histogram, Part, Tile, Tone};
use crate::report::figures::{UNKNOWN, counted, line, number, percent};
use crate::report::run::{Record, RunView, head, records};
use crate::report::sections::listings::{Section, sheet};
use crate::report::sections::{headed, left_out};
use crate::savings::share;
use crate::table::{Table, column_names};

pub const SECTIONS: &[Section] = &[
    Section { name: "savings.portfolio", show: portfolio },
    Section { name: "savings.candidates", show: candidates },
    Section { name: "savings.distributions", show: distributions },
    Section { name: "savings.client", show: client::page },
];

/// The columns that tell one candidate from another, the most telling first.
const CANDIDATE: [&str; 5] = ["candidate_id", "item_id", "variant", "repeat", "bundle_id"];

fn whole_rows(table: &Table, most: usize) -> Result<(Vec<Record>, usize)> {
    head(table, &column_names(&table.schema()), most)
}

fn money(row: &Record, column: &str) -> String {
    row.number(column).map_or(UNKNOWN.to_owned(), number)
}

fn figure(text: Option<String>) -> Datum {
    Datum::number(text.unwrap_or_default())
}

fn tile(label: &str, value: String, detail: impl Into<String>) -> Tile {
    Tile { label: label.to_owned(), value, detail: detail.into(), link: None }
}

fn caution(lead: &str, text: &str) -> Part {
    Part::Callout { tone: Tone::Caution, lead: lead.to_owned(), text: text.to_owned() }
}

fn portfolio(run: &RunView<'_>) -> Result<Vec<Part>> {
    let Some(table) = run.table("portfolio", &["validated_total", "joint_total"])? else {
        return Ok(Vec::new());
    };
    let most = run.most(12, 100);
    let (rows, total) = whole_rows(&table, most)?;
    if let ([only], false) = (&rows[..], run.is_brief()) {
        return Ok(vec![Part::Tiles(portfolio_tiles(only))]);
    }
    let mut sheet =
        sheet(&rows, &[&run.key_columns()[..], &["validated", "rejected", "unanchored"]].concat());
    sheet.header.extend(["Total", "Of it computed", "Of the baseline"].map(String::from));
    for (cells, row) in sheet.rows.iter_mut().zip(&rows) {
        let computed = row.number("computed_total").map(number);
        cells.extend([Some(joint_total(row)), computed, joint_share(row)].map(figure));
    }
    let table = (total > 0).then(|| Part::Table(sheet.without_blank_columns()));
    Ok(headed("Savings in total", table.into_iter().chain(left_out(most, total, "portfolio"))))
}

fn joint_total(row: &Record) -> String {
    format!("{} {}", money(row, "joint_total"), row.text("currency")).trim_end().to_owned()
}

fn joint_share(row: &Record) -> Option<String> {
    share(row.number("joint_total")?, row.number("baseline_total")?).map(percent)
}

fn portfolio_tiles(row: &Record) -> Vec<Tile> {
    let of = |column| money(row, column);
    let share = joint_share(row).map(|share| format!("{share} of {}", of("baseline_total")));
    let share = share.as_deref().unwrap_or("there is no baseline");
    let others = format!("{} rejected, {} unanchored", of("rejected"), of("unanchored"));
    vec![
        tile("Total, with nothing counted twice", joint_total(row), share),
        tile("Of it computed", of("computed_total"), "the rest is only within the cap"),
        tile("Claims validated", format!("{} of {}", of("validated"), of("candidates")), others),
    ]
}

fn candidate_table(run: &RunView<'_>) -> Result<Option<Table>> {
    run.table("candidates", &["candidate_id", "outcome", "claimed_saving"])
}

fn ruling(row: &Record) -> String {
    match row.get("gate").as_str() {
        Some(gate) => format!("{} ({gate})", row.text("outcome")),
        None if row.get("verdict") == "approved" => format!("{}, approved", row.text("outcome")),
        None if row.get("warning").is_string() => format!("{}, flagged", row.text("outcome")),
        None => row.text("outcome"),
    }
}

fn is_computed(row: &Record) -> bool {
    row.get("basis") == "computed"
}

fn candidates(run: &RunView<'_>) -> Result<Vec<Part>> {
    let Some(table) = candidate_table(run)? else { return Ok(Vec::new()) };
    let (most, key) = (run.most(12, 200), run.key_columns());
    let (rows, total) = whole_rows(&table, most)?;
    let mut sheet = sheet(&rows, &[&key[..], &["candidate_id"]].concat());
    let header = ["Measure", "Ruling", "Basis", "Claim", "Limit", "P10", "P90", "Chance"];
    sheet.header.extend(header.map(String::from));
    let is_validated = |row: &Record| row.get("outcome") == "validated";
    for (cells, row) in sheet.rows.iter_mut().zip(&rows) {
        let text = |column| row.get(column).as_str().map(|text| line(text, 400));
        let why = ["reason", "verdict_text", "warning"].into_iter().find_map(text);
        let chance = row.number("chance").filter(|_| is_computed(row) && row.get("gate").is_null());
        let amounts =
            ["claimed_saving", "limit", "p10", "p90"].map(|it| row.number(it).map(number));
        cells.push(Datum::text(line(&row.text("label"), run.most(32, 200))).detail(text("codes")));
        cells.push(Datum::text(ruling(row)).detail(why).marked(is_validated(row)));
        cells.push(Datum::text(row.text("basis")));
        cells.extend(chain(amounts, [chance.map(percent)]).map(figure));
    }
    let degenerate = rows.iter().filter(|row| row.get("degenerate") == true).count();
    let these = counted(degenerate, "candidate");
    let degenerate = (degenerate > 0).then(|| {
        format!(
            "The simulation was degenerate for {these} here: with no price bands, P10 = P50 = P90."
        )
    });
    let on_cap = rows.iter().any(|row| is_validated(row) && !is_computed(row));
    let notes = chain(on_cap.then(|| measure::CAP_ONLY.to_owned()), degenerate).map(Part::Note);
    let table = (total > 0).then(|| Part::Table(sheet.without_blank_columns()));
    Ok(headed("Candidates", chain!(table, notes, left_out(most, total, "candidates"))))
}

fn distributions(run: &RunView<'_>) -> Result<Vec<Part>> {
    const SHOWN: usize = 24;
    let Some(table) = candidate_table(run)? else { return Ok(Vec::new()) };
    let (rows, total) = whole_rows(&table, 200)?;
    let simulated = rows.iter().filter(|row| row.number("p50").is_some());
    let shown =
        simulated.sorted_by_key(|row| row.get("degenerate") == true).take(SHOWN).collect_vec();
    let bars = rows_of(run, "histograms", &["low", "high", "draws"], &shown)?;
    let lines = rows_of(run, "candidate_lines", &["code", "variance_share"], &shown)?;
    let key = run.key_columns();
    let histogram = |row: &&Record| {
        let bar = |it: &Record| Some([it.number("low")?, it.number("high")?, it.number("draws")?]);
        let bars = of(row, &bars).filter_map(bar).collect_vec();
        (!bars.is_empty()).then(|| Histogram {
            title: line(&format!("{}: {}", row.text("candidate_id"), row.text("label")), 80),
            subtitle: key.iter().map(|column| row.text(column)).chain([ruling(row)]).join(" · "),
            bars,
            claim: row.number("claimed_saving"),
            limit: row.number("limit"),
            caption: caption(row),
            drivers: drivers(of(row, &lines)),
        })
    };
    let charts = shown.iter().filter_map(histogram).collect_vec();
    if charts.is_empty() {
        return Ok(Vec::new());
    }
    let rest = left_out(charts.len(), total, "histograms").filter(|_| charts.len() == SHOWN);
    let note = "The computed saving in each draw, or with the basis `cap` what the cap allows. \
        The bars in full colour reach the claim.";
    Ok(headed(
        "What each could save",
        chain([Part::Note(note.into()), Part::Histograms(charts)], rest),
    ))
}

fn caption(row: &Record) -> String {
    match row.number("chance") {
        Some(chance) if row.get("degenerate") != true => {
            let what = if is_computed(row) { "met" } else { "within the cap" };
            format!("The claim is {what} in {} of {} draws.", percent(chance), money(row, "draws"))
        }
        _ => format!("No price bands, so every draw is {}.", money(row, "p50")),
    }
}

/// The cost lines with the largest shares of the variance.
fn drivers<'a>(lines: impl Iterator<Item = &'a Record>) -> Vec<(String, f64)> {
    let shares = lines.filter_map(|row| Some((row.text("code"), row.number("variance_share")?)));
    shares.filter(|(_, share)| *share > 0.0).sorted_by(|a, b| b.1.total_cmp(&a.1)).take(4).collect()
}

/// The rows of another table that may be those of some candidates.
fn rows_of(
    run: &RunView<'_>,
    name: &str,
    columns: &[&str],
    all: &[&Record],
) -> Result<Vec<Record>> {
    let Some(table) = run.table(name, columns)? else { return Ok(Vec::new()) };
    let ids = ["item_id", "candidate_id"];
    let wanted: HashSet<_> = all.iter().map(|row| ids.map(|id| row.get(id).as_str())).collect();
    let rows = table.find(ids, |ids| wanted.contains(&ids))?;
    records(&table, &[&CANDIDATE[..], columns].concat(), &rows)
}

/// Those of them that are one candidate's.
fn of<'a>(candidate: &Record, rows: &'a [Record]) -> impl Iterator<Item = &'a Record> {
    rows.iter().filter(|row| CANDIDATE.iter().all(|key| candidate.get(key) == row.get(key)))
}
