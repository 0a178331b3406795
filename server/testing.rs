//! What the unit tests share: text in, stacks out.

use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};

use crate::export::Format;
use crate::filter::built_in;
use crate::limits::{ImportLimits, ViewLimits};
use crate::profile::{ImportError, Profile};
use crate::view::{Open, Params, Request};

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7878), failure_persistence: None, ..Config::default() }
}

pub fn try_import(bytes: impl AsRef<[u8]>) -> Result<Profile, ImportError> {
    crate::import::import(Box::new(Cursor::new(bytes.as_ref().to_vec())), ImportLimits::default())
}

#[track_caller]
pub fn open(bytes: impl AsRef<[u8]>) -> Arc<Open> {
    Arc::new(Open::new(try_import(bytes).unwrap()))
}

#[track_caller]
pub fn refusal(bytes: impl AsRef<[u8]>) -> String {
    try_import(bytes).map(|profile| (profile.about.format, profile.metrics)).unwrap_err().to_string()
}

pub fn unpacked(path: &Path) -> Vec<u8> {
    let mut bytes = std::fs::read(path).unwrap();
    if bytes.starts_with(&[0x1f, 0x8b]) {
        flate2::read::MultiGzDecoder::new(&std::mem::take(&mut bytes)[..]).read_to_end(&mut bytes).unwrap();
    }
    bytes
}

pub fn fixture(name: &str) -> Vec<u8> {
    unpacked(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name))
}

/// A file of the corpus of third-party profiles, which is not part of the project. A test that gets `None` skips.
pub fn corpus(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/corpus").join(name);
    if !path.exists() {
        eprintln!("skipped: this test reads the corpus, which is absent");
    }
    path.exists().then_some(path)
}

/// `query` is split at `&` and `=`, and has no escapes.
#[track_caller]
pub fn request(main: &Arc<Open>, query: &str) -> Request {
    let params = Params::parse(query.split('&').filter_map(|pair| pair.split_once('='))).unwrap();
    Request { main: main.clone(), base: None, params, catalog: built_in().to_vec(), limits: ViewLimits::default() }
}

#[track_caller]
pub fn export(request: &Request, format: Format) -> Vec<u8> {
    let mut out = Vec::new();
    format.write(&request.view().unwrap(), "test", &mut out).unwrap();
    out
}

/// The view as sorted folded lines.
#[track_caller]
pub fn stacks(main: &Arc<Open>, query: &str) -> Vec<String> {
    let mut lines: Vec<String> =
        String::from_utf8(export(&request(main, query), Format::Folded)).unwrap().lines().map(String::from).collect();
    lines.sort();
    lines
}
