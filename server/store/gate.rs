use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::StoreError;

/// Lets a few jobs run and a bounded number wait. The rest are turned away at once.
pub struct Gate {
    jobs: &'static str,
    running: Arc<Semaphore>,
    admitted: Arc<Semaphore>,
}

pub struct Pass(#[expect(dead_code, reason = "held until the job ends")] [OwnedSemaphorePermit; 2]);

impl Gate {
    pub fn new(jobs: &'static str, running: usize, waiting: usize) -> Self {
        let running = running.max(1);
        Self { jobs, running: Arc::new(Semaphore::new(running)), admitted: Arc::new(Semaphore::new(running + waiting)) }
    }

    pub async fn enter(&self) -> Result<Pass, StoreError> {
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| StoreError::Busy(self.jobs))?;
        let running = self.running.clone().acquire_owned().await.map_err(|_| StoreError::Busy(self.jobs))?;
        Ok(Pass([admitted, running]))
    }

    /// Enters only if that takes no waiting.
    pub fn try_enter(&self) -> Option<Pass> {
        let admitted = self.admitted.clone().try_acquire_owned().ok()?;
        Some(Pass([admitted, self.running.clone().try_acquire_owned().ok()?]))
    }

    /// Fails if [`Self::enter`] would turn a job away now.
    pub fn check_room(&self) -> Result<(), StoreError> {
        if self.admitted.available_permits() > 0 { Ok(()) } else { Err(StoreError::Busy(self.jobs)) }
    }
}
