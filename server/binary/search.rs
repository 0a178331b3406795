//! Finds the files of one build of a binary.
//!
//! `SymbolSearch` alone says where symbols may come from. The command line searches the whole computer. The server
//! gives an import one folder, with copies of the symbol files that the profile wants.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use foldhash::HashMap;
use object::Object;

use super::elf::{ElfFile, comparable_build_id, hexadecimal_build_id};
use super::found::Binary;
use super::kallsyms::Kallsyms;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

/// Fetches a build id's `debuginfo` or `executable` from a debuginfod server, and returns the file's path.
pub type Download = Box<dyn Fn(&str, &str) -> Option<PathBuf> + Send + Sync>;

/// Gives the source map of a JavaScript file, as JSON.
pub type FindSourceMap = Box<dyn Fn(&str) -> Option<Vec<u8>> + Send + Sync>;

/// What a recording knows of a file whose build id it lacks.
#[derive(Clone, Copy)]
pub struct LoadedFile {
    /// The bytes of memory that its code took.
    pub size: u64,
    /// 0 if it is not known.
    pub inode: u64,
    /// `None` if the recording does not name its host.
    pub is_on_this_host: Option<bool>,
}

/// Where symbols may come from. By default that is nowhere.
#[derive(Default)]
pub struct SymbolSearch {
    /// Every file below these folders is a candidate, whatever its name.
    folders: Vec<PathBuf>,
    /// Whether the paths that a profile names, and this computer's own symbols, may be read. A server never may.
    reads_this_computer: bool,
    download: Option<Download>,
    pub find_source_map: Option<FindSourceMap>,
    files_in_folders: OnceLock<HashMap<String, Vec<ElfFile>>>,
}

impl SymbolSearch {
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { folders: vec![folder], ..Self::default() }
    }

    pub fn on_this_computer(folders: Vec<PathBuf>, download: Option<Download>) -> Self {
        Self { folders, reads_this_computer: true, download, ..Self::default() }
    }

    pub fn reads_this_computer(&self) -> bool {
        self.reads_this_computer
    }

    /// Without a `build_id`, the file at `path` is taken on trust.
    pub fn find(&self, path: &str, build_id: &str) -> Binary {
        let at_path = if self.reads_this_computer { ElfFile::open(Path::new(path)) } else { None };
        let build_id = match &at_path {
            Some(file) if build_id.is_empty() => file.build_id.clone(),
            _ => comparable_build_id(build_id),
        };
        let mut binary = Binary { build_id: build_id.clone(), ..Binary::default() };
        if let Some(file) = at_path {
            binary.path_has_other_build = file.build_id != build_id;
            binary.consider(file);
        }
        self.files_of_build(&build_id).for_each(|file| binary.consider(file));
        if self.reads_this_computer && !binary.has_lines() {
            let linked = binary.with_code.as_ref().and_then(|code| linked_debug_file(code, Path::new(path)));
            linked.into_iter().for_each(|file| binary.consider(file));
        }
        if !binary.has_lines() {
            self.downloaded(&build_id, "debuginfo").into_iter().for_each(|file| binary.consider(file));
        }
        if binary.with_code.is_none() {
            self.downloaded(&build_id, "executable").into_iter().for_each(|file| binary.consider(file));
        }
        binary.supplement = binary.with_symbols.as_ref().and_then(|file| self.supplement_of(file));
        binary
    }

    /// The file that was loaded from `path`: one of its name in the named folders, or else the one at `path`. The error says
    /// why that one is another file. A wrong file would give wrong names, which are worse than none.
    pub fn identify(
        &self,
        path: &str,
        loaded: LoadedFile,
        recorded_at: Option<SystemTime>,
    ) -> Result<Option<ElfFile>, &'static str> {
        if !self.reads_this_computer {
            return Ok(None);
        }
        let in_folders = self.files_in_folders.get_or_init(|| index_by_build_id(&self.folders)).values().flatten();
        let copies = in_folders
            .filter(|file| file.path.file_name() == Path::new(path).file_name() && file.could_take(loaded.size));
        if let Some(copy) = copies.min_by_key(|file| &file.path) {
            return Ok(Some(copy.clone()));
        }
        let (Some(file), Ok(facts)) = (ElfFile::open(Path::new(path)), fs::metadata(path)) else { return Ok(None) };
        // An overlay file system adds high bits to a file's number.
        let has_same_inode =
            inode_of(&facts).filter(|_| loaded.inode != 0).map(|inode| inode as u32 == loaded.inode as u32);
        let is_certain = loaded.is_on_this_host == Some(true) && has_same_inode == Some(true);
        if loaded.is_on_this_host == Some(false) {
            Err("the recording is from another host and has no build id for it")
        } else if facts.modified().ok().zip(recorded_at).is_some_and(|(changed, recorded)| changed > recorded) {
            Err("it has changed since the recording")
        } else if has_same_inode == Some(false) || !is_certain && !file.could_take(loaded.size) {
            Err("it is not the file that was loaded")
        } else {
            Ok(Some(file))
        }
    }

    /// The files that are kept under a build id: in the named folders, the system's debug folder and perf's cache.
    fn files_of_build(&self, build_id: &str) -> impl Iterator<Item = ElfFile> {
        let mut paths = Vec::new();
        if self.reads_this_computer && !build_id.is_empty() {
            paths.push(by_build_id(Path::new(DEBUG_FOLDER), build_id).with_extension("debug"));
            // An old perf links straight to the binary, and a newer one to a folder.
            let cached = perf_cache_entry(build_id);
            paths.extend(["elf", "debug", "vdso"].map(|name| cached.join(name)));
            paths.push(cached);
        }
        let in_folders = self.files_in_folders.get_or_init(|| index_by_build_id(&self.folders));
        let in_folders = in_folders.get(build_id).cloned().unwrap_or_default();
        in_folders.into_iter().chain(paths.into_iter().filter_map(|path| ElfFile::open(&path)))
    }

    fn downloaded(&self, build_id: &str, kind: &str) -> Option<ElfFile> {
        if build_id.is_empty() {
            return None;
        }
        ElfFile::open(&self.download.as_ref()?(build_id, kind)?)
    }

    /// The file into which `dwz` has moved the debug information that several binaries share.
    fn supplement_of(&self, file: &ElfFile) -> Option<ElfFile> {
        let (path, build_id) = file.read(|elf| {
            let (path, build_id) = elf.gnu_debugaltlink().ok()??;
            Some((String::from_utf8_lossy(path).into_owned(), hexadecimal_build_id(build_id)))
        })?;
        let at_path = match self.reads_this_computer {
            true => file.path.canonicalize().ok().and_then(|file| ElfFile::open(&file.with_file_name(path))),
            false => None,
        };
        let mut candidates = at_path.into_iter().chain(self.files_of_build(&build_id));
        candidates.find(|file| file.build_id == build_id).or_else(|| self.downloaded(&build_id, "debuginfo"))
    }

    /// A file that a runtime wrote for perf, such as `/tmp/perf-123.map`. A copy in a named folder comes first.
    pub fn runtime_file(&self, path: &Path) -> Option<PathBuf> {
        if !self.reads_this_computer {
            return None;
        }
        let name = path.file_name()?;
        self.folders.iter().map(|folder| folder.join(name)).chain([path.into()]).find(|path| path.is_file())
    }

    /// The functions of the kernel that has this build id. Without one, those of the running kernel are given if the
    /// recording may be of this host.
    pub fn kallsyms(&self, build_id: &str, may_be_this_host: bool) -> Option<Kallsyms> {
        if !self.reads_this_computer {
            return None;
        }
        let build_id = comparable_build_id(build_id);
        let running = PathBuf::from("/proc/kallsyms");
        // Nothing tells whether a copy in a folder is of the right kernel, so it comes after those that are known to be.
        let mut paths: Vec<PathBuf> = self.folders.iter().map(|folder| folder.join("kallsyms")).collect();
        if build_id.is_empty() {
            paths.extend(may_be_this_host.then_some(running));
        } else {
            paths.insert(0, perf_cache_entry(&build_id).join("kallsyms"));
            if hex::encode(fs::read("/sys/kernel/notes").unwrap_or_default()).contains(&build_id) {
                paths.insert(0, running);
            }
        }
        paths.into_iter().find_map(|path| Kallsyms::parse(fs::read_to_string(path).ok()?))
    }
}

