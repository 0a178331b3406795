//! Reads the records of `perf.data` in the order of time, and makes a recording of them.

use std::fs::File;
use std::io;
use std::time::SystemTime;

use linux_perf_data::linux_perf_event_reader::constants::{
    PERF_RECORD_MISC_BUILD_ID_SIZE, PERF_RECORD_MISC_MMAP_BUILD_ID,
};
use linux_perf_data::linux_perf_event_reader::{
    ContextSwitchRecord, CpuMode, EventRecord, Mmap2FileId, Mmap2Record, MmapRecord, RawData, RawEventRecord,
    RecordType, SampleRecord,
};
use linux_perf_data::{PerfFileReader, PerfFileRecord, RawUserRecord, UserRecordType};

use super::binaries::{Binaries, MappedFile};
use super::code::{Code, Mapped};
use super::file::{self, Opened, damaged};
use super::header::Header;
use super::naming::Named;
use super::recording::{Location, Recording, Switch};
use super::samples::SampleReader;
use crate::binary::SymbolSearch;
use crate::import::formats::perf_script::events::without_terms;
use crate::import::formats::perf_script::switches::{Change, SCHED_SWITCH};
use crate::profile::ImportError;

const NO_BUILD_IDS: &str = "A binary from a `--symbols` folder is matched only by its name and size, since the recording has no \
    build id for it. Record with `--buildid-mmap`.";
const MAX_BUILD_ID_BYTES: usize = 20;
/// Where a mapping's record has the length of its build id.
const BUILD_ID_LENGTH_AT: usize = 32;
/// The bit of a mapping's protection that lets its memory run.
const EXECUTABLE: u32 = 4;

/// `recorded_at` is when the file was last written, if that is known.
pub fn resolve(file: File, recorded_at: Option<SystemTime>, search: &SymbolSearch) -> Result<Recording, ImportError> {
    let Opened { stream, trailer, event_numbers } = file::open(file)?;
    let damage = stream.damage.clone();
    let PerfFileReader { perf_file: mut announced, record_iter: mut records } =
        PerfFileReader::parse_pipe(stream).map_err(|_| damaged("its list of events cannot be read"))?;
    let mut header = Header::new(&announced, trailer.as_ref(), &event_numbers)?;
    let is_of_this_host = header.metadata.get("hostname").map(|host| gethostname::gethostname() == host.as_str());
    let binaries = Binaries::new(search, recorded_at, is_of_this_host, std::mem::take(&mut header.build_ids));
    let mut reader = Reader {
        code: Code::new(search, binaries, header.is_monotonic),
        samples: SampleReader::new(header.architecture),
        header,
        losses: Losses::default(),
        switches: Vec::new(),
    };
    loop {
        match records.next_record(&mut announced) {
            Ok(Some(PerfFileRecord::EventRecord { attr_index, record })) => {
                reader.losses.damaged_records += u64::from(reader.read_record(attr_index, &record).is_err());
            }
            Ok(Some(PerfFileRecord::UserRecord(record))) => reader.read_build_id(&record),
            // Ending the stream makes the parser hand out the records that it holds back for sorting.
            Err(_) if !damage.is_stopped() => damage.stop(),
            Ok(None) | Err(_) => break,
        }
    }
    if damage.is_found() {
        reader.header.warnings.push(
            "The file is cut short or damaged, as when perf is killed, so any samples after that point are missing."
                .into(),
        );
    }
    Ok(reader.finish(search))
}

struct Reader<'a> {
    header: Header,
    code: Code<'a>,
    samples: SampleReader,
    losses: Losses,
    switches: Vec<Switch>,
}

#[derive(Default)]
struct Losses {
    /// What the kernel could not write because perf's buffer was full.
    records: u64,
    /// perf counts the same losses again when it ends.
    samples: u64,
    damaged_records: u64,
}

fn text(bytes: RawData) -> String {
    String::from_utf8_lossy(&bytes.as_slice()).into()
}

