//! The tables in a Markdown text: pipe tables, and pandoc's simple and multiline ones.
//!
//! They are read line by line, since a CommonMark parser knows no pandoc table, drops a pipe row's
//! surplus cells, and ends a table at a blank line: each a silent loss in a price schedule.

use std::sync::LazyLock;

use itertools::Itertools;
use memchr::{memchr, memmem::Finder};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use unicode_normalization::UnicodeNormalization;

/// A table's rows, the header among them.
#[derive(Debug, Default, PartialEq)]
pub struct TextTable {
    /// Each row's line, counted from 1, and its cells as plain text.
    pub rows: Vec<(usize, Vec<String>)>,
    /// The first line whose cells do not fit the columns.
    pub misfit: Option<usize>,
}

/// Whether some line could underline a table's header: a quick way to pass over most documents.
pub fn has_rule(text: &str) -> bool {
    static GAPS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["-- ", " --"].map(Finder::new));
    let bytes = text.as_bytes();
    (memchr(b'|', bytes).is_some() || GAPS.iter().any(|gap| gap.find(bytes).is_some()))
        && text.lines().any(|line| is_pipe_rule(line) || column_starts(line).len() > 1)
}

/// Every table outside fenced code.
pub fn tables(text: &str) -> Vec<TextTable> {
    let lines = lines_outside_code(text);
    let mut tables = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        let mut table = TextTable::default();
        at = match column_starts(lines[at]).as_slice() {
            starts @ [_, _, ..] => table.read_pandoc(&lines, at, starts),
            _ if at > 0 && is_pipe_rule(lines[at]) => table.read_pipes(&lines, at),
            _ => at + 1,
        };
        tables.extend((!table.rows.is_empty()).then_some(table));
    }
    tables
}

/// The text's lines, with those of fenced code left blank.
fn lines_outside_code(text: &str) -> Vec<&str> {
    let mut lines = text.lines().collect_vec();
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).collect_vec();
    let line_of = |offset| ends.partition_point(|&end| end < offset);
    for (event, range) in Parser::new(text).into_offset_iter() {
        if let Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) = event {
            lines[line_of(range.start)..=line_of(range.end - 1)].fill("");
        }
    }
    lines
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn is_pipe_rule(line: &str) -> bool {
    line.chars().all(|c| "|-: \t".contains(c)) && line.contains('|') && line.contains('-')
}

/// Where each run of dashes starts, in a line that has nothing else.
fn column_starts(line: &str) -> Vec<usize> {
    let line = line.trim_end().as_bytes();
    if !line.iter().all(|byte| b"- ".contains(byte)) || !line.windows(2).any(|pair| pair == b"--") {
        return Vec::new();
    }
    (0..line.len()).filter(|&at| line[at] == b'-' && (at == 0 || line[at - 1] == b' ')).collect()
}

fn is_dashes(line: &str) -> bool {
    !column_starts(line).is_empty()
}

impl TextTable {
    /// Reads the pipe table whose header is underlined at `rule`, and gives the line after it.
    fn read_pipes(&mut self, lines: &[&str], rule: usize) -> usize {
        let header = pipe_cells(lines[rule - 1]);
        let width = header.len();
        self.rows.push((rule, header));
        let is_rule =
            |at: usize| lines.get(at).is_some_and(|line| is_pipe_rule(line) && line.contains("--"));
        for (at, line) in lines.iter().enumerate().skip(rule + 1) {
            let after_gap = is_blank(lines[at - 1]);
            let goes_on = match after_gap {
                true => line.trim_start().starts_with('|') && !is_rule(at + 1),
                false => line.contains('|'),
            };
            if is_blank(line) || is_rule(at) {
                continue;
            } else if !goes_on {
                return at;
            }
            let cells = pipe_cells(line);
            if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
                self.misfit.get_or_insert(at + 1);
            }
            self.rows.push((at + 1, cells));
        }
        lines.len()
    }

    /// Reads the pandoc table whose columns are marked at `rule`, and gives the line after it.
    fn read_pandoc(&mut self, lines: &[&str], rule: usize, starts: &[usize]) -> usize {
        let ends_a_row = |line: &&str| is_blank(line) || is_dashes(line);
        let above = lines[..rule].iter().rposition(ends_a_row).map_or(0, |at| at + 1);
        let below = |ends: &dyn Fn(&&str) -> bool| {
            lines[rule + 1..].iter().position(ends).map(|at| rule + 1 + at)
        };
        // A table that opens with a line of dashes closes with one, and may have blank lines inside.
        let framed = above == rule
            || (above > 0
                && lines[above - 1].len() > starts[starts.len() - 1]
                && is_dashes(lines[above - 1]));
        let closing = below(&|line| is_dashes(line)).filter(|_| framed);
        let end = closing.or_else(|| below(&ends_a_row)).unwrap_or(lines.len());

        if above < rule {
            self.push_aligned(lines, if framed { above..rule } else { rule - 1..rule }, starts);
        }
        let multiline = lines[rule + 1..end].iter().any(|line| is_blank(line));
        let mut first = rule + 1;
        for at in rule + 1..end {
            if !multiline || at + 1 == end || is_blank(lines[at]) {
                self.push_aligned(lines, first..at + 1, starts);
                first = at + 1;
            }
        }
        end + 1
    }

    /// Adds the row that these lines make together.
    fn push_aligned(&mut self, lines: &[&str], row: std::ops::Range<usize>, starts: &[usize]) {
        let mut cells = vec![String::new(); starts.len()];
        for at in row.clone() {
            let line = lines[at].nfc().collect_vec();
            let cuts = starts[1..].iter().map(|&start| start.min(line.len()));
            let splits_a_word = |cut: usize| {
                line.get(cut - cut.min(1)..=cut).is_some_and(|pair| !pair.contains(&' '))
            };
            if cuts.clone().any(splits_a_word) {
                self.misfit.get_or_insert(at + 1);
            }
            let spans = [0].into_iter().chain(cuts).chain([line.len()]).tuple_windows();
            for (cell, (start, end)) in cells.iter_mut().zip(spans) {
                *cell = format!("{} {}", cell.trim(), String::from_iter(&line[start..end]).trim());
            }
        }
        self.rows.push((row.start + 1, cells.iter().map(|cell| plain(cell)).collect()));
    }
}

