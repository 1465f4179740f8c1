//! Objects and lists whose values are parsed only when they are needed.

use std::borrow::Cow;
use std::fmt;

use itertools::Itertools;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::table::read::limits::{self, Limit};

#[derive(Clone, Deserialize)]
pub struct Borrowed<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An object's members in order, with their values unparsed.
pub struct Object<'a>(pub Vec<(Borrowed<'a>, &'a RawValue)>);

/// A list's values, unparsed.
pub struct List<'a>(pub Vec<&'a RawValue>);

impl<'a> Object<'a> {
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| key.0 == name).map(|(_, value)| value.get())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| &*key.0)
    }

    /// The members of a value that is an object.
    pub fn of(value: &'a RawValue) -> Option<Self> {
        value.get().starts_with('{').then(|| serde_json::from_str(value.get()).ok())?
    }
}

impl<'a> List<'a> {
    /// The values of a value that is a list.
    pub fn of(value: &'a RawValue) -> Option<Self> {
        value.get().starts_with('[').then(|| serde_json::from_str(value.get()).ok())?
    }
}

/// Collects what `next` gives, and stops at the limit.
fn at_most<T, E: de::Error>(
    limit: Limit,
    mut next: impl FnMut() -> Result<Option<T>, E>,
) -> Result<Vec<T>, E> {
    let all: Vec<T> =
        std::iter::from_fn(|| next().transpose()).take(limit.most + 1).try_collect()?;
    if all.len() > limit.most { Err(E::custom(limit)) } else { Ok(all) }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Members;

        impl<'de> Visitor<'de> for Members {
            type Value = Object<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                // An object may hold a row under each key.
                at_most(limits::ROWS, || map.next_entry()).map(Object)
            }
        }

        deserializer.deserialize_map(Members)
    }
}

impl<'de> Deserialize<'de> for List<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Values;

        impl<'de> Visitor<'de> for Values {
            type Value = List<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
                at_most(limits::ROWS, || list.next_element()).map(List)
            }
        }

        deserializer.deserialize_seq(Values)
    }
}
