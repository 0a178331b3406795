//! Cuts a file into blocks of whole records, which can be parsed apart from each other.

use std::io::{self, Read};

use super::source::Source;

/// A block and what is parsed from it fit in a core's own cache. In tests, every fixture has many blocks.
pub const BLOCK_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 18 };

/// A buffer that is used again and again.
#[derive(Default)]
pub struct Block {
    buffer: Vec<u8>,
    length: usize,
}

impl Block {
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    pub fn append(&mut self, bytes: &[u8]) {
        self.room_for(bytes.len()).copy_from_slice(bytes);
        self.length += bytes.len();
    }

    fn room_for(&mut self, count: usize) -> &mut [u8] {
        let end = self.length + count;
        self.buffer.resize(self.buffer.len().max(end), 0);
        &mut self.buffer[self.length..end]
    }

    /// Appends `count` bytes. Returns false if the file ends sooner.
    fn read(&mut self, source: &mut Source, count: usize) -> io::Result<bool> {
        let end = self.length + count;
        while self.length < end {
            match source.read(self.room_for(end - self.length)) {
                Ok(0) => return Ok(false),
                Ok(length) => self.length += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

/// How a block ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    AfterRecord,
    /// The block is the rest of the file, and may be empty.
    EndOfFile,
    /// The block is the start of a record that is longer than the limit.
    TooLong,
}

pub struct Blocks<'a> {
    source: &'a mut Source,
    /// What has been read beyond the latest block.
    ahead: Vec<u8>,
    max_record: u64,
}

impl<'a> Blocks<'a> {
    pub fn new(source: &'a mut Source, max_record: u64) -> Self {
        Self { source, ahead: Vec::new(), max_record }
    }

    pub fn put_back_what_is_ahead(self) {
        self.source.put_back(&self.ahead);
    }

    /// Replaces the content of `block`. `whole_records` gives the length of the whole records at the start of some bytes,
    /// or `None` if there is none yet.
    pub fn read(&mut self, block: &mut Block, whole_records: impl Fn(&[u8]) -> Option<usize>) -> io::Result<Cut> {
        block.length = 0;
        block.append(&self.ahead);
        self.ahead.clear();
        let mut count = BLOCK_BYTES;
        while block.read(self.source, count)? {
            if let Some(length) = whole_records(block.bytes()) {
                self.ahead.extend_from_slice(&block.bytes()[length..]);
                block.length = length;
                return Ok(Cut::AfterRecord);
            }
            let Some(room) = self.max_record.checked_sub(block.length as u64) else { return Ok(Cut::TooLong) };
            // Doubling keeps the search for the end of a long record linear.
            count = room.min(block.length as u64) as usize + BLOCK_BYTES;
        }
        Ok(Cut::EndOfFile)
    }
}
