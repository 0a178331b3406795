//! What every handler is given.

use std::sync::Arc;

use tokio::sync::watch;

use super::http::runner::Runner;
use super::monitor::Monitor;
use super::options::Options;
use super::point_cache::PointCache;
use super::watched_uploads::WatchedUploads;
use crate::store::{Gate, Store};
use crate::view::Detail;

/// The JSON of recent events, so that subscribers who ask for the same text share the work of making it.
type BuiltEvents = quick_cache::sync::Cache<BuiltEventKey, Arc<str>>;

/// Everything that an event's JSON depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BuiltEventKey {
    pub seq: i64,
    pub detail: Detail,
    pub base_url: String,
}

pub struct App {
    pub store: Arc<Store>,
    pub options: Options,
    pub runner: Runner,
    pub block_readers: Gate,
    pub history_points: PointCache,
    pub monitor: Monitor,
    pub built_events: BuiltEvents,
    pub watched_uploads: WatchedUploads,
    /// Turns true when the server shuts down, which ends the event streams.
    pub stopping: watch::Sender<bool>,
}

pub type SharedApp = Arc<App>;

impl App {
    pub fn new(store: Arc<Store>, options: Options) -> SharedApp {
        Arc::new(Self {
            store,
            runner: Runner::new(options.allowance),
            block_readers: Gate::new("views", 2, options.allowance.view_queue),
            options,
            history_points: PointCache::default(),
            monitor: Monitor::new(),
            built_events: BuiltEvents::new(64),
            watched_uploads: WatchedUploads::default(),
            stopping: watch::Sender::new(false),
        })
    }
}
