//! The Firefox Profiler's formats, which samply writes too. A processed profile has its tables as
//! columns, in each thread or shared; a Gecko profile has them as rows under a schema.

mod counters;
mod markers;
pub mod symbols;
mod table;

use serde::Deserialize;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::json::Reader;
use crate::profile::{
    Builder, FrameId, FrameSpec, ImportError, Kind, Labels, MappingId, MetricId, Offsets, StackId, Unit,
};
use crate::symbol::Definition;
use counters::Counter;
use markers::Markers;
use table::Table;

/// The last processed format that this has been checked against.
const NEWEST: u32 = 70;

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["threads", "libs"])
        || head.has_key(&["meta", "profile"]) && head.text.contains("\"interval\"")
        // The developer tools put their own tables, of any length, before the profile.
        || head.json_keys.starts_with(&["label".into(), "duration".into(), "markers".into()])
        || head.has_key(&["shared"]) && head.text.contains("\"stringArray\"")
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Thread {
    name: String,
    process_name: Option<String>,
    pid: serde_json::Value,
    tid: serde_json::Value,
    samples: Table,
    markers: Markers,
    js_allocations: Table,
    native_allocations: Table,
    stack_table: Option<Table>,
    frame_table: Table,
    func_table: Option<Table>,
    resource_table: Table,
    sources: Table,
    #[serde(alias = "stringTable")]
    string_array: Vec<String>,
    libs: Vec<Library>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Library {
    path: String,
    name: String,
    /// The build id is `code_id`, or `breakpad_id` if there is no `code_id`.
    code_id: Option<String>,
    breakpad_id: Option<String>,
    /// Where it was in memory. A processed profile has no need of these, since its addresses are relative.
    start: u64,
    end: u64,
    offset: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    start_time: f64,
    product: String,
    preprocessed_profile_version: Option<u32>,
}

#[derive(Default)]
struct Process {
    meta: Meta,
    libs: Vec<Library>,
    shared: Thread,
    threads: Vec<Thread>,
    counters: Vec<Counter>,
}

fn damaged(what: &str) -> ImportError {
    ImportError::unreadable(format_args!(
        "this Firefox profile is damaged or of an unknown version: {what}; save it again from the Firefox Profiler"
    ))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut json, mut processes) = (Reader::new(source, builder)?, Vec::new());
    read_process(&mut json, &mut processes, 0)?;
    json.finish(builder)?;
    processes.iter().filter(|process| !process.threads.is_empty()).try_for_each(|process| process.add(builder))
}

/// A Gecko profile holds its child processes, and the developer tools wrap one in `profile`.
fn read_process(json: &mut Reader, all: &mut Vec<Process>, depth: usize) -> Result<(), ImportError> {
    let mut process = Process::default();
    json.object(|json, key| match key {
        "meta" => json.value().map(|meta| process.meta = meta),
        "libs" if json.peek()? == Some(b'[') => json.value().map(|libs| process.libs = libs),
        "counters" if json.peek()? == Some(b'[') => json.large().map(|counters| process.counters = counters),
        "shared" => json.large().map(|shared| process.shared = shared),
        "threads" => json.array(|json| match json.peek()? {
            Some(b'"') => Err(damaged("it is from a Firefox before version 55")),
            _ => json.large().map(|thread| process.threads.push(thread)),
        }),
        "profile" | "processes" if depth > 8 => Err(damaged("its processes lie too deep in each other")),
        "profile" => read_process(json, all, depth + 1),
        "processes" => json.array(|json| read_process(json, all, depth + 1)),
        _ => json.skip(),
    })?;
    all.push(process);
    Ok(())
}

/// An id is a number or a string.
fn id_text(id: &serde_json::Value) -> String {
    if id.is_null() { String::new() } else { id.to_string().trim_matches('"').into() }
}

impl Thread {
    fn process_label(&self) -> String {
        format!("{} {}", self.process_name.as_deref().unwrap_or(""), id_text(&self.pid)).trim().into()
    }
}

impl Library {
    fn path(&self) -> &str {
        if self.path.is_empty() { &self.name } else { &self.path }
    }

