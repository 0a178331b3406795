//! Markdown for a pull request, in which a profile's names stay text.

use super::printable::printable;

/// A code span, in which no name can become a link, a mention or another cell.
pub fn code_span(text: &str) -> String {
    let most_backticks = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(most_backticks + 1);
    format!("{fence} {} {fence}", printable(text).replace('|', "\\|"))
}

/// A sentence that holds names. A zero-width space after `@` and `#` keeps GitHub from making mentions of them.
pub fn plain_text(text: &str) -> String {
    let mut escaped = String::new();
    let mut characters = printable(text).chars().collect::<Vec<_>>().into_iter().peekable();
    while let Some(character) = characters.next() {
        match character {
            '@' | '#' => escaped.extend([character, '\u{200b}']),
            // These could be part of an address or an emoji, but not before a space or as a decimal point.
            ':' | '.'
                if characters.peek().is_none_or(|next| *next == ' ' || is_in_number(&escaped, character, *next)) =>
            {
                escaped.push(character)
            }
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '~' | '|' | '$' | ':' | '.' => {
                escaped.extend(['\\', character]);
            }
            _ => escaped.push(character),
        }
    }
    escaped
}

fn is_in_number(before: &str, character: char, next: char) -> bool {
    character == '.' && before.ends_with(|c: char| c.is_ascii_digit()) && next.is_ascii_digit()
}
