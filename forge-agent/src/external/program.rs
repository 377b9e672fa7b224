//! How a child is started, and what it inherits.

use std::{
    collections::HashMap,
    env,
    ffi::{OsStr, OsString},
    fmt, fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
};

use forge_harness_core::{git::REPOSITORY_VARIABLES, lock, package, redact};
use tempfile::TempDir;

use super::function::Language;
use crate::{
    Spec, Turn,
    calls::Scope,
    proxy::{ProxySettings, ProxyUrl},
};

/// How a child is started.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Program {
    /// Empty for the usual interpreter of the `language`.
    pub path: PathBuf,
    /// Set for a function, whose `arguments` are those of our host script.
    pub language: Option<Language>,
    pub arguments: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
    pub proxied: bool,
}

impl Program {
    pub fn new(path: PathBuf) -> Self {
        raise_open_file_limit();
        let (arguments, variables, folder) = Default::default();
        Self { path, language: None, arguments, variables, folder, proxied: true }
    }

    /// A new URL at the proxy, unless the agent goes without it.
    pub fn proxy_url(&self) -> crate::Result<Option<ProxyUrl>> {
        self.proxied.then(ProxyUrl::new).transpose()
    }

    pub fn command(
        &self,
        turn: &Turn,
        proxy_url: Option<ProxyUrl>,
        proxy: &ProxySettings,
        scope: &Scope,
    ) -> io::Result<Command> {
        let folder = package::path(&self.folder.join("."));
        let mut command = Command::new(match (self.path.parent(), self.language) {
            (None, Some(language)) => language.interpreter(&folder),
            (Some(parent), _) if parent == Path::new("") => self.path.clone(),
            _ => package::path(&self.path),
        });
        command.args(self.language.iter().flat_map(|it| it.host(&folder, &self.arguments)));
        command.args(&self.arguments).current_dir(folder);
        // On a pipe Python buffers its output, and on Windows encodes it in a legacy code page.
        command.env("PYTHONUNBUFFERED", "1").env("PYTHONIOENCODING", "utf-8");
        match &turn.spec {
            Some(spec) => command.env("FORGE_SPEC", spec_file(spec, scope)?),
            None => command.env_remove("FORGE_SPEC"),
        };
        confine_git(&mut command, turn);
        if let Some(proxy_url) = proxy_url {
            proxy_url.configure_child(&mut command, &proxy.upstream, scope);
        }
        for (name, value) in &self.variables {
            command
                .env(name, if name == "PYTHONPATH" { python_path(value)? } else { value.into() });
        }
        Ok(command)
    }
}

/// An agent's own `PYTHONPATH`. A base's starts with the folder that keeps Python from importing
/// the user's files, which has to stay.
fn python_path(own: &OsStr) -> io::Result<OsString> {
    let bases = env::var_os("FORGE_BASE_CHECKOUT").and(env::var_os("PYTHONPATH"));
    let first = bases.and_then(|path| env::split_paths(&path).next());
    env::join_paths(first.into_iter().chain(env::split_paths(own))).map_err(io::Error::other)
}

/// The program and the start of its arguments, in backticks.
impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line =
            self.language.map_or(self.path.clone().into(), |it| OsString::from(it.name()));
        line.extend(self.arguments.iter().flat_map(|it| [" ".as_ref(), it.as_os_str()]));
        let line = line.to_string_lossy();
        write!(f, "`{:.120}`", redact(&line).lines().next().unwrap_or_default().trim_end())
    }
}

