//! The stacks that DTrace and bpftrace print: a frame a line, leaf first, and then a count.
//!
//! inferno has a reader for these, but it drops the library of each frame.

use foldhash::HashSet;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::each_line;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, StackId, Unit};

const KERNEL_MODULES: [&str; 5] = ["unix", "genunix", "kernel", "mach_kernel", "vmlinux"];
/// Where Linux's kernel stacks begin.
const KERNEL_ENTRIES: [&str; 8] = [
    "entry_SYSCALL",
    "asm_",
    "ret_from_fork",
    "el0",
    "secondary_startup",
    "common_startup",
    "__secondary_switched",
    "system_call",
];
/// DTrace pads a 32-bit key, such as a process id, to this width, and a count to more.
const KEY_WIDTH: usize = 9;
const NO_STACKS: &str = "counts that have no stack among their keys";

/// `]: 12`, or `, name]: 12` if another key follows the stack.
fn map_end(line: &str) -> Option<(&str, f64)> {
    let (key, count) = line.trim_end().rsplit_once("]: ")?;
    Some((key, count.parse::<i64>().ok()? as f64))
}

/// Splits the line that ends one of DTrace's records. The count is last, after any keys that follow the stack.
fn keys_and_count(line: &str) -> Option<(&str, f64)> {
    let (keys, count) = line.trim_end().rsplit_once([' ', '\t'])?;
    let is_padded = keys.is_empty() || line.starts_with([' ', '\t']) && keys.ends_with([' ', '\t']);
    is_padded.then_some((keys.trim(), count.parse::<i64>().ok()? as f64))
}

fn is_sure_frame(line: &str) -> bool {
    line.starts_with([' ', '\t']) && (line.contains('`') || line.trim_start().starts_with("0x"))
}

pub fn recognise(head: &Head) -> bool {
    let mut pairs = head.lines().zip(head.lines().skip(1));
    let is_dtrace = pairs.any(|(frame, count)| is_sure_frame(frame) && keys_and_count(count).is_some());
    let opens_map = |line: &str| line.starts_with('@') && line.trim_end().ends_with(['[', ',']);
    head.is_text() && (is_dtrace || head.lines().any(opens_map) && head.lines().any(|line| map_end(line).is_some()))
}

#[derive(Default)]
struct Record {
    /// The name of bpftrace's map, while inside one of its entries.
    map: Option<String>,
    /// The kernel's and the user's stack are printed one after the other.
    parts: Vec<Vec<FrameId>>,
    /// The other keys, such as the command's name.
    keys: Vec<String>,
    /// A number that came before any frame. It is a key if the next line is a frame, and otherwise it is the count of
    /// an empty stack.
    number: Option<f64>,
}

impl Record {
    fn has_frames(&self) -> bool {
        self.parts.iter().any(|part| !part.is_empty())
    }
}

struct Reader<'a> {
    builder: &'a mut Builder,
    record: Record,
    /// Only these maps become metrics. bpftrace also prints a script's other maps, such as start times by thread.
    maps_with_stacks: HashSet<String>,
    /// These wait for the end of the file, since they count only if their map has a stack elsewhere.
    empty_stacks: Vec<EmptyStack>,
}

struct EmptyStack {
    map: String,
    keys: String,
    count: f64,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let max_line = builder.limits.max_line;
    let mut reader =
        Reader { builder, record: Record::default(), maps_with_stacks: HashSet::default(), empty_stacks: Vec::new() };
    each_line(source, max_line, |line, _| {
        reader.line(line);
        Ok(())
    })?;
    reader.line("");
    reader.abandon();
    for EmptyStack { map, keys, count } in std::mem::take(&mut reader.empty_stacks) {
        match reader.maps_with_stacks.contains(&map) {
            true => reader.sample(&map, keys, StackId::ROOT, count),
            false => reader.builder.skip(NO_STACKS, 1),
        }
    }
    Ok(())
}

