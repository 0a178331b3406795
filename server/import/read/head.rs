//! What a format is recognised by.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use memchr::memchr2_iter;

use super::input::to_text;
use super::json;

const MAX_LINES: usize = 5000;

/// The start of a file, once unpacked.
pub struct Head<'a> {
    pub bytes: &'a [u8],
    pub text: Cow<'a, str>,
    /// The outermost keys, if it is a JSON object, or those of its first item if it is an array.
    pub json_keys: Vec<String>,
    /// Where the first lines are in `text`. They are found when a format first asks.
    lines: OnceCell<Vec<Range<usize>>>,
}

impl<'a> Head<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, text: to_text(bytes), json_keys: json::outermost_keys(bytes), lines: OnceCell::new() }
    }

    /// A few control characters do not make a file binary: a program's output has colours and bells.
    pub fn is_text(&self) -> bool {
        let start = &self.bytes[..self.bytes.len().min(4096)];
        start.iter().filter(|&&byte| byte < 7 || (0x0e..0x1b).contains(&byte)).count() * 25 <= start.len()
            && !start.contains(&0)
    }

    pub fn has_key(&self, keys: &[&str]) -> bool {
        self.json_keys.iter().any(|key| keys.contains(&key.as_str()))
    }

    /// The first lines that are not empty.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let find = || {
            let ends = memchr2_iter(b'\n', b'\r', self.text.as_bytes()).chain([self.text.len()]);
            let lines = ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end));
            lines.filter(|line| !line.is_empty()).take(MAX_LINES).collect()
        };
        self.lines.get_or_init(find).iter().map(|line| &self.text[line.clone()])
    }
}
