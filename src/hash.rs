//! Content hashes. They are stored in run folders, so their definition is part of the format.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::Error;

/// The first 128 bits of a BLAKE3 hash, written as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hash(u128);

impl Hash {
    /// How many digits it is written with.
    pub const DIGITS: usize = 32;

    /// The hash of some bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    /// The hash of a value's JSON form.
    pub fn of_json(value: &impl Serialize) -> Self {
        // Room for a call's key, which is hashed more often than anything else.
        let mut json = Vec::with_capacity(512);
        serde_json::to_writer(&mut json, value).expect("hashed values have only text keys");
        Self::of(json)
    }

    /// The first 64 bits, as a seed or a sort key.
    pub fn to_u64(self) -> u64 {
        (self.0 >> 64) as u64
    }

    fn digits(self) -> [u8; Self::DIGITS] {
        std::array::from_fn(|i| b"0123456789abcdef"[(self.0 >> (124 - 4 * i)) as usize & 0xf])
    }
}

impl From<blake3::Hash> for Hash {
    fn from(hash: blake3::Hash) -> Self {
        Self(u128::from_be_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes")))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(str::from_utf8(&self.digits()).expect("digits are ASCII"))
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Hash {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        // Digits of 64 bits are read several times as fast as those of 128.
        let half = |at| u64::from_str_radix(text.get(at)?, 16).ok().map(u128::from);
        match (half(0..16), half(16..text.len())) {
            (Some(high), Some(low)) if text.len() == Self::DIGITS => Ok(Self(high << 64 | low)),
            _ => Err(Error::new(format!("`{text}` is not a hash of 32 hexadecimal digits"))),
        }
    }
}

impl Serialize for Hash {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(str::from_utf8(&self.digits()).expect("digits are ASCII"))
    }
}

impl<'de> Deserialize<'de> for Hash {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_a_prefix_of_blake3_and_reads_back() {
        let hash = Hash::of("");
        assert_eq!(hash.to_string(), "af1349b9f5f9a1a6a0404dea36dcc949");
        assert_eq!(hash.to_string().parse(), Ok(hash));
    }
}
