//! Decides whether a space between digits is inside one number, as in `12 400` and `1 1/2`, or
//! between two, as in `May 5 300 people came`.

use super::digits::{is_digit, is_fraction, last_word};

/// Words after which a number is a date or a position, and so does not continue past a space.
const LABELS: &str = "january february march april may june july august september october \
    november december jan feb mar apr jun jul aug sep sept oct nov dec \
    day week month quarter step page chapter row room";

/// More groups of digits than this are taken for a list.
const MOST_GROUPS: usize = 7;

/// Whether the digits that end `left` and those that start `right` belong to one number.
pub fn joins(left: &str, right: &str) -> bool {
    let tail = right.trim_start_matches(is_digit);
    if tail.starts_with(['/', '⁄']) || tail.starts_with(is_fraction) {
        let (lead, size) = last_digits(left);
        return size <= 3 && !ends_in_label(lead);
    }
    right[..right.len() - tail.len()].chars().count() == 3 && ends_in_groups(left)
}

/// Whether `text` ends with a number of its own that is written as `12` or `12 400`.
fn ends_in_groups(mut text: &str) -> bool {
    for _ in 1..MOST_GROUPS {
        let (lead, size) = last_digits(text);
        match lead.strip_suffix(' ').filter(|earlier| (1..=3).contains(&last_digits(earlier).1)) {
            Some(earlier) if size == 3 => text = earlier,
            // A list, such as `5 17 120`.
            Some(_) => return false,
            None => return size <= 3 && !ends_in_label(lead) && !is_attached(lead),
        }
    }
    false
}

/// Whether digits after `lead` are the end of something else: `B2`, `'19`, `10:30`, `12/05/24`.
/// A range such as `10 000-12 400` has a whole group before its dash.
fn is_attached(lead: &str) -> bool {
    let tied = lead.strip_suffix(['.', ':', '/', '-']).map_or(0, |rest| last_digits(rest).1);
    !matches!(tied, 0 | 3) || lead.ends_with(['\'', '’']) || !last_word(lead).1.is_empty()
}

fn ends_in_label(lead: &str) -> bool {
    let (_, word) = last_word(lead.trim_end_matches(' '));
    LABELS.split(' ').any(|label| word.eq_ignore_ascii_case(label))
}

/// The text before the digits that `text` ends with, and how many those are.
fn last_digits(text: &str) -> (&str, usize) {
    let lead = text.trim_end_matches(is_digit);
    (lead, text[lead.len()..].chars().count())
}
