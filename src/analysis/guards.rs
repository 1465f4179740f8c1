//! `--fail-if` and `--against`: conditions on the metrics, per variant, as an exit code.

use std::fmt;
use std::path::Path;

use arrow::array::Array;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::condition::{End, FailIf, Figure, Measure, Whose};
use super::diff::paired_variants;
use super::measured::Measured;
use super::rebased;
use super::stats::{Interval, Sample};
use crate::graph::SHARED;
use crate::journal::RunFolder;
use crate::score::{at, is_mean, mean};
use crate::table::{Table, column};
use crate::{Error, Result, VariantName};

/// Scored conditions, and the run that they compare with.
#[derive(Debug, Default)]
pub struct Guards {
    conditions: Vec<FailIf>,
    previous: Option<Measured>,
    baseline: Option<String>,
    pairs_by_position: bool,
}

/// What came of one condition for one variant.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct GuardResult {
    /// The condition as it was written.
    pub condition: String,
    /// The variant.
    pub variant: VariantName,
    /// Whether the condition is true, or has a null in it.
    pub failed: bool,
    /// The value of its left side, if it is one comparison.
    pub left: Option<f64>,
    /// The value of its right side.
    pub right: Option<f64>,
    /// The value of each name in it.
    pub values: IndexMap<String, Option<f64>>,
    /// The number of items that the values are taken over.
    pub items: usize,
    /// Why a side is null.
    pub reason: Option<String>,
}

impl Guards {
    /// Checks the conditions against a run's table `summary`, which may be that before any call,
    /// and reads the earlier run.
    pub fn new(
        conditions: &[String],
        against: Option<&Path>,
        summary: impl FnOnce() -> Result<Table>,
    ) -> Result<Self> {
        if conditions.is_empty() {
            let error = Error::new("--against is only used by --fail-if")
                .hint("add a condition, such as --fail-if 'tokens_per_item > 1.1 * previous'");
            return if against.is_some() { Err(error) } else { Ok(Self::default()) };
        }
        let read = |dir| Measured::read(&RunFolder::open(dir)?);
        let previous = against.map(read).transpose().map_err(|error| error.at("--against"))?;
        let summary = summary()?.select(&["variant", "metric"])?;
        let metrics = column(&summary, "metric")?.into_iter().unique().collect_vec();
        let variants = column(&summary, "variant")?.into_iter().unique().collect_vec();
        let parse = |text: &String| {
            let condition = FailIf::new(text, &metrics, &variants);
            let condition = condition.and_then(|it| available(it, previous.as_ref()));
            condition.map_err(|error| error.at(format!("--fail-if '{text}'")))
        };
        let (conditions, errors): (_, Vec<Error>) = conditions.iter().map(parse).partition_result();
        Error::all(errors).map(|()| Self { conditions, previous, ..Self::default() })
    }

    /// With the earlier run's variants paired as a [`Diff`](super::Diff) has them, and not by name alone.
    #[must_use]
    pub fn paired_as_in_diff(self) -> Self {
        Self { pairs_by_position: true, ..self }
    }

    /// With another baseline than the run's own.
    #[must_use]
    pub fn with_baseline(self, baseline: Option<String>) -> Self {
        Self { baseline, ..self }
    }

    /// What each condition comes to, for each variant that it is about.
    pub fn check(&self, run: &RunFolder) -> Result<Vec<GuardResult>> {
        if self.conditions.is_empty() {
            return Ok(Vec::new());
        }
        let mut current = Measured::read(run)?;
        if let Some(baseline) = &self.baseline {
            current.adopt(rebased(run, baseline)?);
        }
        let previous = self.previous.as_ref().unwrap_or(&current);
        let (common, paired) =
            (current.common_items(previous), paired_variants(previous, &current));
        let mut results = Vec::new();
        for (variant, condition) in current.variants.iter().cartesian_product(&self.conditions) {
            let earlier = paired.iter().find(|[_, new]| self.pairs_by_position && new == variant);
            let names = [variant, earlier.map_or(variant, |[old, _]| old)];
            let sides = Sides { runs: [&current, previous], names, common: &common };
            if sides.is_subject_of(condition) {
                results.push(sides.judge(condition)?);
            }
        }
        let is_idle = |it: &&FailIf| !results.iter().any(|result| result.condition == it.text);
        let idle = self.conditions.iter().filter(is_idle).map(about_nothing).collect_vec();
        Ok([results, idle].concat())
    }
}

/// A condition that no variant has the figures for must not pass in silence.
fn about_nothing(condition: &FailIf) -> GuardResult {
    GuardResult {
        condition: condition.text.clone(),
        variant: "any variant".into(),
        failed: true,
        left: None,
        right: None,
        values: IndexMap::new(),
        items: 0,
        reason: Some("no variant has these figures".to_owned()),
    }
}

fn available(condition: FailIf, previous: Option<&Measured>) -> Result<FailIf> {
    let looks_back = |it: &&Figure| it.whose == Whose::Previous || it.measure == Measure::Change;
    for Figure { metric, .. } in condition.figures.values().filter(looks_back) {
        let Some(previous) = previous else {
            return Err(
                Error::new("`previous` and `change` need an earlier run").hint("add --against DIR")
            );
        };
        if !previous.metrics().contains(metric) {
            return Err(Error::unknown("metric of the earlier run", metric, previous.metrics()));
        }
    }
    Ok(condition)
}

