use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use prost::Message;
use prost::encoding::{message, string, uint64};

use super::NARROW;
use crate::import::pprof_messages::{Function, Line, Location, Mapping, Sample, ValueType, field};
use crate::view::graph::Graph;
use crate::view::{ShownId, View};

struct Writer<W> {
    out: W,
    buffer: Vec<u8>,
    strings: IndexSet<String, RandomState>,
}

impl<W: Write> Writer<W> {
    fn text(&mut self, text: &str) -> u64 {
        self.strings.insert_full(text.into()).0 as u64
    }

    fn field(&mut self, number: u64, value: &impl Message) -> io::Result<()> {
        self.buffer.clear();
        message::encode(number as u32, value, &mut self.buffer);
        self.out.write_all(&self.buffer)
    }
}

/// pprof's values are whole. Carrying each rounding error to the next value keeps the total right.
fn round(value: f64, carry: &mut f64) -> i64 {
    let rounded = (value + *carry).round();
    *carry += value - rounded;
    rounded as i64
}

pub fn write(view: &View, graph: &Graph, out: &mut dyn Write) -> io::Result<()> {
    let out = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    let mut writer = Writer { out, buffer: Vec::new(), strings: IndexSet::from_iter([String::new()]) };
    let metric = view.metric();
    let names = [metric.name.clone(), format!("base_{}", metric.name)];
    let sides = 1 + usize::from(view.is_comparison());
    for name in &names[..sides] {
        let value_type = ValueType { name: writer.text(name), unit: writer.text(metric.unit.name()) };
        writer.field(field::SAMPLE_TYPE, &value_type)?;
    }
    let mut frames: IndexSet<ShownId, RandomState> = IndexSet::default();
    let mut carries = [0.0; 2];
    graph.each_stack(|stack, weights| {
        let stack = if stack.is_empty() { &[ShownId::ROOT] } else { stack };
        let locations = stack.iter().rev().map(|&frame| frames.insert_full(frame).0 as u64 + 1).collect();
        let values = (0..sides).map(|side| round(weights[side], &mut carries[side])).collect();
        writer.field(field::SAMPLE, &Sample { locations, values, labels: Vec::new() })
    })?;
    let mut mappings: HashMap<&str, u64> = HashMap::default();
    for (frame, id) in frames.into_iter().zip(1..) {
        let (path, file) = view
            .function(frame)
            .map_or(("", ""), |(profile, function)| (profile.text(function.path), profile.text(function.file)));
        if !path.is_empty() && !mappings.contains_key(path) {
            let mapping = Mapping { id: mappings.len() as u64 + 1, filename: writer.text(path), has_functions: true };
            mappings.insert(path, mapping.id);
            writer.field(field::MAPPING, &mapping)?;
        }
        let name = writer.text(&if frame == ShownId::ROOT { NARROW.into() } else { view.name(frame) });
        // pprof shortens a name once more if the system's name is the same, so that stays empty.
        let function = Function { id, name, system_name: 0, filename: writer.text(file) };
        writer.field(field::FUNCTION, &function)?;
        let mapping = mappings.get(path).copied().unwrap_or(0);
        writer.field(
            field::LOCATION,
            &Location { id, mapping, address: 0, lines: vec![Line { function: id, line: 0 }] },
        )?;
    }
    let mut rest = Vec::new();
    uint64::encode(field::DEFAULT_SAMPLE_TYPE as u32, &writer.text(&metric.name), &mut rest);
    writer.strings.iter().for_each(|text| string::encode(field::STRING as u32, text, &mut rest));
    writer.out.write_all(&rest)?;
    writer.out.into_inner()?.finish().map(drop)
}
