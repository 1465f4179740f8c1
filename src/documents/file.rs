//! One Markdown file, parsed from its bytes.

use std::sync::Arc;

use super::frame::count_bare_and_framed;
use super::frontmatter::{Fields, split};
use super::links::{Link, links};
use super::tables::ConceptRow;
use super::texts::Kind;
use crate::Tokens;

pub(super) struct Markdown {
    pub kind: Kind,
    /// Its `bundle_id` and `reachable` are filled in once all files are read.
    pub row: ConceptRow,
    pub text: String,
    pub framed_tokens: Tokens,
    /// The frontmatter's `bundle_id`.
    pub declared_id: Option<String>,
    /// Whether the frontmatter is that of a bundle's root index.
    pub declares_bundle: bool,
    pub links: Vec<Link>,
}

impl Markdown {
    /// Never fails: what is wrong with a file is its `problem`, and costs only its frontmatter.
    pub fn parse(id: &str, bytes: &[u8]) -> Self {
        let path = [id, ".md"].concat();
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
        let (yaml, body) = split(&text);
        let mut fields = Fields::default();
        let filled = yaml.map_err(String::from).and_then(|yaml| fields.fill(yaml));
        let kind = match id.rsplit('/').next() {
            Some("index") => Kind::Index,
            Some("log") => Kind::Log,
            _ if is_type(fields.r#type.as_deref(), "verdict") => Kind::Verdict,
            _ if filled.is_err() && looks_like_verdict(&text) => Kind::Verdict,
            _ => Kind::Concept,
        };
        let is_concept = kind <= Kind::Verdict;
        let problem = match filled {
            Err(problem) => {
                fields = Fields::default();
                (is_concept || yaml.is_ok()).then_some(problem)
            }
            Ok(()) => (is_concept && fields.r#type.is_none())
                .then(|| "the frontmatter has no `type`".to_owned()),
        };
        let damage = is_damaged.then(|| "some bytes are not UTF-8".to_owned());
        let problem = damage.into_iter().chain(problem).reduce(|a, b| format!("{a}; {b}"));
        let (tokens, framed_tokens) = count_bare_and_framed(&path, &text);
        let links = links(&path, body);
        let row = ConceptRow {
            bundle_id: Arc::default(),
            concept_id: id.into(),
            r#type: fields.r#type,
            title: fields.title,
            reachable: false,
            bytes: bytes.len(),
            tokens,
            problem,
            description: fields.description,
            tags: fields.tags,
            status: fields.status,
            stale_after: fields.stale_after,
            verified: fields.trust,
            generated_at: fields.generated_at,
            resource: fields.resource,
        };
        let declares_bundle = fields.bundle_id.is_some() || fields.okf_version.is_some();
        let (text, declared_id) = (text.into_owned(), fields.bundle_id);
        Self { kind, row, text, framed_tokens, declared_id, declares_bundle, links }
    }

    /// The path without `.md`.
    pub fn id(&self) -> &str {
        &self.row.concept_id
    }

    /// Takes out the lines that hold a link to a hidden path.
    pub fn drop_lines_linking_to(&mut self, is_hidden: impl Fn(&str) -> bool) {
        let body_start = self.text.len() - split(&self.text).1.len();
        let hidden = self.links.iter().filter(|link| is_hidden(&link.path));
        let mut starts = hidden.map(|link| body_start + link.span.start).peekable();
        if starts.peek().is_none() {
            return;
        }
        let mut end = 0;
        let kept = self.text.split_inclusive('\n').filter(|line| {
            end += line.len();
            std::iter::from_fn(|| starts.next_if(|&start| start < end)).count() == 0
        });
        self.text = kept.collect();
        (self.row.tokens, self.framed_tokens) =
            count_bare_and_framed(&format!("{}.md", self.id()), &self.text);
    }
}

/// Whether broken frontmatter has a line `type: verdict`. A typo must not show a verdict to the agents.
fn looks_like_verdict(text: &str) -> bool {
    let verdict = regex::regex!(r#"(?i-u)^\s*type\s*:\s*["']?verdict["']?\s*(#|$)"#);
    let is_fence = |line: &&str| line.trim_start().starts_with("--");
    let mut lines = text.trim_start().lines().peekable();
    // Without an opening fence, only the first paragraph can have been meant as frontmatter.
    let is_fenced = lines.next_if(is_fence).is_some();
    let mut head = lines.take_while(|line| !is_fence(line) && (is_fenced || !line.is_empty()));
    head.any(|line| verdict.is_match(line))
}

/// Producers differ in letter case: `verdict`, `Verdict`.
pub(super) fn is_type(found: Option<&str>, wanted: &str) -> bool {
    found.is_some_and(|found| found.eq_ignore_ascii_case(wanted))
}
