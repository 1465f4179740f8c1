//! The operators `savings.read_verdicts` and `savings.keep_verdicts`.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{KIND, Verdict, seeds, store};
use crate::graph::{CellOperator, Form, Node, ROWS, Tables, computed};
use crate::savings::operators::bundles;
use crate::table::{Row, row};
use crate::{Error, Halt, Result};

/// The store that the input under the key `input` names. One that does not exist is new, unless it `must_exist`.
fn store_of<'a>(node: &Node<'a>) -> Result<Option<&'a Path>> {
    let must_exist = node.key_or_default("must_exist")?;
    match node.input(&node.key::<String>("input")?)?.first() {
        Some(path) if must_exist && !path.exists() => {
            Err(Error::new("there is no such verdict store").at(path.display()))
        }
        path => Ok(path.map(PathBuf::as_path)),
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

/// Gives `verdicts`: the seeds of the bundles on the optional ports `mounts` and `documents`, the store
/// and the inbox. If they are `pinned`, only `latest` has those that came after the run began. `unusable` lists those that can teach nothing.
pub fn read(node: &Node<'_>) -> Result<Tables> {
    let path = store_of(node)?;
    let bundles = bundles(node)?;
    let seeds = bundles.iter().flat_map(|bundle| {
        bundle.verdicts().iter().map(move |concept| {
            let origin = seeds::origin(bundle, concept);
            seeds::read(bundle, concept).map_err(|problem| UnusableRow { origin, problem })
        })
    });
    let (mut verdicts, mut unusable): (Vec<_>, Vec<_>) = seeds.partition_result();
    let stored = path.map(|path| stored(node, path)).transpose()?.unwrap_or_default();
    let filed = filed(node, &stored)?;
    let latest = [&verdicts[..], &stored, &filed].concat();
    // Verdicts that go into prompts must not change when the run continues.
    if node.key_or_default("pinned")? {
        verdicts.extend(path.map_or(Ok(Vec::new()), |path| as_first_found(node, path, stored))?);
        verdicts.extend(node.run.pinned("verdicts in the inbox", || Ok(filed))?);
    } else {
        verdicts.clone_from(&latest);
    }
    let is_bare = |verdict: &&Verdict| verdict.measure.is_none() && verdict.codes().count() == 0;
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
        ("latest", Verdict::to_batch(&latest)),
        ("unusable", UnusableRow::to_batch(&unusable)),
    ])
}

/// The verdicts in the inbox that the store does not have, whatever their files' dates.
fn filed(node: &Node<'_>, stored: &[Verdict]) -> Result<Vec<Verdict>> {
    let forms = node.run.inbox.iter().flat_map(|inbox| inbox.answered(KIND));
    let read = |form: &Form| {
        let damaged = |error: Error| error.at(form.path.display()).hint("leave `about:` as it was");
        Verdict::filed(form).map_err(damaged).transpose()
    };
    let is_new = |form: &Verdict| {
        let on_it = stored.iter().filter(|old| old.subject() == form.subject());
        let is_stored = on_it.clone().any(|old| form.repeats(old));
        let last = on_it.max_by_key(|old| old.decided_at);
        if is_stored && last.is_some_and(|last| !form.repeats(last)) {
            node.run.notice(format!(
                "a later verdict has replaced the one in {}; to give it anew, change its words",
                form.origin.as_deref().unwrap_or_default()
            ));
        }
        !is_stored
    };
    forms.filter_map(read).filter_ok(is_new).collect()
}

fn stored(node: &Node<'_>, path: &Path) -> Result<Vec<Verdict>> {
    let (now, name) = (store::read(path)?, path.display().to_string());
    if now.torn_at.is_some() {
        node.run.notice(format!(
            "the last line of {name} was not written in full, and is left out; \
             continuing the run that gave that verdict stores it again"
        ));
    }
    Ok(now.verdicts)
}

fn as_first_found(node: &Node<'_>, path: &Path, now: Vec<Verdict>) -> Result<Vec<Verdict>> {
    let name = path.display().to_string();
    let (first_name, verdicts) = node.run.pinned("verdicts", || Ok((name.clone(), now)))?;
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
    let path = store_of(node)?.map(PathBuf::from);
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
