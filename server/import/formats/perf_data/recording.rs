//! A perf recording whose stacks are unwound and named. It has no stack memory and needs no other file, so it is what
//! the command line uploads in place of `perf.data`.
//!
//! As a file it is [`MAGIC`] and then one protobuf message. Stores hold such files, so a field may be added but never
//! changed.

use std::collections::BTreeMap;
use std::io::Read;

use prost::Message;

use crate::import::formats::perf_script::switches::Change;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::ImportError;

const MAGIC: &[u8] = b"emberview perf recording\0";

#[derive(Message)]
pub struct Recording {
    #[prost(btree_map = "string, string", tag = "1")]
    pub metadata: BTreeMap<String, String>,
    #[prost(string, repeated, tag = "2")]
    pub warnings: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    pub events: Vec<Event>,
    #[prost(message, repeated, tag = "4")]
    pub threads: Vec<Thread>,
    /// The first is an empty placeholder, for code that is in no file.
    #[prost(message, repeated, tag = "5")]
    pub binaries: Vec<RecordedBinary>,
    /// The names of functions and files. The first is empty.
    #[prost(string, repeated, tag = "6")]
    pub texts: Vec<String>,
    #[prost(message, repeated, tag = "7")]
    pub locations: Vec<Location>,
    #[prost(message, required, tag = "8")]
    pub stacks: Stacks,
    #[prost(message, required, tag = "9")]
    pub samples: Samples,
    #[prost(message, repeated, tag = "10")]
    pub switches: Vec<Switch>,
}

#[derive(Message)]
pub struct Switch {
    /// In nanoseconds, from the start of perf's clock.
    #[prost(int64, tag = "1")]
    pub time: i64,
    #[prost(uint32, tag = "2")]
    pub thread: u32,
    #[prost(enumeration = "Change", tag = "3")]
    pub change: i32,
}

#[derive(Message)]
pub struct Event {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bool, tag = "2")]
    pub has_times: bool,
    #[prost(bool, tag = "3")]
    pub has_periods: bool,
}

/// A thread that changes its name has an entry for each name.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Thread {
    #[prost(sint32, tag = "1")]
    pub pid: i32,
    #[prost(sint32, tag = "2")]
    pub tid: i32,
    #[prost(string, tag = "3")]
    pub command: String,
}

#[derive(Message)]
pub struct RecordedBinary {
    #[prost(string, tag = "1")]
    pub path: String,
    #[prost(string, tag = "2")]
    pub build_id: String,
    /// For the kernel and its modules, the address at which they were loaded.
    #[prost(uint64, optional, tag = "3")]
    pub kernel_start: Option<u64>,
    /// A warning that applies as long as none of its locations has a name.
    #[prost(string, tag = "4")]
    pub why_unnamed: String,
}

#[derive(Message)]
pub struct Location {
    #[prost(uint32, tag = "1")]
    pub binary: u32,
    /// An offset in the binary's file. In the kernel, and for code that is in no file, it is an address in memory. In a
    /// caller it is the last byte of the call.
    #[prost(uint64, tag = "2")]
    pub address: u64,
    /// The function, and then those that are inlined into it.
    #[prost(message, repeated, tag = "3")]
    pub calls: Vec<Call>,
}

/// `name` and `file` are indexes in `texts`.
#[derive(Clone, Copy, Message)]
pub struct Call {
    #[prost(uint32, tag = "1")]
    pub name: u32,
    #[prost(uint32, tag = "2")]
    pub file: u32,
    #[prost(uint32, tag = "3")]
    pub line: u32,
}

/// A tree in columns. Stack 0 is empty and has no row, so row `n` is stack `n + 1`. A parent precedes its children.
#[derive(Message)]
pub struct Stacks {
    #[prost(uint32, repeated, tag = "1")]
    pub parent: Vec<u32>,
    #[prost(uint32, repeated, tag = "2")]
    pub location: Vec<u32>,
}

#[derive(Message)]
pub struct Samples {
    #[prost(uint32, repeated, tag = "1")]
    pub event: Vec<u32>,
    #[prost(uint32, repeated, tag = "2")]
    pub thread: Vec<u32>,
    #[prost(uint32, repeated, tag = "3")]
    pub stack: Vec<u32>,
    /// In nanoseconds. The first counts from the start of perf's clock.
    #[prost(sint64, repeated, tag = "4")]
    pub time_since_previous: Vec<i64>,
    #[prost(uint64, repeated, tag = "5")]
    pub period: Vec<u64>,
}

impl Recording {
    pub fn recognise(head: &Head) -> bool {
        head.bytes.starts_with(MAGIC)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [MAGIC, &self.encode_to_vec()].concat()
    }

    pub fn read(source: &mut InputStream) -> Result<Self, ImportError> {
        let mut bytes = Vec::new();
        source.read_to_end(&mut bytes)?;
        Self::decode(&bytes[MAGIC.len()..]).ok().filter(Self::is_whole).ok_or_else(|| {
            ImportError::unreadable("this recording from `emberview upload` is damaged or cut short; copy it again")
        })
    }

    /// Whether the columns are equally long, and every index leads to an entry.
    fn is_whole(&self) -> bool {
        let all_below = |indexes: &[u32], count: usize| indexes.iter().all(|&index| (index as usize) < count);
        let is_whole_location = |location: &Location| {
            all_below(&[location.binary], self.binaries.len())
                && location.calls.iter().all(|call| all_below(&[call.name, call.file], self.texts.len()))
        };
        let (Stacks { parent, location }, samples) = (&self.stacks, &self.samples);
        let lengths =
            [samples.thread.len(), samples.stack.len(), samples.time_since_previous.len(), samples.period.len()];
        self.locations.iter().all(is_whole_location)
            && parent.len() == location.len()
            && parent.iter().enumerate().all(|(row, &parent)| parent as usize <= row)
            && all_below(location, self.locations.len())
            && lengths == [samples.event.len(); 4]
            && self.switches.iter().all(|switch| all_below(&[switch.thread], self.threads.len()))
            && all_below(&samples.event, self.events.len())
            && all_below(&samples.thread, self.threads.len())
            && all_below(&samples.stack, parent.len() + 1)
    }
}
