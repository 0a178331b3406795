//! Heap profiles, and what their readers share.

pub mod dhat;
pub mod heaptrack;
mod history;
pub mod jemalloc;
pub mod massif;
mod pickle;
pub mod pytorch;
pub mod tracemalloc;

use std::sync::LazyLock;

use regex::Regex;

use crate::import::read::frame_text;
use crate::profile::{Builder, FrameId, FrameSpec, base_name};

/// The formats whose stacks may go on into the allocator and the recorder.
const WITH_ALLOCATORS: [&str; 5] = ["heaptrack", "massif", "dhat", "jemalloc", "pytorch-memory"];
const ALLOCATOR_LIBRARIES: [&str; 3] = ["libjemalloc", "libheaptrack", "vgpreload_"];
const ALLOCATOR_FUNCTIONS: [&str; 5] = [
    r"(_rjem_)?(je_)?(malloc|calloc|realloc|[mr]allocx|posix_memalign|aligned_alloc|malloc_default|prof_backtrace\w*)$",
    r"operator new|_Zn[wa][mj]",
    r"(__rustc::)?__(rust|rg)_(alloc|realloc|alloc_zeroed)$",
    r"<dhat::Alloc as |dhat::",
    r"c10::(cuda|hip|xpu)::\w*CachingAllocator::|torch::(unwind|CapturedTraceback)::",
];

/// Ends each stack at the function that asked for the memory, since every stack would otherwise end in `malloc`.
pub fn drop_allocator_frames(builder: &mut Builder) {
    static FUNCTIONS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("^({})", ALLOCATOR_FUNCTIONS.join("|"))).expect("the expressions are valid")
    });
    if WITH_ALLOCATORS.contains(&builder.about.format.as_str()) {
        builder.cut_stacks_at(|frame| {
            ALLOCATOR_LIBRARIES.iter().any(|start| base_name(frame.path).starts_with(start))
                || FUNCTIONS.is_match(frame.symbol)
        });
    }
}

/// `0x109181: filled (leak.c:9)` or `0x48417B4: malloc (in /lib/libc.so.6)`, as Valgrind's tools and Rust's dhat write them.
fn valgrind_frame(text: &str, builder: &mut Builder) -> FrameId {
    let text = text.split_once(": ").filter(|(address, _)| address.starts_with("0x")).map_or(text, |(_, rest)| rest);
    let (symbol, place) = frame_text::trailing_brackets(text).unwrap_or((text, ""));
    let spec = match (place.strip_prefix("in "), frame_text::source_position(place)) {
        (Some(path), _) => FrameSpec { symbol, path, ..FrameSpec::default() },
        (None, Some((file, line))) => FrameSpec { symbol, file, line, ..FrameSpec::default() },
        (None, None) => FrameSpec { symbol: text, ..FrameSpec::default() },
    };
    builder.frame(frame_text::classify(spec))
}
