//! YAML and TOML are rewritten as JSON with each value on the line that it had. The JSON reader
//! then serves them too, and the lines in its messages are those of the file.

use crate::{DatasetError, error::Result};

/// JSON text that is being written, and the line that it has reached.
pub struct AlignedJson {
    pub text: String,
    line: usize,
}

impl AlignedJson {
    pub fn new() -> Self {
        Self { text: String::new(), line: 1 }
    }

    /// Moves down to `line`, unless already past it.
    pub fn go_to(&mut self, line: usize) {
        while self.line < line {
            self.text.push('\n');
            self.line += 1;
        }
    }

    pub fn string(&mut self, text: &str) -> Result<()> {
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
            self.text += &serde_json::to_string(text).map_err(DatasetError::new)?;
        }
        Ok(())
    }

    /// Writes a number as it was spelled. One that JSON can't spell, like `0010`, becomes a string.
    pub fn number_or_string(&mut self, text: &str) -> Result<()> {
        let is_number = matches!(text.as_bytes(), [b'-' | b'0'..=b'9', ..])
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        if !is_number {
            return self.string(text);
        }
        self.text.push_str(text);
        Ok(())
    }
}
