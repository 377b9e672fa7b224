//! Gets a suite's base ready to run: its checkout, its own set-up command and its build. They are
//! kept between runs, and shared by the suites of a repository.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use forge_harness_core::{Digest, whole_file};

use crate::{
    Repository, Worktree, cargo,
    copier::is_environment,
    environment::{self, Variables},
    ignored::Ignored,
    links::repositories,
    mark_as_workspace,
    worktree::remove,
};

/// Names the variables that the base's set-up and build must not see, such as keys.
const WITHHELD: &str = "FORGE_WITHHELD";
/// Holds what `git -c` was given.
const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";

/// How the caller shows a build and runs its commands, so that it can cancel them.
pub trait Steps {
    /// Says what the build does now.
    fn show(&self, activity: &str);
    /// Runs a command to its end. If it fails, the error quotes what it printed.
    fn run(&self, command: Command) -> io::Result<()>;
}

/// A suite at a commit, and how to build it.
#[derive(Clone)]
pub struct BaseBuild {
    repository: Repository,
    commit: String,
    /// The package's folder, from the repository's root.
    folder: PathBuf,
    variables: Variables,
    /// The workspace's folder, from the repository's root.
    pub workspace: PathBuf,
    /// The package's name.
    pub package: String,
    /// The suite's name, as `cargo test --test` takes it.
    pub suite: String,
    /// A shell command that installs the base's dependencies.
    pub setup: Option<String>,
    /// Where the checkouts and builds are kept.
    pub store: PathBuf,
}

/// A base that is built. Its files stay as they are until this is dropped.
pub struct BuiltBase {
    worktree: Worktree,
    /// The package's folder in the worktree.
    folder: PathBuf,
    target_dir: PathBuf,
    variables: Variables,
    arguments: Vec<String>,
    copied: Ignored,
    _in_use: File,
}

impl BaseBuild {
    /// The package in `folder`, from the repository's root, at `commit`. It takes this process's
    /// variables as they are now, so make it before the candidate's code can set any.
    pub fn new(repository: Repository, commit: &str, folder: PathBuf) -> Self {
        Self {
            variables: environment::without_cargos(&repository.top.join(&folder)),
            store: repository.git_dir.join("forge-harness/base"),
            workspace: folder.clone(),
            commit: commit.into(),
            package: String::new(),
            suite: String::new(),
            setup: None,
            repository,
            folder,
        }
    }

    /// Checks the base out, sets it up and builds it, as far as an earlier run has not.
    pub fn prepare(&self, steps: &impl Steps) -> io::Result<BuiltBase> {
        let home = self.home()?;
        let (preparing, in_use) = (lock_file(&home, "preparing")?, lock_file(&home, "in-use")?);
        steps.show("waiting for another run");
        preparing.lock()?;
        let (checkout, marker) = (&self.repository.top, home.join("state"));
        let mut worktree = Worktree::at(checkout, &home)?;
        let is_current = self
            .state(&worktree)
            .is_ok_and(|now| fs::read_to_string(&marker).is_ok_and(|noted| noted == now));
        // Runs of one commit share its files. Any other has to wait for them to end.
        let is_alone =
            in_use.try_lock().is_ok() || (!is_current && in_use.lock().map(|()| true)?);

        steps.show("checking out");
        let mut copied = Ignored::list(checkout, self.setup.is_some())?;
        if !is_current {
            fs::write(&marker, "")?;
            worktree = Worktree::check_out(checkout, &self.commit, &home)?;
            worktree.check_out_submodules()?;
            worktree.relocate_links()?;
        }
        let others = copied.fit_to(&worktree)?;
        if is_alone {
            if !is_current || self.setup.is_none() {
                others.iter().try_for_each(|path| remove(&worktree.root.join(path)))?;
            }
            steps.show("copying the files that git ignores");
            copied.copy_to(&worktree, &home)?;
            in_use.unlock()?;
        }
        in_use.lock_shared()?;
        let base = self.in_worktree(worktree, &home, copied, in_use)?;
        if let Some(setup) = self.setup.as_ref().filter(|_| !is_current) {
            steps.show("running `base_setup`");
            let failed = |why| io::Error::other(format!("`base_setup` failed: {why}"));
            steps.run(base.without_keys(base.shell(setup))).map_err(failed)?;
        }
        // Noted twice, since the build may fail, or update `Cargo.lock`.
        whole_file::write(&marker, self.state(&base.worktree)?)?;
        steps.show("compiling");
        let built = steps.run(base.without_keys(base.cargo_test(&["--no-run"])));
        whole_file::write(&marker, self.state(&base.worktree)?)?;
        built.map(|()| base).map_err(|why| match why.to_string() {
            why if why.contains("no test target named") => io::Error::other("it has no such suite"),
            why => io::Error::other(format!("it does not build: {why}")),
        })
    }

