//! Writes a demangled C++ or Rust name at levels 1 to 4.

use std::borrow::Cow;
use std::fmt::Write;

use super::brackets::{Brackets, Group, Span, is_word};
use super::generated::Generated;
use super::path::{ANONYMOUS, Head, Part};
use super::{Level, wrappers};

/// Bounds the recursion through brackets that use up no level, such as wrappers around a functor.
const MAX_NESTING: u32 = 24;

/// How much of a generated name follows its summary at level 3.
const MEDIUM_CHARACTERS: usize = 100;
/// Level Zero and OpenCL name a copy like a call, as in `zeCommandListAppendMemoryCopy(M2D)`. The brackets hold the
/// copy's direction and not parameters, so they are kept.
const COPY_COMMANDS: [&str; 2] = ["zeCommandList", "clEnqueue"];
/// Words that show the text before a name to be a return type. `non` starts `non-virtual thunk to`.
const TYPE_WORDS: [&str; 17] = [
    "void", "bool", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "auto", "decltype",
    "const", "static", "virtual", "non", "typename",
];

pub struct Signature<'a> {
    brackets: Brackets<'a>,
    /// The function's own name, without its return type. Empty if the text is not a function's signature, and is
    /// shortened only by the loss of a suffix such as `.kd`.
    name: Vec<Part>,
    /// For a kernel whose name is one generated identifier.
    generated: Option<Generated>,
}

/// Where in a name the writer is, which decides how much of a type it shows.
#[derive(Clone, Copy)]
struct Context {
    /// How many more levels of template arguments are shown.
    levels: u32,
    /// How many brackets and wrappers the writer is inside.
    nesting: u32,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Part of the function's own name, which keeps its namespaces.
    Name,
    /// A template argument of the function, which may be a wrapper around a functor. The functor inside such a wrapper
    /// has this role too, since wrappers nest.
    Functor,
    /// A parameter, or a template argument further in.
    Other,
}

impl Context {
    fn inside(self, levels_used: u32, role: Role) -> Self {
        Self { levels: self.levels.saturating_sub(levels_used), nesting: self.nesting + 1, role }
    }
}

impl<'a> Signature<'a> {
    /// `None` if the name reads the same at every level.
    pub fn parse(full: &'a str) -> Option<Self> {
        let bare = without_suffixes(full.strip_prefix("typeinfo name for ").unwrap_or(full));
        let is_copy = COPY_COMMANDS.iter().any(|start| bare.starts_with(start));
        if bare.contains(['<', '(', ' ', '>']) && !is_copy {
            let brackets = Brackets::new(respell_anonymous_namespaces(bare));
            if let Some(name) = function_name(&brackets) {
                return Some(Self { brackets, name, generated: None });
            }
        }
        let generated = Generated::of_identifier(bare);
        if bare == full && generated.is_none() {
            return None;
        }
        Some(Self { brackets: Brackets::new(bare.into()), name: Vec::new(), generated })
    }

    /// `out` must be empty.
    pub fn write(&self, level: Level, out: &mut String) {
        self.write_as_code(level, out);
        let summary = match (&self.generated, level) {
            (Some(generated), Level::One) => Some(generated.family()),
            (Some(generated), Level::Two) => Some(generated.summary(out)),
            (Some(generated), Level::Three) => {
                let is_cut = out.len() > MEDIUM_CHARACTERS;
                Some(format!("{}: {out:.MEDIUM_CHARACTERS$}{}", generated.summary(out), if is_cut { "…" } else { "" }))
            }
            (None, Level::Two) => {
                Generated::of_template(out, &self.brackets.text).map(|generated| generated.summary(out))
            }
            _ => None,
        };
        if let Some(summary) = summary {
            *out = summary;
        }
    }

    pub fn write_as_code(&self, level: Level, out: &mut String) {
        if self.name.is_empty() {
            return out.push_str(&self.brackets.text);
        }
        let mut writer = Writer { brackets: &self.brackets, level, out };
        writer.qualified(&self.name, Context { levels: level as u32, nesting: 0, role: Role::Name });
    }
}

/// Gives every toolchain's anonymous namespace the same spelling.
fn respell_anonymous_namespaces(name: &str) -> Cow<'_, str> {
    let mut text = Cow::from(name);
    for spelling in ["<unnamed>::", "unnamed>::", "`anonymous namespace'::", "{anonymous}::"] {
        if text.contains(spelling) {
            text = text.replace(spelling, &format!("{ANONYMOUS}::")).into();
        }
    }
    text
}

