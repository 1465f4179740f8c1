//! JSON as Python and people write it: with `NaN`, comments or trailing commas.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// As in `serde_json`. The lenient parser has no limit of its own, and would overflow the stack.
const DEEPEST: usize = 128;

/// The one value in a text. A number that is not finite is null.
pub fn value(text: &str) -> Option<Value> {
    json5::from_str(text).ok().map(|Lenient(value)| value)
}

/// The values on the lines of a text as strict JSON, each on its line.
pub fn lines(text: &str) -> Option<String> {
    let strict = |line: &str| match line.trim() {
        "" => Some("\n".to_owned()),
        line => Some(format!("{}\n", value(line)?)),
    };
    text.lines().map(strict).collect()
}

struct Lenient(Value);

impl<'de> Deserialize<'de> for Lenient {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Depth(0).deserialize(from).map(Self)
    }
}

#[derive(Clone, Copy)]
struct Depth(usize);

impl<'de> DeserializeSeed<'de> for Depth {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        if self.0 < DEEPEST { from.deserialize_any(self) } else { Err(Error::custom("too deep")) }
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {$(
        fn $visit<E>(self, scalar: $type) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Depth {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| list.next_element_seed(Self(self.0 + 1)).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = members.next_key()? {
            if object.insert(key, members.next_value_seed(Self(self.0 + 1))?).is_some() {
                return Err(Error::custom("a key stands twice"));
            }
        }
        Ok(object.into())
    }
}
