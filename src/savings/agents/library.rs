//! What agents work with: the bundles, their prices, and the validator.

use super::dimension::Dimension;
use super::prices::PriceList;
use crate::documents::{Bundle, Scope};
use crate::graph::Node;
use crate::savings::{Candidate, Ruling, Validation};
use crate::{Error, Result};

/// All the bundles of a run, within its dimension.
pub struct Library {
    /// In the order in which they were given.
    pub bundles: Vec<PricedBundle>,
    pub dimension: Dimension,
    pub scope: Scope,
    pub validation: Validation,
    /// The most cost lines in a prompt.
    pub lines_shown: usize,
}

pub struct PricedBundle {
    pub documents: Bundle,
    pub prices: PriceList,
}

impl PricedBundle {
    pub fn id(&self) -> &str {
        self.documents.id()
    }
}

impl Library {
    /// Reads the ports `mounts` and `documents`.
    pub fn new(
        node: &Node<'_>,
        dimension: Dimension,
        validation: Validation,
        lines_shown: usize,
        searches: bool,
    ) -> Result<Self> {
        let bundles = Bundle::on_ports(node)?;
        if bundles.is_empty() {
            return Err(Error::new("the agents need a bundle to read").hint("give --bundle DIR"));
        }
        let scope = Scope::new(&dimension.folders, &bundles)?;
        let priced = |documents: Bundle| {
            let baseline = validation.ground(Some(documents.id()))?.baseline();
            let prices = baseline.map(|lines| PriceList::new(lines, &dimension));
            let documents = if searches { documents } else { documents.without_search() };
            Ok(PricedBundle { documents, prices: prices.unwrap_or_default() })
        };
        let bundles = bundles.into_iter().map(priced).collect::<Result<_>>()?;
        Ok(Self { bundles, dimension, scope, validation, lines_shown })
    }

    pub fn ids(&self) -> Vec<&str> {
        self.bundles.iter().map(PricedBundle::id).collect()
    }

    /// The bundle that a model means. It need not name the only one.
    pub fn bundle(&self, id: Option<&str>) -> Result<&PricedBundle, String> {
        let is_meant = |it: &&PricedBundle| id.map_or(self.bundles.len() == 1, |id| id == it.id());
        let unknown = || format!("`bundle_id` must be one of: {}", self.ids().join(", "));
        self.bundles.iter().find(is_meant).ok_or_else(unknown)
    }

    /// The id of the model's own proposal for a bundle.
    pub fn own_id(&self, bundle: &PricedBundle) -> String {
        if self.bundles.len() == 1 { "own".to_owned() } else { format!("own-{}", bundle.id()) }
    }

    pub fn validate(&self, bundle: &PricedBundle, candidate: &Candidate) -> Ruling {
        let ground = self.validation.ground(Some(bundle.id()));
        self.validation
            .validate(candidate, ground.expect("the validator knows the library's bundles"))
    }
}
