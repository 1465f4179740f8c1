//! `--check NAME=EXPRESSION`: a metric of the user's own, from each cell.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::Value;
use minijinja::value::{Serde, ValueKind};
use rayon::prelude::*;

use super::grades::Grades;
use super::grid::{Grid, KEY};
use super::metric::{Better, Metric, Unit};
use super::read::{Answer, bare};
use super::results::{Results, no_results};
use crate::graph::{
    Context, Expression, Place, Placed, PythonCheck, RowView, ValueType, cell_value, no_params,
    snake_case,
};
use crate::model::Parameter;
use crate::table::{Table, column_names, is_nested, row, without_views};
use crate::{CellKey, Error, ItemId, Result, Status, VariantName};

row! {
    /// A cell on which a check broke, and which therefore does not pass it.
    pub struct CheckErrorRow {
        /// The item.
        pub item_id: ItemId,
        /// The variant.
        pub variant: VariantName,
        /// The repeat, counted from 1.
        pub repeat: u32,
        /// The name of the `--check`.
        pub metric: String,
        /// What went wrong, such as the exception that a Python function raised.
        pub error: String,
    }
}

/// What a check gave.
pub struct Scored {
    /// The metric's name.
    pub name: String,
    /// Whether it gives yes or no, as 1 and 0.
    pub is_rate: bool,
    /// Its good direction.
    pub better: Option<Better>,
    /// By cell of the grid.
    pub values: Vec<Option<f64>>,
    /// The cells on which it broke, and why.
    pub errors: Vec<(usize, Error)>,
}

impl Scored {
    pub(super) fn metric(&self, grid: &Grid<'_>) -> Metric {
        let unit = if self.is_rate { Unit::Rate } else { Unit::Number };
        let metric = Metric::new(&self.name, unit, grid.means(|cell| self.values[cell]));
        Metric { better: self.better, ..metric }
    }

    /// What to tell the user, if it broke on some cells.
    pub fn trouble(&self, grid: &Grid<'_>) -> Option<String> {
        let (name, count, (cell, first)) = (&self.name, self.errors.len(), self.errors.first()?);
        let item = grid.ids.value(grid.item_of(*cell));
        Some(format!(
            "the check `{name}` could not be made of {count} cells, such as one of `{item}`: {first}"
        ))
    }

    /// Those cells, as rows of `check_errors`.
    pub fn error_rows(&self, grid: &Grid<'_>) -> impl Iterator<Item = CheckErrorRow> {
        self.errors.iter().map(|(cell, error)| {
            let CellKey { item_id, variant, repeat } = grid.key(*cell);
            CheckErrorRow {
                item_id,
                variant,
                repeat,
                metric: self.name.clone(),
                error: error.reason(),
            }
        })
    }
}

/// Where a variable's value comes from.
#[derive(Debug, Clone, PartialEq)]
enum Source {
    Result(String),
    Item(String),
    /// A column that both have.
    Either,
    Parsed,
    Correct,
    Truth,
}

/// What a check sees of each cell.
struct View<'a> {
    results: &'a Results<'a>,
    grades: Option<&'a Grades<'a>>,
    items: &'a Table,
    variables: IndexMap<String, (Source, ValueType)>,
}

type Getter<'a> = Box<dyn Fn(usize) -> Value + Sync + 'a>;

impl<'a> View<'a> {
    fn new(results: &'a Results<'a>, grades: Option<&'a Grades<'a>>, items: &'a Table) -> Self {
        let columns = |schema: SchemaRef| {
            let view = RowView::new(&[schema]);
            view.types().into_iter().map(|(name, it)| (name.to_owned(), it)).collect_vec()
        };
        let (of_items, of_results) = (columns(items.schema()), columns(results.schema()));
        let own = [("parsed", Source::Parsed, ValueType::Any)].into_iter().chain(
            [
                ("correct", Source::Correct, ValueType::Bool),
                ("truth", Source::Truth, ValueType::Any),
            ]
            .into_iter()
            .filter(|_| grades.is_some()),
        );
        let mut variables = IndexMap::new();
        variables.extend(
            of_items.iter().map(|(name, it)| (name.clone(), (Source::Item(name.clone()), *it))),
        );
        for (name, value_type) in &of_results {
            let is_shared =
                variables.contains_key(name) && name != "answer" && !KEY.contains(&&**name);
            let source = if is_shared { Source::Either } else { Source::Result(name.clone()) };
            variables.insert(name.clone(), (source, *value_type));
        }
        for (name, source, value_type) in own {
            variables.entry(name.to_owned()).or_insert((source, value_type));
        }
        let of_items = of_items
            .into_iter()
            .map(|(name, it)| (format!("item.{name}"), (Source::Item(name), it)));
        let of_results = of_results
            .into_iter()
            .map(|(name, it)| (format!("reply.{name}"), (Source::Result(name), it)));
        variables.extend(of_items.chain(of_results));
        Self { results, grades, items, variables }
    }

