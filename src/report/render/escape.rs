//! Escaping for HTML and SVG.

use std::fmt::{self, Display, Formatter};

/// Text that stays text, between tags and in quoted attributes.
pub struct Text<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut start = 0;
        for (at, byte) in self.0.bytes().enumerate() {
            let entity = match byte {
                b'<' => "&lt;",
                b'>' => "&gt;",
                b'&' => "&amp;",
                b'"' => "&quot;",
                _ => continue,
            };
            write!(f, "{}{entity}", &self.0[start..at])?;
            start = at + 1;
        }
        f.write_str(&self.0[start..])
    }
}

/// Markup that leads to an address within the page, if there is one.
pub struct Linked<'a, T>(pub Option<&'a str>, pub T);

impl<T: Display> Display for Linked<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(address) => write!(f, r##"<a href="#{}">{}</a>"##, Text(address), self.1),
            None => self.1.fmt(f),
        }
    }
}
