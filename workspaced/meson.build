sqlite = dependency('sqlite3', version: '>= 3.38', include_type: 'system')

daemon_base_lib = static_library('daemon-base',
  'findings.c', 'settings.c', 'threads.c',
  dependencies: common,
)

runtime_lib = static_library('runtime',
  'runtime/call.c', 'runtime/guest.c',
  'runtime/microvm/accelerator.c', 'runtime/microvm/command-line.c', 'runtime/microvm/console.c',
  'runtime/microvm/drive.c', 'runtime/microvm/initramfs.c', 'runtime/microvm/microvm.c',
  'runtime/microvm/profile-@0@.c'.format(host_machine.cpu_family()), 'runtime/microvm/qmp.c',
  'runtime/microvm/template.c', 'runtime/microvm/vm.c',
  link_with: daemon_base_lib,
  dependencies: common,
)

core_lib = static_library('core',
  'core/catalog.c', 'core/checkpoints.c', 'core/commits.c', 'core/core.c', 'core/history.c',
  'core/hooks.c', 'core/keys.c', 'core/layers.c', 'core/machine.c', 'core/operations.c',
  'core/orders.c', 'core/paths.c', 'core/queue.c', 'core/records.c', 'core/rollback.c',
  'core/seal.c', 'core/state.c', 'core/turn.c', 'core/up.c', 'core/workspace.c',
  link_with: runtime_lib,
  dependencies: [devcontainer, snapshots, sqlite],
)

core = declare_dependency(
  link_with: [core_lib, runtime_lib, daemon_base_lib],
  dependencies: [devcontainer, snapshots, sqlite],
)

executable('workspaced',
  'api/api.c', 'api/reply.c', 'api/request.c', 'api/routes-daemon.c', 'api/routes-history.c',
  'api/routes-workspaces.c', 'api/session.c', 'api/uploads.c', 'main.c', 'ssh-listener.c',
  dependencies: [core, libsoup],
  install: true,
)
