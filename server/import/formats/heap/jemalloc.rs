//! jemalloc's heap dump. Each stack has its live objects and bytes, and in brackets all that it has allocated.
//!
//! ```text
//! heap_v2/524288
//! @ 0x7f5ee0ea2630 0x564ffba49182
//!   t*: 113: 231682 [113: 231682]
//! MAPPED_LIBRARIES:
//! ```

use std::io::Write;

use crate::import::formats::go::counts::scale_up;
use crate::import::read::frame_text::hexadecimal;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::{each_line, excerpt};
use crate::import::read::memory_map::MemoryMap;
use crate::profile::{ALLOC_OBJECTS, ALLOC_SPACE, Builder, INUSE_SPACE, ImportError, Labels, Unit};

const HEADING: &str = "heap_v2/";

pub fn recognise(head: &Head) -> bool {
    head.lines().take(100).any(|line| line.strip_prefix(HEADING).is_some_and(|rate| rate.trim().parse::<u64>().is_ok()))
}

#[derive(Default)]
struct Dump {
    /// One allocation is recorded for about this many bytes.
    bytes_per_sample: Option<f64>,
    /// The return addresses of the stack whose figures come next, innermost first.
    addresses: Option<Vec<u64>>,
    records: Vec<(Vec<u64>, [f64; 4])>,
    /// Present from the map's heading on.
    map: Option<MemoryMap>,
}

impl Dump {
    /// `None` if the line is damaged.
    fn read_line(&mut self, line: &str) -> Option<()> {
        if let Some(rate) = line.strip_prefix(HEADING) {
            return self.bytes_per_sample.replace(rate.parse::<u64>().ok()? as f64).is_none().then_some(());
        } else if let Some(map) = &mut self.map {
            map.read_line(line);
        } else if line == "MAPPED_LIBRARIES:" {
            self.map = Some(MemoryMap::default());
        } else if let Some(addresses) = line.strip_prefix('@') {
            self.addresses = Some(addresses.split_whitespace().map(hexadecimal).collect::<Option<_>>()?);
        } else if let Some(figures) = line.strip_prefix("t*:")
            && let Some(addresses) = self.addresses.take()
        {
            let figures = figures.strip_suffix(']')?.split([' ', ':', '[']).filter(|word| !word.is_empty());
            let figures: Vec<f64> =
                figures.map(|word| Some(word.parse::<u64>().ok()? as f64)).collect::<Option<_>>()?;
            let ([live_objects, live_bytes, objects, bytes], rate) = (figures.try_into().ok()?, self.bytes_per_sample?);
            let ([live_objects, live_bytes], [objects, bytes]) =
                (scale_up(live_objects, live_bytes, rate), scale_up(objects, bytes, rate));
            self.records.push((addresses, [live_bytes, live_objects, bytes, objects]));
        }
        Some(())
    }

    fn read(source: &mut InputStream, max_line: u64, mut copy: impl Write) -> Result<Self, ImportError> {
        let mut dump = Self::default();
        each_line(source, max_line, |line, number| {
            writeln!(copy, "{line}")?;
            dump.read_line(line.trim()).ok_or_else(|| {
                ImportError::unreadable(format_args!(
                    "this jemalloc dump is damaged or cut short: line {number} reads {}; dump it again",
                    excerpt(line)
                ))
            })
        })?;
        dump.map.iter_mut().for_each(|map| map.find_build_ids(&source.within));
        Ok(dump)
    }
}

/// Copies a dump, and adds the build ids of its binaries. Only the computer that has those files can tell them.
pub fn copy_with_build_ids(source: &mut InputStream, mut copy: impl Write) -> Result<(), ImportError> {
    Dump::read(source, u64::MAX, &mut copy)?.map.unwrap_or_default().write_build_ids(&mut copy)?;
    Ok(copy.flush()?)
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let Dump { records, map, .. } = Dump::read(source, builder.limits.max_line, std::io::sink())?;
    if map.is_none() {
        builder.warn("The dump lacks its list of binaries, so it is cut short, and its frames can get no names.");
    }
    let metrics = [
        (INUSE_SPACE, Unit::Bytes),
        ("inuse_objects", Unit::Count),
        (ALLOC_SPACE, Unit::Bytes),
        (ALLOC_OBJECTS, Unit::Count),
    ];
    // All that was allocated is counted only with `prof_accum:true`.
    let has_allocations = records.iter().any(|(_, [.., objects])| *objects > 0.0);
    let metrics = metrics.into_iter().take(if has_allocations { 4 } else { 2 });
    let metrics: Vec<_> = metrics.map(|(name, unit)| builder.metric(name, unit)).collect();
    builder.default_metric = Some(metrics[0]);
    let (series, mut map) = (builder.series_for(&Labels::new(), &metrics, false), map.unwrap_or_default());
    for (addresses, values) in records {
        // A return address is that of the instruction after the call, which may be on another line.
        let frames: Vec<_> =
            addresses.iter().rev().map(|address| map.frame_at(address.saturating_sub(1), builder)).collect();
        let stack = builder.stack(frames);
        builder.add(series, stack, None, values);
    }
    Ok(())
}
