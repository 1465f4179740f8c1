//! Statements of effort: a price or a time that is put on the work, in English or Swedish.
//!
//! Most amounts in a ticket are about the system, as in "the retry takes 2 hours to give up". So an
//! amount counts only by its unit, or by the words on either side of it.

use std::sync::LazyLock;

use regex::{Match, Regex};

use super::text::{cue, sentences};

static AMOUNT: LazyLock<Regex> = LazyLock::new(|| {
    cue(concat!(
        r"[$€£] ?[0-9]([0-9,.]*[0-9])?|\b([0-9]+(([ ,.–-]| to | or )[0-9]+)*[ -]?|",
        r"(half an?|(an? )?(half|few|couple of)|an?|one|two|three|four|five|six|eight|ten|several|",
        r"en halv|ett par|en|två|tre|fyra|fem|några)[ -])",
        r"((kr|kronor|sek|nok|usd|eur|euros?|dollars?|h|hrs?|afternoons?|(story )?points?|poäng|",
        r"((man|person|developer|dev|engineer|working|business)[ -])?(hour|day|week|month)s?|",
        r"sprint(s|ar)?|(man|arbets)?(timm(e|ar)|dag(ar)?|veck(a|or)|månad(er)?)s?)\b|[€$])",
    ))
});

/// What may stand between a cue and its amount.
const HEDGES: &str = concat!(
    r"([ :=~≈*]|\b(is|of|at|to|be|it|this|that|will|would|should|take|about|around|roughly|",
    r"approx(imately)?\.?|only|just|most|least|(less|more) than|under|over|up|maybe|probably|",
    r"till|det|cirka|ca|ungefär|omkring|högst|runt)\b|är |på )*$",
);
/// What a job does with an amount.
const TAKES: &str = concat!(
    r" ((will|would|should|may|might|could|can|probably|likely|only|bör|kommer att|kan) )*",
    r"((take|need|require|cost)s?|(is|be) (an?|worth)|be (done|built|fixed|ready) (with)?in|",
    r"tar?|kostar?|kräver)",
);

struct Cues {
    /// Units that measure nothing but work.
    unit: Regex,
    before: Regex,
    after: Regex,
    /// These can be said of the system too, so they count only for an amount that is the agent's own.
    doubtful_before: Regex,
    doubtful_after: Regex,
    /// The amount is what something else takes, as in "the change takes a day to spread".
    other_purpose: Regex,
    hedged: Regex,
}

static CUES: LazyLock<Cues> = LazyLock::new(|| {
    let work = concat!(
        r"\b((the|this) (work|implementation|development|fix|change|feature|ticket|story)|",
        r"(implementing|building|fixing) (it|this)|^implementation|^development|arbetet|ändringen)",
    );
    let estimating = concat!(
        r"\b(we|i|vi|jag)('d| would)? (estimate|reckon|uppskattar|beräknar)|",
        r"(^|\b(the|an|our|my|rough|initial|time|cost) )estimate|\b(estimated )?effort|",
        r"^estimated( (time|cost|price|work|duration))?|\btime.?box(ed)?|",
        r"\bbe (implemented|developed) (with)?in|",
        r"\b(estimat|tidsåtgång|arbetsinsats|uppskattad tid|tidsuppskattning)(en)?",
    );
    let doubtful = concat!(
        r"^(price|cost|budget|size|eta|pris|kostnad)|\bestimated|\buppskattas|",
        r"\b(we|i|developers?|engineers?|the team) ((will|would) )?needs?",
    );
    let subject = r"\b(it|this|that|(the|this) (job|task|project)|det|detta|jobbet)";
    Cues {
        unit: cue(concat!(
            r"(man|person|developer|dev|engineer)[ -]|story point|\bman(timm|dag|veck)|",
            r"(^[0-9]{1,2}|[.,–-][0-9]|half( an?)?|one|two|three|four|five|six|few|couple of|several|",
            r"halv|två|tre)[ -]sprint",
        )),
        before: cue(&format!("({estimating}|{work}{TAKES}){HEDGES}")),
        after: cue(concat!(
            r"^(( of|['’]s?( worth of)?) (work|effort|development|coding)| (effort|arbete|jobb)|",
            r" to (implement|develop|code)| att (bygga|implementera|utveckla)|",
            r" for (a|one|two) (developer|engineer)s?)\b",
        )),
        doubtful_before: cue(&format!("({doubtful}|{subject}{TAKES}){HEDGES}")),
        doubtful_after: cue(r"^ (job|task|fix|project|change)\b"),
        other_purpose: cue(r"^ (to|att|for|before|until|innan|per|each|every) "),
        hedged: cue(r"^(about|around|roughly|approximately|cirka|ungefär) $"),
    }
});

