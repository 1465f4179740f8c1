//! `--truth`: the right answers, and each variant judged against them beside a trivial guess.

use std::path::Path;

use arrow::array::{StringArray, StringViewArray};
use itertools::Itertools;

use super::Unit;
use super::grid::Grid;
use super::metric::{Against, Metric};
use super::results::{Results, no_results};
use super::values::{Values, read_number, same_label, unbracketed, within};
use crate::table::read::{self, Columns, DecimalMark, Role, Sheet};
use crate::table::{Table, column_names, text_at};
use crate::{Error, Result, Status};

const ID: Role = Role { name: "id", headers: &["item_id", "id", "issue key", "key"] };
const LABEL: Role = Role { name: "label", headers: &["truth", "label", "expected", "answer"] };

/// The right answer for each item that has one.
pub struct Truth {
    pub labels: StringArray,
    /// The labels as numbers, if most of them are. Trackers hold an occasional `?` among the points.
    numbers: Option<Vec<Option<f64>>>,
}

impl Truth {
    /// Reads `source`, which is a column of the items or a file of ids and labels.
    pub fn read(
        source: &str,
        items: &Table,
        grid: &Grid<'_>,
        mark: Option<DecimalMark>,
    ) -> Result<Self> {
        let schema = items.schema();
        let columns = column_names(&schema);
        let values = match columns.iter().find(|name| same_label(name, source)) {
            Some(column) => Values::new(items.select(&[column])?.column(0))?,
            None if Path::new(source).exists() => Values::Texts(from_file(source.as_ref(), grid)?),
            None => return Err(Error::unknown("column or file", source, columns)),
        };
        let label = |item| values.label(item).filter(|label| !label.is_empty());
        let labels: StringArray = (0..grid.items).map(label).collect();
        let labelled = labels.iter().flatten().count();
        if labelled == 0 && grid.items > 0 {
            return Err(Error::new(format!("`{source}` has a label for none of the items")));
        }
        let numbers: Vec<_> = match values {
            Values::Flags(_) => Vec::new(),
            Values::Numbers(_) => (0..grid.items).map(|item| values.number(item)).collect(),
            Values::Texts(_) => {
                read::numbers(labels.iter().map(|it| unbracketed(it.unwrap_or_default())), mark)
                    .map_err(|undecided| undecided.error(labels.value(undecided.index)))?
                    .into_iter()
                    .map(read_number)
                    .collect()
            }
        };
        let are_numbers = 2 * numbers.iter().flatten().count() > labelled;
        Ok(Self { labels, numbers: are_numbers.then_some(numbers) })
    }
}

/// Holds the results against the truth.
pub struct Judge<'a> {
    pub truth: Truth,
    results: &'a Results<'a>,
    answers: Values,
    left_out: Vec<bool>,
}

impl<'a> Judge<'a> {
    /// Judges the first result column that is of the same kind as the truth, or else the first.
    pub fn new(truth: Truth, results: &'a Results<'a>) -> Result<Self> {
        let compared = results.compared.iter().map(|column| &column.name).collect_vec();
        let names = results.config.truth.as_ref().map_or(compared, |it| it.iter().collect());
        let columns: Vec<Values> = names.iter().map(|name| results.values(name)).try_collect()?;
        let fits =
            |values: &Values| matches!(values, Values::Numbers(_)) == truth.numbers.is_some();
        let answers = columns.into_iter().find_or_first(fits).ok_or_else(no_results)?;
        Ok(Self { truth, results, answers, left_out: left_out(results)? })
    }

    fn label(&self, item: usize) -> Option<&str> {
        text_at(&self.truth.labels, item).filter(|_| !self.left_out[item])
    }

    fn number(&self, item: usize) -> Option<f64> {
        self.truth.numbers.as_ref()?[item].filter(|_| !self.left_out[item])
    }

    /// The row of a cell's answer. A cell that stopped or failed gave none.
    fn answer(&self, cell: usize) -> Option<usize> {
        self.results.rows[cell].filter(|_| self.results.grid.status[cell] == Status::Done)
    }

    fn answered_number(&self, cell: usize) -> Option<f64> {
        self.answers.number(self.answer(cell)?)
    }

