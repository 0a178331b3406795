//! A query string, from which a handler takes its parameters. Whatever is left over is refused.

use std::ops::RangeInclusive;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::error::{ApiError, Result};
use crate::limits::ViewLimits;
use crate::view::engine::request::check_filter_count;
use crate::view::query::arguments::parse_number;
use crate::view::query::params::PARAMETERS;
use crate::view::{Detail, Params, ViewError};

const MAX_PARAMETERS: usize = 1000;

#[derive(Clone, Default)]
pub struct Query {
    pub pairs: Vec<(String, String)>,
    /// The names that the handler has asked for, to list in a refusal.
    taken: Vec<&'static str>,
}

impl<S: Send + Sync> FromRequestParts<S> for Query {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::parse(parts.uri.query().unwrap_or(""))
    }
}

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.strip_prefix('?').unwrap_or(text);
        let pairs: Vec<(String, String)> = form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        if pairs.len() > MAX_PARAMETERS {
            return Err(ApiError::invalid(format_args!("a query takes at most {MAX_PARAMETERS} parameters")));
        }
        if let Some((name, _)) = pairs.iter().find(|(_, value)| value.contains('\0')) {
            return Err(ApiError::invalid(format_args!("{name}: a value cannot hold a NUL character")));
        }
        Ok(Self { pairs, taken: Vec::new() })
    }

    /// What is left, as a query string.
    pub fn text(&self) -> String {
        let pairs = self.pairs.iter().filter(|(_, value)| !value.is_empty());
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }

    /// Removes a parameter, and returns its values. An empty value counts as no value.
    pub fn take_all(&mut self, name: &'static str) -> Vec<String> {
        self.taken.push(name);
        let values = self.pairs.extract_if(.., |(key, _)| key == name).map(|(_, value)| value);
        values.filter(|value| !value.is_empty()).collect()
    }

    /// Removes a parameter, and returns its last value.
    pub fn take(&mut self, name: &'static str) -> Option<String> {
        self.take_all(name).pop()
    }

    pub fn choice<T: FromStr<Err = String>>(&mut self, name: &'static str) -> Result<Option<T>> {
        let value = self.take(name).map(|value| value.parse()).transpose();
        value.map_err(|problem| ApiError::invalid(format_args!("{name}: {problem}")))
    }

    pub fn flag(&mut self, name: &'static str) -> Result<Option<bool>> {
        let Some(value) = self.take(name) else { return Ok(None) };
        value
            .parse()
            .map(Some)
            .map_err(|_| ApiError::invalid(format_args!("{name}: {value:?} is not valid; use true or false")))
    }

    pub fn number(&mut self, name: &'static str, valid: RangeInclusive<i64>) -> Result<Option<i64>> {
        Ok(self.take(name).map(|text| parse_number(name, &text, *valid.start(), *valid.end())).transpose()?)
    }

    pub fn detail(&mut self) -> Result<Detail> {
        Ok(self.choice("detail")?.unwrap_or_default())
    }

    /// Reads what is left as a view.
    pub fn view(&self, limits: ViewLimits) -> Result<Params> {
        self.refuse_all_but(PARAMETERS.iter().map(|parameter| parameter.name).collect())?;
        check_filter_count(
            self.pairs.iter().filter(|(name, value)| name == "filter" && !value.is_empty()).count(),
            limits,
        )?;
        Ok(Params::parse(self.pairs.iter().map(|(name, value)| (name, value)))?)
    }

    pub fn refuse_leftovers(self) -> Result<()> {
        self.refuse_all_but(Vec::new())
    }

    fn refuse_all_but(&self, mut valid: Vec<&str>) -> Result<()> {
        let Some((name, _)) = self.pairs.iter().find(|(name, _)| !valid.contains(&name.as_str())) else {
            return Ok(());
        };
        // The refusal lists the route's own parameters first.
        let route_parameters: Vec<&str> = self.taken.iter().copied().filter(|name| !valid.contains(name)).collect();
        valid.splice(..0, route_parameters);
        Err(ViewError::unknown("unknown_parameter", format_args!("{name:?} is not a parameter"), valid).into())
    }
}
