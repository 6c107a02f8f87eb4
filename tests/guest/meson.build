executable('load', 'load.c', link_args: ['-static', '-s'], override_options: unsanitized)
executable(
  'hostile',
  'hostile.c',
  '../../daemon/util/io.c',
  '../../guest/frames.c',
  include_directories: '../..',
  link_args: ['-static', '-s'],
  override_options: unsanitized,
)
executable('attributes', 'attributes.c', link_args: ['-static', '-s'], override_options: unsanitized)
