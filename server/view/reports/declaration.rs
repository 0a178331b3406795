//! What a report says of itself. Its route, access rule, description, CSV and command all follow from that.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use utoipa::ToSchema;
use utoipa::openapi::{RefOr, Schema};

use super::summary::Summary;
use crate::import::WantedCode;
use crate::view::engine::tables::sides::BySide;
use crate::view::query::arguments::{Argument, Arguments};
use crate::view::query::params::{ParameterSet, Tab};
use crate::view::text::{Medium, Part, Table, TextOptions};
use crate::view::{Request, ViewError};

/// What does not depend on the type of the reply.
pub struct Declaration {
    /// The path below `/profiles/{id}/`.
    pub route: &'static str,
    /// The operation's id in the API's description.
    pub id: &'static str,
    /// A line, and after an empty line any further description.
    pub about: &'static str,
    pub about_reply: &'static str,
    pub arguments: &'static [Argument],
    /// What the file is called, if the report has `format=csv`.
    pub csv_name: Option<&'static str>,
    pub command: Option<Command>,
    pub wanted_sources: Option<WantedSources>,
}

/// What a report wants that is no part of a profile, and that only some callers may read.
pub struct Wanted {
    /// For [`Request::sources`], best first.
    pub paths: BySide<Vec<String>>,
    /// For [`Request::code`].
    pub code: Option<WantedCode>,
}

pub type WantedSources = fn(&Request, &Arguments) -> Result<Wanted, ViewError>;

pub struct Command {
    pub name: &'static str,
    pub about: &'static str,
    pub examples: &'static str,
    /// The parameters that change the output. The help shows only these.
    pub parameters: ParameterSet,
    /// The default of `--limit`.
    pub rows: usize,
    /// The page's tab that shows the same.
    pub tab: Tab,
    /// Whether a function follows the file. It is the parameter `frame`.
    pub function: FunctionArgument,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FunctionArgument {
    None,
    Optional,
    Required,
}

/// A reply that a command prints. It may come from a server, as JSON.
pub trait Printable: DeserializeOwned {
    fn summary(&self) -> &Summary;

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError>;
}

pub trait Tabular {
    fn table(&self, medium: Medium) -> Table<'_>;
}

type Run<Reply> = fn(&Request, &Arguments) -> Result<Reply, ViewError>;

pub struct Report<Reply> {
    pub declaration: Declaration,
    pub run: Run<Reply>,
    table: Option<fn(&Reply, Medium) -> Table<'_>>,
    printing: Option<Printing<Reply>>,
}

/// The functions of [`Printable`].
struct Printing<Reply> {
    read: fn(Value) -> serde_json::Result<Reply>,
    summary: fn(&Reply) -> &Summary,
    text: for<'a> fn(&'a Reply, &TextOptions) -> Result<Vec<Part<'a>>, ViewError>,
}

impl<Reply> Report<Reply> {
    pub const fn new(route: &'static str, about: &'static str, about_reply: &'static str, run: Run<Reply>) -> Self {
        let declaration = Declaration {
            route,
            id: route,
            about,
            about_reply,
            arguments: &[],
            csv_name: None,
            command: None,
            wanted_sources: None,
        };
        Self { declaration, run, table: None, printing: None }
    }

    pub const fn with_id(mut self, id: &'static str) -> Self {
        self.declaration.id = id;
        self
    }

    pub const fn with_arguments(mut self, arguments: &'static [Argument]) -> Self {
        self.declaration.arguments = arguments;
        self
    }

    pub const fn with_sources(mut self, wanted: WantedSources) -> Self {
        self.declaration.wanted_sources = Some(wanted);
        self
    }

    pub const fn with_csv(mut self, name: &'static str) -> Self
    where
        Reply: Tabular,
    {
        (self.declaration.csv_name, self.table) = (Some(name), Some(Reply::table as fn(&Reply, Medium) -> Table<'_>));
        self
    }

    pub const fn with_command(mut self, command: Command) -> Self
    where
        Reply: Printable,
    {
        self.declaration.command = Some(command);
        self.printing = Some(Printing { read: serde_json::from_value, summary: Reply::summary, text: Reply::text });
        self
    }
}

/// A report, whatever the type of its reply.
pub trait AnyReport: Sync {
    fn declaration(&self) -> &Declaration;

    /// The reply's schema, and then those that it refers to.
    fn schemas(&self) -> Vec<(String, RefOr<Schema>)>;

    fn answer(&self, request: &Request, arguments: &Arguments) -> Result<Box<dyn AnyReply + '_>, ViewError>;

    /// Reads what a server has answered. The report must have a command.
    fn read(&self, json: Value) -> serde_json::Result<Box<dyn AnyReply + '_>>;
}

/// `table` is for a report with CSV, and `warnings` and `text` are for one with a command.
pub trait AnyReply {
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()>;

    fn table(&self) -> Table<'_>;

    fn warnings(&self) -> &[String];

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError>;
}

impl<Reply> Report<Reply> {
    fn printing(&self) -> &Printing<Reply> {
        self.printing.as_ref().expect("the report has a command")
    }
}

impl<Reply: Serialize + ToSchema> AnyReport for Report<Reply> {
    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn schemas(&self) -> Vec<(String, RefOr<Schema>)> {
        let mut schemas = vec![(Reply::name().into(), Reply::schema())];
        Reply::schemas(&mut schemas);
        schemas
    }

    fn answer(&self, request: &Request, arguments: &Arguments) -> Result<Box<dyn AnyReply + '_>, ViewError> {
        Ok(Box::new(Answer { report: self, reply: (self.run)(request, arguments)? }))
    }

    fn read(&self, json: Value) -> serde_json::Result<Box<dyn AnyReply + '_>> {
        Ok(Box::new(Answer { report: self, reply: (self.printing().read)(json)? }))
    }
}

struct Answer<'a, Reply> {
    report: &'a Report<Reply>,
    reply: Reply,
}

impl<Reply: Serialize> AnyReply for Answer<'_, Reply> {
    fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        serde_json::to_writer(&mut out, &self.reply)?;
        out.flush()
    }

    fn table(&self) -> Table<'_> {
        self.report.table.expect("the report has CSV")(&self.reply, Medium::Csv)
    }

    fn warnings(&self) -> &[String] {
        (self.report.printing().summary)(&self.reply).warnings()
    }

    fn text(&self, options: &TextOptions) -> Result<Vec<Part<'_>>, ViewError> {
        (self.report.printing().text)(&self.reply, options)
    }
}
