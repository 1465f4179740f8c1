//! The frame of a page, and the front end's files, which are built into the binary.

use base64::Engine;
use include_dir::{Dir, File, include_dir};
use itertools::Itertools;
use serde_json::{Map, json};

use super::escape::Text;
use super::html::html;
use crate::report::document::Part;

/// `shared/` is in both the report and the viewer, and `report/` and `viewer/` in one each.
pub static WEB: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/web");

/// A second guard behind the escaping: the browser may fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; \
    script-src 'unsafe-inline' data:; img-src data:";

/// One page that needs no other file and no network. Only its items need a script.
pub fn page(parts: &[Part]) -> String {
    let title = parts.iter().find_map(|part| match part {
        Part::Title { title, .. } => Some(title.as_str()),
        _ => None,
    });
    let (title, body) = (Text(title.unwrap_or_default()), html(parts));
    let style = files("css").map(|(_, text)| text).join("");
    let modules = json!({ "imports": files("js").map(module).collect::<Map<_, _>>() });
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
<script type="importmap">{modules}</script>
<script type="module">import "report/main.js";</script>
</body>
</html>
"#
    )
}

/// The report's files of one kind, each with its text.
fn files(extension: &str) -> impl Iterator<Item = (&File<'static>, &str)> {
    let all =
        ["shared", "report"].into_iter().filter_map(|it| WEB.get_dir(it)).flat_map(Dir::files);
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
