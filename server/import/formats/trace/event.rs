//! One trace event.

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use smallvec::SmallVec;
use xxhash_rust::xxh3::xxh3_64;

use crate::import::read::json::{Fields, RawJson, ShortKey};
use crate::profile::build::edges::NameId;

/// If a key is repeated, its last value counts.
#[derive(Default)]
pub struct Event<'a> {
    pub phase: Option<RawJson<'a>>,
    pub category: Option<RawJson<'a>>,
    pub name: Option<RawJson<'a>>,
    pub pid: Option<RawJson<'a>>,
    pub tid: Option<RawJson<'a>>,
    pub ts: Option<RawJson<'a>>,
    pub dur: Option<RawJson<'a>>,
    pub id: Option<RawJson<'a>>,
    /// `{"local": id}` or `{"global": id}`, in place of `id`.
    pub id2: Option<RawJson<'a>>,
    /// Tells equal ids apart.
    pub scope: Option<RawJson<'a>>,
    /// A sample's entry in `stackFrames`, and its weight.
    pub sf: Option<RawJson<'a>>,
    pub weight: Option<RawJson<'a>>,
    pub args: Arguments<'a>,
}

/// Where the value of a key goes.
enum Field<'event, 'a> {
    Single(&'event mut Option<RawJson<'a>>),
    Arguments(&'event mut Arguments<'a>),
    Ignored,
}

impl<'a> Event<'a> {
    /// Fills an empty event. It gives the same as serde does, and is quicker.
    #[inline(always)]
    pub fn read_fields(&mut self, fields: &mut Fields<'a>) -> Option<()> {
        fields.object(
            #[inline(always)]
            |fields, _, key| match self.field(key) {
                Field::Single(field) => fields.value().map(|value| *field = (value.raw() != "null").then_some(value)),
                Field::Arguments(Arguments(entries)) => {
                    entries.clear();
                    fields.object(
                        #[inline(always)]
                        |fields, key, _| fields.value().map(|value| entries.push((key, value))),
                    )
                }
                Field::Ignored => fields.value().map(drop),
            },
        )
    }

    #[inline(always)]
    fn field(&mut self, key: ShortKey) -> Field<'_, 'a> {
        Field::Single(match key {
            _ if key == const { ShortKey::new(b"ph") } => &mut self.phase,
            _ if key == const { ShortKey::new(b"cat") } => &mut self.category,
            _ if key == const { ShortKey::new(b"name") } => &mut self.name,
            _ if key == const { ShortKey::new(b"pid") } => &mut self.pid,
            _ if key == const { ShortKey::new(b"tid") } => &mut self.tid,
            _ if key == const { ShortKey::new(b"ts") } => &mut self.ts,
            _ if key == const { ShortKey::new(b"dur") } => &mut self.dur,
            _ if key == const { ShortKey::new(b"id") } => &mut self.id,
            _ if key == const { ShortKey::new(b"id2") } => &mut self.id2,
            _ if key == const { ShortKey::new(b"scope") } => &mut self.scope,
            _ if key == const { ShortKey::new(b"sf") } => &mut self.sf,
            _ if key == const { ShortKey::new(b"weight") } => &mut self.weight,
            _ if key == const { ShortKey::new(b"args") } => return Field::Arguments(&mut self.args),
            _ => return Field::Ignored,
        })
    }

    pub fn name_id(&self) -> Option<NameId> {
        let name = bare(self.name);
        (!name.is_empty()).then(|| xxh3_64(name.as_bytes()) as NameId)
    }
}

impl<'de> Deserialize<'de> for Event<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(EventVisitor)
    }
}

struct EventVisitor;

impl<'de> Visitor<'de> for EventVisitor {
    type Value = Event<'de>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an event")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut event = Event::default();
        while let Some(key) = map.next_key::<RawJson>()? {
            match event.field(ShortKey::new(key.text().as_bytes())) {
                Field::Single(field) => *field = map.next_value()?,
                Field::Arguments(arguments) => *arguments = map.next_value()?,
                Field::Ignored => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(event)
    }
}

/// Empty if the field is absent.
pub fn bare<'a>(field: Option<RawJson<'a>>) -> &'a str {
    field.map_or("", RawJson::bare)
}

/// Names and values, in the file's order.
#[derive(Default)]
pub struct Arguments<'a>(pub SmallVec<[(RawJson<'a>, RawJson<'a>); 4]>);

impl<'a> Arguments<'a> {
    #[inline(always)]
    pub fn get(&self, name: &str) -> Option<RawJson<'a>> {
        let is_named = |key: RawJson| key.raw().len() == name.len() + 2 && key.bare() == name;
        self.0.iter().find(|&&(key, value)| is_named(key) && value.raw() != "null").map(|&(_, value)| value)
    }

    /// The arguments that `keeps` chooses by name, as a JSON object. Empty if there are none.
    pub fn to_json(&self, keeps: impl Fn(&str) -> bool) -> String {
        let mut json = String::new();
        for (key, value) in self.0.iter().filter(|(key, _)| keeps(key.bare())) {
            if json.is_empty() {
                json.reserve(self.0.iter().map(|(key, value)| key.raw().len() + value.raw().len() + 3).sum());
            }
            json.push(if json.is_empty() { '{' } else { ',' });
            json.push_str(key.raw());
            json.push(':');
            json.push_str(value.raw());
        }
        if !json.is_empty() {
            json.push('}');
        }
        json
    }
}

/// Some recorders write `null`, a number, or Chrome's `"__stripped__"`, in place of an object.
impl<'de> Deserialize<'de> for Arguments<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ArgumentsVisitor)
    }
}

struct ArgumentsVisitor;

impl<'de> Visitor<'de> for ArgumentsVisitor {
    type Value = Arguments<'de>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("an object of arguments")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut entries = SmallVec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(Arguments(entries))
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<Self::Value, S::Error> {
        IgnoredAny.visit_seq(items).map(|_| Arguments::default())
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(Arguments::default())
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(Arguments::default())
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Arguments::default())
    }
}
