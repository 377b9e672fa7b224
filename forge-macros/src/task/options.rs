//! Parses the options of `#[task(..)]`, and checks that the function fits them.

use std::time::Duration;

use proc_macro2::TokenStream;
use syn::{
    Error, Expr, ExprLit, Ident, ItemFn, Lit, LitStr, Result, Token, Type, meta::ParseNestedMeta,
    parenthesized, parse::Parser, punctuated::Punctuated, token::Paren,
};

use crate::function;

const NAMES: &str = "`cases`, `encoding`, `critical`, `must_pass`, `held_out`, `tags`, `weight`, \
                     `timeout` and `pass_mark`";

#[derive(Default)]
pub struct TaskOptions {
    pub cases: Option<CaseSource>,
    pub encoding: Option<LitStr>,
    pub critical: Option<Ident>,
    pub must_pass: Option<Ident>,
    pub held_out: Option<Ident>,
    pub tags: Vec<LitStr>,
    pub weight: Option<f64>,
    pub timeout: Option<Duration>,
    pub pass_mark: Option<f64>,
}

pub enum CaseSource {
    /// A path or a glob.
    Files(LitStr),
    /// An inline list, or any other expression that can be iterated.
    List(Expr),
    /// The path of a function that returns such a list.
    Function(Expr),
}

