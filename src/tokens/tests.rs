//! Holds the counter to tiktoken-rs.

use proptest::prelude::*;

use super::*;

/// Fragments on which the regex's alternatives and the rules for seams turn.
#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    " ", " ", "  ", "\t", "\n", "\n", "\r", "\r\n", "\x0b", "\x1f", "\0", "\x7f", "\u{85}", "\u{a0}",
    "\u{1680}", "\u{2003}", "\u{2028}", "\u{205f}", "\u{3000}", "\u{200b}", "\u{feff}", "/", "//", "'",
    "'s", "'S", "'ſ", "'t", "'re", "'Ve", "'LL", "'l", "'d", "'m", "’", ".", ",", "-", "----", "|", "(",
    "`", "@", "[", "{", "§", "€", "😀", "a", "z", "e", "the", "The", "A", "Z", "HTTP", "ß", "É", "ǅ",
    "ʰ", "я", "Я", "中", "の", "ก", "ั", "क", "ि", "\u{301}", "𐐀", "𐐨", "0", "9", "12", "2024", "²", "٣",
    "Ⅷ", "Rechtsbeschwerde", "<|endoftext|>",
];

fn reference(text: &str) -> Tokens {
    Tokens(tiktoken_rs::o200k_base_singleton().count_ordinary(text) as u64)
}

fn text(fragments: usize) -> impl Strategy<Value = String> {
    let fragment = prop_oneof![
        40 => prop::sample::select(FRAGMENTS).prop_map(String::from),
        3 => any::<char>().prop_map(String::from),
        1 => (prop::sample::select(FRAGMENTS), 2..80usize).prop_map(|(text, n)| text.repeat(n)),
    ];
    prop::collection::vec(fragment, 0..fragments).prop_map(|fragments| fragments.concat())
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn counts_as_the_reference_does(text in text(60)) {
        prop_assert_eq!(count(&text), reference(&text));
    }

    #[test]
    fn joined_blocks_count_as_their_whole_text(texts in prop::collection::vec(text(8), 0..6)) {
        let blocks = Text(texts.iter().map(|text| Block::new("part", text.as_str())).collect());
        prop_assert_eq!(blocks.tokens(), reference(&texts.concat()));
    }
}

#[test]
fn every_pair_of_fragments_counts_right_around_a_word() {
    for (first, second) in itertools::iproduct!(FRAGMENTS, FRAGMENTS) {
        for text in [format!("it{first}{second}"), format!("{first}{second}it")] {
            assert_eq!(count(&text), reference(&text), "{text:?}");
        }
    }
}

#[test]
fn a_large_text_is_counted_in_parts() {
    let line = "Größe: 12,5 m²\r\n  /x 中文 it's\n";
    let times = 3 * PART_BYTES / line.len();
    assert_eq!(count(&line.repeat(times)), Tokens(reference(line).0 * times as u64));
}

#[test]
fn one_long_piece_counts_right() {
    for unit in [" ", "a", "\n", "-", "中", "ab"] {
        let text = unit.repeat(20_001);
        assert_eq!(count(&text), reference(&text), "{unit:?}");
    }
}

#[test]
fn older_encodings_read_special_tokens_as_text() {
    assert_eq!(Encoding::Cl100kBase.count("<|endoftext|>"), Ok(Tokens(7)));
}

#[test]
fn a_word_of_any_length_is_counted_right() {
    let word = "thequickbrownfoxjumpsoverthelazydog".repeat(9);
    for length in 1..word.len() {
        assert_eq!(count(&word[..length]), reference(&word[..length]), "{length}");
    }
}
