//! The stacks that DTrace and bpftrace print: a frame a line, leaf first, and then a count.

use super::lines::each_line;
use super::{Head, Source, frame_text};
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, Unit};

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

/// `]: 12`, or `, name]: 12` if another key follows the stack.
fn map_end(line: &str) -> Option<(&str, f64)> {
    let (key, count) = line.trim_end().rsplit_once("]: ")?;
    Some((key, count.parse::<i64>().ok()? as f64))
}

fn is_count(line: &str) -> bool {
    line.starts_with([' ', '\t']) && line.trim().parse::<u64>().is_ok()
}

pub fn recognise(head: &Head) -> bool {
    let is_frame =
        |line: &str| line.starts_with([' ', '\t']) && (line.contains('`') || line.trim_start().starts_with("0x"));
    let is_dtrace = head.lines().zip(head.lines().skip(1)).any(|(frame, count)| is_frame(frame) && is_count(count));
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
}

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
    let mut record = Record::default();
    each_line(source, builder.limits.max_line, |line, _| {
        record.line(line, builder);
        Ok(())
    })?;
    record.abandon(builder);
    Ok(())
}

impl Record {
    fn line(&mut self, line: &str, builder: &mut Builder) {
        let text = line.trim();
        if let Some((map, keys)) = line.strip_prefix('@').and_then(|entry| entry.split_once('[')) {
            self.abandon(builder);
            self.map = Some(if map.is_empty() { "samples" } else { map }.into());
            builder.about.format = "bpftrace".into();
            self.between_stacks(keys, builder);
        } else if self.map.is_some() && (text.starts_with([',', ']']) || !line.starts_with([' ', '\t'])) {
            self.between_stacks(text, builder);
        } else if self.map.is_none() && is_count(line) {
            self.add(text.parse().unwrap_or(0.0), builder);
        } else if text.is_empty() {
            self.parts.push(Vec::new());
        } else if self.map.is_some() || line.starts_with("\t") || line.starts_with("      ") && !text.contains("  ") {
            let frame = builder.frame(parse(text, self.map.is_some()));
            match self.parts.last_mut() {
                Some(part) => part.push(frame),
                None => self.parts.push(vec![frame]),
            }
        } else if line.starts_with("  ") && !text.contains("  ") {
            self.keys.push(text.into());
        } else if !text.starts_with('#') {
            self.abandon(builder);
        }
    }

    fn between_stacks(&mut self, text: &str, builder: &mut Builder) {
        let (keys, count) = map_end(text).map_or((text, None), |(keys, count)| (keys, Some(count)));
        self.keys.extend(keys.split(',').map(str::trim).filter(|key| !key.is_empty()).map(String::from));
        self.parts.push(Vec::new());
        if let Some(count) = count {
            self.add(count, builder);
        }
    }

    fn abandon(&mut self, builder: &mut Builder) {
        let Self { map, parts, .. } = std::mem::take(self);
        let has_begun = map.is_some() || parts.iter().any(|part| !part.is_empty());
        builder.skip("stacks without a count, as in a file that is cut short", has_begun.into());
    }

    fn add(&mut self, count: f64, builder: &mut Builder) {
        let Self { map, parts, keys } = std::mem::take(self);
        let is_kernel = |part: &Vec<FrameId>| {
            part.last().map(|&root| builder.describe(root)).is_some_and(|root| {
                root.kind == Kind::Os
                    || KERNEL_MODULES.contains(&root.path)
                    || KERNEL_ENTRIES.iter().any(|entry| root.symbol.starts_with(entry))
            })
        };
        let (kernel, user): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_kernel);
        let kernel = kernel
            .concat()
            .into_iter()
            .map(|frame| builder.combine(frame, frame, |spec, _| FrameSpec { kind: Kind::Os, ..spec }));
        let frames: Vec<FrameId> = kernel.chain(user.concat()).collect();
        let (stack, labels) = (builder.stack(frames.into_iter().rev()), builder.labels([("key", keys.join(", "))]));
        let metric = builder.metric(map.as_deref().unwrap_or("samples"), Unit::Count);
        builder.sample(&labels, stack, None, &[(metric, count)]);
    }
}

/// DTrace: libc.so.1`write+0xa. bpftrace: `write+10`, or in its perf mode `7f12 write+10 (libc.so.6)`.
fn parse(text: &str, is_bpftrace: bool) -> FrameSpec<'_> {
    let mut spec = FrameSpec::named(text, Kind::Other);
    if is_bpftrace {
        if let Some((Ok(address), rest)) =
            text.split_once(' ').map(|(address, rest)| (u64::from_str_radix(address, 16), rest))
        {
            (spec.symbol, spec.address) = (rest, address);
        }
        (spec.symbol, spec.path) = frame_text::trailing_brackets(spec.symbol)
            .filter(|(_, path)| path.starts_with(['/', '[']))
            .unwrap_or((spec.symbol, ""));
        spec.symbol = spec
            .symbol
            .rsplit_once('+')
            .filter(|(_, offset)| offset.parse::<u64>().is_ok())
            .map_or(spec.symbol, |(name, _)| name);
    }
    let spec = frame_text::complete(spec);
    FrameSpec { kind: if spec.kind == Kind::Other { Kind::Native } else { spec.kind }, ..spec }
}
