//! Checks as data. One [table](table::TABLE) builds their scorers, the manual's list and a JSON Schema.

mod build;
mod columns;
mod describe;
mod placeholders;
mod row;
mod table;
#[cfg(test)]
mod tests;
mod written;

use std::{fmt, sync::Arc};

pub use describe::{checks_schema, checks_table};
use forge_harness_agent::Reply;
use forge_harness_core::{
    json::{Verbatim, WITH_ROW},
    json_tree,
};
use placeholders::{Unknown, fill};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, SeqAccess, Visitor};
use written::{Context, DataScorer};

use super::{Part, Scorer, Scoring, Signature, combine::all_of};

/// A row's own checks, which are the scorers under the same names and options.
///
/// ```
/// use forge_harness::prelude::*;
///
/// // {"input": "My database is locked.", "checks": [{"contains": "busy_timeout", "weight": 2}]}
/// #[derive(serde::Deserialize)]
/// struct Row {
///     input: String,
///     checks: Checks,
/// }
///
/// #[task(cases = "tests/data/support.jsonl")]
/// async fn questions(t: Trial, row: Row) -> Result<()> {
///     let reply = t.ask(&row.input).await?;
///     t.check(&reply, &row.checks);
///     Ok(())
/// }
/// # fn main() {}
/// ```
///
/// A column that is named for a scorer, such as `not contains`, is a check too, unless the row's
/// type has a field of that name.
#[derive(Clone, Default)]
#[must_use = "a scorer does nothing until it is given to `t.check`"]
pub struct Checks {
    context: Context,
    /// Each check's JSON, and its scorer.
    items: Vec<(Arc<str>, DataScorer)>,
}

impl Checks {
    /// Sets the judge of the checks that need one and name none.
    #[cfg(feature = "http")]
    pub fn judged_by(mut self, judge: &crate::Judge) -> Self {
        self.context.judge = Some(judge.clone());
        for (json, scorer) in &mut self.items {
            *scorer = build::build(json, &self.context).unwrap_or_else(|_| scorer.clone());
        }
        self
    }

    /// Whether there is no check.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Adds a check that is written for every row, in which `{{name}}` stands for that column.
    #[doc(hidden)]
    pub fn add_for_row(&mut self, json: &str) -> Result<(), String> {
        self.push(&fill(&self.context.row, json, "", Unknown::Refuse)?)
    }

    /// Why one of the checks could score no reply at all.
    #[doc(hidden)]
    pub fn fault(&self) -> Option<String> {
        self.items.iter().find_map(|(_, scorer)| build::fault(scorer)).map(|it| it.to_string())
    }

    /// Adds one of the row's own checks, whose text may well have braces of its own.
    fn add(&mut self, json: &str) -> Result<(), String> {
        self.push(&fill(&self.context.row, json, "", Unknown::Keep)?)
    }

    fn push(&mut self, json: &str) -> Result<(), String> {
        let scorer = build::build(json, &self.context)?;
        // The judge may yet be set, so only a bad argument is refused here.
        let fault = build::fault(&scorer);
        if let Some(error) = fault.filter(|it| it.kind() == crate::ScoreErrorKind::BadArgument) {
            return Err(error.to_string());
        }
        self.items.push((json.into(), scorer));
        Ok(())
    }

    fn scorers(&self) -> Vec<&DataScorer> {
        self.items.iter().map(|(_, scorer)| scorer).collect()
    }
}

impl Scorer for Checks {
    fn signature(&self) -> Signature {
        Signature { may_be_empty: true, ..all_of(self.scorers()).signature() }
    }

    fn score(&self, reply: &Reply) -> Scoring {
        all_of(self.scorers()).score(reply)
    }

    fn parts(&self, reply: &Reply) -> Vec<Part> {
        self.items.iter().flat_map(|(_, scorer)| scorer.parts(reply)).collect()
    }
}

impl fmt::Debug for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.items.iter().map(|(json, _)| json)).finish()
    }
}

impl<'de> Deserialize<'de> for Checks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(WITH_ROW, InRowOrAlone)
    }
}

const EXPECTED: &str = "a list of checks, such as [{\"contains\": \"yes\"}]";

struct InRowOrAlone;

impl<'de> Visitor<'de> for InRowOrAlone {
    type Value = Checks;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, list: D) -> Result<Checks, D::Error> {
        let mut checks = Checks::default();
        CheckList(&mut checks).deserialize(list).map(|()| checks)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut given: A) -> Result<Checks, A::Error> {
        let mut object = || given.next_element::<String>().map(Option::unwrap_or_default);
        let (row, columns) = columns::split(&object()?, &object()?).map_err(de::Error::custom)?;
        let mut checks = Checks::default();
        checks.context.row = row.into();
        for (column, json) in columns {
            checks
                .add(&json)
                .map_err(|why| de::Error::custom(format!("column `{column}`: {why}")))?;
        }
        given.next_element_seed(CheckList(&mut checks))?;
        Ok(checks)
    }
}

/// Adds the checks of a list, or of a cell that holds one in JSON.
struct CheckList<'a>(&'a mut Checks);

impl<'de> DeserializeSeed<'de> for CheckList<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, list: D) -> Result<(), D::Error> {
        list.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for CheckList<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(EXPECTED)
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_str<E: de::Error>(self, cell: &str) -> Result<(), E> {
        let items = json_tree::items(if cell.trim().is_empty() { "[]" } else { cell });
        let items = items.map_err(|_| E::invalid_value(de::Unexpected::Str(cell), &self))?;
        items.iter().try_for_each(|item| self.0.add(item.get())).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(OneCheck(self.0))?.is_some() {}
        Ok(())
    }
}

/// Adds a check while the deserializer is at it, so that an error has its place.
struct OneCheck<'a>(&'a mut Checks);

impl<'de> DeserializeSeed<'de> for OneCheck<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, check: D) -> Result<(), D::Error> {
        self.0.add(&Verbatim::deserialize(check)?.0).map_err(de::Error::custom)
    }
}
