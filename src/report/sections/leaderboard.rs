//! Three or more variants in one table, the best first.

use itertools::Itertools;

use super::headed;
use super::metrics::{difference_cells, estimate_cell, name_cell};
use crate::report::document::{Datum, PageTable, Part};
use crate::report::metric::SPEND;
use crate::report::run::RunView;
use crate::score::Better;

pub fn leaderboard(run: &RunView<'_>) -> Vec<Part> {
    let variants = run.variants();
    let ranked_by = run.quality().or(run.first_known(&["agreement"], &variants));
    let checks = run.summary.iter().filter(|row| row.is_check()).map(|row| &*row.metric);
    let usual = ["unread_rate", "failed_rate"].into_iter().chain(run.first_known(SPEND, &variants));
    let others = checks.chain(usual).chain(["latency_s"]).unique();
    let others = others.filter(|it| run.shows(it) && Some(*it) != ranked_by).collect_vec();

    let rank = |variant: &&str| {
        let Some(row) = run.metric(variant, ranked_by?) else { return Some(f64::INFINITY) };
        Some(if row.good_direction() == Some(Better::Lower) {
            -row.estimate?
        } else {
            row.estimate?
        })
    };
    let row = |variant: &&str| {
        let difference = ranked_by.and_then(|metric| run.difference(variant, metric));
        let [change, interval, graphic, ..] =
            difference.and_then(|it| difference_cells(run, it)).unwrap_or_default();
        let verdict = if *variant == variants[0] {
            Some("baseline")
        } else {
            run.statement(variant).map(|it| it.short)
        };
        let quality = estimate_cell(run, ranked_by.and_then(|metric| run.metric(variant, metric)));
        let lead = [
            Datum::text(variant).marked(true),
            quality,
            change,
            interval,
            graphic,
            Datum::text(verdict.unwrap_or_default()),
        ];
        lead.into_iter()
            .chain(others.iter().map(|it| estimate_cell(run, run.metric(variant, it))))
            .collect()
    };
    let name = |metric: &str| name_cell(run, metric).text;
    let header = ["Variant".to_owned(), name(ranked_by.unwrap_or_default())].into_iter();
    let header = header.chain(["Difference", "95% interval", "", "Verdict"].map(String::from));
    let ranked = variants
        .iter()
        .sorted_by(|a, b| rank(b).partial_cmp(&rank(a)).unwrap_or(std::cmp::Ordering::Equal));
    let sheet = PageTable::new(header.chain(others.iter().map(|it| name(it))), ranked.map(row));
    let board = headed("Leaderboard", [Part::Table(sheet.without_blank_columns())]);
    board.into_iter().chain(every_metric(run).into_iter().filter(|_| !run.is_brief())).collect()
}

/// A row per metric and a column per variant. Under each figure stands its difference to the baseline.
fn every_metric(run: &RunView<'_>) -> Vec<Part> {
    let variants = run.variants();
    let cell = |variant: &str, metric: &str| {
        let own = estimate_cell(run, run.metric(variant, metric));
        match run.difference(variant, metric).and_then(|it| difference_cells(run, it)) {
            Some([change, interval, ..]) if !interval.text.is_empty() => own
                .detail(Some(format!("{} ({})", change.text, interval.text)))
                .marked(change.is_marked),
            Some([change, ..]) => own.detail(Some(change.text)).marked(change.is_marked),
            None => own,
        }
    };
    let row = |metric| {
        [name_cell(run, metric)]
            .into_iter()
            .chain(variants.iter().map(|it| cell(it, metric)))
            .collect()
    };
    let sheet = PageTable::new(
        ["Metric"].iter().chain(&variants),
        run.shown_metrics().into_iter().map(row),
    );
    headed("All metrics", [Part::Table(sheet)])
}
