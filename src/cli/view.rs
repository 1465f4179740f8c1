//! `svep view`.

use std::path::PathBuf;

use super::{Exit, output};
use crate::view::Viewer;
use crate::{Registry, Result};

/// Look at runs in a browser: overview, items, transcripts and progress. Calls no model.
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  svep view
  svep view runs/first
  svep view runs/monday runs/tuesday --port 8400")]
pub struct Args {
    /// Run folders, or folders that hold them.
    #[arg(value_name = "DIR", default_value = ".")]
    dirs: Vec<PathBuf>,
    /// The port on 127.0.0.1 [default: any that is free].
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

impl Args {
    pub fn run(self, registry: &Registry) -> Result<Exit> {
        let viewer = Viewer::bind(self.dirs, self.port, registry)?;
        output::print(&viewer.address()?)?;
        output::notice("Open that address in a browser. Ctrl-C ends the viewer.");
        viewer.serve().map(|()| Exit::Success)
    }
}
