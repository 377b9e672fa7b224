//! Finds a dataset's files, and turns their bytes into text with numbered lines.

use std::{
    fs::File,
    io::Read,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use encoding_rs::{DecoderResult, Encoding, UTF_8};

use crate::{DatasetError, error::Result, limits};

/// The file that `pattern` names, or else those that it matches as a glob, sorted.
pub(super) fn matching(root: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let error = |cause: String| DatasetError::new(cause).in_file(pattern);
    let literal = root.join(pattern);
    if literal.is_file() {
        return Ok(vec![literal]);
    }
    if literal.is_dir() {
        let folder = pattern.trim_end_matches('/');
        return Err(error(format!("this is a folder; name its files, as in \"{folder}/*.jsonl\"")));
    }
    let full = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(pattern);
    let found = glob::glob(&full.to_string_lossy())
        .map_err(|cause| error(format!("not a valid glob: {}", cause.msg)))?;
    let mut paths =
        found.collect::<Result<Vec<_>, _>>().map_err(|cause| error(cause.to_string()))?;
    paths.retain(|path| path.is_file() && (is_hidden(&literal) || !is_hidden(path)));
    paths.sort();
    paths.dedup();
    if paths.is_empty() {
        return Err(error(format!("no file matches this in {}", root.display())));
    }
    Ok(paths)
}

/// Whether this is a lock or metadata file, such as editors, spreadsheets and macOS leave behind.
fn is_hidden(path: &Path) -> bool {
    matches!(path.file_name().unwrap_or_default().as_encoded_bytes(), [b'.', ..] | [b'~', b'$', ..])
}

/// The path as messages and reports show it, the same on every system.
pub(super) fn shown(root: &Path, path: &Path) -> String {
    path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace(MAIN_SEPARATOR, "/")
}

pub(super) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let file = File::open(path).map_err(DatasetError::new)?;
    let size = file.metadata().map_err(DatasetError::new)?.len();
    if size > limit as u64 {
        let cause = format!("the file is larger than the limit of {} MiB", limit / limits::MIB);
        return Err(DatasetError::new(cause));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(limit as u64).read_to_end(&mut bytes).map_err(DatasetError::new)?;
    Ok(bytes)
}

/// Decodes a file from the encoding `label`, by default UTF-8. Every line ending becomes LF.
pub(super) fn decode(bytes: &[u8], label: Option<&str>) -> Result<String> {
    let encoding = label.map_or(Ok(UTF_8), |label| {
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            DatasetError::new(format!(
                "`encoding = {label:?}` is not an encoding; \
                 some are \"windows-1252\", \"shift_jis\" and \"utf-16le\""
            ))
        })
    })?;
    // A decoder follows a byte order mark, and stops at the first byte that does not fit.
    let mut decoder = encoding.new_decoder();
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or_default());
    let (result, _) = decoder.decode_to_string_without_replacement(bytes, &mut text, true);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    // No text file has a NUL, but UTF-16 that is read as UTF-8 is full of them.
    let stop = text.find('\0').or((result != DecoderResult::InputEmpty).then_some(text.len()));
    let Some(stop) = stop else { return Ok(text) };
    let sign = if stop < text.len() { " (it has a NUL)" } else { "" };
    let cause = format!(
        "this is not {} text{sign}; save the file as UTF-8, or give the task the file's encoding, \
         as in `encoding = \"windows-1252\"`",
        decoder.encoding().name()
    );
    Err(DatasetError::new(cause).at(line_breaks(&text[..stop]) + 1))
}

/// Turns offsets in a text into line numbers, in one pass if they are asked for in order.
pub(super) struct LineFinder<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl<'a> LineFinder<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1 }
    }

    /// The line of the byte at `offset`, from 1.
    pub fn at(&mut self, offset: usize) -> usize {
        let offset = self.text.floor_char_boundary(offset);
        if offset >= self.offset {
            self.line += line_breaks(&self.text[self.offset..offset]);
        } else {
            self.line -= line_breaks(&self.text[offset..self.offset]);
        }
        self.offset = offset;
        self.line
    }

    /// The line on which `part`, a slice of the text, starts.
    pub fn of(&mut self, part: &str) -> usize {
        self.at(part.as_ptr().addr() - self.text.as_ptr().addr())
    }
}

pub(super) fn line_breaks(text: &str) -> usize {
    text.matches('\n').count()
}
