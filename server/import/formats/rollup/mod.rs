//! Roll-ups: the stacks of many profiles, added up by their tags and by spans of time.
//!
//! A store keeps pushes as `block`s of them. The merge of a range has one as its original, which this module reads.

pub mod block;
pub mod dictionary;
mod digest;
pub mod messages;
pub mod sums;

use std::collections::BTreeMap;
use std::io::Read;

use foldhash::HashMap;
use prost::Message;

use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::{
    Builder, FrameId, FrameSpec, ImportError, Kind, LabelledSeries, MappingId, MetricId, Offsets, Unit,
};
use dictionary::Entry;
use messages::{DROPPED_TAGS, Dictionary, File, Frame};
use sums::{RollUp, damaged};

const MAGIC: &[u8] = b"emberview roll-up\0";

impl RollUp {
    /// `about` has the file's other fields.
    pub fn into_file(mut self, about: File) -> Vec<u8> {
        let file = File { parts: self.part_messages(), dictionary: Some(self.dictionary.to_message()), ..about };
        [MAGIC, &file.encode_to_vec()].concat()
    }
}

pub fn recognise(head: &Head) -> bool {
    head.bytes.starts_with(MAGIC)
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    let file = File::decode(&bytes[MAGIC.len()..]).map_err(|_| damaged())?;
    let dictionary = file.dictionary.filter(Dictionary::is_whole).ok_or_else(damaged)?;
    builder.about.metadata = file.metadata;
    builder.about.warnings.extend(file.warnings);
    let metrics = dictionary.metrics.iter().map(|metric| builder.metric(&metric.name, Unit::parse(&metric.unit).0));
    let metrics: Vec<MetricId> = metrics.collect();
    builder.default_metric =
        builder.metrics.iter().position(|metric| metric.name == file.default_metric).map(MetricId::at);
    let frames: Vec<FrameId> =
        dictionary.frames.iter().map(|frame| add_frame(frame, &dictionary.texts, builder)).collect();
    let stacks = dictionary.copy_stacks(&mut builder.tree, &frames);
    let entries: Vec<Entry> = dictionary.entries().collect();
    for part in &file.parts {
        let metric = *metrics.get(part.metric as usize).ok_or_else(damaged)?;
        let tags = dictionary.label_sets.get(part.tags as usize).ok_or_else(damaged)?;
        let mut all_series: HashMap<u32, LabelledSeries> = HashMap::default();
        part.each_row(entries.len(), |row| {
            let Entry { stack, labels } = entries[row.entry as usize];
            let labels = if file.numbers_entries { part.tags } else { labels };
            let series = *all_series.entry(labels).or_insert_with(|| {
                // A sample's own label comes later, and so wins over a tag with the same key.
                let pairs = [tags, &dictionary.label_sets[labels as usize]].map(|labels| labels.texts.chunks_exact(2));
                let text = |index: u32| dictionary.texts[index as usize].as_str();
                let pairs = pairs.into_iter().flatten().map(|pair| (text(pair[0]), text(pair[1])));
                let pairs = pairs.filter(|&(key, _)| key != DROPPED_TAGS);
                let labels = builder.labels(pairs.collect::<BTreeMap<_, _>>());
                builder.series_for(&labels, &[metric], file.numbers_entries)
            });
            builder.add(series, stacks[stack.index()], file.numbers_entries.then_some(row.entry.into()), [row.value]);
        })?;
    }
    Ok(())
}

fn add_frame(frame: &Frame, texts: &[String], builder: &mut Builder) -> FrameId {
    let [symbol, path, file, kind, build_id] =
        [frame.symbol, frame.path, frame.file, frame.kind, frame.build_id].map(|index| texts[index as usize].as_str());
    let kind = Kind::ALL.into_iter().find(|known| known.name() == kind).unwrap_or_default();
    let offsets = if frame.is_offset_in_image { Offsets::InImage } else { Offsets::InFile };
    let mapping = if build_id.is_empty() { MappingId::NONE } else { builder.mapping(path, build_id, 0, offsets) };
    builder.frame(FrameSpec {
        symbol,
        path,
        file,
        line: frame.line,
        address: frame.offset,
        mapping,
        kind,
        ..FrameSpec::default()
    })
}
