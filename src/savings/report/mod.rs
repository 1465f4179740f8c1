//! The sections of a report on claimed savings: what held, and the simulation behind each ruling.
//! The `client` gets a page of their own, with an entry for each `measure`.

mod client;
mod measure;

use foldhash::HashSet;
use itertools::Itertools;

use crate::Result;
use crate::report::document::{Datum, Histogram, Part, Tile};
use crate::report::figures::{UNKNOWN, counted, line, number, percent};
use crate::report::run::{Record, RunView, head, records};
use crate::report::sections::listings::{Section, sheet};
use crate::report::sections::{headed, left_out};
use crate::table::{Table, column_names};

pub const SECTIONS: &[Section] = &[
    Section { name: "savings.portfolio", show: portfolio },
    Section { name: "savings.candidates", show: candidates },
    Section { name: "savings.distributions", show: distributions },
    Section { name: "savings.client", show: client::page },
];

/// The columns that tell one candidate from another.
const CANDIDATE: [&str; 5] = ["item_id", "variant", "repeat", "bundle_id", "candidate_id"];

fn whole_rows(table: &Table, most: usize) -> Result<(Vec<Record>, usize)> {
    head(table, &column_names(&table.schema()), most)
}

fn money(row: &Record, column: &str) -> String {
    row.number(column).map_or(UNKNOWN.to_owned(), number)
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
        let figures = [Some(joint_total(row)), computed, joint_share(row)];
        cells.extend(figures.map(|text| Datum::number(text.unwrap_or_default())));
    }
    let table = (total > 0).then(|| Part::Table(sheet.without_blank_columns()));
    Ok(headed("Savings in total", table.into_iter().chain(left_out(most, total, "portfolio"))))
}

fn joint_total(row: &Record) -> String {
    format!("{} {}", money(row, "joint_total"), row.text("currency")).trim_end().to_owned()
}

fn joint_share(row: &Record) -> Option<String> {
    let baseline = row.number("baseline_total").filter(|total| *total > 0.0)?;
    Some(percent(row.number("joint_total")? / baseline))
}

fn portfolio_tiles(row: &Record) -> Vec<Tile> {
    let tile =
        |label: &str, value, detail| Tile { label: label.to_owned(), value, detail, link: None };
    let share =
        joint_share(row).map(|share| format!("{share} of {}", money(row, "baseline_total")));
    let others =
        format!("{} rejected, {} unanchored", money(row, "rejected"), money(row, "unanchored"));
    vec![
        tile(
            "Total, with nothing counted twice",
            joint_total(row),
            share.unwrap_or("there is no baseline".to_owned()),
        ),
        tile(
            "Of it computed",
            money(row, "computed_total"),
            "the rest is only within the cap".to_owned(),
        ),
        tile(
            "Claims validated",
            format!("{} of {}", money(row, "validated"), money(row, "candidates")),
            others,
        ),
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
    sheet.header.extend(
        ["Measure", "Ruling", "Basis", "Claim", "Limit", "P10", "P90", "Chance"].map(String::from),
    );
    for (cells, row) in sheet.rows.iter_mut().zip(&rows) {
        let text = |column| row.get(column).as_str().map(|text| line(text, 400));
        cells.push(Datum::text(line(&row.text("label"), run.most(32, 200))).detail(text("codes")));
        cells.push(
            Datum::text(ruling(row))
                .detail(text("reason").or_else(|| text("verdict_text")).or_else(|| text("warning")))
                .marked(row.text("outcome") == "validated"),
        );
        cells.push(Datum::text(row.text("basis")));
        let amounts =
            ["claimed_saving", "limit", "p10", "p90"].map(|column| row.number(column).map(number));
        let chance = row
            .number("chance")
            .filter(|_| is_computed(row) && row.get("gate").is_null())
            .map(percent);
        cells.extend(
            amounts.into_iter().chain([chance]).map(|text| Datum::number(text.unwrap_or_default())),
        );
    }
    let degenerate = rows.iter().filter(|row| row.get("degenerate") == true).count();
    let degenerate = (degenerate > 0).then(|| {
        let these = counted(degenerate, "candidate");
        Part::Note(format!(
            "The simulation was degenerate for {these} here: with no price bands, P10 = P50 = P90."
        ))
    });
    let passed_on_cap =
        rows.iter().any(|row| row.get("outcome") == "validated" && !is_computed(row));
    let on_cap = passed_on_cap.then(|| Part::Note(measure::CAP_ONLY.to_owned()));
    let table = (total > 0).then(|| Part::Table(sheet.without_blank_columns()));
    Ok(headed(
        "Candidates",
        table.into_iter().chain(on_cap).chain(degenerate).chain(left_out(
            most,
            total,
            "candidates",
        )),
    ))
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
    let histogram = |(row, bars, lines): (&&Record, Vec<Record>, Vec<Record>)| {
        let bar =
            |bar: &Record| Some([bar.number("low")?, bar.number("high")?, bar.number("draws")?]);
        (!bars.is_empty()).then(|| Histogram {
            title: line(&format!("{}: {}", row.text("candidate_id"), row.text("label")), 80),
            subtitle: key.iter().map(|column| row.text(column)).chain([ruling(row)]).join(" · "),
            bars: bars.iter().filter_map(bar).collect(),
            claim: row.number("claimed_saving"),
            limit: row.number("limit"),
            caption: caption(row),
            drivers: drivers(&lines),
        })
    };
    let charts = itertools::izip!(&shown, bars, lines).filter_map(histogram).collect_vec();
    if charts.is_empty() {
        return Ok(Vec::new());
    }
    let rest = left_out(charts.len(), total, "histograms").filter(|_| charts.len() == SHOWN);
    let note = Part::Note(
        "The computed saving in each draw, or with the basis `cap` what the cap allows. The bars in full colour reach the claim."
            .to_owned(),
    );
    Ok(headed("What each could save", [note, Part::Histograms(charts)].into_iter().chain(rest)))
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
fn drivers(lines: &[Record]) -> Vec<(String, f64)> {
    let shares =
        lines.iter().filter_map(|row| Some((row.text("code"), row.number("variance_share")?)));
    shares.filter(|(_, share)| *share > 0.0).sorted_by(|a, b| b.1.total_cmp(&a.1)).take(4).collect()
}

/// For each candidate, its rows in another table.
fn rows_of(
    run: &RunView<'_>,
    name: &str,
    columns: &[&str],
    candidates: &[&Record],
) -> Result<Vec<Vec<Record>>> {
    let mut groups = candidates.iter().map(|_| Vec::new()).collect_vec();
    let Some(table) = run.table(name, columns)? else { return Ok(groups) };
    let ids = ["item_id", "candidate_id"];
    let wanted: HashSet<_> =
        candidates.iter().map(|row| ids.map(|column| row.get(column).as_str())).collect();
    let rows = table.find(ids, |ids| wanted.contains(&ids))?;
    for row in records(&table, &[&CANDIDATE[..], columns].concat(), &rows)? {
        let is_its = |candidate: &&Record| {
            CANDIDATE.iter().all(|column| candidate.get(column) == row.get(column))
        };
        if let Some(position) = candidates.iter().position(is_its) {
            groups[position].push(row);
        }
    }
    Ok(groups)
}