#[cfg(unix)]
fn inode_of(file: &fs::Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(file))
}

#[cfg(not(unix))]
fn inode_of(_: &fs::Metadata) -> Option<u64> {
    None
}

/// `FOLDER/.build-id/ab/cdef` for the build id `abcdef`.
fn by_build_id(folder: &Path, build_id: &str) -> PathBuf {
    let (start, rest) = build_id.split_at(2);
    folder.join(".build-id").join(start).join(rest)
}

fn perf_cache_entry(build_id: &str) -> PathBuf {
    let in_home = || dirs::home_dir().unwrap_or_default().join(".debug");
    by_build_id(&std::env::var_os("PERF_BUILDID_DIR").map_or_else(in_home, PathBuf::from), build_id)
}

fn index_by_build_id(folders: &[PathBuf]) -> HashMap<String, Vec<ElfFile>> {
    let mut index: HashMap<String, Vec<ElfFile>> = HashMap::default();
    let entries = folders.iter().flat_map(|folder| walkdir::WalkDir::new(folder).sort_by_file_name()).flatten();
    for file in entries.filter_map(|entry| ElfFile::open(entry.path())).filter(|file| !file.build_id.is_empty()) {
        index.entry(file.build_id.clone()).or_default().push(file);
    }
    index
}

/// The debug file that a binary names, in the places where GDB looks. `installed_at` is where the binary ran.
fn linked_debug_file(binary: &ElfFile, installed_at: &Path) -> Option<ElfFile> {
    let (name, checksum) = binary.read(|elf| {
        let (name, checksum) = elf.gnu_debuglink().ok()??;
        Some((String::from_utf8_lossy(name).into_owned(), checksum))
    })?;
    let folder = installed_at.parent()?;
    let in_debug_folder = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
    let has_checksum = |file: &ElfFile| {
        let mut sum = flate2::Crc::new();
        sum.update(&fs::read(&file.path).unwrap_or_default());
        sum.sum() == checksum
    };
    let folders = [folder.into(), folder.join(".debug"), in_debug_folder];
    folders.iter().filter_map(|folder| ElfFile::open(&folder.join(&name))).find(|file| {
        let is_same_build = file.build_id == binary.build_id && (!file.build_id.is_empty() || has_checksum(file));
        // The link may have the name of the binary itself.
        is_same_build && file.path != installed_at
    })
}
