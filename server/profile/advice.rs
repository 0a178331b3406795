//! Tells a broken recording from a good one, and says how to record it again.

use super::missing_symbols::{MissingSymbols, missing_symbols};
use super::{Function, Kind, Origin, Profile, base_name};

pub const NO_NAMES: &str = "Most frames have no name.";
/// How a warning starts that already explains why stacks do not reach their root.
pub const NOT_UNWOUND: &str = "Callers may be missing";
pub const NO_STACKS: &str = "The samples have no call stacks. Record with `perf record --call-graph dwarf`.";
const PERF_DATA: &str = "perf-data";
/// Missing symbols are worth a warning from this share of the weight on.
const NOTABLE_SHARE: f64 = 0.05;
const MAX_NAMED_BINARIES: usize = 5;
pub const FEW_SAMPLES: f64 = 20.0;
/// Where whole native stacks begin, without leading underscores.
const ENTRY_POINTS: [&str; 22] = [
    "execute_native_thread_routine",
    "std::thread::_State_impl::_M_run",
    "libc_start_call_main",
    "libc_start_main_impl",
    "dl_start",
    "dl_start_user",
    "GI___clone",
    "GI___clone3",
    "kthread",
    "main",
    "start",
    "clone",
    "clone3",
    "start_thread",
    "thread_start",
    "libc_start_main",
    "libc_init",
    "pthread_start",
    "ret_from_fork",
    "cpu_startup_entry",
    "runtime.goexit",
    "runtime.main",
];

/// Measures how much of the default metric is in functions that meet a test.
struct Shares<'a> {
    profile: &'a Profile,
    totals: Vec<f64>,
}

impl<'a> Shares<'a> {
    fn new(profile: &'a Profile) -> Self {
        Self { profile, totals: profile.default_magnitudes() }
    }

    fn matching_frames(&self, test: impl Fn(&Function) -> bool) -> Vec<bool> {
        let functions: Vec<bool> = self.profile.functions.iter().map(test).collect();
        self.profile.frames.iter().map(|frame| functions[frame.function.index()]).collect()
    }

    /// The share of the weight whose stacks have at least one frame that meets `test`.
    fn of_stacks(&self, test: impl Fn(&Function) -> bool) -> f64 {
        let matching_frames = self.matching_frames(test);
        self.profile
            .stacks
            .outermost(|frame| matching_frames[frame.index()])
            .map(|node| self.totals[node.index()])
            .sum::<f64>()
            / self.totals[0]
    }

    /// How many frames that meet `test` a stack has on average.
    fn depth(&self, test: impl Fn(&Function) -> bool) -> f64 {
        let matching_frames = self.matching_frames(test);
        let nodes = self.profile.stacks.frame.iter().zip(&self.totals).skip(1);
        nodes.filter(|(frame, _)| matching_frames[frame.index()]).map(|(_, total)| total).sum::<f64>() / self.totals[0]
    }
}

pub fn advise(profile: &Profile) -> Vec<String> {
    // GPU stacks are not samples, and pass through drivers that have no names to give.
    if profile.functions.iter().any(|function| function.kind == Kind::Gpu) {
        return Vec::new();
    }
    let shares = Shares::new(profile);
    let about_stacks_and_names = || {
        let depth = shares.depth(|_| true);
        let is_stripped = shares.depth(|function| !function.is_named()) > depth / 2.0;
        [
            about_perf_stacks(&shares, depth, is_stripped),
            about_binaries_without_symbols(&shares).or_else(|| is_stripped.then(|| about_missing_names(profile))),
        ]
    };
    let (first, python) = rayon::join(about_stacks_and_names, || about_python_interpreter(&shares));
    first.into_iter().chain([python, about_missing_lines(&shares), about_few_samples(profile)]).flatten().collect()
}

/// Advice for a perf recording whose call stacks are missing or cut off. `depth` is the average depth of a stack.
fn about_perf_stacks(shares: &Shares, depth: f64, is_stripped: bool) -> Option<String> {
    let profile = shares.profile;
    let is_perf_data = profile.about.format == PERF_DATA;
    // Without names there is no telling whether a stack reaches its root, and `perf.data` may yet get its names.
    let is_explained = is_perf_data && is_stripped && depth >= 1.5
        || profile.about.warnings.iter().any(|warning| warning.starts_with(NOT_UNWOUND) || warning == NO_STACKS);
    if profile.about.format != "perf-script" && !is_perf_data || is_explained {
        return None;
    }
    let is_entry = |function: &Function| {
        // perf writes a versioned symbol as `__libc_start_main@@GLIBC_2.34`.
        let unversioned = profile.text(function.name).split('@').next().unwrap_or_default();
        ENTRY_POINTS.contains(&unversioned.trim_start_matches('_'))
    };
    if depth < 1.5 {
        Some(NO_STACKS.into())
    } else if shares.of_stacks(is_entry) < 0.5 && (!is_stripped || depth < 8.0) {
        let python = match !is_perf_data && shares.of_stacks(|function| function.kind == Kind::Python) > 0.0 {
            true => {
                " Unwinding stops at the frames of `python -X perf`: use Python 3.13's `-X perf_jit` with `perf inject --jit`, or py-spy."
            }
            false => "",
        };
        Some(format!(
            "Most stacks are cut off before their root, so callers are missing. \
             Record with `perf record --call-graph dwarf,65528`, or build with `-fno-omit-frame-pointer`.{python}"
        ))
    } else {
        None
    }
}

