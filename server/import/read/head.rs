//! What a format is recognised by.

use std::borrow::Cow;

use super::json;

/// The start of a file, once unpacked.
pub struct Head<'a> {
    pub bytes: &'a [u8],
    pub text: Cow<'a, str>,
    /// The outermost keys, if it is a JSON object, or those of its first item if it is an array.
    pub json_keys: Vec<String>,
}

impl<'a> Head<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, text: String::from_utf8_lossy(bytes), json_keys: json::outermost_keys(bytes) }
    }

    /// A few control characters do not make a file binary: a program's output has colours and bells.
    pub fn is_text(&self) -> bool {
        let start = &self.bytes[..self.bytes.len().min(4096)];
        start.iter().filter(|&&byte| byte < 7 || (0x0e..0x1b).contains(&byte)).count() * 25 <= start.len()
            && !start.contains(&0)
    }

    pub fn has_key(&self, keys: &[&str]) -> bool {
        self.json_keys.iter().any(|key| keys.contains(&key.as_str()))
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.split(['\n', '\r']).filter(|line| !line.is_empty()).take(5000)
    }
}
