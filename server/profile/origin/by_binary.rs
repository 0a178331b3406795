//! What a binary's path says about the functions in it.

use super::by_file::{is_in_installed_package, is_in_known_python_package};
use super::evidence::Origin;
use super::known::KNOWN;
use crate::profile::code::places::without_version;

const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
const OPERATING_SYSTEM_FOLDERS: [&str; 5] = ["/system/", "/apex/", "/usr/lib/system/", "c:/windows/", "/usr/lib/jvm/"];

/// `None` if the binary may be the user's.
pub fn origin(path: &str) -> Option<Origin> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let (library, lowercase_path) = (without_version(name).to_lowercase(), path.to_lowercase());
    if KNOWN.binaries.runtime.contains(&library)
        || OPERATING_SYSTEM_FOLDERS.iter().any(|system| lowercase_path.starts_with(system))
    {
        Some(Origin::Runtime)
    } else if KNOWN.binaries.standard.contains(&library) || is_standard_python_extension(folder, name) {
        Some(Origin::Standard)
    } else if KNOWN.binaries.packages.contains(&library)
        || is_in_installed_package(path)
        || is_in_known_python_package(path)
        || is_system_folder(folder)
    {
        Some(Origin::Package)
    } else {
        None
    }
}

/// `_json.cpython-312-x86_64-linux-gnu.so`, in `lib-dynload` or with its folder cut off.
fn is_standard_python_extension(folder: &str, name: &str) -> bool {
    let module = name.split_once(".cpython-").map(|(module, _)| module).or_else(|| name.strip_suffix(".pyd"));
    folder.ends_with("lib-dynload")
        || (folder.is_empty() || folder.ends_with("DLLs"))
            && module.is_some_and(|module| KNOWN.python.standard_extensions.contains(module))
}

/// `/usr/lib` and `/usr/lib/x86_64-linux-gnu`, but not `/usr/lib/shop`, where a user's program may be installed.
fn is_system_folder(folder: &str) -> bool {
    let without_platform = match folder.rsplit_once('/') {
        Some((parent, last)) if last.contains("-linux-") => parent,
        _ => folder,
    };
    SYSTEM_FOLDERS.contains(&without_platform)
}