/// Names the binaries of `perf.data` whose symbols would help.
fn about_binaries_without_symbols(shares: &Shares) -> Option<String> {
    if shares.profile.about.format != PERF_DATA {
        return None;
    }
    let mut missing = missing_symbols(shares.profile);
    let share = |weight: f64| weight.abs() / shares.totals[0];
    // A C library has a frame without a name at the root of every stack, and that alone is no loss.
    let at_stake =
        |binary: &MissingSymbols| share(if binary.has_names { binary.self_weight.0 } else { binary.total.0 });
    missing.retain(|binary| at_stake(binary) >= 0.005);
    if missing.iter().map(at_stake).sum::<f64>() < NOTABLE_SHARE {
        return None;
    }
    let described = missing.iter().take(MAX_NAMED_BINARIES).map(|binary| {
        let [self_percent, total_percent] = [binary.self_weight, binary.total].map(|weight| 100.0 * share(weight.0));
        format!("{} ({self_percent:.0}% self, {total_percent:.0}% total)", base_name(&binary.path))
    });
    let more = if missing.len() > MAX_NAMED_BINARIES { " and more" } else { "" };
    Some(format!(
        "Symbols are missing for {}{more}. Drop each binary or its debug file on the profile's page, or run \
         `emberview open` where it was recorded, with `--symbols DIR` if the debug files are elsewhere.",
        described.collect::<Vec<_>>().join(", ")
    ))
}

/// Advice for a `perf.data` whose own program has names, but no lines at all.
fn about_missing_lines(shares: &Shares) -> Option<String> {
    let profile = shares.profile;
    let is_own =
        |function: &Function| function.origin == Origin::Own && function.kind == Kind::Native && function.is_named();
    let mut own = profile.functions.iter().filter(|function| is_own(function));
    let program = own.clone().next().filter(|_| profile.about.format == PERF_DATA)?.binary;
    (own.all(|function| profile.text(function.file).is_empty()) && shares.of_stacks(is_own) > 0.5).then(|| {
        format!(
            "{} has no debug information, so there are no lines. Build it with `-g`, or add its debug file.",
            profile.text(program)
        )
    })
}

fn about_missing_names(profile: &Profile) -> String {
    // The ids of Mach-O and Windows binaries have other lengths, and those binaries are not read.
    let has_build_ids = missing_symbols(profile).iter().any(|binary| [16, 40].contains(&binary.build_id.len()));
    let remedy = match profile.about.format.as_str() {
        "firefox" | "pprof" | "otlp" if has_build_ids => {
            "Drop each binary or its debug file on the profile's page, or run `emberview open` where it was recorded."
        }
        "firefox" => {
            "Open the file with `samply load`, which finds the symbols, and download it from there. Or drop it together with its .syms.json file."
        }
        PERF_DATA => {
            "Code that a runtime generates is named by `emberview open` where it was recorded, if the runtime wrote its names: `python -X perf`, `node --perf-prof`, or `java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit`."
        }
        "pprof" | "gperftools" | "go" => "Add the symbols with `go tool pprof -proto BINARY PROFILE > named.pb.gz`.",
        "jemalloc" => {
            "Run `emberview open` where it was recorded, or with `--symbols DIR` for a folder that has its binaries."
        }
        "perfetto" => "Add the symbols with `traceconv symbolize TRACE > symbols`, and open `cat TRACE symbols`.",
        "xctrace" => "Export with Xcode 14.3 or later, which writes the names.",
        _ => {
            "Build with `-g` and do not strip, or install the debug symbols, then run `perf script` or the recorder again."
        }
    };
    format!("{NO_NAMES} {remedy}")
}

/// Advice for a recording of a Python program that has only the interpreter's native frames.
fn about_python_interpreter(shares: &Shares) -> Option<String> {
    let profile = shares.profile;
    let is_interpreter = |function: &Function| {
        profile.text(function.name).trim_start_matches('_').starts_with("PyEval_EvalFrame")
            || profile.text(function.binary).trim_start_matches("lib").starts_with("python3")
    };
    if shares.of_stacks(is_interpreter) > 0.5 && shares.of_stacks(|function| function.kind == Kind::Python) == 0.0 {
        return Some("The stacks show Python's interpreter but no Python function. Record with `py-spy record --native --full-filenames -f raw`, or run Python 3.13 with `-X perf_jit` under perf.".into());
    }
    None
}

fn about_few_samples(profile: &Profile) -> Option<String> {
    // Stacks that somebody typed have names and nothing else. They are not a recording, so they get no advice.
    let is_recorded = profile
        .functions
        .iter()
        .any(|function| !profile.text(function.path).is_empty() || !profile.text(function.file).is_empty());
    let samples = profile
        .metrics
        .iter()
        // JFR samples a thread that waits in native code all the time, which says nothing about the others.
        .filter(|metric| metric.name.ends_with("samples") && metric.name != "native_samples")
        .map(|metric| metric.total)
        .reduce(f64::max);
    let is_of_waits = profile.metrics[profile.default_metric.index()].name == "off_cpu";
    let count = samples
        .filter(|&count| is_recorded && !is_of_waits && count.fract() == 0.0 && (1.0..FEW_SAMPLES).contains(&count))?;
    let how = if profile.about.format == "jfr" {
        ""
    } else {
        " or more often, as with `perf record -F 999` or `py-spy record -r 500`"
    };
    Some(format!("The profile has very few samples ({count}), so their shares are rough. Record for longer{how}."))
}
