//! Why the host was late. Each moment of `idle_host` counts toward at most one finding.

use fixedbitset::FixedBitSet;

use super::finding::{Draft, Finding, FindingKind, Writer, readable};
use crate::budget::Overrun;
use crate::filter::Preset;
use crate::profile::{FrameId, GPU_IDLE, HOST_TIME, IdleCause, Kind, Series, StackId, TimeRange, WorkClass};
use crate::view::ViewError;
use crate::view::engine::selection::dropped_stacks;
use crate::view::engine::time::idle::{Charge, HostSamples};
use crate::view::engine::time::time_set::TimeSet;
use crate::view::reports::utilization::job::{Job, ViewedDevice, median};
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
/// Fewer launch-bound gaps than this are no pattern.
const LEAST_SHORT_GAPS: usize = 10;

const HOST_CODE_ADVICE: &str =
    "do less there, do it once before the loop, or launch GPU work first so that the two overlap";

/// The frames that a stack filter matches, and the stacks that have none of them.
struct Pattern {
    frames: FixedBitSet,
    /// `None` if no frame matches.
    other_stacks: Option<FixedBitSet>,
}

impl Pattern {
    fn new(job: &Job, filter: &str) -> Result<Self, ViewError> {
        let mask = job.side.source.mask(&Preset::of(filter.parse().expect("the filter is valid")))?;
        let frames = mask.stack_tests[0].matches.clone();
        let find_others = || dropped_stacks(&job.profile.stacks, &mask.stack_tests, job.budget);
        Ok(Self { other_stacks: (!frames.is_clear()).then(find_others).transpose()?, frames })
    }

    fn is_absent(&self) -> bool {
        self.other_stacks.is_none()
    }

    #[inline]
    fn is_in(&self, stack: StackId) -> bool {
        self.other_stacks.as_ref().is_some_and(|others| !others.contains(stack.index()))
    }
}

