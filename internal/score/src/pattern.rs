use std::{convert::Infallible, sync::Arc};

use forge_harness_agent::Reply;
use forge_harness_core::compiled::CompileCache;
use regex::Regex;
use regex_syntax::ast::{self, Ast, LiteralKind};

use super::{
    Category, Diagnosis, Score, ScoreError, Scorer, Scoring, Signature,
    excerpt::quoted,
    normalize::{MatchOptions, lookalikes, nfc, not_empty, option_setters},
};

static EXACT: CompileCache<Result<Arc<Regex>, ScoreError>> = CompileCache::new();
static WIDENED: CompileCache<Result<Arc<Regex>, ScoreError>> = CompileCache::new();

/// This [regex](https://docs.rs/regex/latest/regex/#syntax) matches somewhere in the reply.
///
/// `^` and `$` also match inside any white space around the reply. `(?i)` ignores case.
pub fn matches<T: AsRef<str>>(pattern: T) -> RegexMatch<T> {
    RegexMatch { pattern, options: MatchOptions::default() }
}

/// The scorer of [`matches()`].
#[derive(Clone, Debug)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct RegexMatch<T> {
    pattern: T,
    options: MatchOptions,
}

impl<T> RegexMatch<T> {
    option_setters!(exact_typography);
}

impl<T: AsRef<str>> Scorer for RegexMatch<T> {
    fn signature(&self) -> Signature {
        self.options.sign(Signature::new("matches").text(self.pattern.as_ref()))
    }

    fn score(&self, reply: &Reply) -> Scoring {
        score(&reply.text, self.pattern.as_ref(), self.options).into()
    }
}

fn score(text: &str, pattern: &str, options: MatchOptions) -> Result<Score, ScoreError> {
    let compile =
        |pattern: &str| Regex::new(pattern).map(Arc::new).map_err(ScoreError::bad_argument);
    // Most texts have nothing typographic, and the pattern as written is the faster one.
    let is_plain = text.is_ascii() && pattern.is_ascii();
    let exact = EXACT.get(not_empty(pattern)?, || compile(&nfc(pattern)))?;
    let regex = if is_plain || options.when_expecting(pattern).exact_typography {
        exact
    } else {
        WIDENED.get(pattern, || compile(&widened(exact.as_str())))?
    };
    let text = nfc(text);
    let found = regex.find(&text).or_else(|| {
        let trimmed = text.trim();
        (trimmed.len() < text.len() && pattern.contains(['^', '$'])).then(|| regex.find(trimmed))?
    });
    Ok(match found {
        Some(found) => Score::pass(format!("matched {}", quoted(found.as_str()))),
        None => Score::fail("no match").diagnosed(Diagnosis::new(
            Category::BadFormat,
            "write the answer in the pattern asked for",
        )),
    })
}

/// The pattern with each literal quote, space and hyphen replaced by a class of its lookalikes.
/// Normalizing the reply instead would let `^[ -~]*$` pass a text that is not ASCII.
fn widened(pattern: &str) -> String {
    let Ok(ast) = ast::parse::Parser::new().parse(pattern) else { return pattern.into() };
    let Ok(literals) = ast::visit(&ast, LiteralCollector::default());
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

/// Collects the literal characters that are neither in a class nor written as a code, like `\x27`.
#[derive(Default)]
struct LiteralCollector(Vec<ast::Literal>);

impl ast::Visitor for LiteralCollector {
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
