//! What has changed since a run was last continued, and what that would cost again.

use std::sync::Arc;

use itertools::Itertools;

use crate::graph::{CellRun, Mode, Pass, Sink, Sweep};
use crate::journal::{Manifest, VariantRecord};
use crate::{Result, Status};

/// The differences that can give a call another key, in words.
pub(super) fn differences(before: &Manifest, now: &Manifest) -> Vec<String> {
    let labels = now.hashes.keys().chain(before.hashes.keys()).unique();
    let hashes = labels.filter(|label| before.hashes.get(*label) != now.hashes.get(*label));
    let mut differences: Vec<_> = hashes.map(|label| format!("{label} changed")).collect();
    for (old, new) in kept_variants(before, now) {
        if old.fingerprint != new.fingerprint {
            differences.push(format!("the model or settings of `{}` changed", new.name));
        }
        let params = new.params.keys().chain(old.params.keys()).unique();
        let params = params.filter(|name| old.params.get(*name) != new.params.get(*name));
        differences.extend(params.map(|name| format!("the parameter `{name}` changed")));
    }
    for flag in ["column", "truth", "seed"]
        .into_iter()
        .filter(|flag| before.arguments[flag] != now.arguments[flag])
    {
        differences.push(format!("--{flag} changed"));
    }
    if before.svep_version != now.svep_version {
        differences
            .push(format!("svep was {} and is now {}", before.svep_version, now.svep_version));
    }
    differences.into_iter().unique().collect()
}

fn kept_variants<'a>(
    before: &'a Manifest,
    now: &'a Manifest,
) -> impl Iterator<Item = (&'a VariantRecord, &'a VariantRecord)> {
    now.variants
        .iter()
        .filter_map(|new| Some((before.variants.iter().find(|old| old.name == new.name)?, new)))
}

/// A changed URL alone is worth a word, and repays nothing.
pub(super) fn moved_endpoints(before: &Manifest, now: &Manifest) -> Vec<String> {
    let url = |variant: &VariantRecord| {
        variant.url.clone().unwrap_or_else(|| "its vendor's own URL".to_owned())
    };
    let moved = kept_variants(before, now)
        .filter(|(old, new)| old.url != new.url && old.fingerprint == new.fingerprint);
    let notice = |(old, new): (&VariantRecord, &VariantRecord)| {
        format!(
            "the URL of `{}` changed from {} to {}; its answers so far are kept",
            new.name,
            url(old),
            url(new)
        )
    };
    moved.map(notice).collect()
}

/// `run` takes its caps as they are typed, where `resume` keeps the stored ones.
pub(super) fn dropped_caps(before: &Manifest, now: &Manifest) -> Vec<String> {
    let caps = ["max_cost", "max_tokens"].into_iter();
    let dropped =
        caps.filter(|cap| !before.arguments[cap].is_null() && now.arguments[cap].is_null());
    dropped
        .map(|cap| {
            format!(
                "the run's earlier --{} {} is not given now, and no longer holds",
                cap.replace('_', "-"),
                before.arguments[cap]
            )
        })
        .collect()
}

/// What the user must agree to before the run continues, if anything.
pub(super) async fn needs_consent(
    before: &Manifest,
    now: &Manifest,
    sweep: &Arc<Sweep>,
) -> Result<Option<String>> {
    let mut concerns = Vec::new();
    if let (Some(old), Some(new)) = (before.variants.first(), now.variants.first())
        && old.name != new.name
    {
        concerns.push(format!("the baseline would change from `{}` to `{}`", old.name, new.name));
    }

    // Only a replay can tell which cells a change reaches. It is skipped when nothing can have changed.
    let mut causes = differences(before, now);
    if causes.is_empty() {
        let unhashed = now.hashes.iter().filter(|(_, hash)| hash.is_none());
        causes.extend(unhashed.map(|(label, _)| format!("something in {label} changed")));
    }
    if causes.is_empty() && kept_variants(before, now).count() < now.variants.len() {
        causes.push("a variant has the name of an earlier one, with other settings".to_owned());
    }
    if causes.is_empty()
        && ["where", "limit", "shard", "repeats"]
            .iter()
            .any(|flag| before.arguments[flag] != now.arguments[flag])
    {
        causes.push("they were answered under earlier inputs, prompts or settings".to_owned());
    }
    if !causes.is_empty() && sweep.run.journal.index().has_finished_cells() {
        let cells = missing(sweep).await?.had_finished;
        if cells > 0 {
            let plural = if cells == 1 { "" } else { "s" };
            concerns.push(format!(
                "{cells} finished cell{plural} would be paid for again, because {}",
                causes.join(", and ")
            ));
        }
    }
    Ok((!concerns.is_empty()).then(|| concerns.join("; ")))
}

/// Whether any cell needs a call that the journal does not have.
pub(super) async fn needs_calls(sweep: &Arc<Sweep>) -> Result<bool> {
    Ok(missing(sweep).await?.cells > 0)
}

async fn missing(sweep: &Arc<Sweep>) -> Result<Missing> {
    Pass::new(sweep, Mode::Replay).run(Missing::default()).await
}

/// Counts the cells that need a call.
#[derive(Default)]
struct Missing {
    cells: u64,
    had_finished: u64,
}

impl Sink for Missing {
    fn take(&mut self, cells: Vec<CellRun>) -> Result<()> {
        for cell in cells.iter().filter(|cell| cell.needs_call && !cell.is_shared()) {
            self.cells += 1;
            self.had_finished += u64::from(cell.before.status.is_some_and(Status::is_finished));
        }
        Ok(())
    }
}