struct Causes<'a> {
    job: &'a Job<'a>,
    hosts: HostSamples,
    loader_pattern: Pattern,
    blocking_pattern: Pattern,
    /// Time that another finding explains.
    slow_step: Option<&'a TimeSet>,
    data_loader: StackTimes,
    /// By the stack of the blocking call.
    blocking: StackTimes,
    blocking_count: usize,
    launching: StackTimes,
    launching_count: usize,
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
    fn add_device(&mut self, device: &ViewedDevice) -> Result<(), ViewError> {
        let (profile, idle) = (self.job.profile, device.times.series);
        let mut ahead_since = device.times.sets.span.start;
        let mut charged = Vec::new();
        for (row, cause) in device.times.device.causes.iter().enumerate() {
            let IdleCause::Host(thread) = cause else { continue };
            let (gap, thread) = (idle.time(row), &profile.series[thread.index()]);
            let ahead = ahead_since..gap.start;
            let before = BeforeGap { time_ahead: ahead.end - ahead.start, blocked: self.blocked_until(thread, ahead)? };
            charged.clear();
            for part in device.viewed.parts_of(gap.clone()) {
                charged.extend(self.hosts.charges(profile, idle, row, &part));
            }
            self.job.budget.spend(64 + 8 * charged.len())?;
            self.add_gap(&gap, &mut charged, before);
            ahead_since = gap.end;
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

    fn add_gap(&mut self, gap: &TimeRange, charged: &mut Vec<Charge>, before: BeforeGap) {
        if !self.loader_pattern.is_absent() {
            let loading = charged.extract_if(.., |charge| self.loader_pattern.is_in(charge.stack));
            loading.for_each(|charge| self.data_loader.add(charge.stack, charge.length() as f64));
        }
        let late_time: i64 = charged.iter().map(Charge::length).sum();
        if late_time == 0 {
            return;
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
        if remaining_share == 0.0 || !is_launching && self.slow_step.is_some_and(|step| step.touches(gap)) {
            return;
        }
        self.launching_count += usize::from(is_launching);
        let times = if is_launching { &mut self.launching } else { &mut self.other_code };
        charged.iter().for_each(|charge| times.add(charge.stack, charge.length() as f64 * remaining_share));
    }

    fn data_loader(&self, writer: &Writer) -> Option<Draft> {
        let time = self.data_loader.total();
        writer.matters(time).then(|| Draft {
            kind: FindingKind::DataLoader,
            time,
            observation: format!("{} for the data loader", writer.gpu_waits(time)),
            advice: "load with more workers, prefetch batches, or do less for each sample",
            line: self.data_loader.heaviest_own_line(self.job.profile),
            view: vec![("metric", GPU_IDLE.into()), ("filter", DATA_LOADER.into())],
        })
    }

    fn blocking_call(&self, writer: &Writer) -> Option<Draft> {
        let (profile, time) = (self.job.profile, self.blocking.total());
        if !writer.matters(time) {
            return None;
        }
        let frames = profile.stacks.ancestry(self.blocking.heaviest()?).map(|node| profile.stacks.frame[node.index()]);
        let outermost = frames.filter(|frame| self.blocking_pattern.frames.contains(frame.index())).last()?;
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
            line: self.blocking.heaviest_own_line(profile),
            view: vec![("metric", HOST_TIME.into()), ("filter", BLOCKING_CALL.into())],
        })
    }

    fn launch_bound(&self, writer: &Writer) -> Option<Draft> {
        let time = self.launching.total();
        if self.launching_count < LEAST_SHORT_GAPS || !writer.matters(time) {
            return None;
        }
        let works = self
            .job
            .chosen_devices()
            .flat_map(|(_, device)| device.times.works().filter(|work| device.viewed.touches(&work.time)));
        let kernels = works.filter(|work| matches!(work.activity.class, WorkClass::Compute { .. }));
        let median_kernel = median(kernels.map(|work| work.time.end - work.time.start).collect())?;
        Some(Draft {
            kind: FindingKind::LaunchBound,
            time,
            observation: format!(
                "{} in {} short gaps, because small kernels (median {}) end before the host has launched the next",
                writer.gpu_waits(time),
                self.launching_count,
                readable(median_kernel)
            ),
            advice: "use larger batches, fuse kernels with a compiler, or replay them as a graph",
            line: self.launching.heaviest_own_line(self.job.profile),
            view: vec![("metric", GPU_IDLE.into())],
        })
    }

    fn host_code(&self, writer: &Writer) -> Option<Draft> {
        let (profile, time) = (self.job.profile, self.other_code.total());
        if !writer.matters(time) {
            return None;
        }
        let line = self.other_code.heaviest_own_line(profile);
        let named = |frame: &FrameId| profile.function(*frame).is_named();
        let (activity, advice) = match self.other_code.dominant_frames(profile).into_iter().find(named) {
            Some(frame) if profile.function(frame).kind == Kind::Other => (
                "is mostly outside any recorded call".into(),
                "record the launching thread's stacks, or add ranges to it, to see what it does",
            ),
            Some(frame) if Some(frame) != line => {
                (format!("is busy (mostly with {})", writer.name(frame)), HOST_CODE_ADVICE)
            }
            _ => ("is busy between launches".into(), HOST_CODE_ADVICE),
        };
        Some(Draft {
            kind: FindingKind::HostCode,
            time,
            observation: format!("{} while the host {activity}", writer.gpu_waits(time)),
            advice,
            line,
            view: vec![("metric", GPU_IDLE.into())],
        })
    }
}

pub fn findings(writer: &Writer, slow_step: Option<&TimeSet>) -> Result<Vec<Finding>, ViewError> {
    let job = writer.job;
    if !writer.matters(job.split(job.range()).idle_host) {
        return Ok(Vec::new());
    }
    let mut causes = Causes {
        job,
        hosts: HostSamples::default(),
        loader_pattern: Pattern::new(job, DATA_LOADER)?,
        blocking_pattern: Pattern::new(job, BLOCKING_CALL)?,
        slow_step,
        data_loader: StackTimes::default(),
        blocking: StackTimes::default(),
        blocking_count: 0,
        launching: StackTimes::default(),
        launching_count: 0,
        other_code: StackTimes::default(),
    };
    job.chosen_devices().try_for_each(|(_, device)| causes.add_device(device))?;
    let drafts = [
        causes.data_loader(writer),
        causes.blocking_call(writer),
        causes.launch_bound(writer),
        causes.host_code(writer),
    ];
    Ok(drafts.into_iter().flatten().map(|draft| writer.write(draft)).collect())
}
