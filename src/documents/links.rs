//! CommonMark links, and where in the bundle they lead.

use std::ops::Range;

use memchr::memchr_iter;
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

/// A link to a place on disk.
#[derive(Debug, PartialEq)]
pub(super) struct Link {
    /// The path from the bundle's root. One that leaves the root starts with `..`.
    pub path: String,
    /// Where in the body it stands.
    pub span: Range<usize>,
}

/// The links in the body of the file at `source`, but for those to the web or within the page.
pub(super) fn links(source: &str, body: &str) -> Vec<Link> {
    // Every link needs `](` or a definition's `]:`, and most files of a large bundle have neither.
    let bytes = body.as_bytes();
    if !memchr_iter(b']', bytes).any(|at| matches!(bytes.get(at + 1), Some(b'(' | b':'))) {
        return Vec::new();
    }
    // Without footnotes, `[^id]: Title` would define a link.
    let events = Parser::new_ext(body, Options::ENABLE_FOOTNOTES).into_offset_iter();
    let links = events.filter_map(|(event, span)| match event {
        Event::Start(Tag::Link { link_type, dest_url, .. }) if link_type != LinkType::Email => {
            Some(Link { path: resolve(source, &dest_url)?, span })
        }
        _ => None,
    });
    links.collect()
}

fn resolve(source: &str, url: &str) -> Option<String> {
    let path = url.split(['#', '?']).next().filter(|path| !path.is_empty())?;
    if path.starts_with("//") || has_scheme(path) {
        return None;
    }
    let path = percent_decode_str(path).decode_utf8_lossy();
    Some(join(if path.starts_with('/') { "" } else { parent(source) }, &path))
}

fn has_scheme(url: &str) -> bool {
    url.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    })
}

/// The folder that `path` is in; the root is the empty path.
pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// `path` as seen from `folder`, with `.` and `..` worked out on the text alone.
pub(super) fn join(folder: &str, path: &str) -> String {
    let mut names = Vec::new();
    for name in folder.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|last| *last != "..") => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(body: &str) -> Vec<String> {
        links("a/b/page.md", body).into_iter().map(|link| link.path).collect()
    }

    #[test]
    fn links_resolve_from_the_file_or_the_root() {
        let body = "[1](c.md#top) [2](../d%20e.md?x=1) [3](/f/) [4][ref] [5](../../../out.md)\n\n\
                    [ref]: <./g h.md>";
        assert_eq!(paths(body), ["a/b/c.md", "a/d e.md", "f", "a/b/g h.md", "../out.md"]);
    }

    #[test]
    fn code_images_footnotes_and_the_web_are_not_links() {
        let body = "`[1](a.md)` ![2](b.png) [3](https://x.example/c.md) [4](#top) [5](//x/d.md) \
                    <e@x.example> note[^n]\n\n    [6](f.md)\n\n```\n[7](g.md)\n```\n\n[^n]: Source";
        assert_eq!(paths(body), [""; 0]);
    }
}
