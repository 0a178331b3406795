//! Splits lines into comments, strings, keywords and so on.

use std::sync::LazyLock;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxReference, SyntaxSet};

use super::rows::{SourceLine, Token};
use crate::budget::{Budget, Overrun};
use crate::profile::base_name;

/// The parser takes some thousand lines a second, so a long file is coloured only around its hottest line.
const LINES_BEFORE: u32 = 1500;
const LINES_AFTER: u32 = 1000;
/// A longer line is generated or minified, and can take the parser seconds.
const MAX_LINE_BYTES: usize = 500;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// The first entry whose scope a token lies in gives its kind.
static KINDS: LazyLock<Vec<(Scope, Option<&str>)>> = LazyLock::new(|| {
    let kinds = [
        ("comment", Some("comment")),
        ("string", Some("string")),
        ("constant.numeric", Some("number")),
        ("constant.language", Some("number")),
        ("keyword.operator", None),
        ("keyword", Some("keyword")),
        ("storage", Some("keyword")),
        ("entity.name.function", Some("function")),
        ("variable.function", Some("function")),
        ("support.function", Some("function")),
        ("entity.name", Some("type")),
        ("support.type", Some("type")),
    ];
    kinds.into_iter().filter_map(|(scope, kind)| Some((Scope::new(scope).ok()?, kind))).collect()
});

fn syntax_of(file: &str) -> Option<&'static SyntaxReference> {
    // The headers of the C++ library have no extension. The others borrow the syntax of a near relative.
    let extension = match base_name(file).rsplit_once('.').map(|(_, extension)| extension) {
        None if file.contains("/c++/") => "cpp",
        Some("h" | "cu" | "cuh" | "hip" | "tcc" | "inl") => "cpp",
        Some("mjs" | "cjs" | "jsx" | "ts" | "tsx") => "js",
        Some("pyx" | "pyi") => "py",
        Some("kt") => "java",
        extension => extension?,
    };
    SYNTAXES.find_syntax_by_extension(extension)
}

pub fn add_tokens(lines: &mut [SourceLine], file: &str, hottest: u32, budget: &Budget) -> Result<(), Overrun> {
    let Some(syntax) = syntax_of(file) else { return Ok(()) };
    let window = hottest.saturating_sub(LINES_BEFORE)..=hottest.saturating_add(LINES_AFTER);
    let in_window = lines.iter_mut().filter(|line| line.line.is_some_and(|number| window.contains(&number)));
    // In the middle of a file, the parser starts where a definition does, which is outside any string or comment.
    let starts_definition =
        |text: &str| text.starts_with(|first: char| first.is_ascii_lowercase()) && text.contains('(');
    let from_definition =
        in_window.skip_while(|line| *window.start() > 1 && !line.text.as_deref().is_some_and(starts_definition));
    let (mut parser, mut scopes) = (ParseState::new(syntax), ScopeStack::new());
    for line in from_definition {
        let Some(text) = line.text.as_ref().filter(|text| text.len() <= MAX_LINE_BYTES) else { continue };
        budget.check()?;
        line.tokens = tokens(&format!("{text}\n"), &mut parser, &mut scopes);
    }
    Ok(())
}

fn tokens(line: &str, parser: &mut ParseState, scopes: &mut ScopeStack) -> Option<Vec<Token>> {
    let changes = parser.parse_line(line, &SYNTAXES).ok()?;
    let mut tokens: Vec<Token> = Vec::new();
    for (text, change) in ScopeRegionIterator::new(&changes, line) {
        scopes.apply(change).ok()?;
        let text = text.trim_end_matches('\n');
        let lies_in = |scope: &Scope| scopes.as_slice().iter().any(|&inner| scope.is_prefix_of(inner));
        let kind = KINDS.iter().find(|(scope, _)| lies_in(scope)).and_then(|&(_, kind)| kind.map(Into::into));
        match tokens.last_mut() {
            Some(last) if last.kind == kind => last.text.push_str(text),
            _ if text.is_empty() => {}
            _ => tokens.push(Token { text: text.into(), kind }),
        }
    }
    Some(tokens)
}
