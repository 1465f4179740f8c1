//! Tests on small bundles written to disk.

mod cuts;
mod ingesting;
mod navigation;
mod reading;
mod repositories;
mod search;

use tempfile::TempDir;

use super::*;

fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = dir.path().join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, content).unwrap();
    }
    dir
}

fn concept(kind: &str, title: &str, body: &str) -> String {
    format!("---\ntype: {kind}\ntitle: {title}\n---\n{body}\n")
}

/// Four concepts in three folders, and a verdict that the root index gives away.
fn school() -> Bundle {
    let index =
        "---\nbundle_id: school\n---\n- [Ground](ground/)\n- [Secret](verdicts/v1.md): yes\n";
    let files = [
        ("index.md", index.to_owned()),
        ("log.md", "Secret ruling added".to_owned()),
        ("project.md", concept("Project", "Lia school", "A school on rock.")),
        ("ground/rock/blasting.md", concept("rule", "Blasting", "Blasting of rock, post 21.1.")),
        ("ground/fill.md", concept("note", "Fill", "Crushed stone as fill.")),
        ("ground-water/pumps.md", concept("note", "Pumps", "Cafe\u{301} pumps.")),
        ("verdicts/v1.md", concept("verdict", "Secret", "Secret: blasting 99.9 approved.")),
    ];
    Bundle::read(folder(&files).path()).unwrap()
}

fn scope(bundle: &Bundle, folder: &str) -> Scope {
    Scope::new(&[folder], std::slice::from_ref(bundle)).unwrap()
}
