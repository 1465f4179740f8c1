//! One page that needs no other file and no network. It reads without its script, which only filters.

use std::fmt::{self, Formatter};

use super::charts;
use super::escape::Text;
use crate::report::document::{Cell, Graphic, Histogram, Item, Part, Sheet, Tile, Tone};
use crate::report::figures::percent;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// A second guard behind the escaping: the browser may fetch nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub fn html(parts: &[Part]) -> String {
    let title = parts.iter().find_map(|part| match part {
        Part::Title { title, .. } => Some(title.as_str()),
        _ => None,
    });
    let title = Text(title.unwrap_or_default());
    let body =
        fmt::from_fn(|f| parts.iter().try_for_each(|it| part(f, it).and_then(|()| writeln!(f))));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<link rel="icon" href="data:,">
<title>{title} · svep</title>
<style>{STYLE}</style>
</head>
<body>
<main>
{body}</main>
<script>{SCRIPT}</script>
</body>
</html>
"#
    )
}

fn part(f: &mut Formatter<'_>, part: &Part) -> fmt::Result {
    match part {
        Part::Title { title, facts } => {
            write!(f, "<header><h1>{}</h1><p>{}</p></header>", Text(title), Text(facts))
        }
        Part::Heading(heading) => write!(f, "<h2>{}</h2>", Text(heading)),
        Part::Note(text) => write!(f, r#"<p class="note">{}</p>"#, Text(text)),
        Part::Callout { tone, lead, text } => {
            let class = match tone {
                Tone::Finding => "finding",
                Tone::Caution => "caution",
            };
            write!(
                f,
                r#"<p class="callout {class}"><strong>{}</strong> {}</p>"#,
                Text(lead),
                Text(text)
            )
        }
        Part::Tiles(tiles) => group(f, "tiles", tiles, tile),
        Part::Table(sheet) => table(f, sheet),
        Part::Scatter(scatter) => charts::scatter(f, scatter),
        Part::Histograms(histograms) => group(f, "cards", histograms, card),
        Part::Items(items) => group(f, "items", items, item),
    }
}

fn group<T>(
    f: &mut Formatter<'_>,
    class: &str,
    members: &[T],
    write: fn(&mut Formatter<'_>, &T) -> fmt::Result,
) -> fmt::Result {
    writeln!(f, r#"<div class="{class}">"#)?;
    members.iter().try_for_each(|member| write(f, member))?;
    f.write_str("</div>")
}

fn tile(f: &mut Formatter<'_>, Tile { label, value, detail }: &Tile) -> fmt::Result {
    writeln!(
        f,
        "<div><span>{}</span><b>{}</b><small>{}</small></div>",
        Text(label),
        Text(value),
        Text(detail)
    )
}

fn card(f: &mut Formatter<'_>, histogram: &Histogram) -> fmt::Result {
    write!(
        f,
        "<figure><h3>{}</h3><small>{}</small>",
        Text(&histogram.title),
        Text(&histogram.subtitle)
    )?;
    charts::histogram(f, histogram)?;
    write!(f, "<figcaption>{}</figcaption>", Text(&histogram.caption))?;
    if !histogram.drivers.is_empty() {
        let row = |(name, share): &(String, f64)| {
            vec![
                Cell::text(name),
                Cell::number(percent(*share)),
                Cell::graphic(Some(Graphic::Bar(*share))),
            ]
        };
        table(
            f,
            &Sheet::new(["Line", "Share of the variance", ""], histogram.drivers.iter().map(row)),
        )?;
    }
    writeln!(f, "</figure>")
}

fn item(f: &mut Formatter<'_>, Item { id, title, flag, text, results }: &Item) -> fmt::Result {
    write!(f, "<details><summary><code>{}</code><span>{}</span>", Text(id), Text(title))?;
    if let Some(flag) = flag {
        write!(f, "<mark>{}</mark>", Text(flag))?;
    }
    f.write_str("</summary>")?;
    if !text.is_empty() {
        write!(f, "<blockquote>{}</blockquote>", Text(text))?;
    }
    table(f, results)?;
    writeln!(f, "</details>")
}

fn table(f: &mut Formatter<'_>, sheet: &Sheet) -> fmt::Result {
    let is_matrix =
        sheet.rows.iter().flatten().any(|cell| matches!(cell.graphic, Some(Graphic::Shade(_))));
    write!(f, r#"<div class="{}"><table>"#, if is_matrix { "sheet matrix" } else { "sheet" })?;
    if let Some(caption) = &sheet.caption {
        write!(f, "<caption>{}</caption>", Text(caption))?;
    }
    f.write_str("<thead><tr>")?;
    for (column, name) in sheet.header.iter().enumerate() {
        write!(
            f,
            "<th{}>{}</th>",
            if sheet.is_numeric(column) { r#" class="n""# } else { "" },
            Text(name)
        )?;
    }
    f.write_str("</tr></thead><tbody>")?;
    for row in &sheet.rows {
        f.write_str("<tr>")?;
        row.iter().try_for_each(|it| cell(f, it))?;
        f.write_str("</tr>")?;
    }
    f.write_str("</tbody></table></div>")
}

fn cell(f: &mut Formatter<'_>, cell: &Cell) -> fmt::Result {
    f.write_str(match (cell.is_number, cell.is_marked) {
        (false, false) => "<td",
        (true, false) => r#"<td class="n""#,
        (false, true) => r#"<td class="marked""#,
        (true, true) => r#"<td class="n marked""#,
    })?;
    match cell.graphic {
        Some(Graphic::Shade(strength)) => write!(f, r#" style="--shade:{strength:.2}">"#)?,
        Some(Graphic::Bar(share)) => {
            write!(f, r#"><i class="bar" style="--share:{share:.3}"></i>"#)?
        }
        Some(Graphic::Interval { low, point, high, margin }) => {
            f.write_str(">")?;
            charts::interval(f, [low, point, high], margin)?;
        }
        None => f.write_str(">")?,
    }
    write!(f, "{}", Text(&cell.text))?;
    if let Some(detail) = &cell.detail {
        write!(f, "<small>{}</small>", Text(detail))?;
    }
    f.write_str("</td>")
}
