//! Puts the weights beside the text. In a comparison, the lines of the two texts are paired first.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};
use utoipa::ToSchema;

use super::SourceText;
use crate::budget::Overrun;
use crate::profile::Amount;
use crate::view::Detail;
use crate::view::engine::figures::lines::{FileWeights, LineWeight};
use crate::view::engine::samples::Samples;
use crate::view::engine::tables::sides::BySide;

/// After this time, the rest of two very different texts counts as replaced.
const MAX_DIFF_TIME: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize, ToSchema)]
pub struct SourceLine {
    /// Null for a line that only the base's text has.
    #[schema(required = true)]
    pub line: Option<u32>,
    /// With `base`: the line's number there. Absent for a line that the base's text lacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// The weights are absent where no stack has the line.
    #[serde(rename = "self", skip_serializing_if = "Option::is_none")]
    pub self_weight: Option<Amount>,
    /// Recursion counts once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_self: Option<Amount>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_total: Option<Amount>,
    /// From the level `normal`: the key of the function that has the line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Whether the line has weight in the listing's `function`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_function: bool,
    /// At the level `verbose`, for the lines around the hottest: the text in pieces, for syntax colours.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Vec<Token>>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub text: String,
    /// `comment`, `string`, `number`, `keyword`, `type` or `function`. Absent for plain text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub kind: Option<std::borrow::Cow<'static, str>>,
}

/// A line's number on each side that has it.
type Pair = BySide<Option<u32>>;

pub fn rows(
    samples: &Samples,
    weights: &BySide<FileWeights>,
    texts: &BySide<Option<SourceText>>,
) -> Result<Vec<SourceLine>, Overrun> {
    fn lines_of(source: &Option<SourceText>) -> Vec<&str> {
        source.iter().flat_map(|source| source.text.lines()).collect()
    }
    let lines = BySide { main: lines_of(&texts.main), base: lines_of(&texts.base) };
    samples.budget.hold((lines.main.len() + lines.base.len()) * size_of::<SourceLine>())?;
    let pairs = match texts {
        BySide { main: Some(_), base: Some(_) } => pair_by_text(&lines, weights),
        _ => pair_by_number(lines.main.len() as u32, weights, samples.base.is_some()),
    };
    let row = |Pair { main: line, base: base_line }| {
        let main: Option<&LineWeight> = line.and_then(|number| weights.main.lines.get(&number));
        let base = base_line.and_then(|number| weights.base.lines.get(&number));
        let text = match line {
            Some(number) => lines.main.get(number as usize - 1),
            None => base_line.and_then(|number| lines.base.get(number as usize - 1)),
        };
        let function = main.or(base).and_then(|line| line.function);
        Ok(SourceLine {
            line,
            base_line,
            text: text.map(|text| samples.budget.copy(text)).transpose()?,
            self_weight: main.map(|line| Amount(line.self_weight)),
            total: main.map(|line| Amount(line.total)),
            base_self: base.map(|line| Amount(line.self_weight)),
            base_total: base.map(|line| Amount(line.total)),
            key: if samples.params.detail >= Detail::Normal { function.map(|key| key.to_string()) } else { None },
            is_in_function: main.into_iter().chain(base).any(|line| line.is_of_shown),
            tokens: None,
        })
    };
    pairs.into_iter().map(row).collect()
}

/// The numbers of the lines that have a weight but lie beyond the text.
fn beyond(weights: &FileWeights, line_count: usize) -> impl Iterator<Item = u32> {
    weights.lines.range(line_count as u32 + 1..).map(|(&number, _)| number)
}

fn pair_by_number(line_count: u32, weights: &BySide<FileWeights>, is_compared: bool) -> Vec<Pair> {
    let mut further: Vec<u32> =
        [&weights.main, &weights.base].into_iter().flat_map(|side| beyond(side, line_count as usize)).collect();
    further.sort_unstable();
    further.dedup();
    (1..=line_count)
        .chain(further)
        .map(|number| Pair { main: Some(number), base: is_compared.then_some(number) })
        .collect()
}

fn pair_by_text(lines: &BySide<Vec<&str>>, weights: &BySide<FileWeights>) -> Vec<Pair> {
    // A line that is merely indented differently is the same line.
    let [base, main] = [&lines.base, &lines.main].map(|lines| lines.iter().map(|line| line.trim()).collect::<Vec<_>>());
    let deadline = Some(Instant::now() + MAX_DIFF_TIME);
    let number = |index: usize| Some(index as u32 + 1);
    let mut pairs = Vec::new();
    for change in similar::capture_diff_slices_deadline(Algorithm::Patience, &base, &main, deadline) {
        let (tag, in_base, in_main) = change.as_tag_tuple();
        if tag == DiffTag::Equal {
            pairs.extend(in_main.zip(in_base).map(|(main, base)| Pair { main: number(main), base: number(base) }));
        } else {
            pairs.extend(in_base.map(|base| Pair { main: None, base: number(base) }));
            pairs.extend(in_main.map(|main| Pair { main: number(main), base: None }));
        }
    }
    pairs.extend(beyond(&weights.base, base.len()).map(|base| Pair { main: None, base: Some(base) }));
    pairs.extend(beyond(&weights.main, main.len()).map(|main| Pair { main: Some(main), base: None }));
    pairs
}
