//! Why the host was late. Each moment of `idle_host` counts toward at most one finding.

use super::captures::Captures;
use super::finding::{Draft, Finding, FindingKind, Writer};
use super::first_use::FirstUses;
use super::launch_bound::ShortGaps;
use super::pattern::Pattern;
use super::recompilation::Recompilations;
use crate::budget::Overrun;
use crate::profile::{FrameId, GPU_IDLE, HOST_TIME, IdleCause, Kind, Series, StackId, TimeRange};
use crate::view::ViewError;
use crate::view::engine::side_by_side::side_by_side;
use crate::view::engine::time::idle::{Charge, HostSamples};
use crate::view::engine::time::time_set::TimeSet;
use crate::view::reports::utilization::job::{Job, ViewedDevice};
use crate::view::reports::utilization::stack_times::StackTimes;

/// PyTorch's and TensorFlow's own ranges, and the usual names of a user's range or function. A name must match whole, since
/// `get_batch_loss` and `train_with_dataloader` load nothing.
const DATA_LOADER: &str = r"stack:name:matches:^(enumerate\(DataLoader\).*|IteratorGetNext.*|data[_ -]?load(er|ing)?|load[_ -]?data|(next|load|get|fetch)[_ -]?(next_)?batch)$";
/// Calls that return only when the device has caught up.
const BLOCKING_CALL: &str = "stack:name:matches:(?-i)^(aten::(item|_local_scalar_dense|nonzero|is_nonzero|equal)$\
    |(cuda|cu|hip)(Stream|Device|Event|Ctx)Synchronize|(cuda|hip)(Memcpy(2D|WithStream)?|Free)$|cuMemcpy[DH]to[DH](_v2)?$\
    |ze[A-Za-z]+HostSynchronize|ur(QueueFinish|EventWait)|clFinish|block_until_ready)";

/// The host's and the device's clocks differ a little, so a blocking call may seem to return this long before a gap.
const CLOCK_TOLERANCE: i64 = 10_000;
/// A gap is launch-bound if the host was late by less than this, and had last been late less than `SHORT_WORK` before.
const SHORT_GAP: i64 = 1_000_000;
const SHORT_WORK: i64 = 200_000;
/// Where the host is ahead, a gap counts only if the work before it took at most this many times as long.
const TINY_KERNEL_IN_GAPS: i64 = 3;

const HOST_CODE_ADVICE: &str =
    "do less there, do it once before the loop, or launch GPU work first so that the two overlap";

/// Idle time that another finding, or a notice, explains.
#[derive(Clone, Copy)]
pub struct Explained<'a> {
    pub slow_step: Option<&'a TimeSet>,
    pub captures: &'a Captures,
    pub first_uses: &'a FirstUses,
    pub recompilations: &'a Recompilations,
}

struct Causes<'a> {
    job: &'a Job<'a>,
    hosts: HostSamples<'a>,
    loader_pattern: &'a Pattern,
    blocking_pattern: &'a Pattern,
    explained: Explained<'a>,
    data_loader: StackTimes,
    /// By the stack of the blocking call.
    blocking: StackTimes,
    blocking_count: usize,
    launching: ShortGaps,
    other_code: StackTimes,
}

/// What came before a stretch in which the host was late.
struct BeforeGap {
    /// How long the host had been ahead of the device.
    time_ahead: i64,
    /// The blocking call that the host had just been in, and for how long.
    blocked: Option<(StackId, i64)>,
}

