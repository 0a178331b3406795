//! The texts and stacks that a sequence's packets refer to by number.

use std::borrow::Cow;

use foldhash::HashMap;
use serde_json::{Map, Value};

use super::messages::{Annotation, Frame, InternedData, InternedText, Mapping, TrackEvent};
use super::samples::{SampleCounter, Task};
use crate::import::read::frame_text;
use crate::profile::{Builder, FrameId, FrameSpec, Offsets, StackId};

pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// A build id is either raw bytes, or hexadecimal already.
pub fn build_id_text(bytes: &[u8]) -> String {
    if bytes.len() >= 32 && bytes.iter().all(u8::is_ascii_hexdigit) {
        text(bytes).to_lowercase()
    } else {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

#[derive(Default)]
struct Texts(HashMap<u64, Vec<u8>>);

impl Texts {
    fn add(&mut self, entries: Vec<InternedText>) {
        self.0.extend(entries.into_iter().map(|entry| (entry.iid, entry.text)));
    }

    fn bytes(&self, iid: Option<u64>) -> &[u8] {
        iid.and_then(|iid| self.0.get(&iid)).map_or(&[], Vec::as_slice)
    }

    /// A message may hold a text itself, or refer to an interned text by its `iid`.
    fn inline_or_interned<'a>(&'a self, inline: Option<&'a Vec<u8>>, iid: Option<u64>) -> Cow<'a, str> {
        text(inline.map_or_else(|| self.bytes(iid), Vec::as_slice))
    }
}

#[derive(Default)]
pub struct Interned {
    categories: Texts,
    event_names: Texts,
    annotation_names: Texts,
    annotation_values: Texts,
    function_names: Texts,
    build_ids: Texts,
    mapping_paths: Texts,
    source_paths: Texts,
    mappings: HashMap<u64, Mapping>,
    frames: HashMap<u64, FrameId>,
    stacks: HashMap<u64, StackId>,
    pub tasks: HashMap<u64, Task>,
    pub sample_counters: HashMap<u64, SampleCounter>,
}

impl Interned {
    pub fn add(&mut self, data: InternedData, builder: &mut Builder) {
        self.tasks.extend(data.tasks.into_iter().map(|task| (task.iid, task)));
        self.sample_counters.extend(data.sample_counters.into_iter().map(|counter| (counter.iid, counter)));
        self.categories.add(data.categories);
        self.event_names.add(data.event_names);
        self.annotation_names.add(data.annotation_names);
        self.annotation_values.add(data.annotation_values);
        self.function_names.add(data.function_names);
        self.build_ids.add(data.build_ids);
        self.mapping_paths.add(data.mapping_paths);
        self.source_paths.add(data.source_paths);
        self.mappings.extend(data.mappings.into_iter().map(|mapping| (mapping.iid, mapping)));
        for frame in &data.frames {
            let id = self.frame(frame, builder);
            self.frames.insert(frame.iid, id);
        }
        for callstack in data.callstacks {
            let frames: Option<Vec<FrameId>> =
                callstack.frame_iids.iter().map(|iid| self.frames.get(iid).copied()).collect();
            self.stacks.extend(frames.map(|frames| (callstack.iid, builder.stack(frames))));
        }
    }

    fn frame(&self, frame: &Frame, builder: &mut Builder) -> FrameId {
        let (mut path, mut build_id) = Default::default();
        if let Some(mapping) = self.mappings.get(&frame.mapping_iid) {
            let parts = mapping.path_iids.iter().map(|&iid| text(self.mapping_paths.bytes(Some(iid))));
            path = parts.map(|part| format!("/{}", part.trim_start_matches('/'))).collect::<String>();
            build_id = build_id_text(self.build_ids.bytes(Some(mapping.build_id_iid)));
        }
        let spec = FrameSpec {
            symbol: &text(self.function_names.bytes(frame.function_name_iid)),
            path: if path == "/kernel" { "[kernel.kallsyms]" } else { &path },
            file: &text(self.source_paths.bytes(frame.source_path_iid)),
            line: frame.line,
            address: frame.offset,
            mapping: builder.mapping(&path, &build_id, 0, Offsets::InImage),
            ..FrameSpec::default()
        };
        builder.frame(frame_text::classify(spec))
    }

    pub fn stack(&self, iid: u64, builder: &mut Builder) -> StackId {
        self.stacks.get(&iid).copied().unwrap_or_else(|| builder.lost_stack())
    }

    pub fn name<'a>(&'a self, event: &'a TrackEvent) -> Cow<'a, str> {
        self.event_names
            .inline_or_interned(event.name.as_ref(), event.name_iid.or_else(|| event.legacy.as_ref()?.name_iid))
    }

    pub fn category<'a>(&'a self, event: &'a TrackEvent) -> Cow<'a, str> {
        self.categories.inline_or_interned(event.categories.first(), event.category_iids.first().copied())
    }

    pub fn arguments(&self, annotations: &[Annotation]) -> Map<String, Value> {
        let name = |annotation: &Annotation| {
            self.annotation_names.inline_or_interned(annotation.name.as_ref(), annotation.name_iid).into()
        };
        annotations.iter().map(|annotation| (name(annotation), self.value(annotation))).collect()
    }

    fn value(&self, annotation: &Annotation) -> Value {
        match annotation {
            Annotation { bool_value: Some(flag), .. } => (*flag).into(),
            Annotation { uint_value: Some(number), .. } => (*number).into(),
            Annotation { int_value: Some(number), .. } => (*number).into(),
            Annotation { double_value: Some(number), .. } => (*number).into(),
            Annotation { pointer_value: Some(address), .. } => format!("{address:#x}").into(),
            Annotation { json_value: Some(json), .. } => {
                serde_json::from_slice(json).unwrap_or_else(|_| text(json).into())
            }
            Annotation { entries, .. } if !entries.is_empty() => self.arguments(entries).into(),
            Annotation { items, .. } if !items.is_empty() => items.iter().map(|item| self.value(item)).collect(),
            Annotation { string_value, string_value_iid, .. } => {
                self.annotation_values.inline_or_interned(string_value.as_ref(), *string_value_iid).into()
            }
        }
    }
}