    /// The folder of this base's checkout and build. A package that sets itself up has its own.
    fn home(&self) -> io::Result<PathBuf> {
        let name = match self.setup {
            Some(_) => Digest::of(self.folder.as_os_str().as_encoded_bytes()).to_string(),
            None => "shared".into(),
        };
        let home = self.store.join(name);
        let make = || {
            fs::create_dir_all(&home)?;
            let has_files = fs::read_dir(&home)?.flatten().any(|it| it.file_name() != "target");
            if has_files && !home.join("CACHEDIR.TAG").exists() {
                return Err(io::Error::other("it holds other files; choose another `base_dir`"));
            }
            // Backup tools skip a folder that has this, and so does a run's list of its sources.
            fs::write(home.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
            fs::write(home.join(".gitignore"), "*\n")?;
            dunce::canonicalize(&home)
        };
        make().map_err(|why| io::Error::other(format!("can't use {}: {why}", home.display())))
    }

    /// What the worktree was prepared for, and how its tracked files differ from the commit.
    fn state(&self, worktree: &Worktree) -> io::Result<String> {
        let words = "--git-dir=.git --work-tree=. diff-index --binary";
        let changes = Digest::of(worktree.git().run(words, &[&self.commit])?);
        let (Self { commit, setup, .. }, checkout) = (self, &worktree.checkout);
        let submodules = repositories(checkout)?;
        Ok(format!("{commit}\n{checkout:?}\n{setup:?}\n{submodules:?}\n{changes}\n"))
    }

    fn in_worktree(
        &self,
        worktree: Worktree,
        home: &Path,
        copied: Ignored,
        in_use: File,
    ) -> io::Result<BuiltBase> {
        let (ours, folder) =
            (worktree.checkout.join(&self.folder), worktree.root.join(&self.folder));
        let mut manifests = [worktree.root.join(&self.workspace), folder.clone()].into_iter();
        let workspace = manifests.find(|it| it.join("Cargo.toml").exists());
        mark_as_workspace(&workspace.ok_or_else(|| io::Error::other("it has no such suite"))?)?;
        let mut variables = self.variables.clone();
        environment::relocate(&mut variables, &worktree);
        environment::relocate_others(&mut variables, |path| {
            let inside = self.repository.relative(path).filter(|it| !copied.holds(it))?;
            let own = PathBuf::from_iter(worktree.root.join(inside).components());
            own.exists().then_some(own)
        });
        let mut arguments = vec![format!("--test={}", self.suite)];
        arguments.extend(cargo::arguments_like(
            &env::current_exe()?,
            &self.package,
            &ours,
            &folder,
        ));
        let target_dir = home.join("target");
        Ok(BuiltBase {
            worktree,
            folder,
            target_dir,
            variables,
            arguments,
            copied,
            _in_use: in_use,
        })
    }
}

fn lock_file(home: &Path, name: &str) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(home.join(name))
}

impl BuiltBase {
    /// `cargo test` of the base's suite, with these further arguments. Cargo starts the binary, as
    /// only it knows the variables that a test gets.
    pub fn cargo_test(&self, arguments: &[&str]) -> Command {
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
        cargo.args(&self.arguments).arg("--color=never").args(arguments);
        cargo
    }

    fn shell(&self, line: &str) -> Command {
        let mut shell = self.command(if cfg!(windows) { "cmd" } else { "sh" });
        #[cfg(windows)]
        std::os::windows::process::CommandExt::raw_arg(shell.arg("/C"), line);
        #[cfg(not(windows))]
        shell.args(["-c", line]);
        shell.env("FORGE_CHECKOUT", &self.worktree.checkout);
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
        command
            .envs(["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"].map(|it| (it, &self.target_dir)));
        command
    }

    fn without_keys(&self, mut command: Command) -> Command {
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
