cairn(1)

# NAME

cairn - snapshot, roll back and fork QEMU/KVM sandboxes

# SYNOPSIS

*cairn* _COMMAND_ [_OPTION_...] [_OPERAND_...]

# DESCRIPTION

*cairn* is the command-line client of *cairnd*(8). A command returns when its work is done. Results
go to standard output; errors and progress go to standard error.

A _SANDBOX_, _SNAPSHOT_, _IMAGE_ or _KEY_ is an id, the start of one (such as *sbx_k3*), or a name. One that fits
several records is refused. A snapshot's name needs its sandbox, as the operand before it or as
_SANDBOX_:_NAME_. Put *--* before an operand that begins with a hyphen.

A _DURATION_ is like *90s*, *15m*, *2h*, *7d*, *1w* or *1d12h*.

# COMMANDS

*list*
	List sandboxes, oldest first, each with its upkeep, and the reason if it is in error.

*create*
	Make a running sandbox and print its id. The first one builds the default image, and the
	first of each size boots it, which can take minutes. With *--mount* it then attaches a shell.

*update* _SANDBOX_
	Change the retention rule, the schedule, the idle stop or *--auto-push*, and print them. What no
	option names stays. See *UPKEEP*.

*exec* _SANDBOX_ [--] _COMMAND_...
	Run a command as root, with no shell and no time limit. It gets this program's standard
	streams, and the signals HUP, INT, QUIT, TERM, USR1 and USR2. If a signal is still stuck
	behind unread input or output after five seconds, the command is killed. Options must come
	before _COMMAND_.

*shell* _SANDBOX_ [[--] _COMMAND_...]
	Run a login shell, or a command, on a terminal that follows the size and *TERM* of yours. Keys
	such as Ctrl-C go to the sandbox, and a signal sent to *cairn* hangs up. If standard input is
	not a terminal, the sandbox gets none either.

*try* _SANDBOX_ [--] _COMMAND_...
	Take a snapshot, run a command as *exec* does, roll back unless it exits with 0, and delete
	the snapshot. If the rollback fails, the snapshot is kept and the error names it. Signals
	reach the command, and do not interrupt the other steps. The snapshot is named *try-*..., and
	pinned if need be, so that a retention rule neither counts nor deletes it. Under a rule that
	deletes both named and pinned snapshots, *try* refuses to run.

*cp* _SOURCE_... _DESTINATION_
	Copy files and directories into a sandbox or out of one. See *COPYING*.

*forward* _SANDBOX_ [_LOCAL_:]_PORT_...
	Listen on port _LOCAL_ of 127.0.0.1, and carry each connection to _PORT_ in the sandbox, until
	interrupted. _LOCAL_ is by default _PORT_, and 0 picks a free one. The sandbox needs no network.
	A restore or a stop resets the open connections, and new ones work once the sandbox runs. Up to
	192 are carried at once, and more wait. Any user of this host can connect, with no key.

*prune* _SANDBOX_ _DIRECTORY_ [--] _COMMAND_...
	Run a command in a throwaway fork, for up to ten minutes, and remove from the sandbox the files
	under _DIRECTORY_ that it did not read, run or change. Empty files, links and directories stay.
	If the command fails, nothing is removed. It must not use _/mnt/host_.

*fork* _SANDBOX_
	Make running copies of a sandbox, with its RAM and disk, and print their ids.

*stop* _SANDBOX_...
	Hibernate sandboxes. Their processes go on after *start*.

*start* _SANDBOX_...
	Resume stopped sandboxes, or boot the disks of those in error.

*delete* _SANDBOX_...
	Delete sandboxes and their snapshots. Their forks go on.

*df* [_SANDBOX_]
	Show what deleting each sandbox, or any one snapshot, would free. What several share is freed
	only with the last of them, so the figures need not add up.

*events* [_SANDBOX_]
	Print changes to sandboxes and snapshots as they happen, until interrupted. It says on standard
	error when it is connected. After a drop it tries for five minutes, and goes on where it was.

*console* [_SANDBOX_]
	Print a link that signs in to the web console, once and within two minutes. On a desktop, also
	open it with *xdg-open*(1).

*snapshot create* _SANDBOX_ [_NAME_]
	Save a sandbox's disk and RAM, and print the snapshot's id. A name is up to 64 printable
	characters.

*snapshot list* [_SANDBOX_]
	List snapshots, newest first. The size is what taking one added to the store. Pins, expiry,
	damage, labels and the state in the bucket are shown if any snapshot has them. That state is
	*pushed*, *push pending* or *PUSH FAILING*; the newest failure's reason goes to standard error.

