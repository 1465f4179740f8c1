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

/// The verdicts in a store. One that does not exist yet has none.
pub fn read(path: &Path) -> Result<Vec<Verdict>> {
    let mut file = match fs_err::File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        opened => opened?,
    };
    file.file().lock_shared()?;
    parse(path, &text_of(&mut file)?)
}

/// Adds the verdicts that the store does not have, so a run can offer its own on every pass.
pub fn append(path: &Path, verdicts: &[Verdict]) -> Result<()> {
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    let mut file = fs_err::OpenOptions::new().read(true).append(true).create(true).open(path)?;
    file.file().lock()?;
    let text = text_of(&mut file)?;
    let stored = parse(path, &text)?;
    let new = verdicts.iter().filter(|new| !stored.iter().any(|old| is_same_act(old, new)));
    let mut lines = String::new();
    for verdict in new {
        lines += &(serde_json::to_string(&Line { format: FORMAT, verdict })? + "\n");
    }
    if !lines.is_empty() {
        // An editor may have saved the last line without its end.
        let break_due = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        file.write_all([break_due, &lines].concat().as_bytes())?;
        file.sync_data()?;
    }
    Ok(())
}

/// Whether two lines record one act of one expert. A run may have been renamed or merged in between.
fn is_same_act(a: &Verdict, b: &Verdict) -> bool {
    (&a.verdict_key, &a.project_id, a.decided_at, a.decision)
        == (&b.verdict_key, &b.project_id, b.decided_at, b.decision)
}

fn text_of(file: &mut fs_err::File) -> Result<String> {
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    Ok(text)
}

fn parse(path: &Path, text: &str) -> Result<Vec<Verdict>> {
    let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
    let parsed = lines.filter(|(_, line)| !line.trim().is_empty()).map(|(number, line)| {
        let error = |error: Error| error.at(format_args!("{}:{number}", path.display()));
        parse_line(line).map_err(|e| error(e).hint("mend that line, or take it out"))
    });
    let (verdicts, errors): (Vec<_>, Vec<_>) = parsed.partition_result();
    Error::all(errors.into_iter().take(10)).map(|()| verdicts)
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
            let error = parse(Path::new("v.jsonl"), &text).unwrap_err().to_string();
            assert!(error.starts_with("v.jsonl:3: ") && error.contains(message), "{error}");
        }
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
        let keys =
            read(&path).unwrap().into_iter().map(|verdict| verdict.verdict_key).collect_vec();
        assert_eq!(keys, ["k", "0", "1", "2", "3", "4"]);
        assert!(fs_err::read_to_string(&path).unwrap().starts_with(&saved_by_an_editor));
    }
}
