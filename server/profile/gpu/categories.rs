//! The rules of `categories.toml`, which say what a kernel computes.

use std::sync::OnceLock;

use regex::bytes::{RegexSet, RegexSetBuilder};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

/// A name is searched this far. What tells a kernel's kind comes early.
const MAX_NAME_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Gemm,
    Attention,
    Convolution,
    Moe,
    Norm,
    Elementwise,
    Reduction,
    Sampling,
    Communication,
    Copy,
    #[default]
    Other,
}

impl Category {
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 11] = [
            "gemm",
            "attention",
            "convolution",
            "moe",
            "norm",
            "elementwise",
            "reduction",
            "sampling",
            "communication",
            "copy",
            "other",
        ];
        NAMES[self as usize]
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    category: Category,
    #[serde(default, deserialize_with = "expressions")]
    within: RegexSet,
    #[serde(default, deserialize_with = "expressions")]
    operators: RegexSet,
    #[serde(default, deserialize_with = "expressions")]
    kernels: RegexSet,
}

pub fn expressions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<RegexSet, D::Error> {
    RegexSetBuilder::new(Vec::<String>::deserialize(deserializer)?)
        .unicode(false)
        .build()
        .map_err(serde::de::Error::custom)
}

fn parse(text: &str) -> Result<Vec<Rule>, toml::de::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        rule: Vec<Rule>,
    }
    toml::from_str::<File>(text).map(|file| file.rule)
}

static RULES: OnceLock<Vec<Rule>> = OnceLock::new();

fn rules_after(first: Vec<Rule>) -> &'static [Rule] {
    RULES.get_or_init(|| {
        first.into_iter().chain(parse(include_str!("categories.toml")).expect("the rules are valid")).collect()
    })
}

/// Puts the user's rules before the built-in ones. This must come before any view.
pub fn add_rules(text: &str) -> Result<(), toml::de::Error> {
    parse(text).map(rules_after).map(drop)
}

/// The place of the first rule that matches a name. Among a kernel's and its operators', the least decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FirstRule(u32);

impl FirstRule {
    pub const NONE: Self = Self(u32::MAX);

    pub fn for_kernel(name: &str) -> Self {
        Self::find(name, |rule| &rule.kernels)
    }

    pub fn for_innermost_operator(name: &str) -> Self {
        Self::find(name, |rule| &rule.operators)
    }

    pub fn for_work_within(name: &str) -> Self {
        Self::find(name, |rule| &rule.within)
    }

    fn find(name: &str, list: fn(&Rule) -> &RegexSet) -> Self {
        let name = name.as_bytes()[..name.len().min(MAX_NAME_BYTES)].to_ascii_lowercase();
        let name = name.strip_prefix(b"void ").unwrap_or(&name);
        let place = rules_after(Vec::new()).iter().position(|rule| !list(rule).is_empty() && list(rule).is_match(name));
        place.map_or(Self::NONE, |place| Self(place as u32))
    }

    pub fn category(self) -> Category {
        rules_after(Vec::new()).get(self.0 as usize).map_or(Category::Other, |rule| rule.category)
    }
}
