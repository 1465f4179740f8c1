//! What a `model` node holds a reply to: its shape, and then its `checks` in their order.

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use itertools::Itertools;
use serde::Deserialize;

use super::answer::Shape;
use super::confidence;
use crate::graph::{
    Cell, Checked, Formula, ITEMS, Node, Placed, Plugin, RowAt, RowView, Rule, Template,
};
use crate::model::Said;
use crate::table::{Column, Rows, union_schema};
use crate::{Error, Result};

const KEY: &str = "checks";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckConfig {
    that: String,
    message: Option<String>,
}

/// An expression that must hold, and what the model is told where it does not.
struct Demand {
    that: Formula,
    message: Option<Template>,
}

pub(super) struct Checks {
    pub shape: Shape,
    /// The shape's columns, unless a rule reads the reply in its place.
    answer: Option<SchemaRef>,
    pub rules: Vec<Box<dyn Rule>>,
    conditions: Vec<Demand>,
    /// What their messages see: the row with its answer, and the item.
    view: RowView,
    /// All that an accepted reply adds to its row.
    pub columns: SchemaRef,
}

impl Checks {
    /// `names_answer` says whether the node has asked for the answer's own column.
    pub fn new(node: &Node<'_>, shape: Shape, names_answer: bool) -> Result<Self> {
        let (mut rules, mut written) = (Vec::<Box<dyn Rule>>::new(), Vec::new());
        for check in node.nested(KEY, "that")? {
            let names_rule = |text: Placed<String>| {
                node.run.registry.find::<Plugin<dyn Rule>>(&text.value).is_some()
            };
            if check.text("rule")?.is_some() {
                rules.push(check.plugin("rule")?);
            } else if check.text("that")?.is_some_and(names_rule) {
                rules.push(check.plugin("that")?);
            } else {
                written.push(check.config::<CheckConfig>()?);
            }
        }
        let read = rules.iter().filter_map(|rule| rule.columns()).collect_vec();
        let mut fields = shape.fields().cloned().collect_vec();
        let confidence = node.run.has_logprobs.then(|| confidence::field(&fields));
        fields.extend(confidence);
        let answer = (read.is_empty() || names_answer || shape.wants_json())
            .then(|| SchemaRef::from(Schema::new(fields)));
        let columns = union_schema(answer.iter().cloned().chain(read))?;

        let schemas = [node.beside(&columns)?, node.schema(ITEMS)?];
        let view = RowView::new(&schemas);
        let placed = |value| Placed { value, place: node.place_of(KEY).clone() };
        let condition = |CheckConfig { that, message }| {
            let message = message.map(|it| node.template_of(&placed(it), &view.names()));
            Ok(Demand {
                that: node.formula(&placed(that), &schemas)?,
                message: message.transpose()?,
            })
        };
        let (conditions, errors): (Vec<_>, Vec<Error>) =
            written.into_iter().map(condition).partition_result();
        Error::all(errors).map(|()| Self { shape, answer, rules, conditions, view, columns })
    }

    /// Whether there is more to it than the shape.
    pub fn has_any(&self) -> bool {
        !self.rules.is_empty() || !self.conditions.is_empty()
    }

    /// Whether the answer's row says how many attempts it took.
    pub fn count_attempts(&self) -> bool {
        !self.conditions.is_empty() && self.columns.fields().find("attempts").is_none()
    }

    pub fn read(&self, cell: &Cell<'_>, said: &Said) -> Result<Checked> {
        let reply = &*said.text;
        let mut checked = Checked::default();
        if let Some(columns) = &self.answer {
            match self.shape.read(reply) {
                Ok(value) => {
                    let confidence = cell.run().has_logprobs.then(|| {
                        let confidence =
                            confidence::of_answer(said, &value, self.shape.answer_field());
                        f64::to_array(std::iter::once(confidence.as_ref()))
                    });
                    let arrays = self.shape.arrays(&value).chain(confidence).collect();
                    checked.row = Some(RecordBatch::try_new(columns.clone(), arrays)?.into());
                }
                Err(errors) => return Ok(Checked::reject(errors)),
            }
        }
        for rule in &self.rules {
            let Checked { row, errors } = rule.check(cell, reply)?;
            checked.row = checked.row.into_iter().chain(row).reduce(Rows::beside);
            checked.errors.extend(errors);
        }
        // A plan's made-up reply cannot be expected to be right.
        if !self.conditions.is_empty() && checked.errors.is_empty() && !cell.is_guessed() {
            let row = checked.row.iter().cloned().fold(cell.current().clone(), Rows::beside);
            for Demand { that, message } in &self.conditions {
                if !that.holds(&row, cell.item()).unwrap_or(false) {
                    checked.errors.push(match message {
                        Some(message) => self.told(message, &row, cell.item())?,
                        None => format!("it must hold that {}", that.expression().source()),
                    });
                }
            }
        }
        Ok(checked)
    }

    fn told(&self, message: &Template, row: &Rows, item: &RecordBatch) -> Result<String> {
        message.render_text(&self.view.variables(message, RowAt::only(row, item)))
    }
}
