//! The operators `savings.read_verdicts`, `savings.keep_verdicts` and `savings.ledger`.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;

use super::{Decision, Verdict, latest, seeds, store};
use crate::documents::Bundle;
use crate::graph::{CellOperator, Node, ROWS, Tables, computed};
use crate::savings::agents::NoKeys;
use crate::table::{Row, row};
use crate::{Error, Halt, Result};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The input that may name the store.
    input: String,
    /// Whether a store that does not exist is a mistake, and not a new one.
    #[serde(default)]
    must_exist: bool,
}

impl Config {
    fn store<'a>(node: &Node<'a>) -> Result<Option<&'a Path>> {
        let Self { input, must_exist } = node.config()?;
        match node.input(&input)?.first() {
            Some(path) if must_exist && !path.exists() => {
                Err(Error::new("there is no such verdict store").at(path.display()))
            }
            path => Ok(path.map(PathBuf::as_path)),
        }
    }
}

row! {
    /// A verdict that no prompt can be given.
    struct UnusableRow {
        /// The concept that states it, or its key in the store.
        origin: String,
        /// What it lacks.
        problem: String,
    }
}

/// Gives `verdicts`: the seeds of the bundles on the optional ports `mounts` and `documents`, and the
/// store as the run first found it. `unusable` lists those that can teach nothing.
pub fn read(node: &Node<'_>) -> Result<Tables> {
    let path = Config::store(node)?;
    let bundles = if node.has("mounts") { Bundle::on_ports(node)? } else { Vec::new() };
    let seeds = bundles.iter().flat_map(|bundle| {
        bundle.verdicts().iter().map(move |concept| {
            let origin = seeds::origin(bundle, concept);
            seeds::read(bundle, concept).map_err(|problem| UnusableRow { origin, problem })
        })
    });
    let (mut verdicts, mut unusable): (Vec<_>, Vec<_>) = seeds.partition_result();
    if let Some(path) = path {
        verdicts.extend(pinned(node, path)?);
    }
    let is_bare = |verdict: &&Verdict| verdict.measure.is_none() && verdict.codes().is_empty();
    unusable.extend(verdicts.iter().filter(is_bare).map(|verdict| UnusableRow {
        origin: verdict.origin.as_ref().unwrap_or(&verdict.verdict_key).clone(),
        problem: "it names neither a measure nor codes".to_owned(),
    }));
    if let [UnusableRow { origin, problem }, ..] = &unusable[..] {
        let count = unusable.len();
        node.run
            .notice(format!("verdicts that cannot be used: {count}, such as {origin}: {problem}"));
    }
    Ok(vec![
        ("verdicts", Verdict::to_batch(&verdicts)),
        ("unusable", UnusableRow::to_batch(&unusable)),
    ])
}

/// The store is read on every pass all the same, so that one which could not be added to is refused now.
fn pinned(node: &Node<'_>, path: &Path) -> Result<Vec<Verdict>> {
    let (now, name) = (store::read(path)?, path.display().to_string());
    if now.torn_at.is_some() {
        node.run.notice(format!(
            "the last line of {name} was not written in full, and is left out; \
             continuing the run that gave that verdict stores it again"
        ));
    }
    let (first_name, verdicts) =
        node.run.pinned("verdicts", || Ok((name.clone(), now.verdicts)))?;
    if first_name != name {
        node.run.notice(format!(
            "new verdicts go to {name}, and the agents still see {first_name} \
             as this run first found it"
        ));
    }
    Ok(verdicts)
}

/// Appends the verdicts on its port `rows` to the store, if there is one.
pub fn keep(node: &Node<'_>) -> Result<Box<dyn CellOperator>> {
    let path = Config::store(node)?.map(PathBuf::from);
    node.expect::<Verdict>(ROWS)?;
    node.despite_halts();
    computed([("verdicts", Verdict::schema())], move |cell| {
        let verdicts = cell.rows::<Verdict>(ROWS)?;
        cell.push("verdicts", verdicts.clone());
        match path.as_ref().filter(|_| cell.is_live() && !verdicts.is_empty()) {
            // The journal has the verdicts, so continuing the run tries again.
            Some(path) => store::append(path, &verdicts).map_err(Halt::pending),
            None => Ok(()),
        }
    })
}

/// The candidates whose latest verdict, among those on its port `rows`, is an approval.
pub fn ledger(node: &Node<'_>) -> Result<Tables> {
    let NoKeys {} = node.config()?;
    node.expect::<Verdict>(ROWS)?;
    let mut verdicts = latest(node.table(ROWS)?.rows()?);
    verdicts.retain(|verdict| verdict.decision == Decision::Approved);
    Ok(vec![("ledger", Verdict::to_batch(&verdicts))])
}
