//! One check as it is written: a scorer's name and argument, with its options and modifiers beside it.

use std::{borrow::Cow, str::FromStr, sync::Arc};

use forge_harness_agent::Reply;
use forge_harness_core::{
    json::Verbatim,
    json_tree::{self, JsonEntry},
    nearest,
};
use serde::de::DeserializeOwned;

use super::{
    row::RowValues,
    table::{self, Entry, MODIFIERS, Takes},
};
use crate::{Checking, ScoreError, Scorer, checks, combine::not};

pub type DataScorer = Arc<dyn Scorer + Send + Sync>;
pub type Built = Result<DataScorer, String>;

/// How many `not`, `any_of` and `all_of` may be inside one another.
const MAX_DEPTH: usize = 16;

/// What a check is built for.
#[derive(Clone, Default)]
pub struct Context {
    pub row: Arc<RowValues>,
    #[cfg(feature = "http")]
    pub judge: Option<crate::Judge>,
    /// Whether it is inside a `not`.
    pub is_negated: bool,
    depth: usize,
}

/// A check whose keys are all known.
pub struct WrittenCheck<'a> {
    /// JSON.
    argument: &'a str,
    options: Vec<JsonEntry<'a>>,
    pub context: Context,
}

/// The scorer of a check's JSON.
pub fn build(json: &str, context: &Context) -> Built {
    if context.depth > MAX_DEPTH {
        return Err(format!("checks are nested deeper than the limit of {MAX_DEPTH} levels"));
    }
    let mut options = match json_tree::string(json.trim()) {
        Ok(Some(name)) => vec![(name, serde_json::value::RawValue::NULL)],
        _ => json_tree::entries(json)
            .map_err(|_| format!("found {json}, expected a check such as `contains: yes`"))?,
    };
    let (at, entry, is_negated) = scorer_among(&options)?;
    let argument = options.remove(at).1.get();
    let known = || entry.options.iter().chain(&MODIFIERS).map(|(name, _)| *name);
    if let Some((key, _)) = options.iter().find(|(key, _)| !known().any(|name| name == key)) {
        let meant = nearest(key, known()).unwrap_or_default();
        return Err(format!("`{}` has no option `{key}`; the nearest is `{meant}`", entry.name));
    }
    let within = |why| format!("`{}`: {why}", entry.name);
    if entry.takes == Takes::Nothing && argument != "null" && flag_of(argument) != Some(true) {
        return Err(within(format!("it takes no value, and has {argument}")));
    }
    let mut context = Context { depth: context.depth + 1, ..context.clone() };
    context.is_negated |= is_negated || entry.name == "not";
    let check = WrittenCheck { argument, options, context };
    let scorer = (entry.build)(&check).map_err(within)?;
    check.modify(if is_negated { Arc::new(not(scorer)) } else { scorer }).map_err(within)
}

