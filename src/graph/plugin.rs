//! What a domain lends to a `model` node: rules for its replies, tools, and answers without a model.

use std::borrow::Cow;

use arrow::datatypes::SchemaRef;
use futures::future::BoxFuture;

use super::{Cell, Node, Variable};
use crate::model::{Message, OutputSchema, Said, Step, Tool, ToolCall};
use crate::table::{Row, Rows};
use crate::tokens::Block;
use crate::{Entry, Halt, Result, Tokens, entry};

/// A [`Rule`], a [`Toolbox`] or a [`StandIn`], under the name that pipeline files know it by.
pub struct Plugin<T: ?Sized> {
    /// Its name.
    pub name: &'static str,
    /// Makes it. The node has the keys that stand beside the name, and the ports of the `model` node.
    pub build: fn(&Node<'_>) -> Result<Box<T>>,
}

entry!(Plugin<dyn Rule>, "rule");
entry!(Plugin<dyn Toolbox>, "toolbox");
entry!(Plugin<dyn StandIn>, "stand_in");

impl<T: ?Sized> Plugin<T>
where
    Self: Entry,
{
    /// A plugin to add to a [`Registry`](crate::Registry).
    pub const fn new(name: &'static str, build: fn(&Node<'_>) -> Result<Box<T>>) -> Self {
        Self { name, build }
    }
}

/// A contract between a pipeline and a model: what the model is told, and which replies count.
///
/// It is a function of the row, which is [`Cell::row`], and never calls a model.
pub trait Rule: Send + Sync {
    /// The variables that [`Self::brief`] gives the prompt.
    fn variables(&self) -> &[&'static str] {
        &[]
    }

    /// The columns that it reads out of a reply. The node then gives these in place of `answer`.
    fn columns(&self) -> Option<SchemaRef> {
        None
    }

    /// Outputs that it adds to the node and pushes to, such as a record of what it mended.
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        Vec::new()
    }

    /// Adds to what the model is asked about this row.
    fn brief<'a>(&'a self, _cell: &Cell<'_>, _brief: &mut Brief<'a>) -> Result<(), Halt> {
        Ok(())
    }

    /// Holds a reply to the contract. An error is a fault of the row, and earns no retry.
    fn check(&self, cell: &Cell<'_>, reply: &str) -> Result<Checked>;
}

/// How a model is asked about one row. The node's keys fill it, and then its rules may change it.
pub struct Brief<'a> {
    /// The place of the first call.
    pub step: Step,
    /// Variables for the templates, which go before the row's columns.
    pub variables: Vec<(&'a str, Variable)>,
    /// Blocks that stand before the prompt.
    pub opening: Vec<Block>,
    /// The shape that the provider is asked to keep to.
    pub schema: Option<Cow<'a, OutputSchema>>,
    /// How many times the model may try.
    pub attempts: u32,
    /// No prompt is sent that would take the row's calls past this.
    pub token_limit: Option<Tokens>,
}

/// What a rule makes of a reply.
#[derive(Clone, Default)]
pub struct Checked {
    /// One row of [`Rule::columns`]. That of a rejected reply is seen only in `attempts`.
    pub row: Option<Rows>,
    /// What the model is told if it must try again. With none, the reply is accepted.
    pub errors: Vec<String>,
}

impl Checked {
    /// The reply keeps the contract, and this is what it says.
    pub fn accept(row: impl Row) -> Self {
        Self { row: Some(vec![row].into()), errors: Vec::new() }
    }

    /// The reply breaks the contract.
    pub fn reject(errors: Vec<String>) -> Self {
        Self { row: None, errors }
    }
}

impl<R: Row> From<Result<R, Vec<String>>> for Checked {
    fn from(read: Result<R, Vec<String>>) -> Self {
        read.map_or_else(Self::reject, Self::accept)
    }
}

/// Tools that a model can call.
pub trait Toolbox: Send + Sync {
    /// What is on offer for this row.
    fn tools(&self, cell: &Cell<'_>) -> &[Tool];

    /// Answers one call. A call that cannot be served gets a refusal that the model can act on.
    fn call<'a>(
        &'a self,
        cell: &'a Cell<'a>,
        step: &'a Step,
        call: &'a ToolCall,
    ) -> BoxFuture<'a, Result<Block, Halt>>;

    /// Outputs that it adds to the node and pushes to, such as a record of its calls.
    fn outputs(&self) -> Vec<(&'static str, SchemaRef)> {
        Vec::new()
    }
}

/// Answers in place of a model, by rule: for the `builtin` variants, and for plans.
pub trait StandIn: Send + Sync {
    /// The `builtin` models that it can be. A plan uses the first for a real model.
    fn names(&self) -> &'static [&'static str];

    /// What the model of that name says next.
    fn say(&self, cell: &Cell<'_>, name: &str, messages: &[Message]) -> Said;
}
