use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::{self, Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use crate::Run;

/// Only there to end a hang: a first build on a busy machine is slow.
const PATIENCE: Duration = Duration::from_secs(900);

/// Whether a variable from outside could steer a run, reach a provider or make cargo build again.
fn is_foreign(name: &str) -> bool {
    let starts = "FORGE_ INSTA_ NEXTEST __NEXTEST SCRIPT_ RUST_TEST_ GITHUB_ GIT_ CLICOLOR OPENAI_ \
                  ANTHROPIC_ AZURE_ CARGO_PKG_ CARGO_MANIFEST_ CARGO_TERM_";
    starts.split(' ').any(|start| name.starts_with(start))
        || ["_API_KEY", "_BASE_URL"].iter().any(|end| name.ends_with(end))
        || ["CI", "TF_BUILD", "OUT_DIR"].contains(&name)
}

/// A command in a clean environment. It has `FORGE_REPORT` set, for [`Run::report`].
#[must_use]
pub struct Command {
    command: process::Command,
    outputs: TempDir,
}

impl Command {
    /// Any program, run in `folder`.
    pub fn new(program: impl AsRef<OsStr>, folder: &Path) -> Self {
        let outputs = TempDir::new().unwrap();
        let file = |name| File::create(outputs.path().join(name)).unwrap();
        let mut command = process::Command::new(program);
        for (name, _) in env::vars_os().filter(|(name, _)| is_foreign(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        command
            .current_dir(folder)
            .stdin(Stdio::null())
            .stdout(file("stdout"))
            .stderr(file("stderr"))
            .env("FORGE_REPORT", outputs.path().join("report.json"))
            .env("CARGO_TARGET_DIR", target())
            .env("CARGO_PROFILE_DEV_DEBUG", "false")
            .env("CARGO_NET_OFFLINE", "true");
        Self { command, outputs }
    }

    /// The cargo that built these tests, run in `folder`.
    pub fn cargo(folder: &Path) -> Self {
        Self::new(env!("CARGO"), folder)
    }

    /// Adds an argument for each word.
    pub fn args(self, words: &str) -> Self {
        words.split_whitespace().fold(self, Self::arg)
    }

    /// Adds one argument.
    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    /// Sets a variable.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Tells the scripted candidate what to do, as in `a=wrong b=panic`.
    pub fn candidate(self, script: &str) -> Self {
        self.env("SCRIPT_CANDIDATE", script)
    }

    /// Tells the scripted baseline what to do.
    pub fn baseline(self, script: &str) -> Self {
        self.env("SCRIPT_BASELINE", script)
    }

    /// Gives it a standard output that nobody reads, as `| head -0` does.
    pub fn closed_stdout(mut self) -> Self {
        self.command.stdout(io::pipe().unwrap().1);
        self
    }

    /// Runs it to its end.
    pub fn run(self) -> Run {
        self.spawn().wait()
    }

    /// Starts it.
    pub fn spawn(mut self) -> Running {
        let child = self.command.spawn().unwrap_or_else(|e| panic!("{:?}: {e}", self.command));
        Running { child, outputs: self.outputs }
    }
}

/// A command that has started. It is killed when dropped.
pub struct Running {
    child: Child,
    outputs: TempDir,
}

impl Running {
    /// Waits until `holds`, which must come before its end.
    #[track_caller]
    pub fn until(mut self, mut holds: impl FnMut() -> bool) -> Self {
        self.poll(&mut holds);
        assert!(holds(), "it ended first\n{}", self.wait());
        self
    }

    /// Waits until its standard error has this text.
    #[track_caller]
    pub fn until_it_says(self, text: &str) -> Self {
        let file = self.outputs.path().join("stderr");
        self.until(|| String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(text))
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Presses Ctrl-C.
    #[cfg(unix)]
    pub fn interrupt(self) -> Self {
        self.signal("INT")
    }

    /// Sends it a signal, such as `TERM`.
    #[cfg(unix)]
    pub fn signal(self, name: &str) -> Self {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    /// Waits for its end.
    pub fn wait(mut self) -> Run {
        self.poll(|| false);
        let code = self.child.wait().unwrap().code();
        let report = serde_json::from_str(&self.output("report.json")).ok();
        Run { code, stdout: self.output("stdout"), stderr: self.output("stderr"), report }
    }

    /// Its standard output, once that has a whole line.
    #[track_caller]
    pub fn first_output(&mut self) -> String {
        let file = self.outputs.path().join("stdout");
        self.poll(|| fs::read(&file).unwrap().contains(&b'\n'));
        let output = self.output("stdout");
        assert!(output.contains('\n'), "it ended first\n{}", self.output("stderr"));
        output
    }

    fn poll(&mut self, mut done: impl FnMut() -> bool) {
        let start = Instant::now();
        while !done() && self.child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < PATIENCE, "it hangs\n{}", self.output("stderr"));
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn output(&self, name: &str) -> String {
        let bytes = fs::read(self.outputs.path().join(name)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Whether a program such as `cargo-insta` is installed. If not, it says that the calling test is
/// skipped, or fails where `FORGE_TESTS_NO_SKIP` is set.
#[must_use]
#[track_caller]
pub fn has_tool(program: &str) -> bool {
    let file = format!("{program}{}", env::consts::EXE_SUFFIX);
    let path = env::var_os("PATH").unwrap_or_default();
    if env::split_paths(&path).any(|folder| folder.join(&file).is_file()) {
        return true;
    }
    let may_skip = env::var_os("FORGE_TESTS_NO_SKIP").is_none_or(|on| on.is_empty() || on == "0");
    assert!(may_skip, "{program} is not on the PATH, and FORGE_TESTS_NO_SKIP is set");
    let test = thread::current();
    let line = format!("SKIPPED {}: needs {program}\n", test.name().unwrap_or("a test"));
    // Not `eprintln!`, which libtest hides when a test passes.
    io::stderr().write_all(line.as_bytes()).unwrap();
    false
}

/// The target folder of these tests. All repos build into it, to share what it has compiled.
pub(crate) fn target() -> PathBuf {
    env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned()
}
