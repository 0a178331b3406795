//! The binary CPU profile of gperftools, which Go wrote too before version 1.8.
//!
//! It is a list of machine words: a header, then the records, then an end mark. A record is a count, a depth, and as
//! many addresses as the depth says. The text of the process's mappings may follow.

use std::io::{BufRead, Read};

use foldhash::HashMap;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::each_line;
use crate::import::read::memory_map::MemoryMap;
use crate::profile::{Builder, FrameId, ImportError, Labels, Unit};

const HEADER_WORDS: usize = 5;
/// As in pprof, an address is the signal handler's if it follows the leaf in at least 31 of every 32 records.
const ONE_EXCEPTION_IN: usize = 32;

#[derive(Clone, Copy)]
struct WordFormat {
    bytes: usize,
    is_big_endian: bool,
}

impl WordFormat {
    fn value(self, bytes: &[u8]) -> u64 {
        let append = |value: u64, &byte: &u8| value << 8 | u64::from(byte);
        if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
    }

    /// `None` at the end of the file.
    fn read(self, source: &mut InputStream) -> Result<Option<u64>, ImportError> {
        let mut word = [0; 8];
        match source.read_exact(&mut word[..self.bytes]) {
            Err(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => Ok(None),
            outcome => Ok(outcome.map(|()| Some(self.value(&word[..self.bytes])))?),
        }
    }
}

/// The file's word format, and its sampling period in microseconds. The header's words are 0, 3, a version, the period
/// and 0. A Java profile has version 1, and any other has version 0.
fn parse_header(start: &[u8]) -> Option<(WordFormat, u64)> {
    let formats =
        [8, 4].into_iter().flat_map(|bytes| [false, true].map(|is_big_endian| WordFormat { bytes, is_big_endian }));
    formats.into_iter().find_map(|format| {
        let words: Vec<u64> =
            start.chunks_exact(format.bytes).take(HEADER_WORDS).map(|word| format.value(word)).collect();
        if let [0, 3, 0 | 1, period @ (1..), 0] = words[..] { Some((format, period)) } else { None }
    })
}

pub fn recognise(head: &Head) -> bool {
    parse_header(head.bytes).is_some()
}

struct Record {
    count: u64,
    /// Leaf first.
    addresses: Vec<u64>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let Some((format, period)) = parse_header(source.fill_buf()?) else { return Ok(()) };
    source.consume(HEADER_WORDS * format.bytes);
    let mut records = read_records(source, format, builder)?;
    let mut address_table = AddressTable::default();
    each_line(source, builder.limits.max_line, |line, _| {
        address_table.read_line(line.trim(), builder);
        Ok(())
    })?;
    if address_table.named_frames.is_empty() {
        drop_signal_handler(&mut records, builder);
    }
    let metrics = [builder.metric("samples", Unit::Count), builder.metric("cpu", Unit::Nanoseconds)];
    let series = builder.series_for(&Labels::new(), &metrics, false);
    for Record { count, addresses } in records {
        let frames: Vec<FrameId> =
            addresses.into_iter().rev().map(|address| address_table.frame_at(address, builder)).collect();
        let stack = builder.stack(frames);
        builder.add(series, stack, None, [count as f64, count as f64 * period as f64 * 1e3]);
    }
    Ok(())
}

fn read_records(
    source: &mut InputStream,
    format: WordFormat,
    builder: &mut Builder,
) -> Result<Vec<Record>, ImportError> {
    let mut records = Vec::new();
    while let (Some(count), Some(depth)) = (format.read(source)?, format.read(source)?) {
        if depth > builder.limits.max_depth {
            return Err(ImportError::too_deep(builder.limits.max_depth));
        }
        let addresses = (0..depth).map(|_| format.read(source)).collect::<Result<Option<Vec<u64>>, _>>()?;
        match addresses {
            Some(addresses) if count == 0 && addresses == [0] => return Ok(records),
            Some(addresses) => records.push(Record { count, addresses }),
            None => break,
        }
    }
    builder.warn("The file lacks its end mark, so it is cut short and later samples may be missing.");
    Ok(records)
}

/// The unwinder may put up to two frames of the profiler's signal handler after the leaf, and then the leaf again.
fn drop_signal_handler(records: &mut [Record], builder: &mut Builder) {
    for _ in 0..2 {
        let mut uses: HashMap<u64, usize> = HashMap::default();
        records
            .iter()
            .filter_map(|record| record.addresses.get(1))
            .for_each(|&second| *uses.entry(second).or_default() += 1);
        let least_uses = records.len() - records.len() / ONE_EXCEPTION_IN;
        // A profile with fewer than 32 records may well have the same real caller in all of them, so that caller stays.
        if let Some((&handler, _)) = uses.iter().find(|&(_, &uses)| uses >= least_uses && uses >= ONE_EXCEPTION_IN) {
            builder.skip("frames that nearly every stack has next to its leaf, as the profiler's signal handler is", 1);
            records
                .iter_mut()
                .filter(|record| record.addresses.get(1) == Some(&handler))
                .for_each(|record| _ = record.addresses.remove(1));
        }
    }
    for Record { addresses, .. } in records {
        if matches!(addresses[..], [leaf, second, ..] if leaf == second) {
            addresses.remove(1);
        }
    }
}

/// What the text after the records says of addresses.
#[derive(Default)]
struct AddressTable {
    map: MemoryMap,
    /// A Java profile names each address: `0x43 com.example.run (Source.java:43)`.
    named_frames: HashMap<u64, FrameId>,
}

impl AddressTable {
    fn read_line(&mut self, line: &str, builder: &mut Builder) {
        if let Some((address, name)) = line.split_once(' ')
            && let Some(address) = frame_text::hexadecimal(address)
        {
            self.named_frames.insert(address, builder.frame(frame_text::parse(name)));
        } else {
            self.map.read_line(line);
        }
    }

    fn frame_at(&mut self, address: u64, builder: &mut Builder) -> FrameId {
        self.named_frames.get(&address).copied().unwrap_or_else(|| self.map.frame_at(address, builder))
    }
}
