//! A scale from a team's own finished tickets.

use itertools::Itertools;
use rayon::prelude::*;

use super::lexicon::{Lexicon, terms};
use super::scale::{Anchor, Scale};
use super::text::clip;
use crate::{Error, ItemId, Result};

/// An anchor's task is cut to this many characters, so that a whole scale fits a small context window.
const TASK_CHARS: usize = 280;
/// The share of the history at each end that is too rare to anchor on. Points that are as rare are no score.
const OUTLIERS: f64 = 0.01;
/// How many of the tickets that are nearest in wording speak for or against an anchor.
const NEIGHBOURS: usize = 5;
/// Of the tickets with equal points, so many are tried. It keeps a long history from taking quadratic time.
const CANDIDATES: usize = 500;

/// A finished ticket.
#[derive(Debug, Clone)]
pub struct Finished {
    /// Its id.
    pub id: ItemId,
    /// Its title and text.
    pub task: String,
    /// The points that the team gave it.
    pub points: f64,
}

impl Finished {
    /// Whether it has points above 0, as an anchor must.
    pub fn can_anchor(&self) -> bool {
        self.points > 0.0
    }

    /// What a scorer would read of it.
    fn as_task(&self) -> String {
        clip(&self.task.split_whitespace().join(" "), TASK_CHARS).to_owned()
    }
}

/// Picks at most `count` anchors at evenly spaced quantiles of the points, so that the scale is dense
/// where the team's work is, and its median is the team's. Among tickets with equal points it takes
/// those whose neighbours in wording have the most like points. Its scores are the points that the team uses.
pub fn scale_from(history: &[Finished], count: usize) -> Result<Scale> {
    let usable = history.iter().filter(|ticket| ticket.can_anchor());
    let sorted =
        usable.sorted_by(|a, b| a.points.total_cmp(&b.points).then(a.id.cmp(&b.id))).collect_vec();
    if sorted.len() < 2 || count < 2 {
        let found = sorted.len();
        return Err(Error::new(format!(
            "a scale needs two anchors, and {found} tickets can be one"
        ))
        .hint("an anchor has points above 0"));
    }
    let quantile = |step: usize| {
        let share = OUTLIERS + (1.0 - 2.0 * OUTLIERS) * step as f64 / (count - 1) as f64;
        sorted[(share * (sorted.len() - 1) as f64).round() as usize].points
    };
    let wanted = (0..count).map(quantile).collect_vec();
    let tasks = sorted.iter().map(|ticket| ticket.as_task()).collect_vec();
    let lexicon = Lexicon::new(tasks.iter().map(String::as_str));
    // How far the neighbours' points lie from the ticket's own. With no neighbour, nothing speaks for it.
    let oddness = |index: usize| {
        let nearest = lexicon.nearest(&terms([tasks[index].as_str()]), NEIGHBOURS + 1);
        let others = nearest.iter().filter(|(other, _)| *other != index).take(NEIGHBOURS);
        let gaps = others.map(|(other, _)| (sorted[*other].points - sorted[index].points).abs());
        let (sum, count) = gaps.fold((0.0, 0.0), |(sum, count), gap| (sum + gap, count + 1.0));
        if count == 0.0 { f64::INFINITY } else { sum / count }
    };
    let picked = wanted.iter().dedup_with_count().flat_map(|(places, points)| {
        let equals = sorted.iter().positions(|ticket| ticket.points == *points).collect_vec();
        let candidates = equals.par_iter().step_by(equals.len().div_ceil(CANDIDATES));
        let judged: Vec<_> = candidates.map(|&index| (oddness(index), index)).collect();
        judged.into_iter().sorted_by(|a, b| a.0.total_cmp(&b.0)).take(places)
    });
    let anchor = |((_, index), position): ((f64, usize), usize)| Anchor {
        id: format!("A{position}"),
        points: sorted[index].points,
        task: tasks[index].clone(),
        ticket: Some(sorted[index].id.clone()),
    };
    let is_usual = |(times, points): &(usize, f64)| {
        *points <= wanted[count - 1] && *times as f64 >= OUTLIERS * sorted.len() as f64
    };
    let usual = sorted.iter().map(|ticket| ticket.points).dedup_with_count().filter(is_usual);
    let scores = usual.map(|(_, points)| points).chain(wanted.iter().copied()).collect();
    Scale::new(picked.zip(1..).map(anchor).collect(), scores)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(points: impl IntoIterator<Item = f64>) -> Vec<Finished> {
        let ticket = |(n, points): (usize, f64)| Finished {
            id: format!("T{n}").as_str().into(),
            task: format!("task {}", "x".repeat(n % 7)),
            points,
        };
        points.into_iter().enumerate().map(ticket).collect()
    }

    #[test]
    fn the_scale_follows_the_teams_distribution_without_its_outliers() {
        let points = [(1.0, 60), (3.0, 100), (8.0, 39), (40.0, 1), (0.0, 50)];
        let mut tickets = history(points.into_iter().flat_map(|(points, n)| vec![points; n]));
        let scale = scale_from(&tickets, 7).unwrap();
        assert_eq!(scale.anchors().iter().map(|anchor| anchor.points).join(" "), "1 1 3 3 3 8 8");
        assert!(scale.anchors().iter().map(|anchor| &anchor.ticket).all_unique());
        assert_eq!(scale.legal_scores(), "one of 1, 3, 8");
        tickets.reverse();
        assert_eq!(scale_from(&tickets, 7), Ok(scale));
    }

    #[test]
    fn an_anchor_is_a_ticket_whose_neighbours_in_wording_have_like_points() {
        let mut tickets = history([1.0, 1.0, 1.0, 20.0, 20.0, 20.0]);
        let tasks = [
            "Fix typo",
            "Update examples",
            "Update examples",
            "Update examples",
            "Port engine",
            "Port engine",
        ];
        tickets.iter_mut().zip(tasks).for_each(|(ticket, task)| ticket.task = task.to_owned());
        let scale = scale_from(&tickets, 2).unwrap();
        let tasks = scale.anchors().iter().map(|anchor| &anchor.task).collect_vec();
        assert_eq!(tasks, ["Update examples", "Port engine"]);
    }

    #[test]
    fn a_short_history_gives_a_short_scale_and_none_is_refused() {
        assert_eq!(scale_from(&history([1.0, 2.0, 5.0]), 17).unwrap().anchors().len(), 3);
        assert!(scale_from(&history([0.0, -1.0, 2.0]), 17).is_err());
    }
}
