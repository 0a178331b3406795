//! What a model keeps, and that it is the same once it has been stored. The profiles here are synthetic.

use std::sync::Arc;

use serde_json::json;

use crate::budget::{Budget, Overrun};
use crate::filter::built_in;
use crate::limits::ImportLimits;
use crate::profile::GPU_IDLE;
use crate::profile::{Builder, FrameSpec, Kind, Metric, Profile, Unit, encoding, legacy};
use crate::testing::{archive, fixture, graph, open, request, stacks, top, try_import};
use crate::view::engine::samples::Samples;
use crate::view::reports::timeline::timeline;
use crate::view::{LoadedProfile, Request, ViewError, stored};

fn stored_and_loaded(profile: Profile) -> Arc<LoadedProfile> {
    let mut bytes = Vec::new();
    stored::encode(LoadedProfile::new(profile), &mut bytes).unwrap();
    Arc::new(stored::decode(&bytes, None).unwrap())
}

fn assert_same_views(ours: &Arc<LoadedProfile>, theirs: &Arc<LoadedProfile>) {
    // An earlier model has no idle time.
    for metric in ours.profile.metrics.iter().filter(|metric| metric.name != GPU_IDLE || theirs.profile.has_devices()) {
        let query = format!("metric={}&lines=true", metric.name);
        assert_eq!(stacks(ours, &query), stacks(theirs, &query));
        let [ours, theirs] = [ours, theirs].map(|profile| json!(timeline(&request(profile, &query), 1000).unwrap()));
        assert_eq!(ours, theirs);
    }
}

#[test]
fn a_stored_trace_has_the_same_views_and_size() {
    let profile = open(fixture("examples/pytorch-train.json.gz"));
    let loaded = stored_and_loaded(try_import(fixture("examples/pytorch-train.json.gz")).unwrap());
    assert_same_views(&profile, &loaded);
    assert_eq!(profile.footprint.total, loaded.footprint.total);
}

#[test]
fn models_of_earlier_versions_still_open() {
    let names = ["chrome.json", "kineto-old.json", "nsys-summary.csv"];
    let texts = names.map(|name| String::from_utf8(fixture(&format!("synthetic/{name}"))).unwrap());
    let parts: Vec<(&str, &str)> = names.into_iter().zip(texts.iter().map(String::as_str)).collect();
    let earlier = |version| legacy::decode(version, &fixture(&format!("models/v{version}.bin"))).unwrap();
    let (today, load) = (open(archive(&parts)), |version| Arc::new(LoadedProfile::new(earlier(version))));
    (4..encoding::VERSION).for_each(|version| assert_same_views(&today, &load(version)));
    // Version 3 keeps no calls, so its timeline differs.
    for Metric { name, .. } in today.profile.metrics.iter().filter(|metric| metric.name != GPU_IDLE) {
        let query = format!("metric={name}&lines=true");
        assert_eq!(stacks(&today, &query), stacks(&load(3), &query));
    }
}

#[test]
fn presets_that_were_judged_at_import_hide_the_same_frames() {
    let line = |n| format!("main (app.py:1);f{n} (libc.so.6);_PyEval_{n};cudaMalloc{n};runtime.g{n};own{n} {n}\n");
    let profile = open((1..2100).map(line).collect::<String>());
    let loaded = stored_and_loaded(try_import((1..2100).map(line).collect::<String>()).unwrap());
    assert!(profile.profile.functions.len() > 10_000);
    for preset in built_in() {
        let query = format!("preset={}", preset.key);
        assert_eq!(json!(graph(&profile, &query)), json!(graph(&loaded, &query)));
    }
}

#[test]
fn a_label_on_every_sample_makes_no_series_or_track_of_its_own() {
    let mut builder = Builder::new(ImportLimits::default());
    let metric = builder.metric("samples", Unit::Count);
    for request in (0..1000).rev() {
        let frame = builder.frame(FrameSpec::named(["even", "odd"][request % 2], Kind::Other));
        let labels = builder.labels([("thread", "main"), ("request", &request.to_string())]);
        let stack = builder.stack([frame]);
        builder.sample(&labels, stack, Some(request as i64 * 1000), &[(metric, request as f64)]);
    }
    let profile = stored_and_loaded(builder.finish().unwrap());
    assert_eq!(profile.profile.series.len(), 1);
    assert_eq!(stacks(&profile, "label=request=7&label=request=10&group=request"), ["10;even 10", "7;odd 7"]);
    let tracks = timeline(&request(&profile, "label=request=7"), 10_000).unwrap().tracks;
    assert_eq!((tracks.len(), &tracks[0].blocks.start), (1, &vec![7000]));
}

#[test]
fn a_frame_has_its_binarys_build_id_and_its_offset_there_also_in_a_merge() {
    let mut builder = Builder::new(ImportLimits::default());
    let mapping = builder.mapping("/bin/app", "00AB", 0x7000, Default::default());
    let frame =
        builder.frame(FrameSpec { path: "/bin/app", address: 0x7123, mapping, ..FrameSpec::named("f", Kind::Native) });
    let (stack, metric) = (builder.stack([frame]), builder.metric("samples", Unit::Count));
    builder.sample(&Vec::new(), stack, None, &[(metric, 1.0)]);
    let mut merge = Builder::new(ImportLimits::default());
    merge.mapping("/bin/other", "ff", 0, Default::default());
    merge.absorb(builder.finish().unwrap(), "part");
    let rows = json!(top(&Arc::new(LoadedProfile::new(merge.finish().unwrap())), "detail=verbose").rows);
    let symbol = &rows[0]["symbols"][0];
    assert_eq!([&symbol["address"], &symbol["offset"], &symbol["build_id"]], ["0x7123", "0x123", "00ab"]);
}

#[test]
fn the_budget_hears_of_work_that_cannot_be_stopped_before_it_begins() {
    let event =
        |at: usize| json!({"ph": "X", "name": format!("f{}", at % 2000), "pid": 1, "tid": 1, "ts": 2 * at, "dur": 1});
    let trace = json!(Vec::from_iter((0..20_000).map(event))).to_string();
    let load = || stored_and_loaded(try_import(trace.clone()).unwrap());
    let refusing = || Budget::watched_by(|_| Err(Overrun::Stopped));
    let loaded = load();
    let thread = &loaded.profile.series[0];
    assert_eq!(thread.prepare_calls(&refusing()), Err(Overrun::Stopped));
    thread.prepare_calls(&Budget::unlimited()).unwrap();
    assert_eq!(
        [thread.prepare_calls(&refusing()), thread.prepare_samples(&refusing())],
        [Ok(()), Err(Overrun::Stopped)]
    );

    let comparison = Request { base: Some(load()), budget: Arc::new(refusing()), ..request(&loaded, "") };
    assert!(matches!(Samples::new(&comparison), Err(ViewError::Overrun(Overrun::Stopped))));
}