/// Drops what a toolchain appends to a name: `.kd`, `[clone .cold]`, a launch's shape or size.
fn without_suffixes(mut name: &str) -> &str {
    loop {
        let bracketed = || {
            let (before, inside) = name.strip_suffix([']', ')'])?.rsplit_once(['[', '('])?;
            let is_size = COPY_COMMANDS.iter().any(|start| name.starts_with(start)) && inside.parse::<u64>().is_ok();
            let is_mark =
                ["clone .", ".kd", ".intern.", "SIMD", "device stub"].iter().any(|mark| inside.starts_with(mark));
            (is_size || is_mark).then_some(before.trim_end())
        };
        let interned =
            || name.rsplit_once(".intern.").filter(|(_, hash)| hash.bytes().all(is_word)).map(|(before, _)| before);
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
            // Brackets that start with a number or a quote, as in `step(3)`, hold values and not parameter types.
            let holds_values =
                |list: &Span| text[list.clone()].starts_with(|c: char| c.is_ascii_digit() || "\"'".contains(c));
            let is_function =
                at == 0 || has_type || last.arguments.is_some() || parts.len() > 1 && last.parameters.is_some();
            return (is_function && !last.parameters.as_ref().is_some_and(holds_values)).then_some(parts);
        }
        // More text follows, so this name is part of the return type. Skip it, and the spaces, `*` and `&` after it.
        has_type |= TYPE_WORDS.contains(&brackets.word(last)) || last.arguments.is_some();
        at = match brackets.word(last) {
            "decltype" => brackets.group(b'(', after + 1, end).map_or(after, |group| group.after),
            "non" if text[after..].starts_with("-virtual") => after + "-virtual".len(),
            _ => after,
        };
        let gap = text[at..].bytes().take_while(|byte| b" *&".contains(byte)).count();
        has_type |= parts.len() > 1 && text[at..at + gap].contains(['*', '&']);
        if gap == 0 {
            return None;
        }
        at += gap;
    }
}

struct Writer<'a> {
    brackets: &'a Brackets<'a>,
    level: Level,
    out: &'a mut String,
}

