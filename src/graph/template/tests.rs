use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::tokens::Block;

fn compile(source: &str) -> Result<Template> {
    let source = Placed { value: source.to_owned(), place: Place::start_of("p.md") };
    Template::compile(&source, &["ticket", "scale", "n"], |name| {
        Err(Error::unknown("parameter", name, [""; 0]))
    })
}

#[test]
fn variables_become_blocks_and_stay_text() {
    let template =
        compile("Use {{ scale }} on {{ ticket }} #{{ n }} {{ ticket | upper }}\n").unwrap();
    let scale = Block::new("anchors", "A1").shared();
    let variables =
        [("ticket", "{{ x }}".into()), ("scale", scale.into()), ("n", Variable::data(2))];
    let Text(blocks) = template.render(&variables, &BlockCache::default()).unwrap();
    let seen: Vec<_> =
        blocks.iter().map(|block| (&**block.name(), &**block.text(), block.is_shared())).collect();
    assert_eq!(
        seen,
        [
            (INSTRUCTIONS, "Use ", true),
            ("anchors", "A1", true),
            (INSTRUCTIONS, " on ", true),
            ("ticket", "{{ x }}", false),
            (INSTRUCTIONS, " #2 {{ X }}\n", false)
        ]
    );
}

#[test]
fn own_words_and_parameters_are_made_into_blocks_once() {
    let source = "Read on.{{ ticket }}{{ params.rules }}{{ ticket }}End{% if n %}!{% endif %}";
    let source = Placed { value: source.to_owned(), place: Place::start_of("p.md") };
    let rules = "Be brief, and be exact about it.";
    let param = |_: &str| Ok(Placed { value: rules.into(), place: Place::named("--set") });
    let template = Template::compile(&source, &["ticket", "n"], param).unwrap();
    let [first, second] = [0, 1].map(|n| {
        let variables = [("ticket", "T".into()), ("n", Variable::data(n))];
        template.render(&variables, &BlockCache::default()).unwrap()
    });
    assert_eq!(first.to_string(), format!("Read on.T{rules}TEnd"));
    assert_eq!(second.to_string(), format!("Read on.T{rules}TEnd!"));
    let pairs = first.0.iter().zip(&second.0);
    let reused = pairs.map(|(a, b)| Arc::ptr_eq(a.text(), b.text()));
    assert_eq!(Vec::from_iter(reused), [true, false, true, false, false]);
}

#[test]
fn a_variable_is_a_block_only_where_it_goes_straight_out() {
    for (source, expected) in [
        (
            "å{{ ticket or 'none' }}{{ scale or 'none' }}",
            "instructions:å ticket:T instructions:none",
        ),
        ("{% for x in [1] %}{{ ticket if x }}{% endfor %}{{ scale }}", "ticket:T"),
        ("{% for ticket in ['U'] %}{{ ticket }}{% endfor %}", "instructions:U"),
        ("{{ ticket | default('none') }}", "ticket:T"),
        ("{% filter lower %}{{ ticket }}{% endfilter %}", "instructions:t"),
        ("{% set all %}{{ ticket }}!{% endset %}{{ all | length }}", "instructions:2"),
        ("{% raw %}{{ ticket < 1 }}{% endraw %}", "instructions:{{ ticket < 1 }}"),
    ] {
        let variables = [("ticket", "T".into()), ("scale", "".into())];
        let text = compile(source).unwrap().render(&variables, &BlockCache::default());
        let Text(blocks) = text.unwrap();
        let mut seen = blocks.iter().map(|block| format!("{}:{}", block.name(), block.text()));
        assert_eq!(seen.join(" "), expected);
    }
}

#[test]
fn comparisons_mean_what_they_do_in_expressions() {
    let render =
        |source| compile(source)?.render_text(&[("n", "5.50".into()), ("ticket", "T".into())]);
    for (source, expected) in [
        ("{% if n > 100 %}a{% elif not n|float+1 <= 6 and 1<n<6 %}b{% endif %}", "b"),
        ("{% for x in [1, 9] if (x > n) == true %}{{ x }}{% endfor %}", "9"),
        (
            "{% set low = n == 5.5 %}{{ [low, {'a': n >= 6}.a, [] != ''] | tojson }}",
            "[true, false, true]",
        ),
        ("{{ 'x' if ticket is not none == true else 'y' }} 1 < 2", "x 1 < 2"),
    ] {
        assert_eq!(render(source).as_deref(), Ok(expected), "{source}");
    }
    let error = render("\n{{ ticket > 1 }}").unwrap_err().to_string();
    assert!(error.starts_with("p.md:2: the text \"T\" cannot be compared"), "{error}");
}

