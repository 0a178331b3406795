//! Reads the profiles that a running service pushes, and makes blocks of them.

mod batch;
mod copier;
pub mod cumulative;
mod ingest;
pub mod label_sets;
mod metrics;
mod profile;
pub mod pushed;
mod series;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::formats::otlp;
use super::read::input::InputStream;
use crate::limits::ImportLimits;
use crate::profile::{Builder, ImportError};
use batch::Batch;
pub use batch::{ReadPush, check_stored_size};
use label_sets::DroppedKeys;
pub use label_sets::SERVICE;
use pushed::Pushed;
pub use pushed::is_gauge;

/// Which of the push routes a request came to.
#[derive(Clone, Serialize, Deserialize)]
pub enum PushRoute {
    /// Pyroscope's `/ingest`.
    Ingest { query: BTreeMap<String, String>, content_type: String },
    /// Pyroscope's `PusherService`.
    Series { is_json: bool },
    /// OpenTelemetry's export.
    Otlp,
}

/// All that reading a push takes, besides its body.
#[derive(Serialize, Deserialize)]
pub struct PushHead {
    pub route: PushRoute,
    /// By service.
    pub dropped_labels: BTreeMap<String, DroppedKeys>,
}

/// `now` is the time of a profile that has none, in seconds since 1970.
pub fn read_push(head: &PushHead, body: Vec<u8>, limits: ImportLimits, now: i64) -> Result<ReadPush, ImportError> {
    let mut batch = Batch::new(now, limits.max_unpacked, &head.dropped_labels);
    match &head.route {
        PushRoute::Ingest { query, content_type } => {
            ingest::read_ingest(query, content_type, body, limits, &mut batch)?
        }
        PushRoute::Series { is_json } => series::read_series(body, *is_json, limits, &mut batch)?,
        // An exporter that has nothing to say sends an empty request.
        PushRoute::Otlp if body.is_empty() => {}
        PushRoute::Otlp => {
            let mut builder = Builder::new(limits);
            otlp::read(&mut InputStream::of_bytes(body, limits.max_unpacked)?, &mut builder)?;
            batch.add(&builder, &Pushed { labels_are_tags: true, ..Pushed::default() })?;
        }
    }
    batch.finish()
}
