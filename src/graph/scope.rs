//! What a cell node runs once for, and the keys that say so.

use serde::Deserialize;

use super::keys::Keys;
use crate::{Error, Result, VariantName};

/// What a cell node runs once for, the widest first.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scope {
    /// The whole run.
    Run,
    /// Each item. It has the baseline's models, unless it names a variant that is its own.
    Item(Option<VariantName>),
    /// Each item, variant and repeat.
    #[default]
    Cell,
}

impl Scope {
    pub fn own_models(&self) -> Option<&VariantName> {
        if let Self::Item(name) = self { name.as_ref() } else { None }
    }
}

/// The scope that a node's keys give it. `is_ours` says which keys are not a part's parameters.
pub(super) fn take_scope(
    keys: &mut Keys,
    shared: bool,
    outer: &Scope,
    is_ours: impl Fn(&str) -> bool,
) -> Result<Scope> {
    #[derive(Deserialize)]
    #[serde(rename_all = "snake_case")]
    enum ScopeName {
        Cell,
        Item,
        Run,
    }

    let scope = if is_ours("scope") { keys.take::<ScopeName>("scope")? } else { None };
    let variant = if is_ours("variant") { keys.take("variant")? } else { None };
    Ok(match (scope.map(|scope| scope.value), variant) {
        (None | Some(ScopeName::Item), Some(name)) => Scope::Item(Some(name.value)),
        (Some(_), Some(name)) => {
            let error = Error::new("a node with a `variant` of its own runs once per item");
            return Err(error.at(&name.place).hint("take `scope` out"));
        }
        (Some(ScopeName::Run), None) => Scope::Run,
        (Some(ScopeName::Item), None) => Scope::Item(outer.own_models().cloned()),
        (_, None) if shared && *outer == Scope::Cell => Scope::Item(None),
        (Some(ScopeName::Cell), None) => Scope::Cell,
        (None, None) => outer.clone(),
    })
}
