//! The arguments that the recorder gave a block of the timeline.

use serde::Serialize;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::Report;
use crate::profile::{ArgumentsId, SeriesId, StackId, TimeRange};
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::query::arguments::of_block;
use crate::view::{Request, ViewError};

pub static REPORT: Report<BlockEvents> = Report::new(
    "arguments",
    "Get the arguments of a block of the timeline",
    "The events that have just these times",
    |request, block| arguments(request, block.count("track"), &(block.number("start")..block.number("end"))),
)
.with_arguments(&of_block(i64::MIN));

const MAX_EVENTS: usize = 100;

#[derive(Serialize, ToSchema)]
pub struct BlockEvents {
    /// How many events of the track have just these times. The first 100 are listed, outermost first.
    pub count: usize,
    pub events: Vec<BlockEvent>,
}

#[derive(Serialize, ToSchema)]
pub struct BlockEvent {
    /// As the timeline shows it.
    pub name: String,
    /// As the file has them, without the ids that only tie events together.
    #[schema(value_type = Object)]
    pub arguments: Box<RawValue>,
}

enum Subject<'a> {
    Frame(DisplayId),
    Marker(&'a str),
}

pub fn arguments(request: &Request, track: usize, block: &TimeRange) -> Result<BlockEvents, ViewError> {
    let frames = DisplayFrames::for_graph(request)?;
    let (profile, budget) = (&request.main.profile, &request.budget);
    let innermost = |stack: StackId| Subject::Frame(frames.innermost(&frames.samples.main, stack));
    profile.arguments.decoded(budget)?;
    profile.annotations.decoded(budget)?;
    let mut found: Vec<(Subject, ArgumentsId)> = Vec::new();
    if let Some(series) = profile.recorded_series().get(track) {
        series.prepare_calls(budget)?;
        let series = profile.unpacked(SeriesId::at(track));
        budget.spend(series.calls().len() + series.activities().len())?;
        let calls = series.calls().iter().filter(|call| (call.start..call.end) == *block);
        found.extend(calls.map(|call| (innermost(call.stack), call.arguments)));
        let timed_rows = 0..if series.is_timed() { series.activities().len() } else { 0 };
        let rows = timed_rows.filter(|&row| (series.starts()[row]..series.end(row)) == *block);
        found.extend(rows.map(|row| (innermost(series.stacks()[row]), series.activities()[row].arguments)));
    } else if let Some(track) = profile.annotations.marker_tracks.get(track - profile.recorded_series().len()) {
        budget.spend(track.markers.len())?;
        let markers = track.markers.iter().filter(|marker| (marker.start..marker.end) == *block);
        found.extend(markers.map(|marker| (Subject::Marker(profile.text(marker.name)), marker.arguments)));
    }
    found.retain(|(subject, _)| !matches!(subject, Subject::Frame(DisplayId::HIDDEN)));
    let describe = |(subject, arguments): &(Subject, ArgumentsId)| {
        let name = match *subject {
            Subject::Frame(frame) => budget.copy(&frames.name(frame)?)?,
            Subject::Marker(name) => budget.copy(name)?,
        };
        let json = if *arguments == ArgumentsId::NONE { "{}" } else { profile.arguments_of(*arguments) };
        let arguments = RawValue::from_string(budget.copy(json)?).expect("the importer has parsed these arguments");
        Ok(BlockEvent { name, arguments })
    };
    Ok(BlockEvents {
        count: found.len(),
        events: found.iter().take(MAX_EVENTS).map(describe).collect::<Result<_, ViewError>>()?,
    })
}
