//! The files that a config refers to, and the way to them from the new suite.

use std::{
    iter,
    path::{self, Component, Path, PathBuf},
};

use forge_harness_dataset::source;

use super::{
    findings::{Carried, Place},
    node::Node,
};

pub struct Folders {
    /// Where the config's paths start.
    pub config: PathBuf,
    pub suite: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
}

impl Language {
    /// The key of an agent or a check in it.
    pub fn key(self) -> &'static str {
        if self == Self::Python { "python" } else { "javascript" }
    }
}

/// The parts of `file://checks.py:name`, if that is code.
pub fn as_code(reference: &str) -> Option<(Language, &str, Option<&str>)> {
    let reference = reference.trim().trim_start_matches("file://");
    let named = reference.rsplit_once(':').map(|(path, name)| (path, Some(name)));
    named.into_iter().chain([(reference, None)]).find_map(|(path, name)| {
        match path.rsplit_once('.')?.1 {
            "py" => Some((Language::Python, path, name)),
            "js" | "mjs" | "cjs" | "ts" | "mts" | "cts" => Some((Language::JavaScript, path, name)),
            _ => None,
        }
    })
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|it| endings.iter().any(|ending| it.eq_ignore_ascii_case(ending)))
}

impl Folders {
    /// The files that a path or glob names from the config's folder, or else from its own file's.
    pub fn find(&self, reference: &str, place: &Place) -> Carried<Vec<PathBuf>> {
        let pattern = reference.trim().trim_start_matches("file://");
        if pattern.contains("://") {
            return Err(place.gap(format!("{pattern} is not a file; save it as one")));
        }
        let own = || source::matching(&place.file.with_file_name(""), pattern);
        (source::matching(&self.config, pattern).or_else(|_| own()))
            .map_err(|_| place.gap(format!("there is no file {pattern}")))
    }

    /// Like [`Self::find`], where `what` has to be data.
    pub fn find_data(&self, node: &Node, what: &str) -> Carried<Vec<PathBuf>> {
        match as_code(&node.text()) {
            Some((_, path, _)) => {
                Err(node.place.gap(format!("{what} that the code in {path} makes")))
            }
            None => self.find(&node.text(), &node.place),
        }
    }

    /// The values of the files that a node names.
    pub fn read(&self, node: &Node, what: &str) -> Carried<Vec<Node>> {
        let read = |path: &PathBuf| Node::read(path).map_err(|why| node.place.gap(why));
        self.find_data(node, what)?.iter().map(read).collect()
    }

    /// The content of the file that `file://` names, or else the node itself.
    pub fn content(&self, node: &Node, what: &str) -> Carried<Node> {
        if !node.as_str().is_some_and(|it| it.starts_with("file://")) {
            return Ok(node.clone());
        }
        let [path] = &self.find_data(node, what)?[..] else {
            return Err(node.place.gap(format!("{what} from several files")));
        };
        let content = match has_ending(path, &["json", "yaml", "yml"]) {
            true => Node::read(path),
            false => source::text(path).map(|it| node.with(it.trim())).map_err(|it| it.to_string()),
        };
        content.map_err(|why| node.place.gap(why))
    }

    /// A file of code, and its text.
    pub fn code(&self, path: &str, place: &Place) -> Carried<(PathBuf, String)> {
        let path = self.find(path, place)?.remove(0);
        source::text(&path).map(|text| (path, text)).map_err(|why| place.gap(why))
    }
}

/// The way from a folder to `path`, with forward slashes.
pub fn relative(folder: &Path, path: &Path) -> String {
    let (from, to) = (parts(folder), parts(path));
    let shared = iter::zip(&from, &to).take_while(|(a, b)| a == b).count();
    let steps =
        iter::repeat_n("..", from.len() - shared).chain(to[shared..].iter().map(|it| &**it));
    Some(Vec::from_iter(steps).join("/")).filter(|way| !way.is_empty()).unwrap_or(".".into())
}

fn parts(path: &Path) -> Vec<String> {
    let whole = path::absolute(Path::new(".").join(path)).unwrap_or(path.into());
    whole.components().fold(Vec::new(), |mut parts, part| {
        match part {
            Component::ParentDir => drop(parts.pop()),
            part => parts.push(part.as_os_str().to_string_lossy().into()),
        }
        parts
    })
}
