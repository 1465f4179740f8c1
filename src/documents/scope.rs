//! The part of a bundle that agents may read.

use super::Bundle;
use super::links::join;
use crate::{Error, Result};

/// Some folders of a bundle. The default is all of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scope(Vec<String>);

impl Scope {
    /// These folders and what is below them; none means no limit. A folder that holds no concept in
    /// any of the bundles is refused.
    pub fn new(folders: &[impl AsRef<str>], bundles: &[Bundle]) -> Result<Self> {
        let folders: Vec<String> = folders.iter().map(|folder| join("", folder.as_ref())).collect();
        let concepts = || bundles.iter().map(Bundle::concepts);
        let unknown = folders.iter().filter(|f| concepts().all(|all| all.under(f).is_empty()));
        Error::all(unknown.map(|folder| {
            let ids = concepts().flat_map(|all| all.iter().map(|concept| concept.id));
            let known: std::collections::BTreeSet<_> =
                ids.filter_map(|id| Some(id.rsplit_once('/')?.0)).collect();
            Error::unknown("bundle folder", folder, known)
        }))?;
        Ok(if folders.contains(&String::new()) { Self::default() } else { Self(folders) })
    }

    /// Whether the file or folder at `path` lies within it.
    pub fn contains(&self, path: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|folder| is_below(path, folder))
    }

    /// Whether `folder` lies within it or on the way to it.
    pub(super) fn touches(&self, folder: &str) -> bool {
        folder.is_empty()
            || self.contains(folder)
            || self.0.iter().any(|own| own == folder || is_below(own, folder))
    }

    /// A sentence that tells a model of the limit, with a space before it, or nothing.
    pub(super) fn note(&self) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        format!(" This task is limited to the folders {}.", self.0.join(", "))
    }
}

fn is_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}
