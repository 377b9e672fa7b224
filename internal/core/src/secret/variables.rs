//! Which environment variables hold keys.

use std::{env, fs, path::Path};

use percent_encoding::percent_decode_str;

use super::is_placeholder;
use crate::package;

/// The variables of the `.env` files that an agent may load, then those of the process.
pub fn all() -> impl Iterator<Item = (String, String)> {
    let own = env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()));
    dotenv_variables(&package::path(Path::new(""))).into_iter().chain(own)
}

pub fn keys_in(name: &str, value: &str) -> Vec<String> {
    let mut keys = passwords_in(value);
    keys.extend(labelled_in(value).map(String::from));
    if name.to_ascii_uppercase().contains("WEBHOOK") && value.contains("://") {
        keys.extend(value.rsplit('/').next().filter(|it| looks_random(it)).map(String::from));
    }
    let path = Path::new(value);
    if names_a_key(name) && !(path.is_absolute() && path.exists()) {
        keys.push(value.trim().into());
    }
    keys
}

/// Whether the name of a variable or header suggests that its value is a key.
pub fn names_a_key(variable: &str) -> bool {
    const WORDS: [&str; 6] = ["KEY", "KEYS", "PASS", "PAT", "PWD", "CREDENTIALS"];
    /// Also at the end of a word, as in `PGPASSWORD`.
    const ENDINGS: [&str; 8] =
        ["APIKEY", "ACCESSKEY", "SECRETKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE"];
    /// The variable says something about a key, as `TOKEN_URL` does.
    const ABOUT: [&str; 10] =
        ["DIR", "ENDPOINT", "FILE", "HEADER", "ID", "NAME", "PATH", "TYPE", "URI", "URL"];
    /// Only as the last word: `AUTH_MODE` is no key.
    const LAST: [&str; 4] = ["AUTH", "AUTHORIZATION", "COOKIE", "SIG"];
    let mut name = String::new();
    for (letter, next) in variable.chars().zip(variable.chars().skip(1).chain([' '])) {
        name.push(letter.to_ascii_uppercase());
        // As in `AccountKey`.
        name.extend((letter.is_lowercase() && next.is_uppercase()).then_some('_'));
    }
    let mut words = name.split(|c: char| !c.is_ascii_alphabetic()).filter(|it| !it.is_empty());
    let is_key = |word: &str| WORDS.contains(&word) || ENDINGS.iter().any(|it| word.ends_with(it));
    let last = words.clone().next_back().unwrap_or_default();
    name != "PWD" && (LAST.contains(&last) || (words.any(is_key) && !ABOUT.contains(&last)))
}

/// What follows a key's name in a list of headers or in JSON.
fn labelled_in(value: &str) -> impl Iterator<Item = &str> {
    let separates = |c: char| c.is_whitespace() || r#":=,;&?"'{}[]"#.contains(c);
    let is_scheme = |word: &str| ["bearer", "basic"].iter().any(|it| word.eq_ignore_ascii_case(it));
    let words = value.split(separates).filter(move |word| !word.is_empty() && !is_scheme(word));
    // In a list of folders, one may have such a name.
    let is_label = |word: &str| !word.contains(['/', '\\']) && names_a_key(word);
    let pairs = words.clone().zip(words.skip(1));
    pairs.filter(move |(label, key)| looks_random(key) && is_label(label)).map(|(_, key)| key)
}

/// Whether a word looks like a key, for places where ordinary words stand as well.
fn looks_random(text: &str) -> bool {
    text.len() >= 16 && text.contains(|c: char| c.is_ascii_digit())
}

/// The passwords of the URLs and connection strings in a value.
fn passwords_in(value: &str) -> Vec<String> {
    let mut passwords = Vec::new();
    let logins = value.split("://").skip(1).filter_map(|rest| {
        let login = rest.split(char::is_whitespace).next()?.rsplit_once('@')?.0;
        // A token may stand alone, in the place of the user's name.
        let is_token = looks_random(login) && !login.contains('/');
        login.split_once(':').or(is_token.then_some(("", login)))
    });
    // If a slash comes before the `@`, this is `host:port/path` and no login.
    for (_, password) in logins.filter(|(user, _)| !user.contains('/')) {
        if password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok()) {
            continue;
        }
        passwords.push(percent_decode_str(password).decode_utf8_lossy().into());
        // One that is also an ordinary word is hidden only where it stands in a URL.
        let is_word = is_placeholder(password);
        passwords.push(if is_word { format!(":{password}@") } else { password.into() });
    }
    let settings = value.split(['?', '&', ';', ' ', '\n']).filter_map(|it| it.split_once('='));
    passwords.extend(settings.filter(|(name, _)| names_a_key(name)).map(|(_, key)| key.into()));
    passwords
}

