//! Python's pickle, as data. A class or function that it names is only a text here, so nothing is ever imported or run.
//!
//! The crate serde-pickle is not used, since it copies a value each time that the file refers to it. A snapshot refers to each
//! frame thousands of times.

use std::io::{BufRead, Read};

use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::ImportError;

/// A key is looked for among this many of a dictionary's first entries.
const MAX_FIELDS: usize = 64;

enum Content {
    Nothing,
    Number(i64),
    Text(Box<str>),
    /// A list or a tuple, or a dictionary's keys and values in turn.
    Items(Vec<u32>),
    /// An instance of a class, with the dictionary of its attributes.
    Object(u32),
}

pub struct Pickle {
    contents: Vec<Content>,
    root: u32,
}

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pickle: &'a Pickle,
    /// It is the same wherever the file refers to this value.
    pub id: u32,
}

/// Whether a file is a pickle of protocol 2 to 5 that has `text` near its start.
pub fn starts_with_text(head: &Head, text: &str) -> bool {
    matches!(head.bytes, [0x80, 2..=5, ..]) && head.text.contains(text)
}

pub fn damaged() -> ImportError {
    ImportError::unreadable("this pickle is damaged or cut short; dump the snapshot again")
}

struct Machine<'a> {
    source: &'a mut InputStream,
    max_text: u64,
    /// The first is [`Content::Nothing`].
    contents: Vec<Content>,
    stack: Vec<u32>,
    /// Where on the stack each unfinished collection starts.
    marks: Vec<usize>,
    memo: Vec<u32>,
}

impl Pickle {
    pub fn read(source: &mut InputStream, max_text: u64) -> Result<Self, ImportError> {
        let (contents, stack, marks, memo) = (vec![Content::Nothing], Vec::new(), Vec::new(), Vec::new());
        let mut machine = Machine { source, max_text, contents, stack, marks, memo };
        loop {
            match machine.number(1)? as u8 {
                b'.' => return Ok(Self { root: machine.pop()?, contents: machine.contents }),
                opcode => machine.run(opcode)?,
            }
        }
    }

    pub fn root(&self) -> Value<'_> {
        Value { pickle: self, id: self.root }
    }
}

