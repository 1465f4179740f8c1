//! SQL over a set of tables.
