//! Opening a journal: as it is, and with its checksums mended so that the records are reached.

#![no_main]

use svep::journal::Journal;

const CHECKSUM: std::ops::Range<usize> = 8..16;
const RECORD: usize = r#"{"crc":"00000000","record":"#.len();

fn mended(line: &[u8]) -> Vec<u8> {
    let mut line = line.to_vec();
    if let Some(record) = line.get(RECORD..line.len().saturating_sub(1)) {
        let checksum = format!("{:08x}", crc32fast::hash(record));
        line[CHECKSUM].copy_from_slice(checksum.as_bytes());
    }
    line
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let run = tempfile::tempdir().unwrap();
    let folder = run.path().join("journal");
    std::fs::create_dir(&folder).unwrap();
    let lines: Vec<_> = bytes.split(|&byte| byte == b'\n').map(mended).collect();
    for content in [bytes, &lines.join(&b'\n')] {
        std::fs::write(folder.join("1.jsonl"), content).unwrap();
        let Ok(journal) = Journal::open(run.path()) else { continue };
        for key in journal.index().unclaimed_keys() {
            let _ = (journal.index().stored(key), journal.index().claim(key));
        }
    }
});