*snapshot tree* _SANDBOX_
	Draw the sandbox's history, from its start down to where it stands now. The snapshots that a
	restore left behind branch off to the right.

*snapshot update* [_SANDBOX_] _SNAPSHOT_
	Change labels, the pin or the expiry. What no option names stays.

*snapshot diff* [_SANDBOX_] _SNAPSHOT_ [_OTHER_]
	List the paths that were added, modified or deleted, and the processes that started or ended,
	between a snapshot and the snapshot _OTHER_, or the sandbox as it is now. Control characters
	are written as escapes, also in patches; *--json* has the exact text.

*snapshot ls* [_SANDBOX_] _SNAPSHOT_ [_PATH_]
	List a directory in a snapshot, by default its working directory, or describe a file.

*snapshot cat* [_SANDBOX_] _SNAPSHOT_ _PATH_...
	Print files of a snapshot: exactly, or on a terminal with control characters as escapes.

*snapshot bisect* _SANDBOX_ [--] _COMMAND_...
	Print the id of the first snapshot in which a command fails. See *BISECTING*.

*snapshot save* [_SANDBOX_] [_SNAPSHOT_]
	Write the files, working directory and environment of a sandbox or a snapshot to a .tar.gz, and
	print its path. See *ARCHIVES*. With *--full* or *--disk*, write all of a snapshot, or its disk.

*snapshot load* _FILE_
	Make a running sandbox of a file from *snapshot save --full*, or of standard input (*-*), and
	print its id. See *OTHER HOSTS*.

*snapshot push* [_SANDBOX_] _SNAPSHOT_
	Send the bucket what it lacks of a snapshot, and print the snapshot's id there.

*snapshot pull* [_SANDBOX_] _SNAPSHOT_
	Make a running sandbox of a snapshot in the bucket, and print its id.

