# These link only with clang. ./run builds them, in a directory of its own.
fuzz_support = static_library(
  'fuzz-support',
  'support/fuzz.c',
  'support/port.c',
  'support/tar.c',
  dependencies: daemon,
  build_by_default: false,
)

fuzz_records = custom_target(
  output: 'records.inc',
  input: 'support/records.sql',
  command: [find_program('../../migrations/embed'), '@INPUT@'],
  capture: true,
  build_by_default: true, # for clang-tidy
)

# support/host.c stands in for these.
pretend_host = []
foreach function : [
  'bring_up_paused',
  'hypervisor_open',
  'hypervisor_prepare',
  'image_fingerprint',
  'recover',
  'sandbox_run',
  'upkeep_start',
  'vm_destroy',
  'vm_run_frozen',
]
  pretend_host += '-Wl,--wrap=' + function
endforeach

foreach name : ['channel', 'export', 'helpers', 'import', 'layer', 'requests']
  has_host = name == 'requests'
  executable(
    'fuzz_' + name,
    'fuzz_' + name + '.c',
    has_host ? ['support/host.c', fuzz_records] : [],
    link_whole: [fuzz_support, unit_support],
    link_args: ['-fsanitize=fuzzer', has_host ? pretend_host : []],
    dependencies: daemon,
    build_by_default: false,
  )
endforeach
