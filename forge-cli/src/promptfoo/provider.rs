//! A config's providers, as agents.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;
use serde::Serialize;
use serde_json::json;

use super::{
    files::{Folders, Language, as_code, relative},
    findings::{Carried, Findings, Place},
    keys,
    model::{self, Model},
    node::{Fields, Node},
    text::pattern,
};

pub struct Provider {
    pub id: String,
    pub label: Option<String>,
    /// The labels of the only prompts that it gets.
    pub prompts: Option<Vec<String>>,
    pub kind: Kind,
}

pub enum Kind {
    Model(Model),
    Http(Http),
    Code(Adapter),
}

#[derive(Serialize)]
pub struct Http {
    http: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    body: Node,
    answer_at: String,
}

/// A function of ours that calls a provider which is code.
pub struct Adapter {
    pub language: Language,
    pub source: String,
    /// Whether the prompt has to start with a message that holds the test's variables.
    pub takes_vars: bool,
}

/// The providers of one item of `providers`, which may be a file of them.
pub fn read(node: Node, folders: &Folders, findings: &mut Findings) -> Vec<Carried<Provider>> {
    let is_list =
        node.as_str().is_some_and(|it| it.starts_with("file://") && as_code(it).is_none());
    match if is_list { folders.read(&node, "providers") } else { Ok(vec![node]) } {
        Ok(nodes) => {
            let nodes = nodes.into_iter().flat_map(Node::into_items);
            nodes.map(|node| read_one(node, folders, findings)).collect()
        }
        Err(gap) => vec![Err(gap)],
    }
}

pub fn read_one(node: Node, folders: &Folders, findings: &mut Findings) -> Carried<Provider> {
    let place = node.place.clone();
    let mut fields =
        if node.is_scalar() { Fields(vec![("id".into(), node)]) } else { node.into_fields()? };
    // The id may also be the only key, with the options under it.
    if let [(id, options)] = &fields.0[..]
        && !options.is_scalar()
    {
        let id = options.with(&**id);
        fields = options.clone().into_fields()?;
        fields.set("id", id);
    }
    let id = fields.take("id").ok_or(place.gap("a provider needs an `id`"))?.text();
    let (label, prompts) = (fields.take("label").map(|it| it.text()), fields.take_as("prompts")?);
    let config = fields.take("config").map(|it| folders.content(&it, "a config")).transpose()?;
    let config = config.map_or(Ok(Fields::default()), Node::into_fields)?;
    fields.finish("a provider", &["delay"])?;
    let kind = if ["http", "https"].contains(&id.split(':').next().unwrap_or_default()) {
        Kind::Http(http(&id, config, &place, findings)?)
    } else if id == "echo" || id.starts_with("exec:") || as_code(&id).is_some() {
        Kind::Code(adapter(&id, config, &place, folders)?)
    } else {
        Kind::Model(model::read(&id, config, &place, folders, findings)?)
    };
    Ok(Provider { id, label, prompts, kind })
}

fn http(id: &str, mut config: Fields, place: &Place, findings: &mut Findings) -> Carried<Http> {
    static PROMPT: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{\s*prompt\s*\}\}"));
    static PATH: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(json|data)(\??\.\w+|\[\d+\])+$"));

    if !config.take("method").is_some_and(|it| it.text().eq_ignore_ascii_case("post")) {
        return Err(place.gap("an HTTP provider whose `method` is not POST"));
    }
    let url = config.take("url").map_or(id.into(), |it| it.text());
    let mut headers = BTreeMap::new();
    for (name, node) in config.take_fields("headers")?.0 {
        let value = model::with_variables(&node.text(), &node.place)?;
        headers.insert(name.clone(), keys::without_key(&name, value, findings));
    }
    headers.retain(|name, value| {
        !name.eq_ignore_ascii_case("content-type") || value != "application/json"
    });
    let body = config.take("body").filter(|it| !it.is_scalar());
    let mut body = body.ok_or(place.gap("an HTTP provider whose `body` is not a mapping"))?;
    keys::remove_keys("body", &mut body, findings);
    body.map_strings(&mut |node| {
        let text = node.text();
        let around = PROMPT.split(&text).map(|piece| model::with_variables(piece, &node.place));
        Ok(node.with(around.collect::<Carried<Vec<_>>>()?.join("{{input}}")))
    })?;
    let answer_at = match config.take("transformResponse").or_else(|| config.take("responseParser"))
    {
        None => String::new(),
        Some(path) if PATH.is_match(path.text().trim()) => {
            let steps = path.text().trim().replace(['?', ']'], "");
            steps.split(['.', '[']).skip(1).flat_map(|step| ["/", step]).collect()
        }
        Some(code) => return Err(code.place.gap("a `transformResponse` that is more than a path")),
    };
    config.finish("an HTTP provider", &["maxRetries"])?;
    let http = keys::address_without_keys(&model::with_variables(&url, place)?, findings);
    Ok(Http { http, headers, body, answer_at })
}

fn adapter(id: &str, config: Fields, place: &Place, folders: &Folders) -> Carried<Adapter> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r#""([^"]*)"|'([^']*)'|(\S+)"#));

    let (mut copy, mut found) = (config.clone(), Findings::default());
    copy.0.iter_mut().for_each(|(name, node)| keys::remove_keys(name, node, &mut found));
    if !found.notes.is_empty() || json!(config).to_string().contains("{{") {
        return Err(place.gap("a key or a template in the `config` of a provider that is code"));
    }
    let mut provider = json!({"options": {"id": id, "config": config}, "takes_vars": true});
    let mut language = Language::JavaScript;
    if let Some(command) = id.strip_prefix("exec:") {
        let words = WORD.captures_iter(command).map(|word| word.extract::<1>().1[0]);
        provider["command"] = words.collect();
    } else if let Some((own, path, name)) = as_code(id.trim_start_matches("python:")) {
        let (path, source) = folders.code(path, place)?;
        provider["file"] = relative(&folders.config, &path).into();
        provider["name"] = name.into();
        provider["takes_vars"] = source.contains("vars").into();
        language = own;
    } else {
        provider["takes_vars"] = false.into();
    }
    let template = match language {
        Language::Python => include_str!("../../templates/promptfoo_provider.py"),
        Language::JavaScript => include_str!("../../templates/promptfoo_provider.mjs"),
    };
    // A string of JSON is a literal in both languages.
    let source = template.replace("\"$PROVIDER\"", &json!(provider.to_string()).to_string());
    Ok(Adapter { language, source, takes_vars: provider["takes_vars"] == true })
}
