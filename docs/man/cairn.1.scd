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
	first of each size boots it, which can take minutes.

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

*snapshot restore* [_SANDBOX_] _SNAPSHOT_
	Roll a sandbox back. Newer snapshots are kept.

*snapshot delete* [_SANDBOX_] _SNAPSHOT_
	Delete a snapshot. Other snapshots, and forks, are unharmed.

*doctor*
	Check KVM, page tracking, QEMU, nbdkit, the user libvirt-qemu, disk space, the daemon and the
	key, and say how to mend each. It exits with 1 if a check failed; a warning does not count.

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

# EXIT STATUS

0 on success, 1 on failure, and 2 for a mistake in the command line.

*exec*, *shell* and *try* exit with the command's code, or 128 plus the signal that ended it, or 125
if *cairn* itself failed.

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
```

# SEE ALSO

*cairnd*(8)
