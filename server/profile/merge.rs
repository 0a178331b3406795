pub const MAX_PARTS: usize = 1024;
