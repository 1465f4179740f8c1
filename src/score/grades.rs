//! Each cell held against the truth, and each variant beside a trivial guess.

use arrow::array::Float64Array;
use itertools::Itertools;

use super::classes::Classes;
use super::grid::Grid;
use super::metric::{Metric, Unit};
use super::read::{Answer, Kind};
use super::results::Results;
use super::truth::{Expected, Truth};
use super::{ClassRow, ConfusionRow};
use crate::Result;

pub struct Grades<'a> {
    grid: &'a Grid<'a>,
    truth: Truth,
    /// By item: the pipeline keeps it from being graded.
    left_out: Vec<bool>,
}

impl<'a> Grades<'a> {
    pub(super) fn new(mut truth: Truth, results: &Results<'a>) -> Result<Self> {
        // A number that a pipeline computes is seldom one of the classes.
        let column = results.readings.as_ref().map(|readings| &readings.column);
        let is_computed = |it: &arrow::datatypes::Field| it.data_type().is_floating();
        if column.is_some_and(|name| results.schema().field_with_name(name).is_ok_and(is_computed))
        {
            truth.class_kinds.clear();
        }
        Ok(Self { grid: results.grid, truth, left_out: left_out(results)? })
    }

    /// An item's truth as the user wrote it.
    pub fn written(&self, item: usize) -> Option<&str> {
        self.truth.items[item].as_ref().map(|expected| expected.written.as_str())
    }

    fn expected(&self, item: usize) -> Option<&Expected> {
        self.truth.items[item].as_ref().filter(|_| !self.left_out[item])
    }

    /// Whether a finished cell of a graded item has a right answer.
    pub fn is_right(&self, results: &Results<'_>, cell: usize) -> Option<bool> {
        let expected =
            self.expected(self.grid.item_of(cell)).filter(|_| self.grid.is_finished(cell))?;
        Some(
            results
                .answer(cell)
                .is_some_and(|it| expected.answers.iter().any(|right| right.is(it))),
        )
    }

    /// For numbers `mae` and its `coverage`; then `accuracy` and its kin, beside the trivial guesses.
    pub(super) fn metrics(&self, results: &Results<'_>) -> Vec<Metric> {
        let graded = (0..self.grid.items).filter_map(|item| self.expected(item));
        let counts = graded.flat_map(|it| it.answers.iter().map(Answer::key).unique()).counts();
        let commonest = counts.keys().copied().max_by_key(|key| (counts[key], *key));
        let guessed = |_, expected: &Expected| {
            Some(expected.answers.iter().any(|it| Some(it.key()) == commonest))
        };
        itertools::chain!(
            self.errors(results).into_iter().flatten(),
            [
                self.rate("accuracy", |cell, _| self.is_right(results, cell)),
                self.rate("accuracy_of_commonest", guessed),
            ],
            self.classes(results).map(|classes| self.metric(
                "macro_f1",
                Unit::Rate,
                classes.macro_f1(),
                |it| self.class(it).is_some()
            )),
            self.over_repeats(results).into_iter().flatten(),
            self.truth.fields.iter().map(|field| self.field_accuracy(results, field)),
        )
        .collect()
    }

    /// The tables `classes` and `confusion`, if the truth has classes.
    pub fn class_tables(
        &self,
        results: &Results<'_>,
    ) -> Option<(Vec<ClassRow>, Vec<ConfusionRow>)> {
        self.classes(results).map(|it| (it.rows(), it.confusion()))
    }

