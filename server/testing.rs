//! What the unit tests share: text in, stacks out.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};

use crate::export::{Export, Format, Titles};
use crate::filter::built_in;
use crate::limits::ImportLimits;
use crate::profile::{ImportError, Profile};
use crate::view::query::arguments::PageRequest;
use crate::view::reports::flamegraph::Flamegraph;
use crate::view::reports::kernels::KernelTable;
use crate::view::reports::top::FunctionTable;
use crate::view::{LoadedProfile, Params, Request, reports};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7878), failure_persistence: None, ..Config::default() }
}

pub fn try_import(bytes: impl AsRef<[u8]>) -> Result<Profile, ImportError> {
    crate::import::import(Box::new(Cursor::new(bytes.as_ref().to_vec())), ImportLimits::default(), Arc::default())
}

#[track_caller]
pub fn open(bytes: impl AsRef<[u8]>) -> Arc<LoadedProfile> {
    Arc::new(LoadedProfile::new(try_import(bytes).unwrap()))
}

#[track_caller]
pub fn refusal(bytes: impl AsRef<[u8]>) -> String {
    try_import(bytes).map(|profile| (profile.about.format, profile.metrics)).unwrap_err().to_string()
}

pub fn unpacked(path: &Path) -> Vec<u8> {
    unpacked_bytes(std::fs::read(path).unwrap())
}

pub fn unpacked_bytes(mut bytes: Vec<u8>) -> Vec<u8> {
    if bytes.starts_with(&[0x1f, 0x8b]) {
        flate2::read::MultiGzDecoder::new(&std::mem::take(&mut bytes)[..]).read_to_end(&mut bytes).unwrap();
    }
    bytes
}

pub fn fixture(name: &str) -> Vec<u8> {
    unpacked(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name))
}

/// A file of the corpus of third-party profiles, which is not part of the project. Tests that call this are ignored
/// unless the build script has set `has_corpus`.
pub fn corpus(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus").join(name)
}

/// `query` is split at `&` and `=`, and has no escapes.
#[track_caller]
pub fn request(main: &Arc<LoadedProfile>, query: &str) -> Request {
    let params = Params::parse(query.split('&').filter_map(|pair| pair.split_once('='))).unwrap();
    Request { catalog: built_in().to_vec(), ..Request::plain(main.clone(), params) }
}

#[track_caller]
pub fn comparison(main: &Arc<LoadedProfile>, base: &Arc<LoadedProfile>, query: &str) -> Request {
    Request { base: Some(base.clone()), ..request(main, query) }
}

#[track_caller]
pub fn graph(main: &Arc<LoadedProfile>, query: &str) -> Flamegraph {
    reports::flamegraph::flamegraph(&request(main, query)).unwrap()
}

#[track_caller]
pub fn top(main: &Arc<LoadedProfile>, query: &str) -> FunctionTable {
    reports::top::top(&request(main, query), &PageRequest::default()).unwrap()
}

#[track_caller]
pub fn kernels(main: &Arc<LoadedProfile>, query: &str) -> KernelTable {
    reports::kernels::kernels(&request(main, query), &PageRequest::default()).unwrap()
}

/// A tar archive, which imports as a merge.
pub fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, text) in parts {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

#[track_caller]
pub fn export(request: &Request, format: Format) -> Vec<u8> {
    let mut out = Vec::new();
    Export { format, omit_hidden: false }
        .write(request, &Titles { main: "test".into(), base: None }, &mut out)
        .unwrap();
    out
}

/// The view as sorted folded lines.
#[track_caller]
pub fn stacks(main: &Arc<LoadedProfile>, query: &str) -> Vec<String> {
    let mut lines: Vec<String> =
        String::from_utf8(export(&request(main, query), Format::Folded)).unwrap().lines().map(String::from).collect();
    lines.sort();
    lines
}
