//! The stack of every goroutine, as `?debug=2`, a panic and `SIGQUIT` print them.
//!
//! ```text
//! goroutine 25 [chan receive, 3 minutes]:
//! main.(*Queue).Wait(0xc000010018, {0x0, 0x0})
//!     /src/app/queue.go:57 +0x11c
//! created by main.main in goroutine 1
//!     /src/app/main.go:69 +0x34
//! ```

use super::plain;
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::each_line;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Kind, Unit};

/// If the line starts a goroutine, that goroutine's state: `chan receive` for `goroutine 25 [chan receive, 3 minutes]:`.
fn parse_heading(line: &str) -> Option<&str> {
    let (id, facts) = line.strip_prefix("goroutine ")?.strip_suffix("]:")?.split_once(" [")?;
    id.starts_with(|c: char| c.is_ascii_digit()).then(|| facts.split([',', '{']).next())?
}

pub fn recognise(head: &Head) -> bool {
    head.is_text() && head.lines().any(|line| parse_heading(plain(line).trim()).is_some())
}

struct Goroutine {
    state: String,
    /// Leaf first.
    frames: Vec<FrameId>,
    /// False from `created by` on. The lines after that are about other goroutines.
    is_in_own_stack: bool,
}

#[derive(Default)]
struct Reader {
    goroutine: Option<Goroutine>,
    /// The previous line. It turns out to be a call if the next line is a source position, such as `/src/main.go:69`.
    possible_call: Option<String>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut reader = Reader::default();
    each_line(source, builder.limits.max_line, |line, _| {
        reader.read_line(plain(line).trim(), builder);
        Ok(())
    })?;
    reader.end_goroutine(builder);
    Ok(())
}

impl Reader {
    fn read_line(&mut self, line: &str, builder: &mut Builder) {
        if line.is_empty() {
            return;
        }
        if let Some(state) = parse_heading(line) {
            self.end_goroutine(builder);
            let state = state.trim_end_matches(" labels:").trim().into();
            self.goroutine = Some(Goroutine { state, frames: Vec::new(), is_in_own_stack: true });
            return;
        }
        // An offset, and with `GOTRACEBACK=system` the frame's registers, may follow the place.
        let place =
            [" +0x", " fp=0x", " pc=0x"].iter().fold(line, |line, start| line.split(start).next().unwrap_or(line));
        // A line of a log, such as `listening on 127.0.0.1:8080`, can end like a place.
        let is_source =
            |file: &str| file.contains(['/', '\\', '<', '?']) && !file.contains("://") || file.ends_with(".go");
        let position = frame_text::source_position(place).filter(|&(file, _)| is_source(file));
        match (&mut self.goroutine, position, &self.possible_call) {
            (Some(goroutine), Some((file, line)), Some(call)) => {
                goroutine.is_in_own_stack &= !call.starts_with("created by ");
                if goroutine.is_in_own_stack {
                    let symbol =
                        call.strip_suffix(')').and_then(|call| call.rsplit_once('(')).map_or(&**call, |(name, _)| name);
                    goroutine.frames.push(builder.frame(FrameSpec {
                        file,
                        line,
                        ..FrameSpec::named(symbol, Kind::Native)
                    }));
                }
                self.possible_call = None;
            }
            (Some(goroutine), ..) if line.starts_with("[originating from goroutine") || line == "runtime stack:" => {
                goroutine.is_in_own_stack = false
            }
            (Some(goroutine), ..) if line.starts_with("...") && line.ends_with("elided...") => {
                if goroutine.is_in_own_stack {
                    goroutine.frames.push(builder.frame(FrameSpec::named("(frames left out by Go)", Kind::Other)));
                }
            }
            _ => {
                let passed = self.possible_call.replace(line.into());
                builder.skip(NO_FRAME, passed.is_some().into());
            }
        }
    }

    fn end_goroutine(&mut self, builder: &mut Builder) {
        builder.skip(NO_FRAME, self.possible_call.take().is_some().into());
        let Some(Goroutine { state, frames, .. }) = self.goroutine.take() else { return };
        let (labels, metric) = (builder.labels([("state", state)]), builder.metric("goroutine", Unit::Count));
        let stack = builder.stack(frames.into_iter().rev());
        builder.sample(&labels, stack, None, &[(metric, 1.0)]);
    }
}

const NO_FRAME: &str = "lines that are no part of a goroutine's stack";