    fn class<'e>(&self, expected: &'e Expected) -> Option<&'e Answer> {
        let is_class = self.truth.class_kinds.contains(&expected.kind);
        expected.answers.iter().exactly_one().ok().filter(|_| is_class)
    }

    fn classes<'r>(&'r self, results: &'r Results<'r>) -> Option<Classes<'r>> {
        let truths = (0..self.grid.items).map(|item| self.class(self.expected(item)?));
        (!self.truth.class_kinds.is_empty()).then(|| Classes::new(results, truths))
    }

    fn errors(&self, results: &Results<'_>) -> Option<[Metric; 3]> {
        if self.truth.kind != Kind::Number {
            return None;
        }
        let number = |expected: &Expected| expected.answers.first()?.number();
        let numbers = (0..self.grid.items).filter_map(|item| number(self.expected(item)?));
        let median = median(&mut numbers.collect_vec());
        let answered = |cell| results.answer(cell)?.number();
        let distance = |answer: Option<f64>, expected: &Expected| {
            let distances =
                expected.answers.iter().filter_map(|it| Some((it.number()? - answer?).abs()));
            distances.min_by(f64::total_cmp)
        };
        let metric = |name, unit, value: &dyn Fn(usize, &Expected) -> Option<f64>| {
            self.metric(name, unit, self.means(value), |it| number(it).is_some())
        };
        Some([
            metric("mae", Unit::Number, &|cell, it| distance(answered(cell), it)),
            metric("mae_of_median", Unit::Number, &|cell, it| {
                distance(answered(cell).and(median), it)
            }),
            metric("coverage", Unit::Rate, &|cell, it| {
                number(it).map(|_| answered(cell).is_some().into())
            }),
        ])
    }

    /// `pass_at_k`: some repeat is right. `majority_accuracy`: more are right than give any one other
    /// answer, or none. Both wait for all of an item's repeats.
    fn over_repeats(&self, results: &Results<'_>) -> Option<[Metric; 2]> {
        let grid = self.grid;
        let votes = |unit| {
            let vote = |cell| {
                let is_right = self.is_right(results, cell)?;
                Some((!is_right).then(|| results.answer(cell).map(Answer::key)))
            };
            let mut votes =
                grid.cells_of(unit).map(vote).collect::<Option<Vec<_>>>()?.into_iter().counts();
            let right = votes.remove(&None).unwrap_or(0);
            Some((right, votes.into_values().max().unwrap_or(0)))
        };
        let votes = (grid.repeats > 1).then(|| grid.units().map(votes).collect_vec())?;
        let metric = |name, holds: fn(usize, usize) -> bool| {
            let values =
                votes.iter().map(|it| it.map(|(right, other)| f64::from(holds(right, other))));
            self.metric(name, Unit::Rate, values.collect(), |_| true)
        };
        Some([
            metric("pass_at_k", |right, _| right > 0),
            metric("majority_accuracy", |right, other| right > other),
        ])
    }

    fn field_accuracy(&self, results: &Results<'_>, field: &str) -> Metric {
        let is_object = |expected: &Expected| expected.kind == Kind::Object;
        let value = |answer: &Answer| answer.fields().remove(field);
        let is_right = |cell, expected: &Expected| {
            let mut right = expected.answers.iter().map(value);
            let found = is_object(expected).then(|| results.answer(cell).map(value))?;
            Some(found.is_some_and(|found| right.contains(&found)).into())
        };
        self.metric(&format!("accuracy.{field}"), Unit::Rate, self.means(&is_right), is_object)
    }

    /// The share of each graded item's cells of which something holds.
    pub(super) fn rate(
        &self,
        name: &str,
        holds: impl Fn(usize, &Expected) -> Option<bool>,
    ) -> Metric {
        self.metric(
            name,
            Unit::Rate,
            self.means(&|cell, it| holds(cell, it).map(f64::from)),
            |_| true,
        )
    }

    fn means(&self, value: &dyn Fn(usize, &Expected) -> Option<f64>) -> Float64Array {
        self.grid.means(|cell| value(cell, self.expected(self.grid.item_of(cell))?))
    }

    /// A metric of the graded items that it `applies` to.
    fn metric(
        &self,
        name: &str,
        unit: Unit,
        values: Float64Array,
        applies: impl Fn(&Expected) -> bool,
    ) -> Metric {
        Metric {
            exempt: (0..self.grid.items)
                .filter(|item| !self.expected(*item).is_some_and(&applies))
                .count(),
            left_out: self.left_out.iter().filter(|out| **out).count(),
            ..Metric::new(name, unit, values)
        }
    }
}

/// By item. One variant's anchor is left out for all, so that they are graded on the same items.
fn left_out(results: &Results<'_>) -> Result<Vec<bool>> {
    let mut left_out = vec![false; results.grid.items];
    if let Some(column) = &results.config.leave_out {
        let flags = results.values(column)?;
        for (cell, row) in results.rows.iter().enumerate() {
            left_out[results.grid.item_of(cell)] |=
                row.and_then(|row| flags.number(row)) == Some(1.0);
        }
    }
    Ok(left_out)
}

fn median(numbers: &mut [f64]) -> Option<f64> {
    numbers.sort_unstable_by(f64::total_cmp);
    Some(numbers.get(numbers.len() / 2)?.midpoint(numbers[(numbers.len() - 1) / 2]))
}
