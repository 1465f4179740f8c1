//! What the tests of this module share.

use super::{AffectedLine, Amount, Baseline, Candidate, CostLine};

pub fn amount(number: f64) -> Amount {
    Amount::new(number).unwrap()
}

pub fn cost_line(code: &str, quantity: f64, unit_price: Option<f64>) -> CostLine {
    let (quantity, unit_price) = (amount(quantity), unit_price.map(amount));
    CostLine {
        code: Some(code.into()),
        quantity: Some(quantity),
        unit_price,
        total: unit_price.and_then(|price| quantity.at(price)),
        ..CostLine::default()
    }
}

/// The school tender's three priced lines, and one without a price.
pub fn school() -> Baseline {
    Baseline::new(vec![
        cost_line("21.1", 1250.0, Some(850.0)),
        cost_line("24.2", 48_000.0, Some(42.5)),
        cost_line("36.1", 4.0, Some(187_500.0)),
        cost_line("77.1", 10.0, None),
    ])
}

pub fn candidate(codes: &[&str], claimed_saving: f64) -> Candidate {
    let lines = codes.iter().map(|code| AffectedLine::named(code)).collect();
    Candidate { measure: "A measure".into(), lines, claimed_saving, ..Candidate::default() }
}

/// Calls `read` on a file with this name and text.
pub fn with_file<T>(name: &str, text: &str, read: impl FnOnce(&std::path::Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    read(&folder.path().join(name))
}
