//! What agents work with: the bundles, their prices, and the validator.

use super::dimension::Dimension;
use super::prices::PriceList;
use crate::Result;
use crate::documents::{Bundle, Document, Scope};
use crate::graph::Node;
use crate::savings::{Candidate, Ruling, Validation};

/// All the bundles of a run, within its dimension.
pub struct Library {
    /// In the order in which the bundles were given.
    pub shelves: Vec<Shelf>,
    pub dimension: Dimension,
    pub scope: Scope,
    pub validation: Validation,
}

/// One bundle.
pub struct Shelf {
    pub bundle: Bundle,
    pub prices: PriceList,
}

impl Library {
    /// Reads the ports `mounts` and `documents`.
    pub fn new(node: &Node<'_>, dimension: Dimension, validation: Validation) -> Result<Self> {
        let bundles = Bundle::on_ports(node)?;
        let scope = Scope::new(&dimension.folders, &bundles)?;
        let shelf = |bundle: Bundle| {
            let baseline = validation.ground(Some(bundle.id()))?.baseline();
            let prices = baseline.map(|lines| PriceList::new(lines, &dimension));
            Ok(Shelf { bundle, prices: prices.unwrap_or_default() })
        };
        let shelves = bundles.into_iter().map(shelf).collect::<Result<_>>()?;
        Ok(Self { shelves, dimension, scope, validation })
    }

    /// The shelf that a model means. It need not name the only one.
    pub fn shelf(&self, bundle_id: Option<&str>) -> Result<&Shelf, String> {
        let is_meant = |shelf: &&Shelf| {
            bundle_id.map_or(self.shelves.len() == 1, |id| id == shelf.bundle.id())
        };
        self.shelves.iter().find(is_meant).ok_or_else(|| {
            let ids = self.shelves.iter().map(|shelf| shelf.bundle.id());
            format!("`bundle_id` must be one of: {}", itertools::join(ids, ", "))
        })
    }

    pub fn validate(&self, shelf: &Shelf, candidate: &Candidate) -> Ruling {
        let ruling = self.validation.validate(candidate, Some(shelf.bundle.id()));
        ruling.expect("a shelf is made only for a bundle that the validator knows")
    }
}

impl Shelf {
    /// The concepts that share a term with `question`, best first.
    pub fn rank(&self, question: &str) -> impl Iterator<Item = Document<'_>> + use<'_> {
        self.bundle.concepts().rank(question).into_iter().map(|hit| hit.document)
    }
}

/// A concept's id, from its path as a model or a person writes it.
pub fn concept_id(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./").trim_start_matches('/');
    path.split_once(".md#").map_or(path.strip_suffix(".md").unwrap_or(path), |(id, _)| id)
}
