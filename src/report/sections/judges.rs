//! What a judge preferred, and how far it can be trusted.

use itertools::Itertools;

use super::headed;
use super::metrics::estimate_cell;
use crate::Result;
use crate::analysis::UNSTEADY;
use crate::report::document::{Datum, PageTable, Part, Tone};
use crate::report::figures::{number, percent};
use crate::report::run::RunView;
use crate::score::Preference;
use crate::table::{array, text_at};

pub fn preferences(run: &RunView<'_>) -> Result<Vec<Part>> {
    const COLUMNS: [&str; 3] = ["metric", "variant", "outcome"];
    let Some(table) = run.table("preferences", &COLUMNS)?.filter(|_| !run.is_rebased) else {
        return Ok(Vec::new());
    };
    let batch = table.select(&COLUMNS)?;
    let columns: Vec<_> = COLUMNS.iter().map(|name| array(&batch, name)).try_collect()?;
    let rows = || {
        (0..batch.num_rows())
            .map(|row| [0, 1, 2].map(|it| text_at(columns[it], row).unwrap_or_default()))
    };
    let counts = rows().counts();
    let row = |[metric, variant]: [&str; 2]| {
        let count = |outcome: Preference| {
            counts.get(&[metric, variant, outcome.as_ref()]).copied().unwrap_or(0)
        };
        let facet = format!("prefer.{metric}");
        let outcomes = [Preference::Win, Preference::Loss, Preference::Tie].map(|it| {
            let behind = [("variant", variant), (facet.as_str(), it.as_ref())];
            Datum::number(number(count(it) as f64))
                .link(run.items_with(&behind).filter(|_| count(it) > 0))
        });
        let figures = ["", ".consistency", ".longer_wins"]
            .map(|it| estimate_cell(run, run.metric(variant, &format!("{metric}{it}"))));
        [metric, variant].map(Datum::text).into_iter().chain(outcomes).chain(figures).collect()
    };
    let header = [
        "Question",
        "Variant",
        "Wins",
        "Losses",
        "Ties",
        "Score",
        "Same in both orders",
        "The longer wins",
    ];
    let sheet = PageTable::new(
        header,
        rows().map(|[metric, variant, _]| [metric, variant]).unique().map(row),
    );
    let note = "A win needs both orders. The score counts a tie as a half, so 50% is even.";
    let parts = [Part::Table(sheet), Part::Note(note.to_owned())];
    Ok(headed(format!("Preferences against {}", run.variants()[0]), parts))
}

/// Who judged, and where the judge has shown itself unsteady.
pub fn cautions(run: &RunView<'_>) -> Result<Vec<Part>> {
    let judge = run.folder.manifest.judge.as_ref();
    let caution = |lead: String, text| Part::Callout { tone: Tone::Caution, lead, text };
    let low = run.summary.iter().filter(|row| row.estimate.is_some_and(|it| it < UNSTEADY));
    let unsteady = low.filter_map(|row| {
        let share = percent(row.estimate?);
        let (metric, text) = match row.metric.rsplit_once('.')? {
            (metric, "consistency") => (
                metric,
                format!(
                    "It says the same in both orders for {share} of the pairs of {}.",
                    row.variant
                ),
            ),
            (metric, "agreement") => (
                metric,
                format!(
                    "It agrees with people on {share} of the graded outputs of {}.",
                    row.variant
                ),
            ),
            _ => return None,
        };
        judge.map(|_| caution(format!("The judge of {metric} is unsteady."), text))
    });
    let rivals = run
        .folder
        .manifest
        .variants
        .iter()
        .filter(|it| judge.is_some_and(|judge| judge.model == it.model));
    let rivals = rivals.map(|it| &it.name).collect_vec();
    let own = (!rivals.is_empty() && rivals.len() < run.variants().len()).then(|| {
        caution(
            format!("The judge is also the model of {}.", rivals.iter().join(", ")),
            "Models tend to favour their own replies.".to_owned(),
        )
    });
    Ok(unsteady.chain(own).collect())
}
