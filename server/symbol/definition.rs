//! Functions of one name in one file, such as two classes' `__init__`, are told apart by where they are defined:
//! `__init__ (line 12)`, or in minified code `(anonymous) (line 1:345)`.

use foldhash::HashMap;

/// A function is taken for one that has moved this far, even if no namesake has moved with it.
const MAX_LINES_MOVED_ALONE: u64 = 50;
/// Each function is compared with this many of the other run's on either side of it.
const NEIGHBOURS: usize = 8;

/// Where a function starts. Both count from 1, and 0 is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Definition {
    pub line: u32,
    pub column: u32,
}

impl Definition {
    pub fn added_to(self, name: &str) -> String {
        match self {
            Self { line, column: 0 } => format!("{name} (line {line})"),
            Self { line, column } => format!("{name} (line {line}:{column})"),
        }
    }

    /// The reverse of [`Self::added_to`].
    pub fn split_off(name: &str) -> Option<(&str, Self)> {
        let rest = name.strip_suffix(')').filter(|rest| rest.ends_with(|last: char| last.is_ascii_digit()))?;
        let (name, place) = rest.rsplit_once(" (line ")?;
        let (line, column) = place.split_once(':').unwrap_or((place, "0"));
        Some((name, Self { line: line.parse().ok()?, column: column.parse().ok()? }))
    }

    /// Pairs the namesakes of two runs, by their indexes. An edit moves all that follows it by the same distance, so the
    /// distance that most pairs share is tried first, and then the shortest.
    pub fn pair(ours: &[Self], theirs: &[Self]) -> Vec<(usize, usize)> {
        let mut in_order: Vec<usize> = (0..ours.len()).collect();
        in_order.sort_by_key(|&index| ours[index]);
        let (mut candidates, mut votes) = (Vec::new(), HashMap::<(i64, i64), usize>::default());
        for (their_index, their) in theirs.iter().enumerate() {
            let nearest = in_order.partition_point(|&index| ours[index] < *their);
            for &our_index in &in_order[nearest.saturating_sub(NEIGHBOURS)..in_order.len().min(nearest + NEIGHBOURS)] {
                let Self { line, column } = ours[our_index];
                let columns =
                    if column == 0 || their.column == 0 { 0 } else { i64::from(column) - i64::from(their.column) };
                let distance = (i64::from(line) - i64::from(their.line), columns);
                *votes.entry(distance).or_default() += 1;
                candidates.push((distance, our_index, their_index));
            }
        }
        candidates.retain(|(distance, ..)| votes[distance] > 1 || distance.0.unsigned_abs() <= MAX_LINES_MOVED_ALONE);
        candidates
            .sort_by_key(|(distance, ..)| (std::cmp::Reverse(votes[distance]), distance.0.abs(), distance.1.abs()));
        let (mut is_ours_paired, mut is_theirs_paired, mut pairs) =
            (vec![false; ours.len()], vec![false; theirs.len()], Vec::new());
        for (_, our_index, their_index) in candidates {
            if !is_ours_paired[our_index] && !is_theirs_paired[their_index] {
                (is_ours_paired[our_index], is_theirs_paired[their_index]) = (true, true);
                pairs.push((our_index, their_index));
            }
        }
        pairs
    }
}
