mod blocks;
mod damage;
mod formats;
mod gpu;
mod heaps;
mod javascript;
#[cfg(unix)]
mod perf_data;
mod quirks;
mod saved_again;
mod tools;
mod version;
mod waits;
mod writers;

use crate::testing::fixture;

/// The database that some SQL makes.
fn database(sql: &str) -> Vec<u8> {
    use sqlx::{ConnectOptions, Connection};
    let file = tempfile::NamedTempFile::new().unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut connection = sqlx::sqlite::SqliteConnectOptions::new().filename(file.path()).connect().await.unwrap();
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql.to_owned())).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    });
    std::fs::read(file.path()).unwrap()
}

fn load(name: &str) -> Vec<u8> {
    if name.ends_with(".sql") { database(str::from_utf8(&fixture(name)).unwrap()) } else { fixture(name) }
}

/// Every fixture, so that a new one is in the tests that hold for all formats.
fn all_fixtures() -> Vec<(String, Vec<u8>)> {
    let files = |folder: &'static str| {
        let entries = std::fs::read_dir(format!("{}/fixtures/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    };
    let examples =
        ["synthetic-cuda.folded", "leak-heaptrack.txt.gz", "lock.jfr.gz"].map(|name| format!("examples/{name}"));
    let mut names: Vec<String> = files("recorded").chain(files("synthetic")).chain(examples).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), load(&name))).collect()
}
