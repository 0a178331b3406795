//! The lines of `perf script`, whose fields vary with `-F` and with perf's version.

use crate::import::read::frame_text::{self, trailing_brackets};
use crate::profile::FrameSpec;

/// `comm pid/tid [cpu] seconds: period event: rest`. Any field may be missing.
#[derive(Debug, Default, PartialEq)]
pub struct Header<'a> {
    pub command: &'a str,
    pub pid: &'a str,
    pub tid: &'a str,
    pub time: Option<i64>,
    pub period: Option<f64>,
    pub event: &'a str,
    /// The only frame of a sample without a call chain, or a tracepoint's arguments.
    pub rest: &'a str,
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_thread(word: &str) -> bool {
    word.splitn(2, '/').all(|id| is_number(id) || id == "-1")
}

fn is_cpu(word: &str) -> bool {
    word.strip_prefix('[').and_then(|word| word.strip_suffix(']')).is_some_and(|cpu| is_number(cpu) || cpu == "-01")
}

/// simpleperf does not pad microseconds with zeros; `--ns` gives nine digits.
fn time(word: &str) -> Option<i64> {
    let (seconds, fraction) = word.strip_suffix(':')?.split_once('.')?;
    let scale = 10_i64.pow(9_u32.checked_sub(fraction.len().max(6) as u32)?);
    let fraction = is_number(fraction).then(|| fraction.parse::<i64>().ok())??;
    is_number(seconds).then(|| seconds.parse::<i64>().ok())??.checked_mul(1_000_000_000)?.checked_add(fraction * scale)
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.bytes().position(is_blank).map_or((text, ""), |blank| (&text[..blank], &text[blank + 1..]))
}

fn last_word(text: &str) -> (&str, &str) {
    let text = text.trim_end();
    text.bytes().rposition(is_blank).map_or(("", text), |blank| (&text[..blank], &text[blank + 1..]))
}

/// Each word of `line`, with the text before and after it.
fn words(line: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let mut rest = line;
    std::iter::from_fn(move || {
        let before = &line[..line.len() - rest.len()];
        let word;
        (word, rest) = first_word(rest);
        (!word.is_empty()).then_some((before, word, rest))
    })
}

impl<'a> Header<'a> {
    /// A thread's name may hold spaces, digits and brackets, so the fields are found from the time
    /// or, without one, from the event.
    pub fn parse(line: &'a str) -> Option<Self> {
        // Both a time and an event end in a colon. This rules out the long lines of other formats quickly.
        let ends_word = |colon: usize| line[colon + 1..].chars().next().is_none_or(char::is_whitespace);
        if !memchr::memchr_iter(b':', line.as_bytes()).any(ends_word) {
            return None;
        }
        Self::parse_around_time(line).or_else(|| Self::parse_around_event(line))
    }

    /// For a line such as `app 4711 12.345678: 1000 cycles:`.
    fn parse_around_time(line: &'a str) -> Option<Self> {
        let (before, time, after) = words(line).find_map(|(before, word, after)| Some((before, time(word)?, after)))?;
        let mut header = Self { time: Some(time), rest: after.trim(), ..Self::thread(before) };
        if let (period, rest) = first_word(header.rest)
            && is_number(period)
            && (rest.trim().is_empty() || first_word(rest).0.ends_with(':') || frame(rest).is_some())
        {
            (header.period, header.rest) = (period.parse().ok(), rest.trim());
        }
        if let (event, rest) = first_word(header.rest)
            && let Some(event) = event.strip_suffix(':')
        {
            (header.event, header.rest) = (event, rest.trim());
        }
        Some(header)
    }

    /// For a line without a time, such as `app 4711 1000 cycles:`.
    fn parse_around_event(line: &'a str) -> Option<Self> {
        let (before, event, rest) = words(line).find(|(before, word, after)| {
            let (earlier, previous) = last_word(before);
            word.ends_with(':')
                && !earlier.trim().is_empty()
                && (is_thread(previous) || is_cpu(previous))
                && (after.trim().is_empty() || frame(after).is_some_and(|(spec, _)| !spec.path.is_empty()))
        })?;
        let (earlier, last) = last_word(before);
        let previous = last_word(earlier).1;
        let period =
            (is_number(last) && (is_thread(previous) || is_cpu(previous))).then(|| last.parse().ok()).flatten();
        let thread = Self::thread(if period.is_some() { earlier } else { before });
        Some(Self { period, event: &event[..event.len() - 1], rest: rest.trim(), ..thread })
    }