*snapshot restore* [_SANDBOX_] _SNAPSHOT_|_FILE_
	Roll a sandbox back, keeping newer snapshots; or make a new sandbox of an archive. A word that
	could be either is refused: write *./*_FILE_, or _SANDBOX_ and _SNAPSHOT_ as two words. With
	*--path*, put back only that file or tree, removing what was added under it.

*snapshot delete* [_SANDBOX_] _SNAPSHOT_
	Delete a snapshot. Other snapshots, and forks, are unharmed.

*bucket list* [_SANDBOX_]
	List the workspace's snapshots in the bucket, from all hosts, newest first. The size is what the
	push sent. Records that cannot be read are named on standard error.

*bucket delete* [_SANDBOX_] _SNAPSHOT_
	Remove a snapshot from the bucket. Hosts keep their copies. One that cannot be read needs its
	whole id.

*bucket recover*
	Pull the snapshots that this host lacks, into a stopped sandbox for each that they were taken
	of. If any is left, it says why and exits with 1. Running it again tries only those.

*image import* _FILE_|_REFERENCE_ [_NAME_]
	Add an image from an OCI or Docker archive, from standard input (*-*), or from a registry, and
	print its id. It is a file if one exists, or if it begins with a dot or a slash or ends as a tar
	does; *docker://* before it makes it a reference. The default name of _node:20_ is _node-20_,
	and that of _app.tar.gz_ is _app_.

*image build* _NAME_
	Add an image that is the default one with *--packages*, and print its id.

*image commit* [_SANDBOX_] _SNAPSHOT_ _NAME_
	Make a template of a snapshot, and print its id. Sandboxes made from it have the snapshot's size
	and running processes. It outlives the snapshot and its sandbox.

*image list*
	List images, oldest first.

*image delete* _IMAGE_...
	Delete images. Their sandboxes, and the snapshots of those, are unharmed.

*key create* [_NAME_]
	Make an API key, and print it alone on standard output. It cannot be shown again.

*key list*
	List the keys that you may revoke: a member's own, an owner's workspace's, an operator's host's.

*key revoke* _KEY_...
	Revoke keys, given by id or name, and end their connections.

*audit*
	Show who did what, newest first. A member sees only their own calls.

*verify*
	Check the database, and every stored page that it names, and list what is damaged. It exits
	with 1 on any problem. It needs an operator's key.

*backup* _DIR_
	Copy the state of a running daemon into a new or empty directory, which becomes private. Start a
	daemon on it with *cairnd --state-dir* _DIR_; sandboxes that were running are stopped there,
	with their RAM. It needs an operator's key, and GNU *tar* on this host.

	The files are sparse. They are written to _DIR/unfinished_, and moved up once all are on disk.
	A failure or a signal removes them; only KILL or a power cut can leave that directory.

*doctor*
	Check KVM, page tracking, QEMU, nbdkit, the user libvirt-qemu, the confinement of mounts, disk
	space, the daemon, the guests' network and the key, and say how to mend each. It exits with 1 if
	a check failed; a warning does not count.

# OPTIONS

*cairn* _COMMAND_ *--help* shows which options a command takes.

*--name* _NAME_
	Name the new sandbox: up to 63 of a-z, 0-9 and the hyphen. Names need not be unique.

*--vcpus* _N_, *--ram-mb* _N_, *--disk-gb* _N_
	The new sandbox's size. The defaults are 2, 4096 and 50.

*--image* _NAME_
	The image that the new sandbox starts from.

*--from* _SNAPSHOT_
	Start the new sandbox from a snapshot, with its size and its running processes.

*--network* _MODE_
	*outbound* or *none*. By default the parent's, or outbound if the host allows it.

*--keep-last* _N_, *--max-age* _DURATION_, *--also-delete* _KINDS_
	The retention rule. See *UPKEEP*.

*--snapshot-every* _DURATION_
	Take a snapshot this often while the sandbox runs, unless only idle noise has changed.

*--idle-stop* _DURATION_
	Stop the sandbox after this long with no call, no command and little use of its processors.

*--auto-push*, *--no-auto-push*
	Whether each new snapshot is pushed to the bucket, in the background.

*--cwd* _DIR_
	The working directory: with *create* of all later commands, otherwise of this one.

*--env* _KEY_=_VALUE_
	Set a variable, in the same way. May be repeated.

*--count* _N_
	Make _N_ forks of one instant: all of them, or none.

*--cold*
	Drop the saved RAM and boot from the disk. A load or a pull then keeps no snapshot.

*-m*, *--mount* _DIR_
	Show _DIR_ at _/mnt/host_ while attached. See *MOUNTING*.

*-o*, *--output* _FILE_
	Where to write. A regular file that is there is replaced, once the new one is whole. With *-* it
	is standard output, and only the exit status tells that all of it came.

*--exclude* _NAME_
	Leave out each file or directory of exactly that name, at any depth. May be repeated.

*--files-only*
	Leave out the manifest: the working directory, environment, image, deletions and mount.

*--whole-root*
	Also save the files that are still the image's.

*--full*
	Save a whole snapshot: RAM, disk, device state and kernel. The file is not encrypted, and has
	the mode 600.

*--disk*
	Save a snapshot's disk as a qcow2 image.

*--stopped*
	Leave the new sandbox stopped at the snapshot.

*--into* _SANDBOX_
	Make no sandbox: add the snapshot to this one, of the same size, and print the snapshot's id.
	The sandbox is not rolled back to it.

*--verify*
	Also fetch the objects that the bucket already has, and replace those that are damaged.

*--region* _NAME_
	Recover only what was pushed by hosts with this *region* setting.

*--keep* _NAME_
	Do not prune files or directories of that name, at any depth. May be repeated.

*--dry-run*
	Only count what would be pruned.

*--label* _KEY_=_VALUE_
	Set a snapshot's label; or list only the snapshots that have it. May be repeated.

*--unlabel* _KEY_
	Remove a label. May be repeated.

*--pin*, *--unpin*
	A pinned snapshot does not expire, and deleting it or its sandbox needs *--force*.

*--expires* _WHEN_
	When the snapshot is deleted, or the key stops working: a _DURATION_ from now, a date such as
	*2030-01-31*, a time such as *2030-01-31T12:00:00Z*, or *never*. Without a zone it is local
	time. A key never outlasts the key that made it.

*-f*, *--force*
	Delete pinned snapshots too.

*--path* _PATH_
	Compare or restore only this path and what is under it. A relative one starts in the snapshot's
	working directory. To restore several, one after the other, repeat it.

*-p*, *--patch*
	Add a unified patch for each text file.

*--good* _SNAPSHOT_, *--bad* _SNAPSHOT_
	The oldest and the newest snapshot to try.

*--timeout* _DURATION_
	Kill a command that runs longer, and count that as a failure. The default and the most is *1d*.

*--bind* _ADDRESS_
	Listen on this IP address. Whoever can reach it can reach the sandbox's server.

*--packages* _LIST_
	Debian packages, with commas or spaces between them. May be repeated.

*--username* _NAME_
	Sign in to the registry. The password is asked for, or is the first line of standard input.

*--scope* _SCOPE_
	What the key may do: *full*, the default; *read_only*, which sees records but no files;
	*sandboxes*, which may call only the routes under _/v1/sandboxes_; or *fleet*, which is *full*
	and may also load, pull and recover snapshots. Making that one needs an operator's key.

*--email* _ADDRESS_, *--role* _ROLE_
	Make the key for another member, who is added if new, and make that member an *owner* or a
	*member*. Both need an owner's key.

*--workspace* _NAME_, *--operator*
	Make the key in another workspace, which is added if new; and let it verify, back up, and manage
	every workspace's keys. Both need an operator's key, such as the one in _client.env_.

*--limit* _N_
	Show the newest _N_ entries. The default is 100.

*--no-browser*
	Only print the link.

*--json*
	Print each result as one line of JSON, as a rule the reply of the REST API. Pages are joined.

*--state-dir* _DIR_
	Use the daemon that keeps its state in _DIR_, whatever the environment says.

*-h*, *--help*
	Show the commands, or the options of one.

*--version*
	Print the version.

# UPKEEP

*create*, *fork* and *update* take a retention rule, a schedule and an idle stop. The value *off*
clears one in *update*. A fork, or a sandbox made from a snapshot, inherits them.

A rule deletes the snapshots beyond the last *--keep-last*, and those older than *--max-age* other
than the newest. It neither counts nor deletes snapshots that were given a name or are pinned,
unless *--also-delete* is *named*, *pinned* or *named,pinned*; *none* spares both again.

# BISECTING

*snapshot bisect* searches the sandbox's own line: the snapshot last taken or restored, and its
ancestors. It tries the newest, and then halves the rest, so 1,000 snapshots take 11 tries. It
assumes that a command that has begun to fail goes on failing.

Each try runs as *exec* does, with no input, in a fork named *bisect*. The fork is deleted
afterwards, also on HUP, INT, QUIT, TERM, USR1 or USR2; one that KILL leaves stops after five idle
minutes. The sandbox itself is not touched, and may be stopped.
A fork has the snapshot's running processes and its network; *--network none* keeps them in.

The exit code 0 passes, 125 says that this snapshot cannot be tested, and all else fails. Snapshots
that are damaged, or deleted meanwhile, are passed over. Each verdict, and the end of the first
failure's output, goes to standard error. If the command fails everywhere or nowhere, *cairn* says
so and exits with 1.

*--json* prints the records *first\_failing* and *last\_passing*, either of which may be null, the ids
of those between them that are *untested*, and the *tries*.

# COPYING

The sandbox's side is written _SANDBOX_:_PATH_, where a relative path starts in the sandbox's
working directory. Write a local name that has a colon as *./a:b*.

If _DESTINATION_ is a directory or ends with a slash, the sources go inside it. A source that ends
with */.* stands for its contents. Missing parents are made in a sandbox, but not on this host.

