//! What the store keeps, through damage, upgrades and several servers.

mod cluster;
mod damage;
mod durability;
