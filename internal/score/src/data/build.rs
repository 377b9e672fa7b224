//! Builds a check's scorer by the table, once every key of it is known.

use std::sync::Arc;

use forge_harness_agent::Reply;
use forge_harness_core::{
    json_tree::{self, JsonEntry},
    nearest,
};

use super::{
    row::flag_of,
    table::{self, Entry, MODIFIERS, Takes},
    written::{Built, Context, DataScorer, WrittenCheck},
};
use crate::{Checking, ScoreError, checks, combine::not};

/// How many `not`, `any_of` and `all_of` may be inside one another.
const MAX_DEPTH: usize = 16;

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
    let check = WrittenCheck { argument, options, context, build };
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
