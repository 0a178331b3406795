//! Decodes a block of a pprof file. This needs no other block, and so runs on every core.

use std::ops::Range;

use prost::Message;

use super::messages::{Function, Label, Location, Mapping, Sample, ValueType, field};
use crate::import::read::input::to_text;
use crate::import::read::protobuf::{Field, FieldBlock, Value, damaged_record, decode};
use crate::profile::ImportError;

/// A top-level field other than a sample.
pub enum Record {
    SampleType(ValueType),
    Mapping(Mapping),
    Location(Location),
    Function(Function),
    String(String),
    Number { field: u64, value: u64 },
}

/// The ranges are in [`DecodedBlock::joined`].
pub struct SampleRecord {
    /// Where it starts in the file.
    pub offset: u64,
    pub locations: Range<usize>,
    pub values: Range<usize>,
    pub labels: Vec<Label>,
}

#[derive(Default)]
pub struct DecodedBlock {
    pub records: Vec<Record>,
    pub samples: Vec<SampleRecord>,
    /// The locations and values of all samples, one after the other.
    pub joined: Sample,
}

impl DecodedBlock {
    /// After an error, the block has what came before the error.
    pub fn decode(&mut self, fields: &FieldBlock) -> Result<(), ImportError> {
        self.joined.clear();
        fields.each_field(|Field { number, value, offset }| {
            let record = match (number, value) {
                (field::SAMPLE, Value::Bytes(bytes)) => return self.decode_sample(bytes, offset),
                (field::SAMPLE_TYPE, Value::Bytes(bytes)) => Record::SampleType(decode(bytes)?),
                (field::MAPPING, Value::Bytes(bytes)) => Record::Mapping(decode(bytes)?),
                (field::LOCATION, Value::Bytes(bytes)) => Record::Location(decode(bytes)?),
                (field::FUNCTION, Value::Bytes(bytes)) => Record::Function(decode(bytes)?),
                (field::STRING, Value::Bytes(bytes)) => Record::String(to_text(bytes).into()),
                (field, Value::Number(value)) => Record::Number { field, value },
                _ => return Ok(()),
            };
            self.records.push(record);
            Ok(())
        })
    }

    fn decode_sample(&mut self, bytes: &[u8], offset: u64) -> Result<(), ImportError> {
        let (first_location, first_value) = (self.joined.locations.len(), self.joined.values.len());
        // Merging appends to each list.
        self.joined.merge(bytes).map_err(|_| damaged_record())?;
        self.samples.push(SampleRecord {
            offset,
            locations: first_location..self.joined.locations.len(),
            values: first_value..self.joined.values.len(),
            labels: std::mem::take(&mut self.joined.labels),
        });
        Ok(())
    }
}
