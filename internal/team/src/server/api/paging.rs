//! Lists, a page at a time.

use std::str::FromStr;

use axum::{
    Json,
    extract::{FromRequestParts, Query},
    http::request::Parts,
};
use serde::{Deserialize, Serialize};

use crate::server::error::{ApiError, ApiResult};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 1000;

/// The parameters `limit` and `after`.
#[derive(Deserialize)]
pub struct Paging {
    limit: Option<usize>,
    after: Option<String>,
}

/// One page of a list.
#[derive(Serialize)]
pub struct List<T> {
    pub items: Vec<T>,
    /// The `after` of the next page, if there is one.
    pub next: Option<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Paging {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let Query(paging) = Query::<Self>::try_from_uri(&parts.uri)
            .map_err(|it| ApiError::bad_request(it.body_text()))?;
        match paging.limit() {
            1..=MAX_LIMIT => Ok(paging),
            _ => Err(ApiError::bad_request(format!("`limit` goes from 1 to {MAX_LIMIT}"))),
        }
    }
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    /// How many rows to fetch. The extra one tells whether there is a next page.
    pub fn to_fetch(&self) -> usize {
        self.limit() + 1
    }

    pub fn after<C: FromStr>(&self) -> Result<Option<C>, ApiError> {
        let after = self.after.as_deref().map(str::parse).transpose();
        after.map_err(|_| ApiError::bad_request("`after` must be the `next` of an earlier page"))
    }

    /// Makes a page of the fetched rows. The next page starts after the `cursor` of its last row.
    pub fn of<T, C: ToString>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> C) -> List<T> {
        let has_more = items.len() > self.limit();
        items.truncate(self.limit());
        let next = items.last().filter(|_| has_more).map(|last| cursor(last).to_string());
        List { items, next }
    }

    /// Cuts the requested page out of a complete list.
    pub fn slice<T>(&self, all: Vec<T>) -> Result<List<T>, ApiError> {
        let start: usize = self.after()?.unwrap_or(0);
        let items = all.into_iter().skip(start).take(self.to_fetch()).collect();
        Ok(self.of(items, |_| start.saturating_add(self.limit())))
    }
}

/// A list that has no pages.
pub fn whole<T>(items: Vec<T>) -> ApiResult<List<T>> {
    Ok(Json(List { items, next: None }))
}
