-- Two workspaces. A key is its own name, and all checkpoints are set to the one that exists.

INSERT INTO workspaces (id, name) VALUES
    ('org_aaaaaaaaaaaaaaaa', 'default'), ('org_bbbbbbbbbbbbbbbb', 'known-only-to-the-other');

INSERT INTO members (id, workspace_id, email, role) VALUES
    ('mem_aaaaaaaaaaaaaaaa', 'org_aaaaaaaaaaaaaaaa', 'owner@localhost', 'owner'),
    ('mem_bbbbbbbbbbbbbbbb', 'org_bbbbbbbbbbbbbbbb', 'known-only-to-the-other@localhost', 'owner');

INSERT INTO keys (id, member_id, sha256, scope, created_at) VALUES
    ('tok_aaaaaaaaaaaaaaaa', 'mem_aaaaaaaaaaaaaaaa', sha256('full'), 'full', '2026-01-01T00:00:00Z'),
    ('tok_cccccccccccccccc', 'mem_aaaaaaaaaaaaaaaa', sha256('operator'), 'full', '2026-01-01T00:00:00Z'),
    ('tok_dddddddddddddddd', 'mem_aaaaaaaaaaaaaaaa', sha256('read_only'), 'read_only', '2026-01-01T00:00:00Z'),
    ('tok_eeeeeeeeeeeeeeee', 'mem_aaaaaaaaaaaaaaaa', sha256('sandboxes'), 'sandboxes', '2026-01-01T00:00:00Z');

UPDATE keys SET operator = 1 WHERE sha256 = sha256('operator');

UPDATE images SET fingerprint = 'fingerprint', checkpoint = checkpoint();
INSERT INTO images (id, workspace_id, member_id, name, kind, checkpoint, base_name, created_at)
SELECT 'img_' || substr(id, 5), workspace_id, id, substr(email, 1, instr(email, '@') - 1), 'imported',
       checkpoint(), 'default', '2026-01-01T00:00:00Z'
FROM members;

INSERT INTO sandboxes (id, workspace_id, member_id, name, vcpus, ram_mb, disk_gb, image_id, region,
                       git_repo, git_branch, created_at, updated_at, status, cwd, env, checkpoint)
SELECT 'sbx_' || substr(id, 5), workspace_id, id, substr(email, 1, instr(email, '@') - 1), 1, 256, 1,
       'img_' || substr(id, 5), 'local', '', '', '2026-01-01T00:00:00Z', '2026-01-01T00:00:00Z',
       'stopped', '/workspace', '["A=b"]', checkpoint()
FROM members;

INSERT INTO snapshots (id, sandbox_id, member_id, name, checkpoint, cwd, env, size_bytes, pause_us,
                       created_at)
SELECT 'snp_' || substr(id, 5), id, member_id, name, checkpoint, cwd, env, 0, 0, created_at
FROM sandboxes;
