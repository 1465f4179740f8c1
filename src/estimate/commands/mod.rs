//! The commands that come with `estimate` and `price`.

mod board;
mod check;
mod export;
mod guard;
mod scale;

use crate::cli::{Command, command};

const GROUP: &str = "Estimate tickets";

pub const COMMANDS: &[Command] = &[
    command!("scale", GROUP, scale::Args, format),
    command!("check", GROUP, check::Args, format),
    command!("export", GROUP, export::Args, format),
    command!("guard", GROUP, guard::Args, format, registry),
    command!("board", GROUP, board::Args, format),
];
