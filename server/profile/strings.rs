use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};

use super::StringId;

impl StringId {
    pub const EMPTY: Self = Self(0);
}

/// All of a profile's text in one buffer. String 0 is the empty one.
#[derive(Serialize, Deserialize)]
pub struct Strings {
    text: String,
    bounds: Vec<usize>,
}

impl Default for Strings {
    fn default() -> Self {
        Self { text: String::new(), bounds: vec![0, 0] }
    }
}

impl Strings {
    #[inline]
    pub fn get(&self, id: StringId) -> &str {
        &self.text[self.bounds[id.index()]..self.bounds[id.index() + 1]]
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.bounds)
    }
}

/// Adds each string once.
#[derive(Default)]
pub struct Interner {
    pub strings: Strings,
    index: HashTable<StringId>,
    hasher: RandomState,
}

impl Interner {
    pub fn intern(&mut self, text: &str) -> StringId {
        if text.is_empty() {
            return StringId::EMPTY;
        }
        let Self { strings, index, hasher } = self;
        let hash = hasher.hash_one(text);
        if let Some(&id) = index.find(hash, |&id| strings.get(id) == text) {
            return id;
        }
        let id = StringId::at(strings.len());
        strings.text.push_str(text);
        strings.bounds.push(strings.text.len());
        index.insert_unique(hash, id, |&id| hasher.hash_one(strings.get(id)));
        id
    }
}
