//! From an HTTP request to a view: the profiles and presets that its caller may use, and a budget to work in.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde::Deserialize;

use crate::store::rows::presets::ListedPreset;
use crate::view::query::sharing::public_preset;
use crate::view::{LoadedProfile, Params, Request, Sharing};
use crate::web::app::{App, SharedApp};
use crate::web::auth::access::Caller;
use crate::web::auth::need::Need;
use crate::web::http::error::{ApiError, PathParams, Result};
use crate::web::http::query::Query;
use crate::web::http::spool::{ReplyWriter, SpooledReply, spool};

impl App {
    /// The presets that a caller may see and use, given the keys that its view names.
    pub(in crate::web) async fn preset_catalog(&self, caller: &Caller, keys: &[String]) -> Result<Vec<ListedPreset>> {
        if let Caller::Link(link) = caller {
            let mut link_presets = self.store.pinned_presets(&Query::parse(&link.view)?.take_all("preset")).await?;
            link_presets.iter_mut().for_each(|listed| listed.preset = public_preset(&listed.preset));
            let mut catalog: Vec<ListedPreset> = ListedPreset::built_in().chain(link_presets.iter().cloned()).collect();
            // A reader who asks for a team preset by its plain key gets the revision that the link has.
            for key in keys {
                let revision = link_presets.iter().find(|listed| listed.preset.key.split('@').next() == Some(key));
                catalog.extend(revision.map(|listed| listed.under_key(key)));
            }
            return Ok(catalog);
        }
        let mut catalog = self.store.presets().await?;
        catalog.extend(self.store.pinned_presets(keys).await?);
        // A token that only uploads may name a team preset, but must not learn of the others from a refusal.
        if !caller.may(Need::Read) {
            catalog.retain(|listed| listed.revision.is_none() || keys.contains(&listed.preset.key));
        }
        Ok(catalog)
    }

    /// How a link shares its profiles. It is `None` for any other caller.
    pub(in crate::web) async fn sharing_of(&self, caller: &Caller) -> Result<Option<Arc<Sharing>>> {
        let Caller::Link(link) = caller else { return Ok(None) };
        let view = Params::parse(Query::parse(&link.view)?.pairs)?;
        let presets = self.store.pinned_presets(&view.presets).await?;
        self.share(&link.profile, view, presets).await.map(Some)
    }

    pub(in crate::web) async fn share(
        &self,
        id: &str,
        view: Params,
        presets: Vec<ListedPreset>,
    ) -> Result<Arc<Sharing>> {
        let catalog: Vec<_> = presets.into_iter().map(|listed| listed.preset).collect();
        Ok(Arc::new(Sharing::new(view, &catalog, self.store.secret_of(id).await?)))
    }

    /// The base is loaded in the same form as `main`. The request has no budget until [`Self::run_view`] gives it one.
    pub(in crate::web) async fn view_request(
        &self,
        caller: &Caller,
        main: Arc<LoadedProfile>,
        params: Params,
    ) -> Result<Request> {
        let catalog = self.preset_catalog(caller, &params.presets).await?.into_iter().map(|listed| listed.preset);
        let catalog =
            catalog.map(|preset| if main.sharing.is_some() { public_preset(&preset) } else { preset }).collect();
        let base = match &params.base {
            Some(id) => {
                caller.may_view(id)?;
                Some(self.store.load_base(id, &main).await?)
            }
            None => (!params.base_labels.is_empty()).then(|| main.clone()),
        };
        Ok(Request { base, catalog, limits: self.options.limits, ..Request::plain(main, params) })
    }

    /// Runs `work` off the async threads and within a budget, when its turn comes.
    pub(in crate::web) async fn run_view<T: Send + 'static>(
        &self,
        request: Request,
        work: impl Fn(&Request) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let profile_bytes = request.profiles().map(LoadedProfile::model_bytes).sum();
        self.runner.run(profile_bytes, move |budget| work(&Request { budget, ..request.clone() })).await
    }

    /// Fails unless `params` fit the profile.
    pub(in crate::web) async fn check_view(
        &self,
        caller: &Caller,
        main: Arc<LoadedProfile>,
        params: Params,
    ) -> Result<()> {
        let request = self.view_request(caller, main, params).await?;
        self.run_view(request, |request| Ok(request.validate_fully().map(drop)?)).await
    }

    /// Parses a view that is about to be stored, and fails unless the view fits the profile.
    pub(in crate::web) async fn checked_view(&self, caller: &Caller, id: &str, view: &str) -> Result<Query> {
        let query = Query::parse(view)?;
        let params = query.view(self.options.limits)?;
        self.check_view(caller, self.store.load(id).await?, params).await?;
        Ok(query)
    }
}

/// A request for a view of the profile in its path.
pub struct Viewing {
    pub app: SharedApp,
    pub caller: Caller,
    pub id: String,
    pub query: Query,
}

impl FromRequestParts<SharedApp> for Viewing {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &SharedApp) -> Result<Self> {
        #[derive(Deserialize)]
        struct Path {
            id: String,
        }
        let PathParams(Path { id }) = PathParams::from_request_parts(parts, app).await?;
        let caller =
            parts.extensions.get().cloned().ok_or_else(|| ApiError::internal("a view route is marked open"))?;
        Ok(Self { app: app.clone(), caller, id, query: Query::from_request_parts(parts, app).await? })
    }
}

impl Viewing {
    pub async fn request(&self) -> Result<Request> {
        self.caller.may_view(&self.id)?;
        self.request_as(self.app.sharing_of(&self.caller).await?).await
    }

    /// The request for a file that anyone may be given, whoever asks for it.
    pub async fn request_to_share(&self) -> Result<Request> {
        let app = &self.app;
        if let Caller::Link(_) = self.caller {
            return self.request().await;
        }
        let view = self.query.view(app.options.limits)?;
        let presets = app.preset_catalog(&self.caller, &view.presets).await?;
        self.request_as(Some(app.share(&self.id, view, presets).await?)).await
    }

    async fn request_as(&self, sharing: Option<Arc<Sharing>>) -> Result<Request> {
        let (app, mut query) = (&self.app, self.query.clone());
        sharing.iter().for_each(|sharing| sharing.translate(&mut query.pairs));
        let params = query.view(app.options.limits)?;
        app.view_request(&self.caller, app.store.load_as(&self.id, sharing).await?, params).await
    }

    /// The bytes that `write` makes of the view.
    pub async fn reply(
        &self,
        request: Request,
        write: impl Fn(&Request, &mut ReplyWriter) -> Result<()> + Send + Sync + 'static,
    ) -> Result<SpooledReply> {
        let app = &self.app;
        let (scratch, max_reply) = (app.store.scratch().to_owned(), app.options.allowance.max_reply);
        app.run_view(request, move |request| spool(&scratch, &request.budget, max_reply, |out| write(request, out)))
            .await
    }
}
