//! What a source file's path says about the functions in it.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use super::evidence::{Evidence, Origin, with_slashes};
use super::known::KNOWN;
use crate::profile::Kind;

/// Folders into which package managers and vendors install.
const PACKAGE_FOLDERS: [&str; 14] = [
    "/site-packages/",
    "/dist-packages/",
    "/node_modules/",
    "/.yarn/",
    "/.cargo/registry/",
    "/cargo/registry/",
    "/.cargo/git/",
    "/pkg/mod/",
    "/gems/",
    "/third_party/",
    "/_deps/",
    "/usr/include/",
    "/usr/local/cuda",
    "/opt/rocm",
];
const STANDARD_FOLDERS: [&str; 6] =
    ["/rustc/", "/rust/deps/", "/rustlib/src/", "/include/c++/", "/lib/ruby/", "/lib-python/"];
const C_LIBRARY_FOLDERS: [&str; 4] = ["/glibc", "/sysdeps/", "/nptl/", "/csu/"];

/// What the functions of a recording, taken together, say about the way that it writes paths.
#[derive(Default)]
pub struct Recording<'a> {
    has_python: bool,
    /// If the standard library has whole paths, a bare `secrets.py` was not cut short, and is the user's.
    has_whole_python_paths: bool,
    /// C files that CPython's own functions are in.
    interpreter_files: HashSet<&'a str>,
    pub has_javascript_files: bool,
    /// Node gives a user's file its whole path, so a bare `tty.js` beside such paths is one of Node's own files.
    has_whole_javascript_paths: bool,
    /// The folder that holds Go's `runtime`. It is empty in a build with `-trimpath`.
    go_sources: Option<String>,
}

impl<'a> Recording<'a> {
    pub fn of(functions: impl Iterator<Item = Evidence<'a>>) -> Self {
        let mut recording = Self::default();
        for Evidence { name, file, kind, .. } in functions.filter(|function| !function.file.is_empty()) {
            recording.has_python |= kind == Kind::Python;
            recording.has_javascript_files |= kind == Kind::Js;
            recording.has_whole_javascript_paths |= kind == Kind::Js && file.starts_with('/');
            if kind == Kind::Native && KNOWN.python.interpreter_names.contains(name) {
                recording.interpreter_files.insert(file);
            }
            if kind == Kind::Python && !recording.has_whole_python_paths {
                let file = with_slashes(file);
                recording.has_whole_python_paths = is_in_python_library(&file) && !is_in_installed_package(&file);
            }
            if recording.go_sources.is_none() && name.starts_with("runtime.") && file.ends_with(".go") {
                let folder = file.rsplit_once('/').map_or("", |(folder, _)| folder);
                recording.go_sources = folder.strip_suffix("runtime").map(String::from);
            }
        }
        recording
    }

    pub fn knows_go_sources(&self) -> bool {
        self.go_sources.is_some()
    }
}

/// `None` if the file may be the user's.
pub fn origin(file: &str, recording: &Recording) -> Option<Origin> {
    if let Some(origin) = of_pseudo_file(file).or_else(|| of_go_file(file, recording)) {
        return Some(origin);
    }
    if is_in_any(file, &STANDARD_FOLDERS) && !file.contains("/gems/") {
        return Some(Origin::Standard);
    }
    if is_python_interpreter_source(file, recording) {
        return Some(Origin::Runtime);
    }
    if is_in_installed_package(file) || is_in_known_python_package(file) || is_compilers_output(file) {
        return Some(Origin::Package);
    }
    let is_standard = match extension(file) {
        "py" | "pyc" => {
            is_in_python_library(file)
                || !recording.has_whole_python_paths && KNOWN.python.standard_files.contains(file)
        }
        "js" => KNOWN.node.standard_files.contains(file) || recording.has_whole_javascript_paths && !file.contains('/'),
        "c" | "h" | "S" if is_in_any(file, &C_LIBRARY_FOLDERS) => return Some(Origin::Runtime),
        _ => false,
    };
    is_standard.then_some(Origin::Standard)
}

fn extension(file: &str) -> &str {
    file.rsplit_once('.').map_or("", |(_, extension)| extension)
}

/// Each of `folders` starts with a slash. The start of a relative path counts as a slash too, so `gems/a.rb` is in
/// `/gems/`.
fn is_in_any(path: &str, folders: &[&str]) -> bool {
    folders.iter().any(|folder| path.contains(folder) || path.starts_with(&folder[1..]))
}

