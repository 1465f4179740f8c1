//! Two runs, paired by item.

use arrow::array::{Array, RecordBatch};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::Value;

use super::measured::Measured;
use super::stats::{ALPHA, Interval, Sample};
use super::{Direction, Doubt, SummaryRow};
use crate::graph::{ITEM_ID, SHARED};
use crate::journal::RunFolder;
use crate::score::{Unit, at, is_mean, is_yardstick, mean};
use crate::table::{array, json_at, row, text_at};
use crate::{Error, Result, Status, VariantName};

const TRUTH: &str = "truth";

row! {
    /// One metric of one variant, in two runs.
    pub struct ChangeRow {
        /// The variant, as the new run calls it.
        pub variant: VariantName,
        /// The metric.
        pub metric: String,
        /// The number of items that have a value in both.
        pub n_pairs: usize,
        /// Its mean over those in the old run.
        pub old: f64,
        /// And in the new.
        pub new: f64,
        /// The new less the old.
        pub change: f64,
        /// The lower end of its 95% interval.
        pub ci_low: Option<f64>,
        /// The upper end of its 95% interval.
        pub ci_high: Option<f64>,
        /// Two-sided, by the sign-flip test.
        pub p_value: Option<f64>,
        /// `better` or `worse`, if the change is beyond chance and no unread reply could undo it.
        pub direction: Option<Direction>,
        /// Why there is no verdict, if failed cells or unread replies stand in its way.
        pub reason: Option<String>,
        /// `rate`, `tokens`, `usd`, `seconds` or `number`.
        pub unit: Unit,
    }
}

/// The items that a variant has got right or wrong since the old run.
#[derive(Debug, Serialize)]
pub struct ItemChange {
    /// The variant, as the new run calls it.
    pub variant: VariantName,
    /// `accuracy` or a check.
    pub metric: String,
    /// The ids of the items that it does better on.
    pub fixed: Vec<String>,
    /// And of those that it does worse on.
    pub broken: Vec<String>,
}

/// What changed from one run to another.
#[derive(Debug)]
pub struct Diff {
    /// Each variant's name in the old run and in the new.
    pub variants: Vec<[VariantName; 2]>,
    /// The number of items that both have, that only the old has, and that only the new has.
    pub items: [usize; 3],
    /// Each metric that both have.
    pub changes: Vec<ChangeRow>,
    /// What was fixed and what broke.
    pub item_changes: Vec<ItemChange>,
    /// What a reader must know before trusting the figures.
    pub cautions: Vec<String>,
}

/// Each variant's name in the old run and the new. Where no name is in both, they go by position.
pub(super) fn paired_variants(old: &Measured, new: &Measured) -> Vec<[VariantName; 2]> {
    let same = new.variants.iter().filter(|name| old.variants.contains(name));
    if same.clone().all(|name| **name == *SHARED) && old.variants.len() == new.variants.len() {
        return old
            .variants
            .iter()
            .zip(&new.variants)
            .map(|(old, new)| [old.clone(), new.clone()])
            .collect();
    }
    same.map(|name| [name.clone(), name.clone()]).collect()
}

impl Diff {
    /// Pairs the items by id, and the variants by name.
    pub fn new(old: &RunFolder, new: &RunFolder) -> Result<Self> {
        let (diff, truths) =
            rayon::join(|| Self::of_metrics(old, new), || changed_truths(old, new));
        let mut diff = diff?;
        diff.cautions.extend(truths?);
        Ok(diff)
    }

    fn of_metrics(old: &RunFolder, new: &RunFolder) -> Result<Self> {
        let (before, after) = rayon::join(|| Measured::read(old), || Measured::read(new));
        let runs @ [before, after] = &[before?, after?];
        let (variants, common) = (paired_variants(before, after), before.common_items(after));
        if variants.is_empty() {
            let [old, new] = runs.each_ref().map(|run| run.variants.iter().join(", "));
            let error =
                Error::new(format!("the runs have no variant in common: {old} against {new}"));
            return Err(error.hint("give the variants that are to be compared the same name"));
        }
        if common.is_empty() {
            return Err(
                Error::new("the runs have no item in common").hint("items are paired by their ids")
            );
        }
        let items = [common.len(), before.ids.len() - common.len(), after.ids.len() - common.len()];
        let unfinished = [old, new].into_iter().filter(|run| !run.manifest.completed);
        let unfinished =
            unfinished.map(|run| format!("the run in {} is unfinished", run.dir.display()));
        let unpaired = runs.iter().enumerate().flat_map(|(side, run)| {
            let alone = run
                .variants
                .iter()
                .filter(|name| !variants.iter().any(|it| it[side] == **name))
                .collect_vec();
            alone
                .into_iter()
                .map(move |name| format!("only the {} run has {name}", ["old", "new"][side]))
        });
        let stopped =
            [old, new].into_iter().filter(|run| run.manifest.cells.contains_key(&Status::Skipped));
        let stopped = stopped
            .map(|run| {
                format!(
                    "the run in {} stopped early, so only the items that it reached are compared",
                    run.dir.display()
                )
            })
            .collect_vec();
        let is_whole = items[1..] == [0, 0] && stopped.is_empty();
        let cautions = itertools::chain!(unfinished, stopped, unpaired).collect();
        let mut diff = Self {
            variants: Vec::new(),
            items,
            changes: Vec::new(),
            item_changes: Vec::new(),
            cautions,
        };
        for names in variants {
            diff.add(&Sides { runs, names: &names, common: &common, is_whole });
            diff.variants.push(names);
        }
        Ok(diff)
    }

