//! OpenTelemetry profiles, in the revisions with one dictionary that holds the stacks (1.8 and later).

pub mod messages;

use std::io::{BufRead, Cursor};

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::{InputStream, ZSTD};
use crate::import::read::json::{self, Reader};
use crate::import::read::protobuf::{Value, decode, each_field, peek};
use crate::profile::{
    Builder, FrameId, FrameSpec, ImportError, Kind, Labels, MetricId, Offsets, StackId, StringId, Unit,
};
use messages::{AnyValue, Dictionary, ResourceProfiles, Sample};

const RESOURCE: u64 = 1;
const DICTIONARY: u64 = 2;
const MAX_ITEMS_IN_A_LABEL: usize = 16;

fn fields(bytes: &[u8], wanted: u64) -> impl Iterator<Item = &[u8]> {
    peek(bytes).map_while(|field| field).filter_map(move |(number, value)| match value {
        Value::Bytes(inner) if number == wanted => Some(inner),
        _ => None,
    })
}

/// Resources hold scopes, which hold profiles, which hold samples.
fn is_request(bytes: &[u8]) -> bool {
    let profiles = fields(bytes, RESOURCE).flat_map(|resource| fields(resource, 2)).flat_map(|scope| fields(scope, 2));
    matches!(peek(bytes).next(), Some(Some((RESOURCE, Value::Bytes(_)))))
        && profiles.flat_map(|profile| fields(profile, 1)).next().is_some()
}

/// Unless it writes plain JSON, the collector's file exporter puts each request's length before it, in four bytes.
fn has_lengths(bytes: &[u8]) -> bool {
    matches!(bytes, [0..=9, _, _, _, first @ ..] if first.starts_with(ZSTD) || is_request(first))
}

pub fn recognise(head: &Head) -> bool {
    head.has_key(&["resourceProfiles", "dictionary"])
        || !head.is_text() && (is_request(head.bytes) || has_lengths(head.bytes))
}

fn damaged(what: &str) -> ImportError {
    ImportError::unreadable(format_args!(
        "this OpenTelemetry profile is damaged, cut short or of a revision before 1.8: {what}; export it again with a current collector"
    ))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    if !has_lengths(source.fill_buf()?) {
        return read_requests(source, builder);
    }
    while !source.fill_buf()?.is_empty() {
        let length = source.read_up_to(4)?.try_into().map_or(u64::MAX, |bytes| u32::from_be_bytes(bytes).into());
        let request = source.read_up_to(length)?;
        if (request.len() as u64) < length {
            builder.warn("The file ends in the middle of a request, so it is cut short and later samples are missing.");
            break;
        }
        let (limit, within) = (builder.limits.max_unpacked, source.within.clone());
        read_requests(&mut InputStream::open(Box::new(Cursor::new(request)), limit, within)?, builder)?;
    }
    Ok(())
}

fn read_requests(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut resources, mut dictionary) = (Vec::new(), Dictionary::default());
    let explain = |error| match error {
        ImportError::Unreadable(problem) => damaged(&problem),
        error => error,
    };
    if !json::outermost_keys(source.fill_buf()?).is_empty() {
        // The collector's file exporter writes one request a line.
        let mut json = Reader::new(source, builder)?;
        while json.peek()? == Some(b'{') {
            json.object(|json, key| match key {
                "resourceProfiles" => json.array(|json| json.large().map(|resource| resources.push(resource))),
                "dictionary" => json.large().map(|tables| dictionary = tables),
                _ => json.skip(),
            })
            .map_err(explain)?;
            add(&std::mem::take(&mut resources), &std::mem::take(&mut dictionary), builder)?;
        }
        return json.finish(builder);
    }
    each_field(source, None, |number, value| match (number, value) {
        (RESOURCE, Value::Bytes(bytes)) => decode(bytes).map(|resource| resources.push(resource)),
        (DICTIONARY, Value::Bytes(_)) if !dictionary.string_table.is_empty() => {
            Err(ImportError::unreadable("it holds several requests, one after the other"))
        }
        (DICTIONARY, Value::Bytes(bytes)) => decode(bytes).map(|tables| dictionary = tables),
        _ => Ok(()),
    })
    .map_err(explain)?;
    renumber(&mut resources, &dictionary, builder);
    add(&resources, &dictionary, builder)
}

