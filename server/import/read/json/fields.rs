//! Splits objects into the texts of their keys and values.
//!
//! Nearly all of those are short strings without escapes, or plain decimals. Their ends are found here, in half the time
//! that jiter takes. Every other value is left to jiter.

use jiter::Jiter;

use super::RawJson;
use crate::import::read::byte_search::{first_non_digit, first_special_in_string};

/// A key of up to seven bytes as one number, which is quicker to tell from others than text is. All longer keys are equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ShortKey(u64);

impl ShortKey {
    const LONG: Self = Self(u64::MAX);

    pub const fn new(key: &[u8]) -> Self {
        let mut bytes = [0; 8];
        if key.len() >= bytes.len() {
            return Self::LONG;
        }
        bytes.split_at_mut(key.len()).0.copy_from_slice(key);
        Self(u64::from_le_bytes(bytes))
    }

    /// The same for the first `length` bytes of a text, with one load.
    #[inline(always)]
    fn at_start_of(text: &[u8], length: usize) -> Self {
        match text.first_chunk() {
            Some(&bytes) if length < 8 => Self(u64::from_le_bytes(bytes) & !(u64::MAX << (8 * length))),
            _ => Self::new(&text[..length]),
        }
    }
}

/// Every method gives `None` for anything unusual, such as broken JSON or an escape in a key.
///
/// The methods are all inlined, so that the position stays in a register.
pub struct Fields<'a> {
    text: &'a str,
    /// How many bytes have been read.
    pub(super) position: usize,
}

impl<'a> Fields<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, position: 0 }
    }

    /// Reads an object. `read_value` gets each key in both forms, and must read that key's value.
    #[inline(always)]
    pub fn object(&mut self, mut read_value: impl FnMut(&mut Self, RawJson<'a>, ShortKey) -> Option<()>) -> Option<()> {
        self.take_sign(b'{')?;
        if self.take_sign(b'}').is_some() {
            return Some(());
        }
        loop {
            let key = self.key()?;
            let in_quotes = &self.text.as_bytes()[self.position + 1 - key.0.len()..];
            self.take_sign(b':')?;
            read_value(self, key, ShortKey::at_start_of(in_quotes, key.0.len() - 2))?;
            if self.take_sign(b',').is_none() {
                return self.take_sign(b'}');
            }
        }
    }

    #[inline(always)]
    pub fn value(&mut self) -> Option<RawJson<'a>> {
        let text = self.after_space();
        let plain_length =
            if text.first() == Some(&b'"') { plain_string_length(text) } else { plain_decimal_length(text) };
        self.take(plain_length.or_else(|| value_length(text))?)
    }

    #[inline(always)]
    fn key(&mut self) -> Option<RawJson<'a>> {
        let text = self.after_space();
        let is_plain_string = |&length: &usize| text[0] == b'"' && !text[..length].contains(&b'\\');
        self.take(plain_string_length(text).or_else(|| value_length(text).filter(is_plain_string))?)
    }

    #[inline(always)]
    pub(super) fn take_sign(&mut self, sign: u8) -> Option<()> {
        if self.text.as_bytes().get(self.position) != Some(&sign) && self.after_space().first() != Some(&sign) {
            return None;
        }
        self.position += 1;
        Some(())
    }

    #[inline(always)]
    pub(super) fn after_space(&mut self) -> &'a [u8] {
        let bytes = self.text.as_bytes();
        // Most gaps are one space.
        self.position += usize::from(bytes.get(self.position) == Some(&b' '));
        while let Some(byte @ ..=b' ') = bytes.get(self.position)
            && matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
        {
            self.position += 1;
        }
        &bytes[self.position..]
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Option<RawJson<'a>> {
        let taken = self.text.get(self.position..self.position + length)?;
        self.position += length;
        Some(RawJson(taken))
    }
}

#[inline(always)]
fn plain_string_length(text: &[u8]) -> Option<usize> {
    let [b'"', content @ ..] = text else { return None };
    first_special_in_string(content).filter(|&at| content[at] == b'"').map(|length| length + 2)
}

/// Digits, and perhaps a point and more digits.
#[inline(always)]
fn plain_decimal_length(text: &[u8]) -> Option<usize> {
    let count_digits = |text: &[u8]| first_non_digit(text).filter(|&count| count > 0);
    let whole = count_digits(text).filter(|&count| count == 1 || text[0] != b'0')?;
    let length = if text[whole] == b'.' { whole + 1 + count_digits(&text[whole + 1..])? } else { whole };
    (!matches!(text[length], b'e' | b'E')).then_some(length)
}

#[inline(never)]
fn value_length(text: &[u8]) -> Option<usize> {
    let mut jiter = Jiter::new(text);
    jiter.next_skip().ok().map(|()| jiter.current_index())
}
