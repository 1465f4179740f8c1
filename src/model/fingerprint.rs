//! The hash of all about a model that can change an answer. It is part of each call's key.

use serde_json::json;

use super::config::{Settings, Target};
use super::resolved::Backend;
use crate::Hash;

impl Backend {
    /// Leaves out what is not set, so that a new setting changes no stored run's keys.
    pub(super) fn fingerprint(&self, target: &Target, settings: &Settings) -> Hash {
        let model = match self {
            Self::Scripted(script) => json!(script.hash()),
            Self::Code(code) => code.identity(settings),
            _ => json!(target.name),
        };
        let files = if let Self::Command(program) = self { program.files } else { None };
        let mut parts = vec![
            ("provider", json!(target.provider)),
            ("model", model),
            ("temperature", json!(settings.temperature)),
            ("max_output_tokens", json!(settings.max_output_tokens)),
            ("effort", json!(settings.effort)),
            ("structured_output", json!(settings.structured_output)),
            ("extra_body", json!(settings.extra_body)),
            ("logprobs", json!(settings.logprobs.filter(|is_asked| *is_asked))),
            ("files", json!(files)),
            ("version", json!(settings.version.as_ref().filter(|_| target.provider.is_code()))),
        ];
        parts.retain(|(_, value)| !value.is_null());
        Hash::of_json(&parts)
    }
}
