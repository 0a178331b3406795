//! Splits what recorders pack into a frame's text, and tells a frame's kind from its fields.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::profile::{FrameSpec, Kind, base_name};
use crate::symbol::Definition;

/// Addresses from here up belong to the kernel on 64-bit Linux.
const KERNEL_SPACE: u64 = 0xffff_8000_0000_0000;
/// How V8 marks compiled JavaScript in a perf map.
const JS_TAGS: [&str; 7] =
    ["JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:", "Baseline:"];
const V8_TAGS: [&str; 5] = ["Builtin:", "Stub:", "BytecodeHandler:", "Handler:", "RegExp:"];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Unknown,
    User,
    Kernel,
}

impl AddressSpace {
    pub fn of(address: u64) -> Self {
        match address {
            0 => Self::Unknown,
            // Unwinders end a broken stack with -1.
            u64::MAX => Self::User,
            KERNEL_SPACE.. => Self::Kernel,
            _ => Self::User,
        }
    }
}

/// A frame of a format that has nothing but text.
pub fn parse(text: &str) -> FrameSpec<'_> {
    complete(FrameSpec::named(text.trim(), Kind::Other))
}

/// Moves whatever `spec.symbol` holds besides the name into the other fields, and sets the kind.
pub fn complete(mut spec: FrameSpec) -> FrameSpec {
    take_marks(&mut spec);
    // An offset comes last in perf's text, and before the place in others'.
    take_offset(&mut spec);
    if spec.file.is_empty() && !take_jit_source(&mut spec) {
        take_place(&mut spec);
    }
    take_offset(&mut spec);
    classify(spec)
}

/// For a format whose fields are already apart: drops stand-ins, and sets the kind if it is unknown.
pub fn classify(mut spec: FrameSpec) -> FrameSpec {
    if let Some(address) = hexadecimal(spec.symbol) {
        (spec.symbol, spec.address) = ("", address);
    }
    if matches!(spec.symbol, "[unknown]" | "??" | "???" | "UnknownFn???") {
        spec.symbol = "";
    }
    if is_library(spec.file) && spec.path.is_empty() {
        (spec.path, spec.file) = (spec.file, "");
    }
    if matches!(spec.file, "?" | "??" | "???" | "UnknownFile???") {
        spec.file = "";
    }
    spec.path = spec.path.strip_suffix(" (deleted)").unwrap_or(spec.path);
    if is_stand_in(base_name(spec.path)) {
        spec.path = "";
    }
    if spec.kind == Kind::Other {
        spec.kind = kind(&spec);
    }
    spec
}

/// Takes out the addresses and running numbers that would keep equal frames apart.
pub fn without_ids(name: &str) -> Cow<'_, str> {
    static IDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r" at 0x[0-9a-fA-F]+|, (?:op_id|seq|stashed seq) = -?[0-9]+|^(ProfilerStep)#[0-9]+")
            .expect("the expression is valid")
    });
    IDS.replace_all(name, "$1")
}

pub fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}

fn take_marks(spec: &mut FrameSpec) {
    if let Some(kernel) = spec.symbol.strip_prefix("[GPU_Kernel]") {
        (spec.symbol, spec.kind) = (kernel.trim_start(), Kind::Gpu);
    }
    if let Some((name, mark)) = spec.symbol.strip_suffix(']').and_then(|text| text.rsplit_once("_[")) {
        spec.kind = match mark {
            "k" => Kind::Os,
            // Compiled, inlined, interpreted and C1-compiled. Node's frames are marked `j` too.
            "j" | "i" | "0" | "1" if is_java(name) => Kind::Jvm,
            "j" | "i" | "0" | "1" | "w" => spec.kind,
            _ => return,
        };
        spec.symbol = name;
    }
}

