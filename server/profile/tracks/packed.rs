//! The calls of a merge's threads, kept compressed.
//!
//! A job has hundreds of millions of calls, which would take 70 bytes each with their slices. Most views need only each
//! thread's sums, and the others look at one thread after another. So a thread is unpacked for as long as a view reads it.

use std::collections::VecDeque;
use std::io::Cursor;
use std::ops::Deref;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use prost::encoding::{decode_varint, encode_varint};
use serde::{Deserialize, Serialize};

use super::events::{Call, Calls, shifted};
use super::nesting::SelfTime;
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
    /// Each call's distance from the start of the call before, its duration, its stack and its arguments.
    columns: [Numbers; 4],
    /// Each stack's self time, and its calls.
    sums: [Numbers; 2],
}

/// Of one stack, over the whole recording.
#[derive(Clone, Copy)]
pub struct StackSum {
    pub self_time: i64,
    pub calls: u64,
}

/// Variable-length integers, compressed.
#[derive(Serialize, Deserialize)]
struct Numbers(#[serde(with = "serde_bytes")] Box<[u8]>);

impl Numbers {
    fn new(numbers: impl Iterator<Item = i64>) -> Self {
        let mut bytes = Vec::with_capacity(2 * numbers.size_hint().0);
        numbers.for_each(|number| encode_varint(number as u64, &mut bytes));
        Self(zstd::bulk::compress(&bytes, 1).expect("writing to memory does not fail").into())
    }

    fn iter(&self) -> impl Iterator<Item = i64> + use<> {
        let mut bytes = Cursor::new(zstd::decode_all(&*self.0).expect("the store has verified the model's checksum"));
        std::iter::from_fn(move || decode_varint(&mut bytes).ok().map(|number| number as i64))
    }
}

impl PackedCalls {
    pub(super) fn new(mut calls: Vec<Call>, self_time: &SelfTime) -> Self {
        let mut stacks = IndexSet::<StackId, RandomState>::default();
        let mut arguments = IndexSet::<ArgumentsId, RandomState>::default();
        for call in &mut calls {
            call.stack = StackId::at(stacks.insert_full(call.stack).0);
            call.arguments = ArgumentsId::at(arguments.insert_full(call.arguments).0);
        }
        let restacked = self_time.restacked.iter().map(|&stack| StackId::at(stacks.insert_full(stack).0)).collect();
        let (mut self_times, mut call_counts) = (vec![0_i64; stacks.len()], vec![0; stacks.len()]);
        calls.iter().for_each(|call| call_counts[call.stack.index()] += 1);
        SelfTime { restacked, ..SelfTime::default() }.each_slice(&calls, |place, time| {
            let sum = &mut self_times[place.index()];
            *sum = sum.saturating_add(time.end.saturating_sub(time.start));
        });
        let mut previous = 0;
        let columns = [
            Numbers::new(
                calls.iter().map(|call| call.start.wrapping_sub(std::mem::replace(&mut previous, call.start))),
            ),
            Numbers::new(calls.iter().map(|call| call.end.wrapping_sub(call.start))),
            Numbers::new(calls.iter().map(|call| call.stack.0.into())),
            Numbers::new(calls.iter().map(|call| call.arguments.0.into())),
        ];
        Self {
            count: calls.len(),
            stacks: stacks.into_iter().collect(),
            arguments: arguments.into_iter().collect(),
            shift: 0,
            columns,
            sums: [self_times, call_counts].map(|sums| Numbers::new(sums.into_iter())),
        }
    }

    pub(super) fn calls(&self) -> Calls {
        let [distances, durations, stacks, arguments] = self.columns.each_ref().map(Numbers::iter);
        let (mut calls, mut start) = (Vec::with_capacity(self.count), 0_i64);
        for ((distance, duration), (stack, arguments)) in distances.zip(durations).zip(stacks.zip(arguments)) {
            start = start.wrapping_add(distance);
            calls.push(Call {
                start: shifted(start, self.shift),
                end: shifted(start.wrapping_add(duration), self.shift),
                stack: self.stacks[stack as usize],
                arguments: self.arguments[arguments as usize],
            });
        }
        Calls(calls)
    }

    pub fn sums(&self) -> impl Iterator<Item = (StackId, StackSum)> {
        let [self_times, calls] = self.sums.each_ref().map(Numbers::iter);
        let sums = self_times.zip(calls).map(|(self_time, calls)| StackSum { self_time, calls: calls as u64 });
        self.stacks.iter().copied().zip(sums)
    }

    pub fn bytes(&self) -> usize {
        let compressed: usize = self.columns.iter().chain(&self.sums).map(|numbers| numbers.0.len()).sum();
        size_of_val(&*self.stacks) + size_of_val(&*self.arguments) + compressed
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
