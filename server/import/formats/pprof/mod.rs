//! pprof's protobuf, which Go, gperftools, Parca, Pyroscope and many others write.

mod dropped;
pub mod messages;
mod records;
mod samples;
mod stacks;

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::protobuf::{FieldBlock, FieldBlocks, Value, peek};
use crate::import::read::turns::in_turns;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Labels, MappingId, MetricId, Offsets, StringId, Unit};
use dropped::DroppedFrames;
use messages::{Function, Label, Line, Location, Mapping, ValueType, field};
use records::{DecodedBlock, Record};
use samples::{Row, Samples};
use stacks::LocationFrames;

/// Reading a shorter name again costs less than remembering it.
const LONG_TEXT: usize = 256;

pub fn recognise(head: &Head) -> bool {
    let fits = |entry| match entry {
        Some((field::SAMPLE_TYPE | field::PERIOD_TYPE, Value::Bytes(bytes))) => {
            peek(bytes).all(|entry| matches!(entry, Some((1..=3, Value::Number(_)))))
        }
        Some((2..=6 | field::COMMENT, Value::Bytes(_)) | (7..=10 | 12..=15, Value::Number(_))) => true,
        _ => false,
    };
    !head.is_text() && peek(head.bytes).nth(1).is_some() && peek(head.bytes).take(64).all(fits)
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut file = File::default();
    source.read_only_on_demand();
    let mut blocks = FieldBlocks::new(source, Some(builder.limits.max_line));
    in_turns(
        &mut file,
        |(fields, _): &mut (FieldBlock, DecodedBlock)| blocks.read(fields),
        |(fields, decoded), turn| {
            let outcome = decoded.decode(fields);
            turn.take(|file| {
                decoded.records.drain(..).for_each(|record| file.add(record));
                file.samples.add(decoded).and(outcome)
            })
        },
    )?;
    file.build(builder)
}

#[derive(Default)]
struct File {
    types: Vec<ValueType>,
    default_type: u64,
    drop_frames: u64,
    keep_frames: u64,
    mappings: HashMap<u64, Mapping>,
    locations: Vec<Location>,
    functions: HashMap<u64, Function>,
    strings: Vec<String>,
    metadata: BTreeMap<String, String>,
    samples: Samples,
}

/// All that a frame's function depends on.
#[derive(PartialEq, Eq, Hash)]
struct FunctionKey {
    function: u64,
    mapping: u64,
    address_space: frame_text::AddressSpace,
}

/// What need not be read again for each location.
#[derive(Default)]
struct Known {
    /// An earlier frame of each function with a long name.
    long_names: HashMap<FunctionKey, FrameId>,
    mappings: HashMap<u64, MappingId>,
}

fn damaged(what: impl std::fmt::Display) -> ImportError {
    ImportError::unreadable(format_args!("this pprof file is damaged or cut short: {what}; copy or record it again"))
}

impl File {
    fn add(&mut self, record: Record) {
        match record {
            Record::SampleType(value_type) => self.types.push(value_type),
            Record::Mapping(mapping) => _ = self.mappings.insert(mapping.id, mapping),
            Record::Location(location) => self.locations.push(location),
            Record::Function(function) => _ = self.functions.insert(function.id, function),
            Record::String(text) => self.strings.push(text),
            Record::Number { field, value } => self.add_number(field, value),
        }
    }

    fn add_number(&mut self, field: u64, value: u64) {
        let mut note = |key: &str| _ = self.metadata.insert(key.into(), value.to_string());
        match field {
            field::DROP_FRAMES => self.drop_frames = value,
            field::KEEP_FRAMES => self.keep_frames = value,
            field::DEFAULT_SAMPLE_TYPE => self.default_type = value,
            field::TIME_NANOS => note("time_nanos"),
            field::DURATION_NANOS => note("duration_nanos"),
            field::PERIOD => note("period"),
            _ => {}
        }
    }

    fn text(&self, index: u64) -> Result<&str, ImportError> {
        let text = self.strings.get(index as usize).map(String::as_str);
        text.ok_or_else(|| damaged(format_args!("it has no string {index}")))
    }

