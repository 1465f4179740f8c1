//! Merging shards: their journals are copied together and replayed as one run.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::{
    Arguments, Finished, changes, claim_new, manifest, prepare, publish, rehearse, runtime,
};
use crate::graph::{Mode, Pass, TableSink};
use crate::journal::{Journal, Lock, Manifest, RunFolder, Staging};
use crate::{Error, Registry, Result};

/// Replays the shards into the tables that one run would have left, and sends nothing. What no shard
/// has finished is pending, and the merged run can be continued. Paths in the shards' arguments are
/// read relative to the current folder.
pub fn merge(shards: &[RunFolder], out: &Path, registry: &Registry) -> Result<Finished> {
    let first = shards.first().ok_or_else(|| Error::new("there are no shards to merge"))?;
    let arguments = Arguments { shard: None, ..Arguments::stored_in(first)? };
    if shards.iter().any(|shard| shard.dir.canonicalize().ok() == out.canonicalize().ok()) {
        return Err(Error::new("this is one of the shards")
            .at("--out")
            .hint("merge into a folder of its own"));
    }
    for shard in &shards[1..] {
        shard.check_journal()?;
        let mut differences = differences(&first.manifest, &shard.manifest);
        if differences.is_empty() && common_to_shards(shard)? != common_to_shards(first)? {
            differences.push("they were started with other arguments".to_owned());
        }
        refuse(
            &differences,
            format_args!(
                "`{}` and `{}` are of different configurations",
                first.dir.display(),
                shard.dir.display()
            ),
        )?;
    }
    let _held: Vec<_> =
        shards.iter().map(|shard| &shard.dir).unique().map(|dir| Lock::take(dir)).try_collect()?;
    let files = shards.iter().map(|shard| Journal::file_names(&shard.dir));
    let mut files: Vec<_> = files.flatten_ok().try_collect()?;
    // An earlier merge of these shards is rebuilt, whatever they have been asked to do since.
    let is_of_these_shards = Journal::file_names(out)?.iter().all(|name| files.contains(name));
    let was_interrupted = is_of_these_shards && RunFolder::is_unfinished_merge(out)?;
    let existing = if was_interrupted { None } else { RunFolder::find(out)? };

    // The shards' pins are needed to build the graph, and `out` is not touched before it is built.
    let mut sweep = prepare::prepare(&arguments, Some(first), false, registry)?;
    let mut manifest = manifest::of(&arguments, &sweep)?;
    refuse(
        &differences(&as_of_this_release(&first.manifest, &manifest), &manifest),
        "the shards were run on other inputs than are here now",
    )?;
    changes::follow_renames(&first.manifest, &mut manifest, &mut sweep);
    let guards = prepare::guards(&arguments, &sweep)?;
    let lock = match &existing {
        Some(merged) => {
            if !is_of_these_shards {
                refuse(
                    &differences(&merged.manifest, &manifest),
                    format_args!("`{}` holds another run", out.display()),
                )?;
            }
            manifest.tables.clone_from(&merged.manifest.tables);
            Lock::take(out)?
        }
        None if was_interrupted => Lock::take(out)?,
        None => claim_new(out)?,
    };
    manifest.started_at =
        shards.iter().map(|shard| shard.manifest.started_at).min().unwrap_or(manifest.started_at);
    files.extend(Journal::file_names(out)?);
    manifest.journal_files = files.into_iter().sorted().dedup().collect();
    // Continuing with a part of the journals would pay for the rest again. So a new folder is no run
    // until they are all there, and an old one names them first, and is refused while it lacks any.
    let folder = RunFolder { dir: out.to_owned(), manifest };
    if existing.is_some() {
        folder.save(&lock)?;
    }
    shards.iter().try_for_each(|shard| Journal::copy(&shard.dir, out))?;
    folder.save(&lock)?;
    sweep.run.journal = Journal::open(out)?;
    sweep.run.settle_in(out)?;

    let sweep = Arc::new(sweep);
    let (runtime, tables) = (runtime()?, || TableSink::new(&sweep, Staging::create(out, &lock)?));
    let (pass, sink) = match runtime.block_on(rehearse(&sweep, Some(tables()?)))?.outcome {
        Some(replayed) => replayed,
        None => {
            let pass = Pass::new(&sweep, Mode::Replay);
            let sink = runtime.block_on(pass.run(tables()?))?;
            (pass, sink)
        }
    };
    let spent = sweep.models.spent_in(sweep.run.journal.index().tally().clone());
    Ok(Finished { spent, ..publish(sweep, pass, sink, folder, &lock, &guards)? })
}

/// A shard's `run.json` with svep's own version and pipelines as they are `now`. What an upgrade has
/// changed shows as pending cells.
fn as_of_this_release(shard: &Manifest, now: &Manifest) -> Manifest {
    let is_shipped = |label: &String| label.starts_with("svep:");
    let theirs = shard.hashes.iter().filter(|(label, _)| !is_shipped(label));
    let hashes = theirs.chain(now.hashes.iter().filter(|(label, _)| is_shipped(label)));
    let hashes = hashes.map(|(label, hash)| (label.clone(), *hash)).collect();
    Manifest { svep_version: now.svep_version.clone(), hashes, ..shard.clone() }
}

/// The arguments that all shards must have alike. Models and inputs are compared by their hashes instead,
/// since each machine may have its own paths and its own server.
fn common_to_shards(run: &RunFolder) -> Result<impl PartialEq + use<>> {
    let Arguments { repeats, limit, r#where, shard, primary, margin, fail_if, .. } =
        Arguments::stored_in(run)?;
    Ok((repeats, limit, r#where, shard.map(|shard| shard.count), primary, margin, fail_if))
}

fn differences(a: &Manifest, b: &Manifest) -> Vec<String> {
    let mut differences = changes::differences(a, b);
    if a.pipeline != b.pipeline {
        differences = vec![format!("the pipeline is `{}` and `{}`", a.pipeline, b.pipeline)];
    }
    if !a
        .variants
        .iter()
        .map(|variant| &variant.name)
        .eq(b.variants.iter().map(|variant| &variant.name))
    {
        differences.push("the variants differ".to_owned());
    }
    differences
}

fn refuse(differences: &[String], what: impl std::fmt::Display) -> Result<()> {
    if differences.is_empty() {
        return Ok(());
    }
    Err(Error::new(format!("{what}: {}", differences.join(", and ")))
        .hint("merge shards that differ only in --shard"))
}
