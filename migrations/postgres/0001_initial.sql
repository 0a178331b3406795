-- Times are seconds since 1970. `tags`, `outline`, `details` and `body` are JSON.

CREATE TABLE profiles (
    seq BIGSERIAL PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    view TEXT NOT NULL,
    tags TEXT NOT NULL,
    pinned BIGINT NOT NULL,
    -- The name, format and tags in lower case.
    search TEXT NOT NULL,
    original TEXT NOT NULL,
    original_size BIGINT NOT NULL,
    model TEXT NOT NULL,
    model_version BIGINT NOT NULL,
    outline TEXT NOT NULL,
    details TEXT NOT NULL
);

-- Search works without this index, only slower, so a database that lacks the extension is no error.
DO $$ BEGIN
    CREATE EXTENSION IF NOT EXISTS pg_trgm;
    CREATE INDEX profile_search ON profiles USING gin (search gin_trgm_ops);
EXCEPTION WHEN OTHERS THEN NULL;
END $$;

CREATE TABLE tags (
    profile BIGINT NOT NULL REFERENCES profiles (seq) ON DELETE CASCADE,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (profile, key)
);
CREATE INDEX tags_by_value ON tags (key, value, profile);

-- A link outlives its profile, so that it can say what happened.
CREATE TABLE links (
    code TEXT PRIMARY KEY,
    profile TEXT NOT NULL,
    base TEXT NOT NULL,
    view TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- 0 is never.
    expires_at BIGINT NOT NULL,
    revoked BIGINT NOT NULL
);
CREATE INDEX links_by_profile ON links (profile);
CREATE INDEX links_by_base ON links (base);

-- Every revision stays, because links name them.
CREATE TABLE presets (
    key TEXT NOT NULL,
    revision BIGINT NOT NULL,
    is_current BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (key, revision)
);

-- Recent changes, each with the profile as it then was.
CREATE TABLE events (
    seq BIGSERIAL PRIMARY KEY,
    kind TEXT NOT NULL,
    happened_at BIGINT NOT NULL,
    id TEXT NOT NULL,
    name TEXT NOT NULL,
    format TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    view TEXT NOT NULL,
    tags TEXT NOT NULL,
    pinned BIGINT NOT NULL,
    outline TEXT NOT NULL,
    details TEXT NOT NULL
);

-- `in_use` is 0 while a blob is being written, and once its profile is gone.
CREATE TABLE blobs (
    id TEXT PRIMARY KEY,
    in_use BIGINT NOT NULL,
    touched_at BIGINT NOT NULL,
    chunks BIGINT NOT NULL,
    -- 1 if its chunks are objects in a bucket, and not rows of `chunks`.
    in_bucket BIGINT NOT NULL,
    stored_size BIGINT NOT NULL
);
CREATE INDEX blobs_by_use ON blobs (in_use, touched_at);

-- Each chunk is one zstd frame.
CREATE TABLE chunks (
    blob TEXT NOT NULL,
    number BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (blob, number)
);

CREATE TABLE tokens (
    name TEXT PRIMARY KEY,
    -- SHA-256 of the secret, in hexadecimal.
    hash TEXT NOT NULL UNIQUE,
    scope TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    revoked BIGINT NOT NULL
);
