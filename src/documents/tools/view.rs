//! Listing, reading and searching one bundle or one repository.

use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::listing::{Entry, children, matches, numbered, pages};
use super::{Access, Arguments, Refusal, malformed};
use crate::documents::frame::framed;
use crate::documents::links::{join, parent};
use crate::documents::{Bundle, Document, Documents, Found, Query, Scope};

const PAGE_ENTRIES: usize = 50;
const PAGE_HITS: usize = 10;
/// The hits on a page share so many lines.
const PAGE_LINES: usize = 30;

/// What a model is told, and the id of the file that it opened.
pub(super) struct Served {
    pub text: String,
    pub opened: Option<String>,
}

impl From<String> for Served {
    fn from(text: String) -> Self {
        Self { text, opened: None }
    }
}

/// The files that one call is about.
pub(super) struct View<'a> {
    pub files: &'a Documents,
    pub bundle: Option<&'a Bundle>,
    scope: &'a Scope,
    names: Names,
}

/// What the model knows things as.
struct Names {
    whole: &'static str,
    file: &'static str,
    list: &'static str,
    read: &'static str,
}

impl<'a> View<'a> {
    pub fn of_bundle(bundle: &'a Bundle, scope: &'a Scope) -> Self {
        let names = Names { whole: "bundle", file: "concept", list: "read_dir", read: "read_file" };
        Self { files: bundle.concepts(), bundle: Some(bundle), scope, names }
    }

    pub fn of_repository(files: &'a Documents, scope: &'a Scope) -> Self {
        let names = Names { whole: "repository", file: "file", list: "list", read: "read" };
        Self { files, bundle: None, scope, names }
    }

    /// The root index and the top folder.
    pub fn overview(&self) -> Result<Served, Refusal> {
        let id = self.bundle.map(Bundle::id).unwrap_or_default();
        let mut text = format!("The bundle `{id}`.{}\n", self.scope.note());
        if let Some(index) = self.index("index").filter(|_| self.scope.contains("index")) {
            text += &self.page(index, 1)?;
        }
        Ok((text + &self.list(&Arguments::default())?.text).into())
    }

    pub fn list(&self, arguments: &Arguments) -> Result<Served, Refusal> {
        let folder = join("", arguments.path.as_deref().unwrap_or_default());
        if !self.can_list(&folder) {
            return Err(self.refuse(&folder));
        }
        let entries = match arguments.filter.as_deref().filter(|words| !words.trim().is_empty()) {
            Some(filter) => matches(self.files, self.scope, &folder, filter)
                .map_err(|_| malformed("the filter is too long"))?,
            None => children(self.files, self.scope, &folder),
        };
        let Names { file, list, .. } = self.names;
        if entries.is_empty() {
            return Ok(
                format!("No {file} in `{folder}/` fits. Try fewer or shorter words.\n").into()
            );
        }
        let (page, chunks) =
            (arguments.page.unwrap_or(1), entries.chunks(PAGE_ENTRIES).collect_vec());
        let lines = page_of(&chunks, page)?.iter().map(|entry| entry.line(file)).join("\n");
        let more = next_page(list, &folder, page, chunks.len());
        Ok((framed(&format!("{folder}/"), &lines) + &more).into())
    }

    /// A concept by the page, or a repository's file by numbered lines.
    pub fn read(&self, arguments: &Arguments) -> Result<Served, Refusal> {
        let written = arguments.path.as_deref().ok_or_else(|| malformed("give a `path`"))?;
        // A path copied from a link may end in an anchor, and have `%20` for a space.
        let linked = percent_decode_str(written.split('#').next().unwrap_or(written));
        let paths = [written, &linked.decode_utf8_lossy()].map(|path| join("", path));
        let find = |path: &String| self.file(path).filter(|file| self.scope.contains(file.id));
        let file = paths.iter().find_map(find).ok_or_else(|| self.refuse(&paths[0]))?;
        let text = if self.bundle.is_some() && arguments.from_line.is_none() {
            self.page(file, arguments.page.unwrap_or(1))?
        } else {
            let (lines, next) = numbered(file.text, arguments.from_line.unwrap_or(1));
            let end = next.map_or("The file ends here.\n".to_owned(), |number| {
                format!("The file goes on at line {number}.\n")
            });
            framed(&file.path(), &lines) + &end
        };
        Ok(Served { text, opened: self.files.get(file.id).map(|file| file.id.to_owned()) })
    }

