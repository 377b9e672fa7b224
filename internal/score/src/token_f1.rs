use std::collections::HashMap;

use forge_harness_core::number::split_numbers;

use super::{
    Category, Score, ScoreError, Signature,
    custom::SimpleScorer,
    normalize::{fold_case, nfc, plain_typography},
};

/// The reply has the words of this text and few others, in any order and case.
///
/// The score is the F1 of the two bags of words, and passes from 0.8 up. Punctuation is dropped,
/// a number is one word however it is written, and in scripts without spaces each character is one.
pub fn token_f1(expected: impl AsRef<str>) -> SimpleScorer {
    let (signature, expected) = (Signature::new("token_f1"), expected.as_ref().to_owned());
    SimpleScorer::new(signature.text(&expected), move |reply| score(&reply.text, &expected))
}

fn score(text: &str, expected: &str) -> Result<Score, ScoreError> {
    let (text, expected) = (WordBag::of(text), WordBag::of(expected));
    let (given, wanted) = (text.words(), expected.words());
    if wanted.is_empty() {
        return Err(ScoreError::bad_argument("the expected text has no words"));
    }
    let mut unmatched = HashMap::<&str, usize>::new();
    for word in &wanted {
        *unmatched.entry(word).or_default() += 1;
    }
    let mut shared = 0;
    for word in &given {
        if let Some(count @ 1..) = unmatched.get_mut(word) {
            *count -= 1;
            shared += 1;
        }
    }
    let (given, wanted) = (given.len(), wanted.len());
    let f1 = 2.0 * shared as f64 / (given + wanted) as f64;
    let why = format!("F1 {f1:.3}: {shared} of {wanted} expected words, among {given}");
    let category = if shared < wanted { Category::MissingFact } else { Category::WrongLength };
    Ok(Score::graded(f1, why).pass_mark(0.8).diagnosed(category))
}

/// A text in upper case, with its numbers set apart so that their punctuation survives.
struct WordBag {
    numbers: Vec<String>,
    prose: String,
}

impl WordBag {
    fn of(text: &str) -> Self {
        let (numbers, prose) = split_numbers(&nfc(&plain_typography(text)));
        Self { numbers, prose: fold_case(&prose).into_owned() }
    }

    fn words(&self) -> Vec<&str> {
        self.numbers.iter().flat_map(|it| it.split_whitespace()).chain(words(&self.prose)).collect()
    }
}

fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start) = (Vec::new(), 0);
    for (at, c) in text.char_indices() {
        let class = CharClass::of(c);
        if matches!(class, CharClass::Letter) {
            continue;
        }
        if start < at {
            words.push(&text[start..at]);
        }
        start = at + c.len_utf8();
        if matches!(class, CharClass::Word) {
            words.push(&text[at..start]);
        }
    }
    words.extend((start < text.len()).then(|| &text[start..]));
    words
}

enum CharClass {
    /// Part of a word.
    Letter,
    /// A word by itself.
    Word,
    Separator,
}

impl CharClass {
    fn of(c: char) -> Self {
        match c {
            'A'..='Z' | 'a'..='z' | '0'..='9' => Self::Letter,
            '\0'..='\u{a1}' | '«' | '»' | '¿' | '،' | '؟' | '।' => Self::Separator,
            // General, CJK and full-width punctuation, and the emoji variation selector.
            '\u{2000}'..='\u{206f}' | '\u{3000}'..='\u{3003}' | '\u{3008}'..='\u{3011}' => {
                Self::Separator
            }
            '！'..='／' | '：'..='？' | '\u{fe0f}' => Self::Separator,
            // Thai, Lao, Myanmar, Khmer, kana and Han.
            '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' => Self::Word,
            '\u{3040}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}' => {
                Self::Word
            }
            _ if c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c) => {
                Self::Letter
            }
            _ => Self::Word,
        }
    }
}
