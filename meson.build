project(
  'cairn',
  'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu2x', 'warning_level=2', 'buildtype=debugoptimized'],
)

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCAIRN_VERSION="@0@"'.format(meson.project_version()),
  '-Wno-unused-parameter',
  '-Wno-missing-field-initializers',
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wformat-security',
  '-fstack-protector-strong',
  language: 'c',
)

glib = dependency('glib-2.0', version: '>= 2.74', include_type: 'system')
jansson = dependency('jansson')
threads = dependency('threads')
wslay = meson.get_compiler('c').find_library('wslay')
xxhash = dependency('libxxhash')

# The daemon finds the helpers, the agent and the image builder beside its own program.
program_dir = get_option('libexecdir') / 'cairn'

# Code that runs in other programs or in the guest has no sanitizer's runtime to link to.
unsanitized = ['b_sanitize=none']

shared_module(
  'cairn-ram',
  'daemon/helpers/ram/helper.c',
  'daemon/helpers/ram/tracker.c',
  'daemon/helpers/serve.c',
  'daemon/util/io.c',
  c_args: '-U_FILE_OFFSET_BITS',
  dependencies: threads,
  name_prefix: '',
  gnu_symbol_visibility: 'hidden',
  override_options: unsanitized,
  install: true,
  install_dir: program_dir,
)

shared_module(
  'cairn-disk',
  'daemon/helpers/disk/plugin.c',
  'daemon/helpers/disk/volume.c',
  'daemon/helpers/serve.c',
  'daemon/store/layer.c',
  'daemon/store/map.c',
  'daemon/util/error.c',
  'daemon/util/io.c',
  dependencies: [dependency('nbdkit'), glib, threads, xxhash],
  name_prefix: '',
  gnu_symbol_visibility: 'hidden',
  override_options: unsanitized,
  install: true,
  install_dir: program_dir,
)

executable(
  'cairn-agent',
  'daemon/util/io.c',
  'guest/agent.c',
  'guest/boot.c',
  'guest/entries.c',
  'guest/export.c',
  'guest/files.c',
  'guest/frames.c',
  'guest/identity.c',
  'guest/import.c',
  'guest/input.c',
  'guest/jobs.c',
  'guest/merge.c',
  'guest/paths.c',
  'guest/ports.c',
  'guest/programs.c',
  'guest/spawn.c',
  'guest/usage.c',
  'guest/workload.c',
  link_args: ['-static', '-s'],
  override_options: unsanitized,
  install: true,
  install_dir: program_dir,
)

import('fs').copyfile('guest/build-image', install: true, install_dir: program_dir)

migrations = custom_target(
  output: 'migrations.inc',
  input: ['migrations/001-initial.sql'],
  command: [find_program('migrations/embed'), '@INPUT@'],
  capture: true,
)

daemon_dependencies = [
  dependency('libarchive'),
  dependency('libisal'),
  dependency('libmicrohttpd'),
  dependency('libvirt'),
  dependency('libvirt-qemu'),
  dependency('libxml-2.0', include_type: 'system'),
  dependency('sqlite3', version: '>= 3.38'),
  dependency('zlib'),
  glib,
  jansson,
  threads,
  wslay,
  xxhash,
]

daemon_library = static_library(
  'daemon',
  migrations,
  'api/archives.c',
  'api/attach.c',
  'api/auth.c',
  'api/call.c',
  'api/download.c',
  'api/exec.c',
  'api/files.c',
  'api/forward.c',
  'api/idempotency.c',
  'api/names.c',
  'api/origins.c',
  'api/relay.c',
  'api/routes.c',
  'api/sandboxes.c',
  'api/server.c',
  'api/snapshots.c',
  'api/system.c',
  'api/tickets.c',
  'api/upgrade.c',
  'api/views.c',
  'daemon/archive/entries.c',
  'daemon/archive/export.c',
  'daemon/archive/gzip.c',
  'daemon/archive/import.c',
  'daemon/archive/manifest.c',
  'daemon/ops/admission.c',
  'daemon/ops/booted_image.c',
  'daemon/ops/bring_up.c',
  'daemon/ops/create.c',
  'daemon/ops/delete.c',
  'daemon/ops/export.c',
  'daemon/ops/fork.c',
  'daemon/ops/import.c',
  'daemon/ops/inspect.c',
  'daemon/ops/lease.c',
  'daemon/ops/prune.c',
  'daemon/ops/recovery.c',
  'daemon/ops/restore.c',
  'daemon/ops/run.c',
  'daemon/ops/service.c',
  'daemon/ops/snapshot.c',
  'daemon/ops/spawn.c',
  'daemon/ops/start.c',
  'daemon/ops/stop.c',
  'daemon/ops/upkeep.c',
  'daemon/store/appender.c',
  'daemon/store/checkpoint.c',
  'daemon/store/collect.c',
  'daemon/store/layer.c',
  'daemon/store/map.c',
  'daemon/store/pack.c',
  'daemon/store/pack_writer.c',
  'daemon/store/slots.c',
  'daemon/store/store.c',
  'daemon/store/writer.c',
  'daemon/util/environment.c',
  'daemon/util/error.c',
  'daemon/util/fault.c',
  'daemon/util/files.c',
  'daemon/util/io.c',
  'daemon/util/random.c',
  'daemon/vm/audit.c',
  'daemon/vm/capture.c',
  'daemon/vm/channel.c',
  'daemon/vm/devices.c',
  'daemon/vm/disk.c',
  'daemon/vm/domain.c',
  'daemon/vm/domain_xml.c',
  'daemon/vm/exec.c',
  'daemon/vm/host.c',
  'daemon/vm/hypervisor.c',
  'daemon/vm/image.c',
  'daemon/vm/index.c',
  'daemon/vm/layers.c',
  'daemon/vm/link.c',
  'daemon/vm/machine.c',
  'daemon/vm/place.c',
  'daemon/vm/ram.c',
  'daemon/vm/rewind.c',
  'daemon/vm/scratch.c',
  'daemon/vm/self_test.c',
  'daemon/vm/spares.c',
  'daemon/vm/stream.c',
  'daemon/vm/transfer.c',
  'daemon/vm/vm.c',
  'db/callers.c',
  'db/db.c',
  'db/images.c',
  'db/requests.c',
  'db/sandboxes.c',
  'db/session.c',
  'db/snapshots.c',
  'db/sql.c',
  'daemon/config.c',
  'daemon/helpers/ram/tracker.c',
  'guest/frames.c',
  dependencies: daemon_dependencies,
)
daemon = declare_dependency(
  link_with: daemon_library,
  dependencies: daemon_dependencies,
  include_directories: '.',
)

executable('cairnd', 'daemon/main.c', dependencies: daemon, install: true, install_dir: program_dir)
install_symlink(
  'cairnd',
  install_dir: get_option('sbindir'),
  pointing_to: get_option('prefix') / program_dir / 'cairnd',
)

subdir('cli')
subdir('tests')
