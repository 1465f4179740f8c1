//! A judge's mean, corrected by people's grades of a random sample: prediction-powered inference
//! with a tuned weight (Angelopoulos, Duchi and Zrnic, "PPI++", arXiv 2311.01453).

use itertools::Itertools;

use super::grid::mean;

/// With fewer grades than this, the normal approximation is not to be trusted.
pub const FEWEST_LABELS: usize = 20;

/// For outputs that have the judge's grade and perhaps a person's: one value each, such that their
/// mean is the corrected estimate and they vary as much as it does.
pub fn corrected(grades: &[(f64, Option<f64>)]) -> Option<Vec<f64>> {
    let labelled =
        grades.iter().filter_map(|(judged, label)| Some((*judged, (*label)?))).collect_vec();
    let (total, n) = (grades.len() as f64, labelled.len() as f64);
    if labelled.len() < FEWEST_LABELS {
        return None;
    }
    let centre = mean(grades.iter().map(|it| it.0))?;
    let variance = grades.iter().map(|it| (it.0 - centre).powi(2)).sum::<f64>() / (total - 1.0);
    let (of_judge, of_people) =
        (mean(labelled.iter().map(|it| it.0))?, mean(labelled.iter().map(|it| it.1))?);
    let covariance =
        mean(labelled.iter().map(|(judged, label)| (judged - of_judge) * (label - of_people)))?;
    let trust = if variance > 0.0 {
        (covariance * (1.0 - n / total) / variance).clamp(0.0, 1.0)
    } else {
        0.0
    };

    let imputed =
        trust * mean(grades.iter().filter(|it| it.1.is_none()).map(|it| it.0)).unwrap_or(0.0);
    let rectifier = of_people - trust * of_judge;
    let value = |&(judged, label): &(f64, Option<f64>)| match label {
        Some(label) => (label - trust * judged - rectifier) * total / n,
        None => (trust * judged - imputed) * total / (total - n),
    };
    Some(grades.iter().map(|grade| imputed + rectifier + value(grade)).collect())
}
