//! Takes out of a name what is another in every run: process and thread ids, addresses, hashes and temporary names.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Of each alternative, only its group stays.
const NUMBERS: [&str; 10] = [
    r"(\$\$Lambda)(?:\$[0-9A-Za-z_$]*)?(?:[./+](?:0x[0-9a-f]+|[0-9]+))*",
    r"(\$[A-Z]{2,3}[0-9]*)[./+](?:0x[0-9a-f]+|[0-9]{5,})",
    r"(Generated(?:Method|Constructor|SerializationConstructor)Accessor|\$Proxy)[0-9]+",
    r"(\$\$[A-Za-z]*(?:CGLIB|Guice))\$\$[0-9a-f]+",
    r"(\$(?:ByteBuddy|HibernateProxy|MockitoMock))\$[0-9A-Za-z]+",
    r"^([Tt]hread) \((?:0x[0-9A-Fa-f]+|[0-9]+)\)",
    r"^(Process(?:32|64) [^(]+) \([0-9]+\).*",
    r"() at 0x[0-9a-fA-F]{6,}",
    r"()\.(?:llvm|__uniq)\.[0-9]{6,}",
    r"(/tmp/(?:tmp|ipykernel_))(?:[0-9a-z_]{8}|[0-9]+)",
];

/// `None` if the name has no such part.
pub fn without_run_numbers(name: &str) -> Option<String> {
    static ANY: LazyLock<Regex> = LazyLock::new(|| Regex::new(&NUMBERS.join("|")).expect("the expressions are valid"));
    if let Some(process) = python_process(name) {
        return Some(process);
    }
    // This rules most names out, and far more quickly.
    let may_have_one = name.contains(['$', '.', ' ']) && name.contains(|c: char| c.is_ascii_digit() || c == '$');
    let kept =
        |groups: &regex::Captures| groups.iter().skip(1).flatten().map(|group| group.as_str()).collect::<String>();
    match may_have_one.then(|| ANY.replace_all(name, kept))? {
        Cow::Owned(shorter) if shorter != name => Some(shorter),
        _ => None,
    }
}

/// `py-spy --subprocesses` starts a stack with `process 5755:"/venv/bin/python shop.py --slow"`. That becomes
/// `process: shop.py`, since two runs that are compared often differ in their arguments.
fn python_process(name: &str) -> Option<String> {
    let (id, command) = name.strip_prefix("process ")?.split_once(":\"")?;
    id.parse::<u32>().ok()?;
    let mut words = command.trim_end_matches('"').split(' ');
    let program = words.next()?;
    let script = words.take_while(|&word| word != "-c").find(|word| !word.starts_with('-'));
    let name = script.filter(|_| program.contains("python")).unwrap_or(program);
    Some(format!("process: {}", name.rsplit(['/', '\\']).next()?))
}
