//! Decides the origin of native code that has a source file and no library, from the Python that calls it.
//!
//! With debug information, py-spy gives a wheel's code only the path where it was built: `/project/src/_imaging.c`. The
//! user's own extension looks the same, but it is the user's Python that calls it.

use foldhash::{HashMap, HashSet};

use super::evidence::{Origin, with_slashes};
use crate::profile::{Function, Kind, Profile, StringId};

/// Who calls into one tree of source files.
#[derive(Default)]
struct Callers {
    own_python: bool,
    package_python: bool,
    /// A package's native code, which may as well be calling the user's callback.
    package_native: bool,
}

/// The first two folders of a path, or all of a bare file name.
fn source_tree(file: &str) -> &str {
    let start = file.len() - file.trim_start_matches(['/', '.']).len();
    file[start..].match_indices('/').take(2).last().map_or(file, |(end, _)| &file[..start + end])
}

pub fn refine(profile: &mut Profile) {
    let is_in_doubt = |function: &Function| {
        function.origin == Origin::Own
            && function.kind == Kind::Native
            && function.path == StringId::EMPTY
            && function.file != StringId::EMPTY
    };
    let is_python = |function: &Function| function.kind == Kind::Python;
    if !profile.functions.iter().any(is_in_doubt) || !profile.functions.iter().any(is_python) {
        return;
    }
    let tree_of = |function: &Function| source_tree(&with_slashes(profile.text(function.file))).to_owned();
    let own_python = profile.functions.iter().filter(|function| is_python(function) && function.origin == Origin::Own);
    let own_trees: HashSet<String> = own_python.map(tree_of).collect();
    let trees: Vec<Option<String>> = (profile.functions.iter())
        .map(|function| is_in_doubt(function).then(|| tree_of(function)).filter(|tree| !own_trees.contains(tree)))
        .collect();
    let callers = callers_of(profile, &trees);
    let is_of_package = |tree: &str| {
        callers.get(tree).is_some_and(|callers| {
            // A bare name says nothing of the files beside it, so it takes a package as its only caller.
            let is_bare = !tree.contains('/') && tree.contains('.');
            callers.package_python && !(is_bare && callers.own_python) || callers.package_native && !callers.own_python
        })
    };
    for (function, tree) in profile.functions.iter_mut().zip(&trees) {
        if tree.as_deref().is_some_and(is_of_package) {
            function.origin = Origin::Package;
        }
    }
}

/// `trees` has the tree of each function that is in doubt.
fn callers_of<'a>(profile: &Profile, trees: &'a [Option<String>]) -> HashMap<&'a str, Callers> {
    #[derive(Clone, Copy, Default)]
    struct Above {
        python: Option<Origin>,
        /// Whether native code that is not the runtime's has run since.
        has_left_python: bool,
    }
    let (mut above, mut callers) = (vec![Above::default(); profile.stacks.len()], HashMap::<&str, Callers>::default());
    for (node, (parent, frame)) in profile.stacks.parent.iter().zip(&profile.stacks.frame).enumerate().skip(1) {
        let (index, Above { python, has_left_python }) =
            (profile.frames[frame.index()].function.index(), above[parent.index()]);
        let function = &profile.functions[index];
        above[node] = match function.kind {
            Kind::Python if function.origin != Origin::Runtime => {
                Above { python: Some(function.origin), has_left_python: false }
            }
            _ => Above {
                python,
                has_left_python: has_left_python || matches!(function.origin, Origin::Own | Origin::Package),
            },
        };
        let Some(tree) = &trees[index] else { continue };
        let of_tree = callers.entry(tree).or_default();
        match python {
            Some(Origin::Own) => of_tree.own_python = true,
            Some(Origin::Package) if has_left_python => of_tree.package_native = true,
            Some(Origin::Package) => of_tree.package_python = true,
            _ => {}
        }
    }
    callers
}
