//! The review queue.

use axum::{Json, extract::Path, http::StatusCode};
use serde::{Deserialize, Serialize};

use super::paging::{List, Paging};
use crate::{
    database::Database,
    server::{
        error::{ApiError, ApiResult},
        review::{self, Decided, Promotion, ReviewForm, ReviewRow, ReviewSubject},
    },
};

/// The path of a run, or of an iteration.
#[derive(Deserialize)]
pub struct SubjectPath {
    key: i64,
    number: Option<i64>,
}

#[derive(Serialize)]
pub struct QueuePage {
    #[serde(flatten)]
    page: List<Promotion>,
    /// How many promotions wait, on all pages.
    total: i64,
}

#[derive(Serialize)]
pub struct ReviewedPromotion {
    #[serde(flatten)]
    promotion: Promotion,
    review: Option<ReviewRow>,
}

pub async fn queue(db: Database, paging: Paging) -> ApiResult<QueuePage> {
    let (waiting, total) = review::waiting(&db, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(QueuePage { page: paging.of(waiting, Promotion::position), total }))
}

pub async fn list(db: Database, paging: Paging) -> ApiResult<List<ReviewRow>> {
    let reviews = review::list(&db, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(reviews, |review| review.key)))
}

pub async fn one(db: Database, Path(path): Path<SubjectPath>) -> ApiResult<ReviewedPromotion> {
    let promotion = find(&db, path).await?;
    Ok(Json(ReviewedPromotion { review: review::get(&db, &promotion).await?, promotion }))
}

pub async fn decide(
    db: Database,
    Path(path): Path<SubjectPath>,
    Json(form): Json<ReviewForm>,
) -> Result<(StatusCode, Json<ReviewRow>), ApiError> {
    let form = form.validated().map_err(ApiError::bad_request)?;
    let promotion = find(&db, path).await?;
    let conflict = match review::decide(&db, &promotion, form).await? {
        Decided::Now(review) => return Ok((StatusCode::CREATED, Json(review))),
        Decided::Before(first) => format!("{} has already {} it", first.name, first.decision),
        Decided::Changed => "it has changed since you looked at it".into(),
    };
    Err(ApiError::new(StatusCode::CONFLICT, conflict))
}

async fn find(db: &Database, path: SubjectPath) -> Result<Promotion, ApiError> {
    let SubjectPath { key, number } = path;
    let (subject, what) = match number {
        None => (ReviewSubject::Run { key }, format!("promotion in run {key}")),
        Some(number) => (
            ReviewSubject::Iteration { key, number },
            format!("commit of iteration {number} on the branch of loop {key}"),
        ),
    };
    review::promotion(db, subject).await?.ok_or_else(|| ApiError::not_found(what))
}
