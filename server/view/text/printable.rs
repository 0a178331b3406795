//! Makes text safe to print. A name from a profile may hold escape sequences, which a terminal would obey.

/// Control characters, and those that change the direction of text or break its line.
fn steers_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: &str) -> String {
    text.replace(steers_terminal, "\u{fffd}")
}

/// The same JSON, with a `\u` escape for each character that [`printable`] would replace.
pub fn printable_json(json: &str) -> String {
    let mut printable = String::with_capacity(json.len());
    for character in json.chars() {
        if steers_terminal(character) {
            printable.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            printable.push(character);
        }
    }
    printable
}
