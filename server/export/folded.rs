use std::collections::hash_map::Entry;
use std::io::Write;

use foldhash::HashMap;

use super::stacks::{ExportError, ExportedView, exported_name};
use crate::profile::Amount;
use crate::view::engine::display::DisplayId;

struct WrittenFrame {
    frame: DisplayId,
    /// The byte offset in the line at which the frame's name ends.
    end: usize,
}

/// A comparison has the base's count first, as differential flame graphs do.
pub fn write(exported: &mut ExportedView, out: &mut dyn Write) -> Result<(), ExportError> {
    let (frames, samples) = (exported.frames, &exported.frames.samples);
    let mut names: HashMap<DisplayId, String> = HashMap::default();
    // Consecutive stacks share most of their frames, so only the end of the line is written anew.
    let (mut line, mut written) = (String::new(), Vec::<WrittenFrame>::new());
    exported.each_stack(|stack, weight| {
        let shared = written.iter().zip(stack).take_while(|(old, new)| old.frame == **new).count();
        let old_length = line.len();
        let kept_length = written[..shared].last().map_or(0, |frame| frame.end);
        written.truncate(shared);
        line.truncate(kept_length);
        samples.budget.release(old_length - kept_length);
        for &frame in &stack[shared..] {
            let name = match names.entry(frame) {
                Entry::Occupied(known) => known.into_mut(),
                // The format has no escapes, so characters that would end a frame or a line are replaced.
                Entry::Vacant(new) => {
                    let name = exported_name(frames, frame)?.replace(';', ":").replace(char::is_control, " ");
                    new.insert(samples.budget.copy(&name)?)
                }
            };
            let separator = if written.is_empty() { "" } else { ";" };
            samples.budget.hold(separator.len() + name.len())?;
            line.extend([separator, name]);
            written.push(WrittenFrame { frame, end: line.len() });
        }
        samples.budget.spend_on_text(&line)?;
        match samples.base {
            Some(_) => writeln!(out, "{line} {} {}", Amount(weight.base), Amount(weight.main))?,
            None => writeln!(out, "{line} {}", Amount(weight.main))?,
        }
        Ok(())
    })
}
