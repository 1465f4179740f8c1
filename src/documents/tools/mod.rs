//! The one toolbox for files: what an agent lists, reads and searches bundles and repositories with.
//!
//! It answers from memory, so no path that a model names can reach the disk.

mod definitions;
mod listing;
mod view;

use itertools::Itertools;
use serde::Deserialize;

use super::{Bundle, Documents, Query, Repository, Scope, framed};
use crate::graph::Cell;
use crate::model::{Step, Tool, ToolCall};
use crate::table::words;
use crate::tokens::Block;
use crate::{Error, Halt};
use view::{Served, View};

words! {
    /// What came of a call to a tool.
    pub enum Access {
        /// A listing, an index or the hits of a search were shown.
        Listed,
        /// The text of a concept or a file was shown.
        Opened,
        /// Refused: there is no such bundle or path.
        Guessed,
        /// Refused: the path lies outside the scope.
        OutOfScope,
        /// Refused: the arguments do not fit the tool.
        Malformed,
    }
}

impl Access {
    /// Whether the agent got what it asked for.
    pub fn is_served(self) -> bool {
        self <= Self::Opened
    }
}

/// The result of a call to a tool.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolUse {
    /// What the model is told.
    pub text: String,
    /// Whether it was served, and how.
    pub access: Access,
    /// The mounted bundle that it was about.
    pub bundle_id: Option<String>,
    /// The path as the model wrote it.
    pub path: Option<String>,
    /// The id of the concept that was opened.
    pub opened: Option<String>,
}

/// The tools, and the files that they serve. Cloning copies no text.
#[derive(Debug, Clone)]
pub struct FileTools {
    files: Files,
    scope: Scope,
}

#[derive(Debug, Clone)]
enum Files {
    Bundles(Vec<Bundle>),
    Repository(Box<Documents>),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    bundle_id: Option<String>,
    path: Option<String>,
    filter: Option<String>,
    #[serde(alias = "query")]
    text: Option<String>,
    page: Option<usize>,
    from_line: Option<usize>,
}

struct Refusal(Access, String);

impl FileTools {
    /// Serves the folders of some bundles that lie within a scope.
    pub fn of_bundles(bundles: &[Bundle], scope: &Scope) -> Self {
        Self { files: Files::Bundles(bundles.to_vec()), scope: scope.clone() }
    }

    /// Serves a repository.
    pub fn of_repository(repository: &Repository) -> Self {
        let files = Files::Repository(repository.files().clone().into());
        Self { files, scope: Scope::default() }
    }

