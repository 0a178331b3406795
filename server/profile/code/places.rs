//! Lines up the files and binaries of two runs that were installed in different places or versions.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use regex::Regex;

/// Paths are compared by at most this many of their last parts.
const MAX_PARTS_COMPARED: usize = 6;

/// Where a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    File,
    Binary,
}

/// `libcuda.so.575.57` as `libcuda.so`, and `_json.cpython-312-x86_64-linux-gnu.so` as `_json.so`.
pub fn without_version(binary: &str) -> Cow<'_, str> {
    static VERSIONS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\.cpython-[^.]*|\.cp[0-9]+-[^.]*|[-.][0-9a-f]{8,}\b|[-._][0-9]+[a-z]?\b")
            .expect("the expression is valid")
    });
    VERSIONS.replace_all(binary, "")
}

/// The last `count` parts of a path, or all of them if it has fewer.
pub fn last_parts(path: &str, count: usize) -> &str {
    path.rmatch_indices(['/', '\\']).nth(count - 1).map_or(path, |(slash, _)| &path[slash + 1..])
}

impl Place {
    /// The part of `name` that another name must share to be paired with it. `strictness` counts from 1, and a higher
    /// strictness compares more: `/app/db/util.py` gives `util.py` at 1 and `db/util.py` at 2.
    fn likeness(self, name: &str, strictness: usize) -> Cow<'_, str> {
        match self {
            // Every package has one of these, so the name alone says nothing.
            Self::File if matches!(last_parts(name, 1), "__init__.py" | "mod.rs") => {
                last_parts(name, strictness.max(2)).into()
            }
            Self::File => last_parts(name, strictness).into(),
            // A program may be kept as `app.old` beside `app.new`.
            Self::Binary if strictness == 1 => name.split('.').next().unwrap_or(name).into(),
            Self::Binary => without_version(name),
        }
    }

    /// Pairs the names that only `theirs` has with the names that only `ours` has. Returns a map from their name to our
    /// name.
    ///
    /// The most alike are paired first: `/old/db/util.py` goes with `/new/db/util.py`, and not with `/new/util.py`. A
    /// name with two equally good candidates stays unpaired.
    pub fn align<'a, 'b>(self, ours: &HashSet<&'a str>, theirs: &HashSet<&'b str>) -> HashMap<&'b str, &'a str> {
        let mut only_ours: HashSet<&str> = ours.iter().copied().filter(|name| !theirs.contains(name)).collect();
        let mut only_theirs: HashSet<&str> = theirs.iter().copied().filter(|name| !ours.contains(name)).collect();
        let mut pairs = HashMap::default();
        let strictest = if self == Self::File { MAX_PARTS_COMPARED } else { 2 };
        for strictness in (1..=strictest).rev() {
            if only_theirs.is_empty() {
                break;
            }
            let our_names = self.unique_by_likeness(&only_ours, strictness);
            for (likeness, their_name) in self.unique_by_likeness(&only_theirs, strictness) {
                if let (Some(their_name), Some(&Some(our_name))) = (their_name, our_names.get(&likeness))
                    && (self == Self::File || strictness > 1 || is_program(our_name))
                {
                    only_ours.remove(our_name);
                    only_theirs.remove(their_name);
                    pairs.insert(their_name, our_name);
                }
            }
        }
        if self == Self::File {
            pairs.extend(pair_by_ending(&only_theirs, &only_ours));
            pairs.extend(pair_by_ending(&only_ours, &only_theirs).map(|(ours, theirs)| (theirs, ours)));
        }
        pairs
    }

    /// The name with each likeness, or `None` where several have it.
    fn unique_by_likeness<'a>(
        self,
        names: &HashSet<&'a str>,
        strictness: usize,
    ) -> HashMap<Cow<'a, str>, Option<&'a str>> {
        let mut unique = HashMap::default();
        for &name in names.iter().filter(|name| !name.is_empty()) {
            unique.entry(self.likeness(name, strictness)).and_modify(|known| *known = None).or_insert(Some(name));
        }
        unique
    }
}

/// Pairs a short path with the only one of `whole` that ends in it. Likeness alone leaves `numpy/__init__.py`
/// without a partner if its own run also has `pandas/compat/numpy/__init__.py`.
fn pair_by_ending<'a, 'b>(
    short: &HashSet<&'a str>,
    whole: &HashSet<&'b str>,
) -> impl Iterator<Item = (&'a str, &'b str)> {
    let mut candidates: HashMap<&str, Vec<&str>> = HashMap::default();
    for &path in whole {
        let mut endings = (2..=MAX_PARTS_COMPARED).rev().filter_map(|count| short.get(last_parts(path, count)));
        if let Some(&longest_ending) = endings.next() {
            candidates.entry(longest_ending).or_default().push(path);
        }
    }
    candidates.into_iter().filter(|(_, paths)| paths.len() == 1).map(|(ending, paths)| (ending, paths[0]))
}

/// Whether a binary is a program and not a library. Only programs are paired by the text before their first dot, since
/// `System.Linq.dll` and `System.Net.dll` are different libraries.
pub fn is_program(binary: &str) -> bool {
    ![".so", ".dll", ".dylib"].iter().any(|extension| binary.contains(extension))
}
