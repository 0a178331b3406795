//! Perfetto's protobuf traces: track events, counters and stack samples.
//!
//! A trace is a list of packets. Each packet belongs to a sequence, which is the packets of one writer, in order. A
//! packet may define clocks, defaults and interned texts, which later packets of the same sequence rely on.

mod clocks;
mod events;
mod interned;
mod messages;
mod rocprof;
mod samples;
mod tracks;

use std::io::{Cursor, Read};

use flate2::read::ZlibDecoder;
use foldhash::HashMap;

use crate::import::gpu::Join;
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::protobuf::{Value, damaged_record, decode, each_field, peek};
use crate::profile::build::symbols::Symbol;
use crate::profile::{Builder, FrameSpec, ImportError, StackId, TimeBase};
use clocks::{BOOT_TIME, MONOTONIC, SequenceClocks, SharedClocks};
use interned::{Interned, build_id_text, text};
use messages::{ModuleSymbols, Packet, PacketDefaults, PerfSample, SourceLine, StreamingProfile, TrackEvent};
use samples::StackSample;
use tracks::{Sample, TrackId, Tracks};

/// The only field of a trace.
const PACKET: u64 = 1;
/// Fields of a packet that hold more packets.
const DEFLATED_PACKETS: u64 = 50;
const ZSTD_PACKETS: u64 = 133;
/// Nearly every packet has one of these fields, such as a timestamp (8) or a sequence id (10). The first message of
/// any other format has none of them.
const CHARACTERISTIC_FIELDS: [u64; 7] = [8, 10, 11, 33, 36, DEFLATED_PACKETS, 60];
/// In `sequence_flags`.
const INCREMENTAL_STATE_CLEARED: u32 = 1;

/// The fields of a packet that hold measurements and are not read.
const UNREAD_FIELDS: [(u64, &str); 6] = [
    (
        1,
        "bundles of ftrace events, such as the scheduler's and Android's atrace; for stacks, record with the data source `linux.perf`, or with simpleperf",
    ),
    (7, "system statistics"),
    (37, "native heap profiles, which `traceconv profile` makes pprof files of"),
    (52, "GPU counter events"),
    (53, "GPU render stages"),
    (56, "Java heap graphs"),
];

pub fn recognise(head: &Head) -> bool {
    let packets: Vec<_> = peek(head.bytes).take(16).collect();
    let fields_of = |packet| match packet {
        Some((PACKET, Value::Bytes(bytes))) => {
            peek(bytes).take(64).map(|field| Some(field?.0)).collect::<Option<Vec<u64>>>()
        }
        _ => None,
    };
    let fields: Option<Vec<Vec<u64>>> = packets.into_iter().map(fields_of).collect();
    let is_characteristic = |fields: &Vec<u64>| fields.iter().any(|field| CHARACTERISTIC_FIELDS.contains(field));
    // Text that starts with an empty line can look like one packet.
    fields.is_some_and(|packets| packets.iter().any(is_characteristic) && (packets.len() > 2 || !head.is_text()))
}

#[derive(Default)]
struct Sequence {
    interned: Interned,
    defaults: PacketDefaults,
    clocks: SequenceClocks,
    has_events: bool,
    /// In early versions of the format, all events of a sequence are on this thread. Their times are deltas, which
    /// add up in the two fields below.
    thread: Option<TrackId>,
    latest_event_us: i64,
    latest_sample_us: i64,
}

#[derive(Default)]
struct Trace {
    sequences: HashMap<u32, Sequence>,
    clocks: SharedClocks,
    tracks: Tracks,
    symbols: Vec<ModuleSymbols>,
    join: Join,
    packet_count: u64,
    /// The bytes of the packets that were compressed inside the trace.
    unpacked_bytes: u64,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut trace = Trace::default();
    let outcome = each_field(source, Some(builder.limits.max_line), |number, value| match (number, value) {
        (PACKET, Value::Bytes(bytes)) => trace.add_packet(bytes, true, builder),
        _ => Err(damaged_record()),
    });
    match outcome {
        Err(ImportError::Unreadable(problem)) if trace.packet_count > 0 => {
            builder.warn(format!("The later events are missing. At {problem}."));
        }
        outcome => outcome?,
    }
    if trace.clocks.are_unrelated() {
        builder.warn("The trace uses several clocks, and does not say in time how they differ. Times on different clocks do not line up.");
    }
    builder.time_base = TimeBase::System(0);
    trace.tracks.finish(&mut trace.join, builder);
    trace.join.finish(builder);
    apply_symbols(&trace.symbols, builder);
    Ok(())
}

impl Trace {
    fn add_packet(&mut self, bytes: &[u8], may_hold_packets: bool, builder: &mut Builder) -> Result<(), ImportError> {
        for (number, value) in peek(bytes).map_while(|field| field) {
            match (number, value) {
                (DEFLATED_PACKETS, Value::Bytes(packed)) if may_hold_packets => {
                    self.add_packed(ZlibDecoder::new(packed), builder)?
                }
                (ZSTD_PACKETS, Value::Bytes(packed)) if may_hold_packets => {
                    self.add_packed(zstd::Decoder::new(Cursor::new(packed))?, builder)?
                }
                _ => UNREAD_FIELDS
                    .iter()
                    .filter(|(field, _)| *field == number)
                    .for_each(|(_, what)| builder.skip(what, 1)),
            }
        }
        self.add_content(decode(bytes)?, builder);
        self.packet_count += 1;
        Ok(())
    }