#[test]
fn text_that_spells_a_number_is_ordered_as_that_number_and_stays_text() {
    let notes = r#"[{"by": "b", "n": "10"}, {"by": "A", "n": "9.50"}, {"by": "a", "n": "007"}]"#;
    let render = |filters: &str| {
        let source = format!("{{{{ ticket | fromjson | {filters} }}}}");
        compile(&source)?.render_text(&[("ticket", notes.into())])
    };
    for (filters, expected) in [
        ("map(attribute='n') | sort | join(' ')", "007 9.50 10"),
        ("map(attribute='n') | max", "10"),
        ("map(attribute='n') | list | batch(4, none) | first | min", "007"),
        ("map(attribute='by') | sort | join", "Aab"),
        ("map(attribute='by') | sort(case_sensitive=true, reverse=true) | join", "baA"),
        ("sort(attribute='n', reverse=true) | map(attribute='by') | join", "bAa"),
        ("sort(attribute='by, n') | map(attribute='by') | join", "aAb"),
        ("max(attribute='n') | attr('by')", "b"),
        ("map('tojson') | min(attribute='n') | fromjson | attr('by')", "a"),
    ] {
        assert_eq!(render(filters).as_deref(), Ok(expected), "{filters}");
    }
    let error = render("max(attribute='m')").unwrap_err().to_string();
    assert!(error.contains("no member of the list has a field `m`"), "{error}");
}

/// As in a run, it is given only the variables that it says it uses.
fn rendered(source: &str, values: &[(&str, Variable)]) -> Result<String> {
    let template = compile(source)?;
    let used = values.iter().filter(|(name, _)| template.variables().contains(name));
    Ok(template.render(&used.cloned().collect_vec(), &BlockCache::default())?.to_string())
}

#[test]
fn a_column_reaches_every_place_that_names_it() {
    for (source, expected) in [
        ("{{ ticket[:3] }}", " It"),
        ("{{ ticket[n + 1:][::2] }}{{ [ticket][0][-2:-1] }}", " ag.s"),
        ("{% set ticket = ticket | trim %}{{ ticket }}", "It hangs."),
        ("{% with n = n + 1 %}{{ n }}{% endwith %}", "3"),
        ("{% filter replace('x', ticket) %}x{% endfilter %}", " It hangs."),
        ("{% set t = ticket %}{% macro cut() %}{{ t[:2] }}{% endmacro %}{{ cut() }}", " I"),
        ("{% for n in [1] %}{{ n }}{% endfor %}{% set n = n | default(0) %}{{ n }}", "12"),
    ] {
        let text = rendered(source, &[("ticket", " It hangs.".into()), ("n", Variable::data(2))]);
        assert_eq!(text.as_deref(), Ok(expected), "{source}");
    }
    let shadowed = compile("{% for n in [1] %}{{ n }}{{ loop.index }}{% endfor %}").unwrap();
    assert_eq!(shadowed.undeclared().count(), 0);
}