pub fn is_in_installed_package(path: &str) -> bool {
    // In Python and JavaScript, `vendor` is as likely to be the user's code about vendors.
    is_in_any(path, &PACKAGE_FOLDERS)
        || matches!(extension(path), "go" | "php" | "rs") && is_in_any(path, &["/vendor/"])
}

/// Python that `torch.compile`, FX or Triton has written. Inductor names a file by a hash of 52 characters.
fn is_compilers_output(path: &str) -> bool {
    const MARKS: [&str; 5] =
        ["torchinductor_", "torch_compile_cache/", "inductor_cache/", ".triton/cache/", "<eval_with_key>"];
    let is_hash = |stem: &str| stem.len() == 52 && stem.bytes().all(|c| matches!(c, b'a'..=b'z' | b'2'..=b'7'));
    let stem = path.rsplit('/').next().and_then(|name| name.strip_suffix(".py"));
    stem.is_some_and(is_hash) || MARKS.iter().any(|mark| path.contains(mark))
}

/// py-spy and PyTorch cut a path down to its package, as in `numpy/_core/numeric.py`.
pub fn is_in_known_python_package(path: &str) -> bool {
    let is_python = matches!(extension(path), "py" | "pyx" | "pxd" | "pyd") || path.contains(".so");
    let folder_ends = path.match_indices('/').take(2).map(|(end, _)| end);
    let module = |end: usize| path[..end].split_once(".cpython-").map_or(&path[..end], |(module, _)| module);
    let is_known = |end: usize| KNOWN.python.packages.contains(module(end).trim_end_matches(".libs"));
    is_python && folder_ends.chain([path.len()]).any(is_known)
}

/// A name that a runtime gives to code that is built into it.
fn of_pseudo_file(file: &str) -> Option<Origin> {
    const STARTS: [(&str, Origin); 9] = [
        ("<frozen importlib", Origin::Runtime),
        ("<frozen runpy", Origin::Runtime),
        ("<frozen zipimport", Origin::Runtime),
        ("<frozen ", Origin::Standard),
        ("<__array_function__", Origin::Package),
        ("<internal:", Origin::Runtime),
        ("node:internal/", Origin::Runtime),
        ("node:", Origin::Standard),
        ("native ", Origin::Runtime),
    ];
    STARTS.into_iter().find(|(start, _)| file.starts_with(start)).map(|(_, origin)| origin)
}

fn of_go_file(file: &str, recording: &Recording) -> Option<Origin> {
    if !matches!(extension(file), "go" | "s") {
        return None;
    }
    let below_sources = recording.go_sources.as_ref().and_then(|sources| file.strip_prefix(sources));
    let package = below_sources.and_then(|path| path.rsplit_once('/')).map(|(package, _)| package);
    // With -trimpath, a dependency's file reads `example.com/kit@v1.2.0/kit.go`.
    package.and_then(of_go_package).or(file.contains("@v").then_some(Origin::Package))
}

pub fn of_go_package(package: &str) -> Option<Origin> {
    let top_folder = package.split('/').next().unwrap_or(package);
    if top_folder == "runtime" || package.starts_with("internal/runtime") {
        Some(Origin::Runtime)
    } else {
        KNOWN.go.standard_folders.contains(top_folder).then_some(Origin::Standard)
    }
}

fn is_in_python_library(file: &str) -> bool {
    static UNIX_LIBRARY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|/)lib(64)?/(python|pypy)[0-9][0-9.]*t?/").expect("the expression is valid"));
    // On Windows, and in CPython's own source tree, the folder is plain `Lib`.
    let is_on_windows = file.get(1..3) == Some(":/");
    let below_lib = file.rsplit_once("/Lib/").or_else(|| if is_on_windows { file.rsplit_once("/lib/") } else { None });
    UNIX_LIBRARY.is_match(file) || below_lib.is_some_and(|(_, module)| KNOWN.python.standard_files.contains(module))
}

fn is_python_interpreter_source(file: &str, recording: &Recording) -> bool {
    const FOLDERS: [&str; 6] = ["/Python/", "/Objects/", "/Modules/", "/Parser/", "/Include/", "/include/python"];
    if !matches!(extension(file), "c" | "h") {
        return false;
    }
    let (folder, name) = file.rsplit_once('/').unwrap_or(("", file));
    let is_listed = KNOWN.python.interpreter_sources.contains(name.split('.').next().unwrap_or(name));
    match folder {
        "" => recording.has_python && (is_listed || recording.interpreter_files.contains(file)),
        _ => is_in_any(file, &FOLDERS) && (is_listed || folder.to_lowercase().contains("python")),
    }
}
