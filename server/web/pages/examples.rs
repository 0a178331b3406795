//! The profiles that the home page offers.

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::response::Redirect;
use futures_util::stream;

use crate::history::pushes::TagCondition;
use crate::store::{NewProfile, ProfileSearch};
use crate::view::Detail;
use crate::web::app::SharedApp;
use crate::web::auth::access::Caller;
use crate::web::http::error::{ApiError, PathParams, Result};
use crate::web::http::site::profile_path;

pub struct Example {
    pub key: &'static str,
    pub name: &'static str,
    pub about: &'static str,
    view: &'static str,
    bytes: &'static [u8],
}

pub const EXAMPLES: &[Example] = &[
    Example {
        key: "pytorch",
        name: "PyTorch training step",
        about: "A small transformer on an NVIDIA GPU. Each kernel sits under the code that launched it.",
        view: "",
        bytes: include_bytes!("../../../fixtures/examples/pytorch-train.json.gz"),
    },
    Example {
        key: "idle",
        name: "Why four GPUs wait (synthetic)",
        about: "A made-up job of four ranks. Each finding leads to a line of code, or to the slow rank.",
        view: "tab=overview",
        bytes: include_bytes!("../../../fixtures/examples/synthetic-job.tar.gz"),
    },
    Example {
        key: "server",
        name: "An inference server (synthetic)",
        about: "A made-up graph replay with its capture. The GPU is always busy, and the findings say what could be won.",
        view: "tab=overview",
        bytes: include_bytes!("../../../fixtures/examples/synthetic-server.tar.gz"),
    },
    Example {
        key: "python",
        name: "Python and numpy under perf",
        about: "Python, interpreter, numpy and libc frames in one stack. Try “Only my code”.",
        view: "",
        bytes: include_bytes!("../../../fixtures/examples/python-perf.txt.gz"),
    },
    Example {
        key: "leak",
        name: "A leak, under heaptrack",
        about: "What was never freed. The peak and the most allocations belong to other functions.",
        view: "metric=inuse_space",
        bytes: include_bytes!("../../../fixtures/examples/leak-heaptrack.txt.gz"),
    },
    Example {
        key: "lock",
        name: "A lock in Java",
        about: "A service that is slow without being busy. The timeline shows who waits, and who holds the lock.",
        view: "",
        bytes: include_bytes!("../../../fixtures/examples/lock.jfr.gz"),
    },
    Example {
        key: "cuda",
        name: "CUDA launch stacks (synthetic)",
        about: "Made up to show the CUDA, Python and libc presets, and the name levels.",
        view: "",
        bytes: include_bytes!("../../../fixtures/examples/synthetic-cuda.folded"),
    },
];

/// Imports the example, unless the server has it already.
pub async fn open(
    State(app): State<SharedApp>,
    Extension(caller): Extension<Caller>,
    PathParams(key): PathParams<String>,
) -> Result<Redirect> {
    let example = EXAMPLES
        .iter()
        .find(|example| example.key == key)
        .ok_or_else(|| ApiError::not_found("there is no such example"))?;
    let tag = TagCondition { key: "example".into(), value: Some(key.clone()) };
    let search = ProfileSearch { tags: vec![tag], limit: 1, ..ProfileSearch::default() };
    let id = match app.store.list(&search, Detail::Basic).await?.pop() {
        Some(record) => record.id,
        None => {
            let new = NewProfile {
                name: example.name.into(),
                tags: [("example".into(), key)].into(),
                view: example.view.into(),
                ..NewProfile::default()
            };
            let app = app.clone();
            let file = stream::iter([Ok(Bytes::from_static(example.bytes))]);
            tokio::spawn(async move { app.add_profile(&caller, &new, file).await }).await??
        }
    };
    Ok(Redirect::to(&format!("{}{}", app.options.prefix(), profile_path(&id, example.view))))
}
