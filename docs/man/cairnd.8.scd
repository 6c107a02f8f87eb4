cairnd(8)

# NAME

cairnd - serve snapshots of QEMU/KVM sandboxes

# SYNOPSIS

*cairnd* [_OPTION_...]

# DESCRIPTION

*cairnd* runs sandboxes through libvirt, keeps their snapshots, and serves a REST API. It stays in
the foreground and logs to standard error.

As root, it runs each sandbox under a user id of its own. As another user, sandboxes share that
user's id, so the daemon serves one person.

TERM or INT stops it once the operations under way have ended, and a second signal stops it at once.
Running sandboxes go on, and the next daemon takes them over.

USR1, for a shutdown of the host, also stops every running sandbox with its RAM. The next daemon
resumes them.

# OPTIONS

## Places

*--config* _FILE_
	Read settings from _FILE_: lines of _name_ = _value_, with the names of these options, and
	*true* or *false* for a flag. A value may be quoted, and a comment begins with \#. The command
	line wins over the file.

*--state-dir* _DIR_
	Keep the database and the store here. The default is _/var/lib/cairn_ for root, and otherwise
	_~/.local/state/cairn_.

*--cache-dir* _DIR_
	Keep built images here. The default is _/var/cache/cairn_ for root, and otherwise
	_~/.cache/cairn_.

*--runtime-dir* _DIR_
	Keep sockets under _DIR_, best a tmpfs. The default is _/dev/shm_.

## The API

*--listen* _HOST_:_PORT_
	Serve here; port 0 picks a free one. The default is 127.0.0.1:7420. Any address but a
	loopback one needs TLS.

*--tls-certificate* _FILE_, *--tls-key* _FILE_
	Serve HTTPS with this certificate chain and its key, both as PEM and read at the start. The
	daemon then also serves plain HTTP on a free loopback port, which _client.env_ names.

*--allow-origins* _LIST_
	The origins of web pages that may call the API, such as https://example.com, separated by
	commas. By default, no page from elsewhere may.

*--region* _LABEL_
	This host's label in sandbox records. The default is *local*.

## Guests

*--libvirt-uri* _URI_
	Use a running libvirtd in place of the embedded driver. Needs root, or the capabilities that
	the packaged service has.

*--accelerator* _NAME_
	*kvm*, *tcg* (emulation), or by default *auto*, which is KVM where it can be used.

*--cpu-model* _NAME_
	The QEMU CPU model that new sandboxes see. The default is the host's under KVM, and Westmere
	under emulation.

*--page-tracking* _NAME_
	How written pages are found. *exact* needs Linux 6.7 or later. With *pagemap*, pauses grow
	with the RAM that a guest has written lately. The default, *auto*, is exact where that works.

*--image-packages* _LIST_
	Debian packages to add to the default image, separated by commas.

*--private-registries* _LIST_
	Registries that images may be pulled from though they have no public address, as _HOST_ or
	_HOST:PORT_, separated by commas. With *http://* in front, one needs no TLS. Every workspace
	can reach them. The default is none.

*--image-limit-mb* _N_
	The most that an image's archive, or its files, may take. The default is 20480.

*--network* *auto*|*off*
	With *auto*, the default, guests reach the public Internet wherever the daemon can keep them
	from everything else.

*--network-allow* _LIST_
	What else they may reach, as _ADDRESS_[/_BITS_][:_PORT_[-_PORT_]], separated by commas. A range
	never opens the host's own addresses.

*--first-uid* _N_, *--uid-count* _N_
	Under root, the user ids that sandboxes run as. The defaults are 1879048192 and 16777216.

*--spares* _N_
	Paused domains to keep ready for new sandboxes. The default is 2.

## The bucket

*--bucket-url* _URL_
	An S3-compatible bucket for pushed snapshots, as https://_HOST_/_BUCKET_ or
	https://_BUCKET_._HOST_. By default there is none.

*--bucket-prefix* _PATH_
	The folder to use in it. The default is *cairn*.

*--bucket-region* _NAME_
	Its region, for signatures. The default is us-east-1.

*--bucket-credentials* _FILE_
	Lines that set *AWS_ACCESS_KEY_ID*, *AWS_SECRET_ACCESS_KEY* and, if needed, *AWS_SESSION_TOKEN*,
	in either case. The file is read for each transfer.

*--bucket-key* _FILE_
	Encrypt all that is pushed with this key of 64 hexadecimal digits. Without it, nothing in the
	bucket can be read.

*--bucket-plaintext*
	Push with no encryption instead. A bucket needs one of these two.

## Limits

*--snapshot-limit* _N_
	Snapshots for each sandbox. The default is 20.

*--running-limit* _N_
	Sandboxes that may run at once. The default is 512.

*--memory-limit-mb* _N_
	Memory for all sandboxes together. The default is nine tenths of the host's.

*--memory-headroom-mb* _N_
	Room to grow that is counted for each running sandbox. The default is 64.

*--memory-reserve-mb* _N_
	Memory to leave available on the host. The default is 512.

*--disk-reserve-mb* _N_
	Space to leave free on the state directory's disk. Below it, snapshots fail
	and a guest that writes to its disk is paused until there is room. The
	default is 256.

*--write-ahead-mb* _N_
	While a sandbox that has had a snapshot is idle, its changes are stored in
	the background, which makes the next snapshot quicker. This much may be
	stored between two snapshots, and only while the disk has as much free beyond
	its reserve. The default is 4096, and 0 turns it off.

*--rate-limit* _N_
	Calls a second for each workspace, or 0 for any number. The default is 5000.

*--audit-log-limit* _N_
	Entries that each workspace's audit log keeps. The default is 250000.

## Others

*--scrub-interval-s* _N_
	Seconds between background checks of the whole store, or 0 for none. The default is 604800,
	a week.

*--audit*
	Compare all of a guest's RAM after each capture and rewind. This is slow.

*--fault-file* _FILE_
	For tests. When _FILE_ holds "_COUNT_ _ACTION_", fail or die at the _COUNT_-th fault point
	from then. _ACTION_ is *kill*, *eio* or *enospc*. With " collect" or " ahead" behind
	it, only the points of collection or of writing ahead count.

*-h*, *--help*
	List the options.

*--version*
	Print the version.

# FILES

_client.env_ in the state directory
	*CAIRN_API_URL* and an operator's *CAIRN_API_KEY*, written at each start and readable only by the
	daemon's user. *cairn*(1) reads it.

# EXIT STATUS

0 after a signal, 1 on failure, and 2 for a mistake in the options or the settings file.

# SEE ALSO

*cairn*(1)
