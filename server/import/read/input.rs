//! Turns an upload into the bytes that an importer reads: unpacked, in UTF-8, and within the limit.

use std::borrow::Cow;
use std::io::{self, BufRead, Cursor, Read, Seek};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::SystemTime;
use std::{iter, thread};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use tempfile::NamedTempFile;

use crate::binary::SymbolSearch;
use crate::profile::ImportError;

const CHUNK: usize = 1 << 20;
const CHUNKS_AHEAD: usize = 2;
/// An archive of a compressed download is the deepest that real files go.
const MAX_LAYERS: usize = 3;
pub const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

pub type Raw = Box<dyn Read + Send>;

/// A file's content.
pub struct InputStream {
    supply: Supply,
    /// `chunk[unread]` has been unpacked, and not yet consumed.
    chunk: Vec<u8>,
    unread: Range<usize>,
    cut_short: Arc<AtomicBool>,
    pub within: Within,
}

enum Supply {
    /// The importer's own thread unpacks what it asks for.
    OnDemand {
        unpacker: Unpacker,
        /// Whether another thread takes over once the importer asks for a second chunk.
        may_read_ahead: bool,
    },
    /// Another thread unpacks ahead of the importer.
    Ahead(Receiver<io::Result<Vec<u8>>>),
}

/// What a file shares with the others of its upload, if that is an archive.
#[derive(Clone, Default)]
pub struct Within {
    /// How many archives are around it.
    pub archives: usize,
    pub unpacked: Arc<AtomicU64>,
    pub symbols: Arc<SymbolSearch>,
    /// The source maps that the archive has had so far, by their names.
    pub source_maps: Vec<(String, Arc<[u8]>)>,
    /// When the outermost file was last written, if that is known. A binary that is newer was not the one recorded.
    pub written_at: Option<SystemTime>,
}

impl InputStream {
    pub fn open(raw: Raw, max_unpacked: u64, within: Within) -> io::Result<Self> {
        let unpacker = Unpacker::new(raw, max_unpacked, &within)?;
        let cut_short = unpacker.cut_short.clone();
        let supply = Supply::OnDemand { unpacker, may_read_ahead: true };
        Ok(Self { supply, chunk: Vec::new(), unread: 0..0, cut_short, within })
    }

    pub fn of_bytes(bytes: Vec<u8>, max_unpacked: u64) -> io::Result<Self> {
        Self::open(Box::new(Cursor::new(bytes)), max_unpacked, Within::default())
    }

    /// For an importer that keeps every core busy by itself. It then reads straight into its own buffers.
    pub fn read_only_on_demand(&mut self) {
        if let Supply::OnDemand { may_read_ahead, .. } = &mut self.supply {
            *may_read_ahead = false;
        }
    }

    /// Makes `bytes` the next to be read.
    pub fn put_back(&mut self, bytes: &[u8]) {
        self.chunk.splice(..self.unread.start, bytes.iter().copied());
        self.unread = 0..bytes.len() + self.unread.len();
    }

    #[cold]
    fn next_chunk(&mut self) -> io::Result<()> {
        if self.chunk.len() == CHUNK && matches!(self.supply, Supply::OnDemand { may_read_ahead: true, .. }) {
            self.start_reading_ahead()?;
        }
        self.unread = 0..0;
        match &mut self.supply {
            Supply::OnDemand { unpacker, .. } => unpacker.fill_chunk(&mut self.chunk)?,
            Supply::Ahead(chunks) => self.chunk = chunks.recv().unwrap_or(Ok(Vec::new()))?,
        }
        self.unread = 0..self.chunk.len();
        Ok(())
    }

    fn start_reading_ahead(&mut self) -> io::Result<()> {
        let (sender, chunks) = sync_channel(CHUNKS_AHEAD);
        if let Supply::OnDemand { mut unpacker, .. } = std::mem::replace(&mut self.supply, Supply::Ahead(chunks)) {
            let next_chunk = move || {
                let mut chunk = Vec::with_capacity(CHUNK);
                unpacker.fill_chunk(&mut chunk).map(|()| (!chunk.is_empty()).then_some(chunk)).transpose()
            };
            thread::Builder::new().spawn(move || iter::from_fn(next_chunk).try_for_each(|chunk| sender.send(chunk)))?;
        }
        Ok(())
    }

    /// Reads `length` bytes, or fewer at the end of the file. Memory is allocated only for the bytes that are there, so
    /// `length` may come from a damaged file.
    pub fn read_up_to(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.by_ref().take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The rest of the content as a temporary file, for a reader that seeks.
    pub fn spool(&mut self) -> io::Result<NamedTempFile> {
        let mut file = NamedTempFile::new()?;
        io::copy(self, &mut file)?;
        file.rewind()?;
        Ok(file)
    }

    /// Whether the compressed stream stopped before its end. What it held has been read as if whole.
    pub fn was_cut_short(&self) -> bool {
        self.cut_short.load(Ordering::Relaxed)
    }
}

struct Unpacker {
    text: Raw,
    unpacked: Arc<AtomicU64>,
    max_unpacked: u64,
    cut_short: Arc<AtomicBool>,
}

impl Unpacker {
    fn new(mut raw: Raw, max_unpacked: u64, within: &Within) -> io::Result<Self> {
        for _ in 0..MAX_LAYERS {
            let mut magic = Vec::new();
            raw.by_ref().take(4).read_to_end(&mut magic)?;
            let whole = Cursor::new(magic.clone()).chain(raw);
            raw = match &magic[..] {
                [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
                ZSTD | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(whole)?),
                _ => {
                    raw = Box::new(whole);
                    break;
                }
            };
        }
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(raw);
        Ok(Self { text: Box::new(text), unpacked: within.unpacked.clone(), max_unpacked, cut_short: Arc::default() })
    }

    /// Leaves `chunk` empty at the end of the file.
    fn fill_chunk(&mut self, chunk: &mut Vec<u8>) -> io::Result<()> {
        chunk.clear();
        self.take(CHUNK as u64).read_to_end(chunk).map(drop)
    }
}

impl Read for Unpacker {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.cut_short.load(Ordering::Relaxed) {
            return Ok(0);
        }
        let length = match self.text.read(out) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.cut_short.store(true, Ordering::Relaxed);
                0
            }
            outcome => outcome?,
        };
        if self.unpacked.fetch_add(length as u64, Ordering::Relaxed) + length as u64 > self.max_unpacked {
            let error = ImportError::past_size("the unpacked file", self.max_unpacked, "--max-unpacked");
            return Err(io::Error::other(error));
        }
        Ok(length)
    }
}

impl Read for InputStream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty()
            && let Supply::OnDemand { unpacker, may_read_ahead: false } = &mut self.supply
        {
            return unpacker.read(out);
        }
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}

/// Before anything is consumed, `fill_buf` gives the file's first mebibyte.
impl BufRead for InputStream {
    #[inline]
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.unread.is_empty() {
            self.next_chunk()?;
        }
        Ok(&self.chunk[self.unread.clone()])
    }

    #[inline]
    fn consume(&mut self, amount: usize) {
        self.unread.start += amount;
    }
}

/// The same as `String::from_utf8_lossy`, which is many times as slow on valid text.
#[inline]
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
