//! Chooses the parts of a context that a claim is tested against.
//!
//! Entailment models are trained on premises of a sentence or two. Given a paragraph,
//! nli-deberta-v3-small finds nothing entailed, not even the paragraph's own sentences.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use unicode_segmentation::UnicodeSegmentation;

/// The most pairs of neighbours tried for a claim. Each costs a run, and may support it falsely.
const WINDOWS: usize = 16;

/// The sentences of a context, with where each word occurs.
pub(crate) struct PremiseIndex<'a> {
    sentences: Vec<&'a str>,
    occurrences: HashMap<String, Vec<usize>>,
}

impl<'a> PremiseIndex<'a> {
    pub(crate) fn new(sentences: Vec<&'a str>) -> Self {
        let mut occurrences = HashMap::<_, Vec<_>>::new();
        for (at, sentence) in sentences.iter().enumerate() {
            words(sentence)
                .into_iter()
                .for_each(|word| occurrences.entry(word).or_default().push(at));
        }
        Self { sentences, occurrences }
    }

    /// Premises for a claim, the likeliest first: the sentence that shares most words with it; that
    /// one with the sentence that best covers its other words; then windows of two neighbours.
    pub(crate) fn premises(&self, claim: &str) -> Vec<String> {
        let words = words(claim);
        let shared: Vec<_> = words.iter().filter_map(|word| self.occurrences.get(word)).collect();
        let overlap = self.overlap(shared.iter().copied());
        let Some(best) = highest(&overlap) else { return Vec::new() };
        let mut chosen = vec![(best, best)];

        let uncovered =
            shared.into_iter().filter(|occurrences| occurrences.binary_search(&best).is_err());
        let rest = self.overlap(uncovered);
        let second = highest(&rest).filter(|&at| rest[at] > 0);
        chosen.extend(second.map(|second| (best.min(second), best.max(second))));

        let mut windows: Vec<_> = (1..self.sentences.len()).map(|at| (at - 1, at)).collect();
        windows.retain(|window| !chosen.contains(window));
        windows.sort_by_key(|&(a, b)| Reverse(overlap[a] + overlap[b]));
        chosen.extend(windows.into_iter().take(WINDOWS));
        let text = |(a, b): (usize, usize)| match a == b {
            true => self.sentences[a].to_owned(),
            false => format!("{} {}", self.sentences[a], self.sentences[b]),
        };
        chosen.into_iter().map(text).collect()
    }

    /// Scores each sentence by which of these words it holds. Rare words count for more.
    fn overlap<'p>(&self, words: impl Iterator<Item = &'p Vec<usize>>) -> Vec<u32> {
        let mut overlap = vec![0; self.sentences.len()];
        for occurrences in words {
            let weight = (self.sentences.len() / occurrences.len()).ilog2() + 1;
            occurrences.iter().for_each(|&at| overlap[at] += weight);
        }
        overlap
    }
}

fn highest(values: &[u32]) -> Option<usize> {
    (0..values.len()).min_by_key(|&at| Reverse(values[at]))
}

fn words(text: &str) -> HashSet<String> {
    text.unicode_words().map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facts_far_apart_are_brought_together() {
        let mut sentences = vec!["The depot is big."; 100];
        (sentences[3], sentences[90]) = ("Refunds take a week.", "The fee is five euros.");
        let premises =
            PremiseIndex::new(sentences).premises("The fee is five euros; refunds take time.");
        assert_eq!(premises[0], "The fee is five euros.");
        assert_eq!(premises[1], "Refunds take a week. The fee is five euros.");
        assert_eq!(premises.len(), 2 + WINDOWS);
    }

    #[test]
    fn a_short_context_is_tried_whole_even_with_no_word_in_common() {
        assert_eq!(
            PremiseIndex::new(vec!["A.", "B.", "C."]).premises("Z."),
            ["A.", "A. B.", "B. C."]
        );
        assert!(PremiseIndex::new(vec![]).premises("Z.").is_empty());
    }
}
