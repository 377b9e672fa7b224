//! The columns of a row that are checks.

use forge_harness_core::{json_tree, near_miss};
use serde_json::json;

use super::{
    row::{RowValues, flag_of, fold, text_of},
    table,
};

/// Splits a row into its values, and its columns that are checks, each with that check's JSON.
/// Only the `unlisted` ones can be checks.
pub fn split(row: &str, unlisted: &str) -> Result<(RowValues, Vec<(String, String)>), String> {
    let entries = |object| json_tree::entries(object).map_err(|error| error.to_string());
    let (mut checks, mut values) = (Vec::new(), entries(row)?);
    for (column, value) in entries(unlisted)? {
        let Some((name, takes_nothing)) = check_named(&column)? else { continue };
        values.retain(|(other, _)| *other != column);
        let text = text_of(value.get()).unwrap_or_default();
        let is_off = takes_nothing && flag_of(value.get()) == Some(false);
        if !text.trim().is_empty() && !is_off {
            checks.push((column.into(), format!("{{{}:{value}}}", json!(name))));
        }
    }
    // So that the order of the columns makes no difference.
    checks.sort();
    let values = values.into_iter().map(|(name, value)| (name.into(), value.get().into()));
    Ok((RowValues(values.collect()), checks))
}

/// The check that a column is named for, and whether it takes no argument. A number may follow
/// the name, so that a sheet can have a check twice.
fn check_named(column: &str) -> Result<Option<(String, bool)>, String> {
    let name = column.trim_end_matches(|c: char| c.is_ascii_digit() || " _-.".contains(c));
    if let Some((entry, _)) = table::find(name) {
        return Ok(Some((name.into(), entry.takes == table::Takes::Nothing)));
    }
    let plain = format!(" {} ", name.to_lowercase().replace(['_', '-'], " "));
    let plain =
        [" does ", " must ", " should "].iter().fold(plain, |it, verb| it.replace(verb, " "));
    if let Some(meant) = near_miss(&plain, table::names().iter().map(String::as_str)) {
        return Err(format!(
            "the column `{column}` looks like the check `{meant}`, but has no effect; rename it"
        ));
    }
    let is_of_checks = ["check", "assert", "asserts", "assertions", "ignorecase", "passmark"];
    match is_of_checks.contains(&&*fold(name)) {
        true => {
            Err(format!("`{column}` has no effect here; checks and their options go in `checks`"))
        }
        false => Ok(None),
    }
}
