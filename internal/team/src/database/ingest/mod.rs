//! Writes uploads to the database.

pub mod improve_loop;
pub mod index;
mod merges;
mod results;
pub mod run;
