//! Where a reply says that its answer stands.

use regex::Regex;

use super::Kind;
use super::text::{compiled, pattern, tail};

/// `The answer is` and `Answer:`, also as a heading and in a few other languages.
const ANSWER: &str = concat!(
    r"(?im)(?:\b(?:answers?|(?:correct|right|best|final) (?:option|choice)",
    r"|antwort|svar(?:et)?|réponse|respuesta|risposta|resposta|antwoord)|答案)",
    r#"[*_"]*(?: (?:to|for) [^.:\n]{1,60}?)?[ \t]*"#,
    r"(?:[:：=是]|(?:is|are|(?:would|should|must|will) be|ist|lautet|er|är|est|es)\b[ \t]*:?|[èé] )",
    r"|^[#* ]*(?:final )?answer[* ]*\r?$|<(?:final_)?answer>|\x5cboxed\{|####|^A:",
);

/// A place that is marked as holding the answer.
pub struct Marked<'a> {
    /// What is given as the answer, and no more than its line.
    pub stated: &'a str,
    /// All that follows the mark.
    pub rest: &'a str,
}

#[derive(Debug)]
pub struct Marks {
    /// What the answer is called in this run, with a colon.
    own_caption: Option<Regex>,
}

impl Marks {
    pub fn new(name: Option<&str>) -> Self {
        let caption = |name: &str| {
            let name = regex::escape(name).replace(['_', ' '], "[_ ]");
            compiled(&format!(r"(?i)\b{name}[*_]*[ \t]*:"))
        };
        Self { own_caption: name.map(caption) }
    }

    /// The marked answers, in order.
    pub fn answers<'a>(&self, reply: &'a str, kind: Kind) -> Vec<Marked<'a>> {
        let marked = |mark: regex::Match<'a>| {
            let (before, rest) = (&reply[..mark.start()], &reply[mark.end()..]);
            let line = first_line(rest);
            let stated = match mark.as_str() {
                r"\boxed{" => braced(rest),
                // These two are also a heading and the first of some choices.
                "####" if !is_result(line, rest) => return None,
                "A:" | "a:" if kind == Kind::Letter => return None,
                tag if tag.starts_with('<') => rest.split("</").next().unwrap_or(rest).trim(),
                _ if is_anothers(before) || is_remark(line) => return None,
                _ => line,
            };
            Some(Marked { stated, rest })
        };
        static PATTERN: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| compiled(ANSWER));
        PATTERN.find_iter(reply).filter_map(marked).collect()
    }

    /// What follows each caption such as `Label:`, the surest last. It may be about something else.
    pub fn captions<'a>(&self, reply: &'a str) -> Vec<&'a str> {
        let usual = pattern!(
            r"(?i)\b(?:label|category|class|classification|verdict|sentiment|intent|decision",
            r"|conclusion|prediction|score|rating|grade|estimate)[*_]*[ \t]*:",
        );
        let captions = [usual].into_iter().chain(&self.own_caption);
        let ends = captions.flat_map(|caption| caption.find_iter(reply));
        ends.map(|caption| first_line(&reply[caption.end()..])).collect()
    }
}

/// The result of a worked solution that ends in `#### 18` or holds `\boxed{18}`.
pub fn worked_result(solution: &str) -> Option<&str> {
    let hashed = solution.rsplit_once("####").map(|(_, result)| result.trim());
    let boxed = || Some(braced(solution.rsplit_once(r"\boxed{")?.1));
    hashed.filter(|result| !result.is_empty() && !result.contains('\n')).or_else(boxed)
}

/// The first line that says something, without the emphasis that closes a mark.
fn first_line(text: &str) -> &str {
    let text = text
        .strip_prefix("**")
        .filter(|rest| rest.starts_with(char::is_whitespace))
        .unwrap_or(text);
    let says = |line: &&str| !matches!(*line, "" | r"\[" | "$$") && !line.starts_with("```");
    let line = text.lines().map(str::trim).find(says).unwrap_or_default();
    line.strip_prefix("- ").unwrap_or(line)
}

/// The text up to the brace that closes one before it.
fn braced(text: &str) -> &str {
    let mut depth = 1;
    let closes = |byte: u8| {
        depth += i64::from(byte == b'{') - i64::from(byte == b'}');
        depth == 0
    };
    &text[..text.bytes().position(closes).unwrap_or(0)]
}

fn is_result(line: &str, rest: &str) -> bool {
    let is_last = rest.trim().lines().count() == 1;
    is_last || !line.contains(char::is_alphabetic)
}

/// As in `your answer is` and `a wrong answer would be`.
fn is_anothers(before: &str) -> bool {
    pattern!(r"(?i)\b(?:this|that|your|their|each|an|another|other|wrong|incorrect|tempting) $")
        .is_match(tail(before, 12))
}

/// As in `the answer is correct`, which says something about an answer.
fn is_remark(line: &str) -> bool {
    pattern!(r"(?i)^(?:as follows|(?:based|derived|supported|found|obtained|calculated|given) (?:on|by|from|in|below))\b|^(?:correct|right|clear|reasonable|below|above)\W*$")
        .is_match(line)
}