impl Causes<'_> {
    fn with(mut self, other: &Self) -> Self {
        self.data_loader.add_all(&other.data_loader);
        self.blocking.add_all(&other.blocking);
        self.other_code.add_all(&other.other_code);
        self.launching.stacks.add_all(&other.launching.stacks);
        self.blocking_count += other.blocking_count;
        self.launching.count += other.launching.count;
        self.launching.queued = self.launching.queued.saturating_add(other.launching.queued);
        self
    }

    fn add_device(&mut self, device: &ViewedDevice) -> Result<(), ViewError> {
        let idle = device.times.series;
        let (mut ahead_since, mut last_gap_end) = (device.times.span.start, device.times.span.start);
        let (mut charged, mut was_launching) = (Vec::new(), false);
        for (row, &cause) in device.times.device.causes.iter().enumerate() {
            let gap = idle.time(row);
            let busy_before = gap.start - std::mem::replace(&mut last_gap_end, gap.end);
            match cause {
                IdleCause::Host(thread) if self.explained.captures.touch(thread, &gap) => was_launching = false,
                IdleCause::Host(_) if !device.viewed.touches(&gap) => (ahead_since, was_launching) = (gap.end, false),
                IdleCause::Host(thread) => {
                    let ahead = std::mem::replace(&mut ahead_since, gap.end).min(gap.start)..gap.start;
                    let time_ahead = ahead.end - ahead.start;
                    let before =
                        BeforeGap { time_ahead, blocked: self.blocked_until(&self.hosts.thread(thread), ahead)? };
                    charged.clear();
                    for part in device.viewed.parts_of(gap.clone()) {
                        charged.extend(self.hosts.charges(idle, row, &part));
                    }
                    let Explained { first_uses, recompilations, .. } = self.explained;
                    for explained in
                        [first_uses.calls_of(thread), recompilations.times_of(thread)].into_iter().flatten()
                    {
                        charged.retain(|charge| !explained.touches(&charge.time));
                    }
                    self.job.budget.spend(64 + 8 * charged.len())?;
                    was_launching = self.add_gap(&gap, &mut charged, before);
                }
                // A device also takes a moment to start a launched kernel. On ROCm that is much of a short gap.
                IdleCause::Queued(_) if gap.end - gap.start < SHORT_GAP && busy_before < SHORT_WORK => {
                    let (time, is_new_gap) = (device.viewed.length_within(&gap), busy_before > 0);
                    let is_after_tiny_kernel = busy_before <= TINY_KERNEL_IN_GAPS * (gap.end - gap.start);
                    if time > 0 && if is_new_gap { is_after_tiny_kernel } else { was_launching } {
                        self.launching.stacks.add(idle.stacks()[row], time as f64);
                        self.launching.queued = self.launching.queued.saturating_add(time);
                        self.launching.count += usize::from(is_new_gap);
                    }
                }
                _ => was_launching = false,
            }
        }
        Ok(())
    }

    /// The blocking call that a thread was in at the end of `time`, and how much of `time` the thread spent in such calls.
    fn blocked_until(&self, thread: &Series, time: TimeRange) -> Result<Option<(StackId, i64)>, Overrun> {
        if self.blocking_pattern.is_absent() {
            return Ok(None);
        }
        let is_blocked = |&row: &usize| self.blocking_pattern.is_in(thread.stacks()[row]);
        let first = self.hosts.rows(thread, &time).start;
        let last_moments = time.end.saturating_sub(CLOCK_TOLERANCE).max(time.start)..time.end + 1;
        let last_rows = self.hosts.rows(thread, &last_moments);
        self.job.budget.spend(last_rows.end.saturating_sub(first))?;
        let Some(last) = last_rows.rev().filter(|&row| thread.end(row) >= last_moments.start).find(is_blocked) else {
            return Ok(None);
        };
        let rows = (first..=last).rev().take_while(is_blocked);
        let lengths = rows.map(|row| (thread.end(row).min(time.end) - thread.starts()[row].max(time.start)).max(0));
        Ok(Some((thread.stacks()[last], lengths.sum())))
    }

    /// Returns whether the gap is launch-bound.
    fn add_gap(&mut self, gap: &TimeRange, charged: &mut Vec<Charge>, before: BeforeGap) -> bool {
        if !self.loader_pattern.is_absent() {
            let loading = charged.extract_if(.., |charge| self.loader_pattern.is_in(charge.stack));
            loading.for_each(|charge| self.data_loader.add(charge.stack, charge.length() as f64));
        }
        let late_time: i64 = charged.iter().map(Charge::length).sum();
        if late_time == 0 {
            return false;
        }
        // Without the blocking call, the host could have done this much of its work while the device was still busy.
        let mut avoidable = 0;
        if let Some((stack, blocked_time @ 1..)) = before.blocked {
            avoidable = late_time.min(blocked_time);
            self.blocking.add(stack, avoidable as f64);
            self.blocking_count += 1;
        }
        let remaining_share = (late_time - avoidable) as f64 / late_time as f64;
        let is_launching = gap.end - gap.start < SHORT_GAP && before.time_ahead < SHORT_WORK;
        if remaining_share == 0.0 || !is_launching && self.explained.slow_step.is_some_and(|step| step.touches(gap)) {
            return false;
        }
        self.launching.count += usize::from(is_launching);
        let times = if is_launching { &mut self.launching.stacks } else { &mut self.other_code };
        charged.iter().for_each(|charge| times.add(charge.stack, charge.length() as f64 * remaining_share));
        is_launching
    }

    fn data_loader(&self, writer: &Writer) -> Option<Draft<'_>> {
        let time = self.data_loader.total();
        writer.matters(time).then(|| Draft {
            kind: FindingKind::DataLoader,
            time,
            observation: format!("{} for the data loader", writer.gpu_waits(time)),
            advice: "load with more workers, prefetch batches, or do less for each sample",
            stacks: Some(&self.data_loader),
            view: vec![("metric", GPU_IDLE.into()), ("filter", DATA_LOADER.into())],
        })
    }

    fn blocking_call(&self, writer: &Writer) -> Option<Draft<'_>> {
        let (profile, time) = (self.job.profile, self.blocking.total());
        if !writer.matters(time) {
            return None;
        }
        let frames = profile.stacks.ancestry(self.blocking.heaviest()?).map(|node| profile.stacks.frame[node.index()]);
        let outermost = frames.filter(|&frame| self.blocking_pattern.matches(frame)).last()?;
        let call = match writer.name(outermost) {
            name if name == "aten::item" || name == "aten::_local_scalar_dense" => ".item()".into(),
            name => name,
        };
        let calls = match self.blocking_count {
            1 => format!("a blocking call, {call}"),
            count => format!("{count} blocking calls such as {call}"),
        };
        Some(Draft {
            kind: FindingKind::BlockingCall,
            time,
            observation: format!("{} after {calls}", writer.gpu_waits(time)),
            advice: "keep results on the device and read them less often, so that the host can run ahead",
            stacks: Some(&self.blocking),
            view: vec![("metric", HOST_TIME.into()), ("filter", BLOCKING_CALL.into())],
        })
    }

    fn host_code(&self, writer: &Writer) -> Option<Draft<'_>> {
        let (profile, time) = (self.job.profile, self.other_code.total());
        if !writer.matters(time) {
            return None;
        }
        let line = self.other_code.own_line(profile, &writer.job.params.own);
        let named = |frame: &FrameId| profile.function(*frame).is_named();
        let (activity, advice) = match self.other_code.dominant_frames(profile).into_iter().find(named) {
            Some(frame) if profile.function(frame).kind == Kind::Other => (
                "is mostly outside any recorded call".into(),
                "record the launching thread's stacks, or add ranges to it, to see what it does",
            ),
            Some(frame) if Some(frame) != line => {
                (format!("is mostly in {}", writer.name_and_file(frame)), HOST_CODE_ADVICE)
            }
            _ => ("is busy between launches".into(), HOST_CODE_ADVICE),
        };
        Some(Draft {
            kind: FindingKind::HostCode,
            time,
            observation: format!("{} while the host {activity}", writer.gpu_waits(time)),
            advice,
            stacks: Some(&self.other_code),
            view: vec![("metric", GPU_IDLE.into())],
        })
    }
}

