//! What the targets in `fuzz/` call. Only cargo fuzz builds this.

use std::io::Cursor;
use std::sync::Arc;

use crate::limits::{ImportLimits, ViewLimits};
use crate::symbol::{self, Demangled, Level};
use crate::view::{Open, Params, Request};

pub fn import(bytes: &[u8]) {
    let limits = ImportLimits { max_unpacked: 8 << 20, ..ImportLimits::default() };
    let Ok(profile) = crate::import::import(Box::new(Cursor::new(bytes.to_vec())), limits) else { return };
    let (main, params, limits) = (Arc::new(Open::new(profile)), Params::default(), ViewLimits::default());
    let request = Request { main, base: None, params, catalog: Vec::new(), limits };
    let view = request.view().expect("every profile has a default view");
    drop((view.flamegraph(), view.timeline(50), view.activity(50)));
}

pub fn names(bytes: &[u8]) {
    let symbol = String::from_utf8_lossy(bytes);
    let name = match symbol::demangle_all([&*symbol].into_iter()).remove(0) {
        Demangled::Readable(name) => name.into(),
        _ => symbol,
    };
    Level::ALL.into_iter().for_each(|level| drop(symbol::shorten(&name, level)));
}
