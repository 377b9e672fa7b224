//! A config's prompts.

use std::{path::Path, sync::Arc};

use forge_harness_dataset::source;

use super::{
    files::{Folders, as_code, has_ending, relative},
    findings::{Carried, Findings, Place},
    node::Node,
};
use crate::file_suite::template::{MessageTemplate, PromptTemplate};

#[derive(Clone)]
pub struct Prompt {
    pub place: Place,
    pub label: Option<String>,
    pub template: PromptTemplate,
    pub messages: Arc<[MessageTemplate]>,
    /// The way from the suite to a file that has just this prompt, and so stays its source.
    pub file: Option<String>,
}

/// The prompts of one item of `prompts`.
pub fn read(node: Node, folders: &Folders, findings: &mut Findings) -> Carried<Vec<Prompt>> {
    let place = node.place.clone();
    let (written, label) = if node.is_scalar() {
        (node, None)
    } else {
        let mut fields = node.into_fields()?;
        let (raw, id) = (fields.take("raw"), fields.take("id"));
        let label = fields.take("label").or(id.clone().filter(|_| raw.is_some()));
        fields.finish("a prompt", &["display"])?;
        (raw.or(id).ok_or(place.gap("a prompt needs `raw` or `id`"))?, label.map(|it| it.text()))
    };
    let prompt = |template: Result<PromptTemplate, String>, file| {
        let template = template.map_err(|why| place.gap(why))?;
        let messages = template.clone().messages().map_err(|why| place.gap(why))?;
        Ok(Prompt { place: place.clone(), label: label.clone(), template, messages, file })
    };
    let text = written.text();
    if !is_reference(&text) {
        return Ok(vec![prompt(template_of(&text), None)?]);
    }
    let mut prompts = Vec::new();
    for path in folders.find_data(&written, "a prompt")? {
        let texts = texts_in(&path).map_err(|why| place.gap(why))?;
        let is_whole = match &texts[..] {
            [only] => !has_ending(&path, &["jsonl"]) && !is_chat(only),
            _ => texts.is_empty(),
        };
        if is_whole {
            prompts
                .push(prompt(PromptTemplate::read(&path), Some(relative(&folders.suite, &path)))?);
        } else {
            findings.note(format!(
                "the prompts of {} are copied; edit them in the suite",
                path.display()
            ));
            for text in texts {
                prompts.push(prompt(template_of(&text), None)?);
            }
        }
    }
    Ok(prompts)
}

fn is_reference(text: &str) -> bool {
    let endings = ["txt", "md", "j2", "json", "jsonl", "yaml", "yml", "csv"];
    let is_path = has_ending(text.as_ref(), &endings) || as_code(text).is_some();
    let is_word = !text.contains(char::is_whitespace) && !text.contains("{{");
    text.starts_with("file://") || (is_word && (is_path || text.contains("://")))
}

/// The text of each prompt in a file. None where the file is a list of messages.
fn texts_in(path: &Path) -> Result<Vec<String>, String> {
    if has_ending(path, &["json", "yaml", "yml"]) {
        return Ok(Vec::new());
    } else if has_ending(path, &["csv"]) {
        return Err("prompts in a sheet".into());
    }
    let text = source::text(path).map_err(|why| why.to_string())?;
    let lines = Vec::from_iter(text.lines());
    let texts: Vec<String> = match path.extension().and_then(|it| it.to_str()) {
        Some("jsonl") => lines.iter().map(|&line| line.into()).collect(),
        Some("txt") => lines.split(|line| line.trim() == "---").map(|it| it.join("\n")).collect(),
        _ => vec![text.clone()],
    };
    let texts =
        Vec::from_iter(texts.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()));
    if texts.is_empty() { Err(format!("{} is empty", path.display())) } else { Ok(texts) }
}

fn is_chat(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with("- role:") || (text.starts_with('[') && text.contains("\"role\""))
}

fn template_of(text: &str) -> Result<PromptTemplate, String> {
    if !is_chat(text) {
        return Ok(PromptTemplate::Text(text.into()));
    }
    let why =
        "a chat that is not plain JSON, with a `role` and a text as `content` in each message";
    serde_json::from_str(text).map(PromptTemplate::Messages).map_err(|_| why.into())
}
