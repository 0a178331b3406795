//! The overview and the tables of device work, which travel in the file as the replies that they were when it was made.

use aho_corasick::AhoCorasick;
use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use serde_json::{Map, Value, json};

use crate::profile::SeriesId;
use crate::profile::{GPU_TIME, base_name};
use crate::symbol::Level;
use crate::view::engine::samples::Samples;
use crate::view::engine::tables::selection::dropped_stacks;
use crate::view::query::arguments::PageRequest;
use crate::view::query::params::Tab;
use crate::view::reports::{kernels, operators, utilization};
use crate::view::{Detail, Params, Request, ViewError};

const MAX_ROWS: usize = 1000;
/// A finding cuts a long name, so only this much of a name is looked for.
const NAME_START: usize = 50;
/// The fields that may name a frame. Whatever has one that does is left out.
const NAMING_FIELDS: [&str; 8] = ["name", "text", "function", "file", "operator", "host_call", "next_work", "kernel"];

/// By route. Empty for a profile without device work.
pub fn fixed_replies(request: &Request, omit_hidden: bool) -> Result<Map<String, Value>, ViewError> {
    let mut replies = Map::new();
    if !request.profiles().all(|loaded| loaded.profile.has_activities()) {
        return Ok(replies);
    }
    let params = Params {
        metric: Some(GPU_TIME.into()),
        detail: Detail::Normal,
        lines: false,
        frame: None,
        sort: None,
        reverse: false,
        ..request.params.clone()
    };
    let (request, page) = (request.with_params(params), PageRequest { limit: MAX_ROWS, ..PageRequest::default() });
    replies.insert("kernels".into(), json!(kernels::kernels(&request, &page)?));
    replies.insert("operators".into(), json!(operators::operators(&request, &page)?));
    if request.main.profile.has_devices() {
        replies.insert("utilization".into(), json!(utilization::utilization(&request)?));
    }
    let hidden = omit_hidden.then(|| HiddenNames::new(&Samples::new(&request)?)).transpose()?;
    for reply in replies.values_mut() {
        // The file cannot follow a finding's link, and that may hold a frame's key.
        for finding in reply.get_mut("findings").and_then(Value::as_array_mut).into_iter().flatten() {
            finding["view"] = json!("");
        }
        if let Some(hidden) = &hidden {
            let has_left_out = hidden.remove_from(reply);
            let notice =
                has_left_out.then_some("Rows and findings that name a hidden frame were left out of this file.");
            (reply["filters"], reply["warnings"]) = (json!([]), json!(Vec::from_iter(notice)));
        }
    }
    Ok(replies)
}

/// The route whose reply a tab needs, if it needs one.
pub fn route_of(tab: Tab) -> Option<&'static str> {
    match tab {
        Tab::Overview => Some("utilization"),
        Tab::Kernels => Some("kernels"),
        Tab::Operators => Some("operators"),
        _ => None,
    }
}

/// The names and files that only hidden frames and dropped stacks have.
struct HiddenNames {
    /// Names such as `run`, which may as well be words of a sentence.
    words: HashSet<String>,
    others: AhoCorasick,
}

impl HiddenNames {
    fn new(samples: &Samples) -> Result<Self, ViewError> {
        let (mut hidden, mut shown) = (HashSet::<String>::default(), HashSet::<String>::default());
        for side in samples.sides() {
            let profile = side.profile();
            let dropped = dropped_stacks(&profile.stacks, side.stack_tests(), samples.budget)?;
            let mut is_kept = vec![false; profile.stacks.len()];
            for series in (0..profile.series.len()).map(|index| profile.unpacked(SeriesId::at(index))) {
                series.stacks().iter().for_each(|stack| is_kept[stack.index()] = !dropped.contains(stack.index()));
            }
            let mut shown_functions = FixedBitSet::with_capacity(profile.functions.len());
            for node in (1..profile.stacks.len()).rev() {
                is_kept[profile.stacks.parent[node].index()] |= is_kept[node];
                let frame = profile.stacks.frame[node].index();
                if is_kept[node] && !side.hidden[frame] {
                    shown_functions.insert(profile.frames[frame].function.index());
                }
            }
            for (index, function) in profile.functions.iter().enumerate() {
                samples.budget.spend_on_text(profile.text(function.demangled))?;
                let texts = if shown_functions[index] { &mut shown } else { &mut hidden };
                texts.extend(Level::ALL.map(|level| function.name_at(&profile.strings, level).into_owned()));
                texts.insert(base_name(profile.text(function.file)).into());
            }
        }
        let only_hidden =
            hidden.difference(&shown).filter(|name| !name.is_empty()).map(|name| format!("{name:.NAME_START$}"));
        let (words, others): (HashSet<String>, HashSet<String>) =
            only_hidden.partition(|name| name.bytes().all(|byte| byte.is_ascii_lowercase()));
        let others = AhoCorasick::new(others).map_err(|error| ViewError::new("invalid_value", error))?;
        Ok(Self { words, others })
    }

    fn is_in(&self, text: &str) -> bool {
        let words: Vec<&str> = text.split([' ', ',', ':']).filter(|word| !word.is_empty()).collect();
        // A sentence names a function after one of these words, or before its file.
        let is_a_name = |at: usize| {
            at == 0
                || ["in", "from", "to", "for"].contains(&words[at - 1])
                || words.get(at + 1).is_some_and(|next| next.starts_with('('))
        };
        let is_whole_word = |found: aho_corasick::Match| {
            let continues = |side: Option<char>| side.is_some_and(|c| c.is_alphanumeric() || c == '_');
            !continues(text[..found.start()].chars().next_back())
                && (found.len() >= NAME_START || !continues(text[found.end()..].chars().next()))
        };
        self.others.find_overlapping_iter(text).any(is_whole_word)
            || (0..words.len()).any(|at| self.words.contains(words[at]) && is_a_name(at))
    }

    fn is_named_in(&self, item: &Value) -> bool {
        item.as_object().into_iter().flatten().any(|(field, value)| match value {
            Value::String(text) => NAMING_FIELDS.contains(&field.as_str()) && self.is_in(text),
            nested => self.is_named_in(nested),
        })
    }

    /// Returns whether anything was left out.
    fn remove_from(&self, reply: &mut Value) -> bool {
        let mut has_left_out = false;
        for list in
            reply.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()).filter_map(Value::as_array_mut)
        {
            has_left_out |= list.extract_if(.., |item| self.is_named_in(item)).count() > 0;
        }
        has_left_out
    }
}
