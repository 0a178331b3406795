//! Reads the top-level fields of a protobuf message one at a time, so a file is never held whole.

use prost::Message;
use prost::encoding::decode_varint;

use super::blocks::{Blocks, InputBlock};
use super::input::InputStream;
use crate::profile::ImportError;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

/// The fields at the start of `bytes`, of which the last may be cut off. `None` marks a byte that
/// no protobuf message has there.
pub fn peek(mut bytes: &[u8]) -> impl Iterator<Item = Option<(u64, Value<'_>)>> {
    std::iter::from_fn(move || {
        let tag = decode_varint(&mut bytes).ok()?;
        let length = match tag & 7 {
            0 => return Some(Some((tag >> 3, Value::Number(decode_varint(&mut bytes).ok()?)))),
            1 => 8,
            2 => decode_varint(&mut bytes).ok()?,
            5 => 4,
            _ => return Some(None),
        };
        let content;
        (content, bytes) = bytes.split_at(bytes.len().min(length as usize));
        Some(Some((tag >> 3, Value::Bytes(content))))
    })
}

pub fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M, ImportError> {
    M::decode(bytes).map_err(|_| damaged_record())
}

pub fn damaged_record() -> ImportError {
    ImportError::unreadable("a record is damaged; copy or record the file again")
}

/// Calls `each` with the number and value of every field. `max_length` is `None` for a format whose
/// top-level fields hold whole recordings.
pub fn each_field(
    source: &mut InputStream,
    max_length: Option<u64>,
    mut each: impl FnMut(u64, Value) -> Result<(), ImportError>,
) -> Result<(), ImportError> {
    let (mut blocks, mut block) = (FieldBlocks::new(source, max_length), FieldBlock::default());
    while blocks.read(&mut block)? {
        block.each_field(|Field { number, value, .. }| each(number, value))?;
    }
    Ok(())
}

pub struct Field<'a> {
    pub number: u64,
    pub value: Value<'a>,
    /// Where it starts in the file.
    pub offset: u64,
}

/// Reads a message in blocks of whole fields.
pub struct FieldBlocks<'a> {
    blocks: Blocks<'a>,
    max_length: u64,
    offset: u64,
}

#[derive(Default)]
pub struct FieldBlock {
    block: InputBlock,
    max_length: u64,
    /// Where it starts in the file.
    offset: u64,
}

impl<'a> FieldBlocks<'a> {
    pub fn new(source: &'a mut InputStream, max_length: Option<u64>) -> Self {
        // A field says how long it is, so one that is too long is refused before it is read.
        Self { blocks: Blocks::new(source, u64::MAX), max_length: max_length.unwrap_or(u64::MAX), offset: 0 }
    }

    /// Returns false at the end of the file.
    pub fn read(&mut self, fields: &mut FieldBlock) -> Result<bool, ImportError> {
        let max_length = self.max_length;
        self.blocks.read(&mut fields.block, |bytes, _| whole_fields(bytes, max_length))?;
        (fields.max_length, fields.offset) = (max_length, self.offset);
        self.offset += fields.block.bytes().len() as u64;
        Ok(!fields.block.bytes().is_empty())
    }
}

impl FieldBlock {
    pub fn each_field<'a>(
        &'a self,
        mut each: impl FnMut(Field<'a>) -> Result<(), ImportError>,
    ) -> Result<(), ImportError> {
        let mut rest = self.block.bytes();
        while !rest.is_empty() {
            let offset = self.offset + (self.block.bytes().len() - rest.len()) as u64;
            let field = take_field(&mut rest, self.max_length).map_err(|fault| fault.error(self.max_length));
            field.and_then(|(number, value)| each(Field { number, value, offset })).map_err(at_byte(offset))?;
        }
        Ok(())
    }
}

pub fn at_byte(offset: u64) -> impl Fn(ImportError) -> ImportError {
    move |error| error.within(format_args!("byte {offset}"))
}

enum Fault {
    CutShort,
    NoField,
    NoNumber,
    TooLong,
}

impl Fault {
    fn error(self, max_length: u64) -> ImportError {
        ImportError::unreadable(match self {
            Self::CutShort => "the file ends in the middle of a record, so it is cut short; copy or record it again",
            Self::NoField => "expected a protobuf field; the file is damaged",
            Self::NoNumber => "expected a protobuf number; the file is damaged",
            Self::TooLong => return ImportError::past_size("a record", max_length, "--max-line"),
        })
    }
}

fn whole_fields(bytes: &[u8], max_length: u64) -> Option<usize> {
    let mut rest = bytes;
    loop {
        let length = bytes.len() - rest.len();
        match take_field(&mut rest, max_length) {
            Ok(_) => {}
            Err(Fault::CutShort) => return (length > 0).then_some(length),
            // Whoever reads the block will report it.
            Err(_) => return Some(bytes.len()),
        }
    }
}

#[inline]
fn take_field<'a>(bytes: &mut &'a [u8], max_length: u64) -> Result<(u64, Value<'a>), Fault> {
    let tag = take_varint(bytes)?;
    let length = match tag & 7 {
        0 => return Ok((tag >> 3, Value::Number(take_varint(bytes)?))),
        1 => 8,
        2 => take_varint(bytes)?,
        5 => 4,
        _ => return Err(Fault::NoField),
    };
    if length > max_length {
        return Err(Fault::TooLong);
    }
    let content = usize::try_from(length).ok().and_then(|length| bytes.split_off(..length));
    Ok((tag >> 3, Value::Bytes(content.ok_or(Fault::CutShort)?)))
}

#[inline]
fn take_varint(bytes: &mut &[u8]) -> Result<u64, Fault> {
    const MAX_VARINT_BYTES: usize = 10;
    let fault = if bytes.len() < MAX_VARINT_BYTES { Fault::CutShort } else { Fault::NoNumber };
    decode_varint(bytes).map_err(|_| fault)
}
