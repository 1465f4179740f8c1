//! The read-only tools: `list`, `read` and `search`.

use arrow::array::{Array, AsArray, RecordBatch, StringArray};
use itertools::Itertools;
use regex::RegexBuilder;
use serde::Deserialize;
use serde_json::json;

use crate::estimate::rules::text::clip;
use crate::model::{Tool, ToolCall};
use crate::table::array;
use crate::{Error, Hash, Result, bail};

const MAX_ENTRIES: usize = 100;
const MAX_HITS: usize = 25;
const MAX_READ_BYTES: usize = 6000;
const MAX_LINE_CHARS: usize = 300;

/// The texts of the manifest, ordered by path.
#[derive(Debug)]
pub struct Library {
    paths: StringArray,
    texts: StringArray,
    hash: Hash,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    path: Option<String>,
    from_line: Option<usize>,
    text: String,
}

impl Library {
    /// Shares the memory of a table of [`Source`](super::Source) rows.
    pub fn new(sources: &RecordBatch) -> Result<Self> {
        let sorted = |paths: &StringArray| paths.iter().is_sorted();
        let text_column = |name| {
            let column = array(sources, name)?.as_string_opt().cloned();
            column.ok_or_else(|| Error::new(format!("the sources' `{name}` must be text")))
        };
        let (paths, texts) = (text_column("path")?, text_column("text")?);
        if !sorted(&paths) {
            bail!("the sources must be ordered by `path`");
        }
        let hash = Hash::of_json(&paths.iter().zip(&text_column("hash")?).collect_vec());
        Ok(Self { paths, texts, hash })
    }

    /// The hash of every path and text.
    pub fn hash(&self) -> Hash {
        self.hash
    }

    /// The tools on offer, which are none when there is nothing to read.
    pub fn tools(&self) -> Vec<Tool> {
        let tool = |name: &str, description: &str, properties: serde_json::Value| {
            let required =
                properties.as_object().into_iter().flatten().map(|(name, _)| name).collect_vec();
            let parameters =
                json!({"type": "object", "properties": properties, "required": required});
            Tool { name: name.to_owned(), description: description.to_owned(), parameters }
        };
        let text = json!({"type": "string"});
        if self.paths.is_empty() {
            return Vec::new();
        }
        vec![
            tool(
                "list",
                "List a folder of the sources. The path \"\" is the top.",
                json!({"path": text}),
            ),
            tool(
                "read",
                "Read a file of the sources, from a line on. The first line is 1.",
                json!({"path": text, "from_line": {"type": "integer"}}),
            ),
            tool(
                "search",
                "Find the lines that hold a text, in any letter case, under a path. \
                 The path \"\" is everything.",
                json!({"text": text, "path": text}),
            ),
        ]
    }

    /// The names at the top, for a prompt.
    pub fn roots(&self) -> String {
        self.list("").unwrap_or_default()
    }

    /// What a call gives. A mistake is told to the model, which can try again.
    pub fn answer(&self, call: &ToolCall) -> String {
        let run = || {
            let Arguments { path, from_line, text } = serde_json::from_str(&call.arguments)?;
            let path = path.unwrap_or_default();
            let path = path.trim_start_matches("./").trim_matches('/');
            let path = if path == "." { "" } else { path };
            match call.name.as_str() {
                "list" => self.list(path),
                "read" => self.read(path, from_line.unwrap_or(1)),
                "search" => self.search(path, &text),
                other => Err(Error::unknown("tool", other, ["list", "read", "search"])),
            }
        };
        run().unwrap_or_else(|error: Error| format!("error: {error}"))
    }

    /// The files that are `path` or lie under it, each with the rest of its path.
    fn under<'a>(&'a self, path: &'a str) -> Result<impl Iterator<Item = (usize, &'a str)>> {
        let below = move |(index, file): (usize, Option<&'a str>)| match file?.strip_prefix(path)? {
            rest if path.is_empty() || rest.is_empty() => Some((index, rest)),
            rest => Some((index, rest.strip_prefix('/')?)),
        };
        let mut files = self.paths.iter().enumerate().filter_map(below).peekable();
        if files.peek().is_none() {
            return Err(Error::new(format!("`{path}` is not among the sources"))
                .hint("`list` shows what is"));
        }
        Ok(files)
    }

    fn list(&self, path: &str) -> Result<String> {
        let entry = |(index, rest): (usize, &'_ str)| match rest.find('/') {
            Some(slash) => rest[..=slash].to_owned(),
            None if rest.is_empty() => self.paths.value(index).to_owned(),
            None => rest.to_owned(),
        };
        Ok(first_of(self.under(path)?.map(entry).dedup(), MAX_ENTRIES))
    }

    fn read(&self, path: &str, from_line: usize) -> Result<String> {
        let Some((index, _)) = self.under(path)?.find(|(_, rest)| rest.is_empty()) else {
            bail!("`{path}` is a folder");
        };
        let mut page = String::new();
        for (line, number) in
            self.texts.value(index).lines().zip(1..).skip(from_line.saturating_sub(1))
        {
            if page.len() >= MAX_READ_BYTES {
                return Ok(format!("{page}(the file goes on at line {number})"));
            }
            page += &shortened(line, MAX_READ_BYTES);
            page.push('\n');
        }
        Ok(page + "(end of file)")
    }

    fn search(&self, path: &str, text: &str) -> Result<String> {
        if text.trim().is_empty() {
            bail!("`text` is empty");
        }
        let wanted = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
        let wanted = &wanted.map_err(Error::new)?;
        let files =
            self.under(path)?.map(|(index, _)| (self.paths.value(index), self.texts.value(index)));
        let hits = files.filter(|(_, text)| wanted.is_match(text)).flat_map(|(path, text)| {
            let lines = text.lines().zip(1..).filter(|(line, _)| wanted.is_match(line));
            lines.map(move |(line, number)| {
                format!("{path}:{number}: {}", shortened(line.trim(), MAX_LINE_CHARS))
            })
        });
        let found = first_of(hits, MAX_HITS);
        Ok(if found.is_empty() { "no line holds that text".to_owned() } else { found })
    }
}