fn text_before_zero(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

fn field<const N: usize>(record: &[u8], offset: usize) -> io::Result<[u8; N]> {
    record.get(offset..).and_then(<[u8]>::first_chunk).copied().ok_or(io::ErrorKind::UnexpectedEof.into())
}

/// The thread that a sample of `sched:sched_switch` switches to. `None` if the kernel lays the event out in another way.
fn next_thread(sample: &SampleRecord) -> Option<i32> {
    const PREVIOUS_AT: usize = 24;
    const NEXT_AT: usize = 56;
    let fields = sample.raw?.as_slice();
    let [previous, next] = [PREVIOUS_AT, NEXT_AT].map(|at| field(&fields, at).ok().map(i32::from_le_bytes));
    next.filter(|_| previous == sample.tid)
}

impl Reader<'_> {
    fn read_record(&mut self, event: usize, record: &RawEventRecord) -> io::Result<()> {
        let bytes = record.data.as_slice();
        // The parser would panic.
        if record.record_type == RecordType::MMAP2
            && record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID != 0
            && usize::from(u8::from_le_bytes(field(&bytes, BUILD_ID_LENGTH_AT)?)) > MAX_BUILD_ID_BYTES
        {
            return Err(io::ErrorKind::InvalidData.into());
        }
        match record.parse()? {
            EventRecord::Sample(sample) => {
                let period = sample.period.unwrap_or(self.header.fixed_periods[event]);
                self.samples.add(event, period, &sample, &mut self.code);
                if without_terms(&self.header.events[event].name) == SCHED_SWITCH
                    && let Some(next) = next_thread(&sample)
                {
                    self.add_switch(sample.timestamp, -1, next, Change::In);
                }
            }
            EventRecord::ContextSwitch(switch) => {
                let change = if matches!(switch, ContextSwitchRecord::In { .. }) { Change::In } else { Change::Out };
                let common = record.common_data()?;
                self.add_switch(common.timestamp, common.pid.unwrap_or(-1), common.tid.unwrap_or(-1), change);
            }
            EventRecord::Exit(exit) if !self.switches.is_empty() => {
                self.add_switch(Some(exit.timestamp), exit.pid, exit.tid, Change::Exit);
            }
            EventRecord::Mmap(mapping) if mapping.is_executable => self.code.map(from_old_record(&mapping)),
            // With `--buildid-mmap`, the kernel's own mapping has no protection bits.
            EventRecord::Mmap2(mapping)
                if mapping.protection & EXECUTABLE != 0 || mapping.cpu_mode == CpuMode::Kernel =>
            {
                self.code.map(from_record(mapping))
            }
            EventRecord::Comm(comm) => {
                self.code.processes.name_thread(comm.tid, text(comm.name));
                if comm.is_execve {
                    self.code.processes.exec(comm.pid);
                }
            }
            EventRecord::Fork(fork) => {
                self.code.processes.start_thread(fork.tid, fork.ptid);
                if fork.pid != fork.ppid {
                    self.code.processes.fork(fork.pid, fork.ppid);
                }
            }
            EventRecord::Lost(lost) => self.losses.records = self.losses.records.saturating_add(lost.count),
            _ if record.record_type == RecordType::LOST_SAMPLES => {
                self.losses.samples = self.losses.samples.saturating_add(u64::from_le_bytes(field(&bytes, 0)?));
            }
            _ if record.record_type == RecordType::KSYMBOL => {
                // An address, a size, two fields of flags, and the name.
                let (start, size) = (u64::from_le_bytes(field(&bytes, 0)?), u32::from_le_bytes(field(&bytes, 8)?));
                self.code.add_kernel_function(
                    text_before_zero(bytes.get(16..).unwrap_or_default()),
                    start,
                    size.into(),
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn add_switch(&mut self, time: Option<u64>, pid: i32, tid: i32, change: Change) {
        let thread = self.code.processes.thread(pid, tid);
        self.switches.extend(time.map(|time| Switch { time: time as i64, thread, change: change.into() }));
    }

    /// `perf inject --build-ids` adds these records to a pipe. Each has a process id, 24 bytes for the build id and its
    /// length, and the path.
    fn read_build_id(&mut self, record: &RawUserRecord) {
        let bytes = record.data.as_slice();
        if record.record_type == UserRecordType::PERF_HEADER_BUILD_ID
            && let Ok([build_id @ .., length, _, _, _]) = field::<24>(&bytes, 4)
        {
            let has_length = record.misc & PERF_RECORD_MISC_BUILD_ID_SIZE != 0;
            let length = if has_length { MAX_BUILD_ID_BYTES.min(length.into()) } else { MAX_BUILD_ID_BYTES };
            self.code.binaries.add_build_id(text_before_zero(&bytes[28..]), hex::encode(&build_id[..length]));
        }
    }

    fn finish(self, search: &SymbolSearch) -> Recording {
        let Self { header, mut code, samples, losses, switches } = self;
        let mut warnings = [header.warnings, losses.warnings(), samples.warnings(&code)].concat();
        let (stacks, samples) = samples.finish();
        let places = code.places.iter().enumerate();
        let generated = places
            .filter_map(|(location, place)| Some(Named { location, symbols: vec![code.generated_symbol(place)?] }));
        let generated: Vec<Named> = generated.collect();
        for place in &code.places {
            code.binaries.find(place.binary);
        }
        warnings.extend(code.binaries.has_unchecked_file.then(|| NO_BUILD_IDS.into()));
        let is_of_this_host = code.binaries.is_of_this_host;
        let (binaries, found): (_, Vec<_>) =
            code.binaries.all.into_iter().map(|entry| (entry.recorded, entry.found.unwrap_or_default())).unzip();
        let locations = code.places.iter().map(|place| Location {
            binary: place.binary,
            address: place.address,
            calls: Vec::new(),
        });
        let mut recording = Recording {
            metadata: header.metadata,
            warnings,
            events: header.events,
            threads: code.processes.threads.into_iter().collect(),
            binaries,
            texts: vec![String::new()],
            locations: locations.collect(),
            stacks,
            samples,
            switches,
        };
        recording.set_names(generated);
        let (from_kallsyms, from_binaries) = rayon::join(
            || recording.names_from_kallsyms(&code.kernel_anchor, is_of_this_host, search),
            || recording.names_from_binaries(&found),
        );
        if from_kallsyms.is_none() && search.reads_this_computer() {
            recording.explain_unnamed_kernel();
        }
        recording.set_names(from_kallsyms.into_iter().flatten().chain(from_binaries));
        recording
    }
}

impl Losses {
    fn warnings(&self) -> Vec<String> {
        let (lost, mut warnings) = (self.records.max(self.samples), Vec::new());
        if lost > 0 {
            warnings.push(format!(
                "perf could not keep up, and lost samples: {lost}. Record less often with `-F`, or give it larger buffers \
                 with `-m`."
            ));
        }
        if self.damaged_records > 0 {
            warnings.push(format!("Skipped damaged records: {}.", self.damaged_records));
        }
        warnings
    }
}

fn from_old_record(record: &MmapRecord) -> Mapped {
    Mapped {
        pid: record.pid,
        is_kernel: record.cpu_mode == CpuMode::Kernel,
        start: record.address,
        size: record.length,
        file_offset: record.page_offset,
        file: MappedFile { path: text(record.path), build_id: String::new(), kernel_start: None },
        inode: 0,
    }
}

fn from_record(record: Mmap2Record) -> Mapped {
    let (build_id, inode) = match record.file_id {
        Mmap2FileId::BuildId(build_id) => (hex::encode(build_id), 0),
        Mmap2FileId::InodeAndVersion(file) => (String::new(), file.inode),
    };
    Mapped {
        pid: record.pid,
        is_kernel: record.cpu_mode == CpuMode::Kernel,
        start: record.address,
        size: record.length,
        file_offset: record.page_offset,
        file: MappedFile { path: text(record.path), build_id, kernel_start: None },
        inode,
    }
}
