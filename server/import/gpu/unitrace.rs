//! The device timeline that Intel's unitrace prints, and how unitrace names work in any of its formats.

use std::sync::LazyLock;

use regex::Regex;

use super::{DeviceWork, Join, device_frame, dimensions};
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::each_line;
use crate::profile::{Builder, ImportError, LaunchConfig};

pub const NOT_WORK: &str = "barriers and event resets, which are not device work";

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^\s*Thread \d+ Device (\S+) : "?(.*?)"? \[ns\] \d+ \((?:append|queued)\) \d+ \(submit\) (\d+) \(start\) (\d+) \(end\)"#).expect("the expression is valid")
});

pub fn is_work(name: &str) -> bool {
    !["Barrier", "EventReset", "SignalEvent", "WaitOnEvents"]
        .iter()
        .any(|word| name.starts_with("zeCommandList") && name.contains(word))
}

/// From a name that ends in `[SIMD32 {groups} {group size}]`.
pub fn config(name: &str) -> LaunchConfig {
    let mut shapes = name.rsplit_once("[SIMD").map_or("", |(_, shapes)| shapes).split('{').skip(1).map(dimensions);
    LaunchConfig { grid: shapes.next().flatten(), block: shapes.next().flatten(), ..LaunchConfig::default() }
}

pub fn recognise(head: &Head) -> bool {
    head.lines().any(|line| line.contains("(submit)") && LINE.is_match(line))
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut join = Join::default();
    each_line(source, builder.limits.max_line, |line, _| {
        let fields = LINE.captures(line).map(|found| found.extract().1);
        match fields.and_then(|[device, name, start, end]| Some((device, name, start.parse().ok()?, end.parse().ok()?)))
        {
            Some((_, name, ..)) if !is_work(name) => builder.skip(NOT_WORK, 1),
            Some((device, name, start, end)) => {
                let work = DeviceWork {
                    start,
                    end,
                    frame: device_frame(builder, name),
                    config: builder.launch_config(config(name)),
                    ..DeviceWork::default()
                };
                join.streams.entry(builder.labels([("device", device)])).or_default().push(work);
            }
            None => builder.skip(
                "timeline lines that are cut off",
                (!line.is_empty() && "Thread ".starts_with(&line[..line.floor_char_boundary(7)])).into(),
            ),
        }
        Ok(())
    })?;
    join.finish(builder);
    Ok(())
}
