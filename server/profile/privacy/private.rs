//! What a recording says about the computer and the person that made it: command lines, the environment, users and hosts.
//! The team reads all of it. A link or an HTML file gives none of it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Keys of labels, tags and arguments, in lower case and without separators. Most are OpenTelemetry's and Pyroscope's.
const PRIVATE_KEYS: [&str; 25] = [
    "argv",
    "cmd",
    "cmdline",
    "command",
    "commandline",
    "environ",
    "host",
    "hostid",
    "hostip",
    "hostmac",
    "hostname",
    "instance",
    "k8snodename",
    "k8spodhostname",
    "nethostname",
    "nodename",
    "owner",
    "processtitle",
    "processworkingdirectory",
    "serviceinstanceid",
    "user",
    "useremail",
    "userfullname",
    "userid",
    "username",
];
const PRIVATE_KEY_STARTS: [&str; 9] = [
    "containercommand",
    "enduser",
    "environmentvariable",
    "processcommand",
    "processenv",
    "processowner",
    "processrealuser",
    "processsaveduser",
    "processuser",
];
/// The labels whose value some recorders take from a command line.
const NAMING_KEYS: [&str; 4] = ["process", "thread", "comm", "key"];

pub fn is_private_key(key: &str) -> bool {
    let letters: String = key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    // `env` alone names a deployment, such as `prod`.
    PRIVATE_KEYS.contains(&&*letters)
        || PRIVATE_KEY_STARTS.iter().any(|start| letters.starts_with(start))
        || key.starts_with("env.")
}

/// Patterns with their replacements.
struct Rewrites {
    any: Regex,
    each: Vec<(Regex, &'static str)>,
}

impl Rewrites {
    fn new(rules: &[(&str, &'static str)]) -> Self {
        let compile = |pattern: &str| Regex::new(pattern).expect("the expression is valid");
        let patterns: Vec<&str> = rules.iter().map(|&(pattern, _)| pattern).collect();
        Self {
            any: compile(&patterns.join("|")),
            each: rules.iter().map(|&(pattern, replacement)| (compile(pattern), replacement)).collect(),
        }
    }

    fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.any.is_match(text) {
            return text.into();
        }
        let rewrite =
            |text: String, (pattern, replacement): &(Regex, &str)| pattern.replace_all(&text, *replacement).into();
        self.each.iter().fold(text.to_owned(), rewrite).into()
    }
}

/// Any text, with `~` for a home folder, and without what recorders pack into names.
pub fn public_text(text: &str) -> Cow<'_, str> {
    // A home folder starts a path, or follows the folders in which systems mount them. So `src/home/page.js` stays.
    const PATH_START: &str = r#"(^|[\s"'`(\[<=:,;^]|file://)"#;
    const HOME: &str = concat!(
        r"(?:/(?:var|usr|export|data\d*|nfs|net|gpfs|lustre|fsx|global|cluster|shared|afs|mnt(?:/\w+)?|System/Volumes/Data))*",
        r"/(?:homes(?:/[a-z])?|home\d*|[uU]sers)/[\w.@$-]+",
    );
    static REWRITES: LazyLock<Rewrites> = LazyLock::new(|| {
        Rewrites::new(&[
            // py-spy's frame for a process.
            (r#"(process \d+):"(?s:.*)"#, "$1"),
            (r"/?\b[A-Za-z]:[/\\]+[uU]sers[/\\]+[^/\\]+", "~"),
            (&format!("{PATH_START}(?:{HOME}|/root)/"), "$1~/"),
            (&format!("^{HOME}$"), "~"),
            // Folders that PyTorch, the JVM and pytest name after the user.
            (r"(/torchinductor_|/hsperfdata_|/pytest-of-)[^/]+", "$1~"),
            // PyTorch's handler for TensorBoard names a file `HOST_PID.TIME.pt.trace.json`.
            (r"[\w.-]+_(\d+\.\d{10,}\.pt\.trace\.json)", "host_$1"),
        ])
    });
    REWRITES.apply(text)
}

/// A profile's name. That of a range has the range's tags in it, as in `shop host=a1, 2026-01-31 12:00 to 13:00 UTC`.
pub fn public_name(name: &str) -> String {
    let name = public_text(name);
    let private_tag = name.split(' ').find(|word| word.split_once('=').is_some_and(|(key, _)| is_private_key(key)));
    let Some(start) = private_tag.and_then(|tag| name.find(tag)) else { return name.into() };
    // A value may have spaces, so all tags from the first private one on are left out.
    let times = name[start..].rfind(", ").map_or("", |comma| &name[start + comma..]);
    format!("{}…{}", &name[..start], if times.ends_with(" UTC") { times } else { "" })
}

/// The value of a label whose key is not private.
pub fn public_label(key: &str, value: &str) -> String {
    static REWRITES: LazyLock<Rewrites> = LazyLock::new(|| {
        Rewrites::new(&[
            // The arguments start at an option, or after a script. A final number is the process's or thread's id.
            (r"(?s: --?[A-Za-z].*?)( [\d.]+)?$", "$1"),
            (r"(\.(?:py|rb|js|sh|jar|php|pl)) (?s:.*?\D.*?)( [\d.]+)?$", "$1$2"),
            // unitrace's and TensorBoard's names of processes.
            (r"(HOST|DEVICE)<[^>]*> ?", "$1 "),
            (r"^\S+ (/(?:host|device):)", "$1"),
        ])
    });
    let value = public_text(value);
    if NAMING_KEYS.contains(&key) || key == "device" { REWRITES.apply(&value).into() } else { value.into() }
}

/// An event's arguments, which are a JSON object.
pub fn public_arguments(json: &str) -> Cow<'_, str> {
    // Most events have only numbers and short words, and are not worth parsing.
    static MAY_BE_PRIVATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)[/\\]|argv|cmd|command|env|host|instance|node|owner|process|user|pt\.trace")
            .expect("the expression is valid")
    });
    if !MAY_BE_PRIVATE.is_match(json) {
        return json.into();
    }
    // The parser refuses only arguments that nest too deeply to be looked through.
    let Ok(mut arguments) = serde_json::from_str(json) else { return "{}".into() };
    if make_public(&mut arguments) { arguments.to_string().into() } else { json.into() }
}

