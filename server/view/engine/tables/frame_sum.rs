//! What one display frame weighs, over all of its calls.

use super::sides::BySide;

/// The weights of the base are already multiplied by the scale that `normalize` asks for.
#[derive(Clone, Copy, Default)]
pub struct FrameSum {
    pub self_weight: BySide,
    /// Recursion counts once.
    pub total: BySide,
    /// Whether any stack of the view has the frame, although its weights may cancel out.
    pub is_present: bool,
}
