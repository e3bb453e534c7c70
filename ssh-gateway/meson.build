executable('workspaced-ssh-gateway',
  'connection.c', 'main.c', 'shell.c',
  dependencies: [client, dependency('libssh', version: '>= 0.10', include_type: 'system')],
  install: true,
  install_dir: libexecdir,
)
