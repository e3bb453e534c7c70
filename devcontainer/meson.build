libgit2 = dependency('libgit2', version: '>= 1.5', include_type: 'system')

devcontainer_lib = static_library('devcontainer',
  'hook.c',
  dependencies: [common, libgit2],
)

devcontainer = declare_dependency(link_with: devcontainer_lib, dependencies: common)
