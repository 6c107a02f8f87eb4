-- The scope 'fleet' may also load what another machine has saved.
ALTER TABLE keys RENAME scope TO narrower_scope;
ALTER TABLE keys ADD scope TEXT NOT NULL DEFAULT 'read_only'
    CHECK (scope IN ('fleet', 'full', 'read_only', 'sandboxes'));
UPDATE keys SET scope = narrower_scope;
ALTER TABLE keys DROP narrower_scope;

ALTER TABLE workspaces ADD unswept_removals INTEGER NOT NULL DEFAULT 0;  -- from the bucket
ALTER TABLE sandboxes ADD auto_push INTEGER NOT NULL DEFAULT 0;

CREATE TRIGGER sandbox_pushes AFTER UPDATE ON sandboxes
WHEN NEW.status = OLD.status AND NEW.auto_push != OLD.auto_push
BEGIN
    INSERT INTO events (type, sandbox_id, status) VALUES ('sandbox.updated', NEW.id, NEW.status);
END;

ALTER TABLE snapshots ADD original_id TEXT;  -- of one that was loaded or pulled: its id in a bucket
ALTER TABLE snapshots ADD push_state TEXT CHECK (push_state IN ('pending', 'pushed'));
ALTER TABLE snapshots ADD push_error TEXT;
ALTER TABLE snapshots ADD push_failures INTEGER NOT NULL DEFAULT 0;
CREATE INDEX pending_pushes ON snapshots (push_failures, sequence) WHERE push_state = 'pending';
CREATE INDEX snapshots_by_original ON snapshots (original_id) WHERE original_id IS NOT NULL;

-- Which slots here hold the same pages as which blobs. A slot never changes, so a row stays true;
-- but its slots may have died, and its blob may have been deleted.
CREATE TABLE blobs (
    id     INTEGER PRIMARY KEY,
    realm  TEXT NOT NULL,  -- stands for a workspace and the key that sealed the blob
    name   TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    UNIQUE (realm, name, sha256)
) STRICT;

CREATE TABLE blob_slots (
    ref      INTEGER NOT NULL,
    blob_id  INTEGER NOT NULL REFERENCES blobs ON DELETE CASCADE,
    position INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    PRIMARY KEY (ref, blob_id)
) STRICT, WITHOUT ROWID;

CREATE INDEX blob_slots_by_blob ON blob_slots (blob_id);

-- What a pull had stored when it was cut, kept for the next try.
CREATE TABLE partial_pulls (
    workspace_id TEXT NOT NULL REFERENCES workspaces,
    original_id  TEXT NOT NULL,
    checkpoint   INTEGER NOT NULL,
    saved_at     INTEGER NOT NULL,  -- seconds since 1970
    PRIMARY KEY (workspace_id, original_id)
) STRICT;
