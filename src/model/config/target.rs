//! How a user names a model: `PROVIDER:MODEL[@URL]`.

use std::{path::PathBuf, str::FromStr};

use reqwest::Url;

use crate::table::words;
use crate::{Error, Result, VariantName, bail};

words! {
    /// What answers a model's calls.
    pub enum Provider {
        /// OpenAI, or any compatible server.
        Openai,
        /// An Azure resource.
        Azure,
        /// Anthropic's Messages API.
        Anthropic,
        /// Google's Gemini API.
        Gemini,
        /// Amazon Bedrock.
        Bedrock,
        /// Vertex AI, in Google Cloud.
        Vertex,
        /// A program, started once per call.
        Command,
        /// A Python function.
        Python,
        /// The user's own service.
        Http,
        /// Replies from a file.
        Scripted,
        /// A rule-based stand-in.
        Builtin,
        /// One that a program has registered. Its name is part of the model's.
        Custom,
    }
}

impl Provider {
    /// Whether it answers without any language model.
    pub fn is_stand_in(self) -> bool {
        matches!(self, Self::Scripted | Self::Builtin)
    }

    /// Whether it is the user's own code, which can change under the same name.
    pub fn is_code(self) -> bool {
        matches!(self, Self::Command | Self::Python | Self::Http)
    }

    /// Whether it speaks a vendor's API.
    pub(crate) fn speaks_http(self) -> bool {
        !self.is_code() && !matches!(self, Self::Scripted | Self::Builtin | Self::Custom)
    }
}

/// A model as the user wrote it.
#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub provider: Provider,
    pub name: String,
    pub url: Option<Url>,
    /// What the paths in a script's or a command's name are relative to.
    pub folder: PathBuf,
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (provider, rest) = text.split_once(':').unwrap_or((text, ""));
        if matches!(provider.trim(), "http" | "https") {
            let url = parse_url(if rest.starts_with("//") { text } else { rest })?;
            let (name, folder) = (url.to_string(), PathBuf::new());
            return Ok(Self { provider: Provider::Http, name, url: Some(url), folder });
        }
        // Which custom providers there are is known when the models are resolved.
        let (provider, rest) = match provider.trim().parse() {
            Ok(Provider::Custom) | Err(_) if rest.trim().is_empty() => {
                return Err(Error::new(format!("`{provider}` is not PROVIDER:MODEL"))
                    .hint("name both, as in openai:gpt-6-luna"));
            }
            Ok(Provider::Custom) | Err(_) => (Provider::Custom, text),
            Ok(provider) => (provider, rest),
        };
        let (name, url) = if provider.speaks_http() { split_url(rest)? } else { (rest, None) };
        if name.trim().is_empty() {
            return Err(Error::new(format!("no model is named after `{provider}`"))
                .hint("write PROVIDER:MODEL or PROVIDER:MODEL@URL"));
        }
        Ok(Self { provider, name: name.trim().to_owned(), url, folder: PathBuf::new() })
    }
}

/// A model's name may hold `@`, so the URL starts at the last one before the scheme.
fn split_url(text: &str) -> Result<(&str, Option<Url>)> {
    let Some(scheme_end) = text.find("://") else {
        let after = text.rsplit_once('@').map_or("", |(_, after)| after);
        if after.starts_with("localhost") || after.contains(['.', ':']) && !text.starts_with('@') {
            bail!("the URL after `@` must start with http:// or https://");
        }
        return Ok((text, None));
    };
    match text[..scheme_end].rfind('@') {
        Some(at) => Ok((&text[..at], Some(parse_url(&text[at + 1..])?))),
        None => bail!("a URL comes after the model's name and an `@`"),
    }
}

/// Reads an endpoint's URL. No error repeats it, since it may hold a secret.
pub(crate) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|why| Error::new(format!("the URL is invalid: {why}")))?;
    if !matches!(url.scheme(), "http" | "https") {
        bail!("the URL must start with http:// or https://");
    }
    let has_login = !url.username().is_empty() || url.password().is_some();
    if has_login || url.fragment().is_some() || url.query_pairs().any(|(k, _)| k != "api-version") {
        return Err(Error::new("the URL holds credentials or a query, which a run would store")
            .hint("put the key in an environment variable and name that with `api_key_env`"));
    }
    Ok(url)
}

/// A variant as `--variant` gives it: `NAME=PROVIDER:MODEL[@URL]`.
#[derive(Debug, Clone)]
pub struct VariantSpec {
    pub(super) name: VariantName,
    pub(super) target: Target,
}

impl FromStr for VariantSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((name, target)) if !name.contains(':') => {
                Ok(Self { name: variant_name(name.trim())?, target: target.parse()? })
            }
            _ => Err(Error::new("a variant is written NAME=PROVIDER:MODEL[@URL]")
                .hint("for example small=openai:llama3:8b@http://127.0.0.1:11434/v1")),
        }
    }
}

pub(super) fn variant_name(name: &str) -> Result<VariantName> {
    if name == "shared" {
        bail!("the variant name `shared` is kept for the work that all variants share");
    }
    if !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(|c| c.is_alphanumeric() || "-_+.".contains(c))
    {
        return Err(Error::new(format!("`{name}` cannot name a variant"))
            .hint("start with a letter or a digit, and go on with those, `-`, `_`, `+` and `.`"));
    }
    Ok(name.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_may_hold_colons_and_at_signs() {
        for (text, name, url) in [
            (
                "a=openai:llama3:8b@http://127.0.0.1:1/v1",
                "llama3:8b",
                Some("http://127.0.0.1:1/v1"),
            ),
            ("a=openai:@cf/m@q4@http://[::1]/", "@cf/m@q4", Some("http://[::1]/")),
            ("a=anthropic:claude@20250101", "claude@20250101", None),
            ("a=command:bot --to=x@http://y", "bot --to=x@http://y", None),
        ] {
            let target = text.parse::<VariantSpec>().unwrap().target;
            assert_eq!((&*target.name, target.url.as_ref().map(Url::as_str)), (name, url));
        }
    }

    #[test]
    fn bad_variants_are_refused_without_their_secrets() {
        for (text, cause) in [
            ("a=openai:m@http://me:hunter2@127.0.0.1/v1", "credentials"),
            ("a=openai:m@http://127.0.0.1/v1?key=hunter2", "credentials"),
            ("a=openai:m@me:hunter2@127.0.0.1:80/v1", "http://"),
            ("a=openai:m@ftp://127.0.0.1", "http://"),
            ("openai:m@http://127.0.0.1/?key=hunter2", "NAME=PROVIDER"),
            ("a=openai", "no model"),
            ("shared=builtin:x", "kept"),
            ("..=builtin:x", "cannot name"),
        ] {
            let error = text.parse::<VariantSpec>().unwrap_err().to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{text}: {error}");
        }
    }
}
