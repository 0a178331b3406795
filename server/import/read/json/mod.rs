//! Walks a JSON document without holding it: an importer steps through the outer objects and arrays,
//! and has serde read each value inside them.

mod fields;
mod mend;
mod objects;
mod problem;

use std::borrow::Cow;
use std::io::BufRead;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;

use super::input::{InputStream, to_text};
use crate::profile::{Builder, ImportError};
pub use fields::{Fields, ShortKey};
use mend::mend;
pub use objects::ObjectReader;
use problem::Problem;

type Result<T> = std::result::Result<T, ImportError>;

/// The first line that opens an object with a key, or an array of objects. A program's output may precede it.
fn document_start(bytes: &[u8]) -> Option<usize> {
    let starts = [0].into_iter().chain(memchr::memchr2_iter(b'\n', b'\r', bytes).map(|at| at + 1)).take(200);
    starts.into_iter().find(|&start| {
        let mut signs = bytes[start..].iter().filter(|byte| !byte.is_ascii_whitespace());
        matches!(
            [signs.next(), signs.next(), signs.next()],
            [Some(b'{'), Some(b'"'), _] | [Some(b'['), Some(b'{'), Some(b'"' | b'}')]
        )
    })
}

/// Where the string whose text starts at `start` has its closing quote.
fn string_end(bytes: &[u8], mut start: usize) -> Option<usize> {
    loop {
        let at = start + memchr::memchr2(b'"', b'\\', bytes.get(start..)?)?;
        if bytes[at] == b'"' {
            return Some(at);
        }
        start = at + 2;
    }
}

pub fn outermost_keys(bytes: &[u8]) -> Vec<String> {
    let Some(mut at) = document_start(bytes) else { return Vec::new() };
    let (mut keys, mut depth) = (Vec::new(), 0);
    while keys.len() < 64
        && let Some(&byte) = bytes.get(at)
    {
        at += 1;
        match byte {
            b'{' => depth += 1,
            b'}' if depth == 1 && !keys.is_empty() => break,
            b'}' => depth -= 1,
            b'"' => {
                let Some(end) = string_end(bytes, at) else { break };
                if depth == 1 && bytes[end + 1..].trim_ascii_start().starts_with(b":") {
                    keys.push(String::from_utf8_lossy(&bytes[at..end]).into());
                }
                at = end + 1;
            }
            _ => {}
        }
    }
    keys
}

/// A string or a number, which recorders use for the same field. Escapes in a string stay as they are.
#[derive(Clone, Copy)]
pub struct RawJson<'a>(&'a str);

impl<'de: 'a, 'a> Deserialize<'de> for RawJson<'a> {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        <&RawValue>::deserialize(input).map(|value| Self(value.get()))
    }
}

impl<'a> RawJson<'a> {
    pub fn raw(self) -> &'a str {
        self.0
    }

    /// Without the quotes of a string.
    #[inline]
    pub fn bare(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(self.raw())
    }

    pub fn text(self) -> Cow<'a, str> {
        let escaped = self.raw().contains('\\').then(|| serde_json::from_str(self.raw()).ok()).flatten();
        escaped.map_or(self.bare().into(), Cow::Owned)
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.bare()).ok()
    }
}

/// A number, which some recorders write as a string.
#[derive(Clone, Copy, Default)]
pub struct Number(pub f64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: serde::Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        let number = RawJson::deserialize(input)?.bare().parse().ok().filter(|number: &f64| number.is_finite());
        number.map(Self).ok_or_else(|| serde::de::Error::custom("expected a number"))
    }
}

/// One value's text.
pub struct Item<'a, 'b> {
    text: &'a str,
    length: &'b mut usize,
}

impl<'a> Item<'a, '_> {
    pub fn parse<T: Deserialize<'a>>(self) -> serde_json::Result<T> {
        let mut values = serde_json::Deserializer::from_str(self.text).into_iter();
        let value = values.next().unwrap_or_else(|| serde_json::from_str(""));
        *self.length = values.byte_offset();
        value
    }
}

