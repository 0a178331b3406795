//! Where a command gets a view from: files, or the server that a link names.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use clap::Args;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::address::ProfileLink;
use super::attach::SourceFolder;
use super::client::{Client, Uploaded, query_string};
use super::folder::part_starts;
use super::function_names;
use super::local::{file_failure, file_label, is_standard_stream, open_profile};
use super::outcome::{Failure, Outcome, fail, warn};
use super::progress::{Activity, with_progress};
use super::symbol_flags::SymbolFlags;
use super::view_flags::ViewFlags;
use crate::binary::SymbolSearch;
use crate::budget::Budget;
use crate::filter::built_in;
use crate::import::{import, import_file};
use crate::limits::{ImportLimits, ViewLimits};
use crate::profile::{GPU_IDLE, ImportError, Profile};
use crate::view::engine::request::chosen_presets;
use crate::view::engine::tables::sides::BySide;
use crate::view::query::arguments::Arguments;
use crate::view::query::params::is_parameter;
use crate::view::reports::{AnyReply, AnyReport, Declaration, Report, top};
use crate::view::{LoadedProfile, Params, Request};

const MIXED_SOURCES: &str = "give two files, or two links to one server; `emberview upload FILE` prints a file's link";

#[derive(Args)]
#[command(mut_arg("base", |flag| flag.help("A second file, or link, to compare against")))]
pub struct ViewArguments {
    #[command(flatten)]
    pub view: ViewFlags,
    #[command(flatten)]
    pub symbols: SymbolFlags,
    /// The folder below which the source files and source maps are
    #[arg(long, value_name = "DIR", default_value = ".", help_heading = None)]
    source: PathBuf,
    #[arg(skip)]
    source_folder: OnceLock<Arc<SourceFolder>>,
    #[command(flatten)]
    import_limits: ImportLimits,
    #[command(flatten)]
    view_limits: ViewLimits,
    /// Present if imports are to be kept for later views, latest first.
    #[arg(skip)]
    pub kept: Option<RefCell<Vec<KeptProfile>>>,
}

#[derive(Clone)]
pub enum ProfileLocation {
    Files(Box<Request>),
    Server(RemoteView),
}

#[derive(Clone)]
pub struct RemoteView {
    pub client: Client,
    pub id: String,
    /// The address of the profile's page, without a view.
    pub page: String,
    pub view: ViewFlags,
}

/// A view, and the warnings from the imports of its profiles.
#[derive(Clone)]
pub struct OpenedView {
    pub location: ProfileLocation,
    /// The flags, with keys in place of names.
    pub flags: ViewFlags,
    pub import_warnings: Vec<String>,
}

/// A file that was imported, which is known by its path, its size and the time of its last change.
pub struct KeptProfile {
    file: (PathBuf, Option<(u64, SystemTime)>),
    profile: Arc<LoadedProfile>,
}

const MAX_KEPT_PROFILES: usize = 4;

impl ViewArguments {
    /// `profile` is a file or an address. The view in a link's query string is used, but a flag overrides its parameter.
    pub fn open(&self, profile: &Path) -> Outcome<OpenedView> {
        let mut flags = self.view.clone();
        let names = function_names::take_names(&mut flags);
        let (text, base) = (profile.to_str().unwrap_or(""), self.view.get("base").and_then(ProfileLink::parse));
        let mut opened = if let Some(link) = ProfileLink::parse(text) {
            open_link(link, Client::new(link.server), format!("{}/p/{}", link.server, link.id), flags, base)?
        } else if let Some(short) = ProfileLink::parse_short(text)
            && let client = Client::of_short_link(short.server, short.id)
            && let Some((id, stored_view)) = client.read_link()?
        {
            let has_own_view = form_urlencoded::parse(short.view.as_bytes()).any(|(name, _)| is_parameter(&name));
            let link = ProfileLink { id: &id, view: if has_own_view { short.view } else { &stored_view }, ..short };
            open_link(link, client, format!("{}/s/{}", short.server, short.id), flags, base)?
        } else if base.is_some() {
            return Err(fail(MIXED_SOURCES));
        } else {
            self.open_files(profile, flags)?
        };
        for (flag, names) in names {
            opened = opened.with_flags(&[(&flag, &opened.keys_for(&flag, &names)?)])?;
        }
        Ok(opened)
    }

    fn source_folder(&self) -> Outcome<Arc<SourceFolder>> {
        let folder = SourceFolder::new(&self.source)?;
        Ok(self.source_folder.get_or_init(|| Arc::new(folder)).clone())
    }

    fn symbol_search(&self) -> Outcome<Arc<SymbolSearch>> {
        self.symbols.search(Some(self.source_folder()?))
    }

    /// Reads the source files and the instructions that a report wants. A server has its own.
    pub fn read_sources(&self, opened: &mut OpenedView, report: &Declaration, given: &[(&str, String)]) -> Outcome<()> {
        if let (Some(wanted), ProfileLocation::Files(request)) = (report.wanted_sources, &mut opened.location) {
            let (wanted, search) = (wanted(request, &parse_arguments(report, given)?)?, self.symbol_search()?);
            let main = self.source_folder()?.read_first(&wanted.paths.main, &request.main.profile);
            request.sources = Arc::new(BySide { main, base: None });
            request.code = wanted.code.map(|code| Arc::new(code.disassemble(&search)));
        }
        Ok(())
    }

