executable('load', 'load.c', link_args: ['-static', '-s'], override_options: unsanitized)