pub struct Reader<'a> {
    source: &'a mut InputStream,
    /// Checked as UTF-8 once, so that serde need not check each string.
    buffer: String,
    at: usize,
    /// How many bytes of the file come before the buffer.
    passed: u64,
    max_value: u64,
    /// The file ended inside the document.
    pub is_cut_short: bool,
    mends_broken_values: bool,
    pub mended_count: u64,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a mut InputStream, builder: &mut Builder) -> Result<Self> {
        let head = source.fill_buf()?;
        let start = document_start(head).unwrap_or(0);
        let above = head[..start].split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
        builder.skip("lines above the JSON", above.count() as u64);
        source.consume(start);
        Ok(Self {
            source,
            buffer: String::new(),
            at: 0,
            passed: start as u64,
            max_value: builder.limits.max_line,
            is_cut_short: false,
            mends_broken_values: false,
            mended_count: 0,
        })
    }

    /// For a format whose recorders are known to write broken JSON. In any other, that is a sign of damage.
    pub fn mend_broken_values(&mut self) {
        self.mends_broken_values = true;
    }

    /// At least doubles what is buffered, so that trying a long value again and again stays linear.
    fn refill(&mut self) -> Result<bool> {
        self.buffer.drain(..self.at);
        self.passed += std::mem::take(&mut self.at) as u64;
        let had = self.buffer.len();
        while self.buffer.len() <= 2 * had {
            let chunk = self.source.fill_buf()?;
            let (length, ascii) = (chunk.len(), chunk.iter().rposition(u8::is_ascii).map_or(0, |last| last + 1));
            if length == 0 {
                break;
            }
            self.buffer.push_str(&to_text(&chunk[..ascii]));
            self.source.consume(ascii);
            if ascii < length {
                // A character may go on in the next chunk, but not past the end of its string.
                let mut rest = Vec::new();
                std::io::Read::take(&mut *self.source, self.max_value).read_until(b'"', &mut rest)?;
                self.buffer.push_str(&String::from_utf8_lossy(&rest));
            }
        }
        Ok(self.buffer.len() > had)
    }

    /// Skips white space, and returns the next byte without consuming it.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.buffer.as_bytes().get(self.at).copied() {
                Some(byte) if byte.is_ascii_whitespace() => self.at += 1,
                Some(byte) => return Ok(Some(byte)),
                None if self.refill()? => {}
                None => return Ok(None),
            }
        }
    }

    pub fn error(&self, problem: impl std::fmt::Display) -> ImportError {
        ImportError::unreadable(format_args!("byte {}: {problem}", self.passed + self.at as u64))
    }

    fn cut_short(&mut self) -> ImportError {
        self.is_cut_short = true;
        self.error("the JSON is cut short; copy the file again, or let the recorder run to its end")
    }

    /// Steps over `sign`, which must come next.
    pub fn enter(&mut self, sign: u8) -> Result<()> {
        match self.peek()? {
            Some(found) if found == sign => self.at += 1,
            Some(found) => {
                return Err(
                    self.error(format_args!("expected {:?} in the JSON, but found {:?}", sign as char, found as char))
                );
            }
            None => return Err(self.cut_short()),
        }
        Ok(())
    }

    /// Whether the array or object goes on. Recorders leave a comma after the last item.
    fn has_more(&mut self, closer: u8) -> Result<bool> {
        if self.peek()? == Some(b',') {
            self.at += 1;
        }
        let is_closed = self.peek()?.ok_or_else(|| self.cut_short())? == closer;
        self.at += usize::from(is_closed);
        Ok(!is_closed)
    }

    pub fn has_item(&mut self) -> Result<bool> {
        self.has_more(b']')
    }

    pub fn next_key(&mut self) -> Result<Option<String>> {
        if !self.has_more(b'}')? {
            return Ok(None);
        }
        let key = self.value()?;
        self.enter(b':').map(|()| Some(key))
    }

    pub fn object(&mut self, mut each: impl FnMut(&mut Self, &str) -> Result<()>) -> Result<()> {
        self.enter(b'{')?;
        while let Some(key) = self.next_key()? {
            each(self, &key)?;
        }
        Ok(())
    }

    pub fn array(&mut self, mut each: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.enter(b'[')?;
        while self.has_item()? {
            each(self)?;
        }
        Ok(())
    }

    /// Hands the next value to `read`, which may borrow from the value's text. If parsing fails, `read` is called again
    /// with more of the file or with mended text. So `read` must change nothing until its parse has succeeded.
    pub fn borrow<T>(&mut self, read: impl FnMut(Item) -> serde_json::Result<T>) -> Result<T> {
        self.borrow_or_skip(read)?
    }

    /// As [`Self::borrow`]. The inner error means that only this value is bad: the reader has stepped over it, and can
    /// go on. The outer error means that the rest of the file cannot be read.
    pub fn borrow_or_skip<T>(&mut self, mut read: impl FnMut(Item) -> serde_json::Result<T>) -> Result<Result<T>> {
        // A number that the buffer's end has cut in two would still parse, so the buffer is filled first.
        let is_number = self.peek()?.is_some_and(|byte| byte == b'-' || byte.is_ascii_digit());
        if is_number && self.buffer.len() - self.at < 400 {
            self.refill()?;
        }
        loop {
            let (text, mut length) = (&self.buffer[self.at..], 0);
            let outcome = match read(Item { text, length: &mut length }) {
                Ok(value) => Some(Ok(value)),
                Err(error) if error.is_eof() => None,
                Err(error) => mend(text).map(|mended| {
                    length = mended.length;
                    if mended.was_broken && !self.mends_broken_values {
                        return Err(Problem::new(&error, text));
                    }
                    let outcome = read(Item { text: &mended.json, length: &mut 0 });
                    self.mended_count += u64::from(mended.was_broken && outcome.is_ok());
                    outcome.map_err(|_| Problem::new(&error, text))
                }),
            };
            if outcome.as_ref().map_or(text.len(), |_| length) as u64 > self.max_value {
                return Err(ImportError::past_size("a value in the JSON", self.max_value, "--max-line"));
            }
            match outcome {
                Some(outcome) => {
                    let start = self.passed + self.at as u64;
                    self.at += length;
                    return Ok(outcome.map_err(|Problem { offset, text }| {
                        let byte = start + offset as u64;
                        ImportError::unreadable(format_args!("byte {byte}: {text}; copy or record the file again"))
                    }));
                }
                None if self.refill()? => {}
                None => return Err(self.cut_short()),
            }
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.borrow(|item| item.parse())
    }

    /// A value that holds much of a recording, and so may be of any size.
    pub fn large<T: DeserializeOwned>(&mut self) -> Result<T> {
        let limit = std::mem::replace(&mut self.max_value, u64::MAX);
        let value = self.value();
        self.max_value = limit;
        value
    }

    /// In an array of objects, passes over what is no object: up to the next one, or to the array's end.
    pub fn skip_to_next_object(&mut self) -> Result<()> {
        let (mut previous, mut has_passed_string) = (0, false);
        while let Some(sign) = self.peek()? {
            if sign == b'{' && matches!(previous, b',' | b'}')
                || sign == b']' && (previous == b'}' || !has_passed_string)
            {
                break;
            }
            (previous, has_passed_string) = (sign, has_passed_string || sign == b'"');
            self.at = self.buffer.ceil_char_boundary(self.at + 1);
        }
        Ok(())
    }

    pub fn skip(&mut self) -> Result<()> {
        self.skip_within(3)
    }

    fn skip_within(&mut self, levels: usize) -> Result<()> {
        match self.peek()? {
            Some(b'[') if levels > 0 => self.array(|json| json.skip_within(levels - 1)),
            Some(b'{') if levels > 0 => self.object(|json, _| json.skip_within(levels - 1)),
            _ => self.value().map(|IgnoredAny| ()),
        }
    }

    pub fn finish(mut self, builder: &mut Builder) -> Result<()> {
        if self.peek()?.is_some() {
            let offset = self.passed + self.at as u64;
            builder.warn(format!("What follows the JSON, from byte {offset}, is left out. To open several profiles as one, put them in a tar or zip archive."));
        }
        Ok(())
    }
}
