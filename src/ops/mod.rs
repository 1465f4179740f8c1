//! The general operators, from which users build their own sweeps.

mod answer;
mod count_tokens;
mod lookup;
mod model;
mod prompt;
mod read_table;
mod schema;
mod sql;

use crate::graph::Operator;

/// The operators that know no domain.
pub const OPERATORS: &[Operator] =
    &[read_table::OPERATOR, model::OPERATOR, sql::OPERATOR, count_tokens::OPERATOR];
