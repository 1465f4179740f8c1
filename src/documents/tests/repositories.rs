use serde_json::{Value, json};

use super::*;
use crate::table::Row;

fn repository() -> Repository {
    let long = "a line of the long file\n".repeat(400);
    let folder = folder(&[
        ("outside.txt", "SECRET"),
        ("repo/.gitignore", "*.key\nbuild/\n!.env\n"),
        ("repo/.env", "SECRET"),
        ("repo/.hidden/notes.md", "SECRET"),
        ("repo/deploy.key", "SECRET"),
        ("repo/build/out.js", "SECRET"),
        ("repo/logo.png", "SECRET\0"),
        ("repo/src/Cart.js", "// no secrets\nexport const Total = 1;\n"),
        ("repo/src/checkout.js", "sum = lineTotal(a) => b\n"),
        ("repo/src/long.txt", &long),
        ("repo/src2.txt", "total"),
    ]);
    let root = folder.path().join("repo");
    for (target, link) in [("../outside.txt", "link.txt"), ("..", "up")] {
        std::os::unix::fs::symlink(target, root.join(link)).unwrap();
    }
    let inventory = Inventory::read(&[("repo".to_owned(), &root)]).unwrap();
    assert_eq!(inventory.listed[0].left_out.as_deref(), Some("not text"));
    Repository::new(&Source::to_batch(&inventory.sources)).unwrap()
}

fn call(name: &str, arguments: Value) -> String {
    let tools = FileTools::of_repository(&repository());
    tools.call(name, &arguments.to_string()).map_or_else(|| tools.refusal_of(name), |it| it.text)
}

#[test]
fn files_are_listed_and_read_by_numbered_lines() {
    assert_eq!(repository().roots(), "repo/");
    assert!(call("list", json!({"path": "repo/"})).contains("repo/src/\t3 files\nrepo/src2.txt"));
    let page = |line| call("read", json!({"path": "repo/src/long.txt", "from_line": line}));
    assert!(
        page(1).ends_with(
            "250\ta line of the long file\n</document>\nThe file goes on at line 251.\n"
        )
    );
    assert!(
        page(400).ends_with(">\n400\ta line of the long file\n</document>\nThe file ends here.\n")
    );
    assert!(call("write", json!({})).starts_with("Refused: unknown tool"));
}

#[test]
fn a_search_counts_its_hits_and_finds_words_signs_and_names() {
    let search = |text, path| call("search", json!({"text": text, "path": path}));
    assert_eq!(
        search("totals", "repo/src"),
        "2 files match, and the best come first.\n<document path=\"repo/src/\">\n\
         repo/src/Cart.js:2: export const Total = 1;\n\
         repo/src/checkout.js:1: sum = lineTotal(a) => b\n</document>\n"
    );
    assert!(
        search(") =>", "")
            .contains("1 file matches.\n<document path=\"\">\nrepo/src/checkout.js:1:")
    );
    assert!(search("checkout", "").contains("\nrepo/src/checkout.js\t\n"));
    assert!(search("line", "repo/src/long.txt").contains("(370 more lines of it match)"));
}

#[test]
fn nothing_ignored_hidden_or_outside_the_root_can_be_reached() {
    for path in [
        ".env",
        "repo/.env",
        "repo/.hidden/notes.md",
        "repo/deploy.key",
        "repo/build/out.js",
        "repo/../outside.txt",
        "../outside.txt",
        "repo/link.txt",
        "repo/up/outside.txt",
    ] {
        for tool in ["read", "list", "search"] {
            let answer = call(tool, json!({"path": path, "text": "SECRET"}));
            assert!(
                answer.starts_with("Refused: the repository has no"),
                "{tool} {path}: {answer}"
            );
        }
    }
    assert_eq!(
        call("search", json!({"text": "secret"})),
        "1 file matches.\n<document path=\"\">\nrepo/src/Cart.js:1: // no secrets\n</document>\n"
    );
}
