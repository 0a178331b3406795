//! Room that is kept free on the disk, because deleting a profile is itself a write.

use std::path::{Path, PathBuf};

use rand::RngCore;

const RESERVE_BYTES: usize = 1 << 20;

pub struct Reserve(PathBuf);

impl Reserve {
    pub fn new(data: &Path) -> Self {
        Self(data.join("reserve"))
    }

    /// Takes the room, as far as there is any.
    pub async fn restore(&self) {
        if !tokio::fs::metadata(&self.0).await.is_ok_and(|file| file.len() == RESERVE_BYTES as u64) {
            // A file system that compresses would keep no room for zeros.
            let mut noise = vec![0; RESERVE_BYTES];
            rand::rng().fill_bytes(&mut noise);
            let _ = tokio::fs::write(&self.0, noise).await;
        }
    }

    pub async fn release(&self) {
        let _ = tokio::fs::remove_file(&self.0).await;
    }
}
