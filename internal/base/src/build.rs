//! Gets a suite's base ready to run: its checkout, its own set-up command and its build. They are
//! kept between runs, and shared by the suites of a repository.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Command,
};

use forge_harness_core::{Digest, whole_file};

use crate::{
    Repository, Worktree,
    built::{BaseSuite, BuiltBase},
    cargo,
    environment::{self, Variables},
    ignored::Ignored,
    links::repositories,
    mark_as_workspace,
    worktree::remove,
};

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
    /// The name of the suite's file, if it is one. Such a suite needs no build.
    pub file: Option<OsString>,
    /// A shell command that installs the base's dependencies.
    pub setup: Option<String>,
    /// Where the checkouts and builds are kept.
    pub store: PathBuf,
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
            file: None,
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
        let BaseSuite::Cargo(arguments) = &base.suite else { return Ok(base) };
        steps.show("compiling");
        let built = steps.run(base.without_keys(base.cargo_test(arguments, &["--no-run"])));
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
        let no_suite = || io::Error::other("it has no such suite");
        let suite = match &self.file {
            Some(file) if folder.join(file).is_file() => BaseSuite::File(folder.join(file)),
            Some(_) => return Err(no_suite()),
            None => {
                let mut manifests =
                    [worktree.root.join(&self.workspace), folder.clone()].into_iter();
                mark_as_workspace(
                    &manifests.find(|it| it.join("Cargo.toml").exists()).ok_or_else(no_suite)?,
                )?;
                let mut arguments = vec![format!("--test={}", self.suite)];
                arguments.extend(cargo::arguments_like(
                    &env::current_exe()?,
                    &self.package,
                    &ours,
                    &folder,
                ));
                BaseSuite::Cargo(arguments)
            }
        };
        let mut variables = self.variables.clone();
        environment::relocate(&mut variables, &worktree);
        environment::relocate_others(&mut variables, |path| {
            let inside = self.repository.relative(path).filter(|it| !copied.holds(it))?;
            let own = PathBuf::from_iter(worktree.root.join(inside).components());
            own.exists().then_some(own)
        });
        environment::redirect_python(&mut variables, home.join("python"))?;
        let target_dir = home.join("target");
        fs::create_dir_all(&target_dir)?;
        Ok(BuiltBase { worktree, folder, target_dir, variables, suite, copied, _in_use: in_use })
    }
}

fn lock_file(home: &Path, name: &str) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(home.join(name))
}
