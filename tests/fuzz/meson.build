# These link only with clang. ./run builds them, in a directory of its own.
fuzz_support = static_library(
  'fuzz-support',
  'support/fuzz.c',
  'support/port.c',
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

# Each target, and the functions that it stands in for (see IN_PLACE_OF).
foreach name, replaced : {
  'channel': [],
  'diff': [],
  'export': [],
  'helpers': ['virConnectIsAlive', 'virDomainQemuMonitorCommand'],
  'images': ['getaddrinfo', 'workshop_map'],
  'import': [],
  'layer': [],
  'parcel': [],
  'requests': [
    'bring_up_paused',
    'connection_is_up',
    'connections_cut',
    'default_image_fingerprint',
    'hypervisor_open',
    'hypervisor_prepare',
    'keeper_put',
    'recover',
    'sandbox_run',
    'service_await_commit',
    'upkeep_start',
    'vm_destroy',
    'vm_mark_disk_writes',
    'vm_run_frozen',
  ],
}
  link_args = ['-fsanitize=fuzzer']
  foreach function : replaced
    link_args += '-Wl,--wrap=' + function
  endforeach
  executable(
    'fuzz_' + name,
    'fuzz_' + name + '.c',
    name == 'requests' ? ['support/host.c', fuzz_records] : [],
    link_whole: [fuzz_support, unit_support],
    link_args: link_args,
    dependencies: daemon,
    build_by_default: false,
  )
endforeach
