//! One trace event, with the arguments that some recorder gives a meaning.

use serde::Deserialize;

use crate::import::read::decimal;
use crate::import::read::json::Loose;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event<'a> {
    #[serde(borrow)]
    pub ph: Option<Loose<'a>>,
    pub cat: Option<Loose<'a>>,
    pub name: Option<Loose<'a>>,
    pub pid: Option<Loose<'a>>,
    pub tid: Option<Loose<'a>>,
    pub ts: Option<Loose<'a>>,
    pub dur: Option<Loose<'a>>,
    pub id: Option<Loose<'a>>,
    /// A sample's entry in `stackFrames`, and its weight.
    pub sf: Option<Loose<'a>>,
    pub weight: Option<Loose<'a>>,
    #[serde(deserialize_with = "arguments")]
    pub args: Arguments<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Arguments<'a> {
    /// A thread's or process's name.
    #[serde(borrow)]
    pub name: Option<Loose<'a>>,
    /// Chrome: a V8 profile, or a piece of one.
    pub data: Option<Loose<'a>>,
    /// unitrace: the flow that leads here.
    pub id: Option<Loose<'a>>,

    // Kineto
    pub correlation: Option<Loose<'a>>,
    pub device: Option<Loose<'a>>,
    pub stream: Option<Loose<'a>>,
    pub grid: Option<Loose<'a>>,
    pub block: Option<Loose<'a>>,
    #[serde(rename = "registers per thread")]
    pub registers: Option<Loose<'a>>,
    #[serde(rename = "shared memory")]
    pub shared_memory: Option<Loose<'a>>,
    #[serde(rename = "Call stack")]
    pub call_stack: Option<Loose<'a>>,

    // XLA
    pub correlation_id: Option<Loose<'a>>,
    pub kernel_details: Option<Loose<'a>>,
    pub hlo_module: Option<Loose<'a>>,
    pub hlo_op: Option<Loose<'a>>,

    // rocprof cuts `ts` and `dur` to whole microseconds.
    #[serde(rename = "BeginNs")]
    pub begin_nanos: Option<Loose<'a>>,
    #[serde(rename = "DurationNs")]
    pub duration_nanos: Option<Loose<'a>>,
}

/// Some recorders write `null`, or Chrome's `"__stripped__"`, in place of an object.
fn arguments<'de: 'a, 'a, D: serde::Deserializer<'de>>(input: D) -> Result<Arguments<'a>, D::Error> {
    struct Visitor;

    impl<'de> serde::de::Visitor<'de> for Visitor {
        type Value = Arguments<'de>;

        fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
            out.write_str("an object of arguments")
        }

        fn visit_map<M: serde::de::MapAccess<'de>>(self, map: M) -> Result<Self::Value, M::Error> {
            Arguments::deserialize(serde::de::value::MapAccessDeserializer::new(map))
        }

        fn visit_seq<S: serde::de::SeqAccess<'de>>(self, items: S) -> Result<Self::Value, S::Error> {
            serde::de::IgnoredAny.visit_seq(items).map(|_| Arguments::default())
        }

        fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
            Ok(Arguments::default())
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Arguments::default())
        }
    }
    input.deserialize_any(Visitor)
}

/// Empty if the field is absent.
pub fn bare<'a>(field: Option<Loose<'a>>) -> &'a str {
    field.map_or("", Loose::bare)
}

impl Event<'_> {
    /// sycl-prof quotes every number.
    pub fn is_sycl(&self) -> bool {
        matches!(bare(self.cat), "SYCL" | "API" | "Plugin") && self.ts.is_some_and(|time| time.raw().starts_with('"'))
    }

    /// Times are microseconds whatever `displayTimeUnit` says, but sycl-prof's whole numbers are
    /// nanoseconds since 1970.
    pub fn start(&self) -> Option<i64> {
        let time = bare(self.ts);
        let is_nanos = time.len() >= 19 && !time.contains('.') && self.is_sycl();
        self.args.begin_nanos.and_then(Loose::parse).or_else(|| decimal::scaled(time, if is_nanos { 0 } else { 3 }))
    }

    pub fn duration(&self) -> Option<i64> {
        self.args.duration_nanos.and_then(Loose::parse).or_else(|| decimal::scaled(bare(self.dur), 3))
    }
}
