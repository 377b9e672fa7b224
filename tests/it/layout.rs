//! The rules of ARCHITECTURE.md that cargo does not enforce.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use forge_harness_tests::{Command, Repo, checkout};
use proc_macro2::{Spacing, TokenStream, TokenTree};

const MAX_LINES: usize = 15_000;

#[test]
fn no_crate_has_a_circle_of_modules_or_too_many_lines() {
    let folders = [checkout().to_owned(), checkout().join("internal")];
    let packages = folders.iter().flat_map(|folder| entries(folder));
    let sources: Vec<_> = packages.map(|it| it.join("src")).filter(|it| it.is_dir()).collect();
    assert!(sources.len() >= 10, "{sources:?}");
    for source in sources {
        let modules = Modules::read(&source);
        assert_eq!(modules.in_circles(), [""; 0], "in {}", source.display());
        assert!(modules.lines <= MAX_LINES, "{} has {} lines", source.display(), modules.lines);
    }
}

#[test]
fn a_circle_is_found_through_a_re_export_and_at_any_depth() {
    let repo = Repo::empty();
    repo.write("lib.rs", "mod a; mod b;").write("b.rs", "use crate::a::{One, two::Two};");
    repo.write("a/mod.rs", "mod one; mod two; pub use one::First as One;");
    repo.write("a/one.rs", "fn f() { super::two::g() }").write("a/two.rs", "use super::{One};");
    assert_eq!(Modules::read(repo.root()).in_circles(), ["a::one", "a::two"]);
}

#[test]
fn the_gate_builds_without_tokio() {
    let tree = Command::cargo(checkout()).args("tree --package forge-harness-gate").run();
    tree.exits(0).says("forge-harness-core").omits("tokio");
}

/// The segments of a path, such as a module's from its crate's root.
type Segments = Vec<String>;

#[derive(Default)]
struct Modules {
    names: BTreeMap<Segments, Names>,
    lines: usize,
}

impl Modules {
    fn read(source: &Path) -> Self {
        let (mut modules, mut left) = (Self::default(), entries(source));
        while let Some(file) = left.pop() {
            if file.is_dir() {
                left.extend(entries(&file));
            } else if file.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(&file).unwrap();
                modules.lines += text.lines().count();
                let path = file.strip_prefix(source).unwrap().with_extension("");
                let mut module: Segments = path.iter().map(|it| it.display().to_string()).collect();
                module.pop_if(|name| ["mod", "lib", "main"].contains(&name.as_str()));
                if !module.iter().any(|name| name.ends_with("tests")) {
                    let code = text.split("\nmod tests {").next().unwrap();
                    modules.names.entry(module).or_default().find(code.parse().unwrap(), &[]);
                }
            }
        }
        modules
    }

    /// The module that defines what `path` names in `module`, or that imports it from another crate.
    /// The steps are limited, as a `use super::…` of an inline module can lead back to itself.
    fn resolve(&self, module: &[String], path: &[String], steps: u8) -> Option<Segments> {
        let [name, rest @ ..] = path else { return Some(module.into()) };
        let (child, steps) = ([module, &path[..1]].concat(), steps.checked_sub(1)?);
        match (name.as_str(), self.names[module].imports.get(name)) {
            ("crate", _) => self.resolve(&[], rest, steps),
            ("self", _) => self.resolve(module, rest, steps),
            ("super", _) => self.resolve(module.split_last()?.1, rest, steps),
            _ if self.names.contains_key(&child) => self.resolve(&child, rest, steps),
            (_, Some(import)) => self.resolve(module, &[import, rest].concat(), steps),
            (_, None) => Some(module.into()),
        }
    }

    /// The modules that depend on themselves by way of their siblings.
    fn in_circles(&self) -> Vec<String> {
        let mut uses = BTreeSet::new();
        for (from, names) in &self.names {
            for to in names.paths.iter().filter_map(|path| self.resolve(from, path, 50)) {
                if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    uses.insert((from[..=fork].join("::"), to[..=fork].join("::")));
                }
            }
        }
        // What is left when no use has a loose end.
        loop {
            let (users, used): (BTreeSet<_>, BTreeSet<_>) = uses.iter().cloned().unzip();
            if users == used {
                return users.into_iter().collect();
            }
            uses.retain(|(from, to)| used.contains(from) && users.contains(to));
        }
    }
}

/// What a module names outside its tests.
#[derive(Default)]
struct Names {
    paths: Vec<Segments>,
    /// The path behind each name that it imports.
    imports: BTreeMap<String, Segments>,
}

impl Names {
    /// Adds the paths in `tokens`, with `a::{b, c}` as two. Inside such braces, `prefix` is `a`.
    fn find(&mut self, tokens: TokenStream, prefix: &[String]) {
        let (mut path, mut goes_on, mut importing) = (prefix.to_vec(), true, !prefix.is_empty());
        let mut tokens = tokens.into_iter().peekable();
        while let Some(token) = tokens.next() {
            match token {
                TokenTree::Ident(word) if word == "use" => importing = true,
                TokenTree::Ident(word) if word == "as" && importing => path.push(String::new()),
                TokenTree::Ident(name) => {
                    if path.pop_if(|last| last.is_empty()).is_none() {
                        path.truncate(if goes_on { path.len() } else { prefix.len() });
                        path.push(name.to_string());
                    }
                    if path.len() > 1 {
                        self.paths.push(path.clone());
                    }
                    let is_last = tokens.peek().is_none_or(|next| next.to_string() != ":");
                    if importing && is_last && name != path[0] {
                        self.imports.entry(name.to_string()).or_insert(path.clone());
                    }
                    goes_on = false;
                }
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    goes_on |= mark.spacing() == Spacing::Joint;
                }
                TokenTree::Punct(mark) if mark.as_char() == ';' => importing = false,
                TokenTree::Group(group) => {
                    self.find(group.stream(), if goes_on && importing { &path } else { &[] });
                    goes_on = false;
                }
                _ => goes_on = false,
            }
        }
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}
