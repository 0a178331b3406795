//! The text that Go's `net/http/pprof` gives with `?debug=1` and `?debug=2`.

pub mod counts;
pub mod goroutines;

use std::borrow::Cow;

/// A line without the colour codes of a terminal, and without the non-breaking spaces of a web page.
fn plain(line: &str) -> Cow<'_, str> {
    const SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];
    if line.is_ascii() && !line.contains('\x1b') {
        return line.into();
    }
    anstream::adapter::strip_str(line).to_string().replace(SPACES, " ").into()
}
