//! The metrics side by side, with their differences and intervals.

use itertools::Itertools;

use super::headed;
use super::leaderboard::leaderboard;
use crate::Result;
use crate::analysis::{ALPHA, DifferenceRow, Doubt, SummaryRow};
use crate::journal::VariantRecord;
use crate::report::document::{Datum, Graphic, PageTable, Part, Tile};
use crate::report::figures::{self, UNKNOWN, amount, change, counted, p_value, relative, span};
use crate::report::links::address;
use crate::report::metric::{SPEND, label};
use crate::report::run::RunView;
use crate::score::Unit;

/// The candidates for a headline figure, in groups of which the first known one is taken.
const HEADLINES: [&[&str]; 4] =
    [&["accuracy", "mae"], &["agreement", "self_agreement"], SPEND, &["done_rate"]];

/// The terminal uses the names that `--fail-if` and `--primary` take.
pub(super) fn name_cell(run: &RunView<'_>, metric: &str) -> Datum {
    if run.is_brief() { Datum::text(metric) } else { Datum::text(label(metric)) }
}

/// A mean of numbers that only some items have says of how many it is.
pub(super) fn estimate(row: &SummaryRow) -> String {
    let value = row.estimate.map_or(UNKNOWN.to_owned(), |value| amount(value, row.unit));
    match row.coverage.filter(|share| row.unit == Unit::Number && *share < 1.0 && row.n > 0) {
        Some(share) => format!("{value} (of {})", figures::percent(share)),
        None => value,
    }
}

fn interval(row: &SummaryRow) -> Option<String> {
    span(row.ci_low, row.ci_high, |value| amount(value, row.unit))
}

pub(super) fn estimate_cell(run: &RunView<'_>, row: Option<&SummaryRow>) -> Datum {
    row.map_or_else(Datum::default, |row| {
        Datum::number(estimate(row))
            .detail(interval(row).filter(|_| row.ci_low != row.ci_high))
            .link(run.behind(&row.variant, &row.metric, &[]))
    })
}

pub(super) fn difference_interval(row: &DifferenceRow) -> Option<String> {
    span(row.ci_low, row.ci_high, |value| change(value, row.unit))
}

/// The metrics of one variant, of two against each other, or of more as a leaderboard.
pub fn tables(run: &RunView<'_>) -> Result<Vec<Part>> {
    let variants = run.variants();
    if !run.is_sweep() || run.shown_metrics().is_empty() {
        return Ok(Vec::new());
    }
    if run.items == 1 {
        return Ok(of_one_item(run));
    }
    let mut parts = match &variants[..] {
        [only] => alone(run, only),
        [baseline, other] => against(run, [baseline, other]),
        _ => leaderboard(run),
    };
    parts.extend(notes(run).map(Part::Note));
    Ok(parts)
}

/// One item, such as a single mandate, gives no interval or test worth the room.
fn of_one_item(run: &RunView<'_>) -> Vec<Part> {
    let variants = run.variants();
    let row = |metric| {
        let values = variants.iter().map(|variant| run.metric(variant, metric).map(estimate));
        [name_cell(run, metric)]
            .into_iter()
            .chain(values.map(|it| Datum::number(it.unwrap_or_default())))
            .collect()
    };
    let sheet = PageTable::new(
        ["Metric"].iter().chain(&variants),
        run.shown_metrics().into_iter().map(row),
    );
    let note = "This is one item, so it cannot tell a difference from chance.";
    let note = (variants.len() > 1).then(|| Part::Note(note.to_owned()));
    headed("Metrics", [Part::Table(sheet)].into_iter().chain(note))
}

fn alone(run: &RunView<'_>, variant: &str) -> Vec<Part> {
    let row = |row: &SummaryRow| {
        let figures = [interval(row).unwrap_or_default(), figures::number(row.n as f64)];
        let lead = [name_cell(run, &row.metric), estimate_cell(run, Some(row)).detail(None)];
        lead.into_iter().chain(figures.map(Datum::number)).collect()
    };
    let rows =
        run.shown_metrics().into_iter().filter_map(|metric| run.metric(variant, metric)).map(row);
    let sheet = PageTable::new(["Metric", variant, "95% interval", "Items"], rows);
    headed("Metrics", [tiles(run, &[variant]), Part::Table(sheet)])
}

