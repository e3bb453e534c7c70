gateway_confine_lib = static_library('gateway-confine', 'confine.c',
  dependencies: [common, dependency('libseccomp', include_type: 'system')],
)

executable('workspaced-ssh-gateway',
  'connection.c', 'flow.c', 'forwards.c', 'keys.c', 'login.c', 'main.c', 'shell.c', 'tunnel.c',
  link_with: gateway_confine_lib,
  dependencies: [client, dependency('libssh', version: '>= 0.10', include_type: 'system')],
  install: true,
  install_dir: libexecdir,
)
