test('guest/account',
  executable('test-account', 'test-account.c', link_with: guest_server_lib, dependencies: unit),
  suite: 'unit',
)
