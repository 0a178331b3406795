//! Splits objects into the texts of their keys and values.
//!
//! Nearly all of those are short strings without escapes, or plain decimals. Their ends are found here, in half the time
//! that jiter takes. Every other value is left to jiter.

use jiter::Jiter;

use super::RawJson;
use crate::import::read::byte_search::first_special_in_string;

/// Every method gives `None` for anything unusual, such as broken JSON or an escape in a key.
#[derive(Default)]
pub struct Fields<'a> {
    /// The text that has not been read.
    pub(super) rest: &'a str,
    /// Scratch space for [`Self::entries`].
    entries: Vec<(RawJson<'a>, RawJson<'a>)>,
}

impl<'a> Fields<'a> {
    /// Reads an object. `read_value` gets each key, and must read that key's value.
    #[inline(always)]
    pub fn object(&mut self, mut read_value: impl FnMut(&mut Self, RawJson<'a>) -> Option<()>) -> Option<()> {
        self.take_sign(b'{')?;
        if self.take_sign(b'}').is_some() {
            return Some(());
        }
        loop {
            let key = self.key()?;
            self.take_sign(b':')?;
            read_value(self, key)?;
            if self.take_sign(b',').is_none() {
                return self.take_sign(b'}');
            }
        }
    }

    /// The keys and values of an object.
    pub fn entries(&mut self) -> Option<Vec<(RawJson<'a>, RawJson<'a>)>> {
        self.entries.clear();
        self.object(|fields, key| fields.value().map(|value| fields.entries.push((key, value))))?;
        Some(self.entries.clone())
    }

    #[inline(always)]
    pub fn value(&mut self) -> Option<RawJson<'a>> {
        let text = self.after_space();
        self.take(plain_string_length(text).or_else(|| plain_decimal_length(text)).or_else(|| value_length(text))?)
    }

    #[inline(always)]
    fn key(&mut self) -> Option<RawJson<'a>> {
        let text = self.after_space();
        let is_plain_string = |&length: &usize| text[0] == b'"' && !text[..length].contains(&b'\\');
        self.take(plain_string_length(text).or_else(|| value_length(text).filter(is_plain_string))?)
    }

    #[inline(always)]
    pub(super) fn take_sign(&mut self, sign: u8) -> Option<()> {
        if self.rest.as_bytes().first() != Some(&sign) && self.after_space().first() != Some(&sign) {
            return None;
        }
        self.take(1).map(drop)
    }

    #[inline(always)]
    fn after_space(&mut self) -> &'a [u8] {
        let spaces = self.rest.bytes().take_while(|byte| matches!(byte, b' ' | b'\n' | b'\r' | b'\t')).count();
        self.rest = &self.rest[spaces..];
        self.rest.as_bytes()
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Option<RawJson<'a>> {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length)?;
        Some(RawJson(taken))
    }
}

#[inline(always)]
fn plain_string_length(text: &[u8]) -> Option<usize> {
    let content = text.strip_prefix(b"\"")?;
    first_special_in_string(content).filter(|&at| content[at] == b'"').map(|length| length + 2)
}

/// Digits, and perhaps a point and more digits.
#[inline(always)]
fn plain_decimal_length(text: &[u8]) -> Option<usize> {
    let count_digits = |text: &[u8]| text.iter().position(|byte| !byte.is_ascii_digit()).filter(|&count| count > 0);
    let whole = count_digits(text).filter(|&count| count == 1 || text[0] != b'0')?;
    let length = if text[whole] == b'.' { whole + 1 + count_digits(&text[whole + 1..])? } else { whole };
    (!matches!(text[length], b'e' | b'E')).then_some(length)
}

#[inline(never)]
fn value_length(text: &[u8]) -> Option<usize> {
    let mut jiter = Jiter::new(text);
    jiter.next_skip().ok().map(|()| jiter.current_index())
}
