//! The callgrind format, which Callgrind, Cachegrind, Xdebug, ruby-prof and others write.

use foldhash::HashMap;

use crate::import::read::call_graph::CallGraph;
use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::import::read::lines::{each_line, excerpt};
use crate::profile::{Builder, FrameId, FrameSpec, INUSE_SPACE, ImportError, Unit};

const MAX_EVENTS: usize = 256;

pub fn recognise(head: &Head) -> bool {
    head.lines().any(|line| line.starts_with("events:"))
        && head.lines().any(|line| line.starts_with("fn=") || line.starts_with("creator:"))
}

#[derive(Default)]
struct Reader {
    graph: CallGraph,
    events: Vec<String>,
    derived: Vec<DerivedEvent>,
    /// What `event:` lines say of an event, by its name.
    long_names: HashMap<String, String>,
    /// Each event's unit and the factor that converts its costs, from the first line of costs on.
    units: Vec<(Unit, f64)>,
    /// How many numbers start a line before its costs.
    positions: Option<usize>,
    objects: Abbreviations,
    files: Abbreviations,
    functions: Abbreviations,
    object: String,
    file: String,
    /// The file of the lines at hand, which differs from the function's where code is inlined.
    line_file: String,
    function: Option<FrameId>,
    next_call: CallTarget,
    /// Set by a `calls=` line. The next line of costs is then the cost of calling this function, and not a self cost.
    callee: Option<FrameId>,
    /// The self costs of the first event so far, to compare with `stated_total`.
    sum: f64,
    /// What the `totals:` lines add up to.
    stated_total: Option<f64>,
    /// The key of the line that ends a whole file: `totals` from Callgrind, and `summary` from Cachegrind and Xdebug 3.
    closing: Option<&'static str>,
    /// Whether the closing line has come after the last line of costs.
    is_closed: bool,
    /// Whether Callgrind wrote the file. Only Callgrind adds callers to a function's name, as in `name'caller`.
    is_callgrind: bool,
}

/// What the file has said so far of the function that is called next.
#[derive(Default)]
struct CallTarget {
    object: Option<String>,
    file: Option<String>,
    function: String,
}

/// `(7) name` defines an id, and a later `(7)` stands for that name.
#[derive(Default)]
struct Abbreviations(HashMap<String, String>);

impl Abbreviations {
    fn expand(&mut self, text: &str, builder: &mut Builder) -> String {
        let id_and_name = text.trim().strip_prefix('(').and_then(|text| text.split_once(')'));
        match id_and_name.filter(|(id, _)| id.parse::<u64>().is_ok()).map(|(id, name)| (id, name.trim())) {
            None => text.trim().into(),
            // Old versions of Valgrind use an id that they never define for what has no name.
            Some((id, "")) => self.0.get(id).cloned().unwrap_or_else(|| {
                builder.warn("Some names are used by a number that the file never defines. They show as unknown.");
                String::new()
            }),
            Some((id, name)) => {
                self.0.insert(id.into(), name.into());
                name.into()
            }
        }
    }
}

/// An event that a line such as `event: Cost = Ir + 10 Miss` defines as a sum of others.
struct DerivedEvent {
    name: String,
    formula: String,
}