/// One variant in this run and in the previous one. With no previous run, both are this one.
struct Sides<'a> {
    runs: [&'a Measured; 2],
    names: [&'a VariantName; 2],
    /// For each item that both have, its position in each.
    common: &'a [[usize; 2]],
}

impl Sides<'_> {
    /// The run and the variant that a figure is of.
    fn owner<'f>(&'f self, figure: &'f Figure) -> (usize, &'f VariantName) {
        match &figure.whose {
            Whose::Each => (0, self.names[0]),
            Whose::Variant(name) => (0, name),
            Whose::Baseline => (0, self.runs[0].baseline().unwrap_or(self.names[0])),
            Whose::Previous => (1, self.names[1]),
        }
    }

    /// A condition is about each variant that has its metrics, unless all its figures say whose they are.
    fn is_subject_of(&self, condition: &FailIf) -> bool {
        let (figures, variant) = (condition.figures.values(), self.names[0]);
        let of = |whose: fn(&Whose) -> bool| figures.clone().find(|it| whose(&it.whose));
        let named = of(|it| matches!(it, Whose::Variant(_))).or(of(|it| *it == Whose::Baseline));
        if let (None, Some(named)) = (of(|it| *it == Whose::Each), named) {
            return self.owner(named).1 == variant;
        }
        let is_rival =
            self.runs[0].baseline().is_some_and(|it| it != variant) && **variant != *SHARED;
        figures.clone().all(|it| match (&it.whose, it.measure) {
            (Whose::Variant(name), _) => name != variant,
            (Whose::Baseline, _) | (_, Measure::Difference) => is_rival,
            _ => self.runs[0].row(variant, &it.metric).is_some(),
        })
    }

    fn judge(&self, condition: &FailIf) -> Result<GuardResult> {
        let figures = condition.figures.values();
        let per_item = |figure: &Figure| {
            let (side, variant) = self.owner(figure);
            let is_per_item =
                is_mean(&figure.metric) && figure.measure == Measure::Mean && figure.end.is_none();
            Some((side, self.runs[side].values(variant, &figure.metric).filter(|_| is_per_item)?))
        };
        let columns = figures.clone().map(per_item).collect_vec();
        let is_complete = |item: &&[usize; 2]| {
            columns.iter().flatten().all(|(side, it)| it.is_valid(item[*side]))
        };
        let has_variant = self.runs[1].variants.contains(self.names[1]);
        let items = self.common.iter().filter(|_| has_variant).filter(is_complete).collect_vec();
        let value = |(figure, column): (&Figure, &Option<_>)| match column {
            Some((side, values)) => mean(items.iter().filter_map(|item| at(values, item[*side]))),
            None => self.published(figure),
        };
        let values = figures.zip(&columns).map(value).collect_vec();
        let ([left, right], is_true) = (condition.sides(&values), condition.is_true(&values)?);
        let why_null = match items.len() {
            _ if !has_variant => "the earlier run has no variant of this name",
            _ if self.common.is_empty() => "the two runs have no item in common",
            0 => "no item has a value for it",
            _ => "it is undefined on these items",
        };
        Ok(GuardResult {
            condition: condition.text.clone(),
            variant: self.names[0].clone(),
            failed: is_true.unwrap_or(true),
            left,
            right,
            values: condition.figures.keys().cloned().zip(values).collect(),
            items: items.len(),
            reason: is_true.is_none().then(|| why_null.to_owned()),
        })
    }

    /// A figure that is no plain mean over the common items: an interval's end, a difference, kappa.
    fn published(&self, figure @ Figure { metric, measure, end, .. }: &Figure) -> Option<f64> {
        let (side, variant) = self.owner(figure);
        let is_whole = self.runs.iter().all(|run| run.ids.len() == self.common.len());
        if !is_whole && !is_mean(metric) {
            return None;
        }
        let row = self.runs[side].row(variant, metric)?;
        let (point, (low, high)) = match measure {
            Measure::Mean => (row.estimate, (row.ci_low, row.ci_high)),
            Measure::Difference => {
                let mut rows = self.runs[0].differences.iter();
                let row = rows.find(|row| row.variant == *variant && row.metric == *metric)?;
                (row.difference, (row.ci_low, row.ci_high))
            }
            Measure::Change => {
                let earlier = if variant == self.names[0] { self.names[1] } else { variant };
                let (now, before) =
                    (self.runs[0].values(variant, metric)?, self.runs[1].values(earlier, metric)?);
                let gap = |item: &[usize; 2]| Some(at(&now, item[0])? - at(&before, item[1])?);
                let gaps = self.common.iter().filter_map(gap).collect_vec();
                let sample = Sample::of_gaps(metric, row.unit, &gaps);
                (sample.mean(), Interval::ends(sample.interval(self.runs[0].resampler())))
            }
        };
        match end {
            None => point,
            Some(End::Low) => low,
            Some(End::High) => high,
        }
    }
}

impl GuardResult {
    /// The values that decided it.
    pub fn detail(&self) -> String {
        // Single precision drops the digits that are only rounding.
        let value = |(name, value): (&String, &Option<f64>)| {
            Some(format!("{name} is {}", (*value)? as f32))
        };
        let found = match (&self.reason, self.left.zip(self.right)) {
            (Some(reason), _) => return format!("a side is null, since {reason}"),
            (None, Some((left, right))) => format!("{} against {}", left as f32, right as f32),
            (None, None) => self.values.iter().filter_map(value).join(", "),
        };
        format!("{found}, over {} item{}", self.items, if self.items == 1 { "" } else { "s" })
    }
}

impl fmt::Display for GuardResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = if self.failed { "FAILED" } else { "passed" };
        write!(
            f,
            "{outcome} --fail-if '{}' for {}: {}",
            self.condition,
            self.variant,
            self.detail()
        )
    }
}
