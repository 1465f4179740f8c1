//! The sections of a report on claimed savings: what held, and the simulation behind each ruling.

use foldhash::HashSet;
use itertools::Itertools;

use crate::Result;
use crate::report::document::{Cell, Histogram, Part, Tile};
use crate::report::figures::{UNKNOWN, counted, line, number, percent};
use crate::report::run::{Record, Run, head, records};
use crate::report::sections::listings::{Section, sheet};
use crate::report::sections::{headed, left_out};
use crate::table::{Table, column_names};

pub const SECTIONS: &[Section] = &[
    Section { name: "savings.portfolio", show: portfolio },
    Section { name: "savings.candidates", show: candidates },
    Section { name: "savings.distributions", show: distributions },
];

/// The columns that tell one candidate from another.
const CANDIDATE: [&str; 5] = ["item_id", "variant", "repeat", "bundle_id", "candidate_id"];

fn whole_rows(table: &Table, most: usize) -> Result<(Vec<Record>, usize)> {
    head(table, &column_names(&table.schema()), most)
}

fn money(row: &Record, column: &str) -> String {
    row.number(column).map_or(UNKNOWN.to_owned(), number)
}

fn portfolio(run: &Run<'_>) -> Result<Vec<Part>> {
    let Some(table) = run.table("portfolio", &["validated_total", "joint_total"])? else {
        return Ok(Vec::new());
    };
    let most = run.most(12, 100);
    let (rows, total) = whole_rows(&table, most)?;
    if let ([only], false) = (&rows[..], run.is_brief()) {
        return Ok(vec![Part::Tiles(portfolio_tiles(only))]);
    }
    let shown = ["validated", "rejected", "unanchored", "validated_total", "joint_total"];
    let mut sheet = sheet(&rows, &[&run.key_columns()[..], &shown].concat());
    sheet.header.push("Of the baseline".to_owned());
    for (cells, row) in sheet.rows.iter_mut().zip(&rows) {
        cells.push(Cell::number(row.number("saving_share").map(percent).unwrap_or_default()));
    }
    let table = (total > 0).then_some(Part::Table(sheet));
    Ok(headed("Savings in total", table.into_iter().chain(left_out(most, total, "portfolio"))))
}

fn portfolio_tiles(row: &Record) -> Vec<Tile> {
    let tile =
        |label: &str, value, detail| Tile { label: label.to_owned(), value, detail, link: None };
    let share = row
        .number("saving_share")
        .map(|it| format!("{} of {}", percent(it), money(row, "baseline_total")));
    let others =
        format!("{} rejected, {} unanchored", money(row, "rejected"), money(row, "unanchored"));
    vec![
        tile(
            "Validated claims in total",
            money(row, "validated_total"),
            share.unwrap_or("there is no baseline".to_owned()),
        ),
        tile(
            "Possible together",
            money(row, "joint_total"),
            "with no line giving more than its cap".to_owned(),
        ),
        tile(
            "Claims validated",
            format!("{} of {}", money(row, "validated"), money(row, "candidates")),
            others,
        ),
    ]
}

fn candidate_table(run: &Run<'_>) -> Result<Option<Table>> {
    run.table("candidates", &["candidate_id", "outcome", "claimed_saving"])
}

fn ruling(row: &Record) -> String {
    match row.get("gate").as_str() {
        Some(gate) => format!("{} ({gate})", row.text("outcome")),
        None => row.text("outcome"),
    }
}

fn candidates(run: &Run<'_>) -> Result<Vec<Part>> {
    let Some(table) = candidate_table(run)? else { return Ok(Vec::new()) };
    let (most, key) = (run.most(12, 200), run.key_columns());
    let (rows, total) = whole_rows(&table, most)?;
    let mut sheet = sheet(&rows, &[&key[..], &["candidate_id"]].concat());
    sheet.header.extend(
        ["Measure", "Ruling", "Claim", "Limit", "P10", "P50", "P90", "Chance"].map(String::from),
    );
    for (cells, row) in sheet.rows.iter_mut().zip(&rows) {
        let text = |column| row.get(column).as_str().map(|text| line(text, 400));
        cells.push(Cell::text(line(&row.text("label"), run.most(32, 200))).detail(text("codes")));
        cells.push(
            Cell::text(ruling(row))
                .detail(text("reason"))
                .marked(row.text("outcome") == "validated"),
        );
        let amounts = ["claimed_saving", "limit", "p10", "p50", "p90"]
            .map(|column| row.number(column).map(number));
        let chance = row.number("chance").map(percent);
        cells.extend(
            amounts.into_iter().chain([chance]).map(|text| Cell::number(text.unwrap_or_default())),
        );
    }
    let degenerate = rows.iter().filter(|row| row.get("degenerate") == true).count();
    let degenerate = (degenerate > 0).then(|| {
        let these = counted(degenerate, "candidate");
        Part::Note(format!(
            "The simulation was degenerate for {these} here: with no price bands, P10 = P50 = P90."
        ))
    });
    let table = (total > 0).then(|| Part::Table(sheet.without_blank_columns()));
    Ok(headed(
        "Candidates",
        table.into_iter().chain(degenerate).chain(left_out(most, total, "candidates")),
    ))
}

fn distributions(run: &Run<'_>) -> Result<Vec<Part>> {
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
        "The feasible saving in each draw of the simulation. The bars in full colour meet the claim."
            .to_owned(),
    );
    Ok(headed("What each could save", [note, Part::Histograms(charts)].into_iter().chain(rest)))
}

fn caption(row: &Record) -> String {
    match row.number("chance") {
        Some(chance) if row.get("degenerate") != true => {
            format!("The claim is met in {} of {} draws.", percent(chance), money(row, "draws"))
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
    run: &Run<'_>,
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
