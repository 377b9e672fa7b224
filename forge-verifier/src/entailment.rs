//! Tests the sentences of an answer against a context.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use futures_util::future::join_all;
use unicode_segmentation::UnicodeSegmentation;

use crate::{
    Classifier, Error, Result, Source,
    engine::{MAX_BYTES, on_worker},
    split,
};

const LABEL: &str = "entailment";

/// A sentence or a line of JSON with more tokens than this is split.
const SENTENCE_TOKENS: usize = 64;

/// The most sentences that an answer may have.
const MAX_CLAIMS: usize = 256;

/// Tells which sentences of an answer follow from some context. Clones share the model.
#[derive(Clone, Debug)]
pub struct Entailment(Classifier);

/// A sentence of an answer, and how well the context supports it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Claim {
    /// The sentence, or a part of a very long one.
    pub text: String,
    /// Its probability of entailment by the first window that supports it, or else the highest.
    pub entailment: f64,
}

impl Claim {
    /// Whether the context more likely than not entails it.
    pub fn is_supported(&self) -> bool {
        self.entailment >= 0.5
    }
}

impl Entailment {
    /// Downloads and loads a classifier that has the label `entailment`, unless this process has
    /// done so already.
    pub async fn load(source: &Source) -> Result<Self> {
        let classifier = Classifier::load(source).await?;
        if !classifier.labels().iter().any(|label| label.eq_ignore_ascii_case(LABEL)) {
            let why = format!("`{LABEL}` is not among its labels, {:?}", classifier.labels());
            return Err(Error::file(&classifier.0.head.file, why));
        }
        Ok(Self(classifier))
    }

    /// Tests each sentence of `answer` against the passages of `context`, in windows of one or two
    /// sentences that share its words. Questions are skipped.
    pub async fn claims(&self, context: &[impl AsRef<str>], answer: &str) -> Result<Vec<Claim>> {
        let context = context.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("\n");
        Error::check_size(context.len() + answer.len(), MAX_BYTES, "bytes")?;
        let (this, answer) = (self.clone(), answer.to_owned());
        let claims = on_worker(move || this.split(&context, &answer)).await?;
        let judged = claims.into_iter().map(|(claim, premises)| self.judge(claim, premises));
        join_all(judged).await.into_iter().collect()
    }

    /// Splits the answer into claims, and picks the premises for each.
    fn split(&self, context: &str, answer: &str) -> Result<Vec<(String, Vec<String>)>> {
        let model = &self.0.0;
        // Two sentences of the context and one of the answer then leave room for special tokens.
        let room = SENTENCE_TOKENS.min(model.max_tokens / 4);
        let fitted = |sentences| -> Result<Vec<_>> {
            let fitted = split::fit(sentences, room, &|text| model.network.count(text))?;
            Ok(fitted.into_iter().map(|(sentence, _)| sentence).collect())
        };
        let mut claims = split::sentences(answer);
        claims.retain(|it| it.contains(char::is_alphanumeric) && !it.ends_with(['?', '？']));
        let claims = fitted(claims)?;
        Error::check_size(claims.len(), MAX_CLAIMS, "sentences")?;
        let context = PremiseIndex::new(fitted(split::sentences(context))?);
        Ok(claims.into_iter().map(|claim| (claim.into(), context.premises(claim))).collect())
    }

    async fn judge(&self, text: String, premises: Vec<String>) -> Result<Claim> {
        let mut claim = Claim { text, entailment: 0.0 };
        for premise in premises {
            let prediction = self.0.classify_pair(&premise, &claim.text).await?;
            claim.entailment = claim.entailment.max(prediction.probability(LABEL).unwrap_or(0.0));
            if claim.is_supported() {
                break;
            }
        }
        Ok(claim)
    }
}

/// The most pairs of neighbours tried for a claim. Each costs a run, and may support it falsely.
const WINDOWS: usize = 16;

/// Chooses the parts of a context that a claim is tested against. Entailment models are trained on
/// premises of a sentence or two: given a paragraph, nli-deberta-v3-small finds nothing entailed,
/// not even the paragraph's own sentences.
struct PremiseIndex<'a> {
    sentences: Vec<&'a str>,
    occurrences: HashMap<String, Vec<usize>>,
}

impl<'a> PremiseIndex<'a> {
    fn new(sentences: Vec<&'a str>) -> Self {
        let mut occurrences = HashMap::<_, Vec<_>>::new();
        for (at, sentence) in sentences.iter().enumerate() {
            for word in words(sentence) {
                occurrences.entry(word).or_default().push(at);
            }
        }
        Self { sentences, occurrences }
    }

    /// Premises for a claim, the likeliest first: the sentence that shares most words with it; that
    /// one with the sentence that best covers its other words; then windows of two neighbours.
    fn premises(&self, claim: &str) -> Vec<String> {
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
        let index = PremiseIndex::new(vec!["A.", "B.", "C."]);
        assert_eq!(index.premises("Z."), ["A.", "A. B.", "B. C."]);
        assert!(PremiseIndex::new(vec![]).premises("Z.").is_empty());
    }
}
