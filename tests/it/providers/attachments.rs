//! Files in a prompt. What each API is sent is tested in python/tests, with images from a real library.

use std::os::unix::fs::symlink;

use super::vendor::calm;
use crate::support::Sandbox;

/// As much of a PNG as tells its size: 560 by 280.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\x02\x30\0\0\x01\x18\x08\x02\0\0\0";

#[test]
fn a_file_that_cannot_be_sent_fails_its_row_alone_and_by_name() {
    let (sandbox, server) = (Sandbox::new(), calm());
    for (name, bytes) in [("in/a.png", PNG), ("secret.png", PNG), ("in/notes.png", b"text")] {
        sandbox.write(name, bytes);
    }
    std::fs::File::create(sandbox.path("in/huge.png")).unwrap().set_len(20_100_000).unwrap();
    symlink("../secret.png", sandbox.path("in/link.png")).unwrap();
    let absolute = sandbox.path("secret.png").display().to_string();
    let refused = [
        ("gone.png", "not found"),
        ("huge.png", "it has 20.1 MB"),
        ("notes.png", "no PNG"),
        ("../secret.png", "outside"),
        ("../gone.png", "outside"),
        ("link.png", "outside"),
        (&absolute, "outside"),
    ];
    let rows: String = refused.iter().map(|(name, _)| format!("look,{name}\n")).collect();
    sandbox.write("in/rows.csv", format!("text,photo\nlook,a.png\nnone,\n{rows}"));
    let prompt = "--set 'prompt={{ text }}{{ photo | attach }}'";
    sandbox
        .svep(&format!("run ask --tickets in/rows.csv {prompt} {} --out run", server.variant("m")))
        .exits(1);

    let reasons = itertools::join(sandbox.column("run", "cells", "reason"), "\n");
    for (name, cause) in refused {
        let names_it = |line: &&str| line.contains(&format!("`{name}` cannot be attached"));
        assert!(reasons.lines().find(names_it).unwrap().contains(cause), "{name}: {reasons}");
    }
    let bodies: Vec<_> = server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!((bodies.len(), bodies.concat().matches("data:image/png;base64,").count()), (2, 1));
}

#[test]
fn a_cap_reserves_for_the_files_and_a_text_is_never_taken_for_one() {
    let (sandbox, server) = (Sandbox::new(), calm());
    sandbox.write("a.png", PNG);
    sandbox.write(
        "rows.jsonl",
        r#"{"text": "data:image/png;base64,AAAA", "photos": ["a.png", "a.png"]}"#,
    );
    let run = format!(
        "run ask --tickets rows.jsonl --set 'prompt={{{{ text }}}}{{{{ photos | attach }}}}' {} \
         --set max_output_tokens=10 --out run",
        server.variant("m")
    );
    sandbox.svep(&format!("{run} --max-tokens 400")).exits(3);
    assert!(server.requests().is_empty());
    sandbox.svep(&format!("{run} --max-tokens 4000")).exits(0);
    let parts = server.requests()[0].json()["messages"][0]["content"].clone();
    let kinds: Vec<_> = parts.as_array().unwrap().iter().map(|part| &part["type"]).collect();
    assert_eq!(kinds, ["text", "image_url", "image_url"]);
}
