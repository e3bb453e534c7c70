# What the guest's agent shares with the host: it is linked statically, so no GIO and no JSON.
common_base_lib = static_library('common-base',
  'error.c', 'fd.c', 'text.c',
  include_directories: top,
  dependencies: [glib, libarchive],
)

common_lib = static_library('common',
  'files.c', 'json.c', 'process.c', 'progress.c', 'sandbox.c',
  include_directories: top,
  dependencies: [gio, json_c],
)

common = declare_dependency(
  include_directories: top,
  link_with: [common_lib, common_base_lib],
  dependencies: [gio, json_c, libarchive],
)