impl Reader<'_> {
    fn line(&mut self, line: &str) {
        let (text, is_indented) = (line.trim(), line.starts_with([' ', '\t']));
        if let Some((map, keys)) = line.strip_prefix('@').and_then(|entry| entry.split_once('[')) {
            self.abandon();
            self.record.map = Some(if map.is_empty() { "samples" } else { map }.into());
            self.builder.about.format = "bpftrace".into();
            self.between_stacks(keys);
        } else if self.record.map.is_none() {
            self.dtrace_line(line);
        } else if !is_indented && let Ok(address) = u64::from_str_radix(text, 16) {
            self.frame(FrameSpec { address, ..FrameSpec::default() });
        } else if !is_indented || text.is_empty() || text.starts_with([',', ']']) {
            self.between_stacks(text);
        } else {
            self.frame(bpftrace_frame(text));
        }
    }

    fn dtrace_line(&mut self, line: &str) {
        let (text, keys_and_count) = (line.trim(), keys_and_count(line));
        let is_deep = line.starts_with('\t') || line.starts_with("      ") && !text.contains("  ");
        let is_frame = keys_and_count.is_none() && !text.is_empty() && (is_deep || is_sure_frame(line));
        match self.record.number.take() {
            Some(key) if is_frame => self.record.keys.push(key.to_string()),
            Some(count) => self.add(count),
            None => {}
        }
        match keys_and_count {
            Some((keys, count)) if self.record.has_frames() => {
                self.record
                    .keys
                    .extend(keys.split("  ").map(str::trim).filter(|key| !key.is_empty()).map(String::from));
                self.add(count);
            }
            Some(("", _)) if line.trim_end().len() == KEY_WIDTH => self.record.keys.push(text.into()),
            Some(("", number)) => self.record.number = Some(number),
            Some(_) => {
                self.builder.skip(NO_STACKS, 1);
                self.abandon();
            }
            None if is_frame => self.frame(FrameSpec::named(text, Kind::Other)),
            None if text.is_empty() => self.record.parts.push(Vec::new()),
            None if line.starts_with("  ") && !text.contains("  ") => self.record.keys.push(text.into()),
            None if text.starts_with('#') => {}
            None => self.abandon(),
        }
    }

    fn frame(&mut self, spec: FrameSpec) {
        let spec = frame_text::complete(spec);
        let kind = if spec.kind == Kind::Other { Kind::Native } else { spec.kind };
        let frame = self.builder.frame(FrameSpec { kind, ..spec });
        match self.record.parts.last_mut() {
            Some(part) => part.push(frame),
            None => self.record.parts.push(vec![frame]),
        }
    }

    fn between_stacks(&mut self, text: &str) {
        let (keys, count) = map_end(text).map_or((text, None), |(keys, count)| (keys, Some(count)));
        self.record.keys.extend(keys.split(',').map(str::trim).filter(|key| !key.is_empty()).map(String::from));
        self.record.parts.push(Vec::new());
        match count {
            Some(count) => self.add(count),
            // A histogram or several figures follow.
            None if text.ends_with("]:") || text.contains("]: ") => self.abandon(),
            None => {}
        }
    }

    fn abandon(&mut self) {
        let record = std::mem::take(&mut self.record);
        let has_begun = record.map.is_some() || record.has_frames();
        self.builder.skip("stacks without a count, as in a histogram or a file that is cut short", has_begun.into());
    }

    fn add(&mut self, count: f64) {
        let (has_frames, Record { map, parts, keys, .. }) =
            (self.record.has_frames(), std::mem::take(&mut self.record));
        let (map, keys, builder) = (map.unwrap_or("samples".into()), keys.join(", "), &mut *self.builder);
        if !has_frames {
            return self.empty_stacks.push(EmptyStack { map, keys, count });
        }
        let is_kernel = |part: &Vec<FrameId>| {
            part.last().map(|&root| builder.describe(root)).is_some_and(|root| {
                root.kind == Kind::Os
                    || KERNEL_MODULES.contains(&root.path)
                    || KERNEL_ENTRIES.iter().any(|entry| root.symbol.starts_with(entry))
            })
        };
        let (kernel, user): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_kernel);
        let kernel = kernel.concat().into_iter().map(|frame| builder.with_kind(frame, Kind::Os));
        let frames: Vec<FrameId> = kernel.chain(user.concat()).collect();
        let stack = builder.stack(frames.into_iter().rev());
        self.sample(&map, keys, stack, count);
        self.maps_with_stacks.insert(map);
    }

    fn sample(&mut self, map: &str, keys: String, stack: StackId, count: f64) {
        let (labels, metric) = (self.builder.labels([("key", keys)]), self.builder.metric(map, Unit::Count));
        self.builder.sample(&labels, stack, None, &[(metric, count)]);
    }
}

/// `write+10`, in perf mode `7f12 write+10 (libc.so.6)`, and with debug information `[inlined] write+10@io.c:12`.
fn bpftrace_frame(text: &str) -> FrameSpec<'_> {
    let mut spec = FrameSpec::named(text, Kind::Other);
    if let Some((Ok(address), rest)) = text.split_once(' ').map(|(word, rest)| (u64::from_str_radix(word, 16), rest)) {
        (spec.symbol, spec.address) = (rest, address);
    }
    if let Some((name, place)) = spec.symbol.rsplit_once('@')
        && let Some(position) = frame_text::source_position(place)
    {
        (spec.symbol, (spec.file, spec.line)) = (name, position);
    }
    match frame_text::trailing_brackets(spec.symbol) {
        Some((name, "inlined")) => spec.symbol = name,
        Some((name, path)) if path.starts_with(['/', '[']) => (spec.symbol, spec.path) = (name, path),
        _ => {}
    }
    let name = spec.symbol.trim_start_matches("[inlined] ");
    let before_offset = name.rsplit_once('+').filter(|(_, offset)| offset.parse::<u64>().is_ok());
    FrameSpec { symbol: before_offset.map_or(name, |(name, _)| name), ..spec }
}
