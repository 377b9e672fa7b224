//! The copy of a job's loop in the database, from which any worker can resume it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::{Component, Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, ensure};
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};
use forge_harness_store::loops::is_needed_to_resume;
use futures_util::TryStreamExt;
use tokio::task::block_in_place;
use walkdir::WalkDir;

use super::{lease::Lease, permanent};
use crate::database::sql::{record, upsert};

/// The loop's commits, as a git bundle.
const COMMITS: &str = "commits.bundle";

/// A file's length and modification time.
type FileStamp = (u64, SystemTime);

pub struct Checkpoint {
    /// The loop's folder.
    pub folder: PathBuf,
    /// The files as they were last saved, by their path relative to `folder`.
    saved: BTreeMap<String, FileStamp>,
}

impl Checkpoint {
    /// Fills `folder` with what earlier attempts saved, and removes the folders of other loops.
    pub async fn restore(lease: &Lease, folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        fs::remove_dir_all(folder.with_file_name(""))?;
        let query = sqlx::query_as("SELECT path, content FROM job_files WHERE job = $1");
        let mut rows = query.bind(lease.job.to_string()).fetch(lease.db.pool());
        while let Some::<(String, Vec<u8>)>((path, content)) = rows.try_next().await? {
            let is_inside =
                Path::new(&path).components().all(|it| matches!(it, Component::Normal(_)));
            ensure!(
                is_inside && belongs_in_checkpoint(path.as_ref()),
                permanent!("the job's checkpoint has a file that no loop makes: {path}")
            );
            let file = folder.join(path);
            fs::create_dir_all(file.with_file_name(""))?;
            block_in_place(|| io::copy(&mut GzDecoder::new(&*content), &mut File::create(file)?))?;
        }
        Ok(Self { saved: stamps(&folder)?, folder })
    }

    pub fn commits(&self) -> PathBuf {
        self.folder.join(COMMITS)
    }

    /// Saves the files that have changed, in one transaction and only while the lease holds.
    pub async fn save(&mut self, lease: &Lease) -> Result<()> {
        let (now, job) = (stamps(&self.folder)?, lease.job.to_string());
        // Top-level files are always saved: they can change twice within one tick of a file's time.
        let is_new = |path: &String| !path.contains('/') || self.saved.get(path) != now.get(path);
        let pack = |path| Ok((path, gzip(&self.folder.join(path))?));
        let changed: Vec<(&String, _)> =
            block_in_place(|| now.keys().filter(|it| is_new(it)).map(pack).collect::<Result<_>>())?;

        let mut transaction = lease.begin().await?;
        for path in self.saved.keys().filter(|path| !now.contains_key(*path)) {
            let delete = sqlx::query("DELETE FROM job_files WHERE job = $1 AND path = $2");
            delete.bind(&job).bind(path).execute(&mut *transaction).await?;
        }
        for (path, content) in changed {
            // One file a statement, as a journal can be large.
            let row = record! { job: &job, path: path, content: content };
            upsert(&mut transaction, "job_files", "job, path", vec![row]).await?;
        }
        transaction.commit().await?;
        self.saved = now;
        Ok(())
    }
}

fn belongs_in_checkpoint(file: &Path) -> bool {
    is_needed_to_resume(file) || file.ends_with(COMMITS)
}

fn stamps(folder: &Path) -> Result<BTreeMap<String, FileStamp>> {
    let mut stamps = BTreeMap::new();
    // Deeper than an iteration's batches, there are only the scratch folders of trials.
    for file in WalkDir::new(folder).max_depth(4).into_iter().flatten() {
        if file.file_type().is_file() && belongs_in_checkpoint(file.path()) {
            let path = file.path().strip_prefix(folder)?.to_string_lossy().replace('\\', "/");
            let metadata = file.metadata()?;
            stamps.insert(path, (metadata.len(), metadata.modified()?));
        }
    }
    Ok(stamps)
}

fn gzip(file: &Path) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    io::copy(&mut GzEncoder::new(File::open(file)?, Compression::fast()), &mut packed)?;
    Ok(packed)
}
