//! The general operators, from which users build their own sweeps.

mod answer;
mod checks;
mod collect;
mod confidence;
mod count_tokens;
mod derive;
mod example;
mod explode;
mod lookup;
mod model;
mod prompt;
mod read_table;
mod review;
mod schema;
mod search;
mod sql;
mod stop;
mod tools;
mod turn;
mod variables;

use crate::graph::Operator;

/// The operators that know no domain.
pub const OPERATORS: &[Operator] = &[
    read_table::OPERATOR,
    model::OPERATOR,
    derive::OPERATOR,
    explode::OPERATOR,
    collect::OPERATOR,
    review::OPERATOR,
    stop::OPERATOR,
    search::OPERATOR,
    sql::OPERATOR,
    count_tokens::OPERATOR,
];
