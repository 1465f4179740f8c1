//! Pipeline file to checked graph to execution. Nothing here knows a domain.
//!
//! `Pipeline::load` reads the files, `compile` checks them against the user's inputs and builds a
//! `Graph`, and a `Pass` over a `Sweep` runs it.
//!
//! An [`Operator`] is built from a [`Node`]. One that runs per cell or per row then works through a
//! [`Cell`]: it reads its ports, and pushes rows. Of the general ones, `model` renders a [`Template`]
//! and asks through an [`Agent`], with the [`Rule`]s, [`Toolbox`]es and [`StandIn`] that its file
//! names, and `review` puts a [`Question`] to a person.
//!
//! | Step | Where |
//! |---|---|
//! | Reading the files | `source`, `keys`, `params`, `load` into a `pipeline`, and `wiring` for what a name means |
//! | Checking, and building operators | `compile`, which gives the types in `checked` |
//! | Running | `execute`. Each row has a `path`, which decides what it sees and whose halts hold it back |
//! | Computing with a row | `expression` and `formula` for values, `template` for texts, `list` for members |

mod agent;
mod attach;
mod attempts;
mod by_cell;
mod carried;
mod cell;
mod checked;
mod compile;
mod context;
mod engine_tables;
mod execute;
mod expression;
mod extract;
mod findings;
mod formula;
mod inbox;
mod keep;
mod keyed_table;
mod keys;
mod list;
mod load;
mod media;
mod node;
mod operator;
mod outline;
mod params;
mod path;
mod people;
mod pipeline;
mod plugin;
mod python_check;
mod reuse;
mod row_view;
mod scope;
mod scoring;
mod source;
mod standard_tables;
mod template;
mod token_tables;
mod variable;
mod wiring;

use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::table::{column_names, without_columns};

pub use agent::{Agent, Attempt, Conversation, ERRORS, REFUSAL, Retry};
pub use attempts::{AttemptRow, Ending};
pub use by_cell::ByCell;
pub use carried::{Carried, State};
pub use cell::Cell;
pub use context::{Context, Variant};
pub use engine_tables::{CallRow, CellRow, KeyRow};
pub use execute::{Progress, SHARED};
pub use expression::{Expression, ValueType, no_params};
pub use extract::{Extracted, extract_json, json_values, without_thinking};
pub use formula::{Condition, Formula};
pub use inbox::{Form, Inbox};
pub(crate) use keep::Heritage;
pub use keys::Placed;
pub use node::Node;
pub use operator::{CellOperator, Operator, Removed, Tables, computed};
pub use params::Values;
pub use people::{Decided, Question, QuestionRow, question_id};
pub use plugin::{Brief, Checked, Plugin, Rule, StandIn, Toolbox};
pub use source::{Place, Shipped};
pub use template::{INSTRUCTIONS, Template};
pub use token_tables::{BlockRow, TokensRow};
pub use variable::{Nested, Variable};

pub(crate) use attach::Attached;
pub(crate) use attempts::Tries;
pub(crate) use checked::Graph;
pub(crate) use compile::compile;
pub(crate) use execute::{Branches, CellRun, Guess, Mode, Pass, Referee, Sink, Sweep, TableSink};
pub(crate) use list::{Certainty, ListColumn};
pub(crate) use operator::Grain;
pub(crate) use params::{Input, Param};
pub(crate) use pipeline::Pipeline;
pub(crate) use python_check::PythonCheck;
pub(crate) use reuse::Reuse;
pub(crate) use row_view::{RowAt, RowView, cell_value, snake_case};
pub(crate) use scoring::{JUDGE, ReadingOption, Scoring, start_rank};
pub(crate) use standard_tables::EngineTable;

/// The table that has a row per item, and the port on which every cell operator finds its own.
pub const ITEMS: &str = "items";
/// The column that names an item.
pub const ITEM_ID: &str = "item_id";
/// A node's main port, which `reads = "TABLE"` connects and `when` filters.
pub const ROWS: &str = "rows";
/// The port on which `collect` finds what it collects.
pub(crate) const MEMBERS: &str = "members";

/// A table as cells see it: without the `--truth` column, if its rows belong to items.
pub(crate) fn hide_truth(batch: &RecordBatch, run: &Context) -> RecordBatch {
    let Some(truth) = run.scoring.truth.as_ref().map(|truth| truth.trim().to_lowercase()) else {
        return batch.clone();
    };
    if batch.column_by_name(ITEM_ID).is_none() {
        return batch.clone();
    }
    let columns = || column_names(batch.schema_ref()).into_iter().zip(batch.columns());
    let hidden = columns().find(|(name, _)| name.to_lowercase() == truth).map(|(_, array)| array);
    // A reader may give one column under two names, as `description` and `text`.
    let is_hidden =
        |name: &str| hidden.zip(batch.column_by_name(name)).is_some_and(|(a, b)| Arc::ptr_eq(a, b));
    without_columns(batch, |name| name != ITEM_ID && is_hidden(name))
}
