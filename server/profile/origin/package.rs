//! The package that a function is from, which the user may mark as their own.

use super::evidence::Origin;
use crate::profile::{Function, Profile};

const INSTALL_FOLDERS: [&str; 3] = ["site-packages", "dist-packages", "node_modules"];

/// `vllm` for `/venv/site-packages/vllm/engine.py`, and for `vllm/engine.py`.
fn package_in(path: &str) -> Option<&str> {
    let installed = INSTALL_FOLDERS.iter().find_map(|folder| path.rsplit_once(folder)?.1.get(1..));
    let below_registry =
        || Some(path.split_once("registry/src/")?.1.split_once('/')?.1.split_once('/')?.0.rsplit_once('-')?.0);
    let module = || Some(path.split_once("pkg/mod/").map_or(path, |(_, rest)| rest).split_once("@v")?.0);
    let is_cut_short = !path.starts_with(['/', '.', '<']) && !path.contains(':') && path.contains(['/', '\\']);
    let top = || installed.or(is_cut_short.then_some(path))?.split(['/', '\\', '.']).next();
    below_registry().or_else(module).or_else(top)
}

impl Profile {
    /// `None` unless the function's origin is a package. Without a path that names one, it is the library or the namespace.
    pub fn package_of(&self, function: &Function) -> Option<&str> {
        if function.origin != Origin::Package {
            return None;
        }
        let name = self.text(function.name).trim_start_matches('<');
        let library = || self.text(function.binary).split('.').next().filter(|stem| !stem.is_empty());
        let namespace = || Some(name.split_once("::")?.0).filter(|_| !name.contains(['/', ';']));
        let java_package = || Some(&name[..name.match_indices(['.', '/']).nth(1)?.0]);
        let in_paths = [function.path, function.file].into_iter().find_map(|path| package_in(self.text(path)));
        in_paths.or_else(library).or_else(namespace).or_else(java_package)
    }

    /// `own` are the packages that the user has marked as their own.
    pub fn origin_of(&self, function: &Function, own: &[String]) -> Origin {
        let is_marked = |package: &str| own.iter().any(|marked| marked.eq_ignore_ascii_case(package));
        if !own.is_empty() && self.package_of(function).is_some_and(is_marked) { Origin::Own } else { function.origin }
    }
}
