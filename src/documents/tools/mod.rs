//! The one toolbox for files: what an agent lists, reads and searches bundles and repositories with.
//!
//! It answers from memory, so no path that a model names can reach the disk.

mod definitions;
mod listing;
mod view;

use itertools::Itertools;
use serde::Deserialize;

use super::{Bundle, Documents, Repository, Scope};
use crate::Error;
use crate::model::Tool;
use crate::table::words;
use view::{Served, View, framed};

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
            Files::Bundles(_) => &definitions::FOR_BUNDLES,
            Files::Repository(files) if files.is_empty() => &[],
            Files::Repository(_) => &definitions::FOR_REPOSITORY,
        }
    }

    /// Runs the tool of that name on arguments in JSON, or gives `None` if it is not one of these.
    pub fn call(&self, name: &str, arguments: &str) -> Option<ToolUse> {
        self.tools().iter().find(|tool| tool.name == name)?;
        let (mut bundle_id, mut path) = (None, None);
        let result = parse(arguments).and_then(|arguments| {
            let view = match &self.files {
                Files::Bundles(all) if name == "list_bundles" => {
                    return Ok(self.list_bundles(all).into());
                }
                Files::Bundles(all) => {
                    path.clone_from(&arguments.path);
                    let bundle = choose(all, arguments.bundle_id.as_deref())?;
                    bundle_id = Some(bundle.id().to_owned());
                    View::of_bundle(bundle, &self.scope)
                }
                Files::Repository(files) => {
                    path.clone_from(&arguments.path);
                    View::of_repository(files, &self.scope)
                }
            };
            match name {
                "read_bundle" => view.overview(),
                "read_dir" | "list" => view.list(&arguments),
                "read_file" | "read" => view.read(&arguments),
                _ => view.search(&arguments),
            }
        });
        let (access, text, opened) = match result {
            Ok(Served { text, opened: None }) => (Access::Listed, text, None),
            Ok(Served { text, opened }) => (Access::Opened, text, opened),
            Err(Refusal(access, reason)) => (access, format!("Refused: {reason}"), None),
        };
        Some(ToolUse { text, access, bundle_id, path, opened })
    }

    /// What a model is told of a call, even to a tool that there is not.
    pub fn answer(&self, name: &str, arguments: &str) -> String {
        let unknown = || Error::unknown("tool", name, self.tools().iter().map(|tool| &tool.name));
        self.call(name, arguments).map_or_else(|| format!("Refused: {}", unknown()), |it| it.text)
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