fn against(run: &RunView<'_>, sides @ [baseline, variant]: [&str; 2]) -> Vec<Part> {
    let row = |metric| {
        let mut cells = vec![name_cell(run, metric)];
        cells.extend(sides.map(|side| {
            estimate_cell(run, run.metric(side, metric).or_else(|| noise_floor(run, metric)))
        }));
        cells.extend(
            run.difference(variant, metric)
                .and_then(|row| difference_cells(run, row))
                .unwrap_or_default(),
        );
        cells
    };
    let header = ["Metric", baseline, variant, "Difference", "95% interval", "", "p", "Pairs"];
    let sheet =
        PageTable::new(header, run.shown_metrics().into_iter().map(row)).without_blank_columns();
    headed(
        format!("How {variant} differs from {baseline}"),
        [tiles(run, &sides), Part::Table(sheet)],
    )
}

/// What stands in the baseline's column for `agreement`: how often it agrees with itself.
fn noise_floor<'a>(run: &'a RunView<'_>, metric: &str) -> Option<&'a SummaryRow> {
    run.metric(run.variants()[0], "self_agreement").filter(|row| metric == "agreement" && row.n > 0)
}

pub(super) fn difference_cells(run: &RunView<'_>, row: &DifferenceRow) -> Option<[Datum; 5]> {
    let point = row.difference?;
    let is_clear = is_clear(run, row);
    let margin =
        run.primary.iter().find(|primary| primary.metric == row.metric).map(|it| it.margin);
    let ends = run.differences.iter().filter(|it| it.metric == row.metric);
    let ends = ends.flat_map(|it| [it.ci_low, it.ci_high]).chain([margin]).flatten();
    let reach = ends.map(f64::abs).fold(0.0, f64::max);
    let graphic = row.ci_low.zip(row.ci_high).map(|(low, high)| Graphic::Interval {
        low,
        point,
        high,
        margin,
        reach,
    });
    let dropped =
        (row.n_dropped > 0).then(|| format!("{} dropped", figures::number(row.n_dropped as f64)));
    Some([
        Datum::number(change(point, row.unit))
            .detail(relative_change(run, row))
            .marked(is_clear)
            .link(run.behind_difference(row, &[])),
        Datum::number(difference_interval(row).unwrap_or_default()),
        Datum::graphic(graphic).marked(is_clear),
        Datum::number(row.p_adjusted.map(p_value).unwrap_or_default()),
        Datum::number(figures::number(row.n_pairs as f64)).detail(dropped),
    ])
}

/// Whether a difference is beyond chance, and no unread reply could undo it.
fn is_clear(run: &RunView<'_>, row: &DifferenceRow) -> bool {
    row.p_adjusted.is_some_and(|p| p < ALPHA) && Doubt::about(row, &run.summary).is_none()
}

/// Given only where the baseline's mean is over the very items that are paired.
fn relative_change(run: &RunView<'_>, row: &DifferenceRow) -> Option<String> {
    let baseline = run.metric(&row.baseline, &row.metric).filter(|it| it.n == row.n_pairs)?;
    relative(row.difference?, baseline.estimate?).filter(|_| row.unit != Unit::Rate)
}

/// The headline figures of the last of `variants`.
fn tiles(run: &RunView<'_>, variants: &[&str]) -> Part {
    let tile = |metrics: &&[&'static str]| {
        let quality = run.quality().filter(|_| metrics.contains(&"accuracy"));
        let metric = quality.or(run.first_known(metrics, variants))?;
        let own = run.metric(variants.last()?, metric)?;
        let baseline = run.metric(variants[0], metric).filter(|_| variants.len() > 1);
        let mut detail = match baseline {
            Some(baseline) => {
                format!("{}, against {} for {}.", own.variant, estimate(baseline), baseline.variant)
            }
            None => interval(own).map(|it| format!("95% interval {it}")).unwrap_or_default(),
        };
        if let Some(row) = run
            .difference(&own.variant, metric)
            .filter(|row| row.p_adjusted.is_some() && baseline.is_some())
        {
            detail += match row.p_adjusted.is_some_and(|p| p < ALPHA) {
                _ if row.difference == Some(0.0) => "",
                true if is_clear(run, row) => "\nThe gap is beyond chance.",
                true => "\nUnread replies could undo the gap.",
                false => "\nThe gap could be chance.",
            };
        }
        let link = run.behind(&own.variant, metric, &[]);
        Some(Tile { label: label(metric), value: estimate(own), detail, link })
    };
    Part::Tiles(HEADLINES.iter().filter_map(tile).collect())
}

