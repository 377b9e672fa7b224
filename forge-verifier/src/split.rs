//! Splits text into sentences, and into windows that a model can read whole.

use unicode_segmentation::UnicodeSegmentation;

use crate::Result;

/// Counts the tokens of a text.
type CountTokens<'a> = &'a dyn Fn(&str) -> Result<usize>;

/// Unicode's rules end a sentence at these when a capital follows.
const ABBREVIATIONS: [&str; 9] =
    ["Mr.", "Mrs.", "Ms.", "Dr.", "Prof.", "St.", "vs.", "e.g.", "i.e."];

/// The sentences of a text, trimmed. A line break ends one.
pub(crate) fn sentences(text: &str) -> Vec<&str> {
    let mut sentences = Vec::new();
    for line in text.lines() {
        let mut start = 0;
        for (at, piece) in line.split_sentence_bound_indices() {
            let end = at + piece.len();
            if end == line.len() || ends_a_sentence(piece) {
                sentences.push(line[start..end].trim());
                start = end;
            }
        }
    }
    sentences.retain(|sentence| !sentence.is_empty());
    sentences
}

/// A list's `1.`, an initial and a title all belong to what follows.
fn ends_a_sentence(piece: &str) -> bool {
    let last = piece.split_whitespace().next_back().unwrap_or_default();
    let is_initial = matches!(last.as_bytes(), [b'A'..=b'Z', b'.']);
    piece.contains(char::is_alphabetic) && !is_initial && !ABBREVIATIONS.contains(&last)
}

/// Joins sentences into windows of at most `room` tokens, leaving nothing out.
pub(crate) fn windows(
    sentences: Vec<&str>,
    room: usize,
    count: CountTokens<'_>,
) -> Result<Vec<String>> {
    let pieces = fit(sentences, room, count)?;
    let mut joined = Vec::new();
    let (mut start, mut used) = (0, 0);
    for (at, &(_, tokens)) in pieces.iter().enumerate() {
        if used + tokens > room && at > start {
            joined.push(join(&pieces[start..at]));
            (start, used) = (at, 0);
        }
        used += tokens;
    }
    joined.push(join(&pieces[start..]));
    // Some tokenizers make more tokens of a whole than of its parts.
    let windows = fit(joined.iter().map(String::as_str).collect(), room, count)?;
    Ok(windows.into_iter().map(|(window, _)| window.to_owned()).collect())
}

fn join(pieces: &[(&str, usize)]) -> String {
    pieces.iter().map(|(piece, _)| *piece).collect::<Vec<_>>().join(" ")
}

/// Halves each text until every piece has at most `room` tokens. Returns the pieces and their
/// counts.
pub(crate) fn fit<'a>(
    mut texts: Vec<&'a str>,
    room: usize,
    count: CountTokens<'_>,
) -> Result<Vec<(&'a str, usize)>> {
    let mut fitted = Vec::new();
    texts.reverse();
    while let Some(text) = texts.pop() {
        let tokens = count(text)?;
        match split_point(text).filter(|_| tokens > room) {
            Some(at) => texts.extend([text[at..].trim(), text[..at].trim()]),
            None if text.is_empty() => {}
            None => fitted.push((text, tokens)),
        }
    }
    Ok(fitted)
}

/// Where to halve a text: after a space or a comma near the middle, else in the middle.
fn split_point(text: &str) -> Option<usize> {
    let middle = text.ceil_char_boundary(text.len().div_ceil(2));
    let middle = if middle == text.len() { text.char_indices().next_back()?.0 } else { middle };
    let gap = text[..middle].rfind([' ', ',']).map(|at| at + 1).filter(|&at| at > middle / 2);
    Some(gap.unwrap_or(middle)).filter(|&at| at > 0)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn numbers_titles_and_list_markers_do_not_end_a_sentence() {
        let text =
            "Dr. Ito paid $12.50 to J. Doe. Done!\r\n\r\n1. Call them\n42\n晴れです。雨です。";
        let expected = "Dr. Ito paid $12.50 to J. Doe.|Done!|1. Call them|42|晴れです。|雨です。";
        assert_eq!(sentences(text).join("|"), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn windows_fit_and_lose_nothing(text in "[aBé猫1 ,.?\n]{0,200}", room in 1..30usize) {
            let characters = |text: &str| Ok(text.chars().count());
            let windows = windows(sentences(&text), room, &characters).unwrap();
            prop_assert!(windows.iter().all(|window| (1..=room).contains(&window.chars().count())));
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            prop_assert_eq!(squeezed(&windows.concat()), squeezed(&text));
        }
    }
}