fn pipe_cells(line: &str) -> Vec<String> {
    let line = line.trim();
    let line = line.strip_prefix('|').unwrap_or(line);
    let bars = line.match_indices('|').map(|(at, _)| at).filter(|&at| !line[..at].ends_with('\\'));
    let starts = [0].into_iter().chain(bars.clone().map(|at| at + 1));
    let spans = starts.zip(bars.chain([line.len()])).filter(|&(start, _)| start < line.len());
    spans.map(|(start, end)| plain(&line[start..end])).collect()
}

/// A cell without its emphasis, links and escapes.
fn plain(cell: &str) -> String {
    if !cell.contains(['*', '_', '`', '[', '\\', '&', '<']) {
        return cell.trim().to_owned();
    }
    // The full stop keeps a cell such as `21. *Roads*` from being read as a list.
    let paragraph = format!(". {cell}");
    let words = Parser::new(&paragraph).filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text),
        Event::InlineHtml(_) => Some(" ".into()),
        _ => None,
    });
    words.format("").to_string()[1..].trim().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cells(text: &str) -> Vec<Vec<String>> {
        let rows = |table: TextTable| table.rows.iter().map(|(_, cells)| cells.join("/")).collect();
        tables(text).into_iter().map(rows).collect()
    }

    #[test]
    fn a_pipe_table_goes_on_after_a_blank_line_until_the_next_starts() {
        let text = "| A | B |\n|---|--:|\n| **21.** | x \\| y |\n\n| `2` | [z](z.md) |\n\n| C | D |\n|--|--|\n3 | 4\n";
        assert_eq!(cells(text), [vec!["A/B", "21./x | y", "2/z"], vec!["C/D", "3/4"]]);
    }

    #[test]
    fn pandoc_tables_are_cut_at_their_dashes() {
        let simple = "Text\n\n  Nr   Tekst     Mengde\n  ---- -------- -------\n  1    Blåbær     1 250\n  2\n\nMore\n";
        assert_eq!(cells(simple), [["Nr/Tekst/Mengde", "1/Blåbær/1 250", "2//"]]);
        let multiline = "-----------\nNr  Lang\n    tekst\n--- -------\n1   To\n    linjer\n\n2   En\n-----------\n";
        assert_eq!(cells(multiline), [["Nr/Lang tekst", "1/To linjer", "2/En"]]);
        assert_eq!(cells("--- ---\nNr  B\n1   2\n--- ---\n\nText\n"), [["Nr/B", "1/2"]]);
    }

    #[test]
    fn cells_that_miss_their_columns_are_noticed() {
        assert_eq!(tables("A | B\n--|--\n1 | 2\n1 | a|b | 2\n")[0].misfit, Some(4));
        assert_eq!(tables("A   B\n--- ---\n1   2\n1 12500\n")[0].misfit, Some(4));
    }

    #[test]
    fn code_holds_no_tables() {
        assert_eq!(tables("```\n| A | B |\n|---|---|\n```\n\n- - -\n"), []);
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn every_row_points_at_a_line(text in "(--|-- --|\\||\n|\n|\r\n| |```|å|\\\\|\\*|<){0,30}") {
            for (line, _) in tables(&text).iter().flat_map(|table| &table.rows) {
                prop_assert!((1..=text.lines().count()).contains(line));
            }
        }
    }
}
