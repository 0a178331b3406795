//! Recognises the outer frames of a stack by their text as a whole.
//!
//! Most of a stack's text has come before, as the outer part of another stack. That part is its trunk. The text is cut
//! every few frames, counting from the root, so stacks that share frames have their cuts at the same places. The longest
//! trunk that is known gives a node of the tree at once, and only the rest is read frame by frame.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use memchr::memmem::Finder;
use memchr::{memchr, memchr2, memrchr};

use super::lines::after_ending;
use super::text_hash::TextHash;
use crate::profile::StackId;

/// The least text between two cuts, which is about six frames. It is short in tests, whose stacks are.
const FOLDED_BYTES_BETWEEN_CUTS: usize = if cfg!(test) { 8 } else { 192 };
const PERF_BYTES_BETWEEN_CUTS: usize = if cfg!(test) { 40 } else { 512 };
/// With this many trunks a thread forgets them all, and learns the common ones again.
const MAX_KNOWN_TRUNKS: usize = if cfg!(test) { 200 } else { 200_000 };

static EMPTY_LINE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n\n"));
static SPACED_SEMICOLON: LazyLock<Finder> = LazyLock::new(|| Finder::new("; "));

/// How a file writes a stack.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// One line, from the root on, with a semicolon after each caller.
    Folded,
    /// A line for each frame, with the root last, and then an empty line.
    Perf,
}

/// A place between two frames.
pub struct Cut {
    /// Where the later of the two frames starts in the block.
    pub offset: usize,
    /// A hash of all text on the root's side of the cut.
    pub trunk: TextHash,
}

impl Layout {
    pub const fn separator(self) -> u8 {
        match self {
            Self::Folded => b';',
            Self::Perf => b'\n',
        }
    }

    /// Returns where the stack that begins at `start` ends, and fills `cuts` from its root on. Each line of `text` has an
    /// ending.
    pub fn cut_stack(self, text: &[u8], start: usize, cuts: &mut Vec<Cut>) -> usize {
        cuts.clear();
        match self {
            Self::Folded => {
                let ending = memchr2(b'\n', b'\r', &text[start..]);
                let end = ending.map_or(text.len(), |ending| after_ending(text, start + ending));
                cut_from_start(&text[..end], start, cuts);
                end
            }
            Self::Perf => {
                let Some(last_ending) = EMPTY_LINE.find(&text[start..]) else { return text.len() };
                let end = start + last_ending + 1;
                cut_from_end(text, start..end, cuts);
                end
            }
        }
    }

    /// Whether `text` may become part of a trunk. Its meaning must not depend on what is around it, as that of the
    /// semicolon in `[u8; 32]` does. And only LF may end its lines, so that they are quick to count.
    pub fn suits_trunks(self, text: &[u8]) -> bool {
        match self {
            Self::Folded => SPACED_SEMICOLON.find(text).is_none(),
            Self::Perf => memchr(b'\r', text).is_none(),
        }
    }
}

/// The line runs from `start` to the end of `text`.
fn cut_from_start(text: &[u8], start: usize, cuts: &mut Vec<Cut>) {
    let (mut previous, mut trunk) = (start, TextHash::default());
    while let Some(ahead) = text.get(previous + FOLDED_BYTES_BETWEEN_CUTS..)
        && let Some(separator) = memchr(b';', ahead)
        && ahead.get(separator + 1) != Some(&b' ')
    {
        let offset = previous + FOLDED_BYTES_BETWEEN_CUTS + separator + 1;
        trunk = trunk.extended(&text[previous..offset]);
        cuts.push(Cut { offset, trunk });
        previous = offset;
    }
}

fn cut_from_end(text: &[u8], stack: Range<usize>, cuts: &mut Vec<Cut>) {
    let (mut previous, mut trunk) = (stack.end, TextHash::default());
    while let Some(before) = text.get(stack.start..previous.saturating_sub(PERF_BYTES_BETWEEN_CUTS))
        && let Some(ending) = memrchr(b'\n', before)
    {
        let offset = stack.start + ending + 1;
        trunk = trunk.extended(&text[offset..previous]);
        cuts.push(Cut { offset, trunk });
        previous = offset;
    }
}

pub struct Trunk {
    pub hash: TextHash,
    pub stack: StackId,
}

/// What one thread knows. It only saves work, and so the profile does not depend on it.
#[derive(Default)]
pub struct KnownTrunks(HashMap<TextHash, StackId>);

impl KnownTrunks {
    /// The longest known trunk, and the index of its cut.
    pub fn longest(&self, cuts: &[Cut]) -> Option<(usize, StackId)> {
        cuts.iter().enumerate().rev().find_map(|(index, cut)| Some((index, *self.0.get(&cut.trunk)?)))
    }

    pub fn learn(&mut self, trunks: Vec<Trunk>) {
        if self.0.len() >= MAX_KNOWN_TRUNKS {
            self.0.clear();
        }
        self.0.extend(trunks.into_iter().map(|Trunk { hash, stack }| (hash, stack)));
    }
}
