//! What a run found, for people: report.html, two Markdown files and the terminal's last lines.
//!
//! Each of the `sections` reads some of a run's tables and says what they show, as the plain parts
//! of `document`. The modules of `render` write parts in one format each, and are the only places
//! that escape users' text. This file decides which sections go where. What is particular to a
//! pipeline is in the `[report]` of its file, which `listings` shows.

pub(crate) mod document;
pub(crate) mod figures;
mod render;
pub(crate) mod run;
pub(crate) mod sections;

use std::path::Path;

use document::{Depth, Part};
pub use listings::check;
use run::Run;
use sections::{classes, items, listings, metrics, overview, tokens, tradeoff};

use crate::journal::RunFolder;
use crate::{Registry, Result};

type Section = fn(&Run<'_>) -> Result<Vec<Part>>;

const PAGE: &[Section] = &[
    overview::title,
    overview::caveats,
    metrics::verdicts,
    tokens::dominant_block,
    overview::variants,
    listings::headlines,
    metrics::tables,
    tradeoff::cost_against_error,
    listings::results,
    listings::charts,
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
    listings::headlines,
    metrics::tables,
    listings::results,
    listings::details,
    tokens::phases,
    tokens::blocks,
    overview::reasons,
];

const CLOSING: &[Section] = &[
    listings::results,
    listings::headlines,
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
pub fn write_html(runs: &[RunFolder], path: &Path, registry: &Registry) -> Result<()> {
    Ok(fs_err::write(
        path,
        render::html(&compose(runs, PAGE, Depth::Full { runs: runs.len() }, registry)?),
    )?)
}

/// The items side by side, as Markdown.
pub fn comparison_markdown(runs: &[RunFolder], registry: &Registry) -> Result<String> {
    Ok(render::markdown(&compose(runs, COMPARISON, Depth::Full { runs: runs.len() }, registry)?))
}

/// The metrics, tokens and cost, as Markdown.
pub fn summary_markdown(runs: &[RunFolder], registry: &Registry) -> Result<String> {
    Ok(render::markdown(&compose(runs, SUMMARY, Depth::Full { runs: runs.len() }, registry)?))
}

/// The summary that a run ends with in the terminal.
pub fn closing(run: &RunFolder, registry: &Registry) -> Result<String> {
    Ok(render::terminal(&compose(std::slice::from_ref(run), CLOSING, Depth::Brief, registry)?))
}

fn compose(
    folders: &[RunFolder],
    sections: &[Section],
    depth: Depth,
    registry: &Registry,
) -> Result<Vec<Part>> {
    let runs: Vec<_> =
        folders.iter().map(|it| Run::read(it, depth, registry)).collect::<Result<_>>()?;
    let mut parts = if runs.len() > 1 { metrics::across_runs(&runs) } else { Vec::new() };
    for (run, section) in itertools::iproduct!(&runs, sections) {
        parts.extend(section(run).map_err(|error| error.at(run.folder.dir.display()))?);
    }
    Ok(parts)
}
