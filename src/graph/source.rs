//! The files that a pipeline is made of, shipped in the binary or on disk, and places in them.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};

use crate::{Error, Result, table::read};

/// The shipped pipelines: a folder each, holding `NAME.toml`.
pub static SHIPPED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/pipelines");

/// What a path starts with when it names a shipped file.
const SHIPPED_PREFIX: &str = "svep:";

/// The names of the shipped pipelines.
pub fn shipped_names() -> impl Iterator<Item = &'static str> {
    SHIPPED.dirs().filter_map(|dir| dir.path().to_str())
}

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
}

impl Source {
    /// The pipeline that a user names: a shipped one, or a file.
    pub fn pipeline(name: &str) -> Result<Self> {
        if shipped_names().any(|shipped| shipped == name) {
            Self::shipped(Path::new(&format!("{name}/{name}.toml")))
        } else if Path::new(name).exists() || name.contains(['/', '.']) {
            Self::on_disk(name.into())
        } else {
            Err(Error::unknown("pipeline", name, shipped_names()))
        }
    }

    fn on_disk(path: PathBuf) -> Result<Self> {
        Ok(Self { text: read::text(&path)?, path, shipped: false })
    }

    fn shipped(path: &Path) -> Result<Self> {
        let mut plain = PathBuf::new();
        for component in path.components() {
            match component {
                Component::ParentDir => drop(plain.pop()),
                other => plain.push(other),
            }
        }
        let Some(text) = SHIPPED.get_file(&plain).and_then(|file| file.contents_utf8()) else {
            let files =
                SHIPPED.dirs().flat_map(Dir::files).map(|file| file.path().to_string_lossy());
            return Err(Error::unknown("shipped file", &plain.to_string_lossy(), files));
        };
        Ok(Self { path: plain, shipped: true, text: text.to_owned() })
    }

    /// The file that this one names: `svep:NAME/FILE` is a shipped one, and any other path is relative.
    pub fn part(&self, name: &str) -> Result<Self> {
        match name.strip_prefix(SHIPPED_PREFIX) {
            Some(shipped) => Self::shipped(Path::new(shipped)),
            None if self.shipped => Self::shipped(&self.path.with_file_name(name)),
            None => Self::on_disk(self.path.with_file_name(name)),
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