/// Which key names the scorer, its entry, and whether the name starts with `not`.
fn scorer_among(keys: &[JsonEntry<'_>]) -> Result<(usize, &'static Entry, bool), String> {
    let mut named =
        keys.iter().enumerate().filter_map(|(at, (key, _))| Some((at, table::find(key)?)));
    match (named.next(), named.next()) {
        (Some((at, (entry, is_negated))), None) => Ok((at, entry, is_negated)),
        (Some((first, _)), Some((second, _))) => Err(format!(
            "`{}` and `{}` are two checks; make each an item of the list",
            keys[first].0, keys[second].0
        )),
        (None, _) => {
            let is_option = |key: &str| {
                let options = table::TABLE.iter().flat_map(|entry| entry.options);
                options.chain(&MODIFIERS).any(|(name, _)| *name == key)
            };
            let unknown = keys.iter().map(|(key, _)| key).find(|key| !is_option(key));
            let unknown = unknown
                .ok_or("it names no check; an option goes beside the check that it is for")?;
            let meant = nearest(unknown, table::names().iter().map(String::as_str));
            Err(format!(
                "there is no check `{unknown}`; the nearest is `{}`",
                meant.unwrap_or_default()
            ))
        }
    }
}

/// The error that a scorer gives at once for any reply. No judge or worker is asked.
pub fn fault(scorer: &DataScorer) -> Option<ScoreError> {
    let reply = Reply::new("0").answering("?").with_usage(0, 0).with_cost(0.0);
    checks(scorer, &reply).into_iter().find_map(|checking| match checking {
        Checking::Ready(result) => result.err(),
        Checking::Pending(_) => None,
    })
}

/// A string's text, or any other JSON as it is written. `None` for null.
pub fn text_of(json: &str) -> Option<String> {
    let text = json_tree::string(json).ok().flatten();
    (json != "null").then(|| text.map_or_else(|| json_tree::compact(json), Cow::into_owned))
}

/// What a value means as a bool, in a file or in a cell.
pub fn flag_of(json: &str) -> Option<bool> {
    forge_harness_core::parse_bool(&text_of(json)?)
}

impl WrittenCheck<'_> {
    /// The argument, if it is a text, a number or a bool.
    pub fn text(&self) -> Result<String, String> {
        match self.argument.as_bytes() {
            [b'[', ..] => {
                Err("it takes one text, and has a list; put a text that starts with `[` in quotes"
                    .into())
            }
            [b'{', ..] => {
                Err("it takes a text, and has an object; put a text with `: ` or `{` in quotes"
                    .into())
            }
            _ => self.any_text(),
        }
    }

    /// The argument's text, or the JSON of a list or an object.
    pub fn any_text(&self) -> Result<String, String> {
        text_of(self.argument).ok_or_else(|| "it needs a value".into())
    }

    /// The argument as the JSON of a list, or as one text that can't be meant as several.
    pub fn texts(&self) -> Result<String, String> {
        let text = self.any_text()?;
        match !text.trim_start().starts_with('[') && text.contains([',', ';', '|', '\n']) {
            true => {
                Err(format!("is {text:?} one text or several? Write a list, as in [\"a\", \"b\"]"))
            }
            false => Ok(text),
        }
    }

    /// The argument as a number or the like.
    pub fn parsed<T: FromStr<Err: std::fmt::Display>>(&self) -> Result<T, String> {
        parse(&self.text()?)
    }

    /// The argument as a structure. A text is taken for its JSON, as a cell has to be.
    pub fn structure<T: DeserializeOwned>(&self) -> Result<T, String> {
        structure(self.argument)
    }

    /// The checks that the argument lists.
    pub fn list(&self) -> Result<Vec<DataScorer>, String> {
        let items: Vec<Verbatim> = self.structure()?;
        items.iter().map(|item| build(&item.0, &self.context)).collect()
    }

    /// The check that the argument is.
    pub fn inner(&self) -> Built {
        build(&self.structure::<Verbatim>()?.0, &self.context)
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().find(|(key, _)| key == name).map(|(_, value)| value.get())
    }

    /// An option that is a structure.
    pub fn structure_of<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        self.option(name).map(structure).transpose().map_err(|why| format!("`{name}`: {why}"))
    }

    /// An option that is a number, a text or the like.
    pub fn value_of<T: FromStr<Err: std::fmt::Display>>(
        &self,
        name: &str,
    ) -> Result<Option<T>, String> {
        let value = self.option(name).map(|json| parse(&text_of(json).ok_or("it needs a value")?));
        value.transpose().map_err(|why| format!("`{name}`: {why}"))
    }

    /// Applies `set` if the option `name` is true.
    pub fn flag<S>(&self, scorer: S, name: &str, set: fn(S) -> S) -> Result<S, String> {
        match self.option(name).map(|json| flag_of(json).ok_or(json)) {
            Some(Err(json)) => Err(format!("`{name}` is true or false, and not {json}")),
            Some(Ok(true)) => Ok(set(scorer)),
            Some(Ok(false)) | None => Ok(scorer),
        }
    }

    /// Applies `set` with the option `name`, if that is given.
    pub fn value<S, T>(&self, scorer: S, name: &str, set: fn(S, T) -> S) -> Result<S, String>
    where
        T: FromStr<Err: std::fmt::Display>,
    {
        Ok(self.value_of(name)?.into_iter().fold(scorer, set))
    }

    fn modify(&self, scorer: DataScorer) -> Built {
        let scorer = self.value(scorer, "pass_mark", |it, mark| Arc::new(it.pass_mark(mark)))?;
        let scorer = self.value(scorer, "weight", |it, weight| Arc::new(it.weight(weight)))?;
        let scorer = self.value(scorer, "named", |it, name: String| Arc::new(it.named(name)))?;
        self.flag(scorer, "critical", |it| Arc::new(it.critical()))
    }
}

fn parse<T: FromStr<Err: std::fmt::Display>>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|why| format!("can't read {text:?}: {why}"))
}

fn structure<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let text = json_tree::string(json).ok().flatten();
    let json =
        text.as_deref().filter(|text| text.trim_start().starts_with(['[', '{'])).unwrap_or(json);
    serde_json::from_str(json).map_err(|error| {
        // The position is in this value, and not in the file.
        let position = format!(" at line {} column {}", error.line(), error.column());
        error.to_string().replace(&position, "")
    })
}
