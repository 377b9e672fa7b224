//! Lists, a page at a time.

use std::str::FromStr;

use axum::{Json, extract::FromRequestParts, http::request::Parts};
use serde::{Deserialize, Serialize};

use crate::serve::error::{Answer, Problem, Query};

const USUAL: usize = 50;
const MOST: usize = 1000;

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
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Query(paging) = Query::<Self>::from_request_parts(parts, state).await?;
        match paging.limit() {
            1..=MOST => Ok(paging),
            _ => Err(Problem::bad(format!("`limit` goes from 1 to {MOST}"))),
        }
    }
}

impl Paging {
    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(USUAL)
    }

    /// How many to ask the database for: one more tells whether there is a next page.
    pub fn to_fetch(&self) -> usize {
        self.limit() + 1
    }

    pub fn after<C: FromStr>(&self) -> Result<Option<C>, Problem> {
        let after = self.after.as_deref().map(str::parse).transpose();
        after.map_err(|_| Problem::bad("`after` must be the `next` of an earlier page"))
    }

    /// The page of what was fetched. The next starts after the `cursor` of its last.
    pub fn of<T, C: ToString>(&self, mut items: Vec<T>, cursor: impl Fn(&T) -> C) -> List<T> {
        let has_more = items.len() > self.limit();
        items.truncate(self.limit());
        let next = items.last().filter(|_| has_more).map(|last| cursor(last).to_string());
        List { items, next }
    }

    /// The page of a list that is at hand whole.
    pub fn slice<T>(&self, all: Vec<T>) -> Result<List<T>, Problem> {
        let start: usize = self.after()?.unwrap_or(0);
        let items = all.into_iter().skip(start).take(self.to_fetch()).collect();
        Ok(self.of(items, |_| start.saturating_add(self.limit())))
    }
}

/// A list that has no pages.
pub fn whole<T>(items: Vec<T>) -> Answer<List<T>> {
    Ok(Json(List { items, next: None }))
}
