//! Cuts a file into blocks of whole records, which can be parsed apart from each other.

use std::io::{self, Read};

use super::input::InputStream;

/// A block and what is parsed from it fit in a core's own cache. In tests, every fixture has many blocks.
pub const BLOCK_BYTES: usize = if cfg!(test) { 1 << 10 } else { 1 << 18 };

/// A buffer that is used again and again.
#[derive(Default)]
pub struct InputBlock {
    buffer: Vec<u8>,
    length: usize,
}

impl InputBlock {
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
    fn read(&mut self, source: &mut InputStream, count: usize) -> io::Result<bool> {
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

pub struct Blocks<'a> {
    source: &'a mut InputStream,
    /// What has been read beyond the latest block.
    ahead: Vec<u8>,
    max_record: u64,
}

impl<'a> Blocks<'a> {
    pub fn new(source: &'a mut InputStream, max_record: u64) -> Self {
        Self { source, ahead: Vec::new(), max_record }
    }

    pub fn put_back_what_is_ahead(self) {
        self.source.put_back(&self.ahead);
    }

    /// Replaces the content of `block` with whole records, or with the rest of the file, or with the start of a record that
    /// is longer than the limit.
    ///
    /// `whole_records` gives the length of the whole records at the start of some bytes, or `None` if there is none yet.
    /// It is also told how many of those bytes it has searched before.
    pub fn read(
        &mut self,
        block: &mut InputBlock,
        whole_records: impl Fn(&[u8], usize) -> Option<usize>,
    ) -> io::Result<()> {
        block.length = 0;
        block.append(&self.ahead);
        self.ahead.clear();
        let mut searched = 0;
        while block.read(self.source, BLOCK_BYTES)? {
            if let Some(length) = whole_records(block.bytes(), searched) {
                self.ahead.extend_from_slice(&block.bytes()[length..]);
                block.length = length;
                break;
            }
            if block.length as u64 > self.max_record {
                break;
            }
            searched = block.length;
        }
        Ok(())
    }
}
