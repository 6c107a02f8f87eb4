# Every library here is loaded at each start, which callers wait for.
executable(
  'cairn',
  'attach.c',
  'client.c',
  'commands.c',
  'copy.c',
  'copy_in.c',
  'copy_out.c',
  'doctor.c',
  'endpoint.c',
  'exec.c',
  'help.c',
  'invocation.c',
  'main.c',
  'output.c',
  'progress.c',
  'resolve.c',
  'sandboxes.c',
  'signals.c',
  'snapshots.c',
  'table.c',
  'websocket.c',
  '../daemon/config.c',
  '../daemon/helpers/ram/tracker.c',
  '../daemon/util/error.c',
  '../daemon/util/files.c',
  '../daemon/util/io.c',
  '../daemon/util/random.c',
  '../daemon/vm/host.c',
  dependencies: [dependency('libcurl', version: '>= 7.85'), glib, jansson, wslay],
  include_directories: '..',
  install: true,
)

install_data(
  'completion.bash',
  rename: 'cairn',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)

foreach page, section : { 'cairn.1': 'man1', 'cairnd.8': 'man8' }
  custom_target(
    output: page,
    input: '../docs/man' / page + '.scd',
    command: find_program('scdoc'),
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / section,
  )
endforeach