#[test]
fn arithmetic_takes_text_that_spells_a_number_as_that_number() {
    for (source, expected) in [
        (
            "{{ n * 2 }} {{ n | float + n }} {{ n - 1 }} {{ n / 2 }} {{ n // 2 }}",
            "11.0 11.0 4.5 2.75 2.0",
        ),
        ("{{ n | round(1) }} {{ [n, '1'] | sum }} {{ [n] | map('int') | first }}", "5.5 6.5 5"),
        ("{{ n ~ 0 }} {{ n + ' kr' }} {{ ticket + n }} {{ '-' * 2 }}", "5.500 5.50 kr T5.50 --"),
        ("{{ n + ' ' + n }} {{ '1' + '.' + '2' }} {{ n + n - 1 }}", "5.50 5.50 1.2 10.0"),
        ("{{ n in [5.5] }} {{ 2 not in ['1', '2'] }} {{ '.' in n }}", "True False True"),
        ("{{ ticket | int(7) }} {{ '1f' | int(base=16) }}", "7 31"),
    ] {
        let text = rendered(source, &[("n", "5.50".into()), ("ticket", "T".into())]);
        assert_eq!(text.as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn a_plus_that_may_add_or_join_is_refused() {
    let error = rendered("{{ n + '1.00' }}", &[("n", "5.50".into())]).unwrap_err().to_string();
    assert!(error.starts_with(r#"p.md:1: "5.50" + "1.00" is unclear"#), "{error}");
}

#[test]
fn a_null_is_empty_whatever_is_done_with_it() {
    for (source, expected) in [
        ("{{ n }}{{ n | trim }}{{ n | upper | indent }}{{ n | extract('.+') }}{{ n[:9] }}", ""),
        ("{{ (n + n) / 2 }}{{ n | int }}{% for x in n | sort %}x{% endfor %}", ""),
        ("{{ 'a' ~ n ~ 'b' }} {{ ['a', n] | join('/') }} {{ '<%s>' | format(n) }}", "ab a/ <>"),
        ("{{ 'a' + n + 'b' }} {{ '07' + n }} {{ (n + ['c']) | join }}", "ab 07 c"),
        ("{{ 'None' | replace('o', n) }} {{ 'None' | replace(n, 'x') }}", "Nne None"),
        ("{{ n | length }} {{ n | words }} {{ n == '' }} {{ n | trim != '' }}", "0 0 True False"),
        ("{{ ['a', n] | map('upper') | join }}", "A"),
        ("{{ n | default('none given') }} {{ n | int(1) }} {{ n | tojson }}", "none given 1 null"),
        ("{{ n is startingwith('N') }} {{ 'o' in n }} {{ n | length > 0 }}", "False False False"),
    ] {
        let text = rendered(source, &[("n", Variable::data(()))]);
        assert_eq!(text.as_deref(), Ok(expected), "{source}");
    }
}

#[test]
fn a_field_that_is_not_there_is_no_null() {
    for tag in ["n.b", "n.b | trim", "n.b[:2]", "'a' ~ n.b", "n.b + 1", "1 in n.b"] {
        let values = [("n", Variable::data(serde_json::json!({"a": 1})))];
        let error = rendered(&format!("\n{{{{ {tag} }}}}"), &values).unwrap_err().to_string();
        assert!(error.starts_with("p.md:2: ") && error.contains("`n.b`"), "{tag}: {error}");
    }
}

/// An expression over whole numbers, in each kind of place that one can stand in.
fn templates() -> impl Strategy<Value = String> {
    let number =
        select(&["n", "2", "-n", "7", "scale.in", "scale.list[1]", "(n is odd) | int"][..]);
    let number = number.prop_map(String::from).prop_recursive(4, 16, 2, |inner| {
        let forms = select(
            &[
                "A + B",
                "A-B",
                "A * B",
                "(A)",
                "-(A)",
                "A - -(B)",
                "(A) | abs ** 2 % 5",
                "A // 2",
                "[A, B][1:][0]",
                "[A, B][:(A) % 2 + 1] | length",
                "{'a': A, 'b': B}.b",
                "(A if B > 2 and not A == B else B)",
                "(A ~ B) | length",
                "(A not in [B]) | int",
                "range(*[(A) % 3, 4]) | length",
                "dict(**{'a': A + B}).a",
                "(A < B <= 7) | int",
                "((A) is gt -1 or (B) is not in [2]) | int",
            ][..],
        );
        (forms, inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
    });
    let places = select(
        &[
            "{{ A }}",
            "{{- A -}}",
            "{% if A in [2, 7] %}y{% elif A %}n{% endif %}",
            "{% set x, y = A, 1 %}{{ x }}",
            "{% macro m(x=A) %}{{ x }}{% endmacro %}{{ m() }}",
            "{% for (x, y) in [[A, 1]] + [[2, 2]] if x + 1 not in [3] recursive %}{{ x }}{% endfor %}",
        ][..],
    );
    (places, number).prop_map(|(place, number)| place.replace('A', &number))
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn on_numbers_a_template_says_what_minijinja_would(source in templates()) {
        let scale = serde_json::json!({"in": 4, "list": [5, 6]});
        let values = [("n", Variable::data(3)), ("scale", Variable::data(scale))];
        let jinja = Environment::new().render_str(&source, context(&values, false));
        // It refuses `1 ~ 2 + 3`, where a text spells a number.
        prop_assume!(jinja.is_ok());
        prop_assert_eq!(rendered(&source, &values).ok(), jinja.ok());
    }
}

#[test]
fn mistakes_have_their_line() {
    let first_line =
        |source| compile(source).unwrap_err().to_string().lines().next().unwrap().to_owned();
    assert_eq!(first_line("tiket\n{{ tiket }}"), "p.md:2: unknown variable `tiket`");
    assert_eq!(first_line("\n\n{{ params.tone }}"), "p.md:3: unknown parameter `tone`");
    assert!(first_line("\n{{ ticket | uper }}").starts_with("p.md:2: unknown filter"));
    assert!(first_line("{{ ticket").starts_with("p.md:1: syntax error"));
}
