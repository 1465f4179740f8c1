//! The text of a PDF, page by page.
//!
//! The library's own path from a file to Markdown leaves out, as garbled, pages that are mostly figures, which
//! a bill of quantities is. So its pieces of text are taken first, and laid out a page at a time.

use std::collections::BTreeMap;

use foldhash::HashSet;
use itertools::Itertools;
use lopdf::{Document, Object};
use pdf_inspector::types::ItemType;
use pdf_inspector::{MarkdownOptions, TextItem};
use regex::Captures;

use super::{Content, Place, sections};
use crate::{Error, Result, bail};

/// A page with a picture and less text than this may be a scan that bears a stamp.
const STAMP_BYTES: usize = 200;
/// A page with more instructions than this and no text is a drawing, or has its letters as outlines.
const BLANK_BYTES: usize = 2000;

pub(super) fn content(bytes: Vec<u8>) -> Result<Content> {
    let damaged = |error: &dyn std::fmt::Display| Error::new(format!("it is damaged ({error})"));
    let mut document = Document::load_mem(&bytes).map_err(|error| damaged(&error))?;
    if document.is_encrypted() {
        bail!("it is encrypted");
    }
    let pages = document.get_pages();
    let items = pdf_inspector::extract_text_with_positions_mem(&prepared(&mut document)?);
    let (pictures, mut items): (Vec<_>, Vec<_>) = (items.map_err(|error| damaged(&error))?)
        .into_iter()
        .partition(|item| matches!(item.item_type, ItemType::Image));
    let pictured: HashSet<u32> = pictures.iter().map(|item| item.page).collect();
    items.retain(|item| !matches!(item.item_type, ItemType::Link(_)));
    drop_running_heads(&mut items, pages.len());
    let options = MarkdownOptions {
        base_font_size: usual_size(&items),
        remove_page_numbers: false,
        strip_headers_footers: false,
        fix_hyphenation: true,
        format_urls: false,
        detect_code: false,
        detect_underline: false,
        ..MarkdownOptions::default()
    };
    let mut items = items.into_iter().into_group_map_by(|item| item.page);
    let (mut texts, mut unread) = (Vec::new(), Vec::new());
    for (&page, &id) in &pages {
        let items = items.remove(&page).unwrap_or_default();
        let mut text = unbroken(&pdf_inspector::to_markdown_from_items(items, options.clone()));
        if pictured.contains(&page) && text.len() < STAMP_BYTES {
            // Character recognition leaves its text unseen, where the layout does not look.
            let unseen = document.extract_text(&[page]).unwrap_or_default();
            text = if unseen.trim().len() > 2 * text.len() { unseen } else { text };
        }
        let is_blank =
            || !pictured.contains(&page) && document.get_page_content(id).len() < BLANK_BYTES;
        if is_garbled(&text) || (text.trim().is_empty() && !is_blank()) {
            unread.push(page);
        } else {
            texts.push((Place::Page(page), text));
        }
    }
    let sections = sections::of(texts.iter().map(|(place, text)| (*place, text.as_str())));
    if sections.is_empty() && !unread.is_empty() {
        bail!("it is a scan with no text, and needs character recognition (OCR) first");
    }
    let gap = format!("pages with no text to read, as in a scan: {}", ranges(&unread));
    Ok(Content { sections, gap: (!unread.is_empty()).then_some(gap) })
}

/// The file without its pictures' data, and with a space's width in each composite font.
///
/// The library takes glyph 32 for the space. Where that is a wide letter, as in what XeTeX writes, it
/// would join all the words of a line.
fn prepared(document: &mut Document) -> Result<Vec<u8>> {
    let mut widths = Vec::new();
    for (&id, object) in &mut document.objects {
        match object {
            Object::Stream(stream)
                if stream.dict.get(b"Subtype").and_then(Object::as_name).ok() == Some(b"Image") =>
            {
                stream.set_content(Vec::new());
            }
            Object::Dictionary(font) if font.has(b"CIDSystemInfo") => {
                widths.extend(font.get(b"W").ok().map(|listed| (id, listed.clone())));
            }
            _ => {}
        }
    }
    for (font, listed) in widths {
        let Ok((_, Object::Array(listed))) = document.dereference(&listed) else { continue };
        let with_space = [&listed[..], &[32.into(), 32.into(), 300.into()]].concat();
        document.get_dictionary_mut(font).map_err(Error::new)?.set("W", with_space);
    }
    let mut bytes = Vec::new();
    document.save_to(&mut bytes)?;
    Ok(bytes)
}

/// Takes out page numbers and headers: lines at a page's top or foot that most pages have, but for their figures.
fn drop_running_heads(items: &mut Vec<TextItem>, pages: usize) {
    let line_of = |item: &TextItem| (item.page, item.y.round() as i32);
    let mut lines = BTreeMap::<_, String>::new();
    for item in items.iter() {
        lines.entry(line_of(item)).or_default().push_str(&item.text);
    }
    let by_page = lines.iter().chunk_by(|((page, _), _)| *page);
    let outer = by_page.into_iter().flat_map(|(_, lines)| lines.minmax().into_option());
    let outer = outer.flat_map(|(foot, top)| [foot, top]).dedup();
    // A row of a table has several figures, and a header one or two.
    let is_plain =
        |text: &str| text.split(|c: char| !c.is_numeric()).filter(|it| !it.is_empty()).count() <= 2;
    let alike = outer.into_group_map_by(|((_, y), text)| match is_plain(text) {
        true => (*y, text.replace(char::is_numeric, "")),
        false => (*y, (*text).clone()),
    });
    let running = alike.into_values().filter(|lines| lines.len() >= (pages / 3).max(3));
    let running: HashSet<_> = running.flatten().map(|(line, _)| *line).collect();
    let is_alone = |page| lines.range((page, i32::MIN)..(page + 1, i32::MIN)).count() == 1;
    items.retain(|item| !running.contains(&line_of(item)) || is_alone(item.page));
}

/// Joins the words that were broken at a line's end, but not those in `Hoch- und Tiefbau`.
fn unbroken(text: &str) -> String {
    const LINKS: [&str; 10] =
        ["and", "or", "to", "und", "oder", "bzw", "sowie", "og", "och", "eller"];
    let hyphen = regex::regex!(r"- (\p{Ll}+)");
    let joined = |found: &Captures<'_>| {
        let is_word = text[..found.get_match().start()].ends_with(char::is_lowercase);
        found[usize::from(is_word && !LINKS.contains(&&found[1]))].to_owned()
    };
    hyphen.replace_all(text, joined).into_owned()
}

/// The size that most of the text is set in. What is larger is a heading.
fn usual_size(items: &[TextItem]) -> Option<f32> {
    let sized = items.iter().map(|item| ((item.font_size * 10.0).round() as u32, item.text.len()));
    let bytes = sized.into_grouping_map().sum();
    bytes.into_iter().max_by_key(|&(size, bytes)| (bytes, size)).map(|(size, _)| size as f32 / 10.0)
}

/// Whether a font has kept its letters to itself.
fn is_garbled(text: &str) -> bool {
    let is_lost = |c: &char| {
        (c.is_control() && !c.is_whitespace()) || matches!(c, '\u{fffd}' | '\u{e000}'..='\u{f8ff}')
    };
    text.chars().filter(is_lost).count() * 3 > text.chars().count()
}

/// Such as `2, 5-7`.
fn ranges(pages: &[u32]) -> String {
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        one => one.iter().join(""),
    };
    pages.chunk_by(|a, b| a + 1 == *b).map(range).join(", ")
}
