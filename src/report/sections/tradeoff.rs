//! What each variant costs, against how often it is wrong.

use itertools::Itertools;

use super::headed;
use crate::Result;
use crate::report::document::{Axis, Part, Point, Scatter};
use crate::report::metric::{SPEND, label};
use crate::report::run::RunView;
use crate::score::Unit;

/// Without a truth or a check, disagreement with the baseline takes the place of error.
pub fn cost_against_error(run: &RunView<'_>) -> Result<Vec<Part>> {
    let variants = run.variants();
    let cost = run.first_known(SPEND, &variants);
    let is_check = |metric: &str| {
        run.summary.iter().any(|it| it.metric == metric && it.is_check() && it.unit == Unit::Rate)
    };
    let error = run
        .quality()
        .filter(|metric| *metric == "mae" || is_check(metric))
        .or(run.first_known(&["accuracy", "agreement"], &variants));
    let (Some(cost), Some(error), 2.., 2..) = (cost, error, variants.len(), run.items) else {
        return Ok(Vec::new());
    };
    let as_error = |value: f64| if error == "mae" { value } else { 1.0 - value };
    let guess = |metric| {
        Some(("trivial guess".to_owned(), as_error(run.metric(variants[0], metric)?.estimate?)))
    };

    let point = |variant: &&str| {
        let x = run.metric(variant, cost)?.estimate?;
        // The baseline's disagreement is with itself.
        let row = run.metric(variant, error).or(run.metric(variant, "self_agreement"))?;

        let interval = row.ci_low.map(as_error).zip(row.ci_high.map(as_error));
        Some(Point {
            label: (*variant).to_owned(),
            x,
            y: row.estimate.map_or(0.0, as_error),
            interval,
            link: run.behind(variant, error, &[]),
        })
    };
    let axis = |label: &str, unit| Axis { label: label.to_owned(), unit };
    let x = axis(&label(cost), if cost == "tokens_per_item" { Unit::Tokens } else { Unit::Usd });
    let (heading, y) = match error {
        "mae" => ("Cost against error", axis(&label(error), Unit::Number)),
        "accuracy" => ("Cost against error", axis("Wrong answers", Unit::Rate)),
        _ if is_check(error) => ("Cost against error", axis(&format!("Not {error}"), Unit::Rate)),
        _ => (
            "Cost against disagreement",
            axis(&format!("Disagrees with {}", variants[0]), Unit::Rate),
        ),
    };
    let note = (error == "agreement").then(|| {
        Part::Note(
            "Disagreeing is not being wrong. With --truth this chart shows error.".to_owned(),
        )
    });
    let points = variants.iter().filter_map(point).collect_vec();
    // A guess that is far worse than every variant would flatten the chart.
    let yardstick = guess(if error == "mae" { "mae_of_median" } else { "accuracy_of_commonest" })
        .filter(|(_, height)| {
            matches!(error, "mae" | "accuracy") && points.iter().any(|it| 2.5 * it.y > *height)
        });
    let chart = Part::Scatter(Scatter { x, y, points, yardstick });
    Ok(headed(heading, [chart].into_iter().chain(note)))
}