const DOTENV_FILES: &str = ".envrc .env .env.local .env.development .env.development.local \
    .env.production .env.production.local .env.test .env.test.local";

/// The variables in the files of a folder and its ancestors. The nearest come last.
fn dotenv_variables(folder: &Path) -> Vec<(String, String)> {
    let folders: Vec<_> = folder.ancestors().collect();
    let files =
        folders.iter().rev().flat_map(|it| DOTENV_FILES.split(' ').map(|name| it.join(name)));
    // `.env` may also be a virtual environment's folder, or a password manager's pipe.
    let texts = files.filter(|file| file.is_file()).flat_map(fs::read);
    texts.flat_map(|text| parse_dotenv(&String::from_utf8_lossy(&text))).collect()
}

/// Loaders differ over quotes, `$` and lines that don't parse. So this takes every value as it is
/// written, and no line can hide the ones after it.
fn parse_dotenv(text: &str) -> Vec<(String, String)> {
    let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
    starts.filter_map(|start| assignment(&text[start..])).collect()
}

/// The assignment on the first line. A quoted value may go on over the next ones.
fn assignment(text: &str) -> Option<(String, String)> {
    let equals = text.lines().next()?.find('=')?;
    // The name may follow `export`, a byte order mark, or a `#`: a commented-out key may still be
    // valid.
    let name = text[..equals].trim_end().rsplit([' ', '\t', '#', '\u{feff}']).next()?;
    let rest = text[equals + 1..].trim_start_matches([' ', '\t']);
    let quoted = ['"', '\''].into_iter().find_map(|quote| {
        let inside = rest.strip_prefix(quote)?;
        let (end, _) = inside.match_indices(quote).find(|it| !inside[..it.0].ends_with('\\'))?;
        Some(&inside[..end])
    });
    let value = quoted.or_else(|| Some(rest.lines().next()?.split(" #").next()?.trim()))?;
    Some((name.into(), value.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_keys_from_what_is_only_about_them() {
        let keys = "API_KEY openai_api_key OPENAI_API_KEY_2 OPENAI_API_KEY_PROD PGPASSWORD TOKEN \
                    AWS_SECRET_ACCESS_KEY SECRET_KEY_BASE GH_PAT MYSQL_PWD npm_config__authToken \
                    openaiKey BASIC_AUTH";
        let others = "PWD OLDPWD PATH MAX_TOKENS TOKEN_URL API_KEY_FILE KEYBOARD MONKEY KEY_NAME \
                      AUTH_MODE SSH_AUTH_SOCK";
        assert_eq!(keys.split_whitespace().find(|name| !names_a_key(name)), None);
        assert_eq!(others.split_whitespace().find(|name| names_a_key(name)), None);
    }

    #[test]
    fn passwords_are_found_in_urls_and_connection_strings() {
        let found = |value| keys_in("DATABASE", value);
        assert_eq!(found("postgres://app:p%40ss-w0rd@db:5432/app"), ["p@ss-w0rd", "p%40ss-w0rd"]);
        assert_eq!(found("redis://:postgres@db"), ["postgres", ":postgres@"]);
        assert_eq!(found("Server=db;Password=0c51e2a7;Port=1"), ["0c51e2a7"]);
        assert_eq!(found("https://host/v1?api-key=0c51e2a7&v=2"), ["0c51e2a7"]);
        assert_eq!(found("https://host:8080/@scope/name https://host/a:b@c"), [""; 0]);
    }

    #[test]
    fn values_are_taken_as_written_whatever_stands_before() {
        let text = "\u{feff}A=it's $5 # note\r\nuse flake\nB=\"open\nexport C = 'x\ny' # z\n#D=old";
        let expected = [("A", "it's $5"), ("B", "\"open"), ("C", "x\ny"), ("D", "old")];
        assert_eq!(parse_dotenv(text), expected.map(|(name, value)| (name.into(), value.into())));
    }
}
