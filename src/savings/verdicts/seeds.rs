//! The verdicts that a bundle brings: its concepts of `type: verdict`.

use serde::Deserialize;

use super::{Codes, Decision, Verdict, key_of};
use crate::documents::{Bundle, Document};

#[derive(Deserialize)]
struct Frontmatter {
    decision: Option<String>,
    rationale: Option<String>,
    measure: Option<String>,
    codes: Option<Vec<String>>,
    claimed_saving: Option<f64>,
    verdict_key: Option<String>,
    decided_by: Option<String>,
}

/// Where a concept is, as a verdict's `origin`.
pub fn origin(bundle: &Bundle, concept: Document<'_>) -> String {
    format!("{}/{}", bundle.id(), concept.path())
}

/// The verdict that a concept states, or why it states none.
pub fn read(bundle: &Bundle, concept: Document<'_>) -> Result<Verdict, String> {
    let stated: Frontmatter = serde_saphyr::from_str(concept.frontmatter().unwrap_or_default())
        .map_err(|error| error.without_snippet().to_string())?;
    let decision = stated.decision.as_deref().and_then(Decision::read);
    let decision = decision.ok_or("its `decision` is neither `approved` nor `rejected`")?;
    let rationale = stated.rationale.as_deref().unwrap_or(concept.body()).trim();
    if rationale.is_empty() {
        return Err("it has no rationale".to_owned());
    }
    let measure = stated.measure.or(concept.title.map(Into::into));
    let own_key = || {
        let codes = stated.codes.iter().flatten().map(String::as_str);
        key_of(codes, measure.as_deref().unwrap_or_default(), stated.claimed_saving)
    };
    Ok(Verdict {
        verdict_key: stated.verdict_key.unwrap_or_else(own_key),
        decision,
        rationale: rationale.to_owned(),
        measure,
        codes: stated.codes.map(Codes),
        claimed_saving: stated.claimed_saving,
        outcome: None,
        project_id: Some(bundle.mount().project_id.clone()),
        bundle_id: Some(bundle.id().to_owned()),
        decided_by: stated.decided_by,
        decided_at: None,
        origin: Some(origin(bundle, concept)),
        workings: None,
    })
}
