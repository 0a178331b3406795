//! Signs that a file is not the one that was recorded. Few formats have a checksum of the source, so none is certain.

use super::SourceText;
use crate::view::engine::figures::lines::FileWeights;

/// `defined_name` is a name that the file must have.
pub fn sign_of_change(source: &SourceText, weights: &FileWeights, defined_name: Option<&str>) -> Option<String> {
    let lines: Vec<&str> = source.text.lines().collect();
    if let Some((last, _)) = weights.lines.last_key_value().filter(|&(&last, _)| last as usize > lines.len()) {
        return Some(format!("the profile has line {last}, and the file ends at line {}", lines.len()));
    }
    // A profiler may give a whole script or module as line 1, whatever is there.
    let mut sampled = weights.lines.range(2..).map(|(&number, _)| (number, lines[number as usize - 1].trim()));
    if let Some((number, _)) =
        sampled.find(|(_, text)| text.is_empty() || text.starts_with("// ") || text.starts_with("# "))
    {
        return Some(format!("line {number} has weight, but no code"));
    }
    if let Some(name) = defined_name.filter(|name| !source.text.contains(name)) {
        return Some(format!("it does not have the function {name}"));
    }
    source.is_newer.then(|| "it was saved later".into())
}
