//! The frame of a page, and the front end's files, which are built into the binary.

use base64::Engine;
use include_dir::{Dir, File, include_dir};
use itertools::Itertools;
use serde_json::{Map, json};

use super::escape::Text;
use super::html::html;
use crate::report::document::Part;

/// `shared/` is in every page, and `report/`, `handout/` and `viewer/` in one each.
pub static WEB: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");

/// A second guard behind the escaping: the browser may fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; \
    script-src 'unsafe-inline' data:; img-src data:";

/// One page that needs no other file and no network. Only its items need a script.
pub fn page(parts: &[Part]) -> String {
    let modules = json!({ "imports": files("report", "js").map(module).collect::<Map<_, _>>() });
    let scripts = format!(
        r#"<script type="importmap">{modules}</script>
<script type="module">import "report/main.js";</script>
"#
    );
    framed(parts, "report", &scripts)
}

/// A page with no script, which is set to be read from top to bottom and printed on A4.
pub fn handout(parts: &[Part]) -> String {
    framed(parts, "handout", "")
}

fn framed(parts: &[Part], folder: &str, scripts: &str) -> String {
    let title = parts.iter().find_map(|part| match part {
        Part::Title { title, .. } => Some(title.as_str()),
        _ => None,
    });
    let (title, body) = (Text(title.unwrap_or_default()), html(parts));
    let style = files(folder, "css").map(|(_, text)| text).join("");
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<link rel="icon" href="data:,">
<title>{title} · svep</title>
<style>{style}</style>
</head>
<body>
<main>
{body}</main>
{scripts}</body>
</html>
"#
    )
}

/// The files of one kind that are shared or in a folder, each with its text.
fn files<'a>(
    folder: &'a str,
    extension: &'a str,
) -> impl Iterator<Item = (&'a File<'static>, &'a str)> {
    let all = ["shared", folder].into_iter().filter_map(|it| WEB.get_dir(it)).flat_map(Dir::files);
    let wanted = all.filter(move |file| file.path().extension().is_some_and(|it| it == extension));
    wanted.filter_map(|file| Some((file, file.contents_utf8()?)))
}

/// A module as an entry of the import map. Within a page it has no folder, so it imports by name.
fn module((file, text): (&File<'_>, &str)) -> (String, serde_json::Value) {
    let folder = file.path().parent().unwrap_or(file.path()).display();
    let text =
        text.replace("from \"../", "from \"").replace("from \"./", &format!("from \"{folder}/"));
    let data = base64::engine::general_purpose::STANDARD.encode(text);
    (file.path().display().to_string(), format!("data:text/javascript;base64,{data}").into())
}
