//! The JSON of Valgrind's DHAT, which Rust's dhat writes too.

use serde::Deserialize;

use super::valgrind_frame;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::Reader;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, Builder, INUSE_SPACE, ImportError, Labels, PEAK_MEMORY, Unit};

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["dhatFileVersion"])
}

/// What DHAT calls a program point.
#[derive(Deserialize)]
struct Site {
    #[serde(rename = "tb")]
    total_bytes: f64,
    #[serde(rename = "tbk")]
    total_blocks: f64,
    #[serde(rename = "gb", default)]
    bytes_at_peak: f64,
    #[serde(rename = "eb", default)]
    bytes_at_end: f64,
    /// Indexes in the table of frames, innermost first.
    #[serde(rename = "fs")]
    frames: Vec<usize>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut json, mut mode, mut sites, mut frames) =
        (Reader::new(source, builder)?, String::new(), Vec::new(), Vec::new());
    json.object(|json, key| match key {
        "mode" => json.value().map(|given| mode = given),
        "cmd" => json.value().map(|command| drop(builder.about.metadata.insert(key.into(), command))),
        "pps" => json.array(|json| json.value().map(|site: Site| sites.push(site))),
        "ftbl" => json.array(|json| json.value().map(|text: String| frames.push(valgrind_frame(&text, builder)))),
        _ => json.skip(),
    })?;
    json.finish(builder)?;
    let metrics: &[_] = match mode.trim_start_matches("rust-") {
        "copy" => &[("copied_space", Unit::Bytes), ("copies", Unit::Count)],
        "ad-hoc" => &[("units", Unit::Count), ("events", Unit::Count)],
        _ => &[
            (ALLOC_SPACE, Unit::Bytes),
            (ALLOC_OBJECTS, Unit::Count),
            (PEAK_MEMORY, Unit::Bytes),
            (INUSE_SPACE, Unit::Bytes),
        ],
    };
    let metrics: Vec<_> = metrics.iter().map(|&(name, unit)| builder.metric(name, unit)).collect();
    builder.default_metric = metrics.get(2).or(metrics.first()).copied();
    let series = builder.series_for(&Labels::new(), &metrics, false);
    for site in sites {
        let path: Option<Vec<_>> = site.frames.iter().rev().map(|&index| frames.get(index).copied()).collect();
        let stack = builder.stack(path.ok_or_else(|| {
            ImportError::unreadable(
                "this DHAT file is damaged or cut short: it lacks a frame that it names; record it again",
            )
        })?);
        builder.add(series, stack, None, [site.total_bytes, site.total_blocks, site.bytes_at_peak, site.bytes_at_end]);
    }
    Ok(())
}
