-- Times are seconds since 1970. `tags`, `outline`, `details` and `body` are JSON.

CREATE TABLE profiles (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    view TEXT NOT NULL,
    tags TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    -- The name, format and tags in lower case.
    search TEXT NOT NULL,
    original TEXT NOT NULL,
    original_size INTEGER NOT NULL,
    model TEXT NOT NULL,
    model_version INTEGER NOT NULL,
    outline TEXT NOT NULL,
    details TEXT NOT NULL
);

CREATE VIRTUAL TABLE profile_search USING fts5(
    search, content = 'profiles', content_rowid = 'seq', tokenize = 'trigram case_sensitive 1'
);
CREATE TRIGGER search_insert AFTER INSERT ON profiles BEGIN
    INSERT INTO profile_search (rowid, search) VALUES (new.seq, new.search);
END;
CREATE TRIGGER search_delete AFTER DELETE ON profiles BEGIN
    INSERT INTO profile_search (profile_search, rowid, search) VALUES ('delete', old.seq, old.search);
END;
CREATE TRIGGER search_update AFTER UPDATE OF search ON profiles BEGIN
    INSERT INTO profile_search (profile_search, rowid, search) VALUES ('delete', old.seq, old.search);
    INSERT INTO profile_search (rowid, search) VALUES (new.seq, new.search);
END;

CREATE TABLE tags (
    profile INTEGER NOT NULL REFERENCES profiles (seq) ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (profile, key)
) WITHOUT ROWID;
CREATE INDEX tags_by_value ON tags (key, value, profile);

-- A link outlives its profile, so that it can say what happened.
CREATE TABLE links (
    code TEXT PRIMARY KEY,
    profile TEXT NOT NULL,
    base TEXT NOT NULL,
    view TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- 0 is never.
    expires_at INTEGER NOT NULL,
    revoked INTEGER NOT NULL
);
CREATE INDEX links_by_profile ON links (profile);
CREATE INDEX links_by_base ON links (base);

-- Every revision stays, because links name them.
CREATE TABLE presets (
    key TEXT NOT NULL,
    revision INTEGER NOT NULL,
    is_current INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (key, revision)
);

-- Recent changes, each with the profile as it then was.
CREATE TABLE events (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    happened_at INTEGER NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    view TEXT NOT NULL,
    tags TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    outline TEXT NOT NULL,
    details TEXT NOT NULL
);

-- `in_use` is 0 while a blob is being written, and once its profile is gone.
CREATE TABLE blobs (
    id TEXT PRIMARY KEY,
    in_use INTEGER NOT NULL,
    touched_at INTEGER NOT NULL,
    chunks INTEGER NOT NULL,
    -- 1 if its chunks are objects in a bucket, and not rows of `chunks`.
    in_bucket INTEGER NOT NULL,
    stored_size INTEGER NOT NULL
);
CREATE INDEX blobs_by_use ON blobs (in_use, touched_at);

-- Each chunk is one zstd frame.
CREATE TABLE chunks (
    blob TEXT NOT NULL,
    number INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (blob, number)
);

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    -- SHA-256 of the secret, in hexadecimal.
    hash TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    revoked INTEGER NOT NULL
);
