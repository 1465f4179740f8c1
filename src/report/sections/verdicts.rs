//! What the run found, in a sentence for each variant.

use itertools::Itertools;

use super::metrics::{difference_interval, estimate};
use crate::analysis::{ALPHA, DifferenceRow, Direction, Doubt, Margin, PrimaryRow};
use crate::report::document::{Part, Tone};
use crate::report::figures::{change, counted, percent, words};
use crate::report::metric::label;
use crate::report::run::RunView;
use crate::{Result, Status};

/// More variants than this share one callout, since the leaderboard has their figures.
const MOST_CALLOUTS: usize = 2;

/// What is said of one variant.
pub struct Statement {
    /// In a word or two, for a table.
    pub short: &'static str,
    lead: String,
    text: String,
}

impl RunView<'_> {
    /// The metric that says best how good a variant is: `--primary`, the truth's, or the first check.
    pub fn quality(&self) -> Option<&str> {
        let all = |metric| self.estimates(metric).into_iter().flatten();
        // On a short scale, or where nobody hits the number, how far off an answer is says more.
        let is_scale = all("accuracy_of_commonest").any(|it| (0.1..0.5).contains(&it))
            || all("accuracy").all(|it| it < 0.05);
        let of_truth = if is_scale { ["mae", "accuracy"] } else { ["accuracy", "mae"] };
        let checks = self.summary.iter().filter(|row| row.is_check()).map(|row| &*row.metric);
        let primary = self.primary.first().map(|row| &*row.metric);
        primary.or_else(|| of_truth.into_iter().chain(checks).find(|it| all(it).next().is_some()))
    }

    /// How a variant stands to the baseline in [`Self::quality`].
    pub(super) fn statement(&self, variant: &str) -> Option<Statement> {
        let row = self.difference(variant, self.quality()?)?;
        Some(match self.primary.iter().find(|primary| *primary.variant == *variant) {
            Some(primary) => against_margin(self, row, primary),
            None => against_zero(self, row),
        })
    }

    fn metric_name(&self, metric: &str) -> String {
        if self.is_brief() { metric.to_owned() } else { label(metric).to_lowercase() }
    }
}

/// The verdicts, and what a reader must know before trusting them.
pub fn verdicts(run: &RunView<'_>) -> Result<Vec<Part>> {
    let variants = run.variants();
    let stated = variants.iter().filter_map(|it| Some((*it, run.statement(it)?))).collect_vec();
    let finding = |lead, text| Part::Callout { tone: Tone::Finding, lead, text };
    let mut parts = if stated.len() > MOST_CALLOUTS {
        let metric = run.metric_name(run.quality().unwrap_or_default());
        let groups = stated.iter().into_group_map_by(|(_, statement)| statement.short);
        let group = |(short, members): (&str, Vec<&(&str, Statement)>)| {
            format!(
                "{}: {}.",
                words(short),
                members.iter().map(|it| with_gap(run, it.0)).join(", ")
            )
        };
        let text = groups.into_iter().sorted_by_key(|(short, _)| *short).map(group).join(" ");
        vec![finding(format!("Against {} in {metric}.", variants[0]), text)]
    } else {
        stated.into_iter().map(|(_, it)| finding(it.lead, it.text)).collect()
    };
    parts.extend(stopping(run).map(Part::Note).into_iter().chain(trivial_guess(run)));
    Ok(parts)
}

/// A variant's name, and how far it is from the baseline.
fn with_gap(run: &RunView<'_>, variant: &str) -> String {
    let row = run.quality().and_then(|metric| run.difference(variant, metric));
    match row.and_then(|row| Some(change(row.difference?, row.unit))) {
        Some(gap) => format!("{variant} ({gap})"),
        None => variant.to_owned(),
    }
}

fn against_margin(run: &RunView<'_>, row: &DifferenceRow, primary: &PrimaryRow) -> Statement {
    let DifferenceRow { variant, baseline, .. } = row;
    let (metric, margin) =
        (run.metric_name(&row.metric), change(primary.margin, row.unit).replace('+', ""));
    let question = format!("{variant} is within ±{margin} of {baseline} in {metric}");
    let (short, lead) = match (primary.verdict, primary.no_worse) {
        (Margin::Within, _) => ("within the margin", format!("Within the margin: {question}.")),
        (Margin::Outside, _) => {
            let way = way(row, primary.direction);
            (
                way,
                format!(
                    "Outside the margin: {variant} is {way} than {baseline} in {metric}, by more than {margin}."
                ),
            )
        }
        (Margin::Undecided, Some(true)) => (
            "no worse",
            format!(
                "No worse: {variant} loses less than {margin} to {baseline} in {metric}, and may gain more than that."
            ),
        ),
        (Margin::Undecided, _) => {
            let reason = primary.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            ("undecided", format!("Undecided whether {question}{reason}."))
        }
    };
    let needed = primary.items_needed.filter(|_| primary.no_worse != Some(true));
    let needed = needed
        .map(|items| format!(" About {} like these would decide it.", counted(items, "item")));
    Statement { short, lead, text: figures(run, row) + &needed.unwrap_or_default() }
}

