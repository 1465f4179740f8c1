//! Tests of the real binary, in one test program because linking is slow.

mod analysis;
mod board;
mod bundle;
mod docs;
mod engine;
mod estimate;
mod formats;
mod inputs;
mod providers;
mod report;
mod savings;
mod support;
mod tokens;
mod validate;
