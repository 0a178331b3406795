mod export;
mod filter;
mod import;
mod limits;
mod profile;
mod store;
mod symbol;
mod view;
