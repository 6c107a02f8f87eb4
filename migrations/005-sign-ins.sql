-- A browser that is signed in to the console. It acts as the key, and ends with it.
CREATE TABLE sign_ins (
    id         TEXT PRIMARY KEY,
    key_id     TEXT NOT NULL REFERENCES keys ON DELETE CASCADE,
    sha256     TEXT NOT NULL UNIQUE,
    expires_at TEXT NOT NULL
) STRICT;
CREATE INDEX sign_ins_by_key ON sign_ins (key_id);
