//! Where the bytes are: the database, and blobs in it or in a bucket.

pub mod blobs;
pub mod bucket;
pub mod database;
pub mod reserve;
