//! The operator `read_mandates`: each mandate is an item, and each approach is routed to its bundle.

use std::iter::repeat;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::costs::ProjectRow;
use crate::graph::{Node, Tables};
use crate::savings::{AnswerKey, Approach, ApproachRow, MANDATE_ROLES, Mandate};
use crate::table::{Row, column, row};
use crate::{Error, ItemId, Result};

row! {
    /// A mandate, as an item of the sweep.
    pub struct MandateRow {
        /// The name of the mandate's file, without its extension.
        pub item_id: ItemId,
        /// What it asks for.
        pub objective: Option<String>,
        /// The project that it says it is for.
        pub project_id: Option<String>,
        /// The currency of its prices.
        pub currency: Option<String>,
    }
}

row! {
    /// An approach of a mandate.
    pub struct MandatedRow {
        /// The mandate.
        pub item_id: ItemId,
        pub approach: ApproachRow,
    }
}

row! {
    /// One entry of an approach's answer key.
    pub struct AnswerKeyRow {
        /// The mandate.
        pub item_id: ItemId,
        /// The approach.
        pub approach_id: String,
        /// The approach's bundle.
        pub bundle_id: Option<String>,
        /// A concept that binds the approach.
        pub concept_id: Option<String>,
        /// A term that no bundle may contain, for an approach that must not get through.
        pub must_refuse: Option<String>,
    }
}

/// Gives `items`, `approaches` and `answer_keys`. The ports `mounts` and `projects` are optional.
/// The key `currency` goes before the mandates' own.
pub fn read(node: &Node<'_>) -> Result<Tables> {
    let columns = node.run.columns_for(&MANDATE_ROLES.map(|role| role.name));
    let (paths, currency) = (node.input(&node.key::<String>("input")?)?, node.key("currency")?);
    let read = Error::each(paths.iter().map(|path| Mandate::read(path, columns)))?;
    let (mut mandates, notices): (Vec<_>, Vec<_>) = read.into_iter().unzip();
    notices.into_iter().flatten().for_each(|notice| node.run.notice(notice));

    let setup = |port| node.has(port).then(|| node.setup(port)).transpose();
    let bundles: Vec<String> =
        setup("mounts")?.map_or(Ok(Vec::new()), |mounts| column(&mounts, "bundle_id"))?;
    let projects =
        setup("projects")?.map_or(Ok(Vec::new()), |projects| ProjectRow::from_batch(&projects))?;
    Error::all(mandates.iter_mut().zip(paths).filter_map(|(mandate, path)| {
        let checked = route(mandate, &bundles).and_then(|()| check_project(mandate, &projects));
        checked.err().map(|error| error.at(path.display()))
    }))?;
    check_all_named(&mandates, &bundles)?;
    tables(&item_ids(paths)?.into_iter().zip(mandates).collect_vec(), currency)
}

/// Gives every approach its bundle, where there are any.
fn route(mandate: &mut Mandate, bundles: &[String]) -> Result<()> {
    Error::all(mandate.approaches.iter_mut().filter_map(|Approach { id, bundle_id, .. }| {
        let (message, hint) = match (&*bundle_id, bundles) {
            (None, [] | [_]) => {
                *bundle_id = bundles.first().cloned();
                return None;
            }
            (None, _) => (
                format!("approach `{id}` has no `bundle_id`, and there are several bundles"),
                format!("give it one of: {}", bundles.join(", ")),
            ),
            (Some(named), []) => (
                format!("approaches are for the bundle `{named}`, and no bundle is given"),
                "add `--bundle DIR`, or take `bundle_id` out of the mandate".to_owned(),
            ),
            (Some(named), _) if bundles.contains(named) => return None,
            (Some(named), _) => return Some(Error::unknown("bundle", named, bundles)),
        };
        Some(Error::new(message).hint(hint))
    }))
}

/// A mandate without approaches explores every bundle.
fn concerns(Mandate { approaches, .. }: &Mandate, bundle_id: Option<&String>) -> bool {
    approaches.is_empty() || approaches.iter().any(|it| it.bundle_id.as_ref() == bundle_id)
}

fn check_project(mandate: &Mandate, projects: &[ProjectRow]) -> Result<()> {
    let Some(wanted) = &mandate.project_id else { return Ok(()) };
    let concerned = projects.iter().filter(|project| concerns(mandate, project.bundle_id.as_ref()));
    Error::all(concerned.filter(|project| project.project_id != *wanted).map(|other| {
        let ProjectRow { source, project_id, .. } = other;
        Error::new(format!("its `project_id` is `{wanted}`, but {source} is for `{project_id}`"))
    }))
}

fn check_all_named(mandates: &[Mandate], bundles: &[String]) -> Result<()> {
    let unnamed =
        bundles.iter().filter(|id| !mandates.iter().any(|mandate| concerns(mandate, Some(id))));
    Error::all(unnamed.map(|id| {
        Error::new(format!("no approach is for the bundle `{id}`"))
            .hint("name it in an approach's `bundle_id`, or leave the bundle out")
    }))
}

/// Each file's name without its extension, or its whole path where names collide.
fn item_ids(paths: &[PathBuf]) -> Result<Vec<ItemId>> {
    let twice = paths.iter().duplicates();
    Error::all(twice.map(|path| Error::new("this mandate is given twice").at(path.display())))?;
    let id = |path: &Path| {
        let is_unique =
            paths.iter().filter(|other| other.file_stem() == path.file_stem()).count() == 1;
        let name = path.file_stem().filter(|_| is_unique).unwrap_or(path.as_os_str());
        ItemId::from(&*name.to_string_lossy())
    };
    Ok(paths.iter().map(|path| id(path)).collect())
}

fn tables(mandates: &[(ItemId, Mandate)], currency: Option<String>) -> Result<Tables> {
    let item = |(item_id, mandate): &(ItemId, Mandate)| MandateRow {
        item_id: item_id.clone(),
        objective: mandate.objective.clone(),
        project_id: mandate.project_id.clone(),
        currency: currency.clone().or(mandate.currency.clone()),
    };
    let approaches = mandates.iter().flat_map(|(id, it)| repeat(id).zip(&it.approaches));
    let approaches = approaches.collect_vec();
    let row =
        |&(id, it): &(&ItemId, &Approach)| MandatedRow { item_id: id.clone(), approach: it.into() };
    let rows: Vec<_> = approaches.par_iter().map(row).collect();
    let keys = approaches.iter().flat_map(|(item_id, approach)| key_rows(item_id, approach));
    Ok(vec![
        ("items", MandateRow::to_batch(&mandates.iter().map(item).collect_vec())),
        ("approaches", MandatedRow::to_batch(&rows)),
        ("answer_keys", AnswerKeyRow::to_batch(&keys.collect_vec())),
    ])
}

fn key_rows(item_id: &ItemId, approach: &Approach) -> Vec<AnswerKeyRow> {
    let AnswerKey { concepts, must_refuse } = approach.answer_key.clone().unwrap_or_default();
    let row = |(concept_id, must_refuse)| AnswerKeyRow {
        item_id: item_id.clone(),
        approach_id: approach.id.clone(),
        bundle_id: approach.bundle_id.clone(),
        concept_id,
        must_refuse,
    };
    let concepts = concepts.into_iter().map(|concept| (Some(concept), None));
    concepts.chain(must_refuse.into_iter().map(|term| (None, Some(term)))).map(row).collect()
}
