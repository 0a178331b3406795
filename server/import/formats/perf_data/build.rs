//! Makes a profile of a recording.

use foldhash::HashMap;

use super::recording::{Call, Location, Recording, Thread};
use crate::import::formats::perf_script::events::Events;
use crate::import::formats::perf_script::thread_labels;
use crate::import::read::frame_text;
use crate::profile::{Builder, FrameId, FrameSpec, Kind, LabelledSeries, MappingId, Offsets, StackId, TimeBase};

pub fn build(mut recording: Recording, builder: &mut Builder) {
    builder.time_base = TimeBase::System(0);
    builder.about.metadata = std::mem::take(&mut recording.metadata);
    recording.warnings.iter().for_each(|warning| builder.warn(warning));
    explain_unnamed_binaries(&recording, builder);
    let stacks = add_stacks(&recording, builder);
    add_samples(&recording, &stacks, builder);
}

fn explain_unnamed_binaries(recording: &Recording, builder: &mut Builder) {
    let mut has_names = vec![false; recording.binaries.len()];
    for location in recording.locations.iter().filter(|location| !location.calls.is_empty()) {
        has_names[location.binary as usize] = true;
    }
    for (binary, has_names) in recording.binaries.iter().zip(has_names) {
        if !has_names && !binary.why_unnamed.is_empty() {
            builder.warn(&binary.why_unnamed);
        }
    }
}

/// Returns the builder's id for each of the recording's stacks.
fn add_stacks(recording: &Recording, builder: &mut Builder) -> Vec<StackId> {
    let mappings: Vec<MappingId> = (recording.binaries.iter())
        .map(|binary| match binary.kernel_start {
            Some(start) => builder.mapping(&binary.path, &binary.build_id, start, Offsets::InImage),
            None => builder.mapping(&binary.path, &binary.build_id, 0, Offsets::InFile),
        })
        .collect();
    let mut frames = Frames { recording, mappings, of_function: HashMap::default() };
    let frames: Vec<Vec<FrameId>> = recording.locations.iter().map(|location| frames.at(location, builder)).collect();
    let mut stacks = vec![StackId::ROOT];
    for (&parent, &location) in recording.stacks.parent.iter().zip(&recording.stacks.location) {
        stacks.push(builder.tree.extend(stacks[parent as usize], frames[location as usize].iter().copied()));
    }
    stacks
}

struct Frames<'a> {
    recording: &'a Recording,
    mappings: Vec<MappingId>,
    /// A frame of each function in a file, so that a long name is not read again for each of its addresses.
    of_function: HashMap<FunctionKey, FrameId>,
}

#[derive(PartialEq, Eq, Hash)]
struct FunctionKey {
    binary: u32,
    name: u32,
    file: u32,
}

impl Frames<'_> {
    /// Outermost first.
    fn at(&mut self, location: &Location, builder: &mut Builder) -> Vec<FrameId> {
        let no_function = [Call::default()];
        let calls = if location.calls.is_empty() { &no_function[..] } else { &location.calls };
        calls.iter().map(|&call| self.of_call(location, call, builder)).collect()
    }

    fn of_call(&mut self, location: &Location, call: Call, builder: &mut Builder) -> FrameId {
        let key = FunctionKey { binary: location.binary, name: call.name, file: call.file };
        if let Some(&known) = self.of_function.get(&key) {
            return builder.frame_at(known, call.line, location.address);
        }
        let binary = &self.recording.binaries[location.binary as usize];
        let spec = frame_text::classify(FrameSpec {
            symbol: &self.recording.texts[call.name as usize],
            path: &binary.path,
            file: &self.recording.texts[call.file as usize],
            line: call.line,
            address: location.address,
            mapping: self.mappings[location.binary as usize],
            kind: if binary.kernel_start.is_some() { Kind::Os } else { Kind::Other },
            ..FrameSpec::default()
        });
        if spec.path.is_empty() {
            return builder.frame(generated_code(spec));
        }
        let frame = builder.frame(spec);
        self.of_function.insert(key, frame);
        frame
    }
}

/// A runtime packs a function's file and first line into its name. A jitdump also gives the address its own line, which
/// is used unless it is in another file: that line belongs to an inlined function whose name is not known.
fn generated_code(spec: FrameSpec) -> FrameSpec {
    let address = spec.address;
    let unpacked = frame_text::complete(FrameSpec { address, ..FrameSpec::named(spec.symbol, Kind::Other) });
    // Node 20 writes a few stray bytes in place of a line's file.
    let is_garbled =
        !spec.file.contains(['/', '.', ':']) || spec.file.contains(|c: char| c.is_control() || c == '\u{fffd}');
    match (spec.line, unpacked.file) {
        (0, _) => unpacked,
        (line, "") if !is_garbled => FrameSpec { file: spec.file, line, ..unpacked },
        (line, file) if file == spec.file || is_garbled && line >= unpacked.line => FrameSpec { line, ..unpacked },
        _ => unpacked,
    }
}

fn add_samples(recording: &Recording, stacks: &[StackId], builder: &mut Builder) {
    let (samples, mut events) = (&recording.samples, Events::default());
    // The first event that has samples is the one that the profile opens on.
    let mut is_sampled = vec![false; recording.events.len()];
    samples.event.iter().for_each(|&event| is_sampled[event as usize] = true);
    for (event, _) in recording.events.iter().zip(is_sampled).filter(|&(_, is_sampled)| is_sampled) {
        events.metrics(&event.name, event.has_periods, builder);
    }
    let mut all_series: HashMap<(u32, u32), LabelledSeries> = HashMap::default();
    let mut time = 0_i64;
    for row in 0..samples.event.len() {
        let event = &recording.events[samples.event[row] as usize];
        let series = *all_series.entry((samples.event[row], samples.thread[row])).or_insert_with(|| {
            let Thread { pid, tid, command } = &recording.threads[samples.thread[row] as usize];
            let labels = thread_labels(command, &pid.to_string(), &tid.to_string(), builder);
            let metrics = events.metrics(&event.name, event.has_periods, builder);
            builder.series_for(&labels, &metrics, event.has_times)
        });
        time = time.wrapping_add(samples.time_since_previous[row]);
        let values = [1.0, samples.period[row] as f64];
        builder.add(series, stacks[samples.stack[row] as usize], event.has_times.then_some(time), values);
    }
    for switch in &recording.switches {
        let Thread { pid, tid, command } = &recording.threads[switch.thread as usize];
        let labels = thread_labels(command, &pid.to_string(), &tid.to_string(), builder);
        events.switches.add(switch.time, (*tid).into(), labels, switch.change());
    }
    events.finish(builder);
}