Modes are kept, except those of directories that already exist; owners and times are not. A source
that is a symbolic link is followed, and links below a source are copied as links. Devices, sockets
and pipes below a source are skipped with a notice. A file appears only when all of it has come.

When copying out, *cp* follows no link below _DESTINATION_, replaces a file only with a file and a
link only with a link, and drops the set-user-ID, set-group-ID and sticky bits. The links that it
makes can point anywhere, so take care with what opens them later.

Copying in a link, or a directory whose mode is not 755, needs *sh*, *ln* and *chmod* in the sandbox.

# ARCHIVES

*snapshot save* writes what differs from the image, as of one instant, and no RAM. The manifest,
_lifo-snapshot.json_, holds the environment, so the file has the mode 600. It appears only when all
of it is on disk. If you have a directory mounted in the sandbox at that time, the manifest names it
as *mountPath*; its contents are left out.

*snapshot restore* _FILE_ makes a sandbox of the manifest's image, or of the default one, with the
name and size that the options give, and prints its id. If the import fails or is interrupted, the
sandbox is deleted. It needs GNU *tar* on this host.

On a terminal, and without *--json*, it then attaches a shell. _/mnt/host_ is the first of:

. The directory of *--mount*.
. The manifest's *mountPath*, if it exists and you saved this very archive or agree when asked.
. A new temporary directory, which is removed afterwards if it is empty.

Without a terminal it asks nothing, and attaches only if *--mount* is given. If the manifest has a
*mountPath*, it chooses in the same way and prints the *shell* command that mounts its choice.

