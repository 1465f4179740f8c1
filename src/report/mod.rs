//! What a run found, for people: report.html, two Markdown files and the terminal's last lines.
//!
//! Each of the `sections` reads some of a run's tables and says what they show, as the plain parts
//! of `document`. The modules of `render` write parts in one format each, and are the only places
//! that escape users' text. This file decides which sections go where. Sections know tables by
//! their names and columns, not by pipeline, and say nothing when a run lacks theirs.

mod document;
mod figures;
mod render;
mod run;
mod sections;

use std::path::Path;

use document::{Depth, Part};
use run::Run;
use sections::{classes, items, listings, metrics, overview, savings, tokens, tradeoff};

use crate::Result;
use crate::journal::RunFolder;

type Section = fn(&Run<'_>) -> Result<Vec<Part>>;

const PAGE: &[Section] = &[
    overview::title,
    overview::caveats,
    metrics::verdicts,
    tokens::dominant_block,
    overview::variants,
    savings::portfolio,
    metrics::tables,
    tradeoff::cost_against_error,
    savings::candidates,
    savings::distributions,
    listings::main_table,
    listings::details,
    classes::confusion,
    tokens::phases,
    tokens::blocks,
    overview::reasons,
    listings::remarks,
    items::side_by_side,
    overview::sources,
];

const COMPARISON: &[Section] =
    &[overview::title, overview::caveats, items::side_by_side, listings::remarks];

const SUMMARY: &[Section] = &[
    overview::title,
    overview::caveats,
    metrics::verdicts,
    tokens::dominant_block,
    overview::variants,
    savings::portfolio,
    metrics::tables,
    savings::candidates,
    listings::main_table,
    listings::details,
    tokens::phases,
    tokens::blocks,
    overview::reasons,
];

const CLOSING: &[Section] = &[
    savings::candidates,
    savings::portfolio,
    listings::main_table,
    items::first_disagreements,
    listings::remarks,
    overview::reasons,
    metrics::tables,
    tokens::phases,
    tokens::dominant_block,
    metrics::verdicts,
    overview::caveats,
];

/// Writes one self-contained page about the runs.
pub fn write_html(runs: &[RunFolder], path: &Path) -> Result<()> {
    Ok(fs_err::write(path, render::html(&compose(runs, PAGE, Depth::Full { runs: runs.len() })?))?)
}

/// The items side by side, as Markdown.
pub fn comparison_markdown(runs: &[RunFolder]) -> Result<String> {
    Ok(render::markdown(&compose(runs, COMPARISON, Depth::Full { runs: runs.len() })?))
}

/// The metrics, tokens and cost, as Markdown.
pub fn summary_markdown(runs: &[RunFolder]) -> Result<String> {
    Ok(render::markdown(&compose(runs, SUMMARY, Depth::Full { runs: runs.len() })?))
}

/// The summary that a run ends with in the terminal.
pub fn closing(run: &RunFolder) -> Result<String> {
    Ok(render::terminal(&compose(std::slice::from_ref(run), CLOSING, Depth::Brief)?))
}

fn compose(folders: &[RunFolder], sections: &[Section], depth: Depth) -> Result<Vec<Part>> {
    let runs: Vec<_> = folders.iter().map(|it| Run::read(it, depth)).collect::<Result<_>>()?;
    let mut parts = if runs.len() > 1 { metrics::across_runs(&runs) } else { Vec::new() };
    for (run, section) in itertools::iproduct!(&runs, sections) {
        parts.extend(section(run).map_err(|error| error.at(run.folder.dir.display()))?);
    }
    Ok(parts)
}