fn notes(run: &RunView<'_>) -> impl Iterator<Item = String> {
    let left_out = run.summary.iter().map(|row| row.n_left_out).max().filter(|items| *items > 0);
    let left_out = left_out.map(|items| {
        format!("The pipeline kept {} out of accuracy and error.", counted(items, "item"))
    });
    let is_zero = |metric: &&String| {
        run.estimates(metric).iter().all(|it| *it == Some(0.0)) && !run.shows(metric)
    };
    let zeros = run.summary.iter().map(|row| &row.metric).unique().filter(is_zero);
    let zeros = zeros.map(|metric| label(metric).to_lowercase()).join(", ");
    let zeros =
        (!zeros.is_empty() && !run.is_brief()).then(|| format!("Zero throughout: {zeros}."));
    let has_differences = !run.differences.is_empty() && !run.is_brief();
    let how = "Differences are over the items that both have, and those in bold have p below 0.05. The small figures and the \
        lines are 95% intervals, each metric on its own scale around zero; numbers have none below 20 items. \
        Where few items differ, p is the stricter guide. \
        Failed, stopped and unread cells count as wrong, and their cost counts.";
    let floor = match run.shows("self_agreement") {
        true => "The difference in agreement is to how often the baseline agrees with itself.",
        false => {
            "The difference in agreement is to 100%. Without --repeats it is unknown how much of that the baseline would show against itself."
        }
    };
    let about_agreement = (has_differences && run.shows("agreement")).then_some(floor);
    let about_kappa = (has_differences && run.shows("weighted_kappa"))
        .then_some("The difference in kappa is to 1, which is full agreement.");
    let reading =
        itertools::chain!(has_differences.then_some(how), about_agreement, about_kappa).join(" ");
    left_out.into_iter().chain(zeros).chain((!reading.is_empty()).then_some(reading))
}

/// The headline figures of several runs in one table.
pub fn across_runs(runs: &[RunView<'_>]) -> Vec<Part> {
    let metrics = HEADLINES
        .concat()
        .into_iter()
        .filter(|it| runs.iter().any(|run| run.shows(it)))
        .collect_vec();
    let row = |run: &RunView<'_>, variant: &VariantRecord| {
        let manifest = &run.folder.manifest;
        let partial = if manifest.completed { "" } else { ", partial" };
        let model = if variant.stand_in { "stand-in".to_owned() } else { variant.model.clone() };
        let mut cells = vec![
            Datum::text(&run.name)
                .link(Some(address(&run.name, "overview", &[])))
                .detail(Some(format!("{}{partial}", manifest.started_at.format("%F")))),
            Datum::text(&variant.name).detail(run.calls_models().then_some(model)),
            Datum::number(
                run.metric(&variant.name, "done_rate")
                    .map(|it| figures::number(it.n as f64))
                    .unwrap_or_default(),
            ),
        ];
        cells.extend(
            metrics.iter().map(|metric| estimate_cell(run, run.metric(&variant.name, metric))),
        );
        cells
    };
    let rows =
        runs.iter().flat_map(|run| run.folder.manifest.variants.iter().map(move |it| row(run, it)));
    let header = ["Run", "Variant", "Items"]
        .map(String::from)
        .into_iter()
        .chain(metrics.iter().map(|it| label(it)));
    let pipelines = runs.iter().map(|run| &run.folder.manifest.pipeline).unique().join(", ");
    vec![
        Part::Title {
            title: counted(runs.len(), "run"),
            facts: format!("Pipeline {pipelines}"),
            address: "/".to_owned(),
        },
        Part::Table(PageTable::new(header, rows)),
        Part::Note(
            "Each run is over its own items, so figures from different runs are not paired."
                .to_owned(),
        ),
    ]
}
