//! Where a new suite gets `forge-harness` from: the same place as this command, so the two match.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use forge_harness_core::Git;
use reqwest::Url;
use toml_edit::{DocumentMut, InlineTable};

/// The library's folder in a checkout.
const LIBRARY: &str = "forge-harness";

#[derive(Debug, PartialEq)]
pub enum HarnessSource {
    Git {
        url: String,
        rev: Option<String>,
    },
    /// A checkout on this machine.
    Path(PathBuf),
    Registry,
}

impl HarnessSource {
    pub fn of_this_command() -> Self {
        // Set for the binaries of a release, in whose tag the action knows their digests.
        if let Some(url) = option_env!("FORGE_RELEASE_URL") {
            let tag = concat!("v", env!("CARGO_PKG_VERSION"));
            return Self::Git { url: url.into(), rev: Some(tag.into()) };
        }
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
        match installed_from().as_deref().and_then(Self::git) {
            Some(git) => git,
            None => match Self::at(&checkout) {
                Ok(path) => Self::origin_of(&checkout).unwrap_or(path),
                Err(_) => Self::Registry,
            },
        }
    }

    pub fn at(checkout: &Path) -> Result<Self> {
        let has_library = checkout.join(LIBRARY).join("Cargo.toml").exists();
        ensure!(has_library, "{} is no checkout of Forge Harness", checkout.display());
        Ok(Self::Path(checkout.into()))
    }

    /// Reads cargo's name for a source, such as `git+https://host/repo?branch=main#commit`.
    fn git(source: &str) -> Option<Self> {
        let (url, rev) = source.strip_prefix("git+")?.rsplit_once('#')?;
        let url = url.split_once('?').map_or(url, |(url, _)| url);
        Some(Self::Git { url: shared(url).unwrap_or(url.into()), rev: Some(rev.into()) })
    }

    /// Where a checkout was cloned from, at the last of its commits that is known to be there.
    fn origin_of(checkout: &Path) -> Option<Self> {
        let git = |words: &str| Git::at(checkout).run(words, &[]).ok();
        // A copy inside another repository has that one's remote.
        checkout.join(".git").exists().then_some(())?;
        let url = shared(&git("config --get remote.origin.url")?)?;
        let branches = git("for-each-ref --format=%(objectname) refs/remotes/origin")?;
        let rev = git(format!("merge-base HEAD {}", branches.replace('\n', " ")).trim_end());
        let rev = rev.or_else(|| git("rev-parse HEAD"));
        Some(Self::Git { url, rev })
    }

    /// Whether another machine could get it.
    pub fn is_shared(&self) -> bool {
        match self {
            Self::Git { url, .. } => shared(url).is_some(),
            Self::Path(_) => false,
            Self::Registry => true,
        }
    }

    pub fn dependency(&self) -> InlineTable {
        match self {
            Self::Git { url, rev } => {
                let rev = rev.as_deref().map(|rev| ("rev", rev));
                [("git", url.as_str())].into_iter().chain(rev).collect()
            }
            Self::Path(checkout) => {
                [("path", &*checkout.join(LIBRARY).to_string_lossy())].into_iter().collect()
            }
            Self::Registry => [("version", env!("CARGO_PKG_VERSION"))].into_iter().collect(),
        }
    }
}

/// A remote's URL as cargo takes it, without a login. `None` for a folder of this machine.
fn shared(remote: &str) -> Option<String> {
    let mut url = match remote.split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(remote).ok()?,
        // One letter is a Windows drive.
        (host, _) if host.len() == 1 || host.contains('/') => return None,
        (host, path) => {
            Url::parse(&format!("ssh://{host}/{}", path.trim_start_matches('/'))).ok()?
        }
    };
    match url.scheme() {
        "file" => return None,
        // A GitHub runner has no key for SSH.
        "ssh" if url.host_str() == Some("github.com") => {
            return Some(format!("https://github.com{}", url.path()));
        }
        "ssh" => {}
        _ => url.set_username("").ok()?,
    }
    url.set_password(None).ok()?;
    url.set_query(None);
    Some(url.into())
}

/// The source that this command was installed from. `cargo install` lists each package as
/// `name version (source)` beside the `bin` folder.
fn installed_from() -> Option<String> {
    let list = env::current_exe().ok()?.parent()?.with_file_name(".crates.toml");
    let list: DocumentMut = fs::read_to_string(list).ok()?.parse().ok()?;
    let this = concat!(env!("CARGO_PKG_NAME"), " ", env!("CARGO_PKG_VERSION"), " (");
    let mut packages = list.get("v1")?.as_table()?.iter();
    packages.find_map(|(package, _)| Some(package.strip_prefix(this)?.strip_suffix(')')?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_is_shared_unless_it_is_a_folder() {
        for (remote, url) in [
            ("ssh://git@github.com:22/a/b.git", "https://github.com/a/b.git"),
            ("git@git.example:a/b", "ssh://git@git.example/a/b"),
            ("https://token@git.example:8443/a/b?token=x", "https://git.example:8443/a/b"),
        ] {
            assert_eq!(shared(remote).as_deref(), Some(url));
        }
        for folder in ["/srv/b.git", "../b", "./a:b", r"C:\git\b", "file:///srv/b"] {
            assert_eq!(shared(folder), None, "{folder}");
        }
    }
}