    fn open_files(&self, path: &Path, flags: ViewFlags) -> Outcome<OpenedView> {
        let params = Params::parse(flags.pairs.iter().cloned())?;
        let (catalog, limits, budget) = (built_in().to_vec(), self.view_limits, Arc::new(Budget::unlimited()));
        // A mistake in the flags is reported before a long import.
        chosen_presets(&params, &catalog, limits)?;
        params.filters.iter().try_for_each(|filter| filter.compile(&budget)).map_err(fail)?;
        let (symbols, mut import_warnings) = (self.symbol_search()?, Vec::new());
        let mut load = |path: &Path| {
            let loaded = self.load(path, &symbols)?;
            import_warnings
                .extend(loaded.profile.about.warnings.iter().map(|warning| format!("{}: {warning}", file_label(path))));
            Outcome::Ok(loaded)
        };
        let base = params.base.as_ref().map(|base| load(Path::new(base))).transpose()?;
        let main = load(path)?;
        let base = base.or_else(|| (!params.base_labels.is_empty()).then(|| main.clone()));
        let request = Request { base, catalog, limits, ..Request::plain(main, params) };
        Ok(OpenedView { location: ProfileLocation::Files(Box::new(request)), flags, import_warnings })
    }

    fn load(&self, path: &Path, symbols: &Arc<SymbolSearch>) -> Outcome<Arc<LoadedProfile>> {
        let file = (path.to_owned(), path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok());
        let mut kept = self.kept.as_ref().map(RefCell::borrow_mut);
        if let Some(known) = kept.iter().flat_map(|kept| kept.iter()).find(|known| known.file == file) {
            return Ok(known.profile.clone());
        }
        let profile = match is_standard_stream(path) {
            true => import(Box::new(io::stdin()), self.import_limits, symbols.clone()),
            false => self.import_with_progress(open_profile(path, self.import_limits)?, &file_label(path), symbols),
        };
        let profile = Arc::new(LoadedProfile::new(profile.map_err(|error| file_failure(path, error))?));
        if let Some(kept) = &mut kept {
            kept.insert(0, KeptProfile { file, profile: profile.clone() });
            kept.truncate(MAX_KEPT_PROFILES);
        }
        Ok(profile)
    }

    fn import_with_progress(
        &self,
        file: File,
        label: &str,
        symbols: &Arc<SymbolSearch>,
    ) -> Result<Profile, ImportError> {
        // A copy of a file's handle shares its position.
        let (watched, size) = (file.try_clone()?, file.metadata()?.len());
        let observe = || (&watched).stream_position().map_or(Activity::Reading(0), |at| Activity::reading(at, size));
        with_progress(label, size, &part_starts(&watched)?, observe, || {
            import_file(file, self.import_limits, symbols.clone())
        })
    }
}

/// `flags` override the link's own view.
fn open_link(
    link: ProfileLink,
    client: Client,
    page: String,
    flags: ViewFlags,
    base: Option<ProfileLink>,
) -> Outcome<OpenedView> {
    let link_pairs = form_urlencoded::parse(link.view.as_bytes()).into_owned();
    let link_pairs = link_pairs.filter(|(name, _)| is_parameter(name) && flags.get(name).is_none());
    let mut view = ViewFlags { pairs: link_pairs.chain(flags.pairs.iter().cloned()).collect() };
    match base {
        Some(base) if base.server == link.server => view.set("base", base.id),
        None if flags.get("base").is_none() => {}
        _ => return Err(fail(MIXED_SOURCES)),
    }
    let mut import_warnings = Vec::new();
    for id in view.get("base").into_iter().chain([link.id]) {
        import_warnings
            .extend(client.warnings_of(id)?.iter().map(|warning| format!("{}/p/{id}: {warning}", link.server)));
    }
    let location = ProfileLocation::Server(RemoteView { client, id: link.id.into(), page, view });
    Ok(OpenedView { location, flags, import_warnings })
}

impl RemoteView {
    /// The path of one of the profile's routes, with its own arguments and then the view. For example:
    /// `/profiles/ID/top?limit=30&names=1`.
    pub fn path(&self, route: &str, arguments: &[(&str, String)]) -> String {
        let arguments = arguments.iter().map(|(name, value)| (name.to_string(), value.clone()));
        format!(
            "/profiles/{}/{route}?{}",
            self.id,
            query_string(&Vec::from_iter(arguments.chain(self.view.pairs.clone())))
        )
    }

    fn get(&self, report: &Declaration, given: &[(&str, String)]) -> Outcome<Value> {
        let declared = given.iter().filter(|(name, _)| report.arguments.iter().any(|argument| argument.name == *name));
        self.client.get(&self.path(report.route, &Vec::from_iter(declared.cloned())))
    }
}

