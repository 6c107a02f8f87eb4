-- Workspaces get images of their own. A deleted image keeps its row, for the sandboxes that name it.
CREATE TABLE owned_images (
    id           TEXT PRIMARY KEY,
    workspace_id TEXT REFERENCES workspaces,  -- unset for the default image, which is everyone's
    member_id    TEXT REFERENCES members,
    name         TEXT NOT NULL,
    kind         TEXT NOT NULL CHECK (kind IN ('default', 'imported', 'built', 'template')),
    source       TEXT,
    cwd          TEXT NOT NULL DEFAULT '/workspace',
    env          TEXT NOT NULL DEFAULT '[]',
    checkpoint   INTEGER,  -- unset once deleted, and until the default image is built
    size_bytes   INTEGER NOT NULL DEFAULT 0,
    fingerprint  TEXT,     -- of what the default image was built from
    sandbox_id   TEXT,     -- the one that a template was taken from, whose machine it needs
    base_name    TEXT NOT NULL,  -- the image that its file index lists: itself, unless a template
    created_at   TEXT NOT NULL,
    deleted_at   TEXT
) STRICT;

INSERT INTO owned_images (id, name, kind, checkpoint, fingerprint, base_name, created_at)
SELECT coalesce(id, 'img_' || replace(replace(replace(replace(
           lower(hex(randomblob(8))), '0', 'w'), '1', 'x'), '8', 'y'), '9', 'z')),
       'default', 'default', checkpoint, fingerprint, 'default', strftime('%Y-%m-%dT%H:%M:%SZ')
FROM meta LEFT JOIN images ON name = 'default';

DELETE FROM booted_images;
DROP TABLE images;
ALTER TABLE owned_images RENAME TO images;
CREATE UNIQUE INDEX live_images ON images (workspace_id, name) WHERE deleted_at IS NULL;
