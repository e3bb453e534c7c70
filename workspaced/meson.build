sqlite = dependency('sqlite3', version: '>= 3.38', include_type: 'system')

openssl = dependency('openssl', version: '>= 3.0', include_type: 'system')

daemon_base_lib = static_library('daemon-base',
  'findings.c', 'threads.c',
  dependencies: common,
)

egress_lib = static_library('egress',
  'egress/address.c', 'egress/authority.c', 'egress/dial.c', 'egress/exchange.c', 'egress/gate.c',
  'egress/groups.c', 'egress/http.c', 'egress/link.c', 'egress/mask.c', 'egress/mirrors.c',
  'egress/passage.c', 'egress/policy.c', 'egress/relay.c', 'egress/rule.c', 'egress/settings.c',
  'egress/tls.c', 'egress/websocket.c',
  link_with: daemon_base_lib,
  dependencies: [common, openssl],
)

settings_lib = static_library('settings', 'settings.c', link_with: egress_lib, dependencies: common)

runtime_lib = static_library('runtime',
  'runtime/call.c', 'runtime/guest.c',
  'runtime/microvm/accelerator.c', 'runtime/microvm/command-line.c', 'runtime/microvm/console.c',
  'runtime/microvm/drive.c', 'runtime/microvm/initramfs.c', 'runtime/microvm/microvm.c',
  'runtime/microvm/profile-@0@.c'.format(host_machine.cpu_family()), 'runtime/microvm/qmp.c',
  'runtime/microvm/template.c', 'runtime/microvm/vm.c',
  link_with: [daemon_base_lib, settings_lib],
  dependencies: common,
)

core_lib = static_library('core',
  'core/catalog.c', 'core/checkpoints.c', 'core/commits.c', 'core/core.c', 'core/egress-log.c',
  'core/history.c', 'core/hooks.c', 'core/keys.c', 'core/layers.c', 'core/machine.c',
  'core/network.c', 'core/operations.c', 'core/orders.c', 'core/paths.c', 'core/queue.c',
  'core/records.c', 'core/rollback.c', 'core/seal.c', 'core/secrets.c', 'core/state.c',
  'core/turn.c', 'core/up.c', 'core/workspace.c',
  link_with: [egress_lib, runtime_lib],
  dependencies: [devcontainer, snapshots, openssl, sqlite],
)

core = declare_dependency(
  link_with: [core_lib, runtime_lib, settings_lib, egress_lib, daemon_base_lib],
  dependencies: [devcontainer, snapshots, openssl, sqlite],
)

executable('workspaced',
  'api/api.c', 'api/reply.c', 'api/request.c', 'api/routes-daemon.c', 'api/routes-history.c',
  'api/routes-network.c', 'api/routes-workspaces.c', 'api/session.c', 'api/uploads.c', 'main.c',
  'ssh-listener.c',
  dependencies: [core, libsoup],
  install: true,
)
