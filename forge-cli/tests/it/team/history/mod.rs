mod opening;
mod queries;
