//! An HTTP address in place of a file: a profile's page, a short link, or anything else to download.

use std::io::{self, Read, Seek};
use std::path::Path;

use tempfile::NamedTempFile;

use super::client::agent_for;
use super::outcome::{Outcome, fail};
use super::progress::{Activity, with_progress};
use crate::profile::ImportError;
use crate::store::rows::links::CODE_LENGTH;

const MAX_REDIRECTS: u32 = 10;

pub fn address_in(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| text.starts_with("http://") || text.starts_with("https://"))
}

/// An address without its password and its query, which may be secret.
pub fn public_part(address: &str) -> String {
    let (scheme, rest) = address.split(['?', '#']).next().and_then(|start| start.split_once("://")).unwrap_or_default();
    let host_start = rest[..rest.find('/').unwrap_or(rest.len())].rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host_start..])
}

/// The address of a profile's page, as `upload` prints it, or a short link.
#[derive(Clone, Copy)]
pub struct ProfileLink<'a> {
    pub server: &'a str,
    /// The profile's id, or the link's code.
    pub id: &'a str,
    pub view: &'a str,
}

impl<'a> ProfileLink<'a> {
    /// `None` unless the text is an address that ends in `/p/ID`.
    pub fn parse(text: &'a str) -> Option<Self> {
        Self::below("/p/", text)
    }

    pub fn parse_short(text: &'a str) -> Option<Self> {
        Self::below("/s/", text).filter(|link| link.id.len() == CODE_LENGTH)
    }

    fn below(folder: &str, text: &'a str) -> Option<Self> {
        let address = address_in(text.as_ref())?.split('#').next()?;
        let (page, view) = address.split_once('?').unwrap_or((address, ""));
        let (server, id) = page.rsplit_once(folder)?;
        (!id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(Self { server, id, view })
    }
}

/// It sends no token, and waits as long as the other side records.
pub fn download(address: &str, max_bytes: u64) -> Outcome<NamedTempFile> {
    let label = public_part(address);
    let failure = |problem: &dyn std::fmt::Display| fail(format_args!("{label}: {problem}"));
    let request = agent_for(address, MAX_REDIRECTS).get(address);
    let reply = with_progress(&label, 0, &[], || Activity::Recording, || request.call());
    let reply = reply.map_err(|error| failure(&format_args!("it cannot be downloaded: {error}")))?;
    if !reply.status().is_success() {
        return Err(failure(&format_args!("the server answered {}; check the address", reply.status())));
    }
    let (size, too_large) = (
        reply.body().content_length().unwrap_or(0),
        ImportError::past_size("the download", max_bytes, "--max-unpacked"),
    );
    if size > max_bytes {
        return Err(failure(&too_large));
    }
    let mut file = NamedTempFile::new()?;
    let observe = || Activity::Downloading(file.as_file().metadata().map_or(0, |written| written.len()));
    let copy = || io::copy(&mut reply.into_body().into_reader().take(max_bytes + 1), &mut file.as_file());
    match with_progress(&label, size, &[], observe, copy) {
        Ok(length) if length > max_bytes => Err(failure(&too_large)),
        Ok(_) => Ok(file.rewind().map(|()| file)?),
        Err(error) => Err(failure(&format_args!("the download broke off: {error}"))),
    }
}
