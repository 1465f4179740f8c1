//! What was run, how far it came, and where its numbers are.

use indexmap::IndexMap;
use itertools::Itertools;

use super::{headed, left_out};
use crate::journal::VariantRecord;
use crate::report::document::{Datum, PageTable, Part, Tone};
use crate::report::figures::{self, clip, counted, line, number};
use crate::report::links::address;
use crate::report::run::RunView;
use crate::table::{array, text_at};
use crate::{Result, Status};

pub fn title(run: &RunView<'_>) -> Result<Vec<Part>> {
    let (manifest, variants) = (&run.folder.manifest, run.variants());
    let title = match variants[..] {
        [baseline, other] => format!("{other} against {baseline}"),
        [baseline, _, ..] => format!("{} variants against {baseline}", variants.len() - 1),
        [only] if run.calls_models() => format!("Results of {only}"),
        _ => figures::words(&manifest.pipeline),
    };
    let facts = [
        Some(format!("Pipeline {}", manifest.pipeline)),
        run.is_sweep().then(|| counted(run.items, "item")),
        (run.repeats > 1).then(|| counted(run.repeats, "repeat")),
        Some(manifest.started_at.format("%-d %B %Y, %H:%M UTC").to_string()),
        Some(format!("run {}", run.name)),
    ];
    let (facts, address) =
        (facts.iter().flatten().join(" · "), address(&run.name, "overview", &[]));
    Ok(vec![Part::Title { title, facts, address }])
}

pub fn caveats(run: &RunView<'_>) -> Result<Vec<Part>> {
    let manifest = &run.folder.manifest;
    let caution =
        |lead: &str, text| Part::Callout { tone: Tone::Caution, lead: lead.to_owned(), text };
    let mut parts = Vec::new();
    let unfinished =
        manifest.cells.iter().filter(|(status, count)| status.is_open() && **count > 0);
    let unfinished = unfinished
        .map(|(status, count)| format!("{} {status}", number(*count as f64)))
        .join(" and ");
    if !unfinished.is_empty() {
        let cells = counted(manifest.cells.values().sum::<u64>() as usize, "cell");
        let text = format!("The metrics leave out what is unfinished: {unfinished} of {cells}.");
        parts.push(caution("Partial run.", text));
    }
    let stand_ins = manifest.models().filter(|it| it.stand_in).map(|it| &it.name).collect_vec();
    if run.calls_models() && !stand_ins.is_empty() {
        let lead = match stand_ins.len() == manifest.models().count() {
            true => "No language model was called.".to_owned(),
            false => format!("No language model was called for {}.", stand_ins.iter().join(", ")),
        };
        let text =
            "A stand-in answers by rule or script, so its figures say nothing of a real model.";
        parts.push(caution(&lead, text.to_owned()));
    }
    Ok(parts)
}

pub fn variants(run: &RunView<'_>) -> Result<Vec<Part>> {
    if !run.is_sweep() {
        return Ok(Vec::new());
    }
    let variants = &run.folder.manifest.variants;
    let row = |variant: &VariantRecord| {
        let is_common = |(name, value): &(&String, _)| {
            variants.iter().all(|it| it.params.get(*name) == Some(*value))
        };
        let own = variant.params.iter().filter(|param| !is_common(param));
        let own = own
            .map(|(name, value)| format!("{name} = {}", line(&figures::value(value), 160)))
            .join("\n");
        let model = run.calls_models().then(|| format!("{}:{}", variant.provider, variant.model));
        vec![
            Datum::text(&variant.name).marked(true),
            Datum::text(if *variant.name == *run.variants()[0] && variants.len() > 1 {
                "baseline"
            } else {
                ""
            }),
            Datum::text(model.unwrap_or_default()),
            Datum::text(own),
        ]
    };
    let models = run.folder.manifest.models();
    let sheet = PageTable::new(["Variant", "Role", "Model", "Its own settings"], models.map(row));
    Ok(headed("Variants", [Part::Table(sheet.without_blank_columns())]))
}

/// Why cells are not done, the commonest reasons first.
pub fn reasons(run: &RunView<'_>) -> Result<Vec<Part>> {
    const COLUMNS: [&str; 4] = ["item_id", "variant", "status", "reason"];
    if run
        .folder
        .manifest
        .cells
        .iter()
        .all(|(status, count)| matches!(status, Status::Done | Status::Skipped) || *count == 0)
    {
        return Ok(Vec::new());
    }
    let cells = run.folder.table("cells")?.select(&COLUMNS)?;
    let columns: Vec<_> = COLUMNS.iter().map(|name| array(&cells, name)).try_collect()?;
    let mut groups = IndexMap::<_, (usize, &str)>::new();
    for row in 0..cells.num_rows() {
        let [item, variant, status, reason] =
            [0, 1, 2, 3].map(|it| text_at(columns[it], row).unwrap_or_default());
        if status != Status::Done.as_ref() && status != Status::Skipped.as_ref() {
            groups.entry([variant, status, reason]).or_insert((0, item)).0 += 1;
        }
    }
    groups.sort_by(|a, (of_a, _), b, (of_b, _)| of_b.cmp(of_a).then(a.cmp(b)));
    let row = |([variant, status, reason], (count, item)): (&[&str; 3], &(usize, &str))| {
        let count = Datum::number(number(*count as f64))
            .link(run.items_with(&[("variant", *variant), ("outcome", *status)]));
        vec![
            Datum::text(variant),
            Datum::text(status),
            count,
            Datum::text(item).link(run.item(item)),
            Datum::text(clip(reason, 600)),
        ]
    };
    let shown = run.most(4, 25);
    let sheet = PageTable::new(
        ["Variant", "Status", "Cells", "Such as", "Reason"],
        groups.iter().take(shown).map(row),
    );
    let parts = [Part::Table(sheet)].into_iter().chain(left_out(shown, groups.len(), "cells"));
    Ok(headed("Cells that are not done", parts))
}

pub fn sources(run: &RunView<'_>) -> Result<Vec<Part>> {
    let manifest = &run.folder.manifest;
    let files = manifest.tables.iter().join(", ");
    let version = &manifest.svep_version;
    Ok(headed(
        "Sources",
        [Part::Note(format!("Made by svep {version} from the run's parquet tables: {files}."))],
    ))
}