impl DerivedEvent {
    /// The factor of each of `events`. `None` if the formula names another event.
    fn factors(&self, events: &[String]) -> Option<Vec<f64>> {
        let mut factors = vec![0.0; events.len()];
        for term in self.formula.split('+').map(str::trim) {
            let (factor, name) = term.split_at(term.find(|c: char| !c.is_ascii_digit())?);
            let event = events.iter().position(|event| event == name.trim_start_matches([' ', '*']))?;
            factors[event] += factor.parse().unwrap_or(1.0);
        }
        Some(factors)
    }
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let mut reader = Reader::default();
    each_line(source, builder.limits.max_line, |line, number| {
        reader.line(line.trim(), builder).map_err(|error| error.within(format_args!("line {number}")))
    })?;
    if !reader.is_closed
        && let Some(key) = reader.closing
    {
        builder.warn(format!(
            "The file lacks its closing {key} line, so it is cut short and later functions are missing."
        ));
    } else if let Some(stated_total) = reader.stated_total.filter(|&stated_total| stated_total > reader.sum) {
        let sum = reader.sum;
        builder.warn(format!("The costs add up to {sum}, but the file states {stated_total}, so it may be cut short."));
    }
    let events = reader.events.iter().zip(&reader.units);
    let mut metrics = Vec::from_iter(reader.has_leaks().then(|| builder.metric(INUSE_SPACE, Unit::Bytes)));
    metrics.extend(events.map(|(event, &(unit, _))| builder.new_metric(event, unit)));
    for event in &reader.derived {
        match event.factors(&reader.events) {
            Some(factors) => {
                reader.graph.add_sum_of_metrics(metrics.len(), &factors);
                metrics.push(builder.new_metric(&event.name, Unit::Count));
            }
            None => builder.skip("events whose formulas name an event that the file does not count", 1),
        }
    }
    reader.graph.finish(&metrics, builder);
    // If `--xtree-memory` finds nothing allocated at the end, all that was allocated says most.
    if reader.sum == 0.0
        && let Some(allocated) = reader.events.iter().position(|event| event == "totB")
    {
        builder.default_metric = metrics.get(allocated).copied();
    }
    Ok(())
}

/// From Xdebug's `Time_(10ns)` and `Memory_(bytes)`, Valgrind's `sysTime (elapsed ms)`, or a plain `ns`.
fn unit(name: &str, long_name: &str) -> (Unit, f64) {
    let units = [name, long_name].map(|text| {
        let bracketed = text.strip_suffix(')').and_then(|text| text.rsplit(['(', ' ']).next());
        // A bare `s` or `b` can stand for anything.
        let word = bracketed.or(Some(text).filter(|text| text.len() > 1)).unwrap_or("");
        let (times, word) = word.split_at(word.find(|c: char| !c.is_ascii_digit()).unwrap_or(0));
        let (unit, factor) = Unit::parse(word);
        (unit, factor * times.parse().unwrap_or(1.0))
    });
    // Valgrind's trees of memory have names such as `Reachable Bytes`.
    if long_name.split(' ').any(|word| word == "Bytes") {
        return (Unit::Bytes, 1.0);
    }
    units.into_iter().find(|&(unit, _)| unit != Unit::Count).unwrap_or((Unit::Count, 1.0))
}

impl Reader {
    /// Whether Valgrind's `--xtree-leak` wrote the file. Its first events are the bytes that are reachable, possibly lost,
    /// indirectly lost and definitely lost, and then the part of the last that is indirect.
    fn has_leaks(&self) -> bool {
        self.derived.is_empty() && self.events.iter().take(5).eq(["RB", "PB", "IB", "DB", "DIB"])
    }

    fn frame(&self, builder: &mut Builder, path: &str, file: &str, name: &str) -> FrameId {
        // `name'2` is the second level of a recursion, and `name'caller` comes of `--separate-callers`.
        let is_suffix = |&at: &usize| {
            name[at + 1..].parse::<u32>().is_ok() || self.is_callgrind && !name[..at].ends_with(['<', '&', ' ', ':'])
        };
        let symbol = &name[..name.match_indices('\'').map(|(at, _)| at).find(is_suffix).unwrap_or(name.len())];
        let file = if file == "~" { "" } else { file };
        builder.frame(frame_text::classify(FrameSpec { symbol, path, file, ..FrameSpec::default() }))
    }

