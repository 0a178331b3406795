//! The calls of a merge's threads, kept compressed.
//!
//! A job has hundreds of millions of calls, which would take 70 bytes each with their slices. Most views need only each
//! thread's sums, and the others look at one thread after another. So a thread is unpacked for as long as a view reads it.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::events::{Call, Calls, shifted};
use super::nesting::SelfTime;
use crate::profile::packing::writer::encode;
use crate::profile::{ArgumentsId, FrameId, Profile, Series, SeriesId, StackId};

/// The threads that views have read last stay unpacked within this many bytes, or the size of the three largest.
const LEAST_UNPACKED_BYTES: usize = 64 << 20;

/// The compressed parts name stacks and arguments by their places in the two lists, so a merge renumbers only those.
#[derive(Serialize, Deserialize)]
pub struct PackedCalls {
    pub count: usize,
    pub stacks: Vec<StackId>,
    pub arguments: Vec<ArgumentsId>,
    /// What to add to each time.
    pub shift: i64,
    columns: Compressed,
    sums: Compressed,
}

#[derive(Default, Serialize, Deserialize)]
struct Columns {
    /// From the start of the call before.
    distances: Vec<i64>,
    durations: Vec<i64>,
    stacks: Vec<u32>,
    arguments: Vec<u32>,
}

/// Of one stack, over the whole recording.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct StackSum {
    pub self_time: i64,
    pub calls: u64,
}

#[derive(Serialize, Deserialize)]
struct Compressed(#[serde(with = "serde_bytes")] Box<[u8]>);

impl Compressed {
    fn new(value: &impl Serialize) -> Self {
        let mut bytes = Vec::new();
        let compressed = encode(value, &mut bytes).and_then(|()| zstd::bulk::compress(&bytes, 1));
        Self(compressed.expect("writing to memory does not fail").into())
    }

    fn value<T: DeserializeOwned>(&self) -> T {
        let value = zstd::decode_all(&*self.0).ok().and_then(|bytes| postcard::from_bytes(&bytes).ok());
        value.expect("the store has verified the model's checksum")
    }
}

impl PackedCalls {
    pub(super) fn new(mut calls: Vec<Call>, self_time: &SelfTime) -> Self {
        let mut stacks = IndexSet::<StackId, RandomState>::default();
        let mut arguments = IndexSet::<ArgumentsId, RandomState>::default();
        let (mut columns, mut previous_start) = (Columns::default(), 0);
        for call in &mut calls {
            call.stack = StackId::at(stacks.insert_full(call.stack).0);
            columns.distances.push(call.start.wrapping_sub(std::mem::replace(&mut previous_start, call.start)));
            columns.durations.push(call.end.wrapping_sub(call.start));
            columns.stacks.push(call.stack.0);
            columns.arguments.push(arguments.insert_full(call.arguments).0 as u32);
        }
        let restacked = self_time.restacked.iter().map(|&stack| StackId::at(stacks.insert_full(stack).0)).collect();
        let mut sums = vec![StackSum::default(); stacks.len()];
        calls.iter().for_each(|call| sums[call.stack.index()].calls += 1);
        SelfTime { restacked, ..SelfTime::default() }.each_slice(&calls, |place, time| {
            let sum = &mut sums[place.index()].self_time;
            *sum = sum.saturating_add(time.end.saturating_sub(time.start));
        });
        Self {
            count: calls.len(),
            stacks: stacks.into_iter().collect(),
            arguments: arguments.into_iter().collect(),
            shift: 0,
            columns: Compressed::new(&columns),
            sums: Compressed::new(&sums),
        }
    }

    pub(super) fn calls(&self) -> Calls {
        let (Columns { distances, durations, stacks, arguments }, mut start) = (self.columns.value(), 0_i64);
        let call_at = |row: usize| {
            start = start.wrapping_add(distances[row]);
            Call {
                start: shifted(start, self.shift),
                end: shifted(start.wrapping_add(durations[row]), self.shift),
                stack: self.stacks[stacks[row] as usize],
                arguments: self.arguments[arguments[row] as usize],
            }
        };
        Calls((0..self.count).map(call_at).collect())
    }

    pub fn sums(&self) -> impl Iterator<Item = (StackId, StackSum)> {
        self.stacks.iter().copied().zip(self.sums.value::<Vec<StackSum>>())
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.stacks) + size_of_val(&*self.arguments) + self.columns.0.len() + self.sums.0.len()
    }

    /// With about two slices for each call.
    fn unpacked_bytes(&self) -> usize {
        self.count * (size_of::<Call>() + 2 * (size_of::<StackId>() + 2 * size_of::<i64>()))
    }
}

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
