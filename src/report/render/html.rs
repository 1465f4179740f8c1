//! Parts as HTML, for the report's page and for the viewer.

use std::fmt::{self, Formatter};

use itertools::Itertools;

use super::charts;
use super::escape::{Linked, Text};
use crate::report::document::{Datum, Graphic, Histogram, PageTable, Part, Tile, Tone};
use crate::report::figures::percent;

/// An article with fewer headings than this needs no list of them.
const FEWEST_HEADINGS: usize = 3;
/// A table with more columns than these is set as a list of cards: on a phone, and on paper.
const MOST_COLUMNS: [usize; 2] = [3, 10];

/// An article for each title, with a section for each heading.
pub fn html(parts: &[Part]) -> String {
    let articles = parts.chunk_by(|_, next| !matches!(next, Part::Title { .. })).collect_vec();
    let is_among_others = articles.len() > 1;
    fmt::from_fn(|f| articles.iter().try_for_each(|it| article(f, it, is_among_others))).to_string()
}

fn article(f: &mut Formatter<'_>, parts: &[Part], is_among_others: bool) -> fmt::Result {
    let [Part::Title { title, facts, address }, rest @ ..] = parts else {
        return sections(f, parts, "");
    };
    let (title, facts) = (Text(title), Text(facts));
    writeln!(
        f,
        r#"<article id="{}"><header><h1>{title}</h1><p>{facts}</p></header>"#,
        Text(address)
    )?;
    let headings = rest.iter().filter_map(|part| match part {
        Part::Heading(heading) => Some(heading),
        _ => None,
    });
    if headings.clone().count() >= FEWEST_HEADINGS {
        f.write_str(r#"<nav class="contents" aria-label="Contents">"#)?;
        if is_among_others {
            write!(f, "{}", Linked(Some("/"), "All runs"))?;
        }
        for heading in headings {
            let without_counts = heading.split(" (").next().unwrap_or_default();
            write!(f, "{}", Linked(Some(&anchor(address, heading)), Text(without_counts)))?;
        }
        f.write_str("</nav>")?;
    }
    f.write_str("<div>")?;
    sections(f, rest, address)?;
    writeln!(f, "</div></article>")
}

/// A section's id is its address, so that a link finds it without a script.
fn anchor(article: &str, heading: &str) -> String {
    let words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    format!("{article}?at={}", words.map(str::to_lowercase).join("-"))
}

fn sections(f: &mut Formatter<'_>, parts: &[Part], address: &str) -> fmt::Result {
    for section in parts.chunk_by(|_, next| !matches!(next, Part::Heading(_))) {
        match &section[0] {
            Part::Heading(it) => write!(f, r#"<section id="{}">"#, Text(&anchor(address, it)))?,
            _ => f.write_str("<section>")?,
        }
        section.iter().try_for_each(|it| part(f, it))?;
        writeln!(f, "</section>")?;
    }
    Ok(())
}

fn part(f: &mut Formatter<'_>, part: &Part) -> fmt::Result {
    match part {
        Part::Title { .. } | Part::Items(_) => Ok(()),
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
        Part::Paragraph { lead, text } => {
            write!(f, r#"<p class="prose"><strong>{}</strong> {}</p>"#, Text(lead), Text(text))
        }
        Part::Quote { text, source } => {
            write!(f, "<blockquote>{}<small>{}</small></blockquote>", Text(text), Text(source))
        }
        Part::Entry { title, figure, parts } => {
            write!(
                f,
                r#"<div class="entry"><h3><span>{}</span> <b>{}</b></h3>"#,
                Text(title),
                Text(figure)
            )?;
            parts.iter().try_for_each(|it| self::part(f, it))?;
            writeln!(f, "</div>")
        }
        Part::Tiles(tiles) => group(f, "tiles", tiles, tile),
        Part::Table(sheet) => table(f, sheet),
        Part::Scatter(scatter) => charts::scatter(f, scatter),
        Part::Histograms(histograms) => group(f, "cards", histograms, card),
        Part::Browser { run, data, preview } => {
            write!(f, r#"<div class="browser" data-run="{}" data-items="{data}">"#, Text(run))?;
            preview.iter().try_for_each(|sheet| table(f, sheet))?;
            f.write_str("<noscript>The other items need JavaScript.</noscript></div>")
        }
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

fn tile(f: &mut Formatter<'_>, Tile { label, value, detail, link }: &Tile) -> fmt::Result {
    writeln!(
        f,
        "<div><span>{}</span><b>{}</b><small>{}</small></div>",
        Text(label),
        Linked(link.as_deref(), Text(value)),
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
                Datum::text(name),
                Datum::number(percent(*share)),
                Datum::graphic(Some(Graphic::Bar(*share))),
            ]
        };
        table(
            f,
            &PageTable::new(
                ["Line", "Share of the variance", ""],
                histogram.drivers.iter().map(row),
            ),
        )?;
    }
    writeln!(f, "</figure>")
}

fn table(f: &mut Formatter<'_>, sheet: &PageTable) -> fmt::Result {
    let is_matrix =
        sheet.rows.iter().flatten().any(|cell| matches!(cell.graphic, Some(Graphic::Shade(_))));
    let class = match MOST_COLUMNS.map(|most| sheet.header.len() > most) {
        _ if is_matrix => "sheet matrix",
        [false, _] => "sheet",
        [true, false] => "sheet wide",
        [true, true] => "sheet wide widest",
    };
    write!(f, r#"<div class="{class}"><table>"#)?;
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
        row.iter().zip(&sheet.header).try_for_each(|(it, name)| cell(f, it, name))?;
        f.write_str("</tr>")?;
    }
    f.write_str("</tbody></table></div>")
}

fn cell(f: &mut Formatter<'_>, cell: &Datum, column: &str) -> fmt::Result {
    f.write_str(match (cell.is_number, cell.is_marked) {
        (false, false) => "<td",
        (true, false) => r#"<td class="n""#,
        (false, true) => r#"<td class="marked""#,
        (true, true) => r#"<td class="n marked""#,
    })?;
    write!(f, r#" data-label="{}""#, Text(column))?;
    match cell.graphic {
        Some(Graphic::Shade(strength)) => write!(f, r#" style="--shade:{strength:.2}">"#)?,
        Some(Graphic::Bar(share)) => {
            write!(f, r#"><i class="bar" style="--share:{share:.3}"></i>"#)?
        }
        Some(Graphic::Interval { low, point, high, margin, reach }) => {
            f.write_str(">")?;
            charts::interval(f, [low, point, high], margin, reach)?;
        }
        None => f.write_str(">")?,
    }
    if !cell.text.is_empty() {
        write!(f, "{}", Linked(cell.link.as_deref(), Text(&cell.text)))?;
    }
    if let Some(detail) = &cell.detail {
        write!(f, "<small>{}</small>", Text(detail))?;
    }
    f.write_str("</td>")
}
