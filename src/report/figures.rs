//! Numbers and long texts as a reader wants them.

use indicatif::HumanCount;
use itertools::Itertools;
use serde_json::Value;

use crate::Usd;
use crate::score::Unit;

/// Stands for a null.
pub const UNKNOWN: &str = "unknown";

/// Three significant digits, or all the whole ones, grouped: `0.0123`, `42.5`, `648,962`.
pub fn number(value: f64) -> String {
    let size = value.abs();
    let digits = if size >= 1e15 {
        format!("{size:.2e}")
    } else if size >= 99.95 {
        HumanCount(size.round() as u64).to_string()
    } else {
        let decimals = (2.0 - size.log10().floor()).clamp(1.0, 9.0) as usize;
        format!("{size:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    if value < 0.0 && digits != "0" { format!("-{digits}") } else { digits }
}

/// A count with its noun: `1 item`, `1,200 items`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// A share in percent. Only none is 0% and only all is 100%.
pub fn percent(share: f64) -> String {
    let percent = 100.0 * share;
    let distance = percent.abs().min((100.0 - percent.abs()).abs());
    match distance {
        ..1e-7 => format!("{:.0}%", percent.round() + 0.0),
        ..0.1 => format!("{percent:.*}%", -distance.log10().floor() as usize),
        _ => format!("{percent:.1}%"),
    }
}

/// A value in its unit.
pub fn amount(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Rate => percent(value),
        Unit::Usd if value < 0.0 => format!("-{}", Usd(-value)),
        Unit::Usd => Usd(value).to_string(),
        Unit::Seconds if value.abs() < 1.0 => format!("{} ms", number(1e3 * value)),
        Unit::Seconds => format!("{} s", number(value)),
        Unit::Tokens | Unit::Number => number(value),
    }
}

/// A difference with its sign; between rates, in percentage points.
pub fn change(value: f64, unit: Unit) -> String {
    let size = match unit {
        Unit::Rate => percent(value).replace('%', " pts"),
        _ => amount(value, unit),
    };
    if value > 0.0 { format!("+{size}") } else { size }
}

/// A difference as a share of what it is taken from: `-94.2%`.
pub fn relative(difference: f64, base: f64) -> Option<String> {
    (base > 0.0).then(|| {
        format!("{}{}", if difference > 0.0 { "+" } else { "" }, percent(difference / base))
    })
}

/// An interval, with a unit that follows the numbers written once.
pub fn span(low: Option<f64>, high: Option<f64>, write: impl Fn(f64) -> String) -> Option<String> {
    let (low, high) = (write(low?), write(high?));
    let unit = high.find(' ').map_or("", |at| &high[at..]);
    Some(format!("{} to {high}", low.strip_suffix(unit).unwrap_or(&low)))
}

pub fn p_value(p: f64) -> String {
    match p {
        ..0.001 => "<0.001".to_owned(),
        ..0.1 => format!("{p:.3}"),
        _ => format!("{p:.2}"),
    }
}

/// A table's value. A null is nothing, and a number keeps enough digits to be told from another.
pub fn value(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Bool(yes) => (if *yes { "yes" } else { "no" }).to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string().trim_end_matches(".0").to_owned(),
    }
}

/// At most `most` characters of a text, with an ellipsis where it is cut.
pub fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", text[..end].trim_end()),
        None => text.to_owned(),
    }
}

/// The start of a text, on one line.
pub fn line(text: &str, most: usize) -> String {
    clip(&text.split_whitespace().take(most).join(" "), most)
}

/// The end of a text, on one line. A reply's answer comes last.
pub fn ending(text: &str, most: usize) -> String {
    let text = text.split_whitespace().join(" ");
    match text.char_indices().rev().nth(most) {
        Some((start, first)) => format!("…{}", text[start + first.len_utf8()..].trim_start()),
        None => text,
    }
}

/// A column's or metric's name in words: `split_rate` is `Split rate`.
pub fn words(name: &str) -> String {
    let mut letters = name.chars().map(|c| if c == '_' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_what_matters() {
        let written = [0.0, 0.012_34, -42.54, 99.97, 10.0, 648_962.4].map(number);
        assert_eq!(written, ["0", "0.0123", "-42.5", "100", "10", "648,962"]);
        assert_eq!(
            span(Some(0.9), Some(1.2), |it| amount(it, Unit::Seconds)).unwrap(),
            "900 ms to 1.2 s"
        );
        assert_eq!(change(-0.000_41, Unit::Usd), "-$0.00041");
        assert_eq!(
            span(Some(-0.071), Some(0.01), |it| change(it, Unit::Rate)).unwrap(),
            "-7.1 to +1.0 pts"
        );
    }

    #[test]
    fn one_in_many_is_never_rounded_away() {
        let written = [0.0, 0.000_02, 0.221, 0.999_98, 1.0].map(percent);
        assert_eq!(written, ["0%", "0.002%", "22.1%", "99.998%", "100%"]);
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(line("blå\n\n bær og mer", 7), "blå bær…");
    }
}
