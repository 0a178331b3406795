//! Writes a demangled C++ or Rust name at levels 1 to 4.

use std::borrow::Cow;
use std::fmt::Write;

use super::brackets::{Brackets, Span, is_word};
use super::path::{ANONYMOUS, Head, Part};
use super::{Level, wrappers};

/// Bounds the recursion through brackets that use up no level, such as wrappers around a functor.
const MAX_NESTING: u32 = 24;

/// Level Zero and OpenCL name a copy like a call, with its direction in the brackets.
const NOT_CALLS: [&str; 2] = ["zeCommandList", "clEnqueue"];
const TYPE_WORDS: [&str; 17] = [
    "void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "auto", "decltype",
    "const", "static", "virtual", "non", "typename",
];

pub struct Signature<'a> {
    brackets: Brackets<'a>,
    /// The function's own name, without its return type. Empty if all that can go is a suffix.
    name: Vec<Part>,
}

/// How much of a type is still to be shown.
#[derive(Clone, Copy)]
struct Budget {
    /// Levels of template arguments.
    levels: u32,
    nesting: u32,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Part of the function's own name, which keeps its namespaces.
    Name,
    /// An argument of the function, or the functor in a wrapper that is one.
    Functor,
    Detail,
}

impl Budget {
    fn inside(self, levels_used: u32, role: Role) -> Self {
        Self { levels: self.levels.saturating_sub(levels_used), nesting: self.nesting + 1, role }
    }
}

impl<'a> Signature<'a> {
    /// `None` if the name reads the same at every level.
    pub fn parse(full: &'a str) -> Option<Self> {
        let bare = without_suffixes(full.strip_prefix("typeinfo name for ").unwrap_or(full));
        let mut text = Cow::from(bare);
        let mut name = None;
        if bare.contains(['<', '(', ' ', '>']) && !NOT_CALLS.iter().any(|start| bare.starts_with(start)) {
            for spelling in ["<unnamed>::", "unnamed>::", "`anonymous namespace'::", "{anonymous}::"] {
                if text.contains(spelling) {
                    text = text.replace(spelling, &format!("{ANONYMOUS}::")).into();
                }
            }
            let brackets = Brackets::new(text);
            name = function_name(&brackets).map(|name| Self { brackets, name });
        }
        name.or_else(|| (bare != full).then(|| Self { brackets: Brackets::new(bare.into()), name: Vec::new() }))
    }

    pub fn write(&self, level: Level, out: &mut String) {
        if self.name.is_empty() {
            return out.push_str(&self.brackets.text);
        }
        let mut writer = Writer { brackets: &self.brackets, level, out };
        writer.qualified(&self.name, Budget { levels: level as u32, nesting: 0, role: Role::Name });
    }
}

/// Drops what a toolchain appends to a name: `.kd`, `[clone .cold]`, a launch's shape or size.
fn without_suffixes(mut name: &str) -> &str {
    loop {
        let bracketed = || {
            let (before, inside) = name.strip_suffix([']', ')'])?.rsplit_once(['[', '('])?;
            let is_size = NOT_CALLS.iter().any(|start| name.starts_with(start)) && inside.parse::<u64>().is_ok();
            let is_mark =
                ["clone .", ".kd", ".intern.", "SIMD", "device stub"].iter().any(|mark| inside.starts_with(mark));
            (is_size || is_mark).then_some(before.trim_end())
        };
        let interned =
            || name.rsplit_once(".intern.").filter(|(_, hash)| hash.bytes().all(is_word)).map(|parts| parts.0);
        match name.strip_suffix(".kd").or_else(bracketed).or_else(interned) {
            Some(shorter) if !shorter.is_empty() => name = shorter,
            _ => return name,
        }
    }
}

