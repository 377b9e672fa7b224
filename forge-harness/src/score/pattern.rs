use std::{convert::Infallible, sync::Arc};

use forge_harness_core::compiled::Cache;
use regex::Regex;
use regex_syntax::ast::{self, Ast, LiteralKind};

use super::{
    Category::BadFormat,
    Diagnosis, Score, ScoreError, Scorer, Scoring, Signature,
    normal::{Typography, lookalikes, nfc, not_empty},
    signature::quoted,
};
use crate::agent::Reply;

static EXACT: Cache<Result<Arc<Regex>, ScoreError>> = Cache::new();
static WIDENED: Cache<Result<Arc<Regex>, ScoreError>> = Cache::new();

/// This [regex](https://docs.rs/regex/latest/regex/#syntax) matches somewhere in the reply.
///
/// `^` and `$` also match inside any white space around the reply. `(?i)` ignores case.
pub fn matches<T: AsRef<str>>(pattern: T) -> Matches<T> {
    Matches { pattern, typography: Typography::Ignored }
}

/// The scorer of [`matches()`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Matches<T> {
    pattern: T,
    typography: Typography,
}

impl<T> Matches<T> {
    /// Tells typographic quotes, spaces and hyphens from plain ones.
    pub fn exact_typography(self) -> Self {
        Self { typography: Typography::Exact, ..self }
    }
}

impl<T: AsRef<str>> Scorer for Matches<T> {
    fn signature(&self) -> Signature {
        Signature::new("matches")
            .text(self.pattern.as_ref())
            .flag("exact_typography", self.typography == Typography::Exact)
    }

    fn score(&self, reply: &Reply) -> Scoring {
        score(&reply.text, self.pattern.as_ref(), self.typography).into()
    }
}

fn score(text: &str, pattern: &str, typography: Typography) -> Result<Score, ScoreError> {
    let compile =
        |pattern: &str| Regex::new(pattern).map(Arc::new).map_err(ScoreError::bad_argument);
    // Most texts have nothing typographic, and the pattern as written is the faster one.
    let is_plain = text.is_ascii() && pattern.is_ascii();
    let exact = EXACT.get(not_empty(pattern)?, || compile(&nfc(pattern)))?;
    let regex = match typography.when_expecting(pattern) {
        Typography::Ignored if !is_plain => {
            WIDENED.get(pattern, || compile(&widened(exact.as_str())))?
        }
        _ => exact,
    };
    let text = nfc(text);
    let found = regex.find(&text).or_else(|| {
        let trimmed = text.trim();
        (trimmed.len() < text.len() && pattern.contains(['^', '$'])).then(|| regex.find(trimmed))?
    });
    Ok(match found {
        Some(found) => Score::pass(format!("matched {}", quoted(found.as_str()))),
        None => Score::fail("no match")
            .diagnosed(Diagnosis::new(BadFormat, "write the answer in the pattern asked for")),
    })
}

/// The pattern with a class of lookalikes for each quote, space and hyphen that stands for itself.
/// Making the reply plain instead would let `^[ -~]*$` pass a text that is not ASCII.
fn widened(pattern: &str) -> String {
    let Ok(ast) = ast::parse::Parser::new().parse(pattern) else { return pattern.into() };
    let Ok(literals) = ast::visit(&ast, Literals::default());
    let mut widened = pattern.to_owned();
    for ast::Literal { span, c, .. } in literals.into_iter().rev() {
        if let Some((plain, typographic)) = lookalikes(c) {
            let class: String =
                typographic.chars().chain([plain]).flat_map(char::escape_unicode).collect();
            widened.replace_range(span.start.offset..span.end.offset, &format!("(?u:[{class}])"));
        }
    }
    widened
}

/// Collects the characters that are outside any class, and are not given by their number.
#[derive(Default)]
struct Literals(Vec<ast::Literal>);

impl ast::Visitor for Literals {
    type Output = Vec<ast::Literal>;
    type Err = Infallible;

    fn visit_pre(&mut self, ast: &Ast) -> Result<(), Infallible> {
        use LiteralKind::{Meta, Superfluous, Verbatim};
        if let Ast::Literal(literal) = ast
            && matches!(literal.kind, Verbatim | Meta | Superfluous)
        {
            self.0.push((**literal).clone());
        }
        Ok(())
    }

    fn finish(self) -> Result<Self::Output, Infallible> {
        Ok(self.0)
    }
}