/// Protocol 1.10 gave new numbers to a sample's fields, and a file does not say which numbering it uses. The wire types
/// do not tell either, since a list of one value can look like a link. So this tries both numberings. If only the older
/// numbering makes every sample refer to entries that the dictionary has, the fields are moved to their places in 1.10.
fn renumber(resources: &mut [ResourceProfiles], dictionary: &Dictionary, builder: &mut Builder) {
    let profiles =
        resources.iter_mut().flat_map(|resource| &mut resource.scope_profiles).flat_map(|scope| &mut scope.profiles);
    let samples: Vec<&mut Sample> = profiles.flat_map(|profile| &mut profile.samples).collect();
    let fits = |sample: &Sample, attributes: &[i64], link: &[i64], values: &[i64]| {
        attributes.iter().all(|&index| entry(&dictionary.attribute_table, index).is_ok())
            && link.len() <= 1
            && link.iter().all(|&index| index == 0 || entry(&dictionary.link_table, index).is_ok())
            && values.len() + sample.timestamps_unix_nano.len() > 0
    };
    let is_newer = samples.iter().all(|it| fits(it, &it.attribute_indices, &it.field_3, &it.values));
    let is_older = samples.iter().all(|it| fits(it, &it.field_3, &it.values, &it.attribute_indices));
    if is_older && !is_newer {
        for sample in samples {
            sample.values = std::mem::replace(&mut sample.attribute_indices, std::mem::take(&mut sample.field_3));
        }
    } else if is_older && samples.iter().all(|it| it.attribute_indices.len() == it.timestamps_unix_nano.len()) {
        builder.warn("The samples fit both protocol 1.10 and those before it, which number their fields differently. They are read as 1.10; a file in JSON leaves no doubt.");
    }
}

fn entry<T>(table: &[T], index: impl TryInto<usize>) -> Result<&T, ImportError> {
    index
        .try_into()
        .ok()
        .and_then(|index| table.get(index))
        .ok_or_else(|| damaged("it refers to an entry that its dictionary lacks"))
}

impl Dictionary {
    fn text(&self, index: u32) -> Result<&str, ImportError> {
        entry(&self.string_table, index).map(String::as_str)
    }

    fn value(&self, value: Option<&AnyValue>) -> Result<String, ImportError> {
        let Some(value) = value else { return Ok(String::new()) };
        Ok(match value {
            AnyValue { int_value: Some(number), .. } => number.to_string(),
            AnyValue { double_value: Some(number), .. } => number.to_string(),
            AnyValue { bool_value: Some(flag), .. } => flag.to_string(),
            AnyValue { array_value: Some(array), .. } => {
                let items = array.values.iter().take(MAX_ITEMS_IN_A_LABEL).map(|item| self.value(Some(item)));
                items.collect::<Result<Vec<_>, _>>()?.join(", ")
            }
            _ => format!("{}{}", value.string_value, self.text(value.string_value_strindex)?),
        })
    }

    fn attribute(&self, index: impl TryInto<usize>) -> Result<(&str, String), ImportError> {
        let attribute = entry(&self.attribute_table, index)?;
        Ok((self.text(attribute.key_strindex)?, self.value(attribute.value.as_ref())?))
    }

    /// The stack of each entry of `stack_table`.
    fn stacks(&self, builder: &mut Builder) -> Result<Vec<StackId>, ImportError> {
        let frames = (0..self.location_table.len() as u32)
            .map(|index| self.frames(index, builder))
            .collect::<Result<Vec<_>, _>>()?;
        let stacks = self.stack_table.iter().map(|stack| {
            stack.location_indices.iter().rev().try_fold(StackId::ROOT, |above, &index| {
                Ok(builder.tree.extend(above, entry(&frames, index)?.iter().copied()))
            })
        });
        stacks.collect()
    }

