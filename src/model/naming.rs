//! Whether the model that answered is the one that was asked for.

use std::sync::LazyLock;

use regex::Regex;

/// What stands before a name to say where it is kept or sold.
const NO_OWNERS: &[&str] =
    &["models", "library", "azure", "bedrock", "vertex_ai", "gemini", "openrouter"];

/// What a model's name says, without how a seller packages it.
struct Name {
    /// Who published it, where the name says so.
    owner: Option<String>,
    /// Sorted, since sellers write `claude-sonnet-4.5` and `claude-4.5-sonnet` alike.
    words: Vec<String>,
    /// In their order.
    numbers: Vec<String>,
    /// Its date or snapshot number, as digits.
    date: Option<String>,
}

/// Whether two names are the same but for letter case, word order, packaging, or an owner or a date
/// on one side only.
pub(super) fn same_model(asked: &str, reported: &str) -> bool {
    asked == reported || {
        let (a, b) = (Name::of(asked), Name::of(reported));
        let owners_agree = a.owner.zip(b.owner).is_none_or(|(a, b)| a == b);
        let dates_agree =
            a.date.zip(b.date).is_none_or(|(a, b)| a.ends_with(&b) || b.ends_with(&a));
        owners_agree && dates_agree && (a.words, a.numbers) == (b.words, b.numbers)
    }
}

impl Name {
    fn of(name: &str) -> Self {
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            let vendor = r"(?:[a-z]+\.)*";
            let alias = r"(?:-0|[-:]latest)?";
            let date = r"(?:[-@]((?:[0-9]{4}-)?[01][0-9]-[0-3][0-9]|[0-9]{8}|[0-9]{4}|00[0-9]))?";
            let packaging =
                r"(?:-v[0-9]:[0-9]|:(?:free|nitro|floor|online|exacto|extended|thinking))*";
            Regex::new(&format!("(?s)^{vendor}(.+?){alias}{date}{packaging}$"))
                .expect("it is valid")
        });
        let name = name.to_lowercase();
        let is_file = name.starts_with(['/', '.']) || name.ends_with(".gguf");
        let mut path = name.trim_end_matches(".gguf").trim_end_matches('/').rsplit('/');
        let (last, owner) = (path.next().unwrap_or_default(), path.next());
        let parts = NAME.captures(last);
        let part = |index| Some(parts.as_ref()?.get(index)?.as_str());
        let pieces = part(1).unwrap_or(last).split(['-', '.']).map(String::from);
        let (numbers, mut words): (_, Vec<_>) =
            pieces.partition(|piece| piece.parse::<u64>().is_ok());
        words.sort();
        Self {
            owner: owner.filter(|owner| !is_file && !NO_OWNERS.contains(owner)).map(plain_owner),
            words,
            numbers,
            date: part(2).map(|date| date.replace('-', "")),
        }
    }
}

/// One company is `deepseek-ai` at one seller and `deepseek` at the next.
fn plain_owner(owner: &str) -> String {
    let owner: String = owner.chars().filter(|c| c.is_alphanumeric()).collect();
    ["org", "ai", "llama"].iter().fold(&*owner, |owner, end| owner.trim_end_matches(end)).to_owned()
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
            ("anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929"),
            ("qwen/qwen3-32b:online", "qwen/qwen3-32b-04-28"),
            ("deepseek/deepseek-v4-flash:exacto", "deepseek-ai/DeepSeek-V4-Flash-20260423"),
            ("models/gemini-3.8-flash", "google/gemini-3.8-flash"),
            ("Qwen/Qwen3-8B", "/srv/weights/Qwen3-8B"),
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
            ("claude-opus-4-5", "claude-opus-5-4"),
            ("Qwen/Qwen3-8B", "acme/Qwen3-8B"),
            ("llama3:8b", "llama3:70b"),
            ("phi.gguf", "gemma.gguf"),
        ] {
            assert!(!same_model(asked, reported), "{asked} is not {reported}");
        }
    }
}
