//! Checks in Python and JavaScript: the config's own, and those for what no scorer does alike.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, json};

use super::{
    assertion::Assertion,
    check::Check,
    files::{Folders, Language, as_code, relative},
    findings::Carried,
    text::pattern,
};

/// What a string has. Code that reads anything else of `output` takes it for an object.
const STRING_MEMBERS: &str = "at charAt charCodeAt codePointAt concat endsWith includes indexOf \
    lastIndexOf length localeCompare match matchAll normalize padEnd padStart repeat replace \
    replaceAll search slice split startsWith substr substring toLocaleLowerCase toLocaleUpperCase \
    toLowerCase toString toUpperCase trim trimEnd trimLeft trimRight trimStart valueOf";

/// The check of a `python` or `javascript` assertion. `transforms` are JavaScript.
pub fn check(
    assertion: &Assertion,
    language: Language,
    written: &str,
    transforms: &[&str],
    folders: &Folders,
) -> Carried<Check> {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"context\W{1,3}(?:get\(.)?(provider\w*|trace|logProbs|metadata)\b"#)
    });

    let place = &assertion.place;
    let (code, source) = match as_code(written).filter(|_| written.starts_with("file://")) {
        Some((_, path, name)) => {
            let (path, source) = folders.code(path, place)?;
            let name = name.or((language == Language::Python).then_some("get_assert"));
            let name = name.map(|name| format!(":{name}")).unwrap_or_default();
            (relative(&folders.suite, &path) + &name, source)
        }
        None if written.starts_with("file://") || written.starts_with("package:") => {
            return Err(place.gap(format!("{written} as code")));
        }
        None => (with_return(written, language), written.into()),
    };
    if let Some(found) = UNKNOWN.captures(&source) {
        return Err(place.gap(format!("code that reads `context.{}`", &found[1])));
    } else if language == Language::Python && !transforms.is_empty() {
        return Err(place.gap("a `transform` before a Python assertion"));
    }
    let mut options = transform_options(transforms, &source, language, assertion)?;
    options.extend(assertion.threshold.map(|it| ("threshold".into(), it.into())));
    options.extend(assertion.config.iter().map(|it| ("config".into(), json!(it))));
    Ok(Check::new(language.key(), code).with("promptfoo", options))
}

/// A text assertion in JavaScript, which gives exactly what it gives in promptfoo.
pub fn text_check(assertion: &Assertion, texts: &[String], transforms: &[&str]) -> Carried<Check> {
    let kind = &*assertion.kind;
    let text = "(typeof output === \"string\" ? output : JSON.stringify(output))";
    let mut text = if transforms.is_empty() { "output" } else { text }.to_owned();
    let mut texts = texts.to_vec();
    if kind.starts_with('i') {
        text += ".toLowerCase()";
        texts.iter_mut().for_each(|it| *it = it.to_lowercase());
    }
    let (first, all) = (json!(texts.first()), json!(texts));
    let code = match kind.trim_start_matches('i') {
        "equals" => format!("{text} === {first}"),
        "contains" => format!("{text}.includes({first})"),
        "starts-with" => format!("{text}.startsWith({first})"),
        "regex" => format!("new RegExp({first}).test({text})"),
        "contains-any" => format!("{all}.some((it) => {text}.includes(it))"),
        _ => format!("{all}.every((it) => {text}.includes(it))"),
    };
    let options = transform_options(transforms, "", Language::JavaScript, assertion)?;
    Ok(Check::new("javascript", code).with("promptfoo", options))
}

/// Whether a pattern means to our engine what it means to JavaScript's, whose words are ASCII.
pub fn is_portable(regex: &str) -> bool {
    static DIFFERS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\\[wWbBpPAz<>]|\(\?[^:]|\[[^\]]*(\[|&&|~~|--)|\[\^?\]"));
    !DIFFERS.is_match(regex) && Regex::new(regex).is_ok()
}

/// An answer here is always text, where a provider of promptfoo's may give an object.
fn transform_options(
    transforms: &[&str],
    source: &str,
    language: Language,
    assertion: &Assertion,
) -> Carried<Map<String, serde_json::Value>> {
    if transforms.iter().any(|it| it.starts_with("file://")) {
        return Err(assertion.place.gap("a `transform` in a file"));
    }
    let parse =
        if language == Language::Python { "json.loads(output)" } else { "JSON.parse(output)" };
    let first = transforms.first().unwrap_or(&source);
    let parse = takes_object(first, language).then(|| parse.to_owned());
    let all = Vec::from_iter(
        parse.into_iter().chain(transforms.iter().map(|it| with_return(it, language))),
    );
    Ok(Map::from_iter((!all.is_empty()).then(|| ("transforms".into(), all.into()))))
}

fn takes_object(source: &str, language: Language) -> bool {
    static MEMBER: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?:^|[^\w.])output(?:\??\.(\w+)|\[['"])"#));
    static CONVERTS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"typeof output|(isinstance|JSON\.parse|json\.loads)\(output\s*[,)]")
    });

    let is_of_object = |found: regex::Captures| match (found.get(1).map(|it| it.as_str()), language)
    {
        (None, _) => true,
        (Some(name), Language::Python) => ["get", "keys", "items", "values"].contains(&name),
        (Some(name), Language::JavaScript) => !STRING_MEMBERS.split(' ').any(|it| it == name),
    };
    // A comment may well end a sentence with "output."
    let is_code =
        |line: &&str| !["//", "*", "/*", "#"].iter().any(|it| line.trim_start().starts_with(it));
    !CONVERTS.is_match(source)
        && source
            .lines()
            .filter(is_code)
            .flat_map(|line| MEMBER.captures_iter(line))
            .any(is_of_object)
}

/// One line of JavaScript may declare variables, and then end in its result.
fn with_return(code: &str, language: Language) -> String {
    let line = code.trim().trim_end_matches(';');
    let declares = ["const ", "let ", "var "].iter().any(|word| line.starts_with(word));
    match line
        .rsplit_once(';')
        .filter(|_| declares && !line.contains('\n') && language == Language::JavaScript)
    {
        Some((first, last)) if !last.trim().starts_with("return") => {
            format!("{first}; return {}", last.trim())
        }
        _ => code.trim_end().into(),
    }
}
