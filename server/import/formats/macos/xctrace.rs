//! A table of samples that `xctrace export` writes as XML. Each `<row>` is a sample. An element is written whole once,
//! with an `id`, and every later use is an empty element with that `ref`.

use std::io::BufRead;
use std::rc::Rc;

use foldhash::HashMap;
use quick_xml::events::{BytesStart, Event};

use crate::import::read::frame_text;
use crate::import::read::head::Head;
use crate::import::read::input::InputStream;
use crate::profile::{Builder, FrameId, FrameSpec, ImportError, Labels, MappingId, Offsets, StackId, Unit};

/// A row's elements lie about six deep.
const MAX_NESTING: usize = 32;
const EXPORT: &str = r#"xctrace export --input app.trace --xpath '/trace-toc/*/data/table[@schema="time-profile"]'"#;

pub fn recognise(head: &Head) -> bool {
    let starts_root = |line: &str| ["<trace-query-result", "<trace-toc"].iter().any(|root| line.contains(root));
    head.lines().take(100).any(|line| line.trim_start().starts_with('<') && starts_root(line))
}

/// What an element means, once it is read.
#[derive(Clone)]
enum Value {
    Time(i64),
    Nanoseconds(f64),
    Cycles(f64),
    Thread(Labels),
    State(Rc<str>),
    /// A process's name, or a source file's path.
    Text(Rc<str>),
    Binary {
        path: Rc<str>,
        mapping: MappingId,
    },
    Position {
        file: Rc<str>,
        line: u32,
    },
    /// Leaf first. Xcode 12 has runs of bare addresses.
    Frames(Rc<[FrameId]>),
    Stack(StackId),
    Other,
}

/// An element whose end has not come yet.
struct Element {
    tag: BytesStart<'static>,
    text: String,
    children: Vec<Value>,
}

impl Element {
    fn attribute(&self, name: &str) -> String {
        let attribute = self.tag.try_get_attribute(name).ok().flatten();
        let text =
            attribute.map(|attribute| String::from_utf8_lossy(&attribute.value).into_owned()).unwrap_or_default();
        quick_xml::escape::unescape(&text).map(String::from).unwrap_or(text)
    }

    fn child<'a, T>(&'a self, pick: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        self.children.iter().find_map(pick)
    }

    fn child_text(&self) -> Rc<str> {
        self.child(|child| if let Value::Text(text) = child { Some(text.clone()) } else { None }).unwrap_or_default()
    }

    fn child_stack(&self) -> Option<StackId> {
        self.child(|child| if let Value::Stack(stack) = child { Some(*stack) } else { None })
    }
}

#[derive(Default)]
struct Reader {
    elements: Vec<Element>,
    by_id: HashMap<String, Value>,
}

pub fn read(source: &mut InputStream, builder: &mut Builder) -> Result<(), ImportError> {
    let (mut xml, mut reader) = (quick_xml::Reader::from_reader(source), Reader::default());
    xml.config_mut().expand_empty_elements = true;
    let outcome = reader.read_elements(&mut xml, builder);
    if builder.series.is_empty() {
        outcome?;
        return Err(ImportError::unreadable(format_args!(
            "this export from xctrace has no samples with a weight; record with the Time Profiler, and run `{EXPORT}`"
        )));
    }
    // An error at the very end of the file only means that the file is cut short.
    if outcome.is_err() && !xml.get_mut().fill_buf()?.is_empty() {
        return outcome;
    }
    if !reader.elements.is_empty() {
        builder.warn("The export is cut short, so the samples after the cut are missing.");
    }
    Ok(())
}

