//! Whole runs against a server that keeps its own bill: caps, outages, batches and random histories.

mod apis;
mod batches;
mod caps;
mod histories;
mod outages;
mod pace;
mod till;

use itertools::Itertools;

use crate::support::{Output, Sandbox};
use till::{DOLLARS_PER_MILLION, Till};

/// A folder with the rows `0..items`, and the price of the model `m`.
fn with_rows(items: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let rows = (0..items).map(|id| format!("{id},x\n")).join("");
    let prices = format!("[prices.m]\ninput = {0}\noutput = {0}\n", DOLLARS_PER_MILLION);
    sandbox.write("rows.csv", format!("id,text\n{rows}")).write("prices.toml", prices);
    sandbox
}

/// Asks `item N x` about each row, into the folder `out`.
fn ask(till: &Till) -> String {
    ask_at(&till.server.url)
}

fn ask_at(url: &str) -> String {
    format!(
        "run ask --tickets rows.csv --set 'prompt=item {{{{ id }}}} {{{{ text }}}}' --out out \
         --config prices.toml --format json --variant a=openai:m@{url}/v1"
    )
}

impl Output {
    /// How many cells have this status.
    fn cells(&self, status: &str) -> u64 {
        self.json()["cells"][status].as_u64().unwrap_or(0)
    }

    /// What svep knows that it has spent, and the most that it can have.
    fn spend(&self) -> (f64, f64) {
        let json = self.json();
        (json["spent_usd"].as_f64().unwrap_or(0.0), json["spent_usd_at_most"].as_f64().unwrap())
    }

    #[track_caller]
    fn accounts_for(self, till: &Till) -> Self {
        let ((known, greatest), bill) = (self.spend(), till.bill());
        assert!(known <= bill + 1e-9 && bill <= greatest + 1e-9, "{known} <= {bill} <= {greatest}");
        self
    }
}

fn kill(mut child: std::process::Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}
