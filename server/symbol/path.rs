//! Reads a qualified name such as `ns::Box<int>::map(F) const::{lambda(int)#1}` into its parts.

use super::brackets::{Brackets, Span, is_word, operator_sign};

pub const ANONYMOUS: &str = "(anonymous namespace)";

pub enum Head {
    Word(Span),
    /// With its number among the lambdas of its function.
    Lambda(u32),
    /// The inside of Rust's `<Type as Trait>` or `<impl Trait for Type>`.
    Impl(Span),
}

pub struct Part {
    pub head: Head,
    pub arguments: Option<Span>,
    pub parameters: Option<Span>,
    /// The ` const` after a parameter list.
    pub qualifiers: Span,
}

impl Brackets<'_> {
    /// The parts of the name that starts at `at`, and the position after it.
    pub fn path(&self, mut at: usize, end: usize) -> Option<(Vec<Part>, usize)> {
        let mut parts = Vec::new();
        let mut head = self.head(at, end)?;
        loop {
            let part;
            (part, at) = self.part(head, end);
            parts.push(part);
            match self.text[at..end].starts_with("::").then(|| self.head(at + 2, end)).flatten() {
                Some(next) => head = next,
                None => return Some((parts, at)),
            }
        }
    }

    fn part(&self, (head, mut at): (Head, usize), end: usize) -> (Part, usize) {
        while let Some((_, after)) = self.group(b'[', at, end)
            && self.text[at..].starts_with("[abi:")
        {
            at = after;
        }
        let rest = &self.text[at..end];
        let is_operator = matches!(&head, Head::Word(word) if self.text[word.clone()].starts_with("operator"));
        let is_turbofish = rest.starts_with("::<") && !rest.starts_with("::<impl ") && !rest.starts_with("::<lambda");
        let gap = if is_turbofish { 2 } else { usize::from(is_operator && rest.starts_with(" <")) };
        let mut take = |opener, gap| {
            let (inside, after) = self.group(opener, at + gap, end)?;
            at = after;
            Some(inside)
        };
        let (arguments, parameters) = (take(b'<', gap), take(b'(', 0));
        let start = at;
        while parameters.is_some()
            && let Some(word) =
                [" const", "const", " volatile", " &&", " &"].iter().find(|word| self.text[at..end].starts_with(**word))
        {
            at += word.len();
        }
        (Part { head, arguments, parameters, qualifiers: start..at }, at)
    }

    fn head(&self, at: usize, end: usize) -> Option<(Head, usize)> {
        let rest = &self.text[at..end];
        let word = |length: usize| Some((Head::Word(at..at + length), at + length));
        let number = |digits: &str| digits.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap_or(1);
        match *rest.as_bytes().first()? {
            b'(' if rest.starts_with(ANONYMOUS) => word(ANONYMOUS.len()),
            b'{' => {
                let (inside, after) = self.group(b'{', at, end)?;
                match self.text[inside].strip_prefix("lambda") {
                    Some(lambda) => Some((Head::Lambda(lambda.rsplit_once('#').map_or(1, |(_, n)| number(n))), after)),
                    None => self.text[at..after].ends_with('}').then(|| word(after - at))?,
                }
            }
            b'[' if rest.starts_with("[lambda") => {
                let (inside, after) = self.group(b'[', at, end)?;
                Some((Head::Lambda(self.text[inside].rsplit_once("(instance").map_or(1, |(_, n)| number(n))), after))
            }
            // LLVM counts `'lambda'`, `'lambda0'`, `'lambda1'`.
            b'\'' => {
                let length = rest[1..].find('\'').filter(|&length| rest.bytes().skip(1).take(length).all(is_word))? + 2;
                let Some(digits) = rest[1..length - 1].strip_prefix("lambda") else { return word(length) };
                let at = self.group(b'<', at + length, end).map_or(at + length, |(_, after)| after);
                let after = self.group(b'(', at, end).map_or(at, |(_, after)| after);
                Some((Head::Lambda(digits.parse::<u32>().map_or(1, |n| n.saturating_add(2))), after))
            }
            b'<' => {
                let (inside, after) = self.group(b'<', at, end)?;
                match self.text[inside.clone()].strip_prefix("lambda_") {
                    Some(digits) => Some((Head::Lambda(digits.parse().unwrap_or(1)), after)),
                    None => self.text[after..end].starts_with("::").then_some((Head::Impl(inside), after)),
                }
            }
            first if is_word(first) || first == b'~' => {
                let length = 1 + rest.bytes().skip(1).take_while(|&byte| is_word(byte)).count();
                if &rest[..length] != "operator" {
                    return word(length);
                }
                let tail = &rest[length..];
                word(
                    length
                        + match operator_sign(tail.as_bytes()) {
                            // A conversion, or `operator new[]`: the name runs up to its own brackets.
                            0 if tail.starts_with(' ') => tail.find(['(', '<', ')', '>', ',']).unwrap_or(tail.len()),
                            sign => sign,
                        },
                )
            }
            _ => None,
        }
    }

    pub fn word(&self, part: &Part) -> &str {
        match &part.head {
            Head::Word(word) => &self.text[word.clone()],
            _ => "",
        }
    }
}
