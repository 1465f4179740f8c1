//! The tables that every run has.

use arrow::datatypes::SchemaRef;
use strum::VariantArray;

use super::engine_tables::{CallRow, CellRow};
use super::people::QuestionRow;
use super::token_tables::{BlockRow, TokensRow};
use crate::table::{Row, words};

words! {
    /// A table that the executor writes itself.
    pub enum EngineTable {
        /// Rows of [`CellRow`].
        Cells,
        /// Rows of [`CallRow`].
        Calls,
        /// Rows of [`TokensRow`].
        Tokens,
        /// Rows of [`BlockRow`].
        Blocks,
        /// Rows of [`QuestionRow`].
        Questions,
    }
}

impl EngineTable {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub(super) fn names<'a>() -> impl Iterator<Item = &'a str> {
        Self::VARIANTS.iter().map(Self::as_ref)
    }

    pub(super) fn schema(self) -> SchemaRef {
        match self {
            Self::Cells => CellRow::schema(),
            Self::Calls => CallRow::schema(),
            Self::Tokens => TokensRow::schema(),
            Self::Blocks => BlockRow::schema(),
            Self::Questions => QuestionRow::schema(),
        }
    }
}
