//! The HTTP server: pages, and the JSON API that they and scripts use.

mod access;
mod api_page;
mod assets;
mod body;
mod error;
mod events;
mod examples;
mod export;
mod home;
mod links;
mod listen;
mod merge;
mod monitor;
mod openapi;
mod page;
mod presets;
mod profile_page;
mod profiles;
mod query;
mod router;
mod runner;
mod session;
mod site;
mod spool;
mod upload;
mod viewing;
mod views;

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderName;
use clap::Args;
use ipnet::IpNet;
use tokio::sync::watch;

pub use listen::serve;
use runner::{Runner, ViewAllowance};
use site::PublicUrl;

use crate::limits::{ViewLimits, parse_duration};
use crate::store::Store;

#[derive(Args, Clone)]
#[group(id = "web")]
pub struct Options {
    /// The address to listen on; port 0 picks a free one
    #[arg(
        long,
        env = "EMBERVIEW_LISTEN",
        value_name = "ADDR",
        default_value = "127.0.0.1:7878",
        help_heading = "Access"
    )]
    pub listen: String,
    /// The address that users type; it starts every link, and may have a path
    #[arg(long, env = "EMBERVIEW_PUBLIC_URL", value_name = "URL", help_heading = "Access")]
    pub public_url: Option<PublicUrl>,
    /// Listen beyond this computer although there is no token
    #[arg(long, env = "EMBERVIEW_NO_AUTH", value_parser = clap::builder::BoolishValueParser::new(), help_heading = "Access")]
    pub no_auth: bool,
    /// Let in whoever a reverse proxy names in this header
    #[arg(long, env = "EMBERVIEW_USER_HEADER", value_name = "NAME", help_heading = "Access")]
    pub user_header: Option<HeaderName>,
    /// The networks whose --user-header is believed
    #[arg(
        long,
        env = "EMBERVIEW_TRUSTED_PROXY",
        value_name = "CIDR",
        value_delimiter = ',',
        default_value = "127.0.0.0/8,::1/128",
        help_heading = "Access"
    )]
    pub trusted_proxy: Vec<IpNet>,
    /// How long a client may send or read next to nothing
    #[arg(long, env = "EMBERVIEW_STALL_TIMEOUT", value_name = "TIME", default_value = "30s", value_parser = parse_duration, help_heading = "Limits")]
    pub stall_timeout: Duration,
    #[command(flatten)]
    pub limits: ViewLimits,
    #[command(flatten)]
    pub allowance: ViewAllowance,
}

pub struct App {
    store: Arc<Store>,
    options: Options,
    runner: Runner,
    monitor: monitor::Monitor,
    built_events: events::Built,
    stopping: watch::Sender<bool>,
}

type Shared = Arc<App>;

impl App {
    fn new(store: Arc<Store>, options: Options) -> Shared {
        Arc::new(Self {
            store,
            runner: Runner::new(options.allowance),
            options,
            monitor: monitor::Monitor::new(),
            built_events: events::Built::new(64),
            stopping: watch::Sender::new(false),
        })
    }
}
