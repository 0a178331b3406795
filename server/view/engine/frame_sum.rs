//! What one display frame weighs, over all of its calls.

use super::sides::BySide;

/// The base's weights are scaled.
#[derive(Clone, Copy, Default)]
pub struct FrameSum {
    pub self_weight: BySide,
    /// Recursion counts once.
    pub total: BySide,
    /// Whether any stack of the view has the frame, although its weights may cancel out.
    pub is_present: bool,
}