    /// What gives a variable's value for a cell.
    fn getter(&self, name: &str) -> Result<Getter<'a>> {
        let (results, grades, grid) = (self.results, self.grades, self.results.grid);
        Ok(match &self.variables[name].0 {
            Source::Result(name) => {
                let value = column(name, &results.schema(), |name| results.column(name))?;
                Box::new(move |cell| results.rows[cell].map_or_else(|| ().into(), &value))
            }
            Source::Item(name) => {
                let value = column(name, &self.items.schema(), |name| self.items.select(&[name]))?;
                Box::new(move |cell| value(grid.item_of(cell)))
            }
            Source::Either => {
                let error = Error::new(format!("both the items and the results have `{name}`"));
                return Err(error.hint(format!("write item.{name} or reply.{name}")));
            }
            Source::Parsed if results.readings.is_some() => {
                Box::new(move |cell| results.answer(cell).map_or_else(|| ().into(), parsed))
            }
            Source::Parsed => {
                let column = results.compared.first().ok_or_else(no_results)?;
                let values = results.values(&column.name)?;
                let text =
                    move |cell: usize| Some(bare(&values.label(results.rows[cell]?)?).to_owned());
                Box::new(move |cell| text(cell).into())
            }
            Source::Correct => {
                Box::new(move |cell| grades.and_then(|it| it.is_right(results, cell)).into())
            }
            Source::Truth => {
                Box::new(move |cell| grades.and_then(|it| it.written(grid.item_of(cell))).into())
            }
        })
    }

    fn check(&self, name: &str, text: &str) -> Result<Scored> {
        let source =
            Placed { value: text.to_owned(), place: Place::named(format_args!("--check {name}")) };
        let known = self.variables.iter().map(|(name, (_, it))| (name, *it)).collect_vec();
        let expression = Expression::compile(&source, &known, no_params)?;
        let is_rate = match expression.value_type() {
            ValueType::Bool => Some(true),
            ValueType::Integer | ValueType::Number => Some(false),
            ValueType::Any => None,
            _ => return Err(unusable()),
        };
        let getter = |name| self.getter(name).map(|getter| (name, getter));
        let getters: IndexMap<_, _> = expression.variables().map(getter).try_collect()?;
        let value = |cell| outcome(&expression.evaluate(|name| getters[name](cell))?);
        Ok(checked(name, is_rate, self.results.grid, value))
    }

    fn check_in_python(&self, name: &str, check: &PythonCheck, run: &Context) -> Result<Scored> {
        let mut getters = Vec::new();
        for Parameter { name, is_required } in check.function.parameters() {
            if self.variables.contains_key(name) {
                getters.push((name, self.getter(name)?));
            } else if *is_required {
                let known = self.variables.keys().filter(|name| !name.contains('.'));
                return Err(Error::unknown("column", name, known));
            }
        }
        let grid = self.results.grid;
        let value = |cell| {
            let arguments =
                getters.iter().map(|(name, of)| ((*name).clone(), serde_json::json!(of(cell))));
            let given = check.value(&grid.key(cell), &arguments.collect(), run)?;
            if given.is_null() {
                return Err(Error::new("it returned None, not True, False or a number"));
            }
            outcome(&minijinja::value::Serde(given).into())
        };
        let checked = checked(name, None, grid, value);
        // More items follow if the run may stop early.
        if grid.cells() > 0 && !run.scoring.stop_early {
            check.function.rest();
        }
        Ok(checked)
    }
}

