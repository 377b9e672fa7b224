//! Runs a job in a process of its own, where it can have its own variables and runtime.

use std::{
    env,
    ffi::OsStr,
    path::Path,
    process::{self, Command},
    thread,
};

use forge_harness_verifier::{
    Embedder, Family, OnnxVerifier, Precision, Result, Source, pull, pull_model,
};
use tempfile::TempDir;

use crate::models::desk_call;

const JOB: &str = "FORGE_TEST_JOB";

/// Runs the current test again in a child process, which does a job instead of the test.
pub struct Child {
    test: String,
    pub cache: TempDir,
}

impl Child {
    /// A test calls this first. In the child it does the job, and does not return.
    pub fn of_this_test() -> Self {
        if let Ok(job) = env::var(JOB) {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            let done = runtime.block_on(work(&job));
            eprint!("{}", done.clone().unwrap_or_else(|error| error.to_string()));
            process::exit(done.is_err().into());
        }
        Self { test: thread::current().name().unwrap().into(), cache: TempDir::new().unwrap() }
    }

    /// By default the job has an empty cache, no hub, and a runtime that it can't load.
    pub fn job(&self, job: &str) -> Job {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([&self.test, "--exact", "--include-ignored", "--nocapture"]);
        command.env_remove("HF_TOKEN").env_remove("HF_HUB_OFFLINE");
        (Job(command).with(JOB, job))
            .with("FORGE_CLASSIFIER_CACHE_DIR", self.cache.path())
            .with("HF_ENDPOINT", "no hub")
            .with("NO_PROXY", "127.0.0.1")
            .with("ORT_DYLIB_PATH", self.cache.path().join("no-runtime"))
    }

    /// The names of the files in the cache, locks and receipts aside.
    pub fn cached(&self) -> Vec<String> {
        fn names(folder: &Path) -> Vec<String> {
            let entries = folder.read_dir().unwrap().map(Result::unwrap);
            let of = |entry: std::fs::DirEntry| match entry.path() {
                path if path.is_dir() => names(&path),
                _ => vec![entry.file_name().into_string().unwrap()],
            };
            entries.flat_map(of).collect()
        }
        let mut names = names(self.cache.path());
        names.retain(|name| !name.ends_with(".lock") && !name.ends_with(".receipt"));
        names.sort();
        names
    }
}

pub struct Job(Command);

impl Job {
    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// What the job gave, or its error.
    pub fn run(mut self) -> Result<String, String> {
        let output = self.0.output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        match output.status.code() {
            Some(0) => Ok(said),
            Some(1) => Err(said),
            _ => panic!("the job crashed with {}: {said}", output.status),
        }
    }
}

/// Runs the same job in several processes at once.
pub fn together(job: impl Fn() -> Job + Sync) -> [Result<String, String>; 3] {
    thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| job().run())).map(|it| it.join().unwrap())
    })
}

async fn work(job: &str) -> Result<String> {
    let folders = match job.split_once(' ').unwrap_or((job, "")) {
        ("pull", "tool-call") => pull(&[Family::ToolCall], Precision::Full).await?,
        ("pull", "both quantized") => pull(&Family::ALL, Precision::Quantized).await?,
        ("pull", "runtime") => pull(&[], Precision::Full).await?,
        ("pull", "minilm") => vec![pull_model(&Source::minilm()).await?],
        ("embed", folder) => {
            return Embedder::load(&Source::folder(folder)).await.map(|_| "".into());
        }
        ("judge", folder) => {
            let verifier = match folder {
                "" => OnnxVerifier::pinned(Family::ToolCall),
                folder => OnnxVerifier::new(Family::ToolCall, Source::folder(folder)),
            };
            let finding =
                verifier.judge(&desk_call("Good morning!", "refund", 7).into()).await?.finding;
            return Ok(format!("{} {:?}", finding.label, finding.objects.map(|at| at.advisory)));
        }
        _ => panic!("no such job: {job}"),
    };
    Ok(folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join("\n"))
}
