//! A remote's URL, whose credentials only git may see.

use std::{fmt, ops::Range, path::Path};

use serde::Deserialize;

/// `Display` leaves out the credentials.
#[derive(Clone, Deserialize)]
pub struct RemoteUrl(String);

impl RemoteUrl {
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// If this is a relative path, resolves it against `folder`.
    pub fn make_absolute(&mut self, folder: &Path) {
        if !self.0.contains(':') {
            self.0 = folder.join(&self.0).to_string_lossy().into();
        }
    }

    /// Removes this URL's password and any URL's credentials from git's output.
    pub fn redact(&self, text: &str) -> String {
        let credentials = credentials(&self.0).map(|range| self.0[range].trim_end_matches('@'));
        match credentials.and_then(|it| it.split_once(':')) {
            Some((_, password)) if !password.is_empty() => {
                without_credentials(text).replace(password, "[redacted]")
            }
            _ => without_credentials(text),
        }
    }
}

impl fmt::Display for RemoteUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_credentials(&self.0))
    }
}

/// `text` without the user and password of any URL in it. The user is often a token.
pub fn without_credentials(text: &str) -> String {
    let clean = |word: &str| match credentials(word) {
        Some(range) => [&word[..range.start], &word[range.end..]].concat(),
        None => word.into(),
    };
    text.split_inclusive(char::is_whitespace).map(clean).collect()
}

/// Where a URL's credentials are: up to the last `@`, since people paste passwords with `/` and `@` in them.
fn credentials(url: &str) -> Option<Range<usize>> {
    let start = url.find("://")? + 3;
    let has_host = !url[start..].starts_with('/');
    Some(start..start + url[start..].rfind('@').filter(|_| has_host)? + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_hidden_however_git_quotes_them() {
        let remote = RemoteUrl("https://bot:a/b@c@example.com/x.git".into());
        assert_eq!(remote.to_string(), "https://example.com/x.git");
        let said = remote.redact("no Password for 'https://token@example.com':\nbad a/b@c");
        assert_eq!(said, "no Password for 'https://example.com':\nbad [redacted]");
        for plain in ["git@example.com:x.git", "file:///a@b/x.git", "/srv/x.git"] {
            assert_eq!(RemoteUrl(plain.into()).to_string(), plain);
        }
    }
}