fn against_zero(run: &RunView<'_>, row: &DifferenceRow) -> Statement {
    let DifferenceRow { variant, baseline, .. } = row;
    let metric = run.metric_name(&row.metric);
    let better = run.metric(variant, &row.metric).and_then(|it| it.good_direction());
    let (short, lead) = match Doubt::about(row, &run.summary) {
        Some(reason) => {
            ("undecided", format!("No verdict on {variant} against {baseline}: {reason}."))
        }
        None if row.p_adjusted.is_some_and(|p| p < ALPHA) => {
            let way = way(row, Direction::of(row.difference, better));
            (way, format!("{variant} is {way} than {baseline} in {metric}."))
        }
        None => (
            "undecided",
            format!(
                "These items do not show whether {variant} is better or worse than {baseline} in {metric}."
            ),
        ),
    };
    Statement { short, lead, text: figures(run, row) }
}

fn way(row: &DifferenceRow, direction: Option<Direction>) -> &'static str {
    match direction {
        Some(Direction::Better) => "better",
        Some(Direction::Worse) => "worse",
        None if row.difference > Some(0.0) => "higher",
        None => "lower",
    }
}

fn figures(run: &RunView<'_>, row: &DifferenceRow) -> String {
    let Some(difference) = row.difference else {
        return "No item has a value on both sides.".to_owned();
    };
    let sides =
        [&row.variant, &row.baseline].map(|side| run.metric(side, &row.metric).map(estimate));
    let sides = if let [Some(own), Some(base)] = sides {
        format!("{own} against {base}. ")
    } else {
        String::new()
    };
    let range = difference_interval(row)
        .map_or("too few for an interval".to_owned(), |it| format!("95% interval {it}"));
    let failures = [&row.variant, &row.baseline].into_iter().filter_map(|side| {
        let share = run.metric(side, "failed_rate")?.estimate.filter(|share| *share >= 0.01)?;
        Some(format!(" {} of the cells of {side} failed.", percent(share)))
    });
    format!(
        "{sides}The difference is {} over {} ({range}).{}",
        change(difference, row.unit),
        counted(row.n_pairs, "item"),
        failures.format("")
    )
}

/// What `--stop-early` saved, or would have.
fn stopping(run: &RunView<'_>) -> Option<String> {
    let ends = run.primary.iter().map(|row| row.stop_early_at.unwrap_or(run.items)).collect_vec();
    let needed = ends.iter().sum::<usize>() + ends.iter().max()?;
    let saved = 1.0 - needed as f64 / (run.items * (ends.len() + 1)) as f64;
    let at = run.primary.iter().filter_map(|row| {
        Some(format!("{} after {}", row.variant, counted(row.stop_early_at?, "item")))
    });
    let (at, share) = (at.collect_vec().join(", "), percent(saved));
    match run.folder.manifest.cells.contains_key(&Status::Skipped) {
        true => Some(format!(
            "Stopped early: {at}. That skipped {share} of the cells, though calls that were under way are paid for. The intervals are the wider ones that hold at any stopping time."
        )),
        false => (saved >= 0.2).then(|| {
            format!("--stop-early would have decided {at}, and skipped {share} of the cells.")
        }),
    }
}

fn trivial_guess(run: &RunView<'_>) -> Option<Part> {
    let (metric, yardstick, guess, sign) = match run.quality()? {
        "mae" => ("mae", "mae_of_median", "the median", -1.0),
        _ => ("accuracy", "accuracy_of_commonest", "the commonest label", 1.0),
    };
    let gain = |variant: &&str| {
        Some(
            sign * (run.metric(variant, metric)?.estimate?
                - run.metric(variant, yardstick)?.estimate?),
        )
    };
    let best = run.variants().iter().filter_map(gain).max_by(f64::total_cmp)?;
    let reached = estimate(run.metric(run.variants()[0], yardstick)?);
    (best <= 1e-12).then(|| Part::Callout {
        tone: Tone::Caution,
        lead: "No variant beats the trivial guess.".to_owned(),
        text: format!("Always answering {guess} gives {reached} in {}.", run.metric_name(metric)),
    })
}