impl Reader {
    fn read_elements(
        &mut self,
        xml: &mut quick_xml::Reader<&mut InputStream>,
        builder: &mut Builder,
    ) -> Result<(), ImportError> {
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            let byte = xml.buffer_position();
            let damaged = || ImportError::unreadable(format_args!("byte {byte}: the XML is damaged; export it again"));
            match xml.read_event_into(&mut buffer).map_err(|_| damaged())? {
                Event::Start(_) if self.elements.len() >= MAX_NESTING => return Err(damaged()),
                Event::Start(tag) => {
                    self.elements.push(Element { tag: tag.into_owned(), text: String::new(), children: Vec::new() });
                }
                Event::Text(text) => self.add_text(&String::from_utf8_lossy(&text)),
                Event::GeneralRef(name) => {
                    self.add_text(
                        &quick_xml::escape::unescape(&format!("&{};", String::from_utf8_lossy(&name)))
                            .unwrap_or_default(),
                    );
                }
                Event::End(_) => self.end_element(builder).ok_or_else(damaged)?,
                Event::Eof => return Ok(()),
                _ => {}
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        if let Some(element) = self.elements.last_mut()
            && element.children.is_empty()
            && !text.trim().is_empty()
        {
            element.text.push_str(text);
        }
    }

    /// Returns `None` if the element's `ref` is not the `id` of any earlier element.
    fn end_element(&mut self, builder: &mut Builder) -> Option<()> {
        let element = self.elements.pop()?;
        if element.tag.name().as_ref() == b"row" {
            add_sample(&element, builder);
            return Some(());
        }
        let value = match &*element.attribute("ref") {
            "" => value_of(&element, builder),
            reference => self.by_id.get(reference)?.clone(),
        };
        let id = element.attribute("id");
        if !id.is_empty() {
            self.by_id.insert(id, value.clone());
        }
        if let Some(parent) = self.elements.last_mut() {
            parent.children.push(value);
        }
        Some(())
    }
}

fn value_of(element: &Element, builder: &mut Builder) -> Value {
    let number = || element.text.trim().parse::<i64>().ok();
    match element.tag.name().as_ref() {
        b"sample-time" => number().map_or(Value::Other, Value::Time),
        b"weight" => number().map_or(Value::Other, |weight| Value::Nanoseconds(weight as f64)),
        b"cycle-weight" => number().map_or(Value::Other, |weight| Value::Cycles(weight as f64)),
        b"process" => Value::Text(element.attribute("fmt").into()),
        b"path" => Value::Text(element.text.as_str().into()),
        b"thread-state" => Value::State(element.text.as_str().into()),
        b"thread" => {
            // `Main Thread  0x8480c1 (app, pid: 49374)`
            let title = element.attribute("fmt");
            let name = frame_text::trailing_brackets(&title).map_or(&*title, |(name, _process)| name);
            let name = name.split_whitespace().collect::<Vec<_>>().join(" ");
            Value::Thread(builder.labels([("thread", &*name), ("process", &element.child_text())]))
        }
        b"binary" => {
            let path = [element.attribute("path"), element.attribute("name")].into_iter().find(|text| !text.is_empty());
            let (path, base) = (path.unwrap_or_default(), frame_text::hexadecimal(&element.attribute("load-addr")));
            let mapping = builder.mapping(
                &path,
                &element.attribute("UUID").replace('-', ""),
                base.unwrap_or(0),
                Offsets::InImage,
            );
            Value::Binary { path: path.into(), mapping }
        }
        b"source" => {
            Value::Position { file: element.child_text(), line: element.attribute("line").parse().unwrap_or(0) }
        }
        b"frame" => Value::Frames([frame(element, builder)].into()),
        b"text-addresses" => {
            let addresses = element.text.split_whitespace().filter_map(|digits| digits.parse().ok());
            let unnamed = |address| builder.frame(frame_text::classify(FrameSpec { address, ..FrameSpec::default() }));
            Value::Frames(addresses.filter(|&address| address != 0).map(unnamed).collect())
        }
        b"backtrace" | b"tagged-backtrace" => Value::Stack(element.child_stack().unwrap_or_else(|| {
            let runs = element
                .children
                .iter()
                .filter_map(|child| if let Value::Frames(run) = child { Some(&**run) } else { None });
            builder.stack(runs.flatten().rev().copied())
        })),
        _ => Value::Other,
    }
}

fn frame(element: &Element, builder: &mut Builder) -> FrameId {
    let (symbol, address) = (element.attribute("name"), frame_text::hexadecimal(&element.attribute("addr")));
    let mut spec = FrameSpec { symbol: &symbol, address: address.unwrap_or(0), ..FrameSpec::default() };
    for child in &element.children {
        match child {
            Value::Binary { path, mapping } => (spec.path, spec.mapping) = (path, *mapping),
            Value::Position { file, line } => (spec.file, spec.line) = (file, *line),
            _ => {}
        }
    }
    builder.frame(frame_text::classify(spec))
}

fn add_sample(row: &Element, builder: &mut Builder) {
    let (mut time, mut weight, mut labels) = (None, None, Labels::new());
    for child in &row.children {
        match child {
            Value::Time(nanoseconds) => time = Some(*nanoseconds),
            Value::Nanoseconds(value) => weight = Some((builder.metric("time", Unit::Nanoseconds), *value)),
            Value::Cycles(value) => weight = Some((builder.metric("cycles", Unit::Count), *value)),
            Value::Thread(of_thread) => labels.extend(of_thread),
            Value::State(state) => labels.extend(builder.labels([("state", state)])),
            _ => {}
        }
    }
    let Some((metric, weight)) = weight else { return builder.skip("rows without a weight", 1) };
    builder.default_metric.get_or_insert(metric);
    let values = [(metric, weight), (builder.metric("samples", Unit::Count), 1.0)];
    builder.sample(&Builder::labels_of_ids(labels), row.child_stack().unwrap_or(StackId::ROOT), time, &values);
}
