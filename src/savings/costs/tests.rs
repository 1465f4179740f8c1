use super::*;
use crate::savings::testing::{amount, with_file};

fn read(name: &str, text: &str) -> Result<Schedule> {
    with_file(name, text, |path| Schedule::read(path, &Columns::default(), None))
}

/// Each line as `code quantity unit_price`, with `?` for what is unknown.
fn lines(schedule: &Schedule) -> Vec<String> {
    let line = |line: &CostLine| {
        let figures =
            [line.quantity, line.unit_price].map(|figure| figure.map(|figure| figure.to_string()));
        [line.code.clone()]
            .into_iter()
            .chain(figures)
            .map(|cell| cell.unwrap_or("?".into()))
            .join(" ")
    };
    schedule.lines.iter().map(line).collect()
}

fn kinds(schedule: &Schedule) -> String {
    schedule.notes.iter().map(|note| note.kind).join(" ")
}

#[test]
fn every_format_gives_the_same_lines() {
    for (name, text) in [
        (
            "a.csv",
            "code,description,quantity,unit_price\n21.10,Rock,1250,850\n0001,Fill,48000,42.5\n",
        ),
        (
            "a.csv",
            "Tilbud\nPostnr;Mengde;Enhetspris (kr)\n21.10;1 250;kr 850,-\n0001;48\u{a0}000;42,5\n",
        ),
        ("a.tsv", "Item No.\tQty\tRate\n21.10\t1,250.00\t$850\n0001\t48,000\t42.50\n"),
        (
            "a.md",
            "| Kod | Mängd | À-pris |\n|---|--:|--:|\n| 21.10 | 1 250 | 850 |\n| 0001 | 48000 | 42,5 |\n",
        ),
        (
            "a.md",
            "Postnr Mengde Enhetspris\n------ ------ ----------\n21.10   1 250        850\n0001   48 000       42,5\n",
        ),
        (
            "cost-baseline.json",
            r#"{"project_id": "p", "lines": [{"code": "21.10", "quantity": 1250, "unit_price": 850},
                {"code": "0001", "quantity": 48000, "unit_price": 42.499999999999993}]}"#,
        ),
    ] {
        assert_eq!(
            lines(&read(name, text).unwrap()),
            ["21.10 1250 850", "0001 48000 42.5"],
            "{text}"
        );
    }
}

#[test]
fn headings_and_totals_are_notes_and_no_lines() {
    let text = "code,description,qty,rate,amount\n-,,-,NOK,NOK\n\
        21,Earthworks,,,\n21.1,Rock,10,5,50\n21.2,Soil,10,2,20\n,Sum 21,,,70\n\
        SECTION B ROADS,,,,\n24.1,Total station survey,1,30,30\nSubtotal,,,,30\n,Grand total,21,37,100\n";
    let schedule = read("a.csv", text).unwrap();
    assert_eq!(lines(&schedule), ["21.1 10 5", "21.2 10 2", "24.1 1 30"]);
    assert_eq!(kinds(&schedule), "heading heading total heading total total");
    assert_eq!(schedule.notices, [""; 0]);
}

#[test]
fn totals_are_recomputed_and_differences_reported() {
    let text = "code,qty,rate,total\n1,10,5,55\n2,3,3.33,10\n3,1,40,40\n,,,59.99\n";
    let schedule = read("a.csv", text).unwrap();
    assert_eq!(Baseline::new(schedule.lines).total(), Some(amount(99.99)));
    assert_eq!(schedule.notices.len(), 2);
    assert!(
        schedule.notices[0].ends_with(
            "row 2: `1` states 55, but quantity times unit price is 50: a difference of 5"
        )
    );
    assert!(schedule.notices[1].ends_with("add up to 99.99: a difference of 40"));
}

#[test]
fn an_unpriced_line_is_unknown_and_a_lump_sum_is_one_unit() {
    let text = "code,description,unit,qty,rate,total\n\
        1,a,m,10,Excluded,\n2,b,m,10,,\n3,c,m,,7,\n4,d,,,,\n\
        5,e,RS,,700,\n6,f,,L.S.,,800\n7,g,,,,900\n8,h,,1,,50\n";
    let schedule = read("a.csv", text).unwrap();
    let expected =
        ["1 10 ?", "2 10 ?", "3 ? 7", "4 ? ?", "5 1 700", "6 1 800", "7 1 900", "8 1 50"];
    assert_eq!(lines(&schedule), expected);
    assert!(schedule.notices[0].ends_with("is unpriced: its unit price is `Excluded`"));
    assert_eq!(Baseline::new(schedule.lines).total(), Some(amount(2450.0)));
}

