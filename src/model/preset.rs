//! Where each provider's requests go when the user gives no URL, and with which key.

use reqwest::Url;

use super::address::Env;
use super::config::{Provider, Target, parse_url};
use super::wire::gpt_version;
use crate::{Error, Result, bail};

/// The variable that names a service account's file, from which tokens are made.
pub(super) const GOOGLE_CREDENTIALS: &str = "GOOGLE_APPLICATION_CREDENTIALS";

impl Target {
    /// Whether its calls take Anthropic's Messages API.
    pub(super) fn takes_messages(&self) -> bool {
        match self.provider {
            Provider::Bedrock | Provider::Vertex => self.name.contains("claude"),
            provider => provider == Provider::Anthropic,
        }
    }

    /// The variables that may hold the provider's key. The first that is set counts.
    pub(super) fn key_variables(&self) -> &'static [&'static str] {
        match self.provider {
            Provider::Azure => &["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"],
            Provider::Anthropic => &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            Provider::Gemini => &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            Provider::Bedrock => &["AWS_BEARER_TOKEN_BEDROCK"],
            Provider::Vertex => &[GOOGLE_CREDENTIALS],
            _ => &["OPENAI_API_KEY"],
        }
    }

    /// The variables by which the vendors' own clients are sent elsewhere.
    fn url_variables(&self) -> &'static [&'static str] {
        match (self.provider, self.takes_messages()) {
            (Provider::Azure, _) => &["AZURE_OPENAI_ENDPOINT"],
            (Provider::Anthropic, _) => &["ANTHROPIC_BASE_URL"],
            (Provider::Gemini, _) => &["GOOGLE_GEMINI_BASE_URL"],
            (Provider::Bedrock, true) => {
                &["ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "AWS_BEDROCK_BASE_URL"]
            }
            (Provider::Bedrock, false) => &["AWS_BEDROCK_BASE_URL"],
            (Provider::Vertex, true) => &["ANTHROPIC_VERTEX_BASE_URL", "GOOGLE_VERTEX_BASE_URL"],
            (Provider::Vertex, false) => &["GOOGLE_VERTEX_BASE_URL"],
            _ => &["OPENAI_BASE_URL"],
        }
    }

    /// Where it goes if it has no URL of its own.
    pub(super) fn usual_url(&self, env: Env) -> Result<Url> {
        if let Some((variable, url)) = self.url_variables().iter().find_map(|v| Some((v, env(v)?)))
        {
            return parse_url(&url).map_err(|error| error.at(variable));
        }
        // Vertex puts a model's date after an `@`.
        if self.name.contains('@') && self.provider != Provider::Vertex {
            bail!("what follows `@` in `{}` is not a URL", self.name);
        }
        parse_url(&match self.provider {
            Provider::Azure => bail!("`azure` needs an @URL or AZURE_OPENAI_ENDPOINT"),
            Provider::Anthropic => "https://api.anthropic.com".into(),
            Provider::Gemini => "https://generativelanguage.googleapis.com".into(),
            Provider::Bedrock => match region(env, ["AWS_REGION", "AWS_DEFAULT_REGION"])? {
                Some(region) => format!("https://bedrock-mantle.{region}.api.aws"),
                None => bail!("`bedrock` needs a region in AWS_REGION, such as us-east-1"),
            },
            Provider::Vertex => match &*vertex_location(env)? {
                "global" => "https://aiplatform.googleapis.com".into(),
                wide @ ("us" | "eu") => format!("https://aiplatform.{wide}.rep.googleapis.com"),
                region => format!("https://{region}-aiplatform.googleapis.com"),
            },
            _ => "https://api.openai.com/v1".to_owned(),
        })
    }

    /// The URL under which the API's paths lie. Users paste anything from the bare host to the full path.
    pub(super) fn base_url(&self, mut url: Url) -> Url {
        let without = |path, ends: &[&str]| {
            ends.iter().fold(path, |path: &str, end| path.trim_end_matches(end))
        };
        let ends = ["/", "/chat/completions", "/responses", "/embeddings", "/messages"];
        let path = without(url.path(), &ends);
        let path = match self.provider {
            Provider::Anthropic => format!("{}/v1", without(path, &["/v1"])),
            Provider::Azure => {
                let root = path.split_once("/openai").map_or(path, |(root, _)| root);
                format!("{root}/openai{}", if url.query().is_some() { "" } else { "/v1" })
            }
            Provider::Gemini => format!("{}/v1beta/openai", without(path, &["/openai", "/v1beta"])),
            Provider::Bedrock => {
                format!(
                    "{}{}/v1",
                    without(path, &["/v1", "/openai", "/anthropic"]),
                    self.bedrock_folder()
                )
            }
            Provider::Http => url.path().to_owned(),
            Provider::Vertex => without(path, &["/endpoints/openapi"]).to_owned(),
            _ => path.to_owned(),
        };
        url.set_path(&path);
        url
    }

    fn bedrock_folder(&self) -> &'static str {
        let is_named = |part| self.name.contains(part);
        if self.takes_messages() {
            "/anthropic"
        } else if gpt_version(&self.name).is_some() || ["xai.", "gemma-4"].into_iter().any(is_named)
        {
            "/openai"
        } else {
            ""
        }
    }
}

/// `base` with the project and the location that every path at Vertex starts with.
pub(super) fn in_project(mut base: Url, env: Env) -> Result<Url> {
    if !base.path().contains("/projects/") {
        let project = env("GOOGLE_CLOUD_PROJECT").or_else(|| env("ANTHROPIC_VERTEX_PROJECT_ID"));
        let project = project
            .ok_or_else(|| Error::new("`vertex` needs a project in GOOGLE_CLOUD_PROJECT"))?;
        let root = base.path().trim_end_matches('/').trim_end_matches("/v1").to_owned();
        base.set_path(&format!("{root}/v1/projects/{project}/locations/{}", vertex_location(env)?));
    }
    Ok(base)
}

fn vertex_location(env: Env) -> Result<String> {
    Ok(region(env, ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"])?
        .unwrap_or_else(|| "global".into()))
}

/// It becomes part of a host's name, and so decides where the key goes.
fn region(env: Env, variables: [&str; 2]) -> Result<Option<String>> {
    match variables.iter().find_map(|variable| Some((variable, env(variable)?))) {
        Some((variable, name)) if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') => {
            bail!("{variable} does not hold the name of a region")
        }
        found => Ok(found.map(|(_, name)| name)),
    }
}
