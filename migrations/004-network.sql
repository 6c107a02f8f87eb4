-- Whether the sandbox gets outbound access wherever the host can give it.
ALTER TABLE sandboxes ADD COLUMN networked INTEGER NOT NULL DEFAULT 0;