/// The last qualified name in the text, if what precedes it can be a return type.
fn function_name(brackets: &Brackets) -> Option<Vec<Part>> {
    let (text, end) = (&*brackets.text, brackets.text.len());
    let (mut at, mut has_type) = (0, false);
    loop {
        let (parts, after) = brackets.path(at, end)?;
        let last = parts.last()?;
        // A recorder marks a name that it cuts off with dots.
        if text[after..].trim_end_matches('.').is_empty() {
            let is_call =
                |list: &Span| text[list.clone()].starts_with(|c: char| c.is_ascii_digit() || "\"'".contains(c));
            let is_function =
                at == 0 || has_type || last.arguments.is_some() || parts.len() > 1 && last.parameters.is_some();
            return (is_function && !last.parameters.as_ref().is_some_and(is_call)).then_some(parts);
        }
        has_type |= TYPE_WORDS.contains(&brackets.word(last)) || last.arguments.is_some();
        at = match brackets.word(last) {
            "decltype" => brackets.group(b'(', after + 1, end).map_or(after, |(_, after)| after),
            "non" if text[after..].starts_with("-virtual") => after + "-virtual".len(),
            _ => after,
        };
        let gap = text[at..].bytes().take_while(|byte| b" *&".contains(byte)).count();
        has_type |= parts.len() > 1 && text[at..at + gap].contains(['*', '&']);
        at += (gap > 0).then_some(gap)?;
    }
}

struct Writer<'a> {
    brackets: &'a Brackets<'a>,
    level: Level,
    out: &'a mut String,
}

