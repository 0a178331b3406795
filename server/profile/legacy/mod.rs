//! Decodes the models of earlier versions, for a profile whose original can no longer be imported.
//!
//! The types here are frozen copies, and must never change. They share only small parts with today's model, such as ids,
//! `Metric` and `Kind`. A file for each version in `fixtures/models` fails its test if one of those parts changes.

mod flat;
mod rows;
mod sectioned;

use std::io;

use super::Profile;

pub fn decode(version: i64, bytes: &[u8]) -> io::Result<Profile> {
    let decoded = match version {
        1 | 2 => flat::decode_version_1_or_2(bytes),
        3 => flat::decode_version_3(bytes),
        4 => flat::decode_version_4(bytes),
        5 => sectioned::decode_version_5(bytes),
        6 => sectioned::decode_version_6(bytes),
        7 => sectioned::decode_version_7(bytes),
        _ => return Err(io::Error::other(format!("no release has written the model version {version}"))),
    };
    decoded.map_err(io::Error::other)
}
