//! Chrome's trace events. The recorders that build on them each have a file in `dialects`.

mod annotations;
mod dialects;
mod event;
mod frames;
mod parsed;
mod role;
mod sampled;
mod shared_ids;
mod threads;
mod unclosed;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use serde_json::Value;

use crate::import::gpu::{Allocation, Attribution, DeviceWork, HostNames, Join, Moment, StepRange};
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::{Fields, ObjectReader, RawJson, Reader};
use crate::profile::build::spans::Span;
use crate::profile::tracks::events::Reading;
use crate::profile::{Builder, ImportError, StackId, TimeBase, Unit};
use annotations::{Processes, marker};
use dialects::{Correlation, Dialect, Flow, kineto, sglang, sycl, xla};
use event::{Event, bare};
use frames::{FrameKinds, Frames};
use parsed::{ParsedEvent, ParsedSpan};
use role::Role;
use sampled::Sampled;
use threads::Threads;

const DAMAGED: &str = "events that are damaged beyond mending";
const TIMELESS: &str = "events without a start or a duration";

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["traceEvents", "deviceProperties", "displayTimeUnit", "stackFrames"])
        || head.has_key(&["samples"]) && head.text.contains("\"sf\"")
        || head.has_key(&["ph"]) && head.has_key(&["pid", "ts", "name"])
}

#[derive(Default)]
struct Trace {
    threads: Threads,
    processes: Processes,
    frames: Frames,
    join: Join,
    backward_flows: HashMap<u32, BackwardFlow>,
    /// By the place of their rank, and their device.
    allocations: IndexMap<(String, String), Vec<Allocation>, RandomState>,
    sampled: Sampled,
    dialect: Option<Dialect>,
    /// What the file's times count from, in nanoseconds.
    time_base: i64,
    /// What to add to a flow's `ts` to bring it onto the spans' clock. rocprof takes the two from different clocks.
    flow_offset: Option<i64>,
    /// The flows that are left out.
    other_flows: HashSet<u32>,
    event_count: usize,
}

/// The starts of a forward operator and of its backward operator.
#[derive(Default)]
struct BackwardFlow {
    forward: Option<Moment>,
    backward: Option<Moment>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut json, mut trace) = (Reader::new(source, builder)?, Trace::default());
    json.mend_broken_values();
    let is_bare = json.peek()? == Some(b'[');
    let outcome = match is_bare {
        true => trace.events(&mut json, builder),
        false => json.object(|json, key| {
            if key == "traceEvents" { trace.events(json, builder) } else { trace.about(key, json, builder) }
        }),
    };
    if json.mended_count > 0 {
        builder.warn(format!(
            "Events that are not valid JSON, and are mended: {}. PyTorch can write bare quotes and backslashes in \
             names, and stray commas or missing values in arguments.",
            json.mended_count
        ));
    }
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

struct PlainEvents<'a> {
    trace: &'a mut Trace,
    builder: &'a mut Builder,
}

impl ObjectReader for PlainEvents<'_> {
    type Parsed<'a> = ParsedEvent<'a>;

    #[inline(always)]
    fn parse<'a>(fields: &mut Fields<'a>, parsed: &mut ParsedEvent<'a>) -> Option<()> {
        parsed.event.read_fields(fields).map(|()| parsed.complete())
    }

    fn add(&mut self, events: &mut [ParsedEvent]) {
        // In a loop of their own, the processor waits for the memory of several lookups at once.
        for span in events.iter_mut().filter_map(|event| event.span.as_mut()) {
            span.frame = self.trace.frames.known(span);
            span.correlation_number = span.correlation.map(|key| self.trace.join.call_of_key(key));
        }
        for event in events {
            let is_damaged = self.trace.add(event, self.builder).is_err();
            self.builder.skip(DAMAGED, is_damaged.into());
        }
    }
}

impl Trace {
    fn events(&mut self, json: &mut Reader, builder: &mut Builder) -> Result<(), ImportError> {
        json.array(|json| {
            if json.take_plain_objects(&mut PlainEvents { trace: self, builder })? {
                return Ok(());
            }
            let is_read = match json.peek()? {
                Some(b'{') => json.borrow_or_skip(|item| self.add(&ParsedEvent::new(item.parse()?), builder))?.is_ok(),
                Some(b',') => true,
                // Such as the rest of an event that a quote and a bracket in its name have ended early.
                _ => json.skip_to_next_object().map(|()| false)?,
            };
            builder.skip(DAMAGED, (!is_read).into());
            Ok(())
        })
    }

