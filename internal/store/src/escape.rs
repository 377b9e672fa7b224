//! Escapes text from agents and datasets, so that it can't control a terminal or a CI runner.

use std::borrow::Cow;

use forge_harness_core::cut;

/// `text` on one line, without terminal escapes, changes of writing direction or `##[commands]`.
///
/// A runner also obeys a `::command` at the start of a line, so print something before this.
pub fn line(text: &str) -> Cow<'_, str> {
    let plain = |byte: &u8| matches!(byte, b' '..=b'~') && *byte != b'#';
    if text.as_bytes().iter().all(plain) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '[' if escaped.ends_with("##") => escaped.push_str("\\["),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => escaped.extend(c.escape_unicode()),
            c if c.is_control() => escaped.extend(c.escape_default()),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

/// Escapes each [`line()`] of `text`. All but the first start with `indent` spaces and a bar.
pub fn block(text: &str, indent: usize) -> String {
    let lines: Vec<_> =
        text.lines().map(|text| line(&text.replace('\t', "    ")).into_owned()).collect();
    lines.join(&format!("\n{:indent$}| ", ""))
}

/// Escapes the strings in compact JSON, without changing its value.
pub fn json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '#' | '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
            }
            c => escaped.push(c),
        }
    }
    escaped
}

/// At most `chars` characters of `text`, and a count of the bytes left out.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match cut(text, chars) {
        (head, 0) => head,
        (head, more) => format!("{head}… ({more} more bytes)").into(),
    }
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "_-:./".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_commands_become_text() {
        assert_eq!(line("a\x1b[2J\r##[error]\u{202e}é"), r"a\u{1b}[2J\r##\[error]\u{202e}é");
        assert_eq!(block("one\r\n::error::two", 2), "one\n  | ::error::two");
    }

    #[test]
    fn clips_between_characters() {
        assert_eq!(clip("猫猫猫", 1), "猫… (6 more bytes)");
        assert_eq!(clip("猫", 1), "猫");
    }

    #[test]
    fn a_cut_leaves_no_start_of_a_key() {
        let key = "zq-7c1e09b4d2aa53f86e10";
        let _known = forge_harness_core::Secret::new(key);
        let clipped = clip(&format!("key {key}"), 15).into_owned();
        assert!(clipped.starts_with("key ") && !clipped.contains("zq-"), "{clipped}");
    }

    #[test]
    fn a_shell_sees_one_word() {
        assert_eq!(shell_word("git::push"), "git::push");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }
}