/// `py::main:/app.py` and `JS:*main /app.js:3:14`, from the maps that runtimes write for perf.
fn take_jit_source(spec: &mut FrameSpec) -> bool {
    if let Some((name, file)) = spec.symbol.strip_prefix("py::").and_then(|rest| rest.split_once(':'))
        && !file.starts_with(':')
    {
        (spec.symbol, spec.file, spec.kind) = (name, file, Kind::Python);
    } else if let Some(rest) =
        JS_TAGS.iter().find_map(|tag| spec.symbol.strip_prefix(tag)).filter(|rest| !rest.starts_with(':'))
    {
        // A mark of the tier comes first. From Node 26 on, `o` before it or `'` after it say more about how it was compiled.
        const TIERS: [char; 4] = ['*', '~', '^', '+'];
        let rest = rest.strip_prefix('o').filter(|rest| rest.starts_with(TIERS)).unwrap_or(rest);
        let rest =
            rest.strip_prefix(TIERS).map_or(rest, |rest| rest.trim_start_matches(TIERS).trim_start_matches('\''));
        let (name, place) = rest.rsplit_once(' ').unwrap_or((rest, ""));
        (spec.file, spec.line) = source_position(place).unwrap_or((place, 0));
        spec.definition = definition_at(place, spec.line);
        spec.symbol = if name.is_empty() { "(anonymous)" } else { name.strip_suffix(" native").unwrap_or(name) };
        spec.kind = Kind::Js;
    } else {
        return false;
    }
    true
}

/// `main (app.py:34)`, `free (libc.so.6)`, `app.rb:34 - main`, `main - app.rb:34`, `app.py:main:34` and libc.so.6`free.
fn take_place(spec: &mut FrameSpec) {
    if let Some((name, place)) = trailing_brackets(spec.symbol) {
        if let Some(position) = source_position(place) {
            (spec.symbol, (spec.file, spec.line)) = (name, position);
        } else if is_library(place) || is_interpreter(place) || place == "?" || hexadecimal(name).is_some() {
            (spec.symbol, spec.path) = (name, place);
        } else if source_kind(place).is_some() {
            (spec.symbol, spec.file) = (name, place);
        }
    } else if spec.symbol.contains(" - ")
        && let Some((left, right)) = spec.symbol.split_once(" - ")
    {
        if let Some(position) = source_position(left) {
            (spec.symbol, (spec.file, spec.line)) = (right, position);
        } else if let Some(position) = source_position(right) {
            (spec.symbol, (spec.file, spec.line)) = (left, position);
        }
    } else if let Some((rest, Ok(line))) = spec.symbol.rsplit_once(':').map(|(rest, line)| (rest, line.parse::<i32>()))
        && let Some((file, name)) = rest.rsplit_once(':')
        && source_kind(file) == Some(Kind::Python)
    {
        (spec.symbol, spec.file, spec.line, spec.kind) = (name, file, line.try_into().unwrap_or(0), Kind::Python);
    } else if let Some((module, name)) = spec.symbol.split_once('`')
        && !module.is_empty()
        && !module.contains([' ', ':', '<'])
    {
        (spec.symbol, spec.path) = (name, module);
    }
}

/// `work+0x1a`, `libcuda.so.1+0x51c` and `[libcuda.so.1]`.
fn take_offset(spec: &mut FrameSpec) {
    if let Some((name, offset)) = spec.symbol.rsplit_once('+')
        && let Some(offset) = hexadecimal(offset)
    {
        spec.symbol = name;
        spec.address = if spec.address == 0 { offset } else { spec.address };
    }
    let bare = spec.symbol.strip_prefix('[').and_then(|text| text.strip_suffix(']')).unwrap_or(spec.symbol);
    if is_library(bare) && !bare.contains([' ', '`']) {
        (spec.symbol, spec.path) = ("", bare);
    }
}

/// Splits `name (inside)`, where `inside` may hold brackets of its own.
pub fn trailing_brackets(text: &str) -> Option<(&str, &str)> {
    let body = text.strip_suffix(')')?;
    let mut depth = 1;
    let open = body.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    })?;
    let name = &body[..open];
    (name.is_empty() || name.ends_with([' ', '\t'])).then(|| (name.trim_end(), &body[open + 1..]))
}

/// `file:line` or `file:line:column`.
pub fn source_position(place: &str) -> Option<(&str, u32)> {
    fn numbered(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(before, number)| Some((before, number.parse().ok()?)))
    }
    let last = numbered(place)?;
    Some(numbered(last.0).unwrap_or(last)).filter(|(file, _)| file.contains(['.', '/', '<', ':', '?']))
}

