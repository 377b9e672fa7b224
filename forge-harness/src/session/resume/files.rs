//! Notes what the files held when a run started, and which of them the run itself writes.

use std::{
    collections::{BTreeMap, HashSet},
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, SystemTime},
};

use forge_harness_core::{Digest, Git, whole_file};
use forge_harness_store::{report::variables_digest, run::RunFolder};
use serde::{Deserialize, Serialize};

use crate::session::config::RunConfig;

/// Folders that tools fill, and the files by which caches and Python environments mark theirs.
const GENERATED: [&str; 5] = [".git", ".forge", "target", "node_modules", "__pycache__"];
const MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// The files that an agent may be made of: all that git does not ignore in the repository, all in
/// the package, and any `.env` above it. Without git, all in the workspace.
pub struct Listing {
    /// The folder that the files' names are relative to.
    top: PathBuf,
    package: PathBuf,
    /// What the harness itself writes, and the settings, so that a budget can be raised.
    ours: Vec<PathBuf>,
}

impl Listing {
    pub fn of(config: &RunConfig) -> Self {
        let (root, settings) = (&config.package.root, &config.settings.run);
        let repository = root.ancestors().find(|folder| folder.join(".git").exists());
        let mut ours = vec![root.join("forge.toml"), settings.calls(root).cache.dir];
        ours.push(config.package.snapshot().with_file_name(""));
        ours.extend(settings.report.iter().map(|report| root.join(report)));
        let top = repository.unwrap_or(&config.package.workspace).into();
        Self { top, package: root.clone(), ours }
    }

    /// Each file's name, and whether git tracks it.
    fn files(&self) -> BTreeMap<String, bool> {
        let excluded = GENERATED.map(|name| format!(" -x {name}")).concat();
        let words = format!("ls-files -z -t -c -o --exclude-standard{excluded}");
        let ask = || Git::at(&self.top).run(&words, &[]).ok();
        let listed = self.top.join(".git").exists().then(ask).flatten();
        let mut paths: Vec<_> = self.package.ancestors().map(|it| it.join(".env")).collect();
        paths.retain(|path| path.is_file());
        // What git ignores and is hidden as well belongs to editors and the like.
        match listed {
            Some(_) => walk(&self.package, &|name| !name.starts_with('.'), &mut paths),
            None => walk(&self.top, &|_| true, &mut paths),
        }
        let names = paths.iter().filter_map(|path| {
            let name = path.strip_prefix(&self.top).unwrap_or(path).to_str()?;
            Some((name.replace(std::path::MAIN_SEPARATOR, "/"), false))
        });
        let of_git = listed.iter().flat_map(|listed| listed.split_terminator('\0'));
        let of_git = of_git.filter_map(|entry| entry.split_once(' '));
        let mut files: BTreeMap<_, _> = names.collect();
        files.extend(of_git.map(|(tag, name)| (name.into(), tag != "?")));
        files.retain(|name, _| {
            let path = self.top.join(name);
            !self.ours.iter().any(|ours| path.starts_with(ours))
        });
        files
    }
}

fn walk(folder: &Path, wanted: &dyn Fn(&str) -> bool, files: &mut Vec<PathBuf>) {
    if MARKERS.iter().any(|marker| folder.join(marker).exists()) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.file_type() {
            _ if !wanted(&name) || GENERATED.contains(&&*name) => {}
            Ok(kind) if kind.is_dir() => walk(&entry.path(), wanted, files),
            _ => files.push(entry.path()),
        }
    }
}

/// A larger file is compared by its size and time, not its content.
const MAX_READ_BYTES: u64 = 16 << 20;
/// How the suite's own output starts. A file that it is redirected to still grows after the last scan.
const OUR_OUTPUT: [&[u8]; 2] = [b"\nrunning ", br#"{ "type": "suite""#];
/// A run that ends sooner than this does not pay for starting git.
const DELAY_BEFORE_GIT: Duration = Duration::from_millis(10);
/// The pause between two scans of the files doubles from the first of these to the second,
const PAUSES: [Duration; 2] = [Duration::from_millis(5), Duration::from_secs(1)];
/// but is at least this long for each file, so that a large repository costs little.
const PAUSE_PER_FILE: Duration = Duration::from_micros(100);
/// How long a run that has stopped waits for the last scan.
const LAST_SCAN_TIMEOUT: Duration = Duration::from_secs(5);

/// The files as a run found them. Only the binary that wrote it resumes the run, so it has no version.
#[derive(Serialize, Deserialize)]
struct FileList {
    variables: Digest,
    files: BTreeMap<String, ListedFile>,
}

#[derive(Serialize, Deserialize)]
struct ListedFile {
    content: Digest,
    tracked: bool,
    written: Writes,
    #[serde(skip)]
    stamp: Option<Digest>,
}

/// How often a file was seen to change while the run went on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Writes {
    Never,
    Once,
    Repeatedly,
}

/// How things differ from what a run noted.
#[derive(Default)]
pub struct FileChanges {
    /// Files that somebody has edited or removed.
    pub edited: Vec<String>,
    /// Files that are new, or may have been the run's own output.
    pub doubtful: Vec<String>,
    /// Whether the environment's variables differ.
    pub variables: bool,
    /// Files that the run seems to write, such as its agent's log. They are doubtful from then on.
    pub own: HashSet<String>,
}