    fn add_packed(&mut self, unpacker: impl Read, builder: &mut Builder) -> Result<(), ImportError> {
        let (mut packets, limits) = (Vec::new(), builder.limits);
        unpacker.take(limits.max_line.saturating_add(1)).read_to_end(&mut packets).map_err(|_| damaged_record())?;
        self.unpacked_bytes += packets.len() as u64;
        if packets.len() as u64 > limits.max_line {
            return Err(ImportError::past_size("a record", limits.max_line, "--max-line"));
        } else if self.unpacked_bytes > limits.max_unpacked {
            return Err(ImportError::past_size("the unpacked file", limits.max_unpacked, "--max-unpacked"));
        }
        peek(&packets).try_for_each(|field| match field {
            Some((PACKET, Value::Bytes(bytes))) => self.add_packet(bytes, false, builder),
            _ => Err(damaged_record()),
        })
    }

    fn add_content(&mut self, packet: Packet, builder: &mut Builder) {
        let sequence = self.sequences.entry(packet.sequence_id).or_default();
        // A sequence's first packet has this flag too.
        if packet.previous_packet_dropped && sequence.has_events {
            builder.warn("The recorder has lost packets, so slices and samples are missing, and a slice may last too long. Record with a larger buffer.");
        }
        sequence.has_events |= packet.track_event.is_some() || packet.perf_sample.is_some();
        if packet.incremental_state_cleared || packet.sequence_flags & INCREMENTAL_STATE_CLEARED != 0 {
            (sequence.interned, sequence.defaults) = Default::default();
        }
        sequence.defaults = packet.defaults.unwrap_or_else(|| sequence.defaults.clone());
        packet.interned.into_iter().for_each(|data| sequence.interned.add(data, builder));
        packet.clock_snapshot.iter().for_each(|snapshot| sequence.clocks.add_snapshot(snapshot, &mut self.clocks));
        let clock = packet.clock_id.or(sequence.defaults.clock_id).unwrap_or(BOOT_TIME);
        let time = packet.timestamp.and_then(|timestamp| sequence.clocks.time(clock, timestamp, &mut self.clocks));
        if let Some(thread) = packet.thread_descriptor {
            let reference = thread.reference_timestamp_us.unwrap_or(0);
            (sequence.latest_event_us, sequence.latest_sample_us) = (reference, reference);
            sequence.thread = Some(TrackId::Thread { pid: thread.pid, tid: thread.tid });
            self.tracks.name_thread(thread.pid, thread.tid, &thread.name);
        }
        packet.track_descriptor.into_iter().for_each(|descriptor| self.tracks.describe(descriptor));
        packet.process_descriptor.iter().for_each(|process| self.tracks.name_process(process.pid, &process.name));
        packet.process_tree.iter().for_each(|tree| self.tracks.name_from_tree(tree));
        self.symbols.extend(packet.module_symbols);
        if let Some(event) = &packet.track_event {
            self.add_event(packet.sequence_id, event, time, builder);
        } else if let Some(sample) = &packet.perf_sample {
            self.add_perf_sample(packet.sequence_id, sample, time, builder);
        } else if let Some(sample) = &packet.stack_sample {
            self.add_stack_sample(packet.sequence_id, sample, time, builder);
        } else if let Some(samples) = &packet.streaming_profile {
            self.add_streamed_samples(packet.sequence_id, samples, builder);
        }
    }

    fn add_event(&mut self, sequence: u32, event: &TrackEvent, packet_time: Option<i64>, builder: &mut Builder) {
        let sequence = self.sequences.entry(sequence).or_default();
        sequence.latest_event_us = sequence.latest_event_us.saturating_add(event.timestamp_delta_us.unwrap_or(0));
        let event_time = event.timestamp_absolute_us.or(event.timestamp_delta_us.and(Some(sequence.latest_event_us)));
        let event_time = event_time.map(|micros| self.clocks.boot_time_of(MONOTONIC, micros.saturating_mul(1000)));
        let Some(time) = event_time.or(packet_time) else { return builder.skip("events without a time", 1) };
        let track = match events::asynchronous_id(event) {
            // An asynchronous span may begin on one thread and end on another, so all such spans share one track.
            Some(_) => TrackId::Uuid(0),
            None => sequence.track_of(event),
        };
        events::add(event, time, &sequence.interned, self.tracks.get(track), &mut self.join, builder);
    }