pub fn findings(writer: &Writer, explained: Explained) -> Result<Vec<Finding>, ViewError> {
    let job = writer.job;
    let split = job.split(job.range());
    if !writer.matters(split.idle - split.idle_unknown) {
        return Ok(Vec::new());
    }
    let (loader_pattern, blocking_pattern) = (&Pattern::new(job, DATA_LOADER)?, &Pattern::new(job, BLOCKING_CALL)?);
    let causes_on = |devices: &[&ViewedDevice]| {
        let (data_loader, blocking, blocking_count, launching, other_code) = Default::default();
        let hosts = HostSamples::new(job.profile);
        let mut causes = Causes {
            job,
            hosts,
            loader_pattern,
            blocking_pattern,
            explained,
            data_loader,
            blocking,
            blocking_count,
            launching,
            other_code,
        };
        devices.iter().try_for_each(|device| causes.add_device(device)).map(|()| causes)
    };
    let devices = Vec::from_iter(job.chosen_devices().map(|(_, device)| device));
    let (first_half, second_half) = devices.split_at(devices.len().div_ceil(2));
    let (causes, other_causes) = side_by_side(job.profile, || causes_on(first_half), || causes_on(second_half));
    let causes = causes?.with(&other_causes?);
    let drafts = [causes.data_loader(writer), causes.blocking_call(writer), causes.host_code(writer)];
    Ok(drafts.into_iter().flatten().map(|draft| writer.write(draft)).chain(causes.launching.finding(writer)?).collect())
}
