//! What this domain adds to a registry.

use include_dir::{Dir, DirEntry, include_dir};

use super::{agents, cut, operators, report, verdicts};
use crate::Registry;
use crate::cli::{Command, ExampleInput, command};
use crate::graph::Shipped;

static PIPELINES: [Shipped; 4] = [
    Shipped {
        name: "bundle",
        files: include_dir!("$CARGO_MANIFEST_DIR/pipelines/bundle"),
        example: "--bundle fixtures/tender/bundle",
    },
    Shipped {
        name: "validate",
        files: include_dir!("$CARGO_MANIFEST_DIR/pipelines/validate"),
        example: "--costs fixtures/tender/costs.csv --mandate fixtures/tender/mandate.json",
    },
    Shipped {
        name: "savings",
        files: include_dir!("$CARGO_MANIFEST_DIR/pipelines/savings"),
        example: "--bundle fixtures/tender/bundle --mandate fixtures/tender/mandate.json \
                  --config fixtures/savings/contexts.toml",
    },
    Shipped {
        name: "ledger",
        files: include_dir!("$CARGO_MANIFEST_DIR/pipelines/ledger"),
        example: "--verdicts fixtures/savings/verdicts-format-1.jsonl",
    },
];

static INPUTS: [ExampleInput; 2] = [
    ExampleInput(DirEntry::Dir(Dir::new(
        "fixtures/tender",
        include_dir!("$CARGO_MANIFEST_DIR/fixtures/tender").entries(),
    ))),
    ExampleInput(DirEntry::Dir(Dir::new(
        "fixtures/savings",
        include_dir!("$CARGO_MANIFEST_DIR/fixtures/savings").entries(),
    ))),
];

const CUT: Command = command!("cut", "Find savings", cut::Args, format);

/// Adds the pipelines `bundle`, `validate`, `savings` and `ledger`, all that they name, and `svep cut`.
pub fn register(registry: &mut Registry) {
    registry.add_all(&PIPELINES).add_all(&INPUTS).add(&CUT).add_all(report::SECTIONS);
    registry.add_all(operators::OPERATORS).add_all(verdicts::OPERATORS);
    agents::register(registry);
}
