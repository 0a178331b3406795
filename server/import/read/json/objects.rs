//! Reads an array whose objects come by the million, on every core.
//!
//! An object is plain if it is valid JSON, has no escape in a key, and is followed by a comma.
//!
//! The text is cut into blocks where an object seems to start. That guess is right if the block before the cut parses to
//! its very end. From the first place that does not parse, the text goes back to the [`Reader`], which can mend it or say
//! what is wrong.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use memchr::memmem::FinderRev;

use super::fields::Fields;
use super::{Reader, Result, string_end};
use crate::import::read::blocks::{BLOCK_BYTES, Blocks, InputBlock};
use crate::import::read::turns::in_turns;

/// Other threads join in after this much text in a row has been plain. Stopping them wastes the blocks that they have
/// read ahead, so a file with many broken objects is quicker without them.
const PLAIN_BYTES_BEFORE_THREADS: usize = BLOCK_BYTES;
/// Starting and stopping the threads copies what is buffered. So after a huge value, one thread drains the buffer first.
const MAX_BUFFERED_FOR_THREADS: usize = 4 << 20;
/// After this many objects, their average length is used to reserve room for the rest.
const OBJECTS_BEFORE_RESERVING: usize = 64;

pub trait ObjectReader: Send {
    type Parsed<'a>: Default;

    /// The work on an object that needs no other object. Returns `None` if the object is not plain. `parsed` is filled in
    /// place, to avoid copying a large struct.
    fn parse<'a>(fields: &mut Fields<'a>, parsed: &mut Self::Parsed<'a>) -> Option<()>;

    /// Is given the objects in the file's order.
    fn add(&mut self, objects: &mut [Self::Parsed<'_>]);
}

/// The plain objects at the start of a text.
struct PlainObjects<'a, R: ObjectReader> {
    parsed: Vec<R::Parsed<'a>>,
    /// The length of their text, up to the comma and the space after the last.
    length: usize,
    last_start: usize,
}

impl<'a, R: ObjectReader> PlainObjects<'a, R> {
    /// Takes the objects that start within the first `wanted_length` bytes.
    fn of(text: &'a str, wanted_length: usize, max_object: u64) -> Self {
        let (mut objects, mut fields) = (Self { parsed: Vec::new(), length: 0, last_start: 0 }, Fields::new(text));
        while objects.length < wanted_length {
            let is_parsed = R::parse(&mut fields, objects.parsed.push_mut(Default::default())).is_some();
            let object_length = fields.position - objects.length;
            if !is_parsed || object_length as u64 > max_object || fields.take_sign(b',').is_none() {
                objects.parsed.pop();
                break;
            }
            fields.after_space();
            (objects.last_start, objects.length) = (objects.length, fields.position);
            if objects.parsed.len() == OBJECTS_BEFORE_RESERVING {
                objects.parsed.reserve(OBJECTS_BEFORE_RESERVING * 2 * wanted_length.min(text.len()) / objects.length);
            }
        }
        objects
    }
}

struct Shared<'a, R> {
    reader: &'a mut R,
    /// How much text has been read as plain objects.
    plain_bytes: usize,
    /// The text from the first place that is not plain.
    unread: Vec<u8>,
}

impl Reader<'_> {
    /// In an array, reads objects from here on for as long as they are plain. Returns whether there was any.
    /// [`Self::borrow`] can then read the next item.
    pub fn take_plain_objects<R: ObjectReader>(&mut self, reader: &mut R) -> Result<bool> {
        let text = &self.buffer[self.at..];
        let PlainObjects::<R> { mut parsed, length, last_start } =
            PlainObjects::of(text, PLAIN_BYTES_BEFORE_THREADS, self.max_value);
        if length == 0 {
            return Ok(false);
        }
        reader.add(&mut parsed);
        drop(parsed);
        let opening = opening_of(&text[last_start..]).to_vec();
        self.at += length;
        if length >= PLAIN_BYTES_BEFORE_THREADS && self.buffer.len() - self.at <= MAX_BUFFERED_FOR_THREADS {
            self.take_objects_in_turns(reader, &opening)?;
        }
        Ok(true)
    }

    /// Objects are expected to start with `opening`.
    fn take_objects_in_turns<R: ObjectReader>(&mut self, reader: &mut R, opening: &[u8]) -> Result<()> {
        let (max_length, finder, has_stopped) = (self.max_value, FinderRev::new(opening), AtomicBool::new(false));
        self.passed += self.at as u64;
        let buffer = std::mem::take(&mut self.buffer);
        self.source.put_back(&buffer.as_bytes()[std::mem::take(&mut self.at)..]);
        self.source.read_only_on_demand();
        let mut blocks = Blocks::new(self.source, BLOCK_BYTES as u64);
        let mut shared = Shared { reader, plain_bytes: 0, unread: Vec::new() };
        let read = |block: &mut InputBlock| {
            if has_stopped.load(Relaxed) {
                return Ok(false);
            }
            blocks.read(block, |text, _| last_object_start(text, &finder))?;
            Ok(!block.bytes().is_empty())
        };
        in_turns(&mut shared, read, |block, turn| {
            let text = valid_start(block.bytes());
            let mut objects = PlainObjects::<R>::of(text, text.len(), max_length);
            turn.take(|shared| {
                let mut plain_bytes = 0;
                if shared.unread.is_empty() {
                    shared.reader.add(&mut objects.parsed);
                    plain_bytes = objects.length;
                }
                shared.plain_bytes += plain_bytes;
                shared.unread.extend_from_slice(&block.bytes()[plain_bytes..]);
                has_stopped.store(!shared.unread.is_empty(), Relaxed);
                Ok(())
            })
        })?;
        blocks.put_back_what_is_ahead();
        self.source.put_back(&shared.unread);
        self.passed += shared.plain_bytes as u64;
        Ok(())
    }
}

/// An object's text up to the end of its first key, such as `{"ph"`.
fn opening_of(object: &str) -> &[u8] {
    let object = object.as_bytes();
    let in_braces = object[1..].trim_ascii_start();
    let key_end =
        in_braces.starts_with(b"\"").then(|| string_end(object, object.len() - in_braces.len() + 1)).flatten();
    &object[..=key_end.unwrap_or(0)]
}

fn last_object_start(text: &[u8], opening: &FinderRev) -> Option<usize> {
    opening.rfind_iter(text).find(|&start| text[..start].trim_ascii_end().ends_with(b","))
}

/// The text up to the first byte that is not UTF-8.
fn valid_start(bytes: &[u8]) -> &str {
    simdutf8::basic::from_utf8(bytes).unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}
