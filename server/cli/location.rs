//! Where a command gets a view from: files, or the server that a link names.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::sync::Arc;

use clap::Args;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::client::{Client, ProfileLink, query_string};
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
use crate::view::query::arguments::Arguments;
use crate::view::query::params::is_parameter;
use crate::view::reports::{AnyReply, AnyReport, Declaration, Report};
use crate::view::{LoadedProfile, Params, Request};

const MIXED_SOURCES: &str = "give two files, or two links to one server; `emberview upload FILE` prints a file's link";

#[derive(Args)]
#[command(mut_arg("base", |flag| flag.help("A second file, or link, to compare against")))]
pub struct ViewArguments {
    #[command(flatten)]
    pub view: ViewFlags,
    #[command(flatten)]
    pub symbols: SymbolFlags,
    #[command(flatten)]
    import_limits: ImportLimits,
    #[command(flatten)]
    view_limits: ViewLimits,
}

pub enum ProfileLocation {
    Files(Box<Request>),
    Server(RemoteView),
}

pub struct RemoteView {
    pub client: Client,
    pub id: String,
    /// The address of the profile's page, without a view.
    pub page: String,
    pub view: ViewFlags,
}

/// A view, and the warnings from the imports of its profiles.
pub struct OpenedView {
    pub location: ProfileLocation,
    pub import_warnings: Vec<String>,
}

impl ViewArguments {
    /// `profile` is a file or a link. The view in a link's query string is used, but a flag overrides its parameter.
    pub fn open(&self, profile: &Path) -> Outcome<OpenedView> {
        let base = ProfileLink::parse(self.view.get("base").unwrap_or(""))?;
        match ProfileLink::parse(profile.to_str().unwrap_or(""))? {
            Some(link) => self.open_link(&link, base),
            None if base.is_some() => Err(fail(MIXED_SOURCES)),
            None => self.open_files(profile),
        }
    }

    fn open_link(&self, link: &ProfileLink, base: Option<ProfileLink>) -> Outcome<OpenedView> {
        let link_pairs = form_urlencoded::parse(link.view.as_bytes()).into_owned();
        let link_pairs = link_pairs.filter(|(name, _)| is_parameter(name) && self.view.get(name).is_none());
        let mut view = ViewFlags { pairs: link_pairs.chain(self.view.pairs.iter().cloned()).collect() };
        match base {
            Some(base) if base.server == link.server => view.set("base", base.id),
            None if self.view.get("base").is_none() => {}
            _ => return Err(fail(MIXED_SOURCES)),
        }
        let (client, mut import_warnings) = (Client::new(link.server), Vec::new());
        for id in view.get("base").into_iter().chain([link.id]) {
            let warnings = client.warnings_of(id)?;
            import_warnings.extend(warnings.iter().map(|warning| format!("{}/p/{id}: {warning}", link.server)));
        }
        Ok(OpenedView {
            location: ProfileLocation::Server(RemoteView {
                client,
                id: link.id.into(),
                page: format!("{}/p/{}", link.server, link.id),
                view,
            }),
            import_warnings,
        })
    }

    fn open_files(&self, path: &Path) -> Outcome<OpenedView> {
        let params = Params::parse(self.view.pairs.iter().cloned())?;
        let (catalog, limits, budget) = (built_in().to_vec(), self.view_limits, Arc::new(Budget::unlimited()));
        // A mistake in the flags is reported before a long import.
        chosen_presets(&params, &catalog, limits)?;
        params.filters.iter().try_for_each(|filter| filter.compile(&budget)).map_err(fail)?;
        let (symbols, mut import_warnings) = (self.symbols.search()?, Vec::new());
        let mut load = |path: &Path| {
            let profile = match is_standard_stream(path) {
                true => import(Box::new(io::stdin()), self.import_limits, symbols.clone()),
                false => self.import_with_progress(open_profile(path)?, &file_label(path), &symbols),
            };
            let profile = profile.map_err(|error| file_failure(path, error))?;
            import_warnings
                .extend(profile.about.warnings.iter().map(|warning| format!("{}: {warning}", file_label(path))));
            Outcome::Ok(Arc::new(LoadedProfile::new(profile)))
        };
        let base = params.base.as_ref().map(|base| load(Path::new(base))).transpose()?;
        let request = Request { base, catalog, limits, ..Request::plain(load(path)?, params) };
        Ok(OpenedView { location: ProfileLocation::Files(Box::new(request)), import_warnings })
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
        with_progress(label, size, observe, || import_file(file, self.import_limits, symbols.clone()))
    }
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
        self.import_warnings.iter().chain(of_view).for_each(warn);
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
