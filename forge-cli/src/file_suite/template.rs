//! The Jinja templates of an agent's `prompt` and `body`, which are filled from a turn.

use std::{
    collections::HashSet,
    env,
    path::Path,
    sync::{Arc, LazyLock},
};

use forge_harness::agent::{Agent, Input, Message, Reply, Result, Turn};
use forge_harness_dataset::source;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, context, value::ValueKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer, ser};
use serde_json::{Value, json};

static JINJA: LazyLock<Environment> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    jinja.set_keep_trailing_newline(true);
    jinja.set_formatter(|out, state, value| match value.kind() {
        ValueKind::Bool | ValueKind::Seq | ValueKind::Map => Ok(out.write_str(&dump(value)?)?),
        _ => minijinja::escape_formatter(out, state, value),
    });
    jinja.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    jinja.set_loader(|name| {
        let text = source::text(name.as_ref());
        let text = text.map_err(|why| Error::new(ErrorKind::BadInclude, why.to_string()))?;
        Ok(Some(text.trim_end_matches('\n').into()))
    });
    jinja.add_filter("dump", dump);
    jinja.add_filter("load", |json: &str| {
        serde_json::from_str::<minijinja::Value>(json).map_err(invalid_json)
    });
    jinja
});

fn dump(value: &minijinja::Value) -> Result<String, Error> {
    serde_json::to_string(value).map_err(invalid_json)
}

fn invalid_json(why: serde_json::Error) -> Error {
    Error::new(ErrorKind::BadSerialization, why.to_string())
}

/// A text, or messages of which the last is the question.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a text, or a list of messages with `role` and `content`")]
pub enum PromptTemplate {
    Text(String),
    Messages(Vec<MessageTemplate>),
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MessageTemplate {
    pub role: Role,
    pub content: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
}

impl PromptTemplate {
    /// A file of JSON or YAML has messages, and any other a text.
    pub fn read(path: &Path) -> Result<Self, String> {
        if path.extension().is_some_and(|it| it == "json" || it == "yaml" || it == "yml") {
            let json = source::json(path).map_err(|why| why.to_string())?;
            return serde_json::from_str(&json).map_err(|why| format!("{}: {why}", path.display()));
        }
        let text = source::text(path).map_err(|why| why.to_string())?;
        Ok(Self::Text(text.trim_end_matches('\n').into()))
    }

    /// Its messages, if they parse and end with a question.
    pub fn messages(self) -> Result<Arc<[MessageTemplate]>, String> {
        let messages = match self {
            Self::Text(content) => vec![MessageTemplate { role: Role::User, content }],
            Self::Messages(messages) => messages,
        };
        if messages.last().is_none_or(|last| last.role != Role::User) {
            return Err("a prompt's last message has to be the user's".into());
        }
        messages.iter().try_for_each(|message| check(&message.content))?;
        Ok(messages.into())
    }
}

/// An agent that is asked its prompt, in place of the bare input.
pub struct Prompted<A> {
    pub agent: A,
    pub prompt: Option<Arc<[MessageTemplate]>>,
}

impl<A: Agent> Agent for Prompted<A> {
    async fn respond(&mut self, turn: &Turn) -> Result<Reply> {
        let Some((question, earlier)) = self.prompt.as_deref().and_then(<[_]>::split_last) else {
            return self.agent.respond(turn).await;
        };
        let (values, mut filled) = (values_of(turn), turn.clone());
        let fill = |message: &MessageTemplate| render(&message.content, &values);
        let message = |template: &MessageTemplate| {
            fill(template).map(|text| match template.role {
                Role::System => Message::System { text },
                Role::User => Message::user(text),
                Role::Assistant => Message::assistant(text),
            })
        };
        filled.history.splice(..0, earlier.iter().map(message).collect::<Result<Vec<_>, _>>()?);
        filled.input = fill(question)?.into();
        let mut reply = self.agent.respond(&filled).await?;
        reply.transcript.prompt = Some(filled.text().into());
        Ok(reply)
    }
}

/// JSON in which each string is a template. One that is only `{{name}}` becomes that value.
pub struct FilledJson(pub Value, pub minijinja::Value);

impl FilledJson {
    /// Puts in the variables, and checks the templates.
    pub fn prepare(json: &mut Value) -> Result<(), String> {
        match json {
            Value::String(text) => {
                *text = with_variables(text)?;
                check(text)
            }
            Value::Array(items) => items.iter_mut().try_for_each(Self::prepare),
            Value::Object(fields) => fields.values_mut().try_for_each(Self::prepare),
            _ => Ok(()),
        }
    }
}

impl Serialize for FilledJson {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(json, values) = self;
        let inner = |json: &Value| Self(json.clone(), values.clone());
        match json {
            Value::Array(items) => to.collect_seq(items.iter().map(inner)),
            Value::Object(fields) => {
                to.collect_map(fields.iter().map(|(key, it)| (key, inner(it))))
            }
            Value::String(text) => {
                let name = text.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
                match name.and_then(|name| values.get_attr(name.trim()).ok()) {
                    Some(value) if !value.is_undefined() => value.serialize(to),
                    _ => render(text, values).map_err(ser::Error::custom)?.serialize(to),
                }
            }
            other => other.serialize(to),
        }
    }
}

/// The keys of an input that is an object, all of it as `input` and `vars`, and the conversation's `messages`.
pub fn values_of(turn: &Turn) -> minijinja::Value {
    let input = match &turn.input {
        Input::Json(json) => serde_json::from_str(json).unwrap_or(minijinja::Value::from(&**json)),
        _ => turn.text().into(),
    };
    let said = turn.history.iter().filter_map(|message| match message {
        Message::System { text } => Some(("system", &**text)),
        Message::User { text, .. } => Some(("user", text)),
        Message::Assistant { text, tool_calls, .. } if tool_calls.is_empty() => {
            Some(("assistant", text))
        }
        _ => None,
    });
    let said = said.chain([("user", turn.text())]);
    let messages = Vec::from_iter(said.map(|(role, text)| json!({"role": role, "content": text})));
    let own = if input.kind() == ValueKind::Map {
        input.clone()
    } else {
        context! {}
    };
    minijinja::value::merge_maps([context! {input, vars => input, messages}, own])
}

/// A text with the value of each variable that it has as `${NAME}`.
pub fn with_variables(text: &str) -> Result<String, String> {
    let mut pieces = text.split("${");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.try_fold(start, |filled, piece| {
        let (name, rest) = piece.split_once('}').ok_or("a `${` has no `}`")?;
        let value = env::var(name).map_err(|_| format!("the variable {name} is not set"))?;
        Ok(filled + &value + rest)
    })
}

fn check(template: &str) -> Result<(), String> {
    JINJA.template_from_str(template).map(drop).map_err(|error| error.to_string())
}

/// The names that a template reads.
pub fn names_in(template: &str) -> HashSet<String> {
    let parsed = JINJA.template_from_str(template);
    parsed.map(|template| template.undeclared_variables(false)).unwrap_or_default()
}

pub fn render(template: &str, values: &minijinja::Value) -> Result<String, String> {
    JINJA.render_str(template, values).map_err(|error| {
        let place = error.range().and_then(|range| template.get(range)).unwrap_or_default();
        format!("can't fill `{place}` in a template from this input: {}", error.kind())
    })
}
