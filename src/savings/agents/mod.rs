//! The agents that explore a bundle, debate, and propose savings.

use crate::graph::Operator;

/// The operators of the pipeline `savings`.
pub const OPERATORS: &[Operator] = &[];