    /// How many files match, and the best with their best lines.
    pub fn search(&self, arguments: &Arguments, query: &Query<'_>) -> Result<Served, Refusal> {
        let path = join("", arguments.path.as_deref().unwrap_or_default());
        let only = self.files.get(self.id_of(&path)).filter(|file| self.scope.contains(file.id));
        if only.is_none() && !self.can_list(&path) {
            return Err(self.refuse(&path));
        }
        let folder = if path.is_empty() { String::new() } else { format!("{path}/") };
        let wanted = |id: &str| match only {
            Some(file) => file.id == id,
            None => id.starts_with(&folder) && self.scope.contains(id),
        };
        let page = arguments.page.unwrap_or(1);
        let Found { total, hits } = query.best(page.max(1).saturating_mul(PAGE_HITS), wanted);
        let file = self.names.file;
        if total == 0 {
            return Ok(format!("No {file} matches. Try other words.\n").into());
        }
        let pages = total.div_ceil(PAGE_HITS);
        let hits = &hits[page_of(&Vec::from_iter(0..pages), page)? * PAGE_HITS..];
        let mut shown = Vec::new();
        for document in hits.iter().map(|hit| hit.document) {
            let (mut lines, path) = (query.lines(document), document.path());
            let more = lines.len().saturating_sub(PAGE_LINES / hits.len());
            lines.truncate(lines.len() - more);
            lines.sort();
            if self.bundle.is_some() || lines.is_empty() {
                shown.push(Entry::Concept(document).line(file));
            }
            shown.extend(lines.iter().map(|(number, line)| format!("{path}:{number}: {line}")));
            shown.extend((more > 0).then(|| format!("({more} more lines of it match)")));
        }
        let count = match total {
            1 => format!("1 {file} matches.\n"),
            _ => format!("{total} {file}s match, and the best come first.\n"),
        };
        let more = next_page("search", &folder, page, pages);
        Ok((count + &framed(&folder, &shown.join("\n")) + &more).into())
    }

    fn id_of<'p>(&self, path: &'p str) -> &'p str {
        self.bundle.and(path.strip_suffix(".md")).unwrap_or(path)
    }

    fn index(&self, id: &str) -> Option<Document<'a>> {
        self.bundle?.indexes.get(id)
    }

    fn file(&self, path: &str) -> Option<Document<'a>> {
        let id = self.id_of(path);
        self.files.get(id).or_else(|| self.index(id))
    }

    fn page(&self, file: Document<'_>, page: usize) -> Result<String, Refusal> {
        let (path, pages) = (file.path(), pages(file.text));
        let more = || next_page(self.names.read, &path, page, pages.len());
        Ok(framed(&path, page_of(&pages, page)?) + &more())
    }

    fn can_list(&self, folder: &str) -> bool {
        folder.is_empty() || (self.scope.touches(folder) && !self.files.under(folder).is_empty())
    }

    /// A verdict gets the same refusal as a path that is not there.
    fn refuse(&self, path: &str) -> Refusal {
        let Names { whole, list, read, .. } = self.names;
        let is_file = self.file(path).is_some();
        if self.can_list(path) {
            return malformed(format!("`{path}/` is a folder. List it with `{list}`."));
        } else if is_file && self.scope.contains(self.id_of(path)) {
            return malformed(format!("`{path}` is a file. Open it with `{read}`."));
        }
        let mut nearest = parent(path);
        while !self.can_list(nearest) {
            nearest = parent(nearest);
        }
        let advice = format!("The nearest folder that `{list}` can list is `{nearest}/`.");
        if is_file || !self.files.under(path).is_empty() {
            let limit = self.scope.note();
            Refusal(Access::OutOfScope, format!("`{path}` is out of scope.{limit} {advice}"))
        } else {
            Refusal(Access::Guessed, format!("the {whole} has no `{path}`. {advice}"))
        }
    }
}

fn page_of<T: Copy>(pages: &[T], page: usize) -> Result<T, Refusal> {
    let found = pages.get(page.wrapping_sub(1)).copied();
    found.ok_or_else(|| malformed(format!("`page` must be from 1 to {}", pages.len())))
}

fn next_page(tool: &str, path: &str, page: usize, pages: usize) -> String {
    if page == pages {
        return String::new();
    }
    format!(
        "Page {page} of {pages}. For more, call `{tool}` on `{path}` with `page` {}.\n",
        page + 1
    )
}