    fn mapping(&self, builder: &mut Builder) -> MappingId {
        let build_id = [&self.code_id, &self.breakpad_id].into_iter().flatten().find(|id| !id.is_empty());
        let offsets = if self.offset == 0 { Offsets::InImage } else { Offsets::InFile };
        builder.mapping(self.path(), build_id.map_or("", String::as_str), self.start.wrapping_sub(self.offset), offsets)
    }
}

impl Process {
    fn add(&self, builder: &mut Builder) -> Result<(), ImportError> {
        builder.about.metadata.insert("product".into(), self.meta.product.clone());
        if let Some(version) = self.meta.preprocessed_profile_version.filter(|&version| version > NEWEST) {
            builder.warn(format!("The file has format version {version}, and is read as version {NEWEST}. Check its figures against the Firefox Profiler."));
        }
        for counter in &self.counters {
            let of_process = self.threads.iter().find(|thread| counter.pid.is_null() || thread.pid == counter.pid);
            let process = of_process.map_or_else(|| id_text(&counter.pid), Thread::process_label);
            counter.add(&builder.labels([("process", process)]), |millis| self.time_of(millis), builder);
        }
        let shared = self.stacks(&self.shared, builder)?;
        for thread in &self.threads {
            let of_thread = self.stacks(thread, builder)?;
            let stacks = if thread.stack_table.is_some() { &of_thread } else { &shared };
            let name = format!("{} {}", thread.name, id_text(&thread.tid));
            let labels = builder.labels([("thread", name.trim()), ("process", &thread.process_label())]);
            thread.markers.add(self.strings_of(thread), &labels, |millis| self.time_of(millis), builder);
            let (name, unit) = match thread.samples.weight_type.as_str() {
                "tracing-ms" => ("time", Unit::Nanoseconds),
                "bytes" => ("space", Unit::Bytes),
                _ => ("samples", Unit::Count),
            };
            let metric = builder.metric(name, unit);
            builder.default_metric = Some(metric);
            self.add_samples(&thread.samples, stacks, &labels, metric, |_| true, builder)?;
            for (table, name) in
                [(&thread.js_allocations, "js_alloc_space"), (&thread.native_allocations, "native_alloc_space")]
            {
                if !table.column("stack").is_empty() {
                    // What is freed has a negative size, and the stack that freed it.
                    let metric = builder.metric(name, Unit::Bytes);
                    self.add_samples(table, stacks, &labels, metric, |size| size > 0.0, builder)?;
                }
            }
        }
        Ok(())
    }

    fn time_of(&self, millis: f64) -> i64 {
        ((self.meta.start_time * 1e6) as i64).saturating_add((millis * 1e6).round() as i64)
    }

    fn strings_of<'a>(&'a self, thread: &'a Thread) -> &'a [String] {
        if thread.string_array.is_empty() { &self.shared.string_array } else { &thread.string_array }
    }

    fn add_samples(
        &self,
        samples: &Table,
        stacks: &[StackId],
        labels: &Labels,
        metric: MetricId,
        keeps_weight: fn(f64) -> bool,
        builder: &mut Builder,
    ) -> Result<(), ImportError> {
        let nanos = |millis: f64| (millis * 1e6).round();
        let is_time = samples.weight_type == "tracing-ms";
        for (row, time) in samples.times().take(samples.column("stack").len()).enumerate() {
            let stack = samples.index("stack", row).map_or(Some(StackId::ROOT), |index| stacks.get(index).copied());
            let stack = stack.ok_or_else(|| damaged("a sample refers to a stack that it does not have"))?;
            let weight =
                samples.number("weight", row).map_or(1.0, |weight| if is_time { nanos(weight) } else { weight });
            if keeps_weight(weight) {
                let time = time.map(|millis| self.time_of(millis));
                builder.sample(labels, stack, time, &[(metric, weight)]);
            }
        }
        Ok(())
    }