    /// A location's frames, outermost first.
    fn frames(&self, index: u32, builder: &mut Builder) -> Result<Vec<FrameId>, ImportError> {
        let location = entry(&self.location_table, index)?;
        let attributes =
            location.attribute_indices.iter().map(|&index| self.attribute(index)).collect::<Result<Vec<_>, _>>()?;
        let kind = match attributes.iter().find(|(key, _)| *key == "profile.frame.type").map_or("", |(_, kind)| kind) {
            "kernel" => Kind::Os,
            "cpython" => Kind::Python,
            "v8js" => Kind::Js,
            "jvm" => Kind::Jvm,
            _ => Kind::Other,
        };
        let mut place = FrameSpec { address: location.address, kind, ..FrameSpec::default() };
        if let Some(mapping) = self.mapping_table.get(location.mapping_index as usize) {
            let attributes = mapping.attribute_indices.iter().filter_map(|&index| self.attribute(index).ok());
            let mut build_ids = attributes.filter(|(key, _)| *key == "process.executable.build_id.gnu");
            let build_id = build_ids.next().map(|(_, build_id)| build_id).unwrap_or_default();
            place.path = self.text(mapping.filename_strindex)?;
            place.mapping = builder.mapping(
                place.path,
                &build_id,
                mapping.memory_start.wrapping_sub(mapping.file_offset),
                Offsets::InFile,
            );
        }
        let specs = location.lines.iter().rev().map(|line| {
            let function = entry(&self.function_table, line.function_index)?;
            let symbol = self.text(if function.system_name_strindex == 0 {
                function.name_strindex
            } else {
                function.system_name_strindex
            })?;
            Ok(FrameSpec {
                symbol,
                file: self.text(function.filename_strindex)?,
                line: line.line.try_into().unwrap_or(0),
                ..place
            })
        });
        specs
            .chain(location.lines.is_empty().then_some(Ok(place)))
            .map(|spec| spec.map(|spec| builder.frame(frame_text::classify(spec))))
            .collect()
    }
}

fn add(resources: &[ResourceProfiles], dictionary: &Dictionary, builder: &mut Builder) -> Result<(), ImportError> {
    let stacks = dictionary.stacks(builder)?;
    let mut attribute_labels = HashMap::default();
    for resource in resources {
        let mut shared = HashMap::default();
        for pair in resource.resource.iter().flat_map(|resource| &resource.attributes) {
            let key = if pair.key.is_empty() { dictionary.text(pair.key_strindex)? } else { &pair.key };
            shared.insert(key, label(key, &dictionary.value(pair.value.as_ref())?, builder));
        }
        for profile in resource.scope_profiles.iter().flat_map(|scope| &scope.profiles) {
            let kind = profile.sample_type.as_ref().ok_or_else(|| damaged("a profile has no sample type"))?;
            let (name, (unit, factor)) =
                (dictionary.text(kind.type_strindex)?, Unit::parse(dictionary.text(kind.unit_strindex)?));
            let metric = builder.metric(name, unit);
            builder.default_metric = builder.default_metric.or(matches!(name, "samples" | "cpu").then_some(metric));
            // These are pprof's names for the two.
            for (key, value) in [("time_nanos", profile.time_unix_nano), ("duration_nanos", profile.duration_nano)] {
                if value != 0 {
                    builder.about.metadata.entry(key.into()).or_insert_with(|| value.to_string());
                }
            }
            for sample in &profile.samples {
                let mut pairs = shared.clone();
                for &index in &sample.attribute_indices {
                    let (key, pair) = match attribute_labels.entry(index) {
                        Entry::Occupied(known) => *known.get(),
                        Entry::Vacant(unknown) => {
                            let (key, value) = dictionary.attribute(index)?;
                            *unknown.insert((key, label(key, &value, builder)))
                        }
                    };
                    pairs.insert(key, pair);
                }
                let labels = Builder::labels_of_ids(pairs.into_values());
                let stack = *entry(&stacks, sample.stack_index)?;
                add_values(sample, &labels, stack, metric, factor, builder);
            }
        }
    }
    Ok(())
}

/// One of the file's samples holds a list of values and a list of times. If it has no values, each time counts 1.
fn add_values(sample: &Sample, labels: &Labels, stack: StackId, metric: MetricId, factor: f64, builder: &mut Builder) {
    let (values, times) = (&sample.values, &sample.timestamps_unix_nano);
    if !values.is_empty() && !times.is_empty() && values.len() != times.len() {
        builder.warn("Some samples have more or fewer values than times. Their values are what counts.");
    }
    let count = if values.is_empty() { times.len() } else { values.len() };
    for index in 0..count {
        let time = times.get(index).map(|&time| time as i64);
        let weight = values.get(index).map_or(1.0, |&value| value as f64 * factor);
        builder.sample(labels, stack, time, &[(metric, weight)]);
    }
}

/// An attribute as a label, under the key that other formats use for it.
fn label(key: &str, value: &str, builder: &mut Builder) -> (StringId, StringId) {
    let key = match key {
        "thread.name" => "thread",
        "process.pid" => "process",
        key => key,
    };
    (builder.text(key), builder.text(value))
}
