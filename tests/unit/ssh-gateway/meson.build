test('ssh-gateway/confine',
  executable('test-confine', 'test-confine.c', link_with: gateway_confine_lib, dependencies: unit),
  suite: 'unit',
)