impl Machine<'_> {
    /// An unsigned number of up to 8 bytes.
    fn number(&mut self, length: usize) -> Result<u64, ImportError> {
        let mut bytes = [0; 8];
        self.source.read_exact(&mut bytes[..length]).map_err(|error| ImportError::from_io(error, |_| damaged()))?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// The bytes that follow their length, which itself takes `length_bytes`.
    fn bytes(&mut self, length_bytes: usize) -> Result<Vec<u8>, ImportError> {
        match self.number(length_bytes)? {
            length if length > self.max_text => Err(ImportError::past_size("a text", self.max_text, "--max-line")),
            length => Ok(self.source.read_up_to(length)?),
        }
    }

    fn pop(&mut self) -> Result<u32, ImportError> {
        self.stack.pop().ok_or_else(damaged)
    }

    /// The values since the last mark or, with a `count`, that many.
    fn pop_many(&mut self, count: Option<usize>) -> Result<Vec<u32>, ImportError> {
        let start = count.map_or_else(|| self.marks.pop(), |count| self.stack.len().checked_sub(count));
        Ok(self.stack.split_off(start.filter(|&start| start <= self.stack.len()).ok_or_else(damaged)?))
    }

    fn top(&mut self) -> Result<&mut Content, ImportError> {
        Ok(&mut self.contents[*self.stack.last().ok_or_else(damaged)? as usize])
    }

    fn add_to_top(&mut self, count: Option<usize>) -> Result<(), ImportError> {
        let more = self.pop_many(count)?;
        if let Content::Items(items) = self.top()? {
            items.extend(more);
        }
        Ok(())
    }

    fn remember(&mut self, index: usize) -> Result<(), ImportError> {
        let top = *self.stack.last().ok_or_else(damaged)?;
        match index.cmp(&self.memo.len()) {
            std::cmp::Ordering::Less => self.memo[index] = top,
            std::cmp::Ordering::Equal => self.memo.push(top),
            std::cmp::Ordering::Greater => return Err(damaged()),
        }
        Ok(())
    }

    fn recall(&mut self, index_bytes: usize) -> Result<(), ImportError> {
        let index = self.number(index_bytes)? as usize;
        self.stack.push(*self.memo.get(index).ok_or_else(damaged)?);
        Ok(())
    }

    /// The opcodes are those of Python's `pickletools`.
    fn run(&mut self, opcode: u8) -> Result<(), ImportError> {
        let text = |bytes: Vec<u8>| Content::Text(String::from_utf8_lossy(&bytes).into());
        let content = match opcode {
            // The protocol, and the length of the next piece of the file.
            0x80 => return self.number(1).map(drop),
            0x95 => return self.number(8).map(drop),
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            0x94 => return self.remember(self.memo.len()),
            b'q' => return self.number(1).and_then(|index| self.remember(index as usize)),
            b'r' => return self.number(4).and_then(|index| self.remember(index as usize)),
            b'h' => return self.recall(1),
            b'j' => return self.recall(4),
            b'a' => return self.add_to_top(Some(1)),
            b's' => return self.add_to_top(Some(2)),
            b'e' | b'u' | 0x90 => return self.add_to_top(None),
            // An object gets its attributes.
            b'b' => return self.pop().and_then(|state| self.top().map(|object| *object = Content::Object(state))),
            b'N' => Content::Nothing,
            0x88 | 0x89 => Content::Number((opcode == 0x88).into()),
            b'K' => Content::Number(self.number(1)? as i64),
            b'M' => Content::Number(self.number(2)? as i64),
            b'J' => Content::Number((self.number(4)? as i32).into()),
            0x8a => {
                let bytes = self.bytes(1)?;
                let sign = bytes.last().map_or(0, |&last| i64::from(last as i8 >> 7));
                Content::Number(bytes.iter().rev().fold(sign, |number, &byte| number << 8 | i64::from(byte)))
            }
            b'G' => Content::Number(f64::from_bits(self.number(8)?.swap_bytes()) as i64),
            0x8c | b'C' | b'U' => text(self.bytes(1)?),
            b'X' | b'B' | b'T' => text(self.bytes(4)?),
            b']' | b'}' | b')' | 0x8f => Content::Items(Vec::new()),
            b't' => Content::Items(self.pop_many(None)?),
            0x85..=0x87 => Content::Items(self.pop_many(Some(usize::from(opcode - 0x84)))?),
            // A module and a name on two lines, or on the stack. Then a call of such a name, which is not made.
            b'c' => self.source.skip_until(b'\n').and(self.source.skip_until(b'\n')).map(|_| Content::Nothing)?,
            0x93 | 0x81 | b'R' => self.pop_many(Some(2)).map(|_| Content::Items(Vec::new()))?,
            _ => return Err(damaged()),
        };
        self.stack.push(u32::try_from(self.contents.len()).map_err(|_| damaged())?);
        self.contents.push(content);
        Ok(())
    }
}

impl<'a> Value<'a> {
    fn content(self) -> &'a Content {
        &self.pickle.contents[self.id as usize]
    }

    /// Empty unless it is a collection.
    pub fn items(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        let ids: &[u32] = if let Content::Items(ids) = self.content() { ids } else { &[] };
        ids.iter().map(move |&id| Self { id, ..self })
    }

    /// A dictionary's value or an object's attribute. If there is none, the result has no number, text or items.
    pub fn field(self, key: &str) -> Self {
        let dictionary = if let Content::Object(id) = *self.content() { Self { id, ..self } } else { self };
        let mut entries = dictionary.items().step_by(2).zip(dictionary.items().skip(1).step_by(2)).take(MAX_FIELDS);
        entries.find(|(known, _)| known.text() == key).map_or(Self { id: 0, ..self }, |(_, value)| value)
    }

    pub fn number(self) -> Option<i64> {
        if let Content::Number(number) = *self.content() { Some(number) } else { None }
    }

    /// Empty unless it is a text.
    pub fn text(self) -> &'a str {
        if let Content::Text(text) = self.content() { text } else { "" }
    }
}
