//! Scorers that combine others. An inner scorer's error is the whole check's error, and a critical
//! inner scorer makes the whole check critical.

use forge_harness_agent::Reply;

use super::{
    Category, Score, ScoreError, Scorer, Scoring, Signature, excerpt::listed, scoring::ScoringState,
};

/// Passes where `scorer` fails, and scores 1 minus its score.
pub fn not<S: Scorer>(scorer: S) -> Not<S> {
    Not(scorer)
}

/// The scorer of [`not`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Not<S>(S);

impl<S: Scorer> Scorer for Not<S> {
    fn signature(&self) -> Signature {
        let inner = self.0.signature();
        Signature { name: format!("not_{}", inner.name).into(), ..inner }.in_digest("not")
    }

    fn score(&self, reply: &Reply) -> Scoring {
        self.0.score(reply).map(|score| {
            Score { value: 1.0 - score.value, passed: !score.passed, ..score }
                .diagnosed(Category::Forbidden)
        })
    }
}

/// One check that passes if any of these does, with the best score among those that pass.
pub fn any_of<S: Scorers>(scorers: S) -> Combined<S> {
    Combined { scorers, combinator: Combinator::Any }
}

/// One check that passes if all of these do, with the weighted mean of their scores.
pub fn all_of<S: Scorers>(scorers: S) -> Combined<S> {
    Combined { scorers, combinator: Combinator::All }
}

/// The scorer of [`any_of`] and [`all_of`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Combined<S> {
    scorers: S,
    combinator: Combinator,
}

impl<S: Scorers> Scorer for Combined<S> {
    fn signature(&self) -> Signature {
        let inner: Vec<_> = self.scorers.each().iter().map(Scorer::signature).collect();
        let name = match self.combinator {
            Combinator::Any => "any_of",
            Combinator::All => "all_of",
        };
        let mut whole = Signature::new(name).in_label(&listed(inner.iter().map(Signature::label)));
        for signature in inner {
            whole.digest = whole.digest.join(signature.full_digest());
            whole.critical |= signature.critical;
            whole.error = whole.error.or(signature.error);
        }
        whole
    }

    fn score(&self, reply: &Reply) -> Scoring {
        let combinator = self.combinator;
        let (mut signatures, mut scorings) = (Vec::new(), Vec::new());
        for scorer in self.scorers.each() {
            match scorer.score(reply) {
                // The whole check is now an error, so no judge should be paid for it.
                invalid @ Scoring(ScoringState::Ready(Err(_))) => return invalid,
                scoring => scorings.push(scoring),
            }
            signatures.push(scorer.signature());
        }
        let ready = scorings.iter().map(|scoring| match &scoring.0 {
            ScoringState::Ready(Ok(score)) => Some(score.clone()),
            _ => None,
        });
        if let Some(scores) = ready.collect::<Option<Vec<_>>>() {
            return combinator.combine(&signatures, &scores).into();
        }
        Scoring::later(async move {
            let mut scores = Vec::new();
            for scoring in scorings {
                scores.push(scoring.await?);
            }
            combinator.combine(&signatures, &scores)
        })
    }
}

#[derive(Clone, Copy, Debug)]
enum Combinator {
    Any,
    All,
}

impl Combinator {
    fn combine(self, signatures: &[Signature], scores: &[Score]) -> Result<Score, ScoreError> {
        let each = || signatures.iter().zip(scores);
        let order =
            |a: &&Score, b: &&Score| a.passed.cmp(&b.passed).then(a.value.total_cmp(&b.value));
        let deciding = match self {
            Self::Any => scores.iter().max_by(order),
            Self::All => scores.iter().min_by(order),
        }
        .ok_or_else(|| ScoreError::bad_argument("the list of scorers is empty"))?;
        let value = match self {
            Self::Any => deciding.value,
            Self::All => {
                each().map(|(signature, score)| signature.weight * score.value).sum::<f64>()
                    / signatures.iter().map(|signature| signature.weight).sum::<f64>()
            }
        };
        let reasons: Vec<_> = each()
            .filter(|(_, score)| score.passed == deciding.passed)
            .map(|(signature, score)| format!("{}: {}", signature.label(), score.why))
            .collect();
        Ok(Score { value, why: listed(reasons.into_iter()).into(), ..deciding.clone() })
    }
}

/// Several scorers: a tuple of up to eight of any types, or an array, slice or `Vec` of one type.
pub trait Scorers {
    /// The scorers, in order.
    fn each(&self) -> Vec<&dyn Scorer>;
}

impl<S: Scorer> Scorers for [S] {
    fn each(&self) -> Vec<&dyn Scorer> {
        self.iter().map(|scorer| scorer as &dyn Scorer).collect()
    }
}

impl<S: Scorer, const N: usize> Scorers for [S; N] {
    fn each(&self) -> Vec<&dyn Scorer> {
        self.as_slice().each()
    }
}

impl<S: Scorer> Scorers for Vec<S> {
    fn each(&self) -> Vec<&dyn Scorer> {
        self.as_slice().each()
    }
}

impl<S: Scorers + ?Sized> Scorers for &S {
    fn each(&self) -> Vec<&dyn Scorer> {
        (**self).each()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Scorer, $($rest: Scorer),*> Scorers for ($first, $($rest),*) {
            #[expect(non_snake_case, reason = "each value is named for its type")]
            fn each(&self) -> Vec<&dyn Scorer> {
                let ($first, $($rest),*) = self;
                vec![$first, $($rest),*]
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H);
