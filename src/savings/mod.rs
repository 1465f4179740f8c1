//! Finding savings: cost lines, the validator and its Monte Carlo, and the agents.

pub mod agents;