    /// Whether a finished cell of a judged item has the right answer.
    pub fn is_right(&self, cell: usize) -> Option<bool> {
        let grid = self.results.grid;
        let item = grid.item_of(cell);
        let label = self.label(item).filter(|_| grid.is_finished(cell))?;
        let answer = self.answer(cell).and_then(|row| self.answers.label(row));
        let numbers = self.number(item).zip(self.answered_number(cell));
        Some(
            answer.is_some_and(|answer| same_label(&answer, label))
                || numbers.is_some_and(|(truth, answer)| within(answer, truth, 0.0)),
        )
    }

    /// A judged item's label, spelt one way for all that mean the same: `1` and `1.0`, `a` and `A`.
    fn class(&self, item: usize) -> Option<String> {
        let label = self.label(item)?;
        Some(self.number(item).map_or_else(|| label.to_lowercase(), |number| number.to_string()))
    }

    /// For numbers `mae` and its `coverage`, then `accuracy`; each beside the trivial guess.
    pub fn metrics(&self) -> Vec<Metric> {
        self.errors().into_iter().flatten().chain(self.accuracy()).collect()
    }

    fn accuracy(&self) -> [Metric; 2] {
        let classes = (0..self.results.grid.items).map(|item| self.class(item)).collect_vec();
        let counts = classes.iter().flatten().counts();
        let judged = counts.values().sum();
        let commonest = counts.keys().copied().max_by_key(|class| (counts[class], *class));
        let right = |cell, _| self.is_right(cell).map(f64::from);
        let guessed = |_, item: usize| Some((classes[item].as_ref()? == commonest?).into());
        [
            self.metric("accuracy", Unit::Rate, judged, right),
            self.metric("accuracy_of_commonest", Unit::Rate, judged, guessed)
                .against(Against::Nothing),
        ]
    }

    fn errors(&self) -> Option<[Metric; 3]> {
        self.truth.numbers.as_ref()?;
        let mut numbers =
            (0..self.results.grid.items).filter_map(|item| self.number(item)).collect_vec();
        let (judged, median) = (numbers.len(), median(&mut numbers));
        let error = |cell, item| Some((self.answered_number(cell)? - self.number(item)?).abs());
        let guessed =
            |cell, item| self.answered_number(cell).and(Some((median? - self.number(item)?).abs()));
        let covered =
            |cell, item| self.number(item).map(|_| self.answered_number(cell).is_some().into());
        Some([
            self.metric("mae", Unit::Number, judged, error),
            self.metric("mae_of_median", Unit::Number, judged, guessed).against(Against::Nothing),
            self.metric("coverage", Unit::Rate, judged, covered),
        ])
    }

    /// A metric of `judged` items, from the value for each cell and its item.
    fn metric(
        &self,
        name: &str,
        unit: Unit,
        judged: usize,
        value: impl Fn(usize, usize) -> Option<f64>,
    ) -> Metric {
        let grid = self.results.grid;
        Metric {
            exempt: grid.items - judged,
            left_out: self.left_out.iter().filter(|out| **out).count(),
            ..Metric::new(name, unit, grid.means(|cell| value(cell, grid.item_of(cell))))
        }
    }
}

/// By item. One variant's anchor is left out for all, so that they are judged on the same items.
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

/// The file may label more items than the run has.
fn from_file(path: &Path, grid: &Grid<'_>) -> Result<StringViewArray> {
    let sheet = Sheet::read(path, &[ID, LABEL], &[], &Columns::default())?;
    let id = sheet.column("id").unwrap_or(usize::from(sheet.column("label") == Some(0)));
    let headers = sheet.headers();
    let only_other = (headers.len() == 2).then(|| 1 - id);
    let Some(label) = only_other.or(sheet.column("label")).filter(|_| headers.len() > 1) else {
        return Err(Error::new("it is not clear which column holds the labels")
            .at(sheet.name())
            .hint("give the file two columns, an id and a label, or call them `id` and `label`"));
    };
    let mut labels = vec![None; grid.items];
    // In a file with no header, what was taken for one is the first label.
    if let Some(item) = grid.item(&headers[id]).filter(|_| sheet.column("id").is_none()) {
        labels[item] = Some(headers[label].as_str());
    }
    for row in sheet.rows() {
        let (id, label) = (sheet.text(row, id), sheet.text(row, label));
        if let Some(earlier) = grid.item(id).and_then(|item| labels[item].replace(label))
            && !same_label(earlier, label)
        {
            let message = format!("`{id}` is labelled both `{earlier}` and `{label}`");
            return Err(Error::new(message).at(sheet.row_place(row)));
        }
    }
    Ok(labels.into_iter().collect())
}
