//! `--stop-early`: ends each variant once its verdict is known.

use super::compare::with_scores;
use super::race::{Pair, Race, pairs};
use super::stats::Resampler;
use crate::graph::{Context, Node, Referee};
use crate::{Error, ItemId, Result};

/// One variant's items so far.
#[derive(Default)]
struct Lane {
    pairs: Vec<Pair>,
    /// Whether an item is unfinished. A verdict without it could change when it is finished.
    is_blocked: bool,
    end: Option<usize>,
}

/// By variant of the run. The baseline's lane stays empty.
struct Lanes(Vec<Lane>);

/// The referee of a run with `--primary` and `--margin`.
pub fn referee(run: &Context) -> Box<dyn Referee> {
    Box::new(Lanes(run.variants.iter().map(|_| Lane::default()).collect()))
}

impl Referee for Lanes {
    fn look(&mut self, node: &Node<'_>, items: &[ItemId]) -> Result<Vec<Option<usize>>> {
        let run = node.run;
        let resampler = Resampler::new(run.seed).at_any_time(run.variants.len() - 1);
        with_scores(node, |scores, metrics| {
            let grid = scores.results.grid;
            let metric = metrics.iter().find(|it| Some(&it.name) == run.scoring.primary.as_ref());
            let (metric, margin) = metric
                .zip(run.scoring.margin)
                .ok_or_else(|| Error::new("there is no primary metric"))?;
            let position = |variant: usize| {
                run.variants.iter().position(|it| it.name == grid.variants[variant]).unwrap_or(0)
            };
            for variant in 1..grid.variants.len() {
                let lane = &mut self.0[position(variant)];
                if lane.end.is_some() || lane.is_blocked {
                    continue;
                }
                let seen = lane.pairs.len();
                let new = pairs(
                    metric,
                    &metrics,
                    grid,
                    variant,
                    items.iter().filter_map(|id| grid.item(id)),
                );
                lane.pairs.extend(new.map_while(|pair| pair.filter(|it| it.is_whole)));
                lane.is_blocked = lane.pairs.len() < seen + items.len();
                lane.end = Race::new(metric, margin, grid, variant).decided_at(
                    &lane.pairs,
                    seen,
                    resampler,
                );
            }
            let rivals = (1..grid.variants.len()).map(|variant| self.0[position(variant)].end);
            self.0[position(0)].end =
                rivals.collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max());
            Ok(self.0.iter().map(|lane| lane.end).collect())
        })
    }
}
