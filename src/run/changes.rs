//! What has changed since a run was last continued, in words for the user. No decision to pay rests on it.

use itertools::Itertools;

use super::rehearsal::Rehearsal;
use crate::graph::Sweep;
use crate::journal::{CellState, Manifest, RunFolder, VariantRecord};
use crate::model::Provider;
use crate::{CellKey, Result, Status};

/// The differences that can give a call another key, in words.
pub(super) fn differences(before: &Manifest, now: &Manifest) -> Vec<String> {
    let labels = now.hashes.keys().chain(before.hashes.keys()).unique();
    let hashes = labels.filter(|label| before.hashes.get(*label) != now.hashes.get(*label));
    let mut differences: Vec<_> = hashes.map(|label| format!("{label} changed")).collect();
    for (old, new) in kept_variants(before, now) {
        if old.fingerprint != new.fingerprint {
            let what =
                if new.provider.parse().is_ok_and(Provider::is_code) { "code" } else { "model" };
            differences.push(format!("the {what} or settings of `{}` changed", new.name));
        }
        let params = new.params.keys().chain(old.params.keys()).unique();
        let params = params.filter(|name| old.params.get(*name) != new.params.get(*name));
        differences.extend(params.map(|name| format!("the parameter `{name}` changed")));
    }
    for flag in ["column", "truth", "seed", "judge", "prefer"] {
        // A flag that a release did not have is as good as one that was not given.
        let [old, new] = [before, now].map(|run| {
            Some(&run.arguments[flag]).filter(|it| !it.is_null() && **it != serde_json::json!([]))
        });
        if old != new {
            differences.push(format!("--{flag} changed"));
        }
    }
    if before.svep_version != now.svep_version {
        differences
            .push(format!("svep was {} and is now {}", before.svep_version, now.svep_version));
    }
    differences.into_iter().unique().collect()
}

/// Each variant and the judge as they were and as they are, under whatever name.
fn kept_variants<'a>(
    before: &'a Manifest,
    now: &'a Manifest,
) -> impl Iterator<Item = (&'a VariantRecord, &'a VariantRecord)> {
    now.models().filter_map(|new| Some((before.models().find(|old| new.was(&old.name))?, new)))
}

fn url(variant: &VariantRecord) -> &str {
    variant.url.as_deref().unwrap_or("its vendor's own URL")
}

/// A changed URL alone is worth a word, and repays nothing.
pub(super) fn moved_endpoints(before: &Manifest, now: &Manifest) -> Vec<String> {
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

/// So is a model whose replies `--reuse` takes from another server.
pub(super) fn other_endpoints(earlier: &RunFolder, now: &Manifest) -> Vec<String> {
    let notice = |new: &VariantRecord| {
        let alike = || earlier.manifest.models().filter(|old| old.fingerprint == new.fingerprint);
        let old = alike().next().filter(|_| alike().all(|old| old.url != new.url))?;
        let (name, dir) = (&new.name, earlier.dir.display());
        Some(format!("the replies that `{name}` reuses from {dir} came from {}", url(old)))
    };
    now.models().filter_map(notice).collect()
}

/// Finds the variants that have only got another name, so that their replies and answers follow them.
pub(super) fn follow_renames(before: &Manifest, now: &mut Manifest, sweep: &mut Sweep) {
    let names = now.variants.iter().map(|variant| variant.name.clone()).collect_vec();
    let mut gone = before.variants.iter().filter(|old| !names.contains(&old.name)).collect_vec();
    // Results that are kept outlast their model, and so a lone variant's name too.
    let is_heir = sweep.graph.pipeline.keeps_results() && [names.len(), gone.len()] == [1, 1];
    for new in &mut now.variants {
        let is_alike = |old: &&VariantRecord| {
            is_heir || (old.fingerprint, &old.params) == (new.fingerprint, &new.params)
        };
        let kept = before.variants.iter().find(|old| old.name == new.name);
        let Some(old) = kept.or_else(|| Some(gone.remove(gone.iter().position(is_alike)?))) else {
            continue;
        };
        let former = old.former_names.iter().chain([&old.name]);
        new.former_names = former.filter(|name| !names.contains(name)).cloned().collect();
        let renamed = new.former_names.iter().map(|name| (name.clone(), new.name.clone()));
        sweep.reuse.renamed.extend(renamed);
    }
}

/// Says so if the run's tables are about to have fewer items.
pub(super) fn shrinking(
    before: &RunFolder,
    now: &Manifest,
    sweep: &Sweep,
) -> Result<Option<String>> {
    if before.manifest.published_at.is_none() || !before.has("items") || now.variants.is_empty() {
        return Ok(None);
    }
    let (had, has) = (before.table("items")?.num_rows()?, sweep.item_count());
    Ok((has < had).then(|| {
        format!(
            "the run had {had} items and now has {has}, so its tables shrink; the other items' replies \
             stay in the journal"
        )
    }))
}

/// What the user must agree to before the run continues, if anything.
pub(super) fn concern(
    before: &Manifest,
    now: &Manifest,
    sweep: &Sweep,
    rehearsal: &Rehearsal,
) -> Option<String> {
    let baselines = before.variants.first().zip(now.variants.first());
    let baseline = baselines.filter(|(old, new)| !new.was(&old.name)).map(|(old, new)| {
        format!("the baseline would change from `{}` to `{}`", old.name, new.name)
    });
    // `--retry-failed` is consent for the failed cells.
    let is_unasked = |(_, state): &&(CellKey, CellState)| {
        !(sweep.retry_failed && state.status == Some(Status::Failed))
    };
    let cells = counted(rehearsal.replacing.iter().filter(is_unasked).collect(), now);
    let repaid = cells.map(|cells| {
        format!("{cells} would be paid for again, because {}", causes(before, now).join(", and "))
    });
    let concerns = baseline.into_iter().chain(repaid).join("; ");
    (!concerns.is_empty()).then_some(concerns)
}

/// Such as `5 finished cells and 1 unfinished cell`. Work that variants share counts only where it is all.
fn counted(mut cells: Vec<&(CellKey, CellState)>, now: &Manifest) -> Option<String> {
    let is_of_variant =
        |(cell, _): &&(CellKey, CellState)| now.variants.iter().any(|it| it.name == cell.variant);
    if cells.iter().any(is_of_variant) {
        cells.retain(is_of_variant);
    }
    let finished =
        cells.iter().filter(|(_, state)| state.status.is_some_and(Status::is_finished)).count();
    let counts = [(finished, "finished"), (cells.len() - finished, "unfinished")];
    let in_words =
        |(count, kind)| format!("{count} {kind} cell{}", if count == 1 { "" } else { "s" });
    (!cells.is_empty())
        .then(|| counts.into_iter().filter(|(count, _)| *count > 0).map(in_words).join(" and "))
}

/// The likeliest reasons why requests are not what they were.
fn causes(before: &Manifest, now: &Manifest) -> Vec<String> {
    let mut causes = differences(before, now);
    if causes.is_empty() {
        let unhashed = now.hashes.iter().filter(|(_, hash)| hash.is_none());
        causes.extend(unhashed.map(|(label, _)| format!("something in {label} changed")));
    }
    if causes.is_empty() {
        let cause =
            "they rest on earlier inputs, prompts or settings, or on cells that are now run";
        causes.push(cause.to_owned());
    }
    causes
}