    fn add(&mut self, sides: &Sides<'_>) {
        let Sides { runs, names, .. } = sides;
        let [old, new] =
            [0, 1].map(|side| format!("{} in the {} run", names[side], ["old", "new"][side]));
        let doubt = |metric: &str| {
            Doubt::looked_up(metric, [&old, &new], |side, it| runs[side].row(&names[side], it))
        };
        self.cautions.extend(doubt("accuracy").unsound());
        let rows = runs[1]
            .summary
            .iter()
            .filter(|row| row.variant == names[1] && !is_yardstick(&row.metric));
        let compare = |row: &&SummaryRow| {
            let pairs = sides.pairs(&row.metric);
            let ids = |moved: fn(&f64, &f64) -> bool| {
                let moved = pairs.iter().filter(|(_, [old, new])| moved(new, old));
                moved.map(|(item, _)| runs[1].ids.value(*item).to_owned()).collect()
            };
            let is_of_items = row.metric == "accuracy" || (row.is_check() && is_mean(&row.metric));
            let items = (is_of_items && !pairs.is_empty()).then(|| ItemChange {
                variant: row.variant.clone(),
                metric: row.metric.clone(),
                fixed: ids(f64::gt),
                broken: ids(f64::lt),
            });
            (change(row, &pairs, &doubt(&row.metric), &runs[1]), items)
        };
        let rows = rows.filter(|row| sides.is_whole || is_mean(&row.metric)).collect_vec();
        for (change, items) in rows.par_iter().map(compare).collect::<Vec<_>>() {
            self.changes.extend(change);
            self.item_changes.extend(items);
        }
    }
}

/// A caution if items were given another right answer, which moves their scores whatever the model does.
fn changed_truths(old: &RunFolder, new: &RunFolder) -> Result<Option<String>> {
    let read = |run: &RunFolder| {
        let table = run.table_with("comparison", &[ITEM_ID, TRUTH])?;
        table.map(|table| table.select(&[ITEM_ID, TRUTH])).transpose()
    };
    let (Some(old), Some(new)) = (read(old)?, read(new)?) else { return Ok(None) };
    let known: HashMap<_, _> = truths(&old)?.collect();
    let changed = truths(&new)?.filter(|(id, truth)| known.get(id).is_some_and(|it| it != truth));
    let changed = changed.count();
    Ok((changed > 0).then(|| format!("the truth itself has changed for {changed} of the items")))
}

/// Each item's right answer, from a table in which an item's cells stand together.
fn truths(cells: &RecordBatch) -> Result<impl Iterator<Item = (&str, Value)>> {
    let (ids, values) = (array(cells, ITEM_ID)?, array(cells, TRUTH)?);
    let rows = (0..cells.num_rows()).rev().filter_map(|row| Some((text_at(ids, row)?, row)));
    Ok(rows.dedup_by(|a, b| a.0 == b.0).map(|(id, row)| (id, json_at(values, row))))
}

/// One variant in the old run and in the new.
struct Sides<'a> {
    runs: &'a [Measured; 2],
    names: &'a [VariantName; 2],
    common: &'a [[usize; 2]],
    /// Whether both runs have done all the same items.
    is_whole: bool,
}

impl Sides<'_> {
    /// Each item that has a metric in both, by its position in the new run, with the two values.
    fn pairs(&self, metric: &str) -> Vec<(usize, [f64; 2])> {
        let [Some(old), Some(new)] =
            [0, 1].map(|side| self.runs[side].values(&self.names[side], metric))
        else {
            return Vec::new();
        };
        let pair =
            |&[before, after]: &[usize; 2]| Some((after, [at(&old, before)?, at(&new, after)?]));
        self.common.iter().filter_map(pair).collect()
    }
}

fn change(
    row: &SummaryRow,
    pairs: &[(usize, [f64; 2])],
    doubt: &Doubt,
    run: &Measured,
) -> Option<ChangeRow> {
    let gaps = pairs.iter().map(|(_, [old, new])| new - old).collect_vec();
    let sample = Sample::of_gaps(&row.metric, row.unit, &gaps);
    let (interval, p_value) = (sample.interval(run.resampler()), sample.p_value(run.resampler()));
    let ((ci_low, ci_high), better) = (Interval::ends(interval), row.good_direction());
    let reason = doubt.objection(row.unit, better, interval, 0.0);
    let is_clear = p_value.is_some_and(|p| p < ALPHA) && reason.is_none();
    Some(ChangeRow {
        variant: row.variant.clone(),
        metric: row.metric.clone(),
        n_pairs: gaps.len(),
        old: mean(pairs.iter().map(|(_, values)| values[0]))?,
        new: mean(pairs.iter().map(|(_, values)| values[1]))?,
        change: sample.mean()?,
        ci_low,
        ci_high,
        p_value,
        direction: Direction::of(sample.mean().filter(|_| is_clear), better),
        reason,
        unit: row.unit,
    })
}
