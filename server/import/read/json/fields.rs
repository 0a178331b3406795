//! Splits objects into the texts of their keys and values. jiter does that over twice as fast as serde_json.

use jiter::Jiter;

use super::RawJson;

/// Every method gives `None` for anything unusual, such as broken JSON or an escape in a key.
pub struct Fields<'a> {
    text: &'a str,
    jiter: Jiter<'a>,
    /// Scratch space for [`Self::entries`].
    entries: Vec<(RawJson<'a>, RawJson<'a>)>,
}

impl<'a> Fields<'a> {
    pub(super) fn new() -> Self {
        Self { text: "", jiter: Jiter::new(b""), entries: Vec::new() }
    }

    /// Reads the value at the start of `text` with `read`. Also returns the value's length.
    #[inline]
    pub(super) fn read<T>(&mut self, text: &'a str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<(T, usize)> {
        (self.text, self.jiter) = (text, Jiter::new(text.as_bytes()));
        read(self).map(|value| (value, self.jiter.current_index()))
    }

    /// The keys and values of an object.
    #[inline]
    pub fn entries(&mut self) -> Option<Vec<(RawJson<'a>, RawJson<'a>)>> {
        self.entries.clear();
        self.object(|fields, key| fields.value().map(|value| fields.entries.push((key, value))))?;
        Some(self.entries.clone())
    }

    /// Reads an object. `read_value` gets each key, and must read that key's value.
    #[inline]
    pub fn object(&mut self, mut read_value: impl FnMut(&mut Self, RawJson<'a>) -> Option<()>) -> Option<()> {
        let text = self.text;
        let mut next = self.jiter.next_object_bytes().ok()?;
        while let Some(key) = next {
            let key = with_quotes(text, key)?;
            read_value(self, RawJson(key))?;
            next = self.jiter.next_key_bytes().ok()?;
        }
        Some(())
    }

    #[inline]
    pub fn value(&mut self) -> Option<RawJson<'a>> {
        let kind = self.jiter.peek().ok()?;
        let start = self.jiter.current_index();
        self.jiter.known_skip(kind).ok()?;
        self.text.get(start..self.jiter.current_index()).map(RawJson)
    }
}

/// The string in `text` whose content is `key`. jiter lends a key from the text itself unless the key has escapes.
#[inline]
fn with_quotes<'a>(text: &'a str, key: &[u8]) -> Option<&'a str> {
    let start = key.as_ptr().addr().checked_sub(text.as_ptr().addr() + 1)?;
    text.get(start..start + key.len() + 2)
}