pub fn parse(tokens: TokenStream) -> Result<TaskOptions> {
    let mut options = TaskOptions::default();
    let mut seen = Vec::new();
    let parser = syn::meta::parser(|meta| {
        let name = meta.path.require_ident()?.clone();
        if seen.contains(&name) {
            return Err(Error::new_spanned(&name, format!("`{name}` is given twice")));
        }
        seen.push(name.clone());
        match name.to_string().as_str() {
            "cases" => options.cases = Some(cases(value(&meta, r#"cases = "cases.jsonl""#)?)?),
            "encoding" => options.encoding = Some(text(&meta, r#"encoding = "windows-1252""#)?),
            "critical" => options.critical = Some(flag(&meta, name)?),
            "must_pass" => options.must_pass = Some(flag(&meta, name)?),
            "held_out" => options.held_out = Some(flag(&meta, name)?),
            "tags" => options.tags = tags(&meta)?,
            "weight" => {
                let rule = "a weight is a number above 0";
                options.weight = Some(number(&meta, "weight = 2", f64::MAX, rule)?);
            }
            "pass_mark" => {
                let rule = "a pass mark is a number above 0 and at most 1";
                options.pass_mark = Some(number(&meta, "pass_mark = 0.8", 1.0, rule)?);
            }
            "timeout" => options.timeout = Some(timeout(&meta)?),
            "ignore" => return Err(meta.error("put `#[ignore]` on a line of its own")),
            _ => return Err(meta.error(format!("unknown option `{name}`; there are {NAMES}"))),
        }
        Ok(())
    });
    parser.parse2(tokens)?;
    Ok(options)
}

fn flag(meta: &ParseNestedMeta, name: Ident) -> Result<Ident> {
    if meta.input.is_empty() || meta.input.peek(Token![,]) {
        return Ok(name);
    }
    Err(Error::new_spanned(&name, format!("`{name}` takes no value")))
}

fn value(meta: &ParseNestedMeta, example: &str) -> Result<Expr> {
    if !meta.input.peek(Token![=]) {
        return Err(Error::new_spanned(&meta.path, format!("write it as `{example}`")));
    }
    let mut value = meta.value()?.parse()?;
    // A `macro_rules` fragment arrives in an invisible group.
    while let Expr::Group(group) = value {
        value = *group.expr;
    }
    Ok(value)
}

fn text(meta: &ParseNestedMeta, example: &str) -> Result<LitStr> {
    match value(meta, example)? {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Ok(text),
        other => Err(Error::new_spanned(other, format!("expected a string, as in `{example}`"))),
    }
}

fn number(meta: &ParseNestedMeta, example: &str, most: f64, rule: &str) -> Result<f64> {
    let value = value(meta, example)?;
    let number = match &value {
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_parse().ok(),
        Expr::Lit(ExprLit { lit: Lit::Float(number), .. }) => number.base10_parse().ok(),
        _ => None,
    };
    number.filter(|&n| n > 0.0 && n <= most).ok_or_else(|| Error::new_spanned(value, rule))
}

fn timeout(meta: &ParseNestedMeta) -> Result<Duration> {
    let text = text(meta, r#"timeout = "90s""#)?;
    let timeout = humantime::parse_duration(&text.value()).ok().filter(|time| !time.is_zero());
    let rule = r#"a timeout is a time above 0 with its unit, such as "500ms", "90s" or "2m""#;
    timeout.ok_or_else(|| Error::new_spanned(text, rule))
}

fn tags(meta: &ParseNestedMeta) -> Result<Vec<LitStr>> {
    if !meta.input.peek(Paren) {
        return Err(Error::new_spanned(&meta.path, r#"write it as `tags("git", "safety")`"#));
    }
    let list;
    parenthesized!(list in meta.input);
    let tags = Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?;
    match tags.iter().find(|tag| tag.value().trim().is_empty()) {
        Some(empty) => Err(Error::new_spanned(empty, "a tag can't be empty")),
        None => Ok(tags.into_iter().collect()),
    }
}

fn cases(value: Expr) -> Result<CaseSource> {
    match value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) if !path.value().is_empty() => {
            Ok(CaseSource::Files(path))
        }
        Expr::Lit(other) => {
            Err(Error::new_spanned(other, "expected a path, a glob, a list or a function"))
        }
        Expr::Array(list) if list.elems.is_empty() => {
            Err(Error::new_spanned(list, "a task needs at least one case"))
        }
        // A path in upper case is a constant, and so the list itself.
        Expr::Path(ref path) if !is_constant(&path.path) => Ok(CaseSource::Function(value)),
        list => Ok(CaseSource::List(list)),
    }
}

fn is_constant(path: &syn::Path) -> bool {
    path.segments.last().is_some_and(|last| !last.ident.to_string().contains(char::is_lowercase))
}

/// Refuses a task whose options, attributes or parameters don't fit together.
pub fn check(options: &TaskOptions, function: &ItemFn) -> Result<()> {
    check_options(options)?;
    check_attributes(function)?;
    check_parameters(options, function)
}

fn check_options(options: &TaskOptions) -> Result<()> {
    if let (Some(_), Some(must_pass)) = (&options.critical, &options.must_pass) {
        let message = "choose one: `critical` allows no failed trial, `must_pass` allows flakes";
        return Err(Error::new_spanned(must_pass, message));
    }
    match (&options.encoding, &options.cases) {
        (None, _) | (_, Some(CaseSource::Files(_))) => Ok(()),
        (Some(encoding), _) => Err(Error::new_spanned(
            encoding,
            r#"`encoding` is for files, and needs `cases = "path"`"#,
        )),
    }
}

fn check_attributes(function: &ItemFn) -> Result<()> {
    for attribute in &function.attrs {
        let Some(last) = attribute.path().segments.last() else { continue };
        let message = match last.ident.to_string().as_str() {
            "test" => "a task is a test already; remove this attribute",
            "should_panic" => "a task can't be `should_panic`; use `not(..)` or `t.ensure(..)`",
            _ => continue,
        };
        return Err(Error::new_spanned(attribute, message));
    }
    Ok(())
}

fn check_parameters(options: &TaskOptions, function: &ItemFn) -> Result<()> {
    let signature = &function.sig;
    let (name, inputs) = (&signature.ident, &signature.inputs);
    if name == "verdict" {
        return Err(Error::new_spanned(name, "`verdict` is the harness's own test; rename this"));
    }
    Err(match (&function::parameters(signature)[..], &options.cases) {
        ([], _) => Error::new_spanned(name, "a task takes the trial first: `t: Trial`"),
        ([trial, ..], _) if !is_trial(trial) => {
            Error::new_spanned(trial, "a task takes the trial first: `t: Trial`")
        }
        ([_], None) | ([_, _], Some(_)) => return Ok(()),
        ([_], Some(_)) => Error::new_spanned(
            inputs,
            "a task with `cases` takes the row too: `t: Trial, case: Case`",
        ),
        ([_, _], None) => Error::new_spanned(
            &inputs[1],
            r#"nothing fills this parameter; add `cases = "path"` to `#[task]`"#,
        ),
        _ => Error::new_spanned(&inputs[2], "a task takes the trial and one row, no more"),
    })
}

fn is_trial(ty: &Type) -> bool {
    match ty {
        Type::Reference(reference) => is_trial(&reference.elem),
        ty => function::is_named(ty, "Trial"),
    }
}
