//! Tests of the real binary, in one test program because linking is slow.

// Some of `support` serves only the domains' tests.
#![cfg_attr(not(all(feature = "estimate", feature = "savings")), allow(dead_code, unused_imports))]

mod analysis;
#[cfg(feature = "estimate")]
mod board;
#[cfg(feature = "savings")]
mod bundle;
#[cfg(all(feature = "estimate", feature = "savings"))]
mod docs;
#[cfg(all(feature = "estimate", feature = "savings"))]
mod documents;
mod engine;
#[cfg(feature = "estimate")]
mod estimate;
#[cfg(all(feature = "estimate", feature = "savings"))]
mod formats;
mod inputs;
mod layers;
mod money;
mod providers;
mod report;
#[cfg(feature = "savings")]
mod savings;
mod support;
mod tokens;
#[cfg(feature = "savings")]
mod validate;