# OTHER HOSTS

*snapshot load*, *snapshot pull* and *bucket recover* need a key of the scope *fleet*, or an operator's.
Take in only what a host of your own has saved. A snapshot whose CPU, accelerator or machine type this
host lacks is refused with the reason; *--cold* boots its disk instead.

In *snapshot pull* and the *bucket* commands, _SANDBOX_ and _SNAPSHOT_ are the names or ids that *bucket
list* shows, from the host that pushed them. Anything but a snapshot's whole id reads the whole list.

*cairn* sets no time limit on a transfer. The daemon itself does a push, a pull or a recovery, so
ending *cairn* does not stop one. After a failure, the same command goes on from what had arrived.

# MOUNTING

With *--mount*, *exec* and *shell* show a directory of this host at _/mnt/host_, uncached and
writable, until they end. *create* and *snapshot restore* print their result and then do as *shell*
does, so without a terminal the shell reads standard input. A sandbox has one mount at a time, which
all its processes see.

Snapshots, forks and archives do not hold the directory, and a rollback does not change it. A
rollback ends every attached command; a login shell on a terminal is then started anew, with the
mount.

The sandbox needs nothing, since Cairn brings *sshfs*. This host needs *bwrap*, OpenSSH's
*sftp-server* and user namespaces, or *--mount* is refused. The server sees no other file and no
network. It has your user's rights without root's privileges, so root too can write only where the
modes allow. It cannot make devices, or set a set-user-ID or set-group-ID bit.

The sandbox can change all that is in the directory, including what is mounted below it, and can
leave links that point anywhere. Take care with what opens or runs those files later.

# ENVIRONMENT

*CAIRN_API_URL*, *CAIRN_API_KEY*
	The daemon and the key. What they leave unsaid is read from _client.env_, but a key from that
	file is sent only to the URL in it.

*CAIRN_STATE_DIR*
	The directory that holds _client.env_.

*SSL_CERT_FILE*
	Certificates to trust for an https URL, such as a private authority's.

*http_proxy*, *https_proxy*, *no_proxy*
	As for *curl*(1), except that a daemon on a loopback address is always called directly.

# FILES

_~/.local/state/cairn/client.env_, _/var/lib/cairn/client.env_
	The URL and key that *cairnd* leaves for local clients. Root reads the second. Other users
	read the first, which follows *XDG_STATE_HOME*, and the second if they have none.

_~/.local/state/cairn/snapshots/ID-TIME.tar.gz_
	Where *snapshot save* writes by default; _.snapshot_ with *--full*, and _.qcow2_ with *--disk*.
	This and the next two follow *XDG_STATE_HOME*.

_~/.local/state/cairn/console/sign-in.html_
	The private page through which *console* hands its link to the browser.

_~/.local/state/cairn/saved/_, _~/.local/state/cairn/mounts/_
	The digests of archives that you saved with a mount, and your current mounts.

# EXIT STATUS

0 on success, 1 on failure, and 2 for a mistake in the command line.

*exec*, *shell* and *try* exit with the command's code, or 128 plus the signal that ended it, or 125
if *cairn* itself failed. *create* and *snapshot restore* pass on the code of a shell that they attach.

A call whose connection drops is tried three more times, and takes effect at most once. One that
is over a rate limit waits as long as the daemon asks, up to a minute in all. A command
whose connection drops is killed, and is not run again.

# EXAMPLES

```
cairn create --name dev --ram-mb 1024
cairn cp project dev:
cairn snapshot create dev "before the upgrade"
cairn exec dev --cwd project -- ./upgrade
cairn snapshot restore dev "before the upgrade"
cairn try dev -- sh -c './migrate && ./check'
cairn update dev --snapshot-every 10m --keep-last 12
cairn snapshot diff dev "before the upgrade" --patch
cairn snapshot restore dev "before the upgrade" --path project/config.json
cairn snapshot bisect dev --cwd project -- make check
cairn forward dev 8080:3000
cairn image import node:20 && cairn create --image node-20
cairn fork dev --count 4
cairn shell dev --mount .
cairn prune dev node_modules --keep package.json -- npm run build
cairn snapshot save dev -o dev.tar.gz --exclude .git
cairn snapshot restore dev.tar.gz --name copy --ram-mb 1024
cairn snapshot save dev:v1 --full -o - | ssh other cairn snapshot load -
cairn snapshot push dev v1 && ssh other cairn snapshot pull dev v1
```

# SEE ALSO

*cairnd*(8)
