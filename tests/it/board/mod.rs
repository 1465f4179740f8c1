//! Tickets from Asana and `svep board`, against an Asana on loopback.

mod asana;
mod pricing;
mod reading;

use std::process::Command;

use crate::support::{Output, Sandbox};
use asana::{Asana, TOKEN};

/// A sandbox whose `svep` knows of one board.
struct Office {
    sandbox: Sandbox,
    asana: Asana,
}

impl Office {
    fn with_tasks(count: usize) -> Self {
        Self { sandbox: Sandbox::new(), asana: Asana::with_tasks(count) }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.sandbox.command(arguments);
        command.env("ASANA_BASE_URL", format!("{}/api/1.0", self.asana.server.url));
        command.env("ASANA_ACCESS_TOKEN", TOKEN);
        command
    }

    fn svep(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap().into()
    }
}
