cairn(1)

# NAME

cairn - snapshot, roll back and fork QEMU/KVM sandboxes

# SYNOPSIS

*cairn* _COMMAND_ [_OPTION_...] [_OPERAND_...]

# DESCRIPTION

*cairn* is the command-line client of *cairnd*(8). A command returns when its work is done. Results
go to standard output; errors and progress go to standard error.

A _SANDBOX_ or a _SNAPSHOT_ is an id, the start of one (such as *sbx_k3*), or a name. One that fits
several records is refused. A snapshot's name needs its sandbox, as the operand before it or as
_SANDBOX_:_NAME_. Put *--* before an operand that begins with a hyphen.

# COMMANDS

*list*
	List sandboxes, oldest first, each with the reason if it is in error.

*create*
	Make a running sandbox and print its id. The first one builds the default image, and the
	first of each size boots it, which can take minutes. With *--mount* it then attaches a shell.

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
	reach the command, and do not interrupt the other steps.

*cp* _SOURCE_... _DESTINATION_
	Copy files and directories into a sandbox or out of one. See *COPYING*.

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

*snapshot create* _SANDBOX_ [_NAME_]
	Save a sandbox's disk and RAM, and print the snapshot's id. A name is up to 64 printable
	characters.

*snapshot list* [_SANDBOX_]
	List snapshots, newest first. The size is what taking one added to the store.

*snapshot save* _SANDBOX_|_SNAPSHOT_
	Write the files, working directory and environment to a .tar.gz, and print its path. See
	*ARCHIVES*.

*snapshot restore* [_SANDBOX_] _SNAPSHOT_|_FILE_
	Roll a sandbox back, keeping newer snapshots; or make a new sandbox of an archive. A word that
	could be either is refused: write *./*_FILE_, or _SANDBOX_ and _SNAPSHOT_ as two words.

*snapshot delete* [_SANDBOX_] _SNAPSHOT_
	Delete a snapshot. Other snapshots, and forks, are unharmed.

*doctor*
	Check KVM, page tracking, QEMU, nbdkit, the user libvirt-qemu, the confinement of mounts, disk
	space, the daemon and the key, and say how to mend each.
	It exits with 1 if a check failed; a warning does not count.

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

*--cwd* _DIR_
	The working directory: with *create* of all later commands, otherwise of this one.

*--env* _KEY_=_VALUE_
	Set a variable, in the same way. May be repeated.

*--count* _N_
	Make _N_ forks of one instant: all of them, or none.

*--cold*
	Drop the saved RAM and boot from the disk.

*-m*, *--mount* _DIR_
	Show _DIR_ at _/mnt/host_ while attached. See *MOUNTING*.

*-o*, *--output* _FILE_
	Where to write the archive. A regular file that is there is replaced.

*--exclude* _NAME_
	Leave out each file or directory of exactly that name, at any depth. May be repeated.

*--files-only*
	Leave out the manifest: the working directory, environment, image, deletions and mount.

*--whole-root*
	Also save the files that are still the image's.

*--keep* _NAME_
	Do not prune files or directories of that name, at any depth. May be repeated.

*--dry-run*
	Only count what would be pruned.

*--json*
	Print each reply of the REST API as one line of JSON.

*--state-dir* _DIR_
	Use the daemon that keeps its state in _DIR_, whatever the environment says.

*-h*, *--help*
	Show the commands, or the options of one.

*--version*
	Print the version.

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
	Certificates to trust for an https URL.

*http_proxy*, *https_proxy*, *no_proxy*
	As for *curl*(1), except that a daemon on a loopback address is always called directly.

# FILES

_~/.local/state/cairn/client.env_, _/var/lib/cairn/client.env_
	The URL and key that *cairnd* leaves for local clients. Root reads the second. Other users
	read the first, which follows *XDG_STATE_HOME*, and the second if they have none.

_~/.local/state/cairn/snapshots/ID-TIME.tar.gz_
	Where *snapshot save* writes by default. This and the next follow *XDG_STATE_HOME*.

_~/.local/state/cairn/saved/_, _~/.local/state/cairn/mounts/_
	The digests of archives that you saved with a mount, and your current mounts.

# EXIT STATUS

0 on success, 1 on failure, and 2 for a mistake in the command line.

*exec*, *shell* and *try* exit with the command's code, or 128 plus the signal that ended it, or 125
if *cairn* itself failed. *create* and *snapshot restore* pass on the code of a shell that they attach.

A call whose connection drops is tried three more times, and takes effect at most once. A command
whose connection drops is killed, and is not run again.

# EXAMPLES

```
cairn create --name dev --ram-mb 1024
cairn cp project dev:
cairn snapshot create dev "before the upgrade"
cairn exec dev --cwd project -- ./upgrade
cairn snapshot restore dev "before the upgrade"
cairn try dev -- sh -c './migrate && ./check'
cairn fork dev --count 4
cairn shell dev --mount .
cairn prune dev node_modules --keep package.json -- npm run build
cairn snapshot save dev -o dev.tar.gz --exclude .git
cairn snapshot restore dev.tar.gz --name copy --ram-mb 1024
```

# SEE ALSO

*cairnd*(8)
