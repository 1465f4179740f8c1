//! Programs as models. `claude` here is a script that prints what Claude Code does.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};
use svep::Status::Pending;
use svep::model::{Outcome, Speaker};
use tempfile::TempDir;

use super::harness::{Ask, Setup, after_tools, assert_says, counts, says, statuses, until};

/// A program called `name`, in which `$here` is its own folder.
pub fn program(folder: &Path, name: &str, script: &str) -> String {
    let path = folder.join(name);
    // Copied by another process: a file that this one has open for writing cannot be run, and a
    // parallel test's fork would hold it open.
    let draft = folder.join("draft");
    std::fs::write(&draft, format!("#!/bin/sh\nhere=$(dirname \"$0\")\n{script}\n")).unwrap();
    assert!(std::process::Command::new("cp").args([&draft, &path]).status().unwrap().success());
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    format!("command:{}", path.display())
}

fn bot(script: &str) -> (Setup, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Setup::of(&program(folder.path(), "bot", script)).set("tries", "1"), folder)
}

fn claude(output: &Value, exit: u8) -> (Setup, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("output"), output.to_string()).unwrap();
    let script = format!(
        r#"cat > "$here/stdin"
           for word; do
             echo "$word" >> "$here/arguments"
             case "$word" in *system.txt) cp "$word" "$here/system";; esac
           done
           cat "$here/output"; exit {exit}"#
    );
    let command = program(folder.path(), "claude", &script) + " --model sonnet";
    (Setup::of(&command).set("tries", "1"), folder)
}

fn result(changes: Value) -> Value {
    let usage = |input, output| json!({"inputTokens": input, "outputTokens": output, "cacheReadInputTokens": 7, "cacheCreationInputTokens": 1});
    let mut result = json!({
        "type": "result", "subtype": "success", "is_error": false, "result": "fine", "total_cost_usd": 0.25,
        "usage": {"input_tokens": 1, "output_tokens": 1},
        "modelUsage": {"claude-haiku-4-5": usage(100, 90), "claude-sonnet-4-5-20250929": usage(10, 5)},
    });
    result.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    result
}

fn read(folder: &TempDir, name: &str) -> String {
    std::fs::read_to_string(folder.path().join(name)).unwrap_or_default()
}

#[tokio::test]
async fn the_prompt_goes_to_stdin_with_no_shell_in_an_empty_folder() {
    let text = format!("$(echo ran) {}", "word ".repeat(40_000));
    let reply = Setup::of("command:cat").start().send(Ask::text(&text)).await.unwrap();
    assert_eq!((&*reply.said.text, counts(&reply), reply.cost), (text.trim_end(), [None; 5], None));
    assert_eq!(
        Setup::of("command:echo '$HOME;' *").start().hello().await.unwrap().said.text,
        "$HOME; *"
    );

    let (setup, _folder) = bot(r#"echo "[$(ls -A)] $SVEP_EFFORT"; touch left-behind"#);
    let sent = setup.set("effort", "low").concurrency(1).start().items(2).await;
    assert!(sent.into_iter().all(|reply| reply.unwrap().said.text == "[] low"));
}

#[tokio::test]
async fn a_program_that_fails_leaves_its_cell_pending() {
    let (setup, _folder) = bot("echo half an answer; echo out of memory >&2; exit 3");
    let halt = setup.start().hello().await.unwrap_err();
    assert_eq!(halt.status(), Pending);
    assert_says(halt.reason(), "(exit status: 3): out of memory");
}

#[tokio::test]
async fn a_timeout_or_abandoning_ends_the_whole_process_group() {
    for times_out in [true, false] {
        let (setup, folder) = bot(r#"sleep 100 & echo $! > "$here/child"; wait"#);
        let run = setup.set("timeout", if times_out { "2" } else { "100" }).start();
        let user = async {
            until(|| read(&folder, "child").ends_with('\n')).await;
            if !times_out {
                run.models.abandon();
            }
        };
        assert_eq!(statuses(&[tokio::join!(run.hello(), user).0]), [Pending]);
        let child = read(&folder, "child");
        until(|| {
            let stat = std::fs::read_to_string(format!("/proc/{}/stat", child.trim()));
            stat.map_or(true, |stat| stat.contains(") Z"))
        })
        .await;
    }
}

#[tokio::test]
async fn tools_and_schemas_are_put_into_words() {
    let (setup, folder) = bot(
        r#"cat > "$here/stdin"; echo 'Well: {"tool_calls": [{"name": "read", "arguments": {"id": 1}}]} ok'"#,
    );
    let run = setup.start();
    let said = run.send(Ask::text("hello").with_tool().with_schema()).await.unwrap().said;
    assert_eq!(
        (&*said.tool_calls[0].name, &*said.tool_calls[0].arguments),
        ("read", r#"{"id":1}"#)
    );
    for words in [r#""description":"Reads.""#, r#""minimum":1"#] {
        assert_says(&read(&folder, "stdin"), words);
    }
    run.send(after_tools(&said)).await.unwrap();
    assert_says(
        &read(&folder, "stdin"),
        "</assistant>\n\n<tool_result>\nresult of call_1_1\n</tool_result>",
    );
}

#[tokio::test]
async fn claude_runs_isolated_and_its_last_result_counts() {
    let last = result(json!({"structured_output": {"n": 1}}));
    let (setup, folder) = claude(&json!([{"type": "system"}, result(json!({})), last]), 0);
    let ask =
        Ask::new(vec![says(Speaker::System, "rules"), says(Speaker::User, "hello")]).with_schema();
    let reply = setup.set("effort", "low").start().send(ask).await.unwrap();
    assert_eq!(reply.said.text, r#"{"n":1}"#);
    assert_eq!(counts(&reply), [Some(110), Some(14), Some(2), Some(95), None]);
    assert_eq!(
        (reply.cost, reply.model_reported.as_deref()),
        (Some(svep::Usd(0.25)), Some("claude-sonnet-4-5-20250929"))
    );
    assert_eq!([read(&folder, "system"), read(&folder, "stdin")], ["rules", "hello"]);
    for flag in [
        "-p\n",
        "--output-format\njson\n",
        "--setting-sources=\n",
        "--tools\n\n",
        "--effort\nlow\n",
        "--json-schema\n{",
    ] {
        assert_says(&read(&folder, "arguments"), flag);
    }
}

#[tokio::test]
async fn claude_succeeds_only_if_everything_says_so() {
    let failed = |text: &str| result(json!({"is_error": true, "result": text}));
    let only_haiku =
        json!({"modelUsage": {"claude-haiku-4-5": {"inputTokens": 1, "outputTokens": 1}}});
    for (output, exit, outcome, stops) in [
        (result(json!({})), 1, Outcome::Error, false),
        (result(json!({"subtype": "error_during_execution"})), 0, Outcome::Error, false),
        (failed("API Error: 529 overloaded"), 0, Outcome::Error, false),
        (failed("Invalid API key. Please run /login"), 1, Outcome::Error, true),
        (failed("Prompt is too long"), 1, Outcome::Rejected, false),
        (result(only_haiku), 0, Outcome::WrongModel, true),
    ] {
        let (setup, _folder) = claude(&output, exit);
        let run = setup.start();
        _ = run.hello().await;
        assert_eq!(
            (run.journal.outcomes(), run.notices().contains("was stopped")),
            (vec![outcome], stops),
            "{output}"
        );
        assert_eq!(run.models.spent().cost(), Some(svep::Usd(0.25)));
    }
    let (setup, _folder) = claude(&json!("plain text"), 0);
    assert_eq!(statuses(&[setup.start().hello().await]), [Pending]);
}
