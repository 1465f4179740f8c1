//! GitHub's Markdown, with no charts.

use itertools::Itertools;

use crate::report::document::{Datum, Item, PageTable, Part, Tile};

pub fn markdown(parts: &[Part]) -> String {
    let part = |part: &Part| match part {
        Part::Title { title, facts, .. } => {
            Some(format!("# {}\n\n{}", escape(title), escape(facts)))
        }
        Part::Heading(heading) => Some(format!("## {}", escape(heading))),
        Part::Note(text) => Some(escape(text)),
        Part::Callout { lead, text, .. } => {
            Some(format!("> **{}** {}", escape(lead), escape(text)))
        }
        Part::Paragraph { lead, text } => Some(format!("**{}** {}", escape(lead), escape(text))),
        Part::Quote { text, source } => Some(format!("> {} ({})", escape(text), escape(source))),
        Part::Entry { title, figure, parts } => Some(format!(
            "### {}: {}\n\n{}",
            escape(title),
            escape(figure),
            markdown(parts).trim_end()
        )),
        Part::Tiles(tiles) => Some(tiles.iter().map(tile).join("\n")),
        Part::Table(sheet) => Some(table(sheet)),
        Part::Items(items) => Some(items.iter().map(item).join("\n\n")),
        Part::Scatter(_) | Part::Histograms(_) | Part::Browser { .. } => None,
    };
    parts.iter().filter_map(part).join("\n\n") + "\n"
}

fn tile(Tile { label, value, detail, .. }: &Tile) -> String {
    let detail = if detail.is_empty() { String::new() } else { format!(" ({})", escape(detail)) };
    format!("- {}: **{}**{detail}", escape(label), escape(value))
}

fn item(Item { id, title, flag, results }: &Item) -> String {
    let flag = flag.as_ref().map(|flag| format!("*{}*\n\n", escape(flag))).unwrap_or_default();
    format!("### {}: {}\n\n{flag}{}", escape(id), escape(title), table(results))
}

fn table(sheet: &PageTable) -> String {
    let shown = sheet.text_columns();
    let row = |text: &dyn Fn(usize) -> String| {
        format!("| {} |", shown.iter().map(|it| text(*it)).join(" | "))
    };
    let header = row(&|column| escape(&sheet.header[column]));
    let rule = row(&|column| (if sheet.is_numeric(column) { "--:" } else { "---" }).to_owned());
    let rows = sheet.rows.iter().map(|cells| row(&|column| cell(&cells[column])));
    let caption = sheet.caption.as_ref().map(|caption| escape(caption) + "\n");
    caption.into_iter().chain([header, rule]).chain(rows).join("\n")
}

fn cell(cell: &Datum) -> String {
    let text = escape(&cell.text);
    let text = if cell.is_marked && !text.is_empty() { format!("**{text}**") } else { text };
    cell.detail.as_ref().map_or(text.clone(), |detail| format!("{text} ({})", escape(detail)))
}

/// One line that reads as the text, and starts no link, image, tag, formula, list or table cell.
fn escape(text: &str) -> String {
    let letters: Vec<char> = text.split_whitespace().join(" ").chars().collect();
    let digits = letters.iter().take_while(|c| c.is_ascii_digit()).count();
    let mut escaped = String::with_capacity(text.len());
    for (at, &c) in letters.iter().enumerate() {
        let is_wordy = |at: usize| letters.get(at).is_some_and(|c| c.is_alphanumeric());
        let acts = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '#' | '~' | '&' | '$' | '@' => true,
            '_' => !(is_wordy(at.wrapping_sub(1)) && is_wordy(at + 1)),
            ':' => letters.get(at + 1) == Some(&'/'),
            '-' | '+' | '=' => at == 0 && !is_wordy(1),
            '.' | ')' => (at == digits && !is_wordy(at + 1)) || letters[..at].ends_with(&['w'; 3]),
            _ => false,
        };
        escaped.extend(acts.then_some('\\'));
        escaped.push(if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    }
    escaped
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_text_reads_back_as_that_text(text in r"[ -/:-@\[-`{-~a1\n]{1,10}") {
            let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
            let mut read = String::new();
            for event in Parser::new_ext(&escape(&text), options) {
                match event {
                    Event::Text(text) => read += &text,
                    Event::Start(Tag::Paragraph) | Event::End(_) => {}
                    other => prop_assert!(false, "{other:?}"),
                }
            }
            prop_assert_eq!(read, text.split_whitespace().join(" "));
        }
    }
}
