//! Estimating tickets: the rules, and their operators.
