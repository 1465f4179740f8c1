//! Reads a folder into a [`Bundle`], and says what is in it.

use std::io::{BufWriter, IntoInnerError, Write};
use std::{path::Path, sync::Arc};

use arrow::array::RecordBatch;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::Deserialize;

use super::file::{Markdown, is_type};
use super::folder::{BASELINE_FILE, Convert, Folder, PROJECT_FILE};
use super::links::{join, parent};
use super::tables::{ConceptRow, LinkRow};
use super::texts::{DocumentRow, Kind, SharedText};
use super::{Bundle, Mount};
use crate::table::{Column, Row, array, column_names};
use crate::{Error, Hash, Result};

/// A bundle, together with what reading it found out.
#[derive(Debug)]
pub struct Survey {
    /// The bundle itself.
    pub bundle: Bundle,
    /// A [`ConceptRow`] for each concept, verdicts too.
    pub concepts: RecordBatch,
    /// A [`LinkRow`] for each link to a place on disk.
    pub links: RecordBatch,
    /// What its user should hear.
    pub notices: Vec<String>,
    /// The table that the bundle is a view of.
    pub(super) documents: RecordBatch,
}

impl Folder {
    /// The id that the root index declares, or else the folder's name.
    fn id(&mut self, root: &Path) -> Result<Arc<str>> {
        let real_root = fs_err::canonicalize(root)?;
        // The name as it was given, so that a link called `current` is not renamed by its target.
        let name = root.file_name().or(real_root.file_name()).unwrap_or_default().to_string_lossy();
        let declared = self.root_index().and_then(|index| index.declared_id.clone());
        let id = declared.unwrap_or_else(|| name.to_string());
        if id != name {
            let notice = format!("the bundle in the folder `{name}` declares the id `{id}`");
            self.notices.push(notice);
        }
        Ok(id.into())
    }

