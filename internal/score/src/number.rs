use std::fmt::Display;

use forge_harness_agent::Reply;
use forge_harness_core::number::{Numeral, Percent};

use super::{
    Category, Diagnosis, Score, ScoreError, Scorer, Scoring, Signature,
    excerpt::{clipped, quoted},
    normalize::{MatchOptions, option_setters},
};

const NO_NUMBER: Diagnosis = Diagnosis::new(Category::BadFormat, "end with one number, in digits");

/// The last number in the reply is this one: a number of any type, or a text with one number in it.
///
/// `$4,200`, `4200.00`, `4.2e3` and `4.2k` are all 4200. Digits are compared exactly.
pub fn number(expected: impl Display) -> NumberMatch {
    let (expected, options) = (expected.to_string(), MatchOptions::default());
    NumberMatch { expected, options, relative_tolerance: None, percent: Percent::AsWritten }
}

/// The scorer of [`number`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct NumberMatch {
    expected: String,
    options: MatchOptions,
    relative_tolerance: Option<f64>,
    percent: Percent,
}

impl NumberMatch {
    option_setters!(tolerance);

    /// Allows an error of this share of the expected number. With both tolerances, the wider
    /// counts.
    pub fn relative_tolerance(self, share: f64) -> Self {
        Self { relative_tolerance: Some(share), ..self }
    }

    /// Reads `35%` as 0.35 and not as 35, in the reply and in the expected text.
    pub fn percent_as_fraction(self) -> Self {
        Self { percent: Percent::AsFraction, ..self }
    }

    fn compare(&self, text: &str) -> Result<Score, ScoreError> {
        let Some(expected) = Numeral::only(&self.expected).and_then(|it| it.value(self.percent))
        else {
            let message = format!("the expected {} is not one number", quoted(&self.expected));
            return Err(ScoreError::bad_argument(message));
        };
        let Some(numeral) = Numeral::last(text) else {
            return Ok(Score::fail("found no number").diagnosed(NO_NUMBER));
        };
        let Some(found) = numeral.value(self.percent) else {
            let why = format!("found {}, which is not one number", quoted(numeral.written));
            return Ok(Score::fail(why).diagnosed(NO_NUMBER));
        };
        let relative = self.relative_tolerance.map_or(0.0, |share| share * expected.to_f64().abs());
        let close = found.is_within(self.options.tolerance.unwrap_or(0.0).max(relative), &expected);
        let why = format!("found {}", clipped(&found.to_string()));
        Ok(Score::new(close, why).diagnosed(Category::WrongNumber))
    }
}

impl Scorer for NumberMatch {
    fn signature(&self) -> Signature {
        let numeral = Numeral::only(&self.expected);
        let text = |numeral: Option<Numeral<'_>>| Some(numeral?.value(self.percent)?.to_string());
        let expected = text(numeral).unwrap_or_default();
        let signature = Signature::new("number")
            .in_label(&clipped(&expected))
            .in_digest(text(numeral.map(Numeral::digest_input)).as_ref().unwrap_or(&expected));
        self.options
            .sign(signature)
            .amount("relative_tolerance", self.relative_tolerance)
            .flag("percent_as_fraction", self.percent == Percent::AsFraction)
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.compare(&reply.text).into()
    }
}
