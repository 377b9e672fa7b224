//! Which files are suites, and the names that runs know them by.

use std::{
    env, fs, io,
    path::{self, Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use anyhow::{Context, Result, ensure};
use forge_harness_core::near_miss;
use regex::Regex;

/// The folders in which suites are found without being named.
pub const FOLDERS: [&str; 2] = ["evals", "agent-evals"];
const KEYS: [&str; 6] = ["agent", "baseline", "variants", "judge", "checks", "cases"];

/// Where a suite's file is.
#[derive(Clone, Debug)]
pub struct SuiteFile {
    /// The repository's root, or outside git the project's.
    pub workspace: PathBuf,
    /// Its path from there, with forward slashes.
    pub file: String,
}

impl SuiteFile {
    /// Whether a word of a command line names a file, and not a case.
    pub fn is_path(word: &Path) -> bool {
        let is_word = word.as_os_str().as_encoded_bytes().windows(2).any(|it| it == b"::");
        !is_word && has_known_format(word)
    }

    pub fn at(path: &Path) -> Result<Self> {
        let shown = path.display();
        ensure!(path.is_file(), "there is no file {shown}");
        // The file itself may be a link, and then counts as being where the link is.
        let folder = dunce::canonicalize(path::absolute(path)?.with_file_name(""))?;
        let is_usual = FOLDERS.iter().any(|name| folder.ends_with(name));
        let workspace = (folder.ancestors().find(|it| it.join(".git").exists()))
            .unwrap_or(folder.parent().filter(|_| is_usual).unwrap_or(&folder));
        let parts = folder.strip_prefix(workspace)?.iter().chain(path.file_name());
        let parts: Option<Vec<_>> = parts.map(|part| part.to_str()).collect();
        let file = parts.with_context(|| format!("the path {shown} is not UTF-8"))?.join("/");
        ensure!(
            is_plain_name(names_of(&file).1),
            "rename {shown}: a suite's name has only letters, digits, `_` and `-`"
        );
        Ok(Self { workspace: workspace.into(), file })
    }

    /// The suites in the nearest `evals` folder, and the other files there that might be meant as one.
    pub fn around(here: &Path) -> Result<(Vec<Self>, Vec<PathBuf>)> {
        let (mut suites, mut others) = (Vec::new(), Vec::new());
        for above in here.ancestors() {
            let files = FOLDERS.iter().flat_map(|name| fs::read_dir(above.join(name))).flatten();
            let mut files = files.map(|file| Ok(file?.path())).collect::<io::Result<Vec<_>>>()?;
            files.retain(|path| is_found_at(path) && path.is_file());
            files.sort();
            for path in files {
                let text =
                    fs::read(&path).with_context(|| format!("can't read {}", path.display()))?;
                match suite_keys(&path, &text) {
                    2.. => suites.push(Self::at(&path)?),
                    1 => others.push(path),
                    0 => {}
                }
            }
            if !suites.is_empty() || above.join(".git").exists() {
                break;
            }
        }
        Ok((suites, others))
    }

    pub fn path(&self) -> PathBuf {
        self.workspace.join(&self.file).components().collect()
    }

    /// The folder in which its paths start.
    pub fn root(&self) -> PathBuf {
        self.path().parent().unwrap_or(&self.workspace).into()
    }

    /// This command, running the suite. Any further arguments are libtest's.
    pub fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("run").arg(self.path()).arg("--");
        Ok(command)
    }
}

/// The package and the suite that the file at this path from its workspace counts as.
pub fn names_of(file: &str) -> (String, &str) {
    let (folder, name) = file.rsplit_once('/').unwrap_or(("suites", file));
    let package = folder.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
    (package, name.rsplit_once('.').map_or(name, |(stem, _)| stem))
}

/// Whether a name is one that cargo takes, and so is safe in a path.
pub fn is_plain_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// Whether a suite at this path is found without being named.
pub fn is_found_at(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    has_known_format(path)
        && path.parent().is_some_and(|folder| FOLDERS.iter().any(|name| folder.ends_with(name)))
        && !is_hidden
}

fn has_known_format(path: &Path) -> bool {
    path.extension().is_some_and(|own| ["yaml", "yml", "json", "toml"].iter().any(|it| own == *it))
}

/// How many of a suite's keys a file has at its top. From two on it is a suite and no dataset.
/// Nothing is parsed, so that a suite with a slip or a syntax error is refused and not passed over.
pub fn suite_keys(path: &Path, content: &[u8]) -> usize {
    static ELSEWHERE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let key = |name| format!(r#"(?m)[{{,]\s*"?{name}"?\s*:|^\[*{name} *[=.\]]"#);
        ["agent", "cases"].map(|name| Regex::new(&key(name)).expect("the pattern is valid"))
    });

    // Without its NULs, UTF-16 reads the same.
    let text = String::from_utf8_lossy(content).replace(['\0', '\u{feff}', '\u{fffd}'], "");
    let lines = text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#'));
    let mut lines = lines.filter(|line| !matches!(line.trim(), "" | "---")).peekable();
    let is_braced = lines.peek().is_some_and(|first| first.trim_start().starts_with('{'));
    if is_braced || path.extension().is_some_and(|it| it == "toml") {
        // The schema of suites names the same keys.
        let is_schema = text.contains("\"title\": \"SuiteDefinition\"");
        return if !is_schema && ELSEWHERE.iter().all(|key| key.is_match(&text)) { 2 } else { 0 };
    }
    let depth = |line: &str| line.len() - line.trim_start().len();
    let top = lines.peek().map_or(0, |first| depth(first));
    let lines = lines.filter(|line| depth(line) <= top && !line.trim_start().starts_with('-'));
    let mut keys: Vec<_> = lines.filter_map(|it| near_miss(it.split_once(':')?.0, KEYS)).collect();
    keys.sort_unstable();
    keys.dedup();
    // A row has `checks` too, and a file may be just rows.
    if keys == ["checks"] || keys == ["cases"] { 0 } else { keys.len() }
}
