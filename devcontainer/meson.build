devcontainer_lib = static_library('devcontainer',
  # A source becomes a folder.
  'source.c', 'git-url.c', 'git-clone.c', 'git-gaps.c',
  'git-access.c', 'git-config.c', 'git-copy.c', 'git-folder.c', 'git-program.c', 'git-ssh.c',
  'git-submodules.c', 'order.c',
  # A workspace's commits come back.
  'git-fetch.c', 'git-intake.c',
  # The folder gives the text of a config.
  'discover.c', 'beneath.c', 'encoding.c',
  # Its other files, in the folder or in a tar file.
  'files.c', 'tar-member.c',
  # What a build depends on.
  'dockerfile.c', 'dockerfile-lines.c', 'dockerfile-stages.c', 'dockerfile-words.c', 'context.c',
  # The text becomes a tree, and the tree's properties are read.
  'jsonc.c', 'place.c', 'properties.c', 'reader.c', 'commands.c', 'folders.c', 'variables.c',
  'origin.c', 'mounts.c', 'mount-request.c', 'run-args.c', 'requirements.c', 'customizations.c',
  'docker.c', 'host-paths.c', 'spelling.c', 'configuration.c', 'lists.c',
  # The result.
  'plan.c', 'plan-image.c', 'plan-json.c', 'environment.c', 'hook.c', 'names.c', 'network.c',
  'plan-fields.c', 'plan-files.c', 'plan-earlier.c', 'plan-mounts.c', 'plan-service.c', 'build.c',
  'mount.c', 'compose.c',
  # Its Features.
  'feature.c', 'feature-image.c', 'feature-lock.c', 'feature-options.c', 'feature-order.c',
  'feature-reference.c', 'feature-set.c',
  # What Compose is asked, and what is made of its answer.
  'compose-query.c', 'compose-digest.c', 'compose-model.c', 'compose-plan.c', 'compose-services.c',
  'compose-image.c', 'compose-network.c', 'compose-ports.c', 'compose-mounts.c',
  dependencies: [common, libgit2],
)

devcontainer = declare_dependency(link_with: devcontainer_lib, dependencies: common)
