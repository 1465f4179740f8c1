//! Tests of savings.
