//! Gives a template's comparisons the meaning that they have in expressions.
//!
//! minijinja has no hook for its operators, so `a < b` is rewritten to `compared(a, "<", b)`.

use std::ops::Range;

use itertools::Itertools;
use minijinja::machinery::{Token, tokenize};
use minijinja::value::Rest;
use minijinja::{Error, State, Value};

/// The name under which a template's environment must hold [`compared`].
pub(super) const FUNCTION: &str = "__compared";
/// The words that bind more loosely than a comparison.
const LOOSER: &[&str] = &["and", "or", "not", "if", "else", "in", "recursive"];

/// Operands with comparison signs between them: whether all the comparisons hold.
pub(super) fn compared(state: &mut State<'_, '_>, chain: Rest<Value>) -> Result<bool, Error> {
    for (a, sign, b) in chain.iter().tuple_windows().step_by(2) {
        let sign = sign.as_str().unwrap_or_default();
        let holds = match state.perform_test(sign, &[a.clone(), b.clone()]) {
            // A template may ask whether a list is `""`.
            Err(_) if matches!(sign, "==" | "!=") => sign == "!=",
            other => other?,
        };
        if !holds {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The operands and signs that have been read since the last looser word or mark.
#[derive(Default)]
struct Chain {
    start: Option<usize>,
    signs: Vec<Range<usize>>,
}

/// The stretches of a well-formed template to replace, and their replacements.
pub(super) fn edits(source: &str) -> Vec<(Range<usize>, String)> {
    use Token::*;
    let tokens = tokenize(source, false, Default::default()).flatten();
    let tokens =
        tokens.map(|(token, at)| (token, at.start_offset as usize..at.end_offset as usize));
    let tokens = tokens.collect_vec();
    let (mut edits, mut chain, mut outer) = (Vec::new(), Chain::default(), Vec::new());
    for ((previous, before), (token, at)) in tokens.iter().tuple_windows() {
        let ends_chain = match (previous, token) {
            (Dot | Ident("is"), Ident(_)) => false,
            (_, Ident(word)) => matches!(previous, BlockStart) || LOOSER.contains(word),
            (_, TemplateData(_) | VariableStart | VariableEnd | BlockStart | BlockEnd) => true,
            _ => matches!(token, Comma | Colon | Assign | ParenClose | BracketClose | BraceClose),
        };
        if !ends_chain {
            chain.start.get_or_insert(at.start);
        } else if let Chain { start: Some(start), signs } = std::mem::take(&mut chain)
            && !signs.is_empty()
        {
            edits.push((start..start, format!(" {FUNCTION}(")));
            edits.extend(signs.into_iter().map(|at| (at.clone(), format!(",{:?},", &source[at]))));
            edits.push((before.end..before.end, ")".to_owned()));
        }
        match token {
            Eq | Ne | Lt | Lte | Gt | Gte => chain.signs.push(at.clone()),
            ParenOpen | BracketOpen | BraceOpen => outer.push(std::mem::take(&mut chain)),
            ParenClose | BracketClose | BraceClose => chain = outer.pop().unwrap_or_default(),
            _ => {}
        }
    }
    edits
}