/// Keeps the note up to date on a thread of its own, so that no trial waits for it.
pub struct FileWatcher {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

impl FileWatcher {
    /// `own` are the files that the run is known to write.
    pub fn start(listing: Listing, run: &RunFolder, own: HashSet<String>) -> io::Result<Self> {
        let ((stop, stopping), (running, stopped)) = (mpsc::channel(), mpsc::channel());
        let (path, started) = (note_in(run), SystemTime::now());
        thread::Builder::new().name("forge-files".into()).spawn(move || {
            let delay =
                if listing.top.join(".git").exists() { DELAY_BEFORE_GIT } else { Duration::ZERO };
            if stopping.recv_timeout(delay) != Err(RecvTimeoutError::Disconnected) {
                // Without the note, resuming goes by the files' times.
                let _ =
                    FileList::read(&listing, started, &own).watch(&listing.top, &path, &stopping);
            }
            drop::<Sender<()>>(running);
        })?;
        Ok(Self { stop, stopped })
    }

    /// Scans once more, for a run that may be resumed.
    pub fn finish(self) {
        let _ = self.stop.send(());
        drop(self.stop);
        let _ = self.stopped.recv_timeout(LAST_SCAN_TIMEOUT);
    }
}

impl FileList {
    fn read(listing: &Listing, started: SystemTime, own: &HashSet<String>) -> Self {
        let files = listing.files().into_iter().filter_map(|(name, tracked)| {
            let (file, content) = read(&listing.top.join(&name))?;
            let written = match file.modified() {
                _ if own.contains(&name) => Writes::Repeatedly,
                Ok(time) if time > started => Writes::Once,
                _ if OUR_OUTPUT.iter().any(|start| content.starts_with(start)) => Writes::Once,
                _ => Writes::Never,
            };
            let (content, stamp) = (Digest::of(content), Some(Digest::of_stamp(&file)));
            Some((name, ListedFile { content, tracked, written, stamp }))
        });
        Self { variables: variables_digest(), files: files.collect() }
    }

    fn watch(mut self, top: &Path, note: &Path, stopping: &Receiver<()>) -> io::Result<()> {
        fs::create_dir(note.with_file_name("")).ok();
        whole_file::write_json(note, &self)?;
        let mut pause = PAUSES[0];
        loop {
            let woken = stopping.recv_timeout(pause.max(PAUSE_PER_FILE * self.files.len() as u32));
            if woken != Err(RecvTimeoutError::Disconnected) && self.scan(top) {
                whole_file::write_json(note, &self)?;
            }
            if woken != Err(RecvTimeoutError::Timeout) {
                return Ok(());
            }
            pause = (pause * 2).min(PAUSES[1]);
        }
    }

    /// Notes which files were written since the last scan, and returns whether any were.
    fn scan(&mut self, top: &Path) -> bool {
        let mut news = false;
        for (name, noted) in self.files.iter_mut().filter(|it| it.1.written != Writes::Repeatedly) {
            let stamp = fs::metadata(top.join(name)).ok().map(|file| Digest::of_stamp(&file));
            if stamp != noted.stamp {
                let again = noted.written == Writes::Once;
                noted.written = if again { Writes::Repeatedly } else { Writes::Once };
                (noted.stamp, news) = (stamp, true);
            }
        }
        news
    }
}

/// Compares the files with the note of a run that began at `started`.
pub fn changes(listing: &Listing, run: &RunFolder, started: SystemTime) -> io::Result<FileChanges> {
    let note: Option<FileList> = whole_file::read_json(note_in(run)).ok();
    let last_trial = fs::metadata(run.journal())?.modified()?;
    let variables = note.as_ref().is_some_and(|note| note.variables != variables_digest());
    let mut changes = FileChanges { variables, ..FileChanges::default() };
    let while_it_ran =
        |time: Option<SystemTime>| time.is_some_and(|it| started < it && it <= last_trial);
    for (name, noted) in note.iter().flat_map(|note| &note.files) {
        let (file, content) = read(&listing.top.join(name)).unzip();
        let modified = file.and_then(|file| file.modified().ok());
        // A write during the run may be a person's or the run's, but output is seldom committed.
        let may_be_output = noted.written != Writes::Never || while_it_ran(modified);
        if noted.written == Writes::Repeatedly {
            changes.own.insert(name.clone());
        }
        if content.map(Digest::of) != Some(noted.content) {
            let edited = noted.tracked || !may_be_output;
            if edited { &mut changes.edited } else { &mut changes.doubtful }.push(name.clone());
        }
    }
    let is_noted = |name: &String| note.as_ref().is_some_and(|note| note.files.contains_key(name));
    for name in listing.files().into_keys().filter(|name| !is_noted(name)) {
        let Ok(file) = fs::metadata(listing.top.join(&name)) else { continue };
        let (made, modified) = (file.created().ok(), file.modified()?);
        // A run that was killed before it had made its note leaves only the times to go by.
        let was_there = note.is_none() && made.is_none_or(|made| made <= started);
        if !file.is_file() || (was_there && modified <= started) {
            continue;
        }
        if while_it_ran(made) {
            changes.own.insert(name.clone());
        }
        let edited = !while_it_ran(made) && was_there && modified > last_trial;
        if edited { &mut changes.edited } else { &mut changes.doubtful }.push(name);
    }
    Ok(changes)
}

/// A file's content, or what stands for it.
fn read(path: &Path) -> Option<(Metadata, Vec<u8>)> {
    let file = fs::metadata(path).ok().filter(Metadata::is_file)?;
    let content = (file.len() <= MAX_READ_BYTES).then(|| fs::read(path).ok()).flatten();
    let content = content.unwrap_or_else(|| Digest::of_stamp(&file).to_string().into());
    Some((file, content))
}

/// In a folder of its own, as the files beside the report are published.
fn note_in(run: &RunFolder) -> PathBuf {
    run.path().join("resume/files.json")
}
