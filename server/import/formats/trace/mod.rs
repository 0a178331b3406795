//! Chrome's trace events, and the recorders that build on them: PyTorch's Kineto, JAX, rocprof,
//! unitrace and sycl-prof.

mod event;
mod frames;
mod rows;
mod sampled;

use foldhash::HashMap;
use serde_json::Value;

use crate::import::gpu::{Join, Work, unitrace, xla};
use crate::import::read::head::Head;
use crate::import::read::json::{Loose, Reader};
use crate::import::read::source::Source;
use crate::profile::build::spans::Span;
use crate::profile::{Builder, ImportError, LaunchConfig, StackId};
use event::{Event, bare};
use frames::{Frames, Role};
use rows::Rows;
use sampled::Sampled;

const TIMELESS: &str = "events without a start or a duration";

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["traceEvents", "deviceProperties", "displayTimeUnit", "stackFrames"])
        || head.has_key(&["samples"]) && head.text.contains("\"sf\"")
        || head.has_key(&["ph"]) && head.has_key(&["pid", "ts", "name"])
}

#[derive(Default)]
struct Trace {
    rows: Rows,
    frames: Frames,
    join: Join,
    /// The two ends of each flow from a forward operator to its backward one.
    backward: HashMap<u32, [Option<(usize, i64)>; 2]>,
    sampled: Sampled,
    format: Option<&'static str>,
    rank: String,
}

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut json, mut trace) = (Reader::new(source, builder)?, Trace::default());
    let is_bare = json.peek()? == Some(b'[');
    let outcome = match is_bare {
        true => trace.events(&mut json, builder),
        false => json.object(|json, key| {
            if key == "traceEvents" { trace.events(json, builder) } else { trace.about(key, json, builder) }
        }),
    };
    match outcome {
        Ok(()) => json.finish(builder)?,
        // The format lets a bare array go without its closing bracket, so nothing tells whether it is whole.
        Err(_) if json.is_cut_short && is_bare && json.peek()?.is_none() => {
            builder.warn("The trace has no closing bracket. The format allows that, but if it was cut short, later events are missing.");
        }
        Err(_) if json.is_cut_short => builder.warn("The trace is cut short, so the events after the cut are missing."),
        Err(error) => return Err(error),
    }
    trace.finish(builder);
    Ok(())
}

impl Trace {
    fn events(&mut self, json: &mut Reader, builder: &mut Builder) -> Result<(), ImportError> {
        json.array(|json| json.borrow(|item| self.add(&item.parse()?, builder)))
    }

