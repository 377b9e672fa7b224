use std::collections::HashMap;

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature,
    normal::{Casing, nfc, plain},
    numeral::{Numeral, Percent, Reading, first_word, last_word},
};
use crate::agent::Reply;

/// The reply has the words of this text and few others, in any order and case.
///
/// The score is the F1 of the two bags of words, and passes from 0.8 up. Punctuation is dropped,
/// a number is one word however it is written, and in scripts without spaces each character is one.
pub fn token_f1<T: AsRef<str>>(expected: T) -> TokenF1<T> {
    TokenF1(expected)
}

/// The scorer of [`token_f1`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct TokenF1<T>(T);

impl<T: AsRef<str>> Scorer for TokenF1<T> {
    fn signature(&self) -> Signature {
        Signature::new("token_f1").text(self.0.as_ref())
    }

    fn score(&self, reply: &Reply) -> Scoring {
        score(&reply.text, self.0.as_ref()).into()
    }
}

fn score(text: &str, expected: &str) -> Result<Score, ScoreError> {
    let (text, expected) = (Split::of(text), Split::of(expected));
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

/// A text in one case, with its numbers taken out.
struct Split {
    /// Each with the letters that touch it, as in `10KG`. A range or a date has spaces in it.
    numbers: Vec<String>,
    prose: String,
}

impl Split {
    fn of(text: &str) -> Self {
        let text = plain(text);
        let text = nfc(&text);
        let (mut rest, mut numbers, mut prose) = (&*text, Vec::new(), Vec::new());
        while let Some(numeral) = Numeral::last_anywhere(rest) {
            let (before, number, after) = match numeral.read(Percent::AsWritten) {
                Some(Reading { before, value, after }) if !is_code(&numeral) => {
                    (before, value.to_string(), after)
                }
                _ => (numeral.before, numeral.separated(), numeral.after),
            };
            let ((before, prefix), (suffix, after)) = (last_word(before), first_word(after));
            numbers.push([prefix, &number, suffix].concat().to_ascii_uppercase());
            prose.push(after);
            rest = before;
        }
        prose.push(rest);
        Self { numbers, prose: Casing::Ignored.normal(&prose.join(" ")).into_owned() }
    }

    fn words(&self) -> Vec<&str> {
        self.numbers.iter().flat_map(|it| it.split_whitespace()).chain(words(&self.prose)).collect()
    }
}

/// Whether its zeros count, as in `007` and in the version `3.10`, but not in `12.00` or `$3.10`.
fn is_code(numeral: &Numeral<'_>) -> bool {
    let is_version = |(_, minor): (&str, &str)| matches!(minor.as_bytes(), [b'1'..=b'9', b'0']);
    matches!(numeral.written.as_bytes(), [b'0', b'0'..=b'9', ..])
        || (numeral.written.split_once('.').is_some_and(is_version)
            && !numeral.before.ends_with(['$', '€', '£']))
}

fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start) = (Vec::new(), 0);
    for (at, c) in text.char_indices() {
        let role = Role::of(c);
        if matches!(role, Role::Letter) {
            continue;
        }
        if start < at {
            words.push(&text[start..at]);
        }
        start = at + c.len_utf8();
        if matches!(role, Role::Word) {
            words.push(&text[at..start]);
        }
    }
    words.extend((start < text.len()).then(|| &text[start..]));
    words
}

enum Role {
    Letter,
    Word,
    Separator,
}

impl Role {
    fn of(c: char) -> Self {
        match c {
            'A'..='Z' | 'a'..='z' | '0'..='9' => Self::Letter,
            '\0'..='\u{a1}' | '«' | '»' | '¿' | '،' | '؟' | '।' => Self::Separator,
            // General, CJK and full-width punctuation, and the mark that colours an emoji.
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
