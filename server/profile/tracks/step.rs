//! The steps that a recorder marks: the iterations of a training loop, and the batches of an inference server.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::profile::SeriesId;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecordedStep {
    /// The thread that has the step's range.
    pub series: SeriesId,
    /// A server does not number its steps.
    pub number: Option<i64>,
    pub batch: Option<Batch>,
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The step reads prompts.
    Prefill,
    /// The step generates tokens.
    Decode,
    Mixed,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prefill => "prefill",
            Self::Decode => "decode",
            Self::Mixed => "mixed",
        }
    }
}

/// What the name of a server's range says about the step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Batch {
    pub phase: Option<Phase>,
    /// The tokens that are new in this step.
    pub tokens: Option<u64>,
}

impl Batch {
    /// `None` if the range is no step of vLLM or SGLang.
    #[inline]
    pub fn of_range(name: &str) -> Option<Self> {
        match name.strip_prefix("step[") {
            Some(words) => Self::of_sglang(words.strip_suffix(']')?),
            None => Self::of_vllm(name.strip_prefix("execute_")?),
        }
    }

    /// `context_2(80)_generation_1(1)` has the requests and, in brackets, the tokens of each phase. The detailed form is
    /// `81_context_2(sq80sk…)_generation_1(sq1sk…)`.
    fn of_vllm(text: &str) -> Option<Self> {
        static PHASES: LazyLock<Regex> = LazyLock::new(|| {
            let pattern = r"(?-u)^(?:\d+_)?context_(?:\d+\((?:sq)?(\d+)\w*\)_generation_\d+\((?:sq)?(\d+))?";
            Regex::new(pattern).expect("the expression is valid")
        });
        let counts = PHASES.captures(text)?;
        let count = |group| counts.get(group)?.as_str().parse::<u64>().ok();
        let Some((prompt, generated)) = count(1).zip(count(2)) else { return Some(Self::default()) };
        let phase = match (prompt, generated) {
            (0, 0) => None,
            (_, 0) => Some(Phase::Prefill),
            (0, _) => Some(Phase::Decode),
            _ => Some(Phase::Mixed),
        };
        Some(Self { phase, tokens: prompt.checked_add(generated) })
    }

    /// Such as `EXTEND bs=2 toks=80` or `DECODE bs=32`. The detailed form adds the tokens of prompts as `c_sq`, and those
    /// that are generated as `g_sq`.
    fn of_sglang(text: &str) -> Option<Self> {
        let mode = text.split(' ').next().filter(|mode| mode.starts_with(|c: char| c.is_ascii_uppercase()))?;
        let count = |key: &str| text.split(' ').find_map(|pair| pair.strip_prefix(key)?.parse::<u64>().ok());
        let (phase, tokens) = match mode {
            "EXTEND" | "SPLIT_PREFILL" => (Some(Phase::Prefill), count("c_sq=")),
            "DECODE" => (Some(Phase::Decode), count("g_sq=").or(count("bs="))),
            "TARGET_VERIFY" => (Some(Phase::Decode), count("g_sq=")),
            "MIXED" => (Some(Phase::Mixed), count("c_sq=").zip(count("g_sq=")).and_then(|(a, b)| a.checked_add(b))),
            _ => (None, None),
        };
        Some(Self { phase, tokens: count("toks=").or(tokens) })
    }
}
