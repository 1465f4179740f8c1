//! A row's columns as template variables, and the `when` conditions that test them.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use itertools::Itertools;

use super::keys::Placed;
use super::template::{Template, Variable};
use crate::Result;
use crate::table::{Rows, column_names, json_at, json_rows, text_at};

/// The variable that holds every column, for names that are not identifiers: `row["Story Points"]`.
const WHOLE_ROW: &str = "row";

/// Finds each variable in the first of several tables that has it, such as a node's rows and then its item.
#[derive(Debug)]
pub struct RowView(IndexMap<String, Found>);

#[derive(Debug, Clone, Copy)]
enum Found {
    Column { table: usize, column: usize },
    WholeRow,
}

impl RowView {
    /// A column goes by its own name, and by that name in snake case: `Story Points` is `story_points` too.
    pub fn new(schemas: &[SchemaRef]) -> Self {
        let columns = || {
            schemas.iter().enumerate().flat_map(|(table, schema)| {
                let names = column_names(schema).into_iter().enumerate();
                names.map(move |(column, name)| (name, Found::Column { table, column }))
            })
        };
        let exact = columns().map(|(name, found)| (name.to_owned(), found));
        let aliases = columns().map(|(name, found)| (snake_case(name), found));
        let all = exact.chain(aliases).chain([(WHOLE_ROW.to_owned(), Found::WholeRow)]);
        Self(all.unique_by(|(name, _)| name.clone()).collect())
    }

    /// The names that a template can use, in any letter case.
    pub fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    fn find(&self, name: &str) -> Option<Found> {
        self.0.get(name).or_else(|| self.0.get(&name.to_lowercase())).copied()
    }

    /// Which of the `first` table's columns `template` uses, in order.
    fn columns_used(&self, template: &Template, first: &SchemaRef) -> Vec<usize> {
        let is_used = |wanted: &usize| {
            template.variables().filter_map(|name| self.find(name)).any(|found| match found {
                Found::Column { table, column } => (table, column) == (0, *wanted),
                Found::WholeRow => true,
            })
        };
        (0..first.fields().len()).filter(is_used).collect()
    }

    /// The variables that `template` uses, from one row of each table.
    pub fn variables<'t>(
        &self,
        template: &'t Template,
        rows: &[(&RecordBatch, usize)],
    ) -> Vec<(&'t str, Variable)> {
        let variable = |found| match found {
            Found::Column { table, column } => {
                let (array, row) = (rows[table].0.column(column), rows[table].1);
                text_at(array, row)
                    .map_or_else(|| Variable::data(json_at(array, row)), Variable::from)
            }
            Found::WholeRow => {
                let objects =
                    rows.iter().rev().flat_map(|(batch, row)| json_rows(&batch.slice(*row, 1)));
                Variable::data(objects.flatten().collect::<serde_json::Map<_, _>>())
            }
        };
        template.variables().filter_map(|name| Some((name, variable(self.find(name)?)))).collect()
    }
}

fn snake_case(name: &str) -> String {
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .join("_")
}

/// A Jinja expression that picks rows.
#[derive(Debug)]
pub struct Condition {
    template: Template,
    view: RowView,
    /// The columns of the rows that it picks from.
    columns: SchemaRef,
    /// Those of them that it uses, which are the ones that `view` knows.
    used: SchemaRef,
}

impl Condition {
    /// Checks an expression over the columns of the rows to pick from, then those of any one-row tables.
    pub fn compile(
        expression: &Placed<String>,
        schemas: &[SchemaRef],
        param: impl FnMut(&str) -> Result<Placed>,
    ) -> Result<Self> {
        let view = RowView::new(schemas);
        let value = format!("{{% if {} %}}1{{% endif %}}", expression.value);
        let template = Template::compile(
            &Placed { value, place: expression.place.clone() },
            &view.names(),
            param,
        )?;
        let columns = schemas[0].clone();
        let used = SchemaRef::from(columns.project(&view.columns_used(&template, &columns))?);
        let view = RowView::new(&[std::slice::from_ref(&used), &schemas[1..]].concat());
        Ok(Self { template, view, columns, used })
    }

    /// Which of the rows it holds for.
    pub fn test(&self, rows: &Rows, beside: Option<&RecordBatch>) -> Result<Vec<bool>> {
        let rows = &rows.to_batch(&self.used)?;
        let holds = |row| {
            let tables = [(rows, row), (beside.unwrap_or(rows), 0)];
            let tables = &tables[..1 + usize::from(beside.is_some())];
            Ok(!self.template.render_text(&self.view.variables(&self.template, tables))?.is_empty())
        };
        (0..rows.num_rows()).map(holds).collect()
    }

    /// The rows that it holds for, if there are any.
    pub(super) fn filter(&self, rows: Rows, item: &Rows) -> Result<Option<Rows>> {
        let holds = self.test(&rows, item.as_batch())?;
        Ok(match holds.iter().all_equal_value() {
            Ok(true) => Some(rows),
            Ok(false) => None,
            Err(_) => {
                let all = rows.to_batch(&self.columns)?;
                Some(filter_record_batch(&all, &BooleanArray::from(holds))?.into())
            }
        })
    }
}
