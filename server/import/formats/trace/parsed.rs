//! What can be worked out from an event alone. This runs on every core, and leaves little to do in the file's order.

use super::dialects::{self, Dialect, kineto, operators};
use super::event::{Event, bare};
use super::role::Role;
use crate::import::gpu::CallKey;
use crate::import::read::json::RawJson;
use crate::import::read::text_hash::TextHash;
use crate::profile::LaunchConfig;

pub struct ParsedEvent<'a> {
    pub event: Event<'a>,
    pub start: Option<i64>,
    /// For an `X` or `B` event. Its role is the one that it has in a PyTorch trace.
    pub span: Option<ParsedSpan<'a>>,
}

impl<'a> ParsedEvent<'a> {
    #[inline]
    pub fn new(event: Event<'a>) -> Self {
        let is_span = matches!(bare(event.phase), "X" | "B");
        let span = is_span.then(|| ParsedSpan::new(&event, dialects::role(&event, Some(Dialect::Kineto))));
        Self { start: dialects::start(&event), span, event }
    }
}

pub struct ParsedSpan<'a> {
    pub role: Role,
    pub duration: Option<i64>,
    pub name: TextHash,
    /// A JSON object, or empty.
    pub arguments: String,
    pub call: Option<CallKey>,
    pub step: Option<i64>,
    pub has_inputs: bool,
    pub call_stack: Option<RawJson<'a>>,
    /// For a span that may be on a device.
    pub config: Option<Box<LaunchConfig>>,
}

impl<'a> ParsedSpan<'a> {
    #[inline]
    pub fn new(event: &Event<'a>, role: Role) -> Self {
        Self {
            role,
            duration: dialects::duration(event),
            name: TextHash::of(event.name.map_or("", RawJson::raw).as_bytes()),
            arguments: dialects::arguments_json(event),
            call: dialects::correlation(event).map(CallKey::of),
            step: if matches!(role, Role::Device | Role::Python) { None } else { dialects::step(event) },
            has_inputs: matches!(role, Role::Operator | Role::Annotation) && operators::has_inputs(event),
            call_stack: kineto::call_stack(event),
            config: matches!(role, Role::Device | Role::Unknown).then(|| Box::new(dialects::launch_config(event))),
        }
    }
}