impl Writer<'_> {
    fn qualified(&mut self, parts: &[Part], budget: Budget) {
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.out.push_str("::");
            }
            self.head(part, budget);
            if let Some(arguments) = &part.arguments
                && self.level > Level::One
            {
                self.list(['<', '>'], arguments, budget, Role::Functor);
            }
            if let Some(parameters) = &part.parameters
                && self.level == Level::Four
            {
                self.list(['(', ')'], parameters, budget, Role::Detail);
                self.out.push_str(&self.brackets.text[part.qualifiers.clone()]);
            }
        }
    }

    fn head(&mut self, part: &Part, budget: Budget) {
        match &part.head {
            Head::Word(word) => self.out.push_str(&self.brackets.text[word.clone()]),
            Head::Lambda(number) => drop(write!(self.out, "{{lambda#{number}}}")),
            Head::Impl(inside) => {
                self.out.push('<');
                self.item(inside.clone(), budget.inside(0, budget.role));
                self.out.push('>');
            }
        }
    }

    fn list(&mut self, [open, close]: [char; 2], list: &Span, budget: Budget, role: Role) {
        self.items([open, close], list, budget.levels > 0, |_| budget.inside(1, role));
    }

    fn items(&mut self, [open, close]: [char; 2], list: &Span, shown: bool, budget: impl Fn(&Span) -> Budget) {
        if open == '<' && self.out.ends_with('<') {
            self.out.push(' ');
        }
        self.out.push(open);
        if shown || list.is_empty() {
            for (index, item) in self.brackets.items(list.clone()).enumerate() {
                self.out.push_str(if index > 0 { ", " } else { "" });
                let is_cut_off =
                    item.end == self.brackets.text.len() && !self.brackets.text[item.clone()].contains(['<', '(']);
                if is_cut_off { self.out.push('…') } else { self.item(item.clone(), budget(&item)) }
            }
        } else {
            self.out.push('…');
        }
        self.out.push(close);
    }

    /// One type or value.
    fn item(&mut self, Span { start, end }: Span, budget: Budget) {
        let (brackets, written) = (self.brackets, self.out.len());
        if budget.nesting > MAX_NESTING {
            return self.out.push('…');
        }
        if let Some(literal) = literal(brackets, start..end) {
            return self.out.push_str(&literal);
        }
        let mut at = start;
        while let Some(byte) = brackets.byte(at, end) {
            if let Some((parts, after)) = brackets.path(at, end) {
                if budget.role == Role::Name {
                    self.qualified(&parts, budget)
                } else {
                    self.unqualified(&parts, budget)
                }
                at = after;
            } else if let Some((inside, after)) = brackets.group(byte, at, end) {
                let pair = match byte {
                    b'(' => ['(', ')'],
                    b'[' => ['[', ']'],
                    b'{' => ['{', '}'],
                    _ => ['<', '>'],
                };
                let follows_type = at > start && matches!(brackets.byte(at - 1, end), Some(b' ' | b')'));
                if byte == b'(' && follows_type && !brackets.text[inside.clone()].starts_with(['*', '&']) {
                    self.list(pair, &inside, budget, Role::Detail);
                } else {
                    self.items(pair, &inside, true, |_| budget.inside(0, budget.role));
                }
                at = after;
            } else if brackets.text[at..end].starts_with("->") {
                self.out.push_str("->");
                at += 2;
            } else if b"<>()[]{}".contains(&byte) {
                // A comparison would read as a bracket without a partner.
                self.out.truncate(written);
                return self.out.push('…');
            } else {
                self.out.push(char::from(byte));
                at += 1;
            }
        }
    }

    /// A name inside brackets: it loses its namespaces, and a lambda keeps the function it is in.
    fn unqualified(&mut self, parts: &[Part], budget: Budget) {
        let brackets = self.brackets;
        let is_call = |part: &Part| brackets.word(part).replace(' ', "") == "operator()";
        let is_closure = |part: &Part| matches!(part.head, Head::Lambda(_)) || brackets.word(part).starts_with('{');
        let named = parts.iter().position(is_closure).unwrap_or(parts.len());
        let owner = parts[..named].iter().rposition(|part| !is_call(part)).unwrap_or(0);
        let first = parts[..owner].iter().position(|part| part.arguments.is_some() || part.parameters.is_some());
        let first = if named == parts.len() { first.unwrap_or(owner) } else { owner };
        let functor = (budget.role == Role::Functor).then(|| wrappers::functor(brackets, &parts[..=owner])).flatten();
        if self.level == Level::Two
            && let Some(functor) = functor.clone()
        {
            self.item(functor, budget.inside(0, Role::Functor));
            // nvcc tells the lambdas of a function apart by a number at the end of their tag.
            let tag = parts[owner].arguments.clone().filter(|_| brackets.word(&parts[owner]) == "__nv_dl_tag");
            if let Some(number) = tag.and_then(|tag| brackets.items(tag).nth(2)) {
                self.out.push_str(" #");
                self.item(number, budget.inside(0, Role::Detail));
            }
            return;
        }
        for (index, part) in parts.iter().enumerate().skip(first) {
            if index > first && index + 1 < parts.len() && is_call(part) {
                continue;
            }
            self.out.push_str(if index > first { "::" } else { "" });
            self.head(part, budget);
            match (&part.arguments, functor.as_ref().filter(|_| index == owner)) {
                (Some(arguments), Some(functor)) => self.items(['<', '>'], arguments, true, |item| {
                    if item.end == functor.end {
                        budget.inside(0, Role::Functor)
                    } else {
                        budget.inside(1, Role::Detail)
                    }
                }),
                (Some(arguments), None) => self.list(['<', '>'], arguments, budget, Role::Detail),
                (None, _) => {}
            }
            if index + 1 == parts.len()
                && let Some(parameters) = part.parameters.as_ref()
            {
                self.list(['(', ')'], parameters, budget, Role::Detail);
            }
        }
    }
}

/// Demanglers write one number as `3ul`, `(unsigned long)3` or, for a flag, `(bool)1`.
fn literal<'a>(brackets: &'a Brackets, Span { start, end }: Span) -> Option<Cow<'a, str>> {
    let (cast, after) = brackets.group(b'(', start, end)?;
    let value = &brackets.text[after..end];
    value.parse::<i128>().ok()?;
    let suffix = match &brackets.text[cast] {
        "bool" => return Some(if value == "0" { "false" } else { "true" }.into()),
        "int" => return Some(value.into()),
        "unsigned int" => "u",
        "long" => "l",
        "unsigned long" => "ul",
        "long long" => "ll",
        "unsigned long long" => "ull",
        _ => return None,
    };
    Some(format!("{value}{suffix}").into())
}
