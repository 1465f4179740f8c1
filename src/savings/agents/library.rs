//! What agents work with: the bundles, their prices, and the validator.

use std::sync::OnceLock;

use super::dimension::Dimension;
use super::prices::PriceList;
use crate::Result;
use crate::documents::{Bundle, Document, Index, Scope};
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
    /// Only stand-ins rank, so a run on real models never builds it.
    index: OnceLock<Index>,
}

impl Library {
    /// Reads the ports `mounts` and `documents`.
    pub fn new(node: &Node<'_>, dimension: Dimension, validation: Validation) -> Result<Self> {
        let bundles = Bundle::on_ports(node)?;
        let scope = Scope::new(&dimension.folders, &bundles)?;
        let shelf = |bundle: Bundle| {
            let baseline = validation.ground(Some(bundle.id()))?.baseline();
            let prices = baseline.map(|lines| PriceList::new(lines, &dimension));
            Ok(Shelf { bundle, prices: prices.unwrap_or_default(), index: OnceLock::new() })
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
        // A rayon thread that waits for its jobs runs other cells, which would wait here for that very
        // thread. So the index is built from a thread and in a pool that no cell runs on.
        let build = || {
            let pool = rayon::ThreadPoolBuilder::new().build().expect("threads can be started");
            pool.install(|| Index::new(&self.bundle))
        };
        let index = self.index.get_or_init(|| {
            std::thread::scope(|scope| scope.spawn(build).join()).expect("indexing does not panic")
        });
        index.rank(question).into_iter().map(|hit| hit.concept)
    }
}

/// A concept's id, from its path as a model or a person writes it.
pub fn concept_id(path: &str) -> &str {
    let path = path.trim().trim_start_matches("./").trim_start_matches('/');
    path.split_once(".md#").map_or(path.strip_suffix(".md").unwrap_or(path), |(id, _)| id)
}
