//! What the calls of AMD's runtime mean, whichever tool recorded them.

/// Where a recorder copies a kernel's grid from the arguments of its launch, the grid is in whatever unit that call takes.
pub fn gives_grid_in_threads(call: &str) -> bool {
    matches!(call, "hipExtModuleLaunchKernel" | "hipHccModuleLaunchKernel")
}
