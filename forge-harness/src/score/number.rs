use std::fmt::Display;

use super::{
    Category, Diagnosis, Score, ScoreError, Scorer, Scoring, Signature,
    decimal::Decimal,
    numeral::{Numeral, Percent},
    signature::{clipped, quoted},
};
use crate::agent::Reply;

const NO_NUMBER: Diagnosis = Diagnosis::new(Category::BadFormat, "end with one number, in digits");

/// The last number in the reply is this one: a number of any type, or a text with one number in it.
///
/// `$4,200`, `4200.00`, `4.2e3` and `4.2k` are all 4200. Digits are compared exactly.
pub fn number(expected: impl Display) -> Number {
    let expected = expected.to_string();
    Number { expected, tolerance: None, relative_tolerance: None, percent: Percent::AsWritten }
}

/// The scorer of [`number`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Number {
    expected: String,
    tolerance: Option<f64>,
    relative_tolerance: Option<f64>,
    percent: Percent,
}

impl Number {
    /// Allows the number to be off by this much.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// Allows it to be off by this share of the expected one. Of two tolerances the wider counts.
    pub fn relative_tolerance(self, share: f64) -> Self {
        Self { relative_tolerance: Some(share), ..self }
    }

    /// Reads `35%` as 0.35 and not as 35, in the reply and in the expected text.
    pub fn percent_as_fraction(self) -> Self {
        Self { percent: Percent::AsFraction, ..self }
    }

    fn expected(&self) -> Option<Numeral<'_>> {
        Numeral::last(&self.expected).filter(|numeral| Numeral::last(numeral.before).is_none())
    }

    fn value(&self, numeral: Numeral<'_>) -> Option<Decimal> {
        numeral.read(self.percent).map(|reading| reading.value)
    }

    fn compare(&self, text: &str) -> Result<Score, ScoreError> {
        let expected =
            self.expected().and_then(|numeral| self.value(numeral)).ok_or_else(|| {
                let expected = quoted(&self.expected);
                ScoreError::bad_argument(format!("the expected {expected} is not one number"))
            })?;
        let Some(numeral) = Numeral::last(text) else {
            return Ok(Score::fail("found no number").diagnosed(NO_NUMBER));
        };
        let Some(found) = self.value(numeral) else {
            let why = format!("found {}, which is not one number", quoted(numeral.written));
            return Ok(Score::fail(why).diagnosed(NO_NUMBER));
        };
        let relative = self.relative_tolerance.map_or(0.0, |share| share * expected.to_f64().abs());
        let close = found.is_within(self.tolerance.unwrap_or(0.0).max(relative), &expected);
        let why = format!("found {}", clipped(&found.to_string()));
        Ok(Score::new(close, why).diagnosed(Category::WrongNumber))
    }
}

impl Scorer for Number {
    fn signature(&self) -> Signature {
        let numeral = self.expected();
        let text = |numeral: Option<Numeral<'_>>| Some(self.value(numeral?)?.to_string());
        let expected = text(numeral).unwrap_or_default();
        Signature::new("number")
            .shown(&clipped(&expected))
            .hidden(text(numeral.map(Numeral::digested)).as_ref().unwrap_or(&expected))
            .amount("tolerance", self.tolerance)
            .amount("relative_tolerance", self.relative_tolerance)
            .flag("percent_as_fraction", self.percent == Percent::AsFraction)
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.compare(&reply.text).into()
    }
}
