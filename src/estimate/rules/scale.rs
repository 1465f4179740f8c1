//! The scale: reference tasks with their points, from the smallest up.

use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::table::{read, row};
use crate::{Error, Hash, ItemId, Result};

row! {
    /// A reference task.
    #[derive(Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    pub struct Anchor {
        /// The id by which a score's bracket cites it.
        pub id: String,
        /// What the task is worth.
        pub points: f64,
        /// The task, as the scorer reads it.
        pub task: String,
        /// The finished ticket that it was taken from. That ticket is left out of accuracy figures.
        pub ticket: Option<ItemId>,
    }
}

/// Anchors in order. Their position orders them, never their ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scale {
    anchors: Vec<Anchor>,
}

/// Quarter points below 3, and whole points from 3.
pub(crate) fn is_legal(score: f64) -> bool {
    score > 0.0 && score.is_finite() && nearest_legal(score) == score
}

pub(crate) fn nearest_legal(score: f64) -> f64 {
    if score < 3.0 { ((score * 4.0).round() / 4.0).max(0.25) } else { score.round() }
}

impl Scale {
    /// Checks that the anchors make a scale.
    pub fn new(anchors: Vec<Anchor>) -> Result<Self> {
        let mut problems = Vec::new();
        if anchors.len() < 2 {
            problems.push("a scale needs at least two anchors".to_owned());
        }
        let ids = anchors.iter().map(|anchor| &anchor.id);
        problems.extend(ids.duplicates().map(|id| format!("the anchor id `{id}` is used twice")));
        for Anchor { id, points, task, .. } in &anchors {
            if !is_legal(*points) {
                problems.push(format!(
                    "`{id}` is worth {points}, but scores are quarter points below 3 \
                     and whole points from 3"
                ));
            }
            if id.trim().is_empty() || task.trim().is_empty() {
                problems.push(format!("the anchor `{id}` needs both an id and a task"));
            }
        }
        for (lower, upper) in anchors.iter().tuple_windows().filter(|(a, b)| a.points > b.points) {
            problems.push(format!(
                "`{}` is worth less than `{}` before it, but anchors go from the smallest up",
                upper.id, lower.id
            ));
        }
        Error::all(problems.into_iter().map(Error::new))?;
        Ok(Self { anchors })
    }

    /// The scale of 17 model-written anchors that svep ships.
    pub fn shipped() -> Self {
        Self::parse(include_str!("../../../pipelines/estimate/scale.toml"))
            .expect("the shipped scale is valid")
    }

    /// Reads a scale file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&read::text(path)?).map_err(|error| error.at(path.display()))
    }

    /// Reads the text of a scale file.
    pub fn parse(text: &str) -> Result<Self> {
        let unreadable = |error| Error::new(error).hint("`svep scale` writes a scale file");
        Self::new(toml::from_str::<Self>(text).map_err(unreadable)?.anchors)
    }

    /// The text of a scale file.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a scale holds only texts and numbers")
    }

    /// The anchors, from the smallest up.
    pub fn anchors(&self) -> &[Anchor] {
        &self.anchors
    }

    /// Scores are comparable only where this is equal.
    pub fn hash(&self) -> Hash {
        let seen = self.anchors.iter().map(|anchor| (&anchor.id, anchor.points, &anchor.task));
        Hash::of_json(&seen.collect_vec())
    }

    /// An anchor's position, counted from 1.
    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.anchors.iter().position(|anchor| anchor.id == id).map(|index| index + 1)
    }

    /// The points of the middle anchor, or of the lower one of the middle two.
    pub(crate) fn median(&self) -> f64 {
        self.anchors[(self.anchors.len() - 1) / 2].points
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_scale_has_the_seventeen_anchors() {
        let scale = Scale::shipped();
        let points = scale.anchors().iter().map(|anchor| anchor.points).join(" ");
        assert_eq!(points, "0.25 0.75 0.75 1 2 2.25 2.5 3 4 4 7 9 10 12 13 16 17");
        assert!((1..=17).all(|n| scale.position(&format!("A{n}")) == Some(n)));
        assert_eq!(Scale::parse(&scale.to_toml()), Ok(scale));
    }

    #[test]
    fn legal_scores_are_quarters_below_three_and_whole_from_three() {
        assert!([0.25, 2.75, 3.0, 40.0].into_iter().all(is_legal));
        assert!(![0.0, -1.0, 0.3, 3.25, 7.5, f64::NAN, f64::INFINITY].into_iter().any(is_legal));
    }

    #[test]
    fn a_bad_scale_is_refused_with_every_problem() {
        let text = "anchors = [{id='a', points=3.5, task='x'}, {id='a', points=1, task=''}]";
        let error = Scale::parse(text).unwrap_err().to_string();
        for problem in ["used twice", "worth 3.5", "an id and a task", "smallest up"] {
            assert!(error.contains(problem), "{error}");
        }
    }
}
