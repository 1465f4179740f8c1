//! `svep cut`.

use super::{Exit, Format};
use crate::Result;

#[derive(Debug, clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _format: Format) -> Result<Exit> {
        crate::bail!("`svep cut` is not built yet")
    }
}
