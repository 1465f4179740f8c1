//! Comparing variants: metrics, intervals and tests.
