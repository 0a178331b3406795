//! A roll-up of one service's pushes, in the form that a store keeps.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::messages::{Dictionary, Part, Parts};
use super::sums::{RollUp, damaged, round_down};
use crate::profile::ImportError;

/// How long a block's spans of time are, in seconds.
#[derive(Clone, Copy, PartialEq)]
pub struct Resolution {
    pub fine: i64,
    /// A block has its sums a second time in these longer spans, so that a wide chart reads fewer rows.
    pub coarse: i64,
    /// A block lies within one span of this length.
    pub block: i64,
}

impl Resolution {
    pub const MINUTES: Self = Self { fine: 60, coarse: 600, block: 3600 };
    pub const HOURS: Self = Self { fine: 3600, coarse: 6 * 3600, block: 24 * 3600 };

    /// The resolution of a block with this `step`.
    pub fn of_step(step: i64) -> Self {
        if step == Self::HOURS.fine { Self::HOURS } else { Self::MINUTES }
    }
}

/// Each of the three encoded fields is a message in a zstd frame.
#[derive(Serialize, Deserialize)]
pub struct PushBlock {
    pub service: String,
    /// The start of its first fine span, and the end of its last.
    pub since: i64,
    pub until: i64,
    pub step: i64,
    /// The bytes of the dictionary and the fine parts, uncompressed. The work of reading the block follows this.
    pub size: i64,
    /// A list of [`MetricTotals`] as JSON.
    pub totals: String,
    /// See [`Dictionary::build_ids`].
    pub build_ids: BTreeSet<String>,
    /// Names the process of a push whose allocations count from its start. Such a block is not stored as it is.
    pub cumulative_of: Option<String>,
    #[serde(with = "serde_bytes")]
    pub dictionary: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub fine_parts: Vec<u8>,
    /// Empty if they would be no fewer than the fine parts.
    #[serde(with = "serde_bytes")]
    pub coarse_parts: Vec<u8>,
}

/// What can be said of a block without decoding it.
#[derive(Serialize, Deserialize)]
pub struct MetricTotals {
    pub name: String,
    pub unit: String,
    pub is_gauge: bool,
    /// By the start of each coarse span.
    pub totals: BTreeMap<i64, f64>,
}

fn compress(bytes: &[u8]) -> Result<Vec<u8>, ImportError> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    Ok(compressor.compress(bytes)?)
}

fn decode<M: Message + Default>(compressed: &[u8]) -> Result<M, ImportError> {
    let size = zstd::zstd_safe::get_frame_content_size(compressed).ok().flatten().ok_or_else(damaged)?;
    // A damaged frame may state any size.
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size as usize).map_err(|_| damaged())?;
    zstd::bulk::Decompressor::new()?.decompress_to_buffer(compressed, &mut bytes).map_err(|_| damaged())?;
    M::decode(Bytes::from(bytes)).map_err(|_| damaged())
}

pub fn decode_dictionary(compressed: &[u8]) -> Result<Dictionary, ImportError> {
    Some(decode::<Dictionary>(compressed)?).filter(Dictionary::is_whole).ok_or_else(damaged)
}

pub fn decode_parts(compressed: &[u8]) -> Result<Vec<Part>, ImportError> {
    Ok(decode::<Parts>(compressed)?.parts)
}

impl RollUp {
    pub fn add_block(&mut self, dictionary: &[u8], parts: &[u8]) -> Result<(), ImportError> {
        self.add_decoded(&decode_dictionary(dictionary)?, &decode_parts(parts)?)
    }

    pub fn add_decoded(&mut self, dictionary: &Dictionary, parts: &[Part]) -> Result<(), ImportError> {
        let numbers = self.dictionary.absorb(dictionary);
        for part in parts {
            self.parts.entry(part.key(&numbers)?).or_default().add(part, &numbers)?;
        }
        Ok(())
    }

    pub fn into_block(mut self, service: String, resolution: Resolution) -> Result<PushBlock, ImportError> {
        self.coarsen(resolution.fine);
        let starts = || self.parts.keys().map(|key| key.start);
        let (since, until) = (starts().min().unwrap_or(0), starts().max().unwrap_or(0) + resolution.fine);
        let (fine_count, fine_parts) = (self.parts.len(), Parts { parts: self.part_messages() }.encode_to_vec());
        self.coarsen(resolution.coarse);
        let coarse_parts = match self.parts.len() < fine_count {
            true => compress(&Parts { parts: self.part_messages() }.encode_to_vec())?,
            false => Vec::new(),
        };
        let dictionary = self.dictionary.to_message();
        let (build_ids, dictionary) = (dictionary.build_ids(), dictionary.encode_to_vec());
        Ok(PushBlock {
            service,
            since,
            until,
            step: resolution.fine,
            size: (dictionary.len() + fine_parts.len()) as i64,
            totals: serde_json::to_string(&self.totals(resolution.coarse)).map_err(std::io::Error::from)?,
            build_ids,
            cumulative_of: None,
            dictionary: compress(&dictionary)?,
            fine_parts: compress(&fine_parts)?,
            coarse_parts,
        })
    }

    fn totals(&self, step: i64) -> Vec<MetricTotals> {
        let metrics = self.dictionary.metrics.iter().cloned().map(|metric| MetricTotals {
            name: metric.name,
            unit: metric.unit,
            is_gauge: metric.is_gauge,
            totals: BTreeMap::new(),
        });
        let mut metrics: Vec<MetricTotals> = metrics.collect();
        for (key, sums) in &self.parts {
            let total = metrics[key.metric as usize].totals.entry(round_down(key.start, step)).or_default();
            *total += sums.rows.iter().map(|row| row.value).sum::<f64>();
        }
        metrics.retain(|metric| !metric.totals.is_empty());
        metrics
    }
}
