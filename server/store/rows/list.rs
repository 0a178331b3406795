//! Finds profiles by their words and tags.

use std::fmt::Write;

use sqlx::AssertSqlSafe;

use super::record::{Record, columns};
use crate::store::{Store, StoreError};
use crate::view::Detail;

#[derive(Default)]
pub struct Listing {
    /// Words that the name, format or tags must all hold.
    pub text: String,
    /// A key, with its value if that matters.
    pub tags: Vec<(String, Option<String>)>,
    pub pinned: Option<bool>,
    /// Only profiles older than the one with this `seq`.
    pub before: Option<i64>,
    pub limit: usize,
}

impl Store {
    /// Newest first. The first table in the query is one that an index can read in that order.
    pub async fn list(&self, listing: &Listing, detail: Detail) -> Result<Vec<Record>, StoreError> {
        let text = listing.text.to_lowercase();
        let mut values: Vec<String> = Vec::new();
        let mut bind = |value: &str| {
            values.push(value.into());
            format!("${}", values.len() + 2)
        };
        // The index holds every run of three characters.
        let indexed: Vec<String> = text
            .split_whitespace()
            .filter(|word| word.chars().count() >= 3)
            .map(|word| format!("\"{}\"", word.replace('"', "\"\"")))
            .collect();
        let exact_tag = listing.tags.iter().find_map(|(key, value)| Some((key, value.as_ref()?)));
        let (mut tables, order) = match exact_tag {
            _ if self.database.is_sqlite && !indexed.is_empty() => {
                let words = bind(&indexed.join(" "));
                (
                    format!(
                        "profile_search s CROSS JOIN profiles p WHERE profile_search MATCH {words} AND p.seq = s.rowid"
                    ),
                    "s.rowid",
                )
            }
            Some((key, value)) => {
                let (key, value) = (bind(key), bind(value));
                (
                    format!(
                        "tags t CROSS JOIN profiles p WHERE t.key = {key} AND t.value = {value} AND p.seq = t.profile"
                    ),
                    "t.profile",
                )
            }
            None => ("profiles p WHERE 1 = 1".into(), "p.seq"),
        };
        for word in text.split_whitespace() {
            let pattern = bind(&format!("%{}%", word.replace('!', "!!").replace('%', "!%").replace('_', "!_")));
            let _ = write!(tables, " AND p.search LIKE {pattern} ESCAPE '!'");
        }
        for (key, value) in &listing.tags {
            let (key, value) =
                (bind(key), value.as_ref().map(|value| format!(" AND value = {}", bind(value))).unwrap_or_default());
            let _ = write!(tables, " AND EXISTS (SELECT 1 FROM tags WHERE profile = p.seq AND key = {key}{value})");
        }
        if let Some(pinned) = listing.pinned {
            let _ = write!(tables, " AND p.pinned = {}", i64::from(pinned));
        }
        let select =
            format!("SELECT {} FROM {tables} AND {order} < $1 ORDER BY {order} DESC LIMIT $2", columns(detail));
        let query =
            sqlx::query_as(AssertSqlSafe(select)).bind(listing.before.unwrap_or(i64::MAX)).bind(listing.limit as i64);
        Ok(values.into_iter().fold(query, |query, value| query.bind(value)).fetch_all(&self.database.read).await?)
    }
}
