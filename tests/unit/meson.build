# The harness replaces fsync, so it is linked whole.
unit_support = static_library(
  'unit-support',
  '../../daemon/helpers/confine.c',
  '../../daemon/helpers/disk/volume.c',
  'support/archives.c',
  'support/harness.c',
  'support/layers.c',
  'support/model.c',
  dependencies: daemon,
)

foreach name : [
  'addresses',
  'allowed',
  'bitmap',
  'checkpoint',
  'collect',
  'compare',
  'confine',
  'domain_xml',
  'export',
  'frames',
  'import',
  'layer',
  'manifest',
  'map',
  'reference',
  'resolvers',
  'parcel',
  'scratch',
  'scrub',
  'store',
  'spans',
  'tracker',
  'volume',
  'writer',
]
  test(
    name,
    executable('test_' + name, 'test_' + name + '.c', link_whole: unit_support, dependencies: daemon),
    # Run a program by hand, without --seed, to try other random cases.
    args: ['--seed=R02S00000001000000020000000300000004'],
    env: {
      'G_SLICE': 'always-malloc',
      'G_TEST_SRCDIR': meson.current_source_dir(),
      'UBSAN_OPTIONS': 'halt_on_error=1',
    },
    protocol: 'tap',
    suite: 'unit',
    timeout: 300,
  )
endforeach
