//! `run.json` for a sweep that has yet to publish anything.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::Arguments;
use crate::graph::{JUDGE, Sweep, Variant};
use crate::journal::{FORMAT, Manifest, VariantRecord};
use crate::model::Model;
use crate::{Hash, Result};

/// A parameter's value is shown in `run.json` if it is no longer than this, and else its hash is.
const SHOWN_BYTES: usize = 2000;

pub(super) fn of(arguments: &Arguments, sweep: &Sweep) -> Result<Manifest> {
    Ok(Manifest {
        format_version: FORMAT,
        svep_version: env!("CARGO_PKG_VERSION").to_owned(),
        pipeline: sweep.graph.pipeline.name.clone(),
        arguments: serde_json::to_value(arguments)?,
        working_dir: std::env::current_dir()?,
        variants: if sweep.graph.has_cells() {
            sweep.run.variants.iter().map(|it| variant_record(sweep, it)).collect()
        } else {
            Vec::new()
        },
        judge: arguments.judge_model.as_ref().map(|_| {
            variant_record(sweep, &Variant { name: JUDGE.into(), params: Default::default() })
        }),
        phases: sweep.graph.phases.iter().map(ToString::to_string).collect(),
        nodes: sweep.graph.outline(),
        planned_cells: Some(sweep.cells()),
        report: sweep.graph.pipeline.report.clone(),
        hashes: hashes(sweep)?,
        started_at: chrono::Utc::now(),
        published_at: None,
        tables: Vec::new(),
        journal_files: Vec::new(),
        cells: Default::default(),
        completed: false,
    })
}

fn variant_record(sweep: &Sweep, variant: &Variant) -> VariantRecord {
    let models: Vec<&Model> = sweep.models.of_variant(&variant.name).collect();
    let set = variant
        .params
        .iter()
        .filter(|(name, value)| !sweep.graph.pipeline.params[*name].is_default(value));
    let shown = |value: &serde_json::Value| match value.to_string() {
        long if long.len() > SHOWN_BYTES => {
            format!("{} bytes with hash {}", long.len(), Hash::of(long)).into()
        }
        _ => value.clone(),
    };
    VariantRecord {
        name: variant.name.clone(),
        former_names: Vec::new(),
        provider: models.iter().map(|model| model.provider()).unique().join(", "),
        model: models.iter().map(|model| model.name()).unique().join(", "),
        url: models.iter().find_map(|model| model.url()).map(str::to_owned),
        stand_in: models.iter().all(|model| model.is_stand_in()),
        fingerprint: Hash::of_json(
            &models.iter().map(|model| model.fingerprint()).collect::<Vec<_>>(),
        ),
        params: set.map(|(name, value)| (name.clone(), shown(&value.value))).collect(),
    }
}

fn hashes(sweep: &Sweep) -> Result<IndexMap<String, Option<Hash>>> {
    let hash_file = |path: &Path| -> Result<_> {
        let read = || {
            Ok(blake3::Hasher::new().update_reader(fs_err::File::open(path)?)?.finalize().into())
        };
        path.is_file().then(read).transpose()
    };
    let inputs =
        sweep.run.inputs.iter().filter(|(name, _)| !sweep.graph.pipeline.inputs[*name].pinned);
    let inputs = inputs.flat_map(|(name, paths)| {
        let label = move |number| {
            if paths.len() == 1 {
                format!("input {name}")
            } else {
                format!("input {name} {number}")
            }
        };
        (1..).map(label).zip(paths)
    });
    let inputs: Vec<_> = inputs.collect();
    let inputs: Vec<_> = inputs
        .into_par_iter()
        .map(|(label, path)| Ok((label, hash_file(path)?)))
        .collect::<Result<_>>()?;
    let found = sweep.run.findings.hashes();
    let known = sweep
        .graph
        .pipeline
        .files
        .clone()
        .into_iter()
        .chain(found)
        .map(|(label, hash)| (label, Some(hash)));
    Ok(inputs.into_iter().chain(known).collect())
}