    fn about(&mut self, key: &str, json: &mut Reader, builder: &mut Builder) -> Result<(), ImportError> {
        match key {
            "deviceProperties" | "computeProperties" => {
                let devices: Value = json.value()?;
                devices
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|device| device["name"].as_str())
                    .for_each(|name| builder.device(name.into()));
            }
            "distributedInfo" => {
                self.rank = json.value::<Value>()?["rank"].as_i64().map(|rank| rank.to_string()).unwrap_or_default()
            }
            "samples" if json.peek()? == Some(b'[') => json.array(|json| match json.peek()? {
                Some(b'{') => json
                    .borrow(|item| item.parse().map(|event| self.sampled.add_sample(&event, self.rows.of(&event).0))),
                _ => json.skip().map(|()| builder.skip("samples that are no objects", 1)),
            })?,
            "stackFrames" if json.peek()? == Some(b'{') => self.sampled.read_frames(json, builder)?,
            _ if matches!(json.peek()?, Some(b'{' | b'[')) => json.skip()?,
            _ => {
                let text =
                    json.borrow(|item| item.parse().map(|value: Loose| value.text().chars().take(500).collect()))?;
                builder.about.metadata.insert(key.into(), text);
            }
        }
        if key == "schemaVersion" {
            self.format = Some("kineto");
        }
        Ok(())
    }

    fn add(&mut self, event: &Event, builder: &mut Builder) -> serde_json::Result<()> {
        match bare(event.ph) {
            "X" | "B" => self.begin(event, builder),
            "E" => match event.start() {
                Some(time) => self.rows.of(event).1.close(time),
                None => builder.skip(TIMELESS, 1),
            },
            "M" => self.rows.name(event),
            "s" | "t" | "f" => self.flow(event),
            "P" | "I" | "i" if matches!(bare(event.name), "Profile" | "ProfileChunk" | "CpuProfile") => {
                self.sampled.add_piece(event, self.rows.of(event).0)?
            }
            "P" if event.sf.is_some() => self.sampled.add_sample(event, self.rows.of(event).0),
            "b" | "S" => builder.skip("asynchronous spans, which belong to no thread", 1),
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, event: &Event, builder: &mut Builder) {
        let (args, category) = (&event.args, bare(event.cat));
        let is_kineto = self.format == Some("kineto") || args.correlation.is_some() || args.stream.is_some();
        let is_whole_trace = category == "Trace" && bare(event.name).starts_with("PyTorch Profiler");
        let Some(role) = Role::of(category, is_kineto).filter(|_| !is_whole_trace) else { return };
        let is_open = bare(event.ph) == "B";
        let (Some(start), Some(duration)) = (event.start(), if is_open { Some(0) } else { event.duration() }) else {
            return builder.skip(TIMELESS, 1);
        };
        let format = match role {
            _ if category == "gpu_op" => Some("unitrace"),
            Role::Python | Role::Runtime | Role::Device => Some("kineto"),
            _ if args.duration_nanos.is_some() => Some("rocprof"),
            _ => event.is_sycl().then_some("sycl-prof"),
        };
        self.format = self.format.or(format);
        let id = args.correlation.or(args.correlation_id).or(args.id.filter(|_| category == "gpu_op"));
        let (end, call) = (start.saturating_add(duration), id.map_or(0, |id| self.join.call(id.bare())));
        let (frame, row) = (self.frames.get(role, event.name, builder), self.rows.of(event).1);
        if !is_open && matches!(role, Role::Device | Role::Unknown) {
            if !unitrace::is_work(bare(event.name)) && role == Role::Device {
                return builder.skip(unitrace::NOT_WORK, 1);
            }
            let source = if args.hlo_op.is_some() {
                xla::source(builder, [bare(args.hlo_module), bare(args.hlo_op)])
            } else {
                StackId::ROOT
            };
            let work = Work { start, end, frame, call, config: builder.launch_config(config(event)), source };
            if role == Role::Unknown {
                return row.unknown.push(work);
            }
            let [device, stream] = [args.device.or(event.pid), args.stream.or(event.tid)].map(bare);
            return row.work(device, stream).push(work);
        }
        let callers = args.call_stack.map_or(StackId::ROOT, |text| self.frames.call_stack(text, builder));
        row.add(Span { start, end, frame, callers, rank: role as u32, tag: call }, is_open);
    }

    fn flow(&mut self, event: &Event) {
        let (category, is_start) = (bare(event.cat), bare(event.ph) == "s");
        let is_launch = category == "DataFlow" || category.contains("Flow_H2D_");
        let Some(time) =
            (is_launch || matches!(category, "fwdbwd" | "forward_backward")).then(|| event.start()).flatten()
        else {
            return;
        };
        let (index, row) = self.rows.of(event);
        match (is_launch, is_start) {
            (true, true) => {
                let call = self.join.call(bare(event.id));
                self.join.calls_at.push((call, (index, time)));
            }
            (true, false) => row.arrivals.entry(time / 1000).or_default().push_back(self.join.call(bare(event.id))),
            (false, _) => {
                self.backward.entry(self.join.call(("backward", bare(event.id)))).or_default()[usize::from(!is_start)] =
                    Some((index, time))
            }
        }
    }

    fn finish(mut self, builder: &mut Builder) {
        self.sampled.finish(&self.rows, &self.rank, builder);
        let format = self.format.or(self.rows.is_xla().then_some("jax"));
        builder.about.format = format.unwrap_or("trace-event").into();
        self.join.grids_are_arguments = format == Some("kineto");
        self.join.backward = self.backward.into_values().filter_map(|[from, to]| from.zip(to)).collect();
        self.rows.finish(&mut self.join, &self.rank, format.is_none(), builder);
        if format == Some("sycl-prof") {
            builder.warn("sycl-prof times each task on the host, so a kernel's span is its submission and not its time on the device. `unitrace --chrome-kernel-logging` records that.");
        }
        self.join.finish(builder);
    }
}

fn config(event: &Event) -> LaunchConfig {
    let args = &event.args;
    match (args.kernel_details, bare(event.cat)) {
        (Some(details), _) => xla::config(details.bare()),
        (_, "gpu_op") => unitrace::config(bare(event.name)),
        _ => LaunchConfig {
            grid: args.grid.and_then(Loose::parse),
            block: args.block.and_then(Loose::parse),
            registers: args.registers.and_then(Loose::parse),
            shared_memory: args.shared_memory.and_then(Loose::parse),
        },
    }
}