    /// `comm pid/tid [cpu]`, and the optional fields that perf prints before the time.
    pub fn thread(text: &'a str) -> Self {
        let mut header = Self::default();
        let mut text = without_optional_fields(text);
        if let (before, word) = last_word(text)
            && is_cpu(word)
        {
            text = before;
        }
        if let (before, word) = last_word(text)
            && is_thread(word)
        {
            text = before;
            (header.pid, header.tid) = word.split_once('/').unwrap_or(("", word));
        }
        Self { command: text.trim(), ..header }
    }
}

/// Takes off the `K` or `U` of `-F +misc`, and the date and the time of day of `-F +tod`.
fn without_optional_fields(mut text: &str) -> &str {
    let has_shape =
        |word: &str, separator: char| word.split([separator, '.']).filter(|part| is_number(part)).count() >= 3;
    let (before, time_of_day) = last_word(text);
    if time_of_day.contains(':')
        && let (before, date) = last_word(before)
        && has_shape(date, '-')
        && has_shape(time_of_day, ':')
    {
        text = before;
    }
    let (before, misc) = last_word(text);
    let is_misc = (1..=5).contains(&misc.len()) && misc.chars().all(|flag| "KUHGgMESp".contains(flag));
    let (_, previous) = last_word(before);
    if is_misc && (is_thread(previous) || is_cpu(previous)) { before } else { text }
}

/// The frame on a header's own line. Fields such as a data address may come before it, and registers after it.
pub fn frame_in_header(rest: &str) -> Option<(FrameSpec<'_>, bool)> {
    // perf pads an instruction's address to 16 digits, after a space.
    const ADDRESS_WIDTH: usize = 17;
    // A branch's target follows its source.
    let rest = rest.split(" => ").next().unwrap_or(rest);
    let binary_start = [" (/", " (["].iter().filter_map(|start| rest.rfind(start)).max();
    let binary_end = binary_start.and_then(|start| Some(start + rest[start..].rfind(')')? + 1));
    let rest = &rest[..binary_end.unwrap_or(rest.len())];
    let is_address = |&(_, word, after): &(&str, &str, &str)| {
        let padding = rest.len() - after.len() - word.len() - 1;
        let padding = rest.as_bytes()[..padding].iter().rev().take_while(|&&byte| byte == b' ').count();
        padding + word.len() >= ADDRESS_WIDTH && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let later_address = words(rest).skip(1).filter(|(_, _, after)| !after.is_empty()).filter(is_address).last();
    frame(later_address.map_or(rest, |(before, ..)| &rest[before.len()..]))
}

/// `address symbol+offset (binary)`, and whether the function was inlined into the next one.
pub fn frame(line: &str) -> Option<(FrameSpec<'_>, bool)> {
    let (address, rest) = first_word(line);
    let address = u64::from_str_radix(address, 16).ok()?;
    let rest = rest.trim();
    let lopsided = || rest.strip_suffix(')')?.rsplit_once(" (").filter(|(_, path)| path.contains('/'));
    let (symbol, path) = trailing_brackets(rest).or_else(lopsided).unwrap_or((rest, ""));
    // `-F +dsoff` adds the offset in the binary.
    let path = path.rsplit_once("+0x").map_or(path, |(path, _)| path);
    let is_inlined = path == "inlined";
    let spec = FrameSpec { symbol, path: if is_inlined { "" } else { path }, address, ..FrameSpec::default() };
    Some((frame_text::complete(spec), is_inlined))
}

/// The thread that a `sched:sched_switch` switches to: `… ==> next_comm=app next_pid=7 …`, or `… ==> app:7 [120]`.
pub fn next_thread(arguments: &str) -> Option<i64> {
    let (_, next) = arguments.rsplit_once("==> ")?;
    let (_, id) = next.rsplit_once("next_pid=").or_else(|| next.rsplit_once(':'))?;
    first_word(id).0.parse().ok()
}