/// Where a JavaScript function starts, from `app.js:3:14` and its line.
pub fn definition_at(place: &str, line: u32) -> Definition {
    Definition { line, column: place.rsplit(':').next().and_then(|column| column.parse().ok()).unwrap_or(0) }
}

/// py-spy names the program as it does a library, but a program has no extension to tell it by.
fn is_interpreter(path: &str) -> bool {
    let name = base_name(path).trim_end_matches(|c: char| c.is_ascii_digit() || ".tdm".contains(c));
    ["python", "pypy", "uwsgi"].contains(&name)
}

pub fn is_library(path: &str) -> bool {
    // Every frame's name comes here, and most are ruled out by this much quicker test.
    if !path.contains('.') {
        return false;
    }
    let name = base_name(path);
    let versioned = name.contains(".so.")
        && name.split_once(".so.").is_some_and(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()));
    !name.contains(['(', ':'])
        && (versioned || [".so", ".dylib", ".dll", ".pyd", ".exe"].iter().any(|end| name.ends_with(end)))
}

/// Whether a binary's name stands for one process's generated code, or for nothing.
fn is_stand_in(binary: &str) -> bool {
    let numbered = |start, end| {
        let middle = binary.strip_prefix(start).and_then(|rest: &str| rest.strip_suffix(end));
        middle.is_some_and(|middle: &str| middle.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'))
    };
    matches!(binary, "[unknown]" | "?" | "???" | "anon" | "jit")
        || binary.starts_with("[JIT] tid ")
        || numbered("perf-", ".map")
        || numbered("jitted-", ".so")
        || numbered("jit-", ".dump")
}

fn source_kind(file: &str) -> Option<Kind> {
    if file.starts_with("<frozen ") || file == "<string>" {
        return Some(Kind::Python);
    }
    if file.starts_with("node:") {
        return Some(Kind::Js);
    }
    Some(match file.rsplit_once('.')?.1 {
        "py" | "pyw" | "pyx" | "pyc" => Kind::Python,
        "js" | "mjs" | "cjs" | "ts" | "jsx" | "tsx" => Kind::Js,
        "java" | "kt" | "scala" | "groovy" | "clj" => Kind::Jvm,
        "c" | "h" | "cc" | "cpp" | "cxx" | "hpp" | "cu" | "cuh" | "rs" | "go" | "s" | "S" | "f90" | "swift" | "zig" => {
            Kind::Native
        }
        _ => return None,
    })
}

/// `java/io/File.read`, `Ljava/io/File;::read`, or `java.io.File.read`. Go's `net/http.Get` has no class.
fn is_java(name: &str) -> bool {
    let name = name.split('(').next().unwrap_or(name);
    let Some((class, _)) = name.rsplit_once(['.', ':']) else { return false };
    class.rsplit_once(['/', '.']).is_some_and(|(package, class_name)| {
        let is_go = class.contains('/') && class.contains('.');
        let starts = ["java.", "javax.", "jdk.", "sun.", "com.", "org.", "io.", "net.", "scala.", "kotlin."];
        class_name.starts_with(|c: char| c.is_ascii_uppercase())
            && !is_go
            && (class.contains('/') || starts.iter().any(|start| package.starts_with(start)))
    })
}

fn kind(spec: &FrameSpec) -> Kind {
    let binary = base_name(spec.path);
    let is_module = binary.contains(".ko") && !binary.contains(".so");
    if binary.starts_with("[kernel") || binary.starts_with("vmlinux") || is_module {
        return Kind::Os;
    }
    if AddressSpace::of(spec.address) == AddressSpace::Kernel && (binary.is_empty() || binary.starts_with('[')) {
        return Kind::Os;
    }
    source_kind(spec.file).unwrap_or_else(|| match spec.symbol {
        name if V8_TAGS.iter().any(|tag| name.strip_prefix(tag).is_some_and(|rest| !rest.starts_with(':'))) => Kind::Js,
        name if binary.is_empty() && is_java(name) => Kind::Jvm,
        name if !binary.is_empty() || spec.address != 0 || name.starts_with("_Z") || name.contains("::") => {
            Kind::Native
        }
        _ => Kind::Other,
    })
}
