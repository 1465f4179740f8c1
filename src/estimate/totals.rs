//! From jobs to a ticket: parts add up to their spec, and several specs to the whole.

use itertools::Itertools;

use super::job::JobId;
use super::rules::Conclusion;
use super::tables::Estimate;

/// Of each job's rounds, which follow each other, the last.
pub(super) fn latest(mut rounds: Vec<Estimate>) -> Vec<Estimate> {
    rounds.reverse();
    rounds.dedup_by(|a, b| a.job() == b.job());
    rounds.reverse();
    rounds
}

/// The rows of `estimates` for one cell. The first is the whole ticket's, which is there even with no jobs.
pub(super) fn with_totals(mut jobs: Vec<Estimate>) -> Vec<Estimate> {
    jobs.sort_by_key(Estimate::job);
    for family in jobs.chunk_by_mut(|a, b| a.spec == b.spec) {
        if let [parent, parts @ ..] = family
            && !parts.is_empty()
        {
            add_up(parent, &parts.iter().collect_vec());
        }
    }
    if jobs.first().is_none_or(|first| first.job() != JobId::default()) {
        let whole = of_several(&jobs.iter().filter(|job| job.part.is_none()).collect_vec());
        jobs.insert(0, whole);
    }
    jobs
}

fn of_several(specs: &[&Estimate]) -> Estimate {
    if specs.is_empty() {
        return Estimate::default();
    }
    let outcomes = specs.iter().map(|spec| spec.outcome).collect::<Option<Vec<_>>>();
    let split = outcomes.as_ref().map(|outcomes| outcomes.contains(&Conclusion::Split));
    let sized = if split == Some(true) { Conclusion::Split } else { Conclusion::Scored };
    let joined = |text: fn(&Estimate) -> &Option<String>| {
        Some(specs.iter().flat_map(|spec| text(spec)).join("\n"))
    };
    let mut whole = Estimate {
        outcome: outcomes.map(|outcomes| outcomes.into_iter().find(|o| o.stops()).unwrap_or(sized)),
        split,
        spec_title: joined(|spec| &spec.spec_title),
        spec_scope: joined(|spec| &spec.spec_scope),
        spec_exclusions: joined(|spec| &spec.spec_exclusions),
        ..Estimate::default()
    };
    add_up(&mut whole, specs);
    whole
}

fn add_up(total: &mut Estimate, pieces: &[&Estimate]) {
    let all = || pieces.iter().copied().chain([&*total]);
    let repairs = all().filter_map(|piece| piece.quote_repairs).sum1();
    let broken = all().filter_map(|piece| piece.broken_contract).max();
    let escalated = all().filter_map(|piece| piece.escalated).max();
    (total.quote_repairs, total.broken_contract, total.escalated) = (repairs, broken, escalated);
    // A job that is stopped may have a score, but that is no price. Nor do two scales add up.
    let score =
        |piece: &&Estimate| piece.score.filter(|_| !piece.outcome.is_some_and(Conclusion::stops));
    let scale = pieces.iter().map(|piece| piece.scale_hash).all_equal_value();
    let scores: Option<Vec<_>> = pieces.iter().map(score).collect();
    total.score = scores.filter(|_| scale.is_ok()).map(sum);
    total.scale_hash = scale.ok().flatten().or(total.scale_hash);
    let texts =
        pieces.iter().map(|piece| piece.customer_text.as_deref()).collect::<Option<Vec<_>>>();
    total.customer_text =
        texts.map(|texts| texts.into_iter().flat_map(str::lines).unique().join("\n"));
    total.parts = Some(pieces.iter().map(|piece| in_a_line(piece)).join("\n"));
}

/// Adds scores as decimals, so that 0.1 and 0.2 make 0.3.
pub(super) fn sum(scores: impl IntoIterator<Item = f64>) -> f64 {
    (scores.into_iter().sum::<f64>() * 1e9).round() / 1e9
}

fn in_a_line(piece: &Estimate) -> String {
    let known = [
        piece.outcome.map(|outcome| outcome.to_string()),
        piece.class.map(|class| class.to_string()),
        piece.score.map(|score| score.to_string()),
        piece.bracket(),
    ];
    let result = known.iter().flatten().join(", ");
    format!("{}: {}", piece.job(), if result.is_empty() { "no result" } else { &result })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(
        spec: Option<u32>,
        part: Option<u32>,
        outcome: Conclusion,
        score: Option<f64>,
    ) -> Estimate {
        let customer_text = score.map(|score| format!("about {score}"));
        Estimate {
            spec,
            part,
            outcome: Some(outcome),
            score,
            customer_text,
            quote_repairs: Some(1),
            ..Estimate::default()
        }
    }

    #[test]
    fn parts_add_up_to_their_spec_and_specs_to_the_ticket() {
        let rows = with_totals(vec![
            job(Some(1), None, Conclusion::Split, None),
            job(Some(2), None, Conclusion::Scored, Some(0.25)),
            job(Some(1), Some(1), Conclusion::Scored, Some(9.0)),
            job(Some(1), Some(2), Conclusion::Scored, Some(12.0)),
        ]);
        assert_eq!(
            rows.iter().map(|row| row.score.unwrap()).collect_vec(),
            [21.25, 21.0, 9.0, 12.0, 0.25]
        );
        assert_eq!((rows[0].outcome, rows[0].quote_repairs), (Some(Conclusion::Split), Some(4)));
        assert_eq!(rows[0].customer_text.as_deref(), Some("about 9\nabout 12\nabout 0.25"));
    }

    #[test]
    fn tenths_add_up_to_tenths() {
        let spec = |number, score| job(Some(number), None, Conclusion::Scored, Some(score));
        assert_eq!(with_totals(vec![spec(1, 0.1), spec(2, 0.2)])[0].score, Some(0.3));
    }

    #[test]
    fn one_piece_without_a_score_leaves_the_total_unknown() {
        let rows = with_totals(vec![
            job(Some(1), None, Conclusion::Scored, Some(2.0)),
            job(Some(2), None, Conclusion::Concept, None),
        ]);
        let Estimate { outcome, score, customer_text, .. } = &rows[0];
        assert_eq!((outcome, score, customer_text), (&Some(Conclusion::Concept), &None, &None));
        assert_eq!(with_totals(Vec::new()), [Estimate::default()]);
    }

    #[test]
    fn neither_a_stopped_piece_nor_two_scales_add_up() {
        for place in [|number| (Some(number), None), |number| (None, Some(number))] {
            let total = |outcome, scale: &str| {
                let piece = |number: u32, outcome, scale: &str| {
                    let (spec, part) = place(number);
                    let scale_hash = Some(crate::Hash::of(scale));
                    Estimate { scale_hash, ..job(spec, part, outcome, Some(2.0)) }
                };
                let mut jobs = vec![piece(1, Conclusion::Scored, "old"), piece(2, outcome, scale)];
                jobs.extend(place(1).1.map(|_| job(None, None, Conclusion::Split, None)));
                with_totals(jobs)[0].score
            };
            assert_eq!(total(Conclusion::Scored, "old"), Some(4.0));
            assert_eq!(total(Conclusion::Concept, "old"), None);
            assert_eq!(total(Conclusion::Scored, "new"), None);
        }
    }
}
