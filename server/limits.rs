//! The limits on what one file may hold. Each is a flag, and a refusal names it.

use clap::Args;

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Limits")]
pub struct ImportLimits {
    /// Largest size of a file once it is unpacked
    #[arg(long, env = "EMBERVIEW_MAX_UNPACKED", value_name = "SIZE", default_value = "16GiB", value_parser = parse_size)]
    pub max_unpacked: u64,
    /// Most frames in one stack
    #[arg(long, env = "EMBERVIEW_MAX_DEPTH", value_name = "N", default_value_t = 100_000)]
    pub max_depth: u64,
    /// Longest function name
    #[arg(long, env = "EMBERVIEW_MAX_NAME", value_name = "SIZE", default_value = "1MiB", value_parser = parse_size)]
    pub max_name: u64,
    /// Longest line of text, trace event or protobuf record
    #[arg(long, env = "EMBERVIEW_MAX_LINE", value_name = "SIZE", default_value = "64MiB", value_parser = parse_size)]
    pub max_line: u64,
}

impl ImportLimits {
    /// The flags that hand these limits to a child process.
    pub fn flags(&self) -> [String; 4] {
        [
            format!("--max-unpacked={}", self.max_unpacked),
            format!("--max-depth={}", self.max_depth),
            format!("--max-name={}", self.max_name),
            format!("--max-line={}", self.max_line),
        ]
    }
}

impl Default for ImportLimits {
    fn default() -> Self {
        Self { max_unpacked: 16 << 30, max_depth: 100_000, max_name: 1 << 20, max_line: 64 << 20 }
    }
}

#[derive(Args, Clone, Copy, Debug)]
#[command(next_help_heading = "Limits")]
pub struct ViewLimits {
    /// Most filters in one view
    #[arg(long, env = "EMBERVIEW_MAX_FILTERS", value_name = "N", default_value_t = 64)]
    pub max_filters: usize,
    /// Most nodes in one graph; a larger graph is sent with a higher min_width
    #[arg(long, env = "EMBERVIEW_MAX_NODES", value_name = "N", default_value_t = 1_000_000)]
    pub max_nodes: usize,
}

impl Default for ViewLimits {
    fn default() -> Self {
        Self { max_filters: 64, max_nodes: 1_000_000 }
    }
}

pub fn parse_size(text: &str) -> Result<u64, String> {
    text.parse::<bytesize::ByteSize>().map(|size| size.0)
}

pub fn show_size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string().replace(".0 ", " ")
}

/// `90s`, `10m`, `12h`, `30d`.
pub fn parse_duration(text: &str) -> Result<std::time::Duration, String> {
    let span = text.parse::<jiff::Span>().and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let positive = span.ok().filter(jiff::SignedDuration::is_positive).map(jiff::SignedDuration::unsigned_abs);
    positive.ok_or_else(|| format!("{text:?} is not a length of time such as 90s, 10m, 12h or 30d"))
}
