//! What the specifier and the assessor may read.
//!
//! The `manifest` is read from disk once. The `tools` answer from that copy and never touch the file
//! system, so no path that a model names can reach anything else, and all variants read the same bytes.

mod manifest;
mod tools;

pub(super) use manifest::{Listed, Manifest, Source};
pub(super) use tools::Library;
