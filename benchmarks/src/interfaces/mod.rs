//! Times each feature as users call it, on a real suite and the real command, at three sizes.

mod cases;
mod programs;
mod repo;
mod scenes;
pub mod stand_in;
mod table;

pub use programs::Programs;
pub use scenes::{SCENES, Scene};
pub use table::{HEADING, Line};
