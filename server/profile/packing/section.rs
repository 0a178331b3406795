//! A part of the model that is decoded only when a view first reads it.
//!
//! A GPU trace's flame graph needs none of the host threads' millions of calls, so those stay encoded until the
//! timeline or `host_time` asks for them.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use serde::de::DeserializeOwned;
use serde::ser::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::writer::encode;
use crate::budget::{Budget, Overrun};

/// Holds either a value or the value's encoding, which takes about a third of the memory. The first read decodes the
/// value and frees the encoding.
pub struct Section<T> {
    value: OnceLock<T>,
    encoded: Mutex<Vec<u8>>,
    /// Whether the value is worked out from the rest of the model, and so is never stored.
    is_derived: bool,
}

impl<T> Section<T> {
    fn from_encoded(bytes: Vec<u8>) -> Self {
        Self { value: OnceLock::new(), is_derived: bytes.is_empty(), encoded: Mutex::new(bytes) }
    }

    fn encoded(&self) -> MutexGuard<'_, Vec<u8>> {
        self.encoded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: DeserializeOwned> Section<T> {
    pub fn is_decoded(&self) -> bool {
        self.value.get().is_some()
    }

    /// Reads the value, and charges the budget for decoding it. A view's first read of a section goes through here.
    pub fn decoded(&self, budget: &Budget) -> Result<&T, Overrun> {
        if !self.is_decoded() {
            let encoded_length = self.encoded().len();
            budget.announce(encoded_length)?;
        }
        Ok(self)
    }

    /// Neither a value nor an encoding. It must be read with [`Self::get_or_derive`].
    pub fn absent() -> Self {
        Self::from_encoded(Vec::new())
    }

    /// `derive` makes the value if the section is absent.
    #[inline]
    pub fn get_or_derive(&self, derive: impl FnOnce() -> T) -> &T {
        self.value.get_or_init(|| {
            let bytes = std::mem::take(&mut *self.encoded());
            if bytes.is_empty() {
                return derive();
            }
            postcard::from_bytes(&bytes).expect("the store has verified the model's checksum")
        })
    }
}

impl<T: Serialize> Section<T> {
    /// Replaces the value with its encoding. The next read decodes or derives it again.
    pub fn pack(&mut self) {
        let mut bytes = Vec::new();
        if self.value.get().is_some_and(|value| self.is_derived || encode(value, &mut bytes).is_ok()) {
            *self = Self::from_encoded(bytes);
        }
    }
}

impl<T> From<T> for Section<T> {
    fn from(value: T) -> Self {
        Self { value: value.into(), encoded: Mutex::default(), is_derived: false }
    }
}

impl<T: Default> Default for Section<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T: DeserializeOwned> Deref for Section<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get_or_derive(|| unreachable!("an absent section is read only by its owner"))
    }
}

impl<T: DeserializeOwned> DerefMut for Section<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        let _decoded: &T = self;
        self.value.get_mut().expect("the value has just been decoded")
    }
}

impl<T: Serialize> Serialize for Section<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.value.get() {
            Some(value) if !self.is_derived => {
                let mut bytes = Vec::new();
                encode(value, &mut bytes).map_err(S::Error::custom)?;
                out.serialize_bytes(&bytes)
            }
            _ => out.serialize_bytes(&self.encoded()),
        }
    }
}

impl<'de, T> Deserialize<'de> for Section<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(input).map(|bytes| Self::from_encoded(bytes.to_vec()))
    }
}