/// Leaves out the variables, which may hold keys.
impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The builder methods of an agent with the fields `program` and `proxy`.
macro_rules! builder {
    () => {
        /// Adds an argument. No shell reads it.
        pub fn arg(self, argument: impl Into<std::ffi::OsString>) -> Self {
            self.args([argument])
        }

        /// Adds arguments.
        pub fn args(mut self, all: impl IntoIterator<Item: Into<std::ffi::OsString>>) -> Self {
            self.program.arguments.extend(all.into_iter().map(Into::into));
            self
        }

        /// Sets a variable, over any other of that name. If it is named like a key, its value is
        /// redacted like one.
        pub fn env(mut self, name: &str, value: impl Into<std::ffi::OsString>) -> Self {
            let value = value.into();
            if forge_harness_core::secret::names_a_key(name) {
                forge_harness_core::Secret::new(&value.to_string_lossy());
            }
            if crate::tls::AUTHORITY_VARIABLES.contains(&name) {
                self.proxy.authorities.push(forge_harness_core::package::path(value.as_ref()));
            }
            self.program.variables.push((name.into(), value));
            self
        }

        /// Sets the folder that it runs in, in place of the package folder.
        pub fn current_dir(mut self, folder: impl Into<std::path::PathBuf>) -> Self {
            self.program.folder = folder.into();
            self
        }

        /// Sets where the proxy sends its model calls.
        pub fn upstream(mut self, upstream: impl Into<crate::proxy::Upstream>) -> Self {
            self.proxy.upstream = upstream.into();
            self
        }

        /// Has the proxy enforce a guard, or [`Rules`](crate::rules::Rules), on its model.
        pub fn guard(mut self, guard: impl Into<crate::rules::Guard>) -> Self {
            self.proxy.guard = Some(guard.into());
            self
        }

        /// Gives it the real keys and base URLs. Its model calls are then not recorded, cached,
        /// retried, guarded or counted against the budget.
        pub fn without_proxy(mut self) -> Self {
            self.program.proxied = false;
            self
        }
    };
}

pub(super) use builder;

/// Keeps git, when it is run in a trial's folder, from finding any repository outside it.
fn confine_git(child: &mut Command, turn: &Turn) {
    const CEILINGS: &str = "GIT_CEILING_DIRECTORIES";
    for name in REPOSITORY_VARIABLES {
        child.env_remove(name);
    }
    // A worker later serves other trials, whose folders are all under the temporary folder.
    let mut ceilings = vec![absolute(&env::temp_dir())];
    if turn.folder.is_some() {
        ceilings.extend(absolute(turn.dir()).parent().map(Path::to_owned));
    }
    ceilings.retain(|folder| env::join_paths([folder]).is_ok());
    ceilings.extend(env::var_os(CEILINGS).iter().flat_map(env::split_paths));
    child.envs(env::join_paths(ceilings).map(|joined| (CEILINGS, joined)));
}

/// A file that holds exactly the spec's text: its own, or a copy if that has CRLF or a byte order
/// mark. Not every language's way to read a file takes those out.
fn spec_file(spec: &Spec, scope: &Scope) -> io::Result<PathBuf> {
    #[derive(Default)]
    struct SpecCopies(Mutex<HashMap<String, TempDir>>);

    let is_longer = |file: fs::Metadata| file.len() > spec.text().len() as u64;
    if !fs::metadata(spec.path()).is_ok_and(is_longer) {
        return Ok(absolute(spec.path()));
    }
    let name = spec.path().file_name().unwrap_or("AGENT.md".as_ref());
    let copies = scope.run().resources().get::<SpecCopies>();
    let mut copies = lock(&copies.0);
    if !copies.contains_key(spec.text()) {
        copies.insert(spec.text().into(), TempDir::with_prefix("forge-spec-")?);
    }
    let copy = absolute(&copies[spec.text()].path().join(name));
    if !copy.exists() {
        forge_harness_core::whole_file::write(&copy, spec.text())?;
    }
    Ok(copy)
}

/// Raises the limit on open files. Each child takes about five, and many systems start a process
/// with a limit of 256 or 1,024.
fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

        static RAISED: std::sync::Once = std::sync::Once::new();
        RAISED.call_once(|| {
            let limit = getrlimit(Resource::Nofile);
            // Not unlimited: children inherit it, and some close every possible descriptor. macOS
            // may refuse over 10,240.
            let tried = [65_536, 10_240].map(|most| limit.maximum.unwrap_or(most).min(most));
            let _ = tried.into_iter().find(|&wanted| {
                limit.current.is_none_or(|current| current >= wanted)
                    || setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit })
                        .is_ok()
            });
        });
    }
}

/// A path that means the same in the child's folder.
pub(super) fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}
