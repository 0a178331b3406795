//! Where a command gets a view from: files, or the server that a link names.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::sync::Arc;

use clap::Args;
use serde::Serialize;
use serde_json::{Value, json};

use super::client::{Client, ProfileLink, query_string};
use super::local::{file_failure, file_label, is_standard_stream, open_profile};
use super::outcome::{Outcome, fail};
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
use crate::view::query::params::{Window, is_parameter};
use crate::view::reports::kernels::kernels;
use crate::view::reports::top::top;
use crate::view::reports::utilization::utilization;
use crate::view::{LoadedProfile, Params, Request, ViewError};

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

pub enum Source {
    Files(Box<Request>),
    Server(RemoteView),
}

pub struct RemoteView {
    pub client: Client,
    pub id: String,
    pub view: ViewFlags,
}

/// A view, and the warnings from the imports of its profiles.
pub struct OpenedView {
    pub source: Source,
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
        Ok(OpenedView { source: Source::Server(RemoteView { client, id: link.id.into(), view }), import_warnings })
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
        let request = Request { main: load(path)?, base, params, catalog, limits, budget };
        Ok(OpenedView { source: Source::Files(Box::new(request)), import_warnings })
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
    /// The path of one of the profile's routes, with one parameter and then the view. For example:
    /// `/profiles/ID/top?limit=30&names=1`.
    pub fn path(&self, route: &str, name: &str, value: &str) -> String {
        format!("/profiles/{}/{route}?{name}={value}&{}", self.id, query_string(&self.view.pairs))
    }
}

impl OpenedView {
    /// The reply of the API's `/top`.
    pub fn function_table(&self, limit: usize) -> Outcome<Value> {
        self.reply("top", ("limit", &limit.to_string()), |request| top(request, &Window { limit, ..Window::default() }))
    }

    /// The reply of the API's `/kernels`.
    pub fn kernel_table(&self, limit: usize) -> Outcome<Value> {
        self.reply("kernels", ("limit", &limit.to_string()), |request| {
            kernels(request, &Window { limit, ..Window::default() })
        })
    }

    /// The reply of the API's `/utilization`.
    pub fn overview(&self) -> Outcome<Value> {
        // An empty value leaves the parameter as the view has it.
        self.reply("utilization", ("detail", ""), utilization)
    }

    /// Whether each profile of the view has device work with times, and so has an overview.
    pub fn has_devices(&self) -> Outcome<bool> {
        let remote = match &self.source {
            Source::Files(request) => return Ok(request.profiles().all(|loaded| loaded.profile.has_devices())),
            Source::Server(remote) => remote,
        };
        for id in remote.view.get("base").into_iter().chain([remote.id.as_str()]) {
            let profile = remote.client.get(&format!("/profiles/{id}"))?;
            if !profile["metrics"].as_array().into_iter().flatten().any(|metric| metric["name"] == GPU_IDLE) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The warnings of a reply start with those of the imports, at every level of detail.
    fn reply<T: Serialize>(
        &self,
        route: &str,
        (name, value): (&str, &str),
        report: impl FnOnce(&Request) -> Result<T, ViewError>,
    ) -> Outcome<Value> {
        let mut reply = match &self.source {
            Source::Files(request) => json!(report(request)?),
            Source::Server(remote) => remote.client.get(&remote.path(route, name, value))?,
        };
        if !self.import_warnings.is_empty() {
            let view_warnings = reply["warnings"].as_array().into_iter().flatten().cloned();
            reply["warnings"] =
                self.import_warnings.iter().map(|warning| json!(warning)).chain(view_warnings).collect();
        }
        Ok(reply)
    }
}
