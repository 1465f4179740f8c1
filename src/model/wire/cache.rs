//! How a request says what the provider's prompt cache should keep.

use serde::Serialize;

use super::parts::marks;
use crate::Hash;
use crate::model::Request;

/// The marks that a model's cache understands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::model) enum Caching {
    /// It has no cache, or finds a prefix by itself.
    Unmarked,
    /// OpenAI's `prompt_cache_breakpoint`.
    Breakpoints,
    /// Anthropic's `cache_control`.
    Control,
}

impl Caching {
    pub(super) fn marks(self, request: &Request) -> Vec<usize> {
        if self == Self::Unmarked { Vec::new() } else { marks(request) }
    }
}

/// The version in a name such as `gpt-5.6-sol`. Azure's `gpt-35-turbo` has none.
pub(in crate::model) fn gpt_version(name: &str) -> Option<(u32, u32)> {
    let version = regex::regex!(r"gpt-([12]?[0-9])(?:\.([0-9]{1,2}))?(?:[^0-9]|$)");
    let parts = version.captures(name.contains("gpt-").then_some(name)?)?;
    let number = |index| parts.get(index).and_then(|part| part.as_str().parse().ok());
    Some((number(1)?, number(2).unwrap_or(0)))
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(super) struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "mode", rename = "explicit")]
pub(super) struct Explicit {}

/// The fields of a text part that mark it.
#[derive(Serialize)]
pub(super) struct Mark {
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_breakpoint: Option<Explicit>,
}

impl Mark {
    pub fn new(caching: Caching, is_marked: bool) -> Self {
        let is = |kind| is_marked && caching == kind;
        Self {
            cache_control: is(Caching::Control).then_some(Ephemeral {}),
            prompt_cache_breakpoint: is(Caching::Breakpoints).then_some(Explicit {}),
        }
    }
}

/// The fields of a body that go with OpenAI's breakpoints.
#[derive(Serialize)]
pub(super) struct Options {
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_key: Option<Hash>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_options: Option<Explicit>,
}

impl Options {
    pub fn new(caching: Caching, request: &Request, marks: &[usize]) -> Option<Self> {
        // Requests share a cache only under one key, so it covers no more than the first mark.
        let key = |first: &usize| {
            let blocks = request.shared_prefix().take(first + 1);
            Hash::of_json(&blocks.map(|block| block.hash()).collect::<Vec<_>>())
        };
        (caching == Caching::Breakpoints).then(|| Self {
            prompt_cache_key: marks.iter().min().map(key),
            // Left to itself OpenAI also writes the whole prompt, at a surcharge. That pays only
            // where a next turn sends it again.
            prompt_cache_options: request.tools.is_empty().then_some(Explicit {}),
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_are_read_from_any_sellers_name() {
        for (name, version) in [
            ("gpt-5.6-sol", Some((5, 6))),
            ("openai/gpt-6-luna", Some((6, 0))),
            ("us.openai.gpt-6.1-terra", Some((6, 1))),
            ("gpt-4o", Some((4, 0))),
            ("gpt-5-2025-08-07", Some((5, 0))),
            ("gpt-35-turbo", None),
            ("gpt-oss-120b", None),
        ] {
            assert_eq!(super::gpt_version(name), version, "{name}");
        }
    }
}
