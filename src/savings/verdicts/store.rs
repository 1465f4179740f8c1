//! The verdict store: a JSON Lines file that is only ever appended to.

use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Verdict;
use crate::{Error, Result, bail};

/// The format that is written. Every earlier one stays readable.
const FORMAT: u64 = 1;

#[derive(Serialize)]
struct Line<'a> {
    format: u64,
    #[serde(flatten)]
    verdict: &'a Verdict,
}

/// What a store holds.
#[derive(Debug, Default)]
pub struct Stored {
    pub verdicts: Vec<Verdict>,
    /// Where the last line starts, if a write ended in the middle of it. That line is left out.
    pub torn_at: Option<usize>,
}

/// A store that does not exist yet is empty.
pub fn read(path: &Path) -> Result<Stored> {
    let mut file = match fs_err::File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Stored::default()),
        opened => opened?,
    };
    file.file().lock_shared()?;
    parse(path, &bytes_of(&mut file)?)
}

/// Adds the verdicts that the store does not have, so a run can offer its own on every pass.
pub fn append(path: &Path, verdicts: &[Verdict]) -> Result<()> {
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = fs_err::OpenOptions::new().read(true).append(true).create(true).open(path)?;
    file.file().lock()?;
    let bytes = bytes_of(&mut file)?;
    let Stored { verdicts: stored, torn_at } = parse(path, &bytes)?;
    let new = verdicts.iter().filter(|new| !stored.iter().any(|old| is_same_act(old, new)));
    let line = |verdict| serde_json::to_string(&Line { format: FORMAT, verdict });
    let lines: String = new.map(line).map_ok(|line| line + "\n").try_collect()?;
    if !lines.is_empty() {
        let whole = &bytes[..torn_at.unwrap_or(bytes.len())];
        file.set_len(whole.len() as u64)?;
        // An editor may have saved the last line without its end.
        let break_due = if whole.is_empty() || whole.ends_with(b"\n") { "" } else { "\n" };
        file.write_all([break_due, &lines].concat().as_bytes())?;
        file.sync_data()?;
    }
    Ok(())
}

/// Whether two lines record one act of one expert. A run may have been renamed or merged in between.
fn is_same_act(a: &Verdict, b: &Verdict) -> bool {
    (a.subject(), a.decided_at, a.decision) == (b.subject(), b.decided_at, b.decision)
}

fn bytes_of(file: &mut fs_err::File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Stored> {
    let last = memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1);
    let torn_at = is_torn(&bytes[last..]).then_some(last);
    let text = str::from_utf8(&bytes[..torn_at.unwrap_or(bytes.len())])
        .map_err(|error| Error::new(error).at(path.display()))?;
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let parsed = lines.filter(|(_, line)| !line.trim().is_empty()).map(|(number, line)| {
        let error = |error: Error| error.at(format_args!("{}:{number}", path.display()));
        parse_line(line).map_err(|e| error(e).hint("mend that line, or take it out"))
    });
    let (verdicts, errors): (Vec<_>, Vec<_>) = parsed.partition_result();
    Error::all(errors.into_iter().take(10)).map(|()| Stored { verdicts, torn_at })
}

/// Whether a line with no end is the start of one that svep wrote. What a person typed is never
/// taken for that, since it would be cut off.
fn is_torn(line: &[u8]) -> bool {
    const START: &[u8] = br#"{"format":1,"verdict_key":""#;
    let starts_alike = !line.is_empty() && line.iter().zip(START).all(|(a, b)| a == b);
    starts_alike && serde_json::from_slice::<Value>(line).is_err_and(|error| error.is_eof())
}

fn parse_line(line: &str) -> Result<Verdict> {
    let value: Value = serde_json::from_str(line)?;
    match value["format"].as_u64() {
        Some(1..=FORMAT) => {}
        Some(newer) if newer > FORMAT => {
            let error =
                Error::new(format!("this verdict has format {newer}, and {FORMAT} is known"));
            return Err(error.hint("a later svep wrote it, so upgrade"));
        }
        _ => bail!("a verdict needs `\"format\": {FORMAT}`"),
    }
    for needed in ["verdict_key", "rationale"] {
        if value[needed].as_str().is_none_or(|text| text.trim().is_empty()) {
            bail!("a verdict needs a `{needed}`");
        }
    }
    Ok(Verdict::deserialize(value)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: &str =
        r#"{"format": 1, "verdict_key": "k", "decision": "approved", "rationale": "Sound."}"#;

    #[test]
    fn a_line_that_is_no_verdict_is_refused_by_its_number() {
        for (from, to, message) in [
            (r#""k""#, r#"" ""#, "needs a `verdict_key`"),
            (r#""verdict_key": "k","#, "", "needs a `verdict_key`"),
            ("Sound.", "", "needs a `rationale`"),
            ("approved", "maybe", "unknown variant `maybe`"),
            (r#""format": 1"#, r#""format": 2"#, "upgrade"),
            ("}", "", "EOF"),
        ] {
            let text = format!("{LINE}\n\n{}", LINE.replace(from, to));
            let error = parse(Path::new("v.jsonl"), text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with("v.jsonl:3: ") && error.contains(message), "{error}");
        }
    }

    #[test]
    fn a_write_that_ends_anywhere_costs_only_its_line() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("v.jsonl");
        let verdicts = ["første", "andre på"].map(|key| Verdict {
            verdict_key: key.into(),
            claimed_saving: Some(-1.5e30),
            rationale: "\"Ja\"\u{1}".into(),
            ..parse_line(LINE).unwrap()
        });
        append(&path, &verdicts).unwrap();
        let whole = fs_err::read(&path).unwrap();
        let first_end = memchr::memchr(b'\n', &whole).unwrap();
        for end in 0..whole.len() - 1 {
            let stored = parse(&path, &whole[..end]).unwrap();
            assert_eq!(stored.verdicts, verdicts[..usize::from(end >= first_end)]);
        }
        fs_err::write(&path, &whole[..whole.len() - 9]).unwrap();
        append(&path, &verdicts).unwrap();
        assert_eq!(fs_err::read(&path).unwrap(), whole);
    }

    #[test]
    fn writers_side_by_side_add_each_verdict_once() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("v.jsonl");
        let saved_by_an_editor = format!("\u{feff}{}", LINE.replace('}', r#", "later": [1]}"#));
        fs_err::write(&path, &saved_by_an_editor).unwrap();
        let verdict = |n: u32| Verdict { verdict_key: n.to_string(), ..parse_line(LINE).unwrap() };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..5).for_each(|n| append(&path, &[verdict(n)]).unwrap()));
            }
        });
        let keys = read(&path)
            .unwrap()
            .verdicts
            .into_iter()
            .map(|verdict| verdict.verdict_key)
            .collect_vec();
        assert_eq!(keys, ["k", "0", "1", "2", "3", "4"]);
        assert!(fs_err::read_to_string(&path).unwrap().starts_with(&saved_by_an_editor));
    }
}
