//! Everything that a pipeline file or a command line can name.

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::{Error, Result};

/// A kind of thing that a [`Registry`] holds. Each layer defines the kinds that it looks up.
pub trait Entry: Any + Sync {
    /// What errors call it, as in ``unknown operator `x` ``.
    const KIND: &'static str;

    /// The name that users write.
    fn name(&'static self) -> &'static str;
}

/// Operators, rules, toolboxes, stand-ins, providers, pipelines and commands, by name.
///
/// svep's own are added just as anybody else's are. Start from [`Registry::standard`] or
/// [`Registry::engine`], add to it, and give it to [`cli::main`](crate::cli::main) or
/// [`Run::open_with`](crate::run::Run::open_with). A clone is cheap.
#[derive(Clone, Default)]
pub struct Registry(Arc<IndexMap<(TypeId, &'static str), &'static (dyn Any + Sync)>>);

impl Registry {
    /// Adds an entry, in place of any that has its kind and its name.
    pub fn add<T: Entry>(&mut self, entry: &'static T) -> &mut Self {
        Arc::make_mut(&mut self.0).insert((TypeId::of::<T>(), entry.name()), entry);
        self
    }

    /// Adds each of the entries.
    pub fn add_all<T: Entry>(&mut self, entries: &'static [T]) -> &mut Self {
        entries.iter().fold(self, Self::add)
    }

    /// The entries of one kind, in the order in which they were added.
    pub fn all<T: Entry>(&self) -> impl Iterator<Item = &'static T> + Clone {
        self.0.values().filter_map(|&entry| (entry as &dyn Any).downcast_ref())
    }

    /// The entry of that name, if there is one.
    pub fn find<T: Entry>(&self, name: &str) -> Option<&'static T> {
        self.all::<T>().find(|entry| entry.name() == name)
    }

    /// The entry of that name, or an error that suggests the nearest.
    pub fn get<T: Entry>(&self, name: &str) -> Result<&'static T> {
        self.find(name).ok_or_else(|| Error::unknown(T::KIND, name, self.all().map(T::name)))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys().map(|(_, name)| name)).finish()
    }
}

/// Makes an [`Entry`] of a type that has a field `name`.
macro_rules! entry {
    ($type:ty, $kind:literal) => {
        impl $crate::Entry for $type {
            const KIND: &'static str = $kind;

            fn name(&'static self) -> &'static str {
                self.name
            }
        }
    };
}
pub(crate) use entry;

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Colour {
        name: &'static str,
        shade: u8,
    }
    entry!(Colour, "colour");

    struct Fruit {
        name: &'static str,
    }
    entry!(Fruit, "fruit");

    #[test]
    fn a_name_is_looked_up_within_its_kind_and_the_latest_entry_wins() {
        let mut registry = Registry::default();
        registry.add(&Colour { name: "orange", shade: 1 });
        registry.add_all(&[Fruit { name: "orange" }, Fruit { name: "plum" }]);
        let before = registry.clone();
        registry.add(&Colour { name: "orange", shade: 2 });

        let shades = |registry: &Registry| registry.all().map(|it: &Colour| it.shade).collect();
        assert_eq!((shades(&before), shades(&registry)), (vec![1], vec![2]));
        let error = registry.get::<Colour>("plum").unwrap_err().to_string();
        assert!(error.contains("unknown colour `plum`") && error.contains("known: orange"));
    }
}
