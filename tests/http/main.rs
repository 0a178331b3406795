//! The product as its users meet it: a running server, and the command line.

mod access;
mod cli;
mod detail;
mod docs;
mod events;
mod harness;
mod limits;
mod links;
mod over_time;
mod profiles;
mod sharing;
mod store;
mod symbols;
mod terminal;
mod views;