    fn about(&mut self, key: &str, json: &mut Reader, builder: &mut Builder) -> Result<(), ImportError> {
        match key {
            "deviceProperties" | "computeProperties" => {
                let devices: Value = json.value()?;
                devices
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(kineto::device_name)
                    .for_each(|name| builder.device(name.into()));
            }
            "distributedInfo" => {
                self.threads.rank =
                    json.value::<Value>()?["rank"].as_i64().map(|rank| rank.to_string()).unwrap_or_default()
            }
            "samples" if json.peek()? == Some(b'[') => json.array(|json| match json.peek()? {
                Some(b'{') => json.borrow(|item| {
                    item.parse().map(|event| self.sampled.add_sample(&event, self.threads.index_of(&event)))
                }),
                _ => json.skip().map(|()| builder.skip("samples that are no objects", 1)),
            })?,
            "stackFrames" if json.peek()? == Some(b'{') => self.sampled.read_frames(json, builder)?,
            _ if matches!(json.peek()?, Some(b'{' | b'[')) => json.skip()?,
            _ => {
                let text: String =
                    json.borrow(|item| item.parse().map(|value: RawJson| value.text().chars().take(500).collect()))?;
                if key == kineto::TIME_BASE_KEY {
                    self.time_base = str::parse(&text).unwrap_or(0);
                }
                builder.about.metadata.insert(key.into(), text);
            }
        }
        if key == kineto::VERSION_KEY {
            self.dialect = Some(Dialect::Kineto);
        }
        Ok(())
    }

    fn add(
        &mut self,
        ParsedEvent { event, start, span }: &ParsedEvent,
        builder: &mut Builder,
    ) -> serde_json::Result<()> {
        self.event_count += usize::from(bare(event.phase) != "M");
        if let (Some(span), &Some(start)) = (span, start) {
            match (bare(event.phase), span.duration) {
                ("B", _) => self.add_span(event, span, start, None, builder),
                (_, Some(duration)) => self.add_span(event, span, start, Some(start.saturating_add(duration)), builder),
                (_, None) => builder.skip(TIMELESS, 1),
            }
            return Ok(());
        }
        match (bare(event.phase), *start) {
            ("M", _) => self.threads.add_metadata(event),
            ("P" | "I" | "i", _) if sampled::is_piece(event) => {
                self.sampled.add_piece(event, self.threads.index_of(event))?
            }
            ("P", _) if event.sf.is_some() => self.sampled.add_sample(event, self.threads.index_of(event)),
            // Some recorders end their list with `{}`, so that every event can be followed by a comma.
            ("", None) if event.name.is_none() => {}
            (_, None) => builder.skip(TIMELESS, 1),
            ("E", Some(time)) => self.threads.of(event).end(time, event.name_id(), dialects::arguments(event, builder)),
            ("s" | "t" | "f", Some(time)) => self.add_flow(event, time, builder),
            ("C", Some(time)) => self.processes.add_counter(event, time, builder),
            ("I" | "i" | "R", Some(time)) => self.add_instant(event, time, builder),
            ("b" | "S", Some(time)) => self.processes.add_edge(event, marker(event, time, time, builder), true),
            ("e" | "F", Some(time)) => self.processes.add_edge(event, marker(event, time, time, builder), false),
            ("n" | "T" | "p", Some(time)) => self.processes.add_span(event, marker(event, time, time, builder)),
            _ => builder.skip("object snapshots, memory dumps and events of other kinds", 1),
        }
        Ok(())
    }

