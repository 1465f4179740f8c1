use proptest::prelude::*;
use rust_decimal::Decimal;

use super::*;

fn shown(cells: &[&str], mark: Option<DecimalMark>) -> Result<Vec<String>, usize> {
    let show = |number| match number {
        Number::Value(value) => value.normalize().to_string(),
        other => format!("{other:?}"),
    };
    let numbers = numbers(cells.iter().copied(), mark).map_err(|undecided| undecided.index)?;
    Ok(numbers.into_iter().map(show).collect())
}

#[test]
fn a_number_that_can_be_read_one_way_is() {
    for (cell, expected) in [
        ("1 250", "1250"),
        ("1\u{a0}250,5", "1250.5"),
        ("42,5", "42.5"),
        ("1,250.00", "1250"),
        ("1.250.000", "1250000"),
        ("kr 850,-", "850"),
        ("Kr. 1.250,–", "1250"),
        ("850:- SEK", "850"),
        ("-$1,250.50", "-1250.5"),
        ("€ (12,5)", "-12.5"),
        ("12.50-", "-12.5"),
        ("1'250.5", "1250.5"),
        ("12,50,000", "1250000"),
        ("１２．５", "12.5"),
        ("0.125", "0.125"),
        ("1.5E+03", "1500"),
        (" ", "Blank"),
    ] {
        assert_eq!(shown(&[cell], None), Ok(vec![expected.to_owned()]), "{cell}");
    }
}

#[test]
fn what_is_not_one_number_is_text() {
    let long = "9".repeat(40);
    for cell in
        ["Excluded", "-", "kr", "10-20", "1 2", "1.2.3", "5 %", "12 m", "10²", "1e99", "NaN", &long]
    {
        assert_eq!(shown(&[cell], None), Ok(vec!["Text".to_owned()]), "{cell}");
    }
}

#[test]
fn the_column_decides_and_then_the_user() {
    assert_eq!(shown(&["1,250", "42,5"], None).unwrap(), ["1.25", "42.5"]);
    assert_eq!(shown(&["1,250", "42.5"], None).unwrap(), ["1250", "42.5"]);
    assert_eq!(shown(&["7", "1,250"], None), Err(1));
    assert_eq!(shown(&["1.250", "2,5", "2.5"], None), Err(0));
    assert_eq!(shown(&["1,250"], Some(DecimalMark::Comma)).unwrap(), ["1.25"]);
}

#[test]
fn an_undecided_cell_is_named_and_a_stored_number_never_is() {
    let bytes = workbook(|book| {
        let sheet = book.add_worksheet().write_row(0, 0, ["Mängd", "À-pris (SEK)"]).unwrap();
        sheet.write(1, 0, 1.125).unwrap().write(1, 1, "1,250").unwrap();
    });
    let roles = [Role { name: "price", headers: &["à-pris"] }];
    let grids = grids_in("a.xlsx".as_ref(), bytes).unwrap();
    let sheet = Sheet::find(grids, &roles, &[&["price"]], &Columns::default()).unwrap();
    assert_eq!(sheet.numbers(0), Ok(vec![Number::Value(Decimal::new(1125, 3))]));
    assert_eq!(
        sheet.numbers(sheet.column("price").unwrap()).unwrap_err().to_string(),
        "a.xlsx, sheet `Sheet1`, row 2, column `À-pris (SEK)`: `1,250` could be 1250 or 1.25\n  \
         hint: add `--column decimal=point` for 1250, or `--column decimal=comma` for 1.25"
    );
}

proptest! {
    #![proptest_config(crate::seeded(256))]

    #[test]
    fn a_written_number_is_read_back_or_refused(
        digits in -9_999_999_999_i64..9_999_999_999,
        shift in 0_u32..9,
        scale in 0_u32..5,
        comma: bool,
        group in prop::sample::select(vec!["", " ", "\u{a0}", "'", "other"]),
        currency in prop::sample::select(vec!["", "kr ", "$", "EUR "]),
    ) {
        let number = Decimal::new(digits / 10_i64.pow(shift), scale);
        let (mark, point, other) =
            if comma { (DecimalMark::Comma, ",", ".") } else { (DecimalMark::Point, ".", ",") };
        let plain = number.abs().to_string();
        let (whole, fraction) = plain.split_at(plain.find('.').unwrap_or(plain.len()));
        let whole = indicatif::HumanCount(whole.parse().unwrap()).to_string();
        let whole = whole.replace(',', &group.replace("other", other));
        let sign = if number.is_sign_negative() { "-" } else { "" };
        let cell = format!("{currency}{sign}{whole}{}", fraction.replace('.', point));
        let expected = vec![Number::Value(number)];
        prop_assert_eq!(numbers([&*cell], Some(mark)), Ok(expected.clone()));
        prop_assert!(numbers([&*cell], None).ok().is_none_or(|read| read == expected));
    }
}