    /// The tools as a model is offered them. An empty repository has none.
    pub fn tools(&self) -> &'static [Tool] {
        match &self.files {
            Files::Bundles(all) => {
                let searches = all.iter().all(|bundle| bundle.concepts.finds_compounds());
                let tools = &definitions::FOR_BUNDLES;
                &tools[..tools.len() - usize::from(!searches)]
            }
            Files::Repository(files) if files.is_empty() => &[],
            Files::Repository(_) => &definitions::FOR_REPOSITORY,
        }
    }

    /// Runs the tool of that name on arguments in JSON, or gives `None` if it is not one of these.
    pub fn call(&self, name: &str, arguments: &str) -> Option<ToolUse> {
        self.serve(name, arguments, None)
    }

    /// As [`Self::call`], with a search that is [hybrid](Documents::query_in) if the cell has an embedder.
    pub async fn call_in(
        &self,
        cell: &Cell<'_>,
        step: &Step,
        ToolCall { name, arguments, .. }: &ToolCall,
    ) -> Result<Option<ToolUse>, Halt> {
        let parsed = parse(arguments).ok().filter(|_| name == "search" && self.offers(name));
        let asked = parsed.as_ref().and_then(|it| Some((self.view(it).ok()?, it.text.as_deref()?)));
        let query = match asked {
            Some((view, text)) => Some(view.files.query_in(cell, step, text).await?),
            None => None,
        };
        Ok(self.serve(name, arguments, query))
    }

    /// As [`Self::call_in`]: what the model is told, though there be no such tool, and what it opened.
    pub(crate) async fn result_in(
        &self,
        cell: &Cell<'_>,
        step: &Step,
        call: &ToolCall,
    ) -> Result<(Block, Option<String>), Halt> {
        let (text, opened) = match self.call_in(cell, step, call).await? {
            Some(used) => (used.text, used.opened),
            None => (self.refusal_of(&call.name), None),
        };
        Ok((Block::new("tool_result", text), opened))
    }

    /// What a model is told when it calls a tool that there is not.
    pub(crate) fn refusal_of(&self, name: &str) -> String {
        format!("Refused: {}", Error::unknown("tool", name, self.tools().iter().map(|it| &it.name)))
    }

    fn offers(&self, name: &str) -> bool {
        self.tools().iter().any(|tool| tool.name == name)
    }

    fn view(&self, arguments: &Arguments) -> Result<View<'_>, Refusal> {
        Ok(match &self.files {
            Files::Bundles(all) => {
                View::of_bundle(choose(all, arguments.bundle_id.as_deref())?, &self.scope)
            }
            Files::Repository(files) => View::of_repository(files, &self.scope),
        })
    }

    fn serve(&self, name: &str, arguments: &str, query: Option<Query<'_>>) -> Option<ToolUse> {
        if !self.offers(name) {
            return None;
        }
        let (mut bundle_id, mut path) = (None, None);
        let result = parse(arguments).and_then(|arguments| {
            if let ("list_bundles", Files::Bundles(all)) = (name, &self.files) {
                return Ok(self.list_bundles(all).into());
            }
            path.clone_from(&arguments.path);
            let view = self.view(&arguments)?;
            bundle_id = view.bundle.map(|bundle| bundle.id().to_owned());
            let text = arguments.text.as_deref().filter(|text| !text.trim().is_empty());
            match (name, text, query) {
                ("read_bundle", ..) => view.overview(),
                ("read_dir" | "list", ..) => view.list(&arguments),
                ("read_file" | "read", ..) => view.read(&arguments),
                (_, None, _) => Err(malformed("give a `text` to look for")),
                (_, _, Some(query)) => view.search(&arguments, &query),
                (_, Some(text), None) => view.search(&arguments, &view.files.query(text)),
            }
        });
        let (access, text, opened) = match result {
            Ok(Served { text, opened: None }) => (Access::Listed, text, None),
            Ok(Served { text, opened }) => (Access::Opened, text, opened),
            Err(Refusal(access, reason)) => (access, format!("Refused: {reason}"), None),
        };
        Some(ToolUse { text, access, bundle_id, path, opened })
    }

    fn list_bundles(&self, bundles: &[Bundle]) -> String {
        let line = |bundle: &Bundle| {
            let concepts = bundle.concepts_in(&self.scope).count();
            format!("{}\t{concepts} concepts | {}", bundle.id(), bundle.mount().project_name)
        };
        framed("", &bundles.iter().map(line).join("\n"))
    }
}

fn choose<'a>(bundles: &'a [Bundle], id: Option<&str>) -> Result<&'a Bundle, Refusal> {
    let ids = || bundles.iter().map(Bundle::id);
    match (id.filter(|id| !id.is_empty()), bundles) {
        (None, [only]) => Ok(only),
        (None, _) => Err(malformed(format!("give a `bundle_id`: {}", ids().join(", ")))),
        (Some(id), _) => (bundles.iter().find(|bundle| bundle.id() == id)).ok_or_else(|| {
            Refusal(Access::Guessed, Error::unknown("bundle", id, ids()).to_string())
        }),
    }
}

fn parse(arguments: &str) -> Result<Arguments, Refusal> {
    if arguments.trim().is_empty() {
        return Ok(Arguments::default());
    }
    serde_json::from_str(arguments).map_err(|error| malformed(format!("bad arguments: {error}")))
}

fn malformed(reason: impl Into<String>) -> Refusal {
    Refusal(Access::Malformed, reason.into())
}
