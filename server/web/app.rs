//! What every handler is given.

use std::sync::Arc;

use tokio::sync::watch;

use super::http::runner::Runner;
use super::monitor::Monitor;
use super::options::Options;
use crate::store::Store;

/// The data of recent events, by number, detail level and site, so that subscribers share the work.
type BuiltEvents = quick_cache::sync::Cache<(i64, u8, String), Arc<str>>;

pub struct App {
    pub store: Arc<Store>,
    pub options: Options,
    pub runner: Runner,
    pub monitor: Monitor,
    pub built_events: BuiltEvents,
    pub stopping: watch::Sender<bool>,
}

pub type Shared = Arc<App>;

impl App {
    pub fn new(store: Arc<Store>, options: Options) -> Shared {
        Arc::new(Self {
            store,
            runner: Runner::new(options.allowance),
            options,
            monitor: Monitor::new(),
            built_events: BuiltEvents::new(64),
            stopping: watch::Sender::new(false),
        })
    }
}
