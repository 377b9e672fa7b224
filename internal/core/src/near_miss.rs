//! Tells a misspelt name from one that means something else.

/// The one of `names` that `written` was probably meant to be.
///
/// Case, punctuation and a leading `is` or `has` don't count. Beyond that a name may be one edit
/// away, or two if it is long. Too many real words are one edit from a short name, so there only a
/// plural counts.
pub fn near_miss<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = letters(written);
    let spellings = ["", "is", "has"].map(|prefix| written.strip_prefix(prefix));
    let slips_from = |name: &str| {
        let name = letters(name);
        let slips = spellings.iter().flatten().filter_map(|written| {
            let slips = strsim::osa_distance(written, &name);
            let is_near = match name.len() {
                ..5 => written.trim_end_matches('s') == name.trim_end_matches('s'),
                5..10 => slips <= 1,
                _ => slips <= 2,
            };
            is_near.then_some(slips)
        });
        slips.min()
    };
    let near = names.into_iter().filter_map(|name| Some((slips_from(name)?, name)));
    near.min().map(|(_, name)| name)
}

/// The one of `names` that is spelt most like `written`, however unlike that is. The first parts of
/// a name such as `task::row` may have been left out.
pub fn nearest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    names.into_iter().min_by_key(|name| {
        let endings = name.match_indices("::").map(|(at, _)| &name[at + 2..]).chain([*name]);
        endings.map(|ending| strsim::osa_distance(written, ending)).min()
    })
}

fn letters(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_near_and_another_word_is_not() {
        let meant = |written| near_miss(written, ["critical", "min_score", "tags", "concurrency"]);
        for written in ["is_critical", "Critical?", "critcal", "cirtical"] {
            assert_eq!(meant(written), Some("critical"), "{written}");
        }
        assert_eq!(meant("MINSCORE"), Some("min_score"));
        assert_eq!(meant("concurancy"), Some("concurrency"));
        assert_eq!(meant("tag"), Some("tags"));
        for written in ["clinical", "criteria", "max_score", "task", "bags", "is", ""] {
            assert_eq!(meant(written), None, "{written}");
        }
    }
}
