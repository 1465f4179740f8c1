//! The readers of users' tables, with the same bytes under each kind of file name.

#![no_main]

use std::collections::HashSet;

use svep::table::column;
use svep::table::read::{self, Columns, ItemKind};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    for name in ["items.csv", "items.json", "items.jsonl", "items.md"] {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        for kind in [ItemKind::Tickets, ItemKind::Rows] {
            if let Ok(items) = read::items(&path, kind, &Columns::default()) {
                let ids: Vec<String> = column(&items.batch, "item_id").unwrap();
                assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len(), "an id repeats");
                let schema = items.batch.schema();
                let names: HashSet<_> = schema.fields().iter().map(|it| it.name()).collect();
                assert_eq!(names.len(), schema.fields().len(), "a column's name repeats");
            }
        }
    }
    let _ = read::numbers(String::from_utf8_lossy(bytes).lines(), None);
});