    fn stacks(&self, tables: &Thread, builder: &mut Builder) -> Result<Vec<StackId>, ImportError> {
        let Some(table) = &tables.stack_table else { return Ok(Vec::new()) };
        let count = tables.frame_table.column(if tables.func_table.is_some() { "func" } else { "location" }).len();
        let frames: Vec<FrameId> = (0..count)
            .map(|row| {
                let (spec, library) = self.frame(tables, row)?;
                let mapping = library.map_or(MappingId::NONE, |library| library.mapping(builder));
                Some(builder.frame(FrameSpec { mapping, ..spec }))
            })
            .collect::<Option<_>>()
            .ok_or_else(|| damaged("a frame has no name"))?;
        let mut stacks: Vec<StackId> = Vec::new();
        for row in 0..table.column("frame").len() {
            let parent = match table.index("prefixOffset", row) {
                Some(offset) => (offset > 0).then(|| row.wrapping_sub(offset)),
                None if row < table.column("prefix").len() => table.index("prefix", row),
                None => return Err(damaged("its stacks have no parents")),
            };
            let (above, frame) = (
                parent.map_or(Some(&StackId::ROOT), |parent| stacks.get(parent)),
                table.index("frame", row).and_then(|frame| frames.get(frame)),
            );
            let (&above, &frame) =
                above.zip(frame).ok_or_else(|| damaged("a stack refers to a frame or parent that it does not have"))?;
            stacks.push(if above == StackId::ROOT && builder.describe(frame).symbol == "(root)" {
                above
            } else {
                builder.tree.child(above, frame)
            });
        }
        Ok(stacks)
    }

    fn frame<'a>(&'a self, tables: &'a Thread, row: usize) -> Option<(FrameSpec<'a>, Option<&'a Library>)> {
        let strings = self.strings_of(tables);
        let text = |index: Option<usize>| Some(strings.get(index?)?.as_str());
        let (frames, libs) = (&tables.frame_table, if tables.libs.is_empty() { &self.libs } else { &tables.libs });
        let line = frames.index("line", row).unwrap_or(0) as u32;
        let Some(functions) = &tables.func_table else {
            let mut spec = gecko_frame(text(frames.index("location", row))?, line);
            let library =
                libs.iter().find(|library| spec.address != 0 && (library.start..library.end).contains(&spec.address));
            spec.path = library.map_or(spec.path, Library::path);
            return Some((frame_text::classify(spec), library));
        };
        let function = frames.index("func", row)?;
        let file = functions
            .index("fileName", function)
            .or_else(|| self.shared.sources.index("filename", functions.index("source", function)?));
        let library = frames
            .index("lib", row)
            .or_else(|| tables.resource_table.index("lib", functions.index("resource", function)?));
        let library = library.and_then(|library| libs.get(library));
        let is_js =
            functions.number("isJS", function) == Some(1.0) && !text(file).is_some_and(|file| file.ends_with(".py"));
        let defined_at = |column| functions.index(column, function).filter(|_| is_js).unwrap_or(0) as u32;
        let spec = FrameSpec {
            mapping: MappingId::NONE,
            symbol: text(functions.index("name", function))?,
            path: library.map_or("", Library::path),
            file: text(file).unwrap_or(""),
            line,
            address: frames.index("address", row).unwrap_or(0) as u64,
            kind: if is_js { Kind::Js } else { Kind::Other },
            definition: Definition { line: defined_at("lineNumber"), column: defined_at("columnNumber") },
        };
        Some((frame_text::classify(spec), library))
    }
}

/// `0x7f12`, `name (in libxul.so) + 12`, `name (url:line:column)[id]`, or a label.
fn gecko_frame(location: &str, line: u32) -> FrameSpec<'_> {
    let text = location.strip_suffix(']').and_then(|text| text.rsplit_once('[')).map_or(location, |(text, _)| text);
    let spec = FrameSpec {
        symbol: location,
        line,
        address: frame_text::hexadecimal(location).unwrap_or(0),
        ..FrameSpec::default()
    };
    if let Some((symbol, rest)) = location.split_once(" (in ") {
        return FrameSpec { symbol, path: rest.split(')').next().unwrap_or(rest), ..spec };
    }
    let Some((symbol, place)) = frame_text::trailing_brackets(text) else { return spec };
    let Some((file, line)) = frame_text::source_position(place) else { return spec };
    let (file, definition) = (file.rsplit(" -> ").next().unwrap_or(file), frame_text::definition_at(place, line));
    FrameSpec { symbol, file, line, definition, kind: Kind::Js, ..spec }
}