    fn line(&mut self, line: &str, builder: &mut Builder) -> Result<(), ImportError> {
        if line.starts_with(|c: char| c.is_ascii_digit() || "+-*".contains(c)) && !self.events.is_empty() {
            return self.costs(line);
        }
        let key_and_value = if line.starts_with('#') { None } else { line.split_once(['=', ':']) };
        let Some((key, value)) = key_and_value else {
            builder.skip("lines that are not callgrind's", u64::from(!line.is_empty() && !line.starts_with('#')));
            return Ok(());
        };
        let first_number = || value.split_whitespace().next().and_then(|number| number.parse::<f64>().ok());
        self.is_closed |= self.closing == Some(key);
        match key {
            "ob" => self.object = self.objects.expand(value, builder),
            "fl" => {
                self.file = self.files.expand(value, builder);
                self.line_file = self.file.clone();
            }
            "fi" | "fe" => self.line_file = self.files.expand(value, builder),
            "fn" => {
                let name = self.functions.expand(value, builder);
                // Python's converters name a function's file with `fi`.
                self.line_file =
                    if self.file.is_empty() { std::mem::take(&mut self.line_file) } else { self.file.clone() };
                self.function = Some(self.frame(builder, &self.object, &self.line_file, &name));
            }
            "cob" => self.next_call.object = Some(self.objects.expand(value, builder)),
            "cfi" | "cfl" => self.next_call.file = Some(self.files.expand(value, builder)),
            "cfn" => self.next_call.function = self.functions.expand(value, builder),
            "jfi" => drop(self.files.expand(value, builder)),
            "jfn" => drop(self.functions.expand(value, builder)),
            "calls" => {
                let (object, file) = (self.next_call.object.take(), self.next_call.file.take());
                let (object, file) =
                    (object.as_ref().unwrap_or(&self.object), file.as_ref().unwrap_or(&self.line_file));
                let callee = self.frame(builder, object, file, &self.next_call.function);
                self.graph.count_calls(callee, first_number().unwrap_or(0.0) as u64);
                self.callee = Some(callee);
            }
            "events" => {
                let events: Vec<String> = value.split_whitespace().take(MAX_EVENTS).map(String::from).collect();
                if !self.events.is_empty() && events != self.events {
                    return Err(ImportError::unreadable(
                        "the file's parts count different events; open them one by one",
                    ));
                }
                self.events = events;
            }
            "event" => {
                let (definition, long_name) = value.split_once(':').unwrap_or((value, ""));
                let (name, formula) = definition.split_once('=').unwrap_or((definition, ""));
                self.long_names.insert(name.trim().into(), long_name.trim().into());
                if !formula.is_empty() && self.derived.len() < MAX_EVENTS {
                    self.derived.push(DerivedEvent { name: name.trim().into(), formula: formula.into() });
                }
            }
            // Cachegrind names no creator, and starts with the caches that it simulates.
            "desc" if value.contains("I1 cache") => self.closing = self.closing.or(Some("summary")),
            "positions" => self.positions = Some(value.split_whitespace().count()),
            "totals" => self.stated_total = first_number().map(|total| total + self.stated_total.unwrap_or(0.0)),
            "cmd" | "creator" => {
                let is_by = |writer| key == "creator" && value.trim_start().starts_with(writer);
                self.is_callgrind |= is_by("callgrind-");
                let closing = self.is_callgrind.then_some("totals").or(is_by("xdebug 3").then_some("summary"));
                self.closing = closing.or(self.closing);
                builder.about.metadata.insert(key.into(), value.trim().into());
            }
            _ => {}
        }
        Ok(())
    }

    fn costs(&mut self, line: &str) -> Result<(), ImportError> {
        let number = |word: &str| {
            // Cachegrind may write a dot for zero.
            let word = if word == "." { "0" } else { word };
            word.parse::<i64>()
                .ok()
                .or_else(|| frame_text::hexadecimal(word).map(|cost| cost as i64))
                .map(|cost| cost as f64)
        };
        let costs: Option<Vec<f64>> =
            line.split_whitespace().skip(self.positions.unwrap_or(1)).take(self.events.len()).map(number).collect();
        let (Some(mut costs), Some(function)) = (costs, self.function) else {
            return Err(ImportError::unreadable(format_args!(
                "expected a function's costs, but found {}",
                excerpt(line)
            )));
        };
        if self.units.is_empty() {
            let long_name = |event| self.long_names.get(event).map_or("", String::as_str);
            self.units = self.events.iter().map(|event| unit(event, long_name(event))).collect();
        }
        self.is_closed = false;
        if self.callee.is_none() {
            self.sum += costs.first().unwrap_or(&0.0);
        }
        costs.iter_mut().zip(&self.units).for_each(|(cost, (_, factor))| *cost *= factor);
        if self.has_leaks() {
            costs.insert(0, costs.iter().take(4).sum::<f64>() - costs.get(4).unwrap_or(&0.0));
        }
        match self.callee.take() {
            Some(callee) => self.graph.call(function, callee, costs.first().copied().unwrap_or(0.0)),
            None => self.graph.cost(function, &costs),
        }
        Ok(())
    }
}
