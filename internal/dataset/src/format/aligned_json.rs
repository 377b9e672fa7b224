//! YAML and TOML are rewritten as JSON with each value on the line that it had. The JSON reader
//! then serves them too, and the lines in its messages are those of the file.

use serde::de::IgnoredAny;

#[derive(Default)]
pub struct AlignedJson {
    pub text: String,
    line_breaks: usize,
}

impl AlignedJson {
    /// Moves down to `line`, unless already past it.
    pub fn go_to(&mut self, line: usize) {
        while self.line_breaks + 1 < line {
            self.text.push('\n');
            self.line_breaks += 1;
        }
    }

    /// Writes the comma before an item or a key, unless it is the first of its list or object.
    pub fn separate(&mut self) {
        if !matches!(self.text.as_bytes().trim_ascii_end(), [.., b'[' | b'{']) {
            self.text.push(',');
        }
    }

    pub fn key(&mut self, key: &str) {
        self.separate();
        self.string(key);
        self.text.push(':');
    }

    pub fn string(&mut self, text: &str) {
        let (bytes, mut plain) = (text.as_bytes(), 0);
        // A plain loop, which in a debug build is several times as fast as serde_json's.
        while plain < bytes.len() && !matches!(bytes[plain], ..b' ' | b'"' | b'\\') {
            plain += 1;
        }
        if plain == bytes.len() {
            self.text.push('"');
            self.text.push_str(text);
            self.text.push('"');
        } else {
            self.text += &serde_json::to_string(text).expect("any text can be a JSON string");
        }
    }

    /// Writes a number as it was spelled. One that JSON can't spell, like `0010`, becomes a string.
    pub fn number_or_string(&mut self, text: &str) {
        let is_number = matches!(text.as_bytes(), [b'-' | b'0'..=b'9', ..])
            && serde_json::from_str::<IgnoredAny>(text).is_ok();
        if is_number { self.text.push_str(text) } else { self.string(text) }
    }
}
