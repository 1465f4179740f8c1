//! Cuts Markdown into sections, at its headings and never inside a paragraph or a table.

use itertools::Itertools;
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{Place, Section};

/// A longer section goes on in another, so that a cut can hold several.
const LONG_BYTES: usize = 6000;
/// A PDF's headings are guessed from their type, so a wrong guess must not leave a scrap.
const SCRAP_BYTES: usize = 300;

/// No section goes past the end of its page, so each has one page to be cited by. One that begins
/// without a heading has the title of the last.
pub(super) fn of<'a>(texts: impl IntoIterator<Item = (Place, &'a str)>) -> Vec<Section> {
    let (mut sections, mut heading) = (Vec::<Section>::new(), None);
    for (place, text) in texts {
        let least = if let Place::Page(_) = place { SCRAP_BYTES } else { 1 };
        // How much the open section has besides headings.
        let mut open: Option<usize> = None;
        for Block { title, text } in blocks(text) {
            let (is_heading, bytes) = (title.is_some(), text.len());
            heading = title.or(heading);
            let goes_on = open.filter(|&body| match is_heading {
                true => body < least,
                false => body < SCRAP_BYTES || body + bytes <= LONG_BYTES,
            });
            match sections.last_mut().filter(|_| goes_on.is_some()) {
                Some(section) => {
                    section.text.extend(["\n\n", text]);
                    if goes_on == Some(0) && is_heading {
                        section.title.clone_from(&heading);
                    }
                }
                None => sections.push(Section { title: heading.clone(), place, text: text.into() }),
            }
            open = Some(goes_on.unwrap_or(0) + if is_heading { 0 } else { bytes });
        }
    }
    sections
}

struct Block<'a> {
    /// Its words, if it is a heading.
    title: Option<String>,
    text: &'a str,
}

/// The outermost blocks. Each reaches to the next, so that nothing between them is lost.
fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut starts, mut depth) = (vec![(0, None::<String>)], 0);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(tag) => {
                if depth == 0 {
                    let line = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
                    starts.push((line, matches!(tag, Tag::Heading { .. }).then(String::new)));
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            Event::Text(words) | Event::Code(words) => {
                if let Some((_, Some(title))) = starts.last_mut() {
                    title.push_str(&words);
                }
            }
            _ => {}
        }
    }
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]).collect_vec();
    let block = |((start, title), end): ((usize, Option<String>), usize)| Block {
        title: title.filter(|title| !title.trim().is_empty()),
        text: text[start..end].trim_end(),
    };
    starts.into_iter().zip(ends).map(block).filter(|block| !block.text.is_empty()).collect()
}
