//! A scale from a team's own finished tickets.

use itertools::Itertools;

use super::scale::{Anchor, Scale, is_legal};
use super::text::clip;
use crate::{Error, ItemId, Result};

/// An anchor's task is cut to this many characters, so that a whole scale fits a small context window.
const TASK_CHARS: usize = 280;
/// The share of the history at each end that is too rare to anchor on.
const OUTLIERS: f64 = 0.01;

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
    /// Whether its points are a legal score, which an anchor's must be.
    pub fn can_anchor(&self) -> bool {
        is_legal(self.points)
    }
}

/// Picks at most `count` anchors at evenly spaced quantiles of the points, so that the scale is dense
/// where the team's work is, and its median is the team's. Among tickets with equal points it takes
/// those whose length is the most ordinary.
pub fn scale_from(history: &[Finished], count: usize) -> Result<Scale> {
    let usable = history.iter().filter(|ticket| ticket.can_anchor());
    let sorted = usable.sorted_by(|a, b| a.points.total_cmp(&b.points)).collect_vec();
    if sorted.len() < 2 || count < 2 {
        let found = sorted.len();
        return Err(Error::new(format!(
            "a scale needs two anchors, and {found} tickets can be one"
        ))
        .hint("an anchor has quarter points below 3, or whole points from 3"));
    }
    let quantile = |step: usize| {
        let share = OUTLIERS + (1.0 - 2.0 * OUTLIERS) * step as f64 / (count - 1) as f64;
        sorted[(share * (sorted.len() - 1) as f64).round() as usize].points
    };
    let wanted = (0..count).map(quantile).collect_vec();
    let picked = sorted.chunk_by(|a, b| a.points == b.points).flat_map(|equals| {
        let places = wanted.iter().filter(|points| **points == equals[0].points).count();
        most_ordinary(equals).take(places)
    });
    let anchor = |(ticket, position): (&Finished, usize)| Anchor {
        id: format!("A{position}"),
        points: ticket.points,
        task: clip(&ticket.task.split_whitespace().join(" "), TASK_CHARS).to_owned(),
        ticket: Some(ticket.id.clone()),
    };
    Scale::new(picked.zip(1..).map(anchor).collect())
}

fn most_ordinary<'a>(tickets: &[&'a Finished]) -> impl Iterator<Item = &'a Finished> {
    let lengths = tickets.iter().map(|ticket| ticket.task.len()).sorted().collect_vec();
    let median = lengths[lengths.len() / 2];
    tickets.iter().copied().sorted_by_key(|ticket| (ticket.task.len().abs_diff(median), &ticket.id))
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
        let points = [(1.0, 60), (3.0, 100), (8.0, 39), (40.0, 1), (3.5, 50)];
        let mut tickets = history(points.into_iter().flat_map(|(points, n)| vec![points; n]));
        let scale = scale_from(&tickets, 7).unwrap();
        assert_eq!(scale.anchors().iter().map(|anchor| anchor.points).join(" "), "1 1 3 3 3 8 8");
        assert!(scale.anchors().iter().map(|anchor| &anchor.ticket).all_unique());
        tickets.reverse();
        assert_eq!(scale_from(&tickets, 7), Ok(scale));
    }

    #[test]
    fn a_short_history_gives_a_short_scale_and_none_is_refused() {
        assert_eq!(scale_from(&history([1.0, 2.0, 5.0]), 17).unwrap().anchors().len(), 3);
        assert!(scale_from(&history([0.0, 3.5, 2.0]), 17).is_err());
    }
}
