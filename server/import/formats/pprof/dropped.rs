//! A profile's `drop_frames`: functions, such as an allocator's own, that are cut from every stack with their callees.

use foldhash::HashMap;
use regex::{Regex, RegexBuilder};

use crate::profile::{Builder, FrameId, StackId};

const MAX_REGEX_BYTES: usize = 4 << 20;
/// pprof-rs may leave its own unwinder at the end of every stack, where it would get all of the self time.
const UNWINDER: &str = "<pprof::backtrace::";

/// What to drop from a profile with these strings that has no `drop_frames`.
pub fn recorders_own_frames(strings: &[String]) -> &'static str {
    if strings.iter().any(|text| text.contains(UNWINDER)) { "<pprof::backtrace::.*|perf_signal_handler" } else { "" }
}

/// A stack that is being built from its root on.
#[derive(Clone, Copy, Default)]
pub struct GrowingStack {
    pub stack: StackId,
    /// Frames above the first that is kept always stay, so that no stack becomes empty.
    has_kept_frame: bool,
    is_cut: bool,
}

#[derive(Default)]
pub struct DroppedFrames {
    drop: Option<Regex>,
    keep: Option<Regex>,
    is_dropped: HashMap<FrameId, bool>,
}

impl DroppedFrames {
    /// Each expression must match a whole name. An empty one matches nothing.
    pub fn new(drop: &str, keep: &str, builder: &mut Builder) -> Self {
        let compile = |expression: &str| {
            let whole = || RegexBuilder::new(&format!("^(?:{expression})$")).size_limit(MAX_REGEX_BYTES).build();
            (!expression.is_empty()).then(whole).transpose()
        };
        let (Ok(drop), Ok(keep)) = (compile(drop), compile(keep)) else {
            builder
                .warn("The file's drop_frames or keep_frames is no usable regular expression, so all frames are kept.");
            return Self::default();
        };
        Self { drop, keep, is_dropped: HashMap::default() }
    }

    pub fn keeps_all(&self) -> bool {
        self.drop.is_none()
    }

    pub fn extend(&mut self, mut growing: GrowingStack, frames: &[FrameId], builder: &mut Builder) -> GrowingStack {
        for &frame in frames {
            let is_dropped = !growing.is_cut && self.drops(frame, builder);
            if is_dropped && growing.has_kept_frame {
                growing.is_cut = true;
                builder
                    .skip("calls in the recorder or in the file's drop_frames, whose weight goes to their callers", 1);
            }
            if !growing.is_cut {
                growing.has_kept_frame |= !is_dropped;
                growing.stack = builder.tree.child(growing.stack, frame);
            }
        }
        growing
    }

    fn drops(&mut self, frame: FrameId, builder: &Builder) -> bool {
        let Some(drop) = &self.drop else { return false };
        *self.is_dropped.entry(frame).or_insert_with(|| {
            let symbol = builder.describe(frame).symbol;
            let demangled = crate::symbol::demangle_simple(symbol);
            let name = without_parameters(demangled.as_deref().unwrap_or(symbol));
            !name.is_empty() && drop.is_match(name) && !self.keep.as_ref().is_some_and(|keep| keep.is_match(name))
        })
    }
}

fn without_parameters(name: &str) -> &str {
    let is_part_of_name =
        |at: usize| name[at..].starts_with("(anonymous namespace)") || name[..at].ends_with("operator");
    let parameters = name.match_indices('(').map(|(at, _)| at).find(|&at| !is_part_of_name(at));
    name[..parameters.unwrap_or(name.len())].trim_start_matches('.')
}
