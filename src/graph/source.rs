//! The files that a pipeline is made of, shipped in the binary or on disk, and places in them.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use include_dir::Dir;

use crate::{Error, Registry, Result, entry, table::read};

/// A pipeline that comes in the binary, and is run by its name.
#[derive(Debug)]
pub struct Shipped {
    /// Its name.
    pub name: &'static str,
    /// Its folder, which holds `NAME.toml`.
    pub files: Dir<'static>,
    /// Arguments that run it, with no key, on what `svep init` writes.
    pub example: &'static str,
}
entry!(Shipped, "pipeline");

impl Shipped {
    /// Its files, each under the path that follows `svep:`.
    fn texts(&'static self) -> impl Iterator<Item = (PathBuf, &'static str)> {
        let path = |file: &include_dir::File<'_>| Path::new(self.name).join(file.path());
        self.files.files().filter_map(move |file| Some((path(file), file.contents_utf8()?)))
    }
}

/// What a path starts with when it names a shipped file.
const SHIPPED_PREFIX: &str = "svep:";

/// A line of a file, or a flag.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    origin: Arc<str>,
    line: Option<usize>,
}

impl Place {
    /// A place with no lines, such as `--set prompt`.
    pub fn named(origin: impl fmt::Display) -> Self {
        Self { origin: origin.to_string().into(), line: None }
    }

    /// The first line of a file.
    pub fn start_of(file: impl fmt::Display) -> Self {
        Self { line: Some(1), ..Self::named(file) }
    }

    /// The place `lines` further down.
    #[must_use]
    pub fn below(&self, lines: usize) -> Self {
        Self { origin: self.origin.clone(), line: self.line.map(|line| line + lines) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// One file of a pipeline.
#[derive(Debug, Clone)]
pub struct Source {
    path: PathBuf,
    /// Whether it comes with svep.
    pub shipped: bool,
    /// Its contents.
    pub text: String,
    /// Where the shipped files that it names are found.
    registry: Registry,
}

impl Source {
    /// The pipeline that a user names: a shipped one, or a file.
    pub fn pipeline(name: &str, registry: &Registry) -> Result<Self> {
        if let Some(shipped) = name.strip_prefix(SHIPPED_PREFIX) {
            return Self::shipped(Path::new(shipped), registry);
        }
        match registry.get::<Shipped>(name) {
            Ok(_) => Self::shipped(Path::new(&format!("{name}/{name}.toml")), registry),
            Err(unknown) if !Path::new(name).exists() && !name.contains(['/', '.']) => Err(unknown),
            Err(_) => Self::on_disk(name.into(), registry),
        }
    }

    fn on_disk(path: PathBuf, registry: &Registry) -> Result<Self> {
        Ok(Self { text: read::text(&path)?, path, shipped: false, registry: registry.clone() })
    }

    fn shipped(path: &Path, registry: &Registry) -> Result<Self> {
        let mut plain = PathBuf::new();
        for component in path.components() {
            match component {
                Component::ParentDir => drop(plain.pop()),
                other => plain.push(other),
            }
        }
        let files = || registry.all().flat_map(Shipped::texts);
        let Some((path, text)) = files().find(|(path, _)| *path == plain) else {
            let known = files().map(|(path, _)| path.display().to_string());
            return Err(Error::unknown("shipped file", &plain.to_string_lossy(), known));
        };
        Ok(Self { path, shipped: true, text: text.to_owned(), registry: registry.clone() })
    }

    /// The file that this one names: `svep:NAME/FILE` is a shipped one, and any other path is relative.
    pub fn part(&self, name: &str) -> Result<Self> {
        match name.strip_prefix(SHIPPED_PREFIX) {
            Some(shipped) => Self::shipped(Path::new(shipped), &self.registry),
            None if self.shipped => Self::shipped(&self.path.with_file_name(name), &self.registry),
            None => Self::on_disk(self.path.with_file_name(name), &self.registry),
        }
    }

    /// As [`Self::part`], for a file whose text may reach a prompt. A pipeline that somebody else wrote
    /// must not be able to send a user's other files to a model, so this stays in the pipeline's folder.
    pub fn text_beside(&self, name: &str) -> Result<Self> {
        let visible = |part| matches!(part, Component::Normal(part) if !part.as_encoded_bytes().starts_with(b"."));
        let refusal = || {
            Error::new(format!("`{name}` is hidden, or outside the pipeline's folder"))
                .hint("move it beside the pipeline, or make it a parameter and give it with --set NAME=@FILE")
        };
        if !Path::new(name).components().all(visible) {
            return Err(refusal());
        }
        let file = self.part(name)?;
        let folder = || fs_err::canonicalize(self.path.with_file_name("."));
        if !file.shipped && !fs_err::canonicalize(&file.path)?.starts_with(folder()?) {
            return Err(refusal());
        }
        Ok(file)
    }

    /// Its name among the files of the pipeline `main`: the same wherever that is, and however it is typed.
    pub fn label(&self, main: &Self) -> String {
        match self.path.strip_prefix(main.path.with_file_name("")) {
            Ok(relative) if !self.shipped => relative.display().to_string(),
            _ => self.to_string(),
        }
    }

    /// The file's name without its extension.
    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The line that holds a byte offset.
    pub fn place(&self, offset: usize) -> Place {
        let before = &self.text.as_bytes()[..offset.min(self.text.len())];
        Place::start_of(self).below(memchr::memchr_iter(b'\n', before).count())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.shipped { SHIPPED_PREFIX } else { "" }, self.path.display())
    }
}
