//! Writes postcard's encoding to a stream.

use std::io::{self, Write};

use postcard::ser_flavors::Flavor;
use serde::Serialize;

/// `value` is a whole model, or a section of one.
pub fn encode(value: &impl Serialize, out: impl Write) -> io::Result<()> {
    let mut writer = Writer { buffer: Vec::new(), out, error: None };
    let outcome = postcard::serialize_with_flavor(value, &mut writer);
    writer.error.map_or(outcome.map_err(io::Error::other), Err)
}

/// Gathers the few bytes of each number. postcard's own writers call `memcpy` for each, which takes twice as long.
struct Writer<W> {
    buffer: Vec<u8>,
    out: W,
    /// postcard's errors have no room for it.
    error: Option<io::Error>,
}

impl<W: Write> Writer<W> {
    const BUFFER_BYTES: usize = 1 << 18;
    const MAX_NUMBER_BYTES: usize = 10;

    /// Writes the buffer, and then `more`.
    #[cold]
    fn flush(&mut self, more: &[u8]) -> postcard::Result<()> {
        self.error = self
            .out
            .write_all(&self.buffer)
            .and_then(|()| self.out.write_all(more))
            .and_then(|()| self.out.flush())
            .err();
        self.buffer.clear();
        if self.error.is_none() { Ok(()) } else { Err(postcard::Error::SerializeBufferFull) }
    }
}

impl<W: Write> Flavor for &mut Writer<W> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.buffer.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        if self.buffer.len() + bytes.len() > Writer::<W>::BUFFER_BYTES {
            return self.flush(bytes);
        }
        if bytes.len() > Writer::<W>::MAX_NUMBER_BYTES {
            self.buffer.extend_from_slice(bytes);
        } else {
            bytes.iter().for_each(|&byte| self.buffer.push(byte));
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        self.flush(&[])
    }
}
