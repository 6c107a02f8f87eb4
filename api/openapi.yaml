openapi: 3.1.0
info:
  title: Cairn
  version: 0.1.0
  description: |
    Snapshots, rollbacks and forks of QEMU/KVM sandboxes. A call answers when its work is done and
    durable. Operations on one sandbox wait for each other. Unknown body fields are refused, and a
    null field counts as left out, except where a PATCH says that null clears it.
servers:
  - url: http://127.0.0.1:7420
security:
  - key: []

paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: The daemon's health, accelerator and page tracking
      security: []
      responses:
        "200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/whoami:
    get:
      operationId: whoami
      summary: The key's workspace and member
      responses:
        "200": {description: The caller, content: {application/json: {schema: {$ref: "#/components/schemas/Whoami"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes:
    get:
      operationId: listSandboxes
      summary: List sandboxes, oldest first, leaving deleted ones out
      parameters:
        - {name: status, in: query, description: Statuses separated by commas, schema: {type: string}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200": {$ref: "#/components/responses/Sandboxes"}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSandbox
      summary: Make a running sandbox from an image or a snapshot
      description: |
        The first call builds the default image, and the first for each size boots it, which can
        take minutes. Meanwhile the `image` component of the status has the progress in `detail`.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Labels"
                - $ref: "#/components/schemas/Session"
              properties:
                vcpus: {type: integer, minimum: 1, maximum: 64, default: 2}
                ram_mb: {type: integer, minimum: 256, default: 4096}
                disk_gb: {type: integer, minimum: 1, maximum: 4096, default: 50}
                image: {type: string, default: default, description: "A name or an id. A template, like a snapshot, has its own size."}
                snapshot_id:
                  $ref: "#/components/schemas/SnapshotId"
                  description: The sandbox takes its size and session; `env` is laid over that.
                region: {type: string, description: Must be this host's}
                git_repo: {type: string, maxLength: 512}
              unevaluatedProperties: false
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getSandbox
      summary: One sandbox, also once deleted
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateSandbox
      summary: Set the working directory or the environment of later commands, or the policy
      description: Each field that is given is replaced whole. Null clears a field of the policy.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Session"
                - $ref: "#/components/schemas/Policy"
              unevaluatedProperties: false
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSandbox
      summary: Delete a sandbox and its snapshots; its forks go on
      parameters: [$ref: "#/components/parameters/IdempotencyKey", $ref: "#/components/parameters/Force"]
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/stop:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: stopSandbox
      summary: Hibernate a running sandbox, keeping its RAM
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/start:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: startSandbox
      summary: Resume a stopped sandbox, or boot the disk of one in error
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content:
          application/json:
            schema:
              properties:
                cold: {type: boolean, description: Drop the RAM and boot the disk}
              additionalProperties: false
      responses:
        "200": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/fork:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: forkSandbox
      summary: Make a running copy of a running or stopped sandbox
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Labels", unevaluatedProperties: false}}}
      responses:
        "201": {$ref: "#/components/responses/Sandbox"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/forks:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: forkSandboxMany
      summary: Make many copies from one instant; all of them, or none
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Labels"
              required: [count]
              properties:
                count: {type: integer, minimum: 1, maximum: 256}
              unevaluatedProperties: false
      responses:
        "201": {$ref: "#/components/responses/Sandboxes"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/exec:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: exec
      summary: Run a command as root, and wait for it
      description: Answers 200 for any exit code. A restore, stop or delete meanwhile gives 409.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Command"
              properties:
                stdin: {type: string, description: Up to 1 MiB}
                timeout_ms: {default: 30000}
              unevaluatedProperties: false
      responses:
        "200": {description: How it ended, content: {application/json: {schema: {$ref: "#/components/schemas/ExecResult"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/prune:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: prune
      summary: Remove the files under a directory that a command does not read
      description: |
        The command runs in a throwaway fork whose other processes stay frozen, and in which a read
        updates a file's access time. Files that it reads, runs or changes are kept, as are empty
        files, links, directories, and whatever changes in the sandbox meanwhile. If the command
        fails, the answer is 400 with the end of its output, and nothing is removed.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Command"
              required: [directory]
              properties:
                directory: {type: string, description: "Absolute, or relative to the session's"}
                keep: {type: array, items: {type: string}, description: Names of files or directories to keep at any depth}
                dry_run: {type: boolean, description: Only count}
                timeout_ms: {default: 600000}
              unevaluatedProperties: false
      responses:
        "200":
          description: Counts of regular files
          content:
            application/json:
              schema:
                required: [before, after, deleted, freed_bytes]
                additionalProperties: {type: integer, minimum: 0}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/attach:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: attach
      summary: Run a command over a WebSocket, with no time limit
      description: |
        Messages are binary, up to 1 MiB, and their first byte is the type.

        | To the server | To the client |
        |---|---|
        | `i` stdin, `e` end of stdin | `o` stdout, `x` stderr |
        | `r` "ROWS COLS" | `q` an Exit, as JSON |
        | `s` a signal's name, such as `INT` or `SIGINT`, for the process group | `!` error text |

        After `q` or `!` the server closes with 1000. It pings every 30 s. Closing the socket kills
        the process. A side that does not read holds the other back. A refusal is an ordinary JSON
        error, and an `Origin` that is neither the daemon's nor in `allow-origins` is 403.
      security: [key: [], ticket: []]
      parameters:
        - {name: argv, in: query, description: "Repeated; a login shell if left out", schema: {type: array, items: {type: string}}}
        - {name: command, in: query, description: "In place of argv: a script for `bash -lc`", schema: {type: string}}
        - {name: tty, in: query, description: "With a terminal, all output is `o`", schema: {enum: ["1", "0", "true", "false"]}}
        - {name: rows, in: query, schema: {type: integer, minimum: 1, maximum: 65535, default: 24}}
        - {name: cols, in: query, schema: {type: integer, minimum: 1, maximum: 65535, default: 80}}
        - {name: cwd, in: query, schema: {type: string}}
        - name: X-Zode-Env
          in: header
          description: Unpadded base64url of a JSON array of KEY=VALUE
          schema: {type: string}
      responses:
        "101": {description: The command has started}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/forward:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: forward
      summary: Carry one TCP connection to a server in the guest over a WebSocket
      description: |
        The server may listen on 127.0.0.1, on ::1 or on all addresses, and the sandbox needs no
        network. A closed port is 409. Framing, pings, origins and refusals are those of attach.

        | To the server | To the client |
        |---|---|
        | `i` bytes | `o` bytes |
        | `e` the client has sent all | `e` the guest's server has sent all |
        | | `q` the connection is over: an Exit whose code is 0, or an errno such as 104 for a reset |
        | | `!` error text, as when a restore cuts the connection |

        Each direction ends by itself, and `q` follows once both have. It may come in place of `e`.
      security: [key: [], ticket: []]
      parameters:
        - {name: port, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 65535}}
      responses:
        "101": {description: The guest's server has accepted the connection}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/tickets:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: createTicket
      summary: A ticket for one attach, forward, export or file read of this sandbox within 30 s
      description: For browsers, whose WebSockets and downloads cannot send headers.
      requestBody:
        content:
          application/json:
            schema:
              properties:
                env: {$ref: "#/components/schemas/Environment", description: For the command}
              additionalProperties: false
      responses:
        "201": &ticket
          description: The ticket
          content:
            application/json:
              schema:
                required: [ticket]
                properties: {ticket: {type: string}}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files:
    parameters: [$ref: "#/components/parameters/Id", $ref: "#/components/parameters/Path"]
    get:
      operationId: readFile
      security: [key: [], ticket: []]
      summary: Stream a regular file of a running sandbox
      description: The reply is chunked. If reading fails midway, it ends without its last chunk.
      responses:
        "200": {description: Its bytes, content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: writeFile
      summary: Replace or create a file, and any missing parents
      description: |
        The body has any size. The file changes in one step when all of it has come, so a cut
        upload changes nothing. A symbolic link is followed. A full guest disk is 507.
      parameters:
        - {name: mode, in: query, description: "Octal. By default the old file's, or 644.", schema: {type: string}}
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: removeFile
      summary: Remove a file, a link or a directory
      parameters:
        - {name: recursive, in: query, description: Needed for a directory that is not empty, schema: {type: boolean}}
        - $ref: "#/components/parameters/IdempotencyKey"
      responses:
        "204": {description: It is gone}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files/stat:
    parameters: [$ref: "#/components/parameters/Id", $ref: "#/components/parameters/Path"]
    get:
      operationId: statFile
      summary: Describe a path
      parameters:
        - {name: follow, in: query, description: Describe what a link leads to, schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files/list:
    parameters: [$ref: "#/components/parameters/Id", $ref: "#/components/parameters/Path"]
    get:
      operationId: listFiles
      summary: Stream a directory's entries, in the byte order of their names
      responses:
        "200": &entries
          description: The entries
          content:
            application/json:
              schema:
                required: [entries]
                properties:
                  entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/files/directory:
    parameters: [$ref: "#/components/parameters/Id", $ref: "#/components/parameters/Path"]
    post:
      operationId: makeDirectory
      summary: Make a directory and any missing parents; one that exists is fine
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}

  /v1/sandboxes/{id}/archive:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: exportSandbox
      security: [key: [], ticket: []]
      summary: Stream the files and session of a running or stopped sandbox, at one instant
      description: The reply is chunked. If reading fails midway, it ends without its last chunk.
      parameters: &export
        - {name: exclude, in: query, description: "Repeated; each a whole name, at any depth", schema: {type: array, items: {type: string}}}
        - {name: metadata, in: query, description: "`false` for no manifest, or a JSON object to lay over it", schema: {type: string}}
        - {name: whole_root, in: query, description: Also the files that are still the image's, schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Archive"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: importArchive
      summary: Merge a .tar.gz into a running sandbox; all of it, or nothing
      parameters:
        - name: apply_deletions
          in: query
          description: First remove the manifest's `deleted` paths. For a new sandbox of the manifest's `image`.
          schema: {type: boolean}
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/gzip: {}}}
      responses:
        "200":
          description: It is in
          content:
            application/json:
              schema:
                required: [manifest]
                properties:
                  manifest: {anyOf: [$ref: "#/components/schemas/Manifest", type: "null"]}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/archive:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: exportSnapshot
      security: [key: [], ticket: []]
      summary: Stream a snapshot's files and session
      parameters: *export
      responses:
        "200": {$ref: "#/components/responses/Archive"}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/tickets:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: createSnapshotTicket
      summary: A ticket for one export or file read of this snapshot within 30 s
      responses:
        "201": *ticket
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/diff:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: diffSnapshot
      summary: The files and processes that differ between a snapshot and another, or its sandbox
      description: |
        Files are those of the sandbox's disk, in the byte order of their paths. A path is modified
        if its contents, type, mode, owner, extended attributes or link target differ; times do not
        count. Each path under an added or deleted directory is listed. All pages show the same two instants and
        repeat `processes`. A cursor lasts for 5 minutes after its diff was last read.
      parameters:
        - name: to
          in: query
          description: Any snapshot of the workspace. If left out, the sandbox as it is now, running or stopped.
          schema: {$ref: "#/components/schemas/SnapshotId"}
        - {name: path, in: query, description: "Only this path and what is under it; 404 if neither side has it", schema: {type: string, default: /}}
        - {name: patch, in: query, description: "Add unified patches, which may end a page before `limit`", schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
        - {name: cursor, in: query, description: "The last page's next_cursor, with the same `to` and `path`", schema: {type: string}}
      responses:
        "200": {description: A page, content: {application/json: {schema: {$ref: "#/components/schemas/Diff"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/files:
    parameters: [$ref: "#/components/parameters/Id", $ref: "#/components/parameters/Path"]
    get:
      operationId: readSnapshotFile
      security: [key: [], ticket: []]
      summary: Stream a regular file of a snapshot
      description: The reply is chunked. If reading fails midway, it ends without its last chunk.
      responses:
        "200": {description: Its bytes, content: {application/octet-stream: {}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/files/stat:
    parameters: [$ref: "#/components/parameters/Id", $ref: "#/components/parameters/Path"]
    get:
      operationId: statSnapshotFile
      summary: Describe a path in a snapshot
      parameters:
        - {name: follow, in: query, description: Describe what a link leads to, schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Entry"}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/files/list:
    parameters: [$ref: "#/components/parameters/Id", $ref: "#/components/parameters/Path"]
    get:
      operationId: listSnapshotFiles
      summary: Stream the entries of a directory in a snapshot, in the byte order of their names
      responses:
        "200": *entries
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/files/restore:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: restoreSnapshotPath
      summary: Put a file, link or tree back into the snapshot's running sandbox; all of it, or nothing
      description: |
        The path becomes as it is in the snapshot, so what was added under a directory is removed.
        Missing parents are made. A path that the snapshot lacks is 404.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf: [required: [path], required: [path_base64]]
              properties:
                path: {type: string, description: "Absolute, or relative to the snapshot's cwd"}
                path_base64: {type: string, description: "In place of path, for bytes that are not UTF-8"}
              additionalProperties: false
      responses:
        "200":
          description: It is back
          content:
            application/json:
              schema:
                required: [path, restored, removed]
                properties:
                  path: {type: string, description: From the root}
                  path_base64: {type: string}
                  restored: {type: integer, minimum: 0, description: Paths that differed and were put back}
                  removed: {type: integer, minimum: 0, description: Paths that had been added}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots:
    get:
      operationId: listSnapshots
      summary: List snapshots, newest first
      parameters:
        - {name: sandbox, in: query, schema: {$ref: "#/components/schemas/SandboxId"}}
        - {name: label, in: query, description: "KEY=VALUE; a snapshot must have all that are given", schema: {type: array, items: {type: string}}}
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The snapshots
          content:
            application/json:
              schema:
                required: [snapshots, available, max_per_sandbox]
                properties:
                  snapshots: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}
                  available: {const: true}
                  max_per_sandbox: {type: integer}
                  next_cursor: {$ref: "#/components/schemas/NextCursor"}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createSnapshot
      summary: Save the disk, RAM and session of a running or stopped sandbox
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Tags"
              required: [sandbox_id]
              properties:
                sandbox_id: {$ref: "#/components/schemas/SandboxId"}
                name:
                  type: string
                  minLength: 1
                  maxLength: 64
                  description: Printable, and unique within the sandbox after NFC normalization
                include_ram: {const: true}
                auto_push: {type: boolean, default: true, description: "If false, the sandbox's `auto_push` passes it over"}
              unevaluatedProperties: false
      responses:
        "201": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getSnapshot
      summary: One snapshot
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
    patch:
      operationId: updateSnapshot
      summary: Replace a snapshot's labels, pin or expiry; null clears labels and expiry
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Tags", unevaluatedProperties: false}}}
      responses:
        "200": {$ref: "#/components/responses/Snapshot"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteSnapshot
      summary: Delete a snapshot; those taken after it, and forks, are unharmed
      parameters: [$ref: "#/components/parameters/IdempotencyKey", $ref: "#/components/parameters/Force"]
      responses:
        "204": {description: It is gone}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/restore:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: restoreSnapshot
      summary: Roll the snapshot's sandbox back; a stopped one stays stopped
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "200":
          description: Both records
          content:
            application/json:
              schema:
                required: [snapshot, sandbox]
                properties:
                  snapshot: {$ref: "#/components/schemas/Snapshot"}
                  sandbox: {$ref: "#/components/schemas/Sandbox"}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/images:
    get:
      operationId: listImages
      summary: The default image and the workspace's own, oldest first
      responses:
        "200":
          description: The images
          content:
            application/json:
              schema:
                required: [images]
                properties:
                  images: {type: array, items: {$ref: "#/components/schemas/Image"}}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/images/archive:
    put:
      operationId: importImage
      summary: Add an image from an OCI or Docker archive, plain or compressed
      parameters:
        - {name: name, in: query, required: true, schema: {$ref: "#/components/schemas/ImageName"}}
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody: {required: true, content: {application/x-tar: {}}}
      responses:
        "201": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}

  /v1/images/pull:
    post:
      operationId: pullImage
      summary: Add an image from a registry
      description: The registry must have a public address, or be among the host's private-registries.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [name, reference]
              properties:
                name: {$ref: "#/components/schemas/ImageName"}
                reference: {type: string, maxLength: 512, description: "[HOST[:PORT]/]PATH[:TAG][@DIGEST]"}
                username: {type: string, description: With password}
                password: {type: string, description: "Or a token. It is not kept."}
              additionalProperties: false
      responses:
        "201": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}

  /v1/images/build:
    post:
      operationId: buildImage
      summary: Add an image that is the default one with more Debian packages
      description: It can take minutes.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [name, packages]
              properties:
                name: {$ref: "#/components/schemas/ImageName"}
                packages: {type: array, minItems: 1, maxItems: 256, items: {type: string}}
              additionalProperties: false
      responses:
        "201": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}

  /v1/images/commit:
    post:
      operationId: commitImage
      summary: Make a snapshot a template, running processes included, that outlives its sandbox
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              required: [name, snapshot_id]
              properties:
                name: {$ref: "#/components/schemas/ImageName"}
                snapshot_id: {$ref: "#/components/schemas/SnapshotId"}
              additionalProperties: false
      responses:
        "201": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}

  /v1/images/{id}:
    parameters: [{name: id, in: path, required: true, description: An id or a name, schema: {type: string}}]
    get:
      operationId: getImage
      summary: One image
      responses:
        "200": {$ref: "#/components/responses/Image"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deleteImage
      summary: Delete an image other than the default one; its sandboxes and their snapshots are unharmed
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: It is deleted}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/full:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: saveSnapshot
      summary: The whole snapshot as one file, with RAM, device state and kernel
      description: The file is not encrypted. If the reply is cut short, the save has failed.
      responses:
        "200": {description: The file, content: {application/zstd: {}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/disk:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: saveSnapshotDisk
      summary: The snapshot's disk as a qcow2 image
      responses:
        "200": {description: The image, content: {application/x-qemu-disk: {}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/load:
    put:
      operationId: loadSnapshot
      summary: Take in a file from `full`, by default as a new running sandbox; needs the scope fleet
      description: A snapshot whose CPU, accelerator or machine type this host lacks is 409.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: name, in: query, schema: {$ref: "#/components/schemas/Landing/properties/name"}}
        - {name: start, in: query, schema: {$ref: "#/components/schemas/Landing/properties/start"}}
        - {name: cold, in: query, schema: {$ref: "#/components/schemas/Landing/properties/cold"}}
        - {name: sandbox_id, in: query, schema: {$ref: "#/components/schemas/Landing/properties/sandbox_id"}}
      requestBody: {required: true, content: {application/zstd: {}}}
      responses:
        "201": {$ref: "#/components/responses/Arrival"}
        default: {$ref: "#/components/responses/Error"}

  /v1/snapshots/{id}/push:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: pushSnapshot
      summary: Send the host's bucket what it lacks of a snapshot; safe to repeat
      requestBody:
        content:
          application/json:
            schema:
              properties: {verify: {type: boolean, description: "Fetch the objects that it relies on, and replace damaged ones too"}}
              additionalProperties: false
      responses:
        "200":
          description: It is whole in the bucket
          content:
            application/json:
              schema:
                required: [snapshot, sent_bytes]
                properties:
                  snapshot: {$ref: "#/components/schemas/Snapshot"}
                  sent_bytes: {type: integer, minimum: 0}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/bucket/snapshots:
    get:
      operationId: listBucket
      summary: The workspace's snapshots in the bucket, from all hosts, newest first
      description: Pages follow the order of ids. To merge them, sort by `created_at` and then `sequence`.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The snapshots
          content:
            application/json:
              schema:
                required: [snapshots, unreadable]
                properties:
                  snapshots: {type: array, items: {$ref: "#/components/schemas/PushedSnapshot"}}
                  unreadable: {$ref: "#/components/schemas/BucketProblems"}
                  next_cursor: {$ref: "#/components/schemas/NextCursor"}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/bucket/snapshots/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    delete:
      operationId: removeFromBucket
      summary: Remove a snapshot from the bucket; the space that only it used returns soon after
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: It is gone}
        default: {$ref: "#/components/responses/Error"}

  /v1/bucket/snapshots/{id}/pull:
    parameters: [$ref: "#/components/parameters/Id"]
    post:
      operationId: pullSnapshot
      summary: Fetch a snapshot from the bucket, by default as a new running sandbox; needs the scope fleet
      description: A snapshot whose CPU, accelerator or machine type this host lacks is 409.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Landing"}}}
      responses:
        "201": {$ref: "#/components/responses/Arrival"}
        default: {$ref: "#/components/responses/Error"}

  /v1/bucket/recover:
    post:
      operationId: recoverFromBucket
      summary: Pull all that the workspace lacks here, into stopped sandboxes; needs the scope fleet; safe to repeat
      requestBody:
        content:
          application/json:
            schema:
              properties: {region: {type: string, description: Only what hosts with this label pushed}}
              additionalProperties: false
      responses:
        "200":
          description: What came, and what did not
          content:
            application/json:
              schema:
                required: [sandboxes, recovered, left, received_bytes]
                properties:
                  sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
                  recovered: {type: integer, minimum: 0, description: Snapshots}
                  left: {$ref: "#/components/schemas/BucketProblems"}
                  received_bytes: {type: integer, minimum: 0}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/keys:
    get:
      operationId: listKeys
      summary: "The keys that the caller may revoke: a member's own, an owner's workspace's, an operator's host's"
      responses:
        "200":
          description: The keys, oldest first
          content:
            application/json:
              schema:
                required: [keys]
                properties: {keys: {type: array, items: {$ref: "#/components/schemas/Key", unevaluatedProperties: false}}}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: createKey
      summary: Make a key, and its member and workspace if they are new
      description: The key is shown once. A repeat with the same Idempotency-Key is 409 and makes none.
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody:
        content:
          application/json:
            schema:
              properties:
                name: {type: string, maxLength: 64}
                scope: {$ref: "#/components/schemas/Scope", default: full}
                email: {type: string, description: "By default the caller's; another needs an owner"}
                role: {enum: [owner, member], description: "Sets the member's. A new one is an owner only if it is the first."}
                workspace: {type: string, description: "A name, as for a sandbox. By default the caller's; another needs an operator."}
                operator: {type: boolean, description: Needs an operator}
                expires_at: {type: string, format: date-time, description: "At the latest, and by default, when the caller's key does"}
              additionalProperties: false
      responses:
        "201":
          description: The record, and the key
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Key"
                required: [key]
                properties: {key: {type: string}}
                unevaluatedProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/keys/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    delete:
      operationId: revokeKey
      summary: Revoke a key, and end its connections
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      responses:
        "204": {description: It is gone}
        default: {$ref: "#/components/responses/Error"}

  /:
    get:
      operationId: redirectRoot
      summary: Leads to the console
      security: []
      responses: &to-console
        "302": {description: To /console/}

  /console:
    get:
      operationId: redirectConsole
      summary: Leads to the console
      security: []
      responses: *to-console

  /console/:
    get:
      operationId: getConsole
      summary: The web console's page
      security: []
      responses:
        "200": {description: The page, content: {text/html: {}}}
        default: {$ref: "#/components/responses/Error"}

  /console/{id}:
    parameters: [$ref: "#/components/parameters/Id"]
    get:
      operationId: getConsoleFile
      summary: A file of that page, by its name
      security: []
      responses:
        "200": {description: The file, content: {text/html: {}, text/css: {}, text/javascript: {}, image/svg+xml: {}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/console/tickets:
    post:
      operationId: createConsoleTicket
      summary: A link that signs one browser in to the console
      description: Takes a `full` or `read_only` key, and not a console's token.
      responses:
        "201":
          description: The ticket
          content:
            application/json:
              schema:
                required: [ticket, path, expires_in_seconds]
                properties:
                  ticket: {type: string}
                  path: {type: string, description: Of the link; the ticket is in its fragment}
                  expires_in_seconds: {type: integer}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/console/session:
    post:
      operationId: signIn
      summary: Trade a console's ticket, or a key, for a token
      description: |
        The token is sent in place of the key. It is no operator's, and cannot make or revoke keys or
        sign in again. It ends after 12 hours, with its key, or when that key has 32 newer ones.
      security: [key: [], ticket: []]
      responses:
        "201":
          description: The token, shown once
          content:
            application/json:
              schema:
                required: [token, expires_at]
                properties:
                  token: {type: string}
                  expires_at: {$ref: "#/components/schemas/Time"}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: signOut
      summary: End the token that makes this call, and its connections
      responses:
        "204": {description: It has ended}
        default: {$ref: "#/components/responses/Error"}

  /v1/audit:
    get:
      operationId: listAudit
      summary: Who did what, newest first; for a member, only their own calls
      description: It is always paged, by default 1,000 entries at a time.
      parameters:
        - $ref: "#/components/parameters/Limit"
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: The entries
          content:
            application/json:
              schema:
                required: [entries, next_cursor]
                properties:
                  entries: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
                  next_cursor: {$ref: "#/components/schemas/NextCursor"}
                additionalProperties: false
        default: {$ref: "#/components/responses/Error"}

  /v1/events:
    get:
      operationId: streamEvents
      summary: The workspace's changes from now on, as server-sent events
      description: |
        Each event has an id, its type as its name, and an Event as its data. A message with only
        an id comes first, and then after every 15 s of silence.
      parameters:
        - {name: Last-Event-ID, in: header, description: Go on after this id, schema: {type: string}}
      responses:
        "200": {description: A stream that ends only with the daemon or the key, content: {text/event-stream: {}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/usage:
    get:
      operationId: getUsage
      summary: The space that deleting each sandbox, or any one snapshot, would free
      responses:
        "200": {description: The usage, content: {application/json: {schema: {$ref: "#/components/schemas/Usage"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/host/verify:
    post:
      operationId: verify
      summary: Check the database, and every stored page that it names; for an operator
      description: Marks the snapshots that are damaged or mended, and ends VMs that run on damaged pages.
      responses:
        "200": {description: What was found, content: {application/json: {schema: {$ref: "#/components/schemas/Findings"}}}}
        default: {$ref: "#/components/responses/Error"}

  /v1/host/backup:
    get:
      operationId: backup
      summary: A state directory that a daemon can start on; for an operator
      description: If the reply is cut short, the backup has failed.
      responses:
        "200": {description: A tar of sparse files, content: {application/x-tar: {}}}
        default: {$ref: "#/components/responses/Error"}

  /metrics:
    get:
      operationId: getMetrics
      summary: For Prometheus; needs an operator's key, which may be read_only
      responses:
        "200": {description: The metrics, content: {"text/plain; version=0.0.4; charset=utf-8": {}}}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    key: {type: http, scheme: bearer}
    ticket: {type: apiKey, in: query, name: ticket}

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
    Path:
      name: path
      in: query
      required: true
      description: Absolute, or relative to the session's directory. Any bytes but NUL, percent-encoded.
      schema: {type: string}
    Limit: {name: limit, in: query, description: Without it a list is whole, schema: {type: integer, minimum: 1, maximum: 1000}}
    Cursor: {name: cursor, in: query, description: The last page's next_cursor, schema: {type: string}}
    Force: {name: force, in: query, description: "Without it, a pinned snapshot makes this 409", schema: {type: boolean}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: For a day, a repeat with the same key changes nothing and gets the first reply.
      schema: {type: string, minLength: 1, maxLength: 255}

  responses:
    Error: {description: A refusal or a failure, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
    Sandbox: {description: The sandbox, content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}}
    Snapshot: {description: The snapshot, content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}}
    Image: {description: The image, content: {application/json: {schema: {$ref: "#/components/schemas/Image"}}}}
    Entry: {description: The entry, content: {application/json: {schema: {$ref: "#/components/schemas/Entry"}}}}
    Arrival:
      description: The sandbox, and the snapshot that it gained
      content:
        application/json:
          schema:
            required: [sandbox, snapshot, received_bytes]
            properties:
              sandbox: {$ref: "#/components/schemas/Sandbox"}
              snapshot: {anyOf: [$ref: "#/components/schemas/Snapshot", type: "null"], description: null if cold}
              received_bytes: {type: integer, minimum: 0}
            additionalProperties: false
    Archive: {description: A gzipped tar, content: {application/gzip: {}}}
    Sandboxes:
      description: The sandboxes
      content:
        application/json:
          schema:
            required: [sandboxes]
            properties:
              sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
              next_cursor: {$ref: "#/components/schemas/NextCursor"}
            additionalProperties: false

  schemas:
    SandboxId: {type: string, pattern: "^sbx_[a-z2-7]{16}$"}
    SnapshotId: {type: string, pattern: "^snp_[a-z2-7]{16}$"}
    Time: {type: string, format: date-time, pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$'}
    NextCursor: {type: [string, "null"], description: Only if a limit was given; null after the last page}
    Environment: {type: array, items: {type: string, pattern: "^[^=]+="}}

    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties:
        error:
          type: object
          required: [code, message]
          additionalProperties: false
          properties:
            message: {type: string, minLength: 1}
            code:
              type: string
              x-statuses:
                "400": [bad_request, invalid_request]
                "401": [unauthorized]
                "403": [forbidden, token_scope]
                "404": [not_found]
                "409": [invalid_state, name_taken, limit_reached, concurrency_limit, node_full]
                "413": [too_large]
                "429": [rate_limited]
                "500": [internal]
                "502": [node_error]
                "503": [no_capacity]
                "507": [storage_full]

    Seconds: {type: [integer, "null"], minimum: 1, maximum: 316224000}

    Policy:
      description: What the daemon does unasked. A fork, or a sandbox made from a snapshot, inherits it.
      type: object
      properties:
        retention:
          description: Deletes the snapshots that pass either limit, but never the newest for its age
          type: [object, "null"]
          additionalProperties: false
          properties:
            keep_last: {type: [integer, "null"], minimum: 1, description: Among those that the rule may delete}
            max_age_seconds: {$ref: "#/components/schemas/Seconds"}
            include_named: {type: boolean, description: Also delete snapshots that were given a name}
            include_pinned: {type: boolean}
        snapshot_every_seconds: {$ref: "#/components/schemas/Seconds", description: "While it runs, unless only idle noise has changed"}
        idle_stop_seconds: {$ref: "#/components/schemas/Seconds", description: "Stop it after this long with no call, no command and little CPU use"}
        auto_push: {type: [boolean, "null"], description: Push each new snapshot to the bucket in the background}

    Tags:
      type: object
      properties:
        labels:
          type: [object, "null"]
          maxProperties: 32
          propertyNames: {pattern: "^[A-Za-z0-9][A-Za-z0-9_./-]{0,62}$"}
          additionalProperties: {type: string, maxLength: 256}
        pinned: {type: boolean, description: "It does not expire, and deleting it or its sandbox needs force"}
        expires_at: {type: [string, "null"], format: date-time, description: It is deleted then}

    Labels:
      $ref: "#/components/schemas/Policy"
      type: object
      properties:
        name: {type: string, pattern: "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$", description: Need not be unique}
        git_branch: {type: string, maxLength: 255}
        pr_number: {type: integer, minimum: 1}
        max_cost_micros: {type: "null", description: Nothing is billed}
        network:
          enum: [outbound, none]
          description: |
            By default the parent's, or outbound, as far as the host and the parent's machine
            allow. Asking for outbound where they do not is 409.

    Session:
      type: object
      properties:
        cwd: {type: string, pattern: ^/, default: /workspace}
        env: {$ref: "#/components/schemas/Environment"}

    Creator:
      type: object
      required: [member_id, email]
      additionalProperties: false
      properties:
        member_id: {type: string, pattern: "^mem_[a-z2-7]{16}$"}
        email: {type: string}

    Sandbox:
      type: object
      required: [id, name, status, status_reason, vcpus, ram_mb, disk_gb, image_id, region, git_repo,
                 git_branch, pr_number, max_cost_micros, parent_sandbox_id, head_snapshot_id,
                 created_at, updated_at, deleted_at, created_by, retention, snapshot_every_seconds,
                 auto_push, idle_stop_seconds, network]
      $ref: "#/components/schemas/Policy"
      unevaluatedProperties: false
      properties:
        id: {$ref: "#/components/schemas/SandboxId"}
        name: {type: string}
        status: {enum: [creating, running, stopping, stopped, starting, deleting, deleted, error]}
        status_reason: {type: [string, "null"], description: "Why it is in error, or why Cairn stopped it"}
        vcpus: {type: integer}
        ram_mb: {type: integer}
        disk_gb: {type: integer}
        image_id: {type: string, pattern: "^img_[a-z2-7]{16}$"}
        region: {type: string}
        git_repo: {type: string}
        git_branch: {type: string}
        pr_number: {type: [integer, "null"]}
        max_cost_micros: {type: "null"}
        network: {enum: [outbound, none], description: Outbound holds while the host's status says so too}
        parent_sandbox_id: {anyOf: [$ref: "#/components/schemas/SandboxId", type: "null"]}
        head_snapshot_id:
          description: The snapshot last taken or restored
          anyOf: [$ref: "#/components/schemas/SnapshotId", type: "null"]
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        deleted_at: {anyOf: [$ref: "#/components/schemas/Time", type: "null"]}
        created_by: {$ref: "#/components/schemas/Creator"}
        cwd: {type: string, description: Left out for a read_only key}
        env: {$ref: "#/components/schemas/Environment", description: Left out for a read_only key}

    Snapshot:
      type: object
      required: [id, sandbox_id, sandbox_name, name, include_ram, parent_id, size_bytes, pause_ms,
                 created_by, created_at, origin, damage, bucket, labels, pinned, expires_at]
      $ref: "#/components/schemas/Tags"
      unevaluatedProperties: false
      properties:
        id: {$ref: "#/components/schemas/SnapshotId"}
        sandbox_id: {$ref: "#/components/schemas/SandboxId"}
        sandbox_name: {type: string}
        name: {type: string, minLength: 1, maxLength: 64}
        include_ram: {const: true}
        parent_id:
          description: The nearest surviving snapshot that this one descends from
          anyOf: [$ref: "#/components/schemas/SnapshotId", type: "null"]
        size_bytes: {type: integer, minimum: 0, description: What taking it added to the store}
        pause_ms: {type: number, minimum: 0, description: How long the guest's processes stood still}
        origin: {enum: [named, unnamed, scheduled]}
        damage: {type: [string, "null"], description: Why it cannot be restored}
        bucket:
          description: What this host knows of it in the bucket
          type: [object, "null"]
          required: [id, state, error]
          additionalProperties: false
          properties:
            id: {$ref: "#/components/schemas/SnapshotId", description: Its id there}
            state: {enum: [pending, pushed]}
            error: {type: [string, "null"], description: Why the last try at a pending one failed}
        created_by: {$ref: "#/components/schemas/Creator"}
        created_at: {$ref: "#/components/schemas/Time"}

    ImageName: {type: string, pattern: "^(?!img_)[a-z0-9][a-z0-9._-]{0,62}$", description: Unique within the workspace}

    Image:
      type: object
      required: [id, name, kind, source, size_bytes, created_at, created_by]
      additionalProperties: false
      properties:
        id: {type: string, pattern: "^img_[a-z2-7]{16}$"}
        name: {$ref: "#/components/schemas/ImageName"}
        kind: {enum: [default, imported, built, template]}
        source:
          type: [string, "null"]
          description: The reference that was pulled, the packages that were added, or the snapshot's id
        size_bytes: {type: integer, minimum: 0, description: Its disk's contents; 0 for the default image until it is built}
        created_at: {$ref: "#/components/schemas/Time"}
        created_by:
          description: Null for the default image
          anyOf: [$ref: "#/components/schemas/Creator", type: "null"]
        cwd: {type: string, description: Left out for a read_only key}
        env: {$ref: "#/components/schemas/Environment", description: Left out for a read_only key}

    Command:
      type: object
      oneOf: [required: [command], required: [argv]]
      properties:
        command: {type: string, description: "Up to 16,384 bytes, for `bash -lc`"}
        argv: {type: array, items: {type: string}, minItems: 1}
        cwd: {type: string, description: "Absolute, or relative to the session's"}
        env: {$ref: "#/components/schemas/Environment", description: Laid over the session's}
        timeout_ms: {type: integer, minimum: 1, maximum: 86400000}

    Exit:
      type: object
      required: [exit_code]
      properties:
        exit_code: {type: integer, minimum: -1, maximum: 255, description: -1 after a signal or a time-out}
        signal: {type: string, examples: [KILL]}
        timed_out: {const: true}
        oom_killed: {const: true}

    ExecResult:
      $ref: "#/components/schemas/Exit"
      required: [stdout, stderr, duration_ms]
      unevaluatedProperties: false
      properties:
        stdout: {type: string, description: "The first 1 MiB, with U+FFFD for bytes that are not UTF-8"}
        stderr: {type: string}
        duration_ms: {type: integer, minimum: 0}
        stdout_truncated: {const: true}
        stderr_truncated: {const: true}

    Entry:
      type: object
      required: [name, type, size, mode, modified_at]
      additionalProperties: false
      properties:
        name: {type: string, description: The last part of the path}
        name_base64: {type: string, description: "The name's bytes, only if they are not UTF-8"}
        type: {enum: [file, directory, symlink, other]}
        size: {type: integer, minimum: 0}
        mode: {type: string, pattern: "^[0-7]{3,4}$", description: The permissions in octal}
        modified_at: {$ref: "#/components/schemas/Time"}
        target: {type: string, description: Only for a symlink}
        target_base64: {type: string, description: "Its bytes, only if they are not UTF-8"}

    Diff:
      type: object
      required: [files, processes, next_cursor]
      additionalProperties: false
      properties:
        files: {type: array, items: {$ref: "#/components/schemas/Change"}}
        processes:
          required: [started, ended]
          additionalProperties: false
          properties:
            started: {type: array, items: {$ref: "#/components/schemas/Process"}}
            ended: {type: array, items: {$ref: "#/components/schemas/Process"}}
        next_cursor: {type: [string, "null"], description: null on the last page}

    Change:
      type: object
      required: [path, change, before, after]
      additionalProperties: false
      properties:
        path: {type: string, pattern: ^/}
        path_base64: {type: string, description: "The path's bytes, only if they are not UTF-8"}
        change: {enum: [added, modified, deleted]}
        before: {$ref: "#/components/schemas/Version"}
        after: {$ref: "#/components/schemas/Version"}
        patch: {type: string, description: "If asked for, and a text file's contents differ"}
        patch_omitted: {enum: [binary, too_large], description: Why a file has no patch}

    Version:
      type: [object, "null"]
      description: What one side has at a path; null if nothing
      required: [type, size, mode, uid, gid, modified_at]
      additionalProperties: false
      properties:
        type: {$ref: "#/components/schemas/Entry/properties/type"}
        size: {type: integer, minimum: 0}
        mode: {$ref: "#/components/schemas/Entry/properties/mode"}
        uid: {type: integer, minimum: 0}
        gid: {type: integer, minimum: 0}
        modified_at: {$ref: "#/components/schemas/Time"}
        target: {$ref: "#/components/schemas/Entry/properties/target"}
        target_base64: {$ref: "#/components/schemas/Entry/properties/target_base64"}

    Process:
      type: object
      required: [pid, command]
      additionalProperties: false
      properties:
        pid: {type: integer, minimum: 1}
        command: {type: string, description: "Its arguments, joined by spaces and cut at 1,024 bytes"}

    Manifest:
      type: object
      description: The archive's lifo-snapshot.json as it is, with any other fields.
      properties:
        version: {description: "1"}
        savedAt: {description: RFC 3339}
        cwd: {description: An absolute path}
        env: {description: An object of strings}
        mountPath: {description: The directory that was mounted on the saver's machine}
        image: {description: The name of the image that the files differ from}
        deleted: {description: The absolute paths of that image's files that were removed}

    Landing:
      type: object
      additionalProperties: false
      properties:
        name: {type: string, description: "Of the new sandbox; by default that of the one it was taken of"}
        start: {type: boolean, default: true, description: "If false, the new sandbox is stopped at the snapshot"}
        cold: {type: boolean, description: "Boot only its disk, and keep no snapshot"}
        sandbox_id: {$ref: "#/components/schemas/SandboxId", description: "Make no sandbox, and add the snapshot to this one of the same size"}

    PushedSnapshot:
      type: object
      required: [id, name, sandbox_id, sandbox_name, parent_id, created_at, sequence, labels, region,
                 sent_bytes, vcpus, ram_mb, disk_gb, accelerator, cpu_model, machine_type]
      additionalProperties: false
      properties:
        id: {$ref: "#/components/schemas/SnapshotId", description: "In the bucket: the one that it had where it was taken"}
        name: {type: string}
        sandbox_id: {$ref: "#/components/schemas/SandboxId"}
        sandbox_name: {type: string}
        parent_id: {anyOf: [$ref: "#/components/schemas/SnapshotId", type: "null"]}
        created_at: {$ref: "#/components/schemas/Time"}
        sequence: {type: integer, description: Orders a sandbox's snapshots of the same second}
        labels: {$ref: "#/components/schemas/Tags/properties/labels"}
        region: {type: string, description: Of the host that pushed it}
        sent_bytes: {type: integer, minimum: 0, description: By the push that completed it}
        vcpus: {type: integer}
        ram_mb: {type: integer}
        disk_gb: {type: integer}
        accelerator: {enum: [kvm, tcg]}
        cpu_model: {type: string}
        machine_type: {type: string}

    BucketProblems:
      type: array
      items:
        required: [id, problem]
        properties: {id: {type: string}, problem: {type: string}}
        additionalProperties: false

    Scope: {enum: [full, read_only, sandboxes, fleet]}

    Key:
      type: object
      required: [id, name, scope, operator, workspace, member, created_at, expires_at]
      properties:
        id: {type: string, pattern: "^tok_[a-z2-7]{16}$"}
        name: {type: string}
        scope: {$ref: "#/components/schemas/Scope"}
        operator: {type: boolean}
        workspace: {required: [id, name], properties: {id: {type: string}, name: {type: string}}}
        member: {required: [id, email, role], properties: {id: {type: string}, email: {type: string}, role: {enum: [owner, member]}}}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {anyOf: [$ref: "#/components/schemas/Time", type: "null"]}

    AuditEntry:
      type: object
      required: [at, action, target, result, outcome, key_id, email, address]
      additionalProperties: false
      properties:
        at: {$ref: "#/components/schemas/Time"}
        action: {type: string, examples: [snapshot.restore]}
        target: {type: [string, "null"], description: The id of what it was done to}
        result: {type: [string, "null"], description: The id of what it made}
        outcome: {type: [string, "null"], description: "ok, an error's code or disconnected; null if it has not ended, or the daemon died"}
        key_id: {type: [string, "null"], description: "This and the next two are null for the daemon's own work"}
        email: {type: [string, "null"]}
        address: {type: [string, "null"]}

    Event:
      type: object
      required: [type]
      additionalProperties: false
      properties:
        type:
          enum: [sandbox.status, sandbox.updated, snapshot.created, snapshot.updated, snapshot.deleted, reset]
          description: "`reset` says that events were missed, so lists must be read again"
        sandbox_id: {$ref: "#/components/schemas/SandboxId"}
        snapshot_id: {$ref: "#/components/schemas/SnapshotId"}
        status: {type: string, description: The sandbox's}
        at: {$ref: "#/components/schemas/Time"}

    Holding:
      type: object
      required: [id, name, frees_bytes]
      properties:
        id: {type: string}
        name: {type: string}
        frees_bytes: {type: integer, minimum: 0}

    Usage:
      type: object
      required: [used_bytes, free_bytes, sandboxes]
      additionalProperties: false
      properties:
        used_bytes: {type: integer, minimum: 0, description: "By the workspace's sandboxes and snapshots, beyond their images"}
        free_bytes: {type: integer, minimum: 0, description: On the host's disk}
        sandboxes:
          type: array
          items:
            $ref: "#/components/schemas/Holding"
            required: [snapshots]
            properties: {snapshots: {type: array, items: {$ref: "#/components/schemas/Holding"}}}

    Findings:
      type: object
      required: [ok, checked_bytes, problems]
      additionalProperties: false
      properties:
        ok: {type: boolean}
        checked_bytes: {type: integer, minimum: 0}
        problems:
          type: array
          items:
            required: [kind, id, name, message]
            additionalProperties: false
            properties:
              kind: {enum: [database, image, sandbox, snapshot]}
              id: {type: [string, "null"]}
              name: {type: [string, "null"]}
              message: {type: string}

    Whoami:
      type: object
      required: [org, member, token_id, scope, operator]
      additionalProperties: false
      properties:
        org:
          required: [id, name, plan]
          properties: {id: {pattern: "^org_[a-z2-7]{16}$"}, name: {type: string}, plan: {type: string}}
        member:
          required: [id, email, role]
          properties: {id: {pattern: "^mem_[a-z2-7]{16}$"}, email: {type: string}, role: {type: string}}
        token_id: {pattern: "^tok_[a-z2-7]{16}$"}
        scope: {$ref: "#/components/schemas/Scope"}
        operator: {type: boolean}

    Status:
      type: object
      required: [state, components, checked_at, version, accelerator, page_tracking, spares_ready,
                 network, network_reason]
      additionalProperties: false
      properties:
        state: &state {enum: [operational, degraded, down]}
        components:
          type: array
          items:
            required: [id, name, state]
            additionalProperties: false
            properties:
              id: {enum: [api, nodes, store, image]}
              name: {type: string}
              state: *state
              detail: {type: string}
        checked_at: {$ref: "#/components/schemas/Time"}
        version: {type: string}
        accelerator: {enum: [kvm, tcg]}
        page_tracking: {enum: [exact, pagemap]}
        spares_ready: {type: integer, minimum: 0}
        network: {enum: [outbound, none], description: What guests can get on this host}
        network_reason: {type: [string, "null"], description: Why that is none}
