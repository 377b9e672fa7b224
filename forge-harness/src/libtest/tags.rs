//! `FORGE_TAGS`, which selects cases by their tags.

use std::{collections::BTreeSet, env, sync::Arc};

use forge_harness_core::near_miss;
use forge_harness_store::escape;

use super::arguments::CommandLine;
use crate::suite::{Invalid, Suite, SuiteCase};

/// `smoke,safety,-slow`: the cases that have either of the first two tags, and not the third.
pub struct TagFilter {
    wanted: Vec<String>,
    unwanted: Vec<String>,
}

impl TagFilter {
    /// Refuses a wanted tag that no case has, since a misspelt one would select nothing and pass.
    pub fn from_env(suite: &Suite) -> Result<Option<Self>, Invalid> {
        let Some(text) = env::var_os("FORGE_TAGS").filter(|text| !text.is_empty()) else {
            return Ok(None);
        };
        let (known, text) = (tags_of(suite), text.to_string_lossy());
        let mut filter = Self { wanted: Vec::new(), unwanted: Vec::new() };
        for tag in text.split(',').map(str::trim).filter(|tag| !tag.is_empty()) {
            match tag.strip_prefix('-') {
                _ if known.contains(tag) => filter.wanted.push(tag.into()),
                Some(tag) => filter.unwanted.push(tag.into()),
                None => {
                    let hint = near_miss(tag, known.iter().map(|tag| &**tag));
                    let hint =
                        hint.map(|tag| format!("; did you mean `{tag}`?")).unwrap_or_default();
                    return Err(Invalid(format!("FORGE_TAGS: no case has the tag `{tag}`{hint}")));
                }
            }
        }
        Ok(Some(filter))
    }

    pub fn selects(&self, case: &SuiteCase) -> bool {
        let tags = case.for_gate().tags;
        let has_any =
            |these: &[String]| tags.iter().any(|tag| these.iter().any(|it| **it == **tag));
        (self.wanted.is_empty() || has_any(&self.wanted)) && !has_any(&self.unwanted)
    }
}

/// A hint for each filter on the command line that matches no id but is the name of a tag.
pub fn hints(suite: &Suite, arguments: &CommandLine) -> Vec<String> {
    let filters = arguments.filters().map(|filter| (filter, ""));
    let filters = filters.chain(arguments.mimic.skip.iter().map(|filter| (filter, "-")));
    let in_no_id = |filter: &str| !suite.cases.iter().any(|case| case.id.contains(filter));
    let tags = filters.filter(|(it, _)| in_no_id(it) && tags_of(suite).contains(it.as_str()));
    let hint = |(tag, sign)| {
        let value = escape::shell_word(&format!("{sign}{tag}")).into_owned();
        format!("`{tag}` is a tag, and filters look at ids; set FORGE_TAGS={value}")
    };
    tags.map(hint).collect()
}

fn tags_of(suite: &Suite) -> BTreeSet<Arc<str>> {
    let of_ignored = suite.ignored.iter().flat_map(|task| task.tags).map(|&tag| tag.into());
    suite.cases.iter().flat_map(|case| case.for_gate().tags).chain(of_ignored).collect()
}
