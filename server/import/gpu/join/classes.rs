//! The rules of `classes.toml`, which tell compute, communication and copies apart by name.

use std::sync::LazyLock;

use rayon::prelude::*;
use regex::bytes::RegexSet;
use serde::Deserialize;

use crate::profile::gpu::categories::expressions;
use crate::symbol::{self, Demangled, Level};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Compute,
    Communication,
    Copy,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    class: Class,
    #[serde(default, deserialize_with = "expressions")]
    kernels: RegexSet,
    #[serde(default, deserialize_with = "expressions")]
    operators: RegexSet,
}

#[derive(Deserialize)]
struct Rules {
    rule: Vec<Rule>,
}

static RULES: LazyLock<Rules> =
    LazyLock::new(|| toml::from_str(include_str!("classes.toml")).expect("the rules are valid"));

/// The place of the first rule that matches a name. Of a kernel's and its operator's, the lesser decides.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FirstMatch(usize);

impl FirstMatch {
    pub const NONE: Self = Self(usize::MAX);

    pub fn of_kernels(symbols: &[&str]) -> Vec<Self> {
        let of_kernel = |(&symbol, demangled): (&&str, Demangled)| {
            let whole = if let Demangled::Readable(text) = &demangled { text } else { symbol };
            let name = symbol::shorten(whole, Level::One);
            Self::find(|rule| rule.kernels.is_match(name.as_bytes()))
        };
        symbols.par_iter().zip(symbol::demangle_all(symbols.iter().copied())).map(of_kernel).collect()
    }

    pub fn of_operator(name: &str) -> Self {
        Self::find(|rule| rule.operators.is_match(name.as_bytes()))
    }

    fn find(matches: impl Fn(&Rule) -> bool) -> Self {
        RULES.rule.iter().position(matches).map_or(Self::NONE, Self)
    }

    pub fn class(self) -> Class {
        RULES.rule.get(self.0).map_or(Class::Compute, |rule| rule.class)
    }
}