    /// A span without an `end` gets it from an `E` event.
    fn add_span<'a>(
        &mut self,
        event: &Event<'a>,
        span: &ParsedSpan<'a>,
        start: i64,
        end: Option<i64>,
        builder: &mut Builder,
    ) {
        let role = if self.dialect == Some(Dialect::Kineto) { span.role } else { dialects::role(event, self.dialect) };
        let span = if role == span.role { span } else { &ParsedSpan::new(event, role) };
        let begun_as = end.is_none().then(|| event.name_id().unwrap_or(0));
        let end = end.unwrap_or(start);
        if role == Role::Overlay {
            return self.threads.of(event).add_overlay(marker(event, start, end, builder), begun_as);
        }
        self.dialect = self.dialect.or_else(|| Dialect::of_span(event, role));
        if let Some(offset) = dialects::flow_offset(event, start, self.dialect) {
            self.flow_offset = Some(self.flow_offset.map_or(offset, |least| least.min(offset)));
        }
        let call = span.correlation_number.or_else(|| Some(self.join.call_of_key(span.correlation?))).unwrap_or(0);
        let (frame, arguments) = (self.frames.get(event, span, builder), builder.arguments(&span.arguments));
        let frame = if span.has_inputs { self.frames.with_shapes(frame, event, arguments, builder) } else { frame };
        if let Some(mark) = span.step {
            self.join.steps.push(StepRange { thread: self.threads.index_of(event), mark, start, frame });
        }
        let thread = self.threads.of(event);
        let work = |builder: &mut Builder| {
            let (source, config) =
                (dialects::source(event, builder), span.config.as_deref().copied().unwrap_or_default());
            let (config, is_copy) = (builder.launch_config(config), dialects::is_copy(event));
            DeviceWork { start, end, frame, call, config, source, arguments, is_copy }
        };
        match role {
            Role::Device if begun_as.is_none() && !dialects::is_work(event) => builder.skip(dialects::NOT_WORK, 1),
            Role::Device => thread.add_work(kineto::device(event), kineto::stream(event), work(builder), begun_as),
            Role::Unknown if begun_as.is_none() => thread.unknown.push(work(builder)),
            _ => {
                let callers = span.call_stack.map_or(StackId::ROOT, |text| self.frames.call_stack(text, builder));
                thread.add_span(Span { start, end, frame, callers, tag: call, arguments }, begun_as);
            }
        }
    }

    fn add_instant(&mut self, event: &Event, time: i64, builder: &mut Builder) {
        if let Some(memory) = kineto::MemoryEvent::new(event) {
            for (name, value) in memory.totals() {
                self.processes.add_reading(event, name, Unit::Bytes, Reading { time, value });
            }
            let moment = Moment { thread: self.threads.index_of(event), time };
            if let Some(allocation) = memory.allocation(moment) {
                self.allocations
                    .entry((sglang::place(bare(event.pid)).into(), memory.device.unwrap_or_default().into()))
                    .or_default()
                    .push(allocation);
            }
        }
        self.threads.of(event).instants.push(marker(event, time, time, builder));
    }

    fn add_flow(&mut self, event: &Event, time: i64, builder: &mut Builder) {
        let (is_start, place) = (bare(event.phase) == "s", sglang::place(bare(event.pid)));
        match dialects::flow(event) {
            Some(Flow::Launch) => {
                let call = self.join.call((place, Correlation::Shared(bare(event.id))));
                if is_start {
                    self.join.calls_at.push((call, Moment { thread: self.threads.index_of(event), time }));
                } else {
                    self.threads.of(event).arrivals.entry(time / 1000).or_default().push_back(call);
                }
            }
            Some(Flow::Backward) => {
                let flow = self.backward_flows.entry(self.join.call(("backward", place, bare(event.id)))).or_default();
                let end = if is_start { &mut flow.forward } else { &mut flow.backward };
                *end = Some(Moment { thread: self.threads.index_of(event), time });
            }
            Some(Flow::Redundant) => {}
            None => {
                let is_new =
                    self.other_flows.insert(self.join.call((bare(event.category), bare(event.id.or(event.id2)))));
                builder.skip("flows, the arrows from one event to another", (is_start || is_new).into());
            }
        }
    }

    fn finish(mut self, builder: &mut Builder) {
        let FrameKinds { ranges, operators, python_calls } = self.frames.kinds;
        (self.join.ranges, self.join.operators) = (ranges, operators);
        self.threads.number_ranks();
        let dialect = self.dialect.or(self.threads.is_xla().then_some(Dialect::Xla));
        builder.about.format = dialect.map_or("trace-event", Dialect::format_name).into();
        if dialect == Some(Dialect::Xla) && xla::is_at_event_limit(self.event_count) {
            builder.warn(xla::EVENT_LIMIT_WARNING);
        }
        // XLA counts from the start of its recording.
        if dialect != Some(Dialect::Xla) {
            builder.time_base = TimeBase::System(self.time_base);
        }
        self.sampled.finish(&self.threads, builder);
        self.processes.finish(&self.threads, builder);
        self.join.names = if dialect == Some(Dialect::Kineto) { kineto::HOST_NAMES } else { HostNames::default() };
        let attribution = |flow: BackwardFlow| Some(Attribution { from: flow.backward?, to: flow.forward? });
        self.join.attributions = self.backward_flows.into_values().filter_map(attribution).collect();
        // The host's memory has no device. Its peak counts only in a trace without a device's, so that the two are not added up.
        if self.allocations.keys().any(|(_, device)| !device.is_empty()) {
            self.allocations.retain(|(_, device), _| !device.is_empty());
        }
        for ((place, device), allocations) in self.allocations {
            let labels = builder.labels([("device", &*device), ("rank", self.threads.rank_at(&place))]);
            self.join.allocations.insert(labels, allocations);
        }
        let flow_offset = self.flow_offset.unwrap_or(0);
        self.join.calls_at.iter_mut().for_each(|(_, moment)| moment.time = moment.time.saturating_add(flow_offset));
        self.threads.finish(&mut self.join, &python_calls, dialect, flow_offset, builder);
        if dialect == Some(Dialect::Sycl) {
            builder.warn(sycl::WARNING);
        }
        self.join.finish(builder);
    }
}