fn first_of(mut lines: impl Iterator<Item = String>, most: usize) -> String {
    let shown = lines.by_ref().take(most).join("\n");
    if lines.next().is_some() {
        format!("{shown}\n(there are more; narrow it down)")
    } else {
        shown
    }
}

fn shortened(line: &str, chars: usize) -> String {
    let kept = clip(line, chars);
    if kept.len() < line.len() { format!("{kept} (the line is cut here)") } else { line.to_owned() }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::{Manifest, Source};
    use super::*;
    use crate::table::Row;

    fn library() -> Library {
        let folder = tempfile::tempdir().unwrap();
        let long = "a line of the long file\n".repeat(400);
        for (path, text) in [
            ("outside.txt", "SECRET"),
            ("repo/.gitignore", "*.key\nbuild/\n!.env\n"),
            ("repo/.env", "SECRET"),
            ("repo/.hidden/notes.md", "SECRET"),
            ("repo/deploy.key", "SECRET"),
            ("repo/build/out.js", "SECRET"),
            ("repo/logo.png", "SECRET\0"),
            ("repo/src/Cart.js", "// no secrets\nexport const Total = 1;\n"),
            ("repo/src/long.txt", &long),
            ("repo/src2.txt", "total"),
        ] {
            let file = folder.path().join(path);
            fs_err::create_dir_all(file.parent().unwrap()).unwrap();
            fs_err::write(file, text).unwrap();
        }
        let root = folder.path().join("repo");
        #[cfg(unix)]
        for (target, link) in [("../outside.txt", "link.txt"), ("..", "up")] {
            std::os::unix::fs::symlink(target, root.join(link)).unwrap();
        }
        let manifest = Manifest::read(&[("repo".to_owned(), &root)]).unwrap();
        assert_eq!(manifest.listed[0].left_out.as_deref(), Some("not text"));
        Library::new(&Source::to_batch(&manifest.sources)).unwrap()
    }

    fn call(library: &Library, name: &str, arguments: Value) -> String {
        library.answer(&ToolCall {
            id: String::new(),
            name: name.into(),
            arguments: arguments.to_string(),
        })
    }

    #[test]
    fn sources_are_listed_read_by_the_page_and_searched() {
        let library = &library();
        assert_eq!(library.roots(), "repo/");
        assert_eq!(call(library, "list", json!({"path": "repo/"})), "src/\nsrc2.txt");
        assert_eq!(
            call(library, "search", json!({"text": "total", "path": "repo/src"})),
            "repo/src/Cart.js:2: export const Total = 1;"
        );
        let page =
            |line| call(library, "read", json!({"path": "repo/src/long.txt", "from_line": line}));
        assert!(page(1).ends_with("(the file goes on at line 251)"));
        assert_eq!(page(400), "a line of the long file\n(end of file)");
        assert!(call(library, "write", json!({})).starts_with("error: unknown tool"));
    }

    #[test]
    fn nothing_ignored_hidden_or_outside_the_root_can_be_reached() {
        let library = &library();
        for path in [
            ".env",
            "repo/.env",
            "repo/.hidden/notes.md",
            "repo/deploy.key",
            "repo/build/out.js",
            "repo/../outside.txt",
            "../outside.txt",
            "repo/link.txt",
            "repo/up/outside.txt",
        ] {
            for tool in ["read", "list", "search"] {
                let answer = call(library, tool, json!({"path": path, "text": "SECRET"}));
                assert!(answer.contains("is not among the sources"), "{tool} {path}: {answer}");
            }
        }
        assert_eq!(
            call(library, "search", json!({"text": "secret"})),
            "repo/src/Cart.js:1: // no secrets"
        );
    }
}