fn parse_arguments(report: &Declaration, given: &[(&str, String)]) -> Outcome<Arguments> {
    let value_of = |wanted| given.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.clone());
    Ok(Arguments::parse(report.arguments, value_of)?)
}

pub fn unreadable_reply(error: serde_json::Error) -> Failure {
    fail(format_args!("the server's reply cannot be read: {error}; use the same release as the server"))
}

impl OpenedView {
    /// The same profiles, with other values for some parameters.
    pub fn with_flags(&self, changes: &[(&str, &str)]) -> Outcome<Self> {
        let mut changed = self.clone();
        for &(name, value) in changes {
            changed.flags.set(name, value);
            match &mut changed.location {
                ProfileLocation::Files(request) => request.params.set(name, value)?,
                ProfileLocation::Server(remote) => remote.view.set(name, value),
            }
        }
        Ok(changed)
    }

    fn keys_for(&self, flag: &str, names: &str) -> Outcome<String> {
        let whole =
            self.with_flags(&[("detail", "verbose"), ("by", "function"), ("lines", "false"), ("sort", "total")])?;
        function_names::keys_for(flag, names, &|text| {
            whole.ask(&top::REPORT, &[("q", text.into()), ("limit", "1000".into())])
        })
    }

    /// Arguments that the report does not declare are ignored.
    pub fn ask<Reply: DeserializeOwned>(&self, report: &Report<Reply>, arguments: &[(&str, String)]) -> Outcome<Reply> {
        match &self.location {
            ProfileLocation::Files(request) => {
                Ok((report.run)(request, &parse_arguments(&report.declaration, arguments)?)?)
            }
            ProfileLocation::Server(remote) => {
                serde_json::from_value(remote.get(&report.declaration, arguments)?).map_err(unreadable_reply)
            }
        }
    }

    pub fn ask_any<'a>(
        &self,
        report: &'a dyn AnyReport,
        arguments: &[(&str, String)],
    ) -> Outcome<Box<dyn AnyReply + 'a>> {
        match &self.location {
            ProfileLocation::Files(request) => {
                Ok(report.answer(request, &parse_arguments(report.declaration(), arguments)?)?)
            }
            ProfileLocation::Server(remote) => {
                report.read(remote.get(report.declaration(), arguments)?).map_err(unreadable_reply)
            }
        }
    }

    pub fn params(&self) -> Outcome<Params> {
        match &self.location {
            ProfileLocation::Files(request) => Ok(request.params.clone()),
            ProfileLocation::Server(remote) => Ok(Params::parse(remote.view.pairs.iter().cloned())?),
        }
    }

    pub fn page(&self) -> Option<&str> {
        if let ProfileLocation::Server(remote) = &self.location { Some(&remote.page) } else { None }
    }

    /// Whether each profile of the view has device work with times, and so has an overview.
    pub fn has_devices(&self) -> Outcome<bool> {
        let remote = match &self.location {
            ProfileLocation::Files(request) => {
                return Ok(request.profiles().all(|loaded| loaded.profile.has_devices()));
            }
            ProfileLocation::Server(remote) => remote,
        };
        for id in remote.view.get("base").into_iter().chain([remote.id.as_str()]) {
            let profile = remote.client.get(&format!("/profiles/{id}"))?;
            if !profile["metrics"].as_array().into_iter().flatten().any(|metric| metric["name"] == GPU_IDLE) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Prints the warnings of the imports, and then those of a view.
    pub fn warn(&self, of_view: &[String]) {
        self.warnings_beside("", of_view).for_each(warn);
    }

    /// The warnings of the imports and of a view, without those that `text` has already.
    pub fn warnings_beside<'a>(&'a self, text: &'a str, of_view: &'a [String]) -> impl Iterator<Item = &'a String> {
        let is_told = |warning: &&String| {
            text.lines().any(|line| line.strip_prefix("- ").is_some_and(|told| warning.ends_with(told)))
        };
        self.import_warnings.iter().chain(of_view).filter(move |warning| !is_told(warning))
    }

    /// The reply's warnings then start with those of the imports, at every level of detail.
    pub fn with_import_warnings(&self, mut reply: Value) -> Value {
        if !self.import_warnings.is_empty() {
            let of_view = reply["warnings"].as_array().into_iter().flatten().cloned();
            reply["warnings"] = self.import_warnings.iter().map(|warning| json!(warning)).chain(of_view).collect();
        }
        reply
    }
}

/// The address of a profile that has just been uploaded, with the keys for some names in its view.
pub fn keys_on_server(profile: &Uploaded, names: &[(String, String)], client: &Client) -> Outcome<String> {
    let Some(link) = ProfileLink::parse(&profile.url).filter(|_| !names.is_empty()) else {
        return Ok(profile.url.clone());
    };
    let opened = open_link(link, client.clone(), String::new(), ViewFlags { pairs: Vec::new() }, None)?;
    let keys = names.iter().map(|(flag, names)| Ok((flag.clone(), opened.keys_for(flag, names)?)));
    Ok(format!(
        "{}{}{}",
        profile.url,
        if link.view.is_empty() { '?' } else { '&' },
        query_string(&keys.collect::<Outcome<Vec<_>>>()?)
    ))
}
