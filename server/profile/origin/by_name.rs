//! What a function's name says, where its binary and file leave the question open.

use super::by_file::{Recording, of_go_package};
use super::evidence::{Evidence, Origin};
use super::known::KNOWN;
use crate::profile::Kind;

/// The starts of pseudo frames and built-ins whose names have spaces.
const RUNTIME_PHRASES: [&str; 19] = [
    "process: ",
    "thread: ",
    "<built-in ",
    "<method ",
    "<function ",
    "Garbage Collection",
    "I2C/C2I",
    "<slot wrapper ",
    "<interpreter trampoline>",
    "(garbage collector)",
    "(garbage collection)",
    "(marking)",
    "(sweeping)",
    "(V8 API)",
    "(no stack)",
    "vtable ",
    "itable ",
    "operator new",
    "operator delete",
];

/// `None` if the function may be the user's.
pub fn origin(function: Evidence, recording: &Recording) -> Option<Origin> {
    let Evidence { name, path, file, kind } = function;
    let has_file = !file.is_empty();
    match kind {
        Kind::Python if file == "<string>" => is_generated_python(name).then_some(Origin::Standard),
        Kind::Python | Kind::Js if has_file => None,
        // Ruby's methods that are written in C.
        _ if file == "<cfunc>" => Some(Origin::Runtime),
        // V8 names a script for every function except its built-ins, so a function without a file is a built-in.
        Kind::Js if recording.has_javascript_files => Some(Origin::Runtime),
        _ if name == "thread" && !has_file && path.is_empty() => Some(Origin::Runtime),
        _ if RUNTIME_PHRASES.iter().any(|phrase| name.starts_with(phrase)) => Some(Origin::Runtime),
        Kind::Python => None,
        Kind::Jvm => of_java_method(name),
        Kind::Gpu if KNOWN.names.runtime_kernels.contains(name) => Some(Origin::Runtime),
        Kind::Gpu if KNOWN.names.package_kernels.contains(name) => Some(Origin::Package),
        Kind::Gpu | Kind::Span => of_listed_name(name),
        _ if has_file && recording.knows_go_sources() => None,
        _ if !has_file && path.is_empty() && KNOWN.names.runtime_without_place.contains(name) => Some(Origin::Runtime),
        // The JVM's own map for perf names the code that it generates.
        _ if path.is_empty() && (name.ends_with(" stub") || name.ends_with("_stub")) => Some(Origin::Runtime),
        // A call through the linkage table is a stub that the linker wrote.
        _ if name.ends_with("@plt") => Some(Origin::Runtime),
        _ => (of_rust_method(name).or_else(|| of_listed_name(name)))
            .or_else(|| of_go_function(name, file))
            .or_else(|| of_java_method(name)),
    }
}

fn of_listed_name(name: &str) -> Option<Origin> {
    let lists = [
        (&KNOWN.names.runtime, Origin::Runtime),
        (&KNOWN.names.standard, Origin::Standard),
        (&KNOWN.names.packages, Origin::Package),
    ];
    lists.into_iter().find(|(list, _)| list.contains(name)).map(|(_, origin)| origin)
}

/// `dataclass` and `namedtuple` write methods as text, and run that.
fn is_generated_python(name: &str) -> bool {
    name.starts_with("__") || name == "<lambda>"
}

/// `Ljava/util/List;::add`, or `void java.util.List.add(int)` as the JVM's own map for perf has it.
fn of_java_method(name: &str) -> Option<Origin> {
    let before_parameters = name.split('(').next().unwrap_or(name);
    let method = before_parameters.rsplit(' ').next().filter(|method| method.contains(['.', '/']))?;
    of_listed_name(&method.strip_prefix('L').unwrap_or(method).replace('/', "."))
}

/// `<Type as Trait>::method` belongs to the type's crate. For `T` or `usize`, it belongs to the trait's.
fn of_rust_method(name: &str) -> Option<Origin> {
    let inside = name.strip_prefix('<')?;
    let (the_type, the_trait) = inside.split_once(" as ").unwrap_or((inside, "core::"));
    let the_type = the_type.trim_start_matches(['&', '*', '[', '(']).trim_start_matches("mut ");
    let has_crate = the_type.split('>').next().is_some_and(|path| path.contains("::"));
    if has_crate {
        of_listed_name(the_type)
    } else if inside.contains(">::") {
        of_listed_name(the_trait)
    } else {
        None
    }
}

/// `net/http.(*conn).serve`, in a recording that does not show where Go is installed.
fn of_go_function(name: &str, file: &str) -> Option<Origin> {
    let (package, function) = name.split_once('.')?;
    // GCC names the parts of a C function `sort.part.0` or `hash.cold`.
    let is_c_clone =
        ["part", "isra", "constprop", "cold", "lto_priv", "llvm"].contains(&function.split('.').next().unwrap_or(""));
    let is_in_package_folder = file.rsplit_once('/').is_some_and(|(folder, _)| folder.ends_with(package));
    if is_c_clone || !file.is_empty() && !is_in_package_folder { None } else { of_go_package(package) }
}
