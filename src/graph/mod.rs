//! Pipeline file to checked graph to execution.
