//! OpenTelemetry profiles, in the revisions with one dictionary that holds the stacks (1.8 and later).

use std::io::BufRead;

use foldhash::HashMap;

use super::json::{self, Reader};
use super::otlp_messages::{AnyValue, Dictionary, ResourceProfiles};
use super::protobuf::{Value, decode, each_field, peek};
use super::{Head, Source, frame_text};
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, StackId, Unit};

const RESOURCE: u64 = 1;
const DICTIONARY: u64 = 2;

fn fields(bytes: &[u8], wanted: u64) -> impl Iterator<Item = &[u8]> {
    peek(bytes).map_while(|field| field).filter_map(move |(number, value)| match value {
        Value::Bytes(inner) if number == wanted => Some(inner),
        _ => None,
    })
}

/// Resources hold scopes, which hold profiles, which hold samples.
pub fn recognise(head: &Head) -> bool {
    let first = matches!(peek(head.bytes).next(), Some(Some((RESOURCE, Value::Bytes(_)))));
    let has_profile = || {
        fields(head.bytes, RESOURCE)
            .flat_map(|it| fields(it, 2))
            .flat_map(|it| fields(it, 2))
            .any(|it| fields(it, 1).next().is_some())
    };
    head.has_key(&["resourceProfiles", "dictionary"]) || first && !head.is_text() && has_profile()
}

fn damaged(what: &str) -> ImportError {
    ImportError::unreadable(format_args!(
        "this OpenTelemetry profile is damaged, cut short or of a revision before 1.8: {what}; export it again with a current collector"
    ))
}

pub fn read(source: &mut Source, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut resources, mut dictionary) = (Vec::new(), Dictionary::default());
    if !json::outermost_keys(source.fill_buf()?).is_empty() {
        // The collector's file exporter writes one request a line.
        let mut json = Reader::new(source, builder)?;
        while json.peek()? == Some(b'{') {
            json.object(|json, key| match key {
                "resourceProfiles" => json.array(|json| json.large().map(|resource| resources.push(resource))),
                "dictionary" => json.large().map(|tables| dictionary = tables),
                _ => json.skip(),
            })?;
            add(&std::mem::take(&mut resources), &std::mem::take(&mut dictionary), builder)?;
        }
        return json.finish(builder);
    }
    // A list is packed and a link is a plain number, so field 3 or 4 of any sample tells the revision.
    let mut is_older = None;
    each_field(source, None, |number, value| {
        match (number, value) {
            (RESOURCE, Value::Bytes(bytes)) => {
                let samples =
                    fields(bytes, 2).flat_map(|scope| fields(scope, 2)).flat_map(|profile| fields(profile, 2));
                is_older = is_older.or_else(|| {
                    samples.flat_map(|sample| peek(sample).map_while(|field| field)).find_map(|field| match field {
                        (3, Value::Bytes(_)) | (4, Value::Number(_)) => Some(true),
                        (4, Value::Bytes(_)) | (3, Value::Number(_)) => Some(false),
                        _ => None,
                    })
                });
                resources.push(decode(bytes).map_err(|error| damaged(&error.to_string()))?);
            }
            (DICTIONARY, Value::Bytes(_)) if !dictionary.string_table.is_empty() => {
                return Err(damaged("it holds several requests, one after the other"));
            }
            (DICTIONARY, Value::Bytes(bytes)) => {
                dictionary = decode(bytes).map_err(|error| damaged(&error.to_string()))?
            }
            _ => {}
        }
        Ok(())
    })?;
    let profiles = resources
        .iter_mut()
        .flat_map(|resource: &mut ResourceProfiles| &mut resource.scope_profiles)
        .flat_map(|scope| &mut scope.profiles);
    let mut samples: Vec<_> = profiles.flat_map(|profile| &mut profile.samples).collect();
    // Failing that, field 2 holds attributes only if it can: a sample needs values or times.
    let may_be_newer = samples.iter().all(|sample| {
        !sample.timestamps_unix_nano.is_empty()
            && sample.attribute_indices.iter().all(|&index| (index as usize) < dictionary.attribute_table.len())
    });
    if is_older.unwrap_or(!may_be_newer) {
        samples.iter_mut().for_each(|sample| {
            sample.values = std::mem::replace(&mut sample.attribute_indices, std::mem::take(&mut sample.third))
        });
    }
    add(&resources, &dictionary, builder)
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
        let other = value.int_value.map(|number| number.to_string()).or(value.bool_value.map(|flag| flag.to_string()));
        Ok(other.unwrap_or(format!("{}{}", value.string_value, self.text(value.string_value_strindex)?)))
    }

    fn attribute(&self, index: impl TryInto<usize>) -> Result<(&str, String), ImportError> {
        let attribute = entry(&self.attribute_table, index)?;
        Ok((self.text(attribute.key_strindex)?, self.value(attribute.value.as_ref())?))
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
        let path = self
            .mapping_table
            .get(location.mapping_index as usize)
            .map_or(Ok(""), |mapping| self.text(mapping.filename_strindex))?;
        let place = FrameSpec { path, address: location.address, kind, ..FrameSpec::default() };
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
    let frames = (0..dictionary.location_table.len() as u32)
        .map(|index| dictionary.frames(index, builder))
        .collect::<Result<Vec<_>, _>>()?;
    let stacks = dictionary.stack_table.iter().map(|stack| {
        stack.location_indices.iter().rev().try_fold(StackId::ROOT, |above, &index| {
            Ok(builder.tree.extend(above, entry(&frames, index)?.iter().copied()))
        })
    });
    let stacks = stacks.collect::<Result<Vec<StackId>, ImportError>>()?;
    for resource in resources {
        let mut shared = HashMap::default();
        for pair in resource.resource.iter().flat_map(|resource| &resource.attributes) {
            shared.insert(
                if pair.key.is_empty() { dictionary.text(pair.key_strindex)? } else { &pair.key },
                dictionary.value(pair.value.as_ref())?,
            );
        }
        for profile in resource.scope_profiles.iter().flat_map(|scope| &scope.profiles) {
            let kind = profile.sample_type.as_ref().ok_or_else(|| damaged("a profile has no sample type"))?;
            let (name, (unit, factor)) =
                (dictionary.text(kind.type_strindex)?, Unit::parse(dictionary.text(kind.unit_strindex)?));
            let metric = builder.metric(name, unit);
            builder.default_metric = builder.default_metric.or(matches!(name, "samples" | "cpu").then_some(metric));
            for sample in &profile.samples {
                let mut pairs = shared.clone();
                sample
                    .attribute_indices
                    .iter()
                    .try_for_each(|&index| dictionary.attribute(index).map(|pair| pairs.extend([pair])))?;
                let labels = builder.labels(pairs.into_iter().map(|(key, value)| (label_key(key), value)));
                let (stack, values, times) =
                    (*entry(&stacks, sample.stack_index)?, &sample.values, &sample.timestamps_unix_nano);
                // Without values, each time counts 1.
                for at in 0..if values.is_empty() { times.len() } else { values.len() } {
                    let time = times.get(at).map(|&time| time as i64);
                    builder.sample(
                        &labels,
                        stack,
                        time,
                        &[(metric, values.get(at).map_or(1.0, |&value| value as f64 * factor))],
                    );
                }
            }
        }
    }
    Ok(())
}

fn label_key(key: &str) -> &str {
    match key {
        "thread.name" => "thread",
        "process.pid" => "process",
        key => key,
    }
}
