//! One check as it is written: a scorer's name and argument, with its options and modifiers beside it.

use std::{str::FromStr, sync::Arc};

use forge_harness_core::{
    json::Verbatim,
    json_tree::{self, JsonEntry},
};
use serde::de::DeserializeOwned;

use super::row::{RowValues, flag_of, text_of};
use crate::Scorer;

pub type DataScorer = Arc<dyn Scorer + Send + Sync>;
pub type Built = Result<DataScorer, String>;

/// What a check is built for.
#[derive(Clone, Default)]
pub struct Context {
    pub row: Arc<RowValues>,
    #[cfg(feature = "http")]
    pub judge: Option<crate::Judge>,
    /// Whether it is inside a `not`.
    pub is_negated: bool,
    pub depth: usize,
}

/// A check whose keys are all known.
pub struct WrittenCheck<'a> {
    /// JSON.
    pub argument: &'a str,
    pub options: Vec<JsonEntry<'a>>,
    pub context: Context,
    /// Builds the checks inside this one.
    pub build: fn(&str, &Context) -> Built,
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
        items.iter().map(|item| (self.build)(&item.0, &self.context)).collect()
    }

    /// The check that the argument is.
    pub fn inner(&self) -> Built {
        (self.build)(&self.structure::<Verbatim>()?.0, &self.context)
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

    /// Applies the options that every check has.
    pub fn modify(&self, scorer: DataScorer) -> Built {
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
