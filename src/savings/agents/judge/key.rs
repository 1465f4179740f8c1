//! Holding an answer key to the bundles.

use rayon::prelude::*;
use regex::RegexBuilder;

use crate::documents::Bundle;
use crate::savings::AnswerKeyRow;
use crate::savings::binding::concept_id;
use crate::{Error, Result};

/// Refuses every entry that could not be right, since it would mark right answers wrong.
pub fn check(keys: &[AnswerKeyRow], bundles: &[Bundle]) -> Result<()> {
    Error::all(keys.iter().filter_map(|key| {
        let AnswerKeyRow { item_id, approach_id, .. } = key;
        let is_binding = |other: &AnswerKeyRow| {
            (&other.item_id, &other.approach_id) == (item_id, approach_id)
                && other.concept_id.is_some()
        };
        let misfit = match (&key.concept_id, &key.must_refuse) {
            (Some(path), _) => missing_concept(concept_id(path), key.bundle_id.as_deref(), bundles),
            _ if keys.iter().any(is_binding) => Some(
                Error::new("it has both `concepts` and `must_refuse`").hint("keep one of them"),
            ),
            (None, term) => present_term(term.as_deref().unwrap_or_default(), bundles),
        };
        Some(misfit?.at(format_args!("the answer key of `{approach_id}` in `{item_id}`")))
    }))
}

fn missing_concept(id: &str, bundle_id: Option<&str>, bundles: &[Bundle]) -> Option<Error> {
    let concepts = bundles.iter().find(|bundle| Some(bundle.id()) == bundle_id)?.concepts();
    let unknown = || Error::unknown("concept", id, concepts.iter().map(|concept| concept.id));
    concepts.get(id).is_none().then(unknown)
}

fn present_term(term: &str, bundles: &[Bundle]) -> Option<Error> {
    let pattern = match RegexBuilder::new(&regex::escape(term)).case_insensitive(true).build() {
        Ok(pattern) => pattern,
        Err(error) => return Some(Error::new(error)),
    };
    bundles.iter().find_map(|bundle| {
        let holder = bundle.concepts().par_iter().find_first(|c| pattern.is_match(c.text))?;
        let message = format!("`{term}` stands in `{}` of `{}`", holder.id, bundle.id());
        Some(Error::new(message).hint("`must_refuse` takes terms that no mounted bundle contains"))
    })
}