#[test]
fn lines_with_a_repeated_or_no_code_are_kept() {
    let schedule = read("a.csv", "code,qty,rate\n1,1,5\n1,1,6\n,1,7\n").unwrap();
    assert_eq!(lines(&schedule), ["1 1 5", "1 1 6", "? 1 7"]);
    assert_eq!(kinds(&schedule), "repeated_code no_code");
}

#[test]
fn what_is_ambiguous_is_refused_with_the_flag_that_settles_it() {
    for (name, text, words) in [
        ("a.csv", "code;qty;rate\n1;1,250;5\n", ["row 2, column `qty`", "--column decimal=comma"]),
        (
            "a.csv",
            "code,qty,Unit Price,Unit Price\n1,1,5,6\n",
            ["2 columns", "unit_price=Unit Price#2"],
        ),
        ("a.md", "code|qty|rate|rate\n-|-|-|-\n1|1|5|6\n", ["2 columns", "unit_price=rate#2"]),
        ("a.md", "code|qty|rate\n-|-|-\n1|a|b|1|5\n", ["row 3", "do not fit"]),
        ("a.csv", "code,qty,rate\n", ["a.csv", "no cost lines"]),
    ] {
        let error = read(name, text).unwrap_err().to_string();
        assert!(words.iter().all(|words| error.contains(words)), "{error}");
    }
}

#[test]
fn one_of_several_tables_must_be_chosen() {
    let table =
        |price| format!("| Postnr | Mengde | Enhetspris |\n|---|---|---|\n| 1 | 1 | {price} |\n\n");
    let (one, two) = (table(5), table(6) + "| Name | Rate |\n|---|---|\n| x | 1 |\n\n" + &table(7));
    let documents = [("a.md", &one), ("b.md", &two)].map(|(name, text)| Markdown {
        name: name.into(),
        text,
        origin: None,
    });
    let derive = |documents, chosen| Schedule::derive(documents, &Columns::default(), chosen);

    assert!(
        derive(&documents, None).unwrap_err().to_string().contains("`a.md`, `b.md#1`, `b.md#2`")
    );
    assert_eq!(lines(&derive(&documents, Some("b#2")).unwrap().unwrap()), ["1 1 7"]);
    assert_eq!(derive(&documents[..1], None).unwrap().unwrap().lines[0].source, "a.md, row 3");
    assert_eq!(derive(&[], None), Ok(None));
}

#[test]
fn among_several_quantities_the_totals_decide_or_the_user_does() {
    let header = "No,Original Contract Quantity,Price,Total Contract Sum,Estimated Quantity";
    let borne_out =
        read("a.csv", &format!("{header}\n1,100,100,10000,10\n2,50,20,1000,0\n")).unwrap();
    assert_eq!(lines(&borne_out), ["1 100 100", "2 50 20"]);
    assert!(borne_out.notices[0].contains("`quantity` is `Original Contract Quantity`, and not"));
    let open = read("a.csv", &format!("{header}\n1,100,100,,10\n")).unwrap_err().to_string();
    assert!(open.contains("`--column 'quantity=Original Contract Quantity'`"), "{open}");
    let prices = read("a.csv", "No,Qty,Price,Price after discount,Sum\n1,2,10,8,16\n").unwrap();
    assert_eq!(lines(&prices), ["1 2 8"]);
    let plain = read("a.csv", "No,Qty,Rate,Qty to date\n1,2,10,1\n").unwrap();
    assert_eq!(lines(&plain), ["1 2 10"]);
    assert!(plain.notices[0].contains("`quantity` is `Qty`, and not `Qty to date`"));
}

#[test]
fn a_schedule_may_be_fenced_or_have_no_codes() {
    let fenced = "```json\n{\"project_id\": \"p\", \"lines\": [{\"code\": \"1\", \"qty\": 2, \"rate\": NaN}]}\n```";
    let schedule = read("a.json", fenced).unwrap();
    assert_eq!((lines(&schedule), schedule.project_id), (vec!["1 2 ?".into()], Some("p".into())));
    let columns = Columns::parse(&["code=".into()]).unwrap();
    let text = "Description,Qty,Rate\nDigging,100,100\n";
    let uncoded = with_file("a.csv", text, |path| Schedule::read(path, &columns, None));
    assert_eq!(lines(&uncoded.unwrap()), ["? 100 100"]);
}
