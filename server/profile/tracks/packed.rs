//! The calls of a merge's threads, kept compressed.
//!
//! A job has hundreds of millions of calls, which would take 70 bytes each with their slices. Most views need only each
//! thread's sums, and the others look at one thread after another. So a thread is unpacked for as long as a view reads it.

use std::io::Cursor;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use prost::encoding::{decode_varint, encode_varint};
use serde::{Deserialize, Serialize};

use super::events::{Call, Calls, shifted};
use super::nesting::SelfTime;
use crate::profile::{ArgumentsId, StackId};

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
    pub(super) fn unpacked_bytes(&self) -> usize {
        self.count * (size_of::<Call>() + 2 * (size_of::<StackId>() + 2 * size_of::<i64>()))
    }
}
