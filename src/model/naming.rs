//! Whether the model that answered is the one that was asked for.

use std::sync::LazyLock;

use regex::Regex;

/// Whether two names are the same but for letter case, a vendor's prefix, or a date on one side.
pub(super) fn same_model(asked: &str, reported: &str) -> bool {
    asked == reported || {
        let (asked, reported) = (asked.to_lowercase(), reported.to_lowercase());
        let ((asked, asked_date), (reported, reported_date)) = (split(&asked), split(&reported));
        let dates_agree = asked_date.zip(reported_date).is_none_or(|(a, b)| a == b);
        dates_agree && asked.replace('.', "-") == reported.replace('.', "-")
    }
}

/// The bare name, and its date or snapshot number.
fn split(name: &str) -> (&str, Option<&str>) {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let vendor = r"(?:.*/)?(?:[a-z]+\.)*";
        let alias = r"(?:-0|[-:]latest)?";
        let date = r"(?:[-@]([0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{8}|[0-9]{4}|00[0-9]))?";
        let packaging = r"(?:-v[0-9]:[0-9]|:free|:nitro|:floor|\.gguf)?";
        Regex::new(&format!("(?s)^{vendor}(.+?){alias}{date}{packaging}$")).expect("it is valid")
    });
    let Some(parts) = NAME.captures(name) else { return (name, None) };
    let part = |index| parts.get(index).map(|part| part.as_str());
    match part(1) {
        Some("gguf") | None => {
            (name.rsplit('/').next().unwrap_or(name).trim_end_matches(".gguf"), None)
        }
        Some(bare) => (bare, part(2)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_or_a_date_makes_no_other_model() {
        for (asked, reported) in [
            ("gpt-4o", "gpt-4o-2024-08-06"),
            ("gpt-4", "gpt-4-0613"),
            ("openai/gpt-4.1", "GPT-4.1-2025-04-14"),
            ("claude-sonnet-4-0", "claude-sonnet-4-20250514"),
            ("claude-3-5-haiku-latest", "us.anthropic.claude-3-5-haiku-20241022-v1:0"),
            ("anthropic/claude-sonnet-4.5", "claude-sonnet-4-5@20250929"),
            ("llama3", "llama3:latest"),
            ("qwen2.5-7b", "/models/qwen2.5-7b.gguf"),
            ("phi", "/models/phi.gguf"),
        ] {
            assert!(same_model(asked, reported), "{asked} is {reported}");
        }
    }

    #[test]
    fn a_size_or_another_date_does() {
        for (asked, reported) in [
            ("gpt-4o", "gpt-4o-mini"),
            ("gpt-4o-mini", "gpt-4o-2024-08-06"),
            ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06"),
            ("gpt-4", "gpt-4.1"),
            ("claude-sonnet-4", "claude-sonnet-4-5-20250929"),
            ("llama3:8b", "llama3:70b"),
            ("phi.gguf", "gemma.gguf"),
        ] {
            assert!(!same_model(asked, reported), "{asked} is not {reported}");
        }
    }
}