    fn add_perf_sample(&mut self, sequence: u32, sample: &PerfSample, time: Option<i64>, builder: &mut Builder) {
        builder.skip("samples that the kernel lost", sample.lost_records);
        let stack = match (sample.callstack_iid, sample.skip_reason) {
            (Some(iid), _) => self.sequences.entry(sequence).or_default().interned.stack(iid, builder),
            (None, Some(_)) => StackId::ROOT,
            (None, None) => {
                return builder.skip("readings of perf's counters, which have no stack", (sample.tid != 0).into());
            }
        };
        let Some(time) = time else { return builder.skip("events without a time", 1) };
        let thread = TrackId::Thread { pid: sample.pid as i32, tid: sample.tid.into() };
        let defaults = self.sequences.entry(sequence).or_default().defaults.perf_sample.as_ref();
        let event = defaults.and_then(|defaults| Some(defaults.timebase.as_ref()?.event())).unwrap_or_default();
        let event = self.tracks.events.insert_full(event).0;
        self.tracks.get(thread).samples.push(Sample { time, stack, event, weight: None });
    }

    fn add_stack_sample(&mut self, sequence: u32, sample: &StackSample, time: Option<i64>, builder: &mut Builder) {
        let Some(time) = time else { return builder.skip("events without a time", 1) };
        let Sequence { interned, defaults, .. } = self.sequences.entry(sequence).or_default();
        let inline = sample.callstack.iter().flat_map(|callstack| &callstack.frames).map(|frame| {
            let (symbol, file) = (&text(&frame.function), &text(&frame.file));
            builder.frame(frame_text::classify(FrameSpec { symbol, file, line: frame.line, ..FrameSpec::default() }))
        });
        let inline: Vec<_> = inline.collect();
        let stack =
            if let Some(iid) = sample.callstack_iid { interned.stack(iid, builder) } else { builder.stack(inline) };
        let by_default = || defaults.stack_sample.as_ref()?.counter.as_ref();
        let counter = sample.counter.as_ref().or(interned.sample_counters.get(&sample.counter_iid)).or_else(by_default);
        let name = counter.map_or(String::new(), |counter| text(&counter.name).into());
        let weight = counter.zip(sample.weight).map(|(counter, weight)| {
            let metric =
                builder.metric(if name.is_empty() || name == "samples" { "weight" } else { &name }, counter.unit());
            (metric, weight as f64 * counter.multiplier.unwrap_or(1) as f64)
        });
        builder.skip("further weights of stack samples", sample.further_weights.len() as u64);
        let task = sample.task.as_ref().or(interned.tasks.get(&sample.task_iid));
        let track =
            task.map_or(TrackId::Uuid(0), |task| TrackId::Thread { pid: task.pid as i32, tid: task.tid.into() });
        let event = self.tracks.events.insert_full(name).0;
        self.tracks.get(track).samples.push(Sample { time, stack, event, weight });
    }

    fn add_streamed_samples(&mut self, sequence: u32, samples: &StreamingProfile, builder: &mut Builder) {
        let sequence = self.sequences.entry(sequence).or_default();
        let event = self.tracks.events.insert_full(String::new()).0;
        let track = self.tracks.get(sequence.track_of(&TrackEvent::default()));
        for (index, &iid) in samples.callstack_iids.iter().enumerate() {
            let delta = samples.timestamp_deltas_us.get(index).copied().unwrap_or(0);
            sequence.latest_sample_us = sequence.latest_sample_us.saturating_add(delta);
            let time = self.clocks.boot_time_of(MONOTONIC, sequence.latest_sample_us.saturating_mul(1000));
            track.samples.push(Sample { time, stack: sequence.interned.stack(iid, builder), event, weight: None });
        }
    }
}

impl Sequence {
    /// The first of these that is known: the thread that a legacy event names, the event's track, the sequence's
    /// default track, the sequence's thread, and the global track, whose uuid is 0.
    fn track_of(&self, event: &TrackEvent) -> TrackId {
        let default_track = self.defaults.track_event.as_ref().and_then(|defaults| defaults.track_uuid);
        let named_thread = event.legacy.as_ref().and_then(|legacy| {
            let sequence_pid = if let Some(TrackId::Thread { pid, .. }) = self.thread { Some(pid) } else { None };
            Some(TrackId::Thread { pid: legacy.pid.or(sequence_pid)?, tid: legacy.tid?.into() })
        });
        let by_uuid = event.track_uuid.or(default_track).filter(|&uuid| uuid != 0).map(TrackId::Uuid);
        named_thread.or(by_uuid).or(self.thread).unwrap_or(TrackId::Uuid(0))
    }
}

fn apply_symbols(modules: &[ModuleSymbols], builder: &mut Builder) {
    if modules.is_empty() {
        return;
    }
    let mut by_build: HashMap<String, HashMap<u64, &[SourceLine]>> = HashMap::default();
    for module in modules {
        let addresses = module.addresses.iter().map(|address| (address.offset, &address.lines[..]));
        by_build.entry(build_id_text(&module.build_id)).or_default().extend(addresses);
    }
    builder.apply_symbols(|build_id, offset| {
        let lines = by_build.get(build_id).and_then(|addresses| addresses.get(&offset)).copied().unwrap_or_default();
        let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
        lines
            .iter()
            .rev()
            .map(|line| Symbol { name: text(&line.function), file: text(&line.file), line: line.line })
            .collect()
    });
}