/// What gives the value of a table's variable in a row. Only the column that it means is read.
fn column(
    variable: &str,
    schema: &SchemaRef,
    read: impl Fn(&str) -> Result<RecordBatch>,
) -> Result<Getter<'static>> {
    let names = column_names(schema);
    let is_meant = |name: &&&str| **name == variable || snake_case(name) == variable;
    let name = names.iter().filter(is_meant).min_by_key(|name| **name != variable);
    let column = read(name.ok_or_else(|| Error::unknown("column", variable, &names))?)?;
    let column =
        if is_nested(column.schema_ref().field(0)) { without_views(&column)? } else { column };
    Ok(Box::new(move |row| cell_value(column.schema_ref().field(0), column.column(0), row)))
}

fn parsed(answer: &Answer) -> Value {
    let object = || serde_json::from_str::<serde_json::Map<_, _>>(answer.shown()).ok();
    let value = answer.number().map(Value::from).or_else(|| object().map(|it| Serde(it).into()));
    value.unwrap_or_else(|| answer.shown().into())
}

/// What a check gave for one cell.
#[derive(Debug, Clone, Copy)]
enum Given {
    Null,
    Flag(bool),
    Number(f64),
}

fn outcome(value: &Value) -> Result<Given> {
    Ok(match value.kind() {
        ValueKind::None | ValueKind::Undefined => Given::Null,
        ValueKind::Bool => Given::Flag(value.is_true()),
        _ => {
            let number =
                f64::try_from(value.clone()).ok().or_else(|| value.as_str()?.trim().parse().ok());
            Some(number.ok_or_else(unusable)?)
                .filter(|it: &f64| it.is_finite())
                .map_or(Given::Null, Given::Number)
        }
    })
}

fn unusable() -> Error {
    Error::new("a check must give yes or no, or a number")
        .hint("compare it with something, as in 'source in answer' or 'answer | length < 400'")
}

/// A cell that is not done, or for which the check has no value, does not pass it and has no number.
fn checked(
    name: &str,
    is_rate: Option<bool>,
    grid: &Grid<'_>,
    value: impl Fn(usize) -> Result<Given> + Sync,
) -> Scored {
    let of_cell =
        |cell| if grid.status[cell] == Status::Done { value(cell) } else { Ok(Given::Null) };
    let given: Vec<_> = (0..grid.cells()).into_par_iter().map(of_cell).collect();

    let is_rate =
        is_rate.unwrap_or_else(|| !given.iter().any(|it| matches!(it, Ok(Given::Number(_)))));
    let mut errors = Vec::new();
    let number = |(cell, given): (usize, Result<Given>)| match given
        .map_err(|error| errors.push((cell, error)))
    {
        Ok(Given::Flag(flag)) => Some(flag.into()),
        Ok(Given::Number(number)) => Some(number),
        _ => (is_rate && grid.is_finished(cell)).then_some(0.0),
    };
    let values = given.into_iter().enumerate().map(number).collect();
    Scored {
        name: name.to_owned(),
        is_rate,
        better: is_rate.then_some(Better::Higher),
        values,
        errors,
    }
}

/// Makes each of the run's checks.
pub(super) fn run(
    results: &Results<'_>,
    grades: Option<&Grades<'_>>,
    items: &Table,
    run: &Context,
) -> Result<Vec<Scored>> {
    let view = View::new(results, grades, items);
    let check = |(name, text): &(String, String)| {
        let checked = match run.scoring.functions.get(name) {
            Some(check) => view.check_in_python(name, check, run),
            None => view.check(name, text),
        };
        checked.map_err(|error| error.at(format_args!("--check {name}")))
    };
    let (checked, errors): (_, Vec<_>) = run.scoring.checks.iter().map(check).partition_result();
    // That is the likeliest reason why a check does not find what it names.
    let lack = (!errors.is_empty() && !results.exist()).then(|| no_results().at("--check"));
    Error::all(errors.into_iter().chain(lack)).map(|()| checked)
}
