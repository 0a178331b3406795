//! The text of `/proc/PID/maps`, with which a profile that has only addresses says which binaries they are in.

use std::collections::BTreeMap;
use std::io::{self, Write};

use foldhash::HashMap;

use super::frame_text;
use super::input::Within;
use crate::binary::LoadedFile;
use crate::profile::{Builder, FrameId, FrameSpec, Offsets};

/// How a line starts that the command line has added. A build id and a path follow.
const BUILD_ID: &str = "build-id ";

struct Region {
    end: u64,
    file_offset: u64,
    is_code: bool,
    inode: u64,
    path: String,
}

#[derive(Default)]
pub struct MemoryMap {
    /// By their starts.
    regions: BTreeMap<u64, Region>,
    /// By path.
    build_ids: BTreeMap<String, String>,
    frames: HashMap<u64, FrameId>,
}

fn parse_region(line: &str) -> Option<(u64, Region)> {
    let (range, rest) = line.split_once(' ')?;
    let (start, end) = range.trim_end_matches(':').split_once('-')?;
    let number = |digits| u64::from_str_radix(digits, 16).ok();
    let [permissions, offset, _device, inode, path] = rest.splitn(5, ' ').collect::<Vec<_>>()[..] else { return None };
    let (is_code, inode) = (permissions.contains('x'), inode.parse().unwrap_or(0));
    Some((
        number(start)?,
        Region { end: number(end)?, file_offset: number(offset)?, is_code, inode, path: path.trim().into() },
    ))
}

impl MemoryMap {
    pub fn read_line(&mut self, line: &str) {
        match line.strip_prefix(BUILD_ID).and_then(|rest| rest.split_once(' ')) {
            Some((build_id, path)) => drop(self.build_ids.insert(path.into(), build_id.into())),
            None => self.regions.extend(parse_region(line)),
        }
    }

    /// Takes each binary's build id from the file that was loaded, if that is at hand.
    pub fn find_build_ids(&mut self, within: &Within) {
        for (start, Region { end, is_code, inode, path, .. }) in &self.regions {
            let loaded = LoadedFile { size: end.saturating_sub(*start), inode: *inode, is_on_this_host: None };
            if *is_code
                && !self.build_ids.contains_key(path)
                && let Ok(Some(file)) = within.symbols.identify(path, loaded, within.written_at)
            {
                self.build_ids.insert(path.clone(), file.build_id);
            }
        }
    }

    pub fn write_build_ids(&self, out: &mut impl Write) -> io::Result<()> {
        self.build_ids.iter().try_for_each(|(path, build_id)| writeln!(out, "{BUILD_ID}{build_id} {path}"))
    }

    pub fn frame_at(&mut self, address: u64, builder: &mut Builder) -> FrameId {
        *self.frames.entry(address).or_insert_with(|| {
            let mut spec = FrameSpec { address, ..FrameSpec::default() };
            if let Some((start, region)) =
                self.regions.range(..=address).next_back().filter(|(_, region)| address < region.end)
            {
                let build_id = self.build_ids.get(&region.path).map_or("", String::as_str);
                spec.path = &region.path;
                spec.mapping =
                    builder.mapping(&region.path, build_id, start.wrapping_sub(region.file_offset), Offsets::InFile);
            }
            builder.frame(frame_text::classify(spec))
        })
    }
}
