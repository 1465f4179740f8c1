//! The names that a template takes from outside, each with any fields that are read from it, as in
//! `params.tone`.

use std::collections::BTreeSet;

use minijinja::Template;
use minijinja::machinery::{Instruction, get_compiled_template};

use super::operators::SLICED;

/// Those that it surely does not set itself.
pub(super) fn undeclared(template: &Template<'_, '_>) -> BTreeSet<String> {
    let method = format!(".{SLICED}");
    template.undeclared_variables(true).iter().map(|path| path.replace(&method, "")).collect()
}

/// All that it reads, its own too. minijinja's search for undeclared ones passes over the arguments of
/// `{% filter %}` and the second `a` in `{% set a = a %}`, and a column that is missed is not given to it.
pub(super) fn read(template: &Template<'_, '_>) -> BTreeSet<String> {
    let code = &get_compiled_template(template).instructions;
    let pairs = (0..).map_while(|at| Some((code.get(at)?, code.get(at + 1))));
    let paths = pairs.filter_map(|pair| match pair {
        (Instruction::Lookup(name), Some(Instruction::GetAttr(field))) => {
            Some(format!("{name}.{field}"))
        }
        (Instruction::Lookup(name), _) => Some((*name).to_owned()),
        _ => None,
    });
    paths.collect()
}
