//! One variant against the baseline on the primary metric: where it stands, and when that was known.

use itertools::Itertools;

use super::stats::{Interval, Resampler, Sample};
use super::{Doubt, Margin};
use crate::VariantName;
use crate::score::{Better, Grid, Metric, Unit};

/// One item that both sides have finished, the baseline first.
#[derive(Debug, Clone, Copy)]
pub struct Pair {
    pub values: Option<[f64; 2]>,
    /// The shares of its cells that failed, and that have no answer or grade.
    pub failed: [f64; 2],
    pub unread: [f64; 2],
    /// Whether the judge of a preference said the same in both orders.
    pub consistency: Option<f64>,
    /// Whether every repeat has finished.
    pub is_whole: bool,
}

/// The pair of each of these items, unless a side is unfinished.
pub fn pairs<'a>(
    metric: &'a Metric,
    all: &'a [Metric],
    grid: &'a Grid<'_>,
    variant: usize,
    items: impl Iterator<Item = usize> + 'a,
) -> impl Iterator<Item = Option<Pair>> + 'a {
    let named = |name: &str| all.iter().find(|it| it.name == name);
    let (failed, unread) =
        (named("failed_rate"), Doubt::counts_for(&metric.name).iter().find_map(|it| named(it)));
    let consistency = named(&format!("{}.consistency", metric.name));
    items.map(move |item| {
        let [baseline, own] = [item, variant * grid.items + item];
        Some(Pair {
            values: metric.pair(grid, variant, item),
            failed: [failed?.at(baseline)?, failed?.at(own)?],
            unread: [baseline, own].map(|unit| unread.and_then(|it| it.at(unit)).unwrap_or(0.0)),
            consistency: consistency.and_then(|it| it.at(own)),
            is_whole: grid
                .cells_of(baseline)
                .chain(grid.cells_of(own))
                .all(|it| grid.is_finished(it)),
        })
    })
}

#[derive(Debug, Clone)]
pub struct Race {
    /// The baseline and the variant.
    pub names: [VariantName; 2],
    pub metric: String,
    pub unit: Unit,
    pub better: Option<Better>,
    pub margin: f64,
}

/// Where a race stands.
pub struct Standing {
    pub gaps: Vec<f64>,
    /// That of the difference, unless there is an objection to it.
    pub interval: Option<Interval>,
    pub objection: Option<String>,
    pub verdict: Margin,
}

impl Race {
    pub fn new(metric: &Metric, margin: f64, grid: &Grid<'_>, variant: usize) -> Self {
        let names = [0, variant].map(|it| grid.variants[it].clone());
        Self {
            names,
            metric: metric.name.clone(),
            unit: metric.unit,
            better: metric.better,
            margin,
        }
    }

    pub fn standing(&self, pairs: &[Pair], resampler: Resampler) -> Standing {
        let values = || pairs.iter().filter_map(|pair| pair.values);
        let gaps = values().map(|[baseline, own]| own - baseline).collect_vec();
        let interval = Sample::of_gaps(&self.metric, self.unit, &gaps).interval(resampler);
        let share = |of: &dyn Fn(&Pair) -> f64| {
            pairs.iter().map(of).sum::<f64>() / pairs.len().max(1) as f64
        };
        let shares =
            [0, 1].map(|side| [share(&|it| it.failed[side]), share(&|it| it.unread[side])]);
        let consistency = crate::score::mean(pairs.iter().filter_map(|pair| pair.consistency));
        let names = self.names.each_ref().map(AsRef::as_ref);
        let doubt = Doubt::new(&self.metric, names, shares, consistency);
        let is_hopeless =
            self.metric == "accuracy" && !gaps.is_empty() && values().all(|it| it == [0.0; 2]);
        let hopeless = || {
            "neither has one right answer, so the replies and the truth may not be of a kind"
                .to_owned()
        };
        let objection = doubt
            .objection(self.unit, self.better, interval, self.margin)
            .or_else(|| is_hopeless.then(hopeless));
        let interval = interval.filter(|_| objection.is_none());
        Standing { gaps, interval, objection, verdict: Margin::judge(interval, self.margin) }
    }

    /// The fewest of the `pairs` that give a verdict, if fewer than `seen` have not. It is looked
    /// for after each of the first hundred, and from then on after each fiftieth part more.
    pub fn decided_at(&self, pairs: &[Pair], seen: usize, resampler: Resampler) -> Option<usize> {
        let looks = std::iter::successors(Some(1), |items| Some(items + (items / 50).max(1)));
        let mut looks =
            looks.take_while(|items| *items <= pairs.len()).filter(|items| *items > seen);
        looks.find(|items| self.standing(&pairs[..*items], resampler).verdict != Margin::Undecided)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus as Random;
    use rand::{RngExt, SeedableRng};
    use rand_distr::LogNormal;
    use rayon::prelude::*;

    use super::*;

    /// The share of sweeps in which some variant gets a verdict, when every true difference is the margin.
    fn wrong_verdicts(
        unit: Unit,
        margin: f64,
        variants: usize,
        items: usize,
        draw: fn(&mut Random) -> [f64; 2],
    ) -> f64 {
        let sweeps = std::env::var("SVEP_SWEEPS").map_or(120 / variants, |it| it.parse().unwrap());
        let race = Race {
            names: ["a", "b"].map(Into::into),
            metric: "m".to_owned(),
            unit,
            better: None,
            margin,
        };
        let is_wrong = |seed: &usize| {
            let mut random = Random::seed_from_u64(*seed as u64);
            (0..variants).any(|_| {
                let pair = |_| Pair {
                    values: Some(draw(&mut random)),
                    failed: [0.0; 2],
                    unread: [0.0; 2],
                    consistency: None,
                    is_whole: true,
                };
                race.decided_at(
                    &(0..items).map(pair).collect_vec(),
                    0,
                    Resampler::new(0).at_any_time(variants),
                )
                .is_some()
            })
        };
        let share = (0..sweeps).into_par_iter().filter(is_wrong).count() as f64 / sweeps as f64;
        println!("{unit}, {variants} variants, {sweeps} sweeps: {share}");
        share
    }

    #[test]
    fn at_the_margin_at_most_5_percent_of_sweeps_get_a_verdict() {
        let rates =
            |random: &mut Random| [0.8, 0.75].map(|chance| f64::from(random.random_bool(chance)));
        // A model at a tenth of the price, on items whose cost has a long tail and a mean of 1.
        let costs = |random: &mut Random| {
            let cost = random.sample(LogNormal::new(-1.125, 1.5).unwrap());
            [cost, cost / 10.0]
        };
        for variants in [1, 12] {
            assert!(wrong_verdicts(Unit::Rate, 0.05, variants, 1_000, rates) <= 0.05);
            assert!(wrong_verdicts(Unit::Usd, 0.9, variants, 2_000, costs) <= 0.05);
        }
    }
}
