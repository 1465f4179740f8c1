//! What is settled once, and so is the same for every variant: the sources and the escalations.

use std::path::Path;

use itertools::Itertools;
use rayon::prelude::*;

use crate::documents::{Inventory, Listed, Repository, Source};
use crate::estimate::rules::risks;
use crate::estimate::tables::Escalation;
use crate::estimate::tickets::cells;
use crate::graph::{ITEM_ID, Node, ROWS, Tables};
use crate::table::{Row, array, column, text_at};
use crate::{Error, ItemId, Result};

/// The ticket column that overrides the rule of escalation.
const OVERRIDE: &str = "escalate";

/// Reads the folders that were given for the `inputs`.
pub fn manifest(node: &Node<'_>) -> Result<Tables> {
    let mut roots: Vec<(String, &Path)> = Vec::new();
    for input in node.key::<Vec<String>>("inputs")? {
        // Folders go by their input's name, so that moving one changes no prompt.
        for (path, number) in node.input(&input)?.iter().zip(1..) {
            let name = if number == 1 { input.clone() } else { format!("{input}-{number}") };
            roots.push((name, path));
        }
    }
    let mut manifest = Inventory::read(&roots)?;
    for (name, path) in roots.iter().filter(|(name, _)| name.starts_with("bundle")) {
        manifest.take_in_documents(name, path)?.into_iter().for_each(|it| node.run.notice(it));
    }
    let Inventory { listed, sources } = manifest;
    for (name, path) in &roots {
        if !sources.iter().any(|source| source.path.split('/').next() == Some(name)) {
            let error =
                Error::new("the folder holds nothing that agents can read").at(path.display());
            return Err(
                error.hint("hidden files, ignored files, links and binary files are left out")
            );
        }
    }
    let sources = Source::to_batch(&sources);
    node.run.record_hash("manifest", Repository::new(&sources)?.hash());
    Ok(vec![("files", Listed::to_batch(&listed)), ("sources", sources)])
}

/// Decides for each ticket whether it is escalated.
pub fn escalation(node: &Node<'_>) -> Result<Tables> {
    let tickets = node.setup(ROWS)?;
    let (titles, texts) = (array(&tickets, "title")?, array(&tickets, "text")?);
    let overrides = cells(&tickets, OVERRIDE).unwrap_or_default();
    let decide = |(row, item_id): (usize, ItemId)| {
        let [title, text] = [titles, texts].map(|array| text_at(array, row).unwrap_or_default());
        let risks = risks(title, text);
        let chosen = yes_or_no(overrides.get(row).map_or("", String::as_str))
            .map_err(|error| error.at(format_args!("ticket {item_id}, column `{OVERRIDE}`")))?;
        Ok(Escalation {
            item_id,
            escalated: chosen.unwrap_or(!risks.is_empty()),
            risks: (!risks.is_empty()).then(|| risks.iter().join(", ")),
            overridden: chosen.is_some(),
        })
    };
    let rows: Vec<Result<_>> =
        column(&tickets, ITEM_ID)?.into_par_iter().enumerate().map(decide).collect();
    Ok(vec![("escalations", Escalation::to_batch(&rows.into_iter().collect::<Result<Vec<_>>>()?))])
}

fn yes_or_no(cell: &str) -> Result<Option<bool>> {
    match cell.trim().to_lowercase().as_str() {
        "" => Ok(None),
        "yes" | "y" | "true" | "1" | "x" | "ja" => Ok(Some(true)),
        "no" | "n" | "false" | "0" | "nej" => Ok(Some(false)),
        _ => Err(Error::new(format!("`{cell}` is neither yes nor no"))
            .hint("leave it empty to let the rule decide")),
    }
}
