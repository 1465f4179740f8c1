//! `--junit`: the conditions as a test report, which CI servers show.

use std::path::Path;

use minijinja::{Environment, context};

use super::GuardResult;
use crate::{Error, Result};

const REPORT: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="svep" tests="{{ cases | length }}" failures="{{ cases | selectattr("failed") | list | length }}" errors="0">
{%- for case in cases %}
    <testcase classname="{{ case.variant }}" name="{{ case.name }}">
      {%- if case.failed %}<failure message="{{ case.detail }}"/>{% else %}<system-out>{{ case.detail }}</system-out>{% endif -%}
    </testcase>
{%- endfor %}
  </testsuite>
</testsuites>"#;

/// Writes a test case for each result, and a failed one if a run is not `finished`.
pub fn junit(path: &Path, results: &[GuardResult], finished: bool) -> Result<()> {
    let case = |variant: &str, name: &str, failed: bool, detail: &str| {
        context! { variant, name => name.replace(char::is_control, " "), failed, detail }
    };
    let cases = results.iter().map(|it| case(&it.variant, &it.condition, it.failed, &it.detail()));
    let unfinished =
        (!finished).then(|| case("run", "is unfinished", true, "cells are pending or waiting"));
    let cases: Vec<_> = cases.chain(unfinished).collect();
    let xml = Environment::new().render_named_str("junit.xml", REPORT, context! { cases });
    path.parent().map(fs_err::create_dir_all).transpose()?;
    Ok(fs_err::write(path, xml.map_err(Error::new)? + "\n")?)
}