    fn mount(&mut self, root: &Path, id: &str, hash: Hash) -> Result<Mount> {
        let declared_project_id = self.declared_project_id(root)?;
        let project_id = declared_project_id.clone().unwrap_or_else(|| id.to_owned());
        let project_title = (self.of_kind(Kind::Concept).iter())
            .filter(|file| is_type(file.row.r#type.as_deref(), "project"))
            .min_by_key(|file| file.id().matches('/').count())
            .and_then(|file| file.row.title.clone());
        self.parse_json::<serde::de::IgnoredAny>(root, BASELINE_FILE)?;
        Ok(Mount {
            bundle_id: id.to_owned(),
            root: fs_err::canonicalize(root)?.to_string_lossy().into_owned(),
            r#ref: hash,
            project_name: project_title.unwrap_or_else(|| project_id.clone()),
            project_id,
            declared_project_id,
            cost_baseline: self.json.remove(BASELINE_FILE),
            concepts: self.of_kind(Kind::Concept).len(),
            verdicts: self.of_kind(Kind::Verdict).len(),
            indexes: self.of_kind(Kind::Index).len(),
        })
    }

    /// The hash of every name and text that was read.
    fn hash(&self) -> std::io::Result<Hash> {
        // BLAKE3 is several times faster on one long input than on many of a file's size.
        let mut hasher = BufWriter::with_capacity(256 << 10, blake3::Hasher::new());
        let markdown = self.markdown.iter().map(|file| [file.id(), &file.text]);
        for part in
            markdown.chain(self.json.iter().map(|(name, text)| [name.as_str(), text])).flatten()
        {
            hasher.write_all(&(part.len() as u64).to_le_bytes())?;
            hasher.write_all(part.as_bytes())?;
        }
        Ok(hasher.into_inner().map_err(IntoInnerError::into_error)?.finalize().into())
    }

    fn declared_project_id(&self, root: &Path) -> Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object with a `project_id`")]
        struct Project {
            project_id: Option<String>,
        }
        Ok(self.parse_json::<Project>(root, PROJECT_FILE)?.and_then(|project| project.project_id))
    }

    fn parse_json<'a, T: Deserialize<'a>>(&'a self, root: &Path, name: &str) -> Result<Option<T>> {
        let parsed = self.json.get(name).map(|text| serde_json::from_str(text)).transpose();
        parsed.map_err(|error| {
            Error::new(error).at(root.join(name).display()).hint("mend the file, or remove it")
        })
    }

    /// The links as rows, and for each Markdown file whether the root index leads to it.
    fn follow_links(&self, bundle_id: &Arc<str>) -> (RecordBatch, Vec<bool>) {
        let positions: HashMap<&str, usize> =
            self.markdown.iter().enumerate().map(|(at, file)| (file.id(), at)).collect();
        let target = |path: &str| {
            let file = path.strip_suffix(".md").and_then(|id| positions.get(id));
            file.or_else(|| positions.get(&*join(path, "index"))).copied()
        };
        let targets: Vec<Vec<Option<usize>>> = (self.markdown.par_iter())
            .map(|file| file.links.iter().map(|link| target(&link.path)).collect())
            .collect();
        let mut rows = Vec::with_capacity(targets.iter().map(Vec::len).sum());
        for (file, targets) in self.markdown.iter().zip(&targets) {
            rows.extend(file.links.iter().zip(targets).map(|(link, target)| LinkRow {
                bundle_id: bundle_id.clone(),
                source: file.row.concept_id.clone(),
                target: match target {
                    Some(target) => self.markdown[*target].row.concept_id.clone(),
                    None => link.path.strip_suffix(".md").unwrap_or(&link.path).into(),
                },
                broken: target.is_none() && !self.others.contains(&link.path),
            }));
        }
        let mut reachable = vec![false; self.markdown.len()];
        let mut waiting = Vec::from_iter(positions.get("index").copied());
        while let Some(at) = waiting.pop() {
            if !std::mem::replace(&mut reachable[at], true) {
                waiting.extend(targets[at].iter().flatten());
            }
        }
        (LinkRow::to_batch(&rows), reachable)
    }

    fn note_what_is_odd(&mut self, root: &Path) {
        let place = |file: &Markdown| root.join(format!("{}.md", file.id())).display().to_string();
        let mut notices = Vec::new();
        let problems =
            self.markdown.iter().filter_map(|file| Some((file, file.row.problem.as_ref()?)));
        let (concepts, others): (Vec<_>, Vec<_>) =
            problems.partition(|(file, _)| file.kind <= Kind::Verdict);
        if let Some((file, problem)) = concepts.first() {
            let more = match concepts.len() - 1 {
                0 => String::new(),
                more => format!(" (and {more} more: see `problem` in the table `concepts`)"),
            };
            notices.push(format!("{}: {problem}{more}", place(file)));
        }
        notices.extend(others.iter().map(|(file, problem)| format!("{}: {problem}", place(file))));
        let mut nested = self
            .of_kind(Kind::Index)
            .iter()
            .filter(|index| index.id() != "index" && index.declares_bundle);
        if let Some(index) = nested.next() {
            let folder = root.join(parent(index.id()));
            notices.push(format!("{}: a bundle of its own, read as a folder", folder.display()));
        }
        notices.extend(self.file_notices(root));
        self.notices.append(&mut notices);
    }

    /// An index lists each concept with its description, which would give a verdict away.
    fn hide_verdicts_from_indexes(&mut self) {
        let verdicts: HashSet<String> =
            self.of_kind(Kind::Verdict).iter().map(|file| format!("{}.md", file.id())).collect();
        for index in self.markdown.iter_mut().filter(|file| file.kind == Kind::Index) {
            index.drop_lines_linking_to(|path| verdicts.contains(path));
        }
    }

    /// The tables of [`ConceptRow`] and of [`DocumentRow`], which share columns and take over the texts.
    fn tables(&mut self) -> Result<(RecordBatch, RecordBatch)> {
        let [concepts, documents] = [Kind::Verdict, Kind::Index]
            .map(|last| self.markdown.partition_point(|file| file.kind <= last));
        let files = &mut self.markdown[..documents];
        let texts: Vec<SharedText> =
            files.iter_mut().map(|file| std::mem::take(&mut file.text).into()).collect();
        let (all, texts) = rayon::join(
            || ConceptRow::gather(&Vec::from_iter(files.iter().map(|file| &file.row))),
            || Column::to_array(texts.iter().map(Some)),
        );
        let column = |name| match name {
            "id" => array(&all, "concept_id").cloned(),
            "text" => Ok(texts.clone()),
            "framed_tokens" => {
                Ok(Column::to_array(files.iter().map(|file| Some(&file.framed_tokens))))
            }
            shared => array(&all, shared).cloned(),
        };
        let schema = DocumentRow::schema();
        let columns = column_names(&schema).into_iter().map(column).collect::<Result<_>>()?;
        Ok((all.slice(0, concepts), RecordBatch::try_new(schema, columns)?))
    }
}

impl Survey {
    /// Reads every file under `root`, in parallel.
    pub fn read(root: &Path) -> Result<Self> {
        let mut folder = Folder::read(root, Convert::UnlessBundle)?;
        let bundle_id = folder.id(root)?;
        let (hash, (links, reachable)) =
            rayon::join(|| folder.hash(), || folder.follow_links(&bundle_id));
        let mount = folder.mount(root, &bundle_id, hash?)?;
        folder.note_what_is_odd(root);
        folder.hide_verdicts_from_indexes();
        for (file, reachable) in folder.markdown.iter_mut().zip(reachable) {
            (file.row.bundle_id, file.row.reachable) = (bundle_id.clone(), reachable);
        }
        let (concepts, documents) = folder.tables()?;
        // Freeing a large bundle's small texts takes a while, and nothing has to wait for it.
        rayon::spawn(move || drop(folder.markdown));
        let bundle = Bundle::view(mount, &documents, 0)?;
        Ok(Self { bundle, concepts, links, notices: folder.notices, documents })
    }
}
