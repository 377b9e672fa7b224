//! The commands that run in a base's checkout.

use std::{
    env,
    ffi::OsStr,
    fs::File,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{Worktree, cargo, copier::is_environment, environment::Variables, ignored::Ignored};

/// Names the variables that the base's set-up and build must not see, such as keys.
const WITHHELD: &str = "FORGE_WITHHELD";
/// Holds what `git -c` was given.
const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

/// A base that is built. Its files stay as they are until this is dropped.
pub struct BuiltBase {
    pub(crate) worktree: Worktree,
    /// The package's folder in the worktree.
    pub(crate) folder: PathBuf,
    pub(crate) target_dir: PathBuf,
    pub(crate) variables: Variables,
    pub(crate) suite: BaseSuite,
    pub(crate) copied: Ignored,
    pub(crate) _in_use: File,
}

pub(crate) enum BaseSuite {
    /// The arguments with which cargo finds and builds it.
    Cargo(Vec<String>),
    /// This very command runs it.
    File(PathBuf),
}

impl BuiltBase {
    /// The command that starts the base's suite, which lists its tests unless it is given a plan.
    pub fn list_tests(&self) -> io::Result<Command> {
        match &self.suite {
            BaseSuite::Cargo(suite) => Ok(self.cargo_test(suite, &["--quiet", "--", "--list"])),
            BaseSuite::File(file) => {
                let mut command = self.command(env::current_exe()?);
                command.arg("run").arg(file).arg("--list");
                Ok(command)
            }
        }
    }

    /// `cargo test` of the base's suite, with these further arguments. Cargo starts the binary, as
    /// only it knows the variables that a test gets.
    pub(crate) fn cargo_test(&self, suite: &[String], arguments: &[&str]) -> Command {
        let mut cargo = self.command(env::var_os("CARGO").unwrap_or("cargo".into()));
        cargo.arg("test").arg("--manifest-path").arg(self.folder.join("Cargo.toml"));
        // Cargo reads the configuration of every folder above its own. From inside the worktree,
        // that would include the candidate's.
        let Worktree { root, checkout } = &self.worktree;
        cargo.current_dir(checkout.parent().unwrap_or(checkout));
        let folders = self.folder.ancestors().take_while(|folder| folder.starts_with(root));
        for file in Vec::from_iter(folders.filter_map(cargo::config_in)).into_iter().rev() {
            cargo.arg("--config").arg(file);
        }
        // A string of JSON's is one of TOML's too.
        let build_dir = serde_json::Value::from(self.target_dir.to_string_lossy());
        cargo.arg(format!("--config=build.build-dir={build_dir}"));
        cargo.arg("--target-dir").arg(&self.target_dir);
        cargo.args(suite).arg("--color=never").args(arguments);
        cargo
    }

    pub(crate) fn shell(&self, line: &str) -> Command {
        let mut shell = self.command(if cfg!(windows) { "cmd" } else { "sh" });
        #[cfg(windows)]
        std::os::windows::process::CommandExt::raw_arg(shell.arg("/C"), line);
        #[cfg(not(windows))]
        shell.args(["-c", line]);
        // Installers such as husky and lefthook set up git's hooks, which the user's checkout shares.
        let mut settings =
            self.variables.get(OsStr::new(GIT_SETTINGS)).cloned().unwrap_or_default();
        settings.push(if settings.is_empty() { "" } else { " " });
        settings.push("'core.hooksPath=.git/hooks'");
        shell
            .env(GIT_SETTINGS, settings)
            .env("GIT_CONFIG", self.worktree.root.join(".git/settings"));
        shell
    }

    /// In the user's target folder cargo would take the one build for the other, so no command
    /// here uses it, not even a cargo that the set-up or the agent starts.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdin(Stdio::null()).env_clear().envs(&self.variables);
        command.env("FORGE_CHECKOUT", &self.worktree.checkout);
        command.env("FORGE_BASE_CHECKOUT", &self.worktree.root);
        command
            .envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|it| (it, &self.target_dir)));
        command
    }

    pub(crate) fn without_keys(&self, mut command: Command) -> Command {
        let names = self.variables.get(OsStr::new(WITHHELD)).map(|it| it.to_string_lossy());
        let names = names.iter().flat_map(|names| names.split([',', ' ', '\t', '\r', '\n']));
        names.filter(|name| !name.is_empty()).fold(&mut command, Command::env_remove);
        command
    }

    /// Why a program that the base starts in `folder`, with these words for its path and arguments,
    /// is the candidate's. Its script is the first file of the repository that the words name.
    pub fn disguise(&self, folder: &Path, words: &[String]) -> Option<String> {
        let Worktree { root, checkout } = &self.worktree;
        let target_dir = dunce::canonicalize(&self.target_dir).ok()?;
        let is_users = |real: &Path| real.starts_with(checkout) && !real.starts_with(root);
        if dunce::canonicalize(folder).is_ok_and(|real| is_users(&real)) {
            return Some(format!("it runs in your own folder {}", folder.display()));
        }
        // A word may be a line for a shell.
        let pieces =
            words.iter().flat_map(|it| it.split([' ', '"', '\'', '=', ';']).chain([&**it]));
        let mut files = pieces.filter_map(|piece| dunce::canonicalize(folder.join(piece)).ok());
        let script = files.find(|real| {
            (real.starts_with(root) || real.starts_with(checkout))
                && real.is_file()
                && !real.starts_with(&target_dir)
                && !real.ancestors().any(is_environment)
        })?;
        match script.strip_prefix(root) {
            Ok(path) => self.copied.holds(path).then(|| {
                let path = path.display();
                format!("git ignores {path}, so it runs a copy of yours; have `base_setup` make it")
            }),
            Err(_) => Some(format!("it runs your own {}; use a relative path", script.display())),
        }
    }
}
