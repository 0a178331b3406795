//! The stacks that every export is made of. They are visited one by one, and are never all in memory at once.

use std::io;
use std::ops::ControlFlow;

use crate::budget::Overrun;
use crate::profile::privacy::private::public_name;
use crate::view::ViewError;
use crate::view::engine::display::{DisplayFrames, DisplayId};
use crate::view::engine::figures::graph::{Grower, Start};
use crate::view::engine::figures::zoom::zoom;
use crate::view::engine::tables::sides::BySide;

/// The name of the frame that gets the weight of those children of the root that `min_width` leaves out.
pub const NARROW_FRAMES: &str = "(narrow frames)";

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    View(#[from] ViewError),
    #[error(transparent)]
    Write(#[from] io::Error),
}

impl From<Overrun> for ExportError {
    fn from(overrun: Overrun) -> Self {
        Self::View(overrun.into())
    }
}

/// What a view's profiles are called.
#[derive(Default)]
pub struct Titles {
    pub main: String,
    pub base: Option<String>,
}

/// The zoomed graph of a view. With a `window`, it has the stacks that are in sight, each with its whole weight.
pub struct ExportedView<'a> {
    pub frames: &'a DisplayFrames<'a>,
    pub grower: Grower<'a>,
    pub start: Start,
}

impl<'a> ExportedView<'a> {
    pub fn new(frames: &'a DisplayFrames<'a>) -> Result<Self, ViewError> {
        let mut grower = Grower::for_flame_graph(frames)?;
        let start = zoom(&mut grower)?.start;
        grower.window = frames.samples.params.window.clone();
        Ok(Self { frames, grower, start })
    }

    /// Stacks are exported whole unless the view asks for less.
    pub fn min_width(&self) -> f64 {
        self.frames.samples.params.min_width.unwrap_or(0.0)
    }

    /// Refuses a graph with more nodes than `--max-nodes`. A picture is made coarser instead and says so, but a file of
    /// stacks has no place for such a note.
    pub fn check_node_limit(&mut self) -> Result<(), Overrun> {
        let Some(limit) = self.frames.samples.request.limits.max_export_nodes() else { return Ok(()) };
        let mut nodes = 0;
        let count = |_: &_| {
            nodes += 1;
            if nodes > limit { Err(Overrun::Nodes(limit)) } else { Ok(ControlFlow::Continue(())) }
        };
        self.grower.walk(&self.start, self.min_width(), count).map(drop)
    }

    /// Visits each stack that has weight, where a stack's weight includes that of the children that `min_width` leaves
    /// out. Stacks start below the root. The weight of the root's own narrow children comes as the stack `[ROOT]`.
    pub fn each_stack(
        &mut self,
        mut visit: impl FnMut(&[DisplayId], BySide) -> Result<(), ExportError>,
    ) -> Result<(), ExportError> {
        let (budget, focus_depth) = (self.frames.samples.budget, self.start.top.node.depth);
        let mut path: Vec<DisplayId> = Vec::new();
        let walked = self.grower.walk(&self.start, self.min_width(), |node| {
            path.truncate(node.depth as usize);
            path.push(node.frame);
            let weight = node.self_weight + node.pruned;
            if node.depth >= focus_depth && node.is_self_in_sight && weight != BySide::default() {
                budget.spend(path.len())?;
                visit(if node.depth == 0 { &path } else { &path[1..] }, weight)?;
            }
            Ok(ControlFlow::Continue(()))
        });
        walked.map(drop)
    }
}

/// The name of a frame in a stack that [`ExportedView::each_stack`] gives.
pub fn exported_name<'a>(frames: &DisplayFrames<'a>, id: DisplayId) -> Result<std::borrow::Cow<'a, str>, Overrun> {
    if id == DisplayId::ROOT { Ok(NARROW_FRAMES.into()) } else { frames.name(id) }
}

impl Titles {
    /// For a file of a shared profile.
    pub fn public(self) -> Self {
        Self { main: public_name(&self.main), base: self.base.as_deref().map(public_name) }
    }
}