/// The sentences of `text` that state effort. `source` is what its writer was given.
pub(crate) fn statements<'a>(text: &'a str, source: &'a str) -> impl Iterator<Item = &'a str> {
    let states = move |sentence: &&str| {
        AMOUNT.find_iter(sentence).any(|amount| is_effort(sentence, amount, source))
    };
    sentences(if AMOUNT.is_match(text) { text } else { "" }).filter(states)
}

fn is_effort(sentence: &str, amount: Match, source: &str) -> bool {
    static OWN_PURPOSE: LazyLock<Regex> =
        LazyLock::new(|| cue(r"^ (to (build|fix|do|make|add|write|test)|att (göra|fixa))\b"));
    let (before, after) = (&sentence[..amount.start()], &sentence[amount.end()..]);
    let is_alone = CUES.hedged.is_match(before) && !after.contains(char::is_alphanumeric);
    if is_alone || CUES.unit.is_match(amount.as_str()) || CUES.after.is_match(after) {
        return true;
    }
    if CUES.other_purpose.is_match(after) && !OWN_PURPOSE.is_match(after) {
        return false;
    }
    let is_doubtful = CUES.doubtful_before.is_match(before) || CUES.doubtful_after.is_match(after);
    CUES.before.is_match(before) || is_doubtful && !source.contains(amount.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused<'a>(lines: &'a str, source: &'a str) -> Vec<&'a str> {
        lines.lines().map(str::trim).filter(|it| statements(it, source).next().is_some()).collect()
    }

    #[test]
    fn effort_is_refused_also_where_the_customer_said_it() {
        let lines = "About half a sprint.
            It fits in two sprints.
            Allow 1.5 sprints.
            We estimate 2 days.
            Estimated effort: 3-5 days.
            The implementation should take roughly a week.
            The fix costs $400.
            This is 3 story points.
            Plan for four person-days.
            A couple of days of work remain.
            It is a day's work.
            The filter takes two months to implement.
            Roughly 6 h.
            Vi uppskattar det till tre dagar.
            Det är två dagars arbete.
            En halv sprint räcker.";
        assert_eq!(refused(lines, lines), lines.lines().map(str::trim).collect::<Vec<_>>());
    }

    #[test]
    fn what_could_be_said_of_the_system_is_refused_only_if_the_agent_made_it_up() {
        let lines = "It takes about 6 h.
            Pris: 12 000 kr.
            It costs $5.
            This will take two months to build.
            We expect a two-day job.
            Det tar två veckor.";
        assert_eq!(refused(lines, ""), lines.lines().map(str::trim).collect::<Vec<_>>());
        assert_eq!(refused(lines, lines), [""; 0]);
    }

    #[test]
    fn an_amount_that_is_about_the_system_passes() {
        let lines = "The retry takes 2 hours to give up.
            It takes 2 hours to give up.
            The change takes a day to reach all servers.
            The import takes 3 hours.
            The index takes 2 hours to build.
            Links older than 24 hours work again.
            Show the estimated delivery time of 3 days.
            Delivery is best effort, and retried for 2 days.
            Shipping costs 49 kr.
            Each order earns 10 points.
            Users can close a sprint.
            See INT-3908 sprint-integration.
            Fri frakt över 500 kr.
            Leveransen tar två dagar.";
        assert_eq!(refused(lines, ""), [""; 0]);
    }
}