impl Writer<'_> {
    /// Writes the function's own name, with its namespaces.
    fn qualified(&mut self, parts: &[Part], context: Context) {
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                self.out.push_str("::");
            }
            self.head(part, context);
            if let Some(arguments) = &part.arguments
                && self.level > Level::One
            {
                self.list(['<', '>'], arguments, context, Role::Functor);
            }
            if let Some(parameters) = &part.parameters
                && self.level == Level::Four
            {
                self.list(['(', ')'], parameters, context, Role::Other);
                self.out.push_str(&self.brackets.text[part.qualifiers.clone()]);
            }
        }
    }

    fn head(&mut self, part: &Part, context: Context) {
        match &part.head {
            Head::Word(word) => self.out.push_str(&self.brackets.text[word.clone()]),
            Head::Lambda(number) => drop(write!(self.out, "{{lambda#{number}}}")),
            Head::Impl(inside) => {
                self.out.push('<');
                self.item(inside.clone(), context.inside(0, context.role));
                self.out.push('>');
            }
        }
    }

    /// Writes a list that uses up one level. With no level left, the list becomes `<…>` or `(…)`.
    fn list(&mut self, [open, close]: [char; 2], list: &Span, context: Context, role: Role) {
        self.items([open, close], list, context.levels > 0, |_| context.inside(1, role));
    }

    /// Writes a list in its brackets, or `…` in place of the items unless they are `shown`.
    fn items(&mut self, [open, close]: [char; 2], list: &Span, shown: bool, context: impl Fn(&Span) -> Context) {
        // Keep `operator< <int>` from reading as `operator<<`.
        if open == '<' && self.out.ends_with('<') {
            self.out.push(' ');
        }
        self.out.push(open);
        if shown || list.is_empty() {
            for (index, item) in self.brackets.items(list.clone()).enumerate() {
                self.out.push_str(if index > 0 { ", " } else { "" });
                let is_cut_off =
                    item.end == self.brackets.text.len() && !self.brackets.text[item.clone()].contains(['<', '(']);
                if is_cut_off { self.out.push('…') } else { self.item(item.clone(), context(&item)) }
            }
        } else {
            self.out.push('…');
        }
        self.out.push(close);
    }

    /// One type or value.
    fn item(&mut self, Span { start, end }: Span, context: Context) {
        let (brackets, item_start) = (self.brackets, self.out.len());
        if context.nesting > MAX_NESTING {
            return self.out.push('…');
        }
        if let Some(literal) = literal(brackets, start..end) {
            return self.out.push_str(&literal);
        }
        let mut at = start;
        while let Some(byte) = brackets.byte(at, end) {
            if let Some((parts, after)) = brackets.path(at, end) {
                if context.role == Role::Name {
                    self.qualified(&parts, context)
                } else {
                    self.unqualified(&parts, context)
                }
                at = after;
            } else if let Some(Group { inside, after }) = brackets.group(byte, at, end) {
                let follows_type = at > start && matches!(brackets.byte(at - 1, end), Some(b' ' | b')'));
                self.group_in_type(byte, &inside, follows_type, context);
                at = after;
            } else if brackets.text[at..end].starts_with("->") {
                self.out.push_str("->");
                at += 2;
            } else if b"<>()[]{}".contains(&byte) {
                // A comparison would read as a bracket without a partner.
                self.out.truncate(item_start);
                return self.out.push('…');
            } else {
                self.out.push(char::from(byte));
                at += 1;
            }
        }
    }

    /// Writes brackets that follow no name. The parameters of a function type, as in `void (*)(int)`, use up a level.
    /// Other brackets, such as the `(*)` or an array's `[4]`, are always shown.
    fn group_in_type(&mut self, opener: u8, inside: &Span, follows_type: bool, context: Context) {
        let pair = match opener {
            b'(' => ['(', ')'],
            b'[' => ['[', ']'],
            b'{' => ['{', '}'],
            _ => ['<', '>'],
        };
        if opener == b'(' && follows_type && !self.brackets.text[inside.clone()].starts_with(['*', '&']) {
            self.list(pair, inside, context, Role::Other);
        } else {
            self.items(pair, inside, true, |_| context.inside(0, context.role));
        }
    }

    /// Writes only the functor of a wrapper.
    fn unwrapped(&mut self, wrapper: &Part, functor: Span, context: Context) {
        self.item(functor, context.inside(0, Role::Functor));
        // nvcc tells the lambdas of a function apart by a number, the third argument of their tag.
        if self.brackets.word(wrapper) == "__nv_dl_tag"
            && let Some(arguments) = &wrapper.arguments
            && let Some(number) = self.brackets.items(arguments.clone()).nth(2)
        {
            self.out.push_str(" #");
            self.item(number, context.inside(0, Role::Other));
        }
    }

    /// Writes a wrapper's template arguments. The functor uses up no level, so it is shown in more depth than the rest.
    fn wrapper_arguments(&mut self, arguments: &Span, functor: &Span, context: Context) {
        self.items(['<', '>'], arguments, true, |item| {
            if item.end == functor.end { context.inside(0, Role::Functor) } else { context.inside(1, Role::Other) }
        });
    }

    /// Writes a name inside brackets, without its namespaces: `std::vector<int>` becomes `vector<int>`. A lambda keeps
    /// the function that it is in: `app::run(int)::{lambda(int)#1}` becomes `run::{lambda#1}`.
    fn unqualified(&mut self, parts: &[Part], context: Context) {
        let brackets = self.brackets;
        let is_call_operator = |part: &Part| brackets.word(part).replace(' ', "") == "operator()";
        let is_closure = |part: &Part| matches!(part.head, Head::Lambda(_)) || brackets.word(part).starts_with('{');
        let first_closure = parts.iter().position(is_closure);
        // The owner is the last part with a name of its own: the type itself, or the function that a closure is in.
        let before_closure = &parts[..first_closure.unwrap_or(parts.len())];
        let owner = before_closure.iter().rposition(|part| !is_call_operator(part)).unwrap_or(0);
        // A part with brackets is no namespace, so `std::vector<int>::iterator` is shown from `vector` on.
        let has_brackets = |part: &Part| part.arguments.is_some() || part.parameters.is_some();
        let first = match first_closure {
            Some(_) => owner,
            None => parts[..owner].iter().position(has_brackets).unwrap_or(owner),
        };
        let functor = if context.role == Role::Functor { wrappers::functor(brackets, &parts[..=owner]) } else { None };
        if self.level == Level::Two
            && let Some(functor) = functor
        {
            return self.unwrapped(&parts[owner], functor, context);
        }
        for (index, part) in parts.iter().enumerate().skip(first) {
            if index > first && index + 1 < parts.len() && is_call_operator(part) {
                continue;
            }
            self.out.push_str(if index > first { "::" } else { "" });
            self.head(part, context);
            if let Some(arguments) = &part.arguments {
                match &functor {
                    Some(functor) if index == owner => self.wrapper_arguments(arguments, functor, context),
                    _ => self.list(['<', '>'], arguments, context, Role::Other),
                }
            }
            if index + 1 == parts.len()
                && let Some(parameters) = part.parameters.as_ref()
            {
                self.list(['(', ')'], parameters, context, Role::Other);
            }
        }
    }
}

/// Respells a number with a cast as a literal, since demanglers differ in which they write: `(unsigned long)3` becomes
/// `3ul`, and `(bool)1` becomes `true`.
fn literal<'a>(brackets: &'a Brackets, Span { start, end }: Span) -> Option<Cow<'a, str>> {
    let Group { inside: cast, after } = brackets.group(b'(', start, end)?;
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