    /// A location's frames, outermost first.
    fn frames(
        &self,
        location: &Location,
        known: &mut Known,
        builder: &mut Builder,
    ) -> Result<Vec<FrameId>, ImportError> {
        let no_function = [Line::default()];
        let lines = if location.lines.is_empty() { &no_function[..] } else { &location.lines };
        let Location { mapping, address, .. } = *location;
        let frames = lines.iter().rev().map(|&Line { function, line }| {
            let line = line.try_into().unwrap_or(0);
            let key = FunctionKey { function, mapping, address_space: frame_text::AddressSpace::of(address) };
            if let Some(&earlier) = known.long_names.get(&key) {
                return Ok(builder.frame_at(earlier, line, address));
            }
            let spec =
                frame_text::complete(FrameSpec { line, address, ..self.describe(function, mapping, known, builder)? });
            let frame = builder.frame(spec);
            let has_position_in_name = spec.line != line || spec.address != address;
            if spec.symbol.len() + spec.file.len() + spec.path.len() > LONG_TEXT && !has_position_in_name {
                known.long_names.insert(key, frame);
            }
            Ok(frame)
        });
        frames.collect()
    }

    fn describe(
        &self,
        id: u64,
        mapping: u64,
        known: &mut Known,
        builder: &mut Builder,
    ) -> Result<FrameSpec<'_>, ImportError> {
        let mut spec = FrameSpec::default();
        if let Some(mapping) = self.mappings.get(&mapping) {
            let base = mapping.memory_start.wrapping_sub(mapping.file_offset);
            spec.path = self.text(mapping.filename)?;
            let build_id = self.text(mapping.build_id)?;
            spec.mapping = *known
                .mappings
                .entry(mapping.id)
                .or_insert_with(|| builder.mapping(spec.path, build_id, base, Offsets::InFile));
        }
        if id != 0 {
            let function = self.functions.get(&id).ok_or_else(|| damaged(format_args!("it has no function {id}")))?;
            let (name, system_name) = (self.text(function.name)?, self.text(function.system_name)?);
            let is_mangled = ["_Z", "__Z", "_R", "?"].iter().any(|start| system_name.starts_with(start));
            spec.symbol = if is_mangled || name.is_empty() { system_name } else { name };
            spec.file = self.text(function.filename)?;
        }
        Ok(spec)
    }

    fn label_sets(&self, builder: &mut Builder) -> Result<Vec<Labels>, ImportError> {
        let mut known: HashMap<u64, StringId> = HashMap::default();
        let mut text_id = |index: u64, builder: &mut Builder| {
            let text = self.text(index)?;
            Ok::<_, ImportError>(*known.entry(index).or_insert_with(|| builder.text(text)))
        };
        let mut pair = |label: &Label| {
            let key = text_id(label.key, builder)?;
            match label.text {
                0 => Ok((key, builder.text(&label.number.to_string()))),
                text => Ok((key, text_id(text, builder)?)),
            }
        };
        let label_set = |labels: &Vec<Label>| {
            labels.iter().map(&mut pair).collect::<Result<Vec<_>, ImportError>>().map(Builder::labels_of_ids)
        };
        self.samples.label_sets.iter().map(label_set).collect()
    }

    fn build(mut self, builder: &mut Builder) -> Result<(), ImportError> {
        builder.about.metadata.append(&mut self.metadata);
        if self.samples.rows.len() * self.types.len() != self.samples.values.len() || self.types.is_empty() {
            return Err(damaged("its samples' values do not match its sample types"));
        }
        let mut scales = Vec::new();
        for value_type in &self.types {
            let (unit, scale) = Unit::parse(self.text(value_type.unit)?);
            let metric = builder.new_metric(self.text(value_type.name)?, unit);
            scales.push(scale);
            if self.default_type != 0 && self.text(self.default_type)? == self.text(value_type.name)? {
                builder.default_metric = Some(metric);
            }
        }
        let (mut frames, mut known) = (LocationFrames::default(), Known::default());
        for location in std::mem::take(&mut self.locations) {
            frames.insert(self.samples.location_key(location.id), self.frames(&location, &mut known, builder)?);
        }
        self.functions = HashMap::default();
        let drop = match self.text(self.drop_frames)? {
            "" => dropped::recorders_own_frames(&self.strings),
            named => named,
        };
        let dropped = DroppedFrames::new(drop, self.text(self.keep_frames)?, builder);
        let stacks = frames.stacks(std::mem::take(&mut self.samples.tree), dropped, builder)?;
        let metrics: Vec<MetricId> = (0..scales.len()).map(MetricId::at).collect();
        let label_sets = self.label_sets(builder)?;
        let series: Vec<_> = label_sets.iter().map(|labels| builder.series_for(labels, &metrics, false)).collect();
        for (&Row { stack, labels }, values) in self.samples.rows.iter().zip(self.samples.values.chunks(scales.len())) {
            let values = values.iter().zip(&scales).map(|(value, scale)| value * scale);
            builder.add(series[labels], stacks[stack.index()], None, values);
        }
        Ok(())
    }
}
