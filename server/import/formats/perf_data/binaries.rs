//! The binaries of a recording, each with what was found of it on disk.

use std::path::Path;
use std::time::SystemTime;

use foldhash::HashMap;

use super::recording::RecordedBinary;
use super::unwind::{Rule, Slot, Unwinder};
use crate::binary::{Binary, LoadedFile, SymbolSearch};
use crate::import::symbols::other_build_warning;
use crate::profile::base_name;

/// The binary of code that is in no file.
pub const NO_BINARY: u32 = 0;
pub const KERNEL: &str = "[kernel.kallsyms]";

/// A file that a process has loaded.
pub struct MappedFile {
    pub path: String,
    /// Empty unless perf wrote it with the mapping.
    pub build_id: String,
    pub kernel_start: Option<u64>,
}

pub struct Binaries<'a> {
    search: &'a SymbolSearch,
    /// When the recording's file was last written, if that is known.
    recorded_at: Option<SystemTime>,
    /// `None` if the recording does not name its host.
    pub is_of_this_host: Option<bool>,
    /// By path.
    build_ids: HashMap<String, String>,
    /// By path and build id.
    indexes: HashMap<(String, String), u32>,
    pub all: Vec<Entry>,
    /// Whether a file from a named folder is used although the recording has no build id to check it by.
    pub has_unchecked_file: bool,
}

#[derive(Default)]
pub struct Entry {
    pub recorded: RecordedBinary,
    /// `None` until it has been searched for.
    pub found: Option<Binary>,
    /// The outer `None` means that no stack has been unwound through the binary yet.
    slot: Option<Option<Slot>>,
    /// Its first mapping, by which its file is known if it has no build id.
    loaded: Option<LoadedFile>,
}

impl<'a> Binaries<'a> {
    pub fn new(
        search: &'a SymbolSearch,
        recorded_at: Option<SystemTime>,
        is_of_this_host: Option<bool>,
        build_ids: HashMap<String, String>,
    ) -> Self {
        let no_binary = Entry { found: Some(Binary::default()), ..Entry::default() };
        Self {
            search,
            recorded_at,
            is_of_this_host,
            build_ids,
            indexes: HashMap::default(),
            all: vec![no_binary],
            has_unchecked_file: false,
        }
    }

    pub fn add(&mut self, MappedFile { path, mut build_id, kernel_start }: MappedFile) -> u32 {
        if build_id.is_empty() {
            build_id = self.build_ids.get(&path).cloned().unwrap_or_default();
        }
        *self.indexes.entry((path.clone(), build_id.clone())).or_insert_with(|| {
            let recorded = RecordedBinary { path, build_id, kernel_start, why_unnamed: String::new() };
            self.all.push(Entry { recorded, ..Entry::default() });
            self.all.len() as u32 - 1
        })
    }

    pub fn note_load(&mut self, index: u32, size: u64, inode: u64) {
        self.all[index as usize].loaded.get_or_insert(LoadedFile {
            size,
            inode,
            is_on_this_host: self.is_of_this_host,
        });
    }

    /// For a build id that comes after the binary's mapping.
    pub fn add_build_id(&mut self, path: String, build_id: String) {
        if let Some(&index) = self.indexes.get(&(path.clone(), String::new())) {
            self.all[index as usize].recorded.build_id = build_id.clone();
        }
        self.build_ids.insert(path, build_id);
    }

    /// Searches for the binary, unless that was done before.
    pub fn find(&mut self, index: u32) -> &Binary {
        let Entry { recorded, found, loaded, .. } = &mut self.all[index as usize];
        found.get_or_insert_with(|| {
            let path = &recorded.path;
            if !recorded.build_id.is_empty() {
                let binary = self.search.find(path, &recorded.build_id);
                if binary.path_has_other_build && !binary.is_found() {
                    recorded.why_unnamed = other_build_warning(path, &recorded.build_id);
                }
                return binary;
            }
            match loaded.map_or(Ok(None), |loaded| self.search.identify(path, loaded, self.recorded_at)) {
                Ok(Some(file)) => {
                    self.has_unchecked_file |= file.path != Path::new(path);
                    recorded.build_id = file.build_id;
                    return self.search.find(&file.path.to_string_lossy(), "");
                }
                Ok(None) => {}
                Err(reason) => {
                    recorded.why_unnamed = format!(
                        "The symbols of {path} are not used, since {reason}. Copy the file that ran into a folder and name that with \
                         `--symbols`, or record with `--buildid-mmap`."
                    )
                }
            }
            Binary::default()
        })
    }

    /// Returns `None` if the binary's code was not found.
    pub fn rule_at(&mut self, index: u32, file_offset: u64, unwinder: &mut Unwinder) -> Option<Rule> {
        if self.all[index as usize].slot.is_none() {
            let slot = self.find(index).with_code.as_ref().and_then(|file| unwinder.add(file));
            self.all[index as usize].slot = Some(slot);
        }
        Some(self.all[index as usize].slot.as_ref()?.as_ref()?.rule_at(file_offset))
    }

    pub fn name(&self, index: u32) -> &str {
        base_name(&self.all[index as usize].recorded.path)
    }
}
