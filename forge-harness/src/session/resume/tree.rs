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

use forge_harness_core::{Digest, whole_file};
use forge_harness_store::{report::variables, runs::RunFolder};
use serde::{Deserialize, Serialize};

use super::listing::Listing;

/// A larger file is known by its size and time.
const READ_BYTES: u64 = 16 << 20;
/// How a file starts that takes the suite's standard output, whose end comes after the last look.
const OUR_OUTPUT: [&[u8]; 2] = [b"\nrunning ", br#"{ "type": "suite""#];
/// A run that is over sooner than this is spared the start of git.
const BEFORE_GIT: Duration = Duration::from_millis(10);
/// The pause between two looks at the files doubles from the first of these to the second,
const PAUSES: [Duration; 2] = [Duration::from_millis(5), Duration::from_secs(1)];
/// but is at least this long for each file, so that a large repository costs little.
const PAUSE_A_FILE: Duration = Duration::from_micros(100);
/// How long a run that has stopped waits for the last look.
const PATIENCE: Duration = Duration::from_secs(5);

/// Only the binary that wrote it can resume its run, so it needs no version.
#[derive(Serialize, Deserialize)]
struct Tree {
    variables: Digest,
    files: BTreeMap<String, Noted>,
}

#[derive(Serialize, Deserialize)]
struct Noted {
    content: Digest,
    tracked: bool,
    written: Written,
    #[serde(skip)]
    stamp: Option<Digest>,
}

/// How often a file was seen to change while the run went on.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Written {
    Never,
    Once,
    Repeatedly,
}

/// How things differ from what a run noted.
#[derive(Default)]
pub struct Changes {
    /// Files that somebody has edited or removed.
    pub edited: Vec<String>,
    /// Files that are new, or may have been the run's own output.
    pub doubtful: Vec<String>,
    /// Whether the environment is another.
    pub variables: bool,
    /// Files that the run seems to write, such as its agent's log. They are doubtful from then on.
    pub own: HashSet<String>,
}

/// Keeps the note up to date on a thread of its own, so that no trial waits for it.
pub struct Watch {
    stop: Sender<()>,
    stopped: Receiver<()>,
}

impl Watch {
    /// `own` are the files that the run is known to write.
    pub(super) fn start(
        listing: Listing,
        run: &RunFolder,
        own: HashSet<String>,
    ) -> io::Result<Self> {
        let ((stop, stopping), (running, stopped)) = (mpsc::channel(), mpsc::channel());
        let (path, started) = (note_in(run), SystemTime::now());
        thread::Builder::new().name("forge-files".into()).spawn(move || {
            let delay = if listing.top.join(".git").exists() { BEFORE_GIT } else { Duration::ZERO };
            if stopping.recv_timeout(delay) != Err(RecvTimeoutError::Disconnected) {
                // Without the note, resuming goes by the files' times.
                let _ = Tree::read(&listing, started, &own).watch(&listing.top, &path, &stopping);
            }
            drop::<Sender<()>>(running);
        })?;
        Ok(Self { stop, stopped })
    }

    /// Takes a last look, for a run that may be resumed.
    pub fn finish(self) {
        let _ = self.stop.send(());
        drop(self.stop);
        let _ = self.stopped.recv_timeout(PATIENCE);
    }
}

impl Tree {
    fn read(listing: &Listing, started: SystemTime, own: &HashSet<String>) -> Self {
        let files = listing.files().into_iter().filter_map(|(name, tracked)| {
            let (file, content) = read(&listing.top.join(&name))?;
            let written = match file.modified() {
                _ if own.contains(&name) => Written::Repeatedly,
                Ok(time) if time > started => Written::Once,
                _ if OUR_OUTPUT.iter().any(|start| content.starts_with(start)) => Written::Once,
                _ => Written::Never,
            };
            let content = Digest::of(content);
            Some((name, Noted { content, tracked, written, stamp: Some(Digest::of_stamp(&file)) }))
        });
        Self { variables: variables(), files: files.collect() }
    }

    fn watch(mut self, top: &Path, note: &Path, stopping: &Receiver<()>) -> io::Result<()> {
        fs::create_dir(note.with_file_name("")).ok();
        whole_file::write(note, serde_json::to_vec(&self)?)?;
        let mut pause = PAUSES[0];
        loop {
            let woken = stopping.recv_timeout(pause.max(PAUSE_A_FILE * self.files.len() as u32));
            if woken != Err(RecvTimeoutError::Disconnected) && self.look(top) {
                whole_file::write(note, serde_json::to_vec(&self)?)?;
            }
            if woken != Err(RecvTimeoutError::Timeout) {
                return Ok(());
            }
            pause = (pause * 2).min(PAUSES[1]);
        }
    }

    /// Says whether there is anything new to note.
    fn look(&mut self, top: &Path) -> bool {
        let mut news = false;
        for (name, noted) in self.files.iter_mut().filter(|it| it.1.written != Written::Repeatedly)
        {
            let stamp = fs::metadata(top.join(name)).ok().map(|file| Digest::of_stamp(&file));
            if stamp != noted.stamp {
                let again = noted.written == Written::Once;
                noted.written = if again { Written::Repeatedly } else { Written::Once };
                (noted.stamp, news) = (stamp, true);
            }
        }
        news
    }
}

/// Compares the files with the note of a run that began at `started`.
pub fn changes(listing: &Listing, run: &RunFolder, started: SystemTime) -> io::Result<Changes> {
    let note = fs::read(note_in(run)).ok().and_then(|note| serde_json::from_slice(&note).ok());
    let (note, last_trial): (Option<Tree>, _) = (note, fs::metadata(run.journal())?.modified()?);
    let variables = note.as_ref().is_some_and(|note| note.variables != variables());
    let mut changes = Changes { variables, ..Changes::default() };
    let while_it_ran =
        |time: Option<SystemTime>| time.is_some_and(|it| started < it && it <= last_trial);
    for (name, noted) in note.iter().flat_map(|note| &note.files) {
        let (file, content) = read(&listing.top.join(name)).unzip();
        let modified = file.and_then(|file| file.modified().ok());
        // A write during the run may be a person's or the run's, but output is seldom committed.
        let may_be_output = noted.written != Written::Never || while_it_ran(modified);
        if noted.written == Written::Repeatedly {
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
        } else if while_it_ran(made) {
            changes.own.insert(name.clone());
            changes.doubtful.push(name);
        } else if was_there && modified > last_trial {
            changes.edited.push(name);
        } else {
            changes.doubtful.push(name);
        }
    }
    Ok(changes)
}

/// A file's content, or what stands for it.
fn read(path: &Path) -> Option<(Metadata, Vec<u8>)> {
    let file = fs::metadata(path).ok().filter(Metadata::is_file)?;
    let content = (file.len() <= READ_BYTES).then(|| fs::read(path).ok()).flatten();
    let content = content.unwrap_or_else(|| Digest::of_stamp(&file).to_string().into());
    Some((file, content))
}

/// In a folder of its own, as the files beside the report are published.
fn note_in(run: &RunFolder) -> PathBuf {
    run.path.join("resume/files.json")
}
