//! Keeps the launches between the begin and the end of a graph's capture, for `replays` to lend to the graph's kernels.

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use serde_json::Value;

use super::hosts::Hosts;
use super::operator_calls::OperatorCalls;
use crate::profile::{Builder, CapturedLaunch, FrameId, StackId};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Begin,
    End,
    Kernel,
    Copy,
}

fn role_of(name: &str) -> Option<Role> {
    let roles = [
        ("BeginCapture", Role::Begin),
        ("EndCapture", Role::End),
        ("LaunchKernel", Role::Kernel),
        ("LaunchCooperativeKernel", Role::Kernel),
        ("Memcpy", Role::Copy),
        ("Memset", Role::Copy),
    ];
    roles.into_iter().find(|(word, _)| name.contains(word)).map(|(_, role)| role)
}

/// `with_work` has the calls whose work is in the file. They ran, so they are of a stream that was not being captured.
pub fn keep(with_work: &FixedBitSet, hosts: &Hosts, operators: &mut OperatorCalls, builder: &mut Builder) {
    let mut roles: HashMap<FrameId, Option<Role>> = HashMap::default();
    let mut calls = Vec::new();
    for call in (1..=hosts.call_count()).filter(|&call| !with_work.contains(call as usize)) {
        let Some(span) = hosts.span_of_call(call) else { continue };
        let (outer, frame) = builder.tree.node(span.stack);
        let mut role = |frame| *roles.entry(frame).or_insert_with(|| role_of(builder.describe(frame).symbol));
        // The runtime's call may have the driver's inside it.
        let is_nested = outer != StackId::ROOT && role(builder.tree.node(outer).1).is_some();
        calls.extend(role(frame).filter(|_| !is_nested).map(|role| (call, role, *span)));
    }
    // Autograd's thread launches into the capture too, and several processes may capture at once.
    let process_of = |call: u32| {
        hosts.thread_of_call(call).map(|thread| builder.process_of(thread).map(|text| text.map(String::from)))
    };
    if calls.iter().all(|&(_, role, _)| role != Role::Begin) {
        return;
    }
    calls.sort_by_cached_key(|&(call, _, span)| (process_of(call), span.start));
    let mut open: Option<(Vec<FrameId>, Vec<CapturedLaunch>)> = None;
    for (call, role, span) in calls {
        match (role, &mut open) {
            (Role::Begin, _) => open = Some((builder.tree.frames(span.stack), Vec::new())),
            (Role::End, _) => builder
                .operators
                .captures
                .extend(open.take().map(|(_, launches)| launches).filter(|launches| !launches.is_empty())),
            (_, Some((capturing, launches))) => {
                let frames = builder.tree.frames(builder.tree.node(span.stack).0);
                let shared = frames.iter().zip(&*capturing).take_while(|(a, b)| a == b).count();
                let arguments: Value =
                    serde_json::from_str(builder.describe_arguments(span.arguments)).unwrap_or_default();
                launches.push(CapturedLaunch {
                    stack: builder.stack(frames[shared..].iter().copied()),
                    kernel: builder.text(arguments["kernel"].as_str().unwrap_or_default()),
                    is_copy: role == Role::Copy,
                    operator_call: operators.add(call, role == Role::Copy, hosts, builder),
                });
            }
            (_, None) => {}
        }
    }
}