/// Returns whether anything changed.
fn make_public(value: &mut Value) -> bool {
    let change_all =
        |values: &mut dyn Iterator<Item = &mut Value>| values.map(make_public).filter(|&did| did).count() > 0;
    match value {
        Value::String(text) => match public_text(text) {
            Cow::Borrowed(_) => false,
            Cow::Owned(public) => {
                *text = public;
                true
            }
        },
        Value::Array(items) => change_all(&mut items.iter_mut()),
        Value::Object(fields) => {
            let count = fields.len();
            fields.retain(|key, value| !is_private_key(key) && !is_environment(key, value));
            change_all(&mut fields.values_mut()) || fields.len() < count
        }
        _ => false,
    }
}

fn is_environment(key: &str, value: &Value) -> bool {
    ["env", "environment"].iter().any(|name| name.eq_ignore_ascii_case(key))
        && value.as_str().is_none_or(|text| text.contains('='))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_folder_becomes_a_tilde_and_other_paths_stay() {
        for (text, expected) in [
            ("/home/ada/app/main.py", "~/app/main.py"),
            ("/Users/ada.l/app.js", "~/app.js"),
            ("/root/.cargo/lib.rs", "~/.cargo/lib.rs"),
            ("/home/ada", "~"),
            (r"C:\Users\Ada L\app.py", r"~\app.py"),
            ("file:///C:/Users/ada/app.js", "file://~/app.js"),
            ("file:///home/ada/app.js", "file://~/app.js"),
            ("/global/homes/a/ada/train.py", "~/train.py"),
            ("(lambda at /home/ada/a.cc:3:1)", "(lambda at ~/a.cc:3:1)"),
            ("/tmp/torchinductor_ada/c7.py", "/tmp/torchinductor_~/c7.py"),
            ("gpu-7.lab_41.1700000000123.pt.trace.json", "host_41.1700000000123.pt.trace.json"),
            ("process 57:\"python app.py --key=k\"", "process 57"),
            ("/srv/site/pages/home/index/page.js", "/srv/site/pages/home/index/page.js"),
            ("https://example.com/home/news/app.js", "https://example.com/home/news/app.js"),
            ("GET /home/news", "GET /home/news"),
        ] {
            assert_eq!([public_text(text), public_text(expected)], [expected; 2]);
        }
    }

    #[test]
    fn a_process_or_thread_loses_its_arguments_and_its_host() {
        for (value, expected) in [
            ("python -m app --key k 41", "python 41"),
            ("CPU profile for /home/ada/run.py k at 2026-01-31T12-00-00", "CPU profile for ~/run.py"),
            ("HOST<gpu-7> 41", "HOST 41"),
            ("gpu-7 /device:GPU:0 3", "/device:GPU:0 3"),
            ("run.py 41", "run.py 41"),
            ("GPU Process 41", "GPU Process 41"),
            ("python3 [TP0] 41", "python3 [TP0] 41"),
        ] {
            assert_eq!([public_label("process", value), public_label("process", expected)], [expected; 2]);
        }
    }

    #[test]
    fn arguments_lose_their_private_fields_at_any_depth() {
        let arguments =
            r#"{"data":{"commandLine":"a --key k","env":{"KEY":"k"},"file":"/home/ada/a.c"},"env":"prod","n":1}"#;
        assert_eq!(public_arguments(arguments), r#"{"data":{"file":"~/a.c"},"env":"prod","n":1}"#);
    }
}
