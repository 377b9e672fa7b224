//! The review queue.

use axum::{Json, extract::State, http::StatusCode};
use serde::{Deserialize, Serialize};

use super::paging::{List, Paging};
use crate::{
    serve::{
        App,
        error::{Answer, Body, Path, Problem},
        review::{self, Ballot, Decided, Promotion, Review, Subject},
    },
    store::Store,
};

/// The path of a run, or of an iteration.
#[derive(Deserialize)]
pub struct Address {
    key: i64,
    number: Option<i64>,
}

#[derive(Serialize)]
pub struct Queue {
    #[serde(flatten)]
    page: List<Promotion>,
    /// How many wait in all.
    total: i64,
}

#[derive(Serialize)]
pub struct Standing {
    #[serde(flatten)]
    promotion: Promotion,
    review: Option<Review>,
}

pub async fn queue(State(app): State<App>, paging: Paging) -> Answer<Queue> {
    let (waiting, total) = review::waiting(&app.store, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(Queue { page: paging.of(waiting, Promotion::position), total }))
}

pub async fn list(State(app): State<App>, paging: Paging) -> Answer<List<Review>> {
    let reviews = review::all(&app.store, paging.after()?, paging.to_fetch()).await?;
    Ok(Json(paging.of(reviews, |review| review.key)))
}

pub async fn one(State(app): State<App>, Path(address): Path<Address>) -> Answer<Standing> {
    let promotion = find(&app.store, address).await?;
    Ok(Json(Standing { review: review::of(&app.store, &promotion).await?, promotion }))
}

pub async fn decide(
    State(app): State<App>,
    Path(address): Path<Address>,
    Body(ballot): Body<Ballot>,
) -> Result<(StatusCode, Json<Review>), Problem> {
    let ballot = ballot.checked().map_err(Problem::bad)?;
    let promotion = find(&app.store, address).await?;
    let conflict = match review::decide(&app.store, &promotion, ballot).await? {
        Decided::Now(review) => return Ok((StatusCode::CREATED, Json(review))),
        Decided::Before(first) => format!("{} has already {} it", first.name, first.decision),
        Decided::Changed => "it has changed since you looked at it".into(),
    };
    Err(Problem::new(StatusCode::CONFLICT, conflict))
}

async fn find(store: &Store, Address { key, number }: Address) -> Result<Promotion, Problem> {
    let (subject, what) = match number {
        None => (Subject::Run { key }, format!("promotion in run {key}")),
        Some(number) => (
            Subject::Iteration { key, number },
            format!("commit of iteration {number} on the branch of loop {key}"),
        ),
    };
    review::promotion(store, subject).await?.ok_or_else(|| Problem::missing(what))
}
