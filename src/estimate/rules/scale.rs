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

/// Anchors in order, and the scores that are legal. Position orders anchors, never their ids.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scale {
    /// The legal scores, if the team lists them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scores: Vec<f64>,
    anchors: Vec<Anchor>,
    /// With no list, scores go in these steps below 3, and in whole points from 3.
    #[serde(skip)]
    step: f64,
}

const QUARTER: f64 = 0.25;

fn nearest_step(score: f64, step: f64) -> f64 {
    if score < 3.0 { ((score / step).round() * step).max(step) } else { score.round() }
}

impl Scale {
    /// Checks that the anchors make a scale. With no `scores`, its steps are as coarse as the anchors'.
    pub fn new(anchors: Vec<Anchor>, scores: Vec<f64>) -> Result<Self> {
        let fits =
            |step: &f64| anchors.iter().all(|it| nearest_step(it.points, *step) == it.points);
        let step = [1.0, 0.5].into_iter().find(fits).unwrap_or(QUARTER);
        let scores = scores.into_iter().sorted_by(f64::total_cmp).dedup().collect();
        let scale = Self { scores, anchors, step };
        Error::all(scale.problems().into_iter().map(Error::new)).map(|()| scale)
    }

    fn problems(&self) -> Vec<String> {
        let (anchors, mut problems) = (&self.anchors, Vec::new());
        let odd = self.scores.iter().filter(|score| !self.is_legal(**score));
        problems.extend(odd.map(|score| format!("`scores` has {score}, but a score is above 0")));
        if anchors.len() < 2 {
            problems.push("a scale needs at least two anchors".to_owned());
        }
        let ids = anchors.iter().map(|anchor| &anchor.id);
        problems.extend(ids.duplicates().map(|id| format!("the anchor id `{id}` is used twice")));
        for Anchor { id, points, task, .. } in anchors {
            if !self.is_legal(*points) {
                problems.push(format!(
                    "`{id}` is worth {points}: use {}, or add it to the file's list `scores`",
                    self.legal_scores()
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
        problems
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
        let Self { anchors, scores, .. } = toml::from_str(text).map_err(unreadable)?;
        Self::new(anchors, scores)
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
        match self.scores.is_empty() {
            true => Hash::of_json(&seen.collect_vec()),
            false => Hash::of_json(&(seen.collect_vec(), &self.scores)),
        }
    }

    /// The scale with quarter points legal, unless it lists its scores.
    pub(crate) fn in_quarters(self) -> Self {
        Self { step: QUARTER, ..self }
    }

    /// The legal scores that a bracket can hold, from the smallest up.
    pub(crate) fn scores(&self) -> impl Iterator<Item = f64> {
        let next = |score: &f64| Some(score + if *score < 3.0 { self.step } else { 1.0 });
        let steps = std::iter::successors(self.scores.is_empty().then_some(self.step), next);
        let top = self.anchors[self.anchors.len() - 1].points;
        self.scores.iter().copied().chain(steps).take_while(move |score| *score <= top)
    }

    /// The legal scores in words, as an agent is told them.
    pub(crate) fn legal_scores(&self) -> String {
        match self.step {
            _ if !self.scores.is_empty() => format!("one of {}", self.scores.iter().join(", ")),
            1.0 => "whole points".to_owned(),
            0.5 => "half points below 3 and whole points from 3".to_owned(),
            _ => "quarter points below 3 and whole points from 3".to_owned(),
        }
    }

    pub(crate) fn is_legal(&self, score: f64) -> bool {
        score > 0.0 && score.is_finite() && self.nearest_legal(score) == score
    }

    pub(crate) fn nearest_legal(&self, score: f64) -> f64 {
        let distance = |legal: &f64| (legal - score).abs();
        let listed = self.scores.iter().copied().min_by(|a, b| distance(a).total_cmp(&distance(b)));
        listed.unwrap_or_else(|| nearest_step(score, self.step))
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
    fn legal_scores_are_those_listed_or_else_as_coarse_as_the_anchors() {
        for (head, first, legal) in [
            ("", "0.75", "0.25 0.5 0.75 1 1.25 1.5 1.75 2 2.25 2.5 2.75 3 4 5"),
            ("", "0.5", "0.5 1 1.5 2 2.5 3 4 5"),
            ("", "2", "1 2 3 4 5"),
            ("scores = [5, 1, 3.5, 2]", "2", "1 2 3.5 5"),
        ] {
            let anchors =
                format!("{{id='a', points={first}, task='x'}}, {{id='b', points=5, task='y'}}");
            let scale = Scale::parse(&format!("{head}\nanchors = [{anchors}]")).unwrap();
            assert_eq!(scale.scores().join(" "), legal);
            let quarters = (-4..=20).map(|n| f64::from(n) / 4.0).chain([f64::NAN, f64::INFINITY]);
            assert_eq!(quarters.filter(|score| scale.is_legal(*score)).join(" "), legal);
            assert_eq!(Scale::parse(&scale.to_toml()), Ok(scale));
        }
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
