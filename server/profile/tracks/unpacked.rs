//! Lends a view a packed thread, and keeps the latest few unpacked.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use super::packed::PackedCalls;
use crate::profile::{FrameId, Profile, Series, SeriesId};

/// The threads that views have read last stay unpacked within this many bytes, or the size of the three largest.
const LEAST_UNPACKED_BYTES: usize = 64 << 20;

/// A series whose calls and samples can be read without growing the profile.
#[derive(Clone)]
pub enum Unpacked<'a> {
    AsStored(&'a Series),
    Copy(Arc<Series>),
}

impl Deref for Unpacked<'_> {
    type Target = Series;

    #[inline]
    fn deref(&self) -> &Series {
        match self {
            Self::AsStored(series) => series,
            Self::Copy(series) => series,
        }
    }
}

/// The latest first.
#[derive(Default)]
pub struct RecentThreads(Mutex<VecDeque<(SeriesId, Arc<Series>)>>);

impl Profile {
    /// Read a traced thread through this. Reading a packed one directly gives the same, but keeps it unpacked for good.
    pub fn unpacked(&self, id: SeriesId) -> Unpacked<'_> {
        let series = &self.series[id.index()];
        if series.packed().is_none() {
            return Unpacked::AsStored(series);
        }
        let lock = || self.recent_threads.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, known)) = lock().iter().find(|(known, _)| *known == id) {
            return Unpacked::Copy(known.clone());
        }
        let (copy, mut room) = (Arc::new(series.unpacked_copy()), self.room_for_unpacked_threads());
        let mut recent = lock();
        recent.push_front((id, copy.clone()));
        recent.retain(|(id, _)| {
            let bytes = self.series[id.index()].packed().map_or(0, PackedCalls::unpacked_bytes);
            room.checked_sub(bytes).map(|left| room = left).is_some()
        });
        Unpacked::Copy(copy)
    }

    pub fn room_for_unpacked_threads(&self) -> usize {
        let sizes = || self.series.iter().filter_map(Series::packed).map(PackedCalls::unpacked_bytes);
        LEAST_UNPACKED_BYTES.max(3 * sizes().max().unwrap_or(0)).min(sizes().sum())
    }

    /// The traced threads, without the packed ones that never call a wanted frame.
    pub fn threads_calling(
        &self,
        is_wanted: impl Fn(FrameId) -> bool,
    ) -> impl Iterator<Item = (SeriesId, Unpacked<'_>)> {
        let may_call = move |series: &Series| match series.packed() {
            Some(packed) => packed.stacks.iter().any(|stack| is_wanted(self.stacks.frame[stack.index()])),
            None => series.is_traced(),
        };
        let ids = (0..self.series.len()).map(SeriesId::at);
        ids.filter(move |id| may_call(&self.series[id.index()])).map(|id| (id, self.unpacked(id)))
    }
}
